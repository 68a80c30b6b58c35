//! A first guess at the next solution of a ridge path.

use super::{Point, Solver};
use crate::Result;
use crate::kernels::vector::add_scaled;
use crate::penalized::subproblem::Step;

/// How many solutions a ridge path is extrapolated from.
const HISTORY: usize = 4;

impl Solver<'_> {
    pub(super) fn remember(&mut self, lambda: f64, solution: Point) {
        if self.settings.alpha == 0.0 && lambda > 0.0 {
            let size = solution.beta.len();
            self.history.retain(|(at, earlier)| *at != lambda.ln() && earlier.beta.len() == size);
            self.history.drain(..self.history.len().saturating_sub(HISTORY - 1));
            self.history.push((lambda.ln(), solution));
        }
    }

    /// A ridge path is smooth, so a polynomial through its last solutions nearly gives the next.
    pub(super) fn extrapolate(&mut self, lambda: f64) -> Result<()> {
        let weight = |own: f64| -> f64 {
            let others = self.history.iter().map(|earlier| earlier.0).filter(|&other| other != own);
            others.map(|other| (lambda.ln() - other) / (own - other)).product()
        };
        let weights: Vec<f64> = self.history.iter().map(|earlier| weight(earlier.0)).collect();
        // Beyond the next of evenly spaced lambdas, the polynomial would magnify the errors.
        let is_near =
            weights.iter().map(|weight| weight.abs()).sum::<f64>() <= (1 << HISTORY) as f64;
        if weights.len() < 2 || !is_near || self.history[0].1.beta.len() != self.members.len() {
            return Ok(());
        }
        let zeros = vec![0.0; self.members.len()];
        let mut step = Step { beta: zeros.clone(), slopes: zeros, remainder: 0.0 };
        for ((_, earlier), weight) in self.history.iter().zip(weights) {
            add_scaled(weight, &earlier.beta, &mut step.beta);
            add_scaled(weight, &earlier.scores, &mut step.slopes);
        }
        let from = self.point.clone();
        let problem = self.subproblem(&from, lambda);
        if problem.gain(&step) > 0.0 && !self.move_by_model(&problem, &step) {
            self.search(&problem, step, 1)?;
        }
        Ok(())
    }
}
