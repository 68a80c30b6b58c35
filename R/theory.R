#' The limiting variance of SGD, and the rates that shape it
#'
#' These concern the rate `gamma1 / n`, and `H`, the information per row without its dispersion.
#'
#' * `sgd_variance()` is the limit of `n` times the variance. Explicit and implicit SGD share it.
#'   It is `Inf` where there is none: when `gamma1` is at most `1 / (2 * lambda_min)`, and for
#'   AdaGrad, whose variance falls only as `1 / sqrt(n)`. Averaged methods attain the Cramer-Rao
#'   bound, with an exponent between 1/2 and 1 and any `gamma1`.
#' * `optimal_rate()` is the `gamma1` that minimises its trace for those two methods.
#' * `rate_limits()` gives `1 / (2 * lambda_min)`, above which the variance is of order `1 / n`,
#'   and `2 / lambda_max`, above which explicit SGD amplifies its starting error. Often the first is
#'   the larger. Implicit SGD has no upper limit.
#' * `sgd_efficiency()` is, for each coefficient of a fit, the variance of the maximum-likelihood
#'   estimate over the fit's own.
#'
#' For a fit, `H` is that of the columns that steps are taken on, so the rates can be passed to
#' [rate_power()]. The variance is of the fit's own coefficients.
#'
#' @param information A positive definite numeric matrix, a numeric vector for a diagonal one, or a
#'   fit from [sgd()].
#' @param gamma1 A positive number. Averaged methods need none.
#' @param method A string that names a method, or the result of [sgd_method()].
#' @param score_variance `NULL` for `dispersion * H`, or a numeric matrix: the covariance of a
#'   row's score.
#' @param metric `NULL` for the method's own, or a positive definite numeric matrix `D` that
#'   multiplies each step.
#' @param dispersion A positive number. For a fit, its own is the default.
#' @param fit A fit from [sgd()] or [sgd_xy()].
#' @return A matrix; a number; two named numbers; and a named vector.
#' @examples
#' information <- diag(1:5)
#' rate_limits(information)
#' best <- optimal_rate(information)
#' sum(diag(sgd_variance(information, best))) / sum(diag(solve(information)))
#'
#' set.seed(1)
#' sgd_efficiency(sgd(mag ~ depth + stations, quakes, method = "implicit"))
#' @export
sgd_variance <- function(
  information,
  gamma1,
  method = "implicit",
  score_variance = NULL,
  metric = NULL,
  dispersion = 1
) {
  method <- as_method(method)
  if (!has_theory(method)) {
    abort("argument", "There is no limit formula for ", method_label(method), ".")
  }
  fit <- if (inherits(information, "sgd_fit")) information
  if (!is.null(fit) && missing(dispersion)) {
    dispersion <- fit$dispersion
  }
  check_positive(dispersion, "dispersion")
  if (!method$average) {
    check_positive(if (!missing(gamma1)) gamma1, "gamma1")
  }
  steps <- step_information(information)
  hessian <- steps$information
  size <- nrow(hessian)
  scores <- as_symmetric(
    score_variance %||% (dispersion * hessian),
    "score_variance",
    size,
    definite = FALSE
  )
  metric <- metric %||% if (method$metric == "information") chol2inv(chol(hessian)) else diag(size)

  lower <- t(chol(as_symmetric(metric, "metric", size)))
  parts <- eigen(crossprod(lower, hessian %*% lower), symmetric = TRUE)
  basis <- lower %*% parts$vectors
  scores <- crossprod(basis, scores %*% basis)
  inner <- if (method$average) {
    scores / outer(parts$values, parts$values)
  } else if (method$metric == "adagrad") {
    Inf
  } else {
    harmonic_variance(scores, parts$values, gamma1)
  }
  if (is.null(fit)) {
    return(`dimnames<-`(from_basis(basis, inner), dimnames(hessian)))
  }
  labelled_variance(fit, from_basis(to_user(steps$scaling, basis), inner))
}

# The limit of n times the variance at the rate gamma1 / n, in the basis of eigenvectors.
harmonic_variance <- function(scores, eigenvalues, gamma1) {
  if (2 * gamma1 * min(eigenvalues) <= 1 + 1e-14) {
    return(Inf)
  }
  gamma1^2 * scores / (gamma1 * outer(eigenvalues, eigenvalues, "+") - 1)
}

from_basis <- function(basis, inner) {
  if (all(is.finite(inner))) {
    basis %*% tcrossprod(inner, basis)
  } else {
    matrix(Inf, nrow(basis), nrow(basis))
  }
}

#' @rdname sgd_variance
#' @export
optimal_rate <- function(information) best_gamma1(information_eigenvalues(information))

best_gamma1 <- function(eigenvalues) {
  least <- min(eigenvalues)
  ratios <- eigenvalues / least
  slope <- function(rate) sum(ratios * (rate * ratios - 1) / (2 * rate * ratios - 1)^2)
  uniroot(slope, c(0.5 + 1e-9, 1), tol = 1e-13)$root / least
}

#' @rdname sgd_variance
#' @export
rate_limits <- function(information) limits_of(information_eigenvalues(information))

limits_of <- function(eigenvalues) {
  c(efficient_above = 1 / (2 * min(eigenvalues)), stable_below = 2 / max(eigenvalues))
}

#' @rdname sgd_variance
#' @export
sgd_efficiency <- function(fit) {
  check_fit(fit)
  variances <- diag(vcov(fit))
  if (is.null(.subset2(fit, "procedure"))) {
    return(variances / variances)
  }
  rowSums(optimum_root(fit$procedure, fit$dispersion)^2) / variances
}

information_eigenvalues <- function(information) {
  eigenvalues_of(step_information(information)$information)
}

# The information per row and, for a fit, the scaling of its columns.
step_information <- function(information) {
  if (!inherits(information, "sgd_fit")) {
    return(list(information = as_symmetric(information, "information")))
  }
  fit <- information
  if (inherits(fit, "sgd_penalized")) {
    abort("argument", "Rates rest on the information of a fit with no `penalty`.")
  }
  if (inherits(fit, "sgd_wide")) {
    fit <- required_dense_fit(fit, "The theory of rates")
  }
  steps <- fit$procedure[c("information", "scaling")]
  if (is.null(steps)) {
    scaling <- kind_of(fit$family)$scaling %||% standard_scaling
    standard <- scaling(replace(fit_problem(fit), "root", list(fit$bread)), fit$control)
    standard$factors[is.na(fit$coefficients)] <- 0
    steps$scaling <- step_scaling(standard, fit$control)
    steps$information <- information_from_root(optimum_estimates(fit)$root, steps$scaling, fit$rows)
  }
  steps$information <- as_symmetric((steps$information + t(steps$information)) / 2, "information")
  steps
}

as_symmetric <- function(matrix, name, size = NULL, definite = TRUE) {
  given <- matrix
  if (is.numeric(matrix) && is.null(dim(matrix))) {
    matrix <- diag(matrix, length(matrix))
  }
  valid <- is.numeric(matrix) &&
    is.matrix(matrix) &&
    length(matrix) > 0 &&
    all(is.finite(matrix)) &&
    isSymmetric(unname(matrix), tol = 1e-8) &&
    nrow(matrix) == (size %||% nrow(matrix))
  if (valid) {
    storage.mode(matrix) <- "double"
    values <- eigen(matrix, symmetric = TRUE, only.values = TRUE)$values
    valid <- min(values) > max(values, 1e-300) * if (definite) 1e-15 * nrow(matrix) else -1e-8
  }
  if (!valid) {
    shape <- if (!is.null(size)) paste(" with", size, "rows")
    refuse_argument(
      name,
      paste0("a symmetric, positive ", if (!definite) "semi-", "definite matrix", shape),
      given
    )
  }
  matrix
}
