# From a partition's rows to a frame, and the sums that a fit and its sandwich ask of it.

# A plan is how rows become a frame: the portable `variables` and `subset`, the positions of the
# `response`, the `offsets` and the `predictors`, and the `policy` for missing values.
planned_frame <- function(rows, plan) {
  values <- Map(evaluate_portable, plan$variables, list(rows), backticked(names(plan$variables)))
  frame <- matrix_frame(values, nrow(rows))
  frame$response <- plan$response
  frame$offsets <- c(plan$offsets, frame$offsets)
  subset <- evaluate_portable(plan$subset, rows, "`subset`")
  if (!is.null(subset) && !is.logical(subset)) {
    refuse_argument("subset", "a condition on the columns of a Spark table", subset)
  }
  apply_subset(frame, subset)
}

complete_frame <- function(rows, plan) {
  frame <- planned_frame(rows, plan)
  survey_rows(frame, modelled_variables(frame, plan), plan$policy, worker_control())
}

# Which of the rows in use count for something.
has_weight <- function(frame) {
  weights <- used_weights(frame)
  y <- frame$variables[[frame$response]]
  if (NCOL(y) == 2) weights > 0 & rowSums(abs(used_values(y, frame))) > 0 else weights > 0
}

# The problem of a partition, or NULL where no row counts. What the fit has settled for all
# partitions is in `model`: `blueprint`, `family`, and the `classes` or the `failure` of a factor.
batch_problem <- function(frame, model) {
  if (row_count(frame) == 0 || !any(has_weight(frame))) {
    return(NULL)
  }
  y <- frame$variables[[frame$response]]
  if (is.null(model$classes)) {
    if (is.factor(y)) {
      frame$variables[[frame$response]] <- as.integer(y) != model$failure
    }
    return(core_problem(frame, model$blueprint, model$family, worker_control()))
  }
  codes <- match(levels(y), model$classes, 1L)[used_rows(as.integer(y), frame)] - 1L
  classes_problem(codes, model$classes, frame, model$blueprint, model$family, worker_control())
}

# One pass of a fit. Besides the core's `question`, it serves whatever else the job has a field for.
fit_batch <- function(rows, job) {
  control <- worker_control()
  frame <- complete_frame(rows, job$plan)
  counts <- list(rows = row_count(frame), dropped = length(frame$na.action))
  problem <- batch_problem(frame, job$model)
  if (is.null(problem)) {
    return(counts)
  }
  response <- problem$response
  found <- list(summary = response$summary, totals = problem$totals)
  if (!is.null(job$question)) {
    found$answer <- call_on_problem(rust_answer, problem, job$question, control = control)
  }
  if (!is.null(job$null)) {
    found$null <- null_sums(problem, job$null, control)
  }
  if (is_number(problem$family[["theta"]]) && !is.null(response$native)) {
    found$saturated <- rust_negbin_saturated(response, problem$design, problem$family$theta)
  }
  if (!is.null(job$coefficients)) {
    means <- problem$family$linkinv(problem_predictor(problem, job$coefficients, control))
    found$at_means <- if (is.null(job$sizes)) {
      values <- response_values(response, frame)
      trials <- response$trials %||% rep(1, length(means))
      in_family(problem$family$aic(values$y, trials, means, values$weights, NA_real_))
    } else {
      work <- function(session) {
        rust_size_profile(response, problem$design, means, job$sizes, session)
      }
      call_core(work, control, length(means))
    }
  }
  c(counts, found)
}

# The deviance, score, and expected and observed information of the model of an `intercept` alone.
null_sums <- function(problem, intercept, control) {
  problem$design[c("part_term", "part_variable", "part_full")] <- list(integer())
  problem$design[c("variables", "level_of_code", "contrasts")] <- list(list())
  scaling <- list(centres = 0 * intercept, factors = 0 * intercept + 1)
  found <- measure(problem, intercept, scaling, control, information = length(intercept) > 0)
  c(found$deviance, sum(found$score), sum(found$expected), sum(found$observed %||% found$expected))
}

# With `keys`, this partition's clusters are whole.
sandwich_batch <- function(rows, job) {
  frame <- complete_frame(rows, job$plan)
  clusters <- NULL
  for (k in seq_len(length(job$keys) * (row_count(frame) > 0))) {
    ids <- used_rows(job$keys[[k]], frame)
    if (anyNA(ids)) {
      abort("missing", "The cluster in ", backticked(job$ways[k]), " is missing in some row.")
    }
    codes <- match(ids, unique(ids))
    clusters <- rust_encode(((clusters %||% 1) - 1) * max(codes) + codes)$codes
  }
  problem <- batch_problem(frame, job$model)
  variance <- if (!is.null(problem)) {
    loss_sandwich(list(control = worker_control()), problem, clusters, job$estimates)
  }
  list(variance = variance %||% 0, clusters = max(clusters, 0))
}
