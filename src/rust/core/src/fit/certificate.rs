//! The information of all rows at one point, and what it proves about points nearby.

use super::surface::Factor;
use crate::Vector;
use crate::objective::Sums;

/// While no row's curvature has moved by more than this in its log, the information is right to
/// 0.9%, and so every standard error to 0.45%.
pub const DRIFT_LIMIT: f64 = 0.009;
/// Covers rounding in the information itself.
const MARGIN: f64 = 1.002;

pub struct Information<F> {
    /// Where it was computed.
    pub anchor: Vector,
    pub expected: F,
    /// Where it differs from the expected information. Unless `definite`, this is only a metric.
    pub observed: Option<F>,
    /// Whether it shows a maximum, with no pivot lost.
    pub definite: bool,
    pub sums: Sums,
}

impl<F: Factor> Information<F> {
    pub fn newton_step(&self, score: &Vector) -> Vector {
        self.observed.as_ref().unwrap_or(&self.expected).solve(score)
    }

    /// The length of Newton's step in the expected information, less what the rounding of the
    /// predictor accounts for. Over the root of the dispersion, it bounds the step of any linear
    /// combination of coefficients in that combination's standard errors.
    pub fn decrement(
        &self,
        theta: &Vector,
        score: &Vector,
        step: &Vector,
        unit_scale: bool,
    ) -> f64 {
        let squared =
            if self.observed.is_some() { self.expected.square(step) } else { step.dot(score) };
        let parts = theta.iter().zip(self.expected.diagonal()).map(|(value, h)| value * value * h);
        let unit = if unit_scale { self.sums.mass } else { 0.0 };
        let size = (parts.sum::<f64>() + self.sums.predictor_squares + unit).sqrt();
        let excess = squared.abs().sqrt() - 4.0 * f64::EPSILON * size;
        if excess < 0.0 { 0.0 } else { excess }
    }

    /// The distance to the optimum in standard errors, if the curvatures on the way there stay
    /// within `drift` of the anchor's.
    pub fn distance(&self, decrement: f64, dispersion: f64, drift: f64) -> f64 {
        let distance = MARGIN * decrement * (2.0 * drift).exp() / dispersion.sqrt();
        match distance {
            _ if !self.definite => f64::INFINITY,
            _ if decrement == 0.0 => 0.0,
            _ if distance.is_nan() => f64::INFINITY,
            _ => distance,
        }
    }
}
