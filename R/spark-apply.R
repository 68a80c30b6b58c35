# Running a job on the partitions of a Spark table, and watching it.

# A worker's R lasts for one partition. It would spend a third of that compiling sparklyr's script,
# and starting threads that nothing uses.
worker_variables <- list(R_ENABLE_JIT = "0", OPENBLAS_NUM_THREADS = "1")

# A Spark DataFrame of what `entry` returns for each partition.
applied <- function(input, entry, job, columns, view, arrow = TRUE) {
  sparklyr::spark_dataframe(sparklyr::spark_apply(
    input,
    `environment<-`(utils::removeSource(entry), baseenv()),
    columns = columns,
    memory = FALSE,
    packages = FALSE,
    context = worker_context(job),
    name = view,
    env = worker_variables,
    arrow = arrow,
    arrow_max_records_per_batch = .Machine$integer.max
  ))
}

# The job runs in the background, so that it can be watched, and cancelled alone.
collect_strings <- function(frame, watch) {
  connection <- sparklyr::spark_connection(frame)
  chain <- function(object, ...) Reduce(sparklyr::invoke, c(...), object)
  encoder <- sparklyr::invoke_static(connection, "org.apache.spark.sql.Encoders", "STRING")
  future <- chain(sparklyr::invoke(frame, "as", encoder), "toJavaRDD", "collectAsync")
  on.exit(if (!chain(future, "isDone")) sparklyr::invoke(future, "cancel", TRUE))
  tracker <- chain(sparklyr::java_context(connection), "statusTracker")
  share_done <- function() {
    # Java does not let sparklyr call the methods of the list that it is given.
    jobs <- sparklyr::invoke_new(connection, "java.util.ArrayList", chain(future, "jobIds"))
    job <- unlist(chain(jobs, "toArray"))
    job <- if (length(job) > 0) sparklyr::invoke(tracker, "getJobInfo", job[1])
    stage <- if (!is.null(job)) max(unlist(chain(job, "stageIds")))
    stage <- if (!is.null(stage)) sparklyr::invoke(tracker, "getStageInfo", stage)
    if (is.null(stage)) 0 else chain(stage, "numCompletedTasks") / max(chain(stage, "numTasks"), 1)
  }
  while (!chain(future, "isDone")) {
    if (!is.null(watch)) {
      watch(share_done())
    }
    Sys.sleep(0.02)
  }
  as.character(unlist(chain(future, "get")))
}

# Spark says only that a worker's R has failed. A worker that lacks arrow can still say so.
with_worker_diagnosis <- function(expr, connection, new_view) {
  withCallingHandlers(expr, error = function(error) {
    if (!grepl("worker rscript failure", conditionMessage(error), fixed = TRUE)) {
      return()
    }
    cores <- sparklyr::invoke(sparklyr::spark_context(connection), "defaultParallelism")
    ids <- sprintf("SELECT CAST(id AS INT) AS id FROM range(0, %1$d, 1, %1$d)", cores)
    ids <- sparklyr::invoke(sparklyr::spark_session(connection), "sql", ids)
    has_arrow <- function(batch) {
      data.frame(answer = as.character(requireNamespace("arrow", quietly = TRUE)))
    }
    input <- sparklyr::sdf_register(ids, new_view())
    output <- applied(input, has_arrow, NULL, list(answer = "character"), new_view(), arrow = FALSE)
    if ("FALSE" %in% collect_strings(output, NULL)) {
      abort(
        c("worker", "package"),
        "A Spark worker can't load the R package arrow. Install it on every worker."
      )
    }
  })
}
