//! What the Newton driver needs from a model.

use super::certificate::Information;
use super::trace::Trace;
use crate::loss::Shape;
use crate::objective::{Sums, Totals};
use crate::{Result, Vector, Workers};

/// A log-likelihood over working coefficients, with what is known of its rank.
pub trait Surface {
    /// The information as a pass leaves it.
    type Gram;
    type Factor: Factor;

    fn rows(&self) -> usize;

    fn shape(&self) -> Shape;

    /// As for a `Loss`.
    fn has_unit_scale(&self) -> bool;

    /// Rough cycles to compute the information and factorise it.
    fn work(&self) -> usize;

    /// The deviance and the score of all rows, with their drift from the `anchor`.
    fn pass(
        &self,
        theta: &Vector,
        anchor: Option<&Vector>,
        with_information: bool,
        workers: &Workers,
    ) -> Result<Totals<Self::Gram>>;

    /// `None` where the information has to be computed again, as after a change of the working
    /// coefficients, which the `estimate` follows.
    fn factorize(
        &mut self,
        expected: Self::Gram,
        observed: Option<Self::Gram>,
        sums: Sums,
        estimate: Estimate,
        workers: &Workers,
    ) -> Result<Option<Information<Self::Factor>>>;

    /// A guess at the drift of a step, for much less than a pass.
    fn guess_drift(&self, theta: &Vector, step: &Vector, workers: &Workers) -> Result<f64>;

    /// How far a unit of each working coefficient moves a predictor that it enters.
    fn magnitudes(&self) -> Vector;

    fn in_user(&self, theta: &Vector) -> Vector;

    /// A typical size of each user column's variation.
    fn spreads(&self) -> &Vector;

    /// For the user columns of one predictor, if the first is an intercept.
    fn centres(&self) -> &[f64] {
        &[]
    }

    /// The number of coefficients that are not redundant.
    fn rank(&self) -> usize;

    /// In user coefficients: the directions along which no curvature is left.
    fn vanished(&self) -> &[Vector];
}

/// An information matrix that is ready to be solved with.
pub trait Factor {
    /// With 0 for the coefficients that were left out.
    fn solve(&self, score: &Vector) -> Vector;

    fn diagonal(&self) -> &[f64];

    /// `step' H step`. Asked of the expected information, and only beside an observed one.
    fn square(&self, step: &Vector) -> f64;
}

/// The estimate in working coefficients, which has to follow their changes, and its path.
pub struct Estimate<'e> {
    pub theta: &'e mut Vector,
    pub trace: &'e mut Trace,
}
