//! Fits with very many columns, most of them rare: the cells of factors, or a sparse matrix. No
//! matrix of columns by columns is formed.
//!
//! The Newton driver is that of any other fit. Its equations are solved by eliminating the largest
//! factor, and by conjugate gradients for the rest.

mod aliases;
mod analysis;
mod centres;
mod clusters;
mod collinear;
mod elimination;
mod fit;
mod infinite;
mod layout;
mod lazy;
mod pass;
mod patterns;
mod reduced;
mod redundancy;
mod remainders;
mod solver;
mod start;
mod sweep;
mod system;
mod variance;

pub use fit::{WideFit, fit_wide, infinite_cells};
pub use lazy::{RareMoments, misfit, rare_moments, run_lazily};
pub use variance::{Question, answer};
