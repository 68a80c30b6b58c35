# Sandwich variances, and the clusters that they sum over.

# `clusters` numbers the fitted rows' clusters from 1, with no gaps.
sandwich_variance <- function(fit, problem, clusters = NULL) {
  estimates <- list(
    coefficients = replace(fit$coefficients, is.na(fit$coefficients), 0),
    root = fit$root,
    refined = fit$refined,
    clusters = clusters,
    cluster_count = if (!is.null(clusters)) max(clusters)
  )
  work <- function(session) {
    family <- core_family(fit$family, problem$response$native, session)
    rust_sandwich(problem$design, problem$response, family, estimates, session)
  }
  call_core(work, fit$control, fit$rows)
}

# With several ways of clustering, their crossings are taken off and added back in turn.
clustered_variance <- function(fit, cluster) {
  frame <- fit_frame(fit)
  problem <- fit_problem(fit, frame)
  ways <- cluster_variables(fit, cluster)
  ways <- Map(cluster_numbers, ways, backticked(names(ways)), list(frame))
  total <- 0
  for (size in seq_along(ways)) {
    for (crossed in utils::combn(ways, size, simplify = FALSE)) {
      clusters <- Reduce(function(a, b) rust_encode((a - 1) * max(b) + b)$codes, crossed)
      count <- max(clusters)
      total <- total - (-1)^size * count / (count - 1) * sandwich_variance(fit, problem, clusters)
    }
  }
  total
}

cluster_variables <- function(fit, cluster) {
  ways <- if (inherits(cluster, "formula")) {
    terms <- in_context(terms(cluster), "argument", "Can't read `cluster`")
    if (length(cluster) != 2 || any(attr(terms, "order") > 1)) {
      abort("argument", "`cluster` must be a formula like `~id` or `~firm + year`.")
    }
    expressions <- as.list(attr(terms, "variables"))[-1]
    evaluate_variables(expressions, fit_data(fit), environment(cluster))$values
  } else if (is.matrix(cluster)) {
    as.data.frame(cluster)
  } else if (is.list(cluster)) {
    cluster
  } else {
    list(cluster)
  }
  if (!length(ways) %in% 1:6) {
    abort("argument", "`cluster` must have one to six variables.")
  }
  names(ways) <- names(ways) %||% rep("cluster", length(ways))
  as.list(ways)
}

cluster_numbers <- function(ids, label, frame) {
  data_count <- frame$data_count %||% frame$count
  if (!is.atomic(ids) || !length(ids) %in% c(data_count, row_count(frame))) {
    abort(
      "argument",
      "The clusters in ",
      label,
      " must be a vector with one value for each of the ",
      counted(data_count),
      " rows."
    )
  }
  codes <- distinct_codes(ids)
  if (length(ids) == data_count) {
    codes <- take_rows(codes, frame$data_rows %||% frame$rows)
  }
  if (anyNA(codes)) {
    row <- row_label(frame, which(is.na(codes))[1])
    abort("missing", "The cluster in ", label, " is missing in ", row, ".")
  }
  numbers <- rust_encode(codes)
  if (length(numbers$firsts) < 2) {
    abort("data", label, " must hold at least two clusters.")
  }
  numbers$codes
}

# Integers that are equal where `ids` are, and missing where they are.
distinct_codes <- function(ids) {
  if (typeof(ids) %in% c("integer", "logical")) {
    return(as.integer(unclass(ids)))
  }
  if (!typeof(ids) %in% c("double", "character")) {
    ids <- as.character(ids)
  }
  encoded <- rust_encode(ids)
  distinct <- .subset(ids, encoded$firsts)
  if (inherits(ids, "integer64")) {
    # As doubles, large identifiers would merge.
    missing <- is.na(plain_numbers(`class<-`(distinct, "integer64")))
    return(replace(seq_along(distinct), missing, NA)[encoded$codes])
  }
  replace(match(distinct, distinct), is.na(distinct), NA)[encoded$codes]
}
