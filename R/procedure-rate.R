# Rates from the pilot's information.
#
# `setting` has the information per row in the columns that steps are taken on, the dispersion,
# the numbers of rows and steps, how far each coefficient has to travel, and the rows' hazards.

# The eigenvalues of the metric times the information, as they will be near the optimum.
metric_eigenvalues <- function(method, setting) {
  if (!is.null(setting$eigenvalues)) {
    return(setting$eigenvalues)
  }
  information <- setting$information
  if (method$metric == "information") {
    return(rep(1, nrow(information)))
  }
  if (method$metric != "identity") {
    root <- (setting$dispersion * diag(information))^-0.25
    information <- information * outer(root, root)
  }
  eigenvalues_of(information)
}

# A threaded BLAS spins for a while after each call, on the cores that the next pass needs. For a
# small matrix that costs more than the BLAS saves.
eigenvalues_of <- function(matrix) {
  if (!all(is.finite(matrix))) {
    raise_failure(list(failure = "not_finite"), NULL, NULL)
  }
  if (nrow(matrix) <= 400) rust_eigenvalues(matrix) else eigen(matrix, TRUE, TRUE)$values
}

# A direction too weak to be learnt in this many steps must not set the rate of the others.
least_eigenvalue <- function(eigenvalues, steps) {
  max(min(eigenvalues), mean(eigenvalues) * min(1, 10 / steps))
}

# `rate` with what it takes from the data, or the default for the method.
settled_rate <- function(rate, method, setting) {
  if (!is.null(rate) && !isTRUE(rate$searches)) {
    return(rate)
  }
  eigenvalues <- metric_eigenvalues(method, setting)
  if (is.null(rate)) {
    return(default_rate(method, eigenvalues, setting))
  }
  rate$slope <- least_eigenvalue(eigenvalues, setting$steps)
  damping <- if (method$update == "implicit") sum(eigenvalues) else 0
  rate$window <- min(max(100, ceiling(2 * (1 / rate$gamma1 + damping) / rate$slope)), 1e15)
  rate
}

default_rate <- function(method, eigenvalues, setting) {
  steps <- setting$steps
  least <- least_eigenvalue(eigenvalues, steps)
  exponent <- if (method$average) 2 / 3 else 1
  gamma1 <- if (method$average) 1 / sqrt(least * mean(eigenvalues)) else 1 / least
  inertia <- if (method$metric == "adam") 1 else 1 - method$momentum
  if (method$metric == "information") {
    return(power_rate(inertia, exponent))
  }
  if (method$metric == "identity") {
    rate <- plain_rate(method, eigenvalues, gamma1, setting)
    return(power_rate(inertia * rate$gamma1, exponent, rate$damping / inertia))
  }
  # These metrics make each step about as long as the rate, whatever the size of the score.
  travel <- max(abs(setting$travel))
  noise <- 1 / mean(eigenvalues)
  if (method$metric == "adagrad") {
    forgetting <- (2 + log1p(travel / noise * sqrt(steps))) / (2 * least * sqrt(steps))
    # The large scores on the way stay in the metric, and shorten all later steps.
    arriving <- max(steps^-0.25 / 2, min(1, sqrt(16 * (noise * least)^-1.5 / steps)))
    return(power_rate(inertia * max(min(forgetting, noise), travel * arriving), 0))
  }
  longest <- max(noise / (10 * sqrt(length(eigenvalues))), 30 * travel / steps) /
    setting$caution^0.25
  power_rate(inertia * max(2 * gamma1, 5 * travel), exponent, 1 / (inertia * longest))
}

# The pilot's measure, which is never taken as less than the trace of the information.
row_stiffness <- function(eigenvalues, setting) {
  max(sum(eigenvalues), setting$hazards$stiffness, na.rm = TRUE)
}

# About how many standard errors lie between the start and the optimum.
errors_to_travel <- function(setting) {
  max(abs(setting$travel)) *
    sqrt(setting$rows * mean(diag(setting$information)) / setting$dispersion)
}

# Averages and adaptive metrics never forget their first steps, and second-order methods keep
# their prior. Would that leave half a standard error of the start?
is_start_too_far <- function(method, setting) {
  if (method$metric == "identity" && !method$average) {
    return(FALSE)
  }
  eigenvalues <- eigenvalues_of(setting$information)
  held_back <- if (method$metric == "information") {
    default_prior(method, setting)
  } else {
    row_stiffness(eigenvalues, setting) * setting$hazards$roughness
  }
  errors_to_travel(setting) * held_back / least_eigenvalue(eigenvalues, setting$steps) >
    0.5 * setting$steps
}

# For the identity metric. With rates held below 1 / damping, forgetting the start takes about
# damping / least steps, and a run keeps that share of its steps of it.
plain_rate <- function(method, eigenvalues, gamma1, setting) {
  least <- least_eigenvalue(eigenvalues, setting$steps)
  stiffness <- row_stiffness(eigenvalues, setting)
  errors_away <- errors_to_travel(setting)
  needed <- if (method$update == "explicit") stiffness * setting$hazards$roughness else 0
  # The early steps of an average stay in it, so they should stay where the loss is near quadratic.
  wanted <- (needed + 3 * method$average * stiffness) * setting$caution
  affordable <- 0.3 * setting$steps * least / errors_away
  damping <- max(needed * min(setting$caution, 3), min(wanted, affordable))
  if (!method$average) {
    # The last iterate keeps that share to the power of gamma1 * least.
    shrinkage <- log1p(setting$steps * least / max(damping, sum(eigenvalues)))
    gamma1 <- gamma1 * min(max(1, 1.2 * log1p(2 * errors_away) / shrinkage), 4)
  }
  list(gamma1 = gamma1, damping = damping)
}

# The sum that a second-order method's information starts from, as a multiple of the identity.
default_prior <- function(method, setting) {
  per_row <- diag(setting$information)
  if (method$update == "explicit" && setting$hazards$roughness > 1) {
    return(max(1, 8 * sum(per_row) * setting$hazards$roughness))
  }
  # The identity would outweigh the rows where each holds far less information than that.
  min(1, 100 * mean(per_row))
}
