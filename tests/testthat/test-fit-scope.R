saved_size <- function(object) length(serialize(object, NULL))

# A fit made inside a function that has a large object of its own.
fit_beside_ballast <- function(rows) {
  locals <- list(
    rows = rows,
    ballast = numeric(1e6),
    degree = 2,
    settings = list(ballast = 1),
    w = numeric(1e6)
  )
  eval(
    envir = list2env(locals),
    quote({
      formula <- binary ~ poly(x, degree) + I(z * settings$ballast) + g
      sgd(formula, rows, binomial("probit"), weights = w)
    })
  )
}

test_that("the formula's environment binds what the call names, and nothing else", {
  table <- mixed_table(5000)
  fit <- fit_beside_ballast(table)
  expect_setequal(ls(environment(formula(fit))), c("degree", "settings", "formula", "rows"))
  expect_lt(saved_size(fit), saved_size(table) + 2e5)
  again <- eval(fit$call, environment(formula(fit)))
  expect_identical(coef(again), coef(fit))
})

test_that("a fit keeps its own rows when their name is given to others", {
  rows <- mtcars
  power <- 2
  fit <- sgd(mpg ~ I(wt^power) + hp, rows)
  expected <- list(residuals(fit), vcov(fit, cluster = ~cyl), coef(lm(mpg ~ I(wt^power), rows)))
  rows <- mtcars[1:10, ]
  power <- 5
  expect_equal(
    list(residuals(fit), vcov(fit, cluster = ~cyl), coef(update(fit, . ~ . - hp))),
    expected
  )
  expect_identical(nobs(update(fit, data = rows)), 10L)
})

test_that("update() does not draw the rows again, and sees the caller's new variables", {
  fit <- sgd(mpg ~ wt, mtcars[sample(32, 20), ], weights = gear)
  extra <- seq_len(20)
  larger <- update(update(fit, . ~ . + hp), . ~ . + extra, weights = NULL)
  expect_identical(names(fitted(larger)), names(fitted(fit)))
  expect_identical(
    deparse1(larger$call),
    "sgd(formula = mpg ~ wt + hp + extra, data = mtcars[sample(32, 20), ])"
  )
  expect_equal(coef(larger), coef(lm(mpg ~ wt + hp + extra, mtcars[names(fitted(fit)), ])))
})

test_that("calls through wrappers and do.call() can be updated, and print briefly", {
  wrapper <- function(...) sgd(..., model = "poisson")
  fits <- list(
    wrapper(breaks ~ wool + tension, warpbreaks),
    do.call(sgd, list(breaks ~ wool + tension, warpbreaks, poisson())),
    lapply(list(breaks ~ wool + tension), sgd, warpbreaks, "poisson")[[1]]
  )
  for (fit in fits) {
    expect_lt(nchar(deparse1(fit$call)), 90)
    expect_like_glm(update(fit, . ~ wool), glm(breaks ~ wool, poisson, warpbreaks, control = tight))
  }
})

test_that("step() picks the model that it picks for glm()", {
  picked <- step(sgd(mpg ~ wt + hp + qsec + drat, mtcars), trace = 0)
  expect_equal(
    coef(picked),
    coef(step(glm(mpg ~ wt + hp + qsec + drat, gaussian, mtcars), trace = 0))
  )
})

test_that("a data.table may gain columns, but one changed in place is noticed", {
  skip_if_not_installed("data.table")
  rows <- data.table::as.data.table(mtcars)
  fit <- sgd(mpg ~ wt, rows)
  before <- residuals(fit)
  data.table::set(rows, j = "extra", value = 1)
  data.table::setnames(rows, "wt", "weight")
  expect_identical(residuals(fit), before)
  data.table::set(rows, 3L, "weight", 99)
  expect_refusal(residuals(fit), "`wt`", "sgd_error_changed")
})

test_that("a stripped fit is small, still predicts, and says what it cannot do", {
  table <- mixed_table(5e4)
  table$x[1:2000] <- NA
  exposure <- table$w + 0
  fit <- sgd(
    count ~ splines::ns(x, 3) + g + offset(log(exposure)),
    table,
    "poisson",
    weights = table$w
  )
  small <- sgd_strip(fit)
  expect_lt(saved_size(small), 1e5)
  new <- transform(table[2001:2005, ], exposure = 2)
  expect_identical(predict(small, new, se.fit = TRUE), predict(fit, new, se.fit = TRUE))
  expect_identical(capture.output(summary(small)), capture.output(summary(fit)))
  expect_refusal(residuals(small), "sgd_strip", "sgd_error_stripped")
  expect_refusal(update(small, . ~ g), "sgd_strip", "sgd_error_stripped")
})

test_that("a saved fit works in a fresh process", {
  fit <- fit_beside_ballast(mixed_table(300))
  file <- withr::local_tempfile(fileext = ".rds")
  saveRDS(fit, file)
  use <- function(fit) {
    list(predict(fit, se.fit = TRUE), vcov(fit, "robust"), coef(update(fit, . ~ . - g)))
  }
  environment(use) <- globalenv()
  seen <- in_fresh_process(
    function(file, use) {
      library(implicitsgd)
      use(readRDS(file))
    },
    file,
    use
  )
  expect_identical(seen, use(fit))
})

test_that("weights that come through a wrapper's dots are the caller's", {
  wrapper <- function(...) sgd(mpg ~ wt, mtcars, ...)
  w <- rep(1, 32)
  expected <- coef(lm(mpg ~ wt, mtcars, weights = hp))
  fit <- (function(w) wrapper(weights = w))(mtcars$hp)
  expect_equal(coef(update(fit)), expected)
  expect_equal(coef(wrapper(weights = hp)), expected)
  updater <- function(...) update(fit, ...)
  expect_identical((function(few) nobs(updater(data = few, weights = NULL)))(mtcars[1:9, ]), 9L)
})

test_that("in update(), names in the changes are the caller's and the others are the fit's", {
  fit <- sgd(mpg ~ wt, mtcars)
  for (degree in 1:3) {
    fit <- update(fit, . ~ poly(hp, degree))
  }
  expect_length(coef(fit), 4)

  weighted <- (function(w) sgd(mpg ~ wt, mtcars, weights = w))(mtcars$hp)
  w <- rep(1:0, 16)
  expect_equal(
    coef(update(weighted, subset = w > 0)),
    coef(lm(mpg ~ wt, mtcars[w > 0, ], weights = hp))
  )

  rows <- mtcars
  fit <- sgd(mpg ~ wt, rows)
  rows$hp <- rev(rows$hp)
  changed <- update(fit, weights = rows$hp)
  expect_identical(coef(update(changed)), coef(changed))
  rows$later <- 1
  expect_refusal(update(fit, . ~ . + later), "give `data` again")
})

test_that("a local function in the formula keeps only what it names", {
  make <- function(ballast, power) {
    raised <- function(x, times = power) if (times == 0) 1 else x * raised(x, times - 1)
    force(ballast)
    sgd(mpg ~ raised(wt), mtcars)
  }
  environment(make) <- globalenv()
  fit <- make(numeric(1e6), 2)
  expect_lt(saved_size(fit), 2e5)
  expect_equal(predict(fit, mtcars), predict(lm(mpg ~ I(wt^2), mtcars)))
})
