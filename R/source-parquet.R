# Parquet files.

# Columns are decoded so many values at a time, however large a file's row groups are.
decoded_values <- 4.4e6

open_parquet <- function(source) {
  need_packages("arrow", "Parquet files")
  partitions <- folder_columns(source$folders, source$texts)
  outlines <- lapply(source$files, parquet_outline)
  read <- function(columns, add) {
    for (i in seq_along(source$files)) {
      own <- setdiff(columns, setdiff(names(partitions), outlines[[i]]$names))
      rows <- read_parquet_columns(source$files[i], own, add)
      add_folder_values(partitions[setdiff(columns, own)], i, rows, add)
    }
  }
  list(
    names = union(unlist(lapply(outlines, `[[`, "names")), names(partitions)),
    rows = function() sum(vapply(outlines, function(outline) as.double(outline$rows), 0)),
    read = read
  )
}

parquet_outline <- function(file) {
  with_parquet(file, function(reader) {
    list(names = names(reader$GetSchema()), rows = reader$num_rows)
  })
}

# While it reads, arrow catches Ctrl-C, and loses it unless that read can be cancelled. It exports
# no switch for this.
keeping_interrupts <- function(expr) {
  let_arrow_catch <- get0("SetEnableSignalStopSource", asNamespace("arrow"), ifnotfound = identity)
  let_arrow_catch(FALSE)
  on.exit(let_arrow_catch(TRUE))
  expr
}

with_parquet <- function(file, work, filesystem = NULL) {
  reading(label = quoted(file), {
    stream <- (filesystem$OpenInputFile %||% arrow::ReadableFile$create)(file)
    on.exit(stream$close())
    keeping_interrupts({
      reader <- arrow::ParquetFileReader$create(stream)
      result <- work(reader)
      # A reader holds the raw bytes of its last read until it is collected, or reads again.
      reader$ReadRowGroups(integer(), integer())
      result
    })
  })
}

# Returns the number of rows.
read_parquet_columns <- function(file, columns, add) {
  with_parquet(file, function(reader) {
    places <- column_places(reader, columns, file)
    over_row_groups(reader, length(columns), function(group, some) {
      add_arrow_columns(reader$ReadRowGroup(group, places[some]), columns[some], add)
    })
    reader$num_rows
  })
}

# Calls `work(group, some)` for each row group, and a few of so many columns at a time.
over_row_groups <- function(reader, count, work) {
  group_rows <- reader$num_rows / max(reader$num_row_groups, 1)
  together <- max(decoded_values %/% (group_rows + 1), 1)
  for (group in seq_len(reader$num_row_groups) - 1L) {
    for (some in split(seq_len(count), (seq_len(count) - 1) %/% together)) {
      work(group, some)
      collect_arrow_garbage()
    }
  }
}

# Parquet numbers the parts of a nested column as columns of their own.
column_places <- function(reader, columns, file) {
  schema <- reader$GetSchema()
  check_has_columns(names(schema), columns, c("The file ", quoted(file)))
  leaves <- vapply(schema$fields, function(field) leaf_count(field$type), 0)
  as.integer(cumsum(leaves) - leaves)[match(columns, names(schema))]
}

leaf_count <- function(type) {
  if (type$num_fields == 0) {
    1
  } else {
    sum(vapply(type$fields(), function(field) leaf_count(field$type), 0))
  }
}

add_arrow_columns <- function(table, columns, add) {
  add(`names<-`(
    lapply(table$columns[match(columns, names(table))], function(x) x$as_vector()),
    columns
  ))
}
