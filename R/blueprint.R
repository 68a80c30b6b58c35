# A blueprint fixes how variables become columns, for the fitted rows and for any new ones.
#
#   predictors      positions of the frame's variables that enter a term
#   kinds, levels   for each of them: its type, and its levels or NULL
#   contrasts       for each: a matrix, or NULL for treatment contrasts
#   part_*          for each variable of each term: the term, the predictor, and whether it is
#                   coded by all its indicators
#   column_names, assign, term_labels, intercept
#   rare_columns    how many columns are indicators, or their products, that are kept by cell
#   summed_cells    how many cells those and other contrasts are summed in
#   wide            whether the fit forms no matrix of columns by columns
#   lazy            whether a named method's steps may leave alone the columns that a row lacks

# Which variables enter which terms, before any row is read.
formula_parts <- function(terms) {
  pattern <- attr(terms, "factors")
  labels <- attr(terms, "term.labels")
  if (length(pattern) == 0) {
    pattern <- matrix(0L, 1, 0)
  }
  echoed <- pattern[1, ] > 0 & attr(terms, "order") == 1
  if (any(echoed)) {
    warn("formula", "The response is also on the right of the formula, where it is dropped.")
    pattern[1, echoed] <- 0L
  }
  count <- dim(pattern)[1]
  at <- which(c(pattern > 0)) - 1L
  variable <- at %% count + 1L
  predictors <- seq_len(count)[tabulate(variable, count) > 0]
  list(
    predictors = predictors,
    labels = dimnames(pattern)[[1]][predictors],
    term_labels = labels,
    part_term = at %/% count + 1L,
    part_variable = match(variable, predictors),
    part_full = pattern[at + 1L] == 2L,
    intercept = attr(terms, "intercept") == 1
  )
}

formula_blueprint <- function(parts, frame, contrasts) {
  variables <- frame$variables[parts$predictors]
  blueprint <- parts
  blueprint$kinds <- described_variables(variables, variable_kind)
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
  if (
    is.null(contrasts) &&
      all(blueprint$kinds == "numeric") &&
      !is.unsorted(parts$part_term, strictly = TRUE)
  ) {
    check_column_count(length(parts$part_term) + parts$intercept, "numeric variables")
    return(name_simple_columns(blueprint))
  }
  codings <- choose_contrasts(variables[categorical], blueprint$levels[categorical], contrasts)
  blueprint <- with_checked_size(blueprint, variables, categorical, codings, row_count(frame))
  by_indicators <- is_by_indicators(codings, blueprint$levels[categorical])
  for (k in seq_along(categorical)) {
    at <- categorical[k]
    levels <- blueprint$levels[[at]]
    if (!by_indicators[k]) {
      blueprint$contrasts[[at]] <- contrast_matrix(codings[[k]], levels, names(codings)[k])
    } else if (
      codings[[k]] == "contr.SAS" && !all(blueprint$part_full[parts$part_variable == at])
    ) {
      blueprint$levels[[at]] <- c(levels[length(levels)], levels[-length(levels)])
    }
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
  check_column_count(NCOL(x) + intercept, "`x`", "any fit", max_wide_columns)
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
  levels <- if (all(frame$present[[i]])) levels(x) else levels(x)[frame$present[[i]]]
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
  is_identifier <- length(levels) > max_columns && length(levels) >= row_count(frame)
  if (i %in% frame$text && !is_identifier) collated(levels) else levels
}

# As sort(). Most codes collate in the order of their bytes, which is far quicker to find.
collated <- function(text) {
  by_bytes <- sort(enc2utf8(text), method = "radix")
  if (is.unsorted(by_bytes)) sort(text) else by_bytes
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
    } else if (is.null(matrix) || (!is.null(levels) && blueprint$part_full[part])) {
      levels
    } else {
      dimnames(matrix)[[2]] %||% as.character(seq_len(ncol(matrix)))
    }
    has_baseline <- is.null(matrix) && !blueprint$part_full[part]
    # model.matrix() too gives its names in the native encoding.
    names[[part]] <- rust_prefixed(enc2native(names[[part]]), enc2native(suffixes), has_baseline)
  }
  later <- duplicated.default(blueprint$part_term)
  for (part in which(later)) {
    names[[part]] <- c(outer(names[[part - 1]], names[[part]], paste, sep = ":"))
  }
  last <- !c(later[-1], FALSE)[seq_along(later)]
  intercept <- blueprint$intercept
  blueprint$column_names <- c(character(), if (intercept) "(Intercept)", unlist(names[last]))
  blueprint$assign <- c(if (intercept) 0L, rep(blueprint$part_term[last], lengths(names[last])))
  blueprint
}

level_numbers <- function(found, levels) {
  if (identical(found, levels)) seq_along(levels) else match(found, levels, 0L)
}

# The design, as Rust reads it.
core_design <- function(frame, blueprint) {
  variables <- frame$variables[blueprint$predictors]
  levels <- lengths(blueprint$levels)
  level_of_code <- vector("list", length(variables))
  for (k in which(levels > 0)) {
    x <- variables[[k]]
    level_of_code[[k]] <- if (is.logical(x)) {
      1:2
    } else {
      level_numbers(levels(x), blueprint$levels[[k]])
    }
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
    wide = blueprint$wide,
    lazy = blueprint$lazy,
    count = frame$count,
    rows = frame$rows
  )
}

# The design of the terms numbered `kept`, coded as they are in the whole model.
partial_design <- function(frame, blueprint, kept, intercept = FALSE) {
  design <- core_design(frame, blueprint)
  design$intercept <- intercept
  design$wide <- is_wide(design) && sum(blueprint$assign %in% kept) > least_rare_columns
  if (is.null(blueprint$labels)) {
    design$variables[[1]] <- take_columns(design$variables[[1]], kept)
    return(design)
  }
  parts <- c("part_term", "part_variable", "part_full")
  design[parts] <- lapply(design[parts], `[`, design$part_term %in% kept)
  design
}

take_columns <- function(x, columns) if (length(dim(x)) == 2) x[, columns, drop = FALSE] else x
