#' Find a root from noisy evaluations
#'
#' Solves `E[fn(theta)] = 0` by stochastic approximation, where that mean increases in `theta`, as
#' the gradient of a convex function does. Steps go against `fn`: for a decreasing mean, negate it.
#'
#' @section Methods:
#' With `gamma` the rate of a step:
#'
#' * `"classic"` (Robbins and Monro, 1951) moves by `-gamma * fn(theta)`. A rate that is too large
#'   throws it far away.
#' * `"proximal"` (Toulis, Horel and Airoldi, 2021) aims at the point `x` with
#'   `x = theta - gamma * E[fn(x)]`, which never overshoots. It approaches `x` in `inner_steps`
#'   calls (the *nested* procedure). Where `prox` gives `x`, it moves by `-gamma * fn(x)` (the
#'   *idealised* one).
#' * `"implicit"` solves `x = theta - gamma * fn(x, z)` for each draw `z`.
#'
#' @section The default rate:
#' `rate = NULL` needs no tuning, on any scale. It searches for a change of sign, and then
#' alternates between measuring the slope and taking steps scaled by its inverse, all within
#' `steps`. Intervals need about 200 steps for one unknown, and 1,000 for each of several. Where
#' rare events carry the mean, they need enough steps to see about 50.
#'
#' The search looks beyond the root. Where `fn` gives `NA` or `NaN` past some value of an unknown,
#' as `log()` does below 0, it finds that edge and goes on without crossing it. A function that
#' stops there ends the run, so let it return `NA`, or give a positive parameter as its logarithm.
#'
#' @section A rate of your own:
#' The textbook procedure then runs from `start`, and spends every step. Only the nested procedure
#' without `lipschitz`, and [rate_search_converge()], first spend some on a search. The slope behind
#' the standard errors comes from the run itself, so they are rougher than the default's.
#'
#' @section Conditions:
#' `sgd_error_no_root` and `sgd_error_decreasing` say what the search saw. `sgd_error_diverged`
#' carries the `trace`. `sgd_warning_not_converged` means that the last values do not average zero,
#' or that the slope is lost in the noise. An error in your function is raised as
#' `sgd_error_callback`, and an unusable value as `sgd_error_callback_value`; both carry the `step`
#' and `theta`. `NA` is unusable unless it marks such an edge, with the root inside it. Each
#' distinct warning of your function is passed on once, at the end, up to ten.
#'
#' @param fn A function of `theta`, or of `theta` and a draw where `draw` is given, that returns as
#'   many numbers as `start` has. It may use R's generator, so [set.seed()] repeats a run.
#' @param start A numeric vector of up to 200 elements. `theta` gets its names.
#' @param steps A whole number: the most calls of `fn`, inner ones included. With `draw`, the most
#'   draws. The default rate needs at least 30 for each unknown.
#' @param method A string: `"proximal"`, `"classic"` or `"implicit"`.
#' @param rate `NULL`, or a [rate][rate_power]. `rate_search_converge()` needs its `switch_at`.
#' @param inner_steps `NULL` for 10, or a whole number: the calls in each nested step. The default
#'   rate takes fewer in its earliest steps.
#' @param average `TRUE` or `FALSE`: whether to return the mean of the iterates. The default rate
#'   averages its last leg.
#' @param lipschitz `NULL`, or a positive number that bounds the slope of the mean, for the nested
#'   procedure at a given `rate`. Too large a bound is the safer error. The default rate measures
#'   the slope, and has no use for it.
#' @param final_step `TRUE` or `FALSE`: whether each nested step closes with an explicit one, as
#'   published. That step is not damped, and it discards what the inner calls knew of the noise.
#' @param prox `NULL`, or for `"proximal"` a function of `theta` and `gamma` that returns the
#'   proximal point `x`.
#' @param draw `NULL`, or a function without arguments whose value becomes the second argument of
#'   `fn`. `"implicit"` needs it, and calls `fn` several times for each draw.
#' @return An object of class `sgd_root`, with the methods of [sgd_approximation]. Its `steps` are
#'   those spent, `slope` is the estimated Jacobian or `NULL`, and `converged` is `TRUE` or `FALSE`.
#' @seealso [sgd_quantile()]
#' @examples
#' # The dose at which nine in ten respond
#' set.seed(1)
#' respond <- function(dose) rbinom(1, 1, plogis((dose - 250) / 25))
#' fit <- robbins_monro(function(dose) respond(dose) - 0.9, c(dose = 0), 2000)
#' fit
#' plot(fit)
#'
#' # A regression, from one new row at a time
#' new_row <- function() list(x = c(1, age <- runif(1, 20, 80)), y = 3 + 0.5 * age + rnorm(1))
#' gradient <- function(beta, row) row$x * (sum(row$x * beta) - row$y)
#' robbins_monro(gradient, c(intercept = 0, age = 0), 5000, "implicit", draw = new_row)
#' @export
robbins_monro <- function(
  fn,
  start,
  steps,
  method = "proximal",
  rate = NULL,
  inner_steps = NULL,
  average = FALSE,
  lipschitz = NULL,
  final_step = FALSE,
  prox = NULL,
  draw = NULL
) {
  check_given(c(fn = missing(fn), start = missing(start), steps = missing(steps)))
  method <- match_choice(method, c("proximal", "classic", "implicit"), "method")
  functions <- root_functions(fn, prox, draw, method)
  check_root_start(start)
  check_approximation_rate(rate)
  check_flag(average, "average")
  scheme <- if (method != "proximal") {
    method
  } else if (is.null(prox)) {
    "nested"
  } else {
    "idealised"
  }
  plan <- c(
    list(start = as.double(start), steps = steps, scheme = scheme, rate = rate, average = average),
    nested_settings(scheme, inner_steps, lipschitz, final_step)
  )
  plan <- fit_to_steps(plan, inner_steps)
  work <- function(session) rust_root(replace(plan, "rate", list(core_rate(rate))), session)
  run <- call_loop(work, functions, names(start), steps)
  new_root(run, plan, start, match.call())
}

most_unknowns <- 200
most_root_steps <- 1e12
least_steps_per_unknown <- 30

root_functions <- function(fn, prox, draw, method) {
  functions <- list(fn = fn, prox = prox, draw = draw)
  for (name in c("fn", names(Filter(Negate(is.null), functions)))) {
    if (!is.function(functions[[name]])) refuse_argument(name, "a function", functions[[name]])
  }
  if (method == "implicit" && is.null(draw)) {
    abort(
      "argument",
      "`method = \"implicit\"` needs `draw`, a function that makes one draw for `fn(theta, draw)`.",
      argument = "draw"
    )
  }
  if (method != "proximal" && !is.null(prox)) {
    abort("argument", "`prox` is for `method = \"proximal\"`.", argument = "prox")
  }
  functions
}

check_root_start <- function(start) {
  check_numbers(start, "start")
  if (length(start) > most_unknowns) {
    abort(
      "size",
      "`start` has ",
      counted(length(start)),
      " elements. The most is ",
      most_unknowns,
      "."
    )
  }
}

nested_settings <- function(scheme, inner_steps, lipschitz, final_step) {
  if (!is.null(inner_steps)) {
    check_count(inner_steps, "inner_steps")
  }
  if (!is.null(lipschitz)) {
    check_positive(lipschitz, "lipschitz")
  }
  check_flag(final_step, "final_step")
  if (scheme == "nested") {
    list(inner_steps = inner_steps %||% 10, lipschitz = lipschitz, final_step = final_step)
  }
}

# Refuses a number of steps that the plan cannot work with.
fit_to_steps <- function(plan, inner_steps) {
  check_count(plan$steps, "steps")
  if (plan$steps > most_root_steps) {
    abort("size", "`steps` must be at most ", format(most_root_steps), ".")
  }
  nested <- plan$scheme == "nested"
  searches <- is.null(plan$rate) || isTRUE(plan$rate$searches) || nested && is.null(plan$lipschitz)
  room <- if (searches) plan$steps %/% 4 else plan$steps
  if (nested && is.null(inner_steps)) {
    plan$inner_steps <- max(1, min(plan$inner_steps, room - plan$final_step))
  }
  one_step <- if (nested) plan$inner_steps + plan$final_step else 1
  least <- if (searches) {
    max(least_steps_per_unknown * length(plan$start), 4 * one_step)
  } else {
    one_step
  }
  if (plan$steps < least) {
    why <- if (searches) "to find the scale of `fn` and take steps" else "for one nested step"
    refuse_argument("steps", paste("at least", counted(least), why), plan$steps)
  }
  plan
}
