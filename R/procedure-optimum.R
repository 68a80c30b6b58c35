# A named method on a model that is no GLM. The fit of "auto" stands in for the pilot: it gives the
# information for the rate, and the optimum for the variance. The model's kind supplies
#
#   scaling        (problem, control): its standardised columns
#   null           (problem, control): the first coefficients of a start that knows nothing
#   deviance       (problem, coefficients, control)
#   needs_pilot    whether an untuned run begins at a pilot fit, however near the null start is
#   roughness      (family): how much longer its worst explicit step is than a typical one
#   moves_offsets  whether the rows' offsets change during the run, which the theory does not cover

steps_towards_optimum <- function(
  procedure,
  problem,
  frame,
  names,
  start,
  control,
  best = NULL,
  standard = NULL
) {
  kind <- kind_of(problem$family)
  best <- best %||% kind$optimum(problem, frame, names, NULL, pilot_control(control))
  problem$family <- best$family %||% problem$family
  standard <- standard %||% kind$scaling(problem, control)
  standard$factors[best$aliased] <- 0
  if (!any(standard$factors != 0)) {
    abort("argument", "The model has no coefficient to take steps on.")
  }
  optimum <- described_optimum(best, standard, row_count(problem$design))
  run <- run_from_optimum(procedure, problem, frame, names, start, control, optimum, standard)
  run$method$moves_offsets <- kind$moves_offsets
  run$pilot$fit <- best
  run <- take_steps(run, problem, control)
  if (!is.null(run$diverged_at)) {
    refuse_divergence(run, run$diverged_at, names)
  }
  if (run$method$update == "explicit" && has_left_far_behind(run)) {
    refuse_runaway(run, names)
  }
  ending <- list(
    deviance = kind$deviance(problem, run$estimate, control),
    passes = run$passes + best$passes + 1,
    optimum = optimum
  )
  run$null <- list(deviance = best$null_deviance)
  result <- described_run(run, ending, problem, control)
  c(result, list(fields = best$fields, family = best$family))
}

described_optimum <- function(best, standard, rows) {
  bread <- best$bread %||% best$root
  c(
    best[c("coefficients", "refined", "distance", "outcome", "shares")],
    list(
      root = bread,
      variance_root = if (!is.null(best$bread)) best$root,
      dispersion = best$dispersion %||% 1,
      hessian = information_from_root(bread, standard, rows)
    )
  )
}

# The information per row in a scaling's columns, from a triangular root of the inverse.
information_from_root <- function(root, scaling, rows) {
  root <- to_scaled(scaling, root[, scaling$factors != 0, drop = FALSE])
  crossprod(backsolve(root, diag(nrow(root)))) / rows
}

run_from_optimum <- function(procedure, problem, frame, names, start, control, optimum, standard) {
  kind <- kind_of(problem$family)
  rows <- row_count(problem$design)
  null <- kind$null(problem, control)
  run <- c(
    procedure,
    list(
      standard = standard,
      scaling = step_scaling(standard, control),
      pilot = list(coefficients = optimum$coefficients, information = optimum$hessian),
      start = (start %||% c(null, numeric(length(names) - length(null)))) * (standard$factors != 0),
      keeps_all = FALSE,
      passes = control$passes %||% 1,
      order = control$order,
      untuned = is.null(procedure$rate)
    )
  )
  run$steps <- run$passes * rows
  information <- in_step_columns(optimum$hessian, run)
  # The ratio of the scores' variance to the information.
  spread <- to_scaled(standard, optimum$variance_root %||% optimum$root)
  dispersion <- optimum$dispersion *
    rows *
    sum(spread * (optimum$hessian %*% spread)) /
    nrow(spread)
  setting_from <- function(start) {
    list(
      information = information,
      steps = run$steps,
      dispersion = if (isTRUE(dispersion > 0)) dispersion else 1,
      travel = to_scaled(run$scaling, optimum$coefficients - start),
      rows = rows,
      hazards = list(
        stiffness = unknown_stiffness * sum(diag(information)),
        roughness = if (is.null(kind$roughness)) 1 else kind$roughness(problem$family)
      ),
      caution = 1
    )
  }
  if (
    run$untuned &&
      is.null(start) &&
      (isTRUE(kind$needs_pilot) || is_start_too_far(run$method, setting_from(run$start)))
  ) {
    run$start <- pilot_estimate(problem, frame, names, standard, control) %||% optimum$coefficients
  }
  run$setting <- setting_from(run$start)
  run$rate <- settled_rate(run$rate, run$method, run$setting)
  run
}

# How far single rows' curvatures are taken to exceed the mean one.
unknown_stiffness <- 3

# NULL where the rows are few, or a sample of them does not fix every coefficient.
pilot_estimate <- function(problem, frame, names, standard, control) {
  count <- max(pilot_rows, pilot_rows_per_column * length(names))
  if (2 * count < row_count(problem$design)) {
    optimum <- kind_of(problem$family)$optimum
    frame$clusters <- NULL
    fit <- tryCatch(
      optimum(sample_problem(problem, count), frame, names, NULL, pilot_control(control)),
      sgd_error = function(error) NULL
    )
    if (identical(fit$outcome, "converged") && all(fit$aliased == (standard$factors == 0))) {
      fit$coefficients
    }
  }
}
