#' Simulate networks from a fit
#'
#' Draws networks on the fitted nodes. They come from Markov chains, spaced so as to be nearly
#' independent.
#'
#' @param object A fit from [sgd_ergm()].
#' @param nsim A whole number: how many networks.
#' @param seed `NULL` to use the current random stream, or a whole number for [set.seed()]. The
#'   stream is then left as it was.
#' @param ... Must be empty.
#' @param coef `NULL` for the estimates, or a numeric vector of other coefficients.
#' @param output A string: `"network"` or `"stats"`.
#' @param control The result of [sgd_control()], of which `threads` and `progress` are used.
#' @return For `"network"`, a network of the class that was fitted, or if `nsim > 1` a list of
#'   them. For `"stats"`, a matrix of the model's statistics with a row for each network.
#' @examples
#' net <- matrix(0, 6, 6)
#' net[cbind(c(1, 1, 2, 3, 4, 4, 5), c(2, 3, 3, 4, 5, 6, 6))] <- 1
#' set.seed(1)
#' fit <- sgd_ergm(net + t(net) ~ edges + triangle)
#' simulate(fit)
#' colMeans(simulate(fit, 1000, output = "stats"))
#' fit$observed
#' @export
simulate.sgd_ergm <- function(
  object,
  nsim = 1,
  seed = NULL,
  ...,
  coef = NULL,
  output = "network",
  control = sgd_control()
) {
  check_no_dots(...)
  check_count(nsim, "nsim")
  check_simulation_control(control)
  with_ties <- match_choice(output, c("network", "stats"), "output") == "network"
  model <- object$model
  names <- names(object$coefficients)
  check_simulation_size(model, nsim, with_ties)
  request <- list(
    theta = model_coefficients(coef %||% object$coefficients, "coef", names),
    count = nsim,
    interval = if (is.null(coef)) object$interval,
    with_ties = with_ties,
    seed = with_own_seed(seed, core_seed())
  )
  result <- call_network(function(session) rust_ergm_simulate(model, request, session), control)
  if (!is.null(result$fault)) {
    abort("degenerate", "The model is degenerate at these coefficients: its chain does not settle.")
  }
  if (!with_ties) {
    return(matrix(result$value$statistics, nsim, byrow = TRUE, dimnames = list(NULL, names)))
  }
  networks <- lapply(result$value$ties, as_original, model)
  if (nsim == 1) networks[[1]] else networks
}

check_simulation_size <- function(model, nsim, with_ties) {
  each <- length(term_names(model$terms))
  if (with_ties) {
    each <- each + if (model$format == "matrix") model$size^2 else model$size + length(model$ties)
  }
  if (nsim * each > 1e9) {
    abort("size", "The result would hold over a billion numbers. Lower `nsim`.")
  }
}

# Evaluates `draw` after `set.seed(seed)`, and puts the user's stream back.
with_own_seed <- function(seed, draw) {
  if (!is.null(seed)) {
    if (!is_number(seed) || abs(seed) > .Machine$integer.max) {
      refuse_argument("seed", "NULL or a whole number", seed)
    }
    before <- globalenv()[[".Random.seed"]]
    on.exit(
      if (is.null(before)) {
        rm(".Random.seed", envir = globalenv())
      } else {
        assign(".Random.seed", before, globalenv()) # nolint: object_name_linter.
      }
    )
    set.seed(seed)
  }
  draw
}
