//! A quadratic model of the loss plus the penalty, over the working set.

/// A column enters only if its slope passes its threshold by this share of it. So the copy of a
/// column stays out, and the largest lambda of a path gives zeros.
const ENTRY_MARGIN: f64 = 1e-10;

#[derive(Clone)]
pub struct Subproblem<'s> {
    /// Where the model was made, the score there, and the diagonal of the curvature.
    pub start: &'s [f64],
    pub scores: &'s [f64],
    pub diagonal: Vec<f64>,
    pub lasso: Vec<f64>,
    pub ridge: Vec<f64>,
    /// The rounding error of a slope, for a column of unit curvature.
    pub noise: f64,
    /// Where an iterative solve may do better to begin.
    pub guess: Option<Vec<f64>>,
}

#[derive(Clone)]
pub struct Step {
    pub beta: Vec<f64>,
    /// The model's score at `beta`.
    pub slopes: Vec<f64>,
    /// How much further the model could fall.
    pub remainder: f64,
}

pub fn breaks_threshold(slope: f64, threshold: f64) -> bool {
    slope.abs() > threshold * (1.0 + ENTRY_MARGIN)
}

impl Subproblem<'_> {
    pub fn size(&self) -> usize {
        self.start.len()
    }

    pub fn no_step(&self) -> Step {
        Step { beta: self.start.to_vec(), slopes: self.scores.to_vec(), remainder: 0.0 }
    }

    /// The side of zero that member `k` is on, or is drawn to.
    pub fn side(&self, step: &Step, k: usize) -> f64 {
        if step.beta[k] == 0.0 { step.slopes[k].signum() } else { step.beta[k].signum() }
    }

    /// The slope that the penalty does not balance. At the optimum it is 0.
    pub fn excess(&self, step: &Step, k: usize) -> f64 {
        let slope = step.slopes[k] - self.ridge[k] * step.beta[k];
        let threshold = self.lasso[k] + self.noise * self.diagonal[k].sqrt();
        if step.beta[k] == 0.0 && !breaks_threshold(slope, threshold) {
            return 0.0;
        }
        slope - self.lasso[k] * self.side(step, k)
    }

    /// How much the penalty rises from the start to `beta`.
    pub fn penalty_change(&self, beta: &[f64]) -> f64 {
        let change = |k: usize| {
            let (old, new) = (self.start[k], beta[k]);
            self.lasso[k] * (new.abs() - old.abs())
                + 0.5 * self.ridge[k] * (new - old) * (new + old)
        };
        (0..self.size()).map(change).sum()
    }

    /// How much the model's loss falls over a step.
    pub fn loss_fall(&self, step: &Step) -> f64 {
        let fall = |k: usize| (step.beta[k] - self.start[k]) * (self.scores[k] + step.slopes[k]);
        0.5 * (0..self.size()).map(fall).sum::<f64>()
    }

    pub fn gain(&self, step: &Step) -> f64 {
        self.loss_fall(step) - self.penalty_change(&step.beta)
    }

    /// Member `k`'s best value with the others fixed, given its `slope` at `beta`.
    pub fn best_alone(&self, k: usize, beta: f64, slope: f64) -> f64 {
        let pull = slope + self.diagonal[k] * beta;
        let curvature = self.diagonal[k] + self.ridge[k];
        if breaks_threshold(pull, self.lasso[k]) && curvature > 0.0 {
            (pull - self.lasso[k].copysign(pull)) / curvature
        } else {
            0.0
        }
    }
}
