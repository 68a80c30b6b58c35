#' Models of your own: a score, or moment conditions
#'
#' For both, the formula of [sgd()] is one-sided and lists the columns that the function reads. The
#' function is called with the parameters and a data frame of at most 20,000 rows, and returns a
#' matrix with a row for each of them. A row's values must not depend on the other rows, so make a
#' factor of text before the fit, not in the function. Values that are not finite
#' mark parameters outside the model's range. `weights` multiply the rows.
#'
#' `model_custom()` climbs the log-likelihood whose gradient `score` gives. `model_moments()` is the
#' generalised method of moments: it weights the moments by the inverse of their variance, afresh
#' until the estimate stands still, as `gmm::gmm(type = "iterative", vcov = "MDS")` does. With more
#' moments than parameters, `fit$j_test` is Hansen's test that they all hold.
#'
#' The variance is a sandwich, with slopes from central differences, so the function must be smooth
#' in the parameters. `fit$distance` is an estimate, and concerns the nearest solution.
#' [residuals()] gives the function's values at the estimate. There is no prediction or likelihood.
#'
#' A named method calls the function with one row at a time, which is slow. It takes its rate, its
#' variance and the moments' weights from the fit of `"auto"`.
#'
#' @param score A function of `theta` and `data`, with a column of its result for each parameter.
#' @param moments A function of `theta` and `data`, whose result has a mean of zero at the true
#'   parameters, and at least a column for each of them.
#' @param start A numeric vector of at most 1,000 first values. Its names name the parameters.
#' @return A list of class `sgd_model`, for the `model` argument of [sgd()].
#' @examples
#' # A gamma distribution, by its log shape and log rate.
#' score <- function(theta, data) {
#'   shape <- exp(theta[1])
#'   scaled <- data$precip * exp(theta[2])
#'   cbind(shape * (log(scaled) - digamma(shape)), shape - scaled)
#' }
#' rain <- data.frame(precip)
#' summary(sgd(~precip, rain, model_custom(score, c(shape = 0, rate = 0))))
#'
#' # A mean, if the distribution is symmetric about it.
#' symmetric <- function(theta, data) outer(data$precip - theta, c(1, 3), "^")
#' sgd(~precip, rain, model_moments(symmetric, c(centre = 30)))
#' @export
model_custom <- function(score, start) {
  equation_model("score", if (!missing(score)) score, if (!missing(start)) start)
}

#' @rdname model_custom
#' @export
model_moments <- function(moments, start) {
  equation_model("moments", if (!missing(moments)) moments, if (!missing(start)) start)
}

most_parameters <- 1000

equation_model <- function(argument, equations, start) {
  if (!is.function(equations)) {
    refuse_argument(argument, "a function of `theta` and `data`", equations)
  }
  if (
    !is.numeric(start) || !length(start) %in% seq_len(most_parameters) || !all(is.finite(start))
  ) {
    refuse_argument("start", paste("from 1 to", counted(most_parameters), "finite numbers"), start)
  }
  name <- if (argument == "score") "custom score" else "moments"
  start <- `names<-`(as.double(start), names(start))
  new_model(
    "moments",
    name,
    "identity",
    argument = argument,
    equations = equations,
    start = start,
    dispersion = 1
  )
}

moments_kind <- function() {
  list(
    subclass = "sgd_moments_fit",
    one_sided = TRUE,
    by_rows = FALSE,
    prepare = prepare_equations,
    problem = moments_problem,
    core = function(problem, session) row_callbacks(problem, session),
    optimum = moments_optimum,
    penalized = NULL,
    continue = continue_moments,
    on_spark = FALSE,
    fields = NULL,
    named = named_moments,
    stepped_as_glm = FALSE,
    scaling = parameter_scaling,
    null = function(problem, control) problem$family$start,
    deviance = function(problem, coefficients, control) NA_real_,
    needs_pilot = TRUE,
    sandwich = moments_sandwich,
    aic = function(problem, deviance) NA_real_,
    describe = function(fit, digits) {
      test <- fit$j_test
      c(
        paste0("Rows: ", counted(fit$nobs), ". The standard errors are a sandwich's."),
        if (!is.null(test)) test_line("J test", test$statistic, test$parameter, digits)
      )
    }
  )
}

# Every variable is surveyed, and none makes a column.
prepare_equations <- function(frame, parts) {
  if (!is.null(parts[["column_names"]])) {
    abort("argument", "A score or moments need `sgd()`, with a formula that lists the columns.")
  }
  if (length(frame$offsets) > 0) {
    abort("argument", "A score or moments have no offset. List that column in the formula.")
  }
  if (length(parts$predictors) == 0) {
    abort("formula", "`formula` must list the columns that the function reads, as in `~ y + x`.")
  }
  none <- list(part_term = integer(), part_variable = integer(), part_full = logical())
  list(
    frame = frame,
    parts = c(parts["predictors"], none, list(intercept = FALSE, column_names = character()))
  )
}

moments_problem <- function(frame, blueprint, family, control) {
  design <- list(intercept = TRUE, count = frame$count, rows = frame$rows)
  weights <- frame_weights(frame)
  # The response is a row's number, by which a named method asks for it.
  response <- summarized(list(values = seq_len(frame$count), weights = weights), frame, control)
  columns <- frame$variables[blueprint$predictors]
  for (i in which(blueprint$predictors %in% frame$text)) {
    columns[[i]] <- as.character(columns[[i]])
  }
  names <- names(family$start) %||% character(length(family$start))
  list(
    design = design,
    response = response,
    family = family,
    columns = columns,
    weights = if (!is.null(weights)) plain_numbers(weights),
    names = ifelse(is.na(names) | !nzchar(names), paste0("theta", seq_along(names)), names)
  )
}

moments_optimum <- function(problem, frame, names, start, control) {
  family <- problem$family
  start <- start %||% family$start
  if (
    row_count(problem$design) > 4 * pilot_rows &&
      is.null(control$passes) &&
      is.null(problem$earlier)
  ) {
    sample <- sample_problem(problem, pilot_rows)
    first <- tryCatch(
      solve_equations(sample, start, control)$fit,
      sgd_error_start = function(error) NULL
    )
    if (identical(first$outcome, "converged")) start <- first$coefficients
  }
  found <- solve_equations(problem, start, control)
  result <- found$fit
  check_identified(found, problem, names)
  rows <- problem$response$summary$used_rows
  freedom <- found$rank - length(start)
  result$fields$influence <- chol2inv(chol(found$hessian)) %*% found$combination
  result$fields$linearized <- found$linearized
  if (freedom > 0) {
    # From the moments' squares to their variance.
    statistic <- c(J = result$deviance / (1 - result$deviance / rows))
    test <- list(
      statistic = statistic,
      parameter = c(df = freedom),
      p.value = unname(pchisq(statistic, freedom, lower.tail = FALSE))
    )
    result$fields$j_test <- structure(
      c(test, method = "Hansen's J test", data.name = listed(names(problem$columns))),
      class = "htest"
    )
  }
  replace_fields(
    result,
    outcome = if (result$outcome %in% c("converged", "out_of_passes")) {
      result$outcome
    } else {
      "unsolved"
    },
    deviance = NA_real_,
    null_deviance = NA_real_,
    dispersion = 1,
    bread = backsolve(chol(found$hessian), diag(length(start))),
    equations = found,
    family = replace(family, "equations", list(lasting_function(family$equations)))
  )
}

# The function with the objects that it names as they are now, global ones too.
lasting_function <- function(fn) {
  if (identical(environment(fn), globalenv())) {
    environment(fn) <- new.env(parent = globalenv())
  }
  detached_function(fn, list())
}

check_identified <- function(found, problem, names) {
  rows <- problem$response$summary$used_rows
  if (rows <= ncol(found$combination)) {
    abort(
      "data",
      "There are ",
      rows,
      " rows, which is too few for ",
      ncol(found$combination),
      " equations."
    )
  }
  open <- found$fit$aliased
  if (any(open)) {
    abort(
      "not_identified",
      "Where the fit ended, `",
      problem$family$argument,
      "` does not determine ",
      listed(backticked(names[open])),
      ". It must change smoothly with each parameter, in a way that the others cannot mimic. ",
      "If it does, try another `start`.",
      parameters = names[open]
    )
  }
}

# With no columns, each parameter is scaled to a unit of information. The rows are a constant.
parameter_scaling <- function(problem, control) {
  as_given <- list(centres = 0, factors = rep(1, length(problem$names)))
  information <- information_from_root(problem$root, as_given, row_count(problem$design))
  list(
    centres = 0 * as_given$factors,
    factors = 1 / sqrt(diag(information)),
    table = list(centres = 0, factors = 1)
  )
}

named_moments <- function(procedure, problem, frame, names, start, control) {
  if (isTRUE(procedure$rate$searches) && is.null(procedure$rate$switch_at)) {
    refuse_for_model(
      "loss to watch",
      problem$family,
      "Give `rate_search_converge()` its `switch_at`."
    )
  }
  best <- moments_optimum(problem, frame, names, start, pilot_control(control))
  hessian <- best$equations$hessian / row_count(problem$design)
  standard <- parameter_scaling(replace(problem, "root", list(best$bread)), control)
  factors <- step_scaling(standard, control)$factors
  problem$steps <- c(
    best$equations[c("combination", "differences")],
    list(factors = factors, root = factors * t(chol(hessian)))
  )
  steps_towards_optimum(procedure, problem, frame, names, start, control, best, standard)
}

moments_sandwich <- function(fit, problem, clusters = NULL) {
  values <- all_equation_values(problem, optimum_estimates(fit)$coefficients)
  outer_products(values, clusters, t(fit$influence))
}

#' @export
residuals.sgd_moments_fit <- function(object, ...) {
  check_no_dots(...)
  frame <- fit_frame(object)
  problem <- replace(fit_problem(object, frame), "weights", list(NULL))
  by_row(all_equation_values(problem, object$coefficients), frame)
}

#' @export
predict.sgd_moments_fit <- function(object, ...) {
  refuse_for_model("predictions", object$family, "Compute them from `coef(fit)`.")
}

#' @export
model.matrix.sgd_moments_fit <- function(object, ...) {
  refuse_for_model("model matrix", object$family)
}
