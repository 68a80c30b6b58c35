updated_through <- function(chunks, ...) {
  Reduce(sgd_update, chunks[-1], sgd(data = chunks[[1]], ...))
}

test_that("a linear model is exact, with weights, new levels and columns that wake up late", {
  table <- transform(mixed_table(300), g = as.character(g), stamp = 1.7e9 + 1e3 * z, late = 3)
  table$late[201:300] <- table$z[1:100]
  table <- table[order(table$g), ]
  table$late[1:150] <- 3
  table$x[160] <- NA
  chunks <- c(list(table[1:150, ], table[151, ], table[0, ]), chunks_of(table[152:300, ], 50))
  formula <- positive ~ x * g + stamp + late + I(2 * x)
  fit <- Reduce(sgd_update, chunks[-1], sgd(formula, chunks[[1]], weights = w, subset = id > 2))
  expected <- glm(formula, gaussian, table, w, subset = id > 2)
  expect_like_glm(fit, expected)
  expect_equal(AIC(fit), AIC(expected))
  expect_equal(predict(fit, table[1:5, ]), suppressWarnings(predict(expected, table[1:5, ])))
})

test_that("other models come near one fit to all the rows, and keep their bases", {
  table <- transform(mixed_table(12000), outcome = c("no", "yes")[1 + binary])
  table$outcome <- factor(table$outcome)
  for (case in list(
    list(outcome ~ x + g, binomial()),
    list(count ~ x + offset(z / 9), poisson()),
    list(positive ~ x, Gamma("log"))
  )) {
    fit <- expect_silent(updated_through(
      chunks_of(table, 2000),
      formula = case[[1]],
      model = case[[2]]
    ))
    expected <- glm(case[[1]], case[[2]], table)
    expect_lt(gap_to(coef(fit), expected), 0.15)
    expect_values(
      c(errors_of(fit), deviance(fit), AIC(fit)) /
        c(errors_of(expected), deviance(expected), AIC(expected)),
      rep(1, fit$rank + 2),
      0.01
    )
  }
  expect_equal(fit$null.deviance, expected$null.deviance)
  expect_identical(fit$distance, NA_real_)
  expect_output(print(summary(fit)), "Updated")
  curved <- updated_through(
    chunks_of(table[order(table$x), ], 4000),
    formula = positive ~ poly(x, 2)
  )
  expect_equal(
    predict(curved, table[1:5, ]),
    predict(lm(positive ~ poly(x, 2), table), table[1:5, ])
  )
})

test_that("a batch of one outcome, a source, and a stripped or named fit all serve", {
  table <- transform(mixed_table(2000), outcome = factor(c("no", "yes")[1 + binary]))
  first <- sgd(outcome ~ x, table[1:1900, ], "binomial")
  later <- droplevels(subset(table[1901:2000, ], binary == 1))
  expected <- sgd(outcome ~ x, rbind(table[1:1900, ], later), "binomial")
  named <- withr::with_seed(1, update(first, method = "ai-sgd"))
  for (fit in list(sgd_update(sgd_strip(first), later), sgd_update(named, chunked(later, 10)))) {
    expect_lt(gap_to(coef(fit), expected), 0.05)
  }
})

test_that("what can't be updated says so", {
  table <- mixed_table(100)
  outside <- table$w
  expect_refusal(
    sgd_update(sgd(count ~ x, table, weights = outside), table),
    "`outside` may depend"
  )
  expect_refusal(
    sgd_update(sgd(count ~ I(x - mean(x)), table), table),
    "mean\\(x\\)\\)` may depend"
  )
  cuts <- sgd(count ~ cut(x, 0:2 / 2) + factor(w), table)
  expect_equal(coef(sgd_update(cuts, table)), coef(cuts))
  labelled <- sgd(factor(g) ~ x, table, "binomial")
  expect_refusal(sgd_update(labelled, transform(table, g = toupper(g))), "labels that the fit")
  expect_refusal(sgd_update(sgd(count ~ x, table), table["count"]), "no column `x`")
  expect_refusal(sgd_update(sgd(count ~ x, table, "quantile"), table), "Fit all the rows")
  empty <- data.frame(count = 0, g = "new")
  expect_warning(
    sgd_update(sgd(count ~ g, table, "poisson"), empty),
    "`gnew`",
    class = "sgd_warning_separation"
  )
})
