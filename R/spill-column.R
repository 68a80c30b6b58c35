# One column of a spill: its type, its levels and its file.

most_spilled_levels <- 1e7

piece_kind <- function(values, column) {
  usable <- is.atomic(values) && !is.complex(values) && !is.raw(values)
  if (!usable || (!is.null(dim(values)) && is.null(column$height))) {
    abort(
      "data",
      "Column ",
      backticked(column$name),
      " must hold numbers, logicals, text, factors or dates, not ",
      described(values),
      "."
    )
  }
  variable_kind(values)
}

# Returns the parts that are still to be written.
add_piece <- function(column, values) {
  parts <- NULL
  if (inherits(values, "integer64")) {
    values <- plain_numbers(values)
  }
  count <- NROW(values)
  if (column$rows + count > .Machine$integer.max) {
    abort("size", "The source has more than 2,147,483,647 rows, which is the limit.")
  }
  kind <- piece_kind(values, column)
  if (
    !identical(kind, column$kind) &&
      !isFALSE(is.na(values[1])) &&
      all(is.na(values)) &&
      !is.matrix(values)
  ) {
    # Missing values say nothing of the type.
    if (!is.null(column$kind)) write_missing(column, column$rows, count)
  } else {
    if (is.null(column$kind)) {
      begin_column(column, values, kind)
    } else if (kind != column$kind) {
      abort(
        "source",
        "Column ",
        backticked(column$name),
        " is ",
        sub("a factor", "text", column$kind),
        " at first, but ",
        sub("a factor", "text", kind),
        " from row ",
        counted(column$rows + 1),
        "."
      )
    }
    parts <- piece_parts(column, if (kind == "a factor") level_codes(column, values) else values)
  }
  column$rows <- column$rows + count
  parts
}

begin_column <- function(column, values, kind) {
  column$kind <- kind
  column$like <- if (kind == "a factor") integer() else vector(typeof(values))
  kept <- attributes(values)
  column$attributes <- kept[setdiff(names(kept), c("names", "dim", "dimnames", "levels"))]
  column$width <- if (is.matrix(values)) ncol(values)
  column$labels <- colnames(values)
  write_missing(column, 0, column$rows)
}

part_of <- function(column, skip, values) list(path = column$path, skip = skip, values = values)

write_values <- function(column, skip, values) write_parts(list(part_of(column, skip, values)), 1)

write_parts <- function(parts, threads) {
  complaint <- rust_write_parts(as.list(parts), as.integer(threads))
  if (!is.null(complaint)) refuse_scratch(complaint)
}

refuse_scratch <- function(complaint) {
  abort(
    "size",
    "Can't write the source's columns to ",
    quoted(tempdir()),
    ": ",
    complaint,
    ". Start R with TMPDIR set to a folder that has room for them."
  )
}

write_missing <- function(column, skip, count) {
  over_chunks(count, function(rows) {
    write_values(column, skip + rows[1] - 1, column$like[rep(NA_integer_, length(rows))])
  })
}

piece_parts <- function(column, values) {
  if (is.double(values) && !is.double(column$like)) {
    widen_to_doubles(column)
  }
  if (typeof(values) != typeof(column$like)) {
    storage.mode(values) <- typeof(column$like)
  }
  if (is.null(column$width)) {
    return(list(part_of(column, column$rows, values)))
  }
  lapply(seq_len(column$width) - 1, function(j) {
    part_of(
      column,
      j * column$height + column$rows,
      .subset(values, j * nrow(values) + seq_len(nrow(values)))
    )
  })
}

widen_to_doubles <- function(column) {
  narrow <- column$path
  input <- file(narrow, "rb")
  on.exit({
    close(input)
    unlink(narrow)
  })
  column$path <- paste0(narrow, "-wide")
  column$like <- double()
  over_chunks(file.size(narrow) / 4, function(rows) {
    write_values(column, rows[1] - 1, as.double(readBin(input, "integer", length(rows))))
  })
}

# Codes count the levels in the order in which they came.
level_codes <- function(column, values) {
  was_text <- !is.factor(values)
  if (!was_text) {
    column$orders <- unique(c(column$orders, list(levels(values))))
  } else {
    values <- as_codes(unclass(values))
    column$is_text <- TRUE
  }
  labels <- enc2utf8(levels(values))
  column$levels <- c(column$levels, setdiff(labels, c(column$levels, if (was_text) NA)))
  if (length(column$levels) > most_spilled_levels) {
    abort(
      "size",
      "Column ",
      backticked(column$name),
      " has over ",
      counted(most_spilled_levels),
      " different texts, which is the limit."
    )
  }
  match(labels, column$levels)[unclass(values)]
}

# A factor keeps the order of its levels if one piece has them all, and no other disagrees.
settled_levels <- function(column) {
  orders <- if (is.null(column$is_text)) column$orders
  longest <- unlist(orders[which.max(lengths(orders))])
  agrees <- function(order) isFALSE(is.unsorted(match(order, longest)))
  if (setequal(longest, column$levels) && all(vapply(orders, agrees, NA))) {
    return(longest)
  }
  if ("ordered" %in% column$attributes$class) {
    abort(
      "source",
      "The ordered factor ",
      backticked(column$name),
      " has other levels in some chunks or files than in others. Give it all its levels in each."
    )
  }
  c(collated(column$levels[!is.na(column$levels)]), column$levels[is.na(column$levels)])
}

mapped_column <- function(column) {
  if (is.null(column$kind)) {
    begin_column(column, NA, "logical")
  }
  attributes <- column$attributes
  codes <- NULL
  if (column$kind == "a factor") {
    levels <- as.character(settled_levels(column))
    codes <- if (!identical(levels, column$levels)) match(column$levels, levels)
    class <- c(intersect(attributes$class, "ordered"), "factor")
    contrasts <- if (length(column$orders) == 1) attributes["contrasts" == names(attributes)]
    attributes <- c(list(levels = levels, class = class), contrasts)
  }
  if (!is.null(column$width)) {
    attributes <- c(
      list(dim = as.integer(c(column$rows, column$width)), dimnames = list(NULL, column$labels)),
      attributes
    )
  }
  list(path = column$path, like = column$like, attributes = attributes, codes = codes)
}
