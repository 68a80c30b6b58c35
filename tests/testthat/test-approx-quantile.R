test_that("estimates are near the sample quantiles of sorted, skewed and heavy-tailed data", {
  set.seed(1)
  probs <- c(0.001, 0.25, 0.5, 0.9, 0.999)
  size <- 2e5
  samples <- list(
    sort(rlnorm(size, 0, 3)),
    rcauchy(size),
    1e9 + rnorm(size),
    1e-200 * rexp(size),
    rev(seq_len(size)),
    rnorm(size, c(0, 1000))
  )
  for (x in samples) {
    for (method in c("proximal", "classic")) {
      shares <- ecdf(x)(coef(sgd_quantile(x, probs, method)))
      expect_lt(max(abs(shares - probs) / sqrt(probs * (1 - probs) / size)), 0.75)
    }
  }
})

test_that("tied and short data give the values of quantile()", {
  set.seed(2)
  probs <- c(0.9, 0.01, 0.5, 0.5, 0.6473)
  samples <- list(rpois(3e5, 3), rep(7, 5000), rep(0:1, c(50001, 49999)), rnorm(1000), c(1, 4), 3)
  for (x in samples) {
    expect_equal(coef(sgd_quantile(x, probs)), quantile(x, probs))
  }
})

test_that("estimates never cross, at any point of their path", {
  set.seed(3)
  x <- rexp(2e4)
  for (rate in list(NULL, rate_constant(1))) {
    fit <- suppressWarnings(sgd_quantile(x, seq(0.5, 0.52, by = 0.001), rate = rate))
    expect_true(all(diff(fit$trace$path) >= 0))
    expect_equal(unname(coef(fit)), fit$trace$path[, ncol(fit$trace$path)])
  }
})

test_that("intervals cover, and the covariance is that of sample quantiles", {
  set.seed(4)
  probs <- c(0.1, 0.5, 0.99)
  covered <- replicate(300, {
    intervals <- confint(sgd_quantile(rlnorm(4000), probs))
    intervals[, 1] < qlnorm(probs) & qlnorm(probs) < intervals[, 2]
  })
  expect_gt(mean(covered), 0.93)
  expect_lt(mean(covered), 0.98)

  fit <- sgd_quantile(rnorm(2e6), probs)
  density <- dnorm(qnorm(probs))
  limit <- (outer(probs, probs, pmin) - outer(probs, probs)) / outer(density, density)
  expect_equal(unname(2e6 * vcov(fit) / limit), matrix(1, 3, 3), tolerance = 0.12)
  expect_lt(diff(confint(fit, "50%", 0.5)[1, ]), diff(confint(fit, "50%")[1, ]) / 2)
  expect_identical(confint(sgd_quantile(rnorm(100), 0.999))[2], Inf)
})

test_that("given rates reproduce the errors of the 0.999 quantile of a normal", {
  set.seed(5)
  samples <- replicate(25, rnorm(1e5), simplify = FALSE)
  error <- function(method, gamma1) {
    estimate <- function(x) {
      coef(suppressWarnings(sgd_quantile(x, 0.999, method, rate_power(gamma1))))
    }
    median(abs(sapply(samples, estimate) - qnorm(0.999)))
  }
  expect_equal(error("classic", 0.1), 2.6, tolerance = 0.05)
  expect_equal(error("classic", 1), 1.4, tolerance = 0.1)
  expect_gt(error("classic", 1000), 100)
  expect_equal(error("proximal", 1), 1.5, tolerance = 0.1)
  expect_equal(error("proximal", 10), 0.49, tolerance = 0.1)
  expect_equal(error("proximal", 1000) / 0.026, 1, tolerance = 0.5)
  expect_warning(
    sgd_quantile(samples[[1]], 0.999, rate = rate_power(1)),
    class = "sgd_warning_not_converged"
  )
})

test_that("a seed repeats a run, from a vector or a column", {
  estimate <- function(...) {
    set.seed(6)
    coef(sgd_quantile(..., probs = 0.3))
  }
  x <- sin(1:5000)
  expect_identical(estimate(data.frame(a = 1, b = x), column = "b"), estimate(x))
  expect_identical(estimate(data.frame(x)), estimate(x))
  expect_identical(sgd_quantile(c(NA, 1:2e5, NA, 0L), 0.3, na.rm = TRUE)$draws, 2e5 + 1)
})

test_that("bad values and arguments are refused by name", {
  expect_error(sgd_quantile(c(1:9, NA), 0.5), "NA at position 10", class = "sgd_error_data")
  expect_error(sgd_quantile(c(NA, -Inf), 0.5, na.rm = TRUE), "-Inf at position 2")
  expect_error(sgd_quantile(numeric(), 0.5), "no values", class = "sgd_error_data")
  expect_error(sgd_quantile(iris, 0.5, column = "Species"), "`Species` must be numeric")
  expect_error(sgd_quantile(iris, 0.5), "`column`", class = "sgd_error_argument")
  for (probs in list(0, 1, NA_real_, "a", numeric())) {
    expect_error(sgd_quantile(1:9, probs), "`probs`", class = "sgd_error_argument")
  }
})
