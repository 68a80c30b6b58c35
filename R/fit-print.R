# How a fit and its summary are printed.

# What stands under the coefficients of a model that has no deviances of glm()'s kind.
model_lines <- function(fit, digits) {
  describe <- kind_of(fit$family)$describe
  if (!is.null(describe)) describe(fit, digits)
}

procedure_lines <- function(fit) {
  procedure <- fit$procedure
  passes <- paste(counted(procedure$passes), if (procedure$passes == 1) "pass" else "passes")
  ran <- paste0(
    "Method: ",
    method_label(procedure$method),
    ", ",
    passes,
    " (",
    procedure$order,
    "). Rate: ",
    rate_label(procedure$rate),
    "."
  )
  if (is.null(procedure$optimum)) {
    return(c(ran, why_no_variance(fit)))
  }
  efficiency <- unique(sprintf(
    "%.3g%%",
    100 * range(sgd_efficiency(fit), na.rm = !is.nan(fit$dispersion))
  ))
  c(
    ran,
    paste0(
      "Efficiency: ",
      paste(efficiency, collapse = " to "),
      ". Distance from the ",
      if (is.null(procedure$penalty)) "MLE" else "penalised optimum",
      ": ",
      format(fit$distance, digits = 2),
      " of its standard errors."
    ),
    if (fit$outcome != "ran") paste0("Not converged: ", shortfall(fit), ".")
  )
}

certificate_line <- function(fit) {
  if (!is.null(.subset2(fit, "procedure"))) {
    return(procedure_lines(fit))
  }
  fit <- unclass(fit) # `$` is faster without a class.
  if (fit$outcome == "updated") {
    return("Updated with new rows. There is no certificate without the earlier ones.")
  }
  if (!fit$converged) {
    return(paste0("Not converged after ", fit$passes, " passes: ", shortfall(fit), "."))
  }
  bound <- max(fit$distance, 1e-9)
  unit <- 10^floor(log10(bound))
  paste0(
    "Certified within ",
    signif(ceiling(bound / unit - 1e-9) * unit, 1),
    " standard errors of the optimum, in ",
    fit$passes,
    " passes."
  )
}

dropped_line <- function(fit) {
  text <- .subset2(fit, "dropped") %||% naprint(.subset2(fit, "na.action"))
  if (nzchar(text)) paste0("  (", text, ")")
}

call_text <- function(call) paste(deparse(call), collapse = "\n")

#' @rdname summary.sgd_fit
#' @export
print.sgd_fit <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  cat("\nCall:  ", call_text(x$call), "\n\n", sep = "")
  if (length(x$coefficients) == 0) {
    cat("No coefficients\n")
  } else {
    cat("Coefficients:\n")
    print(noquote(format(coef(x), digits = digits)), print.gap = 2, right = TRUE)
  }
  figure <- function(value) format(signif(value, digits))
  writeLines(c(
    "",
    model_lines(x, digits) %||%
      c(
        paste0(
          "Degrees of Freedom: ",
          x$df.null,
          " Total (i.e. Null);  ",
          x$df.residual,
          " Residual"
        ),
        paste("Null Deviance:    ", figure(x$null.deviance)),
        paste("Residual Deviance:", figure(x$deviance), "\tAIC:", figure(x$aic))
      ),
    theta_line(x, digits),
    dropped_line(x),
    certificate_line(x)
  ))
  invisible(x)
}

#' @rdname summary.sgd_fit
#' @export
print.summary.sgd_fit <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  cat("\nCall:\n", call_text(x$call), "\n\n", sep = "")
  print_coefficients(x, digits, ...)
  if (!is.null(x$conf.int)) {
    cat("\nHazard ratios:\n")
    print(x$conf.int, digits = digits)
  }
  lines <- if (is.null(x$lines)) deviance_lines(x, digits) else c(x$lines, x$dropped)
  writeLines(c("", lines, x$theta_line, "", x$certificate, ""))
  if (NROW(x$correlation) > 1) {
    cat("Correlation of Coefficients:\n")
    print(round(x$correlation, 2))
  }
  invisible(x)
}

deviance_lines <- function(summary, digits) {
  deviances <- format(c(summary$null.deviance, summary$deviance), digits = max(5, digits + 1))
  c(
    sprintf(
      "(Dispersion parameter for %s family taken to be %s)",
      summary$family$family,
      format(summary$dispersion)
    ),
    "",
    sprintf(
      "%8s deviance: %s  on %s  degrees of freedom",
      c("Null", "Residual"),
      deviances,
      format(c(summary$df.null, summary$df.residual))
    ),
    summary$dropped,
    paste("AIC:", format(summary$aic, digits = max(4, digits + 1)))
  )
}

print_coefficients <- function(summary, digits, ...) {
  aliased <- summary$aliased
  if (length(aliased) == 0) {
    return(cat("No Coefficients\n"))
  }
  notes <- c(
    if (any(aliased)) sprintf("(%d not defined because of singularities)", sum(aliased)),
    switch(
      summary$type,
      robust = "(robust standard errors)",
      cluster = "(clustered standard errors)",
      asymptotic = "(asymptotic standard errors)",
      pivotal = "(pivotal standard errors)"
    )
  )
  writeLines(paste(c("Coefficients:", notes), collapse = " "))
  table <- matrix(NA_real_, length(aliased), 4)
  dimnames(table) <- list(names(aliased), colnames(summary$coefficients))
  table[!aliased, ] <- summary$coefficients
  if (is.null(summary$efficiency)) {
    return(print(table[, 1, drop = FALSE], digits = digits))
  }
  printCoefmat(table, digits = digits, na.print = "NA", ...)
}

test_line <- function(name, statistic, freedom, digits) {
  chance <- format.pval(pchisq(statistic, freedom, lower.tail = FALSE), digits = digits)
  paste0(
    name,
    ": ",
    format(unname(statistic), digits = digits),
    " on ",
    freedom,
    " degrees of freedom, p-value ",
    chance,
    "."
  )
}
