//! The steps of Robbins-Monro and its proximal forms, and what they do to errors and noise.

use super::implicit::ImplicitStep;
use super::moments::inverse;
use super::oracle::{Oracle, Outcome};
use crate::inference::{LinearStep, Propagation, propagate};
use crate::method::Rate;
use crate::{Matrix, Vector};

const RATES_AHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Scheme {
    Classic,
    /// Approaches the proximal point in `inner` steps, and may close with an explicit one.
    Nested {
        inner: usize,
        closing: bool,
    },
    /// Is given the proximal point of the mean.
    Idealised,
    /// Solves for the proximal point of each draw.
    Implicit,
}

impl Scheme {
    pub fn calls_per_step(self) -> usize {
        match self {
            Self::Nested { inner, closing } => inner + usize::from(closing),
            _ => 1,
        }
    }

    /// The standard errors from zero at which the mean of a run's later values shows a drift.
    pub(super) fn drift_score(self) -> f64 {
        // A closing step ignores the inner values, so they know the root better than the iterate
        // does.
        let unused = if let Self::Nested { inner, closing: true } = self { inner } else { 0 };
        4.5 * (1.0 + unused as f64).sqrt()
    }
}

/// After `k` inner steps, the nested iterate is its origin less this times the sum of the values.
#[inline(always)]
pub fn nested_gain(rate: f64, k: f64, lipschitz: f64) -> f64 {
    rate / (k + rate * lipschitz)
}

/// Turns values into directions.
#[derive(Clone)]
pub struct Conditioner {
    pub matrix: Matrix,
    /// Stands in for it where a rate must be one number.
    pub least_gain: f64,
    /// The size of a typical move in each element.
    pub units: Vector,
}

/// A stretch of steps at one rate.
pub struct Leg {
    pub scheme: Scheme,
    pub rate: Rate,
    /// The rate's count of steps starts after this.
    pub offset: usize,
    pub steps: usize,
    /// Bounds the slope of the conditioned mean.
    pub lipschitz: f64,
    pub conditioner: Option<Conditioner>,
    pub average: bool,
}

impl Leg {
    /// `theta -= gain * conditioner * value`.
    pub fn descend(&self, theta: &mut Vector, gain: f64, value: &Vector) {
        match &self.conditioner {
            Some(conditioner) => theta.gemv(-gain, &conditioner.matrix, value, 1.0),
            None => theta.axpy(-gain, value, 1.0),
        }
    }

    fn prox_rate(&self, rate: f64) -> f64 {
        rate * self.conditioner.as_ref().map_or(1.0, |conditioner| conditioner.least_gain)
    }

    /// The last iterate or the average. `observe` sees each point that is sampled, and its value.
    pub fn run(
        &self,
        oracle: &mut Oracle,
        start: &Vector,
        mut observe: impl FnMut(&Vector, &Vector),
    ) -> Outcome<Vector> {
        let [mut theta, mut output, mut point, mut sum] = [(); 4].map(|()| start.clone());
        let mut implicit = ImplicitStep::new(start.len());
        let mut rates = [0.0; RATES_AHEAD];
        let mut sample = |oracle: &mut Oracle, point: &Vector| {
            oracle.sample(point).map(|()| observe(point, &oracle.value))
        };
        for n in 0..self.steps {
            if n % RATES_AHEAD == 0 {
                self.rate.fill(self.offset + n + 1, &mut rates);
            }
            let rate = rates[n % RATES_AHEAD];
            match self.scheme {
                Scheme::Classic => {
                    sample(oracle, &theta)?;
                    self.descend(&mut theta, rate, &oracle.value);
                }
                Scheme::Nested { inner, closing } => {
                    sum.fill(0.0);
                    point.copy_from(&theta);
                    for k in 1..=inner {
                        sample(oracle, &point)?;
                        sum += &oracle.value;
                        point.copy_from(&theta);
                        self.descend(&mut point, nested_gain(rate, k as f64, self.lipschitz), &sum);
                    }
                    if closing {
                        sample(oracle, &point)?;
                        self.descend(&mut theta, rate, &oracle.value);
                    } else {
                        theta.copy_from(&point);
                    }
                }
                Scheme::Idealised => {
                    oracle.prox(&theta, self.prox_rate(rate), &mut point)?;
                    sample(oracle, &point)?;
                    self.descend(&mut theta, rate, &oracle.value);
                }
                Scheme::Implicit => {
                    sample(oracle, &theta)?;
                    implicit.take(self, oracle, &mut theta, rate)?;
                }
            }
            oracle.check(&theta)?;
            let weight = if self.average { 1.0 / (n + 1) as f64 } else { 1.0 };
            output.axpy(weight, &theta, 1.0 - weight);
            oracle.pass(&output);
        }
        oracle.record(&output);
        Ok(output)
    }

    /// The error of the output, where the mean is linear with this `slope`, and a value has the
    /// covariance `noise`.
    pub fn errors(&self, slope: &Matrix, noise: &Matrix) -> Propagation {
        let (conditioned, noise) = match &self.conditioner {
            Some(Conditioner { matrix, .. }) => {
                (matrix * slope, matrix * noise * matrix.transpose())
            }
            None => (slope.clone(), noise.clone()),
        };
        let identity = Matrix::identity(slope.nrows(), slope.nrows());
        let resolvent =
            |scaled: Matrix| inverse(&(&identity + scaled)).unwrap_or(&identity * f64::NAN);
        // An explicit step from the origin, with the value at a point whose error is `at`.
        let explicit = |rate: f64, at: LinearStep| {
            let pull = &conditioned * rate;
            LinearStep {
                contraction: &identity - &pull * at.contraction,
                noise: &pull * at.noise * pull.transpose() + &noise * (rate * rate),
            }
        };
        let exact = |contraction: Matrix| LinearStep { contraction, noise: &identity * 0.0 };
        propagate(slope.nrows(), self.steps, self.average, |n| {
            let mut rate = [0.0];
            self.rate.fill(self.offset + n, &mut rate);
            let rate = rate[0];
            match self.scheme {
                Scheme::Classic => explicit(rate, exact(identity.clone())),
                Scheme::Idealised => explicit(rate, exact(resolvent(slope * self.prox_rate(rate)))),
                Scheme::Implicit => {
                    let contraction = resolvent(&conditioned * rate);
                    let gain = &contraction * rate;
                    LinearStep { noise: &gain * &noise * gain.transpose(), contraction }
                }
                Scheme::Nested { inner, closing } => {
                    let end = self.inner_errors(&conditioned, &noise, rate, inner);
                    if closing { explicit(rate, end) } else { end }
                }
            }
        })
    }

    /// Follows the sum of the inner values: its slope in the origin, and its covariance.
    fn inner_errors(&self, slope: &Matrix, noise: &Matrix, rate: f64, inner: usize) -> LinearStep {
        let identity = Matrix::identity(slope.nrows(), slope.nrows());
        let (mut sum_slope, mut sum_noise) = (slope.clone(), noise.clone());
        let (mut keep, mut product) = (identity.clone(), identity.clone());
        for k in 1..inner {
            let gain = nested_gain(rate, k as f64, self.lipschitz);
            keep.zip_zip_apply(&identity, slope, |keep, one, slope| *keep = one - gain * slope);
            keep.mul_to(&sum_slope, &mut product);
            product.add_to(slope, &mut sum_slope);
            keep.mul_to(&sum_noise, &mut product);
            product.transpose_mut();
            sum_noise.copy_from(noise);
            sum_noise.gemm(1.0, &keep, &product, 1.0);
        }
        let gain = nested_gain(rate, inner as f64, self.lipschitz);
        LinearStep { contraction: identity - sum_slope * gain, noise: sum_noise * (gain * gain) }
    }
}
