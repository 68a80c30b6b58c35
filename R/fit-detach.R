# Copies of the user's functions and code that hold on to nothing but what they name. A function
# otherwise keeps the whole frame it was made in, and code keeps the text of its whole file.

detached <- function(value, seen = list()) {
  if (typeof(value) == "closure") {
    detached_function(value, seen)
  } else if (is.call(value)) {
    if (inherits(value, "formula")) detached_formula(value, seen) else without_source(value)
  } else if (inherits(value, "data.frame")) {
    detached_table(value)
  } else if (inherits(value, "family") && !is.null(twin <- standard_twin(value))) {
    twin
  } else if (is.list(value) && (!is.object(value) || inherits(value, c("family", "link-glm")))) {
    for (i in seq_along(value)) {
      if (is.recursive(.subset2(value, i))) value[[i]] <- detached(.subset2(value, i), seen)
    }
    value
  } else {
    value
  }
}

detached_formula <- function(value, seen) {
  home <- environment(value)
  is_met <- function(pair) identical(pair$given, value)
  copy <- without_source(value)
  if (!is.null(home) && !identical(home, topenv(home))) {
    environment(copy) <- new.env(parent = topenv(home))
    if (!any(vapply(seen, is_met, NA))) {
      seen <- c(seen, list(list(given = value)))
      bind_objects(environment(copy), list(value), character(), home, seen)
    }
  }
  copy
}

# Only functions and braces record their source.
without_source <- function(code) {
  names <- if (is.call(code)) all.names(code)
  if (!any(names == "function", names == "{")) {
    return(code)
  }
  if (identical(code[[1]], quote(`{`)) && is.null(attributes(code))) {
    return(code) # It was parsed without its source, as a package's code is.
  }
  bare <- utils::removeSource(code)
  for (name in intersect(c("variables", "predvars"), names(attributes(code)))) {
    attr(bare, name) <- utils::removeSource(attr(code, name))
  }
  bare
}

# `seen` pairs the functions under way with their copies, which ends recursion.
detached_function <- function(value, seen) {
  home <- environment(value)
  if (is.null(home) || isNamespace(home) || isS4(value)) {
    return(value)
  }
  for (pair in seen) {
    if (identical(pair$given, value)) return(pair$copy)
  }
  copy <- if (is.null(attr(value, "srcref"))) value else utils::removeSource(value)
  attributes(copy) <- lapply(attributes(value)[names(attributes(value)) != "srcref"], bare_call)
  arguments <- names(formals(value))
  top <- topenv(home)
  if (identical(home, top) || (!"..." %in% arguments && "..." %in% all.names(body(value)))) {
    return(copy)
  }
  # Functions of one frame may share a state there.
  is_sibling <- function(pair) is.function(pair$copy) && identical(environment(pair$given), home)
  sibling <- Find(is_sibling, seen)
  environment(copy) <- if (is.null(sibling)) new.env(parent = top) else environment(sibling$copy)
  code <- c(formals(value), body(value))
  seen <- c(seen, list(list(given = value, copy = copy)))
  bind_objects(environment(copy), code, arguments, home, seen)
  copy
}

# A key that holds `value` in this process, for as long as the key lives, but is saved without it.
unsaved <- function(value) {
  key <- new.env(parent = emptyenv())
  living <- Filter(function(reference) !is.null(rust_weak_value(reference)), cache$unsaved)
  cache$unsaved <- c(living, rust_weak_reference(key, list(key = key, value = value)))
  key
}

# NULL for a key that was read from a file.
unsaved_value <- function(key) {
  Find(function(held) identical(held$key, key), lapply(cache$unsaved, rust_weak_value))$value
}

# As sys.call() gives it, a call has the source of its statement.
bare_call <- function(value) if (is.call(value)) utils::removeSource(value) else value

# Binds in `scope` the objects of `env` that `expressions` name, other than `columns`.
bind_objects <- function(scope, expressions, columns, env, seen = list()) {
  names <- character()
  for (i in seq_along(expressions)) {
    names <- c(names, object_names(expressions[[i]]))
  }
  names <- names[match(names, names) == seq_along(names) & !names %in% c("", columns)]
  # A name may be unbound, or an argument that the caller never supplied.
  values <- mget(names, env, ifnotfound = list(quote(expr = )), inherits = TRUE)
  top <- topenv(scope)
  for (name in names) {
    if (
      !identical(values[[name]], quote(expr = )) && !is_package_function(values[[name]], name, top)
    ) {
      scope[[name]] <- detached(values[[name]], seen)
    }
  }
}

is_package_function <- function(value, name, top) {
  is.function(value) &&
    (is.null(environment(value)) || isNamespace(environment(value))) &&
    identical(value, get0(name, top))
}

# The names that an expression looks up: not the fields after `$`, those around `::`, or the
# arguments of a function that it defines.
object_names <- function(expression) {
  if (is.symbol(expression)) {
    return(as.character(expression))
  }
  all <- all.names(expression)
  # all.names() passes over the defaults of a function's arguments, too.
  if (!is.call(expression) || !any(all %in% c("function", "$", "@", "::", ":::", "get", "get0"))) {
    return(all)
  }
  head <- if (is.symbol(expression[[1]])) as.character(expression[[1]]) else ""
  if (head == "function") {
    code <- as.call(c(quote(list), Filter(is.language, expression[[2]]), expression[[3]]))
    return(setdiff(object_names(code), names(expression[[2]])))
  }
  parts <- switch(head, "$" = , "@" = 2, "::" = , ":::" = NULL, seq_along(expression))
  names <- if (head %in% c("get", "get0") && length(expression) > 1 && is_string(expression[[2]])) {
    expression[[2]]
  }
  for (i in parts) {
    names <- c(names, object_names(expression[[i]]))
  }
  as.character(names)
}
