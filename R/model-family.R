# The `model` argument, and whether it is one of the standard families.

named_models <- list(
  gaussian = c("gaussian", "identity"),
  lm = c("gaussian", "identity"),
  binomial = c("binomial", "logit"),
  logistic = c("binomial", "logit"),
  poisson = c("poisson", "log"),
  gamma = c("Gamma", "log"),
  # The other names that glm() takes, with its default links.
  Gamma = c("Gamma", "inverse"),
  inverse.gaussian = c("inverse.gaussian", "1/mu^2"),
  quasibinomial = c("quasibinomial", "logit"),
  quasipoisson = c("quasipoisson", "log")
)

family_variances <- c(
  gaussian = "constant",
  binomial = "mu(1-mu)",
  quasibinomial = "mu(1-mu)",
  poisson = "mu",
  quasipoisson = "mu",
  Gamma = "mu^2",
  inverse.gaussian = "mu^3"
)

mean_links <- c("identity", "log", "inverse", "1/mu^2", "sqrt")
probability_links <- c("logit", "probit", "cauchit", "cloglog")

family_functions <- c("linkfun", "linkinv", "mu.eta", "variance", "dev.resids")

# The models that have a name and are no family of glm().
named_model <- function(name) {
  switch(
    name,
    negbin = model_negbin(),
    multinomial = multinomial_family(),
    cox = model_cox(),
    quantile = model_quantile(),
    huber = model_huber()
  )
}

as_family <- function(model) {
  if (is.function(model)) {
    model <- in_context(model(), "argument", "Can't call `model`")
  }
  model <- (if (is_string(model)) named_model(model)) %||% model
  if (inherits(model, "sgd_model")) {
    return(model)
  }
  if (is_string(model) && model %in% names(named_models)) {
    parts <- named_models[[model]]
    return(standard_family(parts[1], parts[2]))
  }
  if (is.data.frame(model)) {
    abort("argument", "`model` is a data frame. Unlike in `glm()`, `data` comes before the family.")
  }
  if (identical(model, "quasi")) {
    model <- quasi()
  }
  if (!inherits(model, "family")) {
    examples <- toString(quoted(c(
      "gaussian",
      "binomial",
      "poisson",
      "negbin",
      "multinomial",
      "cox"
    )))
    wanted <- paste0(
      "a family, a name such as ",
      examples,
      ", or a model such as `model_quantile()`, `model_huber()` or `model_tweedie(1.5)`"
    )
    refuse_argument("model", wanted, model)
  }
  # Ours is the same, but holds on to none of the caller's objects.
  twin <- standard_twin(model)
  if (!is.null(twin)) {
    return(twin)
  }
  lacking <- family_functions[!vapply(model[family_functions], is.function, NA)]
  if (!is_string(model$family)) {
    lacking <- c("family", lacking)
  }
  if (length(lacking) > 0) {
    abort("argument", "The family in `model` lacks ", listed(backticked(lacking)), ".")
  }
  `attr<-`(model, "native", NULL)
}

# A family of the stats package, marked with the variance that Rust knows it by.
standard_family <- function(name, link, variance = family_variances[[name]]) {
  key <- sprintf("%s %s %s", name, link, variance)
  if (is.null(cache[[key]])) {
    arguments <- c(list(link = link), if (name == "quasi") list(variance = variance))
    family <- do.call(name, arguments, envir = asNamespace("stats"))
    attr(family, "native") <- variance
    cache[[key]] <- family
  }
  cache[[key]]
}

# The standard family that `family` is in all its functions, not only in name; or NULL.
standard_twin <- function(family) {
  family <- unclass(family) # `$` is faster without a class.
  name <- family[["family"]]
  if (!is_string(name)) {
    return(NULL)
  }
  variance <- if (name == "quasi") family$varfun else c(family_variances[name], use.names = FALSE)
  if (!is_string(variance) || !any(variance == family_variances)) {
    return(NULL)
  }
  links <- c(mean_links, if (variance == "mu(1-mu)") probability_links)
  if (!is_string(family$link) || !any(family$link == links)) {
    return(NULL)
  }
  twin <- standard_family(name, family$link, variance)
  parts <- c(family_functions, "aic", "initialize", "validmu", "valideta", "dispersion")
  if (has_same_parts(family, twin, parts)) twin
}

has_same_parts <- function(family, other, parts) {
  identical(
    .subset(family, parts),
    .subset(other, parts),
    ignore.environment = TRUE,
    ignore.srcref = FALSE
  )
}

is_linear <- function(family) family$family == "gaussian" && family$link == "identity"

# NULL where the dispersion is estimated.
fixed_dispersion <- function(family) {
  if (is_number(family$dispersion)) {
    family$dispersion
  } else if (family$family %in% c("poisson", "binomial")) {
    1
  }
}
