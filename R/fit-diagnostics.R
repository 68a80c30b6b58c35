# The residual diagnostics of a fit, boiled down to what a plot can show.
#
# A panel has a `title`, an `xlab` and a `ylab`, its `limits`, and some of these data frames:
#
#   points, spikes, pinned, labels   x and y; `pinned` lie beyond the edge that they are drawn on
#   cells                            the corners of a rectangle, and the `count` of rows in it
#   trend, guides                    lines through x and y; `guides` has one for each `line`

# In the order of plot.lm()'s numbers.
diagnostic_names <- c("fitted", "qq", "scale", "cook", "leverage")

is_diagnostic <- function(which) {
  is.numeric(which) || any(which %in% c("residuals", diagnostic_names))
}

diagnostic_panels <- function(fit, which) {
  with_leverage <- is_glm_like(fit) && has_leverages(fit)
  available <- if (model_kind(fit) == "multinomial") "fitted" else c("fitted", "qq", "scale")
  wanted <- if (is.numeric(which)) diagnostic_names[which] else which
  if (identical(which, "residuals")) {
    wanted <- c(available, if (with_leverage) "leverage")
  }
  if (length(wanted) == 0 || !all(wanted %in% diagnostic_names)) {
    refuse_argument("which", c("1 to 5, or among ", toString(quoted(diagnostic_names))), which)
  }
  for (name in setdiff(wanted, c(available, if (with_leverage) c("cook", "leverage")))) {
    refuse_for_model(c("plot ", quoted(name), if (!is_optimum(fit)) " in this fit"), fit$family)
  }
  rows <- diagnostic_rows(fit, with_leverage && !identical(wanted, "fitted"))
  lapply(wanted, function(name) {
    switch(
      name,
      fitted = fitted_panel(rows),
      qq = quantile_panel(rows),
      scale = scale_panel(rows),
      cook = cook_panel(rows),
      leverage = leverage_panel(rows)
    )
  })
}

# The predictor `x`, the `residual` and the `standard` one of each row of positive weight.
diagnostic_rows <- function(fit, with_leverage) {
  if (model_kind(fit) == "moments") {
    refuse_for_model("residuals to plot", fit$family)
  }
  fit <- without_padding(with_ridge_variance(fit))
  frame <- fit_frame(fit)
  rows <- switch(
    model_kind(fit),
    cox = list(
      x = unname(predict(fit)),
      residual = unname(residuals(fit)),
      standard = unname(residuals(fit, "deviance")),
      names = c("Linear predictor", "Martingale residual", "Deviance residual")
    ),
    multinomial = list(
      x = c(fitted(fit)),
      residual = c(residuals(fit)),
      names = c("Fitted probability, of every class", "Residual")
    ),
    predictor_diagnostics(fit, frame, with_leverage)
  )
  rows$trend <- fit$family[["tau"]]
  is_used <- (rows$weights %||% used_weights(frame)) > 0 & is.finite(rows$residual)
  kept <- if (!all(is_used)) which(is_used)
  by_row <- intersect(c("x", "residual", "standard", "pearson", "hat"), names(rows))
  rows[by_row] <- lapply(rows[by_row], take_rows, kept)
  rows$name_of <- function(at) {
    at <- ((kept[at] %||% at) - 1) %% row_count(frame) + 1
    row_names(replace(frame, "rows", list(frame$rows[at] %||% at)))
  }
  rows
}

predictor_diagnostics <- function(fit, frame, with_leverage) {
  problem <- fit_problem(fit, frame)
  rows <- fitted_rows(fit, frame, problem)
  pearson <- pearson_residuals(rows, fit$family)
  is_plain <- is_linear(fit$family) || !is_glm_like(fit)
  scale <- if (is_glm_like(fit)) sigma(fit) else fit[["scale"]] %||% mad(pearson[rows$weights > 0])
  hat <- if (with_leverage) leverages(fit, frame, problem, rows)$hat
  scale <- (if (isTRUE(scale > 0)) scale else 1) * sqrt(1 - (hat %||% 0))
  standard <- pearson / scale
  list(
    x = rows$eta,
    residual = pearson,
    pearson = standard,
    standard = if (is_plain) standard else deviance_residuals(fit, problem) / scale,
    hat = hat,
    weights = rows$weights,
    rank = fit$rank,
    is_folded = !is_plain,
    names = if (is_plain) {
      c("Fitted value", "Residual", "Standardised residual", "Standardised residual")
    } else {
      c("Linear predictor", "Pearson residual", "Std. deviance residual", "Std. Pearson residual")
    }
  )
}

new_panel <- function(title, xlab, ylab, parts) {
  c(list(title = title, xlab = xlab, ylab = ylab), parts)
}

level_line <- function(limits) list2DF(list(x = limits, y = c(0, 0), line = c(0, 0)))

fitted_panel <- function(rows) {
  parts <- scatter(rows$x, rows$residual, rows$residual, rows, rows$trend)
  parts$guides <- level_line(parts$limits$x)
  new_panel("Residuals against the fit", rows$names[1], rows$names[2], parts)
}

scale_panel <- function(rows) {
  sizes <- sqrt(abs(rows$standard))
  label <- paste0("Root of |", tolower_first(rows$names[3]), "|")
  new_panel("Spread against the fit", rows$names[1], label, scatter(rows$x, sizes, sizes, rows))
}

cook_distances <- function(rows) rows$pearson^2 * rows$hat / ((1 - rows$hat) * rows$rank)

leverage_panel <- function(rows) {
  # Among many rows nearly all leverages are tiny.
  by_log <- length(rows$hat) > most_points
  parts <- scatter(
    if (by_log) log10(rows$hat) else rows$hat,
    rows$pearson,
    cook_distances(rows),
    rows
  )
  at <- seq(parts$limits$x[1], parts$limits$x[2], length.out = 100)
  hat <- if (by_log) 10^at else at
  heights <- outer(sqrt(pmax(rows$rank * (1 - hat) / hat, 0)), c(-1, 1) %x% sqrt(c(0.5, 1)))
  contours <- data.frame(x = at, y = c(heights), line = c(col(heights)))
  inside <- contours$y >= parts$limits$y[1] & contours$y <= parts$limits$y[2]
  parts$guides <- rbind(level_line(parts$limits$x), contours[inside, ])
  label <- c(
    if (by_log) "Log10 of leverage" else "Leverage",
    if (any(inside)) "(dashed: Cook's 0.5, 1)"
  )
  new_panel("Residuals against leverage", paste(label, collapse = " "), rows$names[4], parts)
}

cook_panel <- function(rows) {
  distances <- cook_distances(rows)
  distances[!is.finite(distances)] <- 0
  # The largest of each run of rows, which would hide the others anyway.
  run <- ceiling(length(distances) / 1000)
  starts <- seq(1, length(distances), by = run)
  largest <- function(start) start - 1 + which.max(distances[start - 1 + seq_len(run)])
  at <- vapply(starts, largest, 0)
  parts <- list(
    spikes = data.frame(x = at, y = distances[at]),
    labels = labelled_rows(seq_along(distances), distances, distances, rows),
    limits = list(x = c(1, length(distances)), y = c(0, max(distances)))
  )
  new_panel("Cook's distance", "Row", "Cook's distance", parts)
}

# The deviance residuals of a GLM are folded, as their signs need not be balanced.
quantile_panel <- function(rows) {
  is_folded <- isTRUE(rows$is_folded)
  values <- if (is_folded) abs(rows$standard) else rows$standard
  finite <- finite_values(values)
  count <- length(finite)
  expected <- function(rank) {
    share <- (rank - 0.5) / count
    qnorm(if (is_folded) (1 + share) / 2 else share)
  }
  # Evenly along the axis, so that every row of the tails is there.
  ranks <- if (count <= most_points) {
    seq_len(count)
  } else {
    shares <- pnorm(seq(expected(1), expected(count), length.out = 400))
    middle <- round(0.5 + count * if (is_folded) 2 * shares - 1 else shares)
    sort(unique(c(1:50, pmin(pmax(middle, 1), count), count - 0:49)))
  }
  quartiles <- ceiling(count * c(0.25, 0.75))
  wanted <- sort(unique(c(ranks, quartiles)))
  found <- rust_order_statistics(finite, as.double(wanted))
  sorted <- function(ranks) found[match(ranks, wanted)]
  heights <- if (count <= most_points) sorted(c(1, count)) else fenced_range(finite)
  limits <- list(x = expected(c(1, count)), y = heights)
  points <- data.frame(x = expected(ranks), y = clamped(sorted(ranks), heights))
  is_beyond <- points$y != sorted(ranks)
  slope <- diff(sorted(quartiles)) / diff(expected(quartiles))
  line <- sorted(quartiles[1]) + slope * (limits$x - expected(quartiles[1]))
  labels <- labelled_rows(values, values, values, rows)
  labels$x <- expected(wanted[findInterval(labels$y, found)])
  labels$y <- clamped(labels$y, heights)
  new_panel(
    if (is_folded) "Half-normal quantiles" else "Normal quantiles",
    "Theoretical quantile",
    if (is_folded) paste0("|", rows$names[3], "|") else rows$names[3],
    list(
      points = points[!is_beyond, ],
      pinned = if (any(is_beyond)) points[is_beyond, ],
      guides = data.frame(x = limits$x, y = line, line = 0),
      labels = labels,
      limits = limits
    )
  )
}

finite_values <- function(values) {
  if (!is.finite(sum(values))) {
    values <- values[is.finite(values)]
  }
  if (length(values) == 0) {
    abort("argument", "The fit passes through every row, so there are no residuals to plot.")
  }
  values
}
