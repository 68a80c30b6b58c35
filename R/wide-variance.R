# Variances of a wide fit: of the coefficients asked for, by linear solves.

# Beyond this many coefficients, the dense information is the faster way where it can be had.
most_solved <- 200
# The most numbers that the solves for one answer may hold.
most_solved_values <- 2e8

#' @rdname sgd_wide
#' @export
vcov.sgd_wide <- function(object, type = NULL, cluster = NULL, complete = TRUE, ..., parm = NULL) {
  check_no_mistakes(...)
  check_flag(complete, "complete")
  chosen <- chosen_coefficients(object, parm)
  if (!complete) {
    chosen <- chosen[!is.na(object$coefficients[chosen])]
  }
  chosen_covariance(object, chosen, type, cluster)
}

#' @rdname sgd_wide
#' @export
confint.sgd_wide <- function(object, parm, level = 0.95, type = NULL, cluster = NULL, ...) {
  check_no_dots(...)
  check_level(level)
  chosen <- chosen_coefficients(object, if (!missing(parm)) parm)
  errors <- chosen_errors(object, chosen, type, cluster)
  tails <- c(1 - level, 1 + level) / 2
  labels <- paste(format(100 * tails, trim = TRUE, scientific = FALSE, digits = 3), "%")
  intervals <- object$coefficients[chosen] + outer(errors, qnorm(tails))
  `dimnames<-`(intervals, list(names(object$coefficients)[chosen], labels))
}

wide_variance_type <- function(type, cluster) {
  type <- variance_type(type, cluster)
  if (!type %in% c("model", "robust", "cluster")) {
    abort("argument", "`type = \"", type, "\"` is for the named methods, not for \"auto\".")
  }
  type
}

chosen_covariance <- function(fit, chosen, type, cluster) {
  check_is_optimum(fit)
  type <- wide_variance_type(type, cluster)
  covered <- match(chosen, fit$wide$covered)
  covariance <- if (type == "model" && !anyNA(covered)) {
    fit$dispersion * fit$wide$covariance[covered, covered, drop = FALSE]
  } else {
    dense <- if (length(chosen) > most_solved || !is.null(fit$unscaled)) as_dense_fit(fit)
    if (is.null(dense)) {
      solved_covariance(fit, chosen, type, cluster)
    } else {
      vcov(dense, type, cluster)[chosen, chosen, drop = FALSE]
    }
  }
  open <- which(chosen %in% fit$wide$undetermined)
  unknown <- c(which(is.na(fit$coefficients[chosen])), open)
  covariance[unknown, ] <- covariance[, unknown] <- NA
  covariance[cbind(open, open)] <- Inf
  names <- names(fit$coefficients)[chosen]
  `dimnames<-`(covariance, list(names, names))
}

solved_covariance <- function(fit, chosen, type, cluster) {
  height <- length(fit$coefficients) + if (type == "cluster") fit$rows else 0
  if (as.double(length(chosen)) * height > most_solved_values) {
    refuse_variances(length(chosen), "The covariance of ")
  }
  if (type == "model") {
    return(fit$dispersion * ask_wide(fit, list(kind = "covariance", columns = chosen)))
  }
  fit <- in_any_order(fit, cluster)
  sandwich <- function(fit, problem, clusters = NULL) {
    ask_wide(fit, list(kind = "sandwich", columns = chosen, clusters = clusters), problem)
  }
  if (type == "robust") {
    sandwich(fit, fit_problem(fit))
  } else {
    clustered_variance(fit, cluster, sandwich)
  }
}

# The standard errors alone, which cost far less where there are many.
chosen_errors <- function(fit, chosen, type, cluster) {
  is_many <- length(chosen) > 8 && !all(chosen %in% fit$wide$covered) && is.null(fit$unscaled)
  if (!is_many || wide_variance_type(type, cluster) != "model") {
    return(sqrt(diag(chosen_covariance(fit, chosen, type, cluster), names = FALSE)))
  }
  errors <- sqrt(fit$dispersion * drop(ask_wide(fit, list(kind = "variances", columns = chosen))))
  errors[chosen %in% fit$wide$undetermined] <- Inf
  replace(errors, is.na(fit$coefficients[chosen]), NA)
}

check_is_optimum <- function(fit) if (!is.null(fit$procedure)) check_has_variance(fit)

ask_wide <- function(fit, question, problem = fit_problem(fit)) {
  check_is_optimum(fit)
  ask_at <- function(coefficients) {
    question$coefficients <- coefficients
    call_on_problem(rust_wide_answer, problem, question, control = fit$control)
  }
  estimates <- known_coefficients(fit)
  # Rounding may have taken a mean that is at the edge of the link's range just past it.
  answer <- tryCatch(ask_at(estimates), sgd_error_start = function(error) {
    inside <- (seq_along(estimates) == fit$blueprint$intercept) * problem$response$typical$predictor
    tryCatch(ask_at(estimates + 1e-7 * (inside - estimates)), sgd_error_start = function(error) {
      abort(
        "no_variance",
        "Some fitted means are at the edge of the link's range, where these ",
        "standard errors can't be had."
      )
    })
  })
  if (is.null(answer) && is.null(question$design)) {
    refuse_variances(length(question$columns), "The variances of ")
  }
  answer %||%
    abort(
      "size",
      "With so many columns, each prediction's error takes a linear solve, and ",
      counted(row_count(question$design)),
      " would take too long. Give fewer rows in `newdata`."
    )
}

refuse_variances <- function(count, what) {
  abort(
    "size",
    what,
    counted(count),
    " coefficients would take too much memory or time. Name those that you need, ",
    "in `confint(fit, parm)` or `vcov(fit, parm = )`."
  )
}

without_subclass <- function(fit) `class<-`(fit, setdiff(class(fit), "sgd_wide"))

# The same fit with its whole inverse information. NULL where that is too large, or where it would
# take other columns for the redundant ones.
as_dense_fit <- function(fit) {
  if (!is.null(fit$unscaled)) {
    return(without_subclass(fit))
  }
  if (length(fit$coefficients) > max_columns) {
    return(NULL)
  }
  problem <- fit_problem(fit)
  problem$design$wide <- FALSE
  aliased <- unname(is.na(fit$coefficients))
  control <- replace(fit$control, "passes", 1)
  start <- replace(fit$coefficients, aliased, 0)
  found <- run_fit(problem, names(start), unname(start), control, stay_local = TRUE)
  fit[c("unscaled", "root", "refined")] <- found[c("covariance", "root", "refined")]
  if (identical(found$aliased, aliased)) without_subclass(fit)
}

# Before the rows go: the whole variance where it is within reach, and else that of a summary.
with_lasting_variance <- function(fit) {
  if (!is.null(fit$procedure)) {
    return(fit)
  }
  dense <- as_dense_fit(fit)
  if (!is.null(dense)) {
    return(`class<-`(dense, class(fit)))
  }
  covered <- union(fit$wide$covered, shown_columns(fit))
  if (length(covered) > length(fit$wide$covered)) {
    fit$wide$covariance <- ask_wide(fit, list(kind = "covariance", columns = covered))
    fit$wide$covered <- covered
  }
  fit
}
