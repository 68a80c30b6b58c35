//! The textbook procedure at the user's rate. It spends no calls on probes, so its precision comes
//! from regressing its values on the points where it took them.

use super::domain::is_beyond_edge;
use super::moments::{Moments, inverse, is_finite, whitener};
use super::oracle::{Experiment, Halt, Oracle, Outcome};
use super::search::{Search, score_factor};
use super::step::{Leg, Scheme};
use super::{Root, RootProblem, RootRun, Verdict};
use crate::inference::Propagation;
use crate::method::Rate;
use crate::{Matrix, Vector, Workers};

/// Each period of the history ends after this many times the calls of the one before.
const PERIOD_GROWTH: f64 = 1.26;
/// Those of the second half.
const LATE_PERIODS: usize = 3;
/// The regression goes back until the slope is this many standard errors from zero.
const WANTED_SCORE: f64 = 10.0;
const RUNAWAY: f64 = 1e8;

/// A run that has cut the mean to this share of the first value has done its work.
const NEGLIGIBLE: f64 = 1e-3;
const ROUNDING: f64 = 1e-14;

pub struct GivenRate {
    /// A `SearchConverge` needs its switch, and gets its slope here.
    pub rate: Rate,
    pub lipschitz: Option<f64>,
}

pub fn root_at_rate(
    experiment: &mut dyn Experiment,
    problem: &RootProblem,
    given: &GivenRate,
    workers: &Workers,
) -> RootRun {
    let mut oracle = Oracle::new(experiment, problem.start, problem.steps, workers);
    RootRun { root: solve(&mut oracle, problem, given), trace: oracle.trace }
}

fn solve(oracle: &mut Oracle, problem: &RootProblem, given: &GivenRate) -> Outcome<Root> {
    let start = Vector::from_column_slice(problem.start);
    let nested = matches!(problem.scheme, Scheme::Nested { .. });
    let (mut rate, mut lipschitz) = (given.rate, given.lipschitz);
    if nested && lipschitz.is_none() || matches!(rate, Rate::SearchConverge { .. }) {
        let [least, steepest] = survey_slopes(oracle, problem)?;
        lipschitz = lipschitz.or(Some(2.0 * steepest));
        if let Rate::SearchConverge { slope, .. } = &mut rate {
            *slope = least;
        }
    }
    let leg = Leg {
        scheme: problem.scheme,
        rate,
        offset: 0,
        steps: oracle.left() / problem.scheme.calls_per_step(),
        lipschitz: lipschitz.unwrap_or_default(),
        conditioner: None,
        average: problem.average,
    };
    let mut history = History::new(start.len(), leg.steps * problem.scheme.calls_per_step());
    let estimate = leg.run(oracle, &start, |point, value| history.add(point, value))?;
    if oracle.value.amax() > RUNAWAY * history.first_size {
        return Err(Halt::Diverged { step: oracle.spent });
    }

    let size = start.len();
    let late = history.latest(LATE_PERIODS);
    let fit = (LATE_PERIODS..=history.periods.len().max(LATE_PERIODS))
        .filter_map(|periods| Regression::new(&history.latest(periods)))
        .reduce(|recent, longer| if recent.score < WANTED_SCORE { longer } else { recent });
    let drifts = (size..2 * size).any(|j| {
        late.score(j).abs() > problem.scheme.drift_score()
            && late.mean[j].abs() > NEGLIGIBLE * history.first_size
    });
    let late_size = late
        .mean
        .rows(size, size)
        .amax()
        .max(late.covariance().diagonal().rows(size, size).amax().sqrt());
    let covariance = match &fit {
        _ if late.count > 1.0 && late_size <= ROUNDING * history.first_size => {
            Some(Matrix::zeros(size, size))
        }
        fit => fit.as_ref().and_then(|fit| fit.covariance(&leg, &late, &start, &estimate)),
    };
    Ok(Root {
        verdict: match covariance {
            _ if fit.as_ref().is_some_and(Regression::decreases) => Verdict::Decreasing,
            _ if drifts => Verdict::Drifting,
            None => Verdict::Flat,
            Some(_) => Verdict::Converged,
        },
        estimate,
        covariance,
        slope: fit.filter(|fit| fit.score > 4.0).map(|fit| fit.slope),
        residual: late.mean.rows(size, size).into(),
        steps: oracle.spent,
        lipschitz: lipschitz.filter(|_| nested),
    })
}

/// The least slope at the root and the steepest on the way there, from a short search.
fn survey_slopes(oracle: &mut Oracle, problem: &RootProblem) -> Outcome<[f64; 2]> {
    let mut search = Search::new(problem.start);
    let slope = match search.locate(oracle, 20.min(problem.steps / 20).max(4), problem.steps / 4) {
        Err(Halt::Undefined { theta, .. })
            if search.steepest > 0.0 && is_beyond_edge(oracle, &theta)? =>
        {
            None
        }
        found => found?,
    };
    oracle.trace.steps.truncate(1);
    oracle.trace.estimates.truncate(1);
    let (least, most) = slope.map_or((search.steepest, 0.0), |slope| {
        (1.0 / slope.conditioner.matrix.norm(), slope.matrix.norm())
    });
    Ok([least, search.steepest.max(most)])
}

/// Moments of the points and their values, side by side, in periods of growing length.
struct History {
    periods: Vec<Moments>,
    /// The calls at which the periods still to come begin, the latest first.
    beginnings: Vec<usize>,
    calls: usize,
    size: usize,
    /// Of the first value that was not zero.
    first_size: f64,
}

impl History {
    fn new(size: usize, calls: usize) -> Self {
        let earlier = |&later: &usize| (later > 0).then(|| (later as f64 / PERIOD_GROWTH) as usize);
        let beginnings = std::iter::successors(earlier(&calls), earlier).collect();
        Self { periods: Vec::new(), beginnings, calls: 0, size, first_size: 0.0 }
    }

    fn add(&mut self, point: &Vector, value: &Vector) {
        if self.beginnings.pop_if(|beginning| *beginning == self.calls).is_some() {
            self.periods.push(Moments::new(2 * self.size));
        }
        if self.first_size == 0.0 {
            self.first_size = value.amax();
        }
        self.calls += 1;
        if let Some(period) = self.periods.last_mut() {
            period.add(point.as_slice().iter().chain(value.as_slice()));
        }
    }

    fn latest(&self, periods: usize) -> Moments {
        let mut total = Moments::new(2 * self.size);
        self.periods.iter().rev().take(periods).for_each(|period| total.merge(period));
        total
    }
}

struct Regression {
    slope: Matrix,
    /// The standard errors from zero of the slope in its weakest direction.
    score: f64,
}

impl Regression {
    fn new(moments: &Moments) -> Option<Self> {
        let size = moments.mean.len() / 2;
        if moments.count < size as f64 + 3.0 {
            return None;
        }
        let to_unit = whitener(&moments.scatter.view((0, 0), (size, size)).into(), 1e-12)?;
        let response = moments.scatter.view((size, 0), (size, size)) * to_unit.transpose();
        let slope = &response * to_unit;
        let scores =
            Some(whitener(&residual_noise(moments, &slope), 1e-9)? * response).filter(is_finite)?;
        let score = scores.try_svd(false, false, f64::EPSILON, 10_000)?.singular_values.min();
        Some(Self { slope, score: score / score_factor(size) })
    }

    fn decreases(&self) -> bool {
        self.score > 6.0 && self.slope.diagonal().max() < 0.0
    }

    fn covariance(
        &self,
        leg: &Leg,
        late: &Moments,
        start: &Vector,
        estimate: &Vector,
    ) -> Option<Matrix> {
        let size = start.len();
        // A path that wanders by its own noise overstates its slope, and by more the less it shows.
        if self.score < 1.0 {
            return None;
        }
        let credible = (1.0 - 0.3 / self.score - 4.0 / self.score.powi(2)).max(0.25);
        let slope = &self.slope * credible;
        let errors = leg.errors(&slope, &residual_noise(late, &self.slope));
        let newton =
            estimate - late.mean.rows(0, size) + inverse(&slope)? * late.mean.rows(size, size);
        Some(with_bias(errors, &(start - estimate), &newton)).filter(is_finite)
    }
}

/// The covariance of the values about their regression on the points.
fn residual_noise(moments: &Moments, slope: &Matrix) -> Matrix {
    let size = slope.nrows();
    let contrast = Matrix::from_fn(size, 2 * size, |i, j| {
        if j < size { -slope[(i, j)] } else { f64::from(j == size + i) }
    });
    let mut scatter = &contrast * &moments.scatter * contrast.transpose();
    for j in 0..size {
        scatter[(j, j)] = scatter[(j, j)].max(1e-12 * moments.scatter[(size + j, size + j)]);
    }
    scatter / (moments.count - 1.0 - size as f64).max(1.0)
}

/// Adds what is left of the start to the noise. Where that is large, or the `measured` distance
/// from the root belies it, the linear theory has failed and that distance takes its place.
pub fn with_bias(errors: Propagation, start_error: &Vector, measured: &Vector) -> Matrix {
    let Propagation { start, mut noise } = errors;
    let left = start * start_error;
    let trusted = (0..left.len()).all(|j| {
        let (variance, square) = (noise[(j, j)], left[j].powi(2));
        square <= variance && measured[j].powi(2) <= 16.0 * (variance + square)
    });
    let bias = if trusted { &left } else { measured };
    noise.ger(1.0, bias, bias, 1.0);
    noise
}
