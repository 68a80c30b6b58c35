//! Running means and cross-products.

use crate::{Matrix, Vector};

#[derive(Clone)]
pub struct Moments {
    pub count: f64,
    pub mean: Vector,
    /// Sums of products about the mean.
    pub scatter: Matrix,
    gap: Vector,
}

impl Moments {
    pub fn new(size: usize) -> Self {
        let zeros = Vector::zeros(size);
        Self { count: 0.0, mean: zeros.clone(), scatter: Matrix::zeros(size, size), gap: zeros }
    }

    pub fn add<'a>(&mut self, values: impl IntoIterator<Item = &'a f64>) {
        self.count += 1.0;
        for ((gap, mean), value) in self.gap.iter_mut().zip(&mut self.mean).zip(values) {
            *gap = value - *mean;
            *mean += *gap / self.count;
        }
        self.scatter.ger(1.0 - 1.0 / self.count, &self.gap, &self.gap, 1.0);
    }

    pub fn merge(&mut self, other: &Self) {
        let share = other.count / (self.count + other.count).max(1.0);
        let gap = &other.mean - &self.mean;
        self.scatter += &other.scatter;
        self.scatter.ger(self.count * share, &gap, &gap, 1.0);
        self.mean.axpy(share, &gap, 1.0);
        self.count += other.count;
    }

    pub fn covariance(&self) -> Matrix {
        &self.scatter / (self.count - 1.0).max(1.0)
    }

    /// The distance of element `j`'s mean from zero, in standard errors.
    pub fn score(&self, j: usize) -> f64 {
        let variance = self.scatter[(j, j)] / (self.count - 1.0).max(1.0);
        if self.mean[j] == 0.0 { 0.0 } else { self.mean[j] / (variance / self.count).sqrt() }
    }
}

/// A matrix `W` that makes `W C W'` the identity, once `shrinkage` has pulled the correlations of
/// the covariance `C` towards zero.
pub fn whitener(covariance: &Matrix, shrinkage: f64) -> Option<Matrix> {
    let scales = covariance.diagonal().map(|variance| 1.0 / variance.sqrt());
    let correlations = covariance.map_with_location(|i, j, value| {
        if i == j { 1.0 } else { value * scales[i] * scales[j] * (1.0 - shrinkage) }
    });
    let whitener =
        correlations.cholesky()?.l().solve_lower_triangular(&Matrix::from_diagonal(&scales));
    whitener.filter(is_finite)
}

/// The inverse of a matrix whose rows and columns may be on any scales.
pub fn inverse(matrix: &Matrix) -> Option<Matrix> {
    let scales = Vector::from_fn(matrix.nrows(), |i, _| 1.0 / matrix.row(i).amax());
    let balanced = matrix.map_with_location(|i, _, value| value * scales[i]);
    balanced.lu().solve(&Matrix::from_diagonal(&scales)).filter(is_finite)
}

pub fn is_finite(matrix: &Matrix) -> bool {
    matrix.iter().all(|value| value.is_finite())
}
