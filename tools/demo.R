# Which flights out of New York arrive late? Without that data: how widely is an earthquake felt?
library(implicitsgd)

if (requireNamespace("nycflights13", quietly = TRUE)) {
  rows <- subset(nycflights13::flights, !is.na(arr_delay))
  rows <- subset(rows, dest %in% names(which(table(dest) >= 30)))
  rows <- transform(rows, late = arr_delay > 15, month = factor(month), hour = factor(hour))
  call <- quote(sgd(late ~ carrier + origin + dest + month + hour + air_time, rows, "binomial"))
} else {
  call <- quote(sgd(stations ~ mag + depth, quakes, "poisson"))
}

seconds <- system.time(fit <- eval(call))[["elapsed"]]
print(summary(fit))
cat(sprintf("%d rows and %d coefficients in %.3f seconds.\n", nobs(fit), fit$rank, seconds))
