#' Fields of a fit that are computed on demand
#'
#' A fit stores nothing for each row. The fields that scripts read from other fits are computed
#' when you ask for them with `$` or `[[`, so `names()` and `with()` do not see them. Each read
#' costs a pass over the rows: keep the result if you need it in a loop.
#'
#' | Model | Fields |
#' |---|---|
#' | All with a formula | `model`, `data`, `formula`, `xlevels` |
#' | Those of [glm()] | `residuals`, `fitted.values`, `linear.predictors`, `y`, `weights` |
#' | | `prior.weights`, `offset`, `qr`, `R`, `effects`, `assign`, `boundary`, `iter` (the passes) |
#' | Negative binomial | also `twologlik` |
#' | Quantile, Huber | `residuals`, `fitted.values`, `y`, `weights`; `tau`, `rho`; `s`, `w` |
#' | Multinomial | `residuals`, `fitted.values`, `weights`, `lev`, `edf`, `AIC` |
#' | Cox | `residuals`, `linear.predictors`, `y`, `weights`, `loglik`, `var`, `n`, `nevent` |
#'
#' A summary has `deviance.resid` and `iter` in the same way. That of a linear model has the
#' `r.squared`, `adj.r.squared`, `sigma`, `fstatistic` and `residuals` of [summary.lm()], and that
#' of a Cox model has `n`, `nevent`, `logtest`, `waldtest` and `concordance`.
#'
#' @param x A fit from [sgd()] or [sgd_xy()], or its summary.
#' @param name,i A string: the field's name. `i` may also be a position.
#' @param ... As for a list.
#' @return The field, or `NULL` where the model has none of that name.
#' @examples
#' fit <- sgd(mpg ~ wt + factor(cyl), mtcars)
#' head(fit$fitted.values)
#' fit$xlevels
#' summary(fit)$r.squared
#' @name sgd_fields
NULL

#' @rdname sgd_fields
#' @export
`$.sgd_fit` <- function(x, name) {
  if (name == "coefficients") {
    check_format(x)
  }
  .subset2(x, name) %||% field_like(x, name, derived_fields(x))
}

#' @rdname sgd_fields
#' @export
`[[.sgd_fit` <- function(x, i, ...) .subset2(x, i, ...) %||% derived_field(x, i, derived_fields(x))

#' @rdname sgd_fields
#' @export
`$.summary.sgd_fit` <- function(x, name) {
  fit <- attr(x, "fit")
  .subset2(x, name) %||% field_like(x, name, summary_fields(fit), fit)
}

#' @rdname sgd_fields
#' @export
`[[.summary.sgd_fit` <- function(x, i, ...) {
  fit <- attr(x, "fit")
  .subset2(x, i, ...) %||% derived_field(fit, i, summary_fields(fit))
}

# The field that `name` is or abbreviates, as `$` finds it in a list.
field_like <- function(x, name, derived, fit = x) {
  if (length(derived) == 0 || !any(startsWith(names(derived), name))) {
    return(.subset2(x, name, exact = FALSE))
  }
  stored <- attr(x, "names")
  at <- charmatch(name, c(stored, names(derived)[!names(derived) %in% stored]), 0L)
  if (at > length(stored)) {
    derived[!names(derived) %in% stored][[at - length(stored)]](fit)
  } else if (at > 0) {
    .subset2(x, at)
  }
}

derived_field <- function(fit, name, derived) {
  if (is_string(name) && name %in% names(derived)) derived[[name]](fit)
}

# Functions of the fit, by the name of the field that each computes.
derived_fields <- function(fit) kind_of(.subset2(fit, "family"))$fields

# A stored field has no gaps for the rows that `na.exclude` leaves out.
unpadded <- function(method, ...) {
  arguments <- list(...)
  function(fit) do.call(function(...) method(without_padding(fit), ...), arguments)
}

common_fields <- function() {
  with_formula <- function(field) function(fit) if (!is.null(fit$terms)) field(fit)
  list(
    model = with_formula(model.frame),
    data = with_formula(fit_data),
    formula = with_formula(formula),
    xlevels = with_formula(function(fit) factor_levels(fit$blueprint)),
    iter = function(fit) fit$passes,
    # A fit to a source stores no such list, which other packages need to close the gaps.
    na.action = function(fit) {
      if (identical(fit$source$policy, "exclude") && !is.null(fit$frame)) fit_frame(fit)$na.action
    },
    offset = function(fit) {
      has_offset <- !is.null(fit$offset_expression %||% attr(fit$terms, "offset"))
      if (has_offset || isTRUE(fit$has_offset)) total_offset(fit_frame(fit))
    }
  )
}

factor_levels <- function(blueprint) {
  levels <- `names<-`(as.list(blueprint$levels), names(blueprint$kinds))
  for (k in which(blueprint$kinds == "a factor")) {
    # The blueprint has the baseline first.
    is_turned <- identical(blueprint$codings[[names(levels)[k]]], "contr.SAS") &&
      is.null(blueprint$contrasts[[k]]) &&
      !all(blueprint$part_full[blueprint$part_variable == k])
    if (is_turned) levels[[k]] <- c(levels[[k]][-1], levels[[k]][1])
  }
  levels[blueprint$kinds == "a factor"]
}

response_field <- function(fit) {
  frame <- fit_frame(fit)
  `names<-`(response_values(fit_problem(fit, frame)$response, frame)$y, row_names(frame))
}

given_weights <- function(fit) {
  frame <- fit_frame(fit)
  if (!is.null(frame_weights(frame))) used_weights(frame)
}

glm_fields <- function() {
  list(
    residuals = unpadded(residuals, "working"),
    fitted.values = unpadded(fitted),
    linear.predictors = unpadded(predict),
    y = response_field,
    weights = unpadded(weights, "working"),
    prior.weights = unpadded(weights),
    assign = function(fit) fit$blueprint$assign,
    boundary = function(fit) fit$outcome == "boundary",
    qr = function(fit) decomposition(fit)$qr,
    R = function(fit) decomposition(fit)$R,
    effects = function(fit) decomposition(fit)$effects
  )
}

residual_fields <- function() {
  list(
    residuals = unpadded(residuals),
    fitted.values = unpadded(fitted),
    y = response_field,
    weights = given_weights
  )
}

multinomial_fields <- function() {
  list(
    residuals = unpadded(residuals),
    fitted.values = unpadded(fitted),
    weights = unpadded(weights),
    lev = function(fit) fit$classes,
    edf = function(fit) fit$rank,
    AIC = function(fit) fit$aic
  )
}

cox_fields <- function() {
  list(
    residuals = unpadded(residuals),
    linear.predictors = unpadded(function(fit) unname(predict(fit))),
    y = function(fit) {
      frame <- fit_frame(fit)
      used_rows(frame$variables[[frame$response]], frame)
    },
    weights = given_weights,
    loglik = function(fit) -c(fit$null.deviance, fit$deviance) / 2,
    var = function(fit) unname(replace(vcov(fit), is.na(vcov(fit)), 0)),
    n = function(fit) fit$nobs,
    nevent = function(fit) fit$events
  )
}
