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
