# What each kind of object holds when it is made inside a function. test-format.R opens old ones.

for (package in c("data.table", "duckdb", "Matrix", "survival")) {
  skip_if_not_installed(package)
}

# These have `rows`, which is a data.table, and `columns` in scope.
fits_of_rows <- alist(
  glm = sgd(count ~ poly(x, 2) + g + offset(z / 9), rows, poisson("sqrt"), weights = z + 3),
  subset = sgd(y ~ halved(x), rows, subset = z > least),
  in_a_list = local({
    job <- list(formula = y ~ x, data = rows, family = gaussian())
    sgd(job$formula, job$data, job$family)
  }),
  named = sgd(y ~ x, rows, method = "ai-sgd"),
  own_family = sgd(count ~ x, rows, poisson(own_link)),
  negbin = sgd(count ~ x, rows, "negbin"),
  tweedie = sgd(count ~ x, rows, model_tweedie(1.5)),
  huber = sgd(y ~ x, rows, "huber"),
  quantile = sgd(y ~ x, rows, model_quantile(0.7)),
  multinomial = sgd(g ~ x, rows, "multinomial"),
  cox = sgd(Surv(z + 3, count > 1) ~ x + strata(g), rows, "cox"),
  custom = sgd(~x, rows, model_custom(function(theta, data) cbind(halved(data$x) - theta), 0)),
  moments = sgd(~ x + z, rows, model_moments(function(theta, data) as.matrix(data) - theta, 0)),
  penalized = sgd(y ~ x + z, rows, penalty = penalty_lasso(0.05)),
  path = sgd_path(y ~ x + z, rows, lambda = c(0.5, 0.1), folds = rep(1:3, 510)),
  wide = sgd(y ~ x + unit, rows),
  dense = sgd_xy(columns, rows$x),
  sparse = sgd_xy(Matrix::Matrix(columns, sparse = TRUE), rows$x)
)
other_fits <- alist(
  file = sgd(y ~ halved(x), path),
  chunks = sgd(y ~ x, data_chunks(reader)),
  stripped = sgd_strip(sgd(y ~ halved(x), rows)),
  updated = sgd_update(sgd(y ~ x, rows[1:50, ]), rows[51:99, ]),
  root = robbins_monro(function(theta) halved(theta) - rnorm(1), 0, 500),
  sample_quantile = sgd_quantile(rows$y, 0.25),
  simulated = mc_sgd(3, function(theta) rnorm(1, halved(theta)), 2),
  network = sgd_ergm(ties ~ edges)
)

# The objects, and the frame that they were made in.
# nolint start: object_usage_linter.
made_in_function <- function(calls, path = NULL) {
  secret <- "no fit names this"
  set.seed(1)
  rows <- data.table::data.table(x = rnorm(1530), z = runif(1530), g = gl(3, 1, 1530))
  rows <- cbind(rows, y = rnorm(1530), count = rnbinom(1530, 3, mu = 4), unit = gl(510, 3))
  columns <- cbind(a = rows$y, b = rows$z * (rows$g == 1))
  least <- 0.2
  halved <- function(x) x / 2
  own_link <- replace(make.link("log"), c("name", "linkinv"), list("own", function(eta) exp(eta)))
  ties <- 1 * (abs(outer(1:8, 1:8, `-`)) == 1)
  given <- FALSE
  reader <- function(reset) {
    was_given <- given
    given <<- !reset
    if (!reset && !was_given) rows
  }
  if (!is.null(path)) {
    utils::write.csv(rows, path, row.names = FALSE)
  }
  here <- environment()
  list(fits = lapply(calls, function(call) eval(call, here)), frame = here)
}
# nolint end
environment(made_in_function) <- globalenv()

test_that("no object holds a pointer or its caller's frame, and each has its format", {
  made <- made_in_function(c(fits_of_rows, other_fits), withr::local_tempfile(fileext = ".csv"))
  for (kind in names(made$fits)) {
    types <- character()
    bytes <- serialize(made$fits[[kind]], NULL, refhook = function(reference) {
      types <<- c(types, typeof(reference))
      NULL
    })
    expect_identical(setdiff(types, "environment"), character(), label = kind)
    expect_length(grepRaw("no fit names this", bytes, fixed = TRUE), 0)
    expect_identical(made$fits[[kind]]$format_version, 1L, label = kind)
  }
})

test_that("fits predict and refit in a fresh process, whatever has their rows' name there", {
  use_all <- function(fits, new) {
    library(implicitsgd)
    assign("rows", new, globalenv())
    assign("columns", cbind(a = 1:3, b = 3:1), globalenv())
    Map(names(fits), fits, f = function(kind, fit) {
      set.seed(2)
      list(
        refitted = coef(update(fit)),
        own = if (!kind %in% c("custom", "moments")) predict(fit),
        new = if (!kind %in% c("custom", "moments", "dense", "sparse")) predict(fit, new)
      )
    })
  }
  environment(use_all) <- globalenv()
  withr::defer(rm("rows", "columns", envir = globalenv()))
  calls <- c(fits_of_rows, other_fits[c("file", "chunks")])
  made <- made_in_function(calls, withr::local_tempfile(fileext = ".csv"))
  new <- as.data.frame(made$frame$rows)[1:9, ]
  there <- in_fresh_process(use_all, made$fits, new)
  expect_equal(there, use_all(made$fits, new))
  for (kind in setdiff(names(calls), "named")) {
    expect_equal(there[[kind]]$refitted, coef(made$fits[[kind]]), label = kind)
  }
})

test_that("each kind of fit notices a data.table changed in place", {
  made <- made_in_function(fits_of_rows)
  data.table::set(made$frame$rows, 1:9, "x", 50)
  for (kind in names(made$fits)) {
    fit <- made$fits[[kind]]
    use <- if (kind == "path") predict else residuals
    expect_error(use(fit), class = "sgd_error_changed", label = kind)
  }
})

test_that("a data frame that becomes a data.table later gives its own rows, or none", {
  rows <- data.frame(x = cars$speed + 0, y = cars$dist + 0)
  watched <- sgd(y ~ x, rows)
  local_settings(most_watched_values = 0)
  skip_if("package:data.table" %in% search())
  unwatched <- sgd(y ~ x, rows)
  data.table::setDT(rows)
  expect_equal(residuals(watched), residuals(lm(dist ~ speed, cars)))
  expect_refusal(residuals(unwatched), "setDT", "sgd_error_changed")
  data.table::set(rows, 7L, "x", 0)
  expect_refusal(residuals(watched), "`x`", "sgd_error_changed")
})

test_that("a reader shares its state with its maker, and its saved copy with its helpers", {
  at <- 0
  rewind <- function() at <<- 0
  advance <- function() at <<- at + 1
  reader <- function(reset) {
    if (reset) {
      rewind()
    } else if (advance() <= 5) {
      cars[10 * at - 9:0, ]
    }
  }
  fit <- sgd(dist ~ speed, data_chunks(reader))
  expected <- unname(residuals(lm(dist ~ speed, cars)))
  at <- -1
  expect_equal(unname(residuals(unserialize(serialize(fit, NULL)))), expected)
  expect_identical(at, -1)
  gc()
  expect_equal(unname(residuals(fit)), expected)
  expect_identical(at, 6)
})

test_that("a reader's frame is released with its fit", {
  is_released <- FALSE
  note <- function(frame) is_released <<- TRUE
  local({
    reg.finalizer(environment(), note)
    source <- data_chunks(function(reset) NULL)
    NULL
  })
  gc()
  expect_true(is_released)
})

test_that("an object of a later format is refused", {
  kinds <- c(fits_of_rows[c("glm", "cox", "multinomial", "wide", "path")], other_fits["root"])
  for (fit in made_in_function(kinds)$fits) {
    fit[["format_version"]] <- 99L
    is_root <- inherits(fit, "sgd_approximation")
    for (use in c(coef, print, summary, if (!is_root) c(predict, update))) {
      expect_refusal(utils::capture.output(use(fit)), "format 99", "sgd_error_format")
    }
  }
})
