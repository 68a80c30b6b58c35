normal_sums <- function(theta) {
  x <- rnorm(50, theta[1], theta[2])
  c(sum(x), sum(x^2))
}

test_that("a normal mean and standard deviation are found on any scale, from afar", {
  set.seed(1)
  for (truth in list(c(5, 2), c(-1000, 10), c(0, 1e6), c(1e-8, 1e-9))) {
    observed <- 50 * c(truth[1], sum(truth^2))
    fit <- expect_no_warning(mc_sgd(observed, normal_sums, c(mean = 0, sd = 1)))
    expect_estimate(fit, truth, truth[2] / sqrt(c(50, 100)))
  }
  expect_named(coef(fit), c("mean", "sd"))
})

test_that("a logistic regression is fitted from its sufficient statistics alone", {
  set.seed(2)
  x <- cbind(1, year = rnorm(150, 2000, 10), dose = rnorm(150) / 1e4)
  y <- rbinom(150, 1, plogis(x %*% c(-200, 0.1, -5000)))
  reference <- glm(y ~ x - 1, binomial)
  simulate <- function(theta) crossprod(x, rbinom(150, 1, plogis(x %*% theta)))
  # From the second start every simulated response is 1.
  for (start in list(c(0, 0, 0), c(1, 1, 1))) {
    fit <- mc_sgd(crossprod(x, y), simulate, start)
    expect_estimate(fit, coef(reference), sqrt(diag(vcov(reference))))
  }
})

test_that("standard errors are right where the mean bends within one of them", {
  set.seed(9)
  reference <- glm(am ~ wt + hp, binomial, mtcars)
  x <- model.matrix(reference)
  simulate <- function(theta) crossprod(x, rbinom(32, 1, plogis(x %*% theta)))
  fit <- mc_sgd(crossprod(x, mtcars$am), simulate, c(0, 0, 0))
  expect_estimate(fit, coef(reference), sqrt(diag(vcov(reference))), within = 0.1)
})

test_that("falling, discrete and bounded simulators give their known estimates", {
  set.seed(3)
  expect_estimate(mc_sgd(300, function(rate) mean(rexp(25, rate)), 1), 1 / 300, 1 / 1500)
  for (start in c(-30, 0, 15)) {
    expect_estimate(mc_sgd(7, function(t) rpois(1, exp(t)), start), log(7), 1 / sqrt(7))
  }
  near_one <- expect_no_warning(mc_sgd(49, function(p) rbinom(1, 50, p), 0.5))
  expect_estimate(near_one, 0.98, sqrt(0.98 * 0.02 / 50))
  strict <- function(p) if (p < 0 || p > 1) stop("out of range") else rbinom(1, 50, p)
  expect_estimate(mc_sgd(49, strict, 0, lower = 0, upper = 1), 0.98, sqrt(0.98 * 0.02 / 50))
})

test_that("a simulator with random numbers of its own still has its slope measured", {
  set.seed(4)
  noise <- rnorm(1e5)
  used <- 0
  simulate <- function(theta) {
    used <<- used + 2
    c(theta[1] + theta[2], theta[1] - theta[2]) + noise[used - 0:1]
  }
  expect_estimate(mc_sgd(c(1, 2), simulate, c(50, 50)), c(1.5, -0.5), sqrt(0.5))

  # This generator makes normals in pairs, and keeps the second outside `.Random.seed`.
  kinds <- RNGkind(normal.kind = "Box-Muller")
  on.exit(RNGkind(normal.kind = kinds[2]))
  expect_estimate(mc_sgd(1, function(theta) rnorm(1, theta), 0), 1, 1)
})

test_that("spare statistics are weighted by their precision, and tested", {
  set.seed(5)
  fit <- mc_sgd(c(1, 6), function(theta) rnorm(2, theta, c(1, 2)), 100, steps = 5000)
  expect_estimate(fit, 2, sqrt(0.8))
  expect_equal(fit$misfit[1:2], c(statistic = 5, df = 1), tolerance = 0.1)
  expect_output(print(fit), "chi-squared")

  # The three counts add to 100, so only one of them is spare.
  genotypes <- function(p) rmultinom(1, 100, c(p^2, 2 * p * (1 - p), (1 - p)^2))
  fit <- mc_sgd(c(9, 42, 49), genotypes, 0.9)
  expect_estimate(fit, 0.3, sqrt(0.21 / 200))
  expect_equal(fit$misfit[["df"]], 1)
})

test_that("the Monte-Carlo error is the scatter of repeated runs", {
  set.seed(6)
  expect_scatter <- function(truth, ...) {
    scores <- sapply(1:80, function(run) {
      fit <- mc_sgd(..., steps = 300)
      (coef(fit) - truth) / sqrt(diag(fit$monte_carlo))
    })
    expect_gt(sqrt(mean(scores^2)), 0.8)
    expect_lt(sqrt(mean(scores^2)), 1.25)
  }
  expect_scatter(log(20), 20, function(theta) rpois(1, exp(theta)), 0)
  expect_scatter(2, c(1, 6), function(theta) rnorm(2, theta, c(1, 2)), 0)
})

test_that("set.seed() repeats a run, and the result has the usual methods", {
  run <- function(seed) {
    set.seed(seed)
    calls <- 0
    fit <- mc_sgd(c(y = 3), start = c(mu = 0), simulate = function(theta) {
      calls <<- calls + 1
      rnorm(1, theta[["mu"]])
    })
    expect_equal(fit$calls, calls)
    fit
  }
  fit <- run(1)
  expect_identical(run(1), fit)
  expect_false(identical(coef(run(2)), coef(fit)))
  expect_equal(coef(summary(fit))[, "MC Error"], 1 / sqrt(4000), tolerance = 0.15)
  expect_equal(unname(confint(fit)), rbind(3 + c(-1.96, 1.96)), tolerance = 0.05)
  expect_equal(fit$expected, c(y = 3), tolerance = 0.03)
  withr::local_pdf(NULL)
  expect_no_error(plot(fit))
})

test_that("a simulator's failures reach the user with their step", {
  set.seed(7)
  at_call <- function(step, misbehave) {
    calls <- 0
    mc_sgd(1, start = 0, function(theta) {
      calls <<- calls + 1
      if (calls == step) misbehave() else rnorm(1, theta)
    })
  }
  for (step in c(1, 55, 3000)) {
    failed <- expect_error(at_call(step, function() stop("100% off")), "100% off")
    expect_s3_class(failed, "sgd_error_callback")
    expect_equal(failed$step, step)
    for (value in list(NA, NaN, Inf, 1:2, "1", NULL)) {
      refused <- expect_error(at_call(step, function() value), class = "sgd_error_callback_value")
      expect_equal(refused$step, step)
    }
  }
  walled <- function(theta) if (theta > 2) NA else rnorm(1, theta)
  expect_error(mc_sgd(9, walled, 0), "returned NA", class = "sgd_error_callback_value")

  interrupt <- function() signalCondition(structure(list(), class = c("interrupt", "condition")))
  expect_identical(tryCatch(at_call(500, interrupt), interrupt = function(e) "seen"), "seen")
  noisy <- function(theta) {
    warning("careful")
    rnorm(1, theta)
  }
  expect_identical(capture_warnings(fit <- mc_sgd(1, noisy, 0, steps = 100)), "careful")
  expect_estimate(fit, 1, 1, within = 0.3)
})

test_that("problems with no answer say why", {
  set.seed(8)
  moments <- function(x) c(mean(x), sd(x))
  refused <- function(kind, pattern, ...) {
    expect_error(mc_sgd(...), pattern, class = paste0("sgd_error_", kind))
  }
  start <- c(a = 1, b = 1)
  refused("unidentified", "determine `b`\\.", c(1, 1), function(t) moments(rnorm(9, t[1])), start)
  refused("unidentified", "`a`, `b`", c(1, 1), function(t) moments(rnorm(9, sum(t))), start)
  refused("unidentified", "new random numbers", 1, identity, 0)
  refused("unidentified", "at least as many", 1, identity, start)
  refused("no_estimate", "edge", 0, function(t) rbinom(1, 50, plogis(t)), 0)
  refused("no_estimate", "`upper`", 5, function(t) rnorm(1, t), 0, upper = 4.8)
  refused("not_converged", "No parameters", -1, function(t) sd(rnorm(9, 0, t)), 1)
  refused("argument", "`observed`", c(1, NA), identity, 0)
  refused("argument", "`simulate`", 1, "rnorm", 0)
  refused("argument", "`start` is missing", 1, identity)
  refused("argument", "`steps`", 1, identity, 0, steps = 5)
  refused("argument", "between", 1, identity, 0, lower = 1)
  refused("argument", "Unknown argument `n`", 1, identity, 0, n = 1)
  refused("size", "limit", numeric(501), identity, 0)
})
