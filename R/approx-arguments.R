# Arguments that the stochastic approximations share.

check_given <- function(absent) {
  if (any(absent)) {
    name <- names(which(absent))[1]
    abort("argument", "`", name, "` is missing, and has no default.", argument = name)
  }
}

check_numbers <- function(value, name) {
  if (!is.numeric(value) || length(value) == 0 || !all(is.finite(value))) {
    refuse_argument(name, "a vector of finite numbers", value)
  }
}

check_approximation_rate <- function(rate) {
  if (!is.null(rate) && !inherits(rate, "sgd_rate")) {
    refuse_argument("rate", "NULL or a rate, such as `rate_power(1)`", rate)
  }
  if (isTRUE(rate$searches) && is.null(rate$switch_at)) {
    abort(
      "argument",
      "`rate_search_converge()` needs `switch_at` here, as there is no loss to watch.",
      argument = "rate"
    )
  }
}

# The core knows a rate that switches by its window, which a given switch leaves unused.
core_rate <- function(rate) if (isTRUE(rate$searches)) c(rate, window = 1) else rate

filled_names <- function(values, stem) {
  names <- names(values) %||% character(length(values))
  numbered <- if (length(values) == 1) stem else paste0(stem, seq_along(values))
  ifelse(is.na(names) | !nzchar(names), numbered, names)
}
