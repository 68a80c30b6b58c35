# By class, column and lambda.
glmnet_classes <- function(reference) {
  unname(aperm(simplify2array(lapply(coef(reference), as.matrix)), c(3, 1, 2)))
}

# As imbalance(), over all the classes.
class_imbalance <- function(estimates, x, y, lambda, alpha) {
  odds <- exp(as.matrix(cbind(1, x) %*% t(estimates)))
  scores <- outer(y, levels(y), "==") - odds / rowSums(odds)
  x <- scale(as.matrix(x), scale = FALSE)
  spreads <- sqrt(colMeans(x^2))
  b <- t(estimates[, -1]) * spreads
  slopes <- crossprod(x, scores) / length(y) / spreads - lambda * (1 - alpha) * b
  excess <- ifelse(b == 0, pmax(abs(slopes) - lambda * alpha, 0), slopes - lambda * alpha * sign(b))
  max(abs(c(colMeans(scores), excess[spreads > 0, ]))) / sqrt(mean(scores^2) / length(y))
}

test_that("a multinomial path has glmnet's coefficients, zeros and probabilities", {
  for (classes in 2:5) {
    made <- penalty_class_table(200, 8, classes)
    for (alpha in c(1, 0.4, 0)) {
      factors <- if (alpha < 1) c(0, Inf, 2, rep(1, 5)) else rep(1, 8)
      lambda <- c(0.1, 0.03, 0.004)
      path <- sgd_path_xy(
        made$x,
        made$y,
        "multinomial",
        weights = made$weights,
        lambda = lambda,
        alpha = alpha,
        factors = factors
      )
      reference <- glmnet_tight(
        made$x,
        made$y,
        "multinomial",
        weights = made$weights,
        lambda = lambda,
        alpha = alpha,
        penalty.factor = factors
      )
      wanted <- glmnet_classes(reference)
      expect_equal(unname(coef(path)), wanted, tolerance = 1e-5)
      expect_identical(unname(coef(path)) == 0, wanted == 0)
      expect_equal(path$df, reference$df, ignore_attr = TRUE)
      expect_equal(path$dev.ratio, reference$dev.ratio, tolerance = 1e-6)
      shares <- predict(reference, made$x, type = "response")
      expect_equal(unname(fitted(path)), unname(shares), tolerance = 1e-5)
      penalty <- penalty_elastic(0.03, alpha, factors)
      fit <- sgd_xy(made$x, made$y, "multinomial", weights = made$weights, penalty = penalty)
      expect_equal(unname(coef(fit)), wanted[seq_len(classes), , 2], tolerance = 1e-5)
      expect_equal(unname(fitted(fit)), unname(shares[seq_len(200), , 2]), tolerance = 1e-5)
    }
  }
})

test_that("tall, wide and sparse multinomial paths meet the conditions of optimality", {
  skip_if_not_installed("Matrix")
  tables <- list(
    penalty_class_table(5000, 10, 3),
    penalty_class_table(50, 400, 4),
    penalty_class_table(1500, 900, 4, 0.02)
  )
  tables[[3]]$x <- methods::as(tables[[3]]$x, "CsparseMatrix")
  for (made in tables) {
    for (alpha in c(1, 0.2, 0)) {
      path_at <- function(threads) {
        sgd_path_xy(
          made$x,
          made$y,
          "multinomial",
          alpha = alpha,
          lambda_count = 6,
          lambda_ratio = 0.05,
          control = sgd_control(threads = threads)
        )
      }
      path <- path_at(2)
      expect_true(all(path$converged))
      expect_identical(path$estimates, path_at(1)$estimates)
      lambda <- path$lambda[6]
      expect_lt(class_imbalance(coef(path, lambda), made$x, made$y, lambda, alpha), 0.02)
    }
  }
})

test_that("multinomial cross-validation has the errors of cv.glmnet()", {
  skip_if_not_installed("glmnet", "5.0")
  made <- penalty_class_table(200, 6, 3)
  folds <- rep(1:4, 50)
  for (measure in c("deviance", "class", "mse", "mae")) {
    path <- sgd_path_xy(
      made$x,
      made$y,
      "multinomial",
      folds = folds,
      measure = measure,
      lambda_count = 8
    )
    reference <- glmnet::cv.glmnet(
      made$x,
      made$y,
      family = "multinomial",
      lambda = path$lambda,
      foldid = folds,
      type.measure = measure,
      control = list(thresh = 1e-14)
    )
    expect_equal(path$cvm, reference$cvm, tolerance = 1e-3, ignore_attr = TRUE)
    expect_equal(path$cvsd, reference$cvsd, tolerance = 1e-3, ignore_attr = TRUE)
    expect_equal(path$lambda.1se, reference$lambda.1se)
  }
  expect_equal(path$lambda[1], glmnet::glmnet(made$x, made$y, "multinomial")$lambda[1])
})

test_that("a penalised multinomial fit does not depend on the first class or on the start", {
  fit <- sgd(Species ~ ., iris, "multinomial", penalty = penalty_lasso(0.02))
  turned <- update(fit, data = transform(iris, Species = relevel(Species, "virginica")))
  expect_equal(coef(turned)[levels(iris$Species), ], coef(fit), tolerance = 1e-6)
  expect_equal(coef(update(fit, start = 1:10 / 5)), coef(fit), tolerance = 1e-6)
  expect_equal(deviance(fit), -2 * sum(log(fitted(fit)[cbind(1:150, iris$Species)])))
  expect_output(print(summary(fit)), "setosa:Sepal.Width")
  expect_error(vcov(update(fit, penalty = penalty_ridge(1))), class = "sgd_error_no_variance")
  free <- penalty_lasso(0.1, c(Petal.Length = 0))
  expect_warning(update(fit, penalty = free), "Petal.Length", class = "sgd_warning_separation")

  plain <- sgd(Species ~ Sepal.Length, iris, "multinomial")
  expect_equal(fitted(update(plain, penalty = penalty_lasso(0))), fitted(plain), tolerance = 1e-6)
  expect_equal(AIC(update(plain, penalty = penalty_lasso(0))), AIC(plain))
})

test_that("a multinomial path predicts as the single fit does, on the path and off it", {
  path <- sgd_path(Month ~ ., airquality, "multinomial", na.action = na.exclude, lambda_count = 9)
  for (lambda in c(path$lambda[3], 0.0123)) {
    penalty <- penalty_lasso(lambda)
    fit <- sgd(Month ~ ., airquality, "multinomial", na.action = na.exclude, penalty = penalty)
    expect_equal(coef(path, lambda), coef(fit), tolerance = 1e-5)
    for (type in c("link", "probs", "class")) {
      expect_equal(predict(path, NULL, type, lambda), predict(fit, NULL, type), tolerance = 1e-5)
    }
  }
  expect_identical(
    dim(predict(sgd_strip(path), airquality[1, ], "probs", path$lambda[2])),
    c(1L, 5L)
  )
  expect_identical(dim(predict(path, airquality[0, ], "class")), c(0L, length(path$lambda)))
  expect_refusal(update(path, measure = "auc"), "binomial")
  withr::local_pdf(NULL)
  expect_identical(plot(path), path)
})
