# What sets a kind of model apart. Each R/model-*.R lists what differs from `glm_kind`.
#
#   subclass   of its fits
#   by_rows    whether its loss has one predictor and adds over rows, as very many columns need
#   one_sided  whether its formula has no response
#   prepare    (frame, parts): both, with the response and any special terms dealt with
#   problem    (frame, blueprint, family, control): the lists that Rust reads
#   core       (problem, session): the family as Rust reads it
#   optimum    (problem, frame, names, start, control): the fit of "auto"
#   penalized  the same after a penalty, or NULL where there is none; `instead` then adds advice
#   named      the same after a procedure
#   sandwich   (fit, problem, clusters): the variance from the rows' scores
#   aic        (problem, deviance): less twice the rank, or NULL to ask the family
#   continue   (fit, problem, places, names): see R/update-models.R
#   on_spark   whether sums over partitions give all that its fit needs
#   fields     functions of the fit, for the fields that it does not store
#   describe   (fit, digits): the lines under the coefficients, or NULL for those of glm()
#
# Those that are not `stepped_as_glm` also have the fields that `steps_towards_optimum()` lists.

kind_of <- function(family) {
  name <- attr(family, "kind") %||% "glm"
  if (is.null(cache$kinds[[name]])) {
    own <- switch(
      name,
      negbin = negbin_kind(),
      tweedie = tweedie_kind(),
      huber = huber_kind(),
      quantile = quantile_kind(),
      multinomial = multinomial_kind(),
      cox = cox_kind(),
      moments = moments_kind()
    )
    kind <- replace(glm_kind(), names(own), own)
    cache$kinds[[name]] <- replace_fields(kind, fields = c(common_fields(), kind$fields))
  }
  cache$kinds[[name]]
}

model_kind <- function(fit) attr(.subset2(fit, "family"), "kind") %||% "glm"

# Whether glm() could have the fit's family.
is_glm_like <- function(fit) model_kind(fit) %in% c("glm", "negbin", "tweedie")

glm_kind <- function() {
  list(
    by_rows = TRUE,
    prepare = prepare_glm,
    problem = glm_problem,
    core = core_family,
    optimum = best_fit,
    penalized = penalized_fit,
    named = named_fit,
    stepped_as_glm = TRUE,
    sandwich = loss_sandwich,
    aic = function(problem, deviance) NULL,
    continue = continue_glm,
    on_spark = TRUE,
    fields = glm_fields()
  )
}

prepare_glm <- function(frame, parts) {
  if (inherits(frame$variables[[frame$response]], "Surv")) {
    abort(
      "response",
      "The response ",
      response_name(frame),
      " holds survival times: use `model = \"cox\"`."
    )
  }
  list(frame = frame, parts = parts)
}

# A model is a family as far as that goes, so that whatever reads a family can read it.
new_model <- function(kind, name, link, ..., native = NULL) {
  link <- make.link(link)
  fields <- c(list(family = name, link = link$name), link[names(link) != "name"], list(...))
  structure(
    fields,
    kind = kind,
    native = native,
    class = c(paste0("sgd_", kind, "_model"), "sgd_model", "family")
  )
}

#' @export
print.sgd_model <- function(x, ...) {
  writeLines(paste("Model:", x$family))
  invisible(x)
}

refuse_for_model <- function(what, family, advice = NULL) {
  abort(
    "argument",
    "The model \"",
    family$family,
    "\" has no ",
    what,
    ".",
    if (!is.null(advice)) c(" ", advice)
  )
}
