# Cross-validation: the folds, the errors of their predictions, and the choice of lambda.

measure_labels <- c(
  deviance = "Deviance",
  mse = "Mean squared error",
  mae = "Mean absolute error",
  class = "Share misclassified",
  auc = "Area under the ROC curve"
)

# Predictions are made for as many lambdas at a time as give about this many numbers.
held_predictions <- 2e6

is_binomial <- function(family) family$family %in% c("binomial", "quasibinomial")

# The fold of each fitted row, numbered from 1; or NULL.
assign_folds <- function(plan, problem, frame) {
  folds <- plan$folds
  rows <- row_count(frame)
  models <- switch(plan$measure, class = c("binomial", "multinomial"), auc = "binomial")
  if (!is.null(models) && !is_binomial(problem$family) && !problem$family$family %in% models) {
    models <- paste(models, collapse = " and ")
    abort("argument", "`measure = \"", plan$measure, "\"` is for ", models, " models.")
  }
  if (length(folds) == 1) {
    if (folds <= 1) {
      return(NULL)
    }
    if (folds > rows) {
      refuse_argument("folds", paste("at most the number of rows,", counted(rows)), folds)
    }
    folds <- sample(rep_len(seq_len(folds), rows))
  } else {
    folds <- given_folds(folds, frame)
  }
  weights <- row_weights(problem)
  if (sum(tabulate(folds[weights > 0]) > 0) < 2) {
    abort("argument", "`folds` must put the rows of positive weight in at least two folds.")
  }
  folds
}

given_folds <- function(folds, frame) {
  data_count <- frame$data_count %||% frame$count
  if (length(folds) == data_count) {
    folds <- take_rows(folds, frame$data_rows %||% frame$rows)
  } else if (length(folds) != row_count(frame)) {
    wanted <- paste(
      "a number, or a vector with a fold for each of the",
      counted(data_count),
      "rows"
    )
    refuse_argument("folds", wanted, folds)
  }
  if (anyNA(folds)) {
    abort("missing", "`folds` is missing in ", row_label(frame, which(is.na(folds))[1]), ".")
  }
  codes <- distinct_codes(folds)
  match(codes, sort(unique(codes)))
}

cross_validate <- function(found, folds, measure, problem, frame, columns, control) {
  warn_about_folds(found, control)
  weighed <- row_weights(problem) > 0
  held_out <- split(which(weighed), folds[weighed])
  paths <- found$folds[as.integer(names(held_out))]
  weights <- drop(rowsum(row_weights(problem)[weighed], folds[weighed]))
  by_rows <- !is_cox(problem$family) && measure != "auc"
  scores <- if (is_cox(problem$family)) {
    Map(function(path, weight) rbind(path$deviance / weight), paths, weights)
  } else {
    rows <- response_values(problem$response, frame)
    rows$weights <- rows$weights %||% row_weights(problem)
    rows$offsets <- rep_len(total_offset(frame), length(folds))
    Map(
      function(path, at) fold_errors(path$estimates, at, rows, measure, problem, columns, control),
      paths,
      held_out
    )
  }
  means <- do.call(rbind, lapply(scores, function(score) score[1, ]))
  if (measure == "auc") {
    weights <- weights[!is.na(means[, 1])]
    means <- means[!is.na(means[, 1]), , drop = FALSE]
    if (length(weights) < 2) {
      abort("data", "`measure = \"auc\"` needs at least two folds that hold both outcomes.")
    }
  }
  weights <- weights / sum(weights)
  error <- colSums(means * weights)
  between <- colSums((means - rep(error, each = nrow(means)))^2 * weights)
  variance <- if (sum(weighed) < 3 * length(held_out) && by_rows) {
    within <- Reduce(`+`, Map(function(score, weight) weight * score[2, ], scores, weights))
    (between + within) / (sum(weighed) - 1)
  } else {
    between / (nrow(means) - 1)
  }
  c(
    list(cvm = error, cvsd = sqrt(variance), measure = measure, folds = folds),
    chosen_lambdas(found$path$lambda, if (measure == "auc") -error else error, sqrt(variance))
  )
}

chosen_lambdas <- function(lambda, error, standard_error) {
  if (!any(is.finite(error))) {
    abort("data", "At every `lambda`, some held-out row has a mean outside the family's range.")
  }
  # Counts of misclassified rows tie, and rounding must not break the tie.
  slack <- 1e-12 * abs(min(error))
  best <- which(error <= min(error) + slack)[1]
  within <- which(error <= error[best] + standard_error[best] + slack)[1]
  list(lambda.min = lambda[best], lambda.1se = lambda[within])
}

warn_about_folds <- function(found, control) {
  falls_short <- function(path) any(path$distance > control$tolerance | path$outcome == "separated")
  short <- which(vapply(found$folds, falls_short, NA))
  if (length(short) > 0 && !falls_short(found$path)) {
    separated <- any(vapply(found$folds, function(path) any(path$outcome == "separated"), NA))
    warn(
      "not_converged",
      "The path has not converged without fold ",
      listed(short),
      if (separated) ": the unpenalised columns then predict some rows perfectly",
      "."
    )
  }
}

# For the held-out rows `at`, a column for each lambda: the mean error, and the rows' variance.
fold_errors <- function(estimates, at, rows, measure, problem, columns, control) {
  design <- problem$design
  design$rows <- design$rows[at] %||% at
  lambdas <- seq_len(ncol(estimates$values))
  classes <- max(length(problem$classes), 1)
  held <- max(as.double(length(at)) * classes, columns)
  batches <- split(lambdas, lambdas %/% ceiling(held_predictions / held))
  y <- rows$y[at]
  weights <- rows$weights[at] / sum(rows$weights[at])
  batch_errors <- function(batch) {
    coefficients <- expanded(estimates, columns, batch)
    dim(coefficients) <- c(columns / classes, classes * length(batch))
    eta <- design_times(design, coefficients, control) + rows$offsets[at]
    dim(eta) <- c(length(at), classes * length(batch))
    if (measure == "auc") {
      return(rbind(apply(eta, 2, area_under_curve, y, weights), NA))
    }
    errors <- if (classes > 1) {
      class_errors(y, eta, classes, measure)
    } else {
      row_errors(problem$family, y, eta, measure)
    }
    if (anyNA(errors)) {
      errors[is.na(errors)] <- Inf
    }
    means <- drop(crossprod(weights, errors))
    few <- length(at) < 100
    rbind(means, if (few) colSums(weights * (errors - rep(means, each = length(at)))^2) else 0)
  }
  unname(do.call(cbind, lapply(batches, batch_errors)))
}

# `eta` has a row for each element of `y`.
row_errors <- function(family, y, eta, measure) {
  mu <- suppressWarnings(in_family(family$linkinv(eta)))
  outcomes <- if (is_binomial(family)) 2 else 1
  errors <- if (measure == "mae") {
    outcomes * abs(y - mu)
  } else if (measure == "class") {
    abs(y - (mu > 0.5))
  } else if (measure == "mse" || identical(attr(family, "native"), "constant")) {
    outcomes * (y - mu)^2
  } else {
    if (is_binomial(family)) {
      mu <- pmin.int(pmax.int(mu, 1e-5), 1 - 1e-5)
    }
    all_y <- rep_len(as.double(y), length(mu))
    deviances <- suppressWarnings(in_family(family$dev.resids(all_y, mu, rep(1, length(mu)))))
    # A negative mean can give a negative deviance.
    if (isTRUE(min(deviances) >= -1e-8)) deviances else replace(deviances, deviances < -1e-8, Inf)
  }
  `dim<-`(errors, dim(eta))
}

# The chance that a success outranks a failure, with ties counted as half. NaN without both.
area_under_curve <- function(eta, y, weights) {
  sums <- rowsum(cbind(weights * y, weights * (1 - y)), eta)
  sum(sums[, 1] * (cumsum(sums[, 2]) - sums[, 2] / 2)) / prod(colSums(sums))
}
