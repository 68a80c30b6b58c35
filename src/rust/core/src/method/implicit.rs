//! The one-dimensional root that an implicit update comes down to.

use crate::Result;

/// Enough to double out to the largest number and then halve down to full precision.
const MOST_EVALUATIONS: usize = 1200;

#[derive(Clone, Copy)]
pub struct Accuracy {
    /// Relative.
    pub tolerance: f64,
    /// Whether `|F''| <= F' - 1`, as for logistic and Poisson rows. Newton's error is then known,
    /// which saves the evaluation that would confirm it.
    pub self_concordant: bool,
}

/// Finds `u >= 0` with `F(u) = 0`.
///
/// `equation` gives `F` and its derivative, `at_zero` is their value at 0, and `F(0) <= 0`. A NaN
/// counts as positive: that is the edge of the loss's domain, and the result stays inside it. The
/// search goes outwards from 0, as `F` need not be monotone.
#[inline(always)]
pub fn solve_implicit(
    equation: &mut impl Equation,
    at_zero: (f64, f64),
    accuracy: Accuracy,
) -> Result<f64> {
    let (mut low, mut high) = (0.0, f64::INFINITY);
    let (mut point, mut last_finite) = (0.0, 0.0);
    let (mut value, mut slope) = at_zero;
    let mut last_move = f64::INFINITY;
    for _ in 0..MOST_EVALUATIONS {
        let newton_move = value / slope;
        let (newton, newton_move) = (point - newton_move, newton_move.abs());
        let usable = value.is_finite() && slope.is_finite() && slope > 0.0;
        let allowed = accuracy.tolerance * newton.min(1.0);
        let predicted = newton_move * newton_move * (slope - 1.0) <= allowed * slope;
        if usable && accuracy.self_concordant && newton_move <= 0.1 && predicted {
            return Ok(newton);
        }
        if value == 0.0
            || (usable && newton_move <= allowed)
            || high - low <= accuracy.tolerance * low
        {
            break;
        }
        let reach = 2.0 * low + 1.0;
        let inside = low < newton && newton < high.min(reach);
        let next = if usable && inside && newton_move <= 0.5 * last_move {
            newton
        } else if reach < high {
            reach
        } else {
            0.5 * (low + high)
        };
        last_move = (next - point).abs();
        point = next;
        (value, slope) = equation.at(point)?;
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

/// A trait beside the closures, because only a method can be forced inline into SIMD code.
pub trait Equation {
    fn at(&mut self, point: f64) -> Result<(f64, f64)>;
}

impl<F: FnMut(f64) -> Result<(f64, f64)>> Equation for F {
    fn at(&mut self, point: f64) -> Result<(f64, f64)> {
        self(point)
    }
}
