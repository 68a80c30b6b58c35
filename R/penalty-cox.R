# What a penalised Cox model needs beyond the others: its rows have no loss of their own.

is_cox <- function(family) identical(attr(family, "kind"), "cox")

penalized_cox <- function(penalty, problem, frame, names, start, control) {
  is_path <- inherits(penalty, "sgd_path_plan")
  if (is_path && penalty$measure != "deviance") {
    refuse_argument("measure", "\"deviance\" for a Cox model", penalty$measure)
  }
  if (!is_path && is_smooth(penalty) && length(frame$clusters) > 0) {
    abort(
      "formula",
      "With a `penalty`, give the clusters to `vcov()` or `summary()`, in `cluster`."
    )
  }
  result <- penalized_fit(penalty, problem, frame, names, start, control)
  if (!is_path) {
    means <- result$fields$scaling$centres
    is_indicator <- abs(result$fields$scaling$factors^-2 - means * (1 - means)) < 1e-10
    result$fields$means <- `names<-`(replace(means, is_indicator, 0), names)
    result$fields$mean_offset <- problem$response$summary$offsets[1]
    result$fields$events <- count_events(problem)
  }
  result
}

cox_information <- function(problem, coefficients, scaling, control) {
  point <- c(scaling, list(coefficients = coefficients))
  call_on_problem(rust_penalized_cox_information, problem, point, control = control)
}

# As in ridge_sandwich(), each row gives up its share of the scores' sum.
cox_ridge_sandwich <- function(fit, problem, clusters) {
  weights <- row_weights(problem)
  scores <- weights * cox_scores(problem, fit$coefficients, fit$control)
  scores <- scores - outer(weights / sum(weights), colSums(scores))
  outer_products(scores, clusters, inverse_information(fit))
}
