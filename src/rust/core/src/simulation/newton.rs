//! Maximises the log-likelihood of an exponential family, or finds that it has no maximum.

use super::whitening::Whitening;
use super::{Failure, Outcome};
use crate::{Matrix, Result, Vector};

const MOST_STEPS: usize = 200;
const MOST_HALVINGS: usize = 60;
/// The squared Newton decrement from which one more step reaches the limit of the arithmetic.
const CLOSE: f64 = 1e-8;
/// A step must gain this share of what its slope promises. A quadratic gains a half; a lower bar
/// would let a step overshoot to where the information underflows.
const SUFFICIENT_GAIN: f64 = 0.4;

pub struct Quadratic {
    pub value: f64,
    pub score: Vector,
    pub information: Matrix,
}

pub struct Maximum {
    pub theta: Vector,
    pub value: f64,
    pub covariance: Matrix,
}

/// Fails with `Unidentified` if the information is singular, and `Boundary` if there is no maximum.
pub fn maximise(
    mut theta: Vector,
    mut evaluate: impl FnMut(&Vector) -> Result<Quadratic>,
) -> Outcome<Maximum> {
    let mut here = evaluate(&theta)?;
    let mut whitening = Whitening::new(&here.information)?;
    if whitening.is_singular() {
        return Err(Failure::Unidentified(whitening.lost));
    }
    let scales = here.information.diagonal().map(f64::sqrt);
    let (mut step, mut previous) = (Vector::zeros(theta.len()), f64::INFINITY);
    for _ in 0..MOST_STEPS {
        let whitened = &whitening.map * &here.score;
        let decrement = whitened.norm_squared();
        step = whitening.map.tr_mul(&whitened);
        if decrement < CLOSE {
            // Near a maximum the decrement is squared at each step. Without one it falls by e.
            if decrement > previous / 20.0 {
                break;
            }
            let covariance = whitening.map.tr_mul(&whitening.map);
            return Ok(Maximum { theta: theta + step, value: here.value, covariance });
        }
        let rounding = 1e-12 * here.value.abs();
        let mut accepted = None;
        for share in (0..MOST_HALVINGS).map(|halvings| 0.5f64.powi(halvings as i32)) {
            let trial = &theta + share * &step;
            let there = evaluate(&trial)?;
            if there.value - here.value >= SUFFICIENT_GAIN * share * decrement - rounding {
                accepted = Some((trial, there));
                break;
            }
        }
        let Some(next) = accepted else { break };
        (theta, here) = next;
        previous = decrement;
        whitening = Whitening::new(&here.information)?;
        if whitening.is_singular() {
            break;
        }
    }
    Err(Failure::Boundary(step.component_mul(&scales).abs()))
}
