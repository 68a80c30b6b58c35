# Two numeric columns, a factor, and a response for each family.
mixed_table <- function(rows, seed = 1) {
  withr::local_seed(seed)
  table <- data.frame(
    x = runif(rows),
    z = rnorm(rows),
    g = factor(sample(letters[1:6], rows, TRUE)),
    w = sample(1:3, rows, TRUE),
    id = sample(rows %/% 8, rows, TRUE)
  )
  signal <- 0.4 * table$x + 0.05 * table$z + as.integer(table$g) / 20
  table$binary <- rbinom(rows, 1, 0.15 + 0.4 * signal)
  table$count <- rpois(rows, 4 * exp(signal))
  table$positive <- rgamma(rows, 8, 8) * exp(signal)
  table
}

# Correlated columns that are off-centre and on different scales, and a linear predictor.
dense_table <- function(rows, columns, seed = 1) {
  withr::local_seed(seed)
  z <- matrix(rnorm(rows * columns), rows) + rnorm(rows)
  eta <- drop(z %*% rnorm(columns)) / sqrt(2 * columns)
  x <- sweep(sweep(z, 2, rnorm(columns, sd = 3), "+"), 2, 10^runif(columns, -2, 3), "*")
  colnames(x) <- paste0("x", seq_len(columns))
  list(x = x, eta = eta, binary = rbinom(rows, 1, plogis(eta - 1)), normal = eta + rnorm(rows))
}
