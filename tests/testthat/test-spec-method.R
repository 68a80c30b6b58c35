withr::local_seed(1)
x <- cbind(1, matrix(rnorm(160, 1), 80))
y <- rbinom(80, 1, plogis(x %*% c(-0.5, 1, -0.5)))
w <- rep(c(1, 2, 0, 1), 20)
offset <- rnorm(80, sd = 0.2)

# Runs `step(state, x, score, curvature, n)` over two passes. `score` is a function of theta'x.
by_hand <- function(step) {
  state <- list(theta = c(0.1, 0, 0), velocity = 0, squares = 0, inverse = diag(3), sum = 0)
  for (n in 1:160) {
    i <- (n - 1) %% 80 + 1
    score <- function(eta) w[i] * (y[i] - plogis(eta + offset[i]))
    curvature <- function(theta) w[i] * dlogis(sum(x[i, ] * theta) + offset[i])
    state <- step(state, x[i, ], score, curvature, n)
    state$sum <- state$sum + state$theta
  }
  state
}

by_package <- function(method, rate, ...) {
  fit <- suppressWarnings(sgd_xy(
    x[, -1],
    y,
    "binomial",
    method,
    weights = w,
    offset = offset,
    rate = rate,
    start = c(0.1, 0, 0),
    control = sgd_control(2, order = "cyclic", standardize = FALSE),
    ...
  ))
  unname(coef(fit))
}

gradient <- function(theta, x, score) score(sum(x * theta)) * x

test_that("explicit and implicit SGD, and their averages, are the textbook procedures", {
  for (gamma1 in c(0.001, 2)) {
    explicit <- by_hand(function(state, x, score, curvature, n) {
      within(state, theta <- theta + gamma1 * n^-0.6 * gradient(theta, x, score))
    })
    implicit <- by_hand(function(state, x, score, curvature, n) {
      length <- implicit_length(score, sum(x * state$theta), gamma1 * n^-0.6, sum(x^2))
      within(state, theta <- theta + length * x)
    })
    rate <- rate_power(gamma1, 0.6)
    expect_equal(by_package("sgd", rate), explicit$theta, tolerance = 1e-11)
    expect_equal(by_package("asgd", rate), explicit$sum / 160, tolerance = 1e-11)
    expect_equal(by_package("implicit", rate), implicit$theta, tolerance = 1e-9)
    expect_equal(by_package("ai-sgd", rate), implicit$sum / 160, tolerance = 1e-9)
  }
})

test_that("the second-order methods keep the inverse information", {
  for (method in c("sakrison", "second-order")) {
    expected <- by_hand(function(state, x, score, curvature, n) {
      direction <- drop(state$inverse %*% x)
      reach <- sum(x * direction)
      eta <- sum(x * state$theta)
      h <- curvature(state$theta)
      length <- if (method == "sakrison") {
        score(eta) / (1 + h * reach)
      } else {
        implicit_length(score, eta, 1, reach)
      }
      state$theta <- state$theta + length * direction
      if (method == "second-order") {
        h <- curvature(state$theta)
      }
      state$inverse <- state$inverse - h * tcrossprod(direction) / (1 + h * reach)
      state
    })
    expect_equal(by_package(method, NULL), expected$theta, tolerance = 1e-8)
  }
})

test_that("the adaptive and momentum methods are as published", {
  steps <- list(
    adagrad = function(state, s, n) {
      state$squares <- state$squares + s^2
      within(state, theta <- theta + 0.05 * s / sqrt(squares + 1e-12))
    },
    rmsprop = function(state, s, n) {
      state$squares <- 0.9 * state$squares + 0.1 * s^2
      within(state, theta <- theta + 0.05 * s / (sqrt(squares) + 1e-8))
    },
    adam = function(state, s, n) {
      state$velocity <- 0.9 * state$velocity + 0.1 * s
      state$squares <- 0.999 * state$squares + 0.001 * s^2
      scale <- sqrt(state$squares / (1 - 0.999^n)) + 1e-8
      within(state, theta <- theta + 0.05 * velocity / (1 - 0.9^n) / scale)
    },
    momentum = function(state, s, n) {
      state$velocity <- 0.9 * state$velocity + 0.05 * s
      within(state, theta <- theta + velocity)
    }
  )
  steps$nesterov <- steps$momentum
  for (method in names(steps)) {
    expected <- by_hand(function(state, x, score, curvature, n) {
      ahead <- state$theta + (method == "nesterov") * 0.9 * state$velocity
      steps[[method]](state, gradient(ahead, x, score), n)
    })
    expect_equal(by_package(method, rate_constant(0.05)), expected$theta, tolerance = 1e-10)
  }
})

test_that("parts combine: implicit AdaGrad, and implicit steps with momentum", {
  adagrad <- by_hand(function(state, x, score, curvature, n) {
    state$squares <- state$squares + gradient(state$theta, x, score)^2
    direction <- x / sqrt(state$squares + 1e-12)
    length <- implicit_length(score, sum(x * state$theta), 0.5, sum(x * direction))
    within(state, theta <- theta + length * direction)
  })
  expect_equal(by_package(sgd_method(metric = "adagrad"), rate_constant(0.5)), adagrad$theta)
  heavy <- by_hand(function(state, x, score, curvature, n) {
    length <- implicit_length(score, sum(x * (state$theta + 0.5 * state$velocity)), 0.3, sum(x^2))
    state$velocity <- 0.5 * state$velocity + length * x
    within(state, theta <- theta + velocity)
  })
  expect_equal(by_package(sgd_method(momentum = 0.5), rate_constant(0.3)), heavy$theta)
})

test_that("search-then-converge holds its rate up to the switch", {
  fit <- sgd_xy(
    x[, -1],
    y,
    "binomial",
    "implicit",
    weights = w,
    offset = offset,
    rate = rate_search_converge(0.2, 50),
    control = as_given()
  )
  least <- 1 / (2 * rate_limits(fit)[["efficient_above"]])
  expected <- by_hand(function(state, x, score, curvature, n) {
    within(
      state,
      theta <- theta + 0.2 / (1 + 0.2 * least * max(n - 50, 0)) * gradient(theta, x, score)
    )
  })
  expect_equal(by_package("explicit", rate_search_converge(0.2, 50)), expected$theta)
})

test_that("single implicit steps have their known values, for built-in and user families", {
  skip_if_not_installed("MASS")
  steps <- function(y, model, start = 0) {
    fit <- suppressWarnings(sgd(
      y ~ 1,
      list(y = y),
      model,
      "implicit",
      rate = rate_power(1),
      start = start,
      control = as_given()
    ))
    sgd_trace(fit)$estimate[-1]
  }
  expect_equal(steps(c(1001, 1001), "poisson"), c(6.901835958, 6.908740983), tolerance = 1e-9)
  expect_equal(steps(1, "binomial"), 0.4010581375, tolerance = 1e-9)
  expect_equal(steps(1, binomial("probit")), 0.5060544690, tolerance = 1e-9)
  expect_equal(steps(5, "gamma"), 0.9444557794, tolerance = 1e-9)
  expect_equal(steps(10, MASS::negative.binomial(2)), 1.5574054000, tolerance = 1e-9)
  expect_equal(steps(0, "poisson", 1000), 6.9008305276, tolerance = 1e-9)
  expect_equal(steps(c(4, 0), "gaussian"), c(2, 4 / 3))
})

test_that("methods, rates and penalties are checked", {
  fit_with <- function(...) sgd(mpg ~ wt + hp, mtcars, ...)
  expect_refusal(sgd_method("proximal"), "`update`")
  expect_refusal(sgd_method(momentum = 1), "`momentum`")
  expect_refusal(sgd_method(nesterov = TRUE), "`nesterov`")
  expect_refusal(rate_power(0), "`gamma1`")
  expect_refusal(rate_power(1, 2), "`exponent`")
  expect_refusal(rate_search_converge(1, 0.5), "`switch_at`")
  expect_refusal(penalty_elastic(1, 2), "`alpha`")
  expect_refusal(penalty_lasso(-1), "`lambda`")
  expect_refusal(fit_with(rate = rate_power(1)), "named `method`")
  expect_refusal(fit_with(method = "sakrison", penalty = penalty_ridge(1)), "diagonal")
  expect_refusal(
    fit_with(method = "implicit", penalty = penalty_ridge(1, 1:3)),
    "`factors` must be 2"
  )
  expect_refusal(anova(fit_with(method = "implicit")), "auto")
  expect_output(
    print(sgd_method(average = TRUE, metric = "adagrad")),
    "averaged implicit SGD with the adagrad"
  )
})
