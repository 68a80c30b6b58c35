# From a formula and its data to a frame.

# The `source` if the data is one, the `table` of its columns, and the formula's `terms`. A Spark
# table stays where it is, as `remote`.
formula_input <- function(formula, data, masked, family, control, caller) {
  terms_of <- function(table) model_terms(formula, table, caller, isTRUE(kind_of(family)$one_sided))
  source <- as_source(data)
  input <- if (is.null(source)) {
    table <- if (!is.null(data)) detached_table(as_table(data, "data"))
    list(table = table, terms = terms_of(table))
  } else if (is_spark(source)) {
    remote <- connected_table(source)
    table <- list2DF(lapply(remote$kinds, function(kind) logical()))
    list(table = table, terms = terms_of(table), remote = remote)
  } else {
    read_for_formula(source, terms_of, masked, family, control)
  }
  env <- if (is.null(source) && is.environment(data)) data else environment(input$terms)
  environment(input$terms) <- with_model_functions(env, family)
  c(input, list(source = source))
}

# The `fit`, and the `terms` with what they have learnt.
fit_to_table <- function(input, masked, request) {
  selected <- selected_frame(input$terms, input$table, masked, request$policy)
  fit <- fit_to_frame(selected$frame, terms_parts(selected$terms), request, input$table)
  if (!is.null(input$source)) {
    fit <- without_rows(fit, input$table, masked, request$policy)
  }
  list(fit = fit, terms = selected$terms)
}

# The formula's variables on the rows of `subset`, and its terms with what they learnt there.
selected_frame <- function(terms, data, masked, policy) {
  expressions <- as.vector(attr(terms, "predvars") %||% attr(terms, "variables"), "list")[-1]
  frame <- formula_frame(terms, expressions, data, masked[c("weights", "offset")])
  terms <- with_predvars(terms, frame$variables)
  frame <- apply_subset(
    frame,
    evaluate_in_data(masked$subset, data, environment(terms), "`subset`")
  )
  list(
    frame = if (is.function(policy)) apply_own_action(frame, policy, terms) else frame,
    terms = terms
  )
}

# A one-sided formula only lists variables.
terms_parts <- function(terms) {
  if (attr(terms, "response") > 0) {
    return(formula_parts(terms))
  }
  pattern <- attr(terms, "factors")
  list(predictors = if (length(pattern) > 0) unname(which(rowSums(pattern) > 0)))
}

model_terms <- function(formula, data, caller, one_sided) {
  if (is_string(formula)) {
    formula <- in_context(as.formula(formula, caller), "formula", "`formula` is not a formula")
  }
  if (!inherits(formula, "formula") || length(formula) != 3 - one_sided) {
    wanted <- if (one_sided) {
      "one-sided for this model, and list the columns that its function reads, as in `~ y + x`."
    } else {
      "a formula with a response, such as `y ~ x`."
    }
    abort("formula", "`formula` must be ", wanted)
  }
  if (is.null(environment(formula))) {
    environment(formula) <- caller
  }
  read <- if (length(all.names(formula)) > 400) terms_of_long_sum else terms
  in_context(read(formula, data = data), "formula", "Can't read `formula`")
}

# terms() searches all earlier terms for repeats at each `+`, so it is given a balanced sum.
terms_of_long_sum <- function(formula, data) {
  if (!identical(class(formula), "formula") || "." %in% all.names(formula)) {
    return(terms(formula, data = data))
  }
  side <- length(formula)
  rest <- sum <- formula[[side]]
  parts <- list()
  while (is.call(rest) && identical(rest[[1]], quote(`+`)) && length(rest) == 3) {
    parts[length(parts) + 1] <- list(rest[[3]])
    rest <- rest[[2]]
  }
  balanced <- function(parts) {
    first <- seq_len(length(parts) %/% 2)
    if (length(parts) == 1) {
      parts[[1]]
    } else {
      call("+", balanced(parts[first]), balanced(parts[-first]))
    }
  }
  formula[[side]] <- balanced(c(list(rest), rev(parts)))
  `[[<-`(terms(formula, data = data), side, sum)
}

# Fixes what poly(), ns() and scale() learnt from these rows, for use on new ones, and notes the
# variables' classes.
with_predvars <- function(terms, variables) {
  if (is.null(attr(terms, "predvars"))) {
    predvars <- as.vector(attr(terms, "variables"), "list")
    for (i in seq_along(predvars)) {
      if (is.call(predvars[[i]])) {
        predvars[[i]] <- makepredictcall(variables[[i - 1]], predvars[[i]])
      }
    }
    attr(terms, "predvars") <- as.call(predvars)
  }
  `attr<-`(terms, "dataClasses", described_variables(variables, .MFclass))
}
