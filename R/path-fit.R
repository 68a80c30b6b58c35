# A path travels through sgd() as the fit at its last lambda, with the rest in `whole_path`.

most_lambdas <- 10000
# A ridge has no zeros, so all its paths together hold at most this many coefficients.
most_ridge_values <- 2e8
# Leaving out one row at a time takes the square of their number.
most_refitted_rows <- 1e8
always_allowed_folds <- 100

path_fit <- function(plan, problem, frame, names, start, control) {
  if (!is.null(control$passes)) {
    abort("argument", "A path is fitted to its `tolerance`. Leave `passes` out of `control`.")
  }
  intercept <- problem$design$intercept
  folds <- assign_folds(plan, problem, frame)
  check_path_size(plan, length(names), max(folds, 0), row_count(frame))
  column_names <- problem$column_names %||% names
  few_rows <- problem$response$summary$used_rows < length(column_names) - intercept
  sequence <- list(
    count = plan$count,
    ratio = plan$ratio %||% if (few_rows) 0.01 else 1e-4,
    folds = folds
  )
  found <- solve_penalized(plan, sequence, problem, names, start, control)
  path <- found$path
  if (length(path$lambda) == 0) {
    abort(
      "data",
      "There is no sequence of `lambda` to choose: no penalised column varies, or the response ",
      "leaves nothing to explain."
    )
  }
  estimates <- path$estimates
  result <- penalized_result(found, length(names))
  distance <- replace(path$distance, path$outcome == "separated", Inf)
  columns <- column_of(estimates$columns, column_names)
  uses <- rowsum((estimates$values != 0) * (columns > intercept), columns)
  whole_path <- list(
    lambda = path$lambda,
    df = colSums(uses > 0),
    deviance = path$deviance + found$saturated,
    dev.ratio = pmax(1 - path$deviance / found$null_deviance, 0),
    distance = distance,
    converged = distance <= control$tolerance,
    estimates = estimates,
    scales = found$scales[estimates$columns],
    penalty = new_penalty(NULL, plan$alpha, plan$factors, plan$standardize),
    settings = plan$settings,
    outcomes = if (is_binomial(problem$family)) outcome_names(frame),
    start = start
  )
  if (!is.null(folds)) {
    validated <- cross_validate(found, folds, plan$measure, problem, frame, length(names), control)
    whole_path <- c(whole_path, validated)
  }
  result$fields <- list(whole_path = whole_path)
  result
}

# A multinomial model has a coefficient for each class and column.
column_of <- function(positions, column_names) (positions - 1) %% length(column_names) + 1

# What a binomial response calls a failure and a success.
outcome_names <- function(frame) {
  y <- frame$variables[[frame$response]]
  present <- if (is.factor(y)) levels(y)[tabulate(used_rows(y, frame), nlevels(y)) > 0]
  if (length(present) == 2) {
    present
  } else if (is.logical(y)) {
    c("FALSE", "TRUE")
  } else {
    c("0", "1")
  }
}

check_path_size <- function(plan, columns, folds, rows) {
  most_folds <- max(always_allowed_folds, most_refitted_rows %/% rows)
  if (folds > most_folds) {
    abort(
      "size",
      c("`folds` makes ", counted(folds), " folds, and each needs a whole path. "),
      c("The limit for ", counted(rows), " rows is ", counted(most_folds), ". Ten are usual.")
    )
  }
  lambdas <- if (length(plan$lambda) > 0) length(plan$lambda) else plan$count
  values <- as.double(columns) * lambdas * (folds + 1)
  if (plan$alpha == 0 && values > most_ridge_values) {
    abort(
      "size",
      "This ridge path and its folds would hold ",
      counted(values),
      " coefficients; the limit is ",
      counted(most_ridge_values),
      ". Lower `lambda_count` or `folds`."
    )
  }
}

# Keeps what describes the model and its rows.
as_path <- function(fit, call) {
  kept <- c(
    "format_version",
    "family",
    "classes",
    "null.deviance",
    "nobs",
    "passes",
    "na.action",
    "blueprint",
    "control",
    "frame",
    "terms",
    "columns",
    "offset_expression",
    "has_offset"
  )
  path <- c(fit$whole_path, list(call = call), unclass(fit)[intersect(kept, names(fit))])
  # What grows with the rows goes with them, for sgd_strip().
  if (length(path$settings$folds) > 1) {
    path$frame$settings <- path$settings["folds"]
    path$settings$folds <- NULL
  }
  if (!is.null(path$terms)) {
    path$call$formula <- fit$call$formula
  }
  `class<-`(path, "sgd_path")
}
