test_that("every class of network gives the same fit, and is simulated in its own class", {
  skip_if_not_installed("network")
  skip_if_not_installed("igraph")
  skip_if_not_installed("Matrix")
  for (directed in c(FALSE, TRUE)) {
    set.seed(1)
    dense <- random_adjacency(20, 0.15, directed)
    sparse <- Matrix::Matrix(dense, sparse = TRUE)
    group <- rep(c("a", "b"), 10)
    graph <- igraph::graph_from_adjacency_matrix(dense, if (directed) "directed" else "undirected")
    nets <- list(
      matrix = dense,
      matrix = dense == 1,
      Matrix = sparse,
      Matrix = sparse != 0,
      Matrix = Matrix::Matrix(dense, sparse = FALSE),
      network = network::network(dense, list(group = group), directed = directed),
      igraph = igraph::set_vertex_attr(graph, "group", value = group)
    )
    fit_to <- function(net, nodes = NULL) {
      set.seed(2)
      sgd_ergm(net ~ edges + nodematch("group") + gwesp(0.2, TRUE), nodes = nodes, steps = 200)
    }
    reference <- fit_to(dense, data.frame(group))
    drawn <- simulate(reference, seed = 3)
    for (at in seq_along(nets)) {
      own_attributes <- names(nets)[at] %in% c("network", "igraph")
      fit <- fit_to(nets[[at]], if (!own_attributes) data.frame(group))
      expect_identical(coef(fit), coef(reference))
      net <- simulate(fit, seed = 3)
      expect_true(inherits(net, names(nets)[at]))
      graph <- as_graph(net, NULL, NULL)
      expect_identical(graph$ties, as_graph(drawn, NULL, NULL)$ties)
      expect_identical(graph$nodes$group, if (own_attributes) group)
    }
  }
})

test_that("a symmetric matrix may be directed, and its diagonal missing", {
  net <- two_triangles()
  diag(net) <- NA
  expect_equal(sgd_ergm(net ~ edges)$observed, c(edges = 7))
  expect_equal(sgd_ergm(net ~ edges, directed = TRUE)$observed, c(edges = 14))
  net[1, 2] <- 0
  expect_error(sgd_ergm(net ~ edges, directed = FALSE), "is directed", class = "sgd_error_argument")
})

expect_refused_network <- function(net, pattern) {
  expect_error(sgd_ergm(net ~ edges), pattern, class = "sgd_error_network")
}

test_that("matrices that cannot be modelled are refused", {
  net <- two_triangles()
  expect_refused_network(net[, 1:4], "bipartite")
  expect_refused_network(net + diag(6), "loops")
  expect_refused_network(2 * net, "multiple or weighted ties \\(2 in row 2, column 1\\)")
  expect_refused_network(replace(net, 3, NA), "missing ties, the first in row 3, column 1")
  expect_refused_network(`dimnames<-`(net, list(1:6, 6:1)), "different orders")
  expect_refused_network(matrix(0), "fewer than two nodes")
  expect_refused_network(as.data.frame(net), "must be a network")
  expect_error(sgd_ergm(~edges), "`formula`", class = "sgd_error_argument")
  expect_error(sgd_ergm(net ~ edges, nodes = cars), "6 rows", class = "sgd_error_argument")

  skip_if_not_installed("Matrix")
  expect_refused_network(Matrix::Matrix(replace(net, 3, NA), sparse = TRUE), "missing ties")
  expect_refused_network(Matrix::Diagonal(6), "loops")
  huge <- Matrix::sparseMatrix(1, 2, dims = c(2e6, 2e6))
  expect_error(sgd_ergm(huge ~ edges), "2,000,000 nodes", class = "sgd_error_size")
})

test_that("networks and graphs that cannot be modelled are refused", {
  skip_if_not_installed("network")
  skip_if_not_installed("igraph")
  net <- two_triangles()
  expect_refused_network(network::network(net[1:2, 3:6], bipartite = 2), "bipartite")
  expect_refused_network(network::network(net + diag(6), loops = TRUE), "loops")
  expect_refused_network(network::network(replace(net, 3, NA)), "missing ties")
  twice <- network::network.initialize(3, directed = FALSE, multiple = TRUE)
  expect_refused_network(network::add.edges(twice, 1:2, 2:1), "multiple ties")
  expect_refused_network(igraph::make_full_bipartite_graph(2, 3), "bipartite")
  expect_refused_network(igraph::make_graph(c(1, 2, 3, 3)), "loops.*node 3")
  expect_refused_network(igraph::make_graph(c(1, 2, 2, 1, 2, 3), directed = FALSE), "multiple ties")
})
