//! The negative binomial and Tweedie families, with the log link.

use pulp::Simd;

use super::RowFit;
use crate::kernels::math::{exp, ln};

#[inline(always)]
pub fn negative_binomial<S: Simd>(size: f64, y: f64, eta: f64) -> RowFit {
    // Past this the mean overflows, while the loss has long been a straight line.
    let capped = if eta > 600.0 { 600.0 } else { eta };
    let mu = exp::<S>(capped);
    let inverse = 1.0 / (mu + size);
    let (ratio, excess) = ((y + size) * inverse, (y - mu) * inverse);
    // With a large size the ratio is so near 1 that its rounding has to be put back.
    let lost = if excess.abs() < 0.5 { (excess - (ratio - 1.0)) * (1.0 - excess) } else { 0.0 };
    let expected = size * (mu * inverse);
    let half = y * (ln::<S>(y) - capped) - (y + size) * (ln::<S>(ratio) + lost);
    RowFit {
        score: size * excess,
        expected,
        observed: expected * ratio,
        deviance: 2.0 * (half + size * (eta - capped)),
    }
}

/// For a variance of `mu^power`, where `power` is neither 1 nor 2.
#[inline(always)]
pub fn tweedie<S: Simd>(power: f64, y: f64, eta: f64) -> RowFit {
    let (one, two) = (1.0 - power, 2.0 - power);
    let expected = exp::<S>(two * eta);
    let pull = if y > 0.0 { y * exp::<S>(one * eta) } else { 0.0 };
    let saturated = if y > 0.0 { exp::<S>(two * ln::<S>(y)) } else { 0.0 };
    RowFit {
        score: pull - expected,
        expected,
        observed: two * expected - one * pull,
        deviance: 2.0 * ((saturated - pull) / one + (expected - saturated) / two),
    }
}
