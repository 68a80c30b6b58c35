#' Fit again with changes
#'
#' As [update()], but what you do not change comes from the fit itself: its own rows are used even
#' if their name has since been given to other data.
#'
#' @param object A fit from [sgd()] or [sgd_xy()].
#' @param formula. A formula of changes, as in [update.formula()].
#' @param ... Named arguments to change. `NULL` removes one.
#' @param evaluate `TRUE` to fit, or `FALSE` to return the call.
#' @return A new fit, or a call.
#' @examples
#' fit <- sgd(mpg ~ wt + hp, mtcars)
#' update(fit, . ~ . - hp, subset = cyl > 4)
#' @export
update.sgd_fit <- function(object, formula., ..., evaluate = TRUE) {
  check_flag(evaluate, "evaluate")
  changes <- eval(substitute(alist(...)))
  if (!all(nzchar(names(changes) %||% character(length(changes))))) {
    abort("argument", "Give the arguments to change by name.")
  }
  call <- object$call
  if (!missing(formula.)) {
    call$formula <- update(formula(object), formula.)
  }
  for (name in names(changes)) {
    if (name %in% names(call) || !is.null(changes[[name]])) call[[name]] <- changes[[name]]
  }
  if (!evaluate) {
    return(call)
  }
  if (is.null(object$terms)) {
    update_matrix_fit(object, call, changes, parent.frame())
  } else {
    update_formula_fit(object, call, changes, parent.frame())
  }
}

update_formula_fit <- function(fit, call, changes, caller) {
  keeps_data <- !"data" %in% names(changes)
  if (keeps_data) {
    raw_frame(fit)
  }
  private <- environment(fit$terms)
  # Names in the changes are the caller's; all others are the fit's first.
  kept <- as.list(private, all.names = TRUE)
  theirs <- all.names(as.call(c(quote(list), changes)))
  scope <- list2env(
    kept[!names(kept) %in% Filter(function(name) exists(name, caller), theirs)],
    parent = caller
  )
  actual <- call
  actual[[1]] <- sgd
  formula <- if (inherits(call$formula, "formula")) call$formula else eval(call$formula, private)
  actual$formula <- `environment<-`(formula, scope)
  if (keeps_data && !is.null(fit$frame$data_name)) {
    actual$data <- fit_data(fit)
  }
  if (!"model" %in% names(changes)) {
    actual$model <- fit$family
  }
  if (!"control" %in% names(changes)) {
    actual$control <- fit$control
  }
  updated <- eval(actual, scope)
  with_call_of(updated, call, scope)
}

# Gives a fit the call that the user would have written, with the objects that it names.
with_call_of <- function(fit, call, scope) {
  data <- fit_data(fit)
  own <- environment(fit$terms)
  if (!is.null(data)) {
    rm(list = fit$frame$data_name, envir = own)
  }
  given <- as.list(call)[-1]
  bind_objects(own, given[!names(given) %in% c("formula", data_masked)], names(own), scope)
  fit$call <- portable_call(call, "sgd")
  bind_call(fit, data)
}

update_matrix_fit <- function(fit, call, changes, caller) {
  variables <- if (!all(c("x", "y") %in% names(changes))) raw_frame(fit)$variables
  arguments <- list(
    x = variables$x,
    y = variables$y,
    weights = variables[["(weights)"]],
    offset = variables[["(offset)"]],
    model = fit$family,
    intercept = fit$blueprint$intercept,
    control = fit$control
  )
  for (name in intersect(c("weights", "offset"), setdiff(names(call), names(changes)))) {
    if (is.null(variables)) abort("argument", "New rows need their own `", name, "`, or NULL.")
  }
  arguments[names(changes)] <- lapply(changes, eval, caller)
  updated <- do.call(sgd_xy, Filter(Negate(is.null), arguments))
  updated$call <- portable_call(call, "sgd_xy")
  updated
}
