# Fits that take turns with the estimate of a further parameter, such as a scale.

# A fit that went on from an `earlier` one, with the path and the passes of both.
continued <- function(earlier, result, rows) {
  if (!is.null(earlier)) {
    later <- result$steps > rows | seq_along(result$steps) == length(result$steps)
    result$path <- cbind(earlier$path, result$path[, later, drop = FALSE])
    result$steps <- c(earlier$steps, as.double(earlier$passes) * rows + result$steps[later])
    result$passes <- earlier$passes + result$passes
  }
  result
}

# How far, in standard errors, a parameter that is estimated between fits may still move. Small
# data gets the last digits.
settled_within <- function(problem, names, control) {
  if (row_count(problem$design) * (length(names) + 10) <= 2e5) 1e-6 else 0.2 * control$tolerance
}

most_rounds <- 100

# What is left of `passes` after the rounds so far, or NULL once they are spent.
remaining_control <- function(control, result) {
  if (is.null(control$passes) || is.null(result)) {
    return(control)
  }
  left <- control$passes - result$passes
  if (left > 1) replace(control, "passes", left)
}

# Adds what that parameter could still do to the certificate.
with_shift <- function(result, shift, control) {
  result$distance <- result$distance + shift
  if (result$outcome == "converged" && !isTRUE(result$distance <= control$tolerance)) {
    result$outcome <- if (is.null(control$passes)) "stalled" else "out_of_passes"
  }
  result
}
