# Methods for the emmeans package.

# nolint start: object_name_linter.

#' @exportS3Method emmeans::recover_data
recover_data.sgd_fit <- function(object, data = NULL, params = NULL, ...) {
  # emmeans hides an error behind one of its own, but raises a string as it is.
  tryCatch(
    recovered_data(object, data, params, ...),
    sgd_error_stripped = function(error) paste(conditionMessage(error), "Give the rows in `data`."),
    sgd_error = conditionMessage
  )
}

#' @exportS3Method emmeans::emm_basis
emm_basis.sgd_fit <- function(object, trms, xlev, grid, vcov. = NULL, ...) {
  covariance <- without_redundant(requested_variance(object, vcov., list(...)), object)
  grid <- with_fitted_times(grid, object)
  if (model_kind(object) == "multinomial") {
    if (anyNA(object$coefficients)) {
      abort("argument", "The means of a multinomial model need a fit with no aliased coefficients.")
    }
    as_multinom <- method_of("emmeans", "emm_basis", "multinom")
    return(as_multinom(object, trms, xlev, grid, vcov. = covariance, ...))
  }
  family <- object$family
  has_t_tests <- family$family %in% c("gaussian", "Gamma") || model_kind(object) == "quantile"
  list(
    X = model.matrix(without_offset(object), grid),
    bhat = unname(object$coefficients),
    nbasis = undetermined_basis(object),
    V = covariance,
    dffun = `environment<-`(function(k, dfargs) dfargs$df, baseenv()),
    dfargs = list(df = if (has_t_tests) df.residual(object) else Inf),
    misc = link_labels(object)
  )
}

# nolint end

recovered_data <- function(object, data, params, ...) {
  if (model_kind(object) == "moments") {
    refuse_for_model("marginal means", object$family)
  }
  # Earlier versions take the offset in another way, and would give other means in silence.
  has_offset <- !is.null(object$offset_expression %||% attr(terms(object), "offset"))
  if (has_offset && utils::packageVersion("emmeans") < "1.10.0") {
    abort("package", "The means of a model with an offset need emmeans 1.10.0 or later.")
  }
  terms <- delete.response(terms(object))
  clusters <- grep("^(survival::)?cluster\\(", labels(terms))
  if (is_cox(object$family) && length(clusters) > 0) {
    terms <- terms[-clusters]
  }
  weights <- NULL
  if (is.null(data)) {
    data <- fitted_data(object, all.vars(object$offset_expression))
    weights <- unname(weights(without_padding(object)))
  }
  # Any other name in the formula is a constant, such as a degree.
  constants <- setdiff(all.vars(terms), c(names(data), object$columns))
  call <- object$call
  call$offset <- object$offset_expression
  emmeans::recover_data(
    call,
    terms,
    NULL,
    data = data,
    params = union(params, constants),
    pwts = weights,
    ...
  )
}

# Some of emmeans' summaries of a date are bare numbers.
with_fitted_times <- function(grid, fit) {
  variables <- names(attr(fit$terms, "dataClasses"))[fit$blueprint$predictors]
  for (k in which(variables %in% names(grid))) {
    restore <- switch(fit$blueprint$kinds[k], "a date" = .Date, "a date-time" = .POSIXct, identity)
    grid[[variables[k]]] <- restore(grid[[variables[k]]])
  }
  grid
}

# Orthonormal combinations of the coefficients that the rows leave open, or NA for none.
undetermined_basis <- function(fit) {
  if (!anyNA(fit$coefficients)) {
    return(matrix(NA_real_))
  }
  # Those of a Cox model have a row for the intercept that it lacks.
  rows <- utils::tail(seq_len(nrow(fit$aliases)), length(fit$coefficients))
  qr.Q(qr(fit$aliases[rows, , drop = FALSE]))
}

link_labels <- function(fit) {
  labels <- emmeans::.std.link.labels(fit$family, list())
  switch(
    model_kind(fit),
    negbin = replace(labels, "inv.lbl", "response"),
    cox = list(tran = "log", inv.lbl = "hazard", postGridHook = without_response_scale),
    labels
  )
}

# emmeans takes `Surv()` for one.
without_response_scale <- function(object, ...) {
  object@misc[c("tran2", "tran.mult", "tran.offset")] <- NULL
  object
}
