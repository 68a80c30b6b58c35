//! The columns of one fit, standardised under its weights, and the penalty on each.

use super::Settings;
use super::column::{Column, dense_moments, total};
use super::likelihood::Likelihood;
use super::passes::each_column;
use crate::design::Stored;
use crate::kernels::vector::{Standardized, all, range};
use crate::{Error, Result, Workers};

/// A variance below this share of the squared distance from the centre has lost its digits.
const CANCELLED: f64 = 1e-4;

pub struct Standard<'a> {
    /// For each class in turn, `width` of them.
    pub columns: Vec<Column<'a>>,
    pub width: usize,
    /// Those that may have a coefficient.
    pub usable: Vec<usize>,
    /// The weights of `|b|` and `b^2 / 2` at a lambda of 1, on the scale of the summed loss.
    pub lasso: Vec<f64>,
    pub ridge: Vec<f64>,
    /// The root of each column's weighted sum of squares.
    pub norms: Vec<f64>,
    pub weight: f64,
}

impl<'a> Standard<'a> {
    pub fn new(
        stored: &'a [Stored],
        likelihood: &Likelihood,
        settings: &Settings,
        workers: &Workers,
    ) -> Result<Self> {
        let weights: &[f64] = &likelihood.weights;
        let mut columns: Vec<_> = in_class(stored, 0, 0).collect();
        let (weight, even) = (total(weights), all(weights, |weight| weight == weights[0]));
        let moments =
            each_column(&columns, |c| mean_and_spread(c, weights, weight, even), workers)?;
        let zeros = vec![0.0; columns.len()];
        let (mut lasso, mut ridge, mut norms) = (zeros.clone(), zeros.clone(), zeros);
        let mut usable = Vec::new();
        for (j, (column, &[mean, spread])) in columns.iter_mut().zip(&moments).enumerate() {
            if !(mean + spread).is_finite() {
                return Err(Error::NotFinite);
            }
            let (factor, centred) =
                (settings.factors[j], (settings.intercept && j > 0) || likelihood.is_coupled());
            // A constant stands for the intercept only where it is free, and there is no other.
            let constant = spread == 0.0 && !centred && factor == 0.0;
            let unit = if constant { mean.abs() } else { spread };
            if !unit.is_normal() || factor.is_infinite() {
                continue;
            }
            (column.centre, column.scale) = (if centred { mean } else { 0.0 }, 1.0 / unit);
            let per_unit = if settings.standardize { 1.0 } else { column.scale };
            lasso[j] = weight * factor * settings.alpha * per_unit;
            ridge[j] = weight * factor * (1.0 - settings.alpha) * per_unit * per_unit;
            if !(lasso[j] + ridge[j]).is_finite() {
                continue;
            }
            norms[j] = weight.sqrt() * (spread / unit).hypot((mean - column.centre) / unit);
            usable.push(j);
        }
        let mut standard =
            Self { columns, width: stored.len(), usable, lasso, ridge, norms, weight };
        standard.repeat(likelihood.classes);
        Ok(standard)
    }

    /// Only the differences between classes count, so the last one does without the free columns.
    fn repeat(&mut self, classes: usize) {
        let (width, usable) = (self.width, self.usable.len());
        for class in 1..classes {
            for j in 0..width {
                self.columns.push(self.columns[j].placed(class, j));
            }
            for values in [&mut self.lasso, &mut self.ridge, &mut self.norms] {
                values.extend_from_within(..width);
            }
            let kept =
                self.usable[..usable].iter().filter(|&&j| class + 1 < classes || !self.is_free(j));
            self.usable.extend(kept.map(|j| class * width + j).collect::<Vec<_>>());
        }
    }

    /// Adds columns that stay as they are, under a plain ridge. They are not among the usable ones.
    pub fn add_plain(&mut self, stored: &'a [Stored], classes: usize) {
        self.columns.extend((0..classes).flat_map(|class| in_class(stored, class, self.width)));
        self.lasso.resize(self.columns.len(), 0.0);
        self.ridge.resize(self.columns.len(), 1.0);
    }

    pub fn is_free(&self, j: usize) -> bool {
        self.lasso[j] == 0.0 && self.ridge[j] == 0.0
    }

    pub fn select(&self, chosen: &[usize]) -> Vec<Column<'a>> {
        chosen.iter().map(|&j| self.columns[j]).collect()
    }
}

fn in_class<'a>(
    stored: &'a [Stored],
    class: usize,
    first: usize,
) -> impl Iterator<Item = Column<'a>> {
    (first..).zip(stored).map(move |(j, stored)| Column::new(stored).placed(class, j))
}

/// With the sum of the weights as the divisor. The spread of a constant is exactly 0.
fn mean_and_spread(column: &Column, weights: &[f64], weight: f64, even: bool) -> [f64; 2] {
    let values = column.values();
    let mut raw = Standardized { values, centre: 0.0, scale: 1.0 };
    let sums = if column.dense().is_some() {
        raw.centre = values[weights.iter().position(|&weight| weight > 0.0).unwrap_or(0)];
        dense_moments(raw, weights)
    } else if even {
        dense_moments(raw, &weights[..values.len()])
    } else {
        column.moments(weights, weight)
    };
    let (shift, square) = (sums[0] / weight, sums[1] / weight);
    let variance = square - shift * shift;
    if (1e-200..1e200).contains(&square) && variance > CANCELLED * square {
        return [raw.centre + shift, variance.sqrt()];
    }
    if !all(values, f64::is_finite) {
        return [f64::NAN; 2];
    }
    if column.dense().is_some() {
        return careful_moments(values.iter().copied().zip(weights.iter().copied()), weight);
    }
    if column.entries().all(|(row, value)| value == 0.0 || weights[row] == 0.0) {
        return [0.0; 2];
    }
    let mut zeros = weights.to_vec();
    column.entries().for_each(|(row, _)| zeros[row] = 0.0);
    let entries = column.entries().map(|(row, value)| (value, weights[row]));
    careful_moments(entries.chain([(0.0, total(&zeros))]), weight)
}

/// From pairs of a value and a weight, in units in which no square overflows or vanishes.
fn careful_moments(pairs: impl Iterator<Item = (f64, f64)>, weight: f64) -> [f64; 2] {
    let (values, weights): (Vec<f64>, Vec<f64>) = pairs.filter(|pair| pair.1 > 0.0).unzip();
    let (least, greatest) = range(&values);
    let width = 0.5 * greatest - 0.5 * least;
    if !width.is_normal() {
        return [least, 0.0];
    }
    let about = |centre| {
        let column = Standardized { values: &values, centre, scale: 1.0 / width };
        dense_moments(column, &weights).map(|sum| sum / weight)
    };
    let mean = least + width * about(least)[0];
    let [shift, square] = about(mean);
    [mean + width * shift, width * (square - shift * shift).max(0.0).sqrt()]
}
