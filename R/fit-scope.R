# The private environment of a fit's formula. It binds the data and the objects that the call
# names, so that the call can be evaluated again, and holds nothing else of the caller's.

data_masked <- c("weights", "offset", "subset")

# `arguments` are the evaluated arguments; `masked` are the expressions evaluated in the data.
private_scope <- function(call, arguments, masked, columns, formula_env, caller) {
  scope <- new.env(parent = topenv(formula_env))
  given <- as.vector(call, "list")[-1]
  given <- given[!names(given) %in% c("formula", data_masked)]
  symbols <- vapply(given, is.symbol, NA)
  bind_objects(scope, given[!symbols], character(), caller)
  bind_objects(scope, masked, columns, formula_env)
  for (name in names(given)[symbols]) {
    assign(as.character(given[[name]]), arguments[[name]], scope)
  }
  scope
}

bind_objects <- function(scope, expressions, columns, env, seen = list()) {
  names <- unlist(lapply(expressions, object_names), use.names = FALSE)
  for (name in unique.default(names[!names %in% columns])) {
    # A name may be unbound, or an argument that the caller never supplied.
    value <- mget(name, env, ifnotfound = list(quote(expr = )), inherits = TRUE)
    if (identical(value[[1]], quote(expr = ))) {
      next
    }
    if (!is_package_function(value[[1]], name, parent.env(scope))) {
      scope[[name]] <- detached_function(value[[1]], seen)
    }
  }
}

# A local function, with only those objects of its home that it names. `seen` pairs the functions
# under way with their copies, which ends recursion.
detached_function <- function(value, seen) {
  home <- if (is.function(value) && !is.object(value)) environment(value)
  if (is.null(home) || identical(home, topenv(home))) {
    return(value)
  }
  for (pair in seen) {
    if (identical(pair$given, value)) return(pair$copy)
  }
  arguments <- names(formals(value))
  if ("..." %in% setdiff(all.names(body(value)), arguments)) {
    return(value)
  }
  copy <- `environment<-`(value, new.env(parent = topenv(home)))
  code <- c(Filter(is.language, formals(value)), body(value))
  seen <- c(seen, list(list(given = value, copy = copy)))
  bind_objects(environment(copy), code, c("", arguments), home, seen)
  copy
}

is_package_function <- function(value, name, top) {
  is.function(value) &&
    (is.primitive(value) || isNamespace(environment(value))) &&
    identical(value, get0(name, top))
}

# The names that an expression looks up: not the fields after `$`, nor those around `::`.
object_names <- function(expression) {
  if (!is.call(expression)) {
    return(all.names(expression))
  }
  head <- if (is.symbol(expression[[1]])) as.character(expression[[1]]) else ""
  parts <- switch(head, "$" = , "@" = 2, "::" = , ":::" = NULL, seq_along(expression))
  names <- character()
  for (i in parts) {
    names <- c(names, object_names(expression[[i]]))
  }
  names
}

is_dotted <- function(argument) is.symbol(argument) && startsWith(as.character(argument), "..")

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
    dotted <- is_dotted(given)
    inlined <- !is.language(given) && (is.recursive(given) || length(given) > 1)
    if (argument %in% names(masked)) {
      call[argument] <- masked[argument]
    } else if (dotted || inlined) {
      call[[argument]] <- as.symbol(argument)
    }
  }
  call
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
  absent <- functions[!vapply(names(functions), exists, NA, env, mode = "function")]
  if (length(absent) > 0) list2env(absent, parent = env) else env
}

with_private_scope <- function(fit, terms, arguments, masked, caller) {
  data <- arguments$data
  computed <- as.list(attr(terms, "variables"))[-c(1, 1 + fit$frame$borrowed)]
  expressions <- c(computed, masked[lengths(masked) > 0])
  environment(terms) <-
    private_scope(fit$call, arguments, expressions, fit$columns, environment(terms), caller)
  functions <- model_functions(fit$family)
  named <- setdiff(
    intersect(names(functions), all.names(terms)),
    c(fit$columns, names(environment(terms)))
  )
  list2env(functions[named], environment(terms))
  fit$terms <- terms
  fit$offset_expression <- masked$offset
  bind_call(fit, data)
}

# Binds the formula and the data under the names that the fit's call gives them.
bind_call <- function(fit, data) {
  scope <- environment(fit$terms)
  call <- fit$call
  if (is.symbol(call$formula)) {
    scope[[as.character(call$formula)]] <- formula(fit$terms)
  } else {
    fit$call$formula <- bare_formula(call$formula, fit$terms)
  }
  if (!is.null(data)) {
    fit$frame$data_name <- if (is.symbol(call$data)) as.character(call$data) else ".sgd_data"
    scope[[fit$frame$data_name]] <- data
  }
  fit
}
