# Lints all R code: the package, its tests and vignettes, the benchmarks and these tools.
library(testthat)
invisible(source_test_helpers("tests/testthat", globalenv()))
lints <- c(lintr::lint_package(), lintr::lint_dir("bench"), lintr::lint_dir("tools"))
for (lint in lints) {
  print(lint)
}
quit(status = length(lints) > 0)
