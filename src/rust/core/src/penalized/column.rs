//! Standardised columns, dense or sparse, and their products with vectors. A sparse column is
//! centred by adding one number to all rows, so it costs its non-zeros.

use std::ops::Range;

use pulp::Simd;

use crate::BLOCK_ROWS;
use crate::design::Stored;
use crate::kernels::vector::{Standardized, apply, combine, project, sum};

/// Rough cycles for a product with one stored value.
const DENSE_COST: f64 = 0.6;
const SPARSE_COST: f64 = 3.0;

/// Consecutive rows of a column, read as `(value - centre) * scale`.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    rows: Option<&'a [i32]>,
    first_row: usize,
    values: &'a [f64],
    pub centre: f64,
    pub scale: f64,
    /// The class whose predictor it adds to, and its place among the columns of that class.
    pub class: u32,
    pub feature: u32,
}

impl<'a> Column<'a> {
    pub fn new(stored: &'a Stored) -> Self {
        let (rows, values) = (stored.rows.as_deref(), &stored.values);
        Self { rows, first_row: 0, values, centre: 0.0, scale: 1.0, class: 0, feature: 0 }
    }

    pub fn placed(self, class: usize, feature: usize) -> Self {
        Self { class: class as u32, feature: feature as u32, ..self }
    }

    /// Some rows of a whole column.
    pub fn part(&self, span: &Range<usize>) -> Self {
        let held = self.rows.map_or(span.clone(), |rows| {
            let start = rows.partition_point(|&row| (row as usize) < span.start);
            let later = &rows[start..rows.len().min(start + span.len())];
            start..start + later.partition_point(|&row| (row as usize) < span.end)
        });
        let rows = self.rows.map(|rows| &rows[held.clone()]);
        Self { rows, first_row: span.start, values: &self.values[held], ..*self }
    }

    /// The same column, with these entries of the rows from `first_row` on.
    pub fn with_entries(&self, rows: &'a [i32], values: &'a [f64], first_row: usize) -> Self {
        Self { rows: Some(rows), first_row, values, ..*self }
    }

    /// The rows that a sparse column has values for.
    pub fn rows(&self) -> &'a [i32] {
        self.rows.unwrap_or_default()
    }

    pub fn dense(&self) -> Option<Standardized<'a>> {
        let Self { values, centre, scale, .. } = *self;
        self.rows.is_none().then_some(Standardized { values, centre, scale })
    }

    pub fn values(&self) -> &'a [f64] {
        self.values
    }

    /// Rough cycles for a product with a vector.
    pub fn cost(&self) -> f64 {
        10.0 + self.values.len() as f64 * if self.rows.is_none() { DENSE_COST } else { SPARSE_COST }
    }

    /// The rows and the raw values of a sparse column.
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        let (rows, first) = (self.rows(), self.first_row);
        rows.iter().zip(self.values).map(move |(&row, &value)| (row as usize - first, value))
    }

    /// The product with `values`, whose sum is `total`.
    pub fn dot(&self, values: &[f64], total: f64) -> f64 {
        let Some(rows) = self.rows else {
            return self.dense().map_or(0.0, |dense| project([dense], values, false)[0]);
        };
        let at = |row: i32| values[row as usize - self.first_row];
        let ((row_fours, row_rest), (fours, rest)) =
            (rows.as_chunks::<4>(), self.values.as_chunks::<4>());
        let mut sums = [0.0; 4];
        for (rows, four) in row_fours.iter().zip(fours) {
            for k in 0..4 {
                sums[k] += four[k] * at(rows[k]);
            }
        }
        for (&row, value) in row_rest.iter().zip(rest) {
            sums[0] += value * at(row);
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3]) - self.centre * total) * self.scale
    }

    /// The weighted sums of the column and of its square. `total` is the sum of the weights.
    pub fn moments(&self, weights: &[f64], total: f64) -> [f64; 2] {
        if let Some(dense) = self.dense() {
            return dense_moments(dense, weights);
        }
        let mut sums = [0.0; 2];
        for (row, value) in self.entries() {
            let scaled = value * self.scale;
            sums = [sums[0] + weights[row] * scaled, sums[1] + weights[row] * scaled * scaled];
        }
        let shift = self.centre * self.scale;
        [sums[0] - shift * total, (sums[1] + shift * (shift * total - 2.0 * sums[0])).max(0.0)]
    }

    /// Fills `out` with the column, times `weights`.
    pub fn weighted(&self, weights: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        add_columns(std::iter::once((*self, 1.0)), out);
        apply(weights, out, |value, weight| value * weight);
    }
}

#[pulp::with_simd(dense_moments = crate::kernels::instructions())]
#[inline(always)]
pub fn dense_moments_with<'a, S: Simd>(
    simd: S,
    column: Standardized<'a>,
    weights: &'a [f64],
) -> [f64; 2] {
    let Standardized { values, centre, scale } = column;
    let pairs = S::as_simd_f64s(values).0.as_chunks::<2>().0;
    let weight_pairs = S::as_simd_f64s(weights).0.as_chunks::<2>().0;
    let (centres, scales) = (simd.splat_f64s(centre), simd.splat_f64s(scale));
    let mut sums = [[simd.splat_f64s(0.0); 2]; 2];
    for (pair, weights) in pairs.iter().zip(weight_pairs) {
        for half in 0..2 {
            let z = simd.mul_f64s(simd.sub_f64s(pair[half], centres), scales);
            let weighted = simd.mul_f64s(z, weights[half]);
            sums[0][half] = simd.add_f64s(sums[0][half], weighted);
            sums[1][half] = simd.mul_add_e_f64s(weighted, z, sums[1][half]);
        }
    }
    let mut totals = [0.0; 2];
    for (total, [a, b]) in totals.iter_mut().zip(sums) {
        *total = simd.reduce_sum_f64s(simd.add_f64s(a, b));
    }
    let done = 2 * S::F64_LANES * pairs.len();
    for (value, weight) in values[done..].iter().zip(&weights[done..]) {
        let z = (value - centre) * scale;
        totals = [totals[0] + weight * z, totals[1] + weight * z * z];
    }
    totals
}

pub fn total(values: &[f64]) -> f64 {
    values.chunks(BLOCK_ROWS).map(sum).sum()
}

/// A run of values for each class, and the sum of each run.
pub struct ByClass<'v> {
    values: &'v [f64],
    rows: usize,
    pub totals: Vec<f64>,
}

impl<'v> ByClass<'v> {
    pub fn new(values: &'v [f64], rows: usize) -> Self {
        Self { values, rows, totals: values.chunks(rows).map(total).collect() }
    }

    /// The values of a column's class, and their sum.
    pub fn of(&self, column: &Column) -> (&'v [f64], f64) {
        let class = column.class as usize;
        (&self.values[class * self.rows..][..self.rows], self.totals[class])
    }

    pub fn moments(&self, column: &Column) -> [f64; 2] {
        let (weights, total) = self.of(column);
        column.moments(weights, total)
    }

    /// Adds the product of each column with the values of its class to `out`.
    pub fn add_products(&self, columns: &[Column], out: &mut [f64]) {
        for run in class_runs(columns) {
            let (values, total) = self.of(&columns[run.start]);
            add_products(&columns[run.clone()], values, total, &mut out[run]);
        }
    }
}

fn class_runs(columns: &[Column]) -> impl Iterator<Item = Range<usize>> {
    columns.chunk_by(|a, b| a.class == b.class).scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    })
}

/// Adds each column, times its coefficient, to its class's run of `rows` values in `out`.
pub fn add_by_class(columns: &[Column], coefficients: &[f64], rows: usize, out: &mut [f64]) {
    for run in class_runs(columns) {
        let own = &mut out[columns[run.start].class as usize * rows..][..rows];
        add_columns(run.map(|k| (columns[k], coefficients[k])), own);
    }
}

/// Adds each column, times its coefficient, to `out`.
pub fn add_columns<'a>(terms: impl Iterator<Item = (Column<'a>, f64)>, out: &mut [f64]) {
    let mut waiting = [(Standardized { values: &[], centre: 0.0, scale: 0.0 }, 0.0); 4];
    let (mut count, mut shift) = (0, 0.0);
    for (column, coefficient) in terms.filter(|term| term.1 != 0.0) {
        if let Some(dense) = column.dense() {
            waiting[count] = (dense, coefficient);
            count = (count + 1) % waiting.len();
            if count == 0 {
                combine(waiting.map(|term| term.0), waiting.map(|term| term.1), out);
            }
        } else {
            let slope = coefficient * column.scale;
            column.entries().for_each(|(row, value)| out[row] += slope * value);
            shift -= slope * column.centre;
        }
    }
    for &(dense, coefficient) in &waiting[..count] {
        combine([dense], [coefficient], out);
    }
    if shift != 0.0 {
        out.iter_mut().for_each(|value| *value += shift);
    }
}

/// Adds the product of each column with `values`, whose sum is `total`, to `out`.
pub fn add_products(columns: &[Column], values: &[f64], total: f64, out: &mut [f64]) {
    for (columns, out) in columns.chunks(4).zip(out.chunks_mut(4)) {
        if let [Some(a), Some(b), Some(c), Some(d)] =
            std::array::from_fn(|k| columns.get(k).and_then(Column::dense))
        {
            let products = project([a, b, c, d], values, false);
            out.iter_mut().zip(products).for_each(|(out, product)| *out += product);
        } else {
            out.iter_mut().zip(columns).for_each(|(out, column)| *out += column.dot(values, total));
        }
    }
}
