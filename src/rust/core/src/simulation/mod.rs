//! Likelihoods that can only be simulated. `descent` is the one Monte-Carlo SGD loop; `matching`
//! feeds it from any simulator, and `network` from a Markov chain over graphs.

mod descent;
mod draws;
pub mod matching;
pub mod network;
mod newton;
mod whitening;

pub use descent::Estimate;

use crate::{Error, Vector};

/// Why there is no estimate. A vector of shares says how far each parameter is to blame.
#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    Core(Error),
    /// The simulator gave no finite statistics at this call.
    Undefined {
        step: usize,
        theta: Vector,
    },
    /// The statistics vary in fewer directions than there are parameters.
    Constant(Vector),
    /// Some change of the parameters leaves the expected statistics as they are.
    Unidentified(Vector),
    /// The observed statistics are at the edge of what the model can give, or beyond it.
    Boundary(Vector),
    /// The chain ran off to networks far denser than the observed one.
    Runaway,
    /// The chain does not forget its state in any affordable time.
    Stuck,
    /// The simulated statistics were last this many standard deviations from the observed ones.
    Unmatched {
        distance: f64,
    },
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

pub type Outcome<T> = Result<T, Failure>;
