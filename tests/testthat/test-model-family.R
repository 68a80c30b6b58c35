table <- mixed_table(600)

test_that("every family and link of glm() gives its answer and its likelihood", {
  links <- list(
    gaussian = c("identity", "log", "inverse"),
    poisson = c("log", "identity", "sqrt"),
    binomial = c("logit", "probit", "cauchit", "log", "cloglog", "identity"),
    Gamma = c("inverse", "identity", "log"),
    quasibinomial = "probit",
    quasipoisson = "log",
    inverse.gaussian = c("1/mu^2", "inverse", "identity", "log")
  )
  for (name in names(links)) {
    response <- if (grepl("binomial", name)) "binary" else "positive"
    if (grepl("poisson", name)) {
      response <- "count"
    }
    formula <- reformulate(c("x", "z", "g"), response)
    for (link in links[[name]]) {
      family <- do.call(name, list(link))
      start <- c(family$linkfun(mean(table[[response]])), numeric(7))
      reference <- glm(formula, family, table, weights = w, start = start, control = tight)
      fit <- expect_like_glm(sgd(formula, table, family, weights = w), reference)
      expect_equal(logLik(fit), logLik(reference), tolerance = 1e-8)
    }
  }
})

test_that("quasi() takes each variance, a power link, and zeros with the squared variance", {
  families <- list(
    quasi("log", "mu^2"),
    quasi("sqrt", "mu"),
    quasi(power(1 / 3), "mu"),
    quasi("log", "constant")
  )
  for (family in families) {
    reference <- glm(count ~ x + g, family, table, mustart = count / 10 + 5, control = tight)
    expect_like_glm(sgd(count ~ x + g, table, family), reference)
  }
  expect_true(any(table$count == 0))
  family <- quasi("logit", "mu(1-mu)")
  reference <- glm(binary ~ x, family, table, start = c(0, 0), control = tight)
  expect_like_glm(sgd(binary ~ x, table, family), reference)
})

test_that("a model may be named, or be a family function", {
  expect_identical(family(sgd(binary ~ x, table, "logistic"))$family, "binomial")
  expect_identical(family(sgd(positive ~ x, table, "gamma"))$link, "log")
  expect_identical(family(sgd(positive ~ x, table, Gamma))$link, "inverse")
  expect_identical(coef(sgd(z ~ x, table, "lm")), coef(sgd(z ~ x, table)))
})

test_that("families from other packages are fitted through their functions", {
  skip_if_not_installed("MASS")
  skip_if_not_installed("statmod")
  altered <- MASS::negative.binomial(3)
  altered[c("linkfun", "linkinv", "mu.eta")] <- make.link("sqrt")[c("linkfun", "linkinv", "mu.eta")]
  for (family in list(MASS::negative.binomial(3), statmod::tweedie(1.5, 0), altered)) {
    reference <- glm(count ~ x + g + offset(z / 10), family, table, control = tight)
    fit <- expect_like_glm(sgd(count ~ x + g + offset(z / 10), table, family), reference)
    expect_equal(AIC(fit), AIC(reference))
  }
})

test_that("a user's link is never mistaken for the one whose name it has", {
  guessing <- make.link("logit")
  guessing$linkfun <- function(mu) qlogis((mu - 0.05) / 0.95)
  guessing$linkinv <- function(eta) 0.05 + 0.95 * plogis(eta)
  guessing$mu.eta <- function(eta) 0.95 * dlogis(eta)
  family <- binomial(guessing)
  expect_identical(family$link, "logit")
  reference <- glm(factor(binary) ~ x + z, family, table, control = tight)
  expect_like_glm(sgd(factor(binary) ~ x + z, table, family), reference)
  expect_gt(gap_to(coef(sgd(binary ~ x + z, table, "binomial")), reference), 0.5)

  altered <- poisson()
  altered$variance <- function(mu) 2 * mu
  expect_like_glm(sgd(count ~ x, table, altered), glm(count ~ x, altered, table, control = tight))
})

test_that("an error or a warning in a user's family reaches the user", {
  broken <- poisson()
  broken$mu.eta <- function(eta) stop("100% of %s%s%s went wrong")
  expect_refusal(sgd(count ~ x, table, broken), "100% of %s%s%s went wrong", "sgd_error_family")
  broken$mu.eta <- function(eta) c(exp(eta), 1)
  expect_refusal(suppressWarnings(sgd(count ~ x, table, broken)), "one value for each row")
  broken$mu.eta <- function(eta) {
    warning("my own words")
    exp(eta)
  }
  expect_warning(sgd(count ~ x, table, broken), "my own words")
  broken$variance <- NULL
  expect_refusal(sgd(count ~ x, table, broken), "variance")
})

test_that("a likelihood with a pole ends on glm()'s side of it", {
  withr::local_seed(1)
  sides <- data.frame(g = gl(2, 40), x = runif(80))
  sides$y <- 1 / (c(1, -2)[sides$g] + 0.3 * sides$x) + rnorm(80, sd = 0.05)
  family <- gaussian("inverse")
  expect_like_glm(sgd(y ~ g + x, sides, family), glm(y ~ g + x, family, sides, control = tight))
})

test_that("on many rows a user's family is tabulated, and keeps glm()'s answer", {
  skip_if_not_installed("MASS")
  skip_if_not_installed("statmod")
  large <- mixed_table(6000)
  kinked <- make.link("logit")
  kinked$linkinv <- function(eta) plogis(pmin(eta, 0.5 + eta / 2))
  kinked$mu.eta <- function(eta) dlogis(pmin(eta, 0.5 + eta / 2)) / (1 + (eta > 1))
  kinked$linkfun <- function(mu) pmax(qlogis(mu), 2 * qlogis(mu) - 1)
  cases <- list(
    list(count ~ x + g + offset(z / 10), MASS::negative.binomial(3, "sqrt")),
    list(I(1e7 * positive) ~ x + g, statmod::tweedie(2.5, 0)),
    list(I(1e5 * positive) ~ x + g, statmod::tweedie(2, -1)),
    list(positive ~ x + g, quasi(power(1 / 3), "mu")),
    list(binary ~ x + z + g, binomial(kinked))
  )
  for (case in cases) {
    reference <- glm(case[[1]], case[[2]], large, weights = w, control = tight)
    fit <- sgd(case[[1]], large, case[[2]], weights = w)
    expect_lt(gap_to(coef(fit), reference), 0.01)
    expect_equal(sqrt(diag(vcov(fit))), sqrt(diag(vcov(reference))), tolerance = 1e-3)
    expect_equal(deviance(fit), deviance(reference), tolerance = 1e-7)
    rows <- list(y = reference$y, mu = fitted(fit), w = large$w)
    expected <- sign(rows$y - rows$mu) * sqrt(case[[2]]$dev.resids(rows$y, rows$mu, rows$w))
    expect_equal(residuals(fit), expected, tolerance = 1e-8)
  }
})

test_that("a family that fails where no row lies is not troubled by its table", {
  large <- mixed_table(6000)
  reach <- max(predict(glm(count ~ g, poisson, large)))
  fussy <- poisson()
  fussy$mu.eta <- function(eta) if (max(eta) > 1.5 * reach) stop("too far") else exp(eta)
  fit <- expect_silent(sgd(count ~ g, large, fussy))
  expect_lt(gap_to(coef(fit), glm(count ~ g, poisson, large)), 0.01)
})

test_that("a user's link keeps the family's likelihood and its checks, and a user's own is asked", {
  root <- replace(make.link("sqrt"), "name", "mine")
  curve <- replace(make.link("probit"), "name", "mine")
  cases <- list(
    list(positive ~ x + g, Gamma(root)),
    list(positive ~ x + g, gaussian(root)),
    list(positive ~ x + g, inverse.gaussian(root)),
    list(count ~ x + g, poisson(root)),
    list(count ~ x + g, replace(poisson(root), "aic", list(function(y, n, mu, wt, dev) sum(mu)))),
    list(factor(binary) ~ x + g, binomial(curve)),
    list(cbind(count, 3) ~ x + g, binomial(curve))
  )
  for (case in cases) {
    reference <- glm(case[[1]], case[[2]], table, weights = w, control = tight)
    fit <- expect_like_glm(sgd(case[[1]], table, case[[2]], weights = w), reference)
    expect_equal(AIC(fit), AIC(reference), tolerance = 1e-6)
  }
  expect_refusal(sgd(count ~ x, table, binomial(curve)), "between 0 and 1", "sgd_error_response")
})
