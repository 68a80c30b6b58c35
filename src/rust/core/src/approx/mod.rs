//! Roots and quantiles by stochastic approximation.

mod domain;
mod given;
mod implicit;
mod moments;
mod oracle;
mod probe;
mod quantile;
mod search;
mod step;
mod tuned;
mod window;

pub use given::{GivenRate, root_at_rate};
pub use oracle::{Experiment, Halt};
pub use quantile::{Quantile, QuantileRun, QuantileStream, SCORES};
pub use step::Scheme;
pub use tuned::tuned_root;

use crate::fit::Trace;
use crate::{Matrix, Vector};

/// The equation to solve, and how.
pub struct RootProblem<'a> {
    pub start: &'a [f64],
    /// Calls of the experiment, or draws, that may be spent.
    pub steps: usize,
    pub scheme: Scheme,
    pub average: bool,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Verdict {
    Converged,
    /// The mean of the last values is not zero.
    Drifting,
    /// The noise hides the slope, so the precision is unknown.
    Flat,
    /// The mean is clearly away from zero on one side of the estimate only.
    OneSided,
    /// The mean falls as theta rises, in some direction.
    Decreasing,
}

pub struct Root {
    pub estimate: Vector,
    /// `None` where nothing can be said.
    pub covariance: Option<Matrix>,
    /// The Jacobian of the mean near the estimate.
    pub slope: Option<Matrix>,
    /// The mean of the last values.
    pub residual: Vector,
    pub verdict: Verdict,
    pub steps: usize,
    pub lipschitz: Option<f64>,
}

/// A root, or why there is none; and the path either way.
pub struct RootRun {
    pub root: Result<Root, Halt>,
    pub trace: Trace,
}
