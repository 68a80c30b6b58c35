//! Reads of many columns, shared among threads: by slabs of rows, or by groups of columns.

use std::ops::Range;

use super::column::{Column, add_columns, add_products, total};
use crate::kernels::vector::add_scaled;
use crate::parallel::Cost;
use crate::{BLOCK_ROWS, Result, Workers};

/// A slab holds about this many values of a sparse column, or finding them would be the main cost.
const SLAB_ENTRIES: usize = 64;
const SMALLEST_SLAB: usize = 2 * BLOCK_ROWS;
const FEWEST_SLABS: usize = 4;

pub fn cost_of(columns: &[Column]) -> f64 {
    columns.iter().map(Column::cost).sum()
}

/// The number of rows in a slab of these columns.
pub fn slab_rows(columns: &[Column], rows: usize) -> usize {
    let entries: usize = columns.iter().map(|column| column.values().len()).sum();
    let wanted = SLAB_ENTRIES as f64 * columns.len() as f64 * rows as f64 / entries.max(1) as f64;
    let most = rows.div_ceil(FEWEST_SLABS * 2).max(64 * BLOCK_ROWS);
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

/// The product of each column with `values`.
pub fn products(columns: &[Column], values: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    let (sum, mut all) = (total(values), Vec::with_capacity(columns.len()));
    let task = |span: Range<usize>| {
        let mut part = vec![0.0; span.len()];
        add_products(&columns[span], values, sum, &mut part);
        part
    };
    by_columns(columns, 0, task, |part| all.extend(part), workers)?;
    Ok(all)
}

/// The sum of the columns, each times its coefficient.
pub fn combination(
    columns: &[Column],
    coefficients: &[f64],
    rows: usize,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let mut all = vec![0.0; rows];
    let task = |span: Range<usize>| {
        let mut part = vec![0.0; rows];
        add_columns(span.map(|k| (columns[k], coefficients[k])), &mut part);
        part
    };
    by_columns(columns, rows / 8, task, |part| add_scaled(1.0, &part, &mut all), workers)?;
    Ok(all)
}

/// A read that combines the columns, changes each row's value, and multiplies the columns by the
/// results. A slab is then still in the cache for the second product.
pub struct RoundTrip<'t, 'a> {
    pub columns: &'t [Column<'a>],
    pub coefficients: &'t [f64],
    pub rows: usize,
    /// From `height_for`.
    pub height: usize,
    /// Whether the change also yields weights, under which the columns' moments are wanted.
    pub with_moments: bool,
}

pub struct Returns {
    pub products: Vec<f64>,
    pub moments: Vec<[f64; 2]>,
    /// The sums of what the change returned.
    pub sums: [f64; 2],
}

/// The rows that a round trip changes at a time: all, where they are too few to share out.
pub fn height_for(columns: &[Column], rows: usize) -> usize {
    Some(slab_rows(columns, rows)).filter(|height| rows >= FEWEST_SLABS * height).unwrap_or(rows)
}

impl RoundTrip<'_, '_> {
    /// `change` gets a slab's rows, their values, and room for their weights.
    pub fn run(
        &self,
        change: impl Fn(Range<usize>, &mut [f64], &mut [f64]) -> Result<[f64; 2]> + Sync,
        workers: &Workers,
    ) -> Result<Returns> {
        let Self { columns, coefficients, rows, height, with_moments } = *self;
        let weighed = if with_moments { columns.len() } else { 0 };
        workers.begin_pass();
        if height == rows {
            let mut values = combination(columns, coefficients, rows, workers)?;
            let mut weights = vec![0.0; rows];
            let sums = change(0..rows, &mut values, &mut weights)?;
            let mass = total(&weights);
            let moments = |column: &Column| column.moments(&weights, mass);
            let moments = each_column(&columns[..weighed], moments, workers)?;
            return Ok(Returns { products: products(columns, &values, workers)?, moments, sums });
        }
        let zeros = || Returns {
            products: vec![0.0; columns.len()],
            moments: vec![[0.0; 2]; weighed],
            sums: [0.0; 2],
        };
        let mut all = zeros();
        workers.fold(
            &slabs(rows, height),
            Cost { per_row: 2 * cost_of(columns) as usize / rows + 10, merged: columns.len() / 4 },
            || (Vec::new(), vec![0.0; height], vec![0.0; height]),
            |(parts, values, weights), slabs| {
                let mut part = zeros();
                for slab in slabs {
                    let (values, weights) = (&mut values[..slab.len()], &mut weights[..slab.len()]);
                    parts.clear();
                    parts.extend(columns.iter().map(|column| column.part(slab)));
                    values.fill(0.0);
                    add_columns(parts.iter().copied().zip(coefficients.iter().copied()), values);
                    add_scaled(1.0, &change(slab.clone(), values, weights)?, &mut part.sums);
                    add_products(parts, values, total(values), &mut part.products);
                    let mass = if with_moments { total(weights) } else { 0.0 };
                    for (sums, column) in part.moments.iter_mut().zip(&*parts) {
                        let [first, second] = column.moments(weights, mass);
                        *sums = [sums[0] + first, sums[1] + second];
                    }
                }
                Ok(part)
            },
            |part| {
                add_scaled(1.0, &part.products, &mut all.products);
                add_scaled(1.0, part.moments.as_flattened(), all.moments.as_flattened_mut());
                add_scaled(1.0, &part.sums, &mut all.sums);
            },
        )?;
        Ok(all)
    }
}
