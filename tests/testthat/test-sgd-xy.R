made <- dense_table(400, 3)
table <- data.frame(made$x, y = made$binary, w = rep(1:4, 100), o = made$eta / 3)

test_that("a matrix gives the fit of the same formula, and its methods", {
  fit <- sgd_xy(made$x, table$y, "binomial", weights = table$w, offset = table$o)
  reference <- glm(y ~ x1 + x2 + x3, binomial, table, weights = w, offset = o, control = tight)
  expect_like_glm(fit, reference)
  expect_equal(residuals(fit), residuals(reference), tolerance = 1e-6)
  expect_equal(anova(fit)$Deviance, anova(reference)$Deviance, tolerance = 1e-6)
  expect_equal(
    predict(fit, made$x[1:5, 3:1], offset = table$o[1:5], se.fit = TRUE),
    predict(reference, table[1:5, ], se.fit = TRUE),
    tolerance = 1e-6
  )
  expect_refusal(predict(fit, made$x), "`offset`")
  expect_refusal(formula(fit), "no formula")
})

test_that("columns are used as given, whatever their type and names", {
  x <- unname(made$x > rep(colMeans(made$x), each = 400))
  x[5, 2] <- NA
  fit <- sgd_xy(x, made$normal, intercept = FALSE)
  expect_named(coef(fit), c("x1", "x2", "x3"))
  expect_equal(unname(coef(fit)), unname(coef(lm(made$normal ~ 0 + I(x + 0)))))
  expect_equal(unname(predict(fit, c(1, 0, 1))), sum(coef(fit)[c(1, 3)]))
  expect_refusal(predict(fit, x[, 1:2]), "2 columns, but the fit has 3")
})

test_that("update() keeps the matrix", {
  x <- made$x
  fit <- sgd_xy(x, table$y)
  x <- NULL
  expect_identical(coef(update(fit, model = "binomial")), coef(sgd_xy(made$x, table$y, "binomial")))
})

test_that("a matrix or a response of the wrong shape is refused", {
  expect_refusal(sgd_xy(made$x, 1:3), "`y` has 3 rows")
  expect_refusal(sgd_xy(iris, iris$Sepal.Length), "`x` must be a numeric matrix")
  expect_refusal(sgd_xy(made$x), "`y`")
  expect_refusal(sgd_xy(made$x[0, ], numeric()), "no rows")
  expect_refusal(sgd_xy(made$x, table$y, family = binomial), "`model =`")
})

test_that("partly named columns are still matched by name", {
  fit <- sgd_xy(cbind(made$x[, 1:2], made$x[, 3]), made$normal)
  expect_equal(predict(fit, cbind(made$x[, 2:1], made$x[, 3])), predict(fit))
})
