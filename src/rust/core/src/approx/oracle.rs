//! The noisy function, and the budget of calls to it.

use super::domain::Scale;
use crate::fit::Trace;
use crate::{Error, Result, Vector, Workers};

/// Calls between two looks at the monitor.
const POLL_INTERVAL: usize = 8;
/// The path has about this many evenly spaced points.
const PATH_POINTS: usize = 1000;
/// Stands in for an infinite value, whose sign a search can still use.
const HUGE: f64 = 1e120;
const EMPTY: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];
/// Values are rare events where one end of their range is this many times as far from zero.
const LEAST_RARITY: f64 = 12.0;

/// A function whose mean increases. `step` counts from one, and is for messages.
pub trait Experiment {
    /// Makes the draw that `evaluate` uses, if it uses one.
    fn draw(&mut self, step: usize) -> Result<()>;
    /// `false` if the value is undefined. It may be infinite.
    fn evaluate(&mut self, step: usize, theta: &[f64], out: &mut [f64]) -> Result<bool>;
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
    /// The function had no value here.
    Undefined {
        step: usize,
        theta: Vector,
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

/// Points come in the coordinates of the `scales`. The path and any `Halt` are in theta's own.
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
    /// How many values have equalled each end of the `ranges`, and how many there have been.
    at_ends: Vec<[usize; 2]>,
    values: usize,
    scales: Vec<Scale>,
    /// The theta of the latest call.
    theta: Vector,
    /// An undefined value that `repeat` met, and that no edge of the domain explains.
    lapse: Option<Halt>,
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
        let ranges = vec![EMPTY; start.len()];
        Self {
            experiment,
            workers,
            budget,
            spent: 0,
            value: Vector::zeros(start.len()),
            spans: ranges.clone(),
            ranges,
            at_ends: vec![[0; 2]; start.len()],
            values: 0,
            scales: vec![Scale::PLAIN; start.len()],
            theta: Vector::from_column_slice(start),
            lapse: None,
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
    pub fn explore(&mut self, point: &Vector) -> Outcome<()> {
        self.check(point)?;
        self.spend()?;
        self.move_to(point);
        if self.evaluate()? { Ok(()) } else { Err(self.undefined()) }
    }

    /// Sets `value` at another point for the same draw, which costs no step. Outside the function's
    /// domain that is NaN.
    pub fn repeat(&mut self, point: &Vector) -> Result<()> {
        self.move_to(point);
        if !self.evaluate()? {
            if self.evaluate()? && self.lapse.is_none() {
                self.lapse = Some(self.undefined());
            }
            self.value.fill(f64::NAN);
        }
        Ok(())
    }

    /// Spends a step at `theta`, which is in its own coordinates, and makes no use of the value.
    pub fn is_defined(&mut self, theta: &Vector) -> Outcome<bool> {
        self.spend()?;
        Ok(self.experiment.evaluate(self.spent, theta.as_slice(), self.value.as_mut_slice())?)
    }

    fn spend(&mut self) -> Result<()> {
        if self.spent.is_multiple_of(POLL_INTERVAL) {
            self.workers.report(self.spent)?;
        }
        self.spent += 1;
        self.experiment.draw(self.spent)
    }

    fn move_to(&mut self, point: &Vector) {
        for ((theta, scale), &coordinate) in self.theta.iter_mut().zip(&self.scales).zip(point) {
            *theta = scale.theta(coordinate);
        }
    }

    fn evaluate(&mut self) -> Result<bool> {
        let Self { theta, value, spent, .. } = self;
        // A search can use the sign of an infinite value, but needs a finite one to start from.
        if !self.experiment.evaluate(*spent, theta.as_slice(), value.as_mut_slice())?
            || *spent == 1 && self.values == 0 && value.amax().is_infinite()
        {
            return Ok(false);
        }
        let extend = |range: [f64; 2], x: f64| [range[0].min(x), range[1].max(x)];
        for (j, value) in value.iter_mut().enumerate() {
            if value.is_infinite() {
                *value = HUGE.copysign(*value);
            }
            let range = extend(self.ranges[j], *value);
            for (end, count) in self.at_ends[j].iter_mut().enumerate() {
                let earlier = if range[end] == self.ranges[j][end] { *count } else { 0 };
                *count = earlier + usize::from(*value == range[end]);
            }
            self.ranges[j] = range;
            self.spans[j] = extend(self.spans[j], theta[j]);
        }
        self.values += 1;
        Ok(true)
    }

    fn undefined(&self) -> Halt {
        Halt::Undefined { step: self.spent, theta: self.theta.clone() }
    }

    pub fn prox(&mut self, point: &Vector, rate: f64, out: &mut Vector) -> Outcome<()> {
        self.check(point)?;
        self.move_to(point);
        let rate = rate * self.stretches(&self.theta).fold(f64::INFINITY, f64::min);
        self.experiment.prox(self.spent + 1, self.theta.as_slice(), rate, out.as_mut_slice())?;
        out.iter_mut().zip(&self.scales).for_each(|(out, scale)| *out = scale.coordinate(*out));
        Ok(())
    }

    pub fn check(&mut self, point: &Vector) -> Outcome<()> {
        let finite = point.iter().all(|value| value.is_finite());
        self.lapse
            .take()
            .or((!finite).then_some(Halt::Diverged { step: self.spent }))
            .map_or(Ok(()), Err)
    }

    pub fn scales(&self) -> &[Scale] {
        &self.scales
    }

    /// The derivatives of `theta` in its coordinates.
    pub fn stretches(&self, theta: &Vector) -> impl Iterator<Item = f64> {
        self.scales.iter().zip(theta).map(|(scale, &theta)| scale.stretch(theta))
    }

    /// Forgets the values so far, and gives the latest estimate in the coordinates of new `scales`.
    pub fn start_again(&mut self, scales: Vec<Scale>) -> Vector {
        self.ranges.fill(EMPTY);
        self.values = 0;
        self.scales = scales;
        Vector::from_fn(self.size(), |j, _| self.scales[j].start(self.latest()[j]))
    }

    /// The last estimate on the path.
    pub fn latest(&self) -> &Vector {
        self.trace.estimates.last().unwrap_or(&self.theta)
    }

    /// The point nearest to `theta` within the spans over which the function has been defined.
    pub fn nearest_tried(&self, theta: &Vector) -> Option<Vector> {
        let clamp = |j: usize, _| theta[j].clamp(self.spans[j][0], self.spans[j][1]);
        (self.spans[0] != EMPTY).then(|| Vector::from_fn(theta.len(), clamp))
    }

    /// Where rare events carry element `j`'s mean, the value that it has without one.
    pub fn resting_value(&self, j: usize) -> Option<f64> {
        let range = self.ranges[j];
        let near = usize::from(range[1] < -range[0]);
        (-range[1 - near] / range[near] > LEAST_RARITY
            && range[near] != 0.0
            && self.at_ends[j][near] > (self.values / 4).max(10))
        .then_some(range[near])
    }

    /// Whether coordinate `j` has kept one sign so far, and so may have no other.
    pub fn keeps_sign(&self, j: usize) -> bool {
        self.scales[j].is_plain() && self.spans[j][0] * self.spans[j][1] > 0.0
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
        self.move_to(estimate);
        self.trace.estimates.push(self.theta.clone());
        self.next_record = self.spent + 1 + (self.spent / 50).min((self.budget - 1) / PATH_POINTS);
    }
}
