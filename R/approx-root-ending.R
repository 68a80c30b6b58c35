# How a search for a root ended: its result, or the condition that says why there is none.

new_root <- function(run, plan, start, call) {
  names <- filled_names(start, "theta")
  ending <- run$ending
  if (ending$outcome == "undefined") {
    refuse_undefined("fn", ending, names(start), length(start), trace_frame(run, names))
  }
  refuse_rootless(ending, plan, names, trace_frame(run, names))
  doubt <- root_doubt(ending, plan)
  if (!is.null(doubt)) {
    warn(names(doubt), doubt[[1]])
  }
  size <- length(names)
  new_approximation(
    stats::setNames(ending$estimate, names),
    ending$covariance %||% diag(Inf, size),
    run,
    call,
    "Root by stochastic approximation",
    notes = c(root_method_line(ending, plan), unname(doubt)),
    method = plan$scheme,
    rate = plan$rate,
    steps = ending$spent,
    lipschitz = ending$lipschitz,
    slope = if (!is.null(ending$slope)) matrix(ending$slope, size, dimnames = list(names, names)),
    converged = ending$outcome == "converged",
    subclass = "sgd_root"
  )
}

negation_advice <- "Steps go against `fn`, so its mean must increase: negate it."

refuse_rootless <- function(ending, plan, names, trace) {
  switch(
    ending$outcome,
    decreasing = abort(
      "decreasing",
      "The mean of `fn` decreases in theta, so the search found no root. ",
      negation_advice
    ),
    no_root = abort(
      "no_root",
      "No root was found in ",
      counted(plan$steps),
      " steps: the mean of ",
      if (length(names) > 1) c("element ", ending$element, " of "),
      "`fn` stayed ",
      if (ending$positive) "above" else "below",
      " zero for ",
      backticked(names[ending$element]),
      sprintf(" from %.4g to %.4g. ", ending$span[1], ending$span[2]),
      "Check that it increases and crosses zero, or give a nearer `start` or more `steps`."
    ),
    diverged = abort(
      "diverged",
      "The run diverged at step ",
      counted(ending$step),
      ": theta or `fn` is infinite, or has run away. ",
      divergence_advice(plan),
      step = ending$step,
      trace = trace
    )
  )
}

divergence_advice <- function(plan) {
  remedy <- if (is.null(plan$rate)) {
    "and that its values are finite near the root."
  } else if (plan$scheme == "classic" || isTRUE(plan$final_step)) {
    "and lower `rate`, or use `method = \"proximal\"` without a final step."
  } else if (plan$scheme == "nested") {
    "and raise `lipschitz`, or leave `rate` to the default."
  } else {
    "or leave `rate` to the default."
  }
  paste("Check that the mean of `fn` increases,", remedy)
}

# NULL, or a warning's text named by its kind.
root_doubt <- function(ending, plan) {
  if (ending$outcome == "falling") {
    where <- if (length(plan$start) > 1) "in some direction" else "in theta"
    return(c(decreasing = paste0("The mean of `fn` decreases ", where, ". ", negation_advice)))
  }
  remedy <- if (is.null(plan$rate)) "Give more `steps`." else "Try the default `rate`."
  text <- switch(
    ending$outcome,
    drifting = paste0(
      "the last values of `fn` average ",
      listed(signif(ending$residual, 3)),
      ", not zero. There may be no root."
    ),
    flat = "the slope of `fn` is lost in its noise, so the precision is unknown.",
    one_sided = "the mean of `fn` was not seen to cross zero. There may be no root, or many."
  )
  if (!is.null(text)) c(not_converged = paste("Not converged:", text, remedy))
}

root_method_line <- function(ending, plan) {
  method <- switch(
    plan$scheme,
    nested = paste0("proximal (nested", if (plan$final_step) ", with the final step", ")"),
    idealised = "proximal (idealised)",
    plan$scheme
  )
  paste0(
    "Method: ",
    method,
    if (plan$average) ", averaged",
    ", ",
    counted(ending$spent),
    " steps. Rate: ",
    if (is.null(plan$rate)) "from the measured slope" else rate_label(plan$rate),
    "."
  )
}
