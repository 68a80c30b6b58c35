//! Penalised fits and their paths.
