test_that("the number of threads changes no bit of the answer", {
  made <- dense_table(6e4, 60)
  table <- data.frame(made$x, y = made$binary, g = factor(seq_len(6e4) %% 40), id = rep(1:600, 100))
  for (formula in list(y ~ . - g - id, y ~ x1 + x2 + g)) {
    answers <- lapply(c(1, 2, 5), function(threads) {
      fit <- sgd(formula, table, "binomial", control = sgd_control(threads = threads))
      list(
        sgd_trace(fit),
        vcov(fit),
        vcov(fit, "robust"),
        vcov(fit, cluster = ~id),
        deviance(fit),
        predict(fit, se.fit = TRUE)
      )
    })
    expect_identical(answers[[2]], answers[[1]])
    expect_identical(answers[[3]], answers[[1]])
  }
})

test_that("R CMD check limits the threads to two", {
  count <- function() asNamespace("implicitsgd")$thread_count(implicitsgd::sgd_control(threads = 8))
  expect_equal(in_fresh_process(count, env = c("_R_CHECK_LIMIT_CORES_" = "TRUE")), 2)
  unchecked <- c("_R_CHECK_LIMIT_CORES_" = "", "_R_CHECK_PACKAGE_NAME_" = "")
  expect_equal(in_fresh_process(count, env = unchecked), 8)
})

test_that("a percent sign in a name stays text, in results and in errors", {
  table <- data.frame(y = mtcars$mpg, `%s%s%n 5%` = mtcars$wt, check.names = FALSE)
  expect_equal(coef(sgd(y ~ ., table)), coef(lm(y ~ ., table)))
  table[3, 2] <- Inf
  expect_error(sgd(y ~ ., table), "`%s%s%n 5%` is infinite", fixed = TRUE, class = "sgd_error")
})

test_that("forked workers can fit after a threaded fit", {
  skip_on_os("windows")
  fits <- in_fresh_process(function() {
    x <- matrix(sin(seq_len(2e6)^1.5), ncol = 10)
    control <- implicitsgd::sgd_control(threads = 2)
    fit <- function(...) {
      coef(implicitsgd::sgd_xy(x, x[, 1] + cos(1:2e5) > 0, "binomial", control = control))
    }
    c(list(fit()), parallel::mclapply(1:2, fit, mc.cores = 2))
  })
  expect_identical(fits[2:3], fits[c(1, 1)])
})

test_that("Ctrl-C stops a fit inside Rust, and R stays usable", {
  skip_on_os("windows")
  seen <- in_fresh_process(function() {
    namespace <- asNamespace("implicitsgd")
    signalled <- function() tools::pskill(Sys.getpid(), tools::SIGINT) && is.null(Sys.sleep(0))
    if (tryCatch(signalled(), interrupt = function(condition) FALSE)) {
      return(NULL)
    }
    x <- matrix(runif(6e6), ncol = 1500)
    # The progress line is the one place where R runs during a pass.
    asked <- 0
    interrupting <- function(...) {
      show <- function(...) {
        asked <<- asked + 1
        tools::pskill(Sys.getpid(), tools::SIGINT)
      }
      list(show = show, clear = function() NULL)
    }
    utils::assignInNamespace("new_progress", interrupting, namespace)
    control <- implicitsgd::sgd_control(progress = TRUE, threads = 2)
    ending <- tryCatch(
      class(implicitsgd::sgd_xy(x, x[, 1] > runif(4000), "binomial", control = control)),
      interrupt = function(condition) "interrupted"
    )
    list(ending = ending, asked = asked, after = coef(implicitsgd::sgd(mpg ~ wt, mtcars)))
  })
  skip_if(is.null(seen), "R was started with SIGINT ignored")
  expect_identical(seen$ending, "interrupted")
  expect_identical(seen$asked, 1)
  expect_equal(seen$after, coef(lm(mpg ~ wt, mtcars)))
})

test_that("progress shows the pass and the share of rows, then wipes its line", {
  shown <- capture.output(type = "message", {
    progress <- new_progress(2000, delay = 0)
    progress$show(3, 500)
    progress$clear()
  })
  expect_match(paste(shown, collapse = ""), "Pass 3: 25% of 2,000 rows.* {20}")
  expect_silent(new_progress(2000)$show(1, 1))
})
