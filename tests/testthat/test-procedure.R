test_that("an explicit run that diverges says where, and what to do", {
  seen <- expect_error(
    sgd(
      y ~ 1,
      list(y = c(1001, 1001)),
      "poisson",
      "explicit",
      rate = rate_power(1),
      start = 0,
      control = as_given()
    ),
    "step 2.*below about 0.002.*implicit method has no such limit",
    class = "sgd_error_diverged"
  )
  expect_equal(seen$trace$estimate, c(0, 1000))
  expect_equal(seen$limit, 2 / 1001)
  table <- mixed_table(100)
  expect_refusal(
    sgd(z ~ x, table, method = "explicit", rate = rate_constant(3)),
    "step",
    "sgd_error_diverged"
  )
})

test_that("an implicit run stays finite at any rate, in every family", {
  withr::local_seed(1)
  table <- mixed_table(300)
  models <- list(
    list(z ~ x + g, gaussian()),
    list(binary ~ x + z, binomial()),
    list(count ~ x + z, poisson()),
    list(binary ~ x + z, binomial("cloglog")),
    list(binary ~ x + z, binomial("cauchit")),
    list(positive ~ x + z, Gamma("log")),
    list(positive ~ x + z, Gamma()),
    list(count ~ x + z, poisson("identity")),
    list(positive ~ x, inverse.gaussian())
  )
  for (model in models) {
    for (method in c("implicit", "second-order")) {
      for (gamma in c(1e-9, 1, 1e9)) {
        fit <- suppressWarnings(sgd(
          model[[1]],
          table,
          model[[2]],
          method,
          rate = rate_constant(gamma)
        ))
        expect_true(all(is.finite(c(coef(fit), vcov(fit)))))
      }
    }
  }
})

test_that("every method works untuned on unscaled, correlated and sorted rows", {
  withr::local_seed(1)
  made <- dense_table(2e4, 5)
  sorted <- order(made$binary, made$eta)
  reference <- glm(made$binary ~ made$x, binomial, control = tight)
  for (method in method_names) {
    fit <- expect_no_warning(sgd_xy(made$x[sorted, ], made$binary[sorted], "binomial", method))
    expect_lt(max(abs(coef(fit) - coef(reference)) / errors_of(fit)), 3.5)
    expect_lt(gap_to(coef(fit), reference), 20)
    expect_gte(fit$distance, gap_to(coef(fit), reference))
    expect_lt(fit$distance, 0.5 + 2 * gap_to(coef(fit), reference))
  }
})

test_that("untuned runs work for the other families, with weights, offsets and factors", {
  withr::local_seed(2)
  table <- mixed_table(3000)
  models <- list(
    list(positive ~ x + g, Gamma()),
    list(positive ~ 0 + g + z, Gamma("log")),
    list(count ~ x * g + offset(z / 9), quasipoisson("sqrt")),
    list(positive ~ x, inverse.gaussian()),
    list(cbind(count, w) ~ poly(x, 2) + I(2 * x) + g, binomial("probit")),
    list(I(1e6 * z) ~ x + ordered(g), gaussian())
  )
  for (model in models) {
    optimum <- sgd(model[[1]], table, model[[2]], weights = w, subset = id > 9)
    for (method in c("explicit", "ai-sgd", "second-order", "adagrad", "adam", "nesterov")) {
      fit <- update(optimum, method = method)
      expect_identical(is.na(coef(fit)), is.na(coef(optimum)))
      expect_lt(gap_to(coef(fit), optimum), 12)
      expect_lt(max(abs(coef(fit) - coef(optimum)) / errors_of(fit), na.rm = TRUE), 3.5)
    }
  }
})

test_that("a seed fixes a run at any number of threads, and its path stays short", {
  made <- dense_table(1e5, 30)
  run <- function(seed, threads, order = "shuffle") {
    set.seed(seed)
    control <- sgd_control(2, order = order, threads = threads)
    fit <- sgd_xy(made$x, made$binary, "binomial", "ai-sgd", control = control)
    list(path = sgd_trace(fit), vcov(fit), passes = fit$passes)
  }
  first <- run(1, 1)
  expect_identical(run(1, 3), first)
  expect_false(identical(run(2, 1), first))
  expect_false(identical(run(1, 1, "sample"), first))
  expect_identical(run(1, 1, "cyclic"), run(2, 2, "cyclic"))
  expect_lt(length(unique(first$path$step)), 1500)
  expect_identical(first$passes, 3L)
})

test_that("rows that are copied in turns give the run of rows copied at once", {
  table <- transform(mixed_table(6e4), level = factor(id %% 90))
  columns <- model.matrix(~ level + x, table)[, -1]
  for (order in c("shuffle", "sample")) {
    control <- sgd_control(order = order)
    rate <- rate_constant(0.001)
    turns <- withr::with_seed(
      1,
      sgd(z ~ level + x, table, method = "ai-sgd", rate = rate, control = control)
    )
    once <- withr::with_seed(
      1,
      sgd_xy(columns, table$z, method = "ai-sgd", rate = rate, control = control)
    )
    expect_equal(coef(turns), coef(once))
  }
})

test_that("a start that is not forgotten gives a warning, and intervals that still reach", {
  withr::local_seed(1)
  table <- mixed_table(2000)
  expect_warning(
    fit <- sgd(count ~ x, table, "poisson", "implicit", rate = rate_power(0.001), start = 0),
    "start still biases",
    class = "sgd_warning_not_converged"
  )
  expect_true(all(abs(coef(fit) - coef(glm(count ~ x, poisson, table))) <= errors_of(fit)))
  expect_warning(sgd(x > 0.5 ~ x, table, "binomial", "ai-sgd"), class = "sgd_warning_separation")
})

test_that("the automatic switch comes once the loss has stopped falling", {
  withr::local_seed(1)
  x <- matrix(rnorm(1e5), ncol = 5)
  y <- drop(x %*% rep(10, 5)) + rnorm(2e4)
  fit <- sgd_xy(x, y, method = "implicit", rate = rate_search_converge(0.02))
  path <- subset(sgd_trace(fit), term == "x1")
  expect_lt(fit$rate$switch_at, 3000)
  expect_lt(abs(path$estimate[findInterval(fit$rate$switch_at, path$step)] - 10), 0.5)
  expect_lt(fit$distance, 1.5)
})

test_that("proximal steps reach the penalised optimum", {
  withr::local_seed(1)
  x <- sweep(matrix(rnorm(2000), 400), 2, c(1, 10, 0.1, 1, 1), "*")
  y <- drop(x %*% c(2, 0.1, 0, 0, 0)) + rnorm(400)
  spreads <- apply(x, 2, sd) * sqrt(399 / 400)
  z <- scale(x, scale = spreads)
  ridge <- 0.5 / (sd(y) * sqrt(399 / 400))
  expected <- solve(crossprod(z) / 400 + diag(ridge, 5), crossprod(z, y) / 400) / spreads
  control <- sgd_control(200)
  for (method in c("explicit", "implicit", "nesterov")) {
    fit <- sgd_xy(x, y, method = method, penalty = penalty_ridge(0.5), control = control)
    expect_lt(max(abs(coef(fit)[-1] - expected) * spreads), 0.005)
    expect_true(all(errors_of(fit) < errors_of(lm(y ~ x)) * 1.2))

    penalty <- penalty_lasso(0.3, factors = c(1, 1, 0, 1, 2))
    fit <- sgd_xy(x, y, method = method, penalty = penalty, control = control)
    # The lasso's optimality conditions.
    slopes <- drop(crossprod(z, residuals(fit))) / 400
    expect_lt(max(abs(slopes[1:3] - c(0.3, 0.3, 0))), 0.01)
    expect_lt(max(abs(coef(fit)[5:6])), 0.005)
  }
  expect_refusal(vcov(fit), "Wald", "sgd_error_no_variance")
  expect_output(print(summary(fit)), "Estimate\n.*no valid Wald errors")
})

test_that("fewer rows than columns give the procedure's own iterate, and no variance", {
  fit <- expect_no_warning(sgd_xy(
    rbind(1:2),
    3,
    method = "implicit",
    intercept = FALSE,
    rate = rate_power(1),
    control = as_given()
  ))
  expect_equal(unname(coef(fit)), c(0.5, 1))
  expect_refusal(vcov(fit), "too few", "sgd_error_no_variance")
})

test_that("a start on a redundant column counts", {
  table <- mixed_table(200)
  fit <- suppressWarnings(sgd(z ~ x + I(2 * x), table, method = "implicit", start = c(1, 0, 0.5)))
  expect_equal(sgd_trace(fit)$estimate[1:3], c(1, 1, NA))
})

test_that("a strong signal needs no tuning either", {
  withr::local_seed(1)
  table <- transform(mixed_table(2000), y = 50 * x - 30 * z + rnorm(2000))
  reference <- glm(y ~ x + z, gaussian, table)
  for (method in setdiff(method_names, "rmsprop")) {
    expect_lt(gap_to(coef(expect_no_warning(sgd(y ~ x + z, table, method = method))), reference), 5)
  }
})

test_that("a start far out on a flat loss gives a warning, and a runaway from one an error", {
  withr::local_seed(1)
  table <- mixed_table(2000)
  expect_warning(sgd(binary ~ z, table, "binomial", "implicit", start = c(-30, 30)), "start")
  for (run in 1:4) {
    expect_refusal(
      sgd(count ~ z, table, "poisson", "asgd", start = c(20, 5)),
      "step",
      "sgd_error_diverged"
    )
  }
})

test_that("after a poor ridge run, the variance is still measured from the optimum", {
  withr::local_seed(1)
  table <- mixed_table(2000)
  run <- function(...) {
    sgd(count ~ x + z, table, "poisson", "implicit", penalty = penalty_ridge(1e-3), ...)
  }
  poor <- suppressWarnings(run(rate = rate_constant(1e12)))
  expect_lt(max(abs(coef(poor) - coef(run())) / errors_of(poor)), 3)
  open <- sgd(
    z ~ x + I(2 * x) + w,
    table,
    method = "implicit",
    penalty = penalty_ridge(0.1, c(0, 0, 1))
  )
  expect_true(all(is.finite(coef(open))))
})

test_that("an optimum at the edge of the link's range gives a finite run and a warning", {
  withr::local_seed(1)
  table <- transform(mixed_table(300), count = replace(count, g == "b", 0))
  expect_warning(fit <- sgd(count ~ g, table, poisson("identity"), "implicit"), "edge")
  expect_true(all(is.finite(c(coef(fit), vcov(fit)))))
})
