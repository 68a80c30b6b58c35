# The rows of a fit: how it keeps them, and how it gets them back.

# A data.table can be changed in place. This copy of the list of columns, though not of the
# columns, is safe from a column being added, replaced or renamed.
detached_table <- function(data) {
  # A model frame's terms hold the environment that it was made in.
  if (!is.null(attr(data, "terms"))) {
    attr(data, "terms") <- NULL
  }
  if (!inherits(data, "data.table")) {
    return(data)
  }
  columns <- .subset(data, seq_along(data))
  structure(columns, row.names = .row_names_info(data, 0L), class = class(data)[])
}

# Fingerprints cost a read of the columns. Beyond this size, only data.table's users pay for it.
most_watched_values <- 2e6

# Whether to look out for changes in place, which setDT() allows in any list of columns.
is_watched <- function(data) {
  if (inherits(data, "data.table")) {
    return(TRUE)
  }
  isNamespaceLoaded("data.table") &&
    is.list(data) &&
    !inherits(data, c("sgd_spill", "sgd_source")) &&
    (sum(lengths(unclass(data))) <= most_watched_values || "package:data.table" %in% search())
}

fingerprints <- function(variables) {
  vapply(variables, function(x) rust_fingerprint(if (is.character(x)) as_codes(x) else x), 0)
}

# The frame as a fit stores it. Columns of the data stay in the formula's environment alone, so
# that saveRDS() writes them once.
stored_frame <- function(frame, raw_variables, data) {
  frame$variables <- raw_variables
  if (is_watched(data)) {
    frame$fingerprints <- fingerprints(raw_variables)
  } else if (is.null(data) && isNamespaceLoaded("data.table")) {
    # A vector that came on its own may be a column of one.
    frame$fingerprints <- fingerprints(Filter(function(x) is.null(dim(x)), raw_variables))
  }
  frame$variables[frame$borrowed] <- list(NULL)
  frame[c("present", "text", "first_missing")] <- NULL
  frame
}

fit_data <- function(fit) {
  if (!is.null(fit$frame$data_name)) environment(fit$terms)[[fit$frame$data_name]]
}

# The fitted rows, with the variables as the user gave them.
raw_frame <- function(fit) {
  frame <- fit$frame
  if (is.null(frame)) {
    abort(
      "stripped",
      "This needs the fitted rows, which `sgd_strip()` or `sgd_update()` has removed."
    )
  }
  if (!is.null(fit$source)) {
    return(frame_read_again(fit))
  }
  if (is.null(frame[["fingerprints"]]) && inherits(fit_data(fit), "data.table")) {
    abort(
      "changed",
      "`setDT()` has made the data a data.table since the fit, so it may have been changed in ",
      "place. Fit it again."
    )
  }
  borrowed <- frame$borrowed
  frame$variables[borrowed] <- .subset(fit_data(fit), names(frame$variables)[borrowed])
  check_unchanged(frame$variables, frame[["fingerprints"]])
  check_unchanged(fit_data(fit), frame[["input_fingerprints"]])
  frame
}

check_unchanged <- function(columns, before) {
  changed <- if (length(before) > 0) {
    names(which(fingerprints(.subset(columns, names(before))) != before))
  }
  if (length(changed) > 0) {
    abort(
      "changed",
      "The data was changed in place after the fit, in ",
      listed(backticked(changed)),
      ". Fit it again, or fit a `data.table::copy()`."
    )
  }
}

# Of the columns from which `update()` would compute terms, weights or a subset again.
with_input_fingerprints <- function(frame, expressions, data) {
  inputs <- intersect(unlist(lapply(expressions, all.vars)), names(data))
  frame$input_fingerprints <- fingerprints(.subset(data, inputs))
  frame
}

modelled_variables <- function(frame, blueprint) {
  positions <- c(frame$response, blueprint$predictors, frame$offsets, weights_position(frame))
  unique.default(positions[positions > 0])
}

fit_frame <- function(fit) {
  frame <- raw_frame(fit)
  with_readable(frame, modelled_variables(frame, fit$blueprint))
}

fit_problem <- function(fit, frame = fit_frame(fit)) {
  # A family's `initialize` has had its say at the fit.
  suppressWarnings(core_problem(frame, fit$blueprint, fit$family, fit$control))
}

# Explains why a name may be unknown, should `expr` fail to find one.
with_rows_advice <- function(expr, remedy) {
  withCallingHandlers(expr, sgd_error_formula = function(error) {
    if (!is.null(remedy)) {
      advice <- paste0(". A fit keeps its data as it was: for a column added since, ", remedy, ".")
      error$message <- paste0(sub("[.]$", "", conditionMessage(error)), advice)
      stop(error)
    }
  })
}
