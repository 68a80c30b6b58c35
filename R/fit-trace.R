#' The path of a fit
#'
#' The estimate at the start, after each batch of the implicit pass, and after each correction.
#'
#' @param fit A fit from [sgd()] or [sgd_xy()].
#' @return A data frame with a row for each point of the path and each coefficient:
#'   \describe{
#'     \item{`step`}{the number of rows read to get there. The implicit pass runs from 0 to the
#'       number of fitted rows;}
#'     \item{`term`}{the coefficient's name;}
#'     \item{`estimate`}{its value, or `NA` for a redundant column.}
#'   }
#' @examples
#' fit <- sgd(stations ~ mag, quakes, "poisson")
#' subset(sgd_trace(fit), term == "mag")
#' @export
sgd_trace <- function(fit) {
  check_fit(fit)
  path <- fit$trace$path
  path[is.na(fit$coefficients), ] <- NA
  data.frame(
    step = rep(fit$trace$steps, each = nrow(path)),
    term = rep(names(fit$coefficients), ncol(path)),
    estimate = as.vector(path)
  )
}
