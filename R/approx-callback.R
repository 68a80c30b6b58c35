# Loops in Rust that call a user's function at every step.
#
# A `tryCatch()` around each call would cost more than most such functions do. So the handlers are
# set once, around the loop. Rust halts any jump out of the function, and it is resumed here.

most_warnings <- 10

# As `call_core()`. `functions` is a named list for Rust's `UserFunction`, and their argument gets
# `theta_names`. `work` must not itself catch conditions.
call_loop <- function(work, functions, theta_names, steps, control = sgd_control()) {
  state <- list2env(functions, parent = globalenv())
  state$position <- numeric(3) # Rust writes to it.
  warnings <- new_warning_store(state)
  on.exit(warnings$release())
  blame <- function(error) {
    if (!is.null(state$call)) {
      abort_in_loop(state, "callback", "failed", conditionMessage(error), parent = error)
    }
  }
  shared <- list(state = state, position = state$position, theta_names = theta_names)
  watched <- function(session) {
    result <- withCallingHandlers(
      work(c(session, functions, shared)),
      error = blame,
      warning = warnings$hold
    )
    switch(state$ending %||% "ran", jumped = rust_resume_jump(), bad_value = refuse_value(state))
    result
  }
  call_core(watched, control, steps, unit = "steps")
}

# Keeps each distinct warning until the loop has ended. One that came with an undefined value, such
# as "NaNs produced", is dropped: the search has turned back there, or the error says more.
new_warning_store <- function(state) {
  kept <- waiting <- list()
  waiting_since <- 0
  settle <- function() {
    if (state$position[3] != waiting_since) {
      kept[names(waiting)] <<- waiting
      kept <<- utils::head(kept, most_warnings)
    }
    waiting <<- list()
  }
  hold <- function(warning) {
    if (state$position[1] != waiting_since) {
      settle()
      waiting_since <<- state$position[1]
    }
    key <- paste0(":", conditionMessage(warning)[1])
    if (is.null(kept[[key]])) {
      waiting[[key]] <<- warning
    }
    tryInvokeRestart("muffleWarning")
  }
  release <- function() {
    settle()
    lapply(kept, warning)
  }
  list(hold = hold, release = release)
}

abort_in_loop <- function(state, ...) {
  theta <- if (length(state$call) > 1) state$call[[2]]
  abort_at_step(as.character(state$call[[1]]), state$position[1], theta, ...)
}

abort_at_step <- function(name, step, theta, kind, verb, detail, ...) {
  abort(
    kind,
    sprintf("`%s` %s at step %s", name, verb, counted(step)),
    if (!is.null(theta)) c(", with theta = ", listed(signif(theta, 6))),
    ": ",
    detail,
    step = step,
    theta = theta,
    ...
  )
}

refuse_value <- function(state) {
  value <- state$value
  size <- state$position[2]
  numbers <- is.numeric(value) || is.logical(value)
  got <- if (numbers && length(value) == size) {
    format(value[!is.finite(value)][1])
  } else if (numbers) {
    paste(length(value), if (length(value) == 1) "value" else "values")
  } else {
    described(value)
  }
  abort_in_loop(state, "callback_value", paste("returned", got), value_demand(size))
}

# `fault` has the `step` and `theta` of the call.
refuse_undefined <- function(name, fault, theta_names, size, trace) {
  theta <- stats::setNames(fault$theta, theta_names)
  verb <- "returned NA, NaN or an infinite value"
  abort_at_step(name, fault$step, theta, "callback_value", verb, value_demand(size), trace = trace)
}

value_demand <- function(size) {
  c("it must return ", if (size == 1) "one finite number" else paste(size, "finite numbers"), ".")
}
