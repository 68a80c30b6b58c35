test_that("SQLite and DuckDB give the table's fit, and are left as they were", {
  for (package in c("RSQLite", "duckdb", "dbplyr")) {
    skip_if_not_installed(package)
  }
  table <- transform(mixed_table(300), g = as.character(g))
  names(table)[1] <- "x\"; drop table t; --"
  formula <- count ~ `x"; drop table t; --` + g
  expected <- sgd(formula, table, "poisson")
  for (driver in list(RSQLite::SQLite(), duckdb::duckdb())) {
    con <- DBI::dbConnect(driver)
    DBI::dbWriteTable(con, "t", table)
    fit <- sgd(formula, data_query(con, "SELECT * FROM t ORDER BY count;"), "poisson")
    expect_same_fit(fit, expected)
    expect_equal(vcov(fit, cluster = ~id), vcov(expected, cluster = ~id))
    expect_same_fit(sgd(formula, dplyr::tbl(con, "t"), "poisson"), expected)
    expect_refusal(sgd(count ~ absent, data_query(con, "SELECT * FROM t")), "`absent`")
    expect_refusal(sgd(count ~ g, data_query(con, "SELECT * FROM nowhere")), "nowhere")
    expect_identical(expect_silent(DBI::dbListTables(con)), "t")
    DBI::dbDisconnect(con)
    expect_refusal(residuals(fit), "closed")
  }
})

test_that("a word in a numeric column of SQLite is an error", {
  skip_if_not_installed("RSQLite")
  con <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  DBI::dbWriteTable(con, "t", mtcars)
  DBI::dbExecute(con, "UPDATE t SET wt = 'heavy' WHERE rowid = 20")
  expect_refusal(sgd(mpg ~ wt, data_query(con, "SELECT * FROM t")), "`wt`: mixed type")
})
