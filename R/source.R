#' Data in files, databases and streams
#'
#' The `data` of [sgd()] and the `newdata` of [predict.sgd_fit()] may be
#'
#' * paths of CSV files (gzipped too) or Parquet files, or of a folder that holds them;
#' * an arrow `Table` or `Dataset`, a dplyr query on one, or a dbplyr table;
#' * the result of `data_csv()`, `data_query()` or `data_chunks()`.
#'
#' Every model and method takes them, and gives the answer that it gives for the same rows in a data
#' frame. The source is read once. The columns that the formula uses go to temporary files under
#' [tempdir()], at 8 bytes a number and 4 an integer or a level, and the fit reads those. They are
#' removed when the call ends, however it ends.
#'
#' The fit keeps only the source. What needs the rows later, such as [residuals()] or a robust
#' variance, reads it again, and raises `sgd_error_changed` if its rows are no longer the same.
#'
#' @section Terms:
#' Terms mean what they mean on the whole column. Arithmetic, comparisons, the usual elementwise
#' functions, `factor()`, `scale()`, `poly()`, `splines::ns()` and `splines::bs()` are computed a
#' chunk at a time. Any other term is computed on whole columns in memory, and refused beyond 100
#' million rows. Text becomes a factor with sorted levels, and so do factors whose levels disagree
#' between chunks.
#'
#' @section CSV files:
#' These need the packages duckdb and arrow. DuckDB's reader finds the separator, the lines above
#' the header and the spelling of dates. `NA` and empty fields are missing. Where semicolons
#' separate the fields, numbers may have decimal commas. A column's type rests on all its rows, and
#' a word among numbers is an error that names it.
#'
#' @param path A character vector: the paths of files, or of a folder.
#' @param ... Options of DuckDB's `read_csv()`, by name, such as `delim = "|"`, `skip = 2`,
#'   `nullstr = c("", "n/a")`, `decimal_separator = ","`, `dateformat = "%d/%m/%Y"`,
#'   `encoding = "latin-1"` or `types = c(zip = "VARCHAR")`.
#' @param con A DBI connection. It is left as it was found, but some drivers close a result
#'   that is still open on it.
#' @param sql A string: a query, which is sent as it is. Select only the columns that you need.
#' @param reader A function of `reset`, as in biglm. `reader(TRUE)` rewinds, and `reader(FALSE)`
#'   returns the next data frame, or `NULL` at the end. For a fit it need not be able to rewind.
#' @return A list of class `sgd_source`.
#' @examples
#' at <- 0
#' reader <- function(reset) {
#'   at <<- if (reset) 0 else at + 1
#'   if (at %in% 1:10) quakes[(at - 1) * 100 + 1:100, ]
#' }
#' sgd(stations ~ poly(mag, 2), data_chunks(reader), "poisson")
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
  } else if (inherits(data, c("ArrowTabular", "Dataset", "arrow_dplyr_query"))) {
    new_source("arrow", "the arrow data", object = data)
  } else if (inherits(data, "tbl_spark")) {
    abort(
      "argument",
      "A Spark table can't be fitted where it lies. ",
      "Write it to Parquet files, and give their folder."
    )
  } else if (inherits(data, "tbl_sql")) {
    new_source("table", "the database table", object = data)
  }
}

csv_pattern <- "\\.(csv|tsv|txt)(\\.gz)?$"
parquet_pattern <- "\\.(parquet|parq|pq)$"

path_source <- function(paths) {
  files <- existing_files(paths, paste0(csv_pattern, "|", parquet_pattern))
  is_parquet <- vapply(
    files,
    function(file) identical(readBin(file, "raw", 4), charToRaw("PAR1")),
    NA
  )
  is_parquet <- is_parquet | grepl(parquet_pattern, files, ignore.case = TRUE)
  if (!any(is_parquet)) {
    return(new_source("csv", listed(quoted(paths), 3), files = files, options = list()))
  }
  if (!all(is_parquet)) {
    abort(
      "source",
      "The files are of two kinds, such as ",
      listed(quoted(files[match(c(TRUE, FALSE), is_parquet)])),
      ". Give those of one."
    )
  }
  new_source("parquet", listed(quoted(paths), 3), files = files, folders = attr(files, "folders"))
}

# Absolute paths. Of a folder, those at any depth that match `pattern`, with their `folders` in it.
existing_files <- function(paths, pattern) {
  if (!is.character(paths) || length(paths) == 0 || anyNA(paths)) {
    refuse_argument("path", "the paths of files, or of a folder", paths)
  }
  found <- lapply(paths, function(path) {
    if (!file.exists(path)) {
      abort("source", "There is no file or folder ", quoted(path), ".")
    }
    if (!dir.exists(path)) {
      return(list(files = normalizePath(path), folders = "."))
    }
    inside <- list.files(path, pattern, recursive = TRUE, ignore.case = TRUE)
    # Spark and others keep unfinished files under names like these.
    inside <- inside[!grepl("(^|/)_", inside)]
    if (length(inside) == 0) {
      abort("source", "The folder ", quoted(path), " holds no CSV or Parquet file.")
    }
    list(files = file.path(normalizePath(path), inside), folders = dirname(inside))
  })
  structure(unlist(lapply(found, `[[`, "files")), folders = unlist(lapply(found, `[[`, "folders")))
}

need_packages <- function(packages, purpose) {
  for (package in packages) {
    if (!requireNamespace(package, quietly = TRUE)) {
      abort("package", "Reading ", purpose, " needs the package ", package, ". Install it first.")
    }
  }
}

reading <- function(expr, label) in_context(expr, "source", c("Can't read ", label))

# An open source has the `names` of its columns, perhaps its number of `rows`, `read(columns, add)`,
# which gives each piece of each column to `add(name, values)`, and perhaps `close()`.
open_source <- function(source) {
  open <- switch(
    source$kind,
    csv = open_csv,
    parquet = open_parquet,
    arrow = open_arrow,
    query = open_query,
    table = open_table,
    chunks = open_chunks
  )
  reading(open(source), source$label)
}

# The source's columns that `choose(names)` picks, as a data frame whose columns are in files.
read_source <- function(source, choose, control, scattered = FALSE) {
  opened <- open_source(source)
  if (!is.null(opened$close)) {
    on.exit(opened$close())
  }
  columns <- choose(opened$names)
  if (length(columns) == 0) {
    abort(
      "source",
      "The formula uses no column of ",
      source$label,
      ", which has ",
      listed(backticked(opened$names), 12),
      "."
    )
  }
  spill <- new_spill(columns)
  on.exit(spill$discard(), add = TRUE)
  progress <- if (control$progress) new_progress(opened$rows %||% NA)
  on.exit(if (!is.null(progress)) progress$clear(), add = TRUE)
  add <- function(name, values) {
    rows <- spill$add(name, values)
    if (!is.null(progress) && name == columns[1]) progress$show(0, rows)
  }
  reading(opened$read(columns, add), source$label)
  structure(spill$finish(!scattered), all_names = opened$names)
}

# Gives `add` the `columns` of one data frame of a source.
add_chunk <- function(chunk, columns, add, label) {
  absent <- setdiff(columns, names(chunk))
  if (length(absent) > 0) {
    abort("source", label, " has no column ", listed(backticked(absent)), ".")
  }
  for (name in columns) {
    add(name, chunk[[name]])
  }
}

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
  is_object <- function(name) !is.function(get0(name, env, ifnotfound = identity))
  bare <- vapply(Filter(is.symbol, expressions), as.character, "")
  unknown <- setdiff(used, names)
  unknown <- unknown[unknown %in% bare & !vapply(unknown, is_object, NA)]
  if (length(unknown) > 0) {
    abort(
      "formula",
      "There is no column ",
      listed(backticked(unknown)),
      " in ",
      source$label,
      ", which has ",
      listed(backticked(names), 12),
      ".",
      if (source$kind == "csv") {
        " If that is not its header, give the lines above it in `data_csv(path, skip = )`."
      }
    )
  }
  intersect(used, names)
}
