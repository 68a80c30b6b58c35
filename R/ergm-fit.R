#' Exponential-family random graph models
#'
#' Finds the maximum-likelihood estimate of a model for one directed or undirected network, by
#' Monte-Carlo SGD on a Markov chain of networks. A model whose dyads are independent (one made of
#' `edges`, `mutual` and terms of attributes) is fitted exactly, with no simulation.
#'
#' @section Terms:
#' Terms, their arguments and their coefficients are spelled as in the ergm package, which need not
#' be installed.
#'
#' | Term | Counts |
#' |---|---|
#' | `edges` | ties |
#' | `nodematch(attr, diff, levels)` | ties within a group; with `diff = TRUE`, for each group |
#' | `nodefactor(attr, levels = -1)` | ends of ties in each group |
#' | `nodecov(attr)` | the sum of a number over both ends of all ties |
#' | `absdiff(attr, pow = 1)` | the sum over ties of a number's absolute difference, to a power |
#' | `mutual(same, by, diff, levels)` | reciprocated pairs (directed) |
#' | `triangle(attr, diff, levels)` | triangles; if directed, transitive and cyclic triples |
#' | `kstar(k, attr)` | stars of each size `k` (undirected) |
#' | `degree(d, by, homophily, levels)`, `isolates` | nodes of each degree `d` (undirected) |
#' | `gwdegree(decay, fixed = TRUE, attr, levels)` | geometrically weighted degrees (undirected) |
#' | `gwesp(decay, fixed = TRUE, type = "OTP")` | geometrically weighted shared partners of ties |
#' | `esp(d, type = "OTP")` | ties with `d` shared partners |
#'
#' Directed networks also have `istar`, `ostar`, `idegree`, `odegree`, `gwidegree`, `gwodegree`,
#' `nodeifactor`, `nodeofactor`, `nodeicov`, `nodeocov`, `ttriple` and `ctriple`, and the `type`s
#' `"OTP"`, `"ITP"`, `"RTP"`, `"OSP"` and `"ISP"`.
#'
#' An attribute is given by its name, by a formula such as `~ log(wealth)`, or as a vector with a
#' value for each node. `levels` picks from its sorted values by position (`-1` is all but the
#' first), or names them, as strings or in `I()`.
#'
#' @section Failures:
#' * `sgd_error_network`: the network is bipartite, or has loops, multiple ties or missing ties.
#' * `sgd_error_term`: a term is unknown, or cannot be used as it is written.
#' * `sgd_error_no_estimate`: no maximum-likelihood estimate exists, because the statistics are as
#'   extreme as they can be, as with `triangle` on a network that has none.
#' * `sgd_error_unidentified`: a statistic is constant, or a combination of the others.
#' * `sgd_error_degenerate`: near its estimate, the model gives networks unlike the observed one.
#'
#' The chain starts at the observed network, so it cannot see a degenerate state that it would take
#' too long to reach. The limits are a million nodes, five million ties and 500 statistics.
#'
#' @param formula A formula, `net ~ term + term`. `net` is a `network` object, an `igraph` graph,
#'   or a square matrix of 0 and 1, dense or from the Matrix package. Attributes of ties, such as
#'   weights, are ignored.
#' @param ... Must be empty.
#' @param nodes `NULL`, or a data frame of further attributes, with a row for each node in order.
#' @param directed `NULL`, `TRUE` or `FALSE`. By default a matrix is directed unless symmetric.
#' @param start `NULL`, or a numeric vector of coefficients to try first. By default the search
#'   starts at the maximum of the pseudo-likelihood.
#' @param steps `NULL`, or a whole number, 100 or more: the SGD steps that are averaged, and the
#'   draws that then give the standard errors. `NULL` takes from about 2,500 for a small network to
#'   400 for a large one. Four times as many halve the Monte-Carlo error.
#' @param control The result of [sgd_control()], of which `threads` and `progress` are used.
#' @return An object of class `sgd_ergm`, with the methods of an [sgd_approximation] and
#'   [simulate()][simulate.sgd_ergm]. `vcov()` includes the Monte-Carlo variance, which
#'   `$monte_carlo` holds alone and `summary()` shows apart. `$observed` has the network's
#'   statistics. An exact fit has a `$log_likelihood`.
#' @examples
#' # Two triangles, joined by one tie.
#' net <- matrix(0, 6, 6)
#' net[cbind(c(1, 1, 2, 3, 4, 4, 5), c(2, 3, 3, 4, 5, 6, 6))] <- 1
#' net <- net + t(net)
#' set.seed(1)
#' summary(sgd_ergm(net ~ edges + triangle))
#'
#' sgd_ergm(net ~ edges + nodecov("age"), nodes = data.frame(age = c(30, 41, 52, 47, 25, 33)))
#' @export
sgd_ergm <- function(
  formula,
  ...,
  nodes = NULL,
  directed = NULL,
  start = NULL,
  steps = NULL,
  control = sgd_control()
) {
  check_no_dots(...)
  check_simulation_control(control)
  model <- network_model(if (!missing(formula)) formula, nodes, directed)
  names <- term_names(model$terms)
  if (!is.null(steps)) {
    check_simulation_steps(steps, length(names))
  }
  if (!is.null(start)) {
    start <- model_coefficients(start, "start", names)
  }
  observed <- network_statistics(model, control)
  check_counts_present(model, observed)

  request <- list(start = start, steps = steps, seed = core_seed())
  result <- call_network(function(session) rust_ergm_fit(model, request, session), control)
  if (!is.null(result$fault)) {
    raise_network_fault(result, names)
  }
  found <- result$value
  new_simulated_fit(
    found$estimate,
    names,
    result$trace,
    call = match.call(),
    title = network_title(model),
    model = model,
    observed = observed,
    interval = found$interval,
    log_likelihood = found$log_likelihood,
    notes = network_note(found, result$trace),
    subclass = "sgd_ergm"
  )
}

# The graph, with its `terms`.
network_model <- function(formula, nodes = NULL, directed = NULL) {
  if (!inherits(formula, "formula") || length(formula) != 3) {
    refuse_argument("formula", "a formula such as `net ~ edges + triangle`", formula)
  }
  net <- in_context(eval(formula[[2]], environment(formula)), "network", "Can't find the network")
  model <- as_graph(net, nodes, directed)
  model$terms <- formula_terms(formula, model)
  check_statistic_count(length(term_names(model$terms)))
  model
}

call_network <- function(work, control) call_core(work, control, rows = NA, unit = "draws")

network_statistics <- function(model, control = sgd_control()) {
  statistics <- call_network(function(session) rust_ergm_statistics(model, session), control)
  `names<-`(statistics, term_names(model$terms))
}

# Named coefficients may come in any order.
model_coefficients <- function(values, argument, names) {
  check_numbers(values, argument)
  named <- !is.null(names(values))
  if (length(values) != length(names) || named && !setequal(names(values), names)) {
    refuse_argument(argument, paste("one number for each of", listed(backticked(names))), values)
  }
  as.double(if (named && !anyDuplicated(names)) values[names] else values)
}

# Every statistic but a covariate's is a sum of parts that cannot be negative.
check_counts_present <- function(model, observed) {
  counts <- lapply(model$terms, function(term) rep(term$kind != "covariate", length(term$names)))
  absent <- names(observed)[unlist(counts) & observed == 0]
  if (length(absent) > 0) {
    abort(
      "no_estimate",
      c("The maximum-likelihood estimate does not exist: the network has 0 for "),
      c(listed(backticked(absent)), ", the least possible, so the coefficient would be -Inf. "),
      "Leave out the term, or that level of it.",
      terms = absent
    )
  }
}

raise_network_fault <- function(result, names) {
  fault <- result$fault
  terms <- if (!is.null(fault$shares)) blamed_names(fault, names)
  switch(
    fault$kind,
    boundary = abort(
      "no_estimate",
      c("The maximum-likelihood estimate does not exist: the network is as extreme in "),
      listed(backticked(terms)),
      if (length(terms) > 1) ", taken together,",
      " as it can be, so a coefficient would be infinite.",
      terms = terms
    ),
    unidentified = abort(
      "unidentified",
      c("The network cannot determine ", listed(backticked(terms)), ": "),
      if (length(terms) > 1) {
        "one of these statistics is a combination of the others. Leave it out."
      } else {
        "no tie changes that statistic. Leave it out."
      },
      terms = terms
    ),
    abort(
      "degenerate",
      "The model is degenerate for this network: ",
      switch(
        fault$kind,
        runaway = "its simulated networks run off to far more ties than were observed. ",
        stuck = "its simulated networks get stuck, or jump between very different states. ",
        "no coefficients were found whose networks resemble it. "
      ),
      "`gwesp` and `gwdegree` with a small decay are more stable than `triangle` and `kstar`.",
      trace = trace_frame(result$trace, names)
    )
  )
}

network_title <- function(model) {
  sprintf(
    "Random graph model of %s nodes and %s %s ties",
    counted(model$size),
    counted(ncol(model$ties)),
    if (model$directed) "directed" else "undirected"
  )
}

network_note <- function(found, trace) {
  if (is.null(found$interval)) {
    return("The dyads are independent, so the estimate is exact.")
  }
  monte_carlo_note(found$estimate, paste(counted(max(trace$steps)), "simulated networks"))
}
