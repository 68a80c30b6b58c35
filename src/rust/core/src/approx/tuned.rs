//! The default: a search, and then legs of steps, each conditioned by a fresh probe of the slope.

use super::domain::{is_beyond_edge, learn_edge};
use super::moments::{Moments, inverse, is_finite};
use super::oracle::{Experiment, Halt, Oracle, Outcome};
use super::probe::Slope;
use super::search::{SAFE_SIGNAL, Search, score_factor};
use super::step::{Leg, Scheme};
use super::{Root, RootProblem, RootRun, Verdict};
use crate::method::Rate;
use crate::{Matrix, Vector, Workers};

/// The rate is this over the slope and the count of steps. 1 would be the most efficient, but a
/// slope that is overestimated would then cost far more than the 12% of variance that this does.
const GAIN: f64 = 1.5;
/// Earlier legs must above all forget their start.
const EARLY_GAIN: f64 = 2.5;
const AVERAGED_GAIN: f64 = 3.0;
/// Bounds the slope once it is conditioned to be 1.
const LIPSCHITZ: f64 = 2.0;
/// The shares of the calls after the search that go to each probe and its leg.
const LONG_PLAN: &[[f64; 2]] = &[[0.04, 0.05], [0.06, 0.09], [0.08, 0.16], [0.1, 0.42]];
const SHORT_PLAN: &[[f64; 2]] = &[[0.1, 0.15], [0.2, 0.55]];
/// An estimate counts as worth this many rare events, or a single one would throw it far away.
const LEAST_EVENTS: f64 = 2.0;
/// A slope with a larger relative error says nothing of the precision.
const MOST_SLOPE_ERROR: f64 = 0.7;

pub fn tuned_root(
    experiment: &mut dyn Experiment,
    problem: &RootProblem,
    workers: &Workers,
) -> RootRun {
    let mut oracle = Oracle::new(experiment, problem.start, problem.steps, workers);
    RootRun { root: solve_in_domain(&mut oracle, problem), trace: oracle.trace }
}

/// Starts again, in coordinates that cannot cross it, at each edge of the domain that it meets.
fn solve_in_domain(oracle: &mut Oracle, problem: &RootProblem) -> Outcome<Root> {
    let (mut start, mut first_undefined) = (Vector::from_column_slice(problem.start), None);
    loop {
        let rest = RootProblem { start: start.as_slice(), steps: oracle.left(), ..*problem };
        match solve(oracle, &rest) {
            Err(Halt::Undefined { step, theta }) => {
                let restart = learn_edge(oracle, &theta)?;
                let undefined = Halt::Undefined { step, theta };
                let Some(restart) = restart else { return Err(undefined) };
                start = restart;
                first_undefined.get_or_insert(undefined);
            }
            Ok(root) if root.verdict != Verdict::Drifting => return Ok(root),
            Err(halt @ (Halt::Failed(_) | Halt::Decreasing)) => return Err(halt),
            // The root may well lie beyond the edge.
            other => return first_undefined.map_or(other, Err),
        }
    }
}

fn solve(oracle: &mut Oracle, problem: &RootProblem) -> Outcome<Root> {
    let size = problem.start.len();
    let mut search = Search::new(problem.start);
    let mut patience = (problem.steps / (150 * size)).max(6);
    loop {
        let slope = search.locate(oracle, patience, oracle.left() * 3 / 5)?;
        let mut course = Course::new(problem, &mut search, slope, oracle.left());
        let plan = if oracle.left() >= 600 * size { LONG_PLAN } else { SHORT_PLAN };
        let mut lost = false;
        for (index, &[probe_share, leg_share]) in plan.iter().enumerate() {
            let last = index + 1 == plan.len();
            course.probe(oracle, probe_share, last)?;
            course.advance(oracle, leg_share, last)?;
            // The first leg is expected to drift, as it starts where the search left off.
            lost = index > 0 && course.drifts() && oracle.left() > problem.steps / 3;
            if lost {
                break;
            }
        }
        if !lost {
            return course.finish(oracle);
        }
        patience *= 3;
    }
}

/// Whether fresh values bear out a probe that saw the mean of one unknown fall. Its own few may
/// have understated their noise.
fn falls(oracle: &mut Oracle, search: &Search) -> Outcome<bool> {
    let (axis, mut rises) = (search.probe.axes.column(0), Moments::new(1));
    for _ in 0..(search.probe.sides[0].count as usize).max(8).min(oracle.left() / 2) {
        oracle.explore(&(&search.theta + axis))?;
        let ahead = oracle.value[0];
        oracle.explore(&(&search.theta - axis))?;
        rises.add(&[(ahead - oracle.value[0]) * axis[0].signum()]);
    }
    Ok(rises.score(0) < -1.5)
}

struct Course<'a> {
    problem: &'a RootProblem<'a>,
    search: &'a mut Search,
    slope: Option<Slope>,
    calls: f64,
    legs: Vec<Leg>,
    /// The calls that the present estimate is worth.
    worth: f64,
    /// Squared, of the values of the last leg. A large one means that few of them carry the
    /// information.
    skewness: f64,
    least_worth: f64,
    /// For each element that rare events carry, the variance of its values at the root; else zero.
    event_noise: Vector,
    /// The calls from one such event to the next, or zero.
    rarity: f64,
    one_sided: bool,
}

impl<'a> Course<'a> {
    fn new(
        problem: &'a RootProblem,
        search: &'a mut Search,
        slope: Option<Slope>,
        calls: usize,
    ) -> Self {
        let calls = calls as f64;
        let worth = (calls / 100.0).max(3.0 * problem.start.len() as f64);
        let (legs, skewness) = (Vec::new(), f64::INFINITY);
        Self {
            problem,
            search,
            slope,
            calls,
            legs,
            worth,
            skewness,
            least_worth: worth,
            event_noise: Vector::zeros(problem.start.len()),
            rarity: 0.0,
            one_sided: false,
        }
    }

    /// The move of the mean that the probes aim at, in standard deviations of a value. A wider one
    /// is measured better, but is further from the slope at the root.
    fn signal(&self) -> f64 {
        let size = self.problem.start.len();
        let calls = self.calls / size as f64;
        // The standard errors of slope wanted from all probes, which take about a quarter of the
        // calls.
        let score =
            5.5 * (calls / (3.0 + self.skewness) / 100.0).max(1.0).powf(0.2) * score_factor(size);
        let wanted = score / (0.25 * calls).sqrt();
        wanted.min(SAFE_SIGNAL).max(0.75 * wanted)
    }

    fn probe(&mut self, oracle: &mut Oracle, share: f64, last: bool) -> Outcome<()> {
        let sides = 2 * oracle.size();
        let pairs = ((share * self.calls) as usize).min(oracle.left()) / sides;
        // A matrix of slopes is too noisy to adapt to in parts.
        let rounds = if sides == 2 { (pairs / 2).clamp(1, 3) } else { 1 };
        let signal = self.signal();
        let Search { probe, theta, local, .. } = &mut *self.search;
        probe.forget_sides();
        for _ in 0..rounds.min(pairs) {
            if let Some(slope) = probe.measure(oracle, theta, local, pairs / rounds, signal)? {
                self.slope = Some(slope);
            }
        }
        self.weigh_events(oracle);
        if let (2, Some(slope)) = (sides, &mut self.slope) {
            if slope.matrix[0] < 0.0 && slope.error < 0.25 && falls(oracle, self.search)? {
                return Err(Halt::Decreasing);
            }
            slope.conditioner.matrix[0] = slope.conditioner.matrix[0].abs();
            if last {
                self.look_for_sign_change(oracle)?;
            }
        }
        Ok(())
    }

    /// Events are better counted over a probe than in a leg, which sees few or none.
    fn weigh_events(&mut self, oracle: &Oracle) {
        let [mut values, above] = self.search.probe.sides.clone();
        values.merge(&above);
        for j in 0..oracle.size() {
            let Some(resting) = oracle.resting_value(j) else { continue };
            let excess = (values.mean[j] - resting).abs();
            if values.scatter[(j, j)] > 0.0 {
                let jump = values.covariance()[(j, j)] / excess + excess;
                self.event_noise[j] = resting.abs() * (jump - resting.abs());
                self.rarity = self.rarity.max(jump / resting.abs());
            }
        }
        self.worth = self.worth.max(LEAST_EVENTS * self.rarity);
    }

    /// A mean that only tends to zero looks like a root from one side. So where a side of the probe
    /// has shown no clear sign, this looks further out.
    fn look_for_sign_change(&mut self, oracle: &mut Oracle) -> Outcome<()> {
        let Search { probe, theta, .. } = &*self.search;
        for (sign, side) in [-1.0, 1.0].into_iter().zip(&probe.sides) {
            if sign * side.score(0) < 2.5 {
                let mut point = theta + probe.axes.column(0) * (6.0 * sign);
                if oracle.keeps_sign(0) && point[0] / theta[0] < 0.1 {
                    point = theta * 0.1;
                }
                let (mut values, most) = (Moments::new(1), (oracle.left() / 6) as f64);
                while values.count < most
                    && (values.count < most / 4.0 || sign * values.score(0) < 3.0)
                {
                    match oracle.explore(&point) {
                        Ok(()) => values.add(&oracle.value),
                        Err(Halt::Undefined { theta: at, .. }) if is_beyond_edge(oracle, &at)? => {
                            point.axpy(0.5, theta, 0.5);
                        }
                        Err(halt) => return Err(halt),
                    }
                }
                self.one_sided |= most >= 20.0 && sign * values.score(0) < 2.0;
            }
        }
        Ok(())
    }

    fn advance(&mut self, oracle: &mut Oracle, share: f64, last: bool) -> Outcome<()> {
        let Some(slope) = &self.slope else { return Ok(()) };
        let calls =
            if last { oracle.left() } else { ((share * self.calls) as usize).min(oracle.left()) };
        let scheme = match self.problem.scheme {
            // A step's inner calls must be few beside those that the estimate is worth.
            Scheme::Nested { inner, closing } => {
                Scheme::Nested { inner: inner.min((self.worth / 8.0) as usize).max(1), closing }
            }
            scheme => scheme,
        };
        let per_step = scheme.calls_per_step();
        let offset = (self.worth / per_step as f64).ceil();
        let average = last && self.problem.average;
        let (first, exponent) = match (last, average) {
            (false, _) => (EARLY_GAIN, 1.0),
            (true, false) => (GAIN, 1.0),
            (true, true) => (AVERAGED_GAIN / offset.cbrt(), 2.0 / 3.0),
        };
        let leg = Leg {
            scheme,
            rate: Rate::Power { first, exponent, damping: 0.0 },
            offset: offset as usize,
            steps: calls / per_step,
            lipschitz: LIPSCHITZ,
            conditioner: Some(slope.conditioner.clone()),
            average,
        };
        if leg.steps == 0 {
            return Ok(());
        }
        let size = oracle.size();
        let (mut values, mut third, mut seen) = (Moments::new(size), Vector::zeros(size), 0);
        let early = if self.legs.is_empty() { calls / 3 } else { 0 };
        self.search.theta = leg.run(oracle, &self.search.theta, |_, value| {
            seen += 1;
            if seen > early {
                values.add(value);
                third.zip_apply(value, |sum, value| *sum += value.powi(3));
            }
        })?;
        let skewness = |j: usize| {
            (third[j] / values.count).powi(2) / (values.scatter[(j, j)] / values.count).powi(3)
        };
        self.skewness = (0..size).map(skewness).fold(0.0, f64::max).min(values.count);
        // Where the noise falls on the way to the root, earlier calls are worth less than later
        // ones.
        let fall = values
            .covariance()
            .diagonal()
            .component_div(&self.search.local.covariance().diagonal());
        let kept = (2.5 * fall.map(f64::ln).mean().exp()).min(1.0);
        self.worth = self.least_worth.max((self.worth + calls as f64) * kept);
        self.search.local = values;
        self.legs.push(leg);
        Ok(())
    }

    /// Newton's step from the mean of the last leg's values.
    fn remaining(&self) -> Option<Vector> {
        self.slope.as_ref().map(|slope| &slope.conditioner.matrix * &self.search.local.mean)
    }

    fn is_off_centre(&self) -> bool {
        let values = &self.search.local;
        (0..values.mean.len()).any(|j| values.score(j).abs() > self.problem.scheme.drift_score())
    }

    fn drifts(&self) -> bool {
        let theta = &self.search.theta;
        let rounding = |j: usize| 1e-10 * (theta[j].abs() + self.problem.start[j].abs()) + 1e-100;
        let matters = |step: Vector| (0..theta.len()).any(|j| step[j].abs() > rounding(j));
        self.is_off_centre() && self.remaining().is_none_or(matters)
    }

    /// Takes the errors through every leg, with the last and best estimate of the slope.
    fn covariance(&self, slope: &Slope) -> Option<Matrix> {
        let Search { local, theta, .. } = &*self.search;
        let mut noise = local.covariance();
        noise.set_diagonal(&noise.diagonal().sup(&self.event_noise));
        let best = inverse(&slope.conditioner.matrix)?;
        let recent = self.legs.get(self.legs.len().saturating_sub(2)..)?;
        let worth = (recent.first()?.offset * recent[0].scheme.calls_per_step()) as f64;
        let one_call = &slope.conditioner.matrix * &noise * slope.conditioner.matrix.transpose();
        // Earlier legs leave about as much as they are worth, and their slopes may have been far
        // off.
        let mut covariance = recent.iter().fold(one_call * (3.0 / worth), |before, leg| {
            leg.errors(&best, &noise).covariance(&before)
        });
        // As for Student's t, an uncertain scale needs a wider interval. So does a mean that bends,
        // as one of skewed values does. The terms vanish with more calls; their weights were set by
        // simulation.
        let bend = if self.rarity > 0.0 {
            15.0 * self.rarity / self.calls
        } else {
            (30.0 * self.skewness / self.calls).max(3.0 * self.search.probe.bend())
        };
        covariance *= 1.0 + 2.0 * slope.error.powi(2) + bend;
        if self.is_off_centre() {
            let remaining = self.remaining()?;
            covariance.ger(1.0, &remaining, &remaining, 1.0);
        }
        covariance += Matrix::from_diagonal(&theta.map(|value| (value * f64::EPSILON).powi(2)));
        Some(covariance).filter(is_finite)
    }

    fn finish(self, oracle: &mut Oracle) -> Outcome<Root> {
        if let Some(j) = oracle.ranges.iter().position(|[least, most]| *least > 0.0 || *most < 0.0)
        {
            return Err(oracle.no_root(j, oracle.ranges[j][0] > 0.0));
        }
        let known =
            self.slope.as_ref().filter(|slope| slope.error <= MOST_SLOPE_ERROR && !self.one_sided);
        let covariance = known.and_then(|slope| self.covariance(slope));
        let verdict = if self.search.decreasing {
            Verdict::Decreasing
        } else if self.drifts() {
            Verdict::Drifting
        } else if self.one_sided {
            Verdict::OneSided
        } else if covariance.is_none() {
            Verdict::Flat
        } else {
            Verdict::Converged
        };
        oracle.record(&self.search.theta);
        let estimate = oracle.latest().clone();
        let stretches: Vec<_> = oracle.stretches(&estimate).collect();
        Ok(Root {
            estimate,
            covariance: covariance.map(|covariance| {
                let secants = Vector::from_fn(stretches.len(), |j, _| {
                    oracle.scales()[j].secant(self.search.theta[j], covariance[(j, j)])
                });
                covariance.component_mul(&(&secants * secants.transpose()))
            }),
            slope: known
                .map(|slope| slope.matrix.map_with_location(|_, j, value| value / stretches[j])),
            residual: self.search.local.mean.clone(),
            verdict,
            steps: oracle.spent,
            lipschitz: None,
        })
    }
}
