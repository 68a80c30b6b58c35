test_that("a small fit's panels hold the numbers of plot.lm()", {
  for (pair in model_pairs("weighted", "trials")) {
    panels <- diagnostic_panels(pair$fit, 1:5)
    reference <- pair$reference
    expect_values(panels[[1]]$points$x, predict(reference))
    expect_values(panels[[1]]$points$y, residuals(reference, "pearson"))
    expect_values(sort(abs(panels[[2]]$points$y)), sort(abs(rstandard(reference))), 1e-5)
    expect_values(panels[[3]]$points$y, sqrt(abs(rstandard(reference))), 1e-5)
    expect_values(panels[[4]]$spikes$y, cooks.distance(reference), 1e-5)
    expect_values(panels[[5]]$points$x, hatvalues(reference), 1e-5)
    worst <- names(sort(cooks.distance(reference), decreasing = TRUE))[1:3]
    expect_setequal(panels[[4]]$labels$text, worst)
  }
})

test_that("many rows become counts on a grid, and a wild one is pinned and named", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(50000, -2, 2))
  rows$y <- rows$x + rows$x^2 + rnorm(50000)
  rows$y[777] <- 1000
  fit <- sgd(y ~ x, rows)
  panels <- diagnostic_panels(fit, "residuals")
  panel <- panels[[1]]
  expect_equal(sum(panel$cells$count), 49999)
  expect_equal(nrow(panel$pinned), 1)
  expect_true("777" %in% panel$labels$text)
  expect_lt(panel$limits$y[2], 100)
  x <- (panel$trend$x - coef(fit)[[1]]) / coef(fit)[[2]]
  expect_lt(median(abs(panel$trend$y - (x + x^2 - panel$trend$x))), 0.06)
  expect_lte(nrow(panels[[2]]$points), 500)
  expect_values(range(panels[[2]]$points$y), range(rstandard(lm(y ~ x, rows))[-777]))
  expect_equal(panels[[2]]$pinned$x, qnorm(1 - 0.5 / 50000))
})

test_that("a quantile model's trend is of its quantile, finer than a cell", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(100000))
  rows$y <- rows$x + rt(100000, 3)
  panel <- diagnostic_panels(sgd(y ~ x, rows, model_quantile(0.5)), 1)[[1]]
  expect_lt(mean(abs(panel$trend$y)), diff(panel$limits$y) / 70 / 10)
})

test_that("every model draws the panels that it has, and refuses the others", {
  withr::local_pdf(NULL)
  fits <- lapply(model_pairs("excluded", "cox", "huber", "quantile", "multinomial"), `[[`, "fit")
  fits$lasso <- penalised_poisson(penalty_lasso(0.05))
  expect_equal(unname(lengths(lapply(fits, diagnostic_panels, "residuals"))), c(4, 3, 3, 3, 1, 3))
  for (fit in fits) {
    expect_silent(plot(fit, "residuals"))
  }
  expect_equal(par("mfrow"), c(1, 1))
  expect_refusal(plot(fits$cox, "cook"), "no plot \"cook\"")
  expect_refusal(plot(fits$excluded, 6), "`which`")
  expect_error(plot(sgd_strip(fits$excluded), 1), class = "sgd_error_stripped")
})
