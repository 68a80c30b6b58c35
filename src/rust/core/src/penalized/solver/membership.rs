//! Which columns are in the working set, and the rounds in which it grows until none is missing.

use super::{Outcome, Point, Rigour, Solution, Solver};
use crate::Result;
use crate::penalized::column::ByClass;
use crate::penalized::passes::{cost_of, each_column, products};
use crate::penalized::planner::MOST_IN_MATRIX;
use crate::penalized::subproblem::breaks_threshold;

/// With violators, columns join whose slope is at least this share of their threshold.
const NEARLY: f64 = 0.9;
/// At most as many columns join as have a coefficient, or this many, or a quarter of the data.
const FEWEST_JOINING: usize = 100;

impl Solver<'_> {
    /// Solves for `lambda`, from the solution for `previous`.
    pub fn solve(
        &mut self,
        [previous, lambda]: [f64; 2],
        lambdas_left: usize,
        rigour: Rigour,
    ) -> Result<Solution> {
        self.planner.begin_lambda(lambdas_left);
        // The sequential strong rule of Tibshirani and others, where the two lambdas are close.
        let likely = (2.0 * lambda - previous).clamp(NEARLY * NEARLY * lambda, lambda);
        let is_far = lambda < 0.7 * previous;
        self.prune(if is_far { NEARLY * previous } else { likely })?;
        self.admit(likely)?;
        let mut rough = is_far && !self.outsiders.is_empty();
        self.extrapolate(lambda)?;
        let mut steps = 0;
        loop {
            let now = if rough { Rigour::Rough } else { rigour };
            let mut solution = self.descend(lambda, now, &mut steps)?;
            self.survey(lambda)?;
            let violators = self.violators(lambda).len();
            if solution.outcome == Outcome::OutOfPasses {
                if violators > 0 {
                    (solution.gap, solution.distance) = (f64::INFINITY, f64::INFINITY);
                }
                return Ok(solution);
            }
            if now == rigour && (violators == 0 || now == Rigour::Rough) {
                return Ok(solution);
            }
            rough &= violators > self.members.len() / 4;
            if violators > 0 {
                self.admit(NEARLY * lambda)?;
                self.admit_the_rest()?;
            }
        }
    }

    pub fn join(&mut self, mut joining: Vec<usize>) -> Result<()> {
        if joining.is_empty() {
            return Ok(());
        }
        self.refresh_rows()?;
        joining.sort_unstable();
        let (columns, rows) = (self.standard.select(&joining), self.likelihood.weights.len());
        let [curvatures, scores] = [&self.row_curvature.weights, &self.row_scores]
            .map(|values| ByClass::new(values, rows));
        self.point.moments.extend(each_column(&columns, |c| curvatures.moments(c), self.workers)?);
        self.point.scores.extend(products(&columns, &scores, self.workers)?);
        self.point.beta.resize(self.point.scores.len(), 0.0);
        self.outsiders.retain(|j| joining.binary_search(j).is_err());
        self.members.extend(joining);
        self.set.extend(columns, self.workers)
    }

    /// Violators cost conjugate gradients half a solve, and come again at the next lambda. Idle
    /// members cost less, once they are the lesser part.
    fn admit_the_rest(&mut self) -> Result<()> {
        let costs = self.outsiders.iter().map(|&j| self.standard.columns[j].cost());
        if self.planner.was_rounded
            && self.members.len() > MOST_IN_MATRIX
            && costs.sum::<f64>() <= cost_of(self.set.columns())
        {
            self.join(self.outsiders.clone())?;
        }
        Ok(())
    }

    /// Sends back the members at zero whose slope is below the threshold at `lambda`, if they are
    /// enough to be worth a new matrix.
    fn prune(&mut self, lambda: f64) -> Result<()> {
        let Point { beta, scores, .. } = &self.point;
        let idle = |&k: &usize| {
            beta[k] == 0.0 && scores[k].abs() < lambda * self.standard.lasso[self.members[k]]
        };
        let (idle, kept): (Vec<usize>, Vec<usize>) = (0..beta.len()).partition(idle);
        if idle.len() < FEWEST_JOINING.max(kept.len() / 2) || self.outsiders.is_empty() {
            return Ok(());
        }
        for k in idle {
            self.screen.take_back(self.members[k], scores[k]);
            self.outsiders.push(self.members[k]);
        }
        self.outsiders.sort_unstable();
        self.point.keep(&kept);
        self.history.iter_mut().for_each(|(_, earlier)| earlier.keep(&kept));
        self.members = kept.iter().map(|&k| self.members[k]).collect();
        self.planner.forget_members();
        self.set.clear();
        self.set.extend(self.standard.select(&self.members), self.workers)
    }

    /// Reads the outsiders that could break their threshold at `lambda`.
    pub fn survey(&mut self, lambda: f64) -> Result<()> {
        if self.outsiders.is_empty() {
            return Ok(());
        }
        self.refresh_rows()?;
        let rows = [&self.row_scores[..], &self.likelihood.weights];
        self.screen.update(&self.outsiders, lambda, rows, &self.standard, self.workers)
    }

    /// The outsiders that broke their threshold at `lambda` when they were last read.
    fn violators(&self, lambda: f64) -> Vec<usize> {
        let breaks =
            |&j: &usize| breaks_threshold(self.screen.slope(j), lambda * self.standard.lasso[j]);
        self.outsiders.iter().copied().filter(breaks).collect()
    }

    /// How many columns would be in the working set if all the violators joined.
    pub fn candidates(&self, lambda: f64) -> usize {
        self.members.len() + self.violators(lambda).len()
    }

    /// Lets the worst violators at `lambda` join.
    fn admit(&mut self, lambda: f64) -> Result<()> {
        let mut joining = self.violators(lambda);
        let threshold = |j: usize| lambda * self.standard.lasso[j];
        let urgency = |j: usize| (self.screen.slope(j) / threshold(j)) as f32;
        joining.sort_by(|&a, &b| urgency(b).total_cmp(&urgency(a)));
        let (mut room, mut count) = (cost_of(&self.standard.columns) / 4.0, 0);
        let most =
            self.point.beta.iter().filter(|&&value| value != 0.0).count().max(FEWEST_JOINING);
        joining.retain(|&j| {
            (room, count) = (room - self.standard.columns[j].cost(), count + 1);
            count <= most || (room > 0.0 && count <= self.used_rows / 2) || threshold(j) == 0.0
        });
        self.join(joining)
    }
}
