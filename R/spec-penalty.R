#' The lasso, ridge regression and the elastic net
#'
#' Give one of these to [sgd()] or [sgd_xy()] as `penalty`. The default method then returns the
#' penalised optimum, with exact zeros, as glmnet defines it. To choose `lambda`, use [sgd_path()].
#'
#' @section The objective:
#' The fit minimises half the mean deviance, under the weights, plus
#' `lambda * sum(factors * (alpha * abs(b) + (1 - alpha) * b^2 / 2))`. Here `b` are the coefficients
#' of the columns divided by their standard deviations, with the sum of the weights as the divisor.
#' The intercept is free. For a Gaussian model with the identity link, the ridge part is divided by
#' the root of the null model's mean deviance: the standard deviation of the response.
#'
#' Every family and link may have a penalty, and so may [model_negbin()], [model_tweedie()] and
#' [model_cox()], whose deviance is minus twice the log partial likelihood.
#'
#' A [multinomial][sgd_multinomial] model has penalised coefficients for every class, the first
#' too, as in glmnet's ungrouped form. A column's factor holds in all classes. The intercepts sum to
#' zero, as do a free column's coefficients, and a lasso's have a median of zero.
#'
#' The deviance of [model_huber()] is a residual's square up to `k` times the scale, and grows in a
#' straight line beyond. The scale is the penalised fit's median absolute residual, over 0.6745.
#' The ridge part is not divided by anything, and there is no path.
#'
#' A constant column gets the coefficient 0, unless the model has no intercept and the column's
#' factor is 0. Coefficients are always reported for your own columns.
#'
#' @section Named methods:
#' With a penalty, a [named method][sgd_method] is a stochastic proximal gradient method: its
#' explicit or implicit step, and then the penalty's proximal step. It returns its own iterate, in
#' which a lasso's zeros are small but seldom exact. RMSProp's fixed point is biased, with a penalty
#' as without.
#'
#' @param lambda A number, 0 or more.
#' @param alpha A number from 0 (ridge) to 1 (lasso).
#' @param factors `NULL`, or a numeric vector that weights the penalty of each column but the
#'   intercept. 0 leaves a column free, and `Inf` holds its coefficient at 0. With names, it need
#'   only list the columns whose factor is not 1. As in glmnet, the factors are then scaled to a
#'   mean of 1, with `Inf` counted as 1.
#' @param standardize `TRUE` or `FALSE`. `FALSE` puts the penalty on the coefficients of your own
#'   columns, as it does in glmnet. The setting of that name in [sgd_control()] changes a named
#'   method's steps, and never the objective.
#' @return A list of class `sgd_penalty`, for the `penalty` argument of [sgd()].
#' @seealso [sgd_penalized] for the fit's certificate, variances and methods, and
#'   `vignette("penalties")`.
#' @examples
#' sgd(mpg ~ ., mtcars, penalty = penalty_lasso(1))
#' coef(sgd(am ~ ., mtcars, "binomial", penalty = penalty_elastic(0.1, factors = c(hp = 0))))
#'
#' set.seed(1)
#' control <- sgd_control(passes = 50)
#' coef(sgd(mpg ~ ., mtcars, method = "implicit", penalty = penalty_lasso(1), control = control))
#' @export
penalty_elastic <- function(lambda, alpha = 0.5, factors = NULL, standardize = TRUE) {
  if (missing(lambda)) {
    abort("argument", "`lambda` is missing. To choose it from the data, use `sgd_path()`.")
  }
  if (!is_number(lambda) || lambda < 0) {
    advice <- if (is.numeric(lambda) && length(lambda) > 1) " (for several, use `sgd_path()`)"
    refuse_argument("lambda", paste0("a number, 0 or more", advice), lambda)
  }
  new_penalty(lambda, alpha, factors, standardize)
}

#' @rdname penalty_elastic
#' @export
penalty_lasso <- function(lambda, factors = NULL, standardize = TRUE) {
  penalty_elastic(lambda, 1, factors, standardize)
}

#' @rdname penalty_elastic
#' @export
penalty_ridge <- function(lambda, factors = NULL, standardize = TRUE) {
  penalty_elastic(lambda, 0, factors, standardize)
}

new_penalty <- function(lambda, alpha, factors, standardize) {
  if (!is_number(alpha) || alpha < 0 || alpha > 1) {
    refuse_argument("alpha", "a number from 0 to 1", alpha)
  }
  check_flag(standardize, "standardize")
  usable <- is.numeric(factors) &&
    !anyNA(factors) &&
    all(factors >= 0) &&
    (any(factors > 0) || !is.null(names(factors)))
  if (!is.null(factors) && !usable) {
    refuse_factors(factors)
  }
  penalty <- list(lambda = lambda, alpha = alpha, factors = factors, standardize = standardize)
  `class<-`(penalty, "sgd_penalty")
}

refuse_factors <- function(factors) {
  refuse_argument("factors", "numbers that are 0 or more, and not all 0", factors)
}

penalty_name <- function(penalty) {
  if (penalty$alpha == 1) {
    "lasso"
  } else if (penalty$alpha == 0) {
    "ridge"
  } else {
    paste0("elastic net (alpha = ", format(penalty$alpha), ")")
  }
}

penalty_line <- function(penalty) {
  paste0("Penalty: ", penalty_name(penalty), ", lambda = ", format(penalty$lambda, digits = 4), ".")
}

#' @export
print.sgd_penalty <- function(x, ...) {
  writeLines(penalty_line(x))
  invisible(x)
}

# The factor of each of these columns, scaled as in glmnet. The intercept's is 0.
column_factors <- function(factors, names, intercept) {
  penalised <- if (intercept) names[-1] else names
  unknown <- setdiff(names(factors), penalised)
  # Names that have nothing to do with the columns are ignored, but a misspelt one is not.
  is_named <- any(names(factors) %in% penalised) || length(factors) != length(penalised)
  if (length(unknown) > 0 && is_named) {
    abort(
      "argument",
      "`factors` names ",
      listed(backticked(unknown)),
      ", but the penalised columns are ",
      listed(backticked(penalised)),
      "."
    )
  }
  if (length(unknown) == 0 && !is.null(names(factors)) && !identical(names(factors), penalised)) {
    for (name in names(factors)[duplicated(names(factors))]) {
      abort("argument", "`factors` names ", backticked(name), " twice.")
    }
    factors <- replace(factors[match(penalised, names(factors))], !penalised %in% names(factors), 1)
  }
  factors <- as.double(factors %||% rep(1, length(penalised)))
  if (length(factors) != length(penalised)) {
    wanted <- paste(length(penalised), "numbers, one for each penalised column")
    refuse_argument("factors", wanted, factors)
  }
  if (length(factors) > 0 && all(factors == 0)) {
    refuse_factors(factors)
  }
  c(if (intercept) 0, factors / mean(replace(factors, is.infinite(factors), 1)))
}

# For a named method's loss of one row, the weights of |b| and of b^2 / 2 for each user coefficient.
penalty_weights <- function(penalty, problem, spreads, null_deviance, names) {
  factors <- column_factors(penalty$factors, names, problem$design$intercept)
  if (any(is.infinite(factors))) {
    abort("argument", "With a named `method`, `factors` must be finite. Leave those columns out.")
  }
  if (isFALSE(penalty$standardize)) {
    spreads <- 1
  }
  weight_sum <- problem$response$summary$weight_sum
  strength <- penalty$lambda * weight_sum / row_count(problem$design) * factors
  linear <- is_linear(problem$family)
  response_spread <- if (linear && null_deviance > 0) sqrt(null_deviance / weight_sum) else 1
  list(
    lasso = strength * penalty$alpha * spreads,
    ridge = strength * (1 - penalty$alpha) * spreads^2 / response_spread
  )
}
