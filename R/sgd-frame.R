# What sgd() and sgd_xy() share: from a frame to a fit.

# Values, in numeric main effects, from which on a search for missing ones costs real time.
trusted_values <- 2e6

# What the user asks for, once checked. `procedure` is as for fit_problem_by(), and `policy` is that
# for missing values.
new_request <- function(family, procedure, start, control, policy, contrasts = NULL) {
  list(
    family = family,
    procedure = procedure,
    start = start,
    control = control,
    policy = policy,
    contrasts = contrasts
  )
}

# `parts` is a matrix's whole blueprint, or the part of a formula's that needs no rows.
fit_to_frame <- function(frame, parts, request, data = NULL) {
  policy <- if (is.function(request$policy)) "pass" else request$policy
  family <- request$family
  procedure <- request$procedure
  control <- request$control
  kind <- kind_of(family)
  prepared <- kind$prepare(frame, parts)
  frame <- prepared$frame
  parts <- prepared$parts
  attempt <- function(trusted) {
    used <- surveyed_frame(frame, parts, policy, control, trusted)
    blueprint <- if (is.null(parts$column_names)) {
      formula_blueprint(parts, used, request$contrasts)
    } else {
      parts
    }
    if (isTRUE(parts$hides_intercept)) {
      blueprint <- without_intercept(blueprint)
    }
    problem <- core_problem(used, blueprint, family, control)
    if (length(blueprint$column_names) > 0) {
      by_rows <- kind$by_rows && (is.null(procedure) || kind$stepped_as_glm)
      blueprint <- routed_blueprint(blueprint, problem, used, procedure, control, by_rows)
      if (any(blueprint$wide, blueprint$lazy)) problem$design <- core_design(used, blueprint)
    }
    names <- problem$names %||% blueprint$column_names
    start <- checked_start(request$start, names)
    result <- fit_problem_by(procedure, problem, used, names, start, control)
    problem$family <- result$family %||% family
    list(frame = used, blueprint = blueprint, problem = problem, result = result)
  }
  # The first pass cannot overlook a missing value in these columns, so they need no read of their
  # own. Whatever else goes wrong may be due to one, and is judged after a full survey.
  trusted <- trusted_variables(frame, parts)
  run <- if (length(trusted) > 0) {
    tryCatch(attempt(trusted), sgd_error = function(error) {
      if (inherits(error, c("sgd_error_diverged", "sgd_error_argument"))) stop(error)
    })
  }
  run <- run %||% attempt(integer())

  fit <- new_fit(run$result, run$problem, run$frame, run$blueprint, control)
  fit[names(run$result$fields)] <- run$result$fields
  fit$subclass <- c(fit$subclass, kind$subclass)
  fit$frame <- stored_frame(run$frame, frame$variables, data)
  warn_about_fit(fit, run$result, run$problem$response)
  warn_about_infinite(fit)
  fit
}

surveyed_frame <- function(frame, parts, policy, control, trusted = integer()) {
  used <- survey_rows(frame, modelled_variables(frame, parts), policy, control, trusted)
  check_has_rows(used)
  used$first_response_code <- match(TRUE, unlist(used$present[used$response]))
  used
}

trusted_variables <- function(frame, parts) {
  if (sum(lengths(frame$variables[parts$predictors])) < trusted_values) {
    return(NULL)
  }
  alone <- tabulate(parts$part_term)[parts$part_term] == 1
  candidates <- setdiff(parts$predictors[parts$part_variable[alone]], frame$response)
  is_real <- function(x) is.double(x) && !inherits(x, "integer64")
  reals <- candidates[vapply(frame$variables[candidates], is_real, NA)]
  if (sum(lengths(frame$variables[reals])) >= trusted_values) reals
}
