//! The baseline hazard at given predictors.

use super::risk_sets::RiskSets;
use crate::kernels::math::ln;
use crate::kernels::scatter::scatter;

/// At one time, with `S` the risk of all at risk and `E` that of its events. Under Efron's rule
/// each of `d` events has the denominator `S - f E`, for `f = 0, 1/d, 2/d, ...`; under Breslow's,
/// `f = 0`. The sums run over the events, each with their mean weight.
#[derive(Clone, Copy, Default)]
pub struct Jump {
    /// `1 / S`.
    pub inverse: f64,
    /// The sums of `S / denominator`, times 1 and `f`.
    pub firsts: [f64; 2],
    /// The sums of its square, times 1, `f` and `f²`.
    pub seconds: [f64; 3],
}

/// A risk set this small, against the rows that have left it, has lost its digits.
const CANCELLED: f64 = 1e-12;
/// Below this it is made of risks that underflowed.
const UNDERFLOW: f64 = 1e-280;

pub struct Hazards {
    pub jumps: Vec<Jump>,
    /// For each cell, the hazard up to its time, less the part that its events are spared.
    pub cumulative: Vec<f64>,
    /// The weighted sum of the logs of the denominators. NaN where rounding has spoilt one.
    pub log_denominators: f64,
}

impl Hazards {
    /// `risks` are each row's weight times the exponential of its predictor.
    pub fn new(sets: &RiskSets, risks: &[f64], efron: bool) -> Self {
        let mut sums = vec![0.0; 2 * sets.times.len() + 2];
        for (risks, cells) in
            risks.chunks(crate::BLOCK_ROWS).zip(sets.cells.chunks(crate::BLOCK_ROWS))
        {
            scatter(risks, cells, &mut sums);
        }
        sets.leaving.iter().zip(risks).for_each(|(&cell, risk)| sums[cell as usize] -= risk);

        let (mut at_risk, mut peak, mut log_denominators) = (0.0, 0.0, 0.0);
        let mut jumps = Vec::with_capacity(sets.times.len());
        for (number, time) in sets.times.iter().enumerate() {
            let tied = sums[2 * number + 1];
            if sets.starts_afresh(number) {
                (at_risk, peak) = (0.0, 0.0);
            }
            at_risk = f64::max(at_risk + sums[2 * number], 0.0) + tied;
            peak = f64::max(peak, at_risk);
            if at_risk <= UNDERFLOW + CANCELLED * peak {
                log_denominators = f64::NAN;
            }
            let (terms, inverse) = (if efron { time.events } else { 1 }, 1.0 / at_risk);
            let (mut jump, mut product, mut logs) = (Jump { inverse, ..Jump::default() }, 1.0, 0.0);
            let (weight, step) = (time.weight / f64::from(terms), 1.0 / f64::from(terms));
            for term in 0..terms {
                let f = f64::from(term) * step;
                let ratio = 1.0 / (1.0 - f * (tied * inverse));
                let [first, second] = [weight * ratio, weight * ratio * ratio];
                jump.firsts = [jump.firsts[0] + first, jump.firsts[1] + f * first];
                let [a, b, c] = jump.seconds;
                jump.seconds = [a + second, b + f * second, c + f * f * second];
                product *= ratio;
                if product > 1e200 || (term > 0 && term + 1 == terms) {
                    (logs, product) = (logs + product.ln(), 1.0);
                }
            }
            log_denominators += time.weight * ln::<pulp::Scalar>(at_risk) - weight * logs;
            jumps.push(jump);
        }

        let mut cumulative = sums;
        cumulative[2 * jumps.len()..].fill(0.0);
        let mut hazard = 0.0;
        for (number, jump) in jumps.iter().enumerate().rev() {
            hazard += jump.firsts[0] * jump.inverse;
            cumulative[2 * number] = hazard;
            cumulative[2 * number + 1] = hazard - jump.firsts[1] * jump.inverse;
            if sets.starts_afresh(number) {
                hazard = 0.0;
            }
        }
        Self { jumps, cumulative, log_denominators }
    }

    /// The hazard that the row at `position` was exposed to.
    pub fn exposure(&self, sets: &RiskSets, position: usize) -> f64 {
        let before = sets.leaving.get(position).map_or(0.0, |&cell| self.cumulative[cell as usize]);
        self.cumulative[sets.cells[position] as usize] - before
    }
}
