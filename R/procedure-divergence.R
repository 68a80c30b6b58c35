# Runs that diverge, or that end far from anything.

# A run that ends with this many times the deviance of its start has run away.
runaway_deviance <- 1e6

has_left_far_behind <- function(run) {
  gaps <- abs(to_scaled(run$standard, cbind(run$estimate, run$start) - run$pilot$coefficients))
  one_row <- sqrt(run$setting$dispersion / mean(diag(run$pilot$information)))
  isTRUE(max(gaps[, 1]) > runaway_deviance^(2 / 3) * (max(gaps[, 2]) + one_row))
}

has_run_away <- function(run, deviance, problem, control) {
  # A loss that is nearly linear far out, like Poisson's below, hides a runaway from the deviance.
  if (has_left_far_behind(run)) {
    return(TRUE)
  }
  if (isTRUE(deviance <= runaway_deviance * max(run$null$deviance, 0, na.rm = TRUE))) {
    return(FALSE)
  }
  # NaN means a mean outside the family's range, which a warning reports.
  if (is.nan(deviance) && run$setting$caution > 1) {
    return(FALSE)
  }
  at_start <- measure(problem, run$start, run$standard, control, information = FALSE)$deviance
  !isTRUE(deviance <= runaway_deviance * max(at_start, 1e-20))
}

check_not_run_away <- function(run, deviance, problem, names, control) {
  if (run$method$update == "explicit" && has_run_away(run, deviance, problem, control)) {
    refuse_runaway(run, names)
  }
}

refuse_runaway <- function(run, names) {
  moves <- colSums(abs(to_scaled(run$standard, run$trace$path - run$start)))
  refuse_divergence(run, run$trace$steps[which(moves >= 1e-3 * moves[length(moves)])[1]], names)
}

refuse_divergence <- function(run, step, names) {
  method <- run$method
  limit <- 2 / max(metric_eigenvalues(method, run$setting))
  advice <- if (method$update == "explicit" && method$metric == "information") {
    c(
      "An explicit step overshoots where the curvature changes along it. The implicit method has ",
      "no such limit: use `method = \"second-order\"`."
    )
  } else if (method$update == "explicit") {
    c(
      "Explicit steps are stable only at rates below about ",
      format(limit, digits = 3),
      ", and single rows can need far less. The implicit method has no such limit: ",
      "use `method = \"implicit\"`, or lower `rate`."
    )
  } else {
    "Lower `rate` or `momentum`, or rescale the data."
  }
  abort(
    "diverged",
    "The run diverged at step ",
    counted(step),
    ", with the rate ",
    rate_label(run$rate),
    ". ",
    advice,
    step = step,
    limit = limit,
    trace = trace_frame(run$trace, names)
  )
}
