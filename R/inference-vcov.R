#' Variances and intervals
#'
#' `vcov()` gives the estimates' covariance matrix, and `confint()` gives Wald intervals from it,
#' with normal quantiles as in [confint.default()].
#'
#' * `"model"` is the variance of [glm()]: the dispersion times the inverse of the expected
#'   information.
#' * `"robust"` is the HC0 sandwich. It holds when the family's variance function is wrong.
#' * `"cluster"` sums the scores within each cluster first, and multiplies by `G / (G - 1)` for the
#'   `G` clusters that occur, as `sandwich::vcovCL()` does for a `glm()` fit. Several variables
#'   give multi-way clustering.
#'
#' @param object A fit from [sgd()] or [sgd_xy()].
#' @param type A string: `"model"`, `"robust"` or `"cluster"`. `NULL` means `"cluster"` where
#'   `cluster` is given, and else `"model"`.
#' @param cluster `NULL`; a one-sided formula such as `~id`, evaluated in the fit's data; or a
#'   vector, or a list of vectors, with an element for each row of the data or each fitted row.
#' @param complete `TRUE` or `FALSE`: whether redundant columns get a row and a column of `NA`.
#' @param parm The names or numbers of the coefficients wanted. By default, all.
#' @param level A number between 0 and 1: the intervals' coverage.
#' @param ... Must be empty.
#' @return A numeric matrix.
#' @examples
#' fit <- sgd(weight ~ Time + Diet, ChickWeight)
#' sqrt(diag(vcov(fit, type = "robust")))
#' confint(fit, "Time", type = "cluster", cluster = ~Chick)
#' @export
vcov.sgd_fit <- function(object, type = NULL, cluster = NULL, complete = TRUE, ...) {
  check_no_dots(...)
  check_flag(complete, "complete")
  covariance <- switch(
    variance_type(type, cluster),
    model = object$dispersion * object$unscaled,
    robust = sandwich_variance(object, fit_problem(object)),
    cluster = clustered_variance(object, cluster)
  )
  names <- names(object$coefficients)
  dimnames(covariance) <- list(names, names)
  aliased <- is.na(object$coefficients)
  if (!any(aliased)) {
    return(covariance)
  }
  covariance[aliased, ] <- covariance[, aliased] <- NA
  if (complete) covariance else covariance[!aliased, !aliased, drop = FALSE]
}

variance_type <- function(type, cluster) {
  if (is.null(type)) {
    return(if (is.null(cluster)) "model" else "cluster")
  }
  type <- match_choice(type, c("model", "robust", "cluster"), "type")
  if ((type == "cluster") == is.null(cluster)) {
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
  error <- sqrt(diag(vcov(object, type, cluster)))[chosen]
  tails <- c(1 - level, 1 + level) / 2
  intervals <- object$coefficients[chosen] + outer(error, qnorm(tails))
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
