# Each fixture holds fits that were saved at that format version. They are never made again.
test_that("fits of format 1 open, and give what they gave", {
  saved <- readRDS(test_path("fixtures", "format-1.rds"))
  reference <- glm(breaks ~ wool * tension, poisson, warpbreaks, control = tight)
  expect_identical(unique(vapply(saved, `[[`, 0L, "format_version")), 1L)

  expect_like_glm(saved$auto, reference)
  expect_equal(residuals(saved$auto), residuals(reference))
  expect_equal(
    coef(update(saved$auto, . ~ wool)),
    coef(sgd(breaks ~ wool, warpbreaks, poisson))
  )
  expect_equal(
    predict(saved$stripped, warpbreaks, se.fit = TRUE),
    predict(reference, warpbreaks, se.fit = TRUE),
    tolerance = 1e-7
  )
  expect_equal(unname(fitted(saved$matrix)), unname(fitted(reference)))
  expect_true(all(errors_of(saved$named, "robust") > errors_of(saved$auto, "robust")))
  expect_equal(
    unname(predict(saved$lasso)),
    drop(unname(model.matrix(reference)) %*% coef(saved$lasso))
  )
  for (fit in saved) {
    expect_output(print(summary(fit)), "woolB:tensionH")
  }
})
