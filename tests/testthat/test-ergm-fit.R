test_that("edges and triangles on six nodes give the estimate that enumeration does", {
  tie <- all_graphs(6, directed = FALSE)
  statistics <- cbind(
    sum_over(combn(6, 2), function(n) tie(n[1], n[2])),
    sum_over(combn(6, 3), function(n) tie(n[1], n[2]) * tie(n[1], n[3]) * tie(n[2], n[3]))
  )
  exact <- exact_mle(statistics, c(7, 2))
  expect_equal(exact$theta, c(-0.1079724, -0.0294777), tolerance = 1e-6)
  expect_equal(exact$errors, c(0.9778307, 0.9561462), tolerance = 1e-6)
  expect_equal(exact$log_likelihood, -10.3633710, tolerance = 1e-8)

  set.seed(1)
  net <- two_triangles()
  fit <- sgd_ergm(net ~ edges + triangle)
  expect_named(coef(fit), c("edges", "triangle"))
  expect_estimate(fit, exact$theta, exact$errors)
  expect_estimate(sgd_ergm(net ~ edges + triangle, start = c(8, 8)), exact$theta, exact$errors)

  # The Monte-Carlo errors describe how runs scatter about the exact estimate.
  scores <- replicate(60, {
    fit <- sgd_ergm(net ~ edges + triangle, steps = 500)
    (coef(fit) - exact$theta) / sqrt(diag(fit$monte_carlo))
  })
  expect_gt(sqrt(mean(scores^2)), 0.75)
  expect_lt(sqrt(mean(scores^2)), 1.3)
})

test_that("the chain has the exact distribution under every kind of proposal", {
  group <- c(1, 1, 1, 2)
  for (directed in c(FALSE, TRUE)) {
    tie <- all_graphs(4, directed)
    pairs <- t(which(if (directed) diag(4) == 0 else upper.tri(diag(4)), arr.ind = TRUE))
    partners <- function(n) {
      sum_over(rbind(setdiff(1:4, n)), function(k) tie(n[1], k) * tie(k, n[2]))
    }
    statistics <- cbind(
      sum_over(pairs, function(n) tie(n[1], n[2])),
      sum_over(pairs, function(n) tie(n[1], n[2]) * (group[n[1]] == group[n[2]])),
      sum_over(pairs, function(n) tie(n[1], n[2]) * (partners(n) > 0)),
      if (directed) sum_over(combn(4, 2), function(n) tie(n[1], n[2]) * tie(n[2], n[1]))
    )
    net <- adjacency(4, 1, 2, directed)
    formula <- net ~ edges + nodematch(group) + gwesp(0, TRUE)
    model <- network_model(if (directed) update(formula, . ~ . + mutual) else formula)
    theta <- setNames(c(-1.5, 0.7, 0.4, if (directed) 1), term_names(model$terms))
    fit <- structure(list(model = model, coefficients = theta), class = "sgd_ergm")
    draws <- simulate(fit, 10000, seed = 1, output = "stats")
    exact <- exact_moments(statistics, theta)
    expect_lt(max(abs(colMeans(draws) - exact$mean) / sqrt(diag(exact$covariance) / 10000)), 3.5)
    expect_equal(unname(cov(draws)), exact$covariance, tolerance = 0.04)
  }
})

test_that("reciprocity has its closed-form estimate, on a large sparse network", {
  skip_if_not_installed("Matrix")
  set.seed(1)
  size <- 2000
  pairs <- unique(t(replicate(1500, sort(sample.int(size, 2)))))
  pairs <- rbind(pairs, pairs[1:400, 2:1])
  net <- Matrix::sparseMatrix(pairs[, 1], pairs[, 2], dims = c(size, size))
  single <- nrow(pairs) - 800
  none <- choose(size, 2) - single - 400
  expect_estimate(
    sgd_ergm(net ~ edges + mutual),
    c(log(single / 2 / none), log(4 * 400 * none / single^2)),
    sqrt(c(1 / single + 1 / none, 1 / 400 + 1 / none + 4 / single)),
    within = 1e-6
  )
})

test_that("reciprocity with attributes gives the estimate that enumeration does", {
  tie <- all_graphs(4, directed = TRUE)
  pairs <- t(which(diag(4) == 0, arr.ind = TRUE))
  x <- c(1, 2, 2, 4)
  statistics <- cbind(
    sum_over(pairs, function(n) tie(n[1], n[2])),
    sum_over(pairs, function(n) tie(n[1], n[2]) * tie(n[2], n[1]) / 2),
    sum_over(pairs, function(n) tie(n[1], n[2]) * x[n[1]])
  )
  net <- adjacency(4, c(1, 2, 4, 3), c(2, 1, 1, 4), directed = TRUE)
  exact <- exact_mle(statistics, c(4, 1, 9))
  fit <- sgd_ergm(net ~ edges + mutual + nodeocov(x))
  expect_estimate(fit, exact$theta, exact$errors, within = 1e-4)
  expect_equal(fit$log_likelihood, exact$log_likelihood)
})

test_that("independent dyads are fitted exactly, as a logistic regression", {
  set.seed(1)
  for (case in list(c(40, TRUE), c(40, FALSE), c(520, FALSE))) {
    size <- case[1]
    net <- random_adjacency(size, 0.1, case[2])
    nodes <- data.frame(g = sample(c("a", "b", "c"), size, TRUE), x = rnorm(size, 2000))
    nodes$x[1:10] <- 2000
    cells <- if (case[2]) row(net) != col(net) else upper.tri(net)
    both <- function(values, combine) outer(values, values, combine)[cells]
    columns <- cbind(
      1,
      both(nodes$g, `==`),
      both(nodes$g == "b", `+`),
      both(nodes$g == "c", `+`),
      both(nodes$x, `+`),
      both(nodes$x, `-`)^2
    )
    reference <- glm(net[cells] ~ columns - 1, binomial, epsilon = 1e-12)
    fit <- sgd_ergm(
      net ~ edges + nodematch("g") + nodefactor("g") + nodecov("x") + absdiff("x", 2),
      nodes = nodes
    )
    expect_estimate(fit, coef(reference), sqrt(diag(vcov(reference))), within = 1e-5)
    expect_equal(fit$log_likelihood, as.numeric(logLik(reference)))
    expect_true(all(fit$monte_carlo == 0))
  }
})

test_that("fits agree with ergm() on its own data", {
  # The figures are those of ergm 4.12 with its defaults, and have Monte-Carlo errors of their own.
  set.seed(1)
  marriages <- ergm_data("flomarriage", "florentine")
  monks <- ergm_data("samplike", "sampson")
  school <- ergm_data("faux.mesa.high")
  expect_estimate(
    sgd_ergm(marriages ~ edges + triangle),
    c(-1.691, 0.181),
    c(0.322, 0.557),
    within = 0.2
  )
  expect_estimate(
    sgd_ergm(monks ~ edges + mutual + nodematch("group") + gwesp(0.5, fixed = TRUE)),
    c(-1.925, 1.377, 2.358, -0.237),
    c(0.382, 0.480, 0.449, 0.197),
    within = 0.2
  )
  expect_estimate(
    sgd_ergm(school ~ edges + nodematch("Grade") + nodematch("Race") + gwesp(0.25, fixed = TRUE)),
    c(-6.414, 1.995, 0.288, 1.447),
    c(0.153, 0.164, 0.118, 0.109),
    within = 0.2
  )
})

test_that("a model with no estimate says so, and names the terms", {
  refused <- function(formula, kind, terms) {
    set.seed(1)
    error <- expect_error(sgd_ergm(formula), class = paste0("sgd_error_", kind))
    expect_identical(error$terms, terms)
  }
  path <- adjacency(8, 1:7, 2:8)
  side <- rep(1:2, each = 3)
  apart <- adjacency(6, c(1, 1, 4, 4), c(2, 3, 5, 6))
  refused(path ~ edges + triangle, "no_estimate", "triangle")
  refused(matrix(0, 5, 5) ~ edges, "no_estimate", "edges")
  refused(1 - diag(5) ~ edges, "no_estimate", "edges")
  refused(two_triangles() ~ edges + nodematch(side), "no_estimate", "nodematch.side")
  refused(apart ~ edges + nodematch(side), "no_estimate", c("edges", "nodematch.side"))
  # No graph with eight ties has fewer 2-stars than a ring.
  refused(adjacency(8, 1:8, c(2:8, 1)) ~ edges + kstar(2), "no_estimate", c("edges", "kstar2"))
  refused(path ~ edges + kstar(1), "unidentified", c("edges", "kstar1"))
  refused(apart ~ edges + nodecov(rep(2, 6)), "unidentified", c("edges", "nodecov.rep(2,6)"))

  all_returned <- two_triangles()
  expect_error(
    sgd_ergm(all_returned ~ edges + mutual, directed = TRUE),
    "does not exist",
    class = "sgd_error_no_estimate"
  )
})

test_that("a degenerate model says so", {
  set.seed(1)
  school <- ergm_data("faux.mesa.high")
  for (formula in c(school ~ edges + triangle, school ~ edges + kstar(2))) {
    error <- expect_error(sgd_ergm(formula), "degenerate", class = "sgd_error_degenerate")
    expect_named(error$trace, c("step", "term", "estimate"))
  }
})

test_that("a fit is repeatable, holds plain values, and has the usual methods", {
  set.seed(1)
  net <- random_adjacency(300, 0.02, directed = FALSE)
  run <- function(seed, threads) {
    set.seed(seed)
    sgd_ergm(net ~ edges + gwesp(0.2, TRUE), steps = 100, control = sgd_control(threads = threads))
  }
  fit <- run(1, threads = 1)
  expect_identical(run(1, threads = 2), fit)
  expect_false(identical(coef(run(2, threads = 1)), coef(fit)))
  expect_identical(unserialize(serialize(fit, NULL)), fit)
  expect_output(print(summary(fit)), "300 nodes.*MC Error.*Monte-Carlo error")
  expect_identical(rownames(confint(fit)), c("edges", "gwesp.fixed.0.2"))
  withr::local_pdf(NULL)
  expect_no_error(plot(fit))
})

test_that("simulate() centres on the observed statistics, and honours its arguments", {
  set.seed(1)
  net <- two_triangles()
  fit <- sgd_ergm(net ~ edges + triangle)
  stream <- .Random.seed
  draws <- simulate(fit, 2000, seed = 1, output = "stats")
  expect_identical(.Random.seed, stream)
  expect_equal(colMeans(draws), fit$observed, tolerance = 0.03)
  expect_lt(abs(cor(draws[-1, 1], draws[-2000, 1])), 0.08)
  sparse <- simulate(fit, 2000, coef = c(triangle = 0, edges = qlogis(0.2)), output = "stats")
  expect_equal(colMeans(sparse), c(edges = 15 * 0.2, triangle = 20 * 0.2^3), tolerance = 0.05)
  expect_length(simulate(fit, 3), 3)
  expect_error(simulate(fit, coef = 1), "`coef`", class = "sgd_error_argument")
  expect_error(simulate(fit, 1e9), class = "sgd_error_size")
})
