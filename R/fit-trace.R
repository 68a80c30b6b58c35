#' The path of a fit
#'
#' For `"auto"`, the estimate at the start, after each batch of the implicit pass, and after each
#' correction. For a named method, its iterate or its running average: at every step at first, and
#' then thinned to under 1,500 points.
#'
#' @param fit A fit from [sgd()] or [sgd_xy()], or a [stochastic approximation][sgd_approximation].
#' @return A data frame with a row for each point of the path and each coefficient:
#'   \describe{
#'     \item{`step`}{the number of rows read to get there. The implicit pass runs from 0 to the
#'       number of fitted rows. For a stochastic approximation, its steps or draws;}
#'     \item{`term`}{the coefficient's name;}
#'     \item{`estimate`}{its value, or `NA` for a redundant column.}
#'   }
#' @examples
#' fit <- sgd(stations ~ mag, quakes, "poisson")
#' subset(sgd_trace(fit), term == "mag")
#' @export
sgd_trace <- function(fit) {
  if (!inherits(fit, "sgd_approximation")) {
    check_fit(fit)
  }
  fit$trace$path[is.na(fit$coefficients), ] <- NA
  trace_frame(fit$trace, names(fit$coefficients))
}

trace_frame <- function(trace, names) {
  data.frame(
    step = rep(trace$steps, each = length(names)),
    term = rep(names, length(trace$steps)),
    estimate = as.vector(trace$path)
  )
}
