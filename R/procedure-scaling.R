# The columns that a named method works in: (user column - centre) * factor. A factor of 0 leaves
# a column out. Centres are 0 unless the first column is an intercept. A multinomial model has
# them for each of its `predictors` in turn.

standard_scaling <- function(problem, control) {
  moments <- column_moments(problem, control)
  if (!all(is.finite(moments$spreads))) {
    raise_failure(list(failure = "not_finite"), NULL, NULL)
  }
  intercept <- problem$design$intercept
  centres <- if (intercept) replace(moments$means, 1, 0) else 0 * moments$means
  sizes <- sqrt(moments$spreads^2 + (moments$means - centres)^2)
  c(list(centres = centres, factors = ifelse(sizes > 0, 1 / sizes, 0)), moments)
}

# The scaling that steps are taken in.
step_scaling <- function(standard, control) {
  if (control$standardize) {
    return(standard)
  }
  replace_fields(
    standard,
    centres = 0 * standard$centres,
    factors = as.double(standard$factors != 0)
  )
}

repeated_scaling <- function(scaling, predictors) {
  c(lapply(scaling, rep, predictors), predictors = predictors)
}

# How Rust scales the columns of a row.
row_scaling <- function(scaling) {
  first <- seq_len(length(scaling$factors) / scaling$predictors %||% 1)
  scaling$table %||%
    list(
      centres = scaling$row_centres %||% scaling$centres[first],
      factors = scaling$factors[first]
    )
}

# Adds `sign` times what centring takes from each predictor to its intercept.
with_centres <- function(scaling, coefficients, sign) {
  columns <- nrow(coefficients) / scaling$predictors %||% 1
  intercepts <- seq(1, nrow(coefficients), columns)
  shifts <- colSums(matrix(scaling$centres * coefficients, columns))
  coefficients[intercepts, ] <- coefficients[intercepts, ] + sign * shifts
  coefficients
}

# Scaled coefficients of the columns in use, or a matrix of them, as user coefficients.
to_user <- function(scaling, scaled) {
  used <- scaling$factors != 0
  user <- matrix(0, length(used), NCOL(scaled))
  user[used, ] <- scaled * scaling$factors[used]
  user <- with_centres(scaling, user, -1)
  if (is.matrix(scaled)) user else drop(user)
}

to_scaled <- function(scaling, user) {
  used <- scaling$factors != 0
  scaled <- with_centres(scaling, as.matrix(user) * used, 1)
  scaled <- scaled[used, , drop = FALSE] / scaling$factors[used]
  if (is.matrix(user)) scaled else drop(scaled)
}

# The matrix that turns coefficients in one scaling into those in another.
scaling_map <- function(from, to) {
  identity <- diag(sum(from$factors != 0))
  if (identical(from, to)) identity else to_scaled(to, to_user(from, identity))
}

# One pass at user `coefficients`: sums over rows, in the scaled columns in use.
measure <- function(
  problem,
  coefficients,
  scaling,
  control,
  information = TRUE,
  quantized = FALSE
) {
  point <- c(
    scaling,
    list(coefficients = coefficients, information = information, quantized = quantized)
  )
  found <- call_on_problem(rust_measure, problem, point, control = control)
  used <- scaling$factors != 0
  found$score <- found$score[used]
  found$expected <- found$expected[used, used, drop = FALSE]
  found$observed <- found$observed[used, used, drop = FALSE]
  found
}
