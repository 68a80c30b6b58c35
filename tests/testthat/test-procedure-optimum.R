model_cases <- function(rows) {
  table <- survival_table(rows)
  table$class <- cut(table$positive, c(0, 1, 1.5, 2, Inf))
  table$counts <- withr::with_seed(1, rnbinom(rows, 2, mu = exp(table$x)))
  case <- function(formula, model) function(...) sgd(formula, table, model, ...)
  list(
    negbin = case(counts ~ x + z, "negbin"),
    tweedie = case(I(positive * binary) ~ x + z, model_tweedie(1.5)),
    huber = case(I(positive + 100 * z) ~ x + z, model_huber()),
    quantile = case(I(positive + 100 * z) ~ x + z, model_quantile(0.8)),
    multinomial = case(class ~ x + z, "multinomial"),
    cox = case(survival::Surv(start, stop, event) ~ x + z + survival::strata(site), "cox")
  )
}

test_that("every method lands near every model's optimum, by its own standard errors", {
  skip_if_not_installed("survival")
  withr::local_seed(1)
  for (fit_by in model_cases(4000)) {
    best <- fit_by()
    for (method in method_names) {
      fit <- expect_silent(fit_by(method))
      label <- paste(best$family$family, method)
      expect_lt(max(abs(fit$coefficients - best$coefficients) / errors_of(fit)), 3.5, label = label)
      ratios <- errors_of(fit) / errors_of(best)
      expect_true(
        all(ratios > 0.99 & ratios < if (method %in% c("ai-sgd", "second-order")) 2 else 12),
        label = label
      )
    }
    expect_true(all(errors_of(fit, cluster = ~id) > 0.8 * errors_of(best)))
    expect_presentable(fit, "Method: ")
  }
})

test_that("a strong effect in a Cox model is not shrunk by the hazard of the start", {
  skip_if_not_installed("survival")
  withr::local_seed(1)
  x <- cbind(rnorm(40000), rnorm(40000))
  y <- survival::Surv(rexp(40000, exp(x %*% c(1, 0.5))))
  best <- sgd_xy(x, y, "cox")
  for (method in c("implicit", "ai-sgd", "second-order")) {
    expect_lt(gap_to(coef(sgd_xy(x, y, "cox", method)), best), 3)
  }
})

test_that("one implicit step has the reference values", {
  step <- function(y, model, ...) {
    table <- data.frame(y = y, w = c(1, numeric(length(y) - 1)) + 1e-300)
    fit <- suppressWarnings(sgd(
      y ~ 1,
      table,
      model,
      "implicit",
      ...,
      rate = rate_power(1),
      start = 0,
      control = as_given()
    ))
    fit$trace$path[, 2]
  }
  expect_values(step(c(10, 3), model_negbin(2)), 1.5574054, 1e-7)
  expect_values(step(factor(c("b", "a", "c")), "multinomial"), c(0.5170289378, -0.2290383490), 1e-9)
  expect_values(step(c(5, 1, 2, 9), model_quantile(0.3)), 0.3)
  expect_values(step(c(0.1, 1, 2, 9), model_quantile(0.3)), 0.1)
})

test_that("an implicit multinomial step solves its equation at any rate", {
  table <- data.frame(y = factor(c(2, 1, 3, 4, 1, 2, 3, 4)))
  for (rate in c(1e-6, 1, 1e3, 1e9)) {
    for (start in list(c(0, 0, 0), c(-300, 200, 199), c(50, -50, 0))) {
      fit <- suppressWarnings(sgd(
        y ~ 1,
        table,
        "multinomial",
        "implicit",
        rate = rate_constant(rate),
        start = start,
        control = as_given()
      ))
      after <- fit$trace$path[, 2]
      odds <- exp(c(0, after) - max(0, after))
      expect_lt(
        max(abs(after - start - rate * (c(1, 0, 0) - odds[-1] / sum(odds)))),
        1e-6 * max(1, rate / 1e3)
      )
    }
  }
})

test_that("a score takes the steps that its GLM takes", {
  table <- mixed_table(60)
  score <- function(theta, data) cbind(1, data$x) * (data$count - exp(theta[1] + theta[2] * data$x))
  for (method in c("explicit", "ai-sgd", "adagrad", "nesterov")) {
    run <- function(formula, model) {
      suppressWarnings(sgd(
        formula,
        table,
        model,
        method,
        rate = rate_power(0.02, 0.6),
        start = c(1, 0),
        control = as_given(2)
      ))
    }
    expect_values(
      coef(run(~ count + x, model_custom(score, c(0, 0)))),
      coef(run(count ~ x, "poisson")),
      1e-8
    )
  }
})

test_that("untuned methods find the optimum of moments", {
  withr::local_seed(1)
  table <- mixed_table(800)
  moments <- function(theta, data) {
    cbind(1, data$z, data$w) * (data$positive - theta[1] - 1e3 * theta[2] * data$z)
  }
  best <- sgd(~ positive + z + w, table, model_moments(moments, c(0, 0)))
  for (method in c("ai-sgd", "sakrison", "second-order")) {
    fit <- update(best, method = method)
    expect_lt(max(abs(coef(fit) - coef(best)) / errors_of(best)), 2.5)
    expect_lt(max(errors_of(fit) / errors_of(best)), 2)
  }
})
