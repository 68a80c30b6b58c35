# Where a named method ended, against the optimum of its objective.

# A Newton step that moves the curvatures further than this, in logs, does not locate the optimum.
trusted_drift <- 0.7

# The deviance at the estimate, and the `optimum`: its coefficients, how far off they may be, the
# dispersion, the Hessian per row in standardised columns, and the root of its inverse's sum.
assess_ending <- function(run, problem, frame, names, control) {
  pilot <- run$pilot
  penalised <- !is.null(run$penalty)
  known <- if (penalised) run$penalty$alpha > 0 else pilot$complete
  quantized <- !penalised && !known && min(eigenvalues_of(cov2cor(pilot$information))) > 0.005
  found <- measure(problem, run$estimate, run$standard, control, !known, quantized)
  ending <- list(deviance = found$deviance, passes = run$passes + 1)
  if (penalised && known) {
    ending$optimum <- list(
      dispersion = dispersion_from(problem, found$pearson, length(found$score))
    )
    return(ending)
  }
  ending$optimum <- if (!known) newton_optimum(run, found, problem, control)
  if (is.null(ending$optimum) && penalised) {
    refuse_divergence(run, run$steps, names)
  }
  if (is.null(ending$optimum)) {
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
  }
  ending
}

# The optimum by one Newton step from the estimate, or NULL where that is not to be trusted.
newton_optimum <- function(run, found, problem, control) {
  rows <- row_count(problem$design)
  ridge <- rows * ridge_curvature(run, run$standard)
  factorize <- function(matrix) tryCatch(chol(matrix + ridge), error = function(error) NULL)
  factor <- factorize(found$expected)
  newton <- if (is.null(found$observed)) factor else factorize(found$observed)
  if (!is.finite(found$deviance) || is.null(factor) || is.null(newton)) {
    return(NULL)
  }
  score <- found$score - drop(ridge %*% to_scaled(run$standard, run$estimate))
  step <- backsolve(newton, backsolve(newton, score, transpose = TRUE))
  coefficients <- run$estimate + to_user(run$standard, step)
  drift <- sampled_drift(run$pilot$problem, run$estimate, coefficients, control)
  if (is.null(run$penalty) && !isTRUE(drift <= trusted_drift)) {
    return(NULL)
  }

  gain <- sum(step * score)
  # For least squares, the residuals at the optimum follow; a difference of large sums would not do.
  pearson <- found$pearson - if (isTRUE(drift == 0) && is.null(run$penalty)) gain else 0
  if (pearson < 1e-3 * found$pearson) {
    return(NULL)
  }
  dispersion <- dispersion_from(problem, pearson, length(step))
  list(
    coefficients = coefficients,
    distance = sqrt(gain / dispersion) * (expm1(drift) + 1e-3),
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
