#' @keywords internal
#' @import stats
#' @useDynLib implicitsgd, .registration = TRUE
"_PACKAGE"

# What is worth computing once in a process.
cache <- new.env(parent = emptyenv())

`%||%` <- function(x, default) if (is.null(x)) default else x
