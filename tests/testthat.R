library(testthat)
library(implicitsgd)

test_check("implicitsgd")
