# The private environment of a fit's formula. It binds the data and the objects that the call
# names, so that the call can be evaluated again, and holds nothing else of the caller's.

data_masked <- c("weights", "offset", "subset")

# `arguments` are the evaluated arguments; `masked` are the expressions evaluated in the data.
private_scope <- function(call, arguments, masked, columns, formula_env, caller) {
  scope <- new.env(parent = topenv(formula_env))
  given <- as.vector(call, "list")[-1]
  # An expression for a Spark table names its connection, which the fit must not keep.
  is_remote <- is.call(given$data) && is_spark(arguments$data)
  given <- given[!names(given) %in% c("formula", data_masked, if (is_remote) "data")]
  symbols <- vapply(given, is.symbol, NA)
  if (!all(symbols)) {
    bind_objects(scope, given[!symbols], character(), caller)
  }
  if (length(masked) > 0) {
    bind_objects(scope, masked, columns, formula_env)
  }
  for (name in names(given)[symbols]) {
    value <- arguments[[name]]
    is_lasting <- name == "data" || inherits(value, "family")
    assign(as.character(given[[name]]), if (is_lasting) value else detached(value), scope)
  }
  scope
}

is_dotted <- function(argument) is.symbol(argument) && startsWith(as.character(argument), "..")

# Of an argument that came through a wrapper's `...`, only its promise knows where it was written.
# As in glm(), that place comes before the data. Its value is then bound in `env`.
with_dotted_values <- function(masked, call, frame, env) {
  for (name in names(masked)) {
    value <- if (is_dotted(call[[name]])) tryCatch(list(get(name, frame)), error = function(e) NULL)
    if (!is.null(value) && !is.function(value[[1]])) {
      masked[name] <- list(bound_value(value[[1]], name, env))
    }
  }
  masked
}

# Binds `value` under a free name like `name`, and returns that name.
bound_value <- function(value, name, env) {
  if (is.null(value)) {
    return(NULL)
  }
  free <- utils::tail(make.unique(c(name, names(env), name)), 1)
  env[[free]] <- value
  as.symbol(free)
}

# The call as it can be evaluated again. Arguments that came through a wrapper's `...` appear as
# `..1`, and do.call() puts whole tables in their place; both get a name.
portable_call <- function(call, name, masked = list()) {
  if (!is.call(call[[1]])) {
    call[[1]] <- as.symbol(name)
  }
  for (argument in names(call)[-1]) {
    given <- call[[argument]]
    inlined <- !is.language(given) && (is.recursive(given) || length(given) > 1)
    if (argument %in% names(masked)) {
      call[argument] <- masked[argument]
    } else if (inlined || is_dotted(given)) {
      call[[argument]] <- as.symbol(argument)
    }
  }
  without_source(call)
}

# The formula as the user wrote it out, or else as it was computed, with no environment.
bare_formula <- function(given, terms) {
  `attributes<-`(if (is.call(given) && identical(given[[1]], quote(`~`))) given else terms, NULL)
}

# The functions that a model's formulas use, whether or not their package is attached.
model_functions <- function(family) {
  if (!inherits(family, "sgd_cox_model") || !requireNamespace("survival", quietly = TRUE)) {
    return(list())
  }
  mget(c("Surv", "strata", "cluster"), asNamespace("survival"))
}

with_model_functions <- function(env, family) {
  functions <- model_functions(family)
  if (length(functions) == 0) {
    return(env)
  }
  absent <- functions[!vapply(names(functions), exists, NA, env, mode = "function")]
  if (length(absent) > 0) list2env(absent, parent = env) else env
}

with_private_scope <- function(fit, terms, arguments, masked, caller) {
  data <- arguments$data
  computed <- as.vector(attr(terms, "variables"), "list")[-c(1, 1 + fit$frame$borrowed)]
  expressions <- c(computed, masked[lengths(masked) > 0])
  if (is_watched(data)) {
    fit$frame <- with_input_fingerprints(fit$frame, expressions, data)
  }
  environment(terms) <-
    private_scope(fit$call, arguments, expressions, fit$columns, environment(terms), caller)
  functions <- model_functions(fit$family)
  if (length(functions) > 0) {
    bound <- c(fit$columns, names(environment(terms)))
    named <- setdiff(intersect(names(functions), all.names(terms)), bound)
    list2env(functions[named], environment(terms))
  }
  fit$terms <- without_source(terms)
  if (!is.null(masked$offset)) {
    fit$offset_expression <- without_source(masked$offset)
  }
  if (!is.null(fit[["source"]])) {
    fit$source <- detached(fit$source)
  }
  bind_call(fit, data)
}

# Binds the formula and the data under the names that the fit's call gives them.
bind_call <- function(fit, data) {
  scope <- environment(fit$terms)
  call <- fit$call
  if (is.symbol(call$formula)) {
    scope[[as.character(call$formula)]] <- formula(fit$terms)
  } else {
    fit$call$formula <- without_source(bare_formula(call$formula, fit$terms))
  }
  if (!is.null(data)) {
    fit$frame$data_name <- if (is.symbol(call$data)) as.character(call$data) else ".sgd_data"
    scope[[fit$frame$data_name]] <- data
  }
  fit
}
