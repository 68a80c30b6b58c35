# Matrices of the Matrix package. Rust reads the slots of a dgCMatrix in place.

is_sparse <- function(x) isS4(x) && inherits(x, "dgCMatrix")

# A dgCMatrix whose slots agree with each other, or a plain matrix for a dense class.
from_matrix_package <- function(x, name) {
  if (!is_sparse(x)) {
    # Matrix's own conversions trust the slots.
    in_context(methods::validObject(x), "data", c(backticked(name), " is corrupt"))
    if (inherits(x, "denseMatrix")) {
      return(as.matrix(x))
    }
    x <- Reduce(methods::as, c("CsparseMatrix", "generalMatrix", "dMatrix"), x)
  }
  size <- x@Dim
  sound <- is.integer(size) &&
    length(size) == 2 &&
    isTRUE(size[1] >= 0 && size[2] == length(x@p) - 1) &&
    is.list(x@Dimnames) &&
    length(x@Dimnames) == 2 &&
    all(lengths(x@Dimnames) == 0 | lengths(x@Dimnames) == size) &&
    rust_sparse_is_sound(x)
  if (!sound) {
    abort(
      "data",
      backticked(name),
      " is a corrupt sparse matrix: its slots disagree. `validObject()` says how."
    )
  }
  x
}

# Among the values in a row: the first that is missing, or else the first that is infinite.
first_flawed_column <- function(x, row) {
  at <- which(x@i == row - 1L)
  values <- x@x[at]
  findInterval(at[c(which(is.na(values)), which(is.infinite(values)))[1]] - 1, x@p)
}
