# What a named method needs to know before it runs: the null model, and the information. The
# latter comes from a default fit to a sample of the rows.

pilot_rows <- 4000
pilot_rows_per_column <- 40

fit_null <- function(problem, control) {
  problem$design[c("part_term", "part_variable", "part_full")] <- list(integer())
  problem$design[c("variables", "level_of_code", "contrasts")] <- list(list())
  intercept <- problem$design$intercept
  if (intercept && length(problem$response$offsets) > 0) {
    return(run_fit(problem, "(Intercept)", NULL, pilot_control(control))[c(
      "coefficients",
      "deviance"
    )])
  }
  coefficients <- rep(problem$response$typical$predictor, intercept)
  scaling <- list(centres = rep(0, intercept), factors = rep(1, intercept))
  deviance <- measure(problem, coefficients, scaling, control, information = FALSE)$deviance
  list(coefficients = coefficients, deviance = deviance)
}

pilot_control <- function(control) replace(control, c("passes", "tolerance"), list(NULL, 0.01))

# About `count` rows, evenly spread but with no period.
sample_problem <- function(problem, count) {
  rows <- row_count(problem$design)
  positions <- sort.int(unique(floor((seq_len(count) * (sqrt(5) - 1) / 2) %% 1 * rows)) + 1)
  problem$design$rows <- as.integer(problem$design$rows[positions] %||% positions)
  response <- problem$response
  if (isTRUE(response$prepared)) {
    response[c("values", "weights")] <- lapply(response[c("values", "weights")], `[`, positions)
  }
  response$summary$used_rows <- ceiling(response$summary$used_rows / rows * length(positions))
  replace(problem, "response", list(response))
}

# A default fit to a sample that is large enough to show every column, or else to all rows.
run_pilot <- function(problem, frame, standard, names, control) {
  control <- pilot_control(control)
  count <- max(pilot_rows, pilot_rows_per_column * length(names))
  while (2 * count < row_count(problem$design)) {
    sample <- sample_problem(problem, count)
    spreads <- column_moments(sample, control)$spreads
    if (isTRUE(all(spreads <= 1.5 * standard$spreads & standard$spreads <= 1.5 * spreads))) {
      fit <- tryCatch(run_fit(sample, names, NULL, control), sgd_error = function(error) NULL)
      if (identical(fit$outcome, "converged") && all(fit$aliased == (standard$factors == 0))) {
        return(list(fit = fit, problem = sample, complete = FALSE))
      }
    }
    count <- 8 * count
  }
  list(fit = best_fit(problem, frame, names, NULL, control), problem = problem, complete = TRUE)
}

# Adds the information per row and the dispersion, at `coefficients`.
with_information <- function(pilot, coefficients, standard, control) {
  found <- measure(pilot$problem, coefficients, standard, control)
  if (!is.finite(found$deviance) || !all(is.finite(found$expected))) {
    abort(
      "start",
      "The likelihood is highest at the edge of the means that the link allows, where ",
      "a named method has no rate or variance. Use another link, or give a `start` inside."
    )
  }
  pilot$coefficients <- coefficients
  pilot$information <- found$expected / row_count(pilot$problem$design)
  pilot$dispersion <- dispersion_from(pilot$problem, found$pearson, ncol(found$expected))
  pilot
}

dispersion_from <- function(problem, pearson, rank) {
  freedom <- problem$response$summary$used_rows - rank
  fixed_dispersion(problem$family) %||% if (freedom > 0) pearson / freedom else NaN
}

# The linear predictor of a problem's rows.
problem_predictor <- function(problem, coefficients, control) {
  eta <- if (length(coefficients) > 0) {
    design_times(problem$design, coefficients, control)
  } else {
    numeric(row_count(problem$design))
  }
  for (offset in problem$response$offsets) {
    eta <- eta + used_values(offset, problem$design)
  }
  eta
}

# What single rows of the pilot can do to an explicit step.
#
#   stiffness   Steps are stable in mean square below 2 / this. It is a mean of the rows' h * x'x,
#               which heavy tails push far above the trace of the information.
#   roughness   How far the worst row's score can throw the predictor up an exponential, against
#               what is usual for counts.
row_hazards <- function(pilot, steps, control) {
  problem <- pilot$problem
  family <- problem$family
  response <- problem$response
  eta <- problem_predictor(problem, pilot$coefficients, control)
  weights <- problem_response(problem, "weights") %||% 1
  rows <- list(weights = weights, eta = eta, mu = family$linkinv(eta))
  map <- to_user(steps, diag(sum(steps$factors != 0)))
  stiffness <- working_weights(rows, family) * design_norms(problem$design, map, control)^2
  exponential <- family$link == "log" && is.null(response$failure)
  list(
    stiffness = sum(stiffness^2, na.rm = TRUE) / sum(stiffness, na.rm = TRUE),
    roughness = if (exponential) max(1, problem_response(problem) / mean(rows$mu) / 8) else 1
  )
}
