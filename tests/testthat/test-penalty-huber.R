test_that("a penalised Huber fit is optimal at the scale that its own residuals give", {
  for (size in list(c(300, 8), c(40, 100), c(20000, 10))) {
    made <- penalty_table(size[1], size[2])
    y <- made$gaussian + 50 * (seq_len(size[1]) %% 13 == 0)
    for (alpha in c(1, 0.5, 0)) {
      fit <- sgd_xy(made$x, y, model_huber(), penalty = penalty_elastic(0.1, alpha))
      expect_true(fit$converged)
      expect_equal(fit$scale, median(abs(residuals(fit))) / 0.6745, tolerance = 1e-4)
      # The rows' scores are those of least squares, once the response is drawn in to the corner.
      corner <- 1.345 * fit$scale
      drawn_in <- fitted(fit) + pmin(pmax(residuals(fit), -corner), corner)
      expect_lt(imbalance(coef(fit), made$x, drawn_in, quasi(), 0.1, alpha), 0.01)
    }
  }
})

test_that("a Huber lasso lies between the Gaussian lasso and the unpenalised fit", {
  fit_with <- function(model, penalty) sgd(stack.loss ~ ., stackloss, model, penalty = penalty)
  lasso <- penalty_lasso(0.5)
  expect_equal(coef(fit_with(model_huber(1e3), lasso)), coef(fit_with("gaussian", lasso)))
  plain <- fit_with(model_huber(), NULL)
  expect_equal(coef(fit_with(model_huber(), penalty_lasso(0))), coef(plain), tolerance = 1e-5)
  ridge <- fit_with(model_huber(), penalty_ridge(0.1))
  expect_output(print(summary(ridge)), "Scale: ")
  expect_error(confint(ridge), class = "sgd_error_no_variance")
  expect_refusal(sgd_path(stack.loss ~ ., stackloss, model_huber()), "one `penalty`")
})
