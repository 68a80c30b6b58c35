//! A sparse matrix as the caller stores it, by column, and a copy of it by row.

use std::ops::Range;

use super::Rows;
use crate::kernels::vector::all;

/// Rows that a transposition fills at a time, so that its writes stay in the cache.
const PANEL_ROWS: usize = 4096;

/// Compressed sparse columns. Rows count from zero, and increase within a column.
#[derive(Clone, Copy)]
pub struct Compressed<'a> {
    pub height: usize,
    /// Where each column begins in `rows` and `values`, and then where the last one ends.
    pub starts: &'a [i32],
    pub rows: &'a [i32],
    pub values: &'a [f64],
}

/// The stored entries of one column.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub rows: &'a [i32],
    pub values: &'a [f64],
}

impl<'a> Compressed<'a> {
    pub fn width(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    pub fn column(&self, j: usize) -> Entries<'a> {
        let span = self.starts[j] as usize..self.starts[j + 1] as usize;
        Entries { rows: &self.rows[span.clone()], values: &self.values[span] }
    }

    /// Whether the parts agree with each other, as all else assumes.
    pub fn is_sound(&self) -> bool {
        let is_column = |j| {
            let rows = self.column(j).rows;
            let inside = |row: &i32| usize::try_from(*row).is_ok_and(|row| row < self.height);
            let pairs = rows.iter().zip(rows.iter().skip(1));
            rows.first().into_iter().chain(rows.last()).all(inside)
                && pairs.fold(true, |rising, (row, next)| rising & (row < next))
        };
        self.starts.first() == Some(&0)
            && self.starts.is_sorted()
            && (self.starts[self.width()] as usize) <= self.rows.len().min(self.values.len())
            && (0..self.width()).all(is_column)
    }

    /// A column that is NaN in the rows with a missing value, infinite in the other rows with an
    /// infinite one, and else 0. `None` where every value is finite.
    pub fn flaws(&self) -> Option<Vec<f64>> {
        let values = &self.values[..self.starts[self.width()] as usize];
        if all(values, |value| value.abs() <= f64::MAX) {
            return None;
        }
        let mut flaws = vec![0.0; self.height];
        for (&row, value) in self.rows.iter().zip(values).filter(|entry| !entry.1.is_finite()) {
            flaws[row as usize] += value.abs();
        }
        Some(flaws)
    }

    /// Adds the product with `coefficients` to `out`, which has an element for each row.
    pub fn add_product(&self, coefficients: &[f64], out: &mut [f64]) {
        for (j, &coefficient) in coefficients.iter().enumerate().filter(|pair| *pair.1 != 0.0) {
            let Entries { rows, values } = self.column(j);
            for (&row, value) in rows.iter().zip(values) {
                out[row as usize] += coefficient * value;
            }
        }
    }

    /// These columns by row, numbered by their places in the list.
    pub fn by_row(&self, columns: &[u32]) -> SparseRows {
        let mut rest: Vec<_> = columns.iter().map(|&j| self.column(j as usize)).collect();
        let mut starts = vec![0; self.height + 2];
        for entries in &rest {
            entries.rows.iter().for_each(|&row| starts[row as usize + 2] += 1);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let (mut places, mut values) = (vec![0; total], vec![0.0; total]);
        // Each panel looks at every column, which has to repay the look.
        let panels = (self.height / PANEL_ROWS).min(total / (4 * rest.len() + 1)).max(1);
        for panel in 1..=panels {
            let end = (self.height * panel / panels) as i32;
            for (place, entries) in (0..).zip(&mut rest) {
                let mut taken = 0;
                for (&row, &value) in entries.rows.iter().zip(entries.values) {
                    if row >= end {
                        break;
                    }
                    let next = &mut starts[row as usize + 1];
                    (places[*next], values[*next]) = (place, value);
                    *next += 1;
                    taken += 1;
                }
                *entries = entries.part(taken..entries.rows.len());
            }
        }
        starts.pop();
        SparseRows { starts, columns: places, values }
    }
}

impl Entries<'_> {
    fn part(&self, span: Range<usize>) -> Self {
        Self { rows: &self.rows[span.clone()], values: &self.values[span] }
    }

    /// How many entries lie above `row`.
    fn count_before(&self, row: usize) -> usize {
        self.rows.partition_point(|&stored| (stored as usize) < row)
    }

    /// The entries in a span of rows.
    pub fn within(&self, span: Range<usize>) -> Self {
        self.part(self.count_before(span.start)..self.count_before(span.end))
    }

    /// `out[i] = update(out[i], value in row i)`, zeros included.
    pub(crate) fn read<U: Copy>(&self, rows: &Rows, out: &mut [U], update: impl Fn(U, f64) -> U) {
        let (mut next, mut expected) = (0, usize::MAX);
        for (position, out) in out.iter_mut().enumerate().take(rows.count()) {
            let row = rows.index(position);
            // Rows mostly follow each other, which saves the search.
            if row != expected {
                next = self.count_before(row);
            }
            let stored = self.rows.get(next) == Some(&(row as i32));
            *out = update(*out, if stored { self.values[next] } else { 0.0 });
            (next, expected) = (next + usize::from(stored), row + 1);
        }
    }
}

/// Compressed sparse rows.
pub struct SparseRows {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl SparseRows {
    /// Rows of `width` entries each.
    pub(crate) fn of_width(width: usize, columns: Vec<u32>, values: Vec<f64>) -> Self {
        Self { starts: (0..=columns.len()).step_by(width).collect(), columns, values }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// A row's columns, in increasing order, and their values.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let span = self.starts[row]..self.starts[row + 1];
        (&self.columns[span.clone()], &self.values[span])
    }
}
