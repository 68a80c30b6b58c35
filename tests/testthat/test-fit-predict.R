table <- transform(
  mixed_table(400),
  town = c("Oslo", "Rome", "Bern", "Riga"),
  day = Sys.Date() + id
)
formula <- count ~ splines::bs(x, 4) + g * z + town + day + offset(log(w))
fit <- sgd(formula, table, quasipoisson)
reference <- glm(formula, quasipoisson, table, control = tight)

test_that("predictions and their errors are glm()'s, for fitted and new rows", {
  new <- table[c(9, 3, 200, 41), names(table) != "count"]
  new$z[2] <- NA
  new$g <- as.character(new$g)
  new$town <- factor(new$town, c("Unused", "Rome", "Riga", "Oslo", "Bern"))
  for (type in c("link", "response", "terms")) {
    expect_equal(
      predict(fit, type = type, se.fit = TRUE),
      predict(reference, type = type, se.fit = TRUE),
      tolerance = 1e-6
    )
    expect_equal(
      predict(fit, new[-2, ], type, se.fit = TRUE),
      predict(reference, new[-2, ], type, se.fit = TRUE),
      tolerance = 1e-6
    )
  }
  expect_equal(predict(fit, new), predict(reference, new), tolerance = 1e-6)
  expect_length(predict(fit, new, na.action = na.omit), 3)
  expect_identical(unname(predict(fit, transform(new, z = NA))), rep(NA_real_, 4))
  expect_length(predict(sgd(z ~ x + g, table), table[0, ], se.fit = TRUE)$se.fit, 0)
})

test_that("new rows that do not fit the model are refused with the cause", {
  new <- table[1:3, ]
  z <- 1:3
  expect_refusal(predict(fit, transform(new, town = "Lima")), "`town`.*Lima", "sgd_error_level")
  expect_refusal(predict(fit, new[names(new) != "z"]), "no column `z`")
  expect_refusal(predict(fit, transform(new, g = 1)), "`g` was a factor")
  expect_refusal(predict(fit, transform(new, z = "1")), "`z` was numeric")
  expect_refusal(predict(fit, transform(new, day = as.POSIXct(day))), "`day` was a date")
  expect_refusal(predict(fit, transform(new, z = Inf)), "`z` is infinite")
  expect_refusal(predict(fit, data = new), "`data`")
})

test_that("only rows that a redundant fit leaves open give a warning", {
  redundant <- sgd(z ~ x + double, transform(table, double = 2 * x))
  expect_no_warning(predict(redundant, data.frame(x = 5, double = 10)))
  expect_warning(
    predict(redundant, data.frame(x = 5, double = c(10, 11))),
    "row 2",
    class = "sgd_warning_not_estimable"
  )
})
