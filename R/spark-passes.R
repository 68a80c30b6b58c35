# The passes of a fit to a Spark table, and the search for the null model that rides along on them.

# `found()` has what the last pass saw besides the core's answer.
new_passes <- function(reader, plan, model, problem, control) {
  null <- if (is.null(problem$classes)) new_null_search(problem, control)
  found <- last <- NULL
  run <- function(family, ...) {
    if (!is.null(null) && !identical(null$theta, family[["theta"]])) {
      null[c("theta", "best", "is_settled")] <<- list(family[["theta"]], NULL, FALSE)
    }
    model$family <- family
    riding <- if (isFALSE(null$is_settled)) null$intercept
    job <- list(task = "fit_batch", plan = plan, model = model, null = riding)
    parts <- reader$pass(c(job, list(...)))
    sums <- c("rows", "dropped", "totals", "saturated", "at_means")
    found <<- c(sapply(sums, total_of, parts = parts, simplify = FALSE), merged_summary(parts))
    if (!is.null(riding)) {
      null <<- advanced_null(null, total_of(parts, "null"), found$summary, family)
    }
    Filter(length, lapply(parts, `[[`, "answer"))
  }
  list(
    run = run,
    found = function() found,
    null = function() null,
    # The sample's problem, as one that stands for the partitions.
    remote = function(problem) {
      ask <- function(question) {
        key <- list(question, problem$family[["theta"]])
        # The core checks a start, and then begins there.
        if (!identical(key, last$key)) {
          last <<- list(key = key, answers = run(problem$family, question = question))
        }
        last$answers
      }
      rows <- reader$census$rows
      if (!reader$is_whole) {
        # Too many rows can only make the certificate cautious.
        problem$response$summary$used_rows <- found$summary$used_rows %||% rows
      }
      problem$partitions <- list(rows = rows, ask = function(question, guard) guard(ask(question)))
      problem
    }
  )
}

merged_summary <- function(parts) {
  summaries <- Filter(length, lapply(parts, `[[`, "summary"))
  offsets <- vapply(summaries, function(summary) summary$offsets[2:3], c(0, 0))
  summary <- Reduce(merged_sums, summaries)
  list(summary = replace(summary, "offsets", list(range(offsets))))
}

new_null_search <- function(problem, control) {
  list(
    intercept = as.double(fit_null(problem, control)$coefficients),
    has_offsets = length(problem$response$offsets) > 0,
    typical = problem$response$typical$predictor,
    theta = problem$family[["theta"]],
    deviance = NaN,
    is_settled = FALSE
  )
}

# After a pass that found these `sums` at the search's intercept: see null_sums().
advanced_null <- function(null, sums, summary, family) {
  deviance <- sums[1]
  if (length(null$intercept) == 0) {
    return(replace_fields(null, deviance = deviance, is_settled = TRUE))
  }
  if (!null$has_offsets) {
    # A deviance about any constant is that about the mean, plus that of the mean.
    moved <- family$dev.resids(summary$mean, family$linkinv(null$intercept), summary$weight_sum)
    return(replace_fields(null, deviance = deviance - moved, is_settled = TRUE))
  }
  if (!is.finite(deviance) && is.null(null$best)) {
    # With a one-sided domain, only an extreme offset keeps all the rows inside.
    null$tried <- c(null$tried, null$intercept)
    left <- setdiff(null$typical - summary$offsets, null$tried)
    return(replace_fields(null, intercept = left[1], is_settled = length(left) == 0))
  }
  if (!isTRUE(deviance <= min(null$best[2], Inf))) {
    return(replace_fields(null, intercept = (null$intercept + null$best[1]) / 2))
  }
  step <- sums[2] / if (sums[4] > 0) sums[4] else sums[3]
  gain <- step * sums[2]
  replace_fields(
    null,
    best = c(null$intercept, deviance),
    intercept = null$intercept + step,
    deviance = deviance - gain,
    is_settled = is_linear(family) || !isTRUE(gain > 1e-7 * deviance + 1e-9)
  )
}
