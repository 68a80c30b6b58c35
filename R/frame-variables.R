# Evaluating a formula's variables, and the types of column that a model can hold.

# The values of `expressions`. Columns of `data` are taken as they are, never copied. A NULL
# expression leaves a nameless gap.
evaluate_variables <- function(expressions, data, env) {
  labels <- character(length(expressions))
  for (i in seq_along(expressions)) {
    if (is.symbol(expressions[[i]])) labels[i] <- as.character(expressions[[i]])
  }
  symbols <- nzchar(labels)
  borrowed <- symbols & labels %in% names(data)
  values <- vector("list", length(expressions))
  values[borrowed] <- .subset(data, labels[borrowed])
  for (i in seq_along(expressions)[!borrowed]) {
    if (is.null(expressions[[i]])) {
      next
    }
    if (!symbols[i]) {
      labels[i] <- deparse1(expressions[[i]], backtick = TRUE)
    }
    values[i] <- list(evaluate_in_data(expressions[[i]], data, env, backticked(labels[i])))
  }
  names(values) <- labels
  list(values = values, borrowed = borrowed)
}

evaluate_in_data <- function(expression, data, env, label) {
  if (is.null(expression)) {
    return(NULL)
  }
  if (inherits(data, "sgd_spill")) {
    return(evaluate_in_spill(expression, data, env, label))
  }
  # bit64's arithmetic would round `x * 0.5`, and most functions would read the raw bits.
  for (name in all.vars(expression)) {
    if (inherits(.subset2(data, name), "integer64")) {
      data <- as.list(data)
      data[[name]] <- plain_numbers(data[[name]])
    }
  }
  check_crossings(expression, data, env)
  quick <- if (is.call(expression)) quick_function(expression, data, env)
  if (!is.null(quick)) {
    expression[[1]] <- quick
  }
  in_context(eval(expression, data, env), "formula", c("Can't evaluate ", label))
}

# A character vector as codes, with the levels in their order of appearance.
as_codes <- function(x) {
  encoded <- rust_encode(x)
  codes <- encoded$codes
  encoded$codes <- NULL
  levels <- .subset(x, encoded$firsts)
  if (anyNA(levels)) {
    codes[codes == which(is.na(levels))] <- NA_integer_
  }
  attributes(codes) <- list(levels = unname(levels), class = "factor")
  codes
}

# Numbers without their class, as doubles.
plain_numbers <- function(x) {
  if (!inherits(x, "integer64")) {
    return(if (is.matrix(x)) matrix(as.double(unclass(x)), nrow(x)) else as.double(unclass(x)))
  }
  design <- core_design(matrix_frame(list(x = x), NROW(x)), matrix_blueprint(x, FALSE))
  values <- design_times(design, diag(NCOL(x)), sgd_control(progress = FALSE))
  # bit64 marks a missing value by the least integer.
  values[values == -2^63] <- NA
  `dim<-`(values, dim(x))
}

# The positions of the variables that are not bare numbers. A loop takes a third of vapply()'s time.
special_variables <- function(variables) {
  is_special <- logical(length(variables))
  for (i in seq_along(variables)) {
    is_special[i] <- !is.null(attributes(variables[[i]])) || !is.numeric(variables[[i]])
  }
  seq_along(variables)[is_special]
}

# What `describe` says of each variable, which for bare numbers is "numeric".
described_variables <- function(variables, describe) {
  found <- `names<-`(rep.int("numeric", length(variables)), names(variables))
  for (i in special_variables(variables)) {
    found[[i]] <- describe(variables[[i]])
  }
  found
}

# What has to agree between the fitted rows and new ones.
variable_kind <- function(x) {
  if (is.factor(x) || is.character(x)) {
    return("a factor")
  }
  if (NCOL(x) > 1) {
    return(paste("a matrix of", NCOL(x), "columns"))
  }
  if (is.logical(x)) {
    return("logical")
  }
  if (inherits(x, "difftime")) {
    return(paste("a time difference in", units(x)))
  }
  if (inherits(x, "Date")) {
    "a date"
  } else if (inherits(x, "POSIXct")) {
    "a date-time"
  } else {
    "numeric"
  }
}

check_variables <- function(variables, count) {
  for (i in seq_along(variables)) {
    x <- variables[[i]]
    is_usable <- is.double(x) || is.logical(x) || is.character(x) || typeof(x) == "integer"
    if ((!is_usable || length(x) != count || count == 0) && nzchar(names(variables)[i])) {
      check_variable(x, backticked(names(variables)[i]), is_usable, count)
    }
  }
}

check_variable <- function(x, name, is_usable, count) {
  if (is.function(x)) {
    abort("formula", name, " is not a column of the data; only a function has that name.")
  }
  if (!is_usable || length(dim(x)) > 2 || (is.character(x) && NCOL(x) > 1) || NCOL(x) == 0) {
    abort(
      "data",
      name,
      " must be a numeric vector or matrix, a logical, a factor, text or a date, ",
      "not ",
      described(x),
      "."
    )
  }
  if (NROW(x) != count) {
    abort("data", name, " has ", counted(NROW(x)), " rows, but should have ", counted(count), ".")
  }
}

# The form in which Rust reads a variable.
readable <- function(x) {
  # SPSS files declare missing values of their own, which only is.na() knows.
  if (inherits(x, "haven_labelled_spss")) {
    x <- replace(as.vector(unclass(x)), is.na(x), NA)
  }
  if (is.character(x)) as_codes(x) else x
}
