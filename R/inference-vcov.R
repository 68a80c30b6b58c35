#' Variances and intervals
#'
#' `vcov()` gives the estimates' covariance matrix, and `confint()` gives Wald intervals from it,
#' with normal quantiles as in [confint.default()].
#'
#' * `"model"` is the variance of [glm()]: the dispersion times the inverse of the expected
#'   information. Other models have that of their reference, which is a sandwich for
#'   [model_quantile()], [model_custom()] and [model_moments()].
#' * `"robust"` is the HC0 sandwich. It holds when the family's variance function is wrong.
#' * `"cluster"` sums the scores within each cluster first, and multiplies by `G / (G - 1)` for the
#'   `G` clusters that occur, as `sandwich::vcovCL()` does for a `glm()` fit. Several variables
#'   give multi-way clustering.
#'
#' @section Named methods:
#' A [named method][sgd_method] reports its own variance after its finite number of steps. To one of
#' the three above, it adds the noise of its steps and what is left of its start. Where that theory
#' does not hold (with momentum, RMSProp or Adam, or far from the optimum), the square of its
#' distance from the optimum takes the start's place, and intervals cover more than they claim.
#' These types are for comparison with the literature:
#'
#' * `"asymptotic"` is the limit formula of [sgd_variance()] over the number of steps. It assumes a
#'   fresh row at every step, so after several passes it is far too small.
#' * `"pivotal"` is `dispersion * gamma1 / (2 * n)` in the columns that steps are taken on. It needs
#'   a large `gamma1`, and warns otherwise.
#' * `"random-scaling"`, for `confint()` after one averaged pass, studentises by the path itself
#'   (Lee, Liao, Seo and Shin, 2022). It covers too little below some 10,000 rows.
#'
#' @param object A fit from [sgd()] or [sgd_xy()].
#' @param type A string: `"model"`, `"robust"`, `"cluster"`, or a named method's own. `NULL` means
#'   `"cluster"` where `cluster` is given, and else `"model"`.
#' @param cluster `NULL`; a one-sided formula such as `~id`, evaluated in the fit's data; or a
#'   vector, or a list of vectors, with an element for each row of the data or each fitted row.
#' @param complete `TRUE` or `FALSE`: whether redundant columns get a row and a column of `NA`.
#' @param parm The names or numbers of the coefficients wanted. By default, all.
#' @param level A number between 0 and 1: the intervals' coverage.
#' @param ... Ignored by `vcov()`, as for a `glm()` fit, unless it looks like a misspelt argument.
#'   Otherwise it must be empty.
#' @return A numeric matrix.
#' @examples
#' fit <- sgd(weight ~ Time + Diet, ChickWeight)
#' sqrt(diag(vcov(fit, type = "robust")))
#' confint(fit, "Time", type = "cluster", cluster = ~Chick)
#' @export
vcov.sgd_fit <- function(object, type = NULL, cluster = NULL, complete = TRUE, ...) {
  check_no_mistakes(...)
  check_flag(complete, "complete")
  type <- variance_type(type, cluster, object)
  check_has_variance(object)
  object <- in_any_order(object, cluster)
  covariance <- if (is.null(cluster) && type == variance_type(NULL, NULL, object)) {
    .subset2(object, "dispersion") * .subset2(object, "unscaled")
  } else if (type == "model") {
    inverse_information(object) +
      tcrossprod(object$procedure$gap %||% numeric(length(object$coefficients)))
  } else if (!is.null(object$procedure)) {
    procedure_variance(object, type, cluster)
  } else {
    switch(
      type,
      robust = sandwich_variance(object, fit_problem(object)),
      cluster = clustered_variance(object, cluster),
      abort("argument", "`type = \"", type, "\"` is for the named methods, not for \"auto\".")
    )
  }
  covariance <- labelled_variance(object, covariance)
  kept <- complete | !is.na(.subset2(object, "coefficients"))
  if (all(kept)) covariance else covariance[kept, kept, drop = FALSE]
}

check_has_variance <- function(fit) {
  if (is.null(.subset2(fit, "unscaled"))) abort("no_variance", why_no_variance(fit))
}

why_no_variance <- function(fit) {
  if (isTRUE(fit$procedure$penalty$alpha > 0)) {
    "A lasso has no valid Wald errors: its estimates are biased towards zero, and not normal."
  } else {
    fit$no_variance %||%
      "There are no standard errors: the rows are too few, or leave some coefficients open."
  }
}

labelled_variance <- function(fit, covariance) {
  aliased <- is.na(fit$coefficients)
  dimnames(covariance) <- list(names(aliased), names(aliased))
  if (any(aliased)) {
    covariance[aliased, ] <- covariance[, aliased] <- NA
  }
  covariance
}

# A fit whose formula names its clusters has those as its default.
variance_type <- function(type, cluster, fit = NULL) {
  default <- if (is.null(cluster)) .subset2(fit, "default_type") %||% "model" else "cluster"
  if (is.null(type)) {
    return(default)
  }
  type <- match_choice(type, c("model", "robust", "cluster", "asymptotic", "pivotal"), "type")
  if (type != default && (type == "cluster") == is.null(cluster)) {
    abort("argument", "`type = \"cluster\"` and `cluster` go together, as in `cluster = ~id`.")
  }
  type
}

#' @rdname vcov.sgd_fit
#' @export
confint.sgd_fit <- function(object, parm, level = 0.95, type = NULL, cluster = NULL, ...) {
  check_no_dots(...)
  check_level(level)
  chosen <- chosen_coefficients(object, if (!missing(parm)) parm)
  tails <- c(1 - level, 1 + level) / 2
  margins <- if (identical(type, "random-scaling")) {
    check_has_variance(object)
    random_scaling_margins(object, level)
  } else {
    qnorm(tails[2]) * sqrt(diag(vcov(object, type, cluster)))
  }
  intervals <- object$coefficients[chosen] + outer(margins[chosen], c(-1, 1))
  rownames(intervals) <- names(object$coefficients)[chosen]
  colnames(intervals) <- paste(
    format(100 * tails, trim = TRUE, scientific = FALSE, digits = 3),
    "%"
  )
  intervals
}

# The positions of the coefficients that `parm` names or numbers.
chosen_coefficients <- function(fit, parm) {
  positions <- seq_along(fit$coefficients)
  if (is.null(parm)) {
    return(positions)
  }
  names(positions) <- names(fit$coefficients)
  if (is.factor(parm)) {
    parm <- as.character(parm)
  }
  chosen <- in_context(positions[parm], "argument", "Can't use `parm`")
  if (anyNA(chosen)) {
    unknown <- parm[is.na(chosen)]
    abort("argument", "`parm` has ", listed(quoted(unknown)), ", which is not a coefficient.")
  }
  unname(chosen)
}

# Wald's chi-squared statistic for the estimates in the positions `tested`, redundant ones aside.
wald_statistic <- function(estimates, covariance, tested) {
  tested <- tested[!is.na(estimates[tested])]
  if (length(tested) == 0) {
    return(0)
  }
  covariance <- covariance[tested, tested, drop = FALSE]
  scaled <- estimates[tested] / sqrt(diag(covariance))
  sum(scaled * solve(cov2cor(covariance), scaled))
}
