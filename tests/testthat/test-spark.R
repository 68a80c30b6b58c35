# Real Spark, with two worker processes. tools/with-spark.sh switches this on.
skip_if_not(Sys.getenv("IMPLICITSGD_TEST_SPARK") == "true", "Spark is not switched on")

withr::local_dir(withr::local_tempdir())
# The workers of this kind of cluster cannot tell the version themselves.
withr::local_envvar(SPARK_SCALA_VERSION = "2.12", SPARK_LOCAL_IP = "127.0.0.1")
sc <- loopback_spark("local-cluster[2,1,1024]")
withr::defer(sparklyr::spark_disconnect(sc))

as_spark <- function(table, name, parts = 3) {
  folder <- file.path(getwd(), name)
  dir.create(folder)
  chunks <- c(chunks_of(table, ceiling(nrow(table) / parts)), list(table[0, ]))
  for (k in seq_along(chunks)) {
    arrow::write_parquet(chunks[[k]], file.path(folder, paste0(k, ".parquet")))
  }
  reader <- sparklyr::invoke(sparklyr::spark_session(sc), "read")
  sparklyr::sdf_register(sparklyr::invoke(reader, "parquet", folder), name)
}

views <- function() sort(dplyr::src_tbls(sc))

rows <- spark_like_data(150000)
rows$g[c(11, 140000, 140001)] <- "é\n'); DROP TABLE rows; --${x}"
rows[20:22, c("g", "x")] <- list("dropped", c(NA, NaN, NA))
rows$g[30] <- NA
rows$big <- bit64::as.integer64(rows$id) + bit64::as.integer64("9007199254740992")
rows$time <- as.POSIXct("2021-03-01", tz = "UTC") + round(1e6 * rows$w, 3)
names(rows)[names(rows) == "u"] <- "u (per cent)"
table <- as_spark(rows, "rows")

test_that("a table is fitted on two workers as glm() fits it, and the session is left alone", {
  sparklyr::tbl_cache(sc, "rows")
  before <- list(views(), search(), options("sparklyr.arrow"))
  formula <- y ~ x * flag + g + log(`u (per cent)`) + day + time + factor(k)
  set.seed(1)
  seed <- .Random.seed
  fit <- sgd(formula, dplyr::tbl(sc, "rows"), "binomial", weights = k)
  reference <- glm(formula, binomial, rows, weights = k)
  expect_like_glm(fit, reference, promised = TRUE)
  expect_equal(AIC(fit), AIC(reference))
  expect_equal(vcov(fit, "robust"), sandwich::sandwich(reference), tolerance = 0.005)
  expected <- sandwich::vcovCL(reference, rows$id[-reference$na.action])
  expect_equal(vcov(fit, cluster = ~big), expected, tolerance = 0.005)

  expect_identical(list(views(), search(), options("sparklyr.arrow")), before)
  expect_identical(.Random.seed, seed)
  catalog <- sparklyr::invoke(sparklyr::spark_session(sc), "catalog")
  expect_true(sparklyr::invoke(catalog, "isCached", "rows"))
  tracker <- sparklyr::invoke(sparklyr::spark_context(sc), "statusTracker")
  expect_length(sparklyr::invoke(tracker, "getExecutorInfos"), 3) # with the driver

  expect_length(grepRaw("spark_connection", serialize(fit, NULL), fixed = TRUE), 0)
  saved <- in_fresh_process(
    function(fit, new) {
      library(implicitsgd)
      list(predict(fit, new), tryCatch(vcov(fit, "robust"), sgd_error_changed = conditionMessage))
    },
    fit,
    rows[1:3, ]
  )
  expect_equal(saved[[1]], predict(reference, rows[1:3, ]), tolerance = 1e-3)
  expect_match(saved[[2]], "Connect again")
})

test_that("a query with decimals and learnt terms is fitted in few passes", {
  query <- dplyr::mutate(table, price = dplyr::sql("CAST(k / 4 AS DECIMAL(9, 2))"))
  rows$price <- rows$k / 4
  formula <- count ~ poly(w, 2) + price + splines::ns(x, 3)
  fit <- sgd(formula, query, "poisson")
  expect_like_glm(fit, glm(formula, poisson, rows), promised = TRUE)
  expect_lte(fit$passes, 3)
})

test_that("a query of many small partitions is fitted, with its progress", {
  sql <- "SELECT CAST(id AS DOUBLE) AS x, sin(id) + id / 100 AS y FROM range(0, 900, 1, 9)"
  query <- sparklyr::sdf_register(sparklyr::invoke(sparklyr::spark_session(sc), "sql", sql))
  at_once <- new_progress
  local_settings(new_progress = function(rows, ...) at_once(rows, 0, ...))
  control <- sgd_control(progress = TRUE)
  shown <- capture.output(fit <- sgd(y ~ x, query, control = control), type = "message")
  x <- 0:899
  expect_equal(coef(fit), coef(lm(sin(x) + x / 100 ~ x)))
  expect_match(shown, "Pass 1: [0-9]+% of 900 rows", all = FALSE)
})

test_that("predictions are a Spark table, with every column as it was", {
  small <- rows[c(1:40, 149990:150000), ]
  small$g[small$g %in% "dropped"] <- "b"
  fit <- sgd(amount ~ poly(w, 2) + g + x + offset(k / 9), rows)
  predicted <- predict(fit, as_spark(small, "small"), se.fit = TRUE)
  expect_s3_class(predicted, "tbl_spark")
  found <- withr::with_options(list(sparklyr.arrow = TRUE), dplyr::collect(predicted))
  found <- as.data.frame(found)[match(small$w, found$w), ]
  expected <- predict(fit, small, se.fit = TRUE)
  expect_equal(found[c("fit", "se.fit")], expected[1:2], ignore_attr = TRUE)
  expect_equal(found[names(small)], small, ignore_attr = TRUE, tolerance = 1e-15)
  expect_refusal(predict(fit, dplyr::mutate(table, g = "new")), "never saw", "sgd_error_level")
})

test_that("failures reach the user in their own words, and leave no view", {
  before <- views()
  family <- poisson()
  family$variance <- function(mu) if (Sys.getpid() == driver) mu else stop("100% my own words")
  environment(family$variance) <- list2env(list(driver = Sys.getpid()), parent = baseenv())
  expect_refusal(sgd(count ~ w, table, family), "100% my own words", "sgd_error_worker")
  random <- dplyr::mutate(
    table,
    noise = dplyr::sql("CAST(reflect('java.lang.Math', 'random') AS DOUBLE)")
  )
  expect_refusal(sgd(y ~ noise, random), "have changed", "sgd_error_changed")
  expect_refusal(sgd(y ~ x, dplyr::filter(table, k > 9)), "is empty")
  expect_refusal(sgd(y ~ a, dplyr::mutate(table, a = dplyr::sql("array(k)"))), "`a` must hold")
  expect_refusal(sgd(y ~ factor(w), table), "more than 20,000", "sgd_error_size")
  expect_identical(views(), before)
})

test_that("a worker that can't load arrow says so", {
  library <- withr::local_tempdir()
  dir.create(file.path(library, "arrow"))
  writeLines(c("Package: arrow", "Version: 1.0"), file.path(library, "arrow", "DESCRIPTION"))
  local_settings(worker_variables = list(R_LIBS = library))
  expect_refusal(sgd(y ~ x, table), "can't load the R package arrow", "sgd_error_worker")
})
