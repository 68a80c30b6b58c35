noisy_line <- function(slope, root) function(theta) slope * (theta - root) + rnorm(1)

# The share of intervals that cover, and the median error in `unit`s.
repeated_roots <- function(runs, root, unit, ...) {
  arguments <- list(...)
  found <- replicate(runs, {
    fit <- do.call(robbins_monro, arguments)
    c(abs(coef(fit) - root) / sqrt(diag(vcov(fit))), abs(coef(fit) - root) / unit)
  })
  scores <- seq_along(root)
  c(coverage = mean(found[scores, ] < 1.96), error = median(found[-scores, ]))
}

quietly <- function(fit) suppressWarnings(fit, classes = "sgd_warning_not_converged")

test_that("each method takes its textbook steps at a given rate", {
  value <- function(theta) theta^3 / 10 + theta - 2 + rnorm(1)
  run <- function(...) {
    set.seed(1)
    unname(coef(quietly(robbins_monro(value, 0.5, 60, rate = rate_power(0.8, 0.7), ...))))
  }
  by_hand <- function(steps, step) {
    set.seed(1)
    Reduce(step, 0.8 * seq_len(steps)^-0.7, 0.5, accumulate = TRUE)[-1]
  }
  inner <- function(origin, gamma, count) {
    x <- origin
    for (k in seq_len(count)) {
      x <- x - (gamma * value(x) + x - origin) / (k + gamma * 3)
    }
    x
  }
  classic <- by_hand(60, function(theta, gamma) theta - gamma * value(theta))
  expect_equal(run("classic"), classic[60])
  expect_equal(run("classic", average = TRUE), mean(classic))
  nested <- by_hand(6, function(theta, gamma) inner(theta, gamma, 10))
  expect_equal(run(lipschitz = 3), nested[6])
  published <- by_hand(12, function(theta, gamma) theta - gamma * value(inner(theta, gamma, 4)))
  expect_equal(run(lipschitz = 3, inner_steps = 4, final_step = TRUE), published[12])
  prox <- function(theta, gamma) (theta + 2 * gamma) / (1 + gamma)
  idealised <- by_hand(60, function(theta, gamma) theta - gamma * value(prox(theta, gamma)))
  expect_equal(run(prox = prox), idealised[60])
})

test_that("implicit steps meet their reference values, where explicit ones diverge", {
  steps <- function(fn, start, count = 1, method = "implicit") {
    fit <- quietly(robbins_monro(fn, start, count, method, rate_power(1), draw = function() NULL))
    sgd_trace(fit)$estimate[-seq_along(start)]
  }
  poisson <- function(theta, z) exp(theta) - 1001
  expect_equal(steps(poisson, 0, 2), c(6.901835958, 6.908740983), tolerance = 1e-9)
  expect_equal(steps(function(theta, z) plogis(theta) - 1, 0), 0.4010581375, tolerance = 1e-9)
  expect_equal(steps(function(theta, z) 1 - 5 * exp(-theta), 0), 0.9444557794, tolerance = 1e-9)
  classes <- function(theta, z) exp(theta) / (1 + sum(exp(theta))) - c(1, 0)
  expect_equal(steps(classes, c(0, 0)), c(0.5170289378, -0.2290383490), tolerance = 1e-7)
  failure <- expect_error(steps(poisson, 0, 2, "classic"), "step 2", class = "sgd_error_diverged")
  expect_equal(failure$trace$estimate, c(0, 1000))
})

test_that("an implicit step solves its equation at any rate, and stops at a jump", {
  slope <- matrix(c(1, -3, 4, 2), 2)
  for (gamma in c(1e-3, 1, 1e6)) {
    step <- function(fn, start) {
      fit <- robbins_monro(fn, start, 1, "implicit", rate_constant(gamma), draw = function() 1:2)
      unname(coef(fit))
    }
    linear <- quietly(step(function(theta, z) drop(slope %*% theta) - z, c(5, 5)))
    expect_equal(linear, solve(diag(2) + gamma * slope, 5 + gamma * 1:2), tolerance = 1e-7)
    expect_equal(quietly(step(function(theta, z) (z[2] <= theta) - 0.9, 0)), min(2, 0.9 * gamma))
  }
})

test_that("the defaults find a root on any scale, with intervals that cover", {
  set.seed(1)
  dose <- function(theta) (runif(1) < plogis((theta - 300) / 20)) - 0.5
  cases <- list(
    list(noisy_line(1e-6, 3e6), 3e6, 1e6),
    list(noisy_line(1e6, 2e-5), 2e-5, 1e-6),
    list(dose, 300, 40)
  )
  found <- sapply(cases, function(case) {
    quietly(repeated_roots(130, case[[2]], case[[3]] / sqrt(800), case[[1]], 0, 800))
  })
  expect_gt(mean(found["coverage", ]), 0.93)
  expect_lt(mean(found["coverage", ]), 0.98)
  # An efficient estimate has 0.67.
  expect_true(all(found["error", ] < 1.25))
})

test_that("intervals cover where rare events carry the mean, or it bends", {
  set.seed(8)
  exceeds <- function(theta) (rnorm(1) <= theta) - 0.99
  rare <- quietly(repeated_roots(100, qnorm(0.99), 0.083, exceeds, 0, 2000))
  expect_gt(rare[["coverage"]], 0.93)
  expect_lt(rare[["error"]], 1.8)
  bent <- quietly(repeated_roots(150, 0, 0.1, function(x) expm1(x) + rnorm(1, sd = 2), 1, 400))
  expect_gt(bent[["coverage"]], 0.93)
})

test_that("a few equal outcomes at the start do not mislead the search", {
  set.seed(9)
  for (run in 1:10) {
    calls <- 0
    lucky <- function(x) ((calls <<- calls + 1) <= 3 || runif(1) < plogis(x)) - 0.9
    expect_lt(abs(coef(expect_silent(robbins_monro(lucky, 0, 1500))) - qlogis(0.9)), 0.6)
  }
})

test_that("the defaults find the edges of a domain, and keep within them", {
  set.seed(10)
  noisy_log <- function(x) log(x) + rnorm(1, sd = 3)
  found <- quietly(repeated_roots(100, 1, 3 / sqrt(1000), noisy_log, 2, 1000))
  expect_gt(found[["coverage"]], 0.91)
  expect_lt(found[["error"]], 1.3)

  near <- function(fit, root) {
    expect_true(all(abs(coef(fit) - root) < 4 * sqrt(diag(vcov(fit)))))
    expect_equal(unname(coef(fit)), root, tolerance = 0.15)
    expect_equal(unname(fit$trace$path[, length(fit$trace$steps)]), unname(coef(fit)))
  }
  share <- expect_silent(robbins_monro(function(p) rbinom(1, 1, p) - 0.9, 0.5, 4000))
  near(share, 0.9)
  expect_equal(c(share$slope), 1, tolerance = 0.4)
  near(robbins_monro(function(x) if (x > 5) NA else x - 4 + rnorm(1), 0, 2000), 4)
  near(robbins_monro(function(x) c(x[1] + 3, log(x[2])) + 3 * rnorm(2), c(0, 2), 1e4), c(-3, 1))
  counts <- function(x) rpois(1, x) - 0.2
  prox <- function(x, gamma) max(0, (x + 0.2 * gamma) / (1 + gamma))
  near(robbins_monro(counts, 3, 1e4, prox = prox), 0.2)
  draw <- function() rnorm(1)
  near(robbins_monro(function(x, z) log(x) + z, 2, 5000, "implicit", rate_power(9), draw = draw), 1)
})

test_that("a root beyond the domain is an error with the step", {
  set.seed(11)
  calls <- 0
  first <- NULL
  capped <- function(x) {
    calls <<- calls + 1
    if (x <= 5) {
      return(x - 10 + rnorm(1))
    }
    first <<- first %||% calls
    NA
  }
  failure <- expect_error(robbins_monro(capped, 0, 2000), class = "sgd_error_callback_value")
  expect_equal(failure$step, first)
  expect_lte(calls, 2000)
})

test_that("proximal steps reproduce their errors for the 0.999 quantile of a normal", {
  set.seed(12)
  error <- function(runs, gamma1, ...) {
    estimate <- function() {
      exceeds <- function(theta) (rnorm(1) <= theta) - 0.999
      coef(quietly(robbins_monro(exceeds, 0, 1e5, rate = rate_power(gamma1), ...)))
    }
    median(abs(replicate(runs, estimate()) - qnorm(0.999)))
  }
  prox <- function(theta, gamma) {
    x <- theta - gamma * (pnorm(theta) - 0.999) / (1 + gamma * dnorm(theta))
    x - (x - theta + gamma * (pnorm(x) - 0.999)) / (1 + gamma * dnorm(x))
  }
  expect_equal(error(1, 1, prox = prox), 1.4, tolerance = 0.15)
  expect_equal(error(3, 1, lipschitz = 0.4, final_step = TRUE), 1.5, tolerance = 0.1)
  expect_gt(error(3, 1000, lipschitz = 0.4, final_step = TRUE), 3)
  expect_lt(error(3, 1000, lipschitz = 0.4), 0.1)
})

test_that("the defaults handle a Jacobian that is neither symmetric nor well scaled", {
  set.seed(2)
  slope <- matrix(c(0.02, -0.3, 0.4, 5), 2)
  value <- function(theta) drop(slope %*% (theta - c(300, -2))) + rnorm(2)
  errors <- sqrt(rowSums(solve(slope)^2) / 2000)
  found <- repeated_roots(100, c(300, -2), errors, value, c(0, 0), 2000)
  expect_gt(found[["coverage"]], 0.92)
  expect_lt(found[["coverage"]], 0.99)
  expect_lt(found[["error"]], 1.3)
})

test_that("every method has a default rate, and keeps to its budget", {
  set.seed(3)
  slope <- matrix(c(1, 0.5, -1, 250), 2)
  calls <- 0
  noise <- function() {
    calls <<- calls + 1
    rnorm(2)
  }
  mean_value <- function(theta) drop(slope %*% (theta - c(a = 40, b = -1)))
  value <- function(theta, z = noise()) mean_value(theta) + z
  prox <- function(theta, gamma) solve(diag(2) + gamma * slope, theta - gamma * mean_value(0))
  efficient <- sqrt(rowSums(solve(slope)^2) / 5000)
  settings <- list(
    list(),
    list(average = TRUE),
    list(method = "classic"),
    list(prox = prox),
    list(method = "implicit", draw = noise)
  )
  for (setting in settings) {
    calls <- 0
    fit <- do.call(robbins_monro, c(list(value, c(a = 0, b = 0), 5000), setting))
    expect_equal(fit$steps, calls)
    expect_true(calls > 4990 && calls <= 5000)
    expect_true(all(abs(coef(fit) - c(40, -1)) < 5 * efficient))
    expect_true(all(abs(log(sqrt(diag(vcov(fit))) / efficient / 1.4)) < 0.4))
  }
})

test_that("a given rate reports the variance of its limit theory", {
  set.seed(4)
  slope <- matrix(c(1, -2, 2, 1), 2)
  value <- function(theta) drop(slope %*% theta) + rnorm(2)
  for (method in c("classic", "proximal")) {
    fit <- robbins_monro(value, c(1, 1), 3e4, method, rate_power(20), lipschitz = 3)
    # The symmetric part of the slope is the identity.
    expect_equal(unname(3e4 * diag(vcov(fit))) / (20^2 / (2 * 20 - 1)), c(1, 1), tolerance = 0.25)
  }
})

test_that("proximal steps survive a rate that throws classic ones away", {
  set.seed(5)
  cubic <- function(theta) theta^3 - 8 + rnorm(1)
  expect_error(
    robbins_monro(cubic, 0, 5000, "classic", rate_power(100)),
    class = "sgd_error_diverged"
  )
  for (rate in list(rate_power(100), rate_search_converge(1, switch_at = 50))) {
    expect_equal(unname(coef(robbins_monro(cubic, 0, 5000, rate = rate))), 2, tolerance = 0.03)
  }
})

test_that("elements may share one noise", {
  set.seed(7)
  fit <- expect_silent(robbins_monro(function(x) x - 1:2 + rnorm(1), c(0, 0), 5000))
  expect_gt(cov2cor(vcov(fit))[1, 2], 0.9)
  expect_equal(unname(coef(fit)), c(1, 2), tolerance = 0.05)
})

test_that("a function without noise is solved to rounding", {
  expect_equal(unname(coef(robbins_monro(function(x) exp(x) - 1001, 0, 300))), log(1001))
  expect_equal(unname(coef(robbins_monro(function(x) log(x / 0.03), 5, 300))), 0.03)
  expect_equal(unname(coef(robbins_monro(function(x) x, 0, 100))), 0)
  pair <- function(x) c(x[1]^3 + x[2] - 11, 1e4 * (x[2] - 3) - x[1] + 2)
  fit <- expect_silent(robbins_monro(pair, c(0, 0), 2000))
  expect_equal(unname(coef(fit)), c(2, 3))
  expect_lt(max(vcov(fit)), 1e-16)
})

test_that("a function with no root, or one that decreases, says so", {
  set.seed(6)
  no_root <- function(x) 2 + tanh(x) + rnorm(1, sd = 0.1)
  expect_error(robbins_monro(no_root, 0, 2000), "above zero", class = "sgd_error_no_root")
  expect_error(robbins_monro(noisy_line(-1, 5), 0, 2000), "negate", class = "sgd_error_decreasing")
  expect_error(robbins_monro(noisy_line(-1, 0), 0, 2000), class = "sgd_error_decreasing")
  expect_error(robbins_monro(function(x) c(x[1], 1), c(1, 1), 2000), class = "sgd_error_no_root")
  falling_dose <- function(x) 0.5 - (runif(1) < plogis(x - 30))
  expect_error(robbins_monro(falling_dose, 0, 2000), class = "sgd_error_decreasing")
  expect_error(robbins_monro(function(x) x^2 + 1, 3, 2000), class = "sgd_error_no_root")
  fading <- function(x) exp(x) + rnorm(1)
  expect_warning(robbins_monro(fading, 0, 5000), "no root", class = "sgd_warning_not_converged")
  saddle <- function(x) c(1, -1) * (x - 3) + rnorm(2)
  expect_warning(robbins_monro(saddle, c(0, 0), 4000), class = "sgd_warning_decreasing")
  expect_warning(
    fit <- robbins_monro(noisy_line(1, 50), 0, 2000, "classic", rate_power(0.05)),
    class = "sgd_warning_not_converged"
  )
  expect_false(fit$converged)
  expect_gt(confint(fit)[2], 50)
})

test_that("bad arguments are refused by name", {
  refused <- function(name, ...) {
    arguments <- utils::modifyList(list(fn = identity, start = 1, steps = 100), list(...))
    expect_error(do.call(robbins_monro, arguments), name, class = "sgd_error")
  }
  refused("`fn`", fn = 3)
  refused("`steps` is missing", steps = NULL)
  refused("`start`", start = c(1, NA))
  refused("`start` has 201", start = numeric(201))
  refused("at least 30", steps = 10)
  refused("`rate`", rate = 0.1)
  refused("`switch_at`", rate = rate_search_converge(1))
  refused("`draw`", method = "implicit")
  refused("`prox`", method = "classic", prox = identity)
  refused("`lipschitz`", lipschitz = 0)
  refused("one nested step", rate = rate_power(1), lipschitz = 1, inner_steps = 101)
})
