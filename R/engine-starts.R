# Other places for a fit to start. Each function gives a `start` and the `passes` that it took to
# find, or NULL where it does not apply.

most_glm_values <- 1e5
# Two fits that agree take under half as many, unless the way was long enough to pass other maxima.
most_plain_passes <- 50

has_pole <- function(problem) {
  identical(problem$response$native, "constant") && problem$family$link == "inverse"
}

# Each row's pole divides the maxima of a Gaussian model with the inverse link. The Gamma model's
# fit, which is unique, keeps every mean on the side of its response.
start_beside_pole <- function(problem, frame, column_names, first, control) {
  if (has_pole(problem) && problem$response$summary$range[1] > 0) {
    problem$family <- standard_family("Gamma", "inverse")
    problem$response$native <- "mu^2"
    fit <- run_fit(problem, column_names, NULL, control)
    list(start = fit$coefficients, passes = fit$passes)
  }
}

# Fisher scoring from means that sit at the responses. Its long steps may cross a pole or a valley,
# so only the whole path shows where glm() ends. `start` is its best point, or NULL where it joins
# the `first` fit.
scoring_path <- function(problem, frame, column_names, first, control) {
  family <- problem$family
  response <- initialized_response(frame, family)
  eta <- family$linkfun(response$first_means)
  rows <- list(y = response$values, weights = response$weights, eta = eta, mu = family$linkinv(eta))
  target <- eta + working_residuals(rows, family) - total_offset(frame)
  weights <- working_weights(rows, family)
  step <- run_regression(problem$design, target, weights, column_names, control)
  path <- if (is_wide(problem$design)) {
    list(start = step$coefficients)
  } else {
    known <- if (first$outcome == "converged") first$deviance
    call_on_problem(rust_scoring, problem, step$coefficients, known, control = control)
  }
  list(start = path$start, passes = sum(step$passes, path$passes, 1L))
}

# Among several maxima the path of scoring is chaotic: the last digits, or a column that is dropped
# for one step, decide where it ends. Only glm.fit() itself is then sure to get where glm() does.
start_of_glm <- function(problem, frame, column_names, first, control) {
  is_small <- row_count(frame) * length(column_names) <= most_glm_values
  is_plain <- first$outcome == "converged" && !first$has_rival && first$passes <= most_plain_passes
  if (is_small && !is_plain) {
    rows <- response_values(problem$response, frame)
    x <- design_matrix(problem$design, length(column_names), control)
    offset <- rep_len(total_offset(frame), nrow(x))
    run <- function(kept, ...) {
      columns <- x[, kept, drop = FALSE]
      glm.fit(columns, rows$y, rows$weights, offset = offset, family = problem$family, ...)
    }
    fit <- run(TRUE)
    start <- known_coefficients(fit)
    kept <- !is.na(fit$coefficients)
    # Its rule for stopping depends on the response's units, so it may have far to go.
    further <- quietly(run(kept, start = start[kept], control = list(epsilon = 1e-13)))
    if (isTRUE(further$deviance < fit$deviance)) {
      start[kept] <- known_coefficients(further)
    }
    list(start = start, passes = sum(fit$iter, further$iter))
  }
}

# Newton's steps can jam against the edge of the link's domain short of a maximum inside it.
# Responses moved off that edge repel the means, by less each time.
start_off_edge <- function(problem, frame, column_names, first, control) {
  variance <- problem$response$native
  if (!first$outcome %in% c("boundary", "stalled") || !isTRUE(variance %in% c("mu", "mu(1-mu)"))) {
    return(NULL)
  }
  rows <- response_values(problem$response, frame)
  inward <- if (variance == "mu") problem$response$summary$mean else 0.5 - rows$y
  path <- list(passes = 0L)
  for (share in 10^-c(1, 3, 5, 7)) {
    moved <- with_responses(problem, rows$y + share * inward, rows$weights)
    fit <- run_fit(moved, column_names, path$start, control, stay_local = !is.null(path$start))
    path <- list(start = fit$coefficients, passes = path$passes + fit$passes)
  }
  path
}

# A fit gives up after some hundred passes, which a long curved valley may outlast.
start_where_stalled <- function(problem, frame, column_names, first, control) {
  if (first$outcome == "stalled") list(start = first$coefficients)
}
