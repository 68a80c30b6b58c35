//! The one-dimensional root that an implicit update comes down to.

use crate::Result;

/// Enough to double out to the largest number and then halve down to full precision.
const MOST_EVALUATIONS: usize = 1200;

/// Finds `u` in `[0, upper]` with `F(u) = 0`, to a relative `tolerance`.
///
/// `equation` gives `F` and its derivative, `at_zero` is their value at 0, and `F(0) <= 0`. A NaN
/// counts as positive: that is the edge of the loss's domain. The search goes outwards from 0, as
/// `upper` may be infinite and `F` need not be monotone. It returns the last point that it gave
/// to `equation` with a finite result, or 0.
pub fn solve_implicit(
    mut equation: impl FnMut(f64) -> Result<(f64, f64)>,
    at_zero: (f64, f64),
    upper: f64,
    tolerance: f64,
) -> Result<f64> {
    let (mut low, mut high) = (0.0, upper);
    let (mut point, mut last_finite) = (0.0, 0.0);
    let (mut value, mut slope) = at_zero;
    let mut last_move = f64::INFINITY;
    for _ in 0..MOST_EVALUATIONS {
        let newton = point - value / slope;
        let usable = value.is_finite() && slope.is_finite() && slope > 0.0;
        let newton_move = (newton - point).abs();
        let settled = usable && newton_move <= tolerance * point.min(1.0);
        if value == 0.0 || settled || high - low <= tolerance * low {
            break;
        }
        let reach = 2.0 * low + 1.0;
        let next =
            if usable && low < newton && newton < high.min(reach) && newton_move <= 0.5 * last_move
            {
                newton
            } else if reach < high {
                reach
            } else {
                0.5 * (low + high)
            };
        last_move = (next - point).abs();
        point = next;
        (value, slope) = equation(point)?;
        if value < 0.0 {
            low = point;
        } else {
            high = point;
        }
        if value.is_finite() {
            last_finite = point;
        }
    }
    Ok(last_finite)
}
