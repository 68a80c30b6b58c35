//! The state of a run, and the stages around a row's own step: momentum, penalty and averaging.

use pulp::Simd;

use super::metric::MetricState;
use super::{Method, Metric, Update};
use crate::kernels::rows::{Quad, add_row, from_row, to_row, zip_rows};
use crate::objective::RowTable;
use crate::{Result, Vector};

/// A loop over rows that moves an iterate.
pub trait Steps {
    fn iterate(&self) -> &Iterate<'_>;

    /// Takes a step at each of `rates`, on the table's rows in `slots`, which may list more.
    /// Returns the rows' deviance before their steps if asked to, and else 0.
    fn run(
        &mut self,
        table: &RowTable,
        slots: &[u32],
        rates: &[f64],
        with_loss: bool,
    ) -> Result<f64>;
}

/// Each predictor's coefficients are laid out as a row of the table is.
pub struct Iterate<'a> {
    pub method: Method<'a>,
    pub steps: usize,
    pub theta: Vec<Quad>,
    pub metric: MetricState,
    pub direction: Vec<Quad>,
    columns: usize,
    width: usize,
    sum: Vec<Quad>,
    /// The last step; with Adam, the running mean of the scores.
    velocity: Vec<Quad>,
    /// The momentum to the power of the step.
    forgotten: f64,
    penalty: Option<[Vec<Quad>; 2]>,
    /// The sum over steps of the curvature times `x'D x`.
    stiffness: f64,
}

impl<'a> Iterate<'a> {
    /// `mask` has 1 for each column that takes steps, and a row is `width` quads.
    pub fn new(method: Method<'a>, start: &[f64], mask: &[f64], width: usize) -> Self {
        let columns = mask.len();
        let laid_out = |values: &[f64]| -> Vec<Quad> {
            values.chunks(columns).flat_map(|part| to_row(part, width)).collect()
        };
        let theta = laid_out(start);
        let zeros = vec![Quad::default(); theta.len()];
        Self {
            method,
            steps: 0,
            metric: MetricState::new(method.metric, laid_out(&mask.repeat(start.len() / columns))),
            theta,
            columns,
            width,
            sum: zeros.clone(),
            direction: zeros.clone(),
            velocity: zeros,
            forgotten: 1.0,
            penalty: method.penalty.map(|weights| weights.map(laid_out)),
            stiffness: 0.0,
        }
    }

    fn gathered(&self, quads: &[Quad]) -> Vector {
        let parts = quads.chunks(self.width).map(|part| from_row(part, self.columns));
        Vector::from_vec(parts.flat_map(|part| Vec::from(part.data)).collect())
    }

    pub fn current(&self) -> Vector {
        self.gathered(&self.theta)
    }

    /// The last iterate, or the mean of all.
    pub fn output(&self) -> Vector {
        if self.method.average && self.steps > 0 {
            self.gathered(&self.sum) / self.steps as f64
        } else {
            self.current()
        }
    }

    pub fn metric_diagonal(&self) -> Vector {
        self.gathered(&self.metric.diagonal)
    }

    #[inline(always)]
    pub fn begin_step<S: Simd>(&mut self) {
        self.steps += 1;
        if self.method.look_ahead {
            add_row::<S>(self.method.momentum, &self.velocity, &mut self.theta);
        }
    }

    /// Whether `carry` moves the iterate.
    #[inline(always)]
    pub fn carries(&self) -> bool {
        self.method.momentum > 0.0 && !self.method.look_ahead
    }

    /// Moves by what the earlier steps carry over, and returns the gain of the row's own score.
    #[inline(always)]
    pub fn carry<S: Simd>(&mut self, rate: f64) -> f64 {
        let rate = if self.metric.is_summed() { rate * self.steps as f64 } else { rate };
        let momentum = self.method.momentum;
        if !self.carries() {
            return rate;
        }
        if self.method.metric != Metric::Adam {
            add_row::<S>(momentum, &self.velocity, &mut self.theta);
            return rate;
        }
        self.forgotten = if self.forgotten < 1e-20 { 0.0 } else { self.forgotten * momentum };
        let corrected = rate / (1.0 - self.forgotten);
        let carried = |theta, scale: f64, mean: f64| theta + corrected * momentum * scale * mean;
        zip_rows(&mut self.theta, &self.metric.diagonal, &self.velocity, carried);
        corrected * (1.0 - momentum)
    }

    /// What follows a step of `length` along `direction`, which is `D row`. `stiffness` is the
    /// row's curvature times `row'D row`.
    #[inline(always)]
    pub fn end_step<S: Simd>(&mut self, row: &[Quad], [length, gain, rate, stiffness]: [f64; 4]) {
        if self.method.momentum > 0.0 {
            self.remember_step(row, length, gain);
        }
        if self.penalty.is_some() {
            self.shrink(rate, stiffness);
        }
        if self.method.average {
            add_row::<S>(1.0, &self.theta, &mut self.sum);
        }
    }

    #[inline(always)]
    fn remember_step(&mut self, row: &[Quad], length: f64, gain: f64) {
        let momentum = self.method.momentum;
        let (along, by) = match self.method.metric {
            Metric::Adam => (row, (1.0 - momentum) * length / gain),
            _ => (self.direction.as_slice(), length),
        };
        // Flushing keeps an idle column's velocity out of the slow subnormal range.
        let fade = |old: f64| if old.abs() < 1e-290 { 0.0 } else { momentum * old };
        zip_rows(&mut self.velocity, along, along, |old, x, _| fade(old) + by * x);
    }

    /// The penalty's proximal step. An implicit loss step is damped, so this one has to be too.
    #[inline(always)]
    fn shrink(&mut self, rate: f64, stiffness: f64) {
        let Some([lasso, ridge]) = &self.penalty else { return };
        self.stiffness += if stiffness.is_finite() { stiffness } else { 0.0 };
        let damping = if self.method.update == Update::Implicit {
            self.stiffness / self.steps as f64
        } else {
            0.0
        };
        // Momentum repeats each loss step; Adam's takes a mean instead.
        let repeats = if self.method.metric == Metric::Adam {
            1.0
        } else {
            1.0 / (1.0 - self.method.momentum)
        };
        let (rate, diagonal) = (repeats / (1.0 / rate + damping), &self.metric.diagonal);
        zip_rows(&mut self.theta, diagonal, lasso, |theta: f64, scale, weight| {
            (theta.abs() - rate * scale * weight).max(0.0).copysign(theta)
        });
        zip_rows(&mut self.theta, diagonal, ridge, |theta, scale, weight| {
            theta / (1.0 + rate * scale * weight)
        });
    }
}
