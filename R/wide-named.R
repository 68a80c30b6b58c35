# Named methods where most columns are rare. A step then costs the row's entries alone.

column_moments <- function(problem, control) {
  routine <- if (isTRUE(problem$design$lazy)) rust_rare_moments else rust_moments
  call_on_problem(routine, problem, control = control)
}

# Whole rows are the way out for a method that cannot be lazy, while they are within reach.
run_steps <- function(problem, plan, control) {
  lazily <- if (isTRUE(problem$design$lazy)) {
    call_on_problem(rust_lazy_procedure, problem, plan, control = control)
  }
  if (is.null(lazily) && length(plan$start) > max_columns) {
    refuse_eager_method(length(plan$start))
  }
  lazily %||% call_on_problem(rust_procedure, problem, plan, control = control)
}

refuse_eager_method <- function(columns) {
  abort(
    "size",
    "This method moves all ",
    counted(columns),
    " coefficients at every step; the limit for that is ",
    counted(max_columns),
    ". These move only a row's own: \"explicit\", \"implicit\" and their averages, also with a ",
    "ridge that treats all rare columns alike; and, with `sgd_control(standardize = FALSE)`, ",
    "\"adagrad\", or a last iterate with a lasso. \"auto\" takes any penalty."
  )
}

# Without a dense information there is no pilot fit, and no variance.
wide_named_fit <- function(procedure, problem, frame, names, start, control) {
  if (procedure$method$metric == "information") {
    refuse_eager_method(length(names))
  }
  run <- prepare_wide_run(procedure, problem, names, start, control)
  run <- take_steps(run, problem, control)
  if (!is.null(run$diverged_at)) {
    refuse_divergence(run, run$diverged_at, names)
  }
  misfit <- function(at) call_on_problem(rust_misfit, problem, at, control = control)
  found <- misfit(run$estimate)
  worst <- runaway_deviance *
    max(run$null$deviance, if (!is.null(start)) misfit(start)$deviance, 1e-20, na.rm = TRUE)
  if (run$method$update == "explicit" && isTRUE(found$deviance > worst)) {
    refuse_divergence(run, run$steps, names)
  }
  aliased <- is.null(run$penalty) & run$standard$factors == 0
  procedure <- run[c("method", "rate", "order", "passes", "steps", "penalty", "scaling")]
  list(
    coefficients = run$estimate,
    aliased = aliased,
    aliases = matrix(0, length(names), 0),
    deviance = if (is.nan(found$deviance)) Inf else found$deviance,
    pearson = found$pearson,
    null_deviance = run$null$deviance,
    passes = as.integer(run$passes + 1),
    steps = run$trace$steps,
    path = run$trace$path,
    distance = NA_real_,
    outcome = "ran",
    procedure = c(procedure, rows = row_count(problem$design)),
    method = run$given,
    fields = list(subclass = "sgd_wide", no_variance = no_wide_variance)
  )
}

no_wide_variance <- paste(
  "With so many columns a named method has no standard errors, and its distance from the",
  "optimum is unknown. `method = \"auto\"` gives both."
)

prepare_wide_run <- function(procedure, problem, names, start, control) {
  standard <- standard_scaling(problem, control)
  problem$design$wide <- FALSE
  null <- fit_null(problem, control)
  if (is.null(start) && !is.finite(null$deviance)) {
    raise_failure(list(failure = "no_valid_start"), NULL, NULL)
  }
  run <- c(
    procedure,
    list(
      standard = standard,
      scaling = step_scaling(standard, control),
      null = null,
      start = start %||% c(null$coefficients, numeric(length(names) - length(null$coefficients))),
      passes = control$passes %||% 1,
      order = control$order,
      untuned = is.null(procedure$rate),
      weights = if (!is.null(procedure$penalty)) {
        penalty_weights(procedure$penalty, problem, standard$spreads, null$deviance, names)
      }
    )
  )
  run$steps <- run$passes * row_count(problem$design)
  run$setting <- diagonal_setting(run, problem)
  run$rate <- settled_rate(run$rate, run$method, run$setting)
  run
}

# As rate_setting(), with the diagonal of the null model's information for its eigenvalues.
diagonal_setting <- function(run, problem) {
  family <- problem$family
  rows <- row_count(problem$design)
  eta <- problem$response$typical$predictor
  typical <- list(
    weights = problem$response$summary$weight_sum / rows,
    eta = eta,
    mu = family$linkinv(eta)
  )
  scaling <- run$scaling
  used <- scaling$factors != 0
  squares <- (run$standard$spreads^2 + (run$standard$means - scaling$centres)^2) * scaling$factors^2
  ridge <- (run$weights$ridge %||% 0) * scaling$factors^2
  diagonal <- (working_weights(typical, family) * squares + ridge)[used]
  dispersion <- fixed_dispersion(family) %||% max(run$null$deviance / rows, 1e-280, na.rm = TRUE)
  # A rare column's whole curvature comes in a few rows.
  stiffness <- sum(diagonal) + sum(diagonal^2 / run$standard$shares[used]) / sum(diagonal)
  highest <- problem$response$summary$range[2]
  list(
    eigenvalues = if (run$method$metric == "identity") diagonal else sqrt(diagonal / dispersion),
    information = matrix(mean(diagonal)),
    steps = run$steps,
    dispersion = dispersion,
    travel = 0,
    rows = rows,
    hazards = list(
      stiffness = stiffness,
      roughness = if (family$link == "log") max(1, highest / typical$mu / 8) else 1
    ),
    caution = 1
  )
}
