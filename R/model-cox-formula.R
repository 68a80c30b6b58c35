# The formula of a Cox model: its response, its special terms, and the intercept that it lacks.

# The name of the function that made each variable, without its package.
special_names <- function(frame) {
  sub("^(survival:::?)?([[:alnum:]._]+)\\(.*$|.*", "\\2", names(frame$variables))
}

prepare_survival <- function(frame, parts) {
  y <- frame$variables[[frame$response]]
  if (!inherits(y, "Surv") || !attr(y, "type") %in% c("right", "counting")) {
    abort(
      "response",
      "The response ",
      response_name(frame),
      " of a Cox model must be `Surv(time, event)` or `Surv(start, stop, event)`, ",
      "with one kind of event, not ",
      if (inherits(y, "Surv")) c("times of type ", quoted(attr(y, "type"))) else described(y),
      "."
    )
  }
  specials <- replace(special_names(frame), frame$borrowed, "")
  penalised <- vapply(frame$variables, inherits, NA, "coxph.penalty")
  for (i in which(penalised | specials == "tt")) {
    abort(
      "formula",
      variable_label(frame, i),
      " is not supported. Use `splines::ns()` for a curve, `strata()` or `cluster()` ",
      "for groups, and (start, stop] rows for effects that change with time."
    )
  }
  if (!is.null(parts$column_names)) {
    return(list(frame = frame, parts = if (parts$intercept) without_intercept(parts) else parts))
  }
  frame$strata <- which(specials == "strata")
  frame$clusters <- which(specials == "cluster")
  if (length(frame$clusters) > 1) {
    abort("formula", "A formula may have one `cluster()`. Give several to `vcov()`, in `cluster`.")
  }
  alone <- tabulate(parts$part_term)[parts$part_term] == 1
  if (any(!alone & parts$predictors[parts$part_variable] %in% frame$clusters)) {
    abort("formula", "`cluster()` can't be part of an interaction.")
  }
  dropped <- alone & parts$predictors[parts$part_variable] %in% c(frame$strata, frame$clusters)
  list(
    frame = frame,
    parts = replace_fields(without_parts(parts, dropped), intercept = TRUE, hides_intercept = TRUE)
  )
}

without_parts <- function(parts, dropped) {
  parts[c("part_term", "part_variable", "part_full")] <- lapply(
    parts[c("part_term", "part_variable", "part_full")],
    `[`,
    !dropped
  )
  used <- sort(unique(parts$part_variable))
  parts[c("predictors", "labels")] <- lapply(parts[c("predictors", "labels")], `[`, used)
  replace_fields(parts, part_variable = match(parts$part_variable, used))
}

# Factors are coded as beside an intercept, whose place the baseline hazard takes.
without_intercept <- function(blueprint) {
  blueprint[c("column_names", "assign")] <- lapply(blueprint[c("column_names", "assign")], `[`, -1)
  replace(blueprint, "intercept", FALSE)
}

# One factor for all the `strata()` terms, or NULL.
combined_strata <- function(variables) {
  if (length(variables) == 0) {
    return(NULL)
  }
  # strata() pads its labels to the longest in the data at hand.
  trimmed <- lapply(variables, function(x) `attr<-`(x, "levels", gsub(" +(,|$)", "\\1", levels(x))))
  if (length(trimmed) == 1) {
    trimmed[[1]]
  } else {
    interaction(trimmed, drop = TRUE, sep = ", ", lex.order = TRUE)
  }
}
