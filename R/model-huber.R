#' @rdname model_quantile
#' @export
model_huber <- function(k = 1.345) {
  check_positive(k, "k")
  residual_model("huber", paste0("Huber(", format(k), ")"), list(k = k))
}

huber_kind <- function() {
  replace_fields(
    residual_kind(),
    core = function(problem, session) {
      family <- problem$family
      list(kind = "huber", corner = family$k * family[["scale"]], inside = family[["inside"]])
    },
    optimum = huber_optimum,
    penalized = penalized_huber,
    sandwich = huber_sandwich,
    continue = continue_huber,
    fields = c(
      residual_fields(),
      s = function(fit) fit$scale,
      w = unpadded(function(fit) unname(weights(fit, "working")))
    ),
    aic = function(problem, deviance) NA_real_,
    describe = function(fit, digits) {
      scale <- format(fit$scale, digits = digits)
      paste0(
        "Huber's k: ",
        fit$family$k,
        ". Scale: ",
        scale,
        ", on ",
        counted(fit$df.residual),
        " degrees of freedom."
      )
    }
  )
}

# Each residual times the root of its weight, for the rows of positive weight.
residual_function <- function(problem, control) {
  response <- problem_response(problem)
  weights <- problem_response(problem, "weights")
  function(coefficients) {
    residuals <- response - problem_predictor(problem, coefficients, control)
    if (is.null(weights)) residuals else (sqrt(weights) * residuals)[weights > 0]
  }
}

huber_optimum <- function(problem, frame, names, start, control) {
  squares <- run_fit(
    replace(problem, "family", list(as_family("gaussian"))),
    names,
    NULL,
    pilot_control(control)
  )
  first <- replace_fields(squares, coefficients = start %||% squares$coefficients)
  settled <- fit_with_scale(problem, first, names, control, function(problem, earlier, control) {
    found <- run_fit(problem, names, earlier$coefficients, control, stay_local = TRUE)
    continued(earlier, found, row_count(problem$design))
  })
  with_huber_variance(settled$result, squares, settled$family, settled$residuals)
}

# From a first `result`, the scale and the coefficients in turn. `solve` finds those at one scale.
fit_with_scale <- function(problem, result, names, control, solve) {
  family <- model_huber(problem$family$k)
  residuals_at <- residual_function(problem, control)
  residuals <- residuals_at(result$coefficients)
  scale <- median(abs(residuals)) / 0.6745
  floors <- scale_floors(problem_response(problem))
  search <- list(low = 0, high = Inf)
  shift <- if (scale > floors$least) Inf else 0
  for (round in seq_len(most_rounds)[shift > 0]) {
    left <- remaining_control(control, result)
    if (is.null(left)) {
      break
    }
    problem$family <- replace(family, "scale", scale)
    problem$dispersion <- scale^2
    result <- solve(problem, result, left)
    residuals <- residuals_at(result$coefficients)
    implied <- median(abs(residuals)) / 0.6745
    shift <- 0.5 * max(abs(implied - scale) - floors$rounding, 0) / scale * sqrt(length(residuals))
    if (shift <= settled_within(problem, names, control)) {
      break
    }
    search <- next_scale(search, scale, implied)
    scale <- search$scale
    if (scale <= floors$least) {
      result <- replace_fields(result, outcome = "converged", distance = 0)
      shift <- 0
      break
    }
  }
  family$scale <- max(scale, floors$least)
  if (scale <= floors$least && max(abs(residuals)) > 100 * floors$least) {
    result$warning <- c(
      "More than half of the rows lie on one plane. The fit is that plane, ",
      "with a scale of 0 and no valid standard errors."
    )
  }
  # The scale's last move understates how far it has yet to go.
  if (shift > settled_within(problem, names, control)) {
    shift <- Inf
  }
  list(result = with_shift(result, shift, control), family = family, residuals = residuals)
}

# Where most rows lie on a plane, the scale falls for ever. Below `least` it counts as 0.
scale_floors <- function(response) {
  if (length(response) > 1e4) {
    response <- response[seq(1, length(response), length.out = 1e4)]
  }
  centre <- median(response)
  spread <- median(abs(response - centre)[response != centre])
  rounding <- .Machine$double.eps * (abs(centre) + if (is.na(spread)) 0 else spread)
  list(rounding = rounding, least = max(20 * rounding, 1e-10 * spread, 1e-150, na.rm = TRUE))
}

# Towards the scale that implies itself, by secants that stay within what is known. There may be
# several such scales, and the first on the way counts. So a secant goes far only where the scale
# has been falling in proportion, and then stops short.
next_scale <- function(search, scale, implied) {
  excess <- implied - scale
  search[[if (excess > 0) "low" else "high"]] <- scale
  secant <- scale - excess * (scale - search$last) / (excess - search$excess)
  steady <- isTRUE(abs(excess / scale * search$last / search$excess - 1) < 0.02)
  least <- min(implied / 1.05, if (steady) max(4 * secant, implied / 100))
  limited <- min(max(secant, least), implied * 1.05)
  candidates <- c(limited, implied, (search$low + search$high) / 2)
  usable <- is.finite(candidates) & candidates >= search$low & candidates < search$high
  replace_fields(search, scale = c(candidates[usable], implied)[1], last = scale, excess = excess)
}

# Huber's variance is that of least `squares`, with another dispersion.
with_huber_variance <- function(result, squares, family, residuals) {
  corner <- family$k * family$scale
  count <- length(residuals)
  rank <- sum(!squares$aliased)
  inside <- max(mean(abs(residuals) <= corner), 1 / count)
  family$inside <- inside
  result$fields$scale <- family$scale
  if (!is.null(squares$fields$wide)) {
    result$fields$wide$covariance <- squares$fields$wide$covariance / inside
  }
  replace_fields(
    result,
    family = family,
    root = if (!is.null(squares$root)) squares$root / sqrt(inside),
    covariance = if (!is.null(squares$covariance)) squares$covariance / inside,
    refined = squares$refined,
    null_deviance = NA_real_,
    dispersion = huber_dispersion(sum(pmin(residuals^2, corner^2)), inside, count, rank)
  )
}

# From the sum of the clamped residuals' `squares`, and the share of them `inside` the corner.
huber_dispersion <- function(squares, inside, count, rank) {
  correction <- 1 + rank * (1 - inside) / ((count - 1) * inside)
  if (count > rank) squares / (count - rank) * correction^2 / inside else NaN
}

huber_sandwich <- function(fit, problem, clusters = NULL) {
  loss_sandwich(fit, problem, clusters, huber_estimates(fit, problem))
}

# The bread is the cross-product of the rows inside the corner.
huber_estimates <- function(fit, problem) {
  optimum <- optimum_estimates(fit)
  weights <- problem_response(problem, "weights") %||% 1
  residuals <- problem_response(problem) -
    problem_predictor(problem, optimum$coefficients, fit$control)
  inside <- sqrt(weights) * abs(residuals) <= fit$family$k * fit$scale
  # A level with no row inside gets a huge variance.
  weights <- weights * (inside + 1e-8)
  bread <- run_regression(
    problem$design,
    residuals,
    weights,
    names(fit$coefficients),
    pilot_control(fit$control)
  )
  replace(optimum, c("root", "refined"), bread[c("root", "refined")])
}
