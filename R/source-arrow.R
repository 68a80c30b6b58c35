# arrow's Tables, Datasets and streams, and dplyr queries on them.

open_arrow <- function(source) {
  need_packages("arrow", "arrow data")
  object <- source$object
  read <- function(columns, add) {
    plan <- file_plan(object, columns)
    if (is.null(plan)) scan_arrow(object, columns, add) else read_by_file(plan, add)
  }
  list(
    names = names(object),
    rows = function() {
      if (inherits(object, "ArrowTabular") || is_parquet_dataset(object)) nrow(object) else NA
    },
    read = read
  )
}

is_parquet_dataset <- function(object) {
  inherits(object, "FileSystemDataset") && inherits(object$format, "ParquetFileFormat")
}

scan_arrow <- function(object, columns, add) {
  is_query <- inherits(object, "arrow_dplyr_query")
  # With threads, a query's rows come in another order each time.
  before <- options(arrow.use_threads = !is_query && getOption("arrow.use_threads", TRUE))
  on.exit(options(before))
  reader <- if (is_query) {
    arrow::as_record_batch_reader(dplyr::select(dplyr::ungroup(object), dplyr::all_of(columns)))
  } else {
    arrow::Scanner$create(object, columns)$ToRecordBatchReader()
  }
  over_batches(reader, function(table) add_arrow_columns(table, columns, add))
}

# Calls `work` on Tables of a reader's batches, a few together where they are small, and closes it.
over_batches <- function(reader, work) {
  on.exit(reader$Close())
  work_on_next <- function() {
    batches <- list()
    values <- 0
    while (values < decoded_values / 4) {
      batch <- keeping_interrupts(reader$read_next_batch())
      if (is.null(batch)) {
        break
      }
      batches <- c(batches, batch)
      values <- values + as.double(batch$num_rows) * batch$num_columns
    }
    if (length(batches) > 0) {
      work(do.call(arrow::Table$create, batches))
    }
    !is.null(batch)
  }
  while (work_on_next()) {
    collect_arrow_garbage()
  }
}

arrow_garbage_bytes <- 2^24

# R does not see the memory that arrow holds for it, so it has to be told to collect. A quick
# collection passes over whatever was in use during an earlier one, and that adds up.
collect_arrow_garbage <- function() {
  pool <- cache$arrow_pool <- cache$arrow_pool %||% arrow::default_memory_pool()
  # The least that arrow has held since the last collection of each kind.
  least <- pmin(cache$arrow_least %||% c(quick = Inf, full = Inf), pool$bytes_allocated)
  if (pool$bytes_allocated > least[["quick"]] + arrow_garbage_bytes) {
    gc(FALSE, full = FALSE)
    least[["quick"]] <- pool$bytes_allocated
  }
  if (least[["quick"]] > least[["full"]] + 4 * arrow_garbage_bytes) {
    gc(FALSE)
    least[] <- pool$bytes_allocated
  }
  cache$arrow_least <- least
}
