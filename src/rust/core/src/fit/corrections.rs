//! Full passes that take the estimate the rest of the way.
//!
//! Cheap corrections use the implicit pass's `A`. Once the estimate is close, one pass computes
//! the information. Newton's step follows, and a last pass checks that it moved no row's
//! curvature enough to matter.

use super::certificate::{DRIFT_LIMIT, Information};
use super::course::{Course, Move, Verdict};
use super::point::Point;
use super::start::Start;
use super::surface::{Factor, Surface};
use super::{Outcome, Settings};
use crate::loss::Shape;
use crate::objective::Sums;
use crate::{Result, Vector};

const MOST_PASSES: usize = 300;
const MOST_SHORTENINGS: usize = 30;
/// Residuals this small, in squares and against those of a constant, are rounding.
const EXACT_FIT: f64 = 1e-20;
const POLISHED: f64 = 1e-9;
/// A step that promises less than this share of Newton's gain.
const CREEPING: f64 = 0.01;
const MOST_CHEAP_CORRECTIONS: usize = 6;
/// The share of the error that the first cheap correction leaves, and that later ones do.
const CONTRACTIONS: [f64; 2] = [0.25, 0.13];

pub struct Corrector<'p, 'o, S: Surface> {
    pub point: &'p mut Point<'o, S>,
    settings: &'p Settings<'p>,
    unit_deviance: f64,
    small: bool,
    /// Passes that may yet move the estimate.
    moves_left: usize,
    /// The drift from the anchor to here, scaled up if the last step was shortened. A small one
    /// confirms that the information is constant enough for its bound to hold.
    drift: f64,
    /// Whether a step had to be shortened to stay in the link's domain, and none was whole since.
    met_edge: bool,
}

impl<'p, 'o, S: Surface> Corrector<'p, 'o, S> {
    pub fn new(point: &'p mut Point<'o, S>, settings: &'p Settings<'p>, start: &Start) -> Self {
        let small = point.is_small();
        let moves_left = settings.passes.map_or(usize::MAX, |passes| passes.saturating_sub(1));
        let drift = if point.surface.shape() == Shape::Quadratic { 0.0 } else { f64::INFINITY };
        let unit_deviance = start.unit_deviance;
        Self { point, settings, unit_deviance, small, moves_left, drift, met_edge: false }
    }

    pub fn may_correct_cheaply(&self) -> bool {
        !self.small && self.moves_left > 0 && self.point.rough.is_some()
    }

    /// Begins at a first estimate, or nearer to the start if that is better. Where `cheaply`, it
    /// corrects for as long as the rough metric serves.
    pub fn continue_from(&mut self, estimate: &Vector, start: &Start, cheaply: bool) -> Result<()> {
        for share in [1.0, 0.9, 0.5, 0.0] {
            let theta = start.theta.lerp(estimate, share);
            let totals = self.point.evaluate(&theta, !cheaply)?;
            // One noisy pass may end a little above a start that was already right.
            let allowance = 10.0 * (theta.len() + 1) as f64 * start.unit_deviance;
            if share == 0.0
                || (totals.is_valid() && totals.sums.deviance <= start.deviance + allowance)
            {
                self.point.adopt(theta, totals)?;
                break;
            }
        }
        self.point.record(1);
        self.correct_cheaply()
    }

    fn correct_cheaply(&mut self) -> Result<()> {
        let mut last_gain = f64::INFINITY;
        let mut corrections = 0;
        while self.point.information.is_none() {
            let step = self.point.step();
            let gain = step.dot(&self.point.score);
            corrections += 1;
            let last = corrections >= MOST_CHEAP_CORRECTIONS.min(self.moves_left)
                || gain > 0.25 * last_gain
                || CONTRACTIONS[usize::from(corrections > 1)] * self.point.guess_drift(&step)?
                    <= DRIFT_LIMIT;
            if self.attempt(&step, 1.0, last)?.is_err() {
                self.point.refresh()?;
            }
            last_gain = gain;
        }
        Ok(())
    }

    /// Newton's method, until the certificate holds or cannot. Gives the outcome and the distance.
    pub fn run(&mut self) -> Result<(Outcome, f64)> {
        let mut course = Course::new(self.unit_deviance);
        let mut last: Option<Move> = None;
        loop {
            let step = self.point.step();
            let gain = step.dot(&self.point.score);
            let confirmed = self.drift <= DRIFT_LIMIT;
            let distance = self.distance(&step, self.drift);
            let slowing = last.is_some_and(|last| gain > 0.25 * last.gain);
            if confirmed
                && distance <= self.settings.tolerance
                && (!self.small || distance <= POLISHED || slowing)
            {
                let ending = self.conclude(Outcome::Converged, &step)?;
                self.take_last_step(&step, gain);
                return Ok(ending);
            }
            if let Some(left) = self.distance_after(&step) {
                self.take_last_step(&step, gain);
                return Ok((Outcome::Converged, left));
            }
            let length = match last.map(|last| course.judge(last, gain, step.norm())) {
                None => 1.0,
                Some(Verdict::Proceed(length)) => length,
                Some(Verdict::AtEdge) if self.may_have_edge() => {
                    return self.conclude(Outcome::Boundary, &step);
                }
                // Without an edge, shrinking steps lead to a maximum, however flat.
                Some(Verdict::AtEdge) => 1.0,
                Some(Verdict::Escaping) => return self.conclude(self.escape_along(&step), &step),
                Some(Verdict::Idle) => return self.conclude(self.stuck(&step, &course), &step),
            };
            if self.moves_left == 0 {
                return self.conclude(Outcome::OutOfPasses, &step);
            }
            let with_information = self.needs_information(&step, slowing)?;
            last = self.advance(&step, length, with_information)?;
            if last.is_none() || self.point.workers.passes() >= MOST_PASSES {
                let step = self.point.step();
                return self.conclude(self.stuck(&step, &course), &step);
            }
        }
    }

    /// The distance that Newton's step from the anchor would leave, if the rows' lengths prove it
    /// within the tolerance. The score there is the step times the change in the information.
    fn distance_after(&self, step: &Vector) -> Option<f64> {
        let Point { surface, information, theta, sums, .. } = &*self.point;
        let drift = sums.reach? * step.norm();
        let left = self.distance(step, drift) * drift.exp_m1();
        let applies = surface.shape() == Shape::SelfConcordant
            && information.as_ref()?.anchor == *theta
            && self.takes_last_step();
        (applies && drift <= 0.5 * DRIFT_LIMIT && left <= self.settings.tolerance).then_some(left)
    }

    fn takes_last_step(&self) -> bool {
        self.moves_left > 0 && !self.small && self.point.surface.vanished().is_empty()
    }

    /// Inside the certified region Newton's step can only help, so it needs no pass to check it.
    fn take_last_step(&mut self, step: &Vector, gain: f64) {
        if self.takes_last_step() {
            self.point.theta += step;
            self.point.sums.deviance -= gain;
            let estimate = self.point.surface.in_user(&self.point.theta);
            self.point.trace.revise(estimate);
        }
    }

    /// Why no step brings any more gain.
    fn stuck(&self, step: &Vector, course: &Course) -> Outcome {
        // A change of working columns can round a mean that was at the edge to one beyond it.
        if self.met_edge || (self.point.sums.deviance.is_nan() && self.may_have_edge()) {
            Outcome::Boundary
        } else if course.could_be_escaping(step.dot(&self.point.score)) {
            self.escape_along(step)
        } else {
            Outcome::Stalled
        }
    }

    fn may_have_edge(&self) -> bool {
        !self.point.surface.has_unit_scale()
    }

    fn escape_along(&self, step: &Vector) -> Outcome {
        Outcome::Separated(self.point.shares(&self.point.surface.in_user(step)))
    }

    /// Whether the pass after `step` should compute the information again.
    fn needs_information(&self, step: &Vector, slowing: bool) -> Result<bool> {
        if self.point.surface.shape() == Shape::Quadratic {
            return Ok(false);
        }
        let is_anchor =
            self.point.information.as_ref().is_some_and(|i| i.anchor == self.point.theta);
        let so_far = if is_anchor { 0.0 } else { self.drift };
        if self.small {
            // A step this short leaves every printed digit of the standard errors as it is.
            return Ok(slowing || self.distance(step, 0.0) + so_far > 1e-5);
        }
        Ok(slowing || so_far + self.point.guess_drift(step)? > DRIFT_LIMIT)
    }

    /// Takes as much of `step` as lowers the deviance, starting from `length`.
    fn advance(
        &mut self,
        step: &Vector,
        mut length: f64,
        with_information: bool,
    ) -> Result<Option<Move>> {
        let mut step = step.clone();
        let mut met_edge = false;
        let mut held_back = false;
        for shortenings in 0..MOST_SHORTENINGS {
            let rise = match self.attempt(&step, length, with_information || shortenings > 0)? {
                Ok(taken) => {
                    self.met_edge &= met_edge || length < 1.0;
                    // A step that was held back, or is lost in rounding, says nothing of the
                    // curvature along the whole one.
                    self.drift =
                        if held_back || length < 1e-6 { f64::INFINITY } else { self.drift };
                    return Ok(Some(taken));
                }
                Err(rise) => rise,
            };
            met_edge |= rise.is_nan() && length <= 1.0 && self.may_have_edge();
            self.met_edge |= met_edge;
            let restrained = self.point.restrained(&step);
            match (shortenings == 0).then(|| self.scoring_step(&step)).flatten() {
                _ if length > 1.0 => length = 1.0,
                _ if shortenings == 0 && restrained != step => {
                    (step, held_back) = (restrained, true)
                }
                Some(scoring) => step = scoring,
                _ => {
                    let promised = 2.0 * length * step.dot(&self.point.score);
                    let parabola = 0.5 * promised / (promised + rise);
                    length *= if rise.is_nan() { 0.4 } else { parabola.clamp(0.1, 0.5) };
                }
            }
        }
        Ok(None)
    }

    /// The step to try where Newton's has overshot. The expected information grows towards an edge,
    /// so its step bends away from it. Without an edge, a much shorter one would only creep.
    fn scoring_step(&self, newton: &Vector) -> Option<Vector> {
        let Point { information, surface, score, .. } = &*self.point;
        let differs = |i: &&Information<_>| i.definite && i.observed.is_some();
        let information = information.as_ref().filter(differs)?;
        let step = surface.shape().has_observed().then(|| information.expected.solve(score))?;
        (self.may_have_edge() || step.dot(score) >= CREEPING * newton.dot(score)).then_some(step)
    }

    /// One pass at `theta + length * step`, which becomes the estimate unless it is worse. Then
    /// the error is the rise in the deviance, or NaN outside the link's domain.
    fn attempt(
        &mut self,
        step: &Vector,
        length: f64,
        with_information: bool,
    ) -> Result<std::result::Result<Move, f64>> {
        let theta = &self.point.theta + step * length;
        let informed_by = self.point.workers.passes();
        let totals = self.point.evaluate(&theta, with_information)?;
        let Sums { deviance, drift, .. } = totals.sums;
        let (gain, before) = (step.dot(&self.point.score), self.point.sums.deviance);
        if !totals.is_valid() {
            return Ok(Err(if deviance == f64::INFINITY { deviance } else { f64::NAN }));
        }
        // Close to the optimum the deviance drowns in rounding, but the slope still tells.
        let per_row = (before / self.point.surface.rows() as f64).max(1e-8 * self.unit_deviance);
        let close = length <= 1.0 && length * gain <= 0.5 * per_row;
        let accepted = deviance <= before + 1e-13 * before.abs()
            || (close && step.dot(&totals.score) >= -0.9 * gain)
            || self.decrement(step) == Some(0.0);
        if !accepted {
            return Ok(Err(deviance - before));
        }
        if self.point.information.is_some() {
            self.drift = drift / length.min(1.0);
        }
        self.point.adopt(theta, totals)?;
        self.moves_left = self.moves_left.saturating_sub(1);
        self.point.record(informed_by);
        Ok(Ok(Move {
            gain,
            size: step.norm(),
            length,
            drift,
            fall: (before - deviance) / before.abs(),
        }))
    }

    fn decrement(&self, step: &Vector) -> Option<f64> {
        let Point { theta, score, surface, information, .. } = &*self.point;
        information.as_ref().map(|i| i.decrement(theta, score, step, surface.has_unit_scale()))
    }

    fn distance(&self, step: &Vector, drift: f64) -> f64 {
        let least = EXACT_FIT * self.unit_deviance;
        let dispersion = self.point.dispersion(self.settings, least);
        let known = self.point.information.as_ref().zip(self.decrement(step));
        known.map_or(f64::INFINITY, |(i, decrement)| i.distance(decrement, dispersion, drift))
    }

    /// The outcome and the distance to report, when the fit ends for this `reason`.
    fn conclude(&mut self, reason: Outcome, step: &Vector) -> Result<(Outcome, f64)> {
        let vanished = self.point.surface.vanished().iter().map(|direction| {
            let shares = self.point.shares(direction);
            &shares / shares.max()
        });
        let escaping = match &reason {
            Outcome::Separated(shares) => Some(shares / shares.max()),
            _ => None,
        };
        if let Some(shares) = vanished.chain(escaping).reduce(|a, b| a.sup(&b)) {
            let outcome =
                if reason == Outcome::Boundary { reason } else { Outcome::Separated(shares) };
            return Ok((outcome, f64::INFINITY));
        }
        let distance = match reason {
            Outcome::Boundary => f64::INFINITY,
            _ if self.drift <= DRIFT_LIMIT => self.distance(step, self.drift),
            _ => self.unconfirmed_distance()?,
        };
        Ok((
            if distance <= self.settings.tolerance { Outcome::Converged } else { reason },
            distance,
        ))
    }

    /// The distance where no step has confirmed the information: it rests on the step not taken.
    fn unconfirmed_distance(&mut self) -> Result<f64> {
        if self.point.information.as_ref().is_none_or(|i| i.anchor != self.point.theta) {
            self.point.refresh()?;
        }
        let step = self.point.step();
        let tolerance = self.settings.tolerance;
        let guess = self.distance(&step, 0.5 * self.point.guess_drift(&step)?);
        if guess > tolerance {
            return Ok(guess);
        }
        let drift = self.point.drift_of(&step)?;
        // Under separation the decrement is small too, but the predictor keeps moving.
        Ok(if drift <= 0.1 { self.distance(&step, drift) } else { f64::INFINITY })
    }
}
