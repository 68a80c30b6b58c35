#' Limits on size
#'
#' A model or a result that would exhaust memory is refused before it is made. The error has the
#' class `sgd_error_size`, and names the term or the argument at fault.
#'
#' @section Models:
#' | What | At most |
#' |---|---|
#' | Rows | 2,147,483,647 |
#' | Dense columns | 10,000. Memory grows with their square: 5,000 take about 1 GB |
#' | Levels and sparse columns, as in [sgd_wide] | 10 million |
#' | Columns of a formula, where there are no more rows (an identifier as a factor) | 10,000 |
#' | Cells that factors cross into | 20 million, and 20,000 in a dense fit |
#' | Labels of `strata(a, b)`, or of `interaction(a, b)` without `drop = TRUE` | 10 million |
#' | Coefficients of an unpenalised multinomial, Cox or quantile model | 10,000 |
#' | Classes | 1,000. With a penalty, rows times classes may be 200 million |
#' | Parameters of a score or of moments; moments | 1,000; 10,000 |
#' | Values of `lambda` | 10,000. A ridge path and its folds may hold 200 million coefficients |
#' | `folds` | 100, or 100 million over the number of rows if that is more |
#' | Levels on Spark | 20,000 |
#'
#' @section Results:
#' | What | At most |
#' |---|---|
#' | A whole `vcov()` or `model.matrix()` | 10,000 columns |
#' | A model matrix, draws, or predictions of all classes or `lambda`s | 2 billion numbers (16 GB) |
#' | Survival curves | 200 million points |
#'
#' @section Stochastic approximation:
#' | What | At most |
#' |---|---|
#' | Unknowns of [robbins_monro()] | 200 |
#' | `probs` of [sgd_quantile()] | 2,000 |
#' | Statistics of [mc_sgd()] | 500 |
#' | Nodes and ties of [sgd_ergm()] | 1 million and 5 million |
#'
#' The limits do not depend on the machine, so a small one may run out of memory within them. A
#' file or a query is read before its levels are known, since later rows may repeat them.
#' @examples
#' people <- data.frame(id = factor(1:20000), y = rnorm(20000))
#' try(sgd(y ~ id, people))
#' @name sgd_limits
NULL
