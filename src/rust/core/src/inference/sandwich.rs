//! Variances from the outer products of scores, row by row or summed within clusters.

use std::ops::Range;

use crate::design::{GramScratch, Precision};
use crate::kernels::cross::{Panel, add_cross_products};
use crate::kernels::vector::{add_scaled, apply};
use crate::loss::Multinomial;
use crate::objective::{
    ClassBlock, Objective, RowReader, StackedGram, by_predictor, slots_by_predictor,
};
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

/// Reads each block's scores, for each predictor.
struct Scorer<'s> {
    is_multinomial: bool,
    slots: &'s [Vector],
}

/// `H^-1 M H^-1` in user columns, with no small-sample factor. With `classes`, the scores are theirs
/// and not the objective's loss's.
pub fn sandwich(
    mut objective: Objective,
    classes: Option<Multinomial>,
    estimates: &Estimates,
    clusters: Option<Clusters>,
    workers: &Workers,
) -> Result<Matrix> {
    if estimates.coefficients.is_empty() {
        return Ok(Matrix::default());
    }
    let design = &mut objective.design;
    let size = estimates.coefficients.len();
    let root = Matrix::from_column_slice(size, size, estimates.root);
    design.standardize();
    for &j in estimates.refined.iter().rev() {
        let residual = design.in_working(&root.column(j).as_slice()[..design.columns()]);
        design.refine(j, &(&residual / residual[j]));
    }
    let in_working = |user: &[f64]| by_predictor(design, user, |part| design.in_working(part));
    let mut bread = Matrix::zeros(size, size);
    for j in 0..size {
        bread.set_column(j, &in_working(root.column(j).as_slice()));
    }
    let slots = slots_by_predictor(design, &in_working(estimates.coefficients));
    let scorer = Scorer { is_multinomial: classes.is_some(), slots: &slots };
    workers.begin_pass();
    let meat = match clusters {
        None => row_meat(&objective, &scorer, workers)?,
        Some(clusters) => cluster_meat(&objective, &scorer, &clusters, workers)?,
    };
    let bread = bread * root.transpose();
    workers.poll()?;
    let mut variance = bread.transpose() * (meat * &bread);
    variance.fill_lower_triangle_with_upper_triangle();
    Ok(variance)
}

impl Scorer<'_> {
    fn predictors(&self) -> usize {
        self.slots.len()
    }

    /// Moves the reader to a block, and fills `out.scores`.
    fn read(
        &self,
        reader: &mut RowReader,
        block: Range<usize>,
        out: &mut ClassBlock,
    ) -> Result<()> {
        reader.load(block);
        if self.is_multinomial {
            out.evaluate(reader, self.slots);
        } else {
            reader.predict(&self.slots[0]);
            reader.differentiate(false)?;
            out.scores[0] = reader.derivatives.score;
        }
        Ok(())
    }
}

fn row_meat(objective: &Objective, scorer: &Scorer, workers: &Workers) -> Result<Matrix> {
    let (design, predictors) = (&objective.design, scorer.predictors());
    let (mut total, grams) =
        (StackedGram::zeros(design, predictors), StackedGram::count(predictors));
    workers.fold(
        &objective.all_blocks(),
        Cost {
            per_row: grams * objective.row_cost(Some(Precision::Double)),
            merged: grams * design.gram_size(),
        },
        || (RowReader::new(objective), ClassBlock::new(predictors), GramScratch::default()),
        |(reader, rows, scratch), blocks| {
            let mut part = StackedGram::zeros(design, predictors);
            for block in blocks {
                scorer.read(reader, block.clone(), rows)?;
                part.add(&reader.block, scratch, |k, l, out| {
                    out.copy_from_slice(&rows.scores[k][..block.len()]);
                    apply(&rows.scores[l], out, |first, second| first * second);
                });
            }
            Ok(part)
        },
        |part| total.merge(&part),
    )?;
    Ok(total.into_matrix(design))
}

fn cluster_meat(
    objective: &Objective,
    scorer: &Scorer,
    clusters: &Clusters,
    workers: &Workers,
) -> Result<Matrix> {
    let columns = scorer.predictors() * objective.design.columns();
    let width =
        (HELD_SUMS / (scorer.predictors() * objective.design.slots()).max(1)).max(BLOCK_ROWS);
    let mut meat = Matrix::zeros(columns, columns);
    if clusters.count <= width {
        add_outer_products(objective, scorer, clusters, &mut meat, workers)?;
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
                add_outer_products(part, scorer, &clusters, &mut meat, workers)
            })?;
        }
    }
    meat.fill_lower_triangle_with_upper_triangle();
    Ok(meat)
}

/// Adds the outer products of the clusters' scores to the upper triangle of `meat`.
fn add_outer_products(
    objective: &Objective,
    scorer: &Scorer,
    clusters: &Clusters,
    meat: &mut Matrix,
    workers: &Workers,
) -> Result<()> {
    let (design, count) = (&objective.design, clusters.count);
    let mut sums = vec![0.0; count * scorer.predictors() * design.slots()];
    let size = sums.len();
    workers.fold(
        &objective.all_blocks(),
        Cost { per_row: 2 * objective.row_cost(None), merged: size / 4 },
        || (RowReader::new(objective), ClassBlock::new(scorer.predictors())),
        |(reader, rows), blocks| {
            let mut part = vec![0.0; size];
            for block in blocks {
                scorer.read(reader, block.clone(), rows)?;
                for (scores, sums) in
                    rows.scores.iter().zip(part.chunks_mut(count * design.slots()))
                {
                    let of_row = &clusters.of_row[block.clone()];
                    reader.block.add_cluster_sums(&scores[..block.len()], of_row, count, sums);
                }
            }
            Ok(part)
        },
        |part| add_scaled(1.0, &part, &mut sums),
    )?;
    let mut panel = Panel::zeros(BLOCK_ROWS, meat.ncols());
    for block in blocks_of(0..count) {
        workers.poll()?;
        let parts = sums.chunks(count * design.slots());
        let columns =
            parts.flat_map(|sums| design.slot_columns().iter().map(move |slots| (sums, slots)));
        for (j, (sums, in_slots)) in columns.enumerate() {
            let column = panel.column_mut(j);
            column.fill(0.0);
            for &(slot, value) in in_slots {
                add_scaled(value, &sums[slot * count..][block.clone()], column);
            }
        }
        add_cross_products(&panel, 0..block.len(), meat.ncols(), 1.0, meat.as_mut_slice());
    }
    Ok(())
}
