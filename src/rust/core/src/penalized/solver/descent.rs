//! Proximal Newton steps over the members, until the duality gap is small.

use super::{Coefficients, Outcome, Point, Rigour, Solution, Solver};
use crate::Result;
use crate::penalized::iterative::{Effort, Implied};
use crate::penalized::passes::combination;
use crate::penalized::subproblem::{Step, Subproblem};

const MOST_STEPS: usize = 300;
const MOST_HALVINGS: usize = 60;
/// A trace ends once it holds this many coefficients.
const MOST_TRACED: usize = 2_000_000;
/// A change of the deviance below this share of it may be rounding.
const ROUNDING: f64 = 1e-12;
/// Rough steps end once they gain this share of the first one's gain.
const ROUGH_GAIN: f64 = 0.01;
/// Free columns that still move a predictor by `WANDERING`, within `NEAR` standard errors of the
/// optimum, have no finite estimate.
const WANDERING: f64 = 0.02;
const NEAR: f64 = 1e-3;
/// Far from the optimum, a Newton step need only cut its squared excess by this much.
const FORCING: f64 = 3e-3;
/// A short step, in standard errors.
const SHORT: f64 = 0.1;

impl Solver<'_> {
    /// The optimum over the members alone. `steps` counts the moves.
    pub fn descend(&mut self, lambda: f64, rigour: Rigour, steps: &mut usize) -> Result<Solution> {
        let (mut first_gain, mut best_gap, mut idle, mut wandered) = (0.0, f64::INFINITY, 0, 0);
        let most_steps = *steps + MOST_STEPS;
        loop {
            let target = 0.5 * self.tolerance.powi(2) * self.dispersion();
            let from = self.point.clone();
            let mut problem = self.subproblem(&from, lambda);
            problem.guess = self.guess.take();
            let step = self.propose(&mut problem, target, rigour)?;
            let gain = problem.gain(&step).max(0.0);
            let gap = gain + step.remainder;
            let deviance = from.deviance - 2.0 * problem.loss_fall(&step);
            let distance = self.distance(gap);
            self.record(distance);

            let trusts_model = rigour != Rigour::Strict && !self.planner.was_rounded;
            if trusts_model && self.move_by_model(&problem, &step) {
                let remainder = step.remainder;
                *steps += 1;
                let met = self.distance(remainder) <= self.tolerance || rigour == Rigour::Rough;
                if met || *steps >= most_steps {
                    self.remember(lambda, self.point.clone());
                    let outcome = if met { Outcome::Converged } else { Outcome::Stalled };
                    return Ok(self.here(lambda, remainder, outcome));
                }
                continue;
            }
            let close = distance <= self.tolerance.max(NEAR) && rigour != Rigour::Rough;
            let wandering = if close { self.wandering(&problem, &step)? } else { None };
            if wandering.is_some() {
                wandered += usize::from(distance <= NEAR);
                if wandered == 3 {
                    self.escape = wandering;
                    return Ok(self.here(lambda, gap, Outcome::Converged));
                }
            } else if distance <= self.tolerance || (self.escape.is_some() && distance <= NEAR) {
                if rigour != Rigour::Strict {
                    let coefficients = self.in_user(&step.beta);
                    self.remember(lambda, Point { beta: step.beta, scores: step.slopes, ..from });
                    let solution = self.here(lambda, gap, Outcome::Converged);
                    return Ok(Solution { coefficients, deviance: deviance.max(0.0), ..solution });
                }
                if self.planner.is_stale() {
                    self.planner.forget();
                    continue;
                }
                self.search(&problem, step, 1, false)?;
                return Ok(self.here(lambda, gap, Outcome::Converged));
            }
            if self.trace.is_some() && self.settings.passes.is_some_and(|most| *steps >= most) {
                return Ok(self.here(lambda, gap, Outcome::OutOfPasses));
            }

            let was_stale = self.planner.is_stale();
            // A matrix needs the moments only to tell that it is worn, which no short step makes it.
            let keeps_moments = rigour == Rigour::Path && was_stale && distance <= SHORT;
            let tries = if was_stale { 2 } else { MOST_HALVINGS };
            let fall = self.search(&problem, step, tries, keeps_moments)?;
            *steps += 1;
            let futile = fall.is_none_or(|fall| fall <= 10.0 * ROUNDING * from.deviance);
            idle = if futile && gap >= 0.7 * best_gap { idle + 1 } else { 0 };
            best_gap = best_gap.min(gap);
            if idle == 4 || (fall.is_none() && !was_stale) || *steps >= most_steps {
                let at_edge = self.met_edge && !self.likelihood.loss.has_unit_scale();
                return Ok(self.here(
                    lambda,
                    gap,
                    if at_edge { Outcome::Boundary } else { Outcome::Stalled },
                ));
            }
            if fall.is_none() || idle > 0 || wandered > 0 {
                self.planner.forget();
            }
            first_gain = gain.max(first_gain);
            if rigour == Rigour::Rough && (gain <= ROUGH_GAIN * first_gain || self.is_quadratic()) {
                return Ok(self.here(lambda, gap, Outcome::Converged));
            }
        }
    }

    fn record(&mut self, distance: f64) {
        let has_room = |trace: &mut Vec<_>| trace.len() * self.members.len() <= MOST_TRACED;
        if let Some(mut trace) = self.trace.take_if(has_room) {
            trace.push((self.in_user(&self.point.beta), distance));
            self.trace = Some(trace);
        }
    }

    pub(super) fn subproblem<'p>(&self, at: &'p Point, lambda: f64) -> Subproblem<'p> {
        let weigh = |units: &[f64]| -> Vec<f64> {
            self.members.iter().map(|&j| (lambda * units[j]).min(f64::MAX)).collect()
        };
        Subproblem {
            start: &at.beta,
            scores: &at.scores,
            diagonal: at.moments.iter().map(|moments| moments[1]).collect(),
            lasso: weigh(&self.standard.lasso),
            ridge: weigh(&self.standard.ridge),
            noise: 1e-12 * (self.null_dispersion * self.used_rows as f64).sqrt(),
            guess: None,
        }
    }

    fn propose(&mut self, problem: &mut Subproblem, target: f64, rigour: Rigour) -> Result<Step> {
        let (set, rows) = (&self.set, &self.row_curvature);
        let at = Implied { set, rows, moments: &self.point.moments, copy: None };
        let effort = Effort {
            target,
            caution: if rigour == Rigour::Strict { 1e6 } else { 1e2 },
            forcing: if rigour == Rigour::Rough || !self.is_quadratic() { FORCING } else { 0.0 },
            most_products: usize::MAX,
            may_round: rigour == Rigour::Path,
        };
        self.planner.minimize(problem, &at, effort, self.workers)
    }

    /// Takes the step without reading the rows, if the model is the loss itself and the deviance
    /// keeps its digits.
    pub(super) fn move_by_model(&mut self, problem: &Subproblem, step: &Step) -> bool {
        let deviance = self.point.deviance - 2.0 * problem.loss_fall(step);
        let is_exact = self.is_quadratic() && deviance > 1e-6 * self.rows_deviance;
        if is_exact {
            self.point.beta.clone_from(&step.beta);
            self.point.scores.clone_from(&step.slopes);
            (self.point.deviance, self.point.pearson) = (deviance, deviance);
            self.rows_are_current = false;
        }
        is_exact
    }

    /// Takes the step, or the longest of its halves that lowers the objective enough, and returns
    /// the fall. `None` means that there is none, and the point stays.
    pub(super) fn search(
        &mut self,
        problem: &Subproblem,
        step: Step,
        tries: usize,
        keeps_moments: bool,
    ) -> Result<Option<f64>> {
        let (gain, mut beta) = (problem.gain(&step).max(0.0), step.beta);
        for halvings in 0..tries {
            let found = self.evaluate(beta, !self.is_quadratic() && !keeps_moments)?;
            let fall =
                0.5 * (self.point.deviance - found.deviance) - problem.penalty_change(&found.beta);
            self.met_edge = (self.met_edge && halvings > 0) || !found.is_valid();
            let wanted = 1e-3 * gain * 0.5_f64.powi(halvings as i32);
            if found.is_valid() && fall >= wanted - ROUNDING * self.point.deviance.abs() {
                let less = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
                let (moved, drop): (Vec<f64>, Vec<f64>) =
                    (less(&found.beta, problem.start), less(problem.scores, &found.scores));
                let (set, rows) = (&self.set, &self.row_curvature);
                let at = Implied { set, rows, moments: &found.moments, copy: None };
                self.planner.observe(moved, &drop, &at);
                self.point = found;
                return Ok(Some(fall));
            }
            beta = found.beta.iter().zip(problem.start).map(|(a, b)| 0.5 * (a + b)).collect();
        }
        self.rows_are_current = false;
        self.refresh_rows()?;
        Ok(None)
    }

    /// The sizes of the free members' moves, if they change some row's predictor by much.
    fn wandering(&self, problem: &Subproblem, step: &Step) -> Result<Option<Coefficients>> {
        let is_free = |&k: &usize| problem.lasso[k] == 0.0 && problem.ridge[k] == 0.0;
        let free: Vec<usize> = (0..problem.size()).filter(is_free).collect();
        let moves: Vec<f64> = free.iter().map(|&k| step.beta[k] - problem.start[k]).collect();
        let still_intercept = self.settings.intercept
            && free
                .iter()
                .zip(&moves)
                .all(|(&k, by)| self.set.columns()[k].feature == 0 && by.abs() < WANDERING);
        if !self.likelihood.loss.has_unit_scale() || self.escape.is_some() || still_intercept {
            return Ok(None);
        }
        let columns: Vec<_> = free.iter().map(|&k| self.set.columns()[k]).collect();
        let mut changes = combination(&columns, &moves, self.likelihood.size(), self.workers)?;
        // Classes count against the last one.
        let [classes, rows] = self.likelihood.size();
        let last = changes.split_off((classes - 1).max(1) * rows);
        changes.iter_mut().zip(last.iter().cycle()).for_each(|(change, last)| *change -= last);
        let mut rows = changes.iter().zip(self.likelihood.weights.iter().cycle());
        let far = rows.any(|(change, &weight)| weight > 0.0 && change.abs() >= WANDERING);
        Ok(far
            .then(|| free.iter().zip(moves).map(|(&k, by)| (self.members[k], by.abs())).collect()))
    }
}
