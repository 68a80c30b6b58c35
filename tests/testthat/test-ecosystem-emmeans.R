skip_if_not_installed("emmeans", "1.10.0")

means_of <- function(model, ...) as.data.frame(emmeans::emmeans(model, ~g, ...))

test_that("means, their freedom and their trends are the reference's", {
  rows <- script_table()
  pairs <- model_pairs(glm_cases, "negbin", "cox")
  expect_same_numbers(pairs, \(m) means_of(m))
  expect_same_numbers(pairs, \(m) means_of(m, type = "response", weights = "proportional"))
  expect_same_numbers(pairs["excluded"], \(m) as.data.frame(emmeans::emtrends(m, ~g, "z")))
  expect_same_numbers(
    model_pairs("multinomial"),
    \(m) as.data.frame(emmeans::emmeans(m, ~ class | g))
  )
})

test_that("a source gives the means of its table", {
  expect_same_numbers(source_pair(na.omit), \(m) means_of(m))
})

test_that("a mean that the rows leave open is not estimated", {
  rows <- subset(script_table(), g != "a" | site != "north")
  pair <- list(fit = sgd(normal ~ g * site, rows), reference = lm(normal ~ g * site, rows))
  expect_same_numbers(list(pair = pair), \(m) means_of(m))
  expect_identical(is.na(suppressMessages(means_of(pair$fit))$emmean), c(TRUE, FALSE, FALSE))
})

test_that("errors come from a named method's variance, or from `vcov.`", {
  fit <- named_poisson()
  at <- list(x = 0, z = 0)
  expect_values(means_of(fit, at = at)$SE[1], errors_of(fit)[1])
  expect_values(means_of(fit, at = at, vcov. = ~id)$SE[1], errors_of(fit, cluster = ~id)[1])
})

test_that("a stripped fit asks for its rows", {
  fit <- model_pairs("logistic")$logistic$fit
  expect_error(means_of(sgd_strip(fit)), "Give the rows in `data`")
  expect_equal(means_of(sgd_strip(fit), data = script_table()), means_of(fit))
})

test_that("joint tests take a date or a time as a covariate", {
  rows <- transform(warpbreaks, day = as.Date("2020-01-01") + (1:54 * 7) %% 31)
  rows$time <- as.POSIXct("2020-01-01", "UTC") + 3600 * ((1:54 * 5) %% 23)
  formula <- breaks ~ wool + day + time
  expect_equal(
    emmeans::joint_tests(sgd(formula, rows))$F.ratio,
    emmeans::joint_tests(lm(formula, rows))$F.ratio
  )
})
