# What the models whose loss is a function of the residual share: quantile and Huber regression.

residual_model <- function(kind, name, parameter) {
  model <- new_model(kind, name, "identity", native = "constant", variance = function(mu) {
    rep(1, length(mu))
  })
  replace(model, names(parameter), parameter)
}

residual_kind <- function() {
  list(
    subclass = "sgd_residual_fit",
    penalized = NULL,
    instead = ", or penalise a \"gaussian\" model",
    named = steps_towards_optimum,
    stepped_as_glm = FALSE,
    on_spark = FALSE,
    scaling = standard_scaling,
    null = function(problem, control) {
      centre <- median(problem_response(problem) - problem_predictor(problem, NULL, control))
      if (problem$design$intercept) centre
    },
    deviance = function(problem, coefficients, control) {
      scaling <- list(centres = 0 * coefficients, factors = 0 * coefficients + 1)
      measure(problem, coefficients, scaling, control, information = FALSE)$deviance
    },
    needs_pilot = TRUE
  )
}

#' @export
residuals.sgd_residual_fit <- function(object, type = "response", ...) {
  residuals.sgd_fit(
    object,
    match_choice(type, c("response", "pearson", "working", "partial"), "type"),
    ...
  )
}

#' @export
weights.sgd_residual_fit <- function(object, type = "prior", ...) {
  if (match_choice(type, c("prior", "working"), "type") == "prior") {
    return(NextMethod())
  }
  if (is.null(object[["scale"]])) {
    refuse_for_model("working weights", object$family)
  }
  huber_shares(object, residuals(object, "pearson"))
}

# The share of its weight that a row keeps, from its weighted residual.
huber_shares <- function(fit, residuals) {
  corner <- fit$family$k * fit$scale
  ifelse(abs(residuals) > corner, corner / abs(residuals), 1)
}

# For one fit, a test of each term. For several, of what each lacks against the largest.
wald_table <- function(fits) {
  largest <- fits[[which.min(vapply(fits, df.residual, 0))]]
  estimates <- largest$coefficients
  if (length(fits) == 1) {
    assign <- largest$blueprint$assign
    tested <- split(which(assign > 0), assign[assign > 0])
    names(tested) <- largest$blueprint$term_labels[as.integer(names(tested))]
    heading <- "Wald tests of each term, given the others\n"
  } else {
    tested <- lapply(fits, function(fit) {
      if (!all(names(fit$coefficients) %in% names(estimates))) {
        abort("argument", "The coefficients of each fit must be among those of the largest.")
      }
      which(!names(estimates) %in% names(fit$coefficients))
    })
    heading <- c("Wald tests against the largest model\n", anova_heading(fits)[2])
  }
  covariance <- vcov(largest)
  tests <- vapply(
    tested,
    function(at) {
      freedom <- sum(!is.na(estimates[at]))
      c(freedom, if (freedom > 0) wald_statistic(estimates, covariance, at) / freedom else NA)
    },
    numeric(2)
  )
  table <- data.frame(
    tests[1, ],
    tests[2, ],
    pf(tests[2, ], tests[1, ], largest$df.residual, lower.tail = FALSE)
  )
  structure(
    `names<-`(table, c("Df", "F", "Pr(>F)")),
    heading = heading,
    class = c("anova", "data.frame")
  )
}
