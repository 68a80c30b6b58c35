# The optimum of some rows' likelihood beside a quadratic that stands in for other rows: one
# implicit step, in the metric of all that came before.

most_prior_passes <- 200

# The columns, standardised as the `prior` knows them.
prior_scaling <- function(prior, intercept) {
  factor <- prior$factor
  mass <- if (intercept) sum(factor[, 1]^2) else 1
  centres <- if (intercept) {
    replace(colSums(factor * factor[, 1]) / mass, 1, 0)
  } else {
    0 * prior$centre
  }
  spreads <- sqrt(colSums((factor - outer(factor[, 1], centres))^2) / mass)
  sizes <- ifelse(spreads > 1e-10 * abs(centres), spreads, abs(centres))
  list(centres = centres, factors = 1 / ifelse(sizes > 0, sizes, 1))
}

maximise_with_prior <- function(problem, prior, control) {
  scaling <- prior_scaling(prior, problem$design$intercept)
  count <- length(prior$centre)
  factor <- prior$factor %*% to_user(scaling, diag(count))
  passes <- 0
  evaluate <- function(change) {
    passes <<- passes + 1
    found <- measure(problem, prior$centre + to_user(scaling, change), scaling, control)
    pull <- drop(factor %*% change)
    list(
      change = change,
      deviance = found$deviance + sum(pull^2),
      pearson = found$pearson + sum(pull^2),
      score = found$score - drop(pull %*% factor),
      information = found$expected + crossprod(factor)
    )
  }
  point <- evaluate(numeric(count))
  if (!is.finite(point$deviance)) {
    abort("start", "The fit gives some of the new rows means outside the range of the family.")
  }
  kept <- independent_columns(point$information)
  repeat {
    upper <- chol(point$information[kept, kept, drop = FALSE])
    step <- replace(
      numeric(count),
      kept,
      backsolve(upper, backsolve(upper, point$score[kept], transpose = TRUE))
    )
    # About the square of the step's length in standard errors.
    gain <- sum(step * point$score) /
      (prior$dispersion + point$deviance / row_count(problem$design) + 1e-300)
    better <- if (isTRUE(gain > 1e-10)) lower_point(evaluate, point, step)
    if (is.null(better) || passes >= most_prior_passes) {
      break
    }
    point <- better
  }
  root <- matrix(0, count, count)
  root[kept, kept] <- backsolve(upper, diag(sum(kept)))
  aliases <- diag(count)[, !kept, drop = FALSE]
  aliases <- aliases - tcrossprod(root) %*% point$information %*% aliases
  c(
    point[c("deviance", "pearson")],
    list(
      coefficients = prior$centre + to_user(scaling, point$change),
      aliased = !kept,
      aliases = to_user(scaling, aliases),
      root = to_user(scaling, root),
      passes = as.integer(passes),
      places = prior$places,
      # Where the likelihood levels off, the gain vanishes while the step does not.
      escape = if (!is_linear(problem$family) && max(abs(step)) > 0.1 && gain <= 1e-6) abs(step)
    )
  )
}

# The later of two columns that say the same is left out.
independent_columns <- function(information) {
  present <- which(diag(information) > 1e-20 * max(information))
  parts <- qr(cov2cor(information[present, present, drop = FALSE]), tol = 1e-11)
  seq_len(nrow(information)) %in% present[parts$pivot[seq_len(parts$rank)]]
}

# NULL where no share of the step lowers the deviance.
lower_point <- function(evaluate, point, step) {
  for (share in 0.25^(0:20)) {
    tried <- evaluate(point$change + share * step)
    if (isTRUE(tried$deviance < point$deviance)) {
      return(tried)
    }
    if (share * sum(step * point$score) < 1e-13 * point$deviance) break
  }
}
