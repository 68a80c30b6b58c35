#' @rdname model_negbin
#' @export
model_tweedie <- function(power) {
  if (missing(power) || !is_number(power) || !(power == 0 || power >= 1)) {
    refuse_argument("power", "0, or a number from 1 on, such as 1.5", if (!missing(power)) power)
  }
  # The standard variance with the same range of responses, and a likelihood as concave.
  like <- c("constant", "mu", "mu^2", "mu^3")[1 + (power >= 1) + (power >= 2) + (power > 2)]
  new_model(
    "tweedie",
    paste0("Tweedie(", format(power), ")"),
    "log",
    native = like,
    power = power,
    variance = function(mu) mu^power,
    dev.resids = function(y, mu, wt) {
      rise <- function(exponent) {
        if (exponent == 0) log(y / mu) else (y^exponent - mu^exponent) / exponent
      }
      2 * wt * (ifelse(y == 0, 0, y * rise(1 - power)) - rise(2 - power))
    },
    aic = function(y, n, mu, wt, dev) NA_real_,
    initialize = expression(mustart <- pmax(y, 0) + 0.1 * (y <= 0)),
    # A Poisson number of gamma amounts.
    simulate = if (power > 1 && power < 2) {
      function(object, nsim) {
        mu <- rep(object$fitted.values, nsim)
        spread <- object$dispersion / object$prior.weights
        claims <- rpois(length(mu), mu^(2 - power) / (spread * (2 - power)))
        shapes <- claims * (2 - power) / (power - 1)
        rgamma(length(mu), shapes) * spread * (power - 1) * mu^(power - 1)
      }
    }
  )
}

tweedie_kind <- function() {
  list(
    core = function(problem, session) {
      power <- problem$family$power
      variance <- if (power %in% 0:3) problem$response$native else "tweedie"
      list(variance = variance, link = "log", parameter = power)
    }
  )
}
