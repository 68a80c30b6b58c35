# A fit to a source keeps none of its rows. It reads them again when it needs them.

# Beyond this many values, a spill's space is worth a collection to give back at once.
large_spill_values <- 1e7

# The table of the columns that a formula and the `masked` arguments use, and the formula's terms.
read_for_formula <- function(source, terms_of, masked, family, control) {
  terms_with <- function(names) {
    terms_of(list2DF(`names<-`(rep(list(logical()), length(names)), names)))
  }
  # A dot stands for columns that are not known yet.
  terms <- suppressWarnings(terms_with("(others)"))
  named <- setdiff(c(all.vars(terms), unlist(lapply(masked, all.vars))), "(others)")
  wanted <- named[named %in% bare_names(terms) | !vapply(named, is_object, NA, environment(terms))]
  choose <- function(names) {
    terms <<- terms_with(names)
    # A name in `masked` may be the caller's own, which only its evaluation can tell.
    expressions <- c(
      as.list(attr(terms, "variables"))[-1],
      lapply(masked, function(e) call("(", e))
    )
    used_columns(expressions, names, environment(terms), source)
  }
  table <- read_source(source, choose, control, reads_scattered(family), wanted)
  if (source$kind == "csv") {
    warn_about_spellings(table, terms, source)
  }
  list(table = held_for_this_call(table), terms = terms)
}

bare_names <- function(terms) {
  vapply(Filter(is.symbol, as.list(attr(terms, "variables"))[-1]), as.character, "")
}

# Those of the variables `named` that a source of rows other than the fit's has.
read_later_rows <- function(fit, source, named) {
  # With no variable to read, any column gives the number of rows.
  choose <- function(names) if (any(named %in% names)) intersect(named, names) else names[1]
  classes <- attr(fit$terms, "dataClasses")
  texts <- names(classes)[classes %in% c("factor", "ordered", "character")]
  wanted <- intersect(named, fit$columns)
  held_for_this_call(read_source(source, choose, fit$control, wanted = wanted, texts = texts))
}

# Risk sets visit rows in the order of time.
reads_scattered <- function(family) inherits(family, "sgd_cox_model")

# Two hashes: of the rows in their order, and in any order.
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
  hashes <- source_fingerprint(table, names(table), fit$control)
  fit$source <- list(
    columns = names(table),
    fingerprint = hashes[1],
    contents = hashes[2],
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

# The fit, for a sum over its rows such as a sandwich, which may then get them in another order.
# `cluster` is as in vcov().
in_any_order <- function(fit, cluster = NULL) {
  if (
    !is.null(.subset2(fit, "source")$contents) && (is.null(cluster) || inherits(cluster, "formula"))
  ) {
    fit$source$summed <- list(cluster = cluster)
  }
  fit
}

# Whether all that such a sum evaluates would follow the rows of `table` into any order.
follows_rows <- function(fit, table) {
  follows <- function(expression, env) {
    name <- if (is.call(expression)) sub(".*:", "", deparse1(expression[[1]]))
    if (isTRUE(name %in% c("Surv", "strata", "cluster", "paste", "paste0"))) {
      return(all(vapply(as.list(expression)[-1], follows, NA, env)))
    }
    is.null(expression) ||
      is_stable_term(expression, list(table = table, env = env, label = "a term"))
  }
  cluster <- fit$source$summed$cluster
  env <- environment(fit$terms)
  own <- c(as.list(attr(fit$terms, "predvars"))[-1], fit$source$masked)
  selects_by_value <- function(subset) {
    is.logical(evaluate_in_data(subset, spill_rows(table, subset, 1L), env, "`subset`") %||% TRUE)
  }
  !is.null(fit$source$summed) &&
    !is.function(fit$source$policy) &&
    all(vapply(own, follows, NA, env)) &&
    follows(cluster[[2]], environment(cluster)) &&
    selects_by_value(fit$source$masked$subset)
}

# The fit's data. From a source, that is its own columns and any of the `others`.
fit_table <- function(fit, others = character()) {
  data <- fit_data(fit)
  if (!is_source(data)) {
    return(data)
  }
  known <- if (data$kind == "csv") {
    respelled(fit$columns, union(fit$source$columns, others))
  } else {
    fit$columns
  }
  columns <- union(fit$source$columns, intersect(others, known))
  held <- cache$held
  is_held <- any(vapply(sys.frames(), identical, NA, held$frame)) &&
    identical(held$key, fit$source$fingerprint) &&
    all(columns %in% names(held$table))
  table <- if (is_held) held$table else table_read_again(fit, data, columns)
  if (attr(table, "reordered") && !follows_rows(fit, table)) {
    abort(
      c("changed", "source"),
      c("The rows of ", data$label, " now come in another order, and this needs the fit's. "),
      "Fit them in an order that stays, as by `ORDER BY` in a query."
    )
  }
  if (is_held) table else held_for_this_call(table, fit$source$fingerprint)
}

table_read_again <- function(fit, source, columns) {
  table <- withCallingHandlers(
    read_source(source, function(names) columns, fit$control, reads_scattered(fit$family), columns),
    sgd_error = function(error) {
      abort(
        c("changed", "source"),
        "This needs the fitted rows again. ",
        conditionMessage(error),
        parent = error
      )
    }
  )
  hashes <- source_fingerprint(table, fit$source$columns, fit$control)
  reordered <- hashes[1] != fit$source$fingerprint
  if (reordered && !identical(hashes[2], fit$source$contents)) {
    abort(
      c("changed", "source"),
      c("The rows of ", source$label, " have changed since the fit"),
      if (is.null(fit$source$contents)) ", or come in another order",
      ". Fit it again."
    )
  }
  `attr<-`(table, "reordered", reordered)
}

# As raw_frame() gives it for a data frame.
frame_read_again <- function(fit) {
  table <- fit_table(fit)
  frame <- selected_frame(fit$terms, table, fit$source$masked, fit$source$policy)$frame
  parts <- suppressWarnings(terms_parts(fit$terms))
  prepared <- kind_of(fit$family)$prepare(frame, parts)$frame
  policy <- if (is.function(fit$source$policy)) "pass" else fit$source$policy
  used <- surveyed_frame(prepared, fit$blueprint, policy, fit$control)
  selection <- selection_fingerprint(replace(used, "variables", list(prepared$variables)))
  if (!attr(table, "reordered") && !identical(selection, fit$source$selection)) {
    abort(c("changed", "source"), "`subset` or `weights` no longer gives what it gave in the fit.")
  }
  replace_fields(used, variables = prepared$variables, present = NULL, text = NULL)
}
