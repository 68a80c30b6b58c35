# The new rows of sgd_update(), read as the first fit read its own.

# `given` has the response, weights and offset that go with a matrix.
later_frame <- function(fit, data, given) {
  frame <- if (is.null(fit$terms)) {
    later_matrix_frame(fit, data, given)
  } else {
    later_formula_frame(fit, data, given)
  }
  if (fit$family$family %in% c("binomial", "quasibinomial")) {
    y <- frame$variables[[frame$response]]
    frame$variables[[frame$response]] <- as_outcomes(y, fit$outcomes, response_name(frame))
  }
  if (!isTRUE(kind_of(fit$family)$one_sided)) {
    frame <- kind_of(fit$family)$prepare(frame, fit$blueprint)$frame
  }
  survey_rows(frame, modelled_variables(frame, fit$blueprint), "omit", fit$control)
}

later_matrix_frame <- function(fit, x, given) {
  if (is.null(given$y)) {
    abort("argument", "A fit from `sgd_xy()` needs the new rows' responses in `y`.")
  }
  if (!is.null(fit$call$weights) && is.null(given$weights)) {
    abort("argument", "The fit has weights, so new rows need theirs in `weights`.")
  }
  x <- new_matrix_frame(fit, x, given$offset)$variables[[1]]
  variables <- list(x = x, y = given$y)
  variables[["(weights)"]] <- given$weights
  variables[["(offset)"]] <- given$offset
  replace(matrix_frame(variables, NROW(x), is_sparse(x)), "response", 2L)
}

later_formula_frame <- function(fit, data, given) {
  for (name in names(given)[lengths(given) > 0]) {
    abort("argument", backticked(name), " is for fits from `sgd_xy()`. Put its columns in `data`.")
  }
  terms <- fit$terms
  masked <- sapply(data_masked, function(name) fit$call[[name]], simplify = FALSE)
  named <- unlist(lapply(c(attr(terms, "predvars"), masked), all.vars))
  source <- as_source(data)
  table <- if (is.null(source)) as_table(data, "data") else read_later_rows(fit, source, named)
  check_has_fitted_columns(fit, named, names(table), "`data`")
  if (is_constant(masked$subset, table)) {
    masked["subset"] <- list(NULL)
  }
  check_stable_terms(
    c(as.list(attr(terms, "predvars"))[-1], masked[lengths(masked) > 0]),
    table,
    environment(terms)
  )
  selected_frame(terms, table, masked, "omit")$frame
}

check_stable_terms <- function(expressions, table, env) {
  is_column <- function(expression) is.symbol(expression) && !is_constant(expression, table)
  for (expression in expressions[!vapply(expressions, is_column, NA)]) {
    label <- backticked(substr(deparse1(expression), 1, 60))
    if (!is_stable_term(expression, list(table = table, env = env, label = label))) {
      abort(
        "formula",
        label,
        " may depend on other rows, or is not from the data, so it could mean something else ",
        "on new rows. Make it a column, in the first fit too."
      )
    }
  }
}

# `outcomes` are the labels of the first fit's response, with the one that counts as 0 first.
as_outcomes <- function(y, outcomes, name) {
  if (is.null(outcomes) && !is.factor(y) && !is.character(y)) {
    return(y)
  }
  check_known_labels(unique(y), outcomes, name)
  as.character(y) != outcomes[1]
}

check_known_labels <- function(labels, known, name) {
  unknown <- setdiff(as.character(labels), c(known, NA))
  if (length(unknown) > 0) {
    abort(
      "response",
      "The response ",
      name,
      " has labels that the fit does not know: ",
      listed(quoted(unknown)),
      "."
    )
  }
}

# New levels come last, so that every column keeps its meaning.
with_new_levels <- function(blueprint, frame) {
  if (is.null(blueprint$labels)) {
    return(blueprint)
  }
  grown <- blueprint
  for (k in which(blueprint$kinds == "a factor")) {
    i <- blueprint$predictors[k]
    new <- setdiff(levels(frame$variables[[i]])[frame$present[[i]]], blueprint$levels[[k]])
    if (length(new) > 0 && !is.null(blueprint$contrasts[[k]])) {
      abort(
        "level",
        "The factor ",
        variable_label(frame, i),
        " has the new level ",
        listed(quoted(new)),
        ", which needs treatment contrasts.",
        levels = new
      )
    }
    grown$levels[[k]] <- c(blueprint$levels[[k]], new)
  }
  check_like_fitted(frame, grown)
  if (identical(grown, blueprint)) {
    return(blueprint)
  }
  largest <- blueprint$predictors[which.max(lengths(grown$levels))]
  check_column_count(sum(lengths(grown$levels)), variable_label(frame, largest))
  grown <- name_columns(grown, frame$variables[blueprint$predictors])
  check_column_count(length(grown$column_names), widest_term(grown))
  grown
}
