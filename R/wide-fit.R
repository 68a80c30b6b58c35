# The default fit where most columns are rare ones: the levels of factors, or a sparse matrix.
#
# Such a fit has the class `sgd_wide`, no `unscaled` or `root`, and in `wide`:
#
#   covered, covariance   some columns, and their block of the inverse information
#   undetermined          the columns without a finite estimate
#   open_direction        a random combination of those, which vanishes on the other levels' rows

is_wide <- function(design) isTRUE(design$wide)

# Settles whether the model takes the wide route, which only a loss that adds over rows has.
routed_blueprint <- function(blueprint, problem, frame, procedure, control, by_rows = TRUE) {
  is_named <- !is.null(procedure)
  if (is_named && is.null(procedure$method)) {
    return(blueprint)
  }
  columns <- length(blueprint$column_names)
  rare <- if (by_rows) rare_column_count(blueprint, frame) else 0
  if (is_named) {
    blueprint$lazy <- rare >= least_lazy_columns && rare >= columns / 2
    # The pilot and the variance cost the cube of the columns, and would dwarf a matrix's steps.
    can_forgo_pilot <- is.null(blueprint$labels) && procedure$method$metric != "information"
    most <- if (can_forgo_pilot) least_sparse_columns else max_columns
    blueprint$wide <- blueprint$lazy && columns > most
  } else {
    least <- if (is.null(blueprint$labels)) least_sparse_columns else least_rare_columns
    few_dense <- columns - rare <= min(rare / 4, max_columns / 10)
    blueprint$wide <- rare > least && few_dense && columns < row_count(frame)
  }
  if (!blueprint$wide) {
    check_dense_size(blueprint, frame, if (!by_rows) problem$family$family)
  }
  may_escape <- blueprint$wide && !is_named && any(problem$response$summary$range == 0:1)
  if (may_escape && !is.null(blueprint$labels)) {
    blueprint <- with_finite_baselines(blueprint, problem, frame, control)
  }
  blueprint
}

# Measured from an infinite level, all others would be infinite too.
with_finite_baselines <- function(blueprint, problem, frame, control) {
  signs <- call_on_problem(rust_infinite_cells, problem, control = control)
  escaped <- blueprint$assign[signs$baselines != 0]
  for (term in escaped) {
    k <- blueprint$part_variable[blueprint$part_term == term]
    finite <- 1 + match(0, signs$columns[blueprint$assign == term], 0)
    blueprint$levels[[k]] <- c(blueprint$levels[[k]][finite], blueprint$levels[[k]][-finite])
  }
  if (length(escaped) == 0) {
    blueprint
  } else {
    name_columns(blueprint, frame$variables[blueprint$predictors])
  }
}

run_wide_fit <- function(problem, settings, column_names, control) {
  result <- call_on_problem(
    rust_fit_wide,
    problem,
    settings,
    control = control,
    names = column_names
  )
  if (is.null(result)) {
    refuse_entangled()
  }
  fit <- result$fit
  infinite <- which(result$infinite != 0 & !fit$aliased)
  open <- which(result$open_direction != 0)
  fit$fields <- list(
    subclass = "sgd_wide",
    infinite = `names<-`(result$infinite[infinite] * Inf, column_names[infinite]),
    wide = list(
      covered = result$covered,
      covariance = fit$covariance,
      undetermined = open,
      open_direction = result$open_direction[open]
    )
  )
  fit[c("covariance", "root")] <- NULL
  fit
}

refuse_entangled <- function() {
  abort(
    "size",
    "The rows leave too many of the coefficients open, in ways too entangled to list. ",
    "Remove the rarest columns, or give a `penalty`."
  )
}

warn_about_infinite <- function(fit) {
  open <- fit$wide$undetermined
  if (length(open) == 0) {
    return()
  }
  names <- names(fit$infinite)
  at <- match(names, names(fit$coefficients))
  terms <- fit$blueprint$term_labels[unique(fit$blueprint$assign[at])]
  warn(
    "separation",
    "Separation in ",
    listed(backticked(terms)),
    ": ",
    if (length(names) == 1) "one estimate is" else c(counted(length(names)), " estimates are"),
    " infinite (",
    listed(backticked(names), 3),
    "; see `fit$infinite`), as all responses there are 0, or all are 1. ",
    if (length(open) > length(names)) {
      c("Without their rows, ", counted(length(open) - length(names)), " more are left open. ")
    },
    "Their printed values mean nothing; the other estimates are not affected.",
    terms = terms,
    coefficients = names
  )
}
