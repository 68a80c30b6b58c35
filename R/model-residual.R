# What the models whose loss is a function of the residual share: quantile and Huber regression.

residual_model <- function(kind, name, parameter) {
  model <- new_model(kind, name, "identity", native = "constant", variance = function(mu) {
    rep(1, length(mu))
  })
  replace(model, names(parameter), parameter)
}

residual_kind <- function() {
  list(
    subclass = "sgd_residual_fit",
    penalized = NULL,
    instead = ", or penalise a \"gaussian\" model",
    named = steps_towards_optimum,
    stepped_as_glm = FALSE,
    scaling = standard_scaling,
    null = function(problem, control) {
      centre <- median(problem_response(problem) - problem_predictor(problem, NULL, control))
      if (problem$design$intercept) centre
    },
    deviance = function(problem, coefficients, control) {
      scaling <- list(centres = 0 * coefficients, factors = 0 * coefficients + 1)
      measure(problem, coefficients, scaling, control, information = FALSE)$deviance
    },
    needs_pilot = TRUE
  )
}

#' @export
residuals.sgd_residual_fit <- function(object, type = "response", ...) {
  residuals.sgd_fit(
    object,
    match_choice(type, c("response", "pearson", "working", "partial"), "type"),
    ...
  )
}

#' @export
weights.sgd_residual_fit <- function(object, type = "prior", ...) {
  if (match_choice(type, c("prior", "working"), "type") == "prior") {
    return(NextMethod())
  }
  if (is.null(object[["scale"]])) {
    refuse_for_model("working weights", object$family)
  }
  sizes <- abs(residuals(object, "pearson"))
  corner <- object$family$k * object$scale
  ifelse(sizes > corner, corner / sizes, 1)
}
