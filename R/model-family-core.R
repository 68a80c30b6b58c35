# A family as Rust reads it: by name where Rust knows it, and else through its R functions.

in_family <- function(expr) in_context(expr, "family", "A function of the family in `model` failed")

least_tabulated_rows <- 2000

core_family <- function(problem, session) {
  family <- problem$family
  native <- problem$response$native
  if (!is.null(native)) {
    return(list(variance = native, link = family$link))
  }
  family <- unclass(family) # `$` is faster without a class.
  packaged <- packaged_family(family)
  if (!is.null(packaged)) {
    return(packaged)
  }
  # The table's points are no rows of the user's, so what goes wrong there is not for the user.
  tried <- function(eta) {
    tryCatch(suppressWarnings(family_curves(family, eta)), error = function(error) no_curves(eta))
  }
  list(
    variance = standard_variance(family, "dev.resids"),
    tabulated = row_count(problem$design) >= least_tabulated_rows,
    curves = function(eta, on_trial) {
      session$guard(if (on_trial) tried(eta) else in_family(family_curves(family, eta)))
    },
    deviances = function(y, mu, weights) {
      session$guard(in_family(one_for_each(family$dev.resids(y, mu, weights), length(y))))
    }
  )
}

# MASS's negative binomial and statmod's Tweedie family, with the log link, are two of Rust's.
packaged_family <- function(family) {
  home <- environment(family$variance)
  parameter <- if (is.environment(home)) home[[".Theta"]] %||% home[["p"]]
  if (!is_number(parameter) || !isTRUE(family$link %in% c("log", "mu^0"))) {
    return(NULL)
  }
  is_negbin <- family$link == "log"
  twin <- if (is_negbin) {
    if (parameter > 0 && isNamespaceLoaded("MASS")) MASS::negative.binomial(parameter)
  } else if (parameter > 1 && parameter < 2 && isNamespaceLoaded("statmod")) {
    statmod::tweedie(parameter, 0)
  }
  if (has_same_parts(family, twin, c(family_functions, "aic", "validmu", "valideta"))) {
    list(variance = if (is_negbin) "negbin" else "tweedie", link = "log", parameter = parameter)
  }
}

# The variance of the standard family that has the same `parts`, as where only the link differs.
standard_variance <- function(family, parts) {
  name <- family$family
  if (name %in% names(family_variances)) {
    twin <- standard_family(name, "identity")
    if (has_same_parts(family, twin, parts)) family_variances[[name]]
  }
}

# The means at `eta`, or NULL if the family does not allow them.
valid_means <- function(family, eta) {
  passes <- function(check, values) is.null(check) || isTRUE(check(values))
  if (!all(is.finite(eta)) || !passes(family$valideta, eta)) {
    return(NULL)
  }
  mu <- family$linkinv(eta)
  if (passes(family$validmu, mu)) mu
}

# What Rust needs of a family at each predictor, one curve after the other.
family_curves <- function(family, eta) {
  mu <- valid_means(family, eta)
  if (is.null(mu)) {
    return(no_curves(eta))
  }
  slope <- family$mu.eta(eta)
  ratio <- slope / family$variance(mu)
  curves <- c(mu, ratio, slope * ratio, ratio_slope(family, eta, ratio), use.names = FALSE)
  one_for_each(curves, 4 * length(eta))
}

no_curves <- function(eta) rep(NaN, 4 * length(eta))

one_for_each <- function(values, count) {
  if (length(values) != count) {
    stop("it does not return one value for each row")
  }
  as.double(values)
}

# The derivative of `ratio`, mu'(eta) / V(mu), which a family object does not offer.
ratio_slope <- function(family, eta, ratio) {
  size <- abs(eta)
  step <- 1e-7 * (size + 0.01 * sum(size) / length(size)) + 1e-100
  beside <- suppressWarnings(
    family$mu.eta(eta + step) / family$variance(family$linkinv(eta + step))
  )
  slope <- (beside - ratio) / step
  replace(slope, !is.finite(slope), 0)
}
