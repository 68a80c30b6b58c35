table <- mixed_table(200)

test_that("integer64 and labelled columns are read by their values", {
  skip_if_not_installed("bit64")
  skip_if_not_installed("haven")
  plain <- transform(table, big = replace(round(1e12 * x), 5, NA), score = replace(w, 9, NA) + 0)
  awkward <- tibble::as_tibble(plain)
  awkward$big <- bit64::as.integer64(plain$big)
  awkward$count <- bit64::as.integer64(plain$count)
  awkward$w <- bit64::as.integer64(plain$w)
  awkward$score <- haven::labelled_spss(replace(plain$score, 9, 99), c(low = 1), na_values = 99)
  awkward$z <- haven::labelled(plain$z, c(middle = 0))
  formula <- count ~ big + I(big * 0.5e-12 * z) + score + z
  reference <- glm(formula, poisson, plain, weights = w, control = tight)
  fit <- expect_like_glm(sgd(formula, awkward, "poisson", weights = w), reference)
  expect_equal(residuals(fit), residuals(reference), tolerance = 1e-6)
  expect_equal(predict(fit, awkward), predict(reference, plain), tolerance = 1e-6)
})

test_that("text that is equal in two encodings is one level", {
  table$town <- c("Z\u00fcrich", iconv("Z\u00fcrich", "UTF-8", "latin1"), "Bern", "Basel")
  expect_like_glm(sgd(z ~ town, table), glm(z ~ town, gaussian, table))
})

test_that("variables may come from a list, an environment or the formula's scope", {
  reference <- glm(z ~ x + g, gaussian, table)
  expect_like_glm(sgd(z ~ x + g, as.list(table)), reference)
  expect_like_glm(sgd(z ~ x + g, list2env(table)), reference)
  expect_like_glm(with(table, sgd(z ~ x + g)), reference)
})

test_that("every kind of subset selects glm()'s rows under glm()'s names", {
  table$x[c(2, 30)] <- NA
  row.names(table) <- paste0("r", 1:200)
  subsets <- list(table$x > 0.3, c(100:1, 5, 5), -(1:50), paste0("r", 20:150), c(TRUE, FALSE))
  for (rows in subsets) {
    reference <- glm(z ~ x + g, gaussian, table, subset = rows, na.action = na.exclude)
    fit <- expect_like_glm(sgd(z ~ x + g, table, subset = rows, na.action = na.exclude), reference)
    expect_equal(residuals(fit), residuals(reference))
    expect_equal(fit$na.action, reference$na.action)
  }
  expect_refusal(sgd(z ~ x, table, subset = 1:300), "`subset`")
})

test_that("each na.action has its effect, a user's own too", {
  table$x[4] <- NA
  expect_length(fitted(sgd(z ~ x, table)), 199)
  expect_length(fitted(sgd(z ~ x, table, na.action = "na.exclude")), 200)
  expect_refusal(sgd(z ~ x, table, na.action = na.fail), "`x` is missing in row 4")
  expect_refusal(sgd(z ~ x, table, na.action = na.pass), "`x` is missing in row 4")
  impute <- function(frame) replace(frame, "x", replace(frame$x, is.na(frame$x), 0.5))[-1, ]
  reference <- glm(z ~ x, gaussian, table, na.action = impute)
  fit <- expect_like_glm(sgd(z ~ x, table, na.action = impute), reference)
  expect_equal(fitted(fit), fitted(reference))
})

test_that("a level that only incomplete rows hold is dropped", {
  table$x[table$g == "a"] <- NA
  expect_like_glm(sgd(z ~ x + g, table), glm(z ~ x + g, gaussian, table))
})

test_that("an infinite value is named with its row, unless the row is dropped anyway", {
  table$x[7] <- Inf
  expect_refusal(sgd(z ~ x, table), "`x` is infinite in row 7")
  expect_refusal(sgd(z ~ g + offset(log(w - 1)), table), "offset\\(log\\(w - 1\\)\\)` is infinite")
  expect_refusal(sgd_xy(cbind(a = table$z, b = table$x), table$w), "Column `b` of `x`.*row 7")
  table$z[7] <- NA
  expect_identical(nobs(sgd(z ~ x, table)), 199L)
})

test_that("one flaw in a large table is found, though its columns are not searched first", {
  made <- dense_table(1e5, 21)
  large <- data.frame(made$x, y = made$binary, w = 1)
  large$w[77777] <- 0
  for (row in c(1, 77777, 99999)) {
    flawed <- large
    flawed$x9[row] <- NA
    fit <- sgd(y ~ . - w, flawed, "binomial", weights = w)
    expect_equal(as.vector(fit$na.action), row)
    expect_equal(
      coef(fit),
      coef(sgd(y ~ . - w, large[-row, ], "binomial", weights = w)),
      tolerance = 1e-4
    )
    flawed$x9[row] <- -Inf
    expect_refusal(sgd(y ~ . - w, flawed, weights = w), paste("`x9` is infinite in row", row))
  }
})

test_that("data that cannot be fitted is refused with the cause", {
  expect_refusal(sgd(z ~ x, table[0, ]), "no rows.*empty")
  expect_refusal(sgd(z ~ x, table, subset = x > 2), "no rows.*`subset`")
  expect_refusal(sgd(z ~ x + w, transform(table, w = NA)), "no rows.*`w`")
  expect_refusal(sgd(z ~ x + absent, table), "absent")
  expect_refusal(sgd(z ~ x + time, table), "`time` is not a column")
  expect_refusal(sgd(z ~ I(1:3), table), "3 rows")
  expect_refusal(sgd(z ~ x, table, weights = 1:3), "3 rows")
  expect_refusal(sgd(z ~ as.complex(x), table), "numeric vector or matrix")
  expect_refusal(sgd(z ~ x, as.matrix(table)), "sgd_xy")
  expect_refusal(sgd(~x, table), "response")
  expect_refusal(sgd(z ~ g:I(1e200 * x), table), "too large")
  table$g <- structure(rep(c(1L, 9L), 100), levels = c("a", "b"), class = "factor")
  expect_refusal(sgd(z ~ g, table), "`g` has codes")
})
