//! Exponential-family random graph models.

mod chain;
mod fit;
mod graph;
mod logistic;
mod model;
mod sampler;
mod terms;

pub use fit::{Fit, Request, fit};
pub use graph::{Dyad, Side};
pub use model::Network;
pub use sampler::{Sampling, simulate};
pub use terms::{Kind, Term};
