#' Settings of a fit
#'
#' The defaults need no tuning.
#'
#' @param passes `NULL`, or a whole number. For `"auto"`, the most passes over the data that may
#'   move the estimate: `NULL` goes on until the fit has converged, and `1` returns the end of the
#'   implicit pass. For a named method, the number of passes: `NULL` is one. One more pass then
#'   gives the variance.
#' @param order A string, the order in which a named method visits the rows: `"shuffle"` (a new
#'   permutation for each pass), `"sample"` (with replacement) or `"cyclic"` (as stored; with
#'   implicit steps, the incremental proximal method). `"auto"` ignores it.
#' @param standardize `TRUE` or `FALSE`: whether a named method takes its steps on standardised
#'   columns. `"auto"` ignores it. Results are always on the scale of your columns.
#' @param tolerance A positive number: how far from the optimum a coefficient may stay, in
#'   standard errors.
#' @param threads `NULL` for all available cores, or a whole number. The result is the same, bit
#'   for bit, at any number. Under `R CMD check` at most two are used.
#' @param progress `TRUE` or `FALSE`: whether work that lasts over a second shows its progress.
#' @return A list of class `sgd_control`, for the `control` argument of [sgd()].
#' @examples
#' fit <- sgd(am ~ wt, mtcars, "binomial", control = sgd_control(tolerance = 1e-4, threads = 1))
#' fit$distance
#' @export
sgd_control <- function(
  passes = NULL,
  order = "shuffle",
  standardize = TRUE,
  tolerance = 0.01,
  threads = NULL,
  progress = interactive()
) {
  # The defaults need no checks, and a small fit would spend a fortieth of its time on them.
  if (nargs() > 0) {
    if (!is.null(passes)) {
      check_count(passes, "passes")
    }
    if (!is.null(threads)) {
      check_count(threads, "threads")
    }
    check_flag(standardize, "standardize")
    check_flag(progress, "progress")
    check_positive(tolerance, "tolerance")
    order <- match_choice(order, c("shuffle", "sample", "cyclic"), "order")
  }
  control <- list(
    passes = passes,
    order = order,
    standardize = standardize,
    tolerance = tolerance,
    threads = threads,
    progress = progress
  )
  class(control) <- "sgd_control"
  control
}

thread_count <- function(control) {
  if (is.null(cache$cores)) {
    checking <- any(nzchar(Sys.getenv(c("_R_CHECK_PACKAGE_NAME_", "_R_CHECK_LIMIT_CORES_"))))
    cache$most_threads <- if (checking) 2 else 256
    cache$cores <- rust_cores()
  }
  min(.subset2(control, "threads") %||% cache$cores, cache$most_threads)
}
