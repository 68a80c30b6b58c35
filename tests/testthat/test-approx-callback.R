# A function that is well behaved, except that call number `at` evaluates `mishap`.
faulty <- function(at, mishap) {
  calls <- 0
  function(theta) {
    calls <<- calls + 1
    if (calls == at) mishap else theta - 1 + rnorm(1)
  }
}

test_that("an error keeps its message, and gains the step", {
  failure <- expect_error(
    robbins_monro(faulty(137, stop("100%s %n broken")), 0, 1000),
    "step 137.*100%s %n broken",
    class = "sgd_error_callback"
  )
  expect_equal(failure$step, 137)
  expect_identical(conditionMessage(failure$parent), "100%s %n broken")
  expect_error(
    robbins_monro(function(theta, z) z, 0, 100, draw = function() stop("empty")),
    "`draw` failed at step 1: empty"
  )
})

test_that("a value that is not one number is refused with its step", {
  for (value in list(NA, NA_real_, NaN, NULL, 1:2, "1", factor(1), list(1))) {
    expect_error(
      robbins_monro(faulty(500, value), 0, 1000),
      "at step 500.*one finite number",
      class = "sgd_error_callback_value"
    )
  }
  # Also in the search, where the point is new.
  for (at in 2:12) {
    expect_error(robbins_monro(faulty(at, NaN), 50, 1000), paste0("at step ", at, ","))
    calls <- 0
    broken <- function(theta) if ((calls <<- calls + 1) >= at) NA else theta + rnorm(1)
    expect_error(robbins_monro(broken, 50, 1000), paste0("at step ", at, ","))
  }
  expect_error(robbins_monro(function(x) Inf, 0, 100), class = "sgd_error_callback_value")
  expect_error(robbins_monro(faulty(990, Inf), 0, 1000), "step 990", class = "sgd_error_diverged")
  expect_error(robbins_monro(identity, 1:2, 100, prox = function(...) 1), "`prox` returned 1 value")
})

test_that("warnings arrive once each, and messages and restarts reach the caller", {
  noisy <- function(theta) {
    warning("always")
    theta - 1
  }
  expect_identical(capture_warnings(robbins_monro(noisy, 0, 100)), "always")
  expect_message(robbins_monro(faulty(5, is.null(message("hello"))), 0, 500), "hello")
  left <- withRestarts(
    robbins_monro(faulty(5, invokeRestart("leave", 7)), 0, 100),
    leave = identity
  )
  expect_identical(left, 7)
})

test_that("Ctrl-C stops the loop, and R stays usable", {
  skip_on_os("windows")
  seen <- in_fresh_process(function() {
    signal <- function() tools::pskill(Sys.getpid(), tools::SIGINT) && is.null(Sys.sleep(0))
    if (tryCatch(signal(), interrupt = function(condition) FALSE)) {
      return(NULL)
    }
    ending <- tryCatch(implicitsgd::robbins_monro(function(x) signal(), 0, 1e9), interrupt = class)
    list(ending[1], coef(implicitsgd::robbins_monro(function(x) x - 2, 0, 100))[[1]])
  })
  skip_if(is.null(seen), "R was started with SIGINT ignored")
  expect_equal(seen, list("interrupt", 2))
})

test_that("calls draw from R's generator, may keep their argument, and may nest", {
  seen <- list()
  value <- function(theta) {
    seen[[length(seen) + 1]] <<- theta
    theta[["dose"]] - 1 + rnorm(1)
  }
  set.seed(1)
  fit <- robbins_monro(value, c(dose = 0), 100, "classic", rate_power(3))
  after <- runif(1)
  expect_equal(unname(unlist(seen))[1:40], sgd_trace(fit)$estimate[1:40])
  set.seed(1)
  rnorm(100)
  expect_identical(runif(1), after)

  square_root <- function(x) coef(robbins_monro(function(y) y * abs(y) - x, 1, 100))
  expect_equal(coef(robbins_monro(function(x) square_root(x) - 3, 1, 100))[[1]], 9)
})
