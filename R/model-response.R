# The response, weights and offsets of a GLM: their forms and their checks.

# `native` is the variance of a family that Rust knows whole. `summed` is that of any family whose
# likelihood the summary's sums give.
prepare_response <- function(frame, family, control) {
  native <- attr(family, "native")
  summed <- native %||% standard_variance(family, c("dev.resids", "aic", "initialize"))
  response <- if (is.null(summed)) {
    initialized_response(frame, family)
  } else {
    read_response(frame, family)
  }
  response$offsets <- frame_offsets(frame)
  summary <- summarize_response(response, frame, summed, control)
  if (identical(native, "mu^2") && family$family == "quasi" && summary$range[1] == 0) {
    # quasi() has a deviance of its own for zeros.
    return(prepare_response(frame, `attr<-`(family, "native", NULL), control))
  }
  if (!is.null(summed) && !all(in_support(summary$range, summed))) {
    refuse_outside_support(response, frame, family, summed)
  }
  typical <- typical_mean(summary, family)
  c(response, list(native = native, summed = summed, summary = summary, typical = typical))
}

summarize_response <- function(response, frame, variance, control) {
  # The sums do not depend on the link, and every variance allows this one.
  described <- list(variance = variance, link = "log")
  work <- function(session) rust_summarize(response, frame, described, session)
  summary <- call_core(work, control, row_count(frame))
  if (summary$least_weight < 0) {
    refuse_weights(frame)
  }
  if (summary$used_rows == 0) {
    abort("data", "No row has a positive weight, or any trial.")
  }
  summary
}

# For a model whose response has no mean to start from.
summarized <- function(response, frame, control) {
  summary <- summarize_response(response, frame, NULL, control)
  c(response, list(summary = summary, typical = list(predictor = 0, exact = TRUE)))
}

response_name <- function(frame) backticked(names(frame$variables)[frame$response])

read_response <- function(frame, family) {
  values <- frame$variables[[frame$response]]
  weights <- frame_weights(frame)
  binomial <- family$family %in% c("binomial", "quasibinomial")
  if (binomial && is.factor(values)) {
    return(list(values = values, weights = weights, failure = frame$first_response_code))
  }
  if (binomial && NCOL(values) == 2) {
    return(grouped_response(frame))
  }
  if (is.factor(values) || NCOL(values) != 1) {
    wanted <- if (binomial) {
      "0 and 1, a logical, a factor, proportions, or two columns of successes and failures"
    } else {
      "one numeric column"
    }
    advice <- if (is.factor(values)) " For classes, use `model = \"multinomial\"`."
    refuse_response(frame, family, "must be ", wanted, ", not ", described(values), ".", advice)
  }
  list(values = values, weights = weights)
}

used_weights <- function(frame) {
  weights <- frame_weights(frame)
  if (is.null(weights)) {
    return(rep(1, row_count(frame)))
  }
  weights <- used_values(weights, frame)
  if (any(weights < 0)) {
    refuse_weights(frame)
  }
  weights
}

grouped_response <- function(frame) {
  counts <- used_values(frame$variables[[frame$response]], frame)
  if (any(counts < 0)) {
    row <- row_label(frame, which(counts[, 1] < 0 | counts[, 2] < 0)[1])
    abort("response", "The response ", response_name(frame), " has a negative count in ", row, ".")
  }
  trials <- counts[, 1] + counts[, 2]
  list(
    values = replace(counts[, 1] / trials, trials == 0, 0),
    weights = used_weights(frame) * trials,
    trials = trials,
    prepared = TRUE
  )
}

# A family of the user's own reads the response through its `initialize`, as in glm().
initialized_response <- function(frame, family) {
  y <- frame$variables[[frame$response]]
  y <- if (is.factor(y)) droplevels(used_rows(y, frame)) else used_values(y, frame)
  rows <- row_count(frame)
  scope <- list2env(
    parent = asNamespace("stats"),
    list(
      y = y,
      nobs = rows,
      weights = used_weights(frame),
      family = family,
      offset = numeric(rows),
      etastart = NULL,
      mustart = NULL,
      start = NULL
    )
  )
  preface <- c("The family refuses the response ", response_name(frame))
  in_context(eval(family$initialize, scope), "response", preface)
  if (!(is.numeric(scope$y) || is.logical(scope$y)) || length(scope$y) != rows) {
    abort("response", preface, ": it must be one numeric column.")
  }
  list(
    values = as.double(scope$y),
    weights = as.double(scope$weights),
    trials = scope$n,
    first_means = scope$mustart,
    prepared = TRUE
  )
}

# The response and the weights of the fitted rows, as glm() keeps them.
response_values <- function(response, frame) {
  if (isTRUE(response$prepared)) {
    return(list(y = response$values, weights = response$weights))
  }
  y <- used_values(response$values, frame)
  if (!is.null(response$failure)) {
    y <- as.double(y != response$failure)
  }
  list(y = y, weights = used_weights(frame))
}

in_support <- function(y, variance) {
  switch(
    variance,
    constant = rep(TRUE, length(y)),
    "mu(1-mu)" = y >= 0 & y <= 1,
    mu = y >= 0,
    y > 0
  )
}

refuse_outside_support <- function(response, frame, family, variance) {
  values <- response_values(response, frame)
  at <- which(!in_support(values$y, variance) & values$weights > 0)[1]
  rule <- switch(
    variance,
    "mu(1-mu)" = "must lie between 0 and 1",
    mu = "must not be negative",
    "must be positive, not zero or negative"
  )
  found <- c(format(values$y[at]), " in ", row_label(frame, at))
  refuse_response(frame, family, rule, ", but is ", found, ".")
}

refuse_response <- function(frame, family, ...) {
  abort("response", "The response ", response_name(frame), " of a ", family$family, " model ", ...)
}

refuse_weights <- function(frame) {
  weights <- used_values(frame_weights(frame), frame)
  at <- which(weights < 0)[1]
  abort(
    "data",
    "`weights` must not be negative, but is ",
    format(weights[at]),
    " in ",
    row_label(frame, at),
    "."
  )
}

# The link of the mean response. Where the link cannot take that mean (all counts are zero, say),
# the link of a value near it; `exact` tells which.
typical_mean <- function(summary, family) {
  if (!is.null(attr(family, "native")) && summary$mean > 0 && summary$range[1] < summary$range[2]) {
    return(list(predictor = family$linkfun(summary$mean), exact = TRUE))
  }
  nudge <- 0.5 / (summary$used_rows + 1)
  means <- c(summary$mean, summary$mean * (1 - 2 * nudge) + nudge, max(abs(summary$range)))
  suppressWarnings(in_family({
    for (k in seq_along(means)) {
      eta <- family$linkfun(means[k])
      if (!is.null(valid_means(family, eta))) return(list(predictor = eta, exact = k == 1))
    }
  }))
  list(predictor = 0, exact = FALSE)
}
