reference_rlm <- function(formula, table, ...) {
  skip_if_not_installed("MASS")
  do.call(MASS::rlm, list(formula, table, ..., test.vec = "coef", acc = 1e-9, maxit = 200))
}

test_that("the estimate, the scale and the variance are those of rlm()", {
  table <- transform(mixed_table(300), y = x + z / (1e-2 + positive - min(positive)))
  for (k in c(0.5, 1.345, 3)) {
    reference <- reference_rlm(y ~ x + z + g, table, k = k, weights = table$w)
    fit <- expect_like(sgd(y ~ x + z + g, table, model_huber(k), weights = w), reference)
    expect_values(fit$scale, reference$s)
    expect_values(residuals(fit), residuals(reference))
    expect_values(weights(fit, "working"), reference$w)
  }
  expected <- predict(reference, table[1:5, ])
  expect_values(predict(fit, table[1:5, ]), expected)
  expect_presentable(fit, "Huber's k: 3")
})

test_that("the sandwiches are those of rlm()", {
  skip_if_not_installed("sandwich")
  table <- mixed_table(400)
  reference <- reference_rlm(count ~ x + g, table)
  fit <- sgd(count ~ x + g, table, model_huber())
  expect_values(vcov(fit, "robust"), sandwich::sandwich(reference))
  expect_values(vcov(fit, cluster = ~id), sandwich::vcovCL(reference, table$id, type = "HC0"))
})

test_that("gross outliers, large data and extreme units change nothing", {
  table <- withr::with_seed(1, transform(mixed_table(40000), y = 1e-7 * (x + rt(40000, 1))))
  table$y[1:3] <- c(1e8, -1e3, 99)
  expect_like(sgd(y ~ x + z, table, model_huber()), reference_rlm(y ~ x + z, table), 0.01)
  few <- table[1:40, ]
  expect_like(sgd(y ~ x + z, few, model_huber()), reference_rlm(y ~ x + z, few))
})

test_that("rows that mostly lie on a plane give that plane", {
  table <- data.frame(x = 1:30, y = 2 + 3 * (1:30))
  expect_values(coef(expect_silent(sgd(y ~ x, table, model_huber()))), c(2, 3))
  table$y[c(4, 17, 23)] <- c(90, -5, 0)
  expect_warning(fit <- sgd(y ~ x, table, "huber"), "one plane", class = "sgd_warning_degenerate")
  expect_values(coef(fit), c(2, 3))
})

test_that("a response that is far from zero against its noise is fitted as any other", {
  table <- withr::with_seed(1, data.frame(i = 1:200, y = 1:200 + rnorm(200, sd = 0.002)))
  table$y[181:200] <- table$y[181:200] + 0.1
  fit <- sgd(I(y + 1.7e9) ~ i, table, "huber")
  fit$coefficients[1] <- fit$coefficients[1] - 1.7e9
  expect_like(fit, reference_rlm(y ~ i, table), 0.01)
})

test_that("`passes` is a limit on all rounds together", {
  fit_in <- function(passes) sgd(stack.loss ~ ., stackloss, "huber", control = sgd_control(passes))
  expect_like(fit_in(1000), reference_rlm(stack.loss ~ ., stackloss))
  expect_warning(fit_in(5), "passes = 5", class = "sgd_warning_not_converged")
})

test_that("what makes no sense is refused", {
  fit <- sgd(mpg ~ wt, mtcars, model_huber())
  expect_refusal(model_huber(-1), "`k` must be a positive")
  expect_refusal(simulate(fit), "no distribution")
  expect_refusal(sgd(Species ~ ., iris, model_huber()), "multinomial")
})
