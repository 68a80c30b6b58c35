skip_if_not_installed("sandwich")

table <- mixed_table(1500)
table$x[seq(2, 200, by = 3)] <- NA

test_that("robust and clustered variances are sandwich's", {
  models <- list(
    list(count ~ x + g * z + offset(log(w)), quasipoisson()),
    list(binary ~ x + g, binomial("probit")),
    list(cbind(count, w) ~ x + z, binomial()),
    list(positive ~ 0 + g + x, quasi(power(0.5), "mu"))
  )
  for (model in models) {
    fit <- sgd(model[[1]], table, model[[2]], weights = w)
    reference <- glm(model[[1]], model[[2]], table, weights = w, control = tight)
    used <- table[!is.na(table$x), ]
    expect_equal(vcov(fit, type = "robust"), sandwich::sandwich(reference), tolerance = 1e-5)
    expected <- sandwich::vcovCL(reference, used$id)
    for (cluster in list(~id, ~ paste("c", id), table$id / 3, used$id)) {
      expect_equal(vcov(fit, type = "cluster", cluster = cluster), expected, tolerance = 1e-5)
    }
    expect_equal(
      vcov(fit, cluster = ~ id + w),
      sandwich::vcovCL(reference, used[c("id", "w")]),
      tolerance = 1e-5
    )
  }
})

test_that("they keep their digits in ill-conditioned and redundant designs", {
  table$year <- 2000 + 10 * table$z
  fit <- sgd(count ~ poly(year, 4, raw = TRUE) + I(2 * year) + w, table, "poisson")
  same <- glm(count ~ poly(year, 4) + w, poisson, table, control = tight)
  expect_equal(vcov(fit, "robust")["w", "w"], sandwich::sandwich(same)["w", "w"], tolerance = 1e-5)
  expect_equal(
    vcov(fit, cluster = ~id)["w", "w"],
    sandwich::vcovCL(same, table$id)["w", "w"],
    tolerance = 1e-5
  )
  expect_true(all(is.na(vcov(fit, "robust")["I(2 * year)", ])))
})

test_that("very many clusters are summed in turns, to the same answer", {
  many <- transform(mixed_table(3e4), level = factor(id %% 120), pair = sample(rep(1:15000, 2)))
  fit <- sgd(cbind(count, w) ~ level + x, many, "binomial", subset = -1)
  scores <- model.matrix(fit) * residuals(fit, "working") * weights(fit, "working")
  expected <- vcov(fit) %*% crossprod(rowsum(scores, many$pair[-1])) %*% vcov(fit) * 15000 / 14999
  expect_equal(vcov(fit, cluster = ~pair), expected)
})

test_that("intervals are Wald intervals from the variance asked for", {
  fit <- sgd(count ~ x + g, table, "poisson")
  reference <- glm(count ~ x + g, poisson, table, control = tight)
  expect_equal(confint(fit, 2:3, 0.9), confint.default(reference, 2:3, 0.9), tolerance = 1e-7)
  robust <- sqrt(sandwich::sandwich(reference)["x", "x"])
  expect_equal(
    c(confint(fit, "x", type = "robust")),
    coef(fit)[["x"]] + qnorm(c(0.025, 0.975)) * robust
  )
  expect_equal(coef(summary(fit, type = "robust"))["x", 2], robust, tolerance = 1e-7)
  expect_refusal(confint(fit, "y"), "\"y\"")
  expect_refusal(confint(fit, level = 95), "`level`")
})

test_that("clusters that cannot be used are refused", {
  fit <- sgd(count ~ z, table, "poisson")
  expect_refusal(vcov(fit, type = "cluster"), "cluster = ~id")
  expect_refusal(vcov(fit, type = "HC9"), "`type`")
  expect_refusal(vcov(fit, cluster = ~x), "`x` is missing in row 2")
  expect_refusal(vcov(fit, cluster = ~absent), "absent")
  expect_refusal(vcov(fit, cluster = 1:7), "1,500 rows")
  expect_refusal(vcov(fit, cluster = rep(1, 1500)), "two clusters")
})

test_that("a vector of clusters follows the fitted rows when a subset reorders them", {
  shuffled <- order(table$z)
  fit <- sgd(count ~ z, table, "poisson", subset = shuffled)
  expect_equal(vcov(fit, cluster = table$id[shuffled]), vcov(fit, cluster = ~id))
})

test_that("a multi-way variance that comes out negative is mended, with a warning", {
  withr::local_seed(1)
  few <- data.frame(y = rnorm(40), x = rnorm(40), a = gl(4, 10), b = gl(5, 1, 40))
  expect_warning(
    bounds <- confint(sgd(y ~ x, few), cluster = ~ a + b),
    class = "sgd_warning_cluster"
  )
  expect_false(anyNA(bounds))
})
