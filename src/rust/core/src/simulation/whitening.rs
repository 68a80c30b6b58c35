//! Inverse square roots of covariances that may be singular, whatever their units.

use crate::{Error, Matrix, Result, Vector};

/// An eigenvalue of a correlation matrix below this is rounding error.
const NEGLIGIBLE: f64 = 1e-12;

pub struct Whitening {
    /// `W`, with `W C W' = I`. It has a row for each direction in which `C` is not zero.
    pub map: Matrix,
    /// How far each coordinate lies in the other directions, from 0 to 1.
    pub lost: Vector,
}

impl Whitening {
    pub fn new(covariance: &Matrix) -> Result<Self> {
        if !covariance.iter().all(|value| value.is_finite()) {
            return Err(Error::NotFinite);
        }
        let size = covariance.nrows();
        let scales = covariance.diagonal().map(|v| if v > 0.0 { v.sqrt().recip() } else { 0.0 });
        let correlation =
            Matrix::from_fn(size, size, |i, j| covariance[(i, j)] * scales[i] * scales[j]);
        let eigen = correlation.symmetric_eigen();
        let (kept, dropped): (Vec<_>, Vec<_>) =
            (0..size).partition(|&k| eigen.eigenvalues[k] > NEGLIGIBLE);
        let map = Matrix::from_fn(kept.len(), size, |k, j| {
            eigen.eigenvectors[(j, kept[k])] * scales[j] / eigen.eigenvalues[kept[k]].sqrt()
        });
        let lost = Vector::from_fn(size, |j, _| {
            dropped.iter().map(|&k| eigen.eigenvectors[(j, k)].powi(2)).sum::<f64>().sqrt()
        });
        Ok(Self { map, lost })
    }

    pub fn rank(&self) -> usize {
        self.map.nrows()
    }

    pub fn is_singular(&self) -> bool {
        self.rank() < self.map.ncols()
    }
}
