expect_ergm_statistics <- function(terms, directed) {
  skip_if_not_installed("ergm")
  for (density in c(0.08, 0.3, 0.8)) {
    ties <- random_adjacency(19, density, directed) # nolint: object_usage_linter.
    net <- network::network(ties, directed = directed)
    net <- network::set.vertex.attribute(net, "g", sample(rep_len(c("b", "a", "c"), 19)))
    net <- network::set.vertex.attribute(net, "k", sample(rep_len(c(9, 10, 11, 2), 19)))
    net <- network::set.vertex.attribute(net, "x", rnorm(19))
    formula <- eval(bquote(net ~ .(terms)))
    environment(formula) <- list2env(list(net = net), parent = asNamespace("ergm"))
    # With its cache, ergm 4.12 miscounts reciprocated two-paths.
    expected <- suppressMessages(summary(formula, term.options = list(cache.sp = FALSE)))
    expect_equal(network_statistics(network_model(formula)), expected, tolerance = 1e-12)
  }
}

test_that("terms of node attributes have ergm's values and names", {
  set.seed(1)
  terms <- quote(
    edges +
      nodematch("g") +
      nodematch("k", diff = TRUE) +
      nodematch("g", levels = -2) +
      nodematch("g", TRUE, levels = c("c", "a")) +
      nodematch(c("g", "k")) +
      nodematch(~ x > 0) +
      nodefactor("k") +
      nodefactor("g", levels = TRUE) +
      nodefactor("k", levels = I(c(11, 2))) +
      nodefactor("k", levels = c(3, 1)) +
      nodefactor("g", base = 2) +
      nodecov("x") +
      nodecov(~ log(k)) +
      nodecov(~ poly(x, 2)) +
      absdiff("x") +
      absdiff("k", pow = 0.5)
  )
  expect_ergm_statistics(terms, directed = FALSE)
  expect_ergm_statistics(terms, directed = TRUE)
})

test_that("terms of undirected structure have ergm's values and names", {
  set.seed(2)
  terms <- quote(
    triangle +
      triangle("g") +
      triangles("g", diff = TRUE, levels = -1) +
      kstar(1:4) +
      kstar(2:3, "g") +
      degree(c(0, 2, 5)) +
      degree(0:2, by = "g") +
      degree(1, by = "g", levels = -1) +
      degree(0:2, by = "g", homophily = TRUE) +
      isolates +
      gwdegree(0.7, fixed = TRUE) +
      gwdegree(0.5, TRUE, attr = "g") +
      gwesp(0, fixed = TRUE) +
      gwesp(1 / 3, fixed = TRUE) +
      esp(0:3)
  )
  expect_ergm_statistics(terms, directed = FALSE)
})

test_that("terms of directed structure have ergm's values and names", {
  set.seed(3)
  terms <- quote(
    mutual +
      mutual("g") +
      mutual("g", diff = TRUE) +
      mutual(by = "g", levels = -1) +
      triangle +
      triangle("g", diff = TRUE) +
      ttriple("g", TRUE, -1) +
      ctriple("g") +
      istar(2:3) +
      ostar(2, "g") +
      idegree(0:2) +
      odegree(1:2, by = "g") +
      gwidegree(0.4, TRUE) +
      gwodegree(1, TRUE, "g") +
      nodeifactor("g") +
      nodeofactor("k") +
      nodeicov("x") +
      nodeocov("x") +
      esp(0:2) +
      gwesp(0.5, TRUE) +
      gwesp(0.5, TRUE, type = "ITP") +
      gwesp(0.5, TRUE, type = "RTP") +
      gwesp(0.5, TRUE, type = "OSP") +
      dgwesp(0.5, TRUE, type = "ISP")
  )
  expect_ergm_statistics(terms, directed = TRUE)
})

test_that("statistics kept through removals and additions equal those counted afresh", {
  set.seed(4)
  nodes <- data.frame(g = rep(1:2, 6))
  undirected <- quote(
    edges + gwesp(0.5, TRUE) + esp(1) + triangle + kstar(2) + degree(2, "g", homophily = TRUE)
  )
  directed <- quote(
    edges +
      mutual +
      triangle +
      idegree(3) +
      gwesp(0.5, TRUE) +
      gwesp(0.5, TRUE, type = "ITP") +
      gwesp(1, TRUE, type = "RTP") +
      gwesp(1, TRUE, type = "OSP") +
      gwesp(1, TRUE, type = "ISP")
  )
  for (terms in list(undirected, directed)) {
    model_of <- function(net) network_model(eval(bquote(net ~ .(terms))), nodes)
    model <- model_of(random_adjacency(12, 0.3, identical(terms, directed)))
    zeros <- 0 * network_statistics(model)
    fit <- structure(list(model = model, coefficients = zeros), class = "sgd_ergm")
    recounted <- lapply(simulate(fit, 10, seed = 1), function(net) {
      network_statistics(model_of(net))
    })
    expect_equal(simulate(fit, 10, seed = 1, output = "stats"), do.call(rbind, recounted))
  }
})

test_that("attributes come from `nodes` or from vectors, and factors keep their order", {
  net <- two_triangles()
  side <- factor(c("z", "z", "z", "a b", "a b", "z"), c("z", "unused", "a b"))
  expected <- c(nodefactor.side.z = 9, "nodefactor.side.a b" = 5)
  by_name <- network_model(net ~ nodefactor("side", levels = TRUE), data.frame(side))
  expect_equal(network_statistics(by_name), expected)
  expect_equal(network_statistics(network_model(net ~ nodefactor(side, levels = 1:2))), expected)
})

test_that("a term that cannot be used is named, with the reason", {
  net <- two_triangles()
  nodes <- data.frame(g = rep(c("a", "b"), 3), x = c(1:5, NA), k = rep(7:8, 3))
  refused <- function(formula, pattern, ...) {
    expect_error(sgd_ergm(formula, nodes = nodes, ...), pattern, class = "sgd_error_term")
  }
  refused(net ~ edges + cycle(4), "Unknown term `cycle\\(4\\)`.*gwesp.*triangle")
  refused(net ~ edges - triangle, "Unknown term")
  refused(net ~ 1, "Unknown term")
  refused(net ~ mutual, "`mutual`: it needs a directed network.*directed = TRUE")
  refused(net ~ kstar(2), "`istar` or `ostar`", directed = TRUE)
  refused(net ~ gwesp(0.5), "fixed = TRUE")
  refused(net ~ gwesp(-1, fixed = TRUE), "`decay`")
  refused(net ~ kstar(1.5), "`k` must be whole numbers")
  refused(net ~ kstar(2, "g", levels = 1), "Recode")
  refused(net ~ degree(), "\"d\"")
  refused(net ~ nodematch("colour"), "no attribute \"colour\". They have \"g\", \"x\", \"k\"")
  refused(net ~ nodecov("g"), "\"g\" must hold finite numbers")
  refused(net ~ nodecov("x"), "\"x\" is missing for node 6")
  refused(net ~ nodefactor("k", levels = 8), "Numbers are positions")
  refused(net ~ nodematch("g", differ = TRUE), "differ")
})
