# Contrasts, chosen as model.matrix() chooses them.

indicator_codings <- c("contr.treatment", "contr.SAS")
# Beyond these contr.poly() fails, and so an ordered factor is coded as any other.
most_polynomial_levels <- 95
contrasts_advice <- " A larger factor needs treatment contrasts."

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
    } else if (length(levels[[k]]) > max_columns && is.function(coding)) {
      large_factor_coding(coding, levels[[k]], name)
    } else {
      completed_contrasts(coding, levels[[k]], name)
    }
    if (identical(codings[[k]], "contr.poly") && length(levels[[k]]) > most_polynomial_levels) {
      codings[[k]] <- "contr.treatment"
    }
  }
  codings
}

# A function's matrix would have the square of the levels for its size.
large_factor_coding <- function(coding, levels, name) {
  known <- Filter(function(usual) identical(coding, get(usual)), indicator_codings)
  if (length(known) == 0) {
    check_column_count(length(levels), backticked(name), "contrasts", advice = contrasts_advice)
  }
  known
}

# Whether each coding gives a factor's columns as the indicators of all levels but one.
is_by_indicators <- function(codings, levels) {
  is_named <- function(name) vapply(codings, identical, NA, name)
  is_named("contr.treatment") | (is_named("contr.SAS") & lengths(levels) > least_rare_columns)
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

contrast_matrix <- function(coding, levels, name) {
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
