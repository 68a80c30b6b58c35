#' @keywords internal
#' @import stats
#' @useDynLib implicitsgd, .registration = TRUE
"_PACKAGE"

# What is worth computing once in a process.
cache <- new.env(parent = emptyenv())

# Unlike modifyList(), it neither merges lists nor drops a field that is set to NULL.
replace_fields <- function(.list, ...) replace(.list, ...names(), list(...))

`%||%` <- function(x, default) if (is.null(x)) default else x
