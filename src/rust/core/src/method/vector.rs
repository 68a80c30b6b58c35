//! Steps for a loss with several predictors. Predictor `k` is the row times the `k`th part of the
//! iterate, so a step's length is a vector.

use pulp::Scalar;

use super::Update;
use super::iterate::{Iterate, Steps};
use crate::kernels::rows::{Quad, add_row, dot_rows, zip_rows};
use crate::loss::VectorLoss;
use crate::objective::RowTable;
use crate::{Error, Matrix, Result, Vector};

const TOLERANCE: f64 = 1e-10;
const MOST_ITERATIONS: usize = 200;
const MOST_HALVINGS: usize = 1100;

pub struct VectorStepper<'a> {
    iterate: Iterate<'a>,
    loss: &'a dyn VectorLoss,
    /// The row times each entry of a vector.
    stacked: Vec<Quad>,
    eta: Vector,
    score: Vector,
}

impl<'a> VectorStepper<'a> {
    pub fn new(iterate: Iterate<'a>, loss: &'a dyn VectorLoss) -> Self {
        let (stacked, zeros) = (iterate.theta.clone(), Vector::zeros(loss.predictors()));
        Self { iterate, loss, stacked, eta: zeros.clone(), score: zeros }
    }

    fn predict(&mut self, row: &[Quad]) {
        unstack(row, &self.iterate.theta, self.eta.as_mut_slice());
    }

    fn step(&mut self, row: &[Quad], response: f64, weight: f64, rate: f64) -> Result<()> {
        self.iterate.begin_step::<Scalar>();
        let implicit = self.iterate.method.update == Update::Implicit;
        self.predict(row);
        self.loss.score(response, weight, &self.eta, &mut self.score)?;
        if !implicit {
            self.absorb(row, weight);
        }
        stack(row, self.score.as_slice(), &mut self.stacked);
        self.iterate.metric.direct::<Scalar>(&self.stacked, 1.0, &mut self.iterate.direction);
        let gain = self.iterate.carry::<Scalar>(rate);
        if implicit {
            if self.iterate.carries() {
                self.predict(row);
                self.loss.score(response, weight, &self.eta, &mut self.score)?;
            }
            let reach = self.reach(row) * gain;
            self.solve(response, weight, &reach)?;
            stack(row, self.score.as_slice(), &mut self.stacked);
            self.iterate.metric.apply::<Scalar>(&self.stacked, &mut self.iterate.direction);
        }
        if !self.score.sum().is_finite() {
            return Err(Error::Diverged);
        }
        add_row::<Scalar>(gain, &self.iterate.direction, &mut self.iterate.theta);
        self.iterate.end_step::<Scalar>(&self.stacked, [gain, gain, rate, 0.0]);
        if implicit {
            self.absorb(row, weight);
        }
        Ok(())
    }

    /// Adds the row's information to a metric that sums it.
    fn absorb(&mut self, row: &[Quad], weight: f64) {
        let Iterate { metric, direction, .. } = &mut self.iterate;
        if !metric.is_summed() {
            return;
        }
        for root in self.loss.information_root(weight, &self.eta).column_iter() {
            stack(row, root.as_slice(), &mut self.stacked);
            metric.apply::<Scalar>(&self.stacked, direction);
            metric.absorb::<Scalar>(direction, 1.0, dot_rows::<Scalar>(&self.stacked, direction));
        }
    }

    /// How far each predictor moves for a unit of each entry of the length.
    fn reach(&mut self, row: &[Quad]) -> Matrix {
        let (size, Iterate { metric, direction, .. }) = (self.eta.len(), &mut self.iterate);
        if !metric.is_summed() {
            let mut diagonal = Vector::repeat(size, 1.0);
            stack(row, diagonal.as_slice(), &mut self.stacked);
            metric.apply::<Scalar>(&self.stacked, direction);
            unstack(row, direction, diagonal.as_mut_slice());
            return Matrix::from_diagonal(&diagonal);
        }
        let mut reach = Matrix::identity(size, size);
        for column in reach.as_mut_slice().chunks_mut(size) {
            stack(row, column, &mut self.stacked);
            metric.apply::<Scalar>(&self.stacked, direction);
            unstack(row, direction, column);
        }
        reach
    }

    /// Replaces the score by the `t` with `t = score(eta + reach t)`, and moves `eta` there.
    ///
    /// Newton's step is halved until the proximal objective still falls at its end, or the
    /// equation's residual has shrunk. Undamped steps overshoot wherever the loss is flat.
    fn solve(&mut self, response: f64, weight: f64, reach: &Matrix) -> Result<()> {
        let size = self.eta.len();
        let square = |vector: &Vector| vector.dot(&(reach * vector));
        let (from, mut length) = (self.eta.clone(), Vector::zeros(size));
        let mut residual = self.score.clone();
        let (mut gap, mut last_gap) = (square(&residual), 0.0);
        let mut jacobian = None;
        for _ in 0..MOST_ITERATIONS {
            if gap.is_nan() {
                return Ok(());
            }
            if gap <= TOLERANCE * TOLERANCE * square(&length) {
                break;
            }
            // While the residual falls this fast, the curvature has hardly moved.
            if gap > 1e-4 * last_gap {
                let curvature = self.loss.curvature(response, weight, &self.eta)?;
                jacobian = Some((Matrix::identity(size, size) + curvature * reach).lu());
            }
            let newton = jacobian.as_ref().and_then(|jacobian| jacobian.solve(&residual));
            let uphill = newton.filter(|change| residual.dot(&(reach * change)) > 0.0);
            let mut change = uphill.unwrap_or_else(|| residual.clone());
            let along = reach * &change;
            last_gap = gap;
            for _ in 0..MOST_HALVINGS {
                let tried = &length + &change;
                self.eta = &from + reach * &tried;
                self.loss.score(response, weight, &self.eta, &mut self.score)?;
                residual = &self.score - &tried;
                gap = square(&residual);
                if gap.is_finite() && (residual.dot(&along) >= 0.0 || gap <= 0.06 * last_gap) {
                    break;
                }
                change *= 0.5;
            }
            length += &change;
            if square(&change) <= 1e-28 * square(&length) {
                break;
            }
        }
        self.score = length;
        Ok(())
    }
}

fn stack(row: &[Quad], factors: &[f64], out: &mut [Quad]) {
    for (part, &factor) in out.chunks_mut(row.len()).zip(factors) {
        zip_rows(part, row, row, |_, x, _| factor * x);
    }
}

fn unstack(row: &[Quad], stacked: &[Quad], out: &mut [f64]) {
    for (out, part) in out.iter_mut().zip(stacked.chunks(row.len())) {
        *out = dot_rows::<Scalar>(row, part);
    }
}

impl Steps for VectorStepper<'_> {
    fn iterate(&self) -> &Iterate<'_> {
        &self.iterate
    }

    fn run(
        &mut self,
        table: &RowTable,
        slots: &[u32],
        rates: &[f64],
        with_loss: bool,
    ) -> Result<f64> {
        let rows = table.view();
        let mut loss = 0.0;
        for (&slot, &rate) in slots.iter().zip(rates) {
            let (row, [response, weight, _]) = rows.get(slot);
            if with_loss {
                self.predict(row);
                loss += self.loss.deviance(response, weight, &self.eta).unwrap_or_default();
            }
            self.step(row, response, weight, rate)?;
        }
        Ok(loss)
    }
}
