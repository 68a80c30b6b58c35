# A formula's terms on columns that are in files. What can be is computed a chunk at a time, into a
# file of its own; the rest on whole columns. Either way it means what it would in a data frame.

most_whole_rows <- 1e8

elementwise_functions <- c(
  "(",
  "+",
  "-",
  "*",
  "/",
  "^",
  "%%",
  "%/%",
  "<",
  "<=",
  ">",
  ">=",
  "==",
  "!=",
  "!",
  "&",
  "|",
  "xor",
  "I",
  "offset",
  "cbind",
  "ifelse",
  "is.na",
  "pmin",
  "pmax",
  "abs",
  "sign",
  "sqrt",
  "exp",
  "expm1",
  "log",
  "log1p",
  "log2",
  "log10",
  "floor",
  "ceiling",
  "round",
  "trunc",
  "sin",
  "cos",
  "tan",
  "asinh",
  "tanh",
  "plogis",
  "qlogis",
  "as.numeric",
  "as.double",
  "as.integer",
  "as.logical",
  "as.character",
  "nchar",
  "substr",
  "tolower",
  "toupper",
  "startsWith"
)

evaluate_in_spill <- function(expression, table, env, label) {
  count <- nrow(table)
  if (is.symbol(expression) && as.character(expression) %in% names(table)) {
    return(.subset2(table, as.character(expression)))
  }
  on_rows <- function(expression, rows) {
    evaluate_in_data(expression, spill_rows(table, expression, rows), env, label)
  }
  if (count <= spill_chunk_rows || is_constant(expression, table)) {
    return(on_rows(expression, NULL))
  }
  scope <- list(
    table = table,
    env = env,
    label = label,
    on_rows = on_rows,
    chunks = spill_chunks(count)
  )
  piece <- piece_function(expression, scope)
  if (is.null(piece)) {
    if (count > most_whole_rows) {
      abort(
        "size",
        label,
        " may look across rows, so it needs whole columns in memory, for which the limit is ",
        counted(most_whole_rows),
        " rows. Make it a column of the source."
      )
    }
    return(on_rows(expression, NULL))
  }
  spill <- new_spill(label, count)
  on.exit(spill$discard())
  for (rows in scope$chunks) {
    spill$add(label, piece(rows))
  }
  .subset2(spill$finish(attr(table, "trim")), 1)
}

# The columns that `expression` names, on some rows or on all, with text as text.
spill_rows <- function(table, expression, rows) {
  names <- intersect(all.vars(expression), names(table))
  columns <- lapply(.subset(table, names), take_rows, rows)
  text <- intersect(names, attr(table, "text"))
  replace(columns, text, lapply(columns[text], as.character))
}

is_constant <- function(expression, table) !any(all.vars(expression) %in% names(table))

# The name of the function called, if that is R's own of that name; else "".
standard_name <- function(expression, env) {
  head <- if (is.call(expression)) expression[[1]]
  is_qualified <- is.call(head) && identical(head[[1]], quote(`::`))
  if (!is.symbol(head) && !is_qualified) {
    return("")
  }
  name <- as.character(if (is_qualified) head[[3]] else head)
  found <- if (is_qualified) {
    tryCatch(eval(head), error = function(error) NULL)
  } else {
    get0(name, env, mode = "function")
  }
  own <- get0(name, asNamespace(if (name %in% c("ns", "bs")) "splines" else "stats"))
  if (is.function(found) && identical(found, own)) name else ""
}

# The arguments that, once given, leave a function nothing to learn from the rows.
learnt_arguments <- list(
  poly = "coefs",
  ns = c("knots", "Boundary.knots"),
  bs = c("knots", "Boundary.knots"),
  scale = c("center", "scale")
)

# Whether each row's value depends on that row alone.
is_rowwise <- function(expression, scope) {
  value_of <- function(expression) evaluate_in_data(expression, list(), scope$env, scope$label)
  if (is_constant(expression, scope$table)) {
    # A call of a random generator would give another value for each chunk.
    functions <- setdiff(all.names(expression), all.vars(expression))
    return(!any(grepl("^(r[a-z]+|sample.*)$", functions)) && length(value_of(expression)) == 1)
  }
  if (is.symbol(expression)) {
    # A difference of times takes its units from the smallest one.
    return(!inherits(.subset2(scope$table, as.character(expression)), c("POSIXt", "difftime")))
  }
  name <- standard_name(expression, scope$env)
  if (name %in% elementwise_functions) {
    return(all(vapply(as.list(expression)[-1], is_rowwise, NA, scope)))
  }
  if (!name %in% c("%in%", names(learnt_arguments)) || !has_one_variable(expression, scope)) {
    return(FALSE)
  }
  is_given <- function(argument) {
    !is.null(expression[[argument]]) && !isTRUE(value_of(expression[[argument]]))
  }
  all(vapply(learnt_arguments[[name]], is_given, NA)) || isTRUE(value_of(expression[["raw"]]))
}

# Whether a term means the same on one batch of rows as on another.
is_stable_term <- function(expression, scope) {
  name <- standard_name(expression, scope$env)
  if (is.symbol(expression) && !is_constant(expression, scope$table)) {
    return(TRUE)
  }
  switch(
    name,
    factor = ,
    as.factor = ,
    ordered = has_one_variable(expression, scope) &&
      (is.null(expression$labels) || !is.null(expression$levels)),
    relevel = is_stable_term(expression[[2]], scope),
    cut = has_one_variable(expression, scope) &&
      length(eval(match.call(cut.default, expression)$breaks, scope$env)) > 1,
    is_rowwise(expression, scope)
  )
}

# Whether the first argument is rowwise, and no other names a column.
has_one_variable <- function(expression, scope) {
  arguments <- as.list(expression)[-1]
  c(names(arguments), "")[1] %in%
    c("", "x") &&
    is_rowwise(arguments[[1]], scope) &&
    all(vapply(arguments[-1], is_constant, NA, scope$table))
}

# A function that gives the term's values on some rows, or NULL if it needs them all.
piece_function <- function(expression, scope) {
  if (!is_rowwise(expression, scope)) {
    name <- standard_name(expression, scope$env)
    if (
      !name %in% c("factor", "as.factor", "ordered", names(learnt_arguments)) ||
        !has_one_variable(expression, scope)
    ) {
      return(NULL)
    }
    if (!name %in% names(learnt_arguments)) {
      return(factor_pieces(expression, scope))
    }
    x <- evaluate_in_spill(expression[[2]], scope$table, scope$env, scope$label)
    learn <- switch(name, scale = learn_scale, poly = learn_polynomials, learn_knots)
    learnt <- if (is.numeric(x) && is.null(dim(x))) learn(x, expression, scope)
    if (is.null(learnt)) {
      return(NULL)
    }
    expression[names(learnt)] <- learnt
  }
  function(rows) scope$on_rows(expression, rows)
}

# A factor depends only on which values there are.
factor_pieces <- function(expression, scope) {
  values_on <- function(rows) scope$on_rows(expression[[2]], rows)
  distinct <- unique(do.call(c, lapply(scope$chunks, function(rows) unique(values_on(rows)))))
  coded <- evaluate_in_data(
    `[[<-`(expression, 2, call("quote", distinct)),
    list(),
    scope$env,
    scope$label
  )
  function(rows) coded[match(values_on(rows), distinct)]
}

sum_over_chunks <- function(x, scope, sums) {
  Reduce(`+`, lapply(scope$chunks, function(rows) sums(as.double(x[rows]))))
}

learn_scale <- function(x, expression, scope) {
  if (length(expression) == 2) {
    sums <- sum_over_chunks(x, scope, function(x) c(sum(!is.na(x)), sum(x, na.rm = TRUE)))
    centre <- sums[2] / sums[1]
    squares <- sum_over_chunks(x, scope, function(x) sum((x - centre)^2, na.rm = TRUE))
    list(center = centre, scale = sqrt(squares / max(sums[1] - 1, 1)))
  }
}

# The three-term recurrence of the orthogonal polynomials, a degree for each pass.
learn_polynomials <- function(x, expression, scope) {
  degree <- if (length(expression) == 3 && c(names(expression)[3], "")[1] %in% c("", "degree")) {
    eval(expression[[3]], scope$env)
  }
  if (
    !is_number(degree) ||
      degree < 1 ||
      degree > 30 ||
      anyNA(x) ||
      length(unique(x[seq(1, length(x), length.out = 1e5)])) <= degree
  ) {
    return(NULL)
  }
  centre <- sum_over_chunks(x, scope, sum) / length(x)
  alpha <- numeric()
  norms <- 1
  for (k in 0:degree) {
    sums <- sum_over_chunks(x, scope, function(x) {
      before <- 0
      now <- rep(1, length(x))
      for (i in seq_len(k)) {
        following <- (x - alpha[i]) * now - norms[i + 1] / norms[i] * before
        before <- now
        now <- following
      }
      c(sum(now^2), sum((x - centre) * now^2))
    })
    norms <- c(norms, sums[1])
    alpha <- c(alpha, centre + sums[2] / sums[1])
  }
  list(coefs = list(alpha = alpha[seq_len(degree)], norm2 = norms))
}

# Quantiles take one copy of the column, where the basis would take many.
learn_knots <- function(x, expression, scope) {
  call <- match.call(eval(expression[[1]], scope$env), expression)
  if (!is.null(call$Boundary.knots)) {
    return(NULL)
  }
  ends <- as.double(c(min(x, na.rm = TRUE), max(x, na.rm = TRUE)))
  if (!is.null(call$knots)) {
    return(list(Boundary.knots = ends))
  }
  count <- length(attr(
    scope$on_rows(`[[<-`(expression, 2, seq(0, 1, length.out = 1000)), 1),
    "knots"
  ))
  knots <- quantile(x, seq_len(count) / (count + 1), na.rm = TRUE, names = FALSE)
  # Versions of R differ in what they do with a knot on the boundary.
  if (!any(knots %in% ends)) list(knots = knots, Boundary.knots = ends)
}
