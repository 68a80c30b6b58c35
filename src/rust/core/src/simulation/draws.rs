//! Summaries of statistics that were drawn one after another at the same parameters.

use super::newton::{Quadratic, maximise};
use super::whitening::Whitening;
use super::{Failure, Outcome};
use crate::{Matrix, Result, Vector};

const FEWEST_BATCHES: usize = 15;

pub struct Draws {
    /// A column for each draw, less the mean.
    pub centred: Matrix,
    pub mean: Vector,
    pub whitening: Whitening,
}

impl Draws {
    pub fn new(mut values: Matrix) -> Result<Self> {
        // Measured from the first draw, a statistic that never changes has exactly no variance.
        let first = values.column(0).into_owned();
        shift(&mut values, &-&first);
        let offset = values.column_mean();
        shift(&mut values, &-&offset);
        let whitening = Whitening::new(&(outer(&values) / (values.ncols() - 1) as f64))?;
        Ok(Self { centred: values, mean: first + offset, whitening })
    }

    pub fn count(&self) -> usize {
        self.centred.ncols()
    }

    /// The largest correlation of a statistic or a principal component with its previous draw.
    pub fn autocorrelation(&self) -> f64 {
        let pairs = self.count() - 1;
        let largest = |series: &Matrix| {
            series
                .row_iter()
                .map(|row| row.columns(0, pairs).dot(&row.columns(1, pairs)) / row.norm_squared())
                .fold(0.0, f64::max)
        };
        largest(&self.centred).max(largest(&(&self.whitening.map * &self.centred)))
    }

    /// The variance of the mean of `series`, which has a centred column for each draw, from the
    /// means of overlapping batches.
    pub fn variance_of_mean(&self, series: &Matrix) -> Matrix {
        let (count, correlation) = (self.count(), self.autocorrelation());
        let wanted = (40.0 * correlation / (1.0 - correlation)).ceil() as usize;
        let length = wanted.min(count / FEWEST_BATCHES).max(1);
        let mut sums = Matrix::zeros(series.nrows(), count - length + 1);
        let mut sum = series.columns(0, length - 1).column_sum();
        for first in 0..sums.ncols() {
            sum += series.column(first + length - 1);
            sums.set_column(first, &sum);
            sum -= series.column(first);
        }
        outer(&sums) / (length * (count - length) * sums.ncols()) as f64
    }
}

pub fn shift(columns: &mut Matrix, by: &Vector) {
    for mut column in columns.column_iter_mut() {
        column += by;
    }
}

pub fn outer(columns: &Matrix) -> Matrix {
    columns * columns.transpose()
}

/// Whether the origin is strictly inside the convex hull of the columns. It is just when some
/// exponential tilting of them has mean zero.
pub fn surround_origin(points: &Matrix) -> Outcome<bool> {
    let tilted = |tilt: &Vector| {
        let logs = points.tr_mul(tilt);
        let largest = logs.max();
        let weights = logs.map(|log| (log - largest).exp());
        let total = weights.sum();
        let mean = points * &weights / total;
        let spread = Matrix::from_fn(points.nrows(), points.ncols(), |j, i| {
            (points[(j, i)] - mean[j]) * (weights[i] / total).sqrt()
        });
        Ok(Quadratic { value: -largest - total.ln(), score: -mean, information: outer(&spread) })
    };
    match maximise(Vector::zeros(points.nrows()), tilted) {
        Err(Failure::Core(error)) => Err(error.into()),
        other => Ok(other.is_ok()),
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn only_an_inner_point_is_surrounded() {
        let square = Matrix::from_column_slice(2, 4, &[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0]);
        for (point, inside) in [
            ([0.5, 0.5], true),
            ([0.01, 0.98], true),
            ([0.0, 0.5], false),
            ([1.0, 1.0], false),
            ([1.2, 0.5], false),
        ] {
            let mut points = square.clone();
            shift(&mut points, &-Vector::from_row_slice(&point));
            assert_eq!(surround_origin(&points), Ok(inside), "{point:?}");
        }
    }

    #[test]
    fn batch_means_find_the_variance_of_an_autoregression() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let (count, mut state) = (100_000, 0.0);
        let series = Matrix::from_fn(1, count, |_, _| {
            state = 0.6 * state + random.random::<f64>();
            state
        });
        let draws = Draws::new(series).unwrap();
        let expected = 1.0 / 12.0 / 0.4f64.powi(2) / count as f64;
        assert!((draws.autocorrelation() - 0.6).abs() < 0.01);
        assert!((draws.variance_of_mean(&draws.centred)[0] / expected - 1.0).abs() < 0.1);
    }
}
