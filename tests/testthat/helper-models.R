package_data <- function(name, package) {
  skip_if_not_installed(package)
  home <- new.env()
  utils::data(list = name, package = package, envir = home)
  home[[name]]
}

# Coefficients in the order of vcov().
flat_coefficients <- function(fit) c(t(coef(fit)))

# Coefficients within `within` of the reference's standard errors, and those within that share.
expect_like <- function(fit, reference, within = 1e-4, covariance = vcov(reference)) {
  errors <- sqrt(diag(covariance))
  expected <- flat_coefficients(reference)
  expect_true(fit$converged)
  expect_identical(unname(is.na(fit$coefficients)), is.na(expected))
  expect_lt(max(abs(fit$coefficients - expected) / errors, na.rm = TRUE), within)
  expect_lt(max(abs(errors_of(fit) / errors - 1), na.rm = TRUE), within)
  invisible(fit)
}

expect_values <- function(actual, expected, tolerance = 1e-6) {
  expect_equal(as.vector(actual), as.vector(expected), tolerance = tolerance)
}

# Every plot draws, and printing says `pattern`.
expect_presentable <- function(fit, pattern) {
  expect_output(print(fit), pattern)
  expect_output(print(summary(fit)), pattern)
  withr::local_pdf(NULL)
  for (which in c("path", "coefficients", "convergence", "rate")) {
    expect_identical(plot(fit, which), fit)
  }
}

# Survival times with ties, late entry, strata and clusters.
survival_table <- function(rows, seed = 1, ties = TRUE) {
  table <- mixed_table(rows, seed)
  withr::local_seed(seed + 1)
  time <- rexp(rows, exp(table$x + 0.3 * table$z + as.integer(table$g) / 10 - 1))
  table$stop <- if (ties) ceiling(10 * time) else time
  table$start <- table$stop * sample(0:3, rows, TRUE) / 4
  table$event <- rbinom(rows, 1, 0.7)
  table$site <- sample(c("north", "south", "far east"), rows, TRUE)
  table
}
