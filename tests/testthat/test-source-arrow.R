skip_if_not_installed("arrow")
skip_if_not_installed("dplyr")

test_that("Parquet files, Tables, Datasets and queries on them give the table's fit", {
  table <- transform(
    mixed_table(400),
    g = factor(g, rev(levels(g))),
    site = c("a b/c", "z")[1 + binary]
  )
  table$x[5] <- NA
  formula <- count ~ sqrt(x + 9) + g + site + w
  expected <- sgd(formula, table, "poisson")
  file <- withr::local_tempfile(fileext = ".parquet")
  nested <- dplyr::tibble(inner = dplyr::tibble(a = table$z, b = table$z), table)
  arrow::write_parquet(nested, file, chunk_size = 150)
  folder <- withr::local_tempdir()
  arrow::write_dataset(table, folder, partitioning = c("site", "w"))
  dataset <- arrow::open_dataset(folder)
  for (data in list(file, arrow::arrow_table(table), folder, dataset)) {
    expect_same_fit(sgd(formula, data, "poisson"), expected)
  }
  query <- dplyr::mutate(dplyr::filter(dataset, .data$id > 5), x = 2 * .data$z)
  expect_same_fit(sgd(formula, query), sgd(formula, transform(table[table$id > 5, ], x = 2 * z)))
})

test_that("predictions go to a Parquet file, with a row for each row", {
  table <- mixed_table(3e5)
  fit <- sgd(binary ~ log(x) + g, table[1:500, ], "binomial")
  table$x[c(1, 270000)] <- NA
  file <- withr::local_tempfile(fileext = ".parquet")
  predict(fit, chunked(table, 1e5), "response", se.fit = TRUE, file = file)
  expected <- lapply(predict(fit, table, "response", se.fit = TRUE)[1:2], unname)
  expect_equal(as.list(as.data.frame(arrow::read_parquet(file))), expected)
  expect_refusal(predict(fit, file, file = file), "overwritten")
  expect_refusal(predict(fit, table, file = file.path(file, "inside")), "Can't write")
})

test_that("every model writes to a file what it predicts for the data frame", {
  skip_if_not_installed("survival")
  table <- survival_table(5000)
  newdata <- transform(table, x = replace(x, c(2, 4500), NA))
  file <- withr::local_tempfile(fileext = ".parquet")
  expect_written <- function(fit, ..., width = 1) {
    predict(fit, chunked(newdata, 999), ..., file = file)
    written <- arrow::read_parquet(file)
    expect_length(written, width)
    expected <- predict(fit, newdata, ...)
    expect_equal(predict(fit, chunked(newdata, 999), ...), expected)
    expected <- if (is.list(expected)) expected[1:2] else list(expected)
    expect_equal(
      unlist(lapply(written, as.vector), use.names = FALSE),
      unlist(lapply(expected, as.vector), use.names = FALSE)
    )
    written
  }
  fit <- sgd(count ~ x + I(z - mean(z)), chunked(table, 999), "poisson")
  expect_written(fit, "terms", se.fit = TRUE, width = 4)
  predict(fit, file = file)
  expect_equal(arrow::read_parquet(file)$fit, unname(predict(fit)))
  expect_refusal(predict(fit, chunked(newdata, 999), na.action = na.omit, file = file), "drop none")
  classes <- sgd(g ~ x, table, "multinomial")
  expect_written(classes)
  expect_named(expect_written(classes, "probs", width = nlevels(table$g)), levels(table$g))
  cox <- sgd(Surv(start, stop, event) ~ x + strata(site), table, "cox")
  expect_written(cox, "risk", se.fit = TRUE, width = 2)
  expect_written(cox, "survival")
  expect_written(sgd_path(count ~ x + z, table, lambda = c(0.1, 0.01)), width = 2)
  newdata$g <- replace(as.character(newdata$g), 4600, "new")
  newdata$z[4700] <- Inf
  expect_refusal(predict(sgd(count ~ g, table), chunked(newdata, 999), file = file), "\"new\"")
  expect_refusal(predict(sgd(count ~ z, table), chunked(newdata, 999), file = file), "row 4700")
})

test_that("files with different dictionaries agree, and a broken one is named", {
  folder <- withr::local_tempdir()
  table <- mixed_table(300)
  table <- table[order(table$g, decreasing = TRUE), ]
  paths <- file.path(folder, paste0(1:3, ".parquet"))
  Map(
    function(chunk, path) arrow::write_parquet(droplevels(chunk), path),
    chunks_of(table, 100),
    paths
  )
  expect_same_fit(sgd(count ~ g, paths), sgd(count ~ g, table))
  writeBin(readBin(paths[2], "raw", 500), paths[2])
  expect_refusal(sgd(count ~ g, folder), "2.parquet")
})

test_that("folders give back the numbers, logicals, dates and labels that named them", {
  table <- transform(mixed_table(200), dose = w / 2, flag = z > 0, sex = c("F", "T")[1 + binary])
  table$day <- as.Date("2020-01-01") + c(0, 3, 40, NA)[1 + table$id %% 4]
  folder <- withr::local_tempdir()
  arrow::write_dataset(table, folder, partitioning = c("dose", "flag", "day", "sex"))
  formula <- count ~ dose + flag + day + sex
  expect_same_fit(sgd(formula, folder), sgd(formula, table))
  coded <- transform(table, dose = factor(dose))
  fit <- sgd(count ~ dose, coded)
  expect_equal(sort(unname(predict(fit, folder))), sort(unname(predict(fit))))
})

test_that("a stream of record batches is fitted once", {
  fit <- sgd(mpg ~ wt, arrow::as_record_batch_reader(arrow::arrow_table(mtcars)))
  expect_same_fit(fit, sgd(mpg ~ wt, mtcars))
  expect_refusal(residuals(fit), "needs the fitted rows again", "sgd_error_changed")
})

test_that("a Dataset gives what arrow collects from it, whatever its query and schema", {
  table <- transform(mixed_table(400), site = c("a b", NA, "z")[w], schema = z^2)
  folder <- withr::local_tempdir()
  arrow::write_dataset(table, folder, partitioning = c("site", "binary"), max_rows_per_group = 30)
  dataset <- arrow::open_dataset(folder)
  schema <- dataset$schema
  schema[["w"]] <- arrow::utf8()
  by_groups <- list(
    dataset,
    arrow::open_dataset(folder, schema = schema),
    dplyr::group_by(dplyr::filter(dataset, binary == 1, z > -1 | is.na(site)), g),
    dplyr::mutate(dplyr::rename(dataset, x = z, z = x), w = w * binary, site = toupper(site))
  )
  by_scanner <- list(
    head(dplyr::arrange(dataset, z), 200),
    dplyr::inner_join(dataset, data.frame(id = 1:20))
  )
  formula <- count ~ x + g + w + schema + addNA(site)
  for (data in c(by_groups, by_scanner)) {
    expect_same_fit(sgd(formula, data), sgd(formula, dplyr::collect(data)))
  }
  local_settings(decoded_values = 1)
  for (data in by_groups) {
    expect_same_fit(sgd(formula, data), sgd(formula, dplyr::collect(data)))
  }
  has_plan <- function(data) !is.null(file_plan(data, all.vars(formula)))
  expect_true(all(vapply(by_groups, has_plan, NA)))
  expect_refusal(sgd(formula, dplyr::filter(dataset, binary > 1)), "is empty")
})

test_that("Datasets of other formats and file systems are read file by file too", {
  table <- transform(mixed_table(400), site = c("a b", "y", "z")[w], g = as.character(g))
  formula <- count ~ x + g + w + site
  for (format in c("feather", "csv", "parquet")) {
    folder <- withr::local_tempdir()
    arrow::write_dataset(table, folder, format, partitioning = "site", max_rows_per_group = 30)
    dataset <- arrow::open_dataset(arrow::SubTreeFileSystem$create(folder), format = format)
    query <- dplyr::mutate(dplyr::filter(dataset, site != "y" | z > 0), x = x * w)
    for (values in c(1, 1e6)) {
      local_settings(decoded_values = values)
      for (data in list(dataset, query)) {
        expect_false(is.null(file_plan(data, all.vars(formula))))
        expect_same_fit(sgd(formula, data), sgd(formula, dplyr::collect(data)))
      }
    }
  }
  path <- withr::local_tempfile(lines = c("1;2", "2;3", "3;5", "4;4"))
  schema <- arrow::schema(x = arrow::float64(), y = arrow::float64())
  headless <- arrow::open_dataset(path, schema, format = "text", delimiter = ";")
  expect_equal(coef(sgd(y ~ x, headless)), coef(lm(y ~ x, dplyr::collect(headless))))
})

test_that("what arrow has decoded is freed as the files go by, however small they are", {
  path <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(data.frame(y = sin(1:2e4), x = cos(1:2e4)), path)
  local_settings(arrow_garbage_bytes = 1e5)
  pool <- arrow::default_memory_pool()
  for (data in list(rep(path, 40), arrow::open_dataset(rep(path, 40)))) {
    gc()
    held <- NULL
    note_held <- function(pieces) held <<- c(held, pool$bytes_allocated)
    open_source(as_source(data))$read(c("x", "y"), note_held)
    expect_length(held, 40)
    # All the files would take 13 MB.
    expect_lt(max(held) - held[1], 2e6)
  }
})
