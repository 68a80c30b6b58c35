//! Monte-Carlo SGD: `theta += rate * gain * (observed - simulated at theta)`, averaged.
//!
//! Lengths are in standard errors throughout: a survey's `root` turns them into parameters.

use super::draws::{Draws, outer, shift, surround_origin};
use super::{Failure, Outcome};
use crate::fit::Trace;
use crate::method::Rate;
use crate::{BLOCK_ROWS, Matrix, Vector};

/// The rate of step `n` is `FIRST_RATE * (1 + n / RATE_DELAY)^-RATE_EXPONENT`.
const FIRST_RATE: f64 = 0.1;
const RATE_DELAY: usize = 20;
const RATE_EXPONENT: f64 = 2.0 / 3.0;
const LONGEST_STEP: f64 = 0.5;
const SHORT_PHASE: usize = 100;
const MOST_SHORT_PHASES: usize = 40;
const MOST_LONG_PHASES: usize = 4;
const MOST_RETREATS: usize = 6;
/// A phase gives up when more than this share of its draws fail.
const MOST_REFUSED: f64 = 0.2;
const POINTS_PER_PHASE: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Enough to steer by.
    Pilot,
    /// Enough for standard errors.
    Final,
}

/// A source of simulated statistics.
pub trait Process {
    fn observed(&self) -> &Vector;
    /// `false` if `theta` is out of the model's range.
    fn draw(&mut self, theta: &Vector, out: &mut [f64]) -> Outcome<bool>;
    /// Why the last draw that failed did so.
    fn refusal(&self) -> Failure;
    fn survey(&mut self, theta: &Vector, effort: Effort) -> Outcome<Survey>;
    /// The length of the long phase and of the final survey.
    fn steps(&self) -> usize;
    /// How many draws have been made.
    fn drawn(&self) -> usize;

    /// `None` if any of the draws fails.
    fn sample(&mut self, theta: &Vector, count: usize) -> Outcome<Option<Draws>> {
        let size = self.observed().len();
        let mut values = Matrix::zeros(size, count);
        for column in values.as_mut_slice().chunks_mut(size) {
            if !self.draw(theta, column)? {
                return Ok(None);
            }
        }
        Ok(Some(Draws::new(values)?))
    }
}

/// The model to first order, at one point.
pub struct Survey {
    pub draws: Draws,
    /// Orthonormal rows that span what the parameters can do to the whitened statistics.
    pub basis: Matrix,
    /// A column moves the whitened statistics by a row of `basis`. `root root'` is the variance.
    pub root: Matrix,
    /// The variance that errors in `basis` give the estimate, with spare statistics.
    pub slope_noise: Matrix,
}

impl Survey {
    /// From a difference of statistics to the move that would make up for it.
    pub fn projection(&self) -> Matrix {
        &self.basis * &self.draws.whitening.map
    }

    pub fn newton_step(&self, observed: &Vector) -> Vector {
        self.projection() * (observed - &self.draws.mean)
    }

    /// The part of the whitened residual that no change of the parameters removes.
    fn misfit(&self, observed: &Vector) -> Vector {
        let residual = &self.draws.whitening.map * (observed - &self.draws.mean);
        &residual - self.basis.tr_mul(&(&self.basis * &residual))
    }

    /// The Monte-Carlo variance of `newton_step`: from the mean, and from the gain.
    fn noise(&self, observed: &Vector) -> [Matrix; 2] {
        let whitened = &self.draws.whitening.map * &self.draws.centred;
        let mut moves = &self.basis * &whitened;
        let of_mean = self.draws.variance_of_mean(&moves);
        for (mut column, lever) in
            moves.column_iter_mut().zip(&whitened.tr_mul(&self.misfit(observed)))
        {
            column *= *lever;
        }
        [of_mean, self.draws.variance_of_mean(&moves) + &self.slope_noise]
    }

    /// Whether the Newton step is no longer than `slack` and what its noise explains.
    pub fn is_within(&self, observed: &Vector, slack: f64) -> bool {
        let [of_mean, of_gain] = self.noise(observed);
        let noise = (2.0 * (of_mean + of_gain).trace()).sqrt();
        let spread = 1.0 + 2.0 / (self.root.ncols() as f64).sqrt();
        self.newton_step(observed).norm() <= slack + spread * noise
    }
}

pub struct Estimate {
    pub theta: Vector,
    /// The variance that the estimate would have after endless simulation.
    pub sampling: Matrix,
    pub monte_carlo: Matrix,
    /// The expected statistics, near the estimate.
    pub expected: Vector,
    /// A chi-squared statistic for the `spare` statistics, those beyond one for each parameter.
    pub misfit: f64,
    pub spare: usize,
}

/// Goes on from `theta` and its `survey` until the draws are centred on the observed statistics.
pub fn descend(
    process: &mut dyn Process,
    mut theta: Vector,
    mut survey: Survey,
    trace: &mut Trace,
) -> Outcome<Estimate> {
    let observed = process.observed().clone();
    let (mut short_phases, mut long_phases, mut retreats) = (0, 0, 0);
    while short_phases < MOST_SHORT_PHASES && long_phases < MOST_LONG_PHASES {
        if !survey.is_within(&observed, 1.0) {
            short_phases += 1;
            let reached = phase(process, &theta, &survey, SHORT_PHASE, trace)?.theta;
            (theta, survey) = survey_towards(process, &theta, reached, &mut retreats)?;
            continue;
        }
        long_phases += 1;
        let steps = process.steps();
        let means = phase(process, &theta, &survey, steps, trace)?;
        // The average lags towards the phase's start, by as much as its draws missed the target.
        theta =
            &means.theta + &survey.root * (survey.projection() * (&observed - &means.statistics));
        survey = process.survey(&theta, Effort::Final)?;
        let mut points = survey.projection() * &survey.draws.centred;
        let newton_step = survey.newton_step(&observed);
        shift(&mut points, &-&newton_step);
        if !surround_origin(&points)? {
            if newton_step.norm() < 1.0 {
                return Err(Failure::Boundary(blame(&survey.root, &newton_step)));
            }
        } else if survey.is_within(&observed, 0.05) {
            let estimate = conclude(&observed, &means, steps, &theta, &survey);
            record(trace, process.drawn(), &estimate.theta);
            return Ok(estimate);
        }
    }
    Err(Failure::Unmatched { distance: survey.newton_step(&observed).norm() })
}

/// A phase steers by a survey of its start, and so may overshoot to where the model breaks down.
fn survey_towards(
    process: &mut dyn Process,
    start: &Vector,
    mut theta: Vector,
    retreats: &mut usize,
) -> Outcome<(Vector, Survey)> {
    loop {
        match process.survey(&theta, Effort::Pilot) {
            Err(Failure::Constant(_) | Failure::Runaway) if *retreats < MOST_RETREATS => {
                *retreats += 1;
                theta.axpy(0.5, start, 0.5);
            }
            other => return other.map(|survey| (theta, survey)),
        }
    }
}

/// How far `step` moves each parameter, in its own standard errors.
fn blame(root: &Matrix, step: &Vector) -> Vector {
    (root * step).abs().component_div(&outer(root).diagonal().map(f64::sqrt))
}

pub fn record(trace: &mut Trace, step: usize, theta: &Vector) {
    trace.steps.push(step);
    trace.estimates.push(theta.clone());
}

/// The means over a phase.
struct Means {
    theta: Vector,
    statistics: Vector,
}

fn phase(
    process: &mut dyn Process,
    start: &Vector,
    survey: &Survey,
    steps: usize,
    trace: &mut Trace,
) -> Outcome<Means> {
    let first = FIRST_RATE * (RATE_DELAY as f64).powf(RATE_EXPONENT);
    let rate = Rate::Power { first, exponent: RATE_EXPONENT, damping: 0.0 };
    let mut rates = [0.0; BLOCK_ROWS];
    let (observed, projection) = (process.observed().clone(), survey.projection());
    let (mut theta, mut excess) = (start.clone(), observed.clone());
    let mut direction = Vector::zeros(theta.len());
    // Sums of differences lose no digits to a large mean.
    let (mut moved, mut excesses) = (direction.clone(), Vector::zeros(observed.len()));
    let mut refused = 0;
    for step in 0..steps {
        if step % BLOCK_ROWS == 0 {
            rate.fill(RATE_DELAY + step + 1, &mut rates);
        }
        while !process.draw(&theta, excess.as_mut_slice())? {
            refused += 1;
            if refused as f64 > MOST_REFUSED * (step + SHORT_PHASE) as f64 {
                return Err(process.refusal());
            }
            theta.axpy(0.5, start, 0.5);
        }
        excess -= &observed;
        excesses += &excess;
        moved.zip_zip_apply(&theta, start, |sum, now, before| *sum += now - before);
        direction.gemv(-rates[step % BLOCK_ROWS], &projection, &excess, 0.0);
        let shortening = (LONGEST_STEP / direction.norm()).min(1.0);
        theta.gemv(shortening, &survey.root, &direction, 1.0);
        if step % steps.div_ceil(POINTS_PER_PHASE) == 0 {
            record(trace, process.drawn(), &theta);
        }
    }
    Ok(Means {
        theta: start + moved / steps as f64,
        statistics: observed + excesses / steps as f64,
    })
}

/// Pools the phase's draws with those of the survey at `theta`, by one Newton step from their means.
fn conclude(
    observed: &Vector,
    means: &Means,
    steps: usize,
    theta: &Vector,
    survey: &Survey,
) -> Estimate {
    let share = survey.draws.count() as f64 / (survey.draws.count() + steps) as f64;
    let expected = share * &survey.draws.mean + (1.0 - share) * &means.statistics;
    let [of_mean, of_gain] = survey.noise(observed);
    let root = &survey.root;
    Estimate {
        theta: means.theta.lerp(theta, share)
            + root * (survey.projection() * (observed - &expected)),
        sampling: outer(root),
        monte_carlo: root * (share * of_mean + of_gain) * root.transpose(),
        expected,
        misfit: survey.misfit(observed).norm_squared(),
        spare: survey.basis.ncols() - survey.basis.nrows(),
    }
}
