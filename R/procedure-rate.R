# Rates from the pilot's information.
#
# `setting` has the information per row in the columns that steps are taken on, the dispersion,
# the number of steps, how far each coefficient has to travel, and `stiffness()`.

# The eigenvalues of the metric times the information, as they will be near the optimum.
metric_eigenvalues <- function(method, setting) {
  information <- setting$information
  if (method$metric == "information") {
    return(rep(1, nrow(information)))
  }
  if (method$metric != "identity") {
    root <- (setting$dispersion * diag(information))^-0.25
    information <- information * outer(root, root)
  }
  eigen(information, symmetric = TRUE, only.values = TRUE)$values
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
    stiffness <- if (method$update == "explicit") max(sum(eigenvalues), setting$stiffness()) else 0
    return(power_rate(inertia * gamma1, exponent, stiffness * setting$caution / inertia))
  }
  # These metrics make each step about as long as the rate, whatever the size of the score.
  travel <- max(abs(setting$travel))
  noise <- 1 / mean(eigenvalues)
  if (method$metric == "adagrad") {
    forgetting <- (2 + log1p(travel / noise * sqrt(steps))) / (2 * least * sqrt(steps))
    return(power_rate(inertia * max(min(forgetting, noise / 2), travel / steps^0.25 / 2), 0))
  }
  longest <- max(noise / (10 * sqrt(length(eigenvalues))), 10 * travel / steps) / setting$caution
  power_rate(inertia * max(2 * gamma1, travel), exponent, 1 / (inertia * longest))
}
