//! Solves `E[simulate(theta)] = observed` for a simulator of which nothing else is known.

mod search;
mod slope;

use super::descent::{Effort, Process, Survey, descend};
use super::{Estimate, Failure, Outcome};
use crate::fit::Trace;
use crate::{Matrix, Result, Vector, Workers};

/// A point is out of the simulator's range only if this many further calls fail there too.
const CONFIRMATIONS: usize = 2;

pub trait Simulator {
    /// Fills `out` with one draw, or returns `false` if the draw is not finite.
    fn simulate(&mut self, step: usize, theta: &[f64], out: &mut [f64]) -> Result<bool>;
    /// Notes the state of the random numbers.
    fn mark(&mut self);
    /// Makes the next draw use the random numbers that followed the mark.
    fn rewind(&mut self);
}

pub struct Problem<'a> {
    pub observed: &'a [f64],
    pub start: &'a [f64],
    /// The simulator is never called outside these.
    pub lower: &'a [f64],
    pub upper: &'a [f64],
    pub steps: usize,
}

impl Problem<'_> {
    fn check_bounds(&self, theta: &Vector) -> Outcome<()> {
        let inside =
            |j: usize| theta[j].is_finite() && (self.lower[j]..=self.upper[j]).contains(&theta[j]);
        if (0..theta.len()).all(inside) {
            return Ok(());
        }
        Err(Failure::Boundary(Vector::from_fn(theta.len(), |j, _| f64::from(!inside(j)))))
    }
}

/// `trace` is filled whatever the outcome. Its steps count calls of the simulator.
pub fn solve(
    problem: &Problem,
    simulator: &mut dyn Simulator,
    trace: &mut Trace,
    workers: &Workers,
) -> Outcome<Estimate> {
    let start = Vector::from_row_slice(problem.start);
    let mut matching = Matching {
        problem,
        simulator,
        workers,
        observed: Vector::from_row_slice(problem.observed),
        probes: slope::first_probes(&start),
        calls: 0,
        refusal: Failure::Unmatched { distance: f64::NAN },
    };
    let (theta, survey) = matching.search(start, trace)?;
    let estimate = descend(&mut matching, theta, survey, trace)?;
    problem.check_bounds(&estimate.theta).map(|()| estimate)
}

struct Matching<'a> {
    problem: &'a Problem<'a>,
    simulator: &'a mut dyn Simulator,
    workers: &'a Workers<'a>,
    observed: Vector,
    /// Changes of the parameters that last moved the statistics by a standard deviation each.
    probes: Matrix,
    calls: usize,
    refusal: Failure,
}

impl Matching<'_> {
    fn call(&mut self, theta: &Vector, out: &mut [f64]) -> Result<bool> {
        self.calls += 1;
        self.workers.report(self.calls)?;
        self.simulator.simulate(self.calls, theta.as_slice(), out)
    }

    fn pilot_draws(&self) -> usize {
        40 + 10 * self.observed.len()
    }
}

impl Process for Matching<'_> {
    fn observed(&self) -> &Vector {
        &self.observed
    }

    fn draw(&mut self, theta: &Vector, out: &mut [f64]) -> Outcome<bool> {
        if let Err(outside) = self.problem.check_bounds(theta) {
            self.refusal = outside;
            return Ok(false);
        }
        if self.call(theta, out)? {
            return Ok(true);
        }
        self.refusal = Failure::Undefined { step: self.calls, theta: theta.clone() };
        // To skip a failure that is a matter of chance would bias the mean.
        for _ in 0..CONFIRMATIONS {
            if self.call(theta, out)? {
                return Err(self.refusal());
            }
        }
        Ok(false)
    }

    fn refusal(&self) -> Failure {
        self.refusal.clone()
    }

    fn survey(&mut self, theta: &Vector, effort: Effort) -> Outcome<Survey> {
        let count = match effort {
            Effort::Pilot => self.pilot_draws(),
            Effort::Final => self.steps().max(4 * self.pilot_draws()),
        };
        let draws = self.sample(theta, count)?.ok_or_else(|| self.refusal())?;
        if draws.whitening.rank() < theta.len() {
            return Err(Failure::Constant(draws.whitening.lost));
        }
        self.measure_slope(theta, draws, effort)
    }

    fn steps(&self) -> usize {
        self.problem.steps
    }

    fn drawn(&self) -> usize {
        self.calls
    }
}
