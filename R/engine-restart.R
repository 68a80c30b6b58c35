# A likelihood that is not concave may have several maxima, and a link with a restricted domain may
# trap the search at its edge. Where that is a risk, a second fit starts where glm() does, and the
# better one counts.

best_fit <- function(problem, frame, column_names, start, control) {
  first <- run_fit(problem, column_names, start, control)
  if (!is.null(start) || !is.null(control$passes) || !needs_second_start(problem, first)) {
    return(first)
  }
  second <- tryCatch(
    error = function(error) NULL,
    suppressWarnings({
      start <- start_from_responses(problem, frame, column_names, control)
      run_fit(problem, column_names, start, control, stay_local = TRUE)
    })
  )
  if (is.null(second)) {
    return(first)
  }
  gain <- (first$deviance - second$deviance) / abs(first$deviance)
  rescued <- second$outcome == "converged" && first$outcome != "converged"
  best <- if (isTRUE(gain > if (rescued) -1e-7 else 1e-7)) second else first
  best$passes <- first$passes + second$passes + 2L
  best
}

concave_links <- list(
  constant = "identity",
  "mu(1-mu)" = c("logit", "probit", "cloglog", "log", "identity"),
  mu = c("log", "identity", "sqrt"),
  "mu^2" = c("log", "inverse", "1/mu^2"),
  "mu^3" = c("1/mu^2", "inverse")
)

needs_second_start <- function(problem, result) {
  if (result$outcome %in% c("boundary", "stalled")) {
    return(TRUE)
  }
  variance <- problem$response$native
  link <- problem$family$link
  if (!is.null(variance) && link %in% concave_links[[variance]]) {
    return(FALSE)
  }
  # Further maxima are a matter of small samples, unless the mean has a pole.
  few_rows <- problem$response$summary$used_rows < 100 * length(result$coefficients)
  few_rows ||
    result$outcome != "converged" ||
    (identical(variance, "constant") && link == "inverse")
}

# One step of scoring from means that sit at the responses.
start_from_responses <- function(problem, frame, column_names, control) {
  family <- problem$family
  response <- initialized_response(frame, family)
  eta <- family$linkfun(response$first_means)
  rows <- list(y = response$values, weights = response$weights, eta = eta, mu = family$linkinv(eta))
  target <- eta + working_residuals(rows, family) - total_offset(frame)
  weights <- working_weights(rows, family)
  run_regression(problem$design, target, weights, column_names, control)$coefficients
}
