# What sets a kind of model apart. Each R/model-*.R lists what differs from `glm_kind`.
#
#   subclass   of its fits
#   by_rows    whether its loss has one predictor and adds over rows, as very many columns need
#   prepare    (frame, parts): both, once the formula's special terms and the response are dealt with
#   problem    (frame, blueprint, family, control): the lists that Rust reads
#   core       (problem, session): the family as Rust reads it
#   optimum    (problem, frame, names, start, control): the fit of "auto"
#   penalized  the same after a penalty, or NULL where there is none; `instead` then adds advice
#   named      the same after a procedure
#   sandwich   (fit, problem, clusters): the variance from the rows' scores
#   aic        (problem, deviance): less twice the rank, or NULL to ask the family
#   describe   (fit, digits): the lines under the coefficients, or NULL for those of glm()
#
# Those whose `named` is `steps_towards_optimum()` also have the fields that it lists.

kind_of <- function(family) {
  name <- attr(family, "kind") %||% "glm"
  key <- paste("kind", name)
  cache[[key]] <- cache[[key]] %||%
    {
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
      replace(glm_kind(), names(own), own)
    }
}

glm_kind <- function() {
  list(
    by_rows = TRUE,
    prepare = prepare_glm,
    problem = glm_problem,
    core = function(problem, session) core_family(problem$family, problem$response$native, session),
    optimum = best_fit,
    penalized = penalized_fit,
    named = named_fit,
    sandwich = loss_sandwich,
    aic = function(problem, deviance) NULL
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

# A fit that went on from an `earlier` one, with the path and the passes of both.
continued <- function(earlier, result, rows) {
  if (!is.null(earlier)) {
    later <- result$steps > rows | seq_along(result$steps) == length(result$steps)
    result$path <- cbind(earlier$path, result$path[, later, drop = FALSE])
    result$steps <- c(earlier$steps, as.double(earlier$passes) * rows + result$steps[later])
    result$passes <- earlier$passes + result$passes
  }
  result
}

# How far, in standard errors, a parameter that is estimated between fits may still move. Small
# data gets the last digits.
settled_within <- function(problem, names, control) {
  if (row_count(problem$design) * (length(names) + 10) <= 2e5) 1e-6 else 0.2 * control$tolerance
}

most_rounds <- 100

# Adds what that parameter could still do to the certificate.
with_shift <- function(result, shift, control) {
  result$distance <- result$distance + shift
  if (result$outcome == "converged" && !isTRUE(result$distance <= control$tolerance)) {
    result$outcome <- if (is.null(control$passes)) "stalled" else "out_of_passes"
  }
  result
}

test_line <- function(name, statistic, freedom, digits) {
  chance <- format.pval(pchisq(statistic, freedom, lower.tail = FALSE), digits = digits)
  paste0(
    name,
    ": ",
    format(unname(statistic), digits = digits),
    " on ",
    freedom,
    " degrees of freedom, p-value ",
    chance,
    "."
  )
}
