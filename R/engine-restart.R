# A likelihood that is not concave may have several maxima, and a link with a restricted domain may
# trap the search at its edge. Where that is a risk, further fits start from other places, and the
# best one counts.

# Further maxima come of a few rows that can outweigh all the others. Among many rows, such ones
# also keep the first fit from ending in its usual few passes.
most_restarted_rows <- 2000
most_easy_passes <- 5
most_resumptions <- 3
# Deviances closer than this, relatively, are those of one maximum.
least_gain <- 1e-7

best_fit <- function(problem, frame, column_names, start, control) {
  first <- first_fit(problem, frame, column_names, start, control)
  if (!is.null(control$passes)) {
    return(first)
  }
  # A wide fit knows a separation by the steps that lead there, which a start may have taken.
  if (!is.null(start) && is_wide(problem$design) && may_hide_separation(first, problem, control)) {
    fresh <- quietly(run_fit(problem, column_names, NULL, control))
    first <- if (identical(fresh$outcome, "separated")) fresh else first
  }
  if (first$outcome == "separated") {
    first <- past_leverage(first, problem, frame, column_names, control)
  }
  if (is.null(start) && needs_second_start(problem, first)) {
    first <- best_of_restarts(first, problem, frame, column_names, control)
  }
  if (has_weightless_rows(first, problem, control)) {
    first[c("outcome", "distance")] <- list("uneven", Inf)
  }
  first
}

may_hide_separation <- function(result, problem, control) {
  result$outcome != "separated" &&
    can_separate(problem$response) &&
    has_settled_rows(result, problem, control)
}

# Whether some means move with their predictors by under this `share` of what others do. Where the
# fit can tell, only those count whose predictors it leaves all but open.
has_settled_rows <- function(result, problem, control, share = 1e-12) {
  eta <- problem_predictor(problem, result$coefficients, control)
  slopes <- abs(problem$family$mu.eta(eta))
  errors <- if (!is.null(result$root)) design_norms(problem$design, result$root, control)
  isTRUE(any(slopes < share * max(slopes) & (errors %||% Inf) > 1e4 * abs(eta)))
}

has_weightless_rows <- function(result, problem, control) {
  response <- problem$response
  if (result$outcome == "separated") {
    return(!can_separate(response))
  }
  # An inverse Gaussian row adds to the deviance at any mean, but at a huge one not to the
  # dispersion. If the other rows are fitted exactly, that is then only their rounding.
  if (identical(response$native, "mu^3")) {
    return(isTRUE(result$pearson < 1e-15 * result$deviance))
  }
  # A Gaussian curvature is the slope squared, and a wide solve loses one that is so small. Beside a
  # pole, the rows of one level can differ that much.
  identical(response$native, "constant") &&
    is_wide(problem$design) &&
    !is_linear(problem$family) &&
    has_settled_rows(result, problem, control, if (has_pole(problem)) 1e-6 else 1e-12)
}

# A separation needs responses that the means can approach but never reach.
can_separate <- function(response) {
  is.null(response$native) || response$native == "mu(1-mu)" || response$summary$range[1] <= 0
}

best_of_restarts <- function(best, problem, frame, column_names, control) {
  starts <- c(scoring_path, start_beside_pole, start_off_edge, start_of_glm)
  for (find_start in c(starts, rep(c(start_where_stalled), most_resumptions))) {
    path <- quietly(find_start(problem, frame, column_names, best, control))
    other <- if (!is.null(path$start)) {
      quietly(run_fit(problem, column_names, path$start, control, stay_local = TRUE))
    }
    # No higher, and with rows predicted perfectly, it is the same separation from further along.
    is_level <- best$outcome == "separated" && isTRUE(gain_of(other, best) <= least_gain)
    if (is_level && may_hide_separation(other, problem, control)) {
      other$outcome <- "separated"
    }
    passes <- sum(best$passes, path$passes, other$passes)
    has_rival <- isTRUE(best$has_rival) || isTRUE(abs(gain_of(other, best)) > least_gain)
    if (!is.null(other) && is_better(other, best)) {
      best <- other
    }
    best[c("passes", "has_rival")] <- list(passes, has_rival)
  }
  best
}

# Without an intercept, or with an offset, no constant mean is to be had, and glm()'s start may be
# the valid one.
first_fit <- function(problem, frame, column_names, start, control) {
  if ((problem$design$intercept && length(problem$response$offsets) == 0) || !is.null(start)) {
    return(run_fit(problem, column_names, start, control))
  }
  tryCatch(run_fit(problem, column_names, NULL, control), sgd_error_start = function(error) {
    path <- quietly(scoring_path(problem, frame, column_names, list(outcome = "none"), control))
    run_fit(problem, column_names, path$start %||% stop(error), control, stay_local = TRUE)
  })
}

gain_of <- function(other, best) (best$deviance - other$deviance) / abs(best$deviance)

is_better <- function(other, best) {
  # From a start far along a separation, a redundant column can pass for one that explains noise.
  if (other$outcome == "separated" && sum(other$aliased) < sum(best$aliased)) {
    return(FALSE)
  }
  rescued <- other$outcome == "converged" && best$outcome != "converged"
  gain <- gain_of(other, best)
  if (is.na(gain)) rescued else gain > if (rescued) -least_gain else least_gain
}

concave_links <- list(
  constant = "identity",
  "mu(1-mu)" = c("logit", "probit", "cloglog", "log", "identity"),
  mu = c("log", "identity", "sqrt"),
  "mu^2" = c("log", "inverse", "1/mu^2"),
  "mu^3" = c("1/mu^2", "inverse")
)

needs_second_start <- function(problem, result) {
  is_perfect <- isTRUE(result$deviance < 1e-10 * min(result$null_deviance, 1))
  if (result$outcome == "separated" && is_perfect && can_separate(problem$response)) {
    return(FALSE)
  }
  # A heavy row can carry a step so far past the light ones that they pass for separated.
  may_overshoot <- result$outcome == "separated" && !is.null(problem$response$weights)
  if (may_overshoot || result$outcome %in% c("boundary", "stalled")) {
    return(TRUE)
  }
  variance <- problem$response$native
  link <- problem$family$link
  if (!is.null(variance) && link %in% concave_links[[variance]]) {
    return(FALSE)
  }
  # A family of the user's own is slow, and mostly concave.
  is_native <- !is.null(variance)
  most <- max(100 * length(result$coefficients), if (is_native) most_restarted_rows)
  problem$response$summary$used_rows < most ||
    (is_native && result$passes > most_easy_passes) ||
    result$outcome != "converged" ||
    has_pole(problem)
}
