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

# DuckDB takes a gzip file that is cut short for a shorter table. R's own reader objects.
check_whole_archive <- function(file) {
  if (!identical(readBin(file, "raw", 2), as.raw(c(31, 139)))) {
    return()
  }
  input <- gzfile(file, "rb")
  on.exit(close(input))
  size <- 0
  refuse <- function(...) abort("source", "The file ", quoted(file), " is damaged or cut short.")
  tryCatch(warning = refuse, error = refuse, {
    while ((count <- length(readBin(input, "raw", 2^22))) > 0) {
      size <- size + count
    }
  })
  # A whole file ends with the length of its last part, in four bytes.
  whole <- file(file, "rb", raw = TRUE)
  on.exit(close(whole), add = TRUE)
  seek(whole, file.size(file) - 4)
  if (sum(as.integer(readBin(whole, "raw", 4)) * 256^(0:3)) > size) refuse()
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
  if (identical(mark, "either")) {
    pattern <- "'-?[1-9][0-9]{0,2}[.][0-9]{3}'"
    grouped <- sprintf("bool_and(%1$s SIMILAR TO %2$s) FILTER (%1$s LIKE '%%.%%')", fields, pattern)
    for (name in columns[which(unlist(aggregates(con, grouped, first_rows)))]) {
      abort(
        "source",
        "The points in column ",
        backticked(name),
        " of ",
        quoted(layout$file),
        " could mark thousands. ",
        "If they mark decimals, say so by `decimal_separator` in `data_csv()`."
      )
    }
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
  check_whole_archive(layout$file)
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
    if (!whole && type == "BIGINT" && isTRUE(ask("max(abs(v#)) >= 9007199254740992")[[1]])) {
      abort(
        "source",
        "Column ",
        backticked(name),
        " of ",
        quoted(layout$file),
        " has whole numbers too long to keep every digit. ",
        "Give its `types` in `data_csv()`: \"VARCHAR\" for identifiers, or \"DOUBLE\"."
      )
    }
    return(list(stored = paste0("v", j), convert = if (whole) as.integer else identity))
  }
  if (counts[1] > 0 && !(wordy && are_labels(ask, counts))) {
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
  # A file of women alone is not one of FALSE.
  flags <- ask(
    "bool_and(w# IN ('TRUE', 'FALSE', 'True', 'False', 'true', 'false', 'T', 'F'))",
    "bool_and(w# = 'F')"
  )
  list(stored = paste0("w", j), convert = if (flags[[1]] && !flags[[2]]) as.logical else identity)
}

# Of a column of numbers and words. Codes such as 1, 2 and 3+ are text, and so are many words with
# some numbers. A stray word, or a mark of missing values, is not.
are_labels <- function(ask, counts) {
  found <- ask(
    "approx_count_distinct(v#)",
    "approx_count_distinct(w#) FILTER (v# IS NULL)",
    "bool_and(lower(w#) IN ('.', '-', '?', 'na', 'n/a', 'null', 'missing')) FILTER (v# IS NULL)"
  )
  are_codes <- counts[2] >= 0.05 * sum(counts) && found[[1]] <= 30
  !found[[3]] && (are_codes || (counts[2] > counts[1] && found[[2]] > 3))
}

# Numbers or dates in a spelling that was not read would make a factor with a level for each.
check_is_text <- function(ask, name, layout) {
  spelt <- paste(
    "'[-+(]?\\p{Sc}? ?[0-9][0-9.,:''\\p{Zs}]*([%)]| [A-Za-z]{1,4})?",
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
