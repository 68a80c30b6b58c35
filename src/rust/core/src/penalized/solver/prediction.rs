//! A first guess at the next solution of a path, from a polynomial through the last ones.

use super::{Point, Solver};
use crate::Result;
use crate::kernels::vector::add_scaled;
use crate::penalized::subproblem::Step;

/// How many solutions a path is extrapolated from. A lasso's has kinks, and so fewer serve better.
const RIDGE_HISTORY: usize = 4;
const LASSO_HISTORY: usize = 2;

/// The weights that give the value at `at` of a polynomial with known values at the `nodes`.
fn lagrange(nodes: &[f64], at: f64) -> Vec<f64> {
    let weight = |&own: &f64| {
        let others = nodes.iter().filter(|&&other| other != own);
        others.map(|other| (at - other) / (own - other)).product()
    };
    nodes.iter().map(weight).collect()
}

impl Solver<'_> {
    pub(super) fn remember(&mut self, lambda: f64, solution: Point) {
        if lambda > 0.0 {
            let most = if self.settings.alpha == 0.0 { RIDGE_HISTORY } else { LASSO_HISTORY };
            self.history.retain(|(at, _)| *at != lambda.ln());
            self.history.insert(0, (lambda.ln(), solution));
            self.history.truncate(most);
        }
    }

    pub(super) fn extrapolate(&mut self, lambda: f64) -> Result<()> {
        let nodes: Vec<f64> = self.history.iter().map(|earlier| earlier.0).collect();
        let weights = lagrange(&nodes, lambda.ln());
        // Beyond the next of evenly spaced lambdas, the polynomial would magnify the errors.
        let magnified: f64 = weights.iter().map(|weight| weight.abs()).sum();
        if nodes.len() < 2 || lambda == 0.0 || magnified > f64::from(1 << RIDGE_HISTORY) {
            return Ok(());
        }
        let from = self.point.clone();
        let problem = self.subproblem(&from, lambda);
        if self.history.iter().all(|earlier| earlier.1.beta.len() == problem.size())
            && self.settings.alpha == 0.0
        {
            let step = self.smooth_guess(&weights);
            if problem.gain(&step) > 0.0 && !self.move_by_model(&problem, &step) {
                self.search(&problem, step, 1, false)?;
            }
        } else if self.settings.alpha > 0.0 && self.is_quadratic() {
            self.guess = Some(self.kinked_guess(lambda));
        } else if self.settings.alpha > 0.0 && !self.planner.has_matrix() {
            // A matrix finds the kinks exactly, and for less than a read of the rows.
            let step = Step { beta: self.kinked_guess(lambda), ..problem.no_step() };
            self.search(&problem, step, 1, false)?;
        }
        Ok(())
    }

    fn smooth_guess(&self, weights: &[f64]) -> Step {
        let zeros = vec![0.0; self.members.len()];
        let mut step = Step { beta: zeros.clone(), slopes: zeros, remainder: 0.0 };
        for ((_, earlier), &weight) in self.history.iter().zip(weights) {
            add_scaled(weight, &earlier.beta, &mut step.beta);
            add_scaled(weight, &earlier.scores, &mut step.slopes);
        }
        step
    }

    /// A line through the last two solutions, on which a coefficient stops when it comes to zero.
    /// Between its kinks, a linear model's lasso is straight in lambda, and not in its log.
    fn kinked_guess(&self, lambda: f64) -> Vec<f64> {
        let weights = lagrange(&[0, 1].map(|age| self.history[age].0.exp()), lambda);
        let guess = |k: usize| {
            let [last, before] =
                [0, 1].map(|age| self.history[age].1.beta.get(k).copied().unwrap_or(0.0));
            let next = weights[0] * last + weights[1] * before;
            let is_smooth = self.standard.lasso[self.members[k]] == 0.0;
            if next * last > 0.0 || is_smooth { next } else { 0.0 }
        };
        (0..self.members.len()).map(guess).collect()
    }
}
