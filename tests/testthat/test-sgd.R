test_that("the implicit pass ends close to the optimum before any correction", {
  made <- dense_table(6e4, 12)
  table <- data.frame(made$x, y = made$binary)
  reference <- glm(y ~ ., binomial, table, control = tight)
  for (rows in list(table, table[order(table$y, table$x1), ])) {
    path <- sgd_trace(sgd(y ~ ., rows, "binomial"))
    gaps <- vapply(split(path$estimate, path$step), gap_to, 0, reference)
    within_pass <- gaps[as.numeric(names(gaps)) <= 6e4]
    expect_gt(length(within_pass), 10)
    expect_gt(within_pass[[1]], 20)
    expect_lt(gaps[["60000"]], 1.5)
    expect_lt(gaps[[length(gaps)]], 0.001)
  }
})

test_that("one pass returns that point, with an honest distance and a warning", {
  made <- dense_table(3e4, 8)
  reference <- glm(made$binary ~ made$x, binomial, control = tight)
  path <- sgd_trace(sgd_xy(made$x, made$binary, "binomial"))
  expect_warning(
    fit <- sgd_xy(made$x, made$binary, "binomial", control = sgd_control(passes = 1)),
    "passes = 1",
    class = "sgd_warning_not_converged"
  )
  expect_identical(unname(coef(fit)), path$estimate[path$step == 3e4])
  expect_false(fit$converged)
  expect_identical(fit$passes, 2L)
  expect_lte(gap_to(coef(fit), reference), fit$distance)
  expect_lt(fit$distance, 3)
})

test_that("wide fits keep the promise, and their distance bounds their error", {
  made <- dense_table(4e4, 110)
  table <- data.frame(made$x, y = made$binary)
  reference <- glm(y ~ ., binomial, table, control = tight)
  for (tolerance in c(0.01, 1e-6)) {
    fit <- sgd(y ~ ., table, "binomial", control = sgd_control(tolerance = tolerance))
    expect_like_glm(fit, reference, promised = TRUE)
    expect_lte(fit$distance, tolerance)
    expect_lte(gap_to(coef(fit), reference), fit$distance + 1e-9)
  }
  table$y <- made$normal
  fit <- expect_like_glm(sgd(y ~ ., table), glm(y ~ ., gaussian, table))
  expect_identical(fit$passes, 2L)
})

test_that("wide designs of indicators, or with a near copy of a column, keep their digits", {
  withr::local_seed(1)
  x <- matrix(rbinom(6e4 * 80, 1, rep(c(0.5, 0.03), each = 6e4)), 6e4)
  y <- rowSums(x) + rnorm(6e4)
  expect_equal(unname(errors_of(sgd_xy(x, y))), unname(errors_of(lm(y ~ x))), tolerance = 1e-4)
  x[, 80] <- x[, 1] + rnorm(6e4, sd = 1e-4)
  expect_equal(unname(errors_of(sgd_xy(x, y))), unname(errors_of(lm(y ~ x))), tolerance = 1e-6)
})

test_that("the flights model agrees with glm()", {
  skip_if_not_installed("nycflights13")
  flights <- nycflights13::flights[seq(1, 336776, by = 16), ]
  flights <- flights[flights$dest %in% names(which(table(flights$dest) >= 60)), ]
  flights <- flights[flights$carrier %in% names(which(table(flights$carrier) >= 60)), ]
  formula <- arr_delay > 15 ~ carrier + origin + dest + factor(month) + factor(hour) + air_time
  reference <- glm(formula, binomial, flights, control = tight)
  expect_like_glm(sgd(formula, flights, "binomial"), reference, promised = TRUE)
})

test_that("rare levels of a large table do not throw the fit off", {
  withr::local_seed(3)
  table <- data.frame(g = factor(sample(150, 1e5, TRUE, prob = (1:150)^-1.5)), x = rnorm(1e5))
  table$y <- rpois(1e5, exp(1 + rnorm(150)[table$g] + table$x / 2))
  fit <- sgd(y ~ g + x, table, "poisson")
  expect_true(fit$converged)
  expect_lt(fit$passes, 12)
  # At a Poisson optimum the fitted counts of each level add up to the observed ones.
  expect_equal(rowsum(unname(fitted(fit)), table$g), rowsum(table$y + 0, table$g), tolerance = 1e-6)
})

test_that("on random small problems, a certified fit is glm()'s and any other one warns", {
  withr::local_seed(4)
  families <- list(binomial(), binomial("probit"), poisson(), Gamma("log"), gaussian())
  certified <- 0
  for (case in 1:150) {
    rows <- sample(c(25, 100, 1500), 1)
    z <- cbind(rnorm(rows), rt(rows, 4), rbinom(rows, 1, 0.1))
    eta <- pmax(pmin(drop(z %*% rnorm(3, sd = 0.5)), 3), -3)
    family <- families[[case %% 5 + 1]]
    y <- switch(
      family$family,
      binomial = rbinom(rows, 1, plogis(eta - 1)),
      poisson = rpois(rows, exp(eta + sample(c(0, 9), 1))),
      rgamma(rows, 4) * exp(eta) * 10^runif(1, -5, 5)
    )
    x <- sweep(z + sample(c(0, 100), 1), 2, 10^runif(3, -8, 8), "*")
    w <- sample(1:sample(c(1, 50), 1), rows, TRUE)
    fit <- tryCatch(sgd(y ~ x, model = family, weights = w), sgd_warning_separation = identity)
    if (inherits(fit, "condition")) {
      reference <- suppressWarnings(glm(y ~ x, family, weights = w, control = tight))
      expect_lt(min(reference$weights), 1e-8)
    } else {
      # From its own start, glm() diverges on some of these.
      reference <- glm(
        y ~ x,
        family,
        weights = w,
        mustart = (fitted(fit) + mean(y)) / 2,
        control = glm.control(1e-10, 200)
      )
      expect_like_glm(fit, reference, promised = TRUE)
      certified <- certified + 1
    }
  }
  expect_gt(certified, 120)
})

test_that("a start is used, however poor, and checked", {
  reference <- glm(breaks ~ wool + tension, poisson, warpbreaks, control = tight)
  for (start in list(c(40, 0, 0, 0), c(-30, 5, -5, 5), coef(reference))) {
    fit <- sgd(breaks ~ wool + tension, warpbreaks, "poisson", start = start)
    expect_like_glm(fit, reference)
    expect_equal(sgd_trace(fit)$estimate[1:4], unname(start))
  }
  expect_refusal(sgd(breaks ~ wool, warpbreaks, start = 1:3), "`start` must be 2 finite numbers")
  expect_refusal(
    sgd(breaks ~ wool, warpbreaks, Gamma, start = c(-1, 0)),
    "`start`",
    "sgd_error_start"
  )
})

test_that("arguments are checked by name", {
  fit_with <- function(...) sgd(mpg ~ wt, mtcars, ...)
  expect_refusal(fit_with(family = poisson), "use `model =`")
  expect_refusal(fit_with(npasses = stop("not evaluated")), "`npasses`")
  expect_refusal(fit_with(passes = 2), "sgd_control\\(passes")
  expect_refusal(fit_with("gaussian", "auto", 3), "unnamed")
  expect_refusal(fit_with("poison"), "poison")
  expect_refusal(fit_with(method = "newton"), "newton")
  expect_refusal(fit_with(control = list(passes = 2)), "sgd_control")
  expect_refusal(fit_with(penalty = 1), "`penalty`")
  expect_refusal(fit_with(rate = 1), "`rate`")
  expect_refusal(sgd_control(passes = 0), "`passes`")
  expect_refusal(sgd_control(threads = 1.5), "`threads`")
  expect_refusal(sgd_control(tolerance = NA), "`tolerance`")
  expect_refusal(sgd_control(order = "random"), "`order`")
  expect_refusal(sgd_control(progress = "yes"), "`progress`")
})

test_that("a fit needs no seed and leaves the random stream alone", {
  withr::local_seed(1)
  before <- get(".Random.seed", globalenv())
  first <- sgd(stations ~ mag + depth, quakes, "poisson")
  expect_identical(get(".Random.seed", globalenv()), before)
  runif(1)
  expect_identical(sgd_trace(sgd(stations ~ mag + depth, quakes, "poisson")), sgd_trace(first))
})
