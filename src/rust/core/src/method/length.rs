//! The length of one row's implicit step.

use pulp::Simd;

use super::implicit::{Accuracy, Equation, solve_implicit};
use crate::Result;
use crate::loss::{RowFit, RowLoss, Shape};

const TOLERANCE: f64 = 1e-12;
/// Keeps the series' relative error below 1e-9.
const SERIES_TOLERANCE: f64 = 1e-9;

/// A row's response and weight.
#[derive(Clone, Copy)]
pub struct Datum {
    pub response: f64,
    pub weight: f64,
}

/// The `length` with `length = gain * score(eta + reach * length)`. `inside` is a predictor
/// in the link's domain, and `fit` is the row's at `eta`.
#[inline(always)]
pub fn implicit_length<S: Simd>(
    loss: &mut RowLoss,
    inside: f64,
    datum: Datum,
    eta: f64,
    mut fit: RowFit,
    gain: f64,
    reach: f64,
) -> Result<f64> {
    let (stretch, shape) = (gain * reach, loss.shape());
    if shape == Shape::Quadratic {
        return Ok(fit.score / (1.0 / gain + reach * datum.weight));
    }
    if let Some(length) = loss.closed_length(datum.response - eta, datum.weight, gain, reach) {
        return Ok(length);
    }
    if stretch <= 0.0 {
        return Ok(0.0);
    }
    if let Some(skew) = loss.skew(datum.response, datum.weight, fit) {
        // Most steps are so short that the score's series to second order gives the root.
        let share = 1.0 / (1.0 + stretch * fit.observed);
        let first = stretch * fit.score * share;
        if first * first * (1.0 - share) <= SERIES_TOLERANCE && first.abs() <= 0.1 {
            return Ok(gain * share * (fit.score - 0.5 * skew * fit.observed * first * first));
        }
    }
    // Other rows' steps may have put this one outside the domain. The root is inside.
    let mut from = eta;
    if fit.score.is_nan() {
        from = inside;
        fit = loss.at::<S>(datum.response, datum.weight, from)?;
    }
    let pull = stretch * fit.score + (eta - from);
    let sign = 1f64.copysign(pull);
    let mut equation = RowEquation::<S> {
        loss,
        datum,
        gap: from - eta,
        from,
        sign,
        stretch,
        simd: std::marker::PhantomData,
    };
    let accuracy =
        Accuracy { tolerance: TOLERANCE, self_concordant: shape == Shape::SelfConcordant };
    let distance =
        solve_implicit(&mut equation, (-pull.abs(), 1.0 + stretch * fit.observed), accuracy)?;
    Ok(((from - eta) + sign * distance) * (1.0 / reach))
}

/// `F(u) = sign * (gap + sign * u - stretch * score(from + sign * u))`.
struct RowEquation<'e, 'a, S> {
    loss: &'e mut RowLoss<'a>,
    datum: Datum,
    gap: f64,
    from: f64,
    sign: f64,
    stretch: f64,
    simd: std::marker::PhantomData<S>,
}

impl<S: Simd> Equation for RowEquation<'_, '_, S> {
    #[inline(always)]
    fn at(&mut self, distance: f64) -> Result<(f64, f64)> {
        let Datum { response, weight } = self.datum;
        let fit = self.loss.at::<S>(response, weight, self.from + self.sign * distance)?;
        Ok((
            distance + self.sign * (self.gap - self.stretch * fit.score),
            1.0 + self.stretch * fit.observed,
        ))
    }
}
