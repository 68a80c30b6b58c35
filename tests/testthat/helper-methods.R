method_names <- c(
  "explicit",
  "implicit",
  "asgd",
  "ai-sgd",
  "sakrison",
  "second-order",
  "adagrad",
  "rmsprop",
  "adam",
  "momentum",
  "nesterov"
)

as_given <- function(passes = 1) sgd_control(passes, order = "cyclic", standardize = FALSE)

# The root of `length = gain * score(eta + reach * length)`, found independently.
implicit_length <- function(score, eta, gain, reach) {
  equation <- function(length) length - gain * score(eta + reach * length)
  uniroot(equation, c(-1e-3, 1e-3), extendInt = "upX", tol = 1e-15)$root
}
