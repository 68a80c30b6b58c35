#' Plot a fit
#'
#' * `"path"`: the estimates against the rows read. Up to nine coefficients get a panel each, with
#'   the final 95% interval shaded. More share one panel, as distances from their final values in
#'   standard errors.
#' * `"coefficients"`: the estimates with their intervals, without the intercept. Beyond 40, they
#'   are grouped by term. Where units differ so much that some intervals would be invisible, each
#'   estimate is shown in its own standard errors.
#' * `"convergence"`: the distance of the worst coefficient from its final value, against the rows
#'   read, with the tolerance and the certificate.
#'
#' @param x A fit from [sgd()] or [sgd_xy()].
#' @param which A string: `"path"`, `"coefficients"` or `"convergence"`.
#' @param parm `NULL`, or the names or numbers of the coefficients to show.
#' @param level A number between 0 and 1: the intervals' coverage.
#' @inheritParams vcov.sgd_fit
#' @param main `NULL`, or a string: the title.
#' @param ... Graphical parameters for [par()], such as `cex`.
#' @return `x`, invisibly.
#' @examples
#' fit <- sgd(stations ~ mag + depth, quakes, "poisson")
#' plot(fit)
#' plot(fit, "coefficients", type = "robust")
#' plot(fit, "convergence")
#' @export
plot.sgd_fit <- function(
  x,
  which = "path",
  parm = NULL,
  level = 0.95,
  type = NULL,
  cluster = NULL,
  main = NULL,
  ...
) {
  if (identical(which, "rate")) {
    abort("argument", "`which = \"rate\"` needs a learning rate, and \"auto\" has none.")
  }
  which <- match_choice(which, c("path", "coefficients", "convergence"), "which")
  check_level(level)
  shown <- shown_coefficients(x, which, parm, level, vcov(x, type, cluster))
  unknown <- setdiff(...names(), names(graphics::par()))
  if (length(unknown) > 0) {
    abort("argument", "Unknown argument `", unknown[1], "`.")
  }
  before <- graphics::par(list(
    las = 1,
    bty = "l",
    mgp = c(2.6, 0.7, 0),
    mar = c(4, 5, 3, 1.5),
    ...
  ))
  on.exit(graphics::par(rev(before)))
  switch(
    which,
    path = plot_path(x, shown, main),
    coefficients = plot_coefficients(shown, level, main),
    convergence = plot_convergence(x, shown, main)
  )
  invisible(x)
}

plot_colours <- c(line = "#1F5FA8", accent = "#D1650F", band = "#DCE8F5", guide = "grey45")

shown_coefficients <- function(fit, which, parm, level, covariance) {
  assign <- fit$blueprint$assign
  chosen <- chosen_coefficients(fit, parm)
  chosen <- chosen[!is.na(fit$coefficients[chosen])]
  if (which == "coefficients" && is.null(parm) && any(assign[chosen] > 0)) {
    chosen <- chosen[assign[chosen] > 0]
  }
  error <- sqrt(diag(covariance))[chosen]
  if (length(chosen) == 0 || !all(is.finite(error))) {
    abort("argument", "There is no coefficient with a standard error to plot.")
  }
  # An exact fit has errors of zero.
  error <- pmax(error, 1e-15 * abs(fit$coefficients[chosen]), 1e-300)
  list(
    position = chosen,
    name = names(fit$coefficients)[chosen],
    error = error,
    term = c("(Intercept)", fit$blueprint$term_labels)[assign[chosen] + 1],
    estimate = fit$coefficients[chosen],
    margin = qnorm((1 + level) / 2) * error
  )
}

# Long names lose their middle, as levels tend to differ at the end.
shortened <- function(names, width) {
  long <- nchar(names) > width
  half <- (width - 2) %/% 2
  names[long] <- paste0(substr(names, 1, half), "..", substring(names, nchar(names) - half + 1))[
    long
  ]
  names
}
