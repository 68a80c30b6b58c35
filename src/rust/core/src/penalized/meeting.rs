//! The cross-products of sparse columns, from the rows in which they meet.

use std::ops::Range;

use super::column::{Column, total};
use super::passes::slabs;
use crate::parallel::Cost;
use crate::{Result, Workers};

/// About this many entries are held by row at a time.
const SLAB_ENTRIES: usize = 500_000;

/// Rough cycles for some `entries` to meet `others` that are held by row.
pub fn meeting_cost(entries: usize, others: usize, rows: usize) -> f64 {
    entries as f64 * (20.0 + 3.0 * others as f64 / rows as f64)
}

/// The scaled and weighted entries of some columns in a slab. Each row has its last column first.
struct ByRow {
    starts: Vec<u32>,
    entries: Vec<(u32, f64)>,
}

impl ByRow {
    fn new(columns: &[Column], weights: &[f64]) -> Self {
        let mut starts = vec![0; weights.len() + 1];
        columns.iter().flat_map(Column::entries).for_each(|(row, _)| starts[row] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let mut entries = vec![(0, 0.0); starts[weights.len()] as usize];
        for (k, column) in (0..).zip(columns) {
            for (row, value) in column.entries() {
                starts[row] -= 1;
                entries[starts[row] as usize] = (k, weights[row] * (value * column.scale));
            }
        }
        Self { starts, entries }
    }

    /// Adds the products of `column` with the columns from `first` on to `out`, without centring.
    fn add_products(&self, column: &Column, first: usize, out: &mut [f64]) {
        for (row, value) in column.entries() {
            let others = &self.entries[self.starts[row] as usize..self.starts[row + 1] as usize];
            let value = value * column.scale;
            for &(k, other) in others.iter().take_while(|other| other.0 as usize >= first) {
                out[k as usize] += value * other;
            }
        }
    }
}

/// Calls `add(earlier, later, part)` with the parts of the weighted product of each column from
/// `old` on with each column up to it.
pub fn meet_in_rows(
    columns: &[Column],
    old: usize,
    weights: &[f64],
    mut add: impl FnMut(usize, usize, f64) + Send,
    workers: &Workers,
) -> Result<()> {
    let (size, rows) = (columns.len(), weights.len());
    if old == size {
        return Ok(());
    }
    let count =
        |columns: &[Column]| columns.iter().map(|column| column.rows().len()).sum::<usize>();
    let slab_count = count(&columns[old..]).div_ceil(SLAB_ENTRIES).max(1);
    for slab in slabs(rows, rows.div_ceil(slab_count)) {
        let parts: Vec<_> = columns.iter().map(|column| column.part(&slab)).collect();
        let by_row = ByRow::new(&parts[old..], &weights[slab.clone()]);
        let work = meeting_cost(count(&parts), by_row.entries.len(), slab.len());
        let products_of = |k: usize| {
            let mut products = vec![0.0; size - old];
            by_row.add_products(&parts[k], k.saturating_sub(old), &mut products);
            (k, products)
        };
        workers.fold(
            &slabs(size, 1),
            Cost { per_row: work as usize / size, merged: 0 },
            || (),
            |(), group| {
                Ok(group.iter().flat_map(Range::clone).map(products_of).collect::<Vec<_>>())
            },
            |group| {
                for (k, products) in group {
                    (k.max(old)..size).for_each(|later| add(k, later, products[later - old]));
                }
            },
        )?;
    }
    let mass = total(weights);
    let centring = |column: &Column| (column.centre * column.scale, column.dot(weights, mass));
    let centrings: Vec<_> = columns.iter().map(centring).collect();
    for (later, &(shift, sum)) in centrings.iter().enumerate().skip(old) {
        for (k, &(other_shift, other_sum)) in centrings[..=later].iter().enumerate() {
            add(k, later, -shift * (other_sum + other_shift * mass) - other_shift * sum);
        }
    }
    Ok(())
}
