# A Dataset of local Parquet files, read a row group at a time. arrow's scanner reads ahead of R
# with no limit, and would come to hold most of the rows.

# The `dataset`, the expressions of the `selected` columns and of the `filter`, and the fields that
# they use: those `stored` in the files, and the `constant` ones that folders give. NULL for any
# other object, and for a query that does more than select, compute and filter rows.
row_group_plan <- function(object, columns) {
  is_query <- inherits(object, "arrow_dplyr_query")
  dataset <- if (is_query) object$.data else object
  if (!is_parquet_dataset(dataset) || !inherits(dataset$filesystem, "LocalFileSystem")) {
    return(NULL)
  }
  plain <- c(".data", "selected_columns", "filtered_rows", "group_by_vars", "drop_empty_groups")
  if (is_query && any(lengths(unclass(object)[setdiff(names(unclass(object)), plain)]) > 0)) {
    return(NULL)
  }
  selected <- if (is_query) {
    object$selected_columns[columns]
  } else {
    sapply(columns, arrow::Expression$field_ref, simplify = FALSE)
  }
  filter <- if (is_query && !isTRUE(object$filtered_rows)) object$filtered_rows
  fields <- fields_in(c(selected, filter))
  stored <- unique(lapply(dataset$files, function(file) {
    intersect(fields, parquet_outline(file)$names)
  }))
  is_flat <- function(name) isTRUE(dataset$schema[[name]]$type$num_fields == 0)
  if (length(stored) == 1 && length(stored[[1]]) > 0 && all(vapply(fields, is_flat, NA))) {
    list(
      dataset = dataset,
      selected = selected,
      filter = filter,
      stored = stored[[1]],
      constant = setdiff(fields, stored[[1]])
    )
  }
}

fields_in <- function(expressions) {
  unique(unlist(lapply(expressions, function(x) x$field_names_in_expression())))
}

read_row_groups <- function(plan, add) {
  files <- plan$dataset$files
  constants <- file_constants(plan)
  places <- if (!is.null(constants)) match(files, constants$.file$as_vector())
  for (i in which(!is.na(places %||% files))) {
    with_parquet(files[i], function(reader) {
      stored <- column_places(reader, plan$stored, files[i])
      over_row_groups(reader, length(plan$selected), function(group, some) {
        part <- replace(plan, "selected", list(plan$selected[some]))
        fields <- fields_in(c(part$selected, part$filter))
        part$constant <- intersect(part$constant, fields)
        # One stored column at least must count the rows.
        used <- stored[plan$stored %in% fields]
        table <- reader$ReadRowGroup(group, if (length(used) > 0) used else stored[1])
        add_row_group(table, part, constants, places[i], add)
      })
    })
  }
}

# A Table with a row for each `.file` that has rows to give, so that the others are never opened.
file_constants <- function(plan) {
  if (length(plan$constant) == 0) {
    return(NULL)
  }
  prunes <- !is.null(plan$filter) && any(plan$filter$field_names_in_expression() %in% plan$constant)
  need_packages("dplyr", "a partitioned Dataset")
  query <- if (prunes) dplyr::filter(plan$dataset, !!plan$filter) else plan$dataset
  query <- dplyr::select(query, dplyr::all_of(plan$constant))
  query <- dplyr::mutate(query, .file = !!arrow::Expression$field_ref("__filename"))
  dplyr::compute(dplyr::distinct(query))
}

add_row_group <- function(table, plan, constants, place, add) {
  columns <- `names<-`(table$columns, names(table))
  for (name in plan$constant) {
    columns[[name]] <- constants[[name]]$Take(rep(place - 1L, table$num_rows))
  }
  # A Dataset may have a schema of its own.
  as_declared <- function(x, name) x$cast(plan$dataset$schema[[name]]$type)
  declared <- `names<-`(Map(as_declared, columns, names(columns)), seq_along(columns))
  table <- do.call(arrow::Table$create, declared)$RenameColumns(names(columns))
  scanner <- arrow::Scanner$create(table, plan$selected, plan$filter %||% TRUE)
  add_arrow_columns(scanner$ToTable(), names(plan$selected), add)
}
