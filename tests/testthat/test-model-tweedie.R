test_that("every power agrees with statmod, with exact zeros and exposures", {
  skip_if_not_installed("statmod")
  skip_if_not_installed("sandwich")
  table <- mixed_table(500)
  for (power in c(0, 1, 1.01, 1.5, 1.99, 2, 2.5, 3)) {
    table$y <- 300 * table$positive * (power < 1 | power >= 2 | table$binary)
    formula <- y ~ x + z + g
    reference <- glm(
      formula,
      statmod::tweedie(power, 0),
      table,
      w,
      mustart = 0 * y + mean(y),
      control = tight
    )
    fit <- sgd(formula, table, model_tweedie(power), weights = w)
    expect_like_glm(fit, reference)
    expect_values(residuals(fit), residuals(reference), 1e-5)
    expect_values(vcov(fit, cluster = ~id), sandwich::vcovCL(reference, ~id), 1e-5)
  }
  expect_presentable(fit, "[Dd]eviance")
})

test_that("simulated amounts have the model's zeros and variance", {
  table <- transform(mixed_table(500), y = positive * binary)
  fit <- sgd(y ~ 1, table, model_tweedie(1.4))
  draws <- unlist(simulate(fit, 200, seed = 1))
  mean <- mean(table$y)
  expect_values(c(mean(draws), var(draws)), c(mean, fit$dispersion * mean^1.4), 0.03)
  expect_values(mean(draws == 0), exp(-mean^0.6 / (0.6 * fit$dispersion)), 0.02)
})

test_that("a power with no distribution, and a response outside its range, are refused", {
  expect_refusal(model_tweedie(0.5), "`power` must be")
  expect_refusal(sgd(y ~ 1, data.frame(y = 0:2), model_tweedie(2.5)), "must be positive.*row 1")
  expect_refusal(sgd(y ~ 1, data.frame(y = 1:-1), model_tweedie(1.5)), "not be negative.*row 3")
})
