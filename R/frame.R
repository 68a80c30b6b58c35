# A frame is a model frame without the copying: the variables at full length, and the numbers of
# the rows in use.
#
#   variables    named list: the formula's, then "(weights)" and "(offset)" where given
#   count        their common length
#   rows         the rows in use, or NULL for all
#   response     the position of the response in `variables`, or 0
#   offsets      the positions of the offsets
#   row_names    as a data frame stores them, or NULL for numbers
#   na.action    as in a model frame
#   trimmed      only where the variables are in files: whether their pages are given back
#   skipped      only for a part of a table: the rows before it

as_table <- function(data, name) {
  if (is.data.frame(data) || (is.list(data) && !is.object(data))) {
    return(data)
  }
  if (is.environment(data) && !is.object(data)) {
    return(as.list(data))
  }
  if (inherits(data, c("table", "mts"))) {
    return(as.data.frame(data))
  }
  advice <- if (is.matrix(data) && name == "data") " (for a matrix, use `sgd_xy()`)"
  refuse_argument(name, paste0("a data frame", advice), data)
}

# `extras` are the expressions of the weights and the offset.
formula_frame <- function(terms, expressions, data, extras) {
  env <- environment(terms)
  evaluated <- evaluate_variables(expressions, data, env)
  variables <- evaluated$values
  for (name in names(extras)) {
    value <- evaluate_in_data(extras[[name]], data, env, backticked(name))
    if (!is.null(value)) variables[[paste0("(", name, ")")]] <- value
  }
  # Like glm(), fit variables from outside the data even if it has another number of rows.
  by_data <- is.data.frame(data) && (any(evaluated$borrowed) || attr(terms, "response") == 0)
  count <- if (by_data) {
    .row_names_info(data, 2L)
  } else if (length(variables)) {
    NROW(variables[[1]])
  }
  frame <- matrix_frame(variables, count %||% 0L)
  frame$response <- attr(terms, "response")
  frame$offsets <- c(attr(terms, "offset"), frame$offsets)
  frame$borrowed <- which(evaluated$borrowed)
  if (inherits(data, "sgd_spill")) {
    frame$trimmed <- if (frame$count > spill_chunk_rows) attr(data, "trim")
    frame$skipped <- attr(data, "whole")$skipped
  }
  if (is.data.frame(data) && .row_names_info(data, 2L) == frame$count) {
    if (.row_names_info(data) > 0) frame$row_names <- attr(data, "row.names")
  } else if (frame$response > 0) {
    frame$row_names <- rownames(variables[[1]]) %||% names(variables[[1]])
  }
  frame
}

# Only the first variable of a matrix's frame may be sparse.
matrix_frame <- function(variables, count, holds_sparse = FALSE) {
  if (count > .Machine$integer.max) {
    abort("size", "There are ", counted(count), " rows; the limit is 2,147,483,647.")
  }
  check_variables(if (holds_sparse) variables[-1] else variables, count)
  list(
    variables = variables,
    count = count,
    rows = NULL,
    response = 0L,
    offsets = which(names(variables) == "(offset)")
  )
}

check_numeric_column <- function(x, name) {
  if (is.factor(x) || NCOL(x) != 1) {
    abort("data", name, " must be one numeric column, not ", described(x), ".")
  }
  x
}

frame_weights <- function(frame) {
  weights <- frame$variables[["(weights)"]]
  if (!is.null(weights)) check_numeric_column(weights, "`weights`")
}

frame_offsets <- function(frame) {
  lapply(frame$offsets, function(i) {
    check_numeric_column(frame$variables[[i]], variable_label(frame, i))
  })
}

total_offset <- function(frame) Reduce(`+`, lapply(frame_offsets(frame), used_values, frame), 0)

variable_label <- function(frame, i) {
  backticked(sub("^\\((weights|offset)\\)$", "\\1", names(frame$variables)[i]))
}

row_count <- function(frame) if (is.null(frame$rows)) frame$count else length(frame$rows)

take_rows <- function(x, rows) {
  if (is.null(rows)) {
    x
  } else if (length(dim(x)) == 2) {
    x[rows, , drop = FALSE]
  } else {
    x[rows]
  }
}

used_rows <- function(x, frame) take_rows(x, frame$rows)

# A numeric variable in the rows in use, as plain doubles.
used_values <- function(x, frame) {
  values <- used_rows(plain_numbers(x), frame)
  if (NCOL(values) == 1) as.vector(values) else values
}

row_names <- function(frame) {
  rows <- frame$rows %||% seq_len(frame$count)
  names <- as.character(if (is.null(frame$row_names)) rows else frame$row_names[rows])
  if (isTRUE(frame$repeats)) make.unique(replace(names, is.na(names), "NA")) else names
}

# Names a row for a message, by its position among those in use.
row_label <- function(frame, position) {
  number <- frame$rows[position] %||% position
  name <- frame$row_names[number]
  paste0(
    "row ",
    sum(number, frame$skipped),
    if (!is.null(name) && name != number) paste0(" (", quoted(name), ")")
  )
}

as_model_frame <- function(frame, terms) {
  columns <- lapply(frame$variables[nzchar(names(frame$variables))], function(x) {
    used_rows(if (inherits(x, "integer64")) plain_numbers(x) else x, frame)
  })
  structure(
    columns,
    class = "data.frame",
    row.names = row_names(frame),
    terms = terms,
    na.action = frame$na.action
  )
}
