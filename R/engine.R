# From a frame, a blueprint and a family to estimates.

# The lists that Rust reads. Nothing in them is a copy of a column.
core_problem <- function(frame, blueprint, family, control) {
  kind_of(family)$problem(frame, blueprint, family, control)
}

glm_problem <- function(frame, blueprint, family, control) {
  response <- prepare_response(frame, family, control)
  list(design = core_design(frame, blueprint), response = response, family = family)
}

# Calls a Rust function of a problem, of `...` and of a session.
call_on_problem <- function(routine, problem, ..., control, names = NULL) {
  work <- function(session) {
    problem$family <- kind_of(problem$family)$core(problem, session)
    routine(problem, ..., session)
  }
  call_core(work, control, row_count(problem$design), names)
}

# `procedure` is NULL for "auto", and has only its penalty for "auto" with one.
fit_problem_by <- function(procedure, problem, frame, names, start, control) {
  kind <- kind_of(problem$family)
  if (is.null(procedure)) {
    return(kind$optimum(problem, frame, names, start, control))
  }
  if (!is.null(procedure$penalty)) {
    if (is.null(kind$penalized)) {
      refuse_for_model(
        "penalised form",
        problem$family,
        c("Leave out `penalty`", kind$instead, ".")
      )
    }
    if (!is.null(procedure$method) && !kind$stepped_as_glm) {
      refuse_for_model("named method with a penalty", problem$family, "Use `method = \"auto\"`.")
    }
  }
  if (is.null(procedure$method)) {
    kind$penalized(procedure$penalty, problem, frame, names, start, control)
  } else {
    kind$named(procedure, problem, frame, names, start, control)
  }
}

fit_settings <- function(problem, start, control, stay_local = FALSE) {
  response <- problem$response
  summary <- response$summary
  list(
    tolerance = control$tolerance,
    passes = control$passes,
    start = start,
    stay_local = stay_local,
    typical_predictor = response$typical$predictor,
    dispersion = problem$dispersion %||% fixed_dispersion(problem$family),
    used_rows = summary$used_rows,
    offsets = if (length(response$offsets) > 0) summary$offsets
  )
}

run_fit <- function(problem, column_names, start, control, stay_local = FALSE) {
  settings <- fit_settings(problem, start, control, stay_local)
  if (is_wide(problem$design)) {
    return(run_wide_fit(problem, settings, column_names, control))
  }
  call_on_problem(rust_fit, problem, settings, control = control, names = column_names)
}

# A multinomial or Cox fit. `null` has the coefficients of the model without terms.
run_coupled <- function(problem, null, start, control, names) {
  settings <- c(fit_settings(problem, start, control), list(null = null))
  call_on_problem(rust_fit_coupled, problem, settings, control = control, names = names)
}

coupled_deviance <- function(problem, coefficients, control) {
  call_on_problem(rust_coupled_deviance, problem, coefficients, control = control)
}

# The response, or the weights, of a problem's rows.
problem_response <- function(problem, part = "values") {
  values <- problem$response[[part]]
  if (is.null(values) || isTRUE(problem$response$prepared)) {
    values
  } else {
    used_values(values, problem$design)
  }
}

# Weighted least squares of any values on a design, row for row.
run_regression <- function(design, values, weights, column_names, control) {
  run_fit(regression_problem(design, values, weights), column_names, NULL, control)
}

regression_problem <- function(design, values, weights) {
  response <- list(
    values = values,
    weights = weights,
    prepared = TRUE,
    native = "constant",
    summary = list(used_rows = sum(weights > 0)),
    typical = list(predictor = 0)
  )
  list(design = design, response = response, family = as_family("gaussian"))
}

# The design times each column of `coefficients`, as one vector.
design_times <- function(design, coefficients, control) {
  work <- function(session) rust_multiply(design, coefficients, NCOL(coefficients), session)
  call_core(work, control, row_count(design))
}

# The length of each row of the design times `matrix`.
design_norms <- function(design, matrix, control) {
  call_core(function(session) rust_row_norms(design, matrix, session), control, row_count(design))
}

# The linear predictor of the frame's rows. Redundant columns count for nothing.
linear_predictor <- function(frame, design, coefficients, control) {
  predictor <- design_times(design, replace(coefficients, is.na(coefficients), 0), control)
  if (length(frame$offsets) == 0) predictor else predictor + total_offset(frame)
}

checked_start <- function(start, column_names) {
  if (is.null(start)) {
    return(NULL)
  }
  count <- length(column_names)
  if (is_number(start)) {
    start <- rep(start, count)
  }
  if (!is.numeric(start) || length(start) != count || any(is.infinite(start))) {
    wanted <- paste0(count, " finite numbers, one for each of ", listed(backticked(column_names)))
    refuse_argument("start", wanted, start)
  }
  # NA is what an earlier fit has for a redundant column.
  replace(as.double(start), is.na(start), 0)
}

# The problem with other responses and weights, one for each of its rows.
with_responses <- function(problem, values, weights) {
  problem$response[c("values", "weights", "prepared", "failure")] <- list(
    values,
    weights,
    TRUE,
    NULL
  )
  problem
}
