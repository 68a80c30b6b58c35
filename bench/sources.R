#!/usr/bin/env Rscript
# A logistic model of 20 columns from Parquet files that are sorted by the response.
#
#   Rscript bench/sources.R FOLDER [rows = 1e7] [contender ...]
#
# The files are written to FOLDER unless they are there. Each contender runs in a process of its
# own, whose whole peak of memory is shown.

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
rows <- as.numeric(c(arguments[-1], 1e7)[1])
chosen <- if (length(arguments) > 2) arguments[-(1:2)] else c("ours", "biglm", "fastglm")

# Given its outcome, a row is normal, which makes the model logistic.
write_files <- function(folder, files) {
  dir.create(folder, recursive = TRUE)
  set.seed(1)
  for (i in seq_len(files)) {
    y <- as.integer(i > 0.7 * files)
    shared <- stats::rnorm(1e6)
    columns <- lapply(1:20, function(j) j * (stats::rnorm(1e6) + shared + y * sin(j) / 4 + 2))
    table <- data.frame(y, stats::setNames(columns, paste0("x", 1:20)))
    arrow::write_parquet(table, file.path(folder, sprintf("%04d.parquet", i)))
  }
}

run <- function(who, folder) {
  formula <- stats::reformulate(paste0("x", 1:20), "y")
  files <- list.files(folder, full.names = TRUE)
  at <- 0
  reader <- function(reset = FALSE) {
    at <<- if (reset) 0 else at + 1
    if (at %in% seq_along(files)) as.data.frame(arrow::read_parquet(files[at]))
  }
  matrices <- function(k) {
    chunk <- arrow::read_parquet(files[k])
    list(X = stats::model.matrix(formula, chunk), y = as.double(chunk$y))
  }
  lapply(c("arrow", if (who == "ours") "implicitsgd" else who), loadNamespace)
  seconds <- system.time({
    fit <- switch(
      who,
      ours = implicitsgd::sgd(formula, folder, "binomial"),
      biglm = biglm::bigglm(formula, reader, family = stats::binomial(), maxit = 20),
      fastglm = fastglm::fastglm_streaming(matrices, length(files), stats::binomial())
    )
  })[[3]]
  peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
  list(
    seconds = seconds,
    megabytes = as.numeric(gsub("\\D", "", peak)) / 1024,
    coef = stats::coef(fit),
    se = if (who == "fastglm") fit$se else sqrt(diag(stats::vcov(fit)))
  )
}

if (!dir.exists(folder)) {
  write_files(folder, rows / 1e6)
}
first <- NULL
for (who in chosen) {
  result <- callr::r(run, list(who, folder))
  first <- if (is.null(first)) result else first
  gap <- max(abs(result$coef - first$coef) / first$se)
  cat(sprintf(
    "%-8s %7.2f s %6.0f MB  within %.4f SE of the first\n",
    who,
    result$seconds,
    result$megabytes,
    gap
  ))
}
