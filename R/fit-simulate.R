#' Simulate responses from a fit
#'
#' Draws new responses for the fitted rows, as [simulate()] does for a [glm()] fit. Quasi families
#' have no distribution to draw from.
#'
#' @param object A fit from [sgd()] or [sgd_xy()].
#' @param nsim A whole number: how many sets of responses.
#' @param seed `NULL` to use the current random stream, or a whole number for [set.seed()]. The
#'   stream is then left as it was.
#' @param ... Must be empty.
#' @return A data frame with a column for each set.
#' @examples
#' fit <- sgd(breaks ~ tension, warpbreaks, "poisson")
#' head(simulate(fit, 3, seed = 1))
#' @export
simulate.sgd_fit <- function(object, nsim = 1, seed = NULL, ...) {
  check_no_dots(...)
  check_count(nsim, "nsim")
  if (!is.null(seed) && !is_number(seed)) {
    refuse_argument("seed", "NULL or a number", seed)
  }
  family <- object$family
  if (identical(attr(family, "native"), "mu^3") && family$family == "inverse.gaussian") {
    family$simulate <- draw_inverse_gaussian
  }
  has_classes <- inherits(object, "sgd_multinomial_fit")
  if (has_classes) {
    family$simulate <- function(as_glm, nsim) draw_classes(object, frame, nsim)
  }
  if (family$family != "gaussian" && is.null(family$simulate)) {
    abort("family", "The ", family$family, " family has no distribution to simulate from.")
  }
  frame <- fit_frame(object)
  check_value_count(as.double(nsim) * row_count(frame), "So many draws (`nsim`) of each row")
  rows <- if (has_classes) list(mu = numeric(row_count(frame))) else fitted_rows(object, frame)
  # A family's `simulate` reads the fields of a glm.
  as_glm <- structure(
    class = c("glm", "lm"),
    list(
      family = family,
      fitted.values = `names<-`(rows$mu, row_names(frame)),
      y = rows$y,
      prior.weights = rows$weights,
      deviance = object$deviance,
      df.residual = object$df.residual,
      dispersion = object$dispersion,
      model = response_frame(frame)
    )
  )
  draws <- in_context(simulate(as_glm, nsim, seed), "family", "Can't simulate from this fit")
  # A family's `simulate` would pair padded means with weights that are not.
  at <- napredict(object$na.action, `names<-`(seq_len(nrow(draws)), rownames(draws)))
  if (!anyNA(at)) {
    return(draws)
  }
  structure(draws[at, , drop = FALSE], row.names = names(at), seed = attr(draws, "seed"))
}

# A model frame of the response alone, whose form the draws take.
response_frame <- function(frame) {
  frame$variables <- frame$variables[frame$response]
  model <- as_model_frame(frame, terms(y ~ 1))
  if (is.factor(model[[1]])) {
    model[[1]] <- droplevels(model[[1]])
  }
  model
}

# The family's own function needs a further package. This is the transformation with two roots of
# Michael, Schucany and Haas.
draw_inverse_gaussian <- function(object, nsim) {
  mean <- rep(object$fitted.values, nsim)
  half <- rnorm(length(mean))^2 * mean * object$dispersion / object$prior.weights / 2
  ratio <- 1 + half + sqrt(half * (half + 2))
  ifelse(runif(length(mean)) <= ratio / (1 + ratio), mean / ratio, mean * ratio)
}
