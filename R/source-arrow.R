# Parquet files and arrow's own objects.

# Columns are decoded so many values at a time, however large a file's row groups are.
decoded_values <- 2.2e6

open_parquet <- function(source) {
  need_packages("arrow", "Parquet files")
  partitions <- folder_columns(source$folders)
  outline <- function(file) {
    with_parquet(file, function(reader) {
      list(names = names(reader$GetSchema()), rows = reader$num_rows)
    })
  }
  outlines <- lapply(source$files, outline)
  read <- function(columns, add) {
    for (i in seq_along(source$files)) {
      own <- setdiff(columns, setdiff(names(partitions), outlines[[i]]$names))
      read_parquet_columns(source$files[i], own, add)
      for (name in setdiff(columns, own)) {
        for (rows in spill_chunks(outlines[[i]]$rows)) {
          add(name, rep(partitions[[name]][i], length(rows)))
        }
      }
    }
  }
  list(
    names = union(unlist(lapply(outlines, `[[`, "names")), names(partitions)),
    rows = sum(vapply(outlines, function(outline) as.double(outline$rows), 0)),
    read = read
  )
}

# The columns that folders named like `year=2020` stand for, with a value for each file.
folder_columns <- function(folders) {
  parts <- lapply(
    strsplit(folders, "/", fixed = TRUE),
    grep,
    pattern = "=",
    fixed = TRUE,
    value = TRUE
  )
  keys <- lapply(parts, sub, pattern = "=.*", replacement = "")
  column <- function(key) {
    values <- unlist(Map(
      function(parts, keys) sub("^[^=]*=", "", parts[match(key, keys)]),
      parts,
      keys
    ))
    known <- !is.na(values) & values != "__HIVE_DEFAULT_PARTITION__"
    values <- replace(
      rep(NA_character_, length(values)),
      known,
      vapply(values[known], utils::URLdecode, "")
    )
    Encoding(values) <- "UTF-8"
    if (all(grepl("^-?[0-9]{1,9}$", values[known]))) as.integer(values) else values
  }
  sapply(unique(unlist(keys)), column, simplify = FALSE)
}

with_parquet <- function(file, work) {
  reading(label = quoted(file), {
    stream <- arrow::ReadableFile$create(file)
    on.exit(stream$close())
    work(arrow::ParquetFileReader$create(stream))
  })
}

read_parquet_columns <- function(file, columns, add) {
  with_parquet(file, function(reader) {
    schema <- reader$GetSchema()
    absent <- setdiff(columns, names(schema))
    if (length(absent) > 0) {
      abort("source", "The file ", quoted(file), " has no column ", listed(backticked(absent)), ".")
    }
    collect <- new_collector()
    leaves <- vapply(schema$fields, function(field) leaf_count(field$type), 0)
    places <- (cumsum(leaves) - leaves)[match(columns, names(schema))]
    together <- max(
      1,
      decoded_values %/% (reader$num_rows / reader$num_row_groups + 1),
      na.rm = TRUE
    )
    for (group in seq_len(reader$num_row_groups) - 1L) {
      for (some in split(seq_along(columns), (seq_along(columns) - 1) %/% together)) {
        add_arrow_columns(reader$ReadRowGroup(group, as.integer(places[some])), columns[some], add)
        collect(length(some) * reader$num_rows / reader$num_row_groups)
      }
    }
  })
}

# R does not see the memory that arrow holds for it, so it has to be told to collect. A quick
# collection frees only what is no longer in use by then.
new_collector <- function() {
  uncollected <- 0
  function(values) {
    uncollected <<- uncollected + values
    if (uncollected > decoded_values / 2) {
      uncollected <<- 0
      gc(FALSE, full = FALSE)
    }
  }
}

# Parquet numbers the parts of a nested column as columns of their own.
leaf_count <- function(type) {
  if (type$num_fields == 0) {
    1
  } else {
    sum(vapply(type$fields(), function(field) leaf_count(field$type), 0))
  }
}

add_arrow_columns <- function(table, columns, add) {
  for (name in columns) {
    add(name, table[[name]]$as_vector())
  }
}

open_arrow <- function(source) {
  need_packages("arrow", "arrow data")
  object <- source$object
  read <- function(columns, add) {
    # With threads, a query's rows come in another order each time.
    before <- options(
      arrow.use_threads = !inherits(object, "arrow_dplyr_query") &&
        getOption("arrow.use_threads", TRUE)
    )
    on.exit(options(before))
    reader <- if (inherits(object, "arrow_dplyr_query")) {
      arrow::as_record_batch_reader(dplyr::select(dplyr::ungroup(object), dplyr::all_of(columns)))
    } else {
      arrow::Scanner$create(object, columns)$ToRecordBatchReader()
    }
    on.exit(reader$Close(), add = TRUE)
    add_batch <- function(batch) {
      if (!is.null(batch)) {
        add_arrow_columns(batch, columns, add)
      }
      batch$num_rows
    }
    collect <- new_collector()
    while (!is.null(rows <- add_batch(reader$read_next_batch()))) {
      collect(rows * length(columns))
    }
  }
  list(
    names = names(object),
    rows = if (inherits(object, "ArrowTabular")) nrow(object),
    read = read
  )
}
