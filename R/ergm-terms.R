# From the right side of a formula to the terms that Rust counts.

formula_terms <- function(formula, graph) {
  makers <- term_makers(graph)
  terms <- lapply(summands(formula[[3]]), function(code) {
    call <- if (is.call(code)) code else as.call(list(code))
    name <- deparse1(call[[1]])
    if (!name %in% names(makers)) {
      abort(
        "term",
        c("Unknown term ", backticked(deparse1(code)), ". The terms, which `+` joins, are: "),
        c(toString(sort(names(makers))), ".")
      )
    }
    call[[1]] <- makers[[name]]
    withCallingHandlers(eval(call, environment(formula)), error = function(error) {
      abort("term", "In the term ", backticked(deparse1(code)), ": ", conditionMessage(error))
    })
  })
  do.call(c, terms)
}

summands <- function(code) {
  if (is.call(code) && deparse1(code[[1]]) %in% c("+", "(")) {
    do.call(c, lapply(as.list(code)[-1], summands))
  } else {
    list(code)
  }
}

term_names <- function(terms) unlist(lapply(terms, `[[`, "names"))

# A list of one term. With `groups`, their name joins `stem`; if `split`, so does each level.
new_term <- function(kind, stem, groups = NULL, split = FALSE, ends = "", values = NULL, ...) {
  split <- split && !is.null(groups)
  names <- if (is.null(groups)) stem else paste(stem, groups$name, sep = ".")
  if (split) {
    names <- paste(names, rep(groups$levels, each = length(stem)), sep = ".")
  }
  check_statistic_count(length(names))
  list(list(
    kind = kind,
    names = names,
    groups = groups$codes,
    split = split,
    values = as.double(values),
    functions = length(stem),
    tail = ends != "i",
    head = ends != "o",
    ...
  ))
}

# The functions that the terms of a formula call, with the arguments that they have in ergm.
term_makers <- function(graph) {
  c(dyad_terms(graph), degree_terms(graph), triad_terms(graph))
}

need_direction <- function(graph, directed, instead = NULL) {
  if (graph$directed != directed) {
    stop(
      "it needs ",
      if (directed) "a directed network." else "an undirected network.",
      if (!is.null(instead)) c(" Use ", paste0("`", instead, "`", collapse = " or "), "."),
      if (directed && graph$format %in% c("matrix", "Matrix")) {
        " A symmetric matrix is undirected, unless `directed = TRUE`."
      }
    )
  }
}

optional_groups <- function(attr, written, levels, graph) {
  if (!is.null(attr)) node_groups(node_attributes(attr, written, graph), levels)
}

# In these terms ergm pools the other levels where its manual leaves them out. Both surprise.
refuse_pooled_levels <- function(levels) {
  if (!is.null(levels)) stop("`levels` is ambiguous here. Recode the attribute instead.")
}

dyad_terms <- function(graph) {
  factor_term <- function(ends) {
    function(attr, base = 1, levels = -1) {
      if (nzchar(ends)) {
        need_direction(graph, TRUE, "nodefactor")
      }
      if (!missing(base) && missing(levels)) {
        levels <- if (any(base != 0)) -base
      }
      groups <- node_groups(node_attributes(attr, substitute(attr), graph), levels)
      new_term("ends", paste0("node", ends, "factor"), groups, TRUE, ends)
    }
  }
  covariate_term <- function(ends) {
    function(attr) {
      if (nzchar(ends)) {
        need_direction(graph, TRUE, "nodecov")
      }
      columns <- node_numbers(node_attributes(attr, substitute(attr), graph))
      each_column(columns, "covariate", paste0("node", ends, "cov"), ends = ends)
    }
  }
  list(
    edges = function() new_term("ties", "edges"),
    nodematch = function(attr, diff = FALSE, keep = NULL, levels = NULL) {
      check_flag(diff, "diff")
      groups <- node_groups(node_attributes(attr, substitute(attr), graph), levels %||% keep)
      new_term("ties", "nodematch", groups, diff)
    },
    nodefactor = factor_term(""),
    nodeifactor = factor_term("i"),
    nodeofactor = factor_term("o"),
    nodecov = covariate_term(""),
    nodemain = covariate_term(""),
    nodeicov = covariate_term("i"),
    nodeocov = covariate_term("o"),
    absdiff = function(attr, pow = 1) {
      check_positive(pow, "pow")
      columns <- node_numbers(node_attributes(attr, substitute(attr), graph))
      each_column(columns, "difference", paste0("absdiff", if (pow != 1) pow), power = pow)
    },
    mutual = function(same = NULL, by = NULL, diff = FALSE, keep = NULL, levels = NULL) {
      need_direction(graph, TRUE)
      check_flag(diff, "diff")
      if (!is.null(same) && !is.null(by)) {
        stop("give `same` or `by`, not both.")
      }
      written <- if (is.null(by)) substitute(same) else substitute(by)
      groups <- optional_groups(same %||% by, written, levels %||% keep, graph)
      if (is.null(by)) {
        new_term("mutual", if (diff && !is.null(same)) "mutual.same" else "mutual", groups, diff)
      } else {
        new_term("mutual_ends", "mutual.by", groups, TRUE)
      }
    }
  )
}

each_column <- function(columns, kind, stem, ...) {
  term <- function(values, name) new_term(kind, paste(stem, name, sep = "."), values = values, ...)
  do.call(c, unname(Map(term, columns, names(columns))))
}

# Terms that sum a function of each node's degree. It is tabulated for every possible degree.
degree_terms <- function(graph) {
  family <- function(ends) {
    check_side <- function(pattern) {
      instead <- sprintf(pattern, if (nzchar(ends)) "" else c("i", "o"))
      need_direction(graph, nzchar(ends), sub("^star", "kstar", instead))
    }
    stars <- function(k, attr = NULL, levels = NULL) {
      check_side("%sstar")
      check_whole_numbers(k, "k", least = 1)
      refuse_pooled_levels(levels)
      groups <- optional_groups(attr, substitute(attr), NULL, graph)
      values <- outer(k, seq_len(graph$size) - 1, function(k, degree) choose(degree, k))
      stem <- paste0(if (nzchar(ends)) ends else "k", "star", k)
      new_term("degrees", stem, groups, FALSE, ends, values, within = !is.null(groups))
    }
    degrees <- function(d, by = NULL, homophily = FALSE, levels = NULL) {
      check_side("%sdegree")
      check_whole_numbers(d, "d", least = 0)
      check_flag(homophily, "homophily")
      groups <- optional_groups(by, substitute(by), levels, graph)
      within <- homophily && !is.null(groups)
      refuse_pooled_levels(if (within) levels)
      stem <- paste0(ends, if (is.null(groups)) "degree" else "deg", d, if (within) ".homophily")
      values <- outer(d, seq_len(graph$size) - 1, `==`)
      new_term("degrees", stem, groups, !within, ends, values, within = within)
    }
    weighted <- function(decay, fixed = FALSE, attr = NULL, cutoff = 30, levels = NULL) {
      check_side("gw%sdegree")
      values <- geometric_weights(decay, fixed, graph$size)
      groups <- optional_groups(attr, substitute(attr), levels, graph)
      stem <- paste0("gw", ends, "deg", if (is.null(groups)) ".fixed.", decay)
      new_term("degrees", stem, groups, TRUE, ends, values)
    }
    list(stars, degrees, weighted)
  }
  c(
    `names<-`(family(""), c("kstar", "degree", "gwdegree")),
    `names<-`(family("i"), c("istar", "idegree", "gwidegree")),
    `names<-`(family("o"), c("ostar", "odegree", "gwodegree")),
    isolates = function() {
      need_direction(graph, FALSE)
      new_term("degrees", "isolates", values = seq_len(graph$size) == 1)
    }
  )
}

check_whole_numbers <- function(values, name, least) {
  whole <- is.numeric(values) && all(is.finite(values) & values == round(values) & values >= least)
  if (!whole || length(values) == 0) {
    refuse_argument(name, paste("whole numbers,", least, "or more"), values)
  }
  check_statistic_count(length(values))
}

# The weight of a count from 0 to `size - 1`. Each unit adds `1 - exp(-decay)` times the last.
geometric_weights <- function(decay, fixed, size) {
  if (!isTRUE(fixed) || missing(decay)) {
    stop("the decay cannot be estimated. Give it, with `fixed = TRUE`.")
  }
  if (!is_number(decay) || decay < 0) {
    refuse_argument("decay", "a number, 0 or more", decay)
  }
  c(0, cumsum((-expm1(-decay))^(seq_len(size - 1) - 1)))
}

triad_terms <- function(graph) {
  triangles <- function(stem, transitive, cyclic) {
    function(attr = NULL, diff = FALSE, levels = NULL) {
      if (transitive != cyclic) {
        need_direction(graph, TRUE, "triangle")
      }
      check_flag(diff, "diff")
      refuse_pooled_levels(if (graph$directed && !diff) levels)
      groups <- optional_groups(attr, substitute(attr), levels, graph)
      new_term("triangles", stem, groups, diff, transitive = transitive, cyclic = cyclic)
    }
  }
  partners <- function(stem, ending, values, type) {
    type <- match_choice(toupper(type), c("OTP", "ITP", "RTP", "OSP", "ISP"), "type")
    new_term(
      "partners",
      paste0(stem, if (graph$directed) c(paste0(".", type)), ending),
      values = values,
      from_tail = type %in% c("OTP", "OSP", "RTP"),
      from_head = type %in% c("ITP", "OSP", "RTP"),
      reciprocal = graph$directed && type == "RTP"
    )
  }
  gwesp <- function(decay, fixed = FALSE, cutoff = 30, type = "OTP") {
    values <- geometric_weights(decay, fixed, graph$size)
    partners("gwesp", paste0(".fixed.", decay), values, type)
  }
  list(
    triangle = triangles("triangle", TRUE, TRUE),
    triangles = triangles("triangle", TRUE, TRUE),
    ttriple = triangles("ttriple", TRUE, FALSE),
    ctriple = triangles("ctriple", FALSE, TRUE),
    gwesp = gwesp,
    dgwesp = gwesp,
    esp = function(d, type = "OTP") {
      check_whole_numbers(d, "d", least = 0)
      partners("esp", d, outer(d, seq_len(graph$size) - 1, `==`), type)
    }
  )
}
