#' Penalties
#'
#' With a penalty, a [named method][sgd_method] is a stochastic proximal gradient method: its
#' explicit or implicit step, and then the penalty's proximal step. It returns its own iterate, in
#' which a lasso's zeros are small but seldom exact.
#'
#' The scale is glmnet's. The objective is the mean negative log-likelihood plus
#' `lambda * sum(alpha * abs(b) + (1 - alpha) * b^2 / 2)`, over the coefficients `b` of standardised
#' columns. The intercept is free. For a Gaussian model, the ridge part is divided by the
#' response's standard deviation.
#'
#' RMSProp's fixed point is biased, with a penalty as without.
#'
#' A lasso has no valid Wald errors, so its fit has no variance. A ridge fit's variance is that
#' about the penalised optimum, and leaves out the penalty's bias.
#'
#' @param lambda A number, 0 or more.
#' @param alpha A number from 0 (ridge) to 1 (lasso).
#' @param factors `NULL`, or a numeric vector that weights the penalty of each column but the
#'   intercept. 0 leaves a column free. As in glmnet, the factors are scaled to a mean of 1.
#' @return A list of class `sgd_penalty`, for the `penalty` argument of [sgd()].
#' @examples
#' set.seed(1)
#' control <- sgd_control(passes = 50)
#' sgd(mpg ~ ., mtcars, method = "implicit", penalty = penalty_lasso(1), control = control)
#' @export
penalty_elastic <- function(lambda, alpha = 0.5, factors = NULL) {
  if (!is_number(lambda) || lambda < 0) {
    refuse_argument("lambda", "a number, 0 or more", lambda)
  }
  if (!is_number(alpha) || alpha < 0 || alpha > 1) {
    refuse_argument("alpha", "a number from 0 to 1", alpha)
  }
  usable <- is.numeric(factors) && all(is.finite(factors)) && all(factors >= 0) && any(factors > 0)
  if (!is.null(factors) && !usable) {
    refuse_argument("factors", "numbers that are 0 or more, and not all 0", factors)
  }
  `class<-`(list(lambda = lambda, alpha = alpha, factors = factors), "sgd_penalty")
}

#' @rdname penalty_elastic
#' @export
penalty_lasso <- function(lambda, factors = NULL) penalty_elastic(lambda, 1, factors)

#' @rdname penalty_elastic
#' @export
penalty_ridge <- function(lambda, factors = NULL) penalty_elastic(lambda, 0, factors)

# For one row's loss, the weights of |b| and of b^2 / 2 for each user coefficient.
penalty_weights <- function(penalty, problem, spreads, null_deviance) {
  intercept <- problem$design$intercept
  count <- length(spreads) - intercept
  factors <- penalty$factors %||% rep(1, count)
  if (length(factors) != count) {
    refuse_argument("factors", paste(count, "numbers, one for each penalised column"), factors)
  }
  weight_sum <- problem$response$summary$weight_sum
  strength <- penalty$lambda *
    weight_sum /
    row_count(problem$design) *
    c(if (intercept) 0, factors / mean(factors))
  linear <- is_linear(problem$family)
  response_spread <- if (linear && null_deviance > 0) sqrt(null_deviance / weight_sum) else 1
  list(
    lasso = strength * penalty$alpha * spreads,
    ridge = strength * (1 - penalty$alpha) * spreads^2 / response_spread
  )
}
