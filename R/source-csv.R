# CSV files. DuckDB parses each once, into a temporary Parquet file that holds every column both as
# values and as the words that are none. All the rows then settle the column's type.

typed_rows <- 20000

#' @rdname sgd_source
#' @export
data_csv <- function(path, ...) {
  options <- list(...)
  names <- names(options) %||% character(length(options))
  for (i in seq_along(options)) {
    if (
      !grepl("^[A-Za-z_]+$", names[i]) ||
        !is.atomic(options[[i]]) ||
        anyNA(options[[i]]) ||
        length(options[[i]]) == 0
    ) {
      abort(
        "argument",
        "Each of `...` must be an option of DuckDB's reader, by name, such as `delim = \"|\"`."
      )
    }
  }
  new_source(
    "csv",
    listed(quoted(path), 3),
    files = existing_files(path, csv_pattern),
    options = options
  )
}

open_csv <- function(source) {
  need_packages(c("DBI", "duckdb", "arrow"), "CSV files")
  settings <- list(
    autoinstall_known_extensions = "false",
    memory_limit = "1GB",
    temp_directory = tempfile()
  )
  con <- DBI::dbConnect(duckdb::duckdb(config = settings))
  close <- function() DBI::dbDisconnect(con, shutdown = TRUE)
  on.exit(close())
  layouts <- lapply(source$files, csv_layout, con, source$options)
  read <- function(columns, add) {
    for (layout in layouts) {
      reading(read_csv_columns(con, layout, columns, add), quoted(layout$file))
    }
  }
  on.exit()
  list(
    names = unique(unlist(lapply(layouts, function(layout) names(layout$types)))),
    read = read,
    close = close
  )
}

# A call of one of DuckDB's functions on a file.
csv_call <- function(con, name, file, options) {
  literal <- function(value) {
    items <- if (is.logical(value)) {
      tolower(value)
    } else {
      as.character(DBI::dbQuoteLiteral(con, unname(value)))
    }
    if (!is.null(names(value))) {
      paste0("{", toString(paste0(DBI::dbQuoteString(con, names(value)), ": ", items)), "}")
    } else if (length(value) > 1) {
      paste0("[", toString(items), "]")
    } else {
      items
    }
  }
  # DuckDB takes a path as a pattern.
  path <- literal(gsub("([*?[])", "[\\1]", file))
  paste0(
    name,
    "(",
    toString(c(path, paste0(names(options), " = ", vapply(options, literal, "")))),
    ")"
  )
}

csv_layout <- function(file, con, options) {
  defaults <- list(header = TRUE, nullstr = c("", "NA"), quote = "\"", escape = "\"", comment = "")
  options <- c(options, defaults[setdiff(names(defaults), names(options))])
  found <- reading(
    DBI::dbGetQuery(con, paste("FROM", csv_call(con, "sniff_csv", file, options))),
    quoted(file)
  )
  columns <- found$Columns[[1]]
  as_text <- replace_fields(
    options[names(options) != "types"],
    delim = found$Delimiter,
    skip = as.integer(found$SkipRows),
    all_varchar = TRUE,
    hive_partitioning = FALSE
  )
  as_text$sep <- NULL
  list(
    file = file,
    table = csv_call(con, "read_csv", file, as_text),
    types = `names<-`(columns$type, columns$name),
    formats = c(DATE = found$DateFormat, TIMESTAMP = found$TimestampFormat),
    options = options,
    semicolons = found$Delimiter == ";"
  )
}

# One row of aggregates, as a list.
aggregates <- function(con, expressions, table) {
  as.list(DBI::dbGetQuery(
    con,
    paste("SELECT", toString(paste0(expressions, " AS a", seq_along(expressions))), "FROM", table)
  ))
}

# For each column, the SQL of its values, and whether its first rows make it text.
csv_values <- function(con, layout, columns) {
  fields <- paste0("nullif(trim(", DBI::dbQuoteIdentifier(con, columns), "), '')")
  first_rows <- paste0("(FROM ", layout$table, " LIMIT ", typed_rows, ")")
  mark <- layout$options$decimal_separator
  if (is.null(mark) && layout$semicolons) {
    commas <- sprintf(
      "bool_or(regexp_full_match(%s, ' *[-+]?[0-9.]*,[0-9]+([eE][-+]?[0-9]+)? *'))",
      fields
    )
    mark <- if (any(unlist(aggregates(con, commas, first_rows)), na.rm = TRUE)) "," else "either"
  }
  # Beside decimal commas, a point would be a mark of thousands.
  pattern <- switch(
    mark %||% ".",
    "," = "translate(%s, ',.', '.x')",
    either = "replace(%s, ',', '.')",
    "%s"
  )
  values <- paste0("TRY_CAST(", sprintf(pattern, fields), " AS DOUBLE)")
  types <- unname(layout$types[columns])
  for (j in grep("^(DATE|TIMESTAMP)", types)) {
    format <- layout$formats[types[j]]
    parsed <- if (is.na(format)) {
      fields[j]
    } else {
      paste0("try_strptime(", fields[j], ", ", DBI::dbQuoteString(con, format), ")")
    }
    values[j] <- paste0("TRY_CAST(", parsed, " AS ", types[j], ")")
  }
  words <- unlist(aggregates(
    con,
    sprintf("count(%s) < 0.95 * count(%s)", values, fields),
    first_rows
  ))
  is_text <- columns %in% names(layout$options$types) & types == "VARCHAR"
  list(fields = fields, values = ifelse(is_text, "NULL::DOUBLE", values), wordy = words | is_text)
}

read_csv_columns <- function(con, layout, columns, add) {
  absent <- setdiff(columns, names(layout$types))
  if (length(absent) > 0) {
    abort(
      "source",
      "The file ",
      quoted(layout$file),
      " has no column ",
      listed(backticked(absent)),
      "."
    )
  }
  plan <- csv_values(con, layout, columns)
  numbers <- seq_along(columns)
  words <- ifelse(
    plan$wordy,
    plan$fields,
    sprintf("CASE WHEN %s IS NULL THEN %s END", plan$values, plan$fields)
  )
  parsed <- tempfile(fileext = ".parquet")
  on.exit(unlink(parsed))
  path <- DBI::dbQuoteString(con, parsed)
  selected <- toString(c(paste0(plan$values, " AS v", numbers), paste0(words, " AS w", numbers)))
  DBI::dbExecute(
    con,
    paste0(
      "COPY (SELECT ",
      selected,
      " FROM ",
      layout$table,
      ") TO ",
      path,
      " (FORMAT parquet, COMPRESSION uncompressed)"
    )
  )
  table <- paste0("read_parquet(", path, ", file_row_number = true)")
  readings <- lapply(numbers, function(j) {
    csv_reading(con, table, j, columns[j], plan$wordy[j], layout)
  })
  stored <- vapply(readings, `[[`, "", "stored")
  read_parquet_columns(parsed, stored, function(name, values) {
    j <- match(name, stored)
    add(columns[j], readings[[j]]$convert(values))
  })
}

# Which of column `j`'s two forms to read, and how to convert it, as read.csv() would type it.
csv_reading <- function(con, table, j, name, wordy, layout) {
  ask <- function(...) aggregates(con, gsub("#", j, c(...), fixed = TRUE), table)
  counts <- unlist(ask("count(v#)", "count(w#) FILTER (v# IS NULL)"))
  if (counts[2] == 0) {
    type <- layout$types[[name]]
    if (type == "DATE" || type == "TIMESTAMP") {
      check_date_order(ask("max(day(v#))")[[1]], type, name, layout)
    }
    whole <- !grepl("^(DATE|TIMESTAMP)", type) &&
      isTRUE(ask("bool_and(v# = trunc(v#) AND abs(v#) < 2147483647)")[[1]])
    return(list(stored = paste0("v", j), convert = if (whole) as.integer else identity))
  }
  # Codes such as 1, 2 and 3+ are text. A stray word among numbers is not.
  are_codes <- function() {
    counts[2] >= 0.05 * sum(counts) && ask("approx_count_distinct(v#)")[[1]] <= 30
  }
  if (counts[1] > 0 && !(wordy && (counts[1] < counts[2] || are_codes()))) {
    first <- ask(
      "arg_min(w#, file_row_number) FILTER (v# IS NULL AND w# IS NOT NULL)",
      "min(file_row_number) FILTER (v# IS NULL AND w# IS NOT NULL) + 1"
    )
    abort(
      "source",
      "Column ",
      backticked(name),
      " of ",
      quoted(layout$file),
      " holds ",
      if (grepl("^(DATE|TIMESTAMP)", layout$types[[name]])) "dates" else "numbers",
      ", but has ",
      quoted(first[[1]]),
      " in row ",
      counted(first[[2]]),
      ". Say what that is in `data_csv()`: missing, by `nullstr`; ",
      "a number, by `decimal_separator`; or text, by `types`."
    )
  }
  if (!name %in% names(layout$options$types)) {
    check_is_text(ask, name, layout)
  }
  flags <- ask("bool_and(w# IN ('TRUE', 'FALSE', 'True', 'False', 'true', 'false', 'T', 'F'))")[[1]]
  list(stored = paste0("w", j), convert = if (flags) as.logical else identity)
}

# Numbers or dates in a spelling that was not read would make a factor with a level for each.
check_is_text <- function(ask, name, layout) {
  spelt <- paste(
    "'[-+(]?\\p{Sc}? ?[0-9][0-9.,''\\p{Zs}]*[%)]?",
    "[0-9]{1,2}[ -][A-Za-z]{3,9}[ -][0-9]{2,4}",
    "[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4}'",
    sep = "|"
  )
  found <- ask(
    "approx_count_distinct(w#)",
    paste0("avg(regexp_full_match(w#, ", spelt, ")::INTEGER)"),
    "first(w#) FILTER (v# IS NULL AND w# IS NOT NULL)"
  )
  if (found[[1]] > 30 && found[[2]] > 0.9) {
    abort(
      "source",
      "Column ",
      backticked(name),
      " of ",
      quoted(layout$file),
      " has values like ",
      quoted(found[[3]]),
      ", which were not read as numbers or dates. Remove units and marks of thousands, ",
      "or give `data_csv()` its `decimal_separator` or `dateformat`, ",
      "or its `types` to keep them as text."
    )
  }
}

check_date_order <- function(last_day, type, name, layout) {
  option <- paste0(tolower(type), "format")
  format <- layout$formats[[type]]
  if (
    is.null(layout$options[[option]]) &&
      !is.na(format) &&
      !startsWith(format, "%Y") &&
      isTRUE(last_day <= 12)
  ) {
    abort(
      "source",
      "The dates in column ",
      backticked(name),
      " of ",
      quoted(layout$file),
      " could have the day or the month first. Give `data_csv(path, ",
      option,
      " = )`."
    )
  }
}
