//! Reads of many columns, shared among threads by groups of columns, and the cutting of rows into slabs.

use std::ops::Range;

use super::column::{ByClass, Column, add_by_class};
use crate::kernels::vector::add_scaled;
use crate::parallel::Cost;
use crate::{BLOCK_ROWS, Result, Workers};

/// A slab holds about this many values of a sparse column, or finding them would be the main cost.
const SLAB_ENTRIES: usize = 32;
const SMALLEST_SLAB: usize = 2 * BLOCK_ROWS;

pub fn cost_of(columns: &[Column]) -> f64 {
    columns.iter().map(Column::cost).sum()
}

/// The number of rows in a slab of these columns.
pub fn slab_rows(columns: &[Column], rows: usize) -> usize {
    let entries: usize = columns.iter().map(|column| column.values().len()).sum();
    let wanted = SLAB_ENTRIES as f64 * columns.len() as f64 * rows as f64 / entries.max(1) as f64;
    let most = rows.div_ceil(8).max(32 * BLOCK_ROWS);
    (wanted as usize).clamp(SMALLEST_SLAB, most).next_multiple_of(BLOCK_ROWS)
}

pub fn slabs(rows: usize, height: usize) -> Vec<Range<usize>> {
    (0..rows).step_by(height).map(|start| start..rows.min(start + height)).collect()
}

/// Runs `task` on groups of columns, and merges the results in their order.
fn by_columns<T: Send>(
    columns: &[Column],
    merged: usize,
    task: impl Fn(Range<usize>) -> T + Sync,
    merge: impl FnMut(T) + Send,
    workers: &Workers,
) -> Result<()> {
    let cost = Cost { per_row: cost_of(columns) as usize / columns.len().max(1), merged };
    // Frequent words come first in many matrices, so a task takes its share of the work.
    let share = cost_of(columns) / 256.0;
    let (mut groups, mut start, mut held) = (Vec::new(), 0, 0.0);
    for (j, column) in columns.iter().enumerate() {
        held += column.cost();
        if (held >= share && (j + 1 - start) % 4 == 0) || j + 1 == columns.len() {
            groups.push(start..j + 1);
            (start, held) = (j + 1, 0.0);
        }
    }
    let span = |groups: &[Range<usize>]| groups[0].start..groups[groups.len() - 1].end;
    workers.fold(&groups, cost, || (), |(), groups| Ok(task(span(groups))), merge)
}

pub fn each_column<T: Send>(
    columns: &[Column],
    task: impl Fn(&Column) -> T + Sync,
    workers: &Workers,
) -> Result<Vec<T>> {
    let mut all = Vec::with_capacity(columns.len());
    let task = |span: Range<usize>| columns[span].iter().map(&task).collect::<Vec<T>>();
    by_columns(columns, 0, task, |part| all.extend(part), workers)?;
    Ok(all)
}

/// The product of each column with the `values` of its class.
pub fn products(columns: &[Column], values: &ByClass, workers: &Workers) -> Result<Vec<f64>> {
    let mut all = Vec::with_capacity(columns.len());
    let task = |span: Range<usize>| {
        let mut part = vec![0.0; span.len()];
        values.add_products(&columns[span], &mut part);
        part
    };
    by_columns(columns, 0, task, |part| all.extend(part), workers)?;
    Ok(all)
}

/// For each class, the sum of its columns, each times its coefficient.
pub fn combination(
    columns: &[Column],
    coefficients: &[f64],
    [classes, rows]: [usize; 2],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let mut all = vec![0.0; classes * rows];
    let task = |span: Range<usize>| {
        let mut part = vec![0.0; classes * rows];
        add_by_class(&columns[span.clone()], &coefficients[span], rows, &mut part);
        part
    };
    by_columns(
        columns,
        classes * rows / 8,
        task,
        |part| add_scaled(1.0, &part, &mut all),
        workers,
    )?;
    Ok(all)
}
