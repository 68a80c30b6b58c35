table <- mixed_table(300)

test_that("a binary response may be a logical, or a factor whose first used level fails", {
  reference <- glm(binary ~ x, binomial, table, control = tight)
  table$outcome <- factor(c("no", "yes")[table$binary + 1], c("unused", "no", "yes"))
  expect_like_glm(sgd(binary == 1 ~ x, table, "binomial"), reference)
  expect_like_glm(sgd(outcome ~ x, table, "binomial"), reference)
  expect_like_glm(sgd(g ~ x, table, "binomial"), glm(g ~ x, binomial, table, control = tight))
})

test_that("grouped counts have glm()'s likelihood, with empty groups, weights and a subset", {
  groups <- transform(esoph, w = rep(1:4, 22), ncases = 30 * ncases + 1, ncontrols = 20 * ncontrols)
  groups[3, c("ncases", "ncontrols")] <- 0
  formula <- cbind(ncases, ncontrols) ~ agegp + alcgp
  fits <- list(
    sgd(formula, groups, "binomial"),
    sgd(formula, groups, "binomial", weights = w, subset = w > 1)
  )
  references <- list(
    glm(formula, binomial, groups, control = tight),
    glm(formula, binomial, groups, weights = w, subset = w > 1, control = tight)
  )
  for (k in 1:2) {
    expect_like_glm(fits[[k]], references[[k]])
    expect_equal(logLik(fits[[k]]), logLik(references[[k]]))
    expect_equal(residuals(fits[[k]]), residuals(references[[k]]), tolerance = 1e-6)
  }
})

test_that("large counts keep the digits of the likelihood", {
  table$large <- table$count * 1000 + table$w
  reference <- glm(large ~ x, poisson, table, control = tight)
  expect_equal(AIC(sgd(large ~ x, table, "poisson")), AIC(reference), tolerance = 1e-12)
})

test_that("offsets add up, and the null model keeps them", {
  formula <- count ~ x + offset(log(w)) + offset(z / 5)
  reference <- glm(formula, poisson, table, offset = x / 2, control = tight)
  expect_like_glm(sgd(formula, table, "poisson", offset = x / 2), reference)
  formula <- positive ~ 0 + g + offset(x / 10)
  expect_like_glm(sgd(formula, table, Gamma), glm(formula, Gamma, table, control = tight))
})

test_that("rows of weight zero take no part", {
  table$w[1:40] <- 0
  table$binary[1] <- 7
  fit <- sgd(binary ~ x, table, "binomial", weights = w)
  expect_like_glm(fit, glm(binary ~ x, binomial, table[-(1:40), ], weights = w, control = tight))
  linear <- sgd(z ~ x, table, weights = w)
  expect_equal(AIC(linear), AIC(lm(z ~ x, table, weights = w)))
})

test_that("an impossible response or weight is refused with its row", {
  wrong <- function(column, value) replace(table, column, replace(table[[column]], 17, value))
  expect_refusal(sgd(count ~ x, wrong("count", -1), "poisson"), "`count`.*negative.*row 17")
  expect_refusal(sgd(binary ~ x, wrong("binary", 2), "binomial"), "between 0 and 1.*row 17")
  expect_refusal(sgd(positive ~ x, wrong("positive", 0), "gamma"), "positive.*row 17")
  expect_refusal(sgd(cbind(count, w) ~ x, wrong("w", -2), "binomial"), "negative count in row 17")
  expect_refusal(sgd(z ~ x, wrong("w", -1), weights = w), "`weights`.*negative.*row 17")
  expect_refusal(sgd(z ~ x, table, weights = 0 * w), "positive weight")
  expect_refusal(sgd(z ~ x, table, weights = g), "`weights` must be one numeric column")
  expect_refusal(sgd(g ~ x, table), "`g`.*one numeric column")
  expect_refusal(sgd(cbind(z, x) ~ g, table), "one numeric column")
  expect_refusal(sgd(as.character(g) ~ x, table, "binomial"), "text")
})

test_that("fractional successes give glm()'s answer and a warning", {
  expect_warning(fit <- sgd(x ~ z, table, "binomial"), class = "sgd_warning_response")
  reference <- suppressWarnings(glm(x ~ z, binomial, table, control = tight))
  expect_like_glm(fit, reference)
  expect_equal(AIC(fit), AIC(reference))
})
