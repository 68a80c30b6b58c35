# The fit object of a Spark table, with the figures of all rows in place of the sample's.

most_null_passes <- 50

spark_fit <- function(result, passes, problem, frame, blueprint, control) {
  family <- result$family
  for (pass in seq_len(most_null_passes)) {
    if (!isFALSE(passes$null()$is_settled)) {
      break
    }
    passes$run(family)
  }
  found <- passes$found()
  totals <- found$totals
  if (is.null(problem$classes)) {
    result$null_deviance <- passes$null()$deviance
  } else {
    result$null_deviance <- classes_null_deviance(totals, blueprint$intercept)
    result <- with_classes(
      result[names(result) != "fields"],
      replace(problem, "totals", list(totals))
    )
  }
  problem$response$summary[names(found$summary)] <- found$summary
  problem$response$typical$exact <- TRUE
  problem$family <- replace(family, "aic", list(NULL))
  fit <- new_fit(result, problem, frame, blueprint, control)
  fit[names(result$fields)] <- result$fields
  fit$na.action <- NULL
  replace_fields(
    fit,
    family = family,
    aic = spark_aic(fit, family, passes, problem, frame) + 2 * fit$rank,
    rows = found$rows,
    dropped = dropped_text(found$dropped),
    subclass = c("sgd_spark_fit", kind_of(family)$subclass),
    frame = list(variables = lapply(frame$variables, function(x) NULL), count = found$rows)
  )
}

dropped_text <- function(count) {
  unit <- if (count == 1) "observation" else "observations"
  if (count > 0) sprintf("%.0f %s deleted due to missingness", count, unit) else ""
}

uses_deviance <- function(family) is.function(family$aic) && "dev" %in% all.vars(body(family$aic))

# Less twice the rank. Where the sums do not give it, a likelihood that adds over rows takes a pass.
spark_aic <- function(fit, family, passes, problem, frame) {
  found <- passes$found()
  quick <- if (!is.null(problem$classes)) {
    fit$deviance
  } else if (!inherits(family, "sgd_negbin_model")) {
    aic_from_sums(family, problem$response, fit$deviance, !is.null(frame_weights(frame)))
  } else if (found$summary$whole) {
    fit$deviance - 2 * (found$summary$constant + found$saturated) + 2 * family$estimated
  }
  if (!is.null(quick) || !is.function(family$aic) || uses_deviance(family)) {
    return(quick %||% NA_real_)
  }
  estimated <- isTRUE(family$estimated)
  passes$run(
    if (estimated) negbin_family(family$theta, FALSE) else family,
    coefficients = unname(known_coefficients(fit))
  )
  as.double(passes$found()$at_means) + 2 * estimated
}
