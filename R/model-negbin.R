#' Counts and amounts that vary more than Poisson's
#'
#' Both models have the log link, and their fits have all the methods of a GLM's.
#'
#' `model_negbin()`, or `model = "negbin"`, is the negative binomial regression of
#' `MASS::glm.nb()`. The variance is `mu + mu^2 / theta`. The fit has `theta` and, where that is
#' estimated, `SE.theta`; [logLik()] and [AIC()] then count it, and [anova()] of several fits
#' compares likelihoods. Counts that vary no more than Poisson's give `theta = Inf`, and the Poisson
#' fit. A named method steps on the coefficients, with `theta` at its maximum-likelihood value.
#'
#' `model_tweedie()` is `statmod::tweedie(power, link.power = 0)`. The variance is the dispersion
#' times `mu^power`. A power between 1 and 2 suits amounts with exact zeros, such as claims. For an
#' amount per unit of exposure, give the exposure in `weights`.
#'
#' @param theta `NULL` to estimate it, or a positive number.
#' @param power A number: 0, or 1 or more. From 2 on, the response must be positive.
#' @return A list of class `sgd_model`, for the `model` argument of [sgd()].
#' @examples
#' fit <- sgd(breaks ~ wool + tension, warpbreaks, "negbin")
#' c(fit$theta, fit$SE.theta)
#'
#' sgd(count ~ spray, InsectSprays, model_tweedie(1.5))
#' @export
model_negbin <- function(theta = NULL) {
  if (!is.null(theta) && !identical(theta, Inf)) {
    check_positive(theta, "theta")
  }
  negbin_family(theta %||% 1, is.null(theta))
}

negbin_family <- function(theta, estimated) {
  force(estimated)
  new_model(
    "negbin",
    "negative binomial",
    "log",
    native = "mu",
    theta = theta,
    estimated = estimated,
    dispersion = 1,
    variance = function(mu) mu + mu^2 / theta,
    dev.resids = function(y, mu, wt) {
      rest <- if (is.finite(theta)) (y + theta) * log1p((y - mu) / (mu + theta)) else y - mu
      2 * wt * (y * log(pmax(y, 1e-300) / mu) - rest)
    },
    aic = function(y, n, mu, wt, dev) {
      ratio <- if (is.finite(theta)) {
        ifelse(y > 0, lgamma(y) - lbeta(y, theta), 0) -
          y * log(mu + theta) -
          theta * log1p(mu / theta)
      } else {
        -mu
      }
      2 * estimated - 2 * sum((wt * (ratio + y * log(mu) - lgamma(y + 1)))[wt > 0])
    },
    initialize = expression(mustart <- y + 0.1),
    simulate = function(object, nsim) {
      means <- rep(object$fitted.values, nsim)
      if (is.finite(theta)) {
        rnbinom(length(means), theta, mu = means)
      } else {
        rpois(length(means), means)
      }
    }
  )
}

negbin_kind <- function() {
  list(
    core = function(problem, session) {
      theta <- problem$family$theta
      list(variance = if (is.finite(theta)) "negbin" else "mu", link = "log", parameter = theta)
    },
    optimum = negbin_optimum,
    penalized = penalized_negbin,
    named = named_negbin,
    aic = negbin_aic,
    continue = continue_negbin,
    fields = c(glm_fields(), twologlik = function(fit) 2 * c(logLik(fit)))
  )
}

negbin_optimum <- function(problem, frame, names, start, control) {
  fit_with_theta(problem, names, start, control, function(problem, start, is_near, control) {
    run_fit(problem, names, start, control, stay_local = is_near)
  })
}

penalized_negbin <- function(penalty, problem, frame, names, start, control) {
  if (inherits(penalty, "sgd_path_plan") && problem$family$estimated) {
    abort("argument", "A path needs one `theta` for all its fits, as in `model = model_negbin(2)`.")
  }
  fit_with_theta(problem, names, start, control, function(problem, start, is_near, control) {
    penalized_fit(penalty, problem, frame, names, start, control)
  })
}

named_negbin <- function(procedure, problem, frame, names, start, control) {
  best <- list(passes = 0L, fields = list(theta = problem$family$theta))
  if (problem$family$estimated) {
    pilot <- if (!is.null(procedure$penalty)) procedure["penalty"]
    best <- fit_problem_by(pilot, problem, frame, names, NULL, pilot_control(control))
    problem$family <- best$family
  }
  result <- named_fit(procedure, problem, frame, names, start, control)
  result$passes <- result$passes + best$passes
  result$fields <- c(
    result$fields,
    best$fields[intersect(c("theta", "SE.theta"), names(best$fields))]
  )
  c(result, list(family = problem$family))
}

# The coefficients and theta are nearly orthogonal, so fitting each in turn takes few rounds.
fit_with_theta <- function(problem, names, start, control, solve) {
  if (!problem$family$estimated) {
    result <- solve(problem, start, FALSE, control)
    result$fields$theta <- problem$family$theta
    return(result)
  }
  result <- fit_in_turns(problem, names, start, control, solve, 1)
  # In a small sample, Poisson's end of the range can be a second and higher maximum.
  few_rows <- problem$response$summary$used_rows < 100 * length(names)
  if (
    few_rows &&
      is.finite(result$family$theta) &&
      is.null(result$fields$penalty) &&
      is.null(control$passes)
  ) {
    other <- fit_in_turns(problem, names, start, control, solve, Inf)
    aic <- function(fit) {
      means <- exp(problem_predictor(problem, fit$coefficients, control))
      fit$family$aic(
        problem_response(problem),
        NULL,
        means,
        problem_response(problem, "weights") %||% 1
      )
    }
    if (isTRUE(aic(other) < aic(result) - 1e-3)) result <- other
  }
  result
}

fit_in_turns <- function(problem, names, start, control, solve, theta) {
  result <- NULL
  for (round in seq_len(most_rounds)) {
    left <- remaining_control(control, result)
    if (is.null(left)) {
      break
    }
    problem$family <- negbin_family(theta, TRUE)
    is_near <- identical(result$outcome, "converged")
    found <- solve(problem, if (is_near) result$coefficients else start, is_near, left)
    result <- if (is.null(found$fields$penalty)) {
      continued(result, found, row_count(problem$design))
    } else {
      found
    }
    size <- estimate_theta(problem, result$coefficients, theta, control)
    # In 1 / theta the likelihood is regular up to Poisson's 0.
    shift <- if (size$value == theta) 0 else abs(size$value / theta - 1) * sqrt(size$information)
    theta <- size$value
    if (isTRUE(shift <= settled_within(problem, names, control))) {
      break
    }
  }
  result$family <- problem$family
  theta <- problem$family$theta
  result$fields[c("theta", "SE.theta")] <-
    list(theta, if (isTRUE(size$information > 0)) theta / sqrt(size$information) else NA_real_)
  with_shift(result, if (is.na(shift)) Inf else shift, control)
}

# `earlier` is the information on 1 / theta of rows that are gone, whose estimate is `start`.
estimate_theta <- function(problem, coefficients, start, control, earlier = 0) {
  means <- exp(problem_predictor(problem, coefficients, control))
  work <- function(session) {
    rust_negbin_size(problem$response, problem$design, means, start, earlier, session)
  }
  call_core(work, control, length(means))
}

negbin_aic <- function(problem, deviance) {
  family <- problem$family
  summary <- problem$response$summary
  if (summary$whole) {
    beyond_poisson <- if (is.finite(family$theta)) {
      rust_negbin_saturated(problem$response, problem$design, family$theta)
    }
    deviance - 2 * sum(summary$constant, beyond_poisson) + 2 * family$estimated
  }
}

theta_line <- function(fit, digits) {
  theta <- .subset2(fit, "theta")
  if (is.null(theta)) {
    return(NULL)
  }
  note <- if (!fit$family$estimated) {
    "given"
  } else if (is.infinite(theta)) {
    "the counts vary no more than Poisson's"
  } else {
    paste("standard error", format(fit$SE.theta, digits = digits))
  }
  paste0("Theta: ", format(theta, digits = digits), " (", note, ")")
}
