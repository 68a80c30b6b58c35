# The plot of plain SGD's limiting variance against its rate.

plot_rate <- function(fit, main) {
  eigenvalues <- information_eigenvalues(fit)
  limits <- limits_of(eigenvalues)
  best <- best_gamma1(eigenvalues)
  method <- fit$procedure$method
  plain <- identical(method$metric, "identity") && has_theory(method) && !method$average
  used <- if (plain && identical(fit$rate$exponent, 1)) fit$rate$gamma1
  relative <- function(rates) {
    total <- function(rate) sum(rate^2 * eigenvalues / (2 * rate * eigenvalues - 1))
    ifelse(rates > limits[[1]], vapply(rates, total, 0) / sum(1 / eigenvalues), NA)
  }
  across <- range(limits, 20 * best, used) * c(0.6, 1.2)
  rates <- limits[[1]] * (1 + exp(seq(log(1e-4), log(across[2] / limits[[1]]), length.out = 300)))
  graphics::plot.new()
  graphics::plot.window(across, c(1, 3 * relative(across[2])), log = "xy")
  colours <- c(plot_colours[c("guide", "accent", "line")], "black")
  graphics::abline(v = limits, lty = 2, col = colours[1:2])
  graphics::lines(rates, relative(rates), col = colours[3], lwd = 2)
  graphics::points(
    c(best, used),
    relative(c(best, used)),
    pch = c(16, 8),
    col = colours[3:4],
    cex = 1.3
  )
  labels <- c("Variance of order 1/n above", "Explicit SGD stable below", "Optimum", "This fit")
  shown <- seq_len(3 + length(used))
  graphics::legend(
    "top",
    paste(labels[shown], signif(c(limits, best, used), 3)),
    lty = c(2, 2, NA, NA),
    pch = c(NA, NA, 16, 8),
    col = colours,
    cex = 0.8,
    bg = "white",
    box.lty = 0,
    inset = 0.02
  )
  for (side in 1:2) {
    graphics::axis(side, graphics::axTicks(side), sprintf("%g", graphics::axTicks(side)))
  }
  graphics::box()
  graphics::title(main %||% "Variance of plain SGD at the rate gamma1 / n", xlab = "gamma1")
  graphics::title(ylab = "Total variance, over the Cramer-Rao bound", line = 3.6)
}
