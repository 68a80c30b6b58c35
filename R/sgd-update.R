#' Go on from a fit with new rows
#'
#' Online learning: the fit's estimate and information stand in for the rows that it has seen, which
#' are not needed. A saved or [stripped][sgd_strip] fit will do. The result is exact for a linear
#' model. For the others it is as efficient, in large samples, as one fit to all the rows, provided
#' that the first fit had many rows for each coefficient and that the batches are alike.
#'
#' The new rows get the first fit's knots, polynomial bases and baseline levels, and its `weights`
#' and `offset`, which must then come from columns. Its `subset` applies if it names columns. Any
#' other term that may look across rows, such as `x - mean(x)`, is refused. A new level gets a new
#' coefficient; a new class of the response is refused. An estimated theta and Huber's scale are
#' updated too, which leaves the deviance unknown. After a named method, the update goes on from
#' that fit's optimum.
#'
#' Cox models, whose rows share their risk sets, and penalised fits can't be updated. Nor can fits
#' of more than 10,000 columns.
#'
#' @param fit A fit from [sgd()] or [sgd_xy()], or from [sgd_quantile()] at its default rate.
#' @param data Rows that the fit has not seen: a data frame or [another source][sgd_source]. For a
#'   fit from [sgd_xy()], a matrix. For quantiles, what [sgd_quantile()] takes as `x`.
#' @param y,weights,offset `NULL`, or for a fit from [sgd_xy()], vectors as that function takes
#'   them.
#' @return A fit with no rows, as from [sgd_strip()], or the new quantiles. A fit's `distance` is
#'   `NA` unless the model is linear, as the earlier rows can't be read again.
#' @examples
#' fit <- sgd(stations ~ mag, quakes[1:500, ], "poisson")
#' summary(sgd_update(fit, quakes[501:1000, ]))
#'
#' median <- sgd_quantile(quakes$depth[1:500], 0.5)
#' sgd_update(median, quakes$depth[501:1000])
#' @export
sgd_update <- function(fit, data, y = NULL, weights = NULL, offset = NULL) {
  check_given(c(fit = missing(fit), data = missing(data)))
  if (inherits(fit, "sgd_quantile")) {
    return(updated_quantiles(fit, data))
  }
  earlier <- updatable_fit(fit)
  given <- list(y = y, weights = weights, offset = offset)
  frame <- tryCatch(later_frame(earlier, data, given), sgd_error_empty = function(error) NULL)
  if (is.null(frame) || !has_weighted_rows(frame)) {
    return(earlier)
  }
  blueprint <- with_new_levels(earlier$blueprint, frame)
  problem <- later_problem(earlier, frame, blueprint)
  names <- problem$names %||% blueprint$column_names
  places <- match(make.unique(names(earlier$coefficients)), make.unique(names))
  result <- kind_of(fit$family)$continue(earlier, problem, places, names)
  updated <- merged_fit(earlier, result, problem, blueprint, places)
  if (updated$outcome == "separated") {
    warn_separation(blueprint, result$shares)
  } else if (result$outcome != "converged") {
    warn("not_converged", "The update has not converged: ", shortfall(updated), ".")
  }
  updated
}

has_weighted_rows <- function(frame) {
  row_count(frame) > 0 && (is.null(frame_weights(frame)) || !all(used_weights(frame) == 0))
}

# The fit without its rows, and with a dense information.
updatable_fit <- function(fit) {
  check_fit(fit)
  refuse <- function(...) {
    abort("argument", "`sgd_update()` can't go on from ", ..., ". Fit all the rows together.")
  }
  if (inherits(fit, "sgd_cox_fit")) {
    refuse("a Cox model, whose new rows would join the risk sets of the old")
  }
  if (inherits(fit, "sgd_penalized") || !is.null(fit$procedure$penalty)) {
    refuse("a penalised fit")
  }
  optimum <- fit$procedure$optimum %||% fit
  if (isTRUE(optimum$outcome %in% c("out_of_passes", "stalled", "unsolved", "boundary"))) {
    refuse("a fit that has not converged")
  }
  # A fit may have been saved without this field.
  if (is.null(fit$sums) && !is.null(fit$frame)) {
    fit$outcomes <- response_outcomes(raw_frame(fit), fit$family)
  }
  fit <- sgd_strip(fit)
  if (any(is.infinite(fit$coefficients))) {
    refuse("a fit with infinite estimates")
  }
  lacks_aliases <- anyNA(fit$coefficients) && length(fit$aliases) == 0
  lacks_sums <- inherits(fit, "sgd_moments_fit") && is.null(fit$linearized)
  if (is.null(optimum_estimates(fit)$root) || lacks_aliases || lacks_sums) {
    refuse("a fit that does not hold its whole information matrix")
  }
  if (isTRUE(optimum$outcome == "separated")) {
    warn(
      "separation",
      "The earlier fit has infinite estimates. ",
      "The rows that it predicted perfectly will count for nothing."
    )
  }
  fit$blueprint[c("wide", "lazy")] <- list(FALSE)
  fit$control$passes <- NULL
  fit[["wide"]] <- NULL
  fit$subclass <- setdiff(fit$subclass, "sgd_wide")
  `class<-`(fit, setdiff(class(fit), "sgd_wide"))
}

later_problem <- function(fit, frame, blueprint) {
  if (is.null(fit$classes)) {
    return(core_problem(frame, blueprint, fit$family, fit$control))
  }
  y <- used_rows(frame$variables[[frame$response]], frame)
  check_known_labels(unique(y), fit$classes, response_name(frame))
  codes <- match(levels(y), fit$classes)[y] - 1L
  classes_problem(codes, fit$classes, frame, blueprint, fit$family, fit$control)
}
