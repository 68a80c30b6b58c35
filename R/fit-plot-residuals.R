# The plots of a fit's residuals.

# From one row in a cell to the most.
count_colours <- c("#A9C6E6", "#1F5FA8", "#071A33")

plot_residuals <- function(fit, which, main, ...) {
  panels <- diagnostic_panels(fit, which)
  # A layout of the user's own is kept, as by plot.lm().
  if (length(panels) > 1 && all(graphics::par("mfrow") == 1)) {
    layout <- graphics::par(c("mfrow", "cex"))
    on.exit(graphics::par(layout))
    graphics::par(mfrow = grDevices::n2mfrow(length(panels)))
  }
  before <- set_plot_style(mar = c(4, 4.6, 3, 1.2), ...)
  on.exit(graphics::par(rev(before)), add = TRUE, after = FALSE)
  for (panel in panels) {
    draw_panel(panel, main %||% panel$title)
  }
  invisible(fit)
}

draw_panel <- function(panel, title) {
  graphics::plot.new()
  graphics::plot.window(panel$limits$x, panel$limits$y)
  cells <- panel$cells
  if (!is.null(cells)) {
    shades <- grDevices::colorRamp(count_colours)(log(cells$count) / log(max(cells$count, 2)))
    colours <- grDevices::rgb(shades, maxColorValue = 255)
    graphics::rect(
      cells$left,
      cells$bottom,
      cells$right,
      cells$top,
      col = colours,
      border = colours
    )
  }
  notes <- c(
    if (!is.null(cells)) paste("Shade: 1 to", counted(max(cells$count)), "rows"),
    if (NROW(panel$pinned) > 0) "Crosses: beyond the edge"
  )
  if (length(notes) > 0) {
    note <- paste(notes, collapse = ". ")
    graphics::mtext(note, 3, 0.1, cex = 0.75 * graphics::par("cex"), col = plot_colours[["guide"]])
    graphics::points(panel$pinned, pch = 4, cex = 0.7)
  }
  if (!is.null(panel$points)) {
    colour <- grDevices::adjustcolor(plot_colours[["line"]], point_opacity(panel))
    graphics::points(panel$points, pch = 16, cex = 0.7, col = colour)
  }
  if (!is.null(panel$spikes)) {
    graphics::lines(panel$spikes, type = "h", col = plot_colours[["line"]])
  }
  for (guide in if (!is.null(panel$guides)) split(panel$guides, panel$guides$line)) {
    graphics::lines(guide$x, guide$y, lty = 2, col = plot_colours[["guide"]])
  }
  graphics::lines(panel$trend, col = plot_colours[["accent"]], lwd = 2)
  labels <- placed_labels(panel)
  if (nrow(labels) > 0) {
    graphics::text(labels, labels = labels$text, pos = 4 - 2 * labels$is_right, cex = 0.75)
  }
  graphics::axis(1)
  # Long numbers would run into the axis's title.
  graphics::axis(2, las = if (max(nchar(format(graphics::axTicks(2)))) > 5) 0)
  graphics::box()
  graphics::title(title, xlab = panel$xlab, font.main = 1, cex.main = 1.1)
  graphics::title(ylab = panel$ylab, line = 3.3)
}

point_opacity <- function(panel) min(0.9, max(0.25, 15 / sqrt(NROW(panel$points))))

# Labels point inwards. One that would cover an earlier one is left out.
placed_labels <- function(panel) {
  labels <- panel$labels
  near <- function(axis, share) {
    abs(outer(labels[[axis]], labels[[axis]], "-")) <= share * diff(panel$limits[[axis]])
  }
  if (NROW(panel$pinned) > 0) {
    # Clear of the crosses along the edges.
    labels$y <- clamped(labels$y, panel$limits$y + c(0.05, -0.05) * diff(panel$limits$y))
  }
  overlaps <- near("x", 0.25) & near("y", 0.06)
  labels$is_right <- labels$x > mean(panel$limits$x)
  labels$text <- shortened(labels$text, 20)
  labels[rowSums(overlaps & lower.tri(overlaps)) == 0, ]
}
