poisson_score <- function(theta, data) {
  x <- cbind(1, data$x, data$z)
  x * drop(data$count - exp(x %*% theta))
}

instrumented_table <- function(rows) {
  withr::local_seed(1)
  table <- data.frame(a = rnorm(rows), b = rexp(rows), c = runif(rows), error = rnorm(rows))
  table$x <- table$a + table$b + table$c + table$error
  cbind(table, y = 1 + 2 * table$x + table$error * table$b)
}

instrument_moments <- function(theta, data) {
  cbind(1, data$a, data$b, data$c) * (data$y - theta[1] - theta[2] * data$x)
}

test_that("a score gives its GLM's estimate and sandwiches, in any units and from far away", {
  for (rows in c(300, 45000)) {
    table <- transform(mixed_table(rows), x = 1e6 * x, z = 2000 + z, count = 1000 * count)
    table$x[2] <- NA
    reference <- sgd(count ~ x + z, table, "poisson", weights = w - 1)
    fit <- sgd(
      ~ count + x + z,
      table,
      model_custom(poisson_score, c(a = 0, b = 0, 0)),
      weights = w - 1
    )
    expect_like(fit, reference, if (rows < 1000) 1e-4 else 0.005, vcov(reference, "robust"))
    expect_values(errors_of(fit, cluster = ~id), errors_of(reference, cluster = ~id), 0.005)
  }
  expect_named(coef(fit), c("a", "b", "theta3"))
  expect_presentable(fit, "sandwich")
})

test_that("a Weibull score agrees with survreg(), also from where it is not concave", {
  lung <- na.omit(package_data("cancer", "survival")[c("time", "status", "age", "sex")])
  score <- function(theta, data) {
    x <- cbind(1, data$age, data$sex)
    z <- drop(log(data$time) - x %*% theta[1:3]) / exp(theta[4])
    excess <- exp(z) - (data$status == 2)
    cbind(x * excess / exp(theta[4]), z * excess - (data$status == 2))
  }
  reference <- survival::survreg(survival::Surv(time, status) ~ age + sex, lung, robust = TRUE)
  for (start in list(numeric(4), c(12, 0, 0, 2))) {
    fit <- sgd(~., lung, model_custom(score, start))
    expect_values(coef(fit), c(coef(reference), log(reference$scale)), 1e-5)
    expect_values(vcov(fit), vcov(reference), 1e-4)
  }
})

test_that("steps that leave the model's range pass in silence, and text stays text", {
  table <- data.frame(y = c(0.2, 0.3, 0.1, 0.25, 0.4), side = c("a", "b", "a", "b", "b"))
  score <- function(theta, data) {
    stopifnot(is.character(data$side))
    1 / sqrt(theta[["mean"]])^2 * (data$y / theta[["mean"]] - 1)
  }
  fit <- expect_silent(sgd(~ y + side, table, model_custom(score, c(mean = 40))))
  expect_values(coef(fit), 0.25)
  expect_values(residuals(fit), (table$y / 0.25 - 1) / 0.25)
})

test_that("more moments than parameters agree with gmm(), J test and all", {
  skip_if_not_installed("gmm")
  table <- instrumented_table(500)
  reference <- gmm::gmm(
    y ~ x,
    ~ a + b + c,
    data = table,
    type = "iterative",
    vcov = "MDS",
    crit = 1e-12
  )
  fit <- expect_like(
    sgd(~ y + x + a + b + c, table, model_moments(instrument_moments, c(0, 0))),
    reference
  )
  expect_values(c(fit$j_test$statistic, fit$j_test$p.value), gmm::specTest(reference)$test, 1e-5)
  expect_values(vcov(fit, "robust"), vcov(fit), 1e-5)
  expect_presentable(fit, "J test: .* on 2 degrees")
  doubled <- function(theta, data) instrument_moments(theta, data)[, c(1:4, 2)] * 1e5
  again <- expect_like(update(fit, model = model_moments(doubled, c(100, -100))), reference)
  expect_equal(again$j_test$parameter, c(df = 2))
})

test_that("a saved fit keeps its function, and nothing else of the caller's", {
  make <- function() {
    ballast <- runif(1e5)
    shift <- 1
    sgd(~mpg, mtcars, model_custom(function(theta, data) data$mpg - shift - theta, 0))
  }
  saved <- serialize(make(), NULL)
  expect_lt(length(saved), 4e5)
  expect_values(
    coef(update(unserialize(saved), subset = am == 1)),
    mean(mtcars$mpg[mtcars$am == 1]) - 1
  )
})

test_that("a faulty function gets an error that says what it did", {
  fit_with <- function(score, start = 0, formula = ~mpg) {
    sgd(formula, mtcars, model_custom(score, start))
  }
  expect_refusal(fit_with(function(theta, data) stop("100% wrong")), "`score` failed: 100% wrong")
  expect_refusal(fit_with(function(theta, data) sum(data$mpg - theta)), "a row for each row")
  expect_refusal(fit_with(function(theta, data) data$mpg - theta[1], c(0, 0)), "32 by|length 32")
  expect_refusal(
    fit_with(function(theta, data) 1 / (data$mpg - 22.8 + theta)),
    "at `start`, in row 3"
  )
  expect_refusal(
    fit_with(function(theta, data) (data$mpg - sum(theta)) %o% 1:0, c(a = 0, b = 0)),
    "does not determine"
  )
  expect_refusal(fit_with(function(theta, data) data$mpg - theta, formula = mpg ~ wt), "one-sided")
  expect_refusal(predict(fit_with(function(theta, data) data$mpg - theta)), "no predictions")
  expect_says <- function(expr, pattern) {
    said <- tryCatch(expr, sgd_warning = conditionMessage, sgd_error = conditionMessage)
    expect_match(said, pattern)
  }
  expect_says(fit_with(function(theta, data) theta - data$mpg), "not of a loss")
})
