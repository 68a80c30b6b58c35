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
    function(path) write.table(table, path, sep = "\t", qmethod = "double"),
    function(path) writeLines(c("Survey,,,,", ",,,,", plain, ",,,,"), path),
    function(path) writeLines(c("", "y,the outcome", plain[1:2], "  ", plain[-(1:2)]), path),
    function(path) writeLines(paste0(plain, c("\r", rep("", length(plain) - 1))), path),
    function(path) writeLines(c(sub("\"y\",\"x\"", "Y , X", plain[1]), plain[-1]), path),
    function(path) {
      days <- paste(format(table$day, "%d"), month.abb[as.POSIXlt(table$day)$mon + 1], 2021)
      write.csv(replace(table, "day", days), path, row.names = FALSE)
    },
    function(path) writeLines(c("Survey, north, all, ages, 2021", plain), path),
    function(path) writeLines(c("Survey of 2021", "", plain[1], ",,,,", plain[-1], "", ""), path)
  )
  formula <- y ~ x + `odd "name"` + flag + poly(as.numeric(day), 2)
  expected <- sgd(formula, table)
  for (i in seq_along(writers)) {
    fit <- sgd(formula, saved_as(writers[[i]], if (i == 5) ".csv.gz" else ".csv"))
    expect_same_fit(fit, expected)
  }
  expect_equal(residuals(fit), residuals(expected))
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
    names(coef(sgd(y ~ dose, data_csv(path, types = c(DOSE = "VARCHAR"))))),
    "dosen/a",
    all = FALSE
  )
  expect_refusal(sgd(y ~ dose, data_csv(path, types = c(dos = "VARCHAR"))), "`dos`")
})

test_that("neither the order of rows nor their cut into files changes a type", {
  table <- withr::with_seed(1, data.frame(y = round(rnorm(6000), 2) + 0.001))
  table$size <- rep(c("1", "2", "3+"), each = 2000)
  table$dose <- c(rep(1:5, 1000), 1:1000 / 4)
  table$day <- as.Date("2020-01-01") + 0:5999 %/% 300
  table$wave <- rep(c(7L, 9L), each = 3000)
  expected <- sgd(y ~ ., table)
  folder <- withr::local_tempdir()
  for (part in split(transform(table, day = format(day, "%m/%d/%Y")), table$wave)) {
    inside <- file.path(folder, paste0("wave=", part$wave[1]))
    dir.create(inside)
    write.table(part[-5], file.path(inside, "part.csv"), sep = ";", row.names = FALSE)
  }
  expect_same_fit(sgd(y ~ ., folder), expected)
  lines <- c("Doses, by day", "y\tdose", paste0(1:6000, "\t", chartr(".", ",", table$dose)))
  path <- saved_as(function(path) writeLines(lines, path))
  expect_same_fit(sgd(y ~ dose, path), sgd(y ~ dose, transform(table, y = 1:6000)))
})

test_that("the reader's options say what a file does not", {
  expected <- sgd(y ~ x, data.frame(y = c(1200.5, 3, 7, 4), x = c(1, 2, 4, NA)))
  fit_to <- function(lines, ...) {
    sgd(y ~ x, data_csv(saved_as(function(path) writeLines(lines, path, useBytes = TRUE)), ...))
  }
  rows <- c("1.200,5|1", "3|2", "7|4", "4|-99")
  usual <- list(sep = "|", thousands = ".", nullstr = -99)
  for (more in list(
    list(rows, header = FALSE, names = c("y", "x")),
    list(c("a|b", "y|x", rows), skip = 1),
    list(c("y|x|caf\xe9", paste0(rows, "|1")), encoding = "latin-1")
  )) {
    expect_same_fit(do.call(fit_to, c(more, usual)), expected)
  }
  error <- expect_refusal(fit_to(c("y,x", "1,caf\xe9")), "encod")
  expect_no_match(conditionMessage(error), "sample_size")
  escaped <- fit_to(c("y,x", paste0(1:6, c(",\"5\\\" wide\"", ",1"))), escape = "\\")
  expect_named(coef(escaped), c("(Intercept)", "x5\" wide"))
})

test_that("what is ambiguous or broken gets a message that names the cause", {
  fit_to <- function(...) sgd(y ~ x, saved_as(function(path) writeLines(c(...), path)))
  expect_refusal(
    fit_to("y,x", "1,01/02/2020", "2,03/04/2020", "4,05/04/2020"),
    "the day, the month"
  )
  expect_refusal(fit_to("y;x", paste0(1:50, ";1,5"), "2;1.234"), "\"1.234\" in row 51")
  expect_refusal(fit_to("y,x", sprintf("%d,\"1,%d.5\"", 1:60, 101:160)), "like \"1,101.5\"")
  expect_refusal(fit_to("y,x", sprintf("%d,\"%d,5\"", 1:60, 1:3)), "like \"1,5\"")
  expect_refusal(fit_to("y,x", paste0(1:60, c(",\"5\\\" wide\"", ",b"))), "`escape`")
  expect_refusal(fit_to("y,x", paste0(1:60, ",3 Mai ", 1961:2020)), "`dateformat`")
  expect_refusal(fit_to("y,x", paste0(1:60, ",", c(1:5, paste0(6:60, "-")))), "\"6-\" in row 6")
  expect_refusal(fit_to("y,x,z", "1,2,3", "4,5", "6,7,8"), "Row 2 .* 3 fields.*\"4,5\"")
  expect_refusal(fit_to("y,x", paste0(1:30, ",1"), "4,5,5", "6,7"), "Row 31 .*\"4,5,5\"")
  expect_refusal(fit_to("y,x", paste0(1:3000, ",a"), "4,\"b", "5,c", "6,\"d\"", "7,e"), "Row 3,001")
  expect_refusal(fit_to("y,x", paste0(1:3000, ",a"), "4,\"b", "5,c", "7,e"), "Row 3,001")
  expect_refusal(fit_to(character()), "is empty")
  expect_refusal(fit_to("y,x", paste0(1:60, ",", c(".", ".", "4"))), "\".\" in row 1")
  expect_refusal(fit_to("y;x", "1;950", "2;1.200", "4;12.000"), "could mark thousands")
  expect_refusal(fit_to("y,x", paste0(1:3, ",900719925474099", 2:4)), "every digit")
  archive <- saved_as(function(path) write.csv(mixed_table(5000), gzfile(path)), ".csv.gz")
  bytes <- readBin(archive, "raw", 1e7)
  for (lost in c(3, 1000, 5000, 77777)) {
    writeBin(utils::head(bytes, -lost), archive)
    expect_refusal(sgd(x ~ z, archive), "csv.gz")
  }
  expect_refusal(fit_to("u,v", "1,2"), "no column `y`, `x`.*`u`")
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

test_that("a header that comes again is no row", {
  table <- data.frame(
    y = c("no", "yes", "yes", "no", "yes"),
    g = c("a", "a", "g", "g", "g"),
    x = 1:5
  )
  lines <- capture.output(write.csv(table, row.names = FALSE))
  path <- saved_as(function(path) writeLines(c(lines, lines), path))
  for (formula in c(y == "yes" ~ g, x ~ y)) {
    expect_same_fit(sgd(formula, path), sgd(formula, rbind(table, table)))
  }
})

test_that("new rows have labels where the fit had them, and may be none", {
  table <- data.frame(y = sin(1:60), size = c("01", "2", "3+"), sex = c("F", "F", "T", "M"))
  later <- table[table$size != "3+" & table$sex != "M", ]
  fit <- sgd(y ~ size + sex, table)
  path <- saved_as(function(path) write.csv(later, path, row.names = FALSE))
  expect_equal(unname(predict(fit, path)), unname(predict(fit, later)))
  expect_equal(coef(sgd_update(fit, path)), coef(lm(y ~ size + sex, rbind(table, later))))
  write.csv(later[0, ], path, row.names = FALSE)
  expect_same_fit(sgd_update(fit, path), fit)
})

test_that("UTF-16 is read if it is little-endian, and else refused by name", {
  writer <- function(encoding) {
    bytes <- iconv("\ufeffy,x\n1,2\n2,5\n3,5\n7,9\n", "UTF-8", encoding, toRaw = TRUE)[[1]]
    function(path) writeBin(bytes, path)
  }
  expected <- lm(c(1, 2, 3, 7) ~ c(2, 5, 5, 9))
  path <- saved_as(writer("UTF-16LE"))
  fit <- sgd(y ~ x, data_csv(path, encoding = "utf-16"))
  expect_equal(unname(coef(fit)), unname(coef(expected)))
  path <- saved_as(writer("UTF-16BE"))
  for (source in list(path, data_csv(path, encoding = "utf-16"))) {
    expect_refusal(sgd(y ~ x, source), "big-endian UTF-16", "sgd_error_source")
  }
})

test_that("labels that may be one, typed in two ways, are named", {
  for (other in c("bonn", "Bonn.")) {
    table <- data.frame(y = sin(1:12), town = c("Bonn", other, "Essen"))
    path <- saved_as(function(path) write.csv(table, path, row.names = FALSE))
    expect_warning(fit <- sgd(y ~ town, path), "`town`.*\"Bonn\"", class = "sgd_warning_labels")
    expect_equal(coef(fit), coef(lm(y ~ town, table)))
    expect_no_warning(sgd(y ~ town, data_csv(path, types = c(town = "VARCHAR"))))
    expect_no_warning(sgd(y ~ tolower(town), path))
  }
})
