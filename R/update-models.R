# How each model goes on from a stripped fit. A continuation takes that fit, the new rows' problem,
# and the places of its coefficients among the present `names`. It returns a result as a fit's,
# which may also have the `aic`, less twice the rank, and the `null` deviance.

continue_glm <- function(fit, problem, places, names) {
  run_after(fit, problem, earlier_rows(fit, places, length(names)), names)
}

# The second parameter is nearly orthogonal to the coefficients, so this many turns settle both.
update_turns <- 3

continue_negbin <- function(fit, problem, places, names) {
  earlier <- earlier_rows(fit, places, length(names))
  result <- run_after(fit, problem, earlier, names)
  first <- fit$family$theta
  shift <- 0
  if (fit$family$estimated) {
    # At Poisson's end of the range, theta has no standard error to tell the information.
    known <- first^4 / fit$SE.theta^2
    known <- if (is.finite(known)) known else fit$sums$weight_sum * fit$sums$mean^2 / 2
    for (turn in seq_len(update_turns)) {
      size <- estimate_theta(problem, result$coefficients, first, fit$control, known)
      problem$family <- negbin_family(size$value, TRUE)
      result <- run_after(fit, problem, earlier, names)
    }
    error <- if (isTRUE(size$information > 0)) size$value / sqrt(size$information) else NA_real_
    result$fields <- list(theta = size$value, SE.theta = error)
    shift <- known * (1 / size$value - 1 / first)^2
  }
  moved <- earlier_deviance(earlier, result$coefficients)
  later <- negbin_aic(problem, result$deviance - moved) %||% NA_real_
  first_aic <- fit$aic - 2 * (fit$rank + fit$family$estimated) - earlier$excess
  result$aic <- first_aic + moved - earlier$deviance + shift + later
  if (fit$family$estimated) {
    result[c("deviance", "null")] <- NA_real_
  }
  c(result, list(family = problem$family))
}

continue_multinomial <- function(fit, problem, places, names) {
  earlier <- earlier_rows(fit, places, length(names))
  result <- run_after(fit, problem, earlier, names, rust_fit_coupled)
  totals <- problem$totals + (fit$class_totals %||% NA_real_)
  result <- with_classes(result, replace(problem, "totals", list(totals)))
  result$fields$total <- fit$total + sum(problem$totals)
  c(
    result,
    list(aic = result$deviance, null = classes_null_deviance(totals, problem$design$intercept))
  )
}

continue_moments <- function(fit, problem, places, names) {
  problem$earlier <- fit$linearized
  problem$response$summary$used_rows <- problem$response$summary$used_rows + as.double(fit$nobs)
  start <- unname(optimum_estimates(fit)$coefficients)
  result <- moments_optimum(problem, NULL, names, start, fit$control)
  c(result, list(aic = NA_real_, null = NA_real_))
}

continue_huber <- function(fit, problem, places, names) {
  earlier <- earlier_rows(fit, places, length(names))
  first <- fit$family
  residuals_at <- residual_function(problem, fit$control)
  for (turn in seq_len(update_turns)) {
    if (turn > 1) {
      problem$family$scale <- later_scale(first$scale, fit$nobs, residuals_at(result$coefficients))
    }
    problem$dispersion <- problem$family$scale^2
    result <- run_after(fit, problem, earlier, names)
  }
  residuals <- residuals_at(result$coefficients)
  corner <- first$k * problem$family$scale
  count <- fit$nobs + length(residuals)
  inside <- (fit$nobs * first$inside + sum(abs(residuals) <= corner)) / count
  # The earlier rows' clamped squares, from the dispersion that they gave.
  squares <- fit$dispersion / huber_dispersion(1, first$inside, fit$nobs, fit$rank)
  squares <- sum(squares, pmin(residuals^2, corner^2), na.rm = TRUE)
  replace_fields(
    result,
    family = replace(problem$family, "inside", inside),
    fields = list(scale = problem$family$scale),
    root = result$root * sqrt(first$inside / inside),
    covariance = result$covariance * first$inside / inside,
    dispersion = huber_dispersion(squares, inside, count, sum(!result$aliased)),
    deviance = NA_real_,
    aic = NA_real_,
    null = NA_real_
  )
}

# An implicit step in the log of the median absolute residual, with the slope of normal errors.
later_scale <- function(scale, count, residuals) {
  sizes <- log(abs(residuals) / 0.6745 / scale)
  slope <- count * 2 * 0.6745 * dnorm(0.6745)
  excess <- function(change) sum(sizes > change) - length(sizes) / 2 - slope * change
  scale * exp(uniroot(excess, c(-1, 1) * length(sizes) / slope, tol = 1e-6)$root)
}

# The check loss has no curvature to find its minimum by, so its corner is rounded, over a width
# whose bias vanishes faster than the standard errors. The kernel sandwich is summed part by part.
continue_quantile <- function(fit, problem, places, names) {
  earlier <- earlier_rows(fit, places, length(names))
  tau <- fit$family$tau
  count <- fit$nobs + problem$response$summary$used_rows
  bandwidth <- kernel_width(tau, count) * dnorm(qnorm(tau)) / fit$family$density
  problem$family$half_width <- bandwidth / 4
  problem$dispersion <- tau * (1 - tau) / fit$family$density
  result <- run_after(fit, problem, earlier, names)

  residuals <- problem_response(problem) -
    problem_predictor(problem, result$coefficients, fit$control)
  weights <- problem_response(problem, "weights") %||% rep(1, length(residuals))
  kernel <- weights * (dnorm(residuals, sd = bandwidth) + 1e-8 * fit$family$density)
  summed <- function(...) summed_information(fit, problem, earlier, ..., names)
  bread <- summed(earlier$factor, kernel)$root
  spread <- fit$procedure$optimum$variance_root %||% fit$root
  first_meat <- crossprod(earlier$factor[, places, drop = FALSE] %*% spread, earlier$factor)
  meat <- summed(first_meat, tau * (1 - tau) * weights^2)
  meat <- information_factor(meat$root, meat$aliased, meat$aliases)
  root <- in_places(bread %*% t(meat %*% bread), seq_len(nrow(meat)), length(names))

  mass <- fit$sums$weight_sum
  density <- (mass * fit$family$density + sum(kernel)) / (mass + sum(weights))
  deviance <- earlier_deviance(earlier, result$coefficients) +
    2 * sum(weights * residuals * (tau - (residuals < 0)))
  problem$response$summary$used_rows <- count
  replace_fields(
    result,
    family = replace(fit$family, "density", density),
    bread = bread,
    root = root,
    covariance = tcrossprod(root),
    deviance = deviance,
    dispersion = 1,
    aic = kind_of(fit$family)$aic(problem, deviance),
    null = NA_real_
  )
}
