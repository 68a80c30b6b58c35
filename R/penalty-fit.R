# The penalised optimum: the call into Rust, and its result as new_fit() takes it.

# A fit's trace holds at most about this many numbers.
most_traced <- 1e6

penalized_fit <- function(penalty, problem, frame, names, start, control) {
  if (inherits(penalty, "sgd_path_plan")) {
    return(path_fit(penalty, problem, frame, names, start, control))
  }
  found <- solve_penalized(penalty, list(single = TRUE), problem, names, start, control)
  result <- single_result(found, penalty, problem, length(names))
  has_variance <- is_smooth(penalty) && has_ridge_variance(problem$family)
  if (has_variance) with_ridge_fields(result, found, problem, control) else result
}

single_result <- function(found, penalty, problem, count) {
  result <- penalized_result(found, count)
  points <- length(found$distances)
  kept <- unique(round(seq(1, points, length.out = min(points, most_traced / count + 1))))
  result$path <- cbind(expanded(found$trace, count, kept), result$coefficients)
  result$steps <- c(kept - 1, points) * as.double(row_count(problem$design))
  result$rank <- sum(result$coefficients != 0)
  result$fields <- list(
    subclass = "sgd_penalized",
    penalty = penalty,
    gap = found$path$gap / problem$response$summary$weight_sum,
    distances = c(found$distances[kept], result$distance),
    scaling = list(centres = found$centres, factors = found$scales)
  )
  result
}

row_weights <- function(problem) {
  problem_response(problem, "weights") %||% rep(1, row_count(problem$design))
}

is_smooth <- function(penalty) penalty$alpha == 0 || penalty$lambda == 0

# `plan` says which lambdas are wanted, where they are not the penalty's own, and which folds.
solve_penalized <- function(penalty, plan, problem, names, start, control) {
  names <- problem$column_names %||% names
  plan <- c(
    plan,
    list(
      lambda = as.double(penalty$lambda),
      alpha = penalty$alpha,
      factors = column_factors(penalty$factors, names, problem$design$intercept),
      standardize = !isFALSE(penalty$standardize),
      intercept = problem$design$intercept,
      tolerance = control$tolerance,
      passes = control$passes,
      dispersion = problem$dispersion %||% fixed_dispersion(problem$family),
      intercepts = null_intercepts(problem)
    )
  )
  solve_from <- function(start) {
    found <- call_on_problem(
      rust_penalized,
      problem,
      c(plan, list(start = start)),
      control = control
    )
    classes <- length(problem$classes)
    if (classes > 0) for_all_classes(found, plan, classes) else found
  }
  if (!is.null(start)) {
    return(solve_from(start))
  }
  tryCatch(solve_from(NULL), sgd_error_start = function(error) {
    flattest <- flattest_start(plan, problem, names, control)
    tryCatch(solve_from(flattest), sgd_error_start = function(again) stop(error))
  })
}

null_intercepts <- function(problem) {
  last <- length(problem$classes)
  if (last > 0) {
    return(log(problem$totals[-last] / problem$totals[last]))
  }
  # With a one-sided domain, only an extreme offset keeps all the rows inside.
  problem$response$typical$predictor - unique(problem$response$summary$offsets)
}

# Where the null model has no valid means: the coefficients whose predictor is nearest to the
# typical one in every row.
flattest_start <- function(plan, problem, names, control) {
  target <- rep(problem$response$typical$predictor, row_count(problem$design))
  problem$response[c("values", "weights", "failure", "prepared", "native")] <-
    list(target, NULL, NULL, TRUE, "constant")
  problem$family <- as_family("gaussian")
  plan[c("lambda", "single", "folds", "passes", "dispersion")] <- list(0, TRUE, NULL, NULL, NULL)
  found <- call_on_problem(rust_penalized, problem, plan, control = control)
  drop(expanded(found$path$estimates, length(names)))
}

# Rust lists only the `columns` that some vector uses, with their `values`.
expanded <- function(compact, count, which = seq_len(ncol(compact$values))) {
  whole <- matrix(0, count, length(which))
  whole[compact$columns, ] <- compact$values[, which]
  whole
}

# The estimate at the last lambda, with the worst certificate of all.
penalized_result <- function(found, count) {
  path <- found$path
  last <- length(path$lambda)
  separated <- any(path$outcome == "separated")
  list(
    coefficients = drop(expanded(path$estimates, count, last)),
    aliased = logical(count),
    aliases = matrix(0, count, 0),
    deviance = path$deviance[last] + found$saturated,
    null_deviance = found$null_deviance + found$saturated,
    pearson = found$pearson,
    distance = if (separated) Inf else max(path$distance),
    outcome = if (separated) "separated" else path$outcome[which.max(path$distance)],
    shares = if (separated) drop(expanded(found$escape, count)),
    passes = found$passes
  )
}
