//! The noisy function, and the budget of calls to it.

use crate::fit::Trace;
use crate::{Error, Result, Vector, Workers};

/// Calls between two looks at the monitor.
const POLL_INTERVAL: usize = 8;
/// The path has about this many evenly spaced points.
const PATH_POINTS: usize = 1000;
/// Stands in for an infinite value, whose sign a search can still use.
const HUGE: f64 = 1e120;

/// A function whose mean increases. `step` counts from one, and is for messages.
pub trait Experiment {
    /// Makes the draw that `evaluate` uses, if it uses one.
    fn draw(&mut self, step: usize) -> Result<()>;
    /// May give infinite values, but no NaN.
    fn evaluate(&mut self, step: usize, theta: &[f64], out: &mut [f64]) -> Result<()>;
    /// The `x` with `x = theta - rate * mean(x)`. Only `Scheme::Idealised` asks for it.
    fn prox(&mut self, step: usize, theta: &[f64], rate: f64, out: &mut [f64]) -> Result<()>;
}

#[derive(Debug, PartialEq)]
pub enum Halt {
    Failed(Error),
    /// An iterate or a value is not finite, or has run away.
    Diverged {
        step: usize,
    },
    /// This element of the mean kept one sign while that of theta went over this `span`.
    NoRoot {
        element: usize,
        positive: bool,
        span: [f64; 2],
    },
    /// The mean falls as theta rises.
    Decreasing,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Outcome<T> = std::result::Result<T, Halt>;

pub struct Oracle<'a> {
    experiment: &'a mut dyn Experiment,
    workers: &'a Workers<'a>,
    pub budget: usize,
    pub spent: usize,
    /// The latest value.
    pub value: Vector,
    /// For each element, the least and the greatest value so far; and the same of theta.
    pub ranges: Vec<[f64; 2]>,
    spans: Vec<[f64; 2]>,
    pub trace: Trace,
    next_record: usize,
}

impl<'a> Oracle<'a> {
    pub fn new(
        experiment: &'a mut dyn Experiment,
        start: &[f64],
        budget: usize,
        workers: &'a Workers<'a>,
    ) -> Self {
        let ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; start.len()];
        Self {
            experiment,
            workers,
            budget,
            spent: 0,
            value: Vector::zeros(start.len()),
            spans: ranges.clone(),
            ranges,
            trace: Trace { steps: vec![0], estimates: vec![Vector::from_column_slice(start)] },
            next_record: 1,
        }
    }

    pub fn size(&self) -> usize {
        self.value.len()
    }

    pub fn left(&self) -> usize {
        self.budget.saturating_sub(self.spent)
    }

    /// Spends a step on `value` at `theta`, which must be finite.
    pub fn sample(&mut self, theta: &Vector) -> Outcome<()> {
        self.explore(theta)?;
        if self.value.iter().any(|value| value.abs() == HUGE) {
            return Err(Halt::Diverged { step: self.spent });
        }
        Ok(())
    }

    /// As `sample`, at a point that may be far out.
    pub fn explore(&mut self, theta: &Vector) -> Outcome<()> {
        self.check(theta)?;
        if self.spent.is_multiple_of(POLL_INTERVAL) {
            self.workers.report(self.spent)?;
        }
        self.spent += 1;
        self.experiment.draw(self.spent)?;
        Ok(self.repeat(theta)?)
    }

    /// Sets `value` at another point for the same draw, which costs no step.
    pub fn repeat(&mut self, theta: &Vector) -> Result<()> {
        self.experiment.evaluate(self.spent, theta.as_slice(), self.value.as_mut_slice())?;
        let extend = |range: &mut [f64; 2], x: f64| *range = [range[0].min(x), range[1].max(x)];
        for (j, value) in self.value.iter_mut().enumerate() {
            if value.is_infinite() {
                *value = HUGE.copysign(*value);
            }
            extend(&mut self.ranges[j], *value);
            extend(&mut self.spans[j], theta[j]);
        }
        Ok(())
    }

    pub fn prox(&mut self, theta: &Vector, rate: f64, out: &mut Vector) -> Outcome<()> {
        self.check(theta)?;
        Ok(self.experiment.prox(self.spent + 1, theta.as_slice(), rate, out.as_mut_slice())?)
    }

    pub fn check(&self, theta: &Vector) -> Outcome<()> {
        let finite = theta.iter().all(|value| value.is_finite());
        if finite { Ok(()) } else { Err(Halt::Diverged { step: self.spent }) }
    }

    /// Whether element `j` of theta has kept one sign so far, and so may have no other.
    pub fn keeps_sign(&self, j: usize) -> bool {
        self.spans[j][0] * self.spans[j][1] > 0.0
    }

    pub fn no_root(&self, element: usize, positive: bool) -> Halt {
        Halt::NoRoot { element, positive, span: self.spans[element] }
    }

    /// Adds `estimate` to the path now and then: at every step at first.
    pub fn pass(&mut self, estimate: &Vector) {
        if self.spent >= self.next_record {
            self.record(estimate);
        }
    }

    pub fn record(&mut self, estimate: &Vector) {
        if self.trace.steps.last() == Some(&self.spent) {
            self.trace.steps.pop();
            self.trace.estimates.pop();
        }
        self.trace.steps.push(self.spent);
        self.trace.estimates.push(estimate.clone());
        self.next_record = self.spent + 1 + (self.spent / 50).min((self.budget - 1) / PATH_POINTS);
    }
}
