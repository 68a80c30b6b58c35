skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.
strata <- survival::strata
cluster <- survival::cluster

reference_cox <- function(formula, table, ...) {
  careful <- survival::coxph.control(eps = 1e-11, iter.max = 100)
  do.call(survival::coxph, list(formula, table, ..., control = careful, model = TRUE))
}

test_that("three rows give the estimate that algebra does", {
  # The likelihood is r / (2 r + 1) / (r + 1), where r is the hazard ratio.
  fit <- sgd(Surv(1:3) ~ c(1, 0, 1), model = "cox")
  expect_values(exp(coef(fit)), sqrt(0.5))
})

test_that("every kind of row agrees with coxph(), and so does every residual", {
  table <- survival_table(300)
  formulas <- c(
    Surv(stop, event) ~ x + z + g,
    Surv(start, stop, event) ~ x * z + offset(w / 4) + strata(site) + strata(binary)
  )
  for (formula in formulas) {
    for (ties in c("efron", "breslow")) {
      reference <- reference_cox(
        formula,
        table,
        ties = ties,
        weights = table$positive,
        robust = FALSE
      )
      fit <- expect_like(sgd(formula, table, model_cox(ties), weights = positive), reference)
      expect_values(
        c(logLik(fit), BIC(fit), fit$null.deviance),
        c(logLik(reference), BIC(reference), -2 * reference$loglik[1])
      )
      for (type in c("martingale", "deviance", "score", "dfbeta", "dfbetas")) {
        expect_values(residuals(fit, type), residuals(reference, type))
      }
      expect_values(residuals(fit, "schoenfeld"), residuals(reference, "schoenfeld"))
      robust <- reference_cox(
        formula,
        table,
        ties = ties,
        weights = table$positive,
        robust = TRUE,
        id = 1:300
      )
      expect_values(vcov(fit, "robust"), vcov(robust))
    }
  }
  expect_presentable(fit, "Likelihood ratio test")
})

test_that("predictions are those of coxph()", {
  table <- survival_table(200)
  table$x[3] <- NA
  formula <- Surv(start, stop, event) ~ x + g + strata(site)
  reference <- reference_cox(formula, table, na.action = na.exclude)
  fit <- sgd(formula, table, "cox", na.action = na.exclude)
  new <- survival_table(24, 2)
  for (type in c("lp", "terms")) {
    expected <- predict(reference, new, type, se.fit = TRUE, reference = "sample")
    expect_values(unlist(predict(fit, new, type, se.fit = TRUE)), unlist(expected))
  }
  expect_values(
    predict(fit, new, "risk", reference = "zero"),
    predict(reference, new, "risk", reference = "zero")
  )
  expect_values(predict(fit, type = "expected"), predict(reference, type = "expected"))
  expect_values(predict(fit, new, "expected"), predict(reference, new, "expected"))
  expect_values(residuals(fit, "scaledsch"), residuals(reference, "scaledsch"))
  expect_identical(predict(sgd_strip(fit), new), predict(fit, new))
})

test_that("baseline hazards and survival curves are those of coxph()", {
  table <- survival_table(200)
  fields <- c(
    "n",
    "time",
    "n.risk",
    "n.event",
    "n.censor",
    "strata",
    "surv",
    "cumhaz",
    "std.err",
    "lower",
    "upper"
  )
  new <- data.frame(x = c(0.2, 0.9), binary = 0:1, site = c("south", "north"))
  for (formula in c(Surv(stop, event) ~ x + binary, Surv(start, stop, event) ~ x + strata(site))) {
    # With (start, stop] rows, coxph() leaves the weights out of its means.
    table$w <- if (length(formula[[2]]) == 3) table$w else 2
    reference <- reference_cox(formula, table, weights = table$w)
    fit <- sgd(formula, table, "cox", weights = w)
    for (centered in c(TRUE, FALSE)) {
      expect_equal(
        sgd_basehaz(fit, centered),
        survival::basehaz(reference, centered = centered),
        tolerance = 1e-6,
        ignore_attr = TRUE
      )
    }
    for (rows in list(new, new[1:2], new[1, 1:2])) {
      curves <- survival::survfit(fit, rows)
      expected <- survival::survfit(reference, rows)
      for (field in fields) {
        expect_values(curves[[field]], expected[[field]])
      }
      expect_values(summary(curves, times = 5)$surv, summary(expected, times = 5)$surv)
    }
  }
  expect_refusal(
    survival::survfit(fit, data.frame(x = 1, site = "moon")),
    "never saw",
    "sgd_error_level"
  )
})

test_that("a cluster() term makes the default variance clustered", {
  table <- survival_table(240)
  formula <- Surv(stop, event) ~ x + z + cluster(id)
  reference <- reference_cox(formula, table)
  fit <- expect_like(sgd(formula, table, "cox"), reference)
  expect_values(vcov(fit, "model"), reference$naive.var)
  expect_values(vcov(update(fit, . ~ x + z), cluster = ~id), vcov(reference))
  expect_output(print(summary(fit)), "clustered standard errors")
})

test_that("large data keeps the promise, with distinct times, late entry and matched pairs", {
  table <- survival_table(60000, ties = FALSE)
  table$pair <- rep(1:30000, 2)
  formulas <- c(
    Surv(stop, event) ~ x + z + g + poly(positive, 6),
    Surv(start, stop, event) ~ x + z,
    Surv(stop, event) ~ x + z + strata(pair)
  )
  for (formula in formulas) {
    expect_like(sgd(formula, table, "cox"), survival::coxph(formula, table), 0.005)
  }
})

test_that("what the risk sets cannot see is NA, and units do not matter", {
  table <- transform(survival_table(200), far = site == "far east", stamp = 1.7e9 + 1e3 * z)
  fit <- sgd(Surv(stop, event) ~ far + stamp + x + I(2 * x) + strata(site), table, "cox")
  expected <- coef(reference_cox(Surv(stop, event) ~ z + x + strata(site), table))
  expect_values(coef(fit) * c(1, 1e3, 1, 1), c(NA, expected, NA))
  expect_values(residuals(fit), residuals(update(fit, . ~ z + x + strata(site))))
})

test_that("times that differ by rounding are tied, and rows of no weight are absent", {
  table <- survival_table(200)
  expected <- coef(sgd(Surv(stop, event) ~ x, table, "cox", subset = w > 1))
  expect_equal(
    coef(sgd(Surv((stop / 10 + z) - z, event) ~ x, table, "cox", weights = +(w > 1))),
    expected
  )
  used <- table[table$w > 1, ]
  expect_equal(coef(sgd_xy(cbind(x = used$x), Surv(used$stop, used$event), "cox")), expected)
})

test_that("anova() and a model with no terms are those of coxph()", {
  table <- survival_table(200)
  formula <- Surv(stop, event) ~ strata(site) + x + g
  expect_values(
    anova(sgd(formula, table, "cox"))$Deviance,
    anova(reference_cox(formula, table))$Chisq
  )
  null <- sgd(Surv(stop, event) ~ 1, table, "cox")
  expect_values(
    sgd_basehaz(null)$hazard,
    survival::basehaz(reference_cox(Surv(stop, event) ~ 1, table))$hazard
  )
  expect_output(print(summary(null)), "Events")
})

test_that("offsets, strata references, concordance and other intervals are those of coxph()", {
  table <- survival_table(200)
  formula <- Surv(stop, event) ~ x + offset(z + 3) + strata(site)
  reference <- reference_cox(formula, table)
  fit <- sgd(formula, table, "cox")
  for (origin in c("sample", "strata")) {
    expected <- predict(reference, table[1:9, ], reference = origin)
    expect_values(predict(fit, table[1:9, ], reference = origin), expected)
  }
  expect_values(sgd_basehaz(fit)$hazard, survival::basehaz(reference)$hazard)
  expect_values(coef(survival::concordance(fit)), coef(survival::concordance(reference)))
  for (type in c("log-log", "plain")) {
    lower <- function(model) survival::survfit(model, table[1, ], conf.type = type)$lower
    expect_values(lower(fit), lower(reference))
  }
  expect_refusal(anova(fit, update(fit, . ~ x)), "different models or strata")
})

test_that("a trend that all rows at risk share changes nothing", {
  table <- transform(survival_table(400, ties = FALSE), start = 3 * id %% 40)
  table$stop <- table$start + table$stop
  pieces <- survival::survSplit(Surv(start, stop, event) ~ x, table, cut = 1:130)
  plain <- sgd(Surv(start, stop, event) ~ x, pieces, "cox")
  expect_like(update(plain, . ~ I(x + floor(start))), plain)
})

test_that("a formula needs no attached package, and neither does a saved fit", {
  fit <- in_fresh_process(function() {
    implicitsgd::sgd(Surv(time, status) ~ age + strata(sex), survival::lung, "cox")
  })
  again <- in_fresh_process(
    function(fit) loadNamespace("implicitsgd")$update.sgd_fit(fit)$rank,
    fit
  )
  expect_equal(again, 1)
})

test_that("a level with no event is separation", {
  table <- transform(survival_table(200), event = event * (g != "c"))
  expect_warning(
    sgd(Surv(stop, event) ~ x + g, table, "cox"),
    "`gc`",
    class = "sgd_warning_separation"
  )
})

test_that("a response or a term of the wrong kind is refused", {
  table <- survival_table(50)
  expect_refusal(sgd(stop ~ x, table, "cox"), "must be `Surv\\(time, event\\)`")
  expect_refusal(sgd(Surv(stop, event, type = "left") ~ x, table, "cox"), "type \"left\"")
  expect_refusal(sgd(Surv(stop, 0 * event) ~ x, table, "cox"), "no event")
  expect_refusal(sgd(Surv(stop, event) ~ survival::pspline(x), table, "cox"), "not supported")
  expect_refusal(sgd(Surv(stop, event) ~ x, table, "binomial"), "model = \"cox\"")
})
