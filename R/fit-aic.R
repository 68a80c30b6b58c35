# The AIC of a fit, less twice its rank.

family_aic <- function(problem, frame, coefficients, deviance, control) {
  family <- problem$family
  response <- problem$response
  quick <- kind_of(family)$aic(problem, deviance) %||%
    packaged_aic(problem, frame, deviance, control) %||%
    if (is.null(family[["theta"]])) {
      aic_from_sums(family, response, deviance, !is.null(frame_weights(frame)))
    }
  if (!is.finite(deviance) && !identical(quick, NA_real_)) {
    return(Inf)
  }
  if (!is.null(quick) || !is.function(family$aic)) {
    return(quick %||% NA_real_)
  }
  values <- response_values(response, frame)
  mu <- family$linkinv(linear_predictor(frame, problem$design, coefficients, control))
  trials <- response$trials %||% rep(1, length(mu))
  as.double(in_family(family$aic(values$y, trials, mu, values$weights, deviance)))
}

# MASS's negative binomial family has the likelihood of ours, which needs no fitted means.
packaged_aic <- function(problem, frame, deviance, control) {
  packaged <- if (is.null(problem$response$summed)) packaged_family(problem$family)
  if (identical(packaged$variance, "negbin")) {
    problem$family <- model_negbin(packaged$parameter)
    problem$response$summary <- summarize_response(problem$response, frame, "mu", control)
    negbin_aic(problem, deviance)
  }
}

# `family$aic()` from sums that are at hand, or NULL where it needs the fitted means.
aic_from_sums <- function(family, response, deviance, weighted) {
  if (is.null(response$summed)) {
    return(NULL)
  }
  summary <- response$summary
  rows <- summary$used_rows
  total <- summary$weight_sum
  from_saturated <- deviance - 2 * summary$constant
  switch(
    family$family,
    gaussian = rows * (log(2 * pi * deviance / rows) + 1) + 2 - summary$constant,
    binomial = if (summary$whole && !(weighted && !is.null(response$trials))) from_saturated,
    poisson = if (summary$whole) from_saturated else Inf,
    Gamma = if (deviance > 0) {
      shape <- total / deviance
      total * (1 - 2 * dgamma(1, shape, shape, log = TRUE)) + 2 * summary$constant + 2
    } else {
      -Inf
    },
    inverse.gaussian = total * (1 + log(2 * pi * deviance / total)) + 3 * summary$constant + 2,
    NA_real_
  )
}
