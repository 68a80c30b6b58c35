reference_multinom <- function(formula, table, ...) {
  skip_if_not_installed("nnet")
  do.call(
    nnet::multinom,
    list(formula, table, ..., Hess = TRUE, trace = FALSE, reltol = 1e-16, maxit = 5000)
  )
}

class_table <- function(rows) {
  table <- mixed_table(rows)
  table$class <- cut(
    table$positive,
    quantile(table$positive, 0:4 / 4),
    c("low", "mid", "high", "top"),
    TRUE
  )
  table
}

test_that("the estimates, the layout and the predictions are those of multinom()", {
  table <- class_table(500)
  reference <- reference_multinom(class ~ x + z + g, table, weights = table$w)
  fit <- expect_like(sgd(class ~ x + z + g, table, "multinomial", weights = w), reference, 1e-3)
  expect_identical(dimnames(coef(fit)), dimnames(coef(reference)))
  expect_identical(dimnames(vcov(fit)), dimnames(vcov(reference)))
  expect_values(c(AIC(fit), deviance(fit)), c(AIC(reference), deviance(reference)))
  expect_equal(fitted(fit), fitted(reference), tolerance = 1e-5)
  expect_equal(residuals(fit), residuals(reference), tolerance = 1e-5)
  new <- replace(table[1:9, ], "x", list(c(NA, 1:8 / 4)))
  expect_identical(predict(fit, new), predict(reference, new))
  expect_equal(predict(fit, new, "probs"), predict(reference, new, "probs"), tolerance = 1e-4)
  expect_identical(dim(predict(fit, new[0, ], "probs")), c(0L, 4L))
  expect_presentable(fit, "Baseline: low")
})

test_that("two classes are a logistic regression, in every variance", {
  table <- mixed_table(300)
  logistic <- sgd(binary ~ x + g, table, "binomial")
  fit <- expect_like(sgd(binary ~ x + g, table, "multinomial"), logistic)
  expect_values(vcov(fit, cluster = ~id), vcov(logistic, cluster = ~id))
  expect_values(anova(fit)$Deviance, anova(logistic)$Deviance)
  expect_values(
    predict(fit, type = "link", se.fit = TRUE)$se.fit,
    predict(logistic, se.fit = TRUE)$se.fit
  )
})

test_that("the sandwiches are those of the rows' scores", {
  table <- class_table(400)
  fit <- sgd(class ~ x + g, table, "multinomial", weights = w)
  x <- model.matrix(fit)
  scores <- do.call(cbind, lapply(2:4, function(k) table$w * residuals(fit)[, k] * x))
  expect_values(vcov(fit, "robust"), crossprod(scores %*% vcov(fit)))
  sums <- rowsum(scores, table$id)
  expect_values(
    vcov(fit, cluster = ~id),
    crossprod(sums %*% vcov(fit)) * nrow(sums) / (nrow(sums) - 1)
  )
})

test_that("large sorted data keeps the promise", {
  table <- class_table(40000)
  table <- table[order(table$class), ]
  table$x <- round(table$x, 1)
  cells <- aggregate(list(count = rep(1, 40000)), table[c("class", "x", "w")], sum)
  reference <- reference_multinom(class ~ x + w, cells, weights = cells$count)
  expect_like(sgd(class ~ x + w, table, "multinomial"), reference, 0.005)
})

test_that("text, empty levels, redundant columns and a matrix give the same fit", {
  table <- class_table(200)
  table$text <- as.character(table$class)
  expected <- coef(sgd(factor(text) ~ x, table, "multinomial"))
  fit <- sgd(text ~ x + I(2 * x), table, "multinomial")
  expect_equal(coef(fit), cbind(expected, "I(2 * x)" = NA))
  expect_equal(coef(update(fit, . ~ x)), expected)
  expect_equal(
    coef(sgd(factor(text, c("absent", sort(unique(text)))) ~ x, table, "multinomial")),
    expected
  )
  expect_equal(coef(sgd_xy(cbind(x = table$x), table$text, "multinomial")), expected)
  expect_values(colMeans(residuals(fit)), numeric(4))
})

test_that("separation names its term", {
  expect_warning(
    sgd(Species ~ Petal.Length, iris, "multinomial"),
    "Petal.Length",
    class = "sgd_warning_separation"
  )
  table <- class_table(300)
  table$class[table$g == "c" & table$class == "top"] <- "low"
  expect_warning(
    sgd(class ~ x + g, table, "multinomial"),
    "`g` \\(`gc`",
    class = "sgd_warning_separation"
  )
})

test_that("simulated classes have the fitted shares", {
  fit <- sgd(class ~ x, class_table(400), "multinomial", subset = count > 5)
  draws <- unlist(simulate(fit, 100, seed = 1))
  expect_values(proportions(table(draws)), colMeans(fitted(fit)), 0.03)
})

test_that("a response of the wrong kind is refused", {
  expect_refusal(sgd(mpg ~ wt, mtcars, "multinomial"), "factor, text or whole numbers")
  expect_refusal(sgd(cbind(am, vs) ~ wt, mtcars, "multinomial"), "count in `weights`")
  expect_refusal(sgd(am ~ wt, mtcars, "multinomial", subset = am == 1), "two classes")
  expect_refusal(sgd(cyl ~ offset(wt), mtcars, "multinomial"), "no offset")
  expect_refusal(
    sgd(id ~ 1, data.frame(id = 1:2000), "multinomial"),
    "2,000 classes",
    "sgd_error_size"
  )
})
