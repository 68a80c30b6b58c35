# Networks of every class as one plain list, and back.
#
# A graph has a `size`, `directed`, `ties` (a column of two nodes for each), `nodes` (a list of
# attributes), `labels` and the `format` that it came in.

most_nodes <- 1e6
most_ties <- 5e6

as_graph <- function(net, nodes, directed) {
  if (!is.null(directed)) {
    check_flag(directed, "directed")
  }
  graph <- if (inherits(net, "network")) {
    network_graph(net)
  } else if (inherits(net, "igraph")) {
    igraph_graph(net)
  } else if (inherits(net, "Matrix") || is.matrix(net) && (is.numeric(net) || is.logical(net))) {
    matrix_graph(net, directed)
  } else {
    abort(
      "network",
      "The left side of the formula must be a network, an igraph graph or an adjacency matrix, ",
      c("not ", described(net), ".")
    )
  }
  if (!is.null(directed) && directed != graph$directed) {
    kind <- if (graph$directed) "directed" else "undirected"
    abort("argument", "`directed` is ", directed, ", but the network is ", kind, ".")
  }
  graph$ties <- simple_ties(graph)
  if (!is.null(nodes)) {
    if (!is.data.frame(nodes) || nrow(nodes) != graph$size) {
      refuse_argument("nodes", paste("a data frame of", counted(graph$size), "rows"), nodes)
    }
    graph$nodes[names(nodes)] <- as.list(nodes)
  }
  graph
}

refuse_network <- function(...) abort("network", "Can't model this network: ", ...)

check_network_size <- function(size, ties) {
  if (size < 2) {
    refuse_network("it has fewer than two nodes.")
  }
  if (size > most_nodes || ties > most_ties) {
    abort(
      "size",
      sprintf("The network has %s nodes and %s ties. ", counted(size), counted(ties)),
      sprintf("The limits are %s and %s.", counted(most_nodes), counted(most_ties))
    )
  }
}

need_network_package <- function(package) {
  if (!requireNamespace(package, quietly = TRUE)) {
    abort("network", "This network needs the package ", package, ". Install it.")
  }
}

network_graph <- function(net) {
  need_network_package("network")
  check_network_size(network::network.size(net), network::network.edgecount(net))
  if (network::is.bipartite(net)) {
    refuse_network("it is bipartite.")
  }
  if (network::is.hyper(net)) {
    refuse_network("it is a hypergraph.")
  }
  if (network::has.loops(net)) {
    refuse_network("it allows loops (ties of a node to itself). Set its `loops` to FALSE.")
  }
  if (network::network.naedgecount(net) > 0) {
    refuse_network("it has missing ties, ", counted(network::network.naedgecount(net)), " in all.")
  }
  attribute <- function(name) {
    values <- network::get.vertex.attribute(net, name, unlist = FALSE)
    if (all(lengths(values) == 1)) unlist(values, use.names = FALSE) else values
  }
  list(
    size = network::network.size(net),
    directed = network::is.directed(net),
    ties = t(network::as.matrix.network.edgelist(net)),
    nodes = sapply(
      setdiff(network::list.vertex.attributes(net), "na"),
      attribute,
      simplify = FALSE
    ),
    format = "network"
  )
}

igraph_graph <- function(net) {
  need_network_package("igraph")
  check_network_size(igraph::vcount(net), igraph::ecount(net))
  ties <- t(igraph::as_edgelist(net, names = FALSE))
  nodes <- igraph::vertex_attr(net)
  # igraph marks the two modes by an attribute whose name may also be an ordinary one.
  type <- nodes[["type"]]
  if (length(unique(type)) == 2 && isTRUE(all(type[ties[1, ]] != type[ties[2, ]]))) {
    refuse_network("it is bipartite.")
  }
  list(
    size = igraph::vcount(net),
    directed = igraph::is_directed(net),
    ties = ties,
    nodes = nodes,
    format = "igraph"
  )
}

matrix_graph <- function(net, directed) {
  if (nrow(net) != ncol(net)) {
    refuse_network(
      sprintf("its matrix has %d rows and %d columns, ", nrow(net), ncol(net)),
      "so it is bipartite, or a list of ties. An adjacency matrix is square."
    )
  }
  check_network_size(nrow(net), 0)
  if (!is.null(rownames(net)) && setequal(rownames(net), colnames(net))) {
    if (!identical(rownames(net), colnames(net))) {
      refuse_network("the rows and the columns of its matrix name the nodes in different orders.")
    }
  }
  cells <- filled_cells(net)
  # Many people leave the diagonal missing.
  cells <- lapply(cells, `[`, !(is.na(cells$x) & cells$i == cells$j) & !cells$x %in% 0)
  check_network_size(nrow(net), length(cells$x) / 2)
  where <- function(at) sprintf("row %d, column %d", cells$i[at[1]], cells$j[at[1]])
  if (anyNA(cells$x)) {
    refuse_network("it has missing ties, the first in ", where(which(is.na(cells$x))), ".")
  }
  if (any(cells$x != 1 & cells$i != cells$j)) {
    at <- which(cells$x != 1 & cells$i != cells$j)
    refuse_network(
      c("it has multiple or weighted ties (", format(cells$x[at[1]]), " in ", where(at), "). "),
      "Its matrix must hold only 0 and 1."
    )
  }
  symmetric <- setequal(dyad_keys(cells$i, cells$j), dyad_keys(cells$j, cells$i))
  directed <- directed %||% !symmetric || !symmetric
  list(
    size = nrow(net),
    directed = directed,
    ties = rbind(cells$i, cells$j)[, directed | cells$i <= cells$j, drop = FALSE],
    nodes = list(),
    labels = dimnames(net),
    format = if (is.matrix(net)) "matrix" else "Matrix"
  )
}

# The rows `i`, columns `j` and values `x` of the cells that may not be zero.
filled_cells <- function(net) {
  if (is.matrix(net)) {
    at <- which(if (anyNA(net)) is.na(net) | net != 0 else net != 0)
    return(list(i = (at - 1) %% nrow(net) + 1, j = (at - 1) %/% nrow(net) + 1, x = net[at]))
  }
  need_network_package("Matrix")
  # A symmetric or unit-triangular matrix stores only some of its cells.
  at <- Matrix::which(is.na(net) | net != 0, arr.ind = TRUE)
  list(i = at[, 1], j = at[, 2], x = as.double(net[at]))
}

dyad_keys <- function(tails, heads) tails * most_nodes + heads

# The ties in a fixed order, so that a fit does not depend on the class that they came in.
simple_ties <- function(graph) {
  tails <- as.integer(graph$ties[1, ])
  heads <- as.integer(graph$ties[2, ])
  if (any(tails == heads)) {
    refuse_network(
      "it has loops (ties of a node to itself), as at node ",
      tails[tails == heads][1],
      "."
    )
  }
  ties <- if (graph$directed) rbind(tails, heads) else rbind(pmin(tails, heads), pmax(tails, heads))
  keys <- dyad_keys(ties[1, ], ties[2, ])
  repeated <- anyDuplicated(keys)
  if (repeated > 0) {
    refuse_network(
      "it has multiple ties, as between nodes ",
      ties[1, repeated],
      " and ",
      ties[2, repeated],
      "."
    )
  }
  unname(ties[, order(keys), drop = FALSE])
}

# A network of the class that `graph` came in, with its nodes and these `ties`.
as_original <- function(ties, graph) {
  ties <- matrix(ties, 2)
  if (graph$format != "matrix") {
    need_network_package(graph$format)
  }
  if (graph$format == "network") {
    net <- network::network.initialize(graph$size, directed = graph$directed)
    for (name in names(graph$nodes)) {
      net <- network::set.vertex.attribute(net, name, graph$nodes[[name]])
    }
    return(if (ncol(ties) > 0) network::add.edges(net, ties[1, ], ties[2, ]) else net)
  }
  if (graph$format == "igraph") {
    net <- igraph::make_graph(as.vector(ties), n = graph$size, directed = graph$directed)
    return(igraph::`vertex_attr<-`(net, value = graph$nodes))
  }
  cells <- t(if (graph$directed) ties else cbind(ties, ties[2:1, , drop = FALSE]))
  size <- rep(graph$size, 2)
  if (graph$format == "matrix") {
    return(`[<-`(array(0L, size, graph$labels), cells, 1L))
  }
  ones <- rep(1, nrow(cells))
  Matrix::sparseMatrix(cells[, 1], cells[, 2], x = ones, dims = size, dimnames = graph$labels)
}
