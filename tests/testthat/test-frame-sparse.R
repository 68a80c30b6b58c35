skip_if_not_installed("Matrix")

set.seed(1)
sparse <- Matrix::rsparsematrix(900, 12, 0.08, rand.x = function(n) rexp(n) + 1)
sparse <- cbind(sparse, 1.7e9 + 100 * rnorm(900), sparse[, 1] - 2 * sparse[, 2], 0)
colnames(sparse) <- paste0("w", 1:15)
dense <- as.matrix(sparse)
counts <- rpois(900, exp(drop(dense[, 1:12] %*% rnorm(12, sd = 0.1))))

test_that("a sparse matrix gives glm()'s fit, with a timestamp and redundant columns in it", {
  weights <- rep(0:2, 300)
  table <- data.frame(counts, dense[, 1:12], time = dense[, 13] - 1.7e9)
  for (family in list(gaussian(), poisson(), quasi("log", "constant"))) {
    reference <- glm(counts ~ ., family, table, weights, mustart = counts + 1, control = tight)
    fit <- sgd_xy(sparse, counts, family, weights = weights)
    expect_named(which(is.na(coef(fit))), c("w14", "w15"))
    expect_equal(deviance(fit), deviance(reference), tolerance = 1e-7)
    expect_equal(fitted(fit), fitted(reference), tolerance = 1e-5)
  }
  reference <- glm(counts ~ 0 + ., poisson, data.frame(counts, dense[, 1:12]), control = tight)
  expect_like_glm(sgd_xy(sparse[, 1:12], counts, "poisson", intercept = FALSE), reference)
})

test_that("the methods of a fit agree between a sparse matrix and a dense one", {
  fits <- lapply(list(sparse, dense), sgd_xy, counts, "poisson")
  agree <- function(part) expect_equal(part(fits[[1]]), part(fits[[2]]), tolerance = 1e-6)
  agree(function(fit) vcov(fit, "robust"))
  agree(function(fit) vcov(fit, cluster = rep(1:30, 30)))
  agree(function(fit) predict(fit, sparse[5:1, 15:1], se.fit = TRUE))
  agree(function(fit) predict(fit, type = "terms"))
  agree(function(fit) anova(fit)$Deviance)
  agree(function(fit) coef(update(fit, model = "gaussian")))
  agree(model.matrix)
  agree(residuals)
})

test_that("the other classes of Matrix are converted", {
  x <- sparse[, 1:12]
  pattern <- coef(sgd_xy(as.matrix(x) != 0, counts))
  for (class in c("TsparseMatrix", "RsparseMatrix", "denseMatrix")) {
    expect_equal(coef(sgd_xy(methods::as(x, class), counts)), coef(sgd_xy(x, counts)))
  }
  expect_equal(coef(sgd_xy(x != 0, counts)), pattern)
  expect_equal(coef(sgd_xy(methods::as(x, "nMatrix"), counts)), pattern)
  fit <- sgd_xy(x, counts, intercept = FALSE)
  expect_equal(unname(predict(fit, Matrix::Diagonal(12))), unname(coef(fit)))
})

test_that("missing entries drop their rows, and infinite ones are named", {
  x <- sparse[, 1:13]
  x[c(7, 400), 3] <- NA
  expect_equal(coef(sgd_xy(x, counts)), coef(sgd_xy(as.matrix(x), counts)))
  expect_identical(unname(which(is.na(predict(sgd_xy(x, counts), x)))), c(7L, 400L))
  x[20, 5] <- -Inf
  expect_refusal(sgd_xy(x, counts), "Column `w5` of `x` is infinite in row 20")
})

test_that("corrupt slots are refused", {
  changes <- list(
    i = function(i) replace(i, 3, 900L),
    i = function(i) replace(i, 1, -1L),
    i = rev,
    p = function(p) replace(p, 2, 1e6L),
    p = function(p) p[-1],
    x = function(x) x[-1],
    x = as.character,
    Dim = function(size) c(10L, size[2]),
    Dim = function(size) NA_integer_
  )
  fit <- sgd_xy(sparse, counts)
  for (k in seq_along(changes)) {
    x <- sparse
    attr(x, names(changes)[k]) <- changes[[k]](attr(x, names(changes)[k]))
    expect_refusal(sgd_xy(x, counts), "`x` is a corrupt", "sgd_error_data")
    expect_refusal(predict(fit, x), "`newdata` is a corrupt", "sgd_error_data")
  }
  expect_refusal(sgd(counts ~ sparse), "`sparse` must be")
})
