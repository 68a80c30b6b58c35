# What `mc_sgd()` and `sgd_ergm()` share: limits, the result, and the blame for a failure.

most_statistics <- 500
simulation_steps <- c(100, 1e7)

# The final draws are all kept, so their number is bounded with that of the statistics.
check_simulation_steps <- function(steps, statistics) {
  most <- min(simulation_steps[2], floor(5e7 / statistics))
  if (!is_number(steps) || steps != round(steps) || steps < simulation_steps[1] || steps > most) {
    wanted <- paste("a whole number from", simulation_steps[1], "to", counted(most))
    refuse_argument("steps", wanted, steps)
  }
}

check_statistic_count <- function(count) {
  if (count > most_statistics) {
    abort(
      "size",
      "There are ",
      counted(count),
      " statistics, and the limit is ",
      most_statistics,
      "."
    )
  }
}

check_simulation_control <- function(control) {
  if (!inherits(control, "sgd_control")) {
    refuse_argument("control", "the result of `sgd_control()`", control)
  }
}

# An exact estimate has no `monte_carlo`.
new_simulated_fit <- function(estimate, names, trace, ...) {
  size <- length(names)
  monte_carlo <- matrix(estimate$monte_carlo %||% 0, size, size, dimnames = list(names, names))
  new_approximation(
    `names<-`(estimate$coefficients, names),
    estimate$sampling + monte_carlo,
    trace,
    monte_carlo = monte_carlo,
    columns = if (!is.null(estimate$monte_carlo)) list("MC Error" = sqrt(diag(monte_carlo))),
    ...
  )
}

monte_carlo_note <- function(estimate, draws) {
  share <- sqrt(max(diag(estimate$monte_carlo) / diag(estimate$sampling)))
  sprintf(
    "After %s, the Monte-Carlo error is at most %s%% of a standard error, and is included in it.",
    draws,
    format(100 * share, digits = 2)
  )
}

blamed_names <- function(fault, names) names[fault$shares >= 0.2 * max(fault$shares)]
