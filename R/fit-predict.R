#' Predict from a fit
#'
#' As [predict.glm()]. New rows get the fit's levels, contrasts, knots and polynomial bases. A
#' level that the fit never saw is an error of class `sgd_error_level`. If the fit has redundant
#' columns, rows whose prediction depends on which of them was dropped give a warning.
#'
#' @param object A fit from [sgd()] or [sgd_xy()].
#' @param newdata `NULL` for the fitted rows; a data frame or [another source][sgd_source]; or,
#'   after `sgd_xy()`, a numeric matrix.
#' @param type A string: `"link"`, `"response"`, or `"terms"` for each term's centred contribution
#'   to the linear predictor.
#' @param se.fit `TRUE` or `FALSE`: whether to give standard errors too.
#' @param dispersion `NULL`, or a positive number to use in place of the fit's dispersion.
#' @param terms `NULL`, or a character vector: the terms wanted with `type = "terms"`.
#' @param na.action A function or its name. By default an incomplete row's prediction is `NA`.
#' @param offset `NULL`, or a numeric vector: the new rows' offset, after `sgd_xy()`.
#' @param ... Must be empty.
#' @param file `NULL`, or a string: the path of a Parquet file to write a chunk at a time, with the
#'   column `fit` and perhaps `se.fit`. It is returned in place of the predictions.
#' @return A named numeric vector, or a matrix for `"terms"`. With `se.fit`, a list of `fit`,
#'   `se.fit` and `residual.scale`.
#' @examples
#' fit <- sgd(am ~ wt, mtcars, "binomial")
#' predict(fit, data.frame(wt = c(2, 3, 4)), type = "response", se.fit = TRUE)
#' @export
predict.sgd_fit <- function(
  object,
  newdata = NULL,
  type = "link",
  se.fit = FALSE,
  dispersion = NULL,
  terms = NULL,
  na.action = na.pass,
  offset = NULL,
  ...,
  file = NULL
) {
  check_no_dots(...)
  check_flag(se.fit, "se.fit")
  if (se.fit) {
    check_has_variance(object)
  }
  if (!is.null(dispersion)) {
    check_positive(dispersion, "dispersion")
  }
  type <- match_choice(type, c("link", "response", "terms"), "type")
  if (!is.null(file)) {
    check_target(file, as_source(newdata %||% fit_data(object)))
  }
  frame <- prediction_frame(object, newdata, offset, na.action, parent.frame())
  if (!is.null(file)) {
    return(write_predictions(object, frame, type, se.fit, dispersion, file))
  }
  values <- if (type == "terms") {
    predict_terms(object, frame, terms, se.fit)
  } else {
    predict_rows(object, frame, type, se.fit, is_new = !is.null(newdata))
  }
  if (!se.fit) {
    return(by_row(values$fit, frame))
  }
  scale <- sqrt(dispersion %||% object$dispersion)
  list(
    fit = by_row(values$fit, frame),
    se.fit = by_row(scale * values$error, frame),
    residual.scale = scale
  )
}

prediction_frame <- function(fit, newdata, offset, action, caller) {
  if (is.null(newdata)) {
    fit_frame(fit)
  } else {
    new_frame(fit, newdata, offset, na_policy(action, caller))
  }
}

# Values for the frame's rows, with their names, and with NA for the rows that it excludes.
by_row <- function(x, frame) {
  if (is.matrix(x)) {
    rownames(x) <- row_names(frame)
  } else {
    names(x) <- row_names(frame)
  }
  if (is.null(frame$na.action)) {
    x
  } else {
    `attr<-`(napredict(frame$na.action, x), "constant", attr(x, "constant"))
  }
}

# The errors leave out the dispersion.
predict_rows <- function(fit, frame, type, with_errors, is_new) {
  if (row_count(frame) == 0) {
    return(list(fit = numeric(), error = numeric()))
  }
  design <- core_design(frame, fit$blueprint)
  if (is_new) {
    warn_if_not_estimable(fit, frame, design)
  }
  eta <- linear_predictor(frame, design, fit$coefficients, fit$control)
  error <- if (with_errors) design_norms(design, fit$root, fit$control)
  if (type == "link") {
    return(list(fit = eta, error = error))
  }
  if (with_errors) {
    error <- error * abs(fit$family$mu.eta(eta))
  }
  list(fit = fit$family$linkinv(eta), error = error)
}

warn_if_not_estimable <- function(fit, frame, design) {
  doubtful <- if (ncol(fit$aliases) > 0) {
    which(design_norms(design, fit$aliases, fit$control) > 1e-6)
  }
  if (length(doubtful) > 0) {
    warn(
      "not_estimable",
      "The fit has redundant columns, and does not determine the prediction for ",
      row_label(frame, doubtful[1]),
      if (length(doubtful) > 1) c(" and ", counted(length(doubtful) - 1), " more"),
      ".",
      rows = frame$rows[doubtful] %||% doubtful
    )
  }
}

predict_terms <- function(fit, frame, wanted, with_errors) {
  blueprint <- fit$blueprint
  labels <- blueprint$term_labels
  chosen <- unique(blueprint$assign[blueprint$assign > 0])
  if (!is.null(wanted)) {
    chosen <- if (is.numeric(wanted)) chosen[wanted] else match(wanted, labels)
    if (anyNA(chosen)) refuse_argument("terms", paste("among", listed(quoted(labels))), wanted)
  }
  coefficients <- known_coefficients(fit)
  term_matrix <- function(frame, term) {
    design_matrix(
      partial_design(frame, blueprint, term),
      sum(blueprint$assign == term),
      fit$control
    )
  }
  fitted_frame <- if (blueprint$intercept) fit_frame(fit)
  values <- errors <- matrix(
    0,
    row_count(frame),
    length(chosen),
    dimnames = list(NULL, labels[chosen])
  )
  for (k in seq_along(chosen)[row_count(frame) > 0]) {
    columns <- blueprint$assign == chosen[k]
    effect <- function(frame) {
      design_times(partial_design(frame, blueprint, chosen[k]), coefficients[columns], fit$control)
    }
    # A Cox fit has no intercept, but its own reference.
    means <- fit[["means"]][columns]
    centre <- if (blueprint$intercept) {
      mean(effect(fitted_frame))
    } else {
      sum(means * coefficients[columns])
    }
    values[, k] <- effect(frame) - centre
    if (with_errors) {
      x <- term_matrix(frame, chosen[k])
      x <- sweep(
        x,
        2,
        if (blueprint$intercept) colMeans(term_matrix(fitted_frame, chosen[k])) else means %||% 0
      )
      errors[, k] <- sqrt(rowSums((x %*% fit$unscaled[columns, columns]) * x))
    }
  }
  attr(values, "constant") <- if (!blueprint$intercept) {
    sum(fit[["means"]] * coefficients)
  } else {
    mean(design_times(core_design(fitted_frame, blueprint), coefficients, fit$control))
  }
  list(fit = values, error = errors)
}
