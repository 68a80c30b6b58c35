//! The matrix `D` that turns a row into the direction of its step.

use pulp::Simd;

use crate::kernels::rows::{Quad, add_row, dot_rows, zip_rows};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Metric {
    Identity,
    /// The inverse of the mean information so far. Its sum starts at `prior` times the identity.
    Information {
        prior: f64,
    },
    /// Each column over the root of the sum of its squared scores.
    AdaGrad,
    /// The same with a running mean.
    RmsProp,
    /// The same with a longer memory, corrected for its start at zero.
    Adam,
}

const RMSPROP_MEMORY: f64 = 0.9;
const ADAM_MEMORY: f64 = 0.999;

pub struct MetricState {
    metric: Metric,
    /// 1 for a column that takes steps, and 0 for the rest of a row.
    mask: Vec<Quad>,
    /// For a diagonal metric.
    pub diagonal: Vec<Quad>,
    pub squares: Vec<Quad>,
    /// `ADAM_MEMORY` to the power of the step.
    forgotten: f64,
    /// The rows of the inverse of the summed information.
    inverse: Vec<Quad>,
}

impl MetricState {
    pub fn new(metric: Metric, mask: Vec<Quad>) -> Self {
        let width = mask.len();
        let mut inverse = Vec::new();
        if let Metric::Information { prior } = metric {
            inverse = vec![Quad::default(); 4 * width * width];
            for j in 0..4 * width {
                inverse[j * width + j / 4].0[j % 4] = mask[j / 4].0[j % 4] / prior;
            }
        }
        let squares = vec![Quad::default(); width];
        Self { metric, diagonal: mask.clone(), mask, squares, forgotten: 1.0, inverse }
    }

    /// Whether `D` is the inverse of a sum, so that a step's rate is multiplied by its number.
    #[inline(always)]
    pub fn is_summed(&self) -> bool {
        matches!(self.metric, Metric::Information { .. })
    }

    /// Takes in the row's `score`, and fills `direction` with `D x`.
    #[inline(always)]
    pub fn direct<S: Simd>(&mut self, row: &[Quad], score: f64, direction: &mut [Quad]) {
        // A score whose square overflows would freeze its columns for good.
        let score = score.clamp(-1e100, 1e100);
        match self.metric {
            Metric::Identity | Metric::Information { .. } => {}
            Metric::AdaGrad => {
                zip_rows(&mut self.squares, row, row, |sum, x, _| sum + (score * x).powi(2));
                let scale = |_, sum: f64, mask: f64| mask / (sum + 1e-12).sqrt();
                zip_rows(&mut self.diagonal, &self.squares, &self.mask, scale);
            }
            Metric::RmsProp => self.remember(row, score, RMSPROP_MEMORY, 1.0),
            Metric::Adam => {
                self.forgotten =
                    if self.forgotten < 1e-20 { 0.0 } else { self.forgotten * ADAM_MEMORY };
                self.remember(row, score, ADAM_MEMORY, 1.0 / (1.0 - self.forgotten));
            }
        }
        self.apply::<S>(row, direction);
    }

    /// Fills `direction` with `D x`.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, row: &[Quad], direction: &mut [Quad]) {
        if self.is_summed() {
            for (j, inverse) in self.inverse.chunks_exact(row.len()).enumerate() {
                direction[j / 4].0[j % 4] = dot_rows::<S>(inverse, row);
            }
        } else {
            zip_rows(direction, &self.diagonal, row, |_, scale, x| scale * x);
        }
    }

    #[inline(always)]
    fn remember(&mut self, row: &[Quad], score: f64, memory: f64, correction: f64) {
        // The floor keeps an idle column's mean out of the slow subnormal range.
        let update =
            |mean, x: f64, _| memory * mean + (1.0 - memory) * (score * x).powi(2) + 1e-290;
        zip_rows(&mut self.squares, row, row, update);
        let scale = |_, mean: f64, mask: f64| mask / ((mean * correction).sqrt() + 1e-8);
        zip_rows(&mut self.diagonal, &self.squares, &self.mask, scale);
    }

    /// Adds a row of this `curvature` to the summed information. `reach` is `x'D x`.
    #[inline(always)]
    pub fn absorb<S: Simd>(&mut self, direction: &[Quad], curvature: f64, reach: f64) {
        // Past this cap the subtraction would leave only rounding, of either sign.
        let share = 1.0 / (1.0 / curvature + reach * (1.0 + 1e-12));
        for (j, inverse) in self.inverse.chunks_exact_mut(direction.len()).enumerate() {
            add_row::<S>(-share * direction[j / 4].0[j % 4], direction, inverse);
        }
    }
}
