//! The implicit step for one draw: the `x` with `x = theta - rate * conditioner * value(x)`.

use super::moments::inverse;
use super::oracle::Oracle;
use super::step::Leg;
use crate::method::{Accuracy, solve_implicit};
use crate::{Matrix, Result, Vector};

const ACCURACY: Accuracy = Accuracy { tolerance: 1e-10, self_concordant: false };
/// Of the residual, relative to the move.
const NEWTON_TOLERANCE: f64 = 1e-8;
const MOST_NEWTON_STEPS: usize = 50;
const MOST_HALVINGS: usize = 12;

pub struct ImplicitStep {
    explicit: Vector,
    weights: Vector,
    point: Vector,
    residual: Vector,
    /// The slope along the last step, which starts the next search.
    slope: f64,
}

impl ImplicitStep {
    pub fn new(size: usize) -> Self {
        let [explicit, weights, point, residual] = [(); 4].map(|()| Vector::zeros(size));
        Self { explicit, weights, point, residual, slope: 0.0 }
    }

    /// The oracle holds the value at `theta`.
    pub fn take(
        &mut self,
        leg: &Leg,
        oracle: &mut Oracle,
        theta: &mut Vector,
        rate: f64,
    ) -> Result<()> {
        if oracle.value.amax() == 0.0 {
            return Ok(());
        }
        self.search_line(leg, oracle, theta, rate)?;
        if theta.len() > 1 {
            self.refine(leg, oracle, theta, rate)?;
        }
        theta.copy_from(&self.point);
        Ok(())
    }

    /// Finds the share of the explicit step to take. That is the whole answer for one unknown, and
    /// wherever a draw's values all point one way, as a regression's do.
    fn search_line(
        &mut self,
        leg: &Leg,
        oracle: &mut Oracle,
        theta: &Vector,
        rate: f64,
    ) -> Result<()> {
        let Self { explicit, weights, point, .. } = self;
        explicit.fill(0.0);
        leg.descend(explicit, rate, &oracle.value);
        weights.copy_from(if explicit.dot(&oracle.value) < 0.0 { explicit } else { &oracle.value });
        *weights /= weights.amax();
        let at_theta = weights.dot(&oracle.value);
        let mut last = (0.0, -1.0);
        let mut equation = |share: f64| {
            point.copy_from(theta);
            point.axpy(share, explicit, 1.0);
            if point == theta {
                return Ok((0.0, 1.0));
            }
            if !point.iter().all(|value| value.is_finite()) {
                return Ok((f64::NAN, f64::NAN));
            }
            oracle.repeat(point)?;
            let value = share - weights.dot(&oracle.value) / at_theta;
            let secant = (value - last.1) / (share - last.0);
            last = (share, value);
            // A secant across a jump, or from far out, would pass for convergence.
            let misleads = value.abs() > 1e-6 && (value / secant).abs() < 1e-6 * share;
            Ok((value, if misleads { f64::NAN } else { secant }))
        };
        let share = solve_implicit(&mut equation, (-1.0, 1.0 + rate * self.slope), ACCURACY)?;
        self.slope = ((1.0 / share - 1.0) / rate).clamp(0.0, 1e6 / rate);
        point.copy_from(theta);
        point.axpy(share, explicit, 1.0);
        Ok(())
    }

    /// Newton's method with differences. It stops where it gains nothing, as at a jump.
    fn refine(&mut self, leg: &Leg, oracle: &mut Oracle, theta: &Vector, rate: f64) -> Result<()> {
        let unit = |j: usize| leg.conditioner.as_ref().map_or(1.0, |c| c.units[j]);
        let norm =
            |vector: &Vector| (0..vector.len()).map(|j| (vector[j] / unit(j)).abs()).sum::<f64>();
        let mut residual_at = |point: &Vector, out: &mut Vector| {
            oracle.repeat(point).map(|()| {
                point.sub_to(theta, out);
                leg.descend(out, -rate, &oracle.value);
            })
        };
        let Self { point, residual, weights: trial, explicit: trial_residual, .. } = self;
        residual_at(point, residual)?;
        for _ in 0..MOST_NEWTON_STEPS {
            point.sub_to(theta, trial);
            let moved = norm(trial);
            if norm(residual) <= NEWTON_TOLERANCE * moved + 8.0 * f64::EPSILON * norm(point) {
                break;
            }
            let mut jacobian = Matrix::zeros(point.len(), point.len());
            for (j, mut column) in jacobian.column_iter_mut().enumerate() {
                trial.copy_from(point);
                trial[j] += (1e-5 * moved * unit(j)).max(1e-9 * point[j].abs());
                residual_at(trial, trial_residual)?;
                trial_residual.sub_to(residual, &mut column);
                column /= trial[j] - point[j];
            }
            let Some(mut newton) = inverse(&jacobian).map(|inverse| inverse * &*residual) else {
                break;
            };
            let mut gained = false;
            for _ in 0..MOST_HALVINGS {
                point.sub_to(&newton, trial);
                residual_at(trial, trial_residual)?;
                gained = norm(trial_residual) < norm(residual) * (1.0 - 1e-4);
                if gained {
                    break;
                }
                newton /= 2.0;
            }
            if !gained {
                break;
            }
            std::mem::swap(point, trial);
            std::mem::swap(residual, trial_residual);
        }
        Ok(())
    }
}
