#' Parts of a fit
#'
#' These work as they do on a [glm()] fit, and so do [coef()], [deviance()], [df.residual()],
#' [AIC()] and [BIC()]. Fitted values, residuals and the model matrix are computed when you ask
#' for them, from the columns that the fit refers to.
#'
#' Rows of weight zero take no part in the likelihood. For a Gaussian model `logLik()` therefore
#' agrees with `lm()`, where `glm()` gives `-Inf`.
#'
#' @param object,x,formula,fit A fit from [sgd()] or [sgd_xy()].
#' @param type A string. For `residuals()`: `"deviance"`, `"pearson"`, `"working"`, `"response"`
#'   or `"partial"`. For `weights()`: `"prior"` or `"working"`.
#' @param data `NULL` for the fitted rows, or a data frame of new ones.
#' @param scale Not used; a number.
#' @param k A number: the penalty for each parameter.
#' @param ... Not used.
#' @return What the same function returns for a `glm()` fit.
#' @examples
#' fit <- sgd(mpg ~ wt + factor(cyl), mtcars)
#' logLik(fit)
#' head(residuals(fit, "pearson"))
#' head(model.matrix(fit))
#' @name sgd_fit
NULL

#' @rdname sgd_fit
#' @export
nobs.sgd_fit <- function(object, ...) object$nobs

#' @rdname sgd_fit
#' @export
family.sgd_fit <- function(object, ...) `attr<-`(object$family, "native", NULL)

#' @rdname sgd_fit
#' @export
logLik.sgd_fit <- function(object, ...) {
  family <- object$family
  has_scale <- if (is.null(family$dispersion)) {
    family$family %in% c("gaussian", "Gamma", "inverse.gaussian")
  } else {
    is.na(family$dispersion)
  }
  parameters <- object$rank + (has_scale || isTRUE(family$estimated))
  structure(parameters - object$aic / 2, nobs = object$rows, df = parameters, class = "logLik")
}

#' @rdname sgd_fit
#' @export
extractAIC.sgd_fit <- function(fit, scale = 0, k = 2, ...) {
  c(fit$rank, fit$aic + (k - 2) * fit$rank)
}

#' @rdname sgd_fit
#' @export
terms.sgd_fit <- function(x, ...) {
  x$terms %||% abort("formula", "A fit from `sgd_xy()` has no formula.")
}

#' @rdname sgd_fit
#' @export
formula.sgd_fit <- function(x, ...) formula(terms(x))

#' @rdname sgd_fit
#' @export
model.frame.sgd_fit <- function(formula, data = NULL, ...) {
  if (!is.null(data)) {
    return(model.frame(terms(formula), data, ...))
  }
  frame <- as_model_frame(raw_frame(formula), terms(formula))
  for (i in which(vapply(frame, is.factor, NA))) {
    if (any(tabulate(frame[[i]], nlevels(frame[[i]])) == 0)) frame[[i]] <- droplevels(frame[[i]])
  }
  frame
}

#' @rdname sgd_fit
#' @export
model.matrix.sgd_fit <- function(object, data = NULL, ...) {
  blueprint <- object$blueprint
  frame <- if (is.null(data)) fit_frame(object) else new_frame(object, data, NULL, "omit")
  columns <- length(blueprint$column_names)
  matrix <- design_matrix(core_design(frame, blueprint), columns, object$control)
  dimnames(matrix) <- list(row_names(frame), blueprint$column_names)
  attr(matrix, "assign") <- blueprint$assign
  attr(matrix, "contrasts") <- object$contrasts
  matrix
}

# A redundant column counts for nothing.
known_coefficients <- function(fit) replace(fit$coefficients, is.na(fit$coefficients), 0)

design_matrix <- function(design, columns, control) {
  `dim<-`(design_times(design, diag(columns), control), c(row_count(design), columns))
}

#' @rdname sgd_fit
#' @export
fitted.sgd_fit <- function(object, ...) predict(object, type = "response")

# The response, weights, linear predictor and mean of each fitted row.
fitted_rows <- function(fit, frame = fit_frame(fit), problem = fit_problem(fit, frame)) {
  eta <- linear_predictor(frame, problem$design, fit$coefficients, fit$control)
  c(response_values(problem$response, frame), list(eta = eta, mu = fit$family$linkinv(eta)))
}

working_residuals <- function(rows, family) (rows$y - rows$mu) / family$mu.eta(rows$eta)

working_weights <- function(rows, family) {
  rows$weights * family$mu.eta(rows$eta)^2 / family$variance(rows$mu)
}

#' @rdname sgd_fit
#' @export
residuals.sgd_fit <- function(object, type = "deviance", ...) {
  check_no_dots(...)
  type <- match_choice(type, c("deviance", "pearson", "working", "response", "partial"), "type")
  family <- object$family
  frame <- fit_frame(object)
  rows <- fitted_rows(object, frame)
  values <- switch(
    type,
    deviance = {
      squares <- pmax(family$dev.resids(rows$y, rows$mu, rows$weights), 0)
      (2 * (rows$y > rows$mu) - 1) * sqrt(squares) * (object$df.residual > 0)
    },
    pearson = (rows$y - rows$mu) * sqrt(rows$weights / family$variance(rows$mu)),
    response = rows$y - rows$mu,
    working_residuals(rows, family)
  )
  values <- by_row(values, frame)
  if (type == "partial") values + predict(object, type = "terms") else values
}

#' @rdname sgd_fit
#' @export
weights.sgd_fit <- function(object, type = "prior", ...) {
  type <- match_choice(type, c("prior", "working"), "type")
  frame <- fit_frame(object)
  if (type == "working" && is.null(object$family$variance)) {
    refuse_for_model("working weights", object$family)
  }
  if (is.null(object$family$variance)) {
    return(by_row(used_weights(frame), frame))
  }
  rows <- fitted_rows(object, frame)
  by_row(if (type == "prior") rows$weights else working_weights(rows, object$family), frame)
}
