# A fit to a source keeps none of its rows. It reads them again when it needs them.

# Beyond this many values, a spill's space is worth a collection to give back at once.
large_spill_values <- 1e7

# The table of the columns that a formula and the `masked` arguments use, and the formula's terms.
read_for_formula <- function(source, terms_of, masked, family, control) {
  terms <- NULL
  choose <- function(names) {
    terms <<- terms_of(list2DF(`names<-`(rep(list(logical()), length(names)), names)))
    # A name in `masked` may be the caller's own, which only its evaluation can tell.
    expressions <- c(
      as.list(attr(terms, "variables"))[-1],
      lapply(masked, function(e) call("(", e))
    )
    used_columns(expressions, names, environment(terms), source)
  }
  table <- read_source(source, choose, control, reads_scattered(family))
  list(table = held_for_this_call(table), terms = terms)
}

# Risk sets visit rows in the order of time.
reads_scattered <- function(family) inherits(family, "sgd_cox_model")

source_fingerprint <- function(table, columns, control) {
  work <- function(session) rust_table_fingerprint(.subset(table, columns), session)
  call_core(work, control, nrow(table))
}

# Keeps a table until the user's call into the package ends, so that one call reads a source once.
held_for_this_call <- function(table, key = NULL) {
  depth <- entry_depth()
  large <- as.double(nrow(table)) * length(table) > large_spill_values
  cache$held <- list(table = table, key = key, frame = sys.frame(depth))
  do.call(on.exit, list(as.call(list(release_table, large)), add = TRUE), envir = sys.frame(depth))
  table
}

release_table <- function(large) {
  frame <- cache$held$frame
  cache$held <- NULL
  if (large && !is.null(frame)) {
    # The call is over, but its variables would still hold the files open.
    rm(list = setdiff(names(frame), "..."), envir = frame)
    gc(FALSE)
  }
}

selection_fingerprint <- function(frame) {
  fingerprints(list(frame$rows %||% 0L, frame$variables[["(weights)"]] %||% 0L))
}

without_rows <- function(fit, table, masked, policy) {
  fit$source <- list(
    columns = names(table),
    fingerprint = source_fingerprint(table, names(table), fit$control),
    selection = selection_fingerprint(fit$frame),
    masked = masked,
    policy = policy
  )
  fit$dropped <- naprint(fit$na.action)
  fit$na.action <- NULL
  fit$frame$variables[] <- list(NULL)
  fit$frame <- fit$frame[intersect(c("variables", "count", "borrowed", "strata"), names(fit$frame))]
  fit
}

# The fit's data. From a source, that is its own columns and any of the `others`.
fit_table <- function(fit, others = character()) {
  data <- fit_data(fit)
  if (!is_source(data)) {
    return(data)
  }
  columns <- union(fit$source$columns, intersect(others, fit$columns))
  held <- cache$held
  is_live <- any(vapply(sys.frames(), identical, NA, held$frame))
  if (
    is_live && identical(held$key, fit$source$fingerprint) && all(columns %in% names(held$table))
  ) {
    return(held$table)
  }
  table <- withCallingHandlers(
    read_source(data, function(names) columns, fit$control, reads_scattered(fit$family)),
    sgd_error = function(error) {
      abort(
        c("changed", "source"),
        "This needs the fitted rows again. ",
        conditionMessage(error),
        parent = error
      )
    }
  )
  if (source_fingerprint(table, fit$source$columns, fit$control) != fit$source$fingerprint) {
    abort(
      c("changed", "source"),
      "The rows of ",
      data$label,
      " have changed since the fit, or come in another order. Fit it again."
    )
  }
  held_for_this_call(table, fit$source$fingerprint)
}

# As raw_frame() gives it for a data frame.
frame_read_again <- function(fit) {
  frame <- selected_frame(fit$terms, fit_table(fit), fit$source$masked, fit$source$policy)$frame
  parts <- if (frame$response == 0) {
    listed_parts(fit$terms)
  } else {
    suppressWarnings(formula_parts(fit$terms))
  }
  prepared <- kind_of(fit$family)$prepare(frame, parts)$frame
  policy <- if (is.function(fit$source$policy)) "pass" else fit$source$policy
  used <- surveyed_frame(prepared, fit$blueprint, policy, fit$control)
  if (
    !identical(
      selection_fingerprint(replace(used, "variables", list(prepared$variables))),
      fit$source$selection
    )
  ) {
    abort(c("changed", "source"), "`subset` or `weights` no longer gives what it gave in the fit.")
  }
  replace_fields(used, variables = prepared$variables, present = NULL, text = NULL)
}
