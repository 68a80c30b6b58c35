# poly(), ns(), bs(), scale() and factor() on many rows. Each stand-in here takes the arguments of
# R's function and gives its value, to rounding, and calls that function for any unusual case.

# Below this, R's own functions are as fast.
least_basis_rows <- 2000
most_quick_knots <- 200
most_quick_degree <- 30

# The stand-in for the function that `expression` calls in `data`, or NULL.
quick_function <- function(expression, data, env) {
  if (is.data.frame(data) && .row_names_info(data, 2L) < least_basis_rows) {
    return(NULL)
  }
  has_column_first <- length(expression) > 1 && c(names(expression)[2], "")[1] %in% c("", "x")
  name <- all.names(expression[[1]])
  if (!has_column_first || !any(name %in% c("factor", "as.factor", names(learnt_arguments)))) {
    return(NULL)
  }
  switch(
    standard_name(expression, env),
    factor = function(x, ...) if (...length() == 0) quick_factor(x, factor) else factor(x, ...),
    as.factor = function(x, ...) {
      if (...length() == 0) quick_factor(x, as.factor) else as.factor(x, ...)
    },
    poly = quick_poly,
    scale = quick_scale,
    ns = function(x, ...) quick_spline(splines::ns, x, ...),
    bs = function(x, ...) quick_spline(splines::bs, x, ...)
  )
}

# What the function `name` would learn from `x`, as further arguments, or NULL for an unusual case.
learnt_from <- function(name, x, arguments) {
  if (is.numeric(x) && is.null(dim(x))) {
    switch(
      name,
      scale = learn_scale(x, arguments),
      poly = learn_polynomials(x, arguments),
      learn_knots(x, arguments, getExportedValue("splines", name))
    )
  }
}

is_long_column <- function(x) {
  length(x) >= least_basis_rows && is.numeric(x) && is.null(attributes(x))
}

on_column <- function(routine, x, ...) {
  call_core(function(session) routine(x, ..., session), sgd_control(progress = FALSE), length(x))
}

# `values` as a matrix with the attributes of `template`, which has other rows.
shaped_like <- function(values, template) {
  size <- c(length(values) / ncol(template), ncol(template))
  `attributes<-`(values, replace(attributes(template), "dim", list(size)))
}

# As range(), without the missing values.
value_range <- function(x) rust_range_within(as.double(x), -Inf, Inf)

known_values <- function(x) if (anyNA(x)) x[!is.na(x)] else x

# `factor()` turns every element into text. Its distinct values are enough.
quick_factor <- function(x, make_factor) {
  if (is.object(x) || !(is.numeric(x) || is.character(x))) {
    return(make_factor(x))
  }
  encoded <- rust_encode(x)
  make_factor(unname(x[encoded$firsts]))[encoded$codes]
}

quick_scale <- function(x, ...) {
  arguments <- list(...)
  if (is_long_column(x) && ...length() == 0) {
    arguments <- learn_scale(x, arguments)
  }
  is_given <- identical(names(arguments), learnt_arguments$scale) &&
    all(vapply(arguments, is_number, NA))
  if (!is_long_column(x) || !is_given) {
    return(scale(x, ...))
  }
  shaped_like((x - arguments$center) / arguments$scale, do.call(scale, c(list(0), arguments)))
}

learn_scale <- function(x, arguments) {
  x <- known_values(x)
  if (length(arguments) == 0 && length(x) > 1) {
    found <- on_column(rust_recurrence, x, 1L)
    list(center = found$alpha, scale = sqrt(found$norm2[3] / (length(x) - 1)))
  }
}

quick_poly <- function(x, ...) {
  arguments <- list(...)
  coefs <- if (is_long_column(x)) arguments[["coefs"]] %||% learn_polynomials(x, arguments)$coefs
  arguments$coefs <- NULL
  degree <- polynomial_degree(arguments)
  if (!is.list(coefs) || !identical(lengths(coefs), c(alpha = degree, norm2 = degree + 2L))) {
    return(poly(x, ...))
  }
  values <- on_column(rust_polynomials, x, as.double(coefs$alpha), as.double(coefs$norm2))
  shaped_like(with_gaps_of(x, values), poly(0, degree = degree, coefs = coefs))
}

# Rust takes a missing integer for a number.
with_gaps_of <- function(x, values) if (anyNA(x)) replace(values, is.na(x), NA) else values

# NA unless `arguments` are a degree alone.
polynomial_degree <- function(arguments) {
  is_alone <- length(arguments) == 1 && c(names(arguments), "")[1] %in% c("", "degree")
  if (is_alone && is_number(arguments[[1]]) && arguments[[1]] %in% seq_len(most_quick_degree)) {
    as.integer(arguments[[1]])
  } else {
    NA_integer_
  }
}

learn_polynomials <- function(x, arguments) {
  degree <- polynomial_degree(arguments)
  if (is.na(degree) || anyNA(x)) {
    return(NULL)
  }
  coefs <- on_column(rust_recurrence, x, degree)
  # With few distinct values, or far outliers, a polynomial is what rounding leaves of the last.
  rises <- coefs$norm2[-(1:2)] / coefs$norm2[-c(1, degree + 2)]
  reach <- max(rises) + max(abs(coefs$alpha - coefs$alpha[1]))^2 + 1e-12 * coefs$alpha[1]^2
  is_sound <- all(rises > 1e-8 * reach) && length(x) * prod(rises / reach) > 1e-10
  if (isTRUE(is_sound)) list(coefs = coefs)
}

quick_spline <- function(spline, x, ...) {
  arguments <- if (is_long_column(x)) named_arguments(spline, list(...))
  if (!is.null(arguments)) {
    learnt <- learn_knots(x, arguments, spline)
    arguments[names(learnt)] <- learnt
  }
  breaks <- spline_breaks(arguments)
  if (is.null(breaks)) {
    return(spline(x, ...))
  }
  at <- function(x) do.call(function(...) spline(x, ...), arguments)
  # R's values at four points of each piece fix its cubics. One is the break, so zeros there stay.
  widths <- diff(breaks)
  points <- outer(0:3 / 4, widths) + rep(breaks[-length(breaks)], each = 4)
  samples <- at(c(points, max(breaks)))
  cubics <- array(0, c(4, length(breaks), ncol(samples)))
  for (k in seq_along(widths)) {
    powers <- outer((points[, k] - breaks[k]) / widths[k], 0:3, `^`)
    cubics[, k, ] <- solve(powers, samples[4 * k - 3:0, , drop = FALSE]) / widths[k]^(0:3)
  }
  cubics[1, , ] <- samples[seq(1, nrow(samples), 4), ]
  values <- with_gaps_of(x, on_column(rust_cubics, x, breaks, cubics))
  ends <- range(breaks)
  if (is.null(learnt) && any(value_range(x) * c(-1, 1) > ends * c(-1, 1))) {
    beyond <- which(x < ends[1] | x > ends[2])
    values[c(outer(beyond, length(x) * (seq_len(ncol(samples)) - 1), `+`))] <- at(x[beyond])
  }
  shaped_like(values, samples)
}

named_arguments <- function(spline, arguments) {
  as.list(match.call(spline, as.call(c(quote(spline), quote(x), arguments))))[-(1:2)]
}

# The knots in order, if they are all given, and cubics can be told between them.
spline_breaks <- function(arguments) {
  ends <- arguments$Boundary.knots
  knots <- c(arguments$knots, ends)
  is_usual <- is.numeric(arguments$knots) &&
    length(ends) == 2 &&
    all(is.finite(knots)) &&
    length(knots) <= most_quick_knots &&
    all(range(knots) == range(ends)) &&
    isTRUE((arguments$degree %||% 3) %in% 1:3)
  breaks <- if (is_usual) as.double(sort(unique(knots)))
  is_apart <- length(breaks) > 1 && min(diff(breaks)) > max(1e-9 * abs(breaks), 1e-90)
  if (is_apart && max(abs(breaks)) < 1e90) breaks
}

# Quantiles take a copy or two of the column, where the basis would take many.
learn_knots <- function(x, arguments, spline) {
  arguments <- named_arguments(spline, arguments)
  if (!is.null(arguments$Boundary.knots) || length(x <- known_values(x)) < 2) {
    return(NULL)
  }
  ends <- value_range(x)
  if (!is.null(arguments$knots)) {
    return(list(Boundary.knots = ends))
  }
  count <- length(attr(do.call(spline, c(list(0:1), arguments)), "knots"))
  knots <- quantiles_of(x, seq(0, 1, length.out = count + 2)[-c(1, count + 2)])
  # Versions of R differ in what they do with a knot on the boundary.
  if (!any(knots %in% ends)) list(knots = knots, Boundary.knots = ends)
}

# As quantile(), for values of which none is missing.
quantiles_of <- function(x, shares) {
  at <- 1 + (length(x) - 1) * shares
  ranks <- sort(unique(c(floor(at), ceiling(at))))
  values <- rust_order_statistics(as.double(x), ranks)
  low <- values[match(floor(at), ranks)]
  high <- values[match(ceiling(at), ranks)]
  as.double(ifelse(low == high, low, (1 - at %% 1) * low + at %% 1 * high))
}
