# Methods for the sandwich package.

# nolint start: object_name_linter.

#' @exportS3Method sandwich::estfun
estfun.sgd_fit <- function(x, ...) {
  x <- with_scores(x)
  frame <- fit_frame(x)
  problem <- fit_problem(x, frame)
  scores <- score_matrix(x, frame, problem) / score_unit(x, frame, problem)
  kept <- !is.na(x$coefficients)
  naresid(x$na.action, if (all(kept)) scores else scores[, kept, drop = FALSE])
}

#' @exportS3Method sandwich::bread
bread.sgd_fit <- function(x, ...) {
  x <- with_scores(x)
  frame <- fit_frame(x)
  problem <- fit_problem(x, frame)
  inverse <- tcrossprod(bread_estimates(x, problem)$root)
  without_redundant(row_count(frame) * score_unit(x, frame, problem) * inverse, x)
}

#' @exportS3Method sandwich::vcovHC
vcovHC.sgd_fit <- function(x, type = "HC3", omega = NULL, sandwich = TRUE, ...) {
  types <- c("HC3", "const", "HC", "HC0", "HC1", "HC2", "HC4", "HC4m", "HC5")
  type <- sub("^HC$", "HC0", match_choice(type, types, "type"))
  if (!is.null(omega) || !isTRUE(sandwich) || type == "const") {
    # sandwich gets each row's residual by dividing its scores by its columns.
    if (model_kind(x) %in% c("cox", "multinomial", "moments") || inherits(x, "sgd_penalized")) {
      abort("argument", "`omega`, `sandwich` and `type = \"const\"` are not for this kind of fit.")
    }
    return(NextMethod())
  }
  if (type == "HC0" || (type == "HC1" && is.null(x$procedure))) {
    return(without_redundant(vcov(x, "robust") * if (type == "HC0") 1 else freedom_factor(x), x))
  }
  x <- with_whole_variance(x)
  optimum <- if (is.null(x$procedure)) x else at_optimum(x)
  covariance <- if (type == "HC1") {
    freedom_factor(x) * sandwich_variance(x, fit_problem(x))
  } else {
    leveraged_sandwich(optimum, type)
  }
  without_redundant(if (is.null(x$procedure)) covariance else with_step_noise(x, covariance), x)
}

#' @exportS3Method sandwich::vcovHAC
vcovHAC.sgd_fit <- function(x, ..., sandwich = TRUE) {
  if (is.null(x$procedure) || !isTRUE(sandwich)) {
    return(method_of("sandwich", "vcovHAC", "default")(x, ..., sandwich = sandwich))
  }
  check_has_variance(x)
  kept <- !is.na(x$coefficients)
  covariance <- 0 * x$unscaled
  covariance[kept, kept] <- sandwich::vcovHAC(at_optimum(x), ...)
  without_redundant(with_step_noise(x, covariance), x)
}

#' @exportS3Method sandwich::vcovBS
vcovBS.sgd_fit <- function(x, cluster = NULL, ...) {
  if (model_kind(x) %in% c("cox", "moments")) {
    refuse_for_model("bootstrap", x$family, "Use `vcov(fit, cluster = )`.")
  }
  with_whole_variance(x)
  if (inherits(cluster, "formula")) {
    cluster <- model.frame(cluster, fitted_data(x, all.vars(cluster)), na.action = na.pass)
  }
  if (is_glm_like(x) && is_optimum(x)) {
    return(sandwich::vcovBS(sgd_as_glm(x), cluster, ...))
  }
  # It draws by `subset`, so the data must be the fitted rows and no others.
  drawn_from <- update(x, data = fitted_data(x, argument_variables(x)), subset = NULL)
  drawn_from$na.action <- x$na.action
  method_of("sandwich", "vcovBS", "default")(as_flat(drawn_from), cluster, ...)
}

#' @exportS3Method sandwich::vcovHAC
vcovHAC.sgd_multinomial_fit <- function(x, ..., weights = andrews_weights) {
  vcovHAC.sgd_fit(x, ..., weights = weights)
}

# nolint end

# sandwich's default, from the scores alone: it would look for one residual in each row.
andrews_weights <- function(x, ...) {
  sandwich::weightsAndrews(x, ..., bw = function(x, ...) {
    sandwich::bwAndrews(estfun.sgd_fit(without_padding(x)), ...)
  })
}

# vcovCL() finds a formula's clusters through expand.model.frame(), which evaluates the call's data.
# A source is no table, so it gets the fitted rows of the columns that it is after.
#' @export
getCall.sgd_fit <- function(x, ...) {
  call <- x$call
  if (!is.null(x$source) && identical(sys.function(sys.parent()), expand.model.frame)) {
    call$data <- fitted_data(x, all.vars(parent.frame()$extras))
    call$subset <- NULL
  }
  call
}

# expand.model.frame() also insists on a response. A score or moments lend it their first variable.
#' @export
formula.sgd_moments_fit <- function(x, ...) {
  formula <- NextMethod()
  if (identical(sys.function(sys.parent()), expand.model.frame)) {
    formula[2:3] <- list(attr(x$terms, "variables")[[2]], formula[[length(formula)]])
  }
  formula
}

with_scores <- function(fit) {
  if (!is.null(fit$procedure)) {
    abort(
      "argument",
      "A named method's variance is no sandwich of scores: it includes the noise of its steps. ",
      "Use `vcov(fit, type = \"robust\")`, `vcov(fit, cluster = )`, `vcovHC()` or `vcovHAC()`."
    )
  }
  with_whole_variance(fit)
}

# What sandwich divides the scores of the same model by. It cancels against the bread.
score_unit <- function(fit, frame, problem) {
  if (!is_glm_like(fit) || !is.null(fixed_dispersion(fit$family))) {
    return(fit[["scale"]] %||% 1)
  }
  rows <- fitted_rows(fit, frame, problem)
  unit <- sum(predictor_scores(fit, rows)^2) / sum(working_weights(rows, fit$family))
  if (unit > 0) unit else 1
}

freedom_factor <- function(fit) fit$nobs / df.residual(fit)

# HC2 to HC5 divide each squared score by a power of one less its leverage.
leveraged_sandwich <- function(fit, type) {
  if (!has_leverages(fit)) {
    refuse_for_model(c("leverages for ", type), fit$family, "Use `type = \"HC0\"` or `\"HC1\"`.")
  }
  frame <- fit_frame(fit)
  problem <- fit_problem(fit, frame)
  rows <- fitted_rows(fit, frame, problem)
  hat <- leverages(fit, frame, problem, rows)$hat
  if (max(hat) == 1) {
    warn(
      "leverage",
      type,
      " is not defined, as the fit passes through ",
      row_label(frame, which.max(hat)),
      " whatever its response. Use `type = \"HC1\"`."
    )
    return(matrix(NaN, length(fit$coefficients), length(fit$coefficients)))
  }
  relative <- hat * fit$nobs / sum(hat)
  power <- switch(
    type,
    HC2 = 1,
    HC3 = 2,
    HC4 = pmin(relative, 4),
    HC4m = pmin(relative, 1) + pmin(relative, 1.5),
    HC5 = pmin(relative, max(4, 0.7 * relative)) / 2
  )
  factors <- (1 - hat)^(-power / 2)
  if (inherits(fit, "sgd_penalized")) {
    outer_products(factors * score_matrix(fit, frame, problem), NULL, inverse_information(fit))
  } else {
    sandwich_of_scores(fit, problem, factors * predictor_scores(fit, rows))
  }
}
