//! The weighted cross-products of the working set's new members with all of them.

use std::ops::Range;

use pulp::Simd;

use super::column::{Column, add_columns, add_products, total};
use super::likelihood::RowCurvature;
use super::meeting::{meet_in_rows, meeting_cost};
use super::passes::{cost_of, slab_rows, slabs};
use crate::kernels::cross::{Panel, TILE_RIGHT, pack, tile};
use crate::kernels::vector::{add_scaled, apply};
use crate::parallel::{Cost, blocks_of};
use crate::{BLOCK_ROWS, Result, Workers};

/// Fewer new dense columns than this do not repay packing all of them into a panel.
const PANEL_COLUMNS: usize = 10;
/// Rough cycles for one product in a panel.
const PANEL_COST: f64 = 0.15;
const TILE_LEFT: usize = 4;
const RESIDENT: usize = 4 * TILE_RIGHT;

/// A panel's products are so much faster that a fairly full column is expanded, a block at a time.
pub fn suits_panel(column: &Column, rows: usize) -> bool {
    8 * column.values().len() >= rows
}

/// Rough cycles for the cross-products of all these columns.
pub fn gram_cost(columns: &[Column], rows: usize) -> f64 {
    let dense = columns.iter().filter(|column| suits_panel(column, rows)).count() as f64;
    let sparse = columns.iter().filter(|column| !suits_panel(column, rows));
    let (entries, cost) = sparse
        .fold((0, 0.0), |sums, column| (sums.0 + column.rows().len(), sums.1 + column.cost()));
    rows as f64 * dense * (2.0 + 0.5 * PANEL_COST * dense)
        + dense * cost
        + meeting_cost(entries, entries / 2, rows)
        + 2.0 * (columns.len() as f64).powi(2)
}

/// The same where the rows are coupled.
pub fn coupled_cost(columns: &[Column], rows: usize) -> f64 {
    columns.len() as f64 * (0.5 * cost_of(columns) + 20.0 * rows as f64)
}

/// As `cross_products`, where the rows are coupled.
pub fn coupled_products(
    columns: &[Column],
    old: usize,
    curvature: &RowCurvature,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let (size, rows, mut all) = (columns.len(), curvature.weights.len(), Vec::new());
    workers.begin_pass();
    workers.fold(
        &(old..size).map(|k| k..k + 1).collect::<Vec<_>>(),
        Cost { per_row: coupled_cost(columns, rows) as usize / size, merged: 0 },
        || vec![0.0; rows],
        |weighted, new| {
            let mut part = vec![0.0; new.len() * size];
            for (k, out) in (new[0].start..).zip(part.chunks_mut(size)) {
                weighted.fill(0.0);
                add_columns(std::iter::once((columns[k], 1.0)), weighted);
                curvature.weigh(0..rows, weighted);
                add_products(&columns[..=k], weighted, total(weighted), out);
            }
            Ok(part)
        },
        |part| all.extend(part),
    )?;
    Ok(all)
}

/// For each column from `old` on, a row of its weighted products with the columns up to it.
pub fn cross_products(
    columns: &[Column],
    old: usize,
    weights: &[f64],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let (size, rows) = (columns.len(), weights.len());
    let (dense, sparse): (Vec<usize>, Vec<usize>) =
        (0..size).partition(|&k| suits_panel(&columns[k], rows));
    let [first_dense, first_sparse] = [&dense, &sparse].map(|of| of.partition_point(|&k| k < old));
    let mut all = vec![0.0; (size - old) * size];
    workers.begin_pass();
    let place = |a: usize, b: usize| (a.max(b) - old) * size + a.min(b);
    let select = |members: &[usize]| -> Vec<_> { members.iter().map(|&k| columns[k]).collect() };
    let (dense_columns, sparse_columns) = (select(&dense), select(&sparse));
    let add = |a: usize, b: usize, product| all[place(sparse[a], sparse[b])] += product;
    meet_in_rows(&sparse_columns, first_sparse, weights, add, workers)?;
    if dense.is_empty() {
        return Ok(all);
    }

    let new_dense = dense.len() - first_dense;
    let in_panel = new_dense >= PANEL_COLUMNS;
    let each = if in_panel {
        PANEL_COST * (rows * (dense.len() - new_dense / 2)) as f64
    } else {
        cost_of(&dense_columns)
    };
    let work = new_dense as f64 * (each + cost_of(&sparse_columns))
        + first_dense as f64 * cost_of(&sparse_columns[first_sparse..])
        + 2.0 * (rows * dense.len()) as f64;
    let merged = all.len();
    workers.fold(
        &slabs(rows, slab_rows(columns, rows)),
        Cost { per_row: work as usize / rows + 1, merged },
        || (Panel::zeros(BLOCK_ROWS.min(rows), if in_panel { dense.len() } else { 0 }), Vec::new()),
        |(panel, weighted), slabs| {
            let mut part = vec![0.0; merged];
            for slab in slabs {
                let [dense_parts, sparse_parts] = [&dense_columns, &sparse_columns]
                    .map(|of| of.iter().map(|column| column.part(slab)).collect::<Vec<_>>());
                weighted.resize(slab.len(), 0.0);
                for (at, &k) in dense.iter().enumerate() {
                    let from = if k < old { first_sparse } else { 0 };
                    let singly = if k < old || in_panel { 0 } else { at + 1 };
                    if from == sparse.len() && singly == 0 {
                        continue;
                    }
                    dense_parts[at].weighted(&weights[slab.clone()], weighted);
                    let (sum, mut products) =
                        (total(weighted), vec![0.0; singly + sparse.len() - from]);
                    add_products(&dense_parts[..singly], weighted, sum, &mut products[..singly]);
                    add_products(&sparse_parts[from..], weighted, sum, &mut products[singly..]);
                    for (&other, product) in
                        dense[..singly].iter().chain(&sparse[from..]).zip(products)
                    {
                        part[place(k, other)] += product;
                    }
                }
                for block in blocks_of(slab.clone()).into_iter().filter(|_| in_panel) {
                    fill_panel(columns, &dense, &block, weights, panel);
                    add_tiles(panel, block.len(), &dense, old, size, &mut part);
                }
            }
            Ok(part)
        },
        |part| add_scaled(1.0, &part, &mut all),
    )?;
    Ok(all)
}

fn fill_panel(
    columns: &[Column],
    dense: &[usize],
    block: &Range<usize>,
    weights: &[f64],
    panel: &mut Panel<f64>,
) {
    let roots = &mut [0.0; BLOCK_ROWS][..block.len()];
    apply(&weights[block.clone()], roots, |_, weight| weight.sqrt());
    for (place, &k) in dense.iter().enumerate() {
        let (column, out) = (columns[k].part(block), panel.column_mut(place));
        if let Some(values) = column.dense() {
            pack(values, roots, out);
        } else {
            out[block.len()..].fill(0.0);
            column.weighted(roots, &mut out[..block.len()]);
        }
    }
}

/// Adds the products of the panel's new columns. `members` says which member each column is.
#[pulp::with_simd(add_tiles = crate::kernels::instructions())]
#[inline(always)]
fn add_tiles_with<'a, S: Simd>(
    simd: S,
    panel: &'a Panel<f64>,
    rows: usize,
    members: &'a [usize],
    old: usize,
    size: usize,
    out: &'a mut [f64],
) {
    let (rows, first_new) = (0..rows, members.partition_point(|&k| k < old));
    for resident in (first_new..members.len()).step_by(RESIDENT) {
        let end = members.len().min(resident + RESIDENT);
        let rights = panel.strip::<S, RESIDENT>(resident, &rows);
        for i in (0..end).step_by(TILE_LEFT) {
            let left = panel.strip::<S, TILE_LEFT>(i, &rows);
            let tiles = (resident..end).step_by(TILE_RIGHT).zip(rights.as_chunks().0);
            for (j, right) in tiles.filter(|tile| tile.0 + TILE_RIGHT > i) {
                let totals = tile::<S, f64, TILE_LEFT>(simd, left, *right);
                for (&later, totals) in members[j..end].iter().zip(totals) {
                    // What lands beyond the diagonal is never read.
                    for (&earlier, total) in members[i..].iter().zip(totals) {
                        out[(later - old) * size + earlier] += total;
                    }
                }
            }
        }
    }
}
