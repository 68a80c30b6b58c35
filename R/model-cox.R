#' Cox regression
#'
#' `model = "cox"`, or `model_cox()`, maximises the partial likelihood of `survival::coxph()`. The
#' response is a `survival::Surv()` with one time, or with (start, stop] rows. The formula may hold
#' `strata()`, `offset()` and `cluster()`, and has no intercept. Times that differ only by rounding
#' count as tied. A column that is constant within every risk set gets the coefficient `NA`.
#'
#' With a `cluster()` term the default variance is clustered. As in `coxph()`, a clustered variance
#' has no small-sample factor. Unlike there, fractional weights do not switch to the robust
#' variance: ask for it with `type = "robust"`. `nobs()` counts events, and the deviance is minus
#' twice the log partial likelihood.
#'
#' A named method treats each row as a Poisson count under the baseline hazard, which it computes
#' afresh ten times a pass, and more often at first. Its variance is the optimum's plus the square
#' of its distance from it.
#'
#' @param ties A string: `"efron"` or `"breslow"`.
#' @return A list of class `sgd_model`, for the `model` argument of [sgd()].
#' @seealso [predict.sgd_cox_fit()] for predictions and residuals; [sgd_basehaz()] for curves.
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#' library(survival)
#' summary(sgd(Surv(time, status) ~ age + ph.ecog + strata(sex), lung, "cox"))
#' @export
model_cox <- function(ties = "efron") {
  ties <- match_choice(ties, c("efron", "breslow"), "ties")
  new_model("cox", "Cox", "log", ties = ties, dispersion = 1)
}

cox_kind <- function() {
  list(
    subclass = "sgd_cox_fit",
    by_rows = FALSE,
    prepare = prepare_survival,
    problem = cox_problem,
    core = function(problem, session) {
      list(
        kind = "cox",
        times = problem$response$values,
        strata = problem$strata,
        efron = problem$family$ties == "efron"
      )
    },
    optimum = cox_optimum,
    penalized = penalized_cox,
    continue = NULL,
    on_spark = FALSE,
    fields = cox_fields(),
    named = steps_towards_optimum,
    stepped_as_glm = FALSE,
    scaling = cox_scaling,
    null = function(problem, control) NULL,
    deviance = coupled_deviance,
    moves_offsets = TRUE,
    sandwich = function(fit, problem, clusters = NULL) {
      cox_sandwich(optimum_estimates(fit), problem, clusters, fit$control)
    },
    aic = function(problem, deviance) deviance,
    describe = cox_lines
  )
}

cox_problem <- function(frame, blueprint, family, control) {
  times <- frame$variables[[frame$response]]
  if (!is.double(times)) {
    storage.mode(times) <- "double"
  }
  response <- list(values = times, weights = frame_weights(frame), offsets = frame_offsets(frame))
  response <- summarized(response, frame, control)
  if (response$summary$mean == 0) {
    abort("response", "The response ", response_name(frame), " has no event in the rows used.")
  }
  list(
    design = core_design(frame, blueprint),
    response = response,
    family = family,
    strata = combined_strata(frame$variables[frame$strata])
  )
}

cox_optimum <- function(problem, frame, names, start, control) {
  # An intercept lets Rust centre the columns, and find those that are constant.
  centred <- problem
  centred$design$intercept <- TRUE
  result <- run_coupled(
    centred,
    numeric(length(names) + 1),
    if (!is.null(start)) c(0, start),
    control,
    c("", names)
  )
  for (field in c("coefficients", "aliased", "shares")) {
    result[[field]] <- result[[field]][-1]
  }
  for (field in c("root", "covariance")) {
    result[[field]] <- result[[field]][-1, -1, drop = FALSE]
  }
  result$path <- result$path[-1, , drop = FALSE]
  result$refined <- result$refined - 1L
  result$fields <- list(
    events = count_events(problem),
    means = reference_means(problem, names, control)
  )
  result$fields$mean_offset <- problem$response$summary$offsets[1]
  if (length(frame$clusters) > 0 && length(names) > 0) {
    ids <- frame$variables[[frame$clusters]]
    clusters <- cluster_numbers(ids, variable_label(frame, frame$clusters), problem$design, TRUE)
    covariance <- cox_sandwich(result, problem, clusters, control)
    result <- replace_fields(
      result,
      bread = result$root,
      covariance = covariance,
      root = matrix_root(covariance)
    )
    result$fields$default_type <- "cluster"
  }
  result
}

count_events <- function(problem) {
  summary <- problem$response$summary
  if (is.null(problem$response$weights)) {
    return(round(summary$mean * summary$weight_sum))
  }
  sum(survival_times(problem)$event > 0 & problem_response(problem, "weights") > 0)
}

# Of the problem's rows. `start` is NULL where they have one time.
survival_times <- function(problem) {
  split_times(take_rows(unclass(problem$response$values), problem$design$rows))
}

split_times <- function(times) {
  last <- ncol(times)
  list(start = if (last == 3) times[, 1], stop = times[, last - 1], event = times[, last])
}

# The columns' means, but 0 for an indicator, so that its first level is the reference.
reference_means <- function(problem, names, control) {
  if (length(names) == 0) {
    return(numeric())
  }
  moments <- call_on_problem(rust_moments, problem, control = control)
  means <- moments$means
  `names<-`(replace(means, abs(moments$spreads^2 - means * (1 - means)) < 1e-10, 0), names)
}

# Steps are always on centred columns, or the baseline hazard would have to chase the coefficients.
cox_scaling <- function(problem, control) {
  moments <- call_on_problem(rust_moments, problem, control = control)
  spreads <- moments$spreads
  list(
    centres = 0 * spreads,
    factors = ifelse(spreads > 0, 1 / spreads, 0),
    row_centres = moments$means
  )
}

# Each row's part in the score, were its weight 1.
cox_scores <- function(problem, coefficients, control) {
  scores <- call_on_problem(rust_cox_scores, problem, as.double(coefficients), control = control)
  `dim<-`(scores, c(row_count(problem$design), length(coefficients)))
}

cox_sandwich <- function(estimates, problem, clusters, control) {
  scores <- cox_scores(problem, estimates$coefficients, control)
  weights <- problem_response(problem, "weights")
  outer_products(
    if (is.null(weights)) scores else scores * weights,
    clusters,
    tcrossprod(estimates$root)
  )
}

cox_lines <- function(fit, digits) {
  statistic <- fit$null.deviance - fit$deviance
  c(
    paste0(
      "Rows: ",
      counted(fit$nobs),
      ". Events: ",
      counted(fit$events),
      ". Ties: ",
      fit$family$ties,
      "."
    ),
    if (fit$rank > 0) test_line("Likelihood ratio test", statistic, fit$rank, digits)
  )
}
