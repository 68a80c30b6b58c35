//! The current estimate of a fit, with all that the last pass found there.

use super::certificate::Information;
use super::restraint::stiffening;
use super::secant::Secant;
use super::surface::{Estimate, Factor, Surface};
use super::{Settings, Trace};
use crate::kernels::vector::dot;
use crate::objective::{Sums, Totals};
use crate::{Result, Vector, Workers};

/// With passes this cheap, in cycles, a fit goes on to the last digits.
const SMALL_WORK: usize = 2_000_000;
/// One count at a vanishing mean can take Pearson's statistic beyond this multiple of the deviance,
/// and any estimate would then be within a standard error.
const MOST_PEARSON: f64 = 1e6;

pub struct Point<'o, S: Surface> {
    pub surface: S,
    pub workers: &'o Workers<'o>,
    pub theta: Vector,
    pub score: Vector,
    pub sums: Sums,
    pub information: Option<Information<S::Factor>>,
    pub trace: Trace,
    /// Serves until the exact information is known.
    pub rough: Option<Secant>,
}

impl<'o, S: Surface> Point<'o, S> {
    /// A point that has yet to `adopt` any totals.
    pub fn new(surface: S, workers: &'o Workers<'o>) -> Self {
        let zeros = Vector::zeros(surface.spreads().len());
        Self {
            surface,
            workers,
            theta: zeros.clone(),
            score: zeros,
            sums: Sums::default(),
            information: None,
            trace: Trace::default(),
            rough: None,
        }
    }

    pub fn is_small(&self) -> bool {
        self.surface.work() <= SMALL_WORK
    }

    /// An estimated one is at `least` so much.
    pub fn dispersion(&self, settings: &Settings, least: f64) -> f64 {
        let freedom = settings.used_rows.saturating_sub(self.surface.rank());
        let squares = self.sums.pearson.min(MOST_PEARSON * self.sums.deviance.abs());
        let estimated = if freedom > 0 { squares / freedom as f64 } else { 0.0 };
        settings.dispersion.unwrap_or(estimated.max(least))
    }

    /// A full pass at `theta`, with the drift from the anchor if there is one.
    pub fn evaluate(&self, theta: &Vector, with_information: bool) -> Result<Totals<S::Gram>> {
        let anchor = self.information.as_ref().map(|information| &information.anchor);
        self.workers.begin_pass();
        self.surface.pass(theta, anchor, with_information, self.workers)
    }

    /// Moves to `theta`, where a pass found `totals`.
    pub fn adopt(&mut self, theta: Vector, mut totals: Totals<S::Gram>) -> Result<()> {
        if let Some(rough) = self.rough.as_mut().filter(|_| self.sums.mass > 0.0) {
            rough.observe(&theta - &self.theta, &self.score - &totals.score);
        }
        self.theta = theta;
        while let Some(expected) = totals.expected.take() {
            (self.information, self.rough) = (None, None);
            let estimate = Estimate { theta: &mut self.theta, trace: &mut self.trace };
            let observed = totals.observed.take();
            self.information =
                self.surface.factorize(expected, observed, totals.sums, estimate, self.workers)?;
            if self.information.is_none() {
                totals = self.evaluate(&self.theta, true)?;
            }
        }
        (self.score, self.sums) = (totals.score, totals.sums);
        Ok(())
    }

    /// Starts at `theta` with no implicit pass.
    pub fn begin_at(&mut self, theta: Vector) -> Result<()> {
        self.theta = theta;
        self.record(0);
        self.record(1);
        self.refresh()
    }

    /// Adds the estimate to the path, as what so many passes have led to.
    pub fn record(&mut self, passes: usize) {
        self.trace.record(passes * self.surface.rows(), self.surface.in_user(&self.theta));
    }

    /// Computes the information where the estimate stands.
    pub fn refresh(&mut self) -> Result<()> {
        let totals = self.evaluate(&self.theta, true)?;
        self.adopt(self.theta.clone(), totals)
    }

    /// The step that the best metric at hand proposes.
    pub fn step(&self) -> Vector {
        match (&self.information, &self.rough) {
            (Some(information), _) => information.newton_step(&self.score),
            (None, Some(rough)) => rough.step(&self.score, self.sums.mass),
            (None, None) => Vector::zeros(self.theta.len()),
        }
    }

    /// `step` without its overshoot in single columns, if it still leads uphill.
    pub fn restrained(&self, step: &Vector) -> Vector {
        let restrain = |information: &Information<S::Factor>| {
            let diagonal = information.expected.diagonal();
            step.component_div(&stiffening(self.surface.magnitudes(), &self.score, diagonal))
        };
        let information = self.information.as_ref().filter(|_| self.surface.has_unit_scale());
        let restrained = information.map(restrain);
        restrained.filter(|step| step.dot(&self.score) > 0.0).unwrap_or_else(|| step.clone())
    }

    pub fn guess_drift(&self, step: &Vector) -> Result<f64> {
        self.surface.guess_drift(&self.theta, step, self.workers)
    }

    /// How far `step` would move the curvatures, by a pass.
    pub fn drift_of(&self, step: &Vector) -> Result<f64> {
        self.workers.begin_pass();
        let there = &self.theta + step;
        Ok(self.surface.pass(&there, Some(&self.theta), false, self.workers)?.valid_drift())
    }

    /// Each user column's share in a change of user coefficients: the change times its spread. An
    /// intercept gets none for making up for another column's origin.
    pub fn shares(&self, change: &Vector) -> Vector {
        let (mut centred, centres) = (change.clone(), self.surface.centres());
        if !centres.is_empty() {
            for predictor in centred.as_mut_slice().chunks_mut(centres.len()) {
                predictor[0] += dot(centres, predictor);
            }
        }
        centred.abs().component_mul(self.surface.spreads())
    }
}
