check_loss <- function(residuals, tau) sum(residuals * (tau - (residuals < 0)))

reference_rq <- function(formula, table, tau, ...) {
  skip_if_not_installed("quantreg")
  suppressWarnings(do.call(quantreg::rq, list(formula, tau, table, ...)))
}

expect_least_loss <- function(fit, reference, weights = 1) {
  tau <- fit$family$tau
  best <- check_loss(weights * residuals(reference), tau)
  expect_true(fit$converged)
  expect_lt(check_loss(weights * residuals(fit), tau) - best, 1e-5 * best / nobs(fit))
}

test_that("the estimate, its kernel variance and its likelihood are those of rq()", {
  table <- transform(mixed_table(400), w = w + x)
  for (tau in c(0.01, 0.3, 0.5, 0.98)) {
    reference <- reference_rq(positive ~ x + z + g, table, tau, weights = table$w)
    fit <- sgd(positive ~ x + z + g, table, model_quantile(tau), weights = w)
    expect_like(fit, reference, covariance = summary(reference, "ker", covariance = TRUE)$cov)
  }
  expect_values(AIC(update(fit, weights = NULL)), AIC(reference_rq(formula(fit), table, tau))[1])
  x <- model.matrix(fit, table[1:3, ])
  expect_values(
    predict(fit, table[1:3, ], se.fit = TRUE)$se.fit,
    sqrt(diag(x %*% vcov(fit) %*% t(x)))
  )
  expect_presentable(fit, "Quantile: 0.98")
})

test_that("large data reaches the least loss, in far tails and on sorted, tied or wild rows", {
  table <- withr::with_seed(1, transform(mixed_table(30000), wild = x + exp(z) * rt(30000, 1)))
  table$rare <- factor(pmin(table$id, 8))
  table <- table[order(table$positive), ]
  formulas <- c(positive ~ x + z, count ~ g + w, wild ~ x + exp(2 * z) + rare)
  for (tau in c(0.001, 0.5, 0.9)) {
    for (formula in formulas) {
      fit <- sgd(formula, table, model_quantile(tau))
      expect_least_loss(fit, reference_rq(formula, table, tau, method = "fn"))
    }
  }
})

test_that("random small tables reach the least loss", {
  for (seed in 1:40) {
    table <- mixed_table(8 * (1 + seed %% 5) + 8, seed)
    table$y <- 10^(seed %% 9 - 4) * if (seed %% 2) table$count else table$positive
    table$time <- 1e6 + table$z
    tau <- c(0.5, 0.05, 0.25, 0.9)[1 + seed %% 4]
    fit <- sgd(y ~ time + g, table, model_quantile(tau))
    expect_least_loss(fit, reference_rq(y ~ z + g, table, tau))
  }
})

test_that("offsets, rows of no weight and redundant columns count as they do in glm()", {
  table <- transform(mixed_table(301), twice = 2 * x)
  fit <- sgd(positive ~ x + twice + offset(z), table, model_quantile(0.7), weights = binary)
  plain <- sgd(I(positive - z) ~ x, table[table$binary == 1, ], model_quantile(0.7))
  expect_values(coef(fit), c(coef(plain), NA))
  expect_values(vcov(fit, complete = FALSE), vcov(plain))
})

test_that("a median that is not unique is the middle one, and an exact fit is exact", {
  expect_values(coef(sgd(y ~ 1, data.frame(y = c(1, 2, 4, 5)), model_quantile())), 3)
  for (y in list(3 + 2 * 1:9, numeric(9))) {
    fit <- expect_silent(sgd(y ~ x, data.frame(x = 1:9, y), model_quantile(0.2)))
    expect_values(fitted(fit), y)
  }
})

test_that("clusters of repeated rows undo the repetition", {
  table <- mixed_table(2000)
  once <- sgd(positive ~ x, table, model_quantile(0.25))
  thrice <- sgd(positive ~ x, table[rep(1:2000, 3), ], model_quantile(0.25))
  expect_values(errors_of(once, "robust"), errors_of(once), 0.05)
  expect_values(
    errors_of(thrice, cluster = rep(1:2000, 3)),
    sqrt(3) * errors_of(thrice, "robust"),
    1e-3
  )
})

test_that("a response that is a code for missing values counts as any large one", {
  for (rows in c(101, 20001)) {
    table <- mixed_table(rows)
    fit_with <- function(code) sgd(replace(positive, 1:3, code) ~ x, table, model_quantile(0.4))
    expect_like(fit_with(9.99e35), fit_with(100))
  }
})

test_that("anova() gives the Wald test of anova.rq()", {
  table <- mixed_table(300)
  references <- lapply(c(positive ~ x + g, positive ~ x), reference_rq, table, 0.5)
  expected <- anova(references[[1]], references[[2]], se = "ker")$table
  fit <- sgd(positive ~ x + g, table, "quantile")
  expect_values(anova(fit)["g", "F"], expected$Tn, 0.02)
  expect_values(unlist(anova(update(fit, . ~ x), fit)[1, ]), unlist(anova(fit)["g", ]))
  expect_refusal(anova(fit, update(fit, model = model_quantile(0.1))), "different models")
})

test_that("a bad tau is refused", {
  for (tau in list(0, 1, c(0.1, 0.9), NA)) {
    expect_refusal(model_quantile(tau), "`tau` must be one number")
  }
})
