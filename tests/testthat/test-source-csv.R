skip_if_not_installed("duckdb")
skip_if_not_installed("arrow")

csv_table <- function() {
  table <- mixed_table(200)
  data.frame(
    y = round(table$positive, 4),
    x = replace(round(table$x, 4), 7, NA),
    "odd \"name\"" = c("yes", "no", "two\nlines, \"quoted\"")[table$w],
    flag = table$z > 0,
    day = as.Date("2021-03-01") + table$id,
    check.names = FALSE
  )
}

saved_as <- function(write, extension = ".csv", frame = parent.frame()) {
  path <- withr::local_tempfile(
    pattern = "it's [a] file",
    fileext = extension,
    .local_envir = frame
  )
  write(path)
  path
}

test_that("a file as people save it gives the clean table's fit", {
  table <- csv_table()
  plain <- capture.output(write.csv(table, row.names = FALSE))
  writers <- list(
    function(path) write.csv(table, path, row.names = FALSE),
    function(path) write.csv2(table, path, row.names = FALSE, na = ""),
    function(path) write.table(table, path, sep = "\t", row.names = FALSE, qmethod = "double"),
    function(path) write.csv(table, path, row.names = FALSE, eol = "\r\n"),
    function(path) write.csv(table, gzfile(path), row.names = FALSE),
    function(path) {
      write.csv(replace(table, "day", format(table$day, "%d/%m/%Y")), path, row.names = FALSE)
    },
    function(path) {
      writeBin(c(as.raw(c(239, 187, 191)), charToRaw(paste(plain, collapse = "\n"))), path)
    },
    function(path) writeLines(c("Survey of 2021", "", plain[1], ",,,,", plain[-1], "", ""), path)
  )
  expected <- sgd(y ~ ., table)
  for (i in seq_along(writers)) {
    expect_same_fit(sgd(y ~ ., saved_as(writers[[i]], if (i == 5) ".csv.gz" else ".csv")), expected)
  }
})

test_that("all the rows settle a column's type", {
  late <- 1:30000 > 29000
  table <- withr::with_seed(1, data.frame(y = rnorm(30000), dose = rpois(30000, 3) + late / 2))
  table <- transform(
    table,
    assay = ifelse(late, round(y^2, 2), NA),
    note = ifelse(late, letters[1:2], NA),
    size = c("1", "2", "3+")
  )
  path <- saved_as(function(path) write.csv(table, path, row.names = FALSE, na = ""))
  for (formula in c(y ~ dose + size, y ~ assay + note)) {
    expect_same_fit(sgd(formula, path), sgd(formula, table))
  }
  table$dose[c(29500, 29600)] <- "n/a"
  write.csv(table, path, row.names = FALSE)
  expect_refusal(sgd(y ~ dose, path), "`dose`.*\"n/a\" in row 29,500")
  expect_equal(nobs(sgd(y ~ dose, data_csv(path, nullstr = c("n/a", "NA")))), 29998)
  expect_match(
    names(coef(sgd(y ~ dose, data_csv(path, types = c(dose = "VARCHAR"))))),
    "dosen/a",
    all = FALSE
  )
})

test_that("what is ambiguous or broken gets a message that names the cause", {
  fit_to <- function(...) sgd(y ~ x, saved_as(function(path) writeLines(c(...), path)))
  expect_refusal(fit_to("y,x", "1,01/02/2020", "2,03/04/2020", "4,05/04/2020"), "day or the month")
  expect_refusal(fit_to("y;x", paste0(1:50, ";1,5"), "2;1.234"), "\"1.234\" in row 51")
  expect_refusal(fit_to("y,x", sprintf("%d,\"1,%d.5\"", 1:60, 101:160)), "like \"1,101.5\"")
  expect_refusal(fit_to("y,x", paste0(1:60, ",3 Jan ", 1961:2020)), "`dateformat`")
  expect_refusal(fit_to("y,x", paste0(1:60, ",", c(".", ".", "4"))), "\".\" in row 1")
  expect_refusal(fit_to("y;x", "1;950", "2;1.200", "4;12.000"), "could mark thousands")
  expect_refusal(fit_to("y,x", paste0(1:3, ",900719925474099", 2:4)), "every digit")
  archive <- saved_as(function(path) write.csv(mixed_table(5000), gzfile(path)), ".csv.gz")
  bytes <- readBin(archive, "raw", 1e7)
  for (lost in c(3, 1000, 5000, 77777)) {
    writeBin(utils::head(bytes, -lost), archive)
    expect_refusal(sgd(x ~ z, archive), "csv.gz")
  }
  expect_refusal(fit_to("Y,X", "1,2"), "no column `y`, `x`.*`Y`")
  expect_refusal(fit_to("y,x"), "no rows")
  expect_refusal(sgd(y ~ x, file.path(tempdir(), "absent.csv")), "absent.csv")
  expect_refusal(data_csv(tempdir(), "x; y" = 1), "option")
})

test_that("a folder of files is one table, and a saved fit reads it again", {
  folder <- withr::local_tempdir()
  chunks <- chunks_of(mtcars[order(-mtcars$cyl), ], 11)
  for (i in 1:3) {
    write.csv(chunks[[i]][sample(11)], file.path(folder, paste0(i, ".csv")), row.names = FALSE)
  }
  fit <- sgd(mpg ~ wt + factor(cyl), folder)
  expected <- sgd(mpg ~ wt + factor(cyl), mtcars)
  expect_same_fit(fit, expected)
  robust <- in_fresh_process(
    function(fit) loadNamespace("implicitsgd")$vcov.sgd_fit(fit, "robust"),
    fit
  )
  expect_equal(robust, vcov(expected, "robust"))
})
