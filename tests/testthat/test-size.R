# Each of these would take many gigabytes. ?sgd_limits states the limits.

set.seed(1)
n <- 2e4
many <- data.frame(x = rnorm(n), y = rnorm(n), time = rexp(n), event = rbinom(n, 1, 0.9))
many[c("id", "text", "class")] <- list(gl(n, 1), paste0("u", sample(n)), gl(3, 1, n))
many[c("a", "b", "c")] <- replicate(3, factor(sample(1000, n, TRUE)), simplify = FALSE)

expect_too_large <- function(expr, name) {
  testthat::expect_error(expr, paste0("`", name, "`"), fixed = TRUE, class = "sgd_error_size")
}

test_that("an identifier or a billion cells is refused by name, in each model", {
  skip_if_not_installed("survival")
  responses <- c(
    gaussian = "y",
    binomial = "event",
    negbin = "event",
    huber = "y",
    quantile = "y",
    multinomial = "class",
    cox = "Surv(time, event)"
  )
  for (term in c("id", "text", "a:b:c", "interaction(a, b, c)")) {
    for (model in names(responses)) {
      expect_too_large(sgd(reformulate(c("x", term), responses[[model]]), many, model), term)
    }
    formula <- reformulate(term, "y")
    expect_too_large(sgd(formula, many, method = "adam"), term)
    expect_too_large(sgd(formula, many, penalty = penalty_lasso(0.1)), term)
    expect_too_large(sgd_path(formula, many), term)
  }
  expect_too_large(sgd(text ~ x, many, "multinomial"), "text")
  expect_too_large(sgd(Surv(time, event) ~ x + strata(a, b, c), many, "cox"), "strata(a, b, c)")
  expect_too_large(sgd(y ~ factor(base::interaction(a, b, c)), many), "base::interaction(a, b, c)")
  few <- transform(many[1:50, ], text = c("p", "q"))
  expect_too_large(sgd_update(sgd(y ~ text, few), many), "text")
  wide_moments <- model_moments(function(theta, data) matrix(0, nrow(data), 2e4), 0)
  expect_too_large(sgd(~x, few, wide_moments), "moments")
})

test_that("the combinations that occur are not refused", {
  fit <- sgd(y ~ x, many)
  clusters <- with(many, paste(a, b, c))
  expect_equal(
    vcov(fit, cluster = ~ interaction(a, b, c, drop = TRUE)),
    vcov(fit, cluster = clusters)
  )
  expect_too_large(vcov(fit, cluster = ~ interaction(a, b, c)), "interaction(a, b, c)")
})

test_that("results that would not fit in memory are refused", {
  skip_if_not_installed("survival")
  expect_too_large(simulate(sgd(y ~ x, many), 1e6), "nsim")
  expect_too_large(survival::survfit(sgd(Surv(time, event) ~ x, many, "cox"), many), "newdata")
  path <- sgd_path(y ~ x + time, many[1:50, ], lambda = seq(0.2, 0.1, length.out = 5000))
  expect_too_large(predict(path, data.frame(x = numeric(5e5), time = 0)), "lambda")
})

test_that("a fold for each of many rows is refused", {
  expect_too_large(sgd_path(y ~ x + time, many, folds = n), "folds")
  expect_too_large(sgd_path(y ~ x + time, many, folds = many$id), "folds")
})
