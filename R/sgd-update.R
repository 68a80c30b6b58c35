#' Go on from a fit with new rows
#'
#' Online learning: the fit's estimate and information stand in for the rows that it has seen, which
#' are not needed. A saved or [stripped][sgd_strip] fit will do. The result is exact for a linear
#' model. For the others it is as efficient, in large samples, as one fit to all the rows, provided
#' that the first fit had many rows for each coefficient and that the batches are alike.
#'
#' The new rows get the first fit's knots, polynomial bases and baseline levels, and its `weights`
#' and `offset`, which must then come from columns. Its `subset` applies if it names columns. Any
#' other term that may look across rows, such as `x - mean(x)`, is refused. A new level gets a new
#' coefficient. A negative binomial keeps its theta. After a named method, the update goes on from
#' that fit's optimum.
#'
#' @param fit A fit from [sgd()] of a GLM, Tweedie or negative binomial model, with no penalty.
#' @param data A data frame, or [another source][sgd_source], with rows that the fit has not seen.
#' @return A fit with no rows, as from [sgd_strip()]. Its `distance` is `NA` unless the model is
#'   linear, as the earlier rows can't be read again.
#' @examples
#' fit <- sgd(stations ~ mag, quakes[1:500, ], "poisson")
#' summary(sgd_update(fit, quakes[501:1000, ]))
#' @export
sgd_update <- function(fit, data) {
  check_updatable(fit)
  if (missing(data)) {
    abort("argument", "`data` is missing.")
  }
  # A fit may have been saved without this field.
  if (is.null(fit$sums) && !is.null(fit$frame)) {
    fit$outcomes <- response_outcomes(raw_frame(fit), fit$family)
  }
  frame <- later_frame(fit, data)
  earlier <- sgd_strip(fit)
  if (row_count(frame) == 0) {
    return(earlier)
  }
  blueprint <- with_new_levels(fit$blueprint, frame)
  problem <- core_problem(frame, blueprint, fit$family, fit$control)
  prior <- prior_from(fit, blueprint$column_names)
  found <- maximise_with_prior(problem, prior, fit$control)
  updated <- merged_fit(earlier, found, problem, blueprint)
  if (!is.null(found$escape)) {
    warn_separation(blueprint, found$escape)
  }
  updated
}

check_updatable <- function(fit) {
  check_fit(fit)
  lacking <- if (!kind_of(fit$family)$stepped_as_glm) {
    c("the model \"", fit$family$family, "\"")
  } else if (inherits(fit, "sgd_penalized") || !is.null(fit$procedure$penalty)) {
    "a penalised fit"
  } else if (is.null(fit$terms)) {
    "a fit from `sgd_xy()`"
  } else if (inherits(fit, "sgd_wide") || is.null(optimum_estimates(fit)$root)) {
    "a fit without a dense information matrix"
  }
  if (!is.null(lacking)) {
    abort("argument", "`sgd_update()` can't go on from ", lacking, ". Fit all the rows together.")
  }
}

later_frame <- function(fit, data) {
  terms <- fit$terms
  masked <- sapply(data_masked, function(name) fit$call[[name]], simplify = FALSE)
  named <- unlist(lapply(c(attr(terms, "predvars"), masked), all.vars))
  source <- as_source(data)
  table <- if (is.null(source)) {
    as_table(data, "data")
  } else {
    held_for_this_call(read_source(source, function(names) intersect(names, named), fit$control))
  }
  absent <- setdiff(intersect(named, fit$columns), names(table))
  if (length(absent) > 0) {
    abort("data", "`data` has no column ", listed(backticked(absent)), ".")
  }
  if (is_constant(masked$subset, table)) {
    masked["subset"] <- list(NULL)
  }
  check_stable_terms(
    c(as.list(attr(terms, "predvars"))[-1], masked[lengths(masked) > 0]),
    table,
    environment(terms)
  )
  frame <- selected_frame(terms, table, masked, "omit")$frame
  y <- frame$variables[[frame$response]]
  if (fit$family$family %in% c("binomial", "quasibinomial")) {
    frame$variables[[frame$response]] <- as_outcomes(y, fit$outcomes, response_name(frame))
  }
  survey_rows(frame, modelled_variables(frame, fit$blueprint), "omit", fit$control)
}

check_stable_terms <- function(expressions, table, env) {
  for (expression in expressions) {
    label <- backticked(substr(deparse1(expression), 1, 60))
    if (!is_stable_term(expression, list(table = table, env = env, label = label))) {
      abort(
        "formula",
        label,
        " may depend on other rows, or is not from the data, so it could mean something else ",
        "on new rows. Make it a column, in the first fit too."
      )
    }
  }
}

# `outcomes` are the labels of the first fit's response, with the one that counts as 0 first.
as_outcomes <- function(y, outcomes, name) {
  if (is.null(outcomes) && !is.factor(y) && !is.character(y)) {
    return(y)
  }
  unknown <- setdiff(as.character(unique(y)), c(outcomes, NA))
  if (length(unknown) > 0) {
    abort(
      "response",
      "The response ",
      name,
      " has labels that the fit does not know: ",
      listed(quoted(unknown)),
      "."
    )
  }
  as.character(y) != outcomes[1]
}

# New levels come last, so that every column keeps its meaning.
with_new_levels <- function(blueprint, frame) {
  grown <- blueprint
  for (k in which(blueprint$kinds == "a factor")) {
    i <- blueprint$predictors[k]
    new <- setdiff(levels(frame$variables[[i]])[frame$present[[i]]], blueprint$levels[[k]])
    if (length(new) > 0 && !is.null(blueprint$contrasts[[k]])) {
      abort(
        "level",
        "The factor ",
        variable_label(frame, i),
        " has the new level ",
        listed(quoted(new)),
        ", which needs treatment contrasts.",
        levels = new
      )
    }
    grown$levels[[k]] <- c(blueprint$levels[[k]], new)
  }
  check_like_fitted(frame, grown)
  if (identical(grown, blueprint)) {
    return(blueprint)
  }
  check_column_count(sum(lengths(grown$levels)), "its new levels")
  grown <- name_columns(grown, frame$variables[blueprint$predictors])
  check_column_count(length(grown$column_names), widest_term(grown))
  grown
}

# The earlier rows' deviance is about its least value plus `sum((factor %*% (b - centre))^2)`.
prior_from <- function(fit, names) {
  optimum <- optimum_estimates(fit)
  kept <- !is.na(fit$coefficients)
  factor <- matrix(0, sum(kept), length(kept))
  factor[, kept] <- backsolve(
    optimum$root[kept, colSums(optimum$root != 0) > 0, drop = FALSE],
    diag(sum(kept))
  )
  if (!all(kept)) {
    # A redundant column is a combination of the others.
    factor[, !kept] <- -factor %*%
      fit$aliases %*%
      solve(fit$aliases[!kept, , drop = FALSE], tol = 0)
  }
  places <- match(make.unique(names(fit$coefficients)), make.unique(names))
  whole <- matrix(0, nrow(factor), length(names))
  whole[, places] <- factor
  list(
    factor = whole,
    centre = replace(numeric(length(names)), places, optimum$coefficients),
    places = places,
    dispersion = max(fit$dispersion, 0, na.rm = TRUE)
  )
}

merged_fit <- function(fit, found, problem, blueprint) {
  names <- blueprint$column_names
  summary <- problem$response$summary
  linear <- is_linear(fit$family)
  pearson <- found$pearson + if (fit$df.residual > 0) fit$dispersion * fit$df.residual else 0
  rank <- sum(!found$aliased)
  nobs <- fit$nobs + as.double(summary$used_rows)
  deviance <- fit$deviance + found$deviance
  sums <- merged_sums(fit$sums, summary)
  path <- matrix(0, length(names), length(fit$trace$steps))
  path[found$places, ] <- fit$trace$path
  # The path keeps its start, and its latest points.
  recent <- unique(c(1, utils::tail(seq_len(ncol(path)), 500)))
  likelihood <- if (!is.null(sums)) {
    aic_from_sums(
      fit$family,
      list(native = problem$response$native, summary = sums, trials = problem$response$trials),
      deviance,
      !is.null(fit$call$weights)
    )
  }
  replace_fields(
    fit,
    method = "auto",
    rate = NULL,
    procedure = NULL,
    source = NULL,
    dropped = "",
    coefficients = `names<-`(replace(found$coefficients, found$aliased, NA), names),
    rank = rank,
    deviance = deviance,
    null.deviance = merged_null_deviance(fit, problem, sums),
    aic = (likelihood %||% NA_real_) + 2 * rank,
    dispersion = fixed_dispersion(fit$family) %||%
      if (nobs > rank) pearson / (nobs - rank) else NaN,
    nobs = nobs,
    rows = fit$rows + as.double(row_count(problem$design)),
    df.residual = nobs - rank,
    df.null = nobs - blueprint$intercept,
    distance = if (linear) fit$distance * is.null(fit$procedure) else NA_real_,
    converged = linear,
    outcome = if (linear) "converged" else "updated",
    passes = found$passes,
    unscaled = tcrossprod(found$root),
    root = found$root,
    aliases = found$aliases,
    refined = integer(),
    trace = list(
      steps = c(fit$trace$steps[recent], max(fit$trace$steps) + row_count(problem$design)),
      path = cbind(path[, recent, drop = FALSE], found$coefficients)
    ),
    sums = sums,
    blueprint = blueprint
  )
}

# NULL for a fit that was saved without them.
merged_sums <- function(earlier, later) {
  if (is.null(earlier)) {
    return(NULL)
  }
  total <- earlier$weight_sum + later$weight_sum
  list(
    used_rows = earlier$used_rows + as.double(later$used_rows),
    weight_sum = total,
    mean = earlier$mean + (later$mean - earlier$mean) * later$weight_sum / total,
    whole = earlier$whole && later$whole,
    constant = earlier$constant + later$constant
  )
}

# A deviance about any constant is that about the mean, plus that of the mean. Offsets spoil this.
merged_null_deviance <- function(fit, problem, sums) {
  intercept <- problem$design$intercept
  if (intercept && (is.null(sums) || length(problem$response$offsets) > 0)) {
    return(NA_real_)
  }
  if (!intercept) {
    return(fit$null.deviance + fit_null(problem, fit$control)$deviance)
  }
  problem$response$typical$predictor <- fit$family$linkfun(sums$mean)
  moved <- fit$family$dev.resids(fit$sums$mean, sums$mean, fit$sums$weight_sum)
  fit$null.deviance + moved + fit_null(problem, fit$control)$deviance
}
