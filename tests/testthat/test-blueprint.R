random_table <- function(rows) {
  pick <- function(values) sample(rep_len(values, rows))
  table <- data.frame(
    y = rnorm(rows),
    real = rnorm(rows),
    positive = rexp(rows) + 0.1,
    whole = pick(1:9),
    flag = pick(c(TRUE, FALSE)),
    pair = factor(pick(c("b", "a")), c("b", "never", "a")),
    five = factor(pick(letters[1:5])),
    text = pick(c("north", "East", "south", "50% west", "zoo")),
    grade = ordered(pick(1:sample(3:6, 1))),
    day = as.Date("2024-01-01") + pick(1:200),
    time = as.POSIXct("2024-01-01", tz = "UTC") + runif(rows, 0, 1e7),
    `odd name` = runif(rows),
    gaps = addNA(factor(pick(c("u", "v", NA)))),
    summed = factor(pick(1:6)),
    check.names = FALSE
  )
  contrasts(table$summed) <- contr.sum(6)
  table$grid <- matrix(
    rnorm(2 * rows),
    rows,
    dimnames = list(NULL, pick(list(NULL, c("u", "v")))[[1]])
  )
  table$real[sample(rows, sample(0:2, 1))] <- NA
  table$text[sample(rows, sample(0:2, 1))] <- NA
  table
}

random_formula <- function() {
  variables <- c(
    "real",
    "whole",
    "flag",
    "pair",
    "five",
    "text",
    "grade",
    "day",
    "time",
    "`odd name`",
    "gaps",
    "summed",
    "grid",
    "log(positive)",
    "I(whole^2)",
    "poly(positive, 2)",
    "factor(whole %% 4)",
    "splines::ns(positive, 3)",
    "scale(whole)",
    "I(positive > 1)",
    "cut(positive, c(0, 1, Inf))"
  )
  random_term <- function() {
    paste(
      sample(variables, sample(3, 1, prob = c(3, 3, 1))),
      collapse = sample(c(":", "*", "/"), 1)
    )
  }
  reformulate(replicate(sample(4, 1), random_term()), "y", intercept = runif(1) < 0.7)
}

test_that("on random formulas and tables, the design is model.matrix()", {
  withr::local_seed(1)
  for (case in 1:150) {
    table <- random_table(sample(c(60, 700), 1))
    formula <- random_formula()
    contrasts <- if ("five" %in% all.vars(formula)) {
      list(
        five = sample(
          list("contr.helmert", contr.SAS, contr.poly(5)[, 1:2], c(2, 1, 0, 0, -3)),
          1
        )[[1]]
      )
    }
    frame <- model.frame(formula, table, drop.unused.levels = TRUE)
    expected <- model.matrix(formula, frame, contrasts)
    fit <- suppressWarnings(sgd(formula, table, contrasts = contrasts))
    expect_equal(model.matrix(fit), expected, info = deparse1(formula))
    expect_equal(model.matrix(fit, table), expected, info = deparse1(formula))
  }
})

test_that("on random formulas, the fit is glm()'s, redundant columns included", {
  withr::local_seed(2)
  for (case in 1:60) {
    table <- random_table(1500)
    # Products of raw dates are so nearly redundant that rounding decides glm()'s rank.
    table[c("day", "time")] <- lapply(table[c("day", "time")], function(x) c(scale(x)))
    formula <- random_formula()
    reference <- glm(formula, gaussian, table)
    fit <- expect_like_glm(sgd(formula, table), reference, promised = TRUE)
    expect_equal(fitted(fit), fitted(reference), tolerance = 1e-5, info = deparse1(formula))
  }
})

test_that("a dot, a removed term and an empty model are read as glm() reads them", {
  table <- transform(mixed_table(200)[c("z", "x", "g", "w")], note = "text", w = replace(w, 3, NA))
  expected <- glm(z ~ x + g, gaussian, table[-3, ])
  expect_like_glm(sgd(z ~ . - note - w, table), expected)
  expect_like_glm(sgd("z ~ 1", table), glm(z ~ 1, gaussian, table))
  empty <- sgd(z ~ 0 + offset(x), table)
  expect_equal(deviance(empty), sum((table$z - table$x)^2))
  expect_equal(unname(fitted(empty)), table$x)
  expect_output(print(summary(empty)), "No Coefficients")
  expect_warning(echoed <- sgd(z ~ z + x, table), "response")
  expect_equal(coef(echoed), coef(lm(z ~ x, table)))
})

test_that("a long formula has the terms that terms() gives it", {
  sum <- paste0("x", c(1:300, 7), collapse = " + ")
  table <- as.data.frame(matrix(0, 1, 303, dimnames = list(NULL, c("y", paste0("x", 1:302)))))
  for (side in c(
    sum,
    paste("0 + x9:x2 +", sum, "+ offset(x3) + log(x1) * x301 + 1"),
    paste("x301 - 1 +", sum, "- x5 + x5 + (x2 + x302)^2"),
    paste(sum, "+ ."),
    paste(sum, "- x2")
  )) {
    formula <- as.formula(paste("y ~", side))
    expect_identical(model_terms(formula, table, globalenv(), FALSE), terms(formula, data = table))
  }
})

test_that("levels in any encoding give model.matrix()'s names", {
  levels <- c("a", "\u00e9t\u00e9", iconv("h\u00f4te", "UTF-8", "latin1"), "", NA, strrep("z", 500))
  table <- data.frame(y = sin(1:24), f = factor(rep(levels, 4), levels, exclude = NULL))
  expect_named(coef(sgd(y ~ f, table)), colnames(model.matrix(y ~ f, table)))
  skip_if_not(l10n_info()[["UTF-8"]])
  names(table)[2] <- "\u00e2ge"
  expect_named(coef(sgd(y ~ 0 + ., table)), colnames(model.matrix(y ~ 0 + ., table)))
})

test_that("the contrasts option counts, and stays with the fit", {
  fit <- withr::with_options(
    list(contrasts = c("contr.sum", "contr.poly")),
    sgd(breaks ~ wool * tension, warpbreaks)
  )
  summed <- list(wool = "contr.sum", tension = "contr.sum")
  reference <- glm(breaks ~ wool * tension, gaussian, warpbreaks, contrasts = summed)
  expect_like_glm(fit, reference)
  expect_equal(predict(fit, warpbreaks), predict(reference, warpbreaks))
})

test_that("contrasts that cannot be used are named", {
  fit_with <- function(contrasts) sgd(breaks ~ tension, warpbreaks, contrasts = contrasts)
  expect_refusal(fit_with(list(tension = diag(2))), "`tension`")
  expect_refusal(fit_with(list(tension = "contr.none")), "contr.none")
  expect_refusal(fit_with("contr.sum"), "named list")
  expect_warning(fit_with(list(wool = "contr.sum")), "`wool`", class = "sgd_warning")
  table <- warpbreaks
  contrasts(table$tension) <- contr.sum(3)
  expect_warning(sgd(breaks ~ tension, table, subset = tension != "H"), "dropped")
  expect_refusal(sgd(breaks ~ wool, table, subset = wool == "A"), "`wool` has only one level")
})

test_that("a model too large for memory is refused by its term", {
  rows <- 30000
  table <- data.frame(y = rnorm(rows), id = paste0("c", 1:rows), a = gl(1000, 1, rows))
  table$b <- gl(1000, 30)
  expect_refusal(sgd(y ~ a + id, table), "`id`.*10,000", "sgd_error_size")
  expect_refusal(sgd(y ~ a * b, table), "`a:b`", "sgd_error_size")
  expect_refusal(sgd_xy(matrix(0, 2, 10001), 1:2), "10,000", "sgd_error_size")
})
