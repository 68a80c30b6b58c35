//! Proximal Newton steps on a working set, and the growth of that set.

use std::sync::{Mutex, PoisonError};

use super::Settings;
use super::column::{Column, total};
use super::iterative::{Effort, Implied};
use super::likelihood::Likelihood;
use super::passes::{RoundTrip, combination, cost_of, each_column, height_for, products};
use super::planner::Planner;
use super::screen::Screen;
use super::standard::Standard;
use super::subproblem::{Step, Subproblem, breaks_threshold};
use crate::loss::Shape;
use crate::{Result, Workers};

const MOST_STEPS: usize = 300;
const MOST_HALVINGS: usize = 60;
/// A change of the deviance below this share of it may be rounding.
const ROUNDING: f64 = 1e-12;
/// Rough steps end once they gain this share of the first one's gain.
const ROUGH_GAIN: f64 = 0.01;
/// With violators, columns join whose slope is at least this share of their threshold.
const NEARLY: f64 = 0.9;
/// At most as many columns join as there are members, or this many, or a quarter of the data.
const FEWEST_JOINING: usize = 100;
/// Free columns that still move a predictor by `WANDERING`, within `NEAR` standard errors of the
/// optimum, have no finite estimate.
const WANDERING: f64 = 0.02;
const NEAR: f64 = 1e-3;

/// The user's coefficients that are not zero, each with its column.
pub type Coefficients = Vec<(usize, f64)>;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Outcome {
    Converged,
    OutOfPasses,
    Stalled,
    Separated,
}

pub struct Solution {
    pub lambda: f64,
    pub coefficients: Coefficients,
    pub deviance: f64,
    /// The duality gap of the summed loss, and the same as a distance in standard errors.
    pub gap: f64,
    pub distance: f64,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rigour {
    /// A stage on the way to a smaller lambda.
    Rough,
    /// One of a path's many solutions. It may rest on the curvature of an earlier point.
    Path,
    Strict,
}

/// The members' coefficients, and the sums over rows there.
#[derive(Clone, Default)]
struct Point {
    beta: Vec<f64>,
    scores: Vec<f64>,
    moments: Vec<[f64; 2]>,
    deviance: f64,
    pearson: f64,
}

impl Point {
    fn is_valid(&self) -> bool {
        let moments: f64 = self.moments.as_flattened().iter().sum();
        (self.deviance + moments + self.scores.iter().sum::<f64>()).is_finite()
    }
}

pub struct Solver<'s> {
    pub standard: Standard<'s>,
    likelihood: &'s Likelihood<'s>,
    settings: &'s Settings<'s>,
    workers: &'s Workers<'s>,
    pub tolerance: f64,
    members: Vec<usize>,
    columns: Vec<Column<'s>>,
    pub outsiders: Vec<usize>,
    point: Point,
    /// Each row's score and curvature, and the deviance when they were computed.
    row_scores: Vec<f64>,
    row_curvatures: Vec<f64>,
    rows_deviance: f64,
    rows_are_current: bool,
    pub used_rows: usize,
    null_dispersion: f64,
    planner: Planner,
    pub screen: Screen,
    /// The sizes of the free columns' last moves, once they are seen to have no end.
    pub escape: Option<Coefficients>,
    /// Where it is kept: the coefficients before each step, and their distance from the optimum.
    pub trace: Option<Vec<(Coefficients, f64)>>,
}

impl<'s> Solver<'s> {
    pub fn new(
        standard: Standard<'s>,
        likelihood: &'s Likelihood<'s>,
        settings: &'s Settings<'s>,
        workers: &'s Workers<'s>,
    ) -> Self {
        let rows = likelihood.weights.len();
        Self {
            likelihood,
            settings,
            workers,
            tolerance: settings.tolerance,
            members: Vec::new(),
            columns: Vec::new(),
            outsiders: standard.usable.clone(),
            point: Point::default(),
            row_scores: vec![0.0; rows],
            row_curvatures: vec![0.0; rows],
            rows_deviance: 0.0,
            rows_are_current: true,
            used_rows: likelihood.weights.iter().filter(|&&weight| weight > 0.0).count(),
            null_dispersion: 0.0,
            planner: Planner::new(likelihood.loss.shape() == Shape::Quadratic),
            screen: Screen::new(standard.columns.len()),
            escape: None,
            trace: None,
            standard,
        }
    }

    pub fn is_quadratic(&self) -> bool {
        self.likelihood.loss.shape() == Shape::Quadratic
    }

    /// Moves to these user coefficients, and returns the deviance there if every mean is valid.
    pub fn start_at(&mut self, coefficients: &[(usize, f64)]) -> Result<Option<f64>> {
        let mut given = vec![0.0; self.standard.columns.len()];
        for &(j, value) in coefficients {
            given[j] += value / self.standard.columns[j].scale;
            given[0] += value * self.standard.columns[j].centre;
        }
        self.rows_are_current = true;
        self.join(self.outsiders.iter().copied().filter(|&j| given[j] != 0.0).collect())?;
        self.point = self.evaluate(self.members.iter().map(|&j| given[j]).collect(), true)?;
        self.planner.forget();
        Ok(self.point.is_valid().then_some(self.point.deviance))
    }

    /// Takes the present point as the one against which a dispersion counts as vanishing.
    pub fn set_scale(&mut self) {
        self.null_dispersion = self.point.pearson.min(self.point.deviance) / self.used_rows as f64;
    }

    /// Pearson's mean square. It stands in for a larger fixed dispersion too, so that small
    /// weights or a near-perfect fit do not loosen the tolerance.
    fn dispersion(&self) -> f64 {
        let fixed = self.settings.dispersion;
        let least = self.null_dispersion * if fixed.is_some() { 1e-6 } else { 1e-14 };
        let mean_square = self.point.pearson / self.used_rows as f64;
        mean_square.max(least).min(fixed.unwrap_or(f64::INFINITY)).max(f64::MIN_POSITIVE)
    }

    fn evaluate(&mut self, beta: Vec<f64>, with_moments: bool) -> Result<Point> {
        let (rows, likelihood) = (self.row_scores.len(), self.likelihood);
        let height = height_for(&self.columns, rows);
        let kept = self.row_scores.chunks_mut(height).zip(self.row_curvatures.chunks_mut(height));
        let kept: Vec<_> = kept.map(Mutex::new).collect();
        let trip =
            RoundTrip { columns: &self.columns, coefficients: &beta, rows, height, with_moments };
        let found = trip.run(
            |slab, values, curvatures| {
                let mut kept =
                    kept[slab.start / height].lock().unwrap_or_else(PoisonError::into_inner);
                let sums = likelihood.differentiate(slab, values, curvatures)?;
                kept.0.copy_from_slice(values);
                kept.1.copy_from_slice(curvatures);
                Ok(sums)
            },
            self.workers,
        )?;
        let [deviance, pearson] = found.sums;
        (self.rows_deviance, self.rows_are_current) = (deviance, true);
        let moments = if with_moments { found.moments } else { self.point.moments.clone() };
        Ok(Point { beta, scores: found.products, moments, deviance, pearson })
    }

    fn refresh_rows(&mut self) -> Result<()> {
        if !self.rows_are_current {
            self.point = self.evaluate(self.point.beta.clone(), !self.is_quadratic())?;
        }
        Ok(())
    }

    pub fn join(&mut self, mut joining: Vec<usize>) -> Result<()> {
        if joining.is_empty() {
            return Ok(());
        }
        self.refresh_rows()?;
        joining.sort_unstable();
        let (columns, curvatures) = (self.standard.select(&joining), &self.row_curvatures);
        let mass = total(curvatures);
        let moments =
            each_column(&columns, |column| column.moments(curvatures, mass), self.workers)?;
        self.point.moments.extend(moments);
        self.point.scores.extend(products(&columns, &self.row_scores, self.workers)?);
        self.point.beta.resize(self.point.scores.len(), 0.0);
        self.outsiders.retain(|j| joining.binary_search(j).is_err());
        self.members.extend(joining);
        self.columns.extend(columns);
        Ok(())
    }

    /// Sends back the members at zero whose slope is below the threshold at `lambda`, if they are
    /// enough to be worth a new matrix.
    fn prune(&mut self, lambda: f64) {
        let Point { beta, scores, moments, .. } = &self.point;
        let idle = |&k: &usize| {
            beta[k] == 0.0 && scores[k].abs() < lambda * self.standard.lasso[self.members[k]]
        };
        let (idle, kept): (Vec<usize>, Vec<usize>) = (0..beta.len()).partition(idle);
        if idle.len() < FEWEST_JOINING.max(kept.len() / 2) || self.outsiders.is_empty() {
            return;
        }
        for k in idle {
            self.screen.take_back(self.members[k], scores[k]);
            self.outsiders.push(self.members[k]);
        }
        self.outsiders.sort_unstable();
        self.point = Point {
            beta: kept.iter().map(|&k| beta[k]).collect(),
            scores: kept.iter().map(|&k| scores[k]).collect(),
            moments: kept.iter().map(|&k| moments[k]).collect(),
            ..self.point
        };
        self.members = kept.iter().map(|&k| self.members[k]).collect();
        self.columns = self.standard.select(&self.members);
        self.planner.forget();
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
        let most = self.members.len().max(FEWEST_JOINING);
        joining.retain(|&j| {
            (room, count) = (room - self.standard.columns[j].cost(), count + 1);
            count <= most || (room > 0.0 && count <= self.used_rows / 2) || threshold(j) == 0.0
        });
        self.join(joining)
    }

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
        self.prune(likely);
        self.admit(likely)?;
        let mut rough = lambda < 0.7 * previous && !self.outsiders.is_empty();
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
            }
        }
    }

    /// The optimum over the members alone. `steps` counts the moves.
    pub fn descend(&mut self, lambda: f64, rigour: Rigour, steps: &mut usize) -> Result<Solution> {
        let (mut first_gain, mut best_gap, mut idle, mut wandered) = (0.0, f64::INFINITY, 0, 0);
        let most_steps = *steps + MOST_STEPS;
        loop {
            let target = 0.5 * self.tolerance.powi(2) * self.dispersion();
            let from = self.point.clone();
            let mut problem = self.subproblem(&from, lambda);
            let step = self.propose(&mut problem, target, rigour)?;
            let gain = problem.gain(&step).max(0.0);
            let gap = gain + step.remainder;
            let deviance = from.deviance - 2.0 * problem.loss_fall(&step);
            let distance = self.distance(gap);
            if let Some(mut trace) = self.trace.take() {
                trace.push((self.in_user(&from.beta), distance));
                self.trace = Some(trace);
            }

            if rigour != Rigour::Strict
                && self.is_quadratic()
                && deviance > 1e-6 * self.rows_deviance
            {
                // The model is the loss itself, so the rows need not be read.
                let Step { beta, slopes: scores, remainder } = step;
                self.point =
                    Point { beta, scores, deviance, pearson: deviance, moments: from.moments };
                self.rows_are_current = false;
                *steps += 1;
                let met = self.distance(remainder) <= self.tolerance || rigour == Rigour::Rough;
                if met || *steps >= most_steps {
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
                    let solution = self.here(lambda, gap, Outcome::Converged);
                    return Ok(Solution { coefficients, deviance: deviance.max(0.0), ..solution });
                }
                if self.planner.is_stale() {
                    self.planner.forget();
                    continue;
                }
                self.search(&problem, step, 1)?;
                return Ok(self.here(lambda, gap, Outcome::Converged));
            }
            if self.trace.is_some() && self.settings.passes.is_some_and(|most| *steps >= most) {
                return Ok(self.here(lambda, gap, Outcome::OutOfPasses));
            }

            let was_stale = self.planner.is_stale();
            let fall = self.search(&problem, step, if was_stale { 2 } else { MOST_HALVINGS })?;
            *steps += 1;
            let futile = fall.is_none_or(|fall| fall <= 10.0 * ROUNDING * from.deviance);
            idle = if futile && gap >= 0.7 * best_gap { idle + 1 } else { 0 };
            best_gap = best_gap.min(gap);
            if idle == 4 || (fall.is_none() && !was_stale) || *steps >= most_steps {
                return Ok(self.here(lambda, gap, Outcome::Stalled));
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

    fn distance(&self, gap: f64) -> f64 {
        (2.0 * gap / self.dispersion()).sqrt()
    }

    fn here(&self, lambda: f64, gap: f64, outcome: Outcome) -> Solution {
        Solution {
            lambda,
            coefficients: self.in_user(&self.point.beta),
            deviance: self.point.deviance.max(0.0),
            gap,
            distance: self.distance(gap),
            outcome: if self.escape.is_some() { Outcome::Separated } else { outcome },
        }
    }

    pub fn pearson(&self) -> f64 {
        self.point.pearson
    }

    fn in_user(&self, beta: &[f64]) -> Coefficients {
        let (mut coefficients, mut shift) = (Vec::new(), 0.0);
        for ((&j, column), &value) in self.members.iter().zip(&self.columns).zip(beta) {
            if value != 0.0 || (j == 0 && self.settings.intercept) {
                coefficients.push((j, value * column.scale));
                shift += value * (column.scale * column.centre);
            }
        }
        // The intercept is the first member.
        if self.settings.intercept {
            coefficients[0].1 -= shift;
        }
        coefficients
    }

    fn subproblem<'p>(&self, at: &'p Point, lambda: f64) -> Subproblem<'p> {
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
        }
    }

    fn propose(&mut self, problem: &mut Subproblem, target: f64, rigour: Rigour) -> Result<Step> {
        let at = Implied {
            columns: &self.columns,
            weights: &self.row_curvatures,
            moments: &self.point.moments,
        };
        let effort = Effort {
            target,
            caution: if rigour == Rigour::Strict { 1e6 } else { 1e2 },
            provisional: rigour == Rigour::Rough || !self.is_quadratic(),
            most_products: usize::MAX,
        };
        self.planner.minimize(problem, &at, effort, self.workers)
    }

    /// Takes the step, or the longest of its halves that lowers the objective enough, and returns
    /// the fall. `None` means that there is none, and the point stays.
    fn search(&mut self, problem: &Subproblem, step: Step, tries: usize) -> Result<Option<f64>> {
        let (gain, mut beta) = (problem.gain(&step), step.beta);
        for halvings in 0..tries {
            let found = self.evaluate(beta, !self.is_quadratic())?;
            let fall =
                0.5 * (self.point.deviance - found.deviance) - problem.penalty_change(&found.beta);
            let wanted = 1e-3 * gain * 0.5_f64.powi(halvings as i32);
            if found.is_valid() && fall >= wanted - ROUNDING * self.point.deviance.abs() {
                let less = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
                let (moved, drop): (Vec<f64>, Vec<f64>) =
                    (less(&found.beta, problem.start), less(problem.scores, &found.scores));
                let (columns, weights) = (&self.columns, &self.row_curvatures);
                self.planner.observe(
                    moved,
                    &drop,
                    &Implied { columns, weights, moments: &found.moments },
                );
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
        let still_intercept =
            self.settings.intercept && matches!(moves[..], [by] if by.abs() < WANDERING);
        if !self.likelihood.loss.has_unit_scale() || self.escape.is_some() || still_intercept {
            return Ok(None);
        }
        let columns: Vec<_> = free.iter().map(|&k| self.columns[k]).collect();
        let changes = combination(&columns, &moves, self.row_scores.len(), self.workers)?;
        let mut rows = changes.iter().zip(self.likelihood.weights.iter());
        let far = rows.any(|(change, &weight)| weight > 0.0 && change.abs() >= WANDERING);
        Ok(far
            .then(|| free.iter().zip(moves).map(|(&k, by)| (self.members[k], by.abs())).collect()))
    }
}
