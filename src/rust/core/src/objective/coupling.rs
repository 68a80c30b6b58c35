//! Likelihoods that are no sum of one loss of one predictor: they couple a row's several
//! predictors, or the rows with each other.

use super::{Objective, Request, RowReader, Totals};
use crate::design::Design;
use crate::kernels::vector::{apply, range};
use crate::{BLOCK_ROWS, Result, Vector, Workers};

/// Its coefficients are those of the design for one predictor after another. Of an `Objective` it
/// takes the rows, and ignores the loss.
pub trait Coupling {
    fn predictors(&self) -> usize;

    /// Whether a predictor counts only against those of other rows.
    fn is_relative(&self) -> bool;

    /// The totals of all rows, with the deviance. The drift is an `Extent`'s.
    fn totals(
        &self,
        rows: &Objective,
        theta: &Vector,
        request: Request,
        workers: &Workers,
    ) -> Result<Totals>;

    /// The same likelihood for a sample of the rows.
    fn on_sample(&self, sample: &Objective) -> Box<dyn Coupling + '_>;
}

impl Objective<'_> {
    /// The deviance of a coupling at these user coefficients.
    pub fn coupled_deviance(
        mut self,
        coupling: &dyn Coupling,
        coefficients: &[f64],
        workers: &Workers,
    ) -> Result<f64> {
        self.design.standardize();
        let theta = by_predictor(&self.design, coefficients, |part| self.design.in_working(part));
        Ok(coupling.totals(&self, &theta, Request::default(), workers)?.sums.deviance)
    }
}

/// Applies `map` to each predictor's coefficients.
pub(crate) fn by_predictor(design: &Design, all: &[f64], map: impl Fn(&[f64]) -> Vector) -> Vector {
    let parts = all.chunks(design.columns().max(1));
    Vector::from_vec(parts.flat_map(|part| Vec::from(map(part).data)).collect())
}

/// Each predictor's working coefficients in slots.
pub(crate) fn slots_by_predictor(design: &Design, theta: &Vector) -> Vec<Vector> {
    let parts = theta.as_slice().chunks(design.columns().max(1));
    parts.map(|part| design.in_slots(&Vector::from_column_slice(part))).collect()
}

/// The least and the greatest change of any predictor, and 0. Shares that are proportional to
/// `exp(predictor)` move by at most its width in their logs, and so do their variances.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent(f64, f64);

impl Extent {
    pub fn merge(&mut self, other: Self) {
        *self = Self(self.0.min(other.0), self.1.max(other.1));
    }

    /// Takes in the reader's rows of positive weight, under these changes of the slots.
    pub fn add(&mut self, reader: &RowReader, changes: &[Vector]) {
        let moves = &mut [0.0; BLOCK_ROWS][..reader.block.rows()];
        for change in changes {
            reader.block.multiply(change, moves);
            apply(reader.weights(), moves, |by, weight| if weight > 0.0 { by } else { 0.0 });
            let (least, greatest) = range(moves);
            self.merge(Self(least, greatest));
        }
    }

    pub fn width(self) -> f64 {
        self.1 - self.0
    }
}

impl Request<'_> {
    /// For each predictor, the way back to the anchor in slots.
    pub(crate) fn changes(&self, design: &Design, theta: &Vector) -> Vec<Vector> {
        self.anchor.map_or_else(Vec::new, |anchor| slots_by_predictor(design, &(anchor - theta)))
    }
}
