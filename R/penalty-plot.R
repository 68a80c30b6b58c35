# The plots of a penalised fit, and what they share with those of a path.

most_named_lines <- 12

#' @rdname sgd_penalized
#' @export
plot.sgd_penalized <- function(x, which = "path", parm = NULL, main = NULL, ...) {
  which <- match_choice(which, c("path", "coefficients", "convergence"), "which")
  if (which == "coefficients" && is_smooth(x$penalty)) {
    x <- with_ridge_variance(x)
    if (!is.null(x$unscaled)) {
      return(plot.sgd_fit(x, which, parm, main = main, ...))
    }
  }
  chosen <- if (is.null(parm)) {
    leading_coefficients(x, if (which == "path") 500 else most_labelled)
  } else {
    chosen_coefficients(x, parm)
  }
  is_slope <- rep_len(x$blueprint$assign > 0, length(x$coefficients))[chosen]
  if (is.null(parm) && any(is_slope)) {
    chosen <- chosen[is_slope]
  }
  if (length(chosen) == 0 && which != "convergence") {
    abort("argument", "Every coefficient is zero, so there is none to plot.")
  }
  before <- set_plot_style(...)
  on.exit(graphics::par(rev(before)))
  steps <- x$trace$steps / x$rows
  values <- standardized_estimates(x$trace$path[chosen, , drop = FALSE], x$scaling$factors[chosen])
  names <- names(x$coefficients)[chosen]
  switch(
    which,
    path = {
      draw_named_lines(steps, values, names, range(steps))
      graphics::axis(1, unique(round(pretty(steps))))
      graphics::title(main %||% "Path of the estimates", xlab = "Newton steps")
    },
    coefficients = {
      last <- values[, ncol(values)]
      shown <- list(name = names, estimate = last, low = pmin(last, 0), high = pmax(last, 0))
      draw_labelled(shown, standardized_label)
      graphics::box()
      graphics::title(main %||% "Coefficients")
    },
    convergence = plot_gaps(steps, x$distances, x$control$tolerance, main)
  )
  invisible(x)
}

standardized_label <- "Coefficient of the standardised column"

# Returns the settings to restore.
set_plot_style <- function(...) {
  unknown <- setdiff(...names(), names(graphics::par()))
  if (length(unknown) > 0) {
    abort("argument", "Unknown argument `", unknown[1], "`.")
  }
  style <- list(las = 1, bty = "l", mgp = c(2.6, 0.7, 0), mar = c(4, 5, 4.5, 1.5), ...)
  in_context(graphics::par(style), "argument", "Can't use these graphical parameters")
}

plot_gaps <- function(steps, distances, tolerance, main) {
  distances <- pmax(distances, min(1e-10, tolerance))
  graphics::plot.new()
  graphics::plot.window(range(steps), range(distances, tolerance, finite = TRUE), log = "y")
  graphics::abline(h = tolerance, lty = 2, col = plot_colours[["guide"]])
  graphics::lines(steps, distances, type = "o", pch = 16, col = plot_colours[["line"]])
  graphics::axis(1, unique(round(pretty(steps))))
  graphics::axis(2)
  graphics::box()
  graphics::title(main %||% "Convergence", xlab = "Newton steps (dashed: the tolerance)")
  graphics::title(ylab = "Distance over the working set, in standard errors", line = 3.8)
}

# A line for each row of `values`. Those that end furthest from zero are named at their ends.
draw_named_lines <- function(at, values, names, limits, log = "") {
  ends <- values[, ncol(values)]
  named <- utils::head(order(-abs(ends)), most_named_lines)
  labels <- shortened(names[named], 20)
  size <- 0.8 * graphics::par("cex")
  room <- max(0, graphics::strwidth(labels, "inches", cex = 0.8)) + 0.2
  graphics::par(mai = replace(graphics::par("mai"), 4, min(room, graphics::par("fin")[1] / 3)))
  graphics::plot.new()
  graphics::plot.window(limits, range(values, 0), log = log)
  graphics::abline(h = 0, col = "grey85")
  colours <- rep("grey75", nrow(values))
  colours[named] <- grDevices::hcl.colors(max(2, length(named)), "Dark 3")[seq_along(named)]
  for (k in c(setdiff(seq_along(ends), named), named)) {
    style <- if (length(at) > 1) "l" else "p"
    graphics::lines(at, values[k, ], style, col = colours[k], lwd = 1 + 0.8 * (k %in% named))
  }
  if (length(named) > 0) {
    heights <- spread_apart(ends[named], 1.3 * graphics::strheight("M", cex = 0.8))
    graphics::mtext(labels, 4, 0.2, at = heights, col = colours[named], cex = size)
  }
  graphics::axis(2)
  graphics::box()
  graphics::title(ylab = standardized_label, line = 3.6)
}

# The nearest positions that are at least `gap` apart.
spread_apart <- function(positions, gap) {
  ranks <- rank(positions, ties.method = "first")
  (isoreg(sort(positions) - gap * seq_along(ranks))$yf + gap * seq_along(ranks))[ranks]
}
