test_that("an automatic path has glmnet's lambdas and solutions", {
  made <- penalty_table(250, 15)
  factors <- c(0, rep(1:2, 7))
  for (model in c("gaussian", "binomial", "poisson")) {
    for (alpha in c(1, 0.3)) {
      shared <- c(list(made$x, made[[model]], model, alpha = alpha), made[c("weights", "offset")])
      path <- do.call(sgd_path_xy, c(shared, list(factors = factors)))
      reference <- do.call(glmnet_tight, c(shared, list(penalty.factor = factors)))
      expect_equal(path$lambda, reference$lambda, tolerance = 1e-6)
      expect_like_glmnet(coef(path), reference)
      expect_equal(path$dev.ratio, reference$dev.ratio, tolerance = 1e-6)
      expect_equal(path$df, reference$df)
    }
  }
})

test_that("screening misses no column of a wide, a sparse or a long path", {
  skip_if_not_installed("Matrix")
  sparse <- penalty_table(5000, 400, density = 0.03)
  sparse$x <- Matrix::Matrix(sparse$x, sparse = TRUE)
  for (made in list(penalty_table(80, 3000), penalty_table(5000, 120), sparse)) {
    for (alpha in c(1, 0.3, 0)) {
      for (model in c("gaussian", "poisson")) {
        path <- sgd_path_xy(made$x, made[[model]], model, alpha = alpha, lambda_count = 50)
        expect_true(all(path$converged))
        for (lambda in path$lambda[c(12, length(path$lambda))]) {
          estimates <- coef(path, lambda)
          expect_lt(imbalance(estimates, made$x, made[[model]], path$family, lambda, alpha), 0.02)
        }
      }
    }
  }
})

test_that("cross-validation gives cv.glmnet()'s errors and choices", {
  skip_if_not_installed("glmnet", "5.0")
  made <- penalty_table(300, 10)
  measures <- list(
    gaussian = c("deviance", "mae"),
    binomial = c("deviance", "mse", "class", "auc"),
    poisson = c("deviance", "mse")
  )
  lambda <- 0.3 * 0.7^(0:14)
  for (model in names(measures)) {
    for (measure in measures[[model]]) {
      shared <- list(
        made$x,
        made[[model]],
        weights = made$weights + 1,
        offset = made$offset,
        lambda = lambda
      )
      path <- withr::with_seed(
        2,
        do.call(sgd_path_xy, c(shared, model = model, folds = 6, measure = measure))
      )
      own <- list(
        family = model,
        nfolds = 6,
        type.measure = measure,
        control = list(thresh = 1e-16)
      )
      reference <- withr::with_seed(2, do.call(glmnet::cv.glmnet, c(shared, own)))
      fields <- c("cvm", "cvsd", "lambda.min", "lambda.1se")
      expect_equal(
        unclass(path)[fields],
        lapply(unclass(reference)[fields], unname),
        tolerance = 1e-4
      )
    }
  }
})

test_that("leaving one row out at a time gives the errors of separate fits", {
  path <- sgd_path(mpg ~ wt + hp, mtcars, lambda = 0.7, alpha = 0.5, folds = 32)
  errors <- vapply(
    1:32,
    function(i) {
      fit <- sgd(mpg ~ wt + hp, mtcars[-i, ], penalty = penalty_elastic(0.7))
      (mtcars$mpg[i] - predict(fit, mtcars[i, ]))^2
    },
    0
  )
  expect_equal(c(path$cvm, path$cvsd), c(mean(errors), sd(errors) / sqrt(32)))
})

test_that("given folds follow the data's rows through `subset` and missing values", {
  table <- mixed_table(400)
  table$x[5] <- NA
  folds <- letters[table$id %% 4 + 1]
  kept <- table$w > 1 & !is.na(table$x)
  path <- sgd_path(count ~ x * g, table, "poisson", subset = w > 1, folds = folds)
  expect_equal(path$cvm, sgd_path(count ~ x * g, table[kept, ], "poisson", folds = folds[kept])$cvm)
  wrapper <- function(...) sgd_path(...)
  expect_identical(
    wrapper(count ~ x * g, table, "poisson", subset = w > 1, folds = folds)$cvm,
    path$cvm
  )
})

test_that("the number of threads changes no bit of a cross-validated path", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  sparse <- Matrix::rsparsematrix(7e4, 600, 0.004)
  tall <- penalty_table(8000, 60)
  wide <- penalty_table(70, 4000)
  cases <- list(
    list(sparse, rbinom(7e4, 1, plogis(Matrix::rowSums(sparse))), alpha = 1),
    list(tall$x, tall$binomial, alpha = 0.5),
    list(wide$x, wide$binomial, alpha = 0)
  )
  for (case in cases) {
    answers <- lapply(c(1, 2, 7), function(threads) {
      set.seed(3)
      own <- list("binomial", folds = 3, lambda_count = 8, control = sgd_control(threads = threads))
      unclass(do.call(sgd_path_xy, c(case, own)))[c("estimates", "cvm", "distance")]
    })
    expect_identical(answers[[2]], answers[[1]])
    expect_identical(answers[[3]], answers[[1]])
  }
})

test_that("a path of many sparse and dense columns is within its tolerance of the optimum", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  x <- cbind(Matrix::rsparsematrix(1501, 900, 0.02), matrix(rnorm(1501 * 6, 50), 1501))
  eta <- as.vector(x[, 1:60] %*% rnorm(60))
  design <- cbind(1, x)
  for (family in list(binomial(), gaussian())) {
    linear <- family$family == "gaussian"
    y <- if (linear) eta + rnorm(1501) else rbinom(1501, 1, plogis(eta))
    path_on <- function(threads) {
      sgd_path_xy(x, y, family, lambda_ratio = 0.01, control = sgd_control(threads = threads))
    }
    path <- path_on(1)
    expect_identical(path_on(3)$estimates, path$estimates)
    expect_true(all(path$converged))
    best <- as.matrix(coef(glmnet_tight(x, y, family$family, lambda = path$lambda)))
    fitted <- family$linkinv(as.matrix(design %*% best))
    errors <- as.matrix(design %*% (coef(path) - best))
    dispersion <- if (linear) colMeans((y - fitted)^2) else 1
    expect_lt(max(sqrt(colSums(family$variance(fitted) * errors^2) / dispersion)), 0.01)
  }
})

test_that("a ridge on a tall sparse matrix, with some full columns, solves its normal equations", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  rows <- 60000
  rare <- function(columns) abs(Matrix::rsparsematrix(rows, columns, 0.1))
  x <- cbind(rare(45), matrix(rnorm(rows * 3, 5), rows), 1e6 * rare(45))
  y <- as.vector(x[, 1:50] %*% (1 / (1:50))) + rnorm(rows)
  weights <- sample(0:3, rows, TRUE)
  path <- sgd_path_xy(x, y, weights = weights, alpha = 0, lambda = 0.1, folds = 0)
  moments <- cov.wt(cbind(y, as.matrix(x)), weights, method = "ML")$cov
  ridge <- 0.1 * diag(moments)[-1] / sqrt(moments[1, 1])
  best <- chol2inv(chol(moments[-1, -1] + diag(ridge))) %*% moments[-1, 1]
  error <- coef(path)[-1, 1] - drop(best)
  expect_lt(sqrt(sum(weights) * drop(error %*% moments[-1, -1] %*% error) / moments[1, 1]), 0.01)
})

test_that("coef() and predict() take a choice or any number", {
  withr::local_seed(1)
  path <- sgd_path(am ~ wt + hp + factor(cyl), mtcars, "binomial", folds = 4)
  fit_at <- function(lambda) sgd(formula(path), mtcars, "binomial", penalty = penalty_lasso(lambda))
  expect_identical(dim(coef(path)), c(5L, length(path$lambda)))
  expect_identical(unname(coef(path, path$lambda[1])[-1]), numeric(4))
  expect_equal(coef(path, "1se"), coef(fit_at(path$lambda.1se)), tolerance = 1e-6)
  expect_equal(coef(path, c(0.0123, 9))[, 1], coef(fit_at(0.0123)), tolerance = 1e-6)
  new <- transform(mtcars[1:3, ], wt = c(2, NA, 3))
  wanted <- predict(fit_at(path$lambda.min), new, "response")
  expect_equal(predict(path, new, "response", lambda = "min"), wanted, tolerance = 1e-6)
  expect_identical(dim(predict(path)), c(32L, length(path$lambda)))

  small <- unserialize(serialize(sgd_strip(path), NULL))
  expect_identical(predict(small, new), predict(path, new))
  expect_refusal(coef(small, 0.0123), "off the path", "sgd_error_stripped")
  expect_output(print(small), "Path of the lasso.*1se.*Each fit is within")
  withr::local_pdf(NULL)
  expect_invisible(plot(small))
  expect_invisible(plot(small, "path"))
  expect_invisible(plot(update(path, lambda = c(0.1, 0), folds = 0, . ~ wt + hp)))
})

test_that("a path without folds leaves the random stream alone", {
  withr::local_seed(1)
  before <- .Random.seed
  sgd_path(mpg ~ ., mtcars)
  expect_identical(.Random.seed, before)
})

test_that("a path's arguments are checked", {
  path_with <- function(...) sgd_path(mpg ~ wt + hp, mtcars, ...)
  expect_refusal(path_with(lambda = c(1, -1)), "`lambda`")
  expect_refusal(path_with(folds = 33), "at most the number of rows")
  expect_refusal(path_with(folds = 1:5), "each of the 32 rows")
  expect_refusal(path_with(folds = rep(1, 32)), "two folds")
  expect_refusal(path_with(folds = c(NA, 2:32)), "row 1", "sgd_error_missing")
  expect_refusal(path_with(folds = 4, measure = "auc"), "binomial")
  expect_refusal(path_with(nfolds = 4), "Use `folds`")
  expect_refusal(path_with(penalty = penalty_lasso(1)), "Use `lambda`")
  expect_refusal(path_with(method = "implicit"), "auto")
  expect_refusal(path_with(lambda_count = 1e6), "at most", "sgd_error_size")
  expect_refusal(sgd_path(as.matrix(mtcars), mtcars$mpg), "sgd_path_xy")
  expect_refusal(sgd_path(I(0 * mpg) ~ wt, mtcars), "nothing to explain")
  expect_refusal(coef(path_with(), "min"), "cross-validation")
  expect_refusal(plot(path_with(), "error"), "cross-validation")
})

test_that("a ridge path that would not fit in memory is refused at once", {
  made <- penalty_table(20, 3000)
  expect_refusal(
    sgd_path_xy(made$x, made$gaussian, alpha = 0, folds = 20, lambda_count = 5000),
    "Lower `lambda_count`",
    "sgd_error_size"
  )
})

test_that("a path is updated from its own rows and settings, wherever it was made", {
  made <- function(alpha, formula = mpg ~ wt + hp + qsec) {
    cars <- mtcars
    quarters <- rep(1:4, 8)
    list(
      sgd_path(formula, cars, weights = gear, alpha = alpha, folds = quarters),
      sgd_path_xy(cars[c("wt", "hp")], cars$mpg, alpha = alpha, folds = quarters)
    )
  }
  paths <- unserialize(serialize(made(1), NULL))
  for (k in 1:2) {
    expect_identical(update(paths[[k]], alpha = 0.3)$cvm, made(0.3)[[k]]$cvm)
    expect_null(update(paths[[k]], folds = NULL)$cvm)
    expect_refusal(update(paths[[k]], method = "implicit"), "auto")
  }
  expect_identical(update(paths[[1]], . ~ . - hp)$cvm, made(1, mpg ~ wt + qsec)[[1]]$cvm)
  expect_error(update(sgd_strip(paths[[1]]), data = mtcars), class = "sgd_error_stripped")
})

test_that("a binomial path predicts classes, by the response's own names", {
  cars <- transform(mtcars, am = factor(am, 0:2, c("automatic", "manual", "unused")))
  path <- sgd_path(am ~ wt + hp, cars, "binomial", weights = gear, lambda = c(0.1, 0.01))
  wanted <- ifelse(fitted(path) > 0.5, "manual", "automatic")
  expect_identical(predict(path, type = "class"), wanted)
  expect_identical(predict(path, type = "class", lambda = 0.01), factor(unname(wanted[, 2])))
  expect_equal(unname(weights(path)), mtcars$gear)
  expect_refusal(residuals(path), "one `lambda`")
  expect_refusal(coef(path, s = 0.1), "Use `lambda`")
  expect_refusal(predict(path, newx = cars), "Use `newdata`")
})

test_that("a misspelt or repeated name in `factors` is refused", {
  expect_refusal(sgd_path(mpg ~ wt + hp, mtcars, factors = c(hp = 0, weight = 1)), "`weight`")
  expect_refusal(sgd_path(mpg ~ wt + hp, mtcars, factors = c(hp = 0, hp = 1)), "twice")
})
