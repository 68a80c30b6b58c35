//! Gets near the root from any start, on any scale, by the signs of means.

use super::moments::Moments;
use super::oracle::{Halt, Oracle, Outcome};
use super::probe::{Probe, Slope};
use crate::Vector;

const GROWTH: f64 = 3.0;
/// Takes a walk to some 1e30 times its first step.
const MOST_STRIDES: usize = 30;
/// A walk that has made things clearly worse this often in a row goes the wrong way.
const MOST_SETBACKS: usize = 7;
const MOST_CUTS: usize = 200;
const CUTS_BETWEEN_CHECKS: usize = 5;
const MOST_NEWTON_STEPS: usize = 40;
const MOST_SETTLING_ROUNDS: usize = 14;
/// The standard errors by which a probe in the search should move the mean.
const SEARCH_SCORE: f64 = 4.5;
const LIKELY_SCORE: f64 = 1.8;
/// A mean that moves by more of a value's standard deviation than this has often begun to bend.
pub const SAFE_SIGNAL: f64 = 0.5;

/// The noise in a matrix of slopes grows with its size.
pub fn score_factor(size: usize) -> f64 {
    (size as f64 / 1.6).max(1.0).sqrt()
}

/// A point on a line, and the mean there of the values' projection.
#[derive(Clone)]
struct Reading {
    distance: f64,
    mean: f64,
    error: f64,
    /// Whether the sign of the mean is known.
    clear: bool,
    values: Moments,
}

struct Line {
    direction: Vector,
    projection: Vector,
}

enum Walk {
    /// With a distance over which the mean should move by a measurable amount, if one is known.
    Arrived(Reading, Option<f64>),
    Endless {
        positive: bool,
    },
    Uphill {
        positive: bool,
    },
}

pub struct Search {
    pub theta: Vector,
    /// Values at `theta`.
    pub local: Moments,
    pub probe: Probe,
    /// The steepest secant that was clear of the noise.
    pub steepest: f64,
    /// Whether an element of the mean was seen to fall as its own unknown rose.
    pub decreasing: bool,
    /// The most calls at one point.
    patience: usize,
    /// Whether two values at one point have ever differed.
    noisy: bool,
    /// The step at which to give up.
    deadline: usize,
}

impl Search {
    pub fn new(start: &[f64]) -> Self {
        let theta = Vector::from_column_slice(start);
        let widths = theta.map(|value| if value == 0.0 { 1.0 } else { value.abs() / 4.0 });
        let (local, probe) = (Moments::new(start.len()), Probe::new(&widths));
        Self {
            theta,
            local,
            probe,
            steepest: 0.0,
            decreasing: false,
            patience: 0,
            noisy: false,
            deadline: 0,
        }
    }

    /// Moves to where `patience` calls cannot tell the mean from zero, and fits the probe there.
    pub fn locate(
        &mut self,
        oracle: &mut Oracle,
        patience: usize,
        calls: usize,
    ) -> Outcome<Option<Slope>> {
        (self.patience, self.deadline) = (patience, oracle.spent + calls);
        self.sweep(oracle)?;
        let mut slope = self.settle(oracle)?;
        for _ in 0..if self.theta.len() > 1 { MOST_NEWTON_STEPS } else { 0 } {
            let far = (0..self.theta.len())
                .any(|j| self.local.score(j).abs() > threshold(self.local.count));
            if !far || oracle.spent >= self.deadline {
                break;
            }
            let before = self.theta.clone();
            if !slope.as_ref().map_or(Ok(false), |slope| self.newton_step(oracle, slope))? {
                self.sweep(oracle)?;
            }
            if self.theta == before {
                break;
            }
            slope = self.settle(oracle)?.or(slope);
        }
        Ok(slope)
    }

    /// Solves each element's equation for its own unknown, which also finds that unknown's scale.
    fn sweep(&mut self, oracle: &mut Oracle) -> Outcome<()> {
        let size = self.theta.len();
        let mut widths = Vector::from_fn(size, |j, _| self.probe.axes.row(j).norm());
        for j in 0..size {
            let projection = Vector::from_fn(size, |i, _| f64::from(i == j));
            let line = Line { direction: &projection * widths[j], projection };
            match self.walk(oracle, &line)? {
                Walk::Arrived(reading, width) => {
                    let width = width.map(|width| width * widths[j]);
                    self.accept(oracle, &line, reading);
                    let least = 1e-9 * self.theta[j].abs();
                    widths[j] = width.filter(|&width| width > least).unwrap_or(widths[j]);
                    if oracle.keeps_sign(j) {
                        widths[j] = widths[j].min(self.theta[j].abs() / 2.0);
                    }
                }
                Walk::Endless { positive } | Walk::Uphill { positive } if size == 1 => {
                    return Err(self.diagnose(oracle, &line, positive)?);
                }
                Walk::Uphill { .. } => self.decreasing = true,
                Walk::Endless { .. } => {}
            }
        }
        self.probe = Probe::new(&widths);
        Ok(())
    }

    /// After a walk has failed, looks the other way, where a decreasing mean has its root.
    fn diagnose(&mut self, oracle: &mut Oracle, line: &Line, positive: bool) -> Outcome<Halt> {
        let mut distance = if positive { 1.0 } else { -1.0 };
        for _ in 0..MOST_STRIDES {
            let reading = self.read(oracle, line, distance, 2)?;
            if reading.values.count > 2.0
                && reading.mean * distance < -3.0 * reading.error * distance.abs()
            {
                return Ok(Halt::Decreasing);
            }
            distance *= GROWTH;
        }
        Ok(oracle.no_root(0, positive))
    }

    /// Whether a walk along Newton's direction got anywhere.
    fn newton_step(&mut self, oracle: &mut Oracle, slope: &Slope) -> Outcome<bool> {
        let mean = &self.local.mean;
        let direction = -(&slope.conditioner.matrix * mean);
        // The projection on the direction itself increases for any monotone mean, but its terms may
        // all but cancel. The conditioned one increases for any linear mean.
        let terms = direction.component_mul(mean);
        let projection = if terms.sum() < -0.2 * terms.abs().sum() {
            direction.clone()
        } else {
            let weighted =
                direction.zip_map(&slope.conditioner.units, |step, unit| step / unit / unit);
            slope.conditioner.matrix.tr_mul(&weighted)
        };
        let line = Line { direction, projection: &projection / projection.amax() };
        if !line.projection.iter().chain(&line.direction).all(|value| value.is_finite()) {
            return Ok(false);
        }
        let Walk::Arrived(reading, _) = self.walk(oracle, &line)? else { return Ok(false) };
        let moved = reading.distance != 0.0;
        self.accept(oracle, &line, reading);
        Ok(moved)
    }

    fn accept(&mut self, oracle: &mut Oracle, line: &Line, reading: Reading) {
        self.theta.axpy(reading.distance, &line.direction, 1.0);
        self.local = reading.values;
        oracle.record(&self.theta);
    }

    /// Probes until the axes have about the right lengths.
    fn settle(&mut self, oracle: &mut Oracle) -> Outcome<Option<Slope>> {
        let sides = 2 * self.theta.len();
        let score = SEARCH_SCORE * score_factor(self.theta.len());
        let safe_pairs = ((score / SAFE_SIGNAL).powi(2) / 2.0) as usize;
        let pairs =
            safe_pairs.clamp(oracle.budget / (100 * sides), oracle.budget / (25 * sides)).max(2);
        let signal = score / (2.0 * pairs as f64).sqrt();
        let mut slope = None;
        for round in 0..MOST_SETTLING_ROUNDS {
            if oracle.left() < sides * pairs || round > 0 && oracle.spent >= self.deadline {
                break;
            }
            slope = self.probe.measure(oracle, &self.theta, &self.local, pairs, signal)?;
            if slope.as_ref().is_some_and(|slope| slope.settled) {
                break;
            }
        }
        Ok(slope)
    }

    /// Samples until the sign of the projected mean is clear, or `effort` times the patience runs
    /// out.
    fn read(
        &mut self,
        oracle: &mut Oracle,
        line: &Line,
        distance: f64,
        effort: usize,
    ) -> Outcome<Reading> {
        // A small budget has little patience, but a weak mean needs some dozens of calls all the
        // same.
        let patience =
            (effort * self.patience).max((oracle.budget / (40 * self.theta.len())).min(50));
        let point = &self.theta + &line.direction * distance;
        let (mut values, mut projected) = (Moments::new(point.len()), Moments::new(1));
        let mut clear = false;
        // Rare values may carry the mean, so in a noisy search equal ones prove little.
        let most = |projected: &Moments| {
            if self.noisy && projected.scatter[0] == 0.0 { 2 * self.patience } else { patience }
        };
        while !clear && (values.count as usize) < most(&projected) && oracle.left() > 0 {
            oracle.explore(&point)?;
            values.add(&oracle.value);
            projected.add(&[line.projection.dot(&oracle.value)]);
            let enough = values.count as usize >= (self.patience / 4).max(3)
                && !(self.noisy && projected.scatter[0] == 0.0);
            clear = enough && projected.score(0).abs() > threshold(values.count);
        }
        self.noisy |= projected.scatter[0] > 0.0;
        // A sign that is only likely is still worth following: it is wrong only near the root.
        clear |= projected.score(0).abs() > LIKELY_SCORE;
        let error = (projected.covariance()[0] / values.count).sqrt();
        Ok(Reading { distance, mean: projected.mean[0], error, clear, values })
    }

    /// Strides downhill until the projected mean changes its sign, and then closes in.
    fn walk(&mut self, oracle: &mut Oracle, line: &Line) -> Outcome<Walk> {
        let near = self.read(oracle, line, 0.0, 3)?;
        if self.local.count == 0.0 {
            self.local = near.values.clone();
        }
        self.walk_from(oracle, line, near)
    }

    fn walk_from(&mut self, oracle: &mut Oracle, line: &Line, mut near: Reading) -> Outcome<Walk> {
        if !near.clear {
            return Ok(Walk::Arrived(near, None));
        }
        let (positive, sign) = (near.mean > 0.0, near.mean.signum());
        let origin = near.distance;
        let (mut distance, mut setbacks) = (origin - sign, 0);
        for stride in 0..MOST_STRIDES {
            let next =
                self.read(oracle, line, self.spare_signs(line, near.distance, distance), 2)?;
            let width = self.width(line, &near, &next);
            // A mean that has levelled off below the noise can look like a root, so one doubt is
            // passed over.
            if !next.clear
                && (!near.clear && (next.mean + near.mean) * sign < near.error.hypot(next.error)
                    || self.theta.len() > 1)
            {
                return Ok(Walk::Arrived(next, Some(width)));
            }
            if next.clear && (next.mean > 0.0) != positive {
                return self.close_in(oracle, line, near, next);
            }
            let worse = next.mean.abs() - near.mean.abs() > 2.0 * near.error.hypot(next.error);
            setbacks = if worse { setbacks + 1 } else { 0 };
            let stuck = oracle.spent >= self.deadline;
            if setbacks == MOST_SETBACKS || stuck && setbacks > 2 {
                return Ok(Walk::Uphill { positive });
            }
            if stuck {
                break;
            }
            distance =
                origin + (next.distance - origin) * GROWTH * (1 + stride.saturating_sub(8)) as f64;
            near = next;
        }
        Ok(Walk::Endless { positive })
    }

    /// Shortens a stride that would change the sign of an unknown, until that unknown is small: a
    /// dose or a variance has no negative values, and its root may be near zero.
    fn spare_signs(&self, line: &Line, from: f64, to: f64) -> f64 {
        self.theta.iter().zip(&line.direction).fold(to, |to, (&origin, &direction)| {
            let share = |distance: f64| 1.0 + distance * direction / origin;
            let least = share(from) / 8.0;
            if origin != 0.0 && share(from) > 2e-3 && share(to) < least {
                (least - 1.0) * origin / direction
            } else {
                to
            }
        })
    }

    fn close_in(
        &mut self,
        oracle: &mut Oracle,
        line: &Line,
        mut near: Reading,
        mut far: Reading,
    ) -> Outcome<Walk> {
        // The end that a walk came from may have no clear sign of its own.
        near.mean = near.mean.copysign(-far.mean);
        let mut halvings = 0;
        for cut in 1..=MOST_CUTS {
            let span = (far.distance - near.distance).abs();
            for end in [&mut far, &mut near] {
                if self.is_doubtful(end, cut) && oracle.spent < self.deadline {
                    let again = self.read(oracle, line, end.distance, 1)?;
                    if again.clear && (again.mean > 0.0) != (end.mean > 0.0) {
                        return self.walk_from(oracle, line, again);
                    }
                    if !again.clear {
                        return Ok(Walk::Arrived(again, Some(span)));
                    }
                    *end = again;
                }
            }
            let interpolate = halvings == 0;
            let width = far.distance - near.distance;
            let share = match interpolate {
                // A mean without noise beside one with it has probably levelled off.
                true if (near.error == 0.0) == (far.error == 0.0) => {
                    near.mean / (near.mean - far.mean)
                }
                true => 0.5,
                false if near.distance == 0.0 => 0.25,
                false => 0.5,
            };
            let distance = near.distance + share * width;
            let at = |distance: f64| &self.theta + &line.direction * distance;
            if [near.distance, far.distance].iter().any(|&end| at(end) == at(distance)) {
                if interpolate {
                    halvings = 1;
                    continue;
                }
                break;
            }
            if oracle.spent >= self.deadline {
                break;
            }
            let next = self.read(oracle, line, distance, 1)?;
            if !next.clear {
                let width = self.width(line, &near, &next).max(self.width(line, &far, &next));
                return Ok(Walk::Arrived(next, Some(width)));
            }
            let replaced =
                if (next.mean > 0.0) == (near.mean > 0.0) { &mut near } else { &mut far };
            let progress = next.mean / replaced.mean;
            *replaced = next;
            // For several unknowns the next direction matters more than the last digits along this.
            if self.theta.len() > 1 && progress < 1e-3 && interpolate {
                break;
            }
            halvings = if interpolate { 2 * usize::from(progress > 0.3) } else { halvings - 1 };
        }
        let width = self.width(line, &near, &far);
        Ok(Walk::Arrived(if near.mean.abs() < far.mean.abs() { near } else { far }, Some(width)))
    }

    /// Whether an end of a bracket should be read again, as one wrong sign would hold the search
    /// there. A few equal values prove nothing once noise has shown, and a sign that was only
    /// likely is checked now and then.
    fn is_doubtful(&self, end: &Reading, cut: usize) -> bool {
        let hasty = end.error == 0.0 && (end.values.count as usize) < 2 * self.patience;
        let weak = end.mean.abs() < threshold(end.values.count) * end.error;
        self.noisy && (hasty || weak && cut.is_multiple_of(CUTS_BETWEEN_CHECKS))
    }

    /// The distance over which the secant moves by a safe signal, up to that between its ends.
    fn width(&mut self, line: &Line, from: &Reading, to: &Reading) -> f64 {
        let secant = (to.mean - from.mean) / (to.distance - from.distance);
        if (to.mean - from.mean).abs() > 2.0 * from.error.hypot(to.error) && to.mean.abs() < 1e100 {
            let scale = line.direction.norm() * line.projection.norm();
            self.steepest = self.steepest.max(secant / scale);
        }
        let deviation = |end: &Reading| end.error * end.values.count.sqrt();
        let deviation = if to.error > 0.0 { deviation(to) } else { deviation(from) };
        (SAFE_SIGNAL * deviation / secant).abs().min((to.distance - from.distance).abs())
    }
}

/// The standard errors from zero at which a mean of `count` values has a clear sign.
fn threshold(count: f64) -> f64 {
    3.0 + 12.0 / (count - 1.0).max(1.0).powf(1.5)
}
