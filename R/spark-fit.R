# The default fit to a Spark table. A sample gives the columns and the start. The core then corrects
# and certifies as it does anywhere, with each of its passes sent to the partitions.

# Of the matrices that one pass sends back, as text. Spark's own default limit is a little higher.
most_answer_bytes <- 1e9
answer_bytes_per_value <- 24

check_for_spark <- function(family, procedure, policy) {
  if (!is.null(procedure$method)) {
    refuse_on_spark("A named method", "it takes one row after another. `\"auto\"` does not")
  }
  if (!is.null(procedure$penalty)) {
    refuse_on_spark("A penalty", "its solver reads the rows too often")
  }
  if (!kind_of(family)$on_spark) {
    refuse_on_spark(c("The model ", quoted(family$family)), "it needs more than sums over rows")
  }
  if (is.function(policy)) {
    refuse_on_spark("A function of your own in `na.action`", "it needs all the rows at once")
  }
}

# The fit, and the `terms` with what they have learnt.
fit_on_spark <- function(input, masked, request) {
  table <- input$remote
  terms <- input$terms
  family <- request$family
  control <- request$control
  policy <- request$policy
  check_for_spark(family, request$procedure, policy)
  parts <- formula_parts(terms)
  has_classes <- identical(attr(family, "kind"), "multinomial")
  response <- as.list(attr(terms, "variables"))[[2]]
  expressions <- portable_terms(terms, masked, table$kinds)
  factors <- c(parts$predictors, if (has_classes) 1L)
  expressions <- with_text_as_factors(expressions, factors, function(expression, i) {
    (has_classes && i == 1 && is.symbol(expression)) ||
      identical(kind_of_symbol(expression, table), "character")
  })
  reader <- table_reader(table, columns_of(expressions), categorical_columns(expressions), control)
  on.exit(reader$close())
  reader <- with_sample(reader, all.vars(response))
  expressions <- learnt_terms(expressions, reader)
  expressions <- with_text_as_factors(expressions, factors, function(expression, i) {
    x <- suppressWarnings(evaluate_portable(
      expression,
      reader$sample,
      backticked(names(expressions)[i])
    ))
    is.character(x) || (has_classes && i == 1 && !is.factor(x) && NCOL(x) == 1)
  })
  plan <- new_plan(learnt_terms(expressions, reader), terms, parts$predictors, policy)

  quiet <- replace(control, "progress", FALSE)
  frame <- suppressWarnings(planned_frame(completed_sample(reader, plan, has_classes), plan))
  terms <- with_predvars(terms, frame$variables)
  used <- surveyed_frame(kind_of(family)$prepare(frame, parts)$frame, parts, policy, quiet)
  blueprint <- formula_blueprint(parts, used, request$contrasts)
  check_dense_size(blueprint, list(count = reader$census$rows))
  problem <- suppressWarnings(core_problem(used, blueprint, family, quiet))
  names <- problem$names %||% blueprint$column_names
  check_answer_size(length(names), reader)
  model <- list(
    blueprint = blueprint,
    classes = problem$classes,
    failure = used$first_response_code
  )
  passes <- new_passes(reader, plan, model, problem, quiet)
  surveys <- reader$passes()
  start <- checked_start(request$start, names)
  result <- optimum_on_spark(passes, problem, used, names, start, quiet)
  fit <- spark_fit(result, passes, problem, used, blueprint, control)
  fit$passes <- reader$passes() - surveys
  fit$source <- list(
    columns = reader$columns,
    census = reader$census[c("rows", "hash", "partitions")],
    plan = plan,
    failure = model$failure
  )
  warn_about_fit(fit, result, list(summary = fit$sums))
  list(fit = fit, terms = terms)
}

# The formula's variables, then those of "(weights)", "(offset)" and "(subset)" that are given.
portable_terms <- function(terms, masked, kinds) {
  expressions <- as.list(attr(terms, "predvars") %||% attr(terms, "variables"))[-1]
  names(expressions) <- vapply(as.list(attr(terms, "variables"))[-1], variable_name, "")
  source <- list(kind = "spark", label = "the Spark table")
  used_columns(expressions, names(kinds), environment(terms), source)
  labels <- names(expressions)
  for (name in names(masked)) {
    given <- masked[[name]]
    is_constant <- !any(all.vars(given) %in% names(kinds))
    value <- if (is_constant) evaluate_in_data(given, list(), environment(terms), backticked(name))
    if (!is_constant || !(is.null(value) || (name == "subset" && isTRUE(value)))) {
      expressions[[paste0("(", name, ")")]] <- given
      labels <- c(labels, name)
    }
  }
  Map(portable_term, expressions, backticked(labels), list(kinds), list(environment(terms)))
}

variable_name <- function(expression) {
  if (is.symbol(expression)) as.character(expression) else deparse1(expression, backtick = TRUE)
}

columns_of <- function(expressions) unique(unlist(lapply(expressions, all.vars), use.names = FALSE))

with_text_as_factors <- function(expressions, positions, is_text) {
  for (i in positions) {
    if (is_text(expressions[[i]], i)) expressions[[i]] <- pending(call("factor", expressions[[i]]))
  }
  expressions
}

new_plan <- function(expressions, terms, predictors, policy) {
  list(
    variables = expressions[names(expressions) != "(subset)"],
    subset = expressions[["(subset)"]],
    response = attr(terms, "response"),
    offsets = attr(terms, "offset"),
    predictors = predictors,
    policy = policy
  )
}

check_answer_size <- function(count, reader) {
  bytes <- 8 * (length(reader$columns) + 1) * reader$census$rows
  partitions <- ceiling(bytes / usual_partition_bytes)
  limit <- floor(sqrt(most_answer_bytes / answer_bytes_per_value / max(partitions, 10)))
  if (count > limit) {
    abort(
      "size",
      "The model has ",
      counted(count),
      " coefficients. Each partition returns a square matrix of them, so the limit for a Spark ",
      "table of this size is ",
      counted(limit),
      ". Write it with `spark_write_parquet()`, and give the folder."
    )
  }
}

optimum_on_spark <- function(passes, problem, frame, names, start, control) {
  optimum <- kind_of(problem$family)$optimum
  on_sample <- function(control) {
    suppressWarnings(optimum(problem, frame, names, start, control))
  }
  pilot <- on_sample(pilot_control(control))
  if (pilot$outcome == "separated") {
    # The other rows may well bound what the sample leaves infinite.
    pilot <- on_sample(replace(control, "passes", 3))
  }
  solve <- function(family, start) {
    remote <- passes$remote(replace(problem, "family", list(family)))
    if (is.null(problem$classes)) {
      run_fit(remote, names, start, control, stay_local = TRUE)
    } else {
      run_coupled(remote, start, start, control, names)
    }
  }
  # Rows outside the sample may be outside the link's domain there. Nearer the null model, none is.
  family <- pilot$family %||% problem$family
  null <- c(passes$null()$intercept, numeric(length(names)))[seq_along(names)]
  for (share in c(1, 0.9, 0.5, 0)) {
    first <- share * pilot$coefficients + (1 - share) * null
    result <- tryCatch(solve(family, first), sgd_error_start = function(error) NULL)
    if (!is.null(result)) break
  }
  if (is.null(result)) {
    raise_failure(list(failure = "no_valid_start"), NULL, NULL)
  }
  result[c("family", "fields")] <- list(family, pilot$fields)
  if (isTRUE(family$estimated)) with_theta_on_spark(result, passes, solve, control) else result
}
