# The node attributes that a term names, and the levels of them that it chooses.

# A named list of vectors. `attr` is names, a one-sided formula, or a value for each node.
node_attributes <- function(attr, written, graph) {
  label <- function(code) gsub(" ", "", deparse1(code), fixed = TRUE)
  columns <- if (inherits(attr, "formula") && length(attr) == 2) {
    `names<-`(list(eval(attr[[2]], graph$nodes, environment(attr))), label(attr[[2]]))
  } else if (is.character(attr) && length(attr) > 0 && all(attr %in% names(graph$nodes))) {
    graph$nodes[attr]
  } else if (is.atomic(attr) && NROW(attr) == graph$size) {
    `names<-`(list(attr), if (is.language(written)) label(written) else "values")
  } else if (is.character(attr) && length(attr) > 0) {
    known <- if (length(graph$nodes) > 0) listed(quoted(names(graph$nodes)), 20) else "none"
    stop(
      "the nodes have no attribute ",
      quoted(setdiff(attr, names(graph$nodes))[1]),
      c(". They have ", known, ". Others can be given in `nodes`.")
    )
  } else {
    stop("an attribute must be a name, a one-sided formula, or a value for each node.")
  }
  Map(check_node_values, columns, quoted(names(columns)), graph$size)
  columns
}

check_node_values <- function(values, name, size) {
  if (!is.atomic(values) || NROW(values) != size) {
    stop("the attribute ", name, " must have one value for each node.")
  }
  if (anyNA(values)) {
    stop(
      "the attribute ",
      name,
      " is missing for node ",
      (which(is.na(values))[1] - 1) %% size + 1,
      "."
    )
  }
}

# A named list of numeric vectors, with one for each column of a matrix.
node_numbers <- function(columns) {
  split_up <- function(values, name) {
    if (!(is.numeric(values) || is.logical(values)) || !all(is.finite(values))) {
      stop("the attribute ", quoted(name), " must hold finite numbers.")
    }
    if (NCOL(values) > 1) {
      name <- paste(name, colnames(values) %||% seq_len(ncol(values)), sep = ".")
    }
    `names<-`(split(as.double(values), col(as.matrix(values))), name)
  }
  do.call(c, unname(Map(split_up, columns, names(columns))))
}

# Each node's position among the chosen levels, counted from 0, or -1.
node_groups <- function(columns, levels) {
  if (any(vapply(columns, NCOL, 1L) > 1)) {
    stop("an attribute of groups must have one value for each node.")
  }
  values <- if (length(columns) == 1) {
    columns[[1]]
  } else {
    do.call(paste, c(unname(columns), sep = "."))
  }
  chosen <- chosen_levels(sort(unique(values)), levels)
  list(
    name = paste(names(columns), collapse = "."),
    levels = as.character(chosen),
    codes = match(values, chosen, nomatch = 0L) - 1L
  )
}

# Numbers and logicals index the sorted levels. Strings, and anything in `I()`, are levels.
chosen_levels <- function(all, levels) {
  at <- if (is.null(levels)) {
    seq_along(all)
  } else if (is.character(levels) || is.factor(levels) || inherits(levels, "AsIs")) {
    match(as.character(levels), as.character(all))
  } else if (is.numeric(levels) || is.logical(levels)) {
    seq_along(all)[levels]
  } else {
    stop("`levels` must be positions, logicals or the levels themselves.")
  }
  if (length(at) == 0 || anyNA(at) || anyDuplicated(at)) {
    stop(
      "`levels` must choose one or more of the levels, once each: ",
      listed(quoted(all), 20),
      ". Numbers are positions, unless they are put in `I()`."
    )
  }
  all[at]
}
