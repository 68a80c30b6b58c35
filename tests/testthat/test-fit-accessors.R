table <- mixed_table(300)
table$x[c(3, 50)] <- NA
formula <- count ~ x + g + poly(z, 2) + offset(log(w))
fit <- sgd(formula, table, quasipoisson, weights = w, na.action = na.exclude)
reference <- glm(formula, quasipoisson, table, weights = w, na.action = na.exclude, control = tight)

test_that("residuals, weights and frames are glm()'s", {
  for (type in c("deviance", "pearson", "working", "response", "partial")) {
    expect_equal(residuals(fit, type)[TRUE], residuals(reference, type)[TRUE], tolerance = 1e-7)
  }
  expect_equal(weights(fit), weights(reference))
  expect_equal(weights(fit, "working"), weights(reference, "working"), tolerance = 1e-6)
  expect_equal(c(model.frame(fit)), c(model.frame(reference)), ignore_attr = TRUE)
  expect_equal(formula(fit), formula(reference), ignore_formula_env = TRUE)
  expect_refusal(residuals(fit, "studentised"), "`type`")
})

test_that("the summary has glm()'s table and lines, and the certificate", {
  expect_equal(coef(summary(fit)), coef(summary(reference)), tolerance = 1e-6)
  expect_equal(
    coef(summary(fit, dispersion = 2)),
    coef(summary(reference, dispersion = 2)),
    tolerance = 1e-6
  )
  expect_equal(
    summary(fit, correlation = TRUE)$correlation,
    summary(reference, correlation = TRUE)$correlation,
    tolerance = 1e-6
  )
  body <- function(object) {
    lines <- capture.output(print(summary(object)))
    lines[grep("^Coefficients", lines):grep("^AIC", lines)]
  }
  redundant <- am ~ wt + I(2 * wt)
  expect_identical(
    body(sgd(redundant, mtcars, "binomial")),
    body(glm(redundant, binomial, mtcars, control = list(epsilon = 1e-10)))
  )
  expect_output(print(summary(fit)), "2 observations deleted.*Certified within")
  expect_output(print(fit), "Residual Deviance.*Certified within")
})

test_that("anova() gives glm()'s tables, for each test", {
  smaller <- list(update(fit, . ~ . - g), update(reference, . ~ . - g))
  for (test in c("Chisq", "F", "Rao", "Cp")) {
    expect_equal(anova(fit, test = test), anova(reference, test = test), tolerance = 1e-5)
    expect_equal(
      anova(smaller[[1]], fit, test = test),
      anova(smaller[[2]], reference, test = test),
      tolerance = 1e-5
    )
  }
  expect_refusal(anova(fit, update(fit, . ~ . - x)), "different numbers of rows")
  expect_refusal(anova(fit, reference), "fits from")
})

test_that("simulate() draws what it draws from glm()", {
  cases <- list(
    list(count ~ z, poisson()),
    list(z ~ g, gaussian()),
    list(factor(binary) ~ z, binomial()),
    list(cbind(count, w) ~ z, binomial())
  )
  for (case in cases) {
    expect_equal(
      simulate(sgd(case[[1]], table, case[[2]]), 2, seed = 1),
      simulate(glm(case[[1]], case[[2]], table, control = tight), 2, seed = 1),
      tolerance = 1e-7,
      ignore_attr = "dimnames"
    )
  }
  expect_refusal(simulate(fit), "quasipoisson")
})

test_that("Gamma and inverse Gaussian draws have the fitted mean and variance", {
  skip_if_not_installed("MASS")
  for (family in list(Gamma("log"), inverse.gaussian("log"))) {
    skewed <- sgd(positive ~ z, table, family)
    draws <- as.matrix(simulate(skewed, 200, seed = 1))
    pearson <- (draws - fitted(skewed)) / sqrt(family$variance(fitted(skewed)) * skewed$dispersion)
    expect_lt(abs(mean(pearson)), 0.02)
    expect_equal(sd(pearson), 1, tolerance = 0.05)
  }
})

test_that("simulate() pads the rows that na.exclude left out, in any family", {
  rows <- transform(warpbreaks, wool = replace(wool, 3, NA), share = breaks / 100, trials = 100)
  cases <- list(list(share ~ wool, "binomial"), list(breaks ~ wool, "negbin"))
  for (case in cases) {
    draws <- function(action) {
      fit <- sgd(case[[1]], rows, case[[2]], weights = trials, na.action = action)
      as.matrix(simulate(fit, 2, seed = 1))
    }
    padded <- draws(na.exclude)
    expect_identical(padded[-3, ], draws(na.omit))
    expect_true(all(is.na(padded["3", ])))
  }
})
