#' Stochastic gradient methods
#'
#' A method other than `"auto"` runs the textbook procedure, one row to a step, and reports that
#' procedure's own variance. `sgd_method()` combines the parts that the named ones are made of.
#'
#' With the row's columns `x`, its score `s` and the rate `gamma`, an explicit step is
#' `theta + gamma * D %*% s(theta)`. An implicit step takes the score at the new `theta`, which
#' makes it stable at any rate.
#'
#' | Name | `update` | `average` | `metric` | `momentum` |
#' |---|---|---|---|---|
#' | `"explicit"`, `"sgd"` | explicit | | identity | |
#' | `"implicit"` | implicit | | identity | |
#' | `"asgd"` | explicit | yes | identity | |
#' | `"ai-sgd"` | implicit | yes | identity | |
#' | `"sakrison"` | explicit | | information | |
#' | `"second-order"` | implicit | | information | |
#' | `"adagrad"` | explicit | | adagrad | |
#' | `"rmsprop"` | explicit | | rmsprop | |
#' | `"adam"` | explicit | | adam | 0.9 |
#' | `"momentum"` | explicit | | identity | 0.9 |
#' | `"nesterov"` | explicit | | identity | 0.9, looking ahead |
#'
#' @section Metrics:
#' * `"identity"`: `D` is the identity.
#' * `"information"`: `D` is the inverse of the mean information of the rows so far, whose sum
#'   starts at the identity. `rate_power(1)` then attains the Cramer-Rao bound. A step costs the
#'   square of the number of columns.
#' * `"adagrad"`: each column is divided by `sqrt(G + 1e-12)`, where `G` sums its squared scores.
#'   The published method has a [rate_constant()].
#' * `"rmsprop"`: by `sqrt(v) + 1e-8`, where `v` is their running mean, with a memory of 0.9.
#' * `"adam"`: likewise with a memory of 0.999. Here the momentum is the memory of the mean
#'   score, and both means are corrected for their start at zero.
#'
#' @section Divergence:
#' A run whose iterate or score is not finite, or that ends with a million times the deviance of
#' its start, is an error of class `sgd_error_diverged`. Its fields are the `step`, the stability
#' `limit` of the rate, and the `trace` so far.
#'
#' @param update A string: `"implicit"` or `"explicit"`.
#' @param average `TRUE` to return the mean of all iterates, or `FALSE` for the last one.
#' @param metric A string: one of the metrics above.
#' @param momentum A number from 0 to below 1: the share of the last step that carries over. Or a
#'   string: `"none"`, `"classical"` (0.9) or `"nesterov"` (0.9, looking ahead).
#' @param nesterov `TRUE` or `FALSE`: whether the score is taken after the momentum's move.
#' @return A list of class `sgd_method`, for the `method` argument of [sgd()].
#' @seealso [rate_power()], [sgd_control()], [sgd_variance()], and `vignette("stability")`.
#' @examples
#' set.seed(1)
#' summary(sgd(stations ~ mag, quakes, "poisson", "ai-sgd"))
#'
#' implicit_adagrad <- sgd_method("implicit", metric = "adagrad")
#' sgd(stations ~ mag, quakes, "poisson", implicit_adagrad, control = sgd_control(passes = 5))
#' @export
sgd_method <- function(
  update = "implicit",
  average = FALSE,
  metric = "identity",
  momentum = 0,
  nesterov = FALSE
) {
  check_flag(average, "average")
  check_flag(nesterov, "nesterov")
  metrics <- c("identity", "information", "adagrad", "rmsprop", "adam")
  if (is.character(momentum)) {
    kind <- match_choice(momentum, c("none", "classical", "nesterov"), "momentum")
    nesterov <- nesterov || kind == "nesterov"
    momentum <- if (kind == "none") 0 else 0.9
  }
  if (!is_number(momentum) || momentum < 0 || momentum >= 1) {
    refuse_argument("momentum", "a number from 0 to below 1", momentum)
  }
  method <- list(
    update = match_choice(update, c("implicit", "explicit"), "update"),
    average = average,
    metric = match_choice(metric, metrics, "metric"),
    momentum = momentum,
    nesterov = nesterov
  )
  if (nesterov && (momentum == 0 || method$metric == "adam")) {
    abort("argument", "`nesterov` needs a positive `momentum`, and a metric other than \"adam\".")
  }
  `class<-`(method, "sgd_method")
}

method_presets <- list(
  explicit = list("explicit"),
  sgd = list("explicit"),
  implicit = list("implicit"),
  asgd = list("explicit", TRUE),
  "ai-sgd" = list("implicit", TRUE),
  sakrison = list("explicit", metric = "information"),
  "second-order" = list("implicit", metric = "information"),
  adagrad = list("explicit", metric = "adagrad"),
  rmsprop = list("explicit", metric = "rmsprop"),
  adam = list("explicit", metric = "adam", momentum = 0.9),
  momentum = list("explicit", momentum = "classical"),
  nesterov = list("explicit", momentum = "nesterov")
)

as_method <- function(method, others = NULL) {
  if (inherits(method, "sgd_method")) {
    return(method)
  }
  if (!is_string(method) || !method %in% names(method_presets)) {
    names <- toString(quoted(c(others, names(method_presets))))
    refuse_argument("method", paste("the result of `sgd_method()`, or one of", names), method)
  }
  do.call(sgd_method, method_presets[[method]])
}

method_label <- function(method) {
  paste(
    collapse = " ",
    c(
      if (method$average) "averaged",
      method$update,
      "SGD",
      if (method$metric != "identity") paste0("with the ", method$metric, " metric"),
      if (method$momentum > 0) {
        c(
          if (method$metric == "identity") "with" else "and",
          if (method$nesterov) "Nesterov",
          "momentum",
          method$momentum
        )
      }
    )
  )
}

#' @export
print.sgd_method <- function(x, ...) {
  writeLines(paste("Method:", method_label(x)))
  invisible(x)
}

# What a named method runs with. For "auto", the penalty alone, or NULL.
as_procedure <- function(method, penalty, rate, control) {
  if (!inherits(control, "sgd_control")) {
    refuse_argument("control", "the result of `sgd_control()`", control)
  }
  if (!is.null(rate) && !inherits(rate, "sgd_rate")) {
    refuse_argument("rate", "NULL, or a rate such as `rate_power(1)`", rate)
  }
  if (!is.null(penalty) && !inherits(penalty, "sgd_penalty")) {
    refuse_argument("penalty", "NULL, or a penalty such as `penalty_lasso(0.1)`", penalty)
  }
  if (identical(method, "auto")) {
    if (!is.null(rate)) {
      abort("argument", "`rate` needs a named `method`, such as \"implicit\", not \"auto\".")
    }
    return(if (!is.null(penalty)) list(penalty = penalty))
  }
  parts <- as_method(method, "auto")
  if (!is.null(penalty) && parts$metric == "information") {
    abort("argument", "`penalty` needs a diagonal metric, which a second-order method lacks.")
  }
  list(
    given = method,
    method = parts,
    rate = rate,
    penalty = if (isTRUE(penalty$lambda > 0)) penalty
  )
}
