# Loops in Rust that call a user's function at every step.
#
# A `tryCatch()` around each call would cost more than most such functions do. So the handlers are
# set once, around the loop. Rust halts any jump out of the function, and it is resumed here.

most_warnings <- 10

# As `call_core()`. `functions` is a named list for Rust's `UserFunction`, and their argument gets
# `theta_names`. `work` must not itself catch conditions.
call_loop <- function(work, functions, theta_names, steps, control = sgd_control()) {
  state <- list2env(functions, parent = globalenv())
  state$theta_names <- theta_names
  state$position <- numeric(2) # Rust writes to it.
  warned <- character()
  warn_once <- function(warning) {
    message <- conditionMessage(warning)[1]
    if (message %in% warned || length(warned) == most_warnings) {
      tryInvokeRestart("muffleWarning")
    }
    warned <<- c(warned, message)
  }
  blame <- function(error) {
    if (!is.null(state$call)) {
      abort_in_loop(state, "callback", "failed", conditionMessage(error), parent = error)
    }
  }
  watched <- function(session) {
    result <- withCallingHandlers(
      work(c(session, state = state)),
      error = blame,
      warning = warn_once
    )
    switch(state$ending %||% "ran", jumped = rust_resume_jump(), bad_value = refuse_value(state))
    result
  }
  call_core(watched, control, steps, unit = "steps")
}

abort_in_loop <- function(state, kind, verb, detail, ...) {
  step <- state$position[1]
  theta <- if (length(state$call) > 1) state$call[[2]]
  abort(
    kind,
    sprintf("`%s` %s at step %s", as.character(state$call[[1]]), verb, counted(step)),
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
  wanted <- if (size == 1) "one finite number" else paste(size, "finite numbers")
  abort_in_loop(state, "callback_value", paste("returned", got), c("it must return ", wanted, "."))
}
