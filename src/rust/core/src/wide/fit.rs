//! A wide design as a surface for the Newton driver, and the fit that comes of it.

use std::cell::{Cell, RefCell};

use super::analysis::{Analysis, First, analyse, dense_columns};
use super::infinite::Infinite;
use super::layout::Layout;
use super::solver::{EXPLORING_TOLERANCE, Solver, random_targets};
use super::start::Origin;
use super::system::System;
use super::variance::Inverse;
use crate::fit::certificate::Information;
use crate::fit::corrections::Corrector;
use crate::fit::point::Point;
use crate::fit::regression::UNSEEN_DEVIANCE;
use crate::fit::start::{Baseline, Start};
use crate::fit::surface::{Estimate, Factor, Surface};
use crate::fit::{Fit, Outcome, Settings};
use crate::loss::{Link, Shape};
use crate::objective::{Objective, SAMPLE_MARGIN, Sums, Totals};
use crate::{Error, Matrix, Result, Vector, Workers};

/// Newton's step may miss by this share. Its length, on which the certificate rests, then misses
/// by the square of that.
const STEP_TOLERANCE: f64 = 0.01;
/// For least squares, the first step can be the last.
const LINEAR_TOLERANCE: f64 = 1e-6;
/// The share of the dispersion by which the coefficients as returned may miss the deviance.
const MOST_LOST: f64 = 0.01;

pub struct WideFit {
    /// Its `covariance` is that of the `covered` columns, and it has no `root`. One random
    /// combination stands for its `aliases`.
    pub fit: Fit,
    pub covered: Vec<usize>,
    /// For each column, the sign of its infinite effect, or 0.
    pub infinite: Vec<i8>,
    /// A random combination of the columns that only rows of infinite cells could determine.
    pub open_direction: Vector,
}

/// What went wrong in solves, which the driver expects to succeed.
#[derive(Default)]
struct Mishaps {
    error: RefCell<Option<Error>>,
    /// Whether the latest solve fell short.
    inexact: Cell<bool>,
}

impl Mishaps {
    fn check(&self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn note<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error.replace(Some(error))).ok()
    }
}

struct WideSurface<'s> {
    analysis: &'s Analysis<'s>,
    spreads: Vector,
    centres: Vec<f64>,
    magnitudes: Vector,
    mishaps: &'s Mishaps,
    workers: &'s Workers<'s>,
}

struct WideFactor<'s> {
    system: System<'s>,
    solver: Solver,
    mishaps: &'s Mishaps,
    workers: &'s Workers<'s>,
}

impl WideFactor<'_> {
    fn solve_within(&self, score: &Vector, tolerance: f64) -> Vector {
        let solve = || {
            self.solver.solve(
                &self.system,
                score.as_slice().as_chunks::<1>().0,
                tolerance,
                self.workers,
            )
        };
        let stopped = self.mishaps.error.borrow().is_some();
        let solution = if stopped { None } else { self.mishaps.note(solve()) };
        self.mishaps.inexact.set(!solution.as_ref().is_some_and(|solution| solution.converged));
        solution.map_or_else(|| score * 0.0, |solution| solution.values.into_flattened().into())
    }
}

impl Factor for WideFactor<'_> {
    fn solve(&self, score: &Vector) -> Vector {
        self.solve_within(score, STEP_TOLERANCE)
    }

    fn diagonal(&self) -> &[f64] {
        &self.system.diagonal
    }

    fn square(&self, step: &Vector) -> f64 {
        self.mishaps.note(self.system.square(step.as_slice(), self.workers)).unwrap_or(f64::NAN)
    }
}

impl<'s> WideSurface<'s> {
    fn factor(&self, system: System<'s>) -> Result<WideFactor<'s>> {
        let solver = self.analysis.redundancy.solver(&system, self.workers)?;
        Ok(WideFactor { system, solver, mishaps: self.mishaps, workers: self.workers })
    }
}

impl<'s> Surface for WideSurface<'s> {
    type Gram = System<'s>;
    type Factor = WideFactor<'s>;

    fn rows(&self) -> usize {
        self.analysis.whole.rows()
    }

    fn shape(&self) -> Shape {
        self.analysis.whole.loss.shape()
    }

    fn has_unit_scale(&self) -> bool {
        self.analysis.whole.loss.has_unit_scale()
    }

    fn work(&self) -> usize {
        4 * self.rows() * self.analysis.whole.row_cost(None)
    }

    fn pass(
        &self,
        theta: &Vector,
        anchor: Option<&Vector>,
        with_information: bool,
        workers: &Workers,
    ) -> Result<Totals<System<'s>>> {
        self.mishaps.check()?;
        let blocks = self.analysis.whole.all_blocks();
        self.analysis.reader.totals(&blocks, theta, anchor, with_information, workers)
    }

    fn factorize(
        &mut self,
        expected: System<'s>,
        observed: Option<System<'s>>,
        sums: Sums,
        estimate: Estimate,
        workers: &Workers,
    ) -> Result<Option<Information<WideFactor<'s>>>> {
        let expected = self.factor(expected)?;
        let mut definite = expected.solver.is_definite(&expected.system);
        let mut observed = observed.map(|system| self.factor(system)).transpose()?;
        if let Some(WideFactor { system, solver, .. }) = &observed {
            let positive = || system.weights.iter().all(|&weight| weight >= 0.0);
            let usable = solver.is_definite(system)
                && (positive()
                    || solver
                        .solve_reduced(
                            system,
                            &random_targets(system),
                            EXPLORING_TOLERANCE,
                            workers,
                        )?
                        .converged);
            definite &= usable && system.is_convex;
            observed = observed.filter(|_| usable);
        }
        Ok(Some(Information { anchor: estimate.theta.clone(), expected, observed, definite, sums }))
    }

    fn guess_drift(&self, theta: &Vector, step: &Vector, workers: &Workers) -> Result<f64> {
        let design = self.analysis.design();
        let sample = design.sample(8, 256);
        let sampled =
            self.analysis.reader.totals(&sample, &(theta + step), Some(theta), false, workers)?;
        let effects = step.component_mul(&self.magnitudes);
        let in_cells =
            if self.has_unit_scale() { effects.rows(0, design.cell_slots()).amax() } else { 0.0 };
        Ok((SAMPLE_MARGIN * sampled.valid_drift()).max(in_cells))
    }

    fn magnitudes(&self) -> Vector {
        self.magnitudes.clone()
    }

    fn in_user(&self, theta: &Vector) -> Vector {
        self.analysis.in_user(theta)
    }

    fn spreads(&self) -> &Vector {
        &self.spreads
    }

    fn centres(&self) -> &[f64] {
        &self.centres
    }

    fn rank(&self) -> usize {
        self.analysis.aliases.rank()
    }

    fn vanished(&self) -> &[Vector] {
        &[]
    }
}

/// `None` where the redundant columns cannot be told.
pub fn fit_wide(
    objective: Objective,
    settings: &Settings,
    workers: &Workers,
) -> Result<Option<WideFit>> {
    let null_deviance = Baseline::fit(&objective, settings, workers)?.deviance;
    workers.count_from(0);
    let origin = settings.start.map_or(Origin::Typical(settings), Origin::Given);
    analyse(objective, origin, workers, |analysis, first| {
        correct(analysis, first, null_deviance, settings, workers)
    })
}

fn correct<'s>(
    analysis: &Analysis<'s>,
    (theta, totals): First<'s>,
    null_deviance: f64,
    settings: &Settings,
    workers: &Workers,
) -> Result<WideFit> {
    let (design, layout, mishaps) =
        (analysis.design(), analysis.reader.layout, &Mishaps::default());
    let (spreads, magnitudes) = (design.spreads(), design.slot_magnitudes().into());
    let centres = design.centres();
    let surface = WideSurface { analysis, spreads, centres, magnitudes, mishaps, workers };
    let mut point = Point::new(surface, workers);
    let Sums { deviance, mass, .. } = totals.sums;
    let robust = settings.dispersion.filter(|_| point.surface.shape() == Shape::Kinked);
    let uninformed = if null_deviance.is_finite() { null_deviance } else { deviance };
    let unit_deviance = robust.unwrap_or(uninformed / point.surface.rows() as f64);
    let start = Start { theta: theta.clone(), deviance, mass, unit_deviance };
    point.adopt(theta, totals)?;
    point.record(0);
    if let Some(information) = point.information.as_ref().filter(|_| analysis.whole.is_linear()) {
        let theta =
            &point.theta + information.expected.solve_within(&point.score, LINEAR_TOLERANCE);
        let totals = point.evaluate(&theta, false)?;
        point.adopt(theta, totals)?;
    }
    point.record(workers.passes());
    let (mut outcome, mut distance) = Corrector::new(&mut point, settings, &start).run()?;
    mishaps.check()?;
    if mishaps.inexact.get() {
        distance = f64::INFINITY;
        outcome = if outcome == Outcome::Converged { Outcome::Stalled } else { outcome };
    }

    let aliased: Vec<_> = (0..design.columns()).map(|j| analysis.aliases.is_redundant(j)).collect();
    if outcome == Outcome::Converged
        && let Some(flaw) = flaw_as_returned(&point, aliased.contains(&true), settings, &start)?
    {
        (outcome, distance) = (flaw, f64::INFINITY);
    }

    let Point { mut theta, mut trace, sums, information, .. } = point;
    let WideFactor { system, solver, .. } = &information.ok_or(Error::NotFinite)?.expected;
    let covered: Vec<_> = dense_columns(design, layout).into_iter().map(|pair| pair.0).collect();
    let covariance = Inverse { analysis, system, solver }.covariance(&covered, workers)?;
    analysis.infinite.push(analysis.whole, &mut theta, workers)?;
    let coefficients = analysis.in_user(&theta);
    trace.revise(coefficients.clone());
    let alias = aliased.contains(&true).then(|| analysis.alias());
    let fit = Fit {
        aliases: Matrix::from_iterator(
            aliased.len(),
            alias.iter().len(),
            alias.iter().flatten().copied(),
        ),
        coefficients,
        aliased,
        refined: Vec::new(),
        covariance,
        root: Matrix::zeros(0, 0),
        deviance: sums.deviance,
        pearson: sums.pearson,
        null_deviance,
        distance,
        passes: workers.passes(),
        outcome,
        trace,
    };
    let infinite = signs(analysis.infinite, layout, design.columns());
    Ok(WideFit { fit, covered, infinite, open_direction: analysis.open_direction() })
}

/// A column may only seem redundant beside far heavier rows, and dropping it then moves the fit. Or
/// a mean may be so near an edge that rounding the coefficients takes it beyond.
fn flaw_as_returned(
    point: &Point<WideSurface>,
    has_dropped: bool,
    settings: &Settings,
    start: &Start,
) -> Result<Option<Outcome>> {
    let Analysis { whole, .. } = point.surface.analysis;
    // Just past the edge of the square root, the means are as good as before it.
    let has_edge = !(whole.loss.has_unit_scale() || whole.is_linear())
        && whole.loss.as_glm().is_some_and(|glm| glm.link() != Link::Sqrt);
    if !has_dropped && !has_edge {
        return Ok(None);
    }
    let user = point.surface.in_user(&point.theta);
    let returned = whole.design.in_slots(&whole.design.in_working(user.as_slice()));
    let change = point.evaluate(&returned, false)?.sums.deviance - point.sums.deviance;
    let dispersion = point.dispersion(settings, UNSEEN_DEVIANCE * start.unit_deviance);
    Ok(if change.is_nan() {
        has_edge.then_some(Outcome::Boundary)
    } else {
        (change.abs() > MOST_LOST * dispersion + 1e-9 * point.sums.deviance)
            .then_some(Outcome::Rounded)
    })
}

fn signs(infinite: &Infinite, layout: &Layout, columns: usize) -> Vec<i8> {
    layout.unknowns[..columns].iter().map(|&slot| infinite.sign(slot)).collect()
}

/// For each column, the sign of its infinite effect, or 0. Then the same for the factors' baselines,
/// each in the place of its factor's first column.
pub fn infinite_cells(mut objective: Objective, workers: &Workers) -> Result<[Vec<i8>; 2]> {
    objective.design.expand_contrasts();
    let layout = Layout::new(&objective.design, true);
    let infinite = Infinite::find(&objective, |slot| layout.unknown_of[slot].is_some(), workers)?;
    let columns = objective.design.columns();
    let mut baselines = vec![0; columns];
    for &slot in &layout.unknowns[columns..] {
        baselines[layout.unknown_of[slot + 1].unwrap_or(0) as usize] = infinite.sign(slot);
    }
    Ok([signs(&infinite, &layout, columns), baselines])
}
