# The warnings that come with a fit.

warn_about_fit <- function(fit, result, response) {
  if (fit$family$family == "binomial" && !response$summary$whole) {
    warn(
      "response",
      "The numbers of successes or of trials are not all whole. For proportions, ",
      "give the trials in `weights`, or use `model = quasibinomial`."
    )
  }
  if (!is.null(result$warning)) {
    warn("degenerate", result$warning)
  }
  if (is.nan(fit$dispersion) && !is.null(fit$unscaled)) {
    warn("saturated", "With as many coefficients as rows, there are no standard errors.")
  }
  if (fit$outcome == "separated") {
    warn_separation(fit$blueprint, result$shares)
  } else if (!fit$converged && (fit$outcome != "ran" || is.infinite(fit$deviance))) {
    warn(
      "not_converged",
      "The fit has not converged: ",
      shortfall(fit),
      ".",
      distance = fit$distance
    )
  }
}

# Why a fit has no certificate.
shortfall <- function(fit) {
  gap <- if (is.finite(fit$distance)) {
    paste("up to", format(fit$distance, digits = 2), "standard errors from the optimum")
  } else {
    "at an unknown distance from the optimum"
  }
  switch(
    fit$outcome,
    separated = "some estimates are infinite (separation)",
    biased = "its start still biases it by several standard errors, so raise `rate` or `passes`",
    rounded = paste0(
      "its coefficients cancel to so many digits that rounding them spoils the predictions. ",
      "Centre the columns, or drop one that is nearly collinear"
    ),
    uneven = paste0(
      "some means ran so far from the others, or from their responses, that their rows have no ",
      "weight left. Look for an outlier, or try another link"
    ),
    ran = "it ended where some means are outside the range of the family",
    boundary = if (inherits(fit$family, "sgd_cox_model")) {
      paste0(
        "the rows' risks grew too far apart to be summed. Either some estimates are infinite ",
        "(separation), or a column drifts with time: subtract its trend, which changes no estimate"
      )
    } else {
      paste0(
        "the likelihood is highest at the edge of the means that the ",
        fit$family$link,
        " link allows, where standard errors do not hold"
      )
    },
    unsolved = paste0(
      "it stopped ",
      gap,
      ". Try another `start`",
      if (identical(fit$family$argument, "score")) {
        ", and check that `score` is the gradient of a log-likelihood, not of a loss"
      }
    ),
    out_of_passes = paste0("`passes = ", fit$control$passes, "` left it ", gap),
    paste("further steps bring no gain, and it stopped", gap)
  )
}

# `shares` are the columns' parts in the direction along which the likelihood rises for ever.
warn_separation <- function(blueprint, shares) {
  columns <- order(shares, decreasing = TRUE)[seq_len(sum(shares >= 0.01 * max(shares)))]
  with_intercept <- any(blueprint$assign[columns] == 0)
  if (any(blueprint$assign[columns] > 0)) {
    columns <- columns[blueprint$assign[columns] > 0]
  }
  terms <- c("(Intercept)", blueprint$term_labels)[unique(blueprint$assign[columns]) + 1]
  names <- blueprint$column_names[columns]
  # The first level has no column. It escapes with the intercept, against all the other levels.
  first_level <- with_intercept &&
    length(terms) == 1 &&
    length(columns) > 1 &&
    length(columns) == sum(blueprint$assign == blueprint$assign[columns[1]]) &&
    identical(blueprint$codings[[terms]], "contr.treatment")
  warn(
    c("separation", "not_converged"),
    "Separation in ",
    listed(backticked(terms), 12),
    if (first_level) {
      " (its first level)"
    } else if (!identical(names, terms)) {
      c(" (", listed(backticked(names)), ")")
    },
    ": some rows are predicted perfectly, so these estimates are infinite. ",
    "Their printed values and standard errors mean nothing.",
    terms = terms,
    coefficients = names
  )
}
