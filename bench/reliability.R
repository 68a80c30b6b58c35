#!/usr/bin/env Rscript
# Fits random hard tables, and tallies how each ends. See docs/reliability.md.
#
#   Rscript bench/reliability.R [--first=1] [--cases=10000] [--levels=30]
#
# With `--levels`, each table has such a factor, and takes the route of very many levels.
library(implicitsgd)
library(testthat)
source("bench/options.R")
for (helper in c("random-tables", "random-verdict", "settings", "wide")) {
  source(paste0("tests/testthat/helper-", helper, ".R"))
}

seeds <- seq(option("first", 1), length.out = option("cases", 10000))
levels <- option("levels", 0)

verdicts <- vapply(seeds, FUN.VALUE = "", function(seed) {
  case <- random_case(seed, levels)
  verdict <- if (levels > 0) as_if_wide(random_verdict(case)) else random_verdict(case)
  if (!verdict %in% sound_verdicts) {
    model <- paste(case$family$family, case$family$link)
    cat(seed, verdict, model, nrow(case$data), toString(case$hazards), sep = " | ", fill = 200)
    flush(stdout())
  }
  verdict
})
print(as.data.frame(sort(table(verdicts), decreasing = TRUE)), row.names = FALSE, right = FALSE)
quit(status = as.integer(!all(verdicts %in% sound_verdicts)))
