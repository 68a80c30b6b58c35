#' Quantile and Huber regression
#'
#' Linear models that outlying responses cannot drag far. For both, [residuals()] are the response
#' less the fitted value, and `vcov()` has the types `"model"`, `"robust"` and `"cluster"`.
#'
#' `model_quantile()` minimises the check loss, as `quantreg::rq()` does, and `fit$distance` comes
#' from the duality gap. Where the minimum is not unique, the estimate is one in the middle, as with
#' [median()]. The default variance is the kernel sandwich of `summary.rq(se = "ker")`, which allows
#' for unequal spread. It assumes a continuous response. The deviance is twice the
#' weighted loss, from which [logLik()] follows too.
#'
#' `model_huber()` is the M-estimate of `MASS::rlm()`, with its variance. The scale, `fit$scale`, is
#' the median absolute residual over 0.6745, estimated along with the coefficients. Weights are
#' inverse variances, and `weights(fit, "working")` gives the share of its weight that each row
#' keeps.
#'
#' For both, rows of weight zero count as absent, also in the scale and the bandwidth, and [anova()]
#' gives Wald tests.
#'
#' A named method takes its rate, its variance and Huber's scale from the fit of `"auto"`. With
#' neither `rate` nor `start` it begins at a pilot fit, as a bounded score cannot travel far.
#'
#' @param tau A number between 0 and 1: the quantile.
#' @param k A positive number: beyond this many scales, a residual's loss grows linearly.
#' @return A list of class `sgd_model`, for the `model` argument of [sgd()].
#' @examples
#' summary(sgd(stations ~ mag + depth, quakes, model_quantile(0.9)))
#'
#' fit <- sgd(stack.loss ~ ., stackloss, model_huber())
#' round(weights(fit, "working"), 2)
#' @export
model_quantile <- function(tau = 0.5) {
  if (!is_number(tau) || tau <= 0 || tau >= 1) {
    refuse_argument("tau", "one number between 0 and 1", tau)
  }
  residual_model("quantile", paste0("quantile(", format(tau), ")"), list(tau = tau))
}

quantile_kind <- function() {
  replace_fields(
    residual_kind(),
    core = function(problem, session) {
      family <- problem$family
      list(
        kind = "check",
        tau = family$tau,
        density = family$density,
        half_width = family$half_width
      )
    },
    by_rows = FALSE,
    optimum = quantile_optimum,
    continue = continue_quantile,
    fields = c(
      residual_fields(),
      tau = function(fit) fit$family$tau,
      rho = function(fit) fit$deviance / 2
    ),
    roughness = function(family) 0.5 / min(family$tau, 1 - family$tau),
    # That of an asymmetric Laplace distribution, as in quantreg.
    aic = function(problem, deviance) {
      rows <- problem$response$summary$used_rows
      tau <- problem$family$tau
      2 * rows * (1 + log(deviance / 2 / rows) - log(tau * (1 - tau)))
    },
    describe = function(fit, digits) {
      loss <- format(fit$deviance / 2, digits = digits + 2)
      paste0(
        "Quantile: ",
        fit$family$tau,
        ". Check loss: ",
        loss,
        ". Rows: ",
        counted(fit$nobs),
        "."
      )
    }
  )
}

quantile_optimum <- function(problem, frame, names, start, control) {
  family <- problem$family
  rows <- problem$response$summary$used_rows
  settings <- c(
    fit_settings(problem, start, control),
    tau = family$tau,
    width = kernel_width(family$tau, rows)
  )
  found <- call_on_problem(rust_fit_quantile, problem, settings, control = control, names = names)
  family$density <- found$density / problem$response$summary$weight_sum
  saturated <- rows <= sum(!found$fit$aliased)
  replace_fields(
    found$fit,
    family = family,
    bread = found$bread,
    null_deviance = NA_real_,
    dispersion = if (saturated) NaN else 1
  )
}

# Hall and Sheather's bandwidth, in standard deviations of a normal residual.
kernel_width <- function(tau, rows) {
  z <- qnorm(tau)
  half <- (qnorm(0.975)^2 * 1.5 * dnorm(z)^2 / (2 * z^2 + 1) / rows)^(1 / 3)
  while (half >= min(tau, 1 - tau)) {
    half <- half / 2
  }
  qnorm(tau + half) - qnorm(tau - half)
}
