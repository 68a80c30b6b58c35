# Which flights out of New York arrive late?
library(implicitsgd)

flights <- subset(nycflights13::flights, !is.na(arr_delay))
flights <- subset(flights, dest %in% names(which(table(dest) >= 30)))
flights <- transform(flights, late = arr_delay > 15, month = factor(month), hour = factor(hour))

seconds <- system.time(
  fit <- sgd(late ~ carrier + origin + dest + month + hour + air_time, flights, "binomial")
)[["elapsed"]]

print(summary(fit))
cat(sprintf("%d rows and %d coefficients in %.3f seconds.\n", nobs(fit), fit$rank, seconds))
