# Predictions that go to a Parquet file, and never stand in memory all at once.

check_target <- function(file, source) {
  if (!is_string(file)) {
    refuse_argument("file", "NULL, or a path", file)
  }
  read <- c(source$files, if (inherits(source$object, "FileSystemDataset")) source$object$files)
  if (normalizePath(file, mustWork = FALSE) %in% read) {
    abort("argument", "`file` is one that the rows are read from, and would be overwritten.")
  }
}

write_predictions <- function(fit, frame, type, with_errors, dispersion, file) {
  if (
    type == "terms" ||
      inherits(frame$na.action, "omit") ||
      !is.null(frame$repeats) ||
      frame$count == 0
  ) {
    abort(
      "argument",
      "`file` takes one prediction for each row: of the type \"link\" or \"response\", ",
      "with no row left out."
    )
  }
  need_packages("arrow", "or writing Parquet files")
  scale <- if (with_errors) sqrt(dispersion %||% fit$dispersion)
  piece <- function(rows) {
    known <- if (is.null(frame$na.action)) TRUE else !rows %in% frame$na.action
    values <- predict_rows(fit, replace(frame, "rows", list(rows[known])), type, with_errors, TRUE)
    filled <- function(values) replace(rep(NA_real_, length(rows)), known, values)
    columns <- c(
      list(fit = filled(values$fit)),
      if (with_errors) list(se.fit = filled(scale * values$error))
    )
    do.call(arrow::arrow_table, columns)
  }
  # The file appears whole or not at all.
  draft <- tempfile("predictions", dirname(file))
  on.exit(unlink(draft))
  in_context(kind = "source", preface = c("Can't write ", quoted(file)), {
    write_pieces(draft, piece, spill_chunks(frame$count))
    if (!suppressWarnings(file.rename(draft, file))) stop("it can't be replaced")
  })
  invisible(file)
}

write_pieces <- function(path, piece, chunks) {
  stream <- arrow::FileOutputStream$create(path)
  on.exit(stream$close())
  schema <- piece(1L)$schema
  writer <- arrow::ParquetFileWriter$create(
    schema,
    stream,
    arrow::ParquetWriterProperties$create(names(schema))
  )
  for (rows in chunks) {
    writer$WriteTable(piece(rows), length(rows))
  }
  writer$Close()
}
