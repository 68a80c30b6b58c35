# A named method: prepare, run, and then assess where it ended.

# A run that ends with this many times the deviance of its start has run away.
runaway_deviance <- 1e6

# The result has the fields of the default fit's, and `procedure` for the method's own variances.
named_fit <- function(procedure, problem, frame, names, start, control) {
  run <- prepare_run(procedure, problem, frame, names, start, control)
  run <- take_steps(run, problem, control)
  if (!is.null(run$diverged_at)) {
    refuse_divergence(run, run$diverged_at, names)
  }
  ending <- assess_ending(run, problem, frame, names, control)
  check_not_run_away(run, ending$deviance, problem, names, control)
  described_run(run, ending, problem, control)
}

prepare_run <- function(procedure, problem, frame, names, start, control) {
  standard <- standard_scaling(problem, control)
  null <- fit_null(problem, control)
  pilot <- run_pilot(problem, frame, standard, names, control)
  penalty <- procedure$penalty
  # With a penalty, or fewer rows than columns, no column is dropped as redundant.
  keeps_all <- !is.null(penalty) || problem$response$summary$used_rows < length(names)
  if (!keeps_all) {
    standard$factors[pilot$fit$aliased] <- 0
  }
  if (!any(standard$factors != 0)) {
    abort("argument", "The model has no coefficient to take steps on.")
  }
  given_start <- !is.null(start)
  start <- start %||% default_start(null, pilot, length(names))
  if (!keeps_all) {
    start <- without_aliases(start, pilot$fit)
  }
  at <- if (!keeps_all || pilot$fit$outcome == "converged") pilot$fit$coefficients else start
  pilot <- with_information(pilot, at, standard, control)
  run <- c(
    procedure,
    list(
      standard = standard,
      scaling = step_scaling(standard, control),
      null = null,
      pilot = pilot,
      start = start,
      keeps_all = keeps_all,
      passes = control$passes %||% 1,
      order = control$order,
      weights = if (!is.null(penalty)) {
        penalty_weights(penalty, problem, standard$spreads, null$deviance)
      }
    )
  )
  run$steps <- run$passes * row_count(problem$design)
  run$untuned <- is.null(run$rate)
  run$setting <- rate_setting(run, problem, control)
  usable_pilot <- pilot$fit$outcome == "converged" && !keeps_all
  if (run$untuned && !given_start && usable_pilot && is_start_too_far(run$method, run$setting)) {
    run$start <- pilot$coefficients
    run$setting$travel[] <- 0
  }
  run$rate <- settled_rate(run$rate, run$method, run$setting)
  run
}

# The null model. Where that has no valid means, only the pilot knows a point that has.
default_start <- function(null, pilot, columns) {
  if (!is.finite(null$deviance)) {
    return(pilot$fit$coefficients)
  }
  c(null$coefficients, numeric(columns - length(null$coefficients)))
}

# The same predictor, with nothing on the redundant columns.
without_aliases <- function(coefficients, fit) {
  if (!any(fit$aliased)) {
    return(coefficients)
  }
  shares <- solve(fit$aliases[fit$aliased, , drop = FALSE], coefficients[fit$aliased], tol = 0)
  drop(coefficients - fit$aliases %*% shares)
}

# The ridge penalty's part of the Hessian per row, in a scaling's columns.
ridge_curvature <- function(run, scaling) {
  used <- scaling$factors != 0
  diag(((run$weights$ridge %||% 0) * scaling$factors^2)[used], sum(used))
}

# An information matrix of the standardised columns, for those that steps are taken on.
in_step_columns <- function(information, run) {
  if (identical(run$scaling, run$standard)) {
    return(information)
  }
  map <- scaling_map(run$scaling, run$standard)
  crossprod(map, information %*% map)
}

rate_setting <- function(run, problem, control) {
  pilot <- run$pilot
  information <- in_step_columns(pilot$information, run) + ridge_curvature(run, run$scaling)
  unrestricted <- problem$family$link %in%
    c(probability_links, "log") ||
    problem$family$family == "gaussian" && problem$family$link == "identity"
  list(
    information = information,
    steps = run$steps,
    dispersion = if (isTRUE(pilot$dispersion > 0)) pilot$dispersion else 1,
    travel = to_scaled(run$scaling, pilot$coefficients - run$start),
    rows = row_count(problem$design),
    hazards = if (run$untuned) row_hazards(pilot, run$scaling, control),
    # Early steps of the usual length would leave a restricted domain.
    caution = if (unrestricted) 1 else 20
  )
}

take_steps <- function(run, problem, control) {
  scaling <- run$scaling
  used <- scaling$factors != 0
  sizes <- vapply(problem$design$variables, function(x) length(x) * if (is.double(x)) 8 else 4, 0)
  plan <- c(
    unclass(run$method),
    scaling,
    list(
      rate = run$rate,
      order = run$order,
      passes = run$passes,
      guarded = run$untuned,
      seed = if (run$order != "cyclic") sum(floor(runif(2) * 2^26) * c(1, 2^26)),
      start = replace(numeric(length(used)), used, to_scaled(scaling, run$start)),
      prior = if (run$untuned) default_prior(run$method, run$setting) else 1,
      lasso = run$weights$lasso * scaling$factors,
      ridge = run$weights$ridge * scaling$factors^2,
      typical_predictor = problem$response$typical$predictor,
      bytes = 2^25 + sum(sizes)
    )
  )
  result <- call_on_problem(rust_procedure, problem, plan, control = control)
  run$trace <- list(
    steps = result$steps,
    path = to_user(scaling, result$path[used, , drop = FALSE])
  )
  run$estimate <- run$trace$path[, length(result$steps)]
  run$metric_diagonal <- result$metric[used]
  run$diverged_at <- result$diverged_at
  run$rate$switch_at <- result$switch_at
  run
}

has_run_away <- function(run, deviance, problem, control) {
  # A loss that is nearly linear far out, like Poisson's below, hides a runaway from the deviance.
  gaps <- abs(to_scaled(run$standard, cbind(run$estimate, run$start) - run$pilot$coefficients))
  one_row <- sqrt(run$setting$dispersion / mean(diag(run$pilot$information)))
  if (isTRUE(max(gaps[, 1]) > runaway_deviance^(2 / 3) * (max(gaps[, 2]) + one_row))) {
    return(TRUE)
  }
  if (isTRUE(deviance <= runaway_deviance * max(run$null$deviance, 0, na.rm = TRUE))) {
    return(FALSE)
  }
  # NaN means a mean outside the family's range, which a warning reports.
  if (is.nan(deviance) && run$setting$caution > 1) {
    return(FALSE)
  }
  at_start <- measure(problem, run$start, run$standard, control, information = FALSE)$deviance
  !isTRUE(deviance <= runaway_deviance * max(at_start, 1e-20))
}

check_not_run_away <- function(run, deviance, problem, names, control) {
  if (run$method$update == "implicit" || !has_run_away(run, deviance, problem, control)) {
    return()
  }
  moves <- colSums(abs(to_scaled(run$standard, run$trace$path - run$start)))
  refuse_divergence(run, run$trace$steps[which(moves >= 1e-3 * moves[length(moves)])[1]], names)
}

refuse_divergence <- function(run, step, names) {
  method <- run$method
  limit <- 2 / max(metric_eigenvalues(method, run$setting))
  advice <- if (method$update == "explicit" && method$metric == "information") {
    c(
      "An explicit step overshoots where the curvature changes along it. The implicit method has ",
      "no such limit: use `method = \"second-order\"`."
    )
  } else if (method$update == "explicit") {
    c(
      "Explicit steps are stable only at rates below about ",
      format(limit, digits = 3),
      ", and single rows can need far less. The implicit method has no such limit: ",
      "use `method = \"implicit\"`, or lower `rate`."
    )
  } else {
    "Lower `rate` or `momentum`, or rescale the data."
  }
  abort(
    "diverged",
    "The run diverged at step ",
    counted(step),
    ", with the rate ",
    rate_label(run$rate),
    ". ",
    advice,
    step = step,
    limit = limit,
    trace = trace_frame(run$trace, names)
  )
}
