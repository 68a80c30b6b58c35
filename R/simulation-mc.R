#' Fit a model that can only be simulated
#'
#' Finds the `theta` at which the mean of `simulate(theta)` equals `observed`, by Monte-Carlo SGD.
#' With sufficient statistics of an exponential family, in any parameterisation, that is the
#' maximum-likelihood estimate. With other statistics it is the simulated method of moments.
#'
#' Damped Newton steps first bring a distant start close. Averaged SGD then takes `steps` steps,
#' and as many draws at its estimate give the statistics' covariance `C`. The slope `J` of their
#' mean is measured by calling `simulate` on both sides of the estimate with the same random
#' numbers. The variance is the inverse of `t(J) %*% solve(C, J)`, plus the Monte-Carlo variance.
#' With more statistics than parameters, they are weighted by the inverse of `C`, and a chi-squared
#' test says whether the model can match them all.
#'
#' @section The simulator:
#' It should draw from R's generator, so that [set.seed()] repeats a run, and must not itself call
#' `set.seed()`. An error in it ends the run, as an `sgd_error_callback` with its message and the
#' step. Each distinct warning is passed on once.
#'
#' A point at which it always returns `NA`, `NaN` or an infinite value is taken to be out of range,
#' and the search turns back. Such a value at the start, or in only some calls at one point, is an
#' `sgd_error_callback_value`, as is a value of the wrong length.
#'
#' @section Failures:
#' `sgd_error_unidentified`: the statistics do not determine some parameter.
#' `sgd_error_no_estimate`: `observed` is at the edge of what the simulator can give, or the root is
#' beyond `lower` or `upper`. `sgd_error_not_converged`: no root was found. All carry a `trace`.
#'
#' @param observed A numeric vector of at most 500 statistics, at least one for each parameter.
#' @param simulate A function of `theta`. It simulates one data set like the observed one, and
#'   returns its statistics in the order of `observed`.
#' @param start A numeric vector. Its names are given to `theta` and to the estimates.
#' @param ... Must be empty.
#' @param steps A whole number, 100 or more. The Monte-Carlo error is about `1 / sqrt(2 * steps)`
#'   standard errors.
#' @param lower,upper Numbers, or numeric vectors as long as `start`: `simulate` is never called
#'   outside them.
#' @param control The result of [sgd_control()], of which `progress` is used.
#' @return An object of class `sgd_mc`, with the methods of an [sgd_approximation]. `vcov()`
#'   includes the Monte-Carlo variance, which `$monte_carlo` holds and `summary()` shows apart.
#'   `$expected` is the mean of the statistics near the estimate, and `$calls` counts the calls of
#'   `simulate`. With spare statistics, `$misfit` has the test's `statistic`, `df` and `p_value`.
#' @seealso [sgd_ergm()] for network models.
#' @examples
#' # A gamma distribution, from its two sufficient statistics.
#' statistics <- function(x) c(mean(x), mean(log(x)))
#' simulator <- function(theta) statistics(rgamma(length(precip), theta["shape"], theta["rate"]))
#' set.seed(1)
#' summary(mc_sgd(statistics(precip), simulator, start = c(shape = 1, rate = 1)))
#' @export
mc_sgd <- function(
  observed,
  simulate,
  start,
  ...,
  steps = 2000,
  lower = -Inf,
  upper = Inf,
  control = sgd_control()
) {
  check_no_dots(...)
  check_given(c(observed = missing(observed), simulate = missing(simulate), start = missing(start)))
  if (!is.function(simulate)) {
    refuse_argument("simulate", "a function", simulate)
  }
  check_simulation_control(control)
  problem <- matching_problem(observed, start, steps, lower, upper)
  work <- function(session) rust_mc_sgd(problem, session)
  result <- call_loop(work, list(simulate = simulate), names(start), steps = NA, control)
  names <- filled_names(start, "theta")
  if (!is.null(result$fault)) {
    raise_matching_fault(result, names, observed, names(start))
  }

  estimate <- result$value
  calls <- max(result$trace$steps)
  misfit <- misfit_test(estimate)
  new_simulated_fit(
    estimate,
    names,
    result$trace,
    call = match.call(),
    title = "Monte-Carlo SGD",
    observed = `names<-`(problem$observed, names(observed)),
    expected = `names<-`(estimate$expected, names(observed)),
    calls = calls,
    misfit = misfit,
    notes = c(
      monte_carlo_note(estimate, paste(counted(calls), "simulations")),
      misfit_note(misfit)
    ),
    subclass = "sgd_mc"
  )
}

matching_problem <- function(observed, start, steps, lower, upper) {
  check_numbers(observed, "observed")
  check_numbers(start, "start")
  check_statistic_count(length(observed))
  check_simulation_steps(steps, length(observed))
  if (length(observed) < length(start)) {
    abort(
      "unidentified",
      sprintf("`start` has %d parameters, ", length(start)),
      sprintf("so `observed` needs at least as many statistics, not %d.", length(observed))
    )
  }
  bound <- function(value, name) {
    if (!is.numeric(value) || anyNA(value) || !length(value) %in% c(1, length(start))) {
      refuse_argument(name, "one number, or one for each parameter", value)
    }
    rep_len(as.double(value), length(start))
  }
  problem <- list(
    observed = as.double(observed),
    start = as.double(start),
    lower = bound(lower, "lower"),
    upper = bound(upper, "upper"),
    steps = steps
  )
  if (any(start < problem$lower | start > problem$upper | problem$lower == problem$upper)) {
    abort("argument", "`start` must lie between `lower` and a larger `upper`.", argument = "start")
  }
  problem
}

raise_matching_fault <- function(result, names, observed, theta_names) {
  fault <- result$fault
  last <- result$trace$path[, length(result$trace$steps)]
  near <- paste0("theta = ", listed(signif(last, 6)))
  trace <- trace_frame(result$trace, names)
  switch(
    fault$kind,
    undefined = refuse_undefined("simulate", fault, theta_names, length(observed), trace),
    constant = abort(
      "unidentified",
      c("Near ", near, " the simulated statistics vary in fewer ways than there are parameters: "),
      listed(backticked(blamed_names(fault, filled_names(observed, "statistic")))),
      " stayed constant, alone or in combination. Either the statistics are redundant, `observed` ",
      "is at the edge of their range, or `simulate` does not draw new random numbers.",
      trace = trace
    ),
    unidentified = abort(
      "unidentified",
      c("Near ", near, " the statistics do not determine "),
      listed(backticked(blamed_names(fault, names))),
      ". Either they cannot, or no parameters give `observed`, or `start` is too far off.",
      trace = trace
    ),
    boundary = abort(
      "no_estimate",
      c("No estimate of ", listed(backticked(blamed_names(fault, names))), " exists: "),
      "`observed` is at or beyond the edge of what `simulate` gives within `lower` and `upper`. ",
      c("The search ended at ", near, "."),
      trace = trace
    ),
    abort(
      "not_converged",
      c("No parameters were found at which `simulate` gives `observed` on average. At ", near),
      if (is.finite(fault$distance)) {
        c(" it was still ", format(fault$distance, digits = 3), " standard deviations away.")
      } else {
        " no step brought it closer."
      },
      trace = trace
    )
  )
}

misfit_test <- function(estimate) {
  if (estimate$spare > 0) {
    p_value <- pchisq(estimate$misfit, estimate$spare, lower.tail = FALSE)
    c(statistic = estimate$misfit, df = estimate$spare, p_value = p_value)
  }
}

misfit_note <- function(test) {
  if (!is.null(test)) {
    sprintf(
      "Misfit of the spare statistics: chi-squared %s on %d df, p-value %s.",
      format(test[["statistic"]], digits = 3),
      test[["df"]],
      format.pval(test[["p_value"]], digits = 2)
    )
  }
}
