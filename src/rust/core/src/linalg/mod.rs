//! Factorisations and sparse maps.

mod cholesky;
mod sparse;

pub use cholesky::Cholesky;
pub use sparse::{SparseColumn, SparseColumns, empty_columns};
