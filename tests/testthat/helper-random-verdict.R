# Judges the fit of a random table: by glm(), and where they differ, by the likelihood itself.

# Every other verdict is a fault.
sound_verdicts <- c(
  "agrees with glm()",
  "at a maximum that glm() misses",
  "at a local maximum, where glm() fails",
  "warns, at a maximum beside an edge",
  "saturated",
  "lost in rounding",
  "rows without weight",
  "separation",
  "edge of the link",
  "no valid means"
)

random_verdict <- function(case, run = fit_with_conditions(case)) {
  # A fit of very many levels takes another baseline where the first is infinite.
  for (levels in Filter(length, run$fit$blueprint$levels)) {
    case$data$g <- factor(case$data$g, levels)
  }
  model <- plain_model(case)
  reference <- glm_reference(model)
  if (!all(vapply(run$conditions, inherits, NA, c("sgd_error", "sgd_warning")))) {
    return("a condition has no class")
  }
  signalled <- function(class) any(vapply(run$conditions, inherits, NA, class))
  fit <- run$fit
  if (is.null(fit)) {
    is_right <- signalled("sgd_error_start") && is.null(reference)
    return(if (is_right) "no valid means" else "refused")
  }
  if (fit$converged && !signalled("sgd_warning_separation")) {
    return(converged_verdict(fit, model, reference, signalled("sgd_warning_saturated")))
  }
  if (!signalled(c("sgd_warning_not_converged", "sgd_warning_separation"))) {
    return("not converged, in silence")
  }
  if (fit$outcome == "rounded") {
    is_true <- rounding_matters(model, fit)
    return(
      if (is_true) maximum_verdict(fit, model, reference, "lost in rounding") else "false cause"
    )
  }
  # The cause that it names is false if there is a maximum, at least as high as where it stopped.
  ours <- deviance_at(model, coef(fit))
  for (start in list(reference$coefficients, coef(fit))) {
    top <- maximum_near(model, start)
    if (isTRUE(top$is_inside) && !is_higher(ours, top)) {
      is_there <- isTRUE(ours <= top$deviance * (1 + 1e-9))
      return(if (is_there) "warns, at a maximum beside an edge" else "gave up short of a maximum")
    }
  }
  theirs <- if (!is.null(reference)) deviance_at(model, reference$coefficients)
  # Where the deviance falls to 0 and the dispersion is 1, a ratio shows only who went on longer. A
  # gap of 1e-4 is then 0.01 standard errors.
  least_gap <- max(1e-9 * sum(model$w * (1 + model$y)), 1e-4 * has_unit_dispersion(model))
  if (isTRUE(theirs < (if (fit$converged) 1 - 1e-6 else 0.9) * ours - least_gap)) {
    return("gave up far above glm()'s deviance")
  }
  if (signalled("sgd_warning_separation")) {
    can_separate <- any(model$y <= 0 | (model$y == 1 & grepl("binomial", model$family$family)))
    if (can_separate) "separation" else "false cause"
  } else if (fit$outcome == "uneven") {
    information <- exact_rows(model, predictor_at(model, coef(fit)))$information
    at_responses <- exact_rows(model, model$family$linkfun(model$y))$information
    is_true <- isTRUE(min(information) < 1e-15 * max(information, at_responses))
    if (is_true) "rows without weight" else "false cause"
  } else if (fit$outcome == "boundary") {
    "edge of the link"
  } else {
    "not converged, for no named cause"
  }
}

# Whether the last digits of the predictor's terms can move it by a standard error, or out of range.
rounding_matters <- function(model, fit) {
  kept <- !is.na(coef(fit))
  error <- 2 * .Machine$double.eps * drop(abs(model$x[, kept]) %*% abs(coef(fit)[kept]))
  eta <- predictor_at(model, coef(fit))
  below <- exact_rows(model, eta - error)
  above <- exact_rows(model, eta + error)
  reach <- sum(pmax(below$information, above$information) * error^2)
  is_inside <- is.finite(sum(below$deviance, above$deviance))
  typical <- mean(model$family$dev.resids(model$y, rep(mean(model$y), length(eta)), model$w))
  top <- maximum_near(model, coef(fit))
  reach <- max(reach, deviance_at(model, coef(fit)) - top$deviance)
  !is_inside || reach > if (is.nan(fit$dispersion)) 1e-9 * typical else fit$dispersion
}

converged_verdict <- function(fit, model, reference, saturated) {
  if (!is.null(reference) && sum(!is.na(reference$coefficients)) > fit$rank) {
    if (qr(centred_columns(model$x)$x, 1e-10)$rank > fit$rank) {
      return("drops a column that is not redundant")
    }
  }
  if (saturated) {
    # Rounding a huge intercept moves every mean.
    polished <- maximum_near(model, coef(fit))$deviance < 1e-9 * fit$null.deviance
    gaps <- model$family$linkinv(predictor_at(model, coef(fit))) / model$y - 1
    is_exact <- fit$rank == length(model$y) &&
      all(abs(gaps[model$y != 0]) < if (isTRUE(polished)) 1e-2 else 1e-4)
    return(if (is_exact) "saturated" else "saturated, but not exact")
  }
  errors <- tryCatch(sqrt(diag(vcov(fit))), sgd_error = function(error) NULL)
  if (is.null(errors)) {
    return("converged, but has no errors")
  }
  if (!is.null(reference) && is_same_answer(coef(fit), errors, reference)) {
    return("agrees with glm()")
  }
  # Coefficients that cancel to many digits may, once rounded, give means outside the domain.
  top <- maximum_near(model, coef(fit)) %||% maximum_near(model, reference$coefficients)
  if (is.null(top)) {
    return("converged at no maximum")
  }
  if (!is_same_answer(coef(fit), errors, top)) {
    return("converged with wrong numbers")
  }
  maximum_verdict(top, model, reference, "at a maximum that glm() misses")
}

# `verdict`, unless glm() gets higher than the maximum `top`.
maximum_verdict <- function(top, model, reference, verdict) {
  if (is.null(reference) || !is_higher(deviance_at(model, reference$coefficients), top)) {
    return(verdict)
  }
  is_lost <- !reference$converged && model$family$link %in% c("inverse", "cauchit")
  if (is_lost) "at a local maximum, where glm() fails" else "converged at a lower maximum"
}

is_same_answer <- function(coefficients, errors, reference) {
  kept <- !is.na(coefficients)
  # An error may be below the rounding of its estimate, or overflow with Pearson's statistic.
  rounding <- 1e-7 * abs(coefficients)
  allowed <- pmax(
    ifelse(reference$errors > 1e100, 100 * rounding, 0.01 * reference$errors),
    rounding
  )
  ratios <- pmin(errors, 1e100) / pmin(reference$errors, 1e100)
  is_near <- abs(coefficients - reference$coefficients) <= allowed & abs(ratios - 1) <= 0.005
  all(kept == !is.na(reference$coefficients)) && isTRUE(all(is_near[kept]))
}

# Whether this deviance shows a higher likelihood than the maximum `top`, beyond rounding.
is_higher <- function(deviance, top) {
  isTRUE(deviance < top$deviance * (1 - 1e-6) - 1e-4 * top$dispersion)
}

fit_with_conditions <- function(case) {
  conditions <- list()
  note <- function(condition) {
    conditions <<- c(conditions, list(condition))
    tryInvokeRestart("muffleWarning")
    NULL
  }
  fit <- tryCatch(
    error = note,
    withCallingHandlers(
      warning = note,
      eval(quote(sgd(formula, data, family, weights = w)), case)
    )
  )
  list(fit = fit, conditions = conditions)
}

# The rows that count, as a matrix and vectors.
plain_model <- function(case) {
  used <- case$data$w > 0
  rows <- case$data[used, ]
  x <- model.matrix(case$formula, case$data)[used, , drop = FALSE]
  list(x = x, y = rows$y, w = rows$w, offset = rows$o, family = case$family)
}

# glm()'s default settles the rank, and a second run the last digits. NULL where it fails.
glm_reference <- function(model) {
  run <- function(kept, ...) {
    x <- model$x[, kept, drop = FALSE]
    glm.fit(x, model$y, model$w, offset = model$offset, family = model$family, ...)
  }
  tryCatch(
    error = function(error) NULL,
    suppressWarnings({
      first <- run(TRUE)
      coefficients <- errors <- first$coefficients
      kept <- !is.na(coefficients)
      fit <- run(kept, start = coefficients[kept], control = list(epsilon = 1e-13, maxit = 25))
      coefficients[kept] <- fit$coefficients
      errors[kept] <- sqrt(diag(summary.glm(fit)$cov.scaled))
      list(coefficients = coefficients, errors = errors, converged = first$converged)
    })
  )
}

has_unit_dispersion <- function(model) model$family$family %in% c("binomial", "poisson")

predictor_at <- function(model, coefficients) {
  drop(model$x %*% replace(coefficients, is.na(coefficients), 0)) + model$offset
}

deviance_at <- function(model, coefficients) {
  columns <- centred_columns(model$x)
  theta <- solve(columns$back, replace(coefficients, is.na(coefficients), 0), tol = 0)
  sum(exact_rows(model, drop(columns$x %*% theta) + model$offset)$deviance)
}

# Each row's score, information and deviance, without the bounds that glm() puts on the means.
# `reach` is the change in the predictor over which they change by a good part.
exact_rows <- function(model, eta) {
  y <- model$y
  link <- model$family$link
  suppressWarnings(
    if (grepl("binomial", model$family$family)) {
      logs <- binary_logs(link, eta)
      times <- function(share, value) ifelse(share > 0, share * value, 0)
      score <- times(y, exp(logs$slope - logs$one)) - times(1 - y, exp(logs$slope - logs$zero))
      information <- ifelse(logs$slope == -Inf, 0, exp(2 * logs$slope - logs$one - logs$zero))
      deviance <- 2 * (times(y, log(y) - logs$one) + times(1 - y, log1p(-y) - logs$zero))
      deviance[is.na(logs$one + logs$zero)] <- NaN
      edge <- switch(link, log = -eta, identity = pmin(eta, 1 - eta), Inf)
      reach <- pmin(edge, 1 + abs(eta) / 100)
    } else {
      # Under the square root link, the likelihood of a zero is smooth across the edge.
      eta[link == "sqrt" & eta == 0] <- 1e-20
      mu <- if (link == "log") exp(pmin(pmax(eta, -690), 200)) else model$family$linkinv(eta)
      slope <- if (link == "log") mu else model$family$mu.eta(eta)
      ratio <- slope / model$family$variance(mu)
      score <- (y - mu) * ratio
      information <- slope * ratio
      deviance <- model$family$dev.resids(y, mu, 1)
      is_gaussian <- model$family$family == "gaussian"
      deviance[!is_gaussian & (mu <= 0 | (link == "sqrt" & eta < 0 & y > 0))] <- NaN
      reach <- if (link == "log") {
        1 + abs(eta) / 100
      } else {
        abs(eta) + (is_gaussian && link == "identity") * max(abs(y)) + (link == "sqrt" & y == 0) / 2
      }
    }
  )
  lapply(list(score = score, information = information, deviance = deviance), `*`, model$w) |>
    c(list(reach = reach))
}

# The logs of the two outcomes' probabilities, and of the slope of the first.
binary_logs <- function(link, eta) {
  symmetric <- function(p, d) list(p(eta, log.p = TRUE), p(-eta, log.p = TRUE), d(eta, log = TRUE))
  rate <- exp(pmin(eta, 600))
  logs <- switch(
    link,
    logit = symmetric(plogis, dlogis),
    probit = symmetric(pnorm, dnorm),
    cauchit = symmetric(pcauchy, dcauchy),
    cloglog = list(ifelse(eta < -40, eta, log(-expm1(-rate))), -rate, eta - rate),
    log = list(eta, log(-expm1(eta)), eta),
    identity = list(log(eta), log1p(-eta), 0 * eta)
  )
  stats::setNames(logs, c("one", "zero", "slope"))
}

# Columns that lose no digits to a far origin, and the matrix that takes their coefficients back.
centred_columns <- function(x) {
  back <- diag(ncol(x))
  is_indicator <- colSums(x != 0 & x != 1) == 0
  for (j in which(!is_indicator)) {
    support <- x[, j] != 0
    within <- is_indicator & colSums(x[!support, , drop = FALSE] != 0) == 0
    parts <- if (any(within & colSums(x) == sum(support))) {
      which(within & colSums(x) == sum(support))[1]
    } else {
      which(within)
    }
    if (any(support) && all(rowSums(x[, parts, drop = FALSE]) == support)) {
      centre <- stats::median(x[support, j])
      x[, j] <- x[, j] - centre * support
      back[parts, j] <- -centre
    }
  }
  list(x = x, back = back)
}

# Newton's method by QR decompositions. Gives the strict maximum that it reaches inside the link's
# domain, or NULL.
maximum_near <- function(model, coefficients) {
  if (is.null(coefficients)) {
    return(NULL)
  }
  kept <- !is.na(coefficients)
  columns <- centred_columns(model$x[, kept, drop = FALSE])
  x <- columns$x
  theta <- solve(columns$back, coefficients[kept], tol = 0)
  eta <- drop(x %*% theta) + model$offset
  rows <- exact_rows(model, eta)
  for (iteration in 1:40) {
    newton <- tryCatch(newton_step(model, x, eta, rows), condition = function(failure) NULL)
    if (is.null(newton) || !all(is.finite(newton$step), is.finite(rows$deviance))) {
      return(NULL)
    }
    change <- drop(x %*% newton$step)
    # Rounding may keep the steps from shrinking further. Those of a separation are far longer.
    precision <- if (iteration < 20) 1e-6 else 3e-4
    if (newton$definite && all(abs(change) <= precision * rows$reach)) {
      # Beside an outlier, even so short a step may change the residuals.
      there <- exact_rows(model, eta + change)
      if (all(is.finite(there$deviance))) {
        rows <- there
      }
      squares <- rows$score^2 / rows$information
      pearson <- sum(
        if (model$family$family == "gaussian") rows$deviance else squares,
        na.rm = TRUE
      )
      dispersion <- if (has_unit_dispersion(model)) 1 else pearson / max(nrow(x) - ncol(x), 1)
      errors <- coefficients
      coefficients[kept] <- columns$back %*% (theta + newton$step)
      errors[kept] <- sqrt(dispersion * rowSums((columns$back %*% newton$root)^2))
      deviance <- sum(rows$deviance)
      return(list(
        coefficients = coefficients,
        errors = errors,
        deviance = deviance,
        dispersion = dispersion,
        is_inside = model$family$link != "sqrt" || all(eta > 1e-6)
      ))
    }
    for (share in 2^-(0:20)) {
      there <- exact_rows(model, eta + share * change)
      is_near <- all(abs(share * change) <= 1e-3 * rows$reach)
      if (isTRUE(is_near || sum(there$deviance) <= sum(rows$deviance))) break
    }
    theta <- theta + share * newton$step
    eta <- eta + share * change
    rows <- there
  }
}

# `root` times its transpose is the inverse of the expected information.
newton_step <- function(model, x, eta, rows) {
  heaviest <- order(rows$information, decreasing = TRUE)
  decomposition <- qr((x * sqrt(rows$information))[heaviest, , drop = FALSE], 1e-15)
  stopifnot(decomposition$rank == ncol(x))
  root <- backsolve(qr.R(decomposition), diag(ncol(x)))
  white <- x %*% root
  h <- 1e-5 * rows$reach
  observed <- (exact_rows(model, eta - h)$score - exact_rows(model, eta + h)$score) / (2 * h)
  curvature <- eigen(crossprod(white, white * observed), symmetric = TRUE)
  score <- crossprod(curvature$vectors, crossprod(white, rows$score))
  step <- root %*% (curvature$vectors %*% (score / abs(curvature$values)))
  list(step = drop(step), root = root, definite = all(curvature$values > 1e-7))
}
