test_that("one column has the lasso and the ridge of hand algebra", {
  x <- c(-1, -1, 1, 1)
  y <- c(1, 3, 4, 8)
  slope <- function(penalty) coef(sgd(y ~ I(10 * x), penalty = penalty))[[2]] * 10
  expect_equal(slope(penalty_lasso(0.5)), 1.5)
  expect_identical(slope(penalty_lasso(2)), 0)
  expect_equal(slope(penalty_ridge(3)), 2 / (1 + 3 / sqrt(6.5)))
  expect_equal(slope(penalty_lasso(0.5, standardize = FALSE)), 1.95)
})

test_that("weights, offsets, factors and no intercept agree with glmnet", {
  made <- penalty_table(200, 12)
  factors <- c(0, Inf, seq(0.5, 3, length.out = 10))
  cases <- expand.grid(
    model = c("gaussian", "binomial", "poisson"),
    alpha = c(1, 0.4, 0),
    intercept = c(TRUE, FALSE),
    standardize = c(TRUE, FALSE),
    stringsAsFactors = FALSE
  )
  for (case in split(cases, seq_len(nrow(cases)))) {
    shared <- c(
      list(made$x, made[[case$model]], case$model, intercept = case$intercept),
      made[c("weights", "offset")]
    )
    penalty <- penalty_elastic(0.04, case$alpha, factors, case$standardize)
    fit <- do.call(sgd_xy, c(shared, list(penalty = penalty)))
    own <- list(lambda = 0.04, alpha = case$alpha, penalty.factor = factors)
    reference <- do.call(glmnet_tight, c(shared, own, standardize = case$standardize))
    expect_like_glmnet(c(if (!case$intercept) 0, coef(fit)), reference)
    expect_true(fit$converged)
  }
})

test_that("every family and link reaches the conditions of optimality", {
  made <- penalty_table(300, 8)
  own_link <- binomial()
  own_link$linkinv <- function(eta) plogis(eta)
  families <- list(
    binomial = c(lapply(c("probit", "cloglog", "cauchit"), binomial), list(own_link)),
    poisson = list(poisson("sqrt"), quasipoisson()),
    positive = list(Gamma(), Gamma("log"), Gamma("identity"), inverse.gaussian(), gaussian("log"))
  )
  for (response in names(families)) {
    for (family in families[[response]]) {
      lambda <- sgd_path_xy(made$x, made[[response]], family, lambda_count = 1)$lambda / 3
      fit <- sgd_xy(made$x, made[[response]], family, penalty = penalty_elastic(lambda, 0.8))
      expect_true(fit$converged)
      expect_true(any(coef(fit) == 0) && any(coef(fit)[-1] != 0))
      expect_lt(imbalance(coef(fit), made$x, made[[response]], family, lambda, 0.8), 1e-4)
    }
  }
})

test_that("a null model with no valid means is no obstacle", {
  fit <- sgd(mpg ~ 0 + wt + qsec, mtcars, Gamma(), penalty = penalty_lasso(0))
  expect_equal(coef(fit), coef(glm(mpg ~ 0 + wt + qsec, Gamma(), mtcars, control = tight)))
})

test_that("factors, contrasts, interactions and dropped rows give the model matrix's fit", {
  table <- mixed_table(1500)
  table$z[3] <- NA
  table$h <- ordered(table$id %% 5)
  formula <- count ~ g * x + h * z + poly(x, 2):w
  arguments <- list(contrasts = list(g = "contr.sum"))
  fit <- sgd(
    formula,
    table,
    "poisson",
    subset = id > 9,
    contrasts = arguments$contrasts,
    penalty = penalty_lasso(0.02)
  )
  x <- model.matrix(fit)[, -1]
  y <- table$count[table$id > 9 & !is.na(table$z)]
  expect_lt(imbalance(coef(fit), x, y, poisson(), 0.02), 1e-4)
  expect_equal(predict(fit, table[rownames(x)[1:5], ]), drop(cbind(1, x) %*% coef(fit))[1:5])
})

test_that("constant and duplicated columns get exact zeros", {
  made <- penalty_table(100, 5)
  made$gaussian <- made$gaussian + rowSums(scale(made$x[, 1:2]))
  x <- cbind(made$x, same = made$x[, 1], scaled = -3 * made$x[, 2], flat = 0.1)
  plain <- coef(sgd_xy(made$x, made$gaussian, penalty = penalty_lasso(0.01)))
  fit <- sgd_xy(x, made$gaussian, penalty = penalty_lasso(0.01))
  expect_true(all(plain[2:3] != 0))
  expect_equal(coef(fit)[1:6], plain)
  expect_identical(unname(coef(fit)[7:9]), c(0, 0, 0))
  shared <- coef(sgd_xy(x, made$gaussian, penalty = penalty_elastic(0.01)))
  expect_equal(shared[["same"]], shared[["x1"]])

  free <- penalty_lasso(0.01, c(flat = 0))
  own_intercept <- sgd_xy(x[, c(1:5, 8)], made$gaussian, intercept = FALSE, penalty = free)
  expect_equal(
    fitted(own_intercept),
    fitted(sgd_xy(made$x, made$gaussian, penalty = penalty_lasso(0.012)))
  )
})

test_that("more columns than rows, dense or sparse, reach the optimum", {
  skip_if_not_installed("Matrix")
  wide <- penalty_table(60, 20000)
  sparse <- penalty_table(400, 1500, density = 0.02)
  sparse$x <- Matrix::Matrix(sparse$x, sparse = TRUE)
  for (made in list(wide, sparse)) {
    for (alpha in c(1, 0.1, 0)) {
      for (model in c("gaussian", "binomial")) {
        fit <- sgd_xy(made$x, made[[model]], model, penalty = penalty_elastic(0.02, alpha))
        expect_true(fit$converged)
        expect_lt(imbalance(coef(fit), made$x, made[[model]], family(fit), 0.02, alpha), 0.01)
      }
    }
  }
  nearly_exact <- sgd_xy(wide$x[, 1:300], wide$gaussian, penalty = penalty_lasso(1e-7))
  expect_true(nearly_exact$converged)
  expect_identical(sum(coef(nearly_exact) != 0), 60L)
})

test_that("a sparse matrix gives the dense fit, with full columns and missing values", {
  skip_if_not_installed("Matrix")
  made <- penalty_table(9000, 40, density = 0.05)
  made$x[, 5] <- 1e9 + seq_len(9000)
  made$x[, 6] <- 2 * (made$weights > 0)
  made$x[7, 2] <- NA
  fit_to <- function(x) {
    sgd_xy(x, made$poisson, "poisson", weights = made$weights, penalty = penalty_lasso(0.005))
  }
  dense <- fit_to(made$x)
  sparse <- fit_to(Matrix::Matrix(made$x, sparse = TRUE))
  expect_equal(coef(sparse), coef(dense), tolerance = 1e-5)
  expect_identical(coef(sparse) == 0, coef(dense) == 0)
  expect_identical(coef(sparse)[["x6"]], 0)
})

test_that("the certificate bounds the objective and the distance", {
  made <- penalty_table(4000, 300)
  spreads <- sqrt(colMeans(scale(made$x, scale = FALSE)^2))
  fit_to <- function(tolerance) {
    control <- sgd_control(tolerance = tolerance)
    sgd_xy(made$x, made$binomial, "binomial", penalty = penalty_lasso(0.002), control = control)
  }
  objective <- function(fit) deviance(fit) / 8000 + 0.002 * sum(spreads * abs(coef(fit)[-1]))
  loose <- fit_to(2)
  best <- fit_to(1e-6)
  expect_gt(loose$distance, 0.01)
  expect_lte(objective(loose) - objective(best), loose$gap)
  moves <- predict(loose) - predict(best)
  expect_lte(sqrt(sum(weights(best, "working") * moves^2)), loose$distance)
  expect_lt(imbalance(coef(best), made$x, made$binomial, binomial(), 0.002), 1e-5)
  expect_warning(
    update(best, control = sgd_control(passes = 1)),
    "passes = 1",
    class = "sgd_warning_not_converged"
  )
})

test_that("lambda may be 0, tiny or huge, and units extreme", {
  plain <- lm(Employed ~ ., longley)
  for (lambda in c(0, 1e-300)) {
    expect_equal(coef(sgd(Employed ~ ., longley, penalty = penalty_lasso(lambda))), coef(plain))
  }
  expect_equal(
    vcov(sgd(Employed ~ ., longley, penalty = penalty_lasso(0))),
    vcov(plain),
    tolerance = 1e-6
  )
  huge <- sgd(mpg ~ wt + hp, mtcars, penalty = penalty_elastic(1e308))
  expect_equal(unname(coef(huge)), c(mean(mtcars$mpg), 0, 0))

  usual <- unname(coef(sgd(mpg ~ wt + hp, mtcars, penalty = penalty_elastic(0.5))))
  for (unit in c(1e-100, 1e100)) {
    fit <- sgd(
      I(mpg * unit) ~ I(wt * unit^2) + I(hp + 1e12),
      mtcars,
      weights = rep(1e-9, 32),
      penalty = penalty_elastic(0.5 * unit)
    )
    expect_equal(unname(coef(fit)[-1]) * c(unit, 1 / unit), usual[-1])
  }
})

test_that("a penalty ends separation, but not in the columns that it leaves free", {
  table <- data.frame(x = 1:20, z = sin(1:20), y = rep(0:1, each = 10))
  fit <- expect_silent(sgd(y ~ x + z, table, "binomial", penalty = penalty_lasso(1e-4)))
  expect_like_glmnet(
    coef(fit),
    glmnet_tight(as.matrix(table[1:2]), table$y, "binomial", lambda = 1e-4),
    1e-4
  )
  for (penalty in list(penalty_lasso(0), penalty_lasso(0.1, c(x = 0)))) {
    expect_warning(fit <- update(fit, penalty = penalty), "`x`", class = "sgd_warning_separation")
    expect_false(fit$converged)
  }
  counts <- mixed_table(3000)
  counts$count[counts$g == "c"] <- 0
  expect_warning(
    sgd(count ~ x + g, counts, "poisson", penalty = penalty_lasso(0.01, c(gc = 0))),
    "`gc`",
    class = "sgd_warning_separation"
  )
})

test_that("the control's `standardize` leaves the objective alone, and the penalty's changes it", {
  fit_with <- function(...) coef(sgd(mpg ~ wt + drat, mtcars, ...))
  optimum <- fit_with(penalty = penalty_ridge(2))
  expect_identical(
    fit_with(penalty = penalty_ridge(2), control = sgd_control(standardize = FALSE)),
    optimum
  )
  raw <- penalty_ridge(2, c(drat = 3), standardize = FALSE)
  withr::local_seed(1)
  stepped <- fit_with(method = "implicit", penalty = raw, control = sgd_control(passes = 500))
  expect_equal(stepped, fit_with(penalty = raw), tolerance = 0.005)
})

test_that("penalties are checked", {
  fit_with <- function(...) sgd(mpg ~ wt + hp, mtcars, ...)
  expect_refusal(penalty_lasso(), "sgd_path")
  expect_refusal(penalty_lasso(c(1, 2)), "sgd_path")
  expect_refusal(penalty_lasso(1, c(0, 0)), "not all 0")
  expect_refusal(penalty_lasso(1, c(1, NA)), "`factors`")
  expect_refusal(fit_with(penalty = penalty_lasso(1, c(wt = 0, hp = 0))), "not all 0")
  expect_refusal(fit_with(penalty = penalty_lasso(1, c(weight = 0))), "`weight`")
  expect_refusal(fit_with(penalty = penalty_lasso(1, 1:3)), "must be 2")
  expect_refusal(fit_with(method = "implicit", penalty = penalty_lasso(1, c(1, Inf))), "finite")
  expect_output(print(penalty_elastic(1, 0.3)), "elastic net \\(alpha = 0.3\\), lambda = 1")
})
