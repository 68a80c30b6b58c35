glmnet_tight <- function(...) {
  skip_if_not_installed("glmnet", "5.0")
  glmnet::glmnet(..., control = list(thresh = 1e-18, maxit = 1e7))
}

expect_like_glmnet <- function(estimates, reference, tolerance = 1e-5) {
  wanted <- unname(drop(as.matrix(coef(reference))))
  expect_equal(unname(estimates), wanted, tolerance = tolerance)
  expect_identical(unname(estimates) == 0, wanted == 0)
}

# Correlated columns in mixed units, a few of which matter, and a response for each family.
penalty_table <- function(rows, columns, seed = 1, density = 1) {
  withr::local_seed(seed)
  x <- (matrix(rnorm(rows * columns), rows) + rnorm(rows) + 1) * (runif(rows * columns) <= density)
  eta <- drop(scale(x %*% (rnorm(columns) * (seq_len(columns) <= max(4, columns / 10)))))
  x <- sweep(x, 2, 10^runif(columns, -1, 1), "*")
  colnames(x) <- paste0("x", seq_len(columns))
  list(
    x = x,
    gaussian = 3 + eta + rnorm(rows),
    binomial = rbinom(rows, 1, plogis(eta)),
    poisson = rpois(rows, exp(1 + eta / 2)),
    positive = rgamma(rows, 8, 8) * exp(eta / 4),
    weights = sample(0:3, rows, TRUE),
    offset = runif(rows) / 4
  )
}

# The largest slope that the penalty does not balance, in the slope's own standard errors. It is
# computed from the definition of the objective, for a model with an intercept.
imbalance <- function(estimates, x, y, family, lambda, alpha = 1) {
  x <- as.matrix(x)
  eta <- estimates[1] + drop(x %*% estimates[-1])
  mu <- family$linkinv(eta)
  scores <- (y - mu) * family$mu.eta(eta) / family$variance(mu)
  x <- sweep(x, 2, colMeans(x))
  spreads <- sqrt(colMeans(x^2))
  b <- estimates[-1] * spreads
  linear <- family$family == "gaussian" && family$link == "identity"
  ridge <- lambda * (1 - alpha) / if (linear) sqrt(mean((y - mean(y))^2)) else 1
  slopes <- colMeans(x * scores) / spreads - ridge * b
  excess <- ifelse(b == 0, pmax(abs(slopes) - lambda * alpha, 0), slopes - lambda * alpha * sign(b))
  max(abs(c(mean(scores), excess[spreads > 0]))) / sqrt(mean(scores^2) / length(y))
}

penalty_survival_table <- function(rows, columns) {
  made <- penalty_table(rows, columns)
  withr::local_seed(2)
  made$stop <- ceiling(20 * rexp(rows) / exp((made$gaussian - 3) / 2))
  made$y <- survival::Surv(made$stop, rbinom(rows, 1, 0.7))
  made
}

penalty_class_table <- function(rows, columns, classes, density = 1) {
  made <- penalty_table(rows, columns, density = density)
  withr::local_seed(classes)
  eta <- scale(made$x[, 1:4]) %*% matrix(rnorm(4 * classes), 4)
  made$y <- factor(letters[max.col(eta - log(rexp(rows * classes)))])
  made
}
