//! The parts of a stochastic update.

mod implicit;

pub use implicit::solve_implicit;
