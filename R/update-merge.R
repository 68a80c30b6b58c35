# The fit of the earlier rows and the new ones together.

# `fit` is stripped, and `result` is what the model's continuation found.
merged_fit <- function(fit, result, problem, blueprint, places) {
  names <- problem$names %||% blueprint$column_names
  summary <- problem$response$summary
  exact <- is_linear(fit$family)
  rank <- sum(!result$aliased)
  nobs <- fit$nobs + as.double(summary$used_rows)
  sums <- merged_sums(fit$sums, summary)
  deviance <- max(result$deviance, 0)
  fit[names(result$fields)] <- result$fields
  replace_fields(
    fit,
    method = "auto",
    rate = NULL,
    procedure = NULL,
    source = NULL,
    dropped = "",
    family = result$family %||% fit$family,
    coefficients = `names<-`(replace(result$coefficients, result$aliased, NA), names),
    rank = rank,
    deviance = deviance,
    null.deviance = result[["null"]] %||% merged_null_deviance(fit, problem, sums),
    aic = (result[["aic"]] %||% merged_aic(fit, problem, sums, deviance)) + 2 * rank,
    dispersion = result$dispersion %||%
      fixed_dispersion(fit$family) %||%
      if (nobs > rank) result$pearson / (nobs - rank) else NaN,
    nobs = nobs,
    rows = fit$rows + as.double(row_count(problem$design)),
    df.residual = nobs - rank,
    df.null = fit$df.null + as.double(summary$used_rows),
    distance = if (exact) result$distance else NA_real_,
    converged = exact && result$outcome == "converged",
    outcome = if (exact || result$outcome != "converged") result$outcome else "updated",
    passes = result$passes,
    unscaled = result$covariance,
    root = result$root,
    bread = result$bread,
    aliases = result$aliases,
    refined = integer(),
    trace = merged_trace(fit$trace, result$coefficients, places, row_count(problem$design)),
    sums = sums,
    blueprint = blueprint
  )
}

# The path keeps its start, and its latest points.
merged_trace <- function(trace, coefficients, places, rows) {
  path <- matrix(0, length(coefficients), length(trace$steps))
  path[places, ] <- trace$path
  recent <- unique(c(1, utils::tail(seq_len(ncol(path)), 500)))
  list(
    steps = c(trace$steps[recent], max(trace$steps) + rows),
    path = cbind(path[, recent, drop = FALSE], coefficients, deparse.level = 0)
  )
}

# Less twice the rank.
merged_aic <- function(fit, problem, sums, deviance) {
  response <- list(
    summed = problem$response$summed,
    summary = sums,
    trials = problem$response$trials
  )
  weighted <- !is.null(fit$call$weights)
  found <- if (!is.null(sums)) aic_from_sums(fit$family, response, deviance, weighted)
  found %||% NA_real_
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
