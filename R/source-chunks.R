#' @rdname sgd_source
#' @export
data_chunks <- function(reader) {
  if (!is.function(reader) || length(formals(reader)) == 0) {
    refuse_argument("reader", "a function of `reset`", reader)
  }
  new_source("chunks", "the chunks", reader = detached(reader), original = unsaved(reader))
}

open_chunks <- function(source) {
  # The copy serves in another process. Here, the reader must share its state with its maker.
  reader <- unsaved_value(source$original) %||% source$reader
  count <- 0
  next_chunk <- function() {
    repeat {
      chunk <- reader(FALSE)
      count <<- count + 1
      if (!is.null(chunk) && !is.data.frame(chunk)) {
        abort(
          "source",
          "`reader` must return a data frame or NULL, but chunk ",
          count,
          " is ",
          described(chunk),
          "."
        )
      }
      if (is.null(chunk) || nrow(chunk) > 0) {
        return(chunk)
      }
    }
  }
  rewound <- withVisible(reader(TRUE))
  if (rewound$visible && is.data.frame(rewound$value) && nrow(rewound$value) > 0) {
    abort(
      "source",
      "`reader(TRUE)` returns rows, which would be lost. It must only rewind, or do nothing."
    )
  }
  chunk <- next_chunk()
  if (is.null(chunk)) {
    abort(
      "source",
      "`reader` gives no rows. If it has been read before, `reader(TRUE)` must rewind it."
    )
  }
  read <- function(columns, add) {
    while (!is.null(chunk)) {
      add_chunk(chunk, columns, add, paste("Chunk", count))
      chunk <<- next_chunk()
    }
  }
  list(names = names(chunk), read = read)
}
