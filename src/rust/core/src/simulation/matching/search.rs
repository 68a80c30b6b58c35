//! From a distant start to within a standard error or so of the root. SGD's steps are measured in
//! standard errors, and a start may be millions of them away, so these are damped Newton steps.

use super::{Matching, slope};
use crate::Vector;
use crate::fit::Trace;
use crate::simulation::descent::{Effort, Process, Survey, record};
use crate::simulation::{Failure, Outcome};

const MOST_ROUNDS: usize = 200;
const MOST_ESCAPES: usize = 6;
/// The first length tried along a Newton step, in standard errors, and the factor between lengths.
const FIRST_LENGTH: f64 = 2.0;
const GROWTH: f64 = 4.0;
const SHORTEST_LENGTH: f64 = 1e-3;

impl Matching<'_> {
    pub(super) fn search(
        &mut self,
        mut theta: Vector,
        trace: &mut Trace,
    ) -> Outcome<(Vector, Survey)> {
        let (mut escapes, mut distance) = (0, f64::NAN);
        for _ in 0..MOST_ROUNDS {
            record(trace, self.calls, &theta);
            theta = match self.survey(&theta, Effort::Pilot) {
                Ok(survey) => {
                    let step = survey.newton_step(&self.observed);
                    distance = step.norm();
                    if distance < 3.0 + (theta.len() as f64).sqrt()
                        && survey.is_within(&self.observed, 1.0)
                    {
                        return Ok((theta, survey));
                    }
                    self.advance(&theta, &survey, &step)?
                }
                Err(flat @ (Failure::Constant(_) | Failure::Unidentified(_))) => {
                    escapes += 1;
                    let found = if escapes <= MOST_ESCAPES { self.escape(&theta)? } else { None };
                    found.ok_or(flat)?
                }
                Err(failure) => return Err(failure),
            };
        }
        Err(Failure::Unmatched { distance })
    }

    /// Goes along the Newton `step`, from short lengths to long, so that the simulator is never
    /// called far beyond a point that was good.
    fn advance(&mut self, theta: &Vector, survey: &Survey, step: &Vector) -> Outcome<Vector> {
        let distance = step.norm();
        let direction = &survey.root * step / distance;
        let longest = distance.min(length_keeping_signs(theta, survey, &direction));
        let (projection, count) = (survey.projection(), 16 + 4 * theta.len());
        let noise = 3.0 / (count as f64).sqrt();
        let mut best: Option<(Vector, f64)> = None;
        let (mut length, mut shrinking) = (FIRST_LENGTH.min(longest), false);
        while length >= SHORTEST_LENGTH.min(longest) {
            let trial = theta + length * &direction;
            let left = self
                .mean(&trial, count)?
                .map(|mean| (&projection * (&self.observed - mean)).norm());
            let bar = best.as_ref().map_or(distance + noise, |best| best.1);
            // A move of under a standard error may gain less than the noise, and is trusted.
            match left.filter(|&left| left <= bar || length <= 0.5 && left.is_finite()) {
                Some(_) if shrinking || length == longest => return Ok(trial),
                Some(left) => {
                    best = Some((trial, left));
                    length = (GROWTH * length).min(longest);
                }
                None if best.is_some() => break,
                None => (length, shrinking) = (length / GROWTH, true),
            }
        }
        best.map(|best| best.0).ok_or_else(|| self.refusal())
    }

    fn mean(&mut self, theta: &Vector, count: usize) -> Outcome<Option<Vector>> {
        let (mut draw, mut excess) = (self.observed.clone(), Vector::zeros(self.observed.len()));
        for _ in 0..count {
            if !self.draw(theta, draw.as_mut_slice())? {
                return Ok(None);
            }
            draw -= &self.observed;
            excess += &draw;
        }
        Ok(Some(&self.observed + excess / count as f64))
    }

    /// Where the simulator is saturated there is no slope to follow. Of the points nearer to zero,
    /// or along one axis, this finds one whose draws vary more, or else come closer.
    fn escape(&mut self, theta: &Vector) -> Outcome<Option<Vector>> {
        let mut candidates = vec![theta.clone()];
        candidates.extend([0.5, 0.1, 1e-2, 1e-3, 1e-6, 0.0].map(|share| share * theta));
        for j in 0..theta.len() {
            let unit = if theta[j] == 0.0 { 1.0 } else { theta[j].abs() };
            for multiple in [0.5, 0.9, 0.999, 3.0, 30.0, 1e3] {
                for sign in [1.0, -1.0] {
                    let mut candidate = theta.clone();
                    candidate[j] += sign * multiple * unit;
                    candidates.push(candidate);
                }
            }
        }
        let mut scales = None;
        let mut best = (0, (usize::MAX, f64::INFINITY));
        for (index, candidate) in candidates.iter().enumerate() {
            let draws = match self.sample(candidate, self.pilot_draws() / 4) {
                Ok(Some(draws)) => draws,
                Ok(None) | Err(Failure::Core(crate::Error::NotFinite)) => continue,
                Err(failure) => return Err(failure),
            };
            let gaps = (&self.observed - &draws.mean).abs();
            let scales = scales.get_or_insert_with(|| {
                (&gaps + self.observed.abs()).map(|scale| if scale > 0.0 { scale } else { 1.0 })
            });
            let lacking = theta.len().saturating_sub(draws.whitening.rank());
            let merit = (lacking, gaps.component_div(scales).norm());
            if merit < best.1 {
                best = (index, merit);
            }
        }
        let found = candidates.swap_remove(best.0);
        self.probes = slope::first_probes(&found);
        Ok((found != *theta).then_some(found))
    }
}

/// A parameter many standard errors from zero may be a scale, which must keep its sign, so it goes
/// at most nine tenths of the way there. One that is free to cross soon comes close enough to.
fn length_keeping_signs(theta: &Vector, survey: &Survey, direction: &Vector) -> f64 {
    (0..theta.len())
        .filter(|&j| theta[j] * direction[j] < 0.0)
        .filter(|&j| theta[j].abs() > 2.0 * survey.root.row(j).norm())
        .map(|j| -0.9 * theta[j] / direction[j])
        .fold(f64::INFINITY, f64::min)
}
