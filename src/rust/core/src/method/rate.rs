//! Learning rates.

use crate::kernels::vector::{apply, powers};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Rate {
    /// `g / (1 + damping * g)`, where `g = first * n^-exponent`.
    Power { first: f64, exponent: f64, damping: f64 },
    /// `constant` up to step `switch`, and then `constant / (1 + constant * slope * (n - switch))`.
    /// With no `switch`, it comes after the first `window` of steps that does not lower the loss.
    SearchConverge { constant: f64, slope: f64, switch: Option<usize>, window: usize },
}

impl Rate {
    /// The rates of the steps from number `first_step` on. Steps count from one.
    pub fn fill(&self, first_step: usize, out: &mut [f64]) {
        for (i, step) in out.iter_mut().enumerate() {
            *step = (first_step + i) as f64;
        }
        match *self {
            Self::Power { first, exponent, damping } => {
                powers(out, exponent);
                map(out, |power| first / (power + first * damping));
            }
            Self::SearchConverge { constant, slope, switch, .. } => {
                let switch = switch.map_or(f64::INFINITY, |step| step as f64);
                map(out, |step| constant / (1.0 + constant * slope * (step - switch).max(0.0)));
            }
        }
    }
}

fn map(values: &mut [f64], function: impl Fn(f64) -> f64) {
    apply(&[(); crate::BLOCK_ROWS], values, |value, ()| function(value));
}

/// A rate in use, with the search for its switch.
pub struct Schedule {
    pub rate: Rate,
    loss: f64,
    earlier_loss: f64,
}

impl Schedule {
    pub fn new(rate: Rate) -> Self {
        Self { rate, loss: 0.0, earlier_loss: f64::INFINITY }
    }

    /// While the switch is still sought: the step at which the window after `step` ends.
    pub fn window_end(&self, step: usize) -> Option<usize> {
        match self.rate {
            Rate::SearchConverge { switch: None, window, .. } => Some((step / window + 1) * window),
            _ => None,
        }
    }

    /// Takes note of the `loss` of the rows up to `step`, each measured before its update.
    pub fn observe(&mut self, step: usize, loss: f64) {
        if let Rate::SearchConverge { switch: switch @ None, window, .. } = &mut self.rate {
            self.loss += loss;
            if step.is_multiple_of(*window) {
                *switch = (self.loss >= self.earlier_loss).then_some(step);
                self.earlier_loss = std::mem::take(&mut self.loss);
            }
        }
    }
}
