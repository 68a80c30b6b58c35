//! The curvature of the working set as a matrix. It grows with the set, and follows a changing
//! loss by secant updates until computing it afresh is worth the cost.

use std::ops::Range;

use pulp::{Arch, Simd};

use super::active_set::ActiveSet;
use super::column::{Column, add_products, total};
use super::iterative::Curvature;
use super::passes::{cost_of, slab_rows, slabs};
use super::subproblem::{Step, Subproblem};
use crate::kernels::cross::{Panel, TILE_RIGHT, pack, tile};
use crate::kernels::vector::{add_scaled, apply, dot};
use crate::parallel::{Cost, blocks_of};
use crate::{BLOCK_ROWS, Result, Workers};

/// Fewer new dense columns than this do not repay packing all of them into a panel.
const PANEL_COLUMNS: usize = 10;
/// Rough cycles for one product in a panel.
const PANEL_COST: f64 = 0.15;
const TILE_LEFT: usize = 4;
const RESIDENT: usize = 4 * TILE_RIGHT;

pub struct Gram {
    matrix: Vec<Vec<f64>>,
    /// The rows' curvatures when it was made, and the diagonal that they give.
    weights: Vec<f64>,
    first_diagonal: Vec<f64>,
    /// Each update is the congruence by `I + s v'`, which a new column can be taken through too.
    updates: Vec<[Vec<f64>; 2]>,
    active: ActiveSet,
}

/// Rough cycles for the cross-products of all these columns.
pub fn gram_cost(columns: &[Column], rows: usize) -> f64 {
    let dense = columns.iter().filter(|column| column.dense().is_some()).count() as f64;
    let sparse = columns.len() as f64 - dense;
    let sparse_cost: f64 = columns.iter().filter(|c| c.dense().is_none()).map(Column::cost).sum();
    let packing = 2.0 * columns.len() as f64;
    rows as f64 * (packing + 0.5 * dense * (PANEL_COST * dense + 0.3 * sparse))
        + 0.5 * columns.len() as f64 * sparse_cost
}

impl Gram {
    pub fn new(weights: Vec<f64>) -> Self {
        let (matrix, first_diagonal, updates) = (Vec::new(), Vec::new(), Vec::new());
        Self { matrix, weights, first_diagonal, updates, active: ActiveSet::default() }
    }

    pub fn diagonal(&self) -> Vec<f64> {
        self.matrix.iter().enumerate().map(|(k, column)| column[k].max(0.0)).collect()
    }

    pub fn first_diagonal(&self) -> &[f64] {
        &self.first_diagonal
    }

    pub fn has_factor_for(&self, problem: &Subproblem) -> bool {
        self.active.suits(&problem.ridge)
    }

    pub fn minimize(
        &mut self,
        problem: &Subproblem,
        from: Step,
        workers: &Workers,
    ) -> Result<Step> {
        self.active.minimize(&self.matrix, problem, from, workers)
    }

    /// Takes in the members that are new.
    pub fn extend(&mut self, members: &[Column], workers: &Workers) -> Result<()> {
        let (old, size) = (self.matrix.len(), members.len());
        if old == size {
            return Ok(());
        }
        let products = cross_products(members, old, &self.weights, workers)?;
        for (k, products) in (old..).zip(products.chunks(size)) {
            let mut column = products[..=k].to_vec();
            self.first_diagonal.push(column[k]);
            for [step, image] in &self.updates {
                add_scaled(dot(step, &column), image, &mut column);
            }
            self.matrix.iter_mut().zip(&column).for_each(|(earlier, &value)| earlier.push(value));
            self.matrix.push(column);
        }
        Ok(())
    }

    /// The update of Broyden, Fletcher, Goldfarb and Shanno, after the score fell by `fall` over
    /// `step`. `false` means that the two disagree too much for one.
    pub fn learn(&mut self, step: Vec<f64>, fall: &[f64]) -> bool {
        let foreseen = self.product(&step);
        let (modelled, seen) = (dot(&step, &foreseen), dot(&step, fall));
        if !(seen > 0.25 * modelled && seen < 4.0 * modelled) {
            return false;
        }
        let added: Vec<f64> = fall.iter().map(|value| value / seen.sqrt()).collect();
        let taken: Vec<f64> = foreseen.iter().map(|value| value / modelled.sqrt()).collect();
        for (k, column) in self.matrix.iter_mut().enumerate() {
            add_scaled(added[k], &added, column);
            add_scaled(-taken[k], &taken, column);
        }
        self.active.add_outer(&added, 1.0);
        self.active.add_outer(&taken, -1.0);
        let image = added.iter().zip(&taken).map(|(a, b)| (a - b) / modelled.sqrt()).collect();
        self.updates.push([step, image]);
        true
    }

    fn product(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; vector.len()];
        for (column, &by) in self.matrix.iter().zip(vector).filter(|term| *term.1 != 0.0) {
            add_scaled(by, column, &mut product);
        }
        product
    }
}

impl Curvature for Gram {
    fn times(&self, chosen: &[usize], vector: &[f64], workers: &Workers) -> Result<Vec<f64>> {
        workers.poll()?;
        let mut whole = vec![0.0; self.matrix.len()];
        chosen.iter().zip(vector).for_each(|(&k, &value)| whole[k] = value);
        Ok(chosen.iter().map(|&k| dot(&self.matrix[k], &whole)).collect())
    }

    fn sweep(
        &self,
        problem: &Subproblem,
        step: &Step,
        count: usize,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let Step { mut beta, mut slopes, .. } = step.clone();
        for _ in 0..count {
            workers.poll()?;
            for (k, column) in self.matrix.iter().enumerate() {
                let best = problem.best_alone(k, beta[k], slopes[k]);
                if best != beta[k] {
                    add_scaled(beta[k] - best, column, &mut slopes);
                    beta[k] = best;
                }
            }
        }
        Ok(beta)
    }
}

/// For each column from `old` on, a row of its weighted products with the columns up to it.
fn cross_products(
    columns: &[Column],
    old: usize,
    weights: &[f64],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let (size, rows) = (columns.len(), weights.len());
    let (mut dense, sparse): (Vec<usize>, Vec<usize>) =
        (0..size).partition(|&k| columns[k].dense().is_some());
    if dense.iter().filter(|&&k| k >= old).count() < PANEL_COLUMNS {
        dense.clear();
    }
    let work = if dense.is_empty() {
        (size - old) as f64 * cost_of(columns)
    } else {
        gram_cost(columns, rows) - gram_cost(&columns[..old], rows) + cost_of(columns)
    };
    let mut all = vec![0.0; (size - old) * size];
    let merged = all.len();
    workers.begin_pass();
    workers.fold(
        &slabs(rows, slab_rows(columns, rows)),
        Cost { per_row: work as usize / rows + 1, merged },
        || (Panel::zeros(BLOCK_ROWS.min(rows), dense.len()), Vec::new()),
        |(panel, weighted), slabs| {
            let mut part = vec![0.0; merged];
            for slab in slabs {
                let parts: Vec<_> = columns.iter().map(|column| column.part(slab)).collect();
                weighted.resize(slab.len(), 0.0);
                for (k, out) in (old..).zip(part.chunks_mut(size)) {
                    let in_panel = !dense.is_empty() && parts[k].dense().is_some();
                    let earlier = &sparse[..sparse.partition_point(|&other| other < k)];
                    if in_panel && earlier.is_empty() {
                        continue;
                    }
                    parts[k].weighted(&weights[slab.clone()], weighted);
                    let sum = total(weighted);
                    if in_panel {
                        earlier.iter().for_each(|&i| out[i] += parts[i].dot(weighted, sum));
                    } else {
                        add_products(&parts[..=k], weighted, sum, out);
                    }
                }
                for block in blocks_of(slab.clone()).into_iter().filter(|_| !dense.is_empty()) {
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
    for (place, column) in dense.iter().filter_map(|&k| columns[k].part(block).dense()).enumerate()
    {
        pack(column, roots, panel.column_mut(place));
    }
}

/// Adds the products of the panel's new columns. `members` says which member each column is.
#[pulp::with_simd(add_tiles = Arch::new())]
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
