# Labels of a CSV file that may be one label, typed in two ways.

# Among more, as in identifiers, letter case is likely to be meant.
most_typed_labels <- 1000

# Not for a column that `types` names, or that the formula only passes to a function.
warn_about_spellings <- function(table, terms, source) {
  bare <- intersect(attr(table, "text"), bare_names(terms))
  for (name in setdiff(bare, names(source$options$types))) {
    labels <- levels(.subset2(table, name))
    keys <- if (length(labels) <= most_typed_labels) tolower(sub("[.]$", "", labels))
    if (anyDuplicated(keys) > 0) {
      warn(
        c("labels", "source"),
        c("Column ", backticked(name), " of ", source$label, " has the labels "),
        listed(quoted(labels[keys == keys[anyDuplicated(keys)]])),
        ", which count as different. If they are the same, mend the file, or use `tolower()` in ",
        "the formula. If not, give the column in `types` of `data_csv()`."
      )
    }
  }
}
