# Where a named method ended, against the optimum of its objective.

# A Newton step that moves the curvatures further than this, in logs, does not locate the optimum.
trusted_drift <- 0.7

# The deviance at the estimate, and the `optimum`: its coefficients, how far off they may be, the
# dispersion, the Hessian per row in standardised columns, and the root of its inverse's sum.
assess_ending <- function(run, problem, frame, names, control) {
  pilot <- run$pilot
  quantized <- !run$keeps_all &&
    !pilot$complete &&
    min(eigenvalues_of(cov2cor(pilot$information))) > 0.005
  ridge <- isTRUE(run$penalty$alpha == 0)
  informed <- ridge || !(run$keeps_all || pilot$complete)
  found <- measure(problem, run$estimate, run$standard, control, informed, quantized)
  ending <- list(deviance = found$deviance, passes = run$passes + 1)
  if (run$keeps_all) {
    optimum <- if (ridge) ridge_optimum(run, found, problem, control)
    ending$passes <- ending$passes + (optimum$passes %||% 0)
    ending$optimum <- optimum %||%
      list(dispersion = dispersion_from(problem, found$pearson, length(found$score)))
    return(ending)
  }
  optimum <- if (informed) newton_optimum(run, run$estimate, found, problem, control)
  if (isTRUE(optimum$trusted)) {
    return(c(ending, list(optimum = optimum)))
  }
  if (!pilot$complete) {
    pilot <- list(
      fit = best_fit(problem, frame, names, NULL, pilot_control(control)),
      problem = problem
    )
    pilot <- with_information(pilot, pilot$fit$coefficients, run$standard, control)
    ending$passes <- ending$passes + pilot$fit$passes + 1
  }
  ending$optimum <- c(
    pilot$fit[c("coefficients", "root", "refined", "distance", "outcome", "shares")],
    list(dispersion = pilot$dispersion, hessian = pilot$information)
  )
  ending
}

# Damped Newton steps from the start, if one from the estimate will not do. NULL where the
# penalised optimum is not unique, or has no residual freedom.
ridge_optimum <- function(run, found, problem, control) {
  at <- run$estimate
  for (passes in 0:40) {
    optimum <- newton_optimum(run, at, found, problem, control)
    if (isTRUE(optimum$trusted)) {
      return(if (!is.nan(optimum$dispersion)) c(optimum, passes = passes))
    }
    if (passes > 0 && is.null(optimum)) {
      return(NULL)
    }
    # A step that leaves the link's domain has no drift to measure.
    share <- 1 / max(1, if (isTRUE(optimum$drift >= 0)) optimum$drift else 5)
    at <- if (passes == 0) run$start else at + share * (optimum$coefficients - at)
    found <- measure(problem, at, run$standard, control)
  }
}

# The optimum by one Newton step from `at`, where a pass has `found` the derivatives.
newton_optimum <- function(run, at, found, problem, control) {
  rows <- row_count(problem$design)
  ridge <- rows * ridge_curvature(run, run$standard)
  factorize <- function(matrix) tryCatch(chol(matrix + ridge), error = function(error) NULL)
  factor <- factorize(found$expected)
  newton <- if (is.null(found$observed)) factor else factorize(found$observed)
  if (!is.finite(found$deviance) || is.null(factor) || is.null(newton)) {
    return(NULL)
  }
  score <- found$score - drop(ridge %*% to_scaled(run$standard, at))
  step <- backsolve(newton, backsolve(newton, score, transpose = TRUE))
  coefficients <- at + to_user(run$standard, step)
  drift <- sampled_drift(run$pilot$problem, at, coefficients, control)
  gain <- sum(step * score)
  # For least squares the residuals at the optimum follow, unless the difference is all rounding.
  fall <- 2 * sum(step * found$score) - sum(step * (found$expected %*% step))
  pearson <- max(found$pearson - if (isTRUE(drift == 0)) fall else 0, 0)
  dispersion <- dispersion_from(problem, pearson, length(step))
  list(
    coefficients = coefficients,
    distance = sqrt(gain / dispersion) * (expm1(drift) + 1e-3),
    drift = drift,
    trusted = drift <= trusted_drift && pearson >= 1e-3 * found$pearson,
    outcome = "converged",
    dispersion = dispersion,
    hessian = (found$expected + ridge) / rows,
    root = square_root(to_user(run$standard, backsolve(factor, diag(length(step))))),
    refined = integer(),
    information = if (!is.null(run$penalty)) found$expected / rows
  )
}

# Pads a root with columns of zeros, as Rust expects one for each user column.
square_root <- function(root) cbind(root, matrix(0, nrow(root), nrow(root) - ncol(root)))

# The largest change in the log of a row's variance or curvature between two points.
sampled_drift <- function(problem, from, to, control) {
  family <- problem$family
  logs <- function(coefficients) {
    eta <- problem_predictor(problem, coefficients, control)
    mu <- valid_means(family, eta)
    if (is.null(mu)) {
      return(NaN)
    }
    variance <- family$variance(mu)
    c(log(variance) / 2, log(family$mu.eta(eta)^2 / variance))
  }
  max(abs(logs(to) - logs(from)))
}
