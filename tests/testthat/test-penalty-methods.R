# The bread and the rows' scores of a Poisson ridge, by plain matrix algebra.
ridge_algebra <- function(fit, y, weights, lambda) {
  x <- model.matrix(fit)
  spreads <- diag(cov.wt(x, weights, method = "ML")$cov)
  information <- crossprod(x, weights * fitted(fit) * x)
  curvature <- lambda * sum(weights) * spreads
  shares <- outer(weights / sum(weights), curvature * coef(fit))
  list(
    information = information,
    bread = solve(information + diag(curvature)),
    scores = weights * (y - fitted(fit)) * x - shares
  )
}

test_that("a ridge has model, robust and clustered variances about its optimum", {
  table <- mixed_table(600)
  fit <- sgd(count ~ x + z + g, table, "poisson", weights = w, penalty = penalty_ridge(2))
  parts <- ridge_algebra(fit, table$count, table$w, 2)
  sandwich <- function(meat) parts$bread %*% meat %*% parts$bread
  clusters <- rowsum(parts$scores, table$id)
  expect_equal(vcov(fit), sandwich(parts$information))
  expect_equal(vcov(fit, "robust"), sandwich(crossprod(parts$scores)))
  expect_equal(
    vcov(fit, cluster = ~id),
    sandwich(crossprod(clusters)) * nrow(clusters) / (nrow(clusters) - 1)
  )
  expect_equal(attr(logLik(fit), "df"), sum(diag(parts$bread %*% parts$information)))
  expect_equal(coef(summary(fit, "robust"))[, 2], errors_of(fit, "robust"))
  expect_equal(diff(confint(fit)["x", ])[[1]], 2 * qnorm(0.975) * errors_of(fit)[["x"]])
  x <- model.matrix(fit)[1:3, ]
  expect_equal(
    predict(fit, table[1:3, ], se.fit = TRUE)$se.fit,
    sqrt(diag(x %*% vcov(fit) %*% t(x)))
  )
  expect_output(print(summary(fit, cluster = ~id)), "clustered.*Std. Error.*bias of shrinkage")
})

test_that("a large ridge computes its variance when asked, and keeps it when stripped", {
  made <- penalty_table(150, 220)
  fit <- sgd_xy(made$x, made$poisson, "poisson", penalty = penalty_ridge(0.5))
  parts <- ridge_algebra(fit, made$poisson, rep(1, 150), 0.5)
  wanted <- parts$bread %*% parts$information %*% parts$bread
  freedom <- sum(diag(parts$bread %*% parts$information))
  expect_equal(vcov(fit), wanted, tolerance = 1e-6)
  expect_equal(vcov(sgd_strip(fit)), wanted, tolerance = 1e-6)
  expect_equal(df.residual(fit), 150 - freedom)
  expect_equal(AIC(fit), 2 * freedom - 2 * sum(dpois(made$poisson, fitted(fit), log = TRUE)))
  expect_equal(sum(residuals(fit)^2), deviance(fit))
  expect_output(print(fit), "the 50 largest of 221")
})

test_that("a lasso has no Wald errors, and says why", {
  fit <- sgd(mpg ~ ., mtcars, penalty = penalty_lasso(0.5))
  expect_refusal(vcov(fit), "lasso", "sgd_error_no_variance")
  expect_refusal(confint(fit), "lasso", "sgd_error_no_variance")
  expect_refusal(summary(fit, "robust"), "lasso", "sgd_error_no_variance")
  expect_refusal(predict(fit, se.fit = TRUE), "lasso", "sgd_error_no_variance")
  expect_refusal(anova(fit), "penalty")
  expect_refusal(optimal_rate(fit), "penalty")
  expect_true(all(is.na(coef(summary(fit))[, -1])))
  shown <- paste(capture.output(summary(fit)), collapse = "\n")
  expect_match(shown, "4 of 11 are zero.*no valid Wald.*lasso, lambda = 0.5.*Certified")
  expect_no_match(shown, "Std. Error")
})

test_that("a penalised fit predicts, updates, strips, saves and plots", {
  fit <- sgd(am ~ wt + hp + qsec + factor(cyl), mtcars, "binomial", penalty = penalty_lasso(0.05))
  mu <- plogis(drop(model.matrix(fit) %*% coef(fit)))
  expect_equal(residuals(fit, "response"), mtcars$am - mu)
  expect_equal(fit$null.deviance, glm(am ~ 1, binomial, mtcars)$deviance)
  expect_equal(AIC(fit), 2 * sum(coef(fit) != 0) - 2 * sum(dbinom(mtcars$am, 1, mu, log = TRUE)))
  saved <- unserialize(serialize(sgd_strip(fit), NULL))
  expect_equal(predict(saved, mtcars, type = "response"), mu)
  expect_output(print(summary(saved)), "Certified")
  expect_identical(
    coef(update(fit, . ~ . - hp)),
    coef(sgd(am ~ wt + qsec + factor(cyl), mtcars, "binomial", penalty = penalty_lasso(0.05)))
  )
  expect_equal(coef(update(fit, start = c(5, 50, -1, 0, 2, 2))), coef(fit))
  expect_equal(utils::tail(sgd_trace(fit)$estimate, 6), unname(coef(fit)))

  withr::local_pdf(NULL)
  margins <- par("mar")
  for (which in c("path", "coefficients", "convergence")) {
    expect_invisible(plot(saved, which))
    expect_invisible(plot(update(fit, penalty = penalty_ridge(0.1)), which))
  }
  expect_equal(par("mar"), margins)
})
