#' Data in files, databases and streams
#'
#' The `data` of [sgd()] and the `newdata` of [predict.sgd_fit()] may be
#'
#' * paths of CSV files (gzipped too) or Parquet files, or of a folder that holds them;
#' * an arrow `Table`, `Dataset` or `RecordBatchReader`, a dplyr query on one, or a dbplyr table;
#' * the result of `data_csv()`, `data_query()` or `data_chunks()`;
#' * a sparklyr `tbl_spark`, which is [fitted where it lies][sgd_spark].
#'
#' Every model and method takes all but the last, and gives the answer that it gives for the same
#' rows in a data frame. The source is read once. The columns that the formula uses go to temporary
#' files under [tempdir()], at 8 bytes a number and 4 an integer or a level, and the fit reads
#' those. They are removed when the call ends, however it ends. Folders named like `year=2020` are
#' columns of numbers, logicals, dates or text.
#'
#' The fit keeps only the source. What needs the rows later, such as [residuals()] or a robust
#' variance, reads it again, and raises `sgd_error_changed` if its rows are no longer the same.
#' [vcov()] takes them in any order, if all its variables and clusters are rowwise terms of the
#' source's columns. Anything else needs the fit's order, and so a query may need an `ORDER BY`.
#'
#' @section Terms:
#' Terms mean what they mean on the whole column. Arithmetic, comparisons, the usual elementwise
#' functions, `factor()`, `scale()`, `poly()`, `splines::ns()` and `splines::bs()` are computed a
#' chunk at a time. Any other term is computed on whole columns in memory, and refused beyond 100
#' million rows. Text becomes a factor with sorted levels, and so do factors whose levels disagree
#' between chunks.
#'
#' @section CSV files:
#' These need the packages duckdb and arrow. DuckDB's reader finds the separator and splits the
#' fields. The header may have titles above it, and may spell a variable in another letter case, or
#' with spaces where [read.csv()] would put points. Blank rows and repeated headers are skipped,
#' and `NA` and empty fields are missing. Between semicolons or tabs, numbers may have decimal
#' commas. A column's type rests on all the rows of all the files: numbers, logicals, dates, times
#' or text. In new rows, a column that the fit took as a factor is text. A stray word among numbers,
#' a row of another length, and dates whose day and month can't be told apart are errors that name
#' the place.
#'
#' @param path A character vector: the paths of files, or of a folder.
#' @param ... Options of DuckDB's `read_csv()`, by name, such as `delim = "|"`, `skip = 2`,
#'   `nullstr = c("", "n/a")`, `decimal_separator = ","`, `thousands = "."`,
#'   `dateformat = "%d/%m/%Y"`, `encoding = "latin-1"` or `types = c(zip = "VARCHAR")`.
#' @param con A DBI connection. It is left as it was found, but some drivers close a result
#'   that is still open on it.
#' @param sql A string: a query, which is sent as it is. Select only the columns that you need.
#' @param reader A function of `reset`, as in biglm. `reader(TRUE)` rewinds and returns no rows,
#'   and `reader(FALSE)` returns the next data frame, or `NULL` at the end. For a fit it need not
#'   be able to rewind. A fit that is saved holds a copy of it, with the objects that it names as
#'   `data_chunks()` found them.
#' @return A list of class `sgd_source`.
#' @examples
#' at <- 0
#' reader <- function(reset) {
#'   at <<- if (reset) 0 else at + 1
#'   if (at %in% 1:10) quakes[(at - 1) * 100 + 1:100, ]
#' }
#' sgd(stations ~ poly(mag, 2), data_chunks(reader), "poisson")
#' @examplesIf all(c("arrow", "duckdb") %in% .packages(all.available = TRUE))
#' path <- tempfile(fileext = ".csv")
#' write.csv(quakes, path, row.names = FALSE, na = "?")
#' coef(sgd(stations ~ mag, data_csv(path, nullstr = "?"), "poisson"))
#'
#' con <- DBI::dbConnect(duckdb::duckdb())
#' DBI::dbWriteTable(con, "quakes", quakes)
#' coef(sgd(stations ~ mag, data_query(con, "SELECT stations, mag FROM quakes"), "poisson"))
#' DBI::dbDisconnect(con, shutdown = TRUE)
#' @name sgd_source
NULL

# `label` names it in messages.
new_source <- function(kind, label, ...) {
  structure(list(kind = kind, label = label, ...), class = "sgd_source")
}

#' @export
print.sgd_source <- function(x, ...) {
  writeLines(paste("Source:", x$label))
  invisible(x)
}

is_source <- function(data) inherits(data, "sgd_source")

# NULL where `data` is none.
as_source <- function(data) {
  if (is_source(data)) {
    data
  } else if (is.character(data) && is.null(dim(data))) {
    path_source(data)
  } else if (
    inherits(data, c("ArrowTabular", "Dataset", "RecordBatchReader", "arrow_dplyr_query"))
  ) {
    new_source("arrow", "the arrow data", object = data)
  } else if (inherits(data, "tbl_spark")) {
    spark_source(data)
  } else if (inherits(data, "tbl_sql")) {
    new_source("table", "the database table", object = data)
  }
}

need_packages <- function(packages, purpose) {
  for (package in packages) {
    if (!requireNamespace(package, quietly = TRUE)) {
      abort("package", "Reading ", purpose, " needs the package ", package, ". Install it first.")
    }
  }
}

reading <- function(expr, label) {
  withCallingHandlers(expr, error = function(error) {
    if (!inherits(error, "sgd_error")) {
      # DuckDB goes on to list every setting of its reader, and where in its driver it was.
      cause <- sub(
        "\\s*\n(  file = |The search space|\\S+ Context: rapi).*",
        "",
        conditionMessage(error)
      )
      abort("source", "Can't read ", label, ": ", cause, parent = error)
    }
  })
}

# An open source has the `names` of its columns, and `read(columns, add)`, which gives `add` named
# lists of pieces of them. It may have `close()`, and `rows()` for their number once that is known.
open_source <- function(source) {
  open <- switch(
    source$kind,
    csv = open_csv,
    parquet = open_parquet,
    arrow = open_arrow,
    query = open_query,
    table = open_table,
    chunks = open_chunks,
    spark = refuse_collecting
  )
  reading(open(source), source$label)
}

# The source's columns that `choose(names)` picks, as a data frame whose columns are in files. The
# names that are `wanted` help to find the header of a CSV file, and give their spelling to it.
# Those in `texts` are known to hold labels, whatever the files spell.
read_source <- function(
  source,
  choose,
  control,
  scattered = FALSE,
  wanted = character(),
  texts = NULL
) {
  opened <- open_source(replace_fields(source, wanted = wanted, texts = texts, control = control))
  if (!is.null(opened$close)) {
    on.exit(opened$close())
  }
  columns <- choose(opened$names)
  if (length(columns) == 0) {
    abort("source", "The formula uses no column of ", with_columns(source, opened$names))
  }
  spill <- new_spill(columns, threads = thread_count(control))
  on.exit(spill$discard(), add = TRUE)
  progress <- NULL
  on.exit(if (!is.null(progress)) progress$clear(), add = TRUE)
  add <- function(pieces) {
    spill$add(pieces)
    if (control$progress) {
      progress <<- progress %||% new_progress(if (is.null(opened$rows)) NA else opened$rows())
      progress$show(0, spill$rows())
    }
  }
  reading(opened$read(columns, add), source$label)
  # structure() would spell out the row names.
  `attr<-`(spill$finish(!scattered), "all_names", opened$names)
}

with_columns <- function(source, names) {
  advice <- if (source$kind == "csv") {
    " If that is not its header, give `data_csv()` its `skip`, `delim`, `names` or `encoding`."
  }
  c(source$label, ", which has ", listed(backticked(substr(names, 1, 80)), 12), ".", advice)
}

check_has_columns <- function(names, columns, label) {
  absent <- setdiff(columns, names)
  if (length(absent) > 0) {
    abort("source", label, " has no column ", listed(backticked(absent)), ".")
  }
  for (name in intersect(columns, names[duplicated(names)])) {
    abort("source", label, " has two columns named ", backticked(name), ".")
  }
}

# Gives `add` the `columns` of one data frame of a source.
add_chunk <- function(chunk, columns, add, label) {
  check_has_columns(names(chunk), columns, label)
  add(.subset(chunk, columns))
}

is_object <- function(name, env) !is.function(get0(name, env, ifnotfound = identity))

# The names among `expressions` that are columns. Any other has to be an object of `env`.
used_columns <- function(expressions, names, env, source) {
  used <- unique(unlist(lapply(expressions, all.vars)))
  for (name in intersect(c("get", "eval"), setdiff(unlist(lapply(expressions, all.names)), used))) {
    abort(
      "formula",
      "With a source, name each column in the formula itself, not by `",
      name,
      "()`."
    )
  }
  bare <- vapply(Filter(is.symbol, expressions), as.character, "")
  unknown <- setdiff(used, names)
  unknown <- unknown[unknown %in% bare & !vapply(unknown, is_object, NA, env)]
  if (length(unknown) > 0) {
    abort(
      "formula",
      "There is no column ",
      listed(backticked(unknown)),
      " in ",
      with_columns(source, names)
    )
  }
  intersect(used, names)
}
