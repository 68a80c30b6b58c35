set.seed(1)
table <- panel(2500, c(a = 60, b = 25, c = 8))
# glm() takes its tolerance for the rank from `epsilon`.
firm <- glm.control(1e-10, 100)

# nolint start: object_usage_linter.
check <- function(formula, family = gaussian(), data = table) {
  fit <- wide_fit(formula, data, family)
  # Without weights that vary, lm() is the surer judge of what is redundant.
  x <- model.matrix(formula, data)
  kept <- !is.na(lm.fit(x, rnorm(nrow(x)))$coefficients)
  expect_identical(!is.na(coef(fit)), kept)
  expect_wide_like_glm(fit, glm(formula, family, data, control = if (all(kept)) firm else list()))
}
# nolint end

test_that("every family gives glm()'s fit with one, two or three factors", {
  check(normal ~ x + z + a)
  check(normal ~ a + x + b + c)
  check(count ~ x + offset(log(w)) + b + a, poisson())
  check(count + 3 ~ x + a + b, quasipoisson("sqrt"))
  check(binary ~ x + z + a + b + c, binomial())
  for (link in c("probit", "cloglog", "cauchit")) {
    check(binary ~ x + a + b, binomial(link))
  }
  check(positive ~ x + a + b, Gamma())
  check(positive ~ x + a + b, Gamma("log"))
  check(positive ~ x + a + b, inverse.gaussian("log"))
  check(positive ~ x + a, gaussian("log"))
  check(positive ~ x + a + b, quasi(power(1 / 3), "mu"))
})

test_that("the other losses that add over rows agree with their dense fits", {
  table$spread <- rnbinom(2500, 3, mu = table$count + 1)
  cases <- list(
    list(spread ~ x + a + b, "negbin"),
    list(count * w ~ x + a + b, model_tweedie(1.5)),
    list(normal ~ x + a + b, model_huber())
  )
  for (case in cases) {
    fit <- wide_fit(case[[1]], table, case[[2]])
    dense <- sgd(case[[1]], table, case[[2]])
    expect_true(fit$converged)
    expect_lt(gap_to(coef(fit), dense), 0.01)
    for (type in c("model", "robust")) {
      for (parm in list("x", c("a9", "b2"))) {
        expect_equal(
          confint(fit, parm, type = type),
          confint(dense, parm, type = type),
          tolerance = 1e-3
        )
      }
    }
    expect_equal(vcov(fit), vcov(dense), tolerance = 2e-3)
  }
})

test_that("formulas of every shape give glm()'s columns", {
  table$half <- table$x > 0
  table$grade <- cut(table$w, 6, ordered_result = TRUE)
  table$text <- paste0(sample(c("a", "B", "\u00e9"), 2500, TRUE), table$b)
  table$year <- 2000 + as.integer(table$c) + table$w
  check(count ~ 0 + a + b + x, poisson(), table)
  check(count ~ 0 + half + a + b, poisson(), table)
  check(normal ~ a * x + b, data = table)
  check(normal ~ a * half + z:b, data = table)
  check(normal ~ 0 + x:a, data = table)
  check(normal ~ b:c + x + a, data = table)
  check(normal ~ b * c, data = table)
  check(normal ~ grade + text + x + a, data = table)
  check(terms(normal ~ 0 + x:b + a, keep.order = TRUE), data = table)
  raw <- wide_fit(normal ~ year + I(year^2) + I(year^3) + a + b, table)
  expect_equal(fitted(raw), fitted(lm(normal ~ poly(year, 3) + a + b, table)), tolerance = 1e-6)
})

test_that("weights, subsets, missing values and a start are honoured", {
  table$w[table$a == "7" | seq_len(2500) %% 9 == 0] <- 0
  table$x[c(3, 50)] <- NA
  table$b[77] <- NA
  reference <- glm(count ~ x + a + b, poisson, table, w, c != "2")
  fit <- wide_fit(count ~ x + a + b, table, poisson, weights = w, subset = c != "2")
  expect_wide_like_glm(fit, reference)
  expect_wide_like_glm(as_if_wide(update(fit, start = 0.1)), reference)
})

test_that("redundant columns are those of glm(), whatever the order of terms", {
  table$region <- factor(as.integer(table$a) %/% 7)
  table$size <- rnorm(60)[table$a]
  table$both <- rnorm(60)[table$a] + rnorm(25)[table$b]
  table$island <- factor(as.integer(table$b) + 25 * (as.integer(table$a) %% 3))
  table$cohort <- factor(as.integer(table$b) - as.integer(table$c))
  table$one <- 1
  for (terms in list(
    c("size", "x", "a"),
    c("both", "a", "b"),
    c("region", "a", "b"),
    c("a", "island", "x"),
    c("b", "c", "cohort"),
    c("x", "I(2 * x + z)", "z", "one", "a")
  )) {
    check(reformulate(terms, "normal"), data = table)
    check(reformulate(rev(terms), "count"), poisson(), table)
  }
})

test_that("the rank of thin random layouts is that of a QR decomposition", {
  for (seed in 1:25) {
    set.seed(seed)
    thin <- droplevels(panel(sample(125:180, 1), c(a = 50, b = 40, c = 30)))
    formula <- list(normal ~ a + b + c + x, normal ~ x + c + a, normal ~ b + x:c + a)[[
      1 + seed %% 3
    ]]
    fit <- wide_fit(formula, thin)
    expect_equal(coef(fit), coef(lm(formula, thin)), tolerance = 1e-6)
  }
})

test_that("infinite levels are reported, and leave the rest as it is without their rows", {
  table$count[table$a %in% c("1", "2", "30") | table$b == "9"] <- 0
  expect_warning(
    fit <- wide_fit(count ~ x + a + b, table, poisson),
    "`a`, `b`: 4 estimates are infinite",
    class = "sgd_warning_separation"
  )
  expect_identical(fit$infinite, c(a1 = -Inf, a2 = -Inf, a30 = -Inf, b9 = -Inf))
  finite <- !table$a %in% c("1", "2", "30") & table$b != "9"
  reference <- glm(count ~ x + a + b, poisson, table[finite, ], control = firm)
  kept <- names(coef(reference))
  expect_true(fit$converged)
  expect_equal(confint(fit)[kept, ], confint.default(reference), tolerance = 1e-3)
  expect_equal(unname(confint(fit, "a30")[1, ]), c(-Inf, Inf))
  expect_equal(deviance(fit), deviance(reference))
  expect_identical(df.residual(fit), 2500L - 85L)
  expect_lt(max(fitted(fit)[!finite]), 1e-12)
  errors <- predict(fit, se.fit = TRUE)$se.fit
  expect_equal(errors[finite], predict(reference, se.fit = TRUE)$se.fit, tolerance = 1e-3)
  expect_true(all(errors[!finite] == Inf))
})

test_that("a level that is infinite only once another has gone is found", {
  table$binary[table$b == "4"] <- 1
  table$binary[table$a == "5"] <- 0
  expect_warning(
    fit <- wide_fit(binary ~ x + a + b, table, binomial),
    class = "sgd_warning_separation"
  )
  expect_identical(fit$infinite, c(a5 = -Inf, b4 = Inf))
  finite <- table$a != "5" & table$b != "4"
  reference <- glm(binary ~ x + a + b, binomial, table[finite, ], control = firm)
  expect_lt(gap_to(coef(fit)[names(coef(reference))], reference), 0.01)
  expect_equal(unname(fitted(fit)[!finite]), table$binary[!finite])
})

test_that("the whole variance is that of the solves, also with infinite levels", {
  table$binary[table$a %in% c("1", "5")] <- 0
  fit <- suppressWarnings(wide_fit(binary ~ x + a + b, table, binomial))
  some <- c("x", "a9", "a5", "b2")
  for (type in c("model", "robust")) {
    local_settings(most_solved = 10)
    expect_equal(vcov(fit, type)[some, some], vcov(fit, type, parm = some), tolerance = 1e-4)
  }
})

test_that("separation by a covariate is still reported", {
  table$rare <- table$count == 0 & table$x > 0
  expect_warning(
    fit <- wide_fit(count ~ rare + x + a + b, table, poisson),
    "`rare`",
    class = "sgd_warning_separation"
  )
  expect_false(fit$converged)
})

test_that("a sparse matrix gives glm()'s fit, with twin columns and infinite ones", {
  skip_if_not_installed("Matrix")
  x <- Matrix::rsparsematrix(2500, 80, 0.03, rand.x = function(n) rexp(n) + 0.2)
  x <- cbind(x, x[, 3] / 3, x[, 1] - x[, 2], 0, table$z)
  colnames(x) <- paste0("x", 1:84)
  frame <- data.frame(y = table$count, as.matrix(x))
  expect_wide_like_glm(as_if_wide(sgd_xy(x, frame$y, poisson)), glm(y ~ ., poisson, frame))
  expect_wide_like_glm(
    as_if_wide(sgd_xy(x, frame$y, intercept = FALSE)),
    glm(y ~ 0 + ., data = frame)
  )
  frame$y[x[, 9] > 0] <- 0
  expect_warning(
    fit <- as_if_wide(sgd_xy(x, frame$y, poisson)),
    "`x9`",
    class = "sgd_warning_separation"
  )
  expect_equal(deviance(fit), deviance(glm(y ~ ., poisson, frame[x[, 9] == 0, ])))
})

test_that("100,000 levels give the fit of deviations from their means, with any threads", {
  large <- data.frame(id = rep(1:1e5, 3), x = rnorm(3e5))
  large$y <- large$x + rnorm(1e5)[large$id] + rnorm(3e5)
  within <- function(v) v - rowMeans(matrix(v, 1e5))
  reference <- lm(within(large$y) ~ 0 + within(large$x))
  fit <- sgd(y ~ x + factor(id), large)
  expect_equal(coef(fit)[["x"]], coef(reference)[[1]])
  expect_equal(vcov(fit, parm = "x")[[1]], vcov(reference)[[1]] * (3e5 - 1) / (2e5 - 1))
  expect_identical(coef(update(fit, control = sgd_control(threads = 1))), coef(fit))
  expect_refusal(vcov(fit), "100,001 coefficients.*`confint\\(fit, parm\\)`", "sgd_error_size")
  expect_refusal(model.matrix(fit), "`factor\\(id\\)`", "sgd_error_size")
  large$f <- factor(large$id)
  expect_identical(unname(coef(sgd(y ~ x + ordered(id), large))), unname(coef(fit)))
  coded <- function(coding) sgd(y ~ x + f, large, contrasts = list(f = coding))
  expect_identical(unname(coef(coded(contr.treatment))), unname(coef(fit)))
  expect_equal(coef(coded(contr.SAS))[["f1"]], -coef(fit)[["factor(id)100000"]])
  expect_refusal(coded("contr.sum"), "treatment contrasts", "sgd_error_size")
  expect_refusal(coded(contr.helmert), "treatment contrasts", "sgd_error_size")
  expect_refusal(
    sgd(y ~ factor(id) * factor(id %% 1e4), large),
    "`factor\\(id\\):",
    "sgd_error_size"
  )
  expect_lt(length(capture.output(summary(fit))), 30)
})

test_that("a long chain of levels is solved, and three large factors are told apart", {
  link <- rep(1:1500, each = 4)
  chain <- data.frame(a = factor(link), b = factor(link + c(0, 0, 1, 1)), x = rnorm(6000))
  effects <- cumsum(rnorm(1501))
  chain$y <- 2 * chain$x + effects[chain$b] + rnorm(6000)
  # The pairs of levels are as many as the levels less one, so each pair has a mean of its own.
  expect_equal(
    fitted(sgd(y ~ x + a + b, chain)),
    fitted(sgd(y ~ x + factor(paste(a, b)), chain)),
    tolerance = 1e-7
  )

  halves <- panel(40000, c(a = 1500, b = 1500, c = 1500))
  for (name in c("a", "b", "c")) {
    halves[[name]] <- paste(halves$x > 0, halves[[name]])
  }
  fit <- sgd(normal ~ z + a + b + c, halves)
  expect_true(fit$converged)
  expect_identical(sum(is.na(coef(fit))), 2L)
  expect_lt(max(abs(rowsum(residuals(fit), halves$c))), 1e-5)
})

test_that("many dense columns beside four factors give lm()'s fit, redundant ones too", {
  data <- panel(5000, c(a = 520, b = 60, c = 30, d = 9))
  data$m <- matrix(rnorm(5000 * 6), 5000) + as.integer(data$b) / 10
  data$of_cells <- sin(as.integer(data$b)) + as.integer(data$c) + data$m[, 5]
  data$nearly <- cos(as.integer(data$c)) + rnorm(5000, sd = 0.01)
  formula <- normal ~ a + b + c + d + m + of_cells + nearly + x
  fit <- sgd(formula, data)
  expected <- lm(formula, data)
  expect_s3_class(fit, "sgd_wide")
  expect_equal(coef(fit), coef(expected), tolerance = 1e-6)
  shown <- c("(Intercept)", "m1", "m6", "nearly", "x")
  expect_equal(vcov(fit, parm = shown), vcov(expected)[shown, shown], tolerance = 1e-5)
})

test_that("contr.SAS() gives glm()'s columns", {
  table <- panel(600, c(a = 30, b = 6))
  codings <- list(a = "contr.SAS", b = "contr.SAS")
  for (formula in c(normal ~ x * b + a, normal ~ 0 + a + b)) {
    reference <- glm(formula, gaussian, table, contrasts = codings)
    fit <- wide_fit(formula, table, contrasts = codings)
    expect_wide_like_glm(fit, reference)
    expect_equal(predict(fit, table[1:9, ]), predict(reference, table[1:9, ]))
  }
})

test_that("a column that the levels explain all but wholly keeps its coefficient", {
  table <- panel(1500, c(a = 60, b = 8))
  days <- 1.7e9 + 1e6 * as.integer(table$a) + 3e5 * as.integer(table$b)
  table$x <- round(table$x, 3)
  table$begun <- days + table$x
  table$ended <- days + 1e5 * as.integer(table$a) + table$w
  table$day <- days
  plain <- glm(count ~ x + w + a + b, poisson, table)
  for (formula in c(count ~ begun + ended + a + b + day, count ~ 0 + b + a + begun + ended)) {
    fit <- wide_fit(formula, table, poisson)
    expect_true(fit$converged)
    expect_identical(fit$rank, plain$rank)
    expect_equal(fitted(fit), fitted(plain), tolerance = 1e-5)
    expect_equal(
      unname(confint(fit, c("begun", "ended"))),
      unname(confint.default(plain, c("x", "w"))),
      tolerance = 1e-3
    )
    expect_equal(
      unname(vcov(fit, "robust", parm = "begun")[[1]]),
      vcov(sgd(count ~ x + w + a + b, table, poisson), "robust")[["x", "x"]],
      tolerance = 1e-3
    )
  }
})

test_that("without an intercept, collinear columns of a far origin keep their errors", {
  withr::local_seed(1)
  data <- panel(3000, c(a = 520))
  data$near <- data$x + 1e-5 * rnorm(3000)
  data[c("far_x", "far_near")] <- data[c("x", "near")] + 1e5
  fit <- sgd(normal ~ 0 + far_x + far_near + a, data)
  expected <- lm(normal ~ 0 + I(far_x - 1e5) + I(far_near - 1e5) + a, data)
  expect_s3_class(fit, "sgd_wide")
  expect_equal(unname(coef(fit)[1:2]), unname(coef(expected)[1:2]), tolerance = 1e-5)
  expect_equal(unname(vcov(fit, parm = 1:2)), unname(vcov(expected)[1:2, 1:2]), tolerance = 1e-4)
})

test_that("a start that has followed a level's slope to infinity is not certified", {
  withr::local_seed(1)
  data <- panel(400, c(a = 8))
  data$count[data$a == 3] <- 5 * (data$x[data$a == 3] == min(data$x[data$a == 3]))
  expect_warning(fit <- wide_fit(count ~ a * x, data, "poisson"), class = "sgd_warning_separation")
  start <- coef(fit) * ifelse(names(coef(fit)) %in% c("a3", "a3:x"), 1.5, 1)
  expect_warning(
    wide_fit(count ~ a * x, data, "poisson", start = start),
    class = "sgd_warning_separation"
  )
})
