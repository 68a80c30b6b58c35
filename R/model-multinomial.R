# The multinomial model: its classes and its fit.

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
    penalized = penalized_multinomial,
    continue = continue_multinomial,
    fields = multinomial_fields(),
    named = steps_towards_optimum,
    stepped_as_glm = FALSE,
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
  classes_problem(codes, levels(y)[kept], frame, blueprint, family, control)
}

# `codes` number the rows' `classes` from 0.
classes_problem <- function(codes, classes, frame, blueprint, family, control) {
  weights <- if (!is.null(frame_weights(frame))) used_weights(frame)
  totals <- tabulate(codes + 1L, length(classes))
  if (!is.null(weights)) {
    totals[totals > 0] <- rowsum(weights, codes)
  }
  response <- list(values = codes, weights = weights, prepared = TRUE)
  list(
    design = core_design(frame, blueprint),
    response = summarized(response, frame, control),
    family = family,
    classes = classes,
    column_names = blueprint$column_names,
    totals = totals,
    names = paste0(
      rep(classes[-1], each = length(blueprint$column_names)),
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
  check_class_size(classes, columns, max_wide_columns, frame)
}

check_class_size <- function(classes, columns, limit, frame) {
  if (classes > most_classes || (classes - 1) * columns > limit) {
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
      counted(limit),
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

# From the total weight of each class.
classes_null_deviance <- function(totals, intercept) {
  -2 * sum(totals * log(if (intercept) totals / sum(totals) else 1 / length(totals)))
}

multinomial_optimum <- function(problem, frame, names, start, control) {
  check_class_size(length(problem$classes), length(problem$column_names), max_columns, frame)
  result <- run_coupled(problem, multinomial_null(problem, control), start, control, names)
  with_classes(result, problem)
}

with_classes <- function(result, problem) {
  if (length(result$shares) > 0) {
    result$shares <- apply(matrix(result$shares, ncol = length(problem$classes) - 1), 1, max)
  }
  c(
    result,
    list(
      fields = list(
        classes = problem$classes,
        total = sum(problem$totals),
        class_totals = problem$totals
      )
    )
  )
}
