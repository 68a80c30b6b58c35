skip_if_not_installed("survival")

test_that("a penalised Cox model balances coxph()'s score, with strata, spells and weights", {
  made <- penalty_survival_table(300, 8)
  table <- data.frame(made[c("stop", "weights", "offset")], event = made$y[, 2], g = 1:3)
  table <- transform(table, start = stop * (seq_along(stop) %% 4) / 5, weights = weights + 1)
  table$x <- made$x
  strata <- survival::strata
  formula <- survival::Surv(start, stop, event) ~ x + strata(g) + offset(offset)
  spreads <- sqrt(diag(cov.wt(made$x, table$weights, method = "ML")$cov))
  at <- function(fit, ties) {
    survival::coxph(
      formula,
      table,
      weights,
      ties = ties,
      init = coef(fit),
      iter.max = 0,
      robust = FALSE
    )
  }
  for (ties in c("efron", "breslow")) {
    fit <- sgd(formula, table, model_cox(ties), weights = weights, penalty = penalty_lasso(0.03))
    reference <- at(fit, ties)
    slopes <- colSums(residuals(reference, "score", weighted = TRUE)) / sum(table$weights) / spreads
    zero <- coef(fit) == 0
    expect_true(any(zero) && all(abs(slopes[zero]) < 0.03))
    expect_equal(slopes[!zero], 0.03 * sign(coef(fit)[!zero]), tolerance = 1e-7)
    expect_equal(deviance(fit), -2 * reference$loglik[1])
    expect_equal(residuals(fit), residuals(reference), ignore_attr = TRUE)

    ridge <- update(fit, penalty = penalty_ridge(0.5))
    reference <- at(ridge, ties)
    information <- solve(vcov(reference))
    bread <- solve(information + diag(0.5 * sum(table$weights) * spreads^2))
    scores <- residuals(reference, "score", weighted = TRUE)
    scores <- scores - outer(table$weights / sum(table$weights), colSums(scores))
    expect_equal(vcov(ridge), bread %*% information %*% bread)
    expect_equal(vcov(ridge, "robust"), crossprod(scores %*% bread))
  }
  expect_output(print(summary(fit)), "no valid Wald")
  expect_refusal(residuals(fit, "dfbeta"), "lasso", "sgd_error_no_variance")
  expect_null(survival::survfit(fit)$std.err)
  expect_equal(
    diff(predict(fit, table[1:2, ]) - table$offset[1:2]),
    diff(drop(made$x[1:2, ] %*% coef(fit))),
    ignore_attr = TRUE
  )
})

test_that("a Cox path and its cross-validation agree with glmnet", {
  made <- penalty_survival_table(200, 12)
  folds <- rep(1:4, 50)
  weights <- made$weights + 1
  path <- sgd_path_xy(made$x, made$y, model_cox("breslow"), weights = weights, folds = folds)
  shared <- list(made$x, made$y, family = "cox", weights = weights, cox.ties = "breslow")
  reference <- do.call(glmnet_tight, shared)
  expect_equal(path$lambda, reference$lambda, tolerance = 1e-6)
  expect_equal(unname(coef(path)), unname(as.matrix(coef(reference))), tolerance = 1e-4)
  own <- list(foldid = folds, lambda = path$lambda, control = list(thresh = 1e-16))
  validated <- do.call(glmnet::cv.glmnet, c(shared, own))
  expect_equal(path$cvm, unname(validated$cvm), tolerance = 1e-5)
  expect_equal(path$cvsd, unname(validated$cvsd), tolerance = 1e-4)
  expect_refusal(sgd_path_xy(made$x, made$y, "cox", folds = 3, measure = "mse"), "deviance")
})

test_that("a wide Cox path ends where a single fit does", {
  made <- penalty_survival_table(80, 1500)
  for (alpha in c(1, 0)) {
    path <- sgd_path_xy(made$x, made$y, "cox", alpha = alpha, lambda_count = 30)
    fit <- sgd_xy(made$x, made$y, "cox", penalty = penalty_elastic(path$lambda[20], alpha))
    expect_true(fit$converged && all(path$converged))
    expect_equal(coef(path)[, 20], coef(fit), tolerance = 0.005)
  }
})

test_that("count models of the package take a penalty, and the others say what to use", {
  made <- penalty_table(300, 8)
  for (model in list(model_negbin(3), model_tweedie(1.4))) {
    fit <- sgd_xy(made$x, made$poisson, model, penalty = penalty_lasso(0.03))
    expect_lt(imbalance(coef(fit), made$x, made$poisson, model, 0.03), 1e-4)
    expect_true(all(is.finite(sgd_path_xy(made$x, made$poisson, model, folds = rep(1:3, 100))$cvm)))
  }
  expect_refusal(sgd_path(mpg ~ wt, mtcars, model_quantile()), "gaussian")
})
