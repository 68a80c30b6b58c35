//! Variances from the outer products of scores, row by row or summed within clusters.

use std::ops::Range;

use crate::design::{Gram, GramScratch, Precision};
use crate::kernels::cross::{Panel, add_cross_products};
use crate::kernels::vector::{add_scaled, apply};
use crate::objective::{Objective, RowReader};
use crate::parallel::{Cost, blocks_of};
use crate::{BLOCK_ROWS, Matrix, Result, Vector, Workers};

/// The most cluster sums that a thread holds at once. More clusters are taken in turns.
const HELD_SUMS: usize = 1 << 20;

/// The parts of a `Fit` that a sandwich needs.
pub struct Estimates<'a> {
    pub coefficients: &'a [f64],
    pub root: &'a [f64],
    pub refined: &'a [usize],
}

/// The cluster, from 0 to `count - 1`, of each row of the design.
pub struct Clusters<'a> {
    pub of_row: &'a [u32],
    pub count: usize,
}

/// `H^-1 M H^-1` in user columns, with no small-sample factor.
pub fn sandwich(
    mut objective: Objective,
    estimates: &Estimates,
    clusters: Option<Clusters>,
    workers: &Workers,
) -> Result<Matrix> {
    let design = &mut objective.design;
    let columns = design.columns();
    let root = Matrix::from_column_slice(columns, columns, estimates.root);
    design.standardize();
    for &j in estimates.refined.iter().rev() {
        let residual = design.in_working(root.column(j).as_slice());
        design.refine(j, &(&residual / residual[j]));
    }
    let mut bread = Matrix::zeros(columns, columns);
    for j in 0..columns {
        bread.set_column(j, &design.in_working(root.column(j).as_slice()));
    }
    let slots = design.in_slots(&design.in_working(estimates.coefficients));
    workers.begin_pass();
    let meat = match clusters {
        None => row_meat(&objective, &slots, workers)?,
        Some(clusters) => cluster_meat(&objective, &slots, &clusters, workers)?,
    };
    let bread = bread * root.transpose();
    workers.poll()?;
    let mut variance = bread.transpose() * (meat * &bread);
    variance.fill_lower_triangle_with_upper_triangle();
    Ok(variance)
}

/// Moves the reader to a block and computes its rows' scores.
fn read_scores(reader: &mut RowReader, block: Range<usize>, slots: &Vector) -> Result<()> {
    reader.load(block);
    reader.predict(slots);
    reader.differentiate(false)
}

fn row_meat(objective: &Objective, slots: &Vector, workers: &Workers) -> Result<Matrix> {
    let design = &objective.design;
    let mut total = Gram::zeros(design);
    workers.fold(
        &objective.all_blocks(),
        Cost { per_row: objective.row_cost(Some(Precision::Double)), merged: design.gram_size() },
        || (RowReader::new(objective), GramScratch::default()),
        |(reader, scratch), blocks| {
            let mut part = Gram::zeros(design);
            for block in blocks {
                read_scores(reader, block.clone(), slots)?;
                let squares = &mut [0.0; BLOCK_ROWS][..block.len()];
                apply(&reader.derivatives.score, squares, |_, score| score * score);
                part.add(&reader.block, squares, Precision::Double, scratch);
            }
            Ok(part)
        },
        |part| total.merge(&part),
    )?;
    Ok(total.into_matrix(design))
}

fn cluster_meat(
    objective: &Objective,
    slots: &Vector,
    clusters: &Clusters,
    workers: &Workers,
) -> Result<Matrix> {
    let columns = objective.design.columns();
    let width = (HELD_SUMS / slots.len().max(1)).max(BLOCK_ROWS);
    let mut meat = Matrix::zeros(columns, columns);
    if clusters.count <= width {
        add_outer_products(objective, slots, clusters, &mut meat, workers)?;
    } else {
        let mut turns = vec![Vec::new(); clusters.count.div_ceil(width)];
        for (position, &cluster) in clusters.of_row.iter().enumerate() {
            turns[cluster as usize / width].push(position as u32);
        }
        for positions in turns {
            let local = |&i: &u32| clusters.of_row[i as usize] % width as u32;
            let of_row: Vec<u32> = positions.iter().map(local).collect();
            let clusters = Clusters { of_row: &of_row, count: width };
            objective.on_positions(&positions, |part| {
                add_outer_products(part, slots, &clusters, &mut meat, workers)
            })?;
        }
    }
    meat.fill_lower_triangle_with_upper_triangle();
    Ok(meat)
}

/// Adds the outer products of the clusters' scores to the upper triangle of `meat`.
fn add_outer_products(
    objective: &Objective,
    slots: &Vector,
    clusters: &Clusters,
    meat: &mut Matrix,
    workers: &Workers,
) -> Result<()> {
    let (design, count) = (&objective.design, clusters.count);
    let mut sums = vec![0.0; count * slots.len()];
    let size = sums.len();
    workers.fold(
        &objective.all_blocks(),
        Cost { per_row: 2 * objective.row_cost(None), merged: size / 4 },
        || RowReader::new(objective),
        |reader, blocks| {
            let mut part = vec![0.0; size];
            for block in blocks {
                read_scores(reader, block.clone(), slots)?;
                let scores = &reader.derivatives.score[..block.len()];
                reader.block.add_cluster_sums(
                    scores,
                    &clusters.of_row[block.clone()],
                    count,
                    &mut part,
                );
            }
            Ok(part)
        },
        |part| add_scaled(1.0, &part, &mut sums),
    )?;
    let mut panel = Panel::zeros(BLOCK_ROWS, design.columns());
    for block in blocks_of(0..count) {
        workers.poll()?;
        for (j, in_slots) in design.slot_columns().iter().enumerate() {
            let column = panel.column_mut(j);
            column.fill(0.0);
            for &(slot, value) in in_slots {
                add_scaled(value, &sums[slot * count..][block.clone()], column);
            }
        }
        add_cross_products(&panel, 0..block.len(), design.columns(), 1.0, meat.as_mut_slice());
    }
    Ok(())
}
