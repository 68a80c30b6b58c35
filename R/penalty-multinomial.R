# A penalised multinomial model. Every class has coefficients, so that none is penalised as the
# baseline.

# Rows times classes. Each takes about 50 bytes.
most_class_rows <- 2e8

penalized_multinomial <- function(penalty, problem, frame, names, start, control) {
  classes <- length(problem$classes)
  if (as.double(classes) * row_count(frame) > most_class_rows) {
    abort(
      "size",
      "With a penalty, the rows times the classes may be at most ",
      counted(most_class_rows),
      "."
    )
  }
  names <- c(paste0(problem$classes[1], ":", problem$column_names), names)
  if (!is.null(start)) {
    # Rust takes the last class for the baseline.
    start <- matrix(c(numeric(length(problem$column_names)), start), ncol = classes)
    start <- c(start - start[, classes])
  }
  result <- penalized_fit(penalty, problem, frame, names, start, control)
  if (!is.null(result$fields$penalty)) {
    # A column's coefficients count only by their differences.
    in_use <- rowSums(matrix(result$coefficients != 0, ncol = classes))
    result$rank <- sum(pmin(in_use, classes - 1))
    result <- without_ridge_freedom(result, penalty)
  }
  result$names <- names
  result$fields$classes <- problem$classes
  result
}

# What Rust found, with an entry for each class wherever it has one for each column.
for_all_classes <- function(found, plan, classes) {
  lambda <- found$path$lambda
  found$path$estimates <- centred_classes(found$path$estimates, lambda, plan, classes)
  found$trace <- centred_classes(found$trace, lambda[1], plan, classes)
  found$escape$columns <- (found$escape$columns - 1) %% length(plan$factors) + 1
  by_size <- order(found$escape$values)
  found$escape <- list(
    columns = found$escape$columns[by_size],
    values = found$escape$values[by_size, , drop = FALSE]
  )
  found[c("centres", "scales")] <- lapply(found[c("centres", "scales")], rep, classes)
  found
}

# Adding a number to a column's coefficients in all classes changes no probability. Where the
# penalty leaves that number open, it is glmnet's: the mean of a free column's coefficients is 0,
# and so is the median of a lasso's.
centred_classes <- function(compact, lambda, plan, classes) {
  width <- length(plan$factors)
  uses <- tabulate((compact$columns - 1) %% width + 1, width)
  open <- plan$factors == 0 | any(lambda == 0) | (plan$alpha == 1 & 2 * uses >= classes)
  open <- which(open & uses > 0)
  count <- ncol(compact$values)
  if (length(open) == 0) {
    return(compact)
  }
  places <- rep(open, each = classes) + (seq_len(classes) - 1) * width
  columns <- sort(union(compact$columns, places))
  values <- matrix(0, length(columns), count)
  values[match(compact$columns, columns), ] <- compact$values
  at <- match(places, columns)
  sets <- matrix(values[at, ], classes)
  shifts <- numeric(ncol(sets))
  if (plan$alpha == 1) {
    sorted <- matrix(sets[order(col(sets), sets)], classes)
    shifts <- (sorted[(classes + 1) %/% 2, ] + sorted[classes %/% 2 + 1, ]) / 2
  }
  is_free <- outer(plan$factors[open] == 0, rep_len(lambda == 0, count), "|")
  shifts[is_free] <- colMeans(sets)[is_free]
  values[at, ] <- sets - rep(shifts, each = classes)
  used <- rowSums(values != 0) > 0
  list(columns = columns[used], values = values[used, , drop = FALSE])
}

# For the held-out `codes`, a column of errors for each lambda. `eta` has one for each class and
# lambda.
class_errors <- function(codes, eta, classes, measure) {
  own <- cbind(seq_along(codes), codes + 1)
  errors <- function(columns) {
    shares <- softmax(eta[, columns, drop = FALSE])
    switch(
      measure,
      deviance = -2 * log(pmin.int(pmax.int(shares[own], 1e-5), 1 - 1e-5)),
      class = as.double(max.col(shares, "first") != codes + 1),
      mae = 2 * (1 - shares[own]),
      mse = rowSums(shares^2) + 1 - 2 * shares[own]
    )
  }
  by_lambda <- split(seq_len(ncol(eta)), (seq_len(ncol(eta)) - 1) %/% classes)
  matrix(vapply(by_lambda, errors, numeric(length(codes))), length(codes))
}

softmax <- function(eta) {
  odds <- exp(eta - eta[cbind(seq_len(nrow(eta)), max.col(eta, "first"))])
  odds / rowSums(odds)
}

# A path's predictions, from `eta` with a column for each class and lambda.
class_predictions <- function(eta, classes, type, frame, lambdas) {
  eta <- napredict(frame$na.action, `rownames<-`(eta, row_names(frame)))
  at_lambda <- function(k) {
    own <- eta[, (k - 1) * length(classes) + seq_along(classes), drop = FALSE]
    switch(type, link = own[, -1] - own[, 1], class = classes[max.col(own, "first")], softmax(own))
  }
  labels <- switch(type, link = list(classes[-1]), class = NULL, list(classes))
  array(
    unlist(lapply(seq_along(lambdas), at_lambda), use.names = FALSE),
    c(nrow(eta), lengths(labels), length(lambdas)),
    c(list(rownames(eta)), labels, list(lambdas))
  )
}
