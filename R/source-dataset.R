# A Dataset of files, read a part of a file at a time. Over many files, arrow's scanner reads ahead
# of R with no limit, and would come to hold most of the rows.

# The `dataset`, the expressions of the `selected` columns and of the `filter`, and the fields that
# they use: those `stored` in the files, and the `constant` ones that folders give. NULL for any
# other object, and for a query that does more than select, compute and filter rows.
file_plan <- function(object, columns) {
  is_query <- inherits(object, "arrow_dplyr_query")
  dataset <- if (is_query) object$.data else object
  if (!inherits(dataset, "FileSystemDataset")) {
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
    intersect(fields, names(one_file(dataset, file)$Inspect()))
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

# The factory of a Dataset of that file alone.
one_file <- function(dataset, file) {
  arrow::FileSystemDatasetFactory$create(dataset$filesystem, paths = file, format = dataset$format)
}

read_by_file <- function(plan, add) {
  files <- plan$dataset$files
  constants <- file_constants(plan)
  places <- if (!is.null(constants)) match(files, constants$.file$as_vector())
  read_parts <- if (is_parquet_dataset(plan$dataset)) read_row_groups else read_batches
  for (i in which(!is.na(places %||% files))) {
    read_parts(files[i], plan, function(table, plan) {
      add_part(table, plan, constants, places[i], add)
    })
  }
}

# Gives `take` each Table of stored columns, and the plan of the selected ones that it serves.
read_row_groups <- function(file, plan, take) {
  with_parquet(file, filesystem = plan$dataset$filesystem, function(reader) {
    stored <- column_places(reader, plan$stored, file)
    # A Dataset may have a schema of its own.
    declared <- plan$dataset$schema[plan$stored]
    is_as_declared <- declared$Equals(reader$GetSchema()[plan$stored])
    over_row_groups(reader, length(plan$selected), function(group, some) {
      plan$selected <- plan$selected[some]
      fields <- fields_in(c(plan$selected, plan$filter))
      plan$constant <- intersect(plan$constant, fields)
      # One stored column at least must count the rows.
      used <- stored[plan$stored %in% fields]
      table <- reader$ReadRowGroup(group, if (length(used) > 0) used else stored[1])
      take(if (is_as_declared) table else table$cast(declared[names(table)]), plan)
    })
  })
}

read_batches <- function(file, plan, take) {
  dataset <- one_file(plan$dataset, file)$Finish(plan$dataset$schema)
  # Threads would decode Feather files far ahead of R. Text is read ahead without them.
  is_feather <- inherits(dataset$format, "IpcFileFormat")
  scanner <- arrow::Scanner$create(dataset, plan$stored, use_threads = !is_feather)
  over_batches(scanner$ToRecordBatchReader(), function(table) take(table, plan))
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

add_part <- function(table, plan, constants, place, add) {
  for (name in plan$constant) {
    table[[name]] <- constants[[name]]$Take(rep(place - 1L, table$num_rows))
  }
  scanner <- arrow::Scanner$create(table, plan$selected, plan$filter %||% TRUE)
  add_arrow_columns(scanner$ToTable(), names(plan$selected), add)
}
