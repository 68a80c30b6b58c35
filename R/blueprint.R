# A blueprint fixes how variables become columns, for the fitted rows and for any new ones.
#
#   predictors      positions of the frame's variables that enter a term
#   kinds, levels   for each of them: its type, and its levels or NULL
#   contrasts       for each: a matrix, or NULL for treatment contrasts
#   part_*          for each variable of each term: the term, the predictor, and whether it is
#                   coded by all its indicators
#   column_names, assign, term_labels, intercept

max_columns <- 10000
max_wide_columns <- 1e7
max_cells <- 1e6
max_summed_cells <- 20000

# Which variables enter which terms, before any row is read.
formula_parts <- function(terms) {
  pattern <- attr(terms, "factors")
  labels <- attr(terms, "term.labels")
  if (length(pattern) == 0) {
    pattern <- matrix(0L, 1, 0)
  }
  echoed <- which(pattern[1, ] > 0 & attr(terms, "order") == 1)
  if (length(echoed) > 0) {
    warn("formula", "The response is also on the right of the formula, where it is dropped.")
    pattern[1, echoed] <- 0L
  }
  at <- which(pattern > 0) - 1L
  variable <- at %% nrow(pattern) + 1L
  predictors <- which(tabulate(variable, nrow(pattern)) > 0)
  list(
    predictors = predictors,
    labels = rownames(pattern)[predictors],
    term_labels = labels,
    part_term = at %/% nrow(pattern) + 1L,
    part_variable = match(variable, predictors),
    part_full = pattern[at + 1L] == 2L,
    intercept = attr(terms, "intercept") == 1
  )
}

formula_blueprint <- function(parts, frame, contrasts) {
  variables <- frame$variables[parts$predictors]
  blueprint <- parts
  blueprint$kinds <- vapply(variables, variable_kind, "")
  blueprint$levels <- blueprint$contrasts <- vector("list", length(variables))
  categorical <- which(blueprint$kinds %in% c("a factor", "logical"))
  for (k in categorical) {
    blueprint$levels[[k]] <- used_levels(frame, parts$predictors[k])
  }
  if (!parts$intercept) {
    # Without an intercept, the first factor takes its place.
    first <- which(parts$part_variable %in% categorical)[1]
    if (!is.na(first)) blueprint$part_full[first] <- TRUE
  }
  if (is.null(contrasts) && all(blueprint$kinds == "numeric") && !anyDuplicated(parts$part_term)) {
    check_column_count(length(parts$part_term) + parts$intercept, "numeric variables")
    return(name_simple_columns(blueprint))
  }
  codings <- choose_contrasts(variables[categorical], blueprint$levels[categorical], contrasts)
  check_size(blueprint, variables, categorical, codings)
  for (k in seq_along(categorical)) {
    at <- categorical[k]
    matrix <- contrast_matrix(codings[[k]], blueprint$levels[[at]], names(codings)[k])
    blueprint$contrasts[at] <- list(matrix)
  }
  if (length(codings) > 0) {
    blueprint$codings <- codings
  }
  name_columns(blueprint, variables)
}

matrix_names <- function(x) {
  names <- colnames(x) %||% character(NCOL(x))
  blank <- is.na(names) | !nzchar(names)
  replace(names, blank, paste0("x", which(blank)))
}

# Each column of a matrix is a term.
matrix_blueprint <- function(x, intercept) {
  check_column_count(NCOL(x) + intercept, "`x`", max_wide_columns)
  names <- matrix_names(x)
  list(
    predictors = 1L,
    kinds = "numeric",
    levels = list(NULL),
    contrasts = list(NULL),
    part_term = 1L,
    part_variable = 1L,
    part_full = FALSE,
    intercept = intercept,
    column_names = c(if (intercept) "(Intercept)", names),
    term_labels = names,
    assign = c(if (intercept) 0L, seq_along(names)),
    has_names = !is.null(colnames(x))
  )
}

used_levels <- function(frame, i) {
  x <- frame$variables[[i]]
  if (is.logical(x)) {
    return(c("FALSE", "TRUE"))
  }
  levels <- levels(x)[frame$present[[i]]]
  if (i %in% frame$text) {
    levels <- unique(levels)
  }
  if (length(levels) < 2) {
    abort(
      "data",
      "The factor ",
      variable_label(frame, i),
      " has only one level in the rows used, ",
      quoted(levels),
      ". Remove it from the formula."
    )
  }
  # Sorting an identifier's million levels would only delay the refusal.
  if (i %in% frame$text && length(levels) <= max_summed_cells) sort(levels) else levels
}

check_column_count <- function(columns, widest, limit = max_columns) {
  if (columns > limit) {
    abort(
      "size",
      "The model has ",
      counted(columns),
      " columns, most of them from ",
      widest,
      "; the limit is ",
      counted(limit),
      "."
    )
  }
}

# Refuses a model that would not fit in memory, before anything of its size is made.
check_size <- function(blueprint, variables, categorical, codings) {
  if (length(variables) == 0) {
    return()
  }
  levels <- pmax(lengths(blueprint$levels), 1)
  widths <- vapply(variables, NCOL, 0)
  coded <- widths
  coded[categorical] <- as.double(Map(contrast_count, codings, levels[categorical]))
  at <- blueprint$part_variable
  by_term <- function(values) vapply(split(values, blueprint$part_term), prod, 0)
  label <- function(sizes) {
    backticked(blueprint$term_labels[as.integer(names(which.max(sizes)))])
  }
  columns <- by_term(ifelse(blueprint$part_full & at %in% categorical, levels[at], coded[at]))
  check_column_count(sum(columns) + blueprint$intercept, label(columns))
  cells <- by_term(levels[at] * widths[at])
  summed <- cells[cells <= 64 * columns]
  if (max(cells) > max_cells || sum(summed) > max_summed_cells) {
    abort(
      "size",
      "The model's factors cross into ",
      counted(sum(cells)),
      " cells, most of them in ",
      label(cells),
      "; the limit is ",
      counted(max_summed_cells),
      "."
    )
  }
}

# Where each term is one numeric column.
name_simple_columns <- function(blueprint) {
  intercept <- blueprint$intercept
  blueprint$column_names <- c(
    if (intercept) "(Intercept)",
    blueprint$term_labels[blueprint$part_term]
  )
  blueprint$assign <- c(if (intercept) 0L, blueprint$part_term)
  blueprint
}

name_columns <- function(blueprint, variables) {
  names <- as.list(blueprint$labels[blueprint$part_variable])
  for (part in which(blueprint$kinds[blueprint$part_variable] != "numeric")) {
    k <- blueprint$part_variable[part]
    levels <- blueprint$levels[[k]]
    matrix <- if (is.null(levels)) variables[[k]] else blueprint$contrasts[[k]]
    suffixes <- if (is.null(levels) && NCOL(matrix) == 1) {
      ""
    } else if (!is.null(levels) && blueprint$part_full[part]) {
      levels
    } else if (is.null(matrix)) {
      levels[-1]
    } else {
      colnames(matrix) %||% seq_len(ncol(matrix))
    }
    names[[part]] <- paste0(names[[part]], suffixes)
  }
  later <- duplicated(blueprint$part_term)
  for (part in which(later)) {
    names[[part]] <- c(outer(names[[part - 1]], names[[part]], paste, sep = ":"))
  }
  last <- !c(later[-1], FALSE)[seq_along(later)]
  intercept <- blueprint$intercept
  blueprint$column_names <- c(character(), if (intercept) "(Intercept)", unlist(names[last]))
  blueprint$assign <- c(if (intercept) 0L, rep(blueprint$part_term[last], lengths(names[last])))
  blueprint
}

# The design, as Rust reads it.
core_design <- function(frame, blueprint) {
  variables <- frame$variables[blueprint$predictors]
  levels <- lengths(blueprint$levels)
  level_of_code <- vector("list", length(variables))
  for (k in which(levels > 0)) {
    x <- variables[[k]]
    level_of_code[[k]] <- if (is.logical(x)) 1:2 else match(levels(x), blueprint$levels[[k]], 0L)
  }
  list(
    variables = variables,
    levels = levels,
    level_of_code = level_of_code,
    contrasts = blueprint$contrasts,
    part_term = blueprint$part_term,
    part_variable = blueprint$part_variable,
    part_full = blueprint$part_full,
    intercept = blueprint$intercept,
    count = frame$count,
    rows = frame$rows
  )
}

# The design of the terms numbered `kept`, coded as they are in the whole model.
partial_design <- function(frame, blueprint, kept, intercept = FALSE) {
  design <- core_design(frame, blueprint)
  design$intercept <- intercept
  if (is.null(blueprint$labels)) {
    design$variables[[1]] <- take_columns(design$variables[[1]], kept)
    return(design)
  }
  parts <- c("part_term", "part_variable", "part_full")
  design[parts] <- lapply(design[parts], `[`, design$part_term %in% kept)
  design
}

take_columns <- function(x, columns) if (length(dim(x)) == 2) x[, columns, drop = FALSE] else x
