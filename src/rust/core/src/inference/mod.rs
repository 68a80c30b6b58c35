//! What follows a fit: predictions and sandwich variances, from the kernels that fitted it.

mod predict;
mod sandwich;

pub use predict::{multiply, row_norms};
pub use sandwich::{Clusters, Estimates, sandwich};
