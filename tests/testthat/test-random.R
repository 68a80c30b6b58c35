# A sample of bench/reliability.R, and the kinds of fault that it has found.

# nolint start: object_usage_linter.
faults_among <- function(seeds, levels = 0) {
  verdicts <- vapply(seeds, function(seed) random_verdict(random_case(seed, levels)), "")
  paste(seeds, verdicts)[!verdicts %in% sound_verdicts]
}
# nolint end

test_that("hard tables end in glm()'s answer, or in a condition that names the cause", {
  expect_identical(faults_among(1:400), character())
})

test_that("so do those of very many levels", {
  once_wrong <- c(158, 261, 391, 300276, 910390, 910821, 912115, 912423, 912995, 913958, 6100369)
  expect_identical(as_if_wide(faults_among(c(1:30, once_wrong), levels = 24)), character())
})

test_that("the judge rejects wrong estimates, wrong errors and false causes", {
  case <- list(formula = y ~ x1, family = binomial())
  case$data <- data.frame(y = mtcars$am, x1 = mtcars$wt, w = 1, o = 0)
  right <- fit_with_conditions(case)$fit
  verdict_on <- function(...) {
    run <- list(fit = replace_fields(right, ...), conditions = list())
    if (!run$fit$converged) {
      run$conditions <- list(new_condition("warning", "separation", list()))
    }
    random_verdict(case, run)
  }
  expect_identical(verdict_on(), "agrees with glm()")
  moved <- coef(right) + 0.02 * errors_of(right)
  expect_identical(verdict_on(coefficients = moved), "converged with wrong numbers")
  expect_identical(verdict_on(dispersion = 1.02), "converged with wrong numbers")
  expect_identical(verdict_on(converged = FALSE), "warns, at a maximum beside an edge")
  stopped <- verdict_on(converged = FALSE, coefficients = moved)
  expect_identical(stopped, "gave up short of a maximum")
  expect_identical(verdict_on(converged = FALSE, outcome = "rounded"), "false cause")
})

test_that("tables that once went wrong end well", {
  once_wrong <- list(
    lower_maximum = c(411, 460, 1886),
    hidden_by_weights = 1739,
    beside_a_pole = c(1003, 1207, 2356, 2886),
    leverage = c(583, 2357, 3106, 3352),
    jammed_at_edge = c(1162, 1265, 2685, 100812),
    no_constant_mean = c(100885, 103256, 758571),
    overshot = c(103027, 723251, 748909, 751841, 1002217),
    lost_in_rounding = c(406782, 408839, 701842, 702141, 704963, 722918, 724612),
    not_lost_in_rounding = c(717393, 724662),
    flat_beside_separation = c(3002709, 3003928),
    flat_or_not_concave = c(712628, 745199, 403120, 405998, 407389, 702173),
    false_separation = c(406917, 407010, 702774, 707160, 404528, 711102, 728742),
    stalled_at_edge = c(401841, 708937, 745989),
    chaotic_scoring = c(401268, 403200, 709799, 2001379, 2026824),
    redundant_under_separation = c(730706, 731551),
    hidden_by_the_start = c(815153, 810233, 3008723),
    maximum_beside_edge = c(722587, 724852, 737761),
    pearson_overflows_or_vanishes = c(716999, 741989, 753134),
    outlier_beside_collinear = 404523,
    slopes_of_a_far_origin = c(201532, 202348, 207582)
  )
  expect_identical(faults_among(unlist(once_wrong)), character())
})

test_that("a fit that chases a vanishing curvature gives up in time", {
  run <- fit_with_conditions(random_case(105023))
  expect_lt(run$fit$passes, 2000)
})

test_that("a code far out in a column is no separation", {
  set.seed(1)
  rows <- data.frame(x = rnorm(200))
  rows$y <- rbinom(200, 1, plogis(rows$x))
  reference <- glm(y ~ x, binomial, rows, control = tight)
  fit <- expect_no_warning(sgd(y ~ x, rbind(rows, c(1e15, 1)), "binomial"))
  expect_lt(gap_to(coef(fit), reference), 1e-4)
  expect_equal(errors_of(fit), errors_of(reference), tolerance = 1e-4)
})

test_that("coefficients that can't hold their predictions are not certified, in any family", {
  set.seed(1)
  rows <- data.frame(near = rnorm(200))
  rows$far <- rows$near + 1e9
  rows$y <- (rows$far - 1e9 - rows$near) * 1e8 + rnorm(200, sd = 0.1)
  expect_warning(fit <- sgd(y ~ far + near, rows), "rounding", class = "sgd_warning_not_converged")
  expect_false(fit$converged)
  expect_gt(sum((rows$y - cbind(1, rows$far, rows$near) %*% coef(fit))^2), 2 * deviance(fit))
  expect_true(sgd(y ~ I(far - 1e9) + near, rows)$converged)
})

test_that("a start far along a separation is not certified", {
  rows <- data.frame(x = c(-2, -1, 1, 2), y = c(0, 0, 1, 1))
  for (link in c("logit", "probit")) {
    start <- c(0, if (link == "logit") 450 else 30)
    expect_warning(
      sgd(y ~ x, rows, binomial(link), start = start),
      class = "sgd_warning_separation"
    )
  }
})

test_that("a start that leaves one level no curvature does not hide its separation", {
  rows <- data.frame(x = sin(1:60), g = gl(3, 1, 60))
  rows$y <- rows$g == 3 | cos(7 * 1:60) > 0
  for (link in c("logit", "probit")) {
    start <- c(0, 0, 0, if (link == "logit") 450 else 30)
    expect_warning(sgd(y ~ x + g, rows, binomial(link), start = start), "Separation in `g`")
  }
})

test_that("a separation in a timestamp is blamed on it, and not on the intercept", {
  rows <- data.frame(time = 1.7e9 + 1e3 * (1:60), z = sin(1:60), g = gl(3, 1, 60))
  rows$late <- rows$time > 1.7e9 + 20500
  rows$class <- factor(ifelse(rows$late, 2 + (cos(7 * 1:60) > 0), 1))
  blames_time <- function(fit) expect_warning(fit, "Separation in `time`")
  blames_time(sgd(late ~ z + time, rows, "binomial"))
  blames_time(sgd(class ~ z + time, rows, "multinomial"))
  expect_warning(sgd(0 * z ~ time, rows, "poisson"), "Separation in `\\(Intercept\\)`")
})

test_that("slopes by level of a timestamp keep their digits", {
  set.seed(1)
  rows <- data.frame(g = gl(600, 5), since = runif(3000, 0, 10))
  rows$time <- 1.7e9 + 1e5 * as.integer(rows$g) + rows$since
  rows$y <- rows$since + rnorm(3000)
  fit <- sgd(y ~ g + g:time, rows)
  expect_s3_class(fit, "sgd_wide")
  about_mean <- function(x) x - ave(x, rows$g)
  squares <- c(rowsum(about_mean(rows$time)^2, rows$g))
  slopes <- c(rowsum(about_mean(rows$time) * about_mean(rows$y), rows$g)) / squares
  expect_equal(unname(coef(fit)[601:1200]), slopes, tolerance = 1e-5)
  errors <- (confint(fit)[, 2] - coef(fit)) / qnorm(0.975)
  expect_equal(unname(errors[601:1200]), sqrt(fit$dispersion / squares), tolerance = 2e-3)
})
