test_that("redundant columns get NA, the later ones as in glm()", {
  table <- mixed_table(3000)
  table <- transform(
    table,
    twice = 2 * x - z + 7,
    constant = 1988,
    zero = 0,
    coarse = g %in% c("a", "b")
  )
  table$fine <- interaction(table$g, table$w)
  table <- table[table$fine != "c.2", ]
  formula <- count ~ x + z + twice + constant + zero + g * factor(w) + coarse + fine
  reference <- glm(formula, poisson, table)
  fit <- expect_like_glm(sgd(formula, table, "poisson"), reference, promised = TRUE)
  expect_gt(sum(is.na(coef(fit))), 15)
  expect_identical(
    dimnames(vcov(fit, complete = FALSE)),
    dimnames(vcov(reference, complete = FALSE))
  )
  path <- sgd_trace(fit)
  expect_identical(path$estimate[path$step == max(path$step)], unname(coef(fit)))
})

test_that("ill-conditioned designs keep every column and its digits", {
  withr::local_seed(1)
  table <- data.frame(
    year = runif(500, 1990, 2020),
    g = gl(5, 100),
    time = 1.7e9 + runif(500, 0, 60)
  )
  table$y <- sin(table$year / 5) + rnorm(500)
  table$near <- table$year + rnorm(500, sd = 1e-6)
  formulas <- list(y ~ poly(year, 4, raw = TRUE), y ~ g * time, y ~ 0 + g + time, y ~ year + near)
  for (formula in formulas) {
    expect_like_glm(sgd(formula, table), glm(formula, gaussian, table), promised = TRUE)
  }
  # The same models in columns that are well conditioned.
  fit <- sgd(formulas[[1]], table)
  same <- glm(y ~ poly(year, 4), gaussian, table)
  expect_equal(predict(fit, se.fit = TRUE), predict(same, se.fit = TRUE), tolerance = 1e-4)
  fit <- sgd(y > 0 ~ g * time, table, "binomial")
  same <- glm(y > 0 ~ g * I(time - 1.7e9), binomial, table, control = tight)
  expect_equal(unname(errors_of(fit)[6:10]), unname(errors_of(same)[6:10]), tolerance = 1e-6)
  expect_equal(coef(sgd(Employed ~ ., longley)), coef(lm(Employed ~ ., longley)), tolerance = 1e-9)
})

test_that("extreme units change only the units of the answer", {
  reference <- glm(am ~ wt + hp, binomial, mtcars, control = tight)
  fit <- sgd(am ~ I(wt * 1e-100) + I(hp * 1e100), mtcars, "binomial")
  expect_equal(unname(coef(fit)) * c(1, 1e-100, 1e100), unname(coef(reference)), tolerance = 1e-8)
})

test_that("an exact fit converges, and one with no freedom left says so", {
  exact <- expect_no_warning(sgd(y ~ x, data.frame(x = 1:20, y = 3 + (1:20) / 7)))
  expect_true(exact$converged)
  expect_equal(unname(coef(exact)), c(3, 1 / 7))
  withr::local_seed(1)
  x <- matrix(rnorm(40), 5)
  expect_warning(wide <- sgd_xy(x, 1:5), class = "sgd_warning_saturated")
  expect_equal(unname(coef(wide)), unname(coef(lm(1:5 ~ x))))
})

test_that("separation is named by its term, and spoils no other estimate", {
  table <- mixed_table(2000)
  table$binary[table$g == "d"] <- 1
  table$count[table$g == "a"] <- 0
  cases <- list(
    list(binary ~ x + g, binomial(), "d"),
    list(binary ~ x + g, binomial("probit"), "d"),
    list(binary ~ x + g, binomial("cloglog"), "d"),
    list(count ~ x + g, poisson(), "a"),
    list(count ~ x + g, quasi(power(0), "mu"), "a")
  )
  for (case in cases) {
    seen <- expect_warning(
      fit <- sgd(case[[1]], table, case[[2]]),
      class = "sgd_warning_separation"
    )
    expect_identical(seen$terms, "g")
    expect_false(fit$converged)
    expect_identical(fit$distance, Inf)
    rest <- glm(case[[1]], case[[2]], table[table$g != case[[3]], ], control = tight)
    expect_equal(coef(fit)[["x"]], coef(rest)[["x"]], tolerance = 1e-5)
  }
  expect_output(print(fit), "Not converged.*separation")
})

test_that("complete separation, and a response that never varies, are reported", {
  table <- mixed_table(5000)
  expect_warning(
    sgd(x > 0.5 ~ z + x, table, "binomial"),
    "in `x`:",
    class = "sgd_warning_separation"
  )
  expect_warning(sgd(x > z ~ z + x, table, "binomial"), "`z`", class = "sgd_warning_separation")
  expect_warning(none <- sgd(0 * count ~ 1, table, "poisson"), "Intercept", class = "sgd_warning")
  expect_identical(none$null.deviance, 0)
})

test_that("a limit on the passes never certifies a separated fit", {
  table <- transform(mixed_table(500), binary = replace(binary, g == "c", 0))
  for (passes in 1:12) {
    control <- sgd_control(passes = passes)
    expect_warning(
      fit <- sgd(binary ~ g, table, "binomial", control = control),
      class = "sgd_warning"
    )
    expect_false(fit$converged)
  }
})

test_that("a far outlier is not taken for separation", {
  table <- mixed_table(500)
  table[1, c("x", "binary")] <- c(1e7, 1)
  fit <- expect_no_warning(sgd(binary ~ x, table, "binomial"))
  expect_equal(coef(fit), coef(glm(binary ~ x, binomial, table[-1, ], control = tight)))
})

test_that("a maximum at the edge of the link's range is not certified", {
  table <- transform(mixed_table(300), count = replace(count, g == "b", 0))
  expect_warning(fit <- sgd(count ~ g, table, poisson("identity")), "edge", class = "sgd_warning")
  expect_false(fit$converged)
})

test_that("a very wide offset is not taken for separation", {
  skip_if_not_installed("MASS")
  formula <- Claims ~ District + Age + offset(Holders / 100)
  fit <- expect_no_warning(sgd(formula, MASS::Insurance, "poisson"))
  expect_lt(
    max(abs(crossprod(model.matrix(fit), MASS::Insurance$Claims - exp(predict(fit))))),
    1e-6
  )
})

test_that("separation in a first level says so", {
  table <- transform(InsectSprays, count = replace(count, spray == "A", 0))
  expect_warning(sgd(count ~ spray, table, "poisson"), "`spray` \\(its first level\\)")
})
