overdispersed_table <- function(rows, theta, seed = 1) {
  table <- mixed_table(rows, seed)
  withr::local_seed(seed)
  table$count <- rnbinom(rows, theta, mu = table$w * exp(1 + table$x + 0.3 * table$z))
  table
}

test_that("theta, its error and the likelihood are those of glm.nb()", {
  skip_if_not_installed("MASS")
  careful <- glm.control(1e-12, 200)
  for (theta in c(0.1, 2, 60)) {
    table <- overdispersed_table(600, theta)
    formula <- count ~ x + z + g + offset(log(w))
    reference <- MASS::glm.nb(formula, table, weights = id %% 3, control = careful)
    fit <- sgd(formula, table, "negbin", weights = id %% 3)
    expect_like(fit, reference)
    expect_values(c(fit$theta, fit$SE.theta), c(reference$theta, reference$SE.theta), 1e-4)
    expect_values(c(AIC(fit), logLik(fit)), c(AIC(reference), logLik(reference)))
    expect_values(
      c(deviance(fit), fit$null.deviance),
      c(deviance(reference), reference$null.deviance),
      1e-5
    )
    expect_values(residuals(fit), residuals(reference), 1e-5)
  }
  expect_presentable(fit, "Theta: .*standard error")
})

test_that("large data and large counts keep the promise", {
  skip_if_not_installed("MASS")
  table <- overdispersed_table(30000, 3)
  table$count <- 40 * table$count + table$id %% 40
  reference <- MASS::glm.nb(count ~ x + z + w, table)
  fit <- expect_like(sgd(count ~ x + z + w, table, "negbin"), reference, 0.005)
  expect_lt(abs(fit$theta - reference$theta) / reference$SE.theta, 0.01)
  expect_lt(abs(AIC(fit) - AIC(reference)), 0.01)
})

test_that("a given theta is kept, and gives that family's sandwich", {
  skip_if_not_installed("MASS")
  skip_if_not_installed("sandwich")
  table <- overdispersed_table(400, 2)
  reference <- glm(count ~ x + g, MASS::negative.binomial(1.5), table, control = tight)
  fit <- sgd(count ~ x + g, table, model_negbin(1.5))
  expect_like(fit, reference, covariance = vcov(reference, dispersion = 1))
  expect_values(AIC(fit), AIC(reference))
  expect_values(vcov(fit, "robust"), sandwich::sandwich(reference))
  expect_values(vcov(fit, cluster = ~id), sandwich::vcovCL(reference, ~id))
  expect_identical(update(fit, . ~ x)$theta, 1.5)
})

test_that("counts that vary too little end at Poisson", {
  table <- withr::with_seed(1, data.frame(x = runif(300), y = rbinom(300, 6, 0.5)))
  fit <- expect_silent(sgd(y ~ x, table, "negbin"))
  reference <- glm(y ~ x, poisson, table, control = tight)
  expect_like(fit, reference)
  expect_identical(fit$theta, Inf)
  expect_values(logLik(fit), logLik(reference))
  expect_output(print(fit), "no more than Poisson")
})

test_that("of two maxima, the higher counts", {
  x <- c(-0.4, 0.73, -0.62, -0.47, -1.05, 3.34, 1.36, -0.8, -0.33, -0.12)
  table <- data.frame(x, g = rep(c(0, 1, 0), c(2, 6, 2)), k = c(0, 2, 0, 2, 0, 350, 3, 1, 0, 0))
  expect_like(sgd(k ~ x + g, table, "negbin"), glm(k ~ x + g, poisson, table, control = tight))
})

test_that("anova() and update() estimate theta afresh", {
  skip_if_not_installed("MASS")
  table <- overdispersed_table(300, 2)
  large <- sgd(count ~ x + z, table, "negbin")
  references <- lapply(c(count ~ x, count ~ x + z), MASS::glm.nb, table)
  expected <- references[[2]]$twologlik - references[[1]]$twologlik
  expect_values(anova(update(large, . ~ x), large)$Deviance[2], expected, 1e-5)
  against_poisson <- anova(update(large, model = "poisson"), large)
  expect_equal(against_poisson$Df[2], 1)
  expect_values(anova(large)$Deviance, suppressWarnings(anova(references[[2]]))$Deviance, 1e-4)
})

test_that("simulated counts have the model's variance", {
  fit <- sgd(count ~ 1, overdispersed_table(500, 2), "negbin")
  mean <- exp(coef(fit)[[1]])
  expect_values(var(unlist(simulate(fit, 200, seed = 1))), mean + mean^2 / fit$theta, 0.05)
})

test_that("counts with fractions have glm.nb()'s estimate", {
  skip_if_not_installed("MASS")
  table <- transform(overdispersed_table(300, 2), count = count / 2)
  reference <- suppressWarnings(MASS::glm.nb(count ~ x, table, control = glm.control(1e-12, 200)))
  fit <- expect_like(sgd(count ~ x, table, "negbin"), reference)
  expect_values(logLik(fit), logLik(reference))
})

test_that("bad counts and a bad theta are refused", {
  expect_refusal(sgd(y ~ 1, data.frame(y = c(2, -1)), "negbin"), "must not be negative.*row 2")
  expect_refusal(model_negbin(0), "`theta` must be a positive")
  expect_refusal(sgd_path(count ~ x + z, overdispersed_table(50, 2), "negbin"), "one `theta`")
})
