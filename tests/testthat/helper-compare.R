# glm()'s own default stops too early to be a reference for non-canonical links.
tight <- glm.control(epsilon = 1e-13, maxit = 200)

errors_of <- function(fit, ...) sqrt(diag(vcov(fit, ...)))

# The largest gap between two sets of coefficients, in the reference's standard errors.
gap_to <- function(estimate, reference) {
  max(abs(estimate - coef(reference)) / errors_of(reference), na.rm = TRUE)
}

# The defaults ask for glm()'s digits. `promised = TRUE` asks what holds at any size.
expect_like_glm <- function(fit, reference, promised = FALSE) {
  expect_true(fit$converged)
  expect_identical(is.na(coef(fit)), is.na(coef(reference)))
  expect_lt(gap_to(coef(fit), reference), if (promised) 0.01 else 1e-4)
  expect_lt(
    max(abs(errors_of(fit) / errors_of(reference) - 1), na.rm = TRUE),
    if (promised) 0.005 else 1e-4
  )
  expect_equal(deviance(fit), deviance(reference), tolerance = 1e-7)
  expect_equal(fit$null.deviance, reference$null.deviance, tolerance = 1e-7)
  expect_equal(c(nobs(fit), df.residual(fit)), c(nobs(reference), df.residual(reference)))
  invisible(fit)
}

expect_refusal <- function(expr, pattern, class = "sgd_error") {
  expect_error(expr, pattern, class = class)
}

in_fresh_process <- function(code, ..., env = character()) {
  skip_if_not_installed("callr")
  callr::r(code, list(...), timeout = 120, env = c(callr::rcmd_safe_env(), env))
}
