test_that("rates and variances have their known values", {
  information <- diag(1:5)
  best <- optimal_rate(information)
  expect_equal(best, 0.7336519, tolerance = 1e-7)
  expect_equal(sum(diag(sgd_variance(information, best))), 3.0497821, tolerance = 1e-7)
  expect_equal(sum(diag(sgd_variance(information, 1, "second-order"))), 2.2833333, tolerance = 1e-7)
  expect_equal(sgd_variance(information, method = "ai-sgd", dispersion = 2), 2 * solve(information))
  expect_identical(rate_limits(information), c(efficient_above = 0.5, stable_below = 0.4))
  expect_equal(optimal_rate(diag(4, 3)), 0.25)
  expect_equal(
    sgd_variance(
      rbind(2:1, c(1, 3)),
      1,
      score_variance = rbind(c(4, -1), c(-1, 2)),
      metric = diag(c(1, 0.5))
    ),
    rbind(c(1.9, -0.85), c(-0.85, 0.675))
  )
  expect_true(all(sgd_variance(information, 0.5) == Inf))
})

test_that("on random matrices, the variance solves its Lyapunov equation", {
  withr::local_seed(1)
  for (size in 1:6) {
    random <- function() crossprod(matrix(rnorm(10 * size), 10)) / 10
    hessian <- random()
    scores <- random()
    metric <- random()
    gamma1 <- 1 / min(Re(eigen(metric %*% hessian)$values))
    variance <- sgd_variance(hessian, gamma1, "explicit", scores, metric)
    drift <- (gamma1 * metric %*% hessian - diag(size) / 2) %*% variance
    expect_equal(drift + t(drift), gamma1^2 * metric %*% scores %*% metric)
  }
})

test_that("a fit stands for the information of the columns that steps are taken on", {
  fit <- sgd(mpg ~ wt + hp + I(2 * hp), mtcars)
  expect_equal(rate_limits(fit), rate_limits(cor(mtcars[c("wt", "hp")])))
  expect_equal(sgd_variance(fit, 1, "sakrison") / 32, vcov(fit))
  raw <- update(fit, control = sgd_control(standardize = FALSE))
  expect_equal(optimal_rate(raw), optimal_rate(crossprod(model.matrix(~ wt + hp, mtcars)) / 32))
  expect_identical(unname(sgd_efficiency(fit)), c(1, 1, 1, NA))
})

test_that("what is no information is refused", {
  expect_refusal(optimal_rate(rbind(1:2, 3:4)), "symmetric")
  expect_refusal(rate_limits(diag(c(1, 0))), "positive definite")
  expect_refusal(optimal_rate(crossprod(matrix(1:6, 2))), "positive definite")
  expect_refusal(sgd_variance(diag(2)), "`gamma1`")
  expect_refusal(sgd_variance(diag(2), 1, metric = diag(3)), "`metric`.*2 rows")
  expect_refusal(sgd_variance(diag(2), 1, "adam"), "no limit formula")
})
