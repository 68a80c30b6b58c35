//! Columns as the caller stores them, and the rows that a fit uses.

mod column;
mod compressed;
mod survey;

pub use column::{Codes, Column, Rows};
pub use compressed::{Compressed, Entries, SparseRows};
pub use survey::{Flaw, Survey, Surveyed, fingerprint, survey};
