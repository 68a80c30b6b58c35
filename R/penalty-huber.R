# Penalised Huber regression: the coefficients and the scale, in turn.

penalized_huber <- function(penalty, problem, frame, names, start, control) {
  if (inherits(penalty, "sgd_path_plan")) {
    advice <- "Its scale changes with `lambda`. Give `sgd()` one `penalty` at a time."
    refuse_for_model("path", problem$family, advice)
  }
  squares <- replace(problem, "family", list(as_family("gaussian")))
  plan <- list(single = TRUE)
  found <- solve_penalized(penalty, plan, squares, names, NULL, pilot_control(control))
  first <- single_result(found, penalty, problem, length(names))
  first$coefficients <- start %||% first$coefficients
  settled <- fit_with_scale(problem, first, names, control, function(problem, earlier, control) {
    result <- penalized_fit(penalty, problem, frame, names, earlier$coefficients, control)
    replace_fields(result, passes = earlier$passes + result$passes)
  })
  result <- replace_fields(settled$result, family = settled$family, dispersion = NA_real_)
  result$fields$scale <- settled$family$scale
  without_ridge_freedom(result, penalty)
}
