# The columns that a named method works in: (user column - centre) * factor. A factor of 0 leaves
# a column out. Centres are 0 unless the first column is an intercept.

standard_scaling <- function(problem, control) {
  moments <- call_on_problem(rust_moments, problem, control = control)
  if (!all(is.finite(moments$spreads))) {
    raise_failure(list(failure = "not_finite"), NULL, NULL)
  }
  intercept <- problem$design$intercept
  centres <- if (intercept) replace(moments$means, 1, 0) else 0 * moments$means
  sizes <- sqrt(moments$spreads^2 + (moments$means - centres)^2)
  list(centres = centres, factors = ifelse(sizes > 0, 1 / sizes, 0), spreads = moments$spreads)
}

# The scaling that steps are taken in.
step_scaling <- function(standard, control) {
  if (control$standardize) {
    return(standard)
  }
  list(centres = 0 * standard$centres, factors = as.double(standard$factors != 0))
}

# Scaled coefficients of the columns in use, or a matrix of them, as user coefficients.
to_user <- function(scaling, scaled) {
  used <- scaling$factors != 0
  user <- matrix(0, length(used), NCOL(scaled))
  user[used, ] <- scaled * scaling$factors[used]
  user[1, ] <- user[1, ] - colSums(scaling$centres * user)
  if (is.matrix(scaled)) user else drop(user)
}

to_scaled <- function(scaling, user) {
  used <- scaling$factors != 0
  scaled <- as.matrix(user) * used
  scaled[1, ] <- scaled[1, ] + colSums(scaling$centres * scaled)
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
