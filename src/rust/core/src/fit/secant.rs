//! The metric of the cheap corrections: the implicit pass's information, sharpened by what each
//! correction showed about the true one (limited-memory BFGS).

use crate::Vector;
use crate::linalg::Cholesky;

pub struct Secant {
    factor: Cholesky,
    /// The sum of the curvatures in the factored information.
    mass: f64,
    /// Steps taken, each with the fall in the score along it.
    pairs: Vec<(Vector, Vector)>,
}

impl Secant {
    pub fn new(factor: Cholesky, mass: f64) -> Self {
        Self { factor, mass, pairs: Vec::new() }
    }

    pub fn observe(&mut self, step: Vector, fall: Vector) {
        if step.dot(&fall) > 0.0 {
            self.pairs.push((step, fall));
        }
    }

    /// The step for `score`, at a point where the curvatures sum to `mass`.
    pub fn step(&self, score: &Vector, mass: f64) -> Vector {
        let mut rest = score.clone();
        let mut lengths = Vec::new();
        for (step, fall) in self.pairs.iter().rev() {
            let length = step.dot(&rest) / step.dot(fall);
            rest.axpy(-length, fall, 1.0);
            lengths.push(length);
        }
        let mut result = self.factor.solve(&rest) * (self.mass / mass);
        for ((step, fall), length) in self.pairs.iter().zip(lengths.iter().rev()) {
            result.axpy(length - fall.dot(&result) / step.dot(fall), step, 1.0);
        }
        result
    }
}
