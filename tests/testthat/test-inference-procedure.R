test_that("the weights of a finite run have their known values", {
  weights <- function(order, average) {
    step_weights(
      control = sgd_control(),
      list(
        eigenvalues = 1,
        rate = rate_power(1, 2 / 3),
        order = order,
        passes = 2,
        rows = 100,
        average = average,
        implicit = TRUE,
        factor = 1,
        decay = 0
      )
    )
  }
  noise <- function(average) {
    vapply(
      c("sample", "shuffle", "cyclic"),
      function(order) c(weights(order, average)$noise),
      0,
      USE.NAMES = FALSE
    )
  }
  expect_equal(round(noise(FALSE), 9), c(0.015285115, 0.005845258, 0.006367230))
  expect_equal(round(noise(TRUE), 9), c(0.005434254, 0.000258864, 0.000375037))
  last <- weights("sample", FALSE)
  mean <- weights("sample", TRUE)
  expect_equal(
    round(c(last$hessian_noise, mean$hessian_noise, mean$start), 9),
    c(0.000234626, 0.000260382, 0.008962210)
  )
  expect_equal(signif(last$start, 6), 8.98396e-7)
})

test_that("pooling steps in bins changes the weights little", {
  rates <- 3 * seq_len(2e4)^-0.7
  rates <- rates / (1 + rates * 0.5)
  kept <- rev(cumprod(rev(c(1 - rates[-1] * 0.5, 1))))
  course <- list(
    eigenvalues = 0.5,
    rate = rate_power(3, 0.7),
    order = "sample",
    passes = 1,
    rows = 2e4,
    average = FALSE,
    implicit = TRUE,
    factor = 1,
    decay = 0
  )
  expect_equal(
    c(step_weights(course, sgd_control())$noise),
    sum((rates * kept)^2),
    tolerance = 1e-3
  )
})

test_that("untuned intervals cover, after one pass and after five", {
  withr::local_seed(1)
  cases <- expand.grid(method = method_names, passes = c(1, 5), stringsAsFactors = FALSE)
  truth <- c(0.2, 0.5, -0.3, 0)
  hits <- replicate(60, {
    x <- matrix(rnorm(3000), 1000) %*% chol(toeplitz(0.4^(0:2)))
    eta <- drop(cbind(1, x) %*% truth)
    responses <- list(
      gaussian = eta + rnorm(1000),
      binomial = rbinom(1000, 1, plogis(eta)),
      poisson = rpois(1000, exp(eta))
    )
    model <- sample(names(responses), 1)
    mapply(cases$method, cases$passes, FUN = function(method, passes) {
      fit <- sgd_xy(x, responses[[model]], model, method, control = sgd_control(passes))
      mean(abs(coef(fit) - truth) < qnorm(0.975) * errors_of(fit))
    })
  })
  # Each share rests on 240 intervals, so its standard error is 0.014.
  expect_gt(min(rowMeans(hits)), 0.9)
  expect_gt(mean(hits), 0.93)
  expect_lt(mean(hits), 0.98)
})

test_that("the variance beyond the optimum's is that of runs on the same rows", {
  withr::local_seed(2)
  x <- matrix(rnorm(6000), 2000) %*% diag(c(1, 0.5, 2))
  y <- rnbinom(2000, 2, mu = exp(0.3 * x[, 1]))
  optimum <- sgd_xy(x, y, "poisson")
  for (order in c("shuffle", "sample")) {
    control <- sgd_control(2, order = order, standardize = FALSE)
    fits <- replicate(
      150,
      update(optimum, method = "implicit", rate = rate_power(8), control = control),
      FALSE
    )
    spread <- rowMeans((vapply(fits, coef, numeric(4)) - coef(optimum))^2)
    claimed <- diag(vcov(fits[[1]], "robust") - vcov(optimum, "robust"))
    expect_lt(max(abs(log(spread / claimed))), 0.4)
  }
})

test_that("the limit and pivotal variances follow their formulas", {
  withr::local_seed(3)
  table <- mixed_table(3000)
  run <- function(method, gamma1, exponent = 1) {
    control <- sgd_control(standardize = FALSE)
    sgd(z ~ x, table, method = method, rate = rate_power(gamma1, exponent), control = control)
  }
  information <- crossprod(cbind(1, table$x)) / 3000
  fit <- run("implicit", 200)
  limit <- fit$dispersion * 200^2 * solve(400 * information - diag(2), information)
  expect_equal(unname(vcov(fit, "asymptotic")), limit / 3000)
  expect_equal(sgd_variance(fit, 200) / 3000, vcov(fit, "asymptotic"))
  expect_equal(unname(vcov(fit, "pivotal")), diag(fit$dispersion * 100 / 3000, 2))
  slow <- run("implicit", 2)
  expect_warning(vcov(slow, "pivotal"), class = "sgd_warning_pivotal")
  expect_true(all(vcov(slow, "asymptotic") == Inf))
  averaged <- run("ai-sgd", 1, 2 / 3)
  expect_equal(vcov(averaged, "asymptotic"), vcov(lm(z ~ x, table)))
  expect_refusal(vcov(averaged, "pivotal"), "last iterate")
  expect_refusal(vcov(run("adam", 0.1), "asymptotic"), "no limit formula")
  expect_refusal(vcov(sgd(z ~ x, table), "asymptotic"), "named methods")
})

test_that("random scaling uses the path of the average, and refuses more than one pass", {
  withr::local_seed(4)
  table <- mixed_table(90)
  fit <- sgd(z ~ x, table, method = "ai-sgd")
  path <- subset(sgd_trace(fit), term == "x")
  margin <- 6.747 * sqrt(sum(path$step^2 * (path$estimate - coef(fit)[["x"]])^2) / 90^3)
  expect_identical(path$step, as.double(0:90))
  expect_equal(
    diff(confint(fit, type = "random-scaling")["x", ])[[1]] / 2,
    margin,
    tolerance = 1e-4
  )
  expect_equal(random_scaling_quantile(0.9), 5.323, tolerance = 1e-4)
  twice <- update(fit, control = sgd_control(2))
  expect_refusal(confint(twice, type = "random-scaling"), "one pass")
})

test_that("summaries, predictions and clusters use the method's own variance", {
  withr::local_seed(5)
  table <- mixed_table(2000)
  fit <- sgd(count ~ x + z, table, "poisson", "implicit", rate = rate_power(3))
  optimum <- update(fit, method = "auto", rate = NULL)
  expect_equal(sgd_efficiency(fit), diag(vcov(optimum)) / diag(vcov(fit)), tolerance = 1e-6)
  expect_lt(max(sgd_efficiency(fit)), 0.3)
  expect_equal(predict(fit, list(x = 0, z = 0), se.fit = TRUE)$se.fit[[1]], errors_of(fit)[[1]])
  expect_equal(
    vcov(fit, cluster = ~id) - vcov(fit, "robust"),
    vcov(optimum, cluster = ~id) - vcov(optimum, "robust"),
    tolerance = 1e-5
  )
  expect_output(
    print(summary(sgd_strip(fit))),
    "implicit SGD, 1 pass.*Efficiency.*Distance from the MLE"
  )
})
