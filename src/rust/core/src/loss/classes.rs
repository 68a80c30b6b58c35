//! Losses with several predictors to a row, and the multinomial one.

use crate::{Matrix, Result, Vector};

/// A loss of one row, as a function of its predictors. Results have the weight applied.
pub trait VectorLoss {
    fn predictors(&self) -> usize;

    /// Fills `score` with the gradient of the log-likelihood.
    fn score(&self, response: f64, weight: f64, eta: &Vector, score: &mut Vector) -> Result<()>;

    /// Minus the derivative of the score.
    fn curvature(&self, response: f64, weight: f64, eta: &Vector) -> Result<Matrix>;

    /// A matrix whose square, with its transpose, is the expected curvature.
    fn information_root(&self, weight: f64, eta: &Vector) -> Matrix;

    /// `None` where only the score is known.
    fn deviance(&self, response: f64, weight: f64, eta: &Vector) -> Option<f64>;
}

/// The response numbers the classes from 0. Class 0 is the baseline, and has no predictor.
#[derive(Clone, Copy)]
pub struct Multinomial {
    pub classes: usize,
}

/// The log of the sum of the classes' odds.
fn log_total(eta: &Vector) -> f64 {
    let top = eta.max().max(0.0);
    top + ((-top).exp() + eta.iter().map(|eta| (eta - top).exp()).sum::<f64>()).ln()
}

fn probabilities(eta: &Vector) -> Vector {
    let total = log_total(eta);
    eta.map(|eta| (eta - total).exp())
}

impl VectorLoss for Multinomial {
    fn predictors(&self) -> usize {
        self.classes - 1
    }

    fn score(&self, response: f64, weight: f64, eta: &Vector, score: &mut Vector) -> Result<()> {
        let total = log_total(eta);
        for (k, score) in score.iter_mut().enumerate() {
            let log = eta[k] - total;
            *score = -weight * if response as usize == k + 1 { log.exp_m1() } else { log.exp() };
        }
        Ok(())
    }

    fn curvature(&self, _: f64, weight: f64, eta: &Vector) -> Result<Matrix> {
        let shares = probabilities(eta);
        let size = shares.len();
        Ok(Matrix::from_fn(size, size, |k, l| weight * shares[k] * (f64::from(k == l) - shares[l])))
    }

    fn information_root(&self, weight: f64, eta: &Vector) -> Matrix {
        let shares = probabilities(eta);
        let baseline = (1.0 - shares.sum()).max(0.0);
        Matrix::from_fn(shares.len(), self.classes, |k, class| {
            let share = shares.get(class).copied().unwrap_or(baseline);
            (weight * share).sqrt() * (f64::from(k == class) - shares[k])
        })
    }

    fn deviance(&self, response: f64, weight: f64, eta: &Vector) -> Option<f64> {
        let own = (response as usize).checked_sub(1).map_or(0.0, |k| eta[k]);
        Some(2.0 * weight * (log_total(eta) - own))
    }
}
