adjacency <- function(size, tails, heads, directed = FALSE) {
  net <- matrix(0, size, size)
  net[cbind(tails, heads)] <- 1
  if (directed) net else net + t(net)
}

two_triangles <- function() adjacency(6, c(1, 1, 2, 3, 4, 4, 5), c(2, 3, 3, 4, 5, 6, 6))

random_adjacency <- function(size, density, directed) {
  net <- matrix(rbinom(size^2, 1, density), size)
  net[if (directed) row(net) == col(net) else row(net) >= col(net)] <- 0
  if (directed) net else net + t(net)
}

ergm_data <- function(name, file = name) {
  skip_if_not_installed("ergm")
  place <- new.env()
  utils::data(list = file, package = "ergm", envir = place)
  place[[name]]
}

# Every graph on `size` nodes: a function of two nodes that says which graphs tie them.
all_graphs <- function(size, directed) {
  cells <- which(if (directed) diag(size) == 0 else upper.tri(diag(size)))
  bits <- matrix(0, size, size)
  bits[cells] <- 2^(seq_along(cells) - 1)
  if (!directed) {
    bits <- bits + t(bits)
  }
  graphs <- seq_len(2^length(cells)) - 1
  function(i, j) as.numeric(bitwAnd(graphs, bits[i, j]) > 0)
}

sum_over <- function(sets, part) Reduce(`+`, lapply(asplit(sets, 2), part))

# The moments of the statistics, which have a row for each graph, and the log of their constant.
exact_moments <- function(statistics, theta) {
  weights <- exp(drop(statistics %*% theta))
  moments <- cov.wt(statistics, weights, method = "ML")
  list(mean = moments$center, covariance = moments$cov, constant = log(sum(weights)))
}

exact_mle <- function(statistics, observed) {
  theta <- 0 * observed
  for (step in 1:30) {
    moments <- exact_moments(statistics, theta)
    theta <- theta + solve(moments$covariance, observed - moments$mean) * min(1, step / 5)
  }
  list(
    theta = theta,
    errors = sqrt(diag(solve(moments$covariance))),
    log_likelihood = sum(theta * observed) - moments$constant
  )
}

# Estimates within `within` standard errors, and standard errors within that share.
expect_estimate <- function(fit, theta, errors, within = 0.08) {
  expect_lt(max(abs(coef(fit) - theta) / errors), within)
  expect_lt(max(abs(sqrt(diag(vcov(fit))) / errors - 1)), within)
}
