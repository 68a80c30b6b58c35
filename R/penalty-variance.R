# The variance of a ridge fit about its penalised optimum.
#
# With the information H and the penalty's curvature R, the bread is the inverse of H + R. It costs
# the cube of the number of columns, so a large fit computes it only when it is asked for.

eager_columns <- 200
most_variance_columns <- 5000

has_ridge_variance <- function(family) !isTRUE(attr(family, "kind") %in% c("multinomial", "huber"))

# A ridge's degrees of freedom come with its variance.
without_ridge_freedom <- function(result, penalty) {
  if (penalty$alpha == 0 && penalty$lambda > 0) replace(result, "rank", NA_real_) else result
}

with_ridge_fields <- function(result, found, problem, control) {
  result$fields$ridge <- pmin(found$ridge * result$fields$penalty$lambda, 1e300)
  result$fields$pearson <- result$pearson
  if (length(result$coefficients) > eager_columns) {
    result$fields[c("df.residual", "rank")] <- list(NA_real_, NA_real_)
    result$fields$deferred_rank <- result$rank
    result$dispersion <- fixed_dispersion(problem$family) %||% NA_real_
    return(result)
  }
  parts <- ridge_parts(result$fields, result$coefficients, problem, control)
  result$fields[names(parts)] <- parts
  result$rank <- parts$rank %||% result$rank
  result
}

# NULL where the optimum is not unique.
ridge_parts <- function(fit, coefficients, problem, control) {
  scaling <- fit$scaling
  used <- scaling$factors != 0
  if (!any(used)) {
    return(NULL)
  }
  information <- if (is_cox(problem$family)) {
    cox_information(problem, coefficients, scaling, control)
  } else {
    measure(problem, coefficients, scaling, control)$expected
  }
  # Without an intercept, the centres of a Cox model's columns have no effect.
  scaling$centres <- scaling$centres * problem$design$intercept
  curvature <- information + diag(fit$ridge[used], sum(used))
  factor <- tryCatch(chol(curvature), error = function(error) NULL)
  if (is.null(factor) || any(diag(factor)^2 < 1e-12 * diag(curvature))) {
    return(NULL)
  }
  inverse <- backsolve(factor, diag(sum(used)))
  # The information in the coordinates that make the bread the identity.
  shrunk <- crossprod(inverse, information %*% inverse)
  bread_root <- to_user(scaling, inverse)
  root <- bread_root %*% matrix_root(shrunk)
  freedom <- sum(diag(shrunk))
  if (all(fit$ridge == 0)) {
    freedom <- round(freedom)
  }
  list(
    unscaled = tcrossprod(root),
    root = square_root(root),
    bread = square_root(bread_root),
    rank = freedom,
    df.residual = problem$response$summary$used_rows - freedom,
    dispersion = dispersion_from(problem, fit$pearson, freedom)
  )
}

# The fit with the variance and the effective degrees of freedom that it had put off.
with_ridge_variance <- function(fit) {
  if (is.null(fit$deferred_rank) || length(fit$coefficients) > most_variance_columns) {
    return(fit)
  }
  parts <- ridge_parts(fit, fit$coefficients, fit_problem(fit), fit$control)
  fit[names(parts)] <- parts
  fit$aic <- fit$aic + 2 * (fit$rank - fit$deferred_rank)
  fit$deferred_rank <- NULL
  fit
}

why_no_errors <- function(fit) {
  if (!is_smooth(fit$penalty)) {
    "A lasso has no valid Wald errors: its estimates are biased towards zero, and not normal."
  } else if (!has_ridge_variance(fit$family)) {
    paste("With a `penalty`, the model", quoted(fit$family$family), "has no standard errors.")
  } else if (length(fit$coefficients) > most_variance_columns) {
    paste("There are no standard errors beyond", counted(most_variance_columns), "columns.")
  } else {
    why_no_variance(fit)
  }
}

with_checked_variance <- function(fit) {
  fit <- with_ridge_variance(fit)
  if (is.null(fit$unscaled)) abort("no_variance", why_no_errors(fit)) else fit
}

# The rows' scores add up to the penalty's slope and not to zero, so each row or cluster gives up
# its share of that sum first. Otherwise the shrinkage itself would count as noise.
ridge_sandwich <- function(fit, problem, clusters = NULL) {
  if (is_cox(fit$family)) {
    return(cox_ridge_sandwich(fit, problem, clusters))
  }
  about_zero <- sandwich_variance(fit, problem, clusters)
  rows <- response_values(problem$response, fit_frame(fit))
  shares <- rows$weights / sum(rows$weights)
  if (!is.null(clusters)) {
    shares <- drop(rowsum(shares, clusters))
  }
  used <- fit$scaling$factors != 0
  inverse <- to_scaled(fit$scaling, fit$bread[, seq_len(sum(used)), drop = FALSE])
  effect_of_scores <- function(weights) {
    problem$response[c("values", "weights", "failure", "prepared")] <-
      list(as.double(rows$y), as.double(weights), NULL, TRUE)
    score <- measure(problem, fit$coefficients, fit$scaling, fit$control, FALSE)$score
    to_user(fit$scaling, drop(inverse %*% crossprod(inverse, score)))
  }
  total <- effect_of_scores(rows$weights)
  shared <- effect_of_scores(rows$weights * shares[clusters %||% TRUE])
  about_zero - outer(shared, total) - outer(total, shared) + sum(shares^2) * outer(total, total)
}
