//! The state of one fit: its working set, its coefficients, and the sums over rows there.

mod descent;
mod membership;
mod prediction;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Settings;
use super::likelihood::{Likelihood, RowCurvature};
use super::planner::Planner;
use super::screen::Screen;
use super::standard::Standard;
use super::working_set::WorkingSet;
use crate::loss::Shape;
use crate::{Result, Workers};

/// The user's coefficients that are not zero, each with its column.
pub type Coefficients = Vec<(usize, f64)>;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Outcome {
    Converged,
    OutOfPasses,
    Stalled,
    /// Stalled where steps leave the range of the means.
    Boundary,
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
    /// Drops all but the `kept` members. The point may date from before the last ones joined.
    fn keep(&mut self, kept: &[usize]) {
        let kept = &kept[..kept.partition_point(|&k| k < self.beta.len())];
        self.beta = kept.iter().map(|&k| self.beta[k]).collect();
        self.scores = kept.iter().map(|&k| self.scores[k]).collect();
        self.moments = kept.iter().map(|&k| self.moments[k]).collect();
    }

    fn is_valid(&self) -> bool {
        let moments: f64 = self.moments.as_flattened().iter().sum();
        (self.deviance + moments + self.scores.iter().sum::<f64>()).is_finite()
    }
}

/// Runs of rows, cut into slabs that threads can fill side by side.
struct Slabs<'v> {
    parts: Vec<Mutex<&'v mut [f64]>>,
    height: usize,
    count: usize,
}

impl<'v> Slabs<'v> {
    fn new(values: &'v mut [f64], rows: usize, height: usize) -> Self {
        let parts = values.chunks_mut(rows).flat_map(|run| run.chunks_mut(height));
        Self { parts: parts.map(Mutex::new).collect(), height, count: rows.div_ceil(height) }
    }

    fn fill(&self, slab: &Range<usize>, values: &[f64]) {
        let parts = self.parts.iter().skip(slab.start / self.height).step_by(self.count);
        for (part, values) in parts.zip(values.chunks(slab.len())) {
            part.lock().unwrap_or_else(PoisonError::into_inner).copy_from_slice(values);
        }
    }
}

pub struct Solver<'s> {
    pub standard: Standard<'s>,
    likelihood: &'s Likelihood<'s>,
    settings: &'s Settings<'s>,
    workers: &'s Workers<'s>,
    pub tolerance: f64,
    members: Vec<usize>,
    set: WorkingSet<'s>,
    pub outsiders: Vec<usize>,
    point: Point,
    /// Each row's score and curvature, and the deviance when they were computed.
    row_scores: Vec<f64>,
    row_curvature: RowCurvature,
    rows_deviance: f64,
    rows_are_current: bool,
    /// Whether the last step had to be shortened to keep every mean valid.
    met_edge: bool,
    pub used_rows: usize,
    null_dispersion: f64,
    planner: Planner,
    /// The last few solutions, newest first, each with the log of its lambda.
    history: Vec<(f64, Point)>,
    /// For the next step of a linear model, which needs no read of the rows to try it.
    guess: Option<Vec<f64>>,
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
        let [classes, rows] = likelihood.size();
        Self {
            likelihood,
            settings,
            workers,
            tolerance: settings.tolerance,
            members: Vec::new(),
            set: WorkingSet::new(&standard.columns[..standard.columns.len() / classes], likelihood),
            outsiders: standard.usable.clone(),
            point: Point::default(),
            row_scores: vec![0.0; classes * rows],
            row_curvature: RowCurvature::zeros([classes, rows]),
            rows_deviance: 0.0,
            rows_are_current: true,
            met_edge: false,
            used_rows: likelihood.weights.iter().filter(|&&weight| weight > 0.0).count(),
            null_dispersion: 0.0,
            planner: Planner::new(likelihood.loss.shape() == Shape::Quadratic),
            history: Vec::new(),
            guess: None,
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
            if self.settings.intercept {
                given[j - j % self.standard.width] += value * self.standard.columns[j].centre;
            }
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
    /// weights or a near-perfect fit do not loosen the tolerance. The second guard would cost a path's
    /// conjugate gradients half their time again, and the tolerance does not need it.
    fn dispersion(&self) -> f64 {
        let fixed = self.settings.dispersion;
        let least = self.null_dispersion
            * match fixed {
                Some(_) if self.planner.was_rounded => 1.0,
                Some(_) => 1e-6,
                None => 1e-14,
            };
        let mean_square = self.point.pearson / self.used_rows as f64;
        mean_square.max(least).min(fixed.unwrap_or(f64::INFINITY)).max(f64::MIN_POSITIVE)
    }

    fn evaluate(&mut self, beta: Vec<f64>, with_moments: bool) -> Result<Point> {
        let (height, likelihood) = (self.set.height(), self.likelihood);
        let RowCurvature { weights, coupling, shares, .. } = &mut self.row_curvature;
        let coupling = Mutex::new(coupling);
        let kept = [&mut self.row_scores, weights, shares]
            .map(|values| Slabs::new(values, likelihood.weights.len(), height));
        let all: Vec<usize> = (0..beta.len()).collect();
        let found = self.set.round_trip(
            &all,
            &beta,
            with_moments,
            |slab, values, curvatures| {
                let derived = likelihood.differentiate(slab.clone(), values, curvatures)?;
                **coupling.lock().unwrap_or_else(PoisonError::into_inner) = derived.coupling;
                for (kept, values) in kept.iter().zip([&*values, curvatures, &derived.shares]) {
                    kept.fill(&slab, values);
                }
                Ok(derived.sums)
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

    /// The intercepts come first.
    fn in_user(&self, beta: &[f64]) -> Coefficients {
        let intercepts = if self.settings.intercept { self.likelihood.classes } else { 0 };
        let mut coefficients: Vec<_> =
            (0..intercepts).map(|k| (k * self.standard.width, 0.0)).collect();
        let mut shifts = vec![0.0; self.likelihood.classes];
        for ((&j, column), &value) in self.members.iter().zip(self.set.columns()).zip(beta) {
            if self.settings.intercept && column.feature == 0 {
                coefficients[column.class as usize].1 = value * column.scale;
            } else if value != 0.0 {
                coefficients.push((j, value * column.scale));
                shifts[column.class as usize] += value * (column.scale * column.centre);
            }
        }
        coefficients[..intercepts].iter_mut().zip(shifts).for_each(|(own, shift)| own.1 -= shift);
        coefficients
    }
}
