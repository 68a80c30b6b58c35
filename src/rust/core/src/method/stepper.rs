//! The loop of every method that takes one row to a step: `theta += length * D x`. Explicit and
//! implicit steps differ only in the length. Momentum and the penalty are stages around it.

use pulp::{Arch, Simd};

use super::length::{Datum, implicit_length};
use super::metric::MetricState;
use super::{Method, Metric, Update};
use crate::kernels::rows::{Quad, add_row, dot_rows, from_row, to_row, zip_rows};
use crate::loss::RowLoss;
use crate::objective::RowTable;
use crate::{Error, Result, Vector};

/// How many steps before its use a row is asked for from memory.
const ROWS_AHEAD: usize = 12;

pub struct Stepper<'a> {
    method: Method<'a>,
    loss: RowLoss<'a>,
    /// A predictor inside the link's domain.
    inside: f64,
    columns: usize,
    pub steps: usize,
    theta: Vec<Quad>,
    sum: Vec<Quad>,
    metric: MetricState,
    direction: Vec<Quad>,
    /// The last step; with Adam, the running mean of the scores.
    velocity: Vec<Quad>,
    /// The momentum to the power of the step.
    forgotten: f64,
    penalty: Option<[Vec<Quad>; 2]>,
    /// The sum over steps of the curvature times `x'D x`.
    stiffness: f64,
}

impl<'a> Stepper<'a> {
    pub fn new(
        method: Method<'a>,
        loss: RowLoss<'a>,
        inside: f64,
        start: &[f64],
        mask: &[f64],
        width: usize,
    ) -> Self {
        let zeros = vec![Quad::default(); width];
        Self {
            method,
            loss,
            inside,
            columns: start.len(),
            steps: 0,
            theta: to_row(start, width),
            metric: MetricState::new(method.metric, to_row(mask, width)),
            sum: zeros.clone(),
            direction: zeros.clone(),
            velocity: zeros,
            forgotten: 1.0,
            penalty: method.penalty.map(|weights| weights.map(|values| to_row(values, width))),
            stiffness: 0.0,
        }
    }

    pub fn iterate(&self) -> Vector {
        from_row(&self.theta, self.columns)
    }

    /// The last iterate, or the mean of all.
    pub fn output(&self) -> Vector {
        if self.method.average && self.steps > 0 {
            from_row(&self.sum, self.columns) / self.steps as f64
        } else {
            self.iterate()
        }
    }

    pub fn metric_diagonal(&self) -> Vector {
        from_row(&self.metric.diagonal, self.columns)
    }

    /// Takes a step at each of `rates`, on the table's rows in `slots`, which may list more.
    /// Returns the rows' deviance before their steps if asked to, and else 0.
    pub fn run(
        &mut self,
        table: &RowTable,
        slots: &[u32],
        rates: &[f64],
        with_loss: bool,
    ) -> Result<f64> {
        run_steps(self, table, slots, rates, with_loss)
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, row: &[Quad], datum: Datum, offset: f64, rate: f64) -> Result<()> {
        let Method { update, momentum, look_ahead, .. } = self.method;
        self.steps += 1;
        if look_ahead {
            add_row::<S>(momentum, &self.velocity, &mut self.theta);
        }
        let mut eta = dot_rows::<S>(row, &self.theta) + offset;
        let mut fit = self.loss.at::<S>(datum.response, datum.weight, eta)?;
        let implicit =
            update == Update::Implicit || (update == Update::Guarded && fit.score.is_nan());
        let score = if implicit && fit.score.is_nan() { 0.0 } else { fit.score };
        self.metric.direct::<S>(row, score, &mut self.direction);

        let mut gain = if self.metric.is_summed() { rate * self.steps as f64 } else { rate };
        if momentum > 0.0 && !look_ahead {
            gain = self.carry::<S>(gain);
            if implicit {
                eta = dot_rows::<S>(row, &self.theta) + offset;
                fit = self.loss.at::<S>(datum.response, datum.weight, eta)?;
            }
        }
        let needs_reach = implicit || self.metric.is_summed() || self.penalty.is_some();
        let reach = if needs_reach { dot_rows::<S>(row, &self.direction) } else { 0.0 };
        let length = if implicit {
            implicit_length::<S>(&mut self.loss, self.inside, datum, eta, fit, gain, reach)?
        } else if self.metric.is_summed() {
            gain * fit.score / (1.0 + fit.expected * reach)
        } else {
            gain * fit.score
        };
        if !length.is_finite() {
            return Err(Error::Diverged);
        }
        add_row::<S>(length, &self.direction, &mut self.theta);

        if implicit && (self.metric.is_summed() || self.penalty.is_some()) {
            fit = self.loss.at::<S>(datum.response, datum.weight, eta + reach * length)?;
        }
        if self.metric.is_summed() && fit.expected > 0.0 {
            self.metric.absorb::<S>(&self.direction, fit.expected, reach);
        }
        if momentum > 0.0 {
            self.remember_step(row, length, gain);
        }
        if self.penalty.is_some() {
            self.shrink(rate, fit.expected * reach);
        }
        if self.method.average {
            add_row::<S>(1.0, &self.theta, &mut self.sum);
        }
        Ok(())
    }

    /// Moves by what the earlier steps carry over, and returns the rate of the row's own score.
    #[inline(always)]
    fn carry<S: Simd>(&mut self, rate: f64) -> f64 {
        let momentum = self.method.momentum;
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

#[pulp::with_simd(run_steps = Arch::new())]
#[inline(always)]
fn run_steps_with<S: Simd>(
    _simd: S,
    stepper: &mut Stepper<'_>,
    table: &RowTable,
    slots: &[u32],
    rates: &[f64],
    with_loss: bool,
) -> Result<f64> {
    let rows = table.view();
    let mut loss = 0.0;
    for (i, (&slot, &rate)) in slots.iter().zip(rates).enumerate() {
        if let Some(&later) = slots.get(i + ROWS_AHEAD) {
            rows.prefetch(later);
        }
        let (row, [response, weight, offset]) = rows.get(slot);
        if with_loss {
            let eta = dot_rows::<S>(row, &stepper.theta) + offset;
            loss += stepper.loss.deviance(response, weight, eta)?;
        }
        stepper.step::<S>(row, Datum { response, weight }, offset, rate)?;
    }
    Ok(loss)
}
