# CSV files. DuckDB parses each once, into a temporary Parquet file that holds a column as numbers
# and as the words that are none. The rows of all the files then settle its type.

#' @rdname sgd_source
#' @export
data_csv <- function(path, ...) {
  options <- list(...)
  names <- tolower(names(options) %||% character(length(options)))
  is_value <- function(value) is.atomic(value) && length(value) > 0 && !anyNA(value)
  if (!all(grepl("^[a-z_]+$", names), vapply(options, is_value, NA))) {
    abort(
      "argument",
      "Each of `...` must be an option of DuckDB's reader, by name, such as `delim = \"|\"`."
    )
  }
  file_source("csv", path, existing_files(path, csv_pattern), options = `names<-`(options, names))
}

open_csv <- function(source) {
  need_packages(c("DBI", "duckdb", "arrow"), "CSV files")
  folder <- tempfile("sgd")
  dir.create(folder)
  con <- DBI::dbConnect(duckdb::duckdb(
    config = list(
      autoinstall_known_extensions = "false",
      memory_limit = "1GB",
      threads = as.character(thread_count(source$control)),
      temp_directory = file.path(folder, "overflow")
    )
  ))
  close <- function() {
    DBI::dbDisconnect(con, shutdown = TRUE)
    unlink(folder, recursive = TRUE)
  }
  on.exit(close())
  options <- csv_options(source$options)
  layouts <- csv_layouts(con, source$files, options, source$wanted)
  partitions <- folder_columns(source$folders, source$texts)
  own_names <- unique(unlist(lapply(layouts, `[[`, "names")))
  csv <- list(
    con = con,
    files = source$files,
    layouts = layouts,
    options = options,
    texts = source$texts,
    parts = file.path(folder, paste0(seq_along(layouts), ".parquet")),
    control = source$control
  )
  rows <- NA
  read <- function(columns, add) {
    readings <- settled_readings(csv, intersect(columns, own_names))
    rows <<- ask_parts(csv, "count(*)")[[1]]
    read_parts(csv, readings, partitions[setdiff(columns, own_names)], add)
  }
  on.exit()
  list(
    names = union(own_names, names(partitions)),
    rows = function() rows,
    read = read,
    close = close
  )
}

# Fields are read as text, so the options that concern values are applied here. The rest are the
# `reader`'s.
csv_options <- function(options) {
  synonyms <- c(
    sep = "delim",
    null = "nullstr",
    column_names = "names",
    column_types = "types",
    dtypes = "types",
    date_format = "dateformat",
    timestamp_format = "timestampformat"
  )
  renamed <- names(options) %in% names(synonyms)
  names(options)[renamed] <- synonyms[names(options)[renamed]]
  columns <- options[["columns"]]
  own <- list(
    delim = NULL,
    skip = NULL,
    header = TRUE,
    names = names(columns),
    types = columns,
    columns = NULL,
    all_varchar = FALSE,
    nullstr = "NA",
    decimal_separator = NULL,
    thousands = NULL,
    dateformat = NULL,
    timestampformat = NULL
  )
  is_own <- names(options) %in% names(own)
  own[names(options)[is_own]] <- options[is_own]
  check_flag(own$header, "header")
  check_flag(own$all_varchar, "all_varchar")
  if (!is.null(own$skip) && !(is_number(own$skip) && own$skip >= 0)) {
    refuse_argument("skip", "a number of lines", own$skip)
  }
  for (name in c("decimal_separator", "thousands", "dateformat", "timestampformat")) {
    if (!is.null(own[[name]]) && !is_string(own[[name]])) {
      refuse_argument(name, "a string", own[[name]])
    }
  }
  own$nullstr <- as.character(own$nullstr)
  own$reader <- list(quote = "\"", escape = "\"", comment = "")
  own$reader[names(options)[!is_own]] <- options[!is_own]
  own
}

# Parses the files by a `plan` from csv_plan().
parse_files <- function(csv, plan) {
  sizes <- file.size(csv$files) / 2^20
  progress <- if (csv$control$progress) new_progress(ceiling(sum(sizes)), unit = "MB of CSV")
  on.exit(if (!is.null(progress)) progress$clear())
  for (i in seq_along(csv$files)) {
    show <- function(percent) progress$show(0, sum(sizes[seq_len(i - 1)], sizes[i] * percent / 100))
    before <- options(duckdb.progress_display = if (is.null(progress)) FALSE else show)
    tryCatch(reading(parse_file(csv, i, plan), quoted(csv$files[i])), finally = options(before))
  }
}

# DuckDB reads a strict file on all threads. One with mixed line ends, lines of spaces or rows of
# other lengths is read again leniently, and its rows are checked here.
parse_file <- function(csv, i, plan) {
  layout <- csv$layouts[[i]]
  check_has_columns(layout$names, plan$name, c("The file ", quoted(csv$files[i])))
  path <- csv$files[i]
  if (grepl("[.]gz$", path, ignore.case = TRUE)) {
    path <- paste0(csv$parts[i], ".csv")
    on.exit(unlink(path))
    decompress(csv$files[i], path)
  }
  parse <- function(lenient) {
    copy_to_parquet(csv$con, parsing_query(csv, path, layout, plan, lenient), csv$parts[i])
  }
  failure <- tryCatch(is.null(parse(FALSE)), error = identity)
  if (isFALSE(failure)) {
    return()
  }
  if (!grepl("CSV", conditionMessage(failure), fixed = TRUE)) {
    stop(failure)
  }
  parse(TRUE)
  flaw <- first_in_parts(
    replace(csv, c("files", "parts"), list(csv$files[i], csv$parts[i])),
    "flaw"
  )
  if (!is.null(flaw)) {
    abort(
      "source",
      c("Row ", counted(flaw$row), " of ", quoted(flaw$file), " does not have the "),
      c(length(layout$names), " fields of its header: ", quoted(substr(flaw$text, 1, 200)), ". "),
      "Look there for a note, a row that was cut short, or a stray separator or quotation mark. ",
      "If a backslash guards quotation marks, give `data_csv()` its `escape`."
    )
  }
}

# DuckDB would take an archive that is cut short for a shorter table, and read it on one thread.
decompress <- function(from, to) {
  input <- arrow::CompressedInputStream$create(arrow::ReadableFile$create(from), "gzip")
  on.exit(input$close())
  output <- arrow::FileOutputStream$create(to)
  on.exit(output$close(), add = TRUE)
  repeat {
    bytes <- input$Read(2^23)
    if (bytes$size == 0) {
      break
    }
    output$write(bytes)
    bytes <- NULL
    collect_arrow_garbage()
  }
}

# Column `j` of the plan becomes the numbers `vj` and the words `wj`. Blank rows are left out, and
# so is the header, which comes again where files were joined.
parsing_query <- function(csv, path, layout, plan, lenient) {
  width <- length(layout$names) + lenient
  j <- seq_len(nrow(plan))
  fields <- sprintf("c%d", match(plan$name, layout$names))
  numbers <- vapply(j, function(j) number_sql(csv, fields[j], layout, plan[j, ]), "")
  missing <- sql_list(csv$con, union("", csv$options$nullstr), c("(", ")"))
  stages <- list(
    c("*", sprintf("%s AS v%d", numbers, j)),
    c(
      paste(if (lenient) flaw_sql(csv, layout) else "NULL::VARCHAR", "AS flaw"),
      sprintf("v%1$d, CASE WHEN v%1$d IS NULL THEN %2$s END AS t%1$d", j, word_sql(fields))
    ),
    c("flaw", sprintf("v%1$d, CASE WHEN t%1$d NOT IN %2$s THEN t%1$d END AS w%1$d", j, missing))
  )
  rows <- sprintf(
    "FROM %s WHERE CASE WHEN c1 >= '!' THEN true ELSE trim(concat(%s), ' ' || chr(9)) <> '' END",
    fields_table(csv$con, path, layout, csv$options, width, lenient),
    toString(paste0("c", seq_len(width)))
  )
  if (length(layout$heading) > 0) {
    heading <- DBI::dbQuoteString(csv$con, layout$heading)
    differs <- sprintf("c%s IS DISTINCT FROM %s", names(layout$heading), heading)
    rows <- paste0(rows, " AND (", paste(differs, collapse = " OR "), ")")
  }
  Reduce(
    function(inner, stage) sprintf("SELECT %s FROM (%s)", toString(stage), inner),
    stages,
    rows
  )
}

# The text of a row that has another length than the header. It is read with one field to spare.
flaw_sql <- function(csv, layout) {
  width <- length(layout$names)
  fields <- paste0("c", seq_len(width + 1))
  delim <- sql_value(csv$con, layout$delim)
  # A quotation mark that is never closed swallows the rows after it.
  holds_rows <- "(contains(%1$s, chr(10)) AND len(split(%1$s, %2$s)) >= %3$d)"
  flaws <- c(
    if (!isTRUE(csv$options$reader$null_padding)) sprintf("c%d IS NULL", width),
    sprintf("trim(c%d) <> ''", width + 1),
    sprintf(holds_rows, fields, delim, max(width, 2))
  )
  is_flawed <- paste(flaws, collapse = " OR ")
  sprintf("CASE WHEN %s THEN concat_ws(%s, %s) END", is_flawed, delim, toString(fields))
}

# Text without the spaces around it, in one spelling of spaces and accents. Most needs no change.
word_sql <- function(fields) {
  is_plain <- "strlen(#) = length(#) AND # >= '!' AND NOT (suffix(#, ' ') OR contains(#, chr(0)))"
  tidied <- "nfc_normalize(trim(replace(replace(#, chr(0), ''), chr(160), ' ')))"
  sql <- sprintf("CASE WHEN %s THEN # ELSE %s END", is_plain, tidied)
  vapply(fields, function(field) gsub("#", field, sql, fixed = TRUE), "")
}

parts_table <- function(csv) {
  paste0(
    "read_parquet(",
    sql_list(csv$con, literal_pattern(csv$parts)),
    ", file_row_number = true)"
  )
}

# One row of aggregates over the parsed files, as a list.
ask_parts <- function(csv, expressions) {
  selected <- toString(paste0(expressions, " AS a", seq_along(expressions)))
  unname(as.list(DBI::dbGetQuery(csv$con, paste("SELECT", selected, "FROM", parts_table(csv)))))
}

# The `file`, `row` and `text` of the first `column` that is not missing and meets `condition`.
first_in_parts <- function(csv, column, condition = "true") {
  found <- DBI::dbGetQuery(
    csv$con,
    sprintf(
      "SELECT file_index, file_row_number, %1$s FROM %2$s WHERE %1$s IS NOT NULL AND %3$s LIMIT 1",
      column,
      parts_table(csv),
      condition
    )
  )
  if (nrow(found) > 0) {
    list(file = csv$files[found[[1]] + 1], row = found[[2]] + 1, text = found[[3]])
  }
}

# A reading has the `stored` column of the parts, or the `sql` that gives one, and how to `convert`.
read_parts <- function(csv, readings, partitions, add) {
  read <- function(file, readings) {
    stored <- vapply(readings, `[[`, "", "stored")
    on.exit(unlink(file))
    read_parquet_columns(file, stored, function(pieces) {
      some <- readings[match(names(pieces), stored)]
      add(Map(function(reading, values) reading$convert(values), some, pieces))
    })
  }
  is_derived <- vapply(readings, function(reading) !is.null(reading$sql), NA)
  if (any(is_derived)) {
    selected <- vapply(readings[is_derived], function(r) paste(r$sql, "AS", r$stored), "")
    derived <- paste0(csv$parts[1], "-derived")
    copy_to_parquet(csv$con, paste("SELECT", toString(selected), "FROM", parts_table(csv)), derived)
    read(derived, readings[is_derived])
  }
  for (i in seq_along(csv$parts)) {
    add_folder_values(partitions, i, read(csv$parts[i], readings[!is_derived]), add)
  }
}
