#' Multinomial regression
#'
#' `model = "multinomial"` is the logit model of `nnet::multinom()`. The response is a factor, text,
#' a logical or whole numbers, and its first level is the baseline. Levels with no rows are dropped.
#' For a table of counts, give a row for each class with its count in `weights`.
#'
#' `coef()` is a matrix with a row for each class but the baseline. Everywhere else, as in `vcov()`,
#' `confint()`, `summary()` and `start`, the coefficients come class by class and are named
#' `class:term`. There may be 10,000 in all.
#'
#' A named method moves all of a row's predictors in one step. It takes its rate and its variance
#' from the fit of `"auto"`.
#'
#' @param object A multinomial fit from [sgd()] or [sgd_xy()].
#' @inheritParams predict.sgd_fit
#' @param type A string: `"class"` for the likeliest class, `"probs"` (or `"response"`) for each
#'   class's probability, or `"link"` for the log odds against the baseline.
#' @param se.fit `TRUE` or `FALSE`: whether to give standard errors too, with `type = "link"`.
#' @return `predict()` returns a factor or a matrix. `fitted()` gives the probabilities, and
#'   `residuals()` each class's indicator less its probability.
#' @examples
#' fit <- sgd(Species ~ Sepal.Length, iris, "multinomial")
#' coef(fit)
#' predict(fit, data.frame(Sepal.Length = 5:7), type = "probs")
#' @name sgd_multinomial
NULL

multinomial_family <- function() {
  model <- new_model("multinomial", "multinomial", "identity", dispersion = 1)
  replace(model, "link", "logit")
}

multinomial_kind <- function() {
  list(
    subclass = "sgd_multinomial_fit",
    by_rows = FALSE,
    prepare = prepare_classes,
    problem = multinomial_problem,
    core = function(problem, session) list(kind = "multinomial", classes = length(problem$classes)),
    optimum = multinomial_optimum,
    penalized = NULL,
    instead = ", or penalise a \"binomial\" model of each class against the baseline",
    named = steps_towards_optimum,
    scaling = function(problem, control) {
      repeated_scaling(standard_scaling(problem, control), length(problem$classes) - 1)
    },
    null = multinomial_null,
    deviance = coupled_deviance,
    aic = function(problem, deviance) deviance,
    describe = function(fit, digits) {
      figure <- function(value) format(value, digits = digits + 2)
      c(
        paste0("Baseline: ", fit$classes[1], ". Rows: ", counted(fit$nobs), "."),
        paste0(
          "Null deviance: ",
          figure(fit$null.deviance),
          ". Residual: ",
          figure(fit$deviance),
          ". AIC: ",
          figure(fit$aic),
          "."
        )
      )
    }
  )
}

prepare_classes <- function(frame, parts) {
  y <- frame$variables[[frame$response]]
  if (NCOL(y) != 1 || (is.double(y) && any(y != round(y), na.rm = TRUE))) {
    abort(
      "response",
      "The response ",
      response_name(frame),
      " of a multinomial model must be a factor, text or whole numbers, not ",
      if (NCOL(y) == 1) {
        "fractions."
      } else {
        "a matrix. For counts, give a row for each class, with its count in `weights`."
      }
    )
  }
  if (length(frame$offsets) > 0) {
    refuse_for_model("offset", multinomial_family(), "Give that variable as a term.")
  }
  if (!is.factor(y)) {
    frame$variables[[frame$response]] <- quick_factor(if (is.matrix(y)) c(y) else y, factor)
    frame$borrowed <- setdiff(frame$borrowed, frame$response)
  }
  list(frame = frame, parts = parts)
}

multinomial_problem <- function(frame, blueprint, family, control) {
  y <- frame$variables[[frame$response]]
  codes <- used_rows(as.integer(y), frame)
  weights <- if (!is.null(frame_weights(frame))) used_weights(frame)
  totals <- tabulate(if (is.null(weights)) codes else codes[weights > 0], nlevels(y))
  kept <- totals > 0
  check_classes(sum(kept), length(blueprint$column_names), frame)
  codes <- pmax(cumsum(kept) - 1L, 0L)[codes]
  response <- list(values = codes, weights = weights, prepared = TRUE)
  list(
    design = core_design(frame, blueprint),
    response = summarized(response, frame, control),
    family = family,
    classes = levels(y)[kept],
    totals = if (is.null(weights)) totals[kept] else as.vector(rowsum(weights, codes)),
    names = paste0(
      rep(levels(y)[kept][-1], each = length(blueprint$column_names)),
      ":",
      blueprint$column_names,
      recycle0 = TRUE
    )
  )
}

check_classes <- function(classes, columns, frame) {
  if (classes < 2) {
    abort(
      "response",
      "The response ",
      response_name(frame),
      " must have two classes or more in the rows used."
    )
  }
  if (columns == 0) {
    abort("formula", "A multinomial model needs an intercept or a term.")
  }
  if (classes > most_classes || (classes - 1) * columns > max_columns) {
    abort(
      "size",
      "The response ",
      response_name(frame),
      " has ",
      counted(classes),
      " classes, with ",
      counted(columns),
      " coefficients each. The limits are ",
      counted(most_classes),
      " classes and ",
      counted(max_columns),
      " coefficients in all."
    )
  }
}

most_classes <- 1000

multinomial_null <- function(problem, control) {
  null <- matrix(
    0,
    length(problem$names) / (length(problem$classes) - 1),
    length(problem$classes) - 1
  )
  if (problem$design$intercept) {
    null[1, ] <- log(problem$totals[-1] / problem$totals[1])
  }
  c(null)
}

multinomial_optimum <- function(problem, frame, names, start, control) {
  result <- run_coupled(problem, multinomial_null(problem, control), start, control, names)
  if (length(result$shares) > 0) {
    result$shares <- apply(matrix(result$shares, ncol = length(problem$classes) - 1), 1, max)
  }
  c(result, list(fields = list(classes = problem$classes)))
}

#' @export
coef.sgd_multinomial_fit <- function(object, ...) {
  names <- list(object$classes[-1], object$blueprint$column_names)
  matrix(object$coefficients, length(names[[1]]), byrow = TRUE, dimnames = names)
}

#' @rdname sgd_multinomial
#' @export
predict.sgd_multinomial_fit <- function(
  object,
  newdata = NULL,
  type = "class",
  se.fit = FALSE,
  na.action = na.pass,
  ...
) {
  check_no_dots(...)
  check_flag(se.fit, "se.fit")
  type <- match_choice(type, c("class", "probs", "response", "link"), "type")
  if (se.fit && type != "link") {
    abort("argument", "`se.fit` needs `type = \"link\"` in a multinomial model.")
  }
  frame <- prediction_frame(object, newdata, NULL, na.action, parent.frame())
  design <- core_design(frame, object$blueprint)
  if (!is.null(newdata) && row_count(frame) > 0) {
    warn_if_not_estimable(object, frame, design)
  }
  eta <- class_predictors(object, design)
  if (type == "class") {
    likeliest <- max.col(cbind(numeric(nrow(eta)), eta), "first")
    return(structure(
      napredict(frame$na.action, likeliest),
      levels = object$classes,
      class = "factor"
    ))
  }
  values <- by_row(if (type == "link") eta else class_probabilities(eta, object$classes), frame)
  if (!se.fit) {
    return(values)
  }
  check_has_variance(object)
  columns <- matrix(seq_along(object$coefficients), ncol = ncol(eta))
  for (k in seq_len(ncol(eta))[nrow(eta) > 0]) {
    eta[, k] <- design_norms(design, object$root[columns[, k], , drop = FALSE], object$control)
  }
  list(fit = values, se.fit = by_row(eta, frame))
}

class_predictors <- function(fit, design) {
  coefficients <- t(coef(fit))
  eta <- if (row_count(design) > 0) {
    design_times(design, replace(coefficients, is.na(coefficients), 0), fit$control)
  }
  matrix(as.double(eta), ncol = ncol(coefficients), dimnames = list(NULL, fit$classes[-1]))
}

class_probabilities <- function(eta, classes) {
  eta <- cbind(numeric(nrow(eta)), eta)
  odds <- exp(eta - eta[cbind(seq_len(nrow(eta)), max.col(eta, "first"))])
  `colnames<-`(odds / rowSums(odds), classes)
}

#' @export
fitted.sgd_multinomial_fit <- function(object, ...) predict(object, type = "probs")

#' @export
residuals.sgd_multinomial_fit <- function(object, type = "response", ...) {
  check_no_dots(...)
  match_choice(type, "response", "type")
  frame <- fit_frame(object)
  y <- used_rows(frame$variables[[frame$response]], frame)
  indicators <- outer(match(levels(y), object$classes, 0L)[y], seq_along(object$classes), "==")
  eta <- class_predictors(object, core_design(frame, object$blueprint))
  by_row(indicators - class_probabilities(eta, object$classes), frame)
}

# A class for each fitted row, `count` times over.
draw_classes <- function(fit, frame, count) {
  shares <- class_probabilities(
    class_predictors(fit, core_design(frame, fit$blueprint)),
    fit$classes
  )
  bounds <- shares %*% upper.tri(diag(ncol(shares)), diag = TRUE)[, -ncol(shares), drop = FALSE]
  lapply(seq_len(count), function(i) {
    structure(
      1L + as.integer(rowSums(bounds < runif(nrow(bounds)))),
      levels = fit$classes,
      class = "factor"
    )
  })
}
