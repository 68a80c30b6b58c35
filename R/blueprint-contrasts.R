# Contrasts, chosen as model.matrix() chooses them.

# For each factor, the name of a contrast function, or a matrix.
choose_contrasts <- function(factors, levels, given) {
  if (!is.null(given)) {
    check_contrasts_argument(given, names(factors))
  }
  defaults <- as.character(getOption("contrasts"))
  codings <- vector("list", length(factors))
  names(codings) <- names(factors)
  for (k in seq_along(factors)) {
    name <- names(factors)[k]
    coding <- given[[name]]
    codings[[k]] <- if (is.null(coding)) {
      own_contrasts(factors[[k]], levels[[k]], name) %||% defaults[1 + is.ordered(factors[[k]])]
    } else if (is.character(coding)) {
      coding
    } else {
      completed_contrasts(coding, levels[[k]], name)
    }
  }
  codings
}

check_contrasts_argument <- function(given, factor_names) {
  if (!is.list(given) || (length(given) > 0 && is.null(names(given)))) {
    refuse_argument("contrasts", "a named list", given)
  }
  strangers <- setdiff(names(given), factor_names)
  if (length(strangers) > 0) {
    warn(
      "contrasts",
      "`contrasts` is ignored for ",
      listed(backticked(strangers)),
      ": the model has no such factor."
    )
  }
}

own_contrasts <- function(x, levels, name) {
  own <- attr(x, "contrasts")
  if (is.null(own) || is.logical(x) || length(levels) == nlevels(x)) {
    return(own)
  }
  warn(
    "contrasts",
    "The contrasts of ",
    backticked(name),
    " are dropped, as the rows used lack some of its levels."
  )
  NULL
}

in_contrasts_of <- function(name, expr) {
  in_context(expr, "argument", c("Can't use the `contrasts` of ", backticked(name)))
}

# A matrix keeps its columns; what a function or a vector gives is filled up to a full set.
completed_contrasts <- function(coding, levels, name) {
  stand_in <- structure(integer(), levels = levels, class = "factor")
  count <- if (is.matrix(coding)) ncol(coding) else length(levels) - 1
  attr(in_contrasts_of(name, `contrasts<-`(stand_in, count, coding)), "contrasts")
}

contrast_count <- function(coding, levels) if (is.character(coding)) levels - 1 else ncol(coding)

# NULL for treatment contrasts, whose matrix would be large and say nothing.
contrast_matrix <- function(coding, levels, name) {
  if (identical(coding, "contr.treatment")) {
    return(NULL)
  }
  matrix <- in_contrasts_of(name, {
    if (is.character(coding)) {
      coding <- get(coding, asNamespace("stats"), mode = "function")(levels, contrasts = TRUE)
    }
    as.matrix(coding)
  })
  storage.mode(matrix) <- "double"
  if (nrow(matrix) != length(levels) || ncol(matrix) == 0 || !all(is.finite(matrix))) {
    abort(
      "argument",
      "The `contrasts` of ",
      backticked(name),
      " must be finite, with a row for each ",
      "of its ",
      length(levels),
      " levels."
    )
  }
  matrix
}
