//! Weighted cross-products of the design. A factor costs a few additions a row, whatever its size.

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::{Block, Design};
use crate::kernels::cross::{Panel, add_cross_products, pack};
use crate::kernels::quantized::{Pair, quantize};
use crate::kernels::rows::Quad;
use crate::kernels::scatter::{interleave, scatter, scatter_pairs, scatter_rows, spread_row};
use crate::kernels::vector::{add_scaled, apply, range};
use crate::{BLOCK_ROWS, Matrix};

/// The arithmetic within one block's dense cross-products. Blocks always add up in double.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Precision {
    /// 16-bit integers.
    Quantized,
    Double,
}

/// Cross-products of slots.
pub struct Gram {
    /// Dense by dense, in the upper triangle.
    dense: Vec<f64>,
    /// For each cell, the dense columns.
    mixed: Vec<Quad>,
    /// For each group and each group up to it, a table of cells by cells; only its diagonal where
    /// the two share their crossing.
    tables: Vec<f64>,
    /// Sparse by sparse: the upper triangle, packed by column.
    sparse: Vec<f64>,
}

#[derive(Default)]
pub struct GramScratch {
    quantized: Panel<Pair>,
    double: Panel<f64>,
    quads: Vec<Quad>,
}

impl Design<'_> {
    /// Each pair of groups, as `(later, earlier, size of their table)`.
    fn group_pairs(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.groups.iter().enumerate().flat_map(move |(g, later)| {
            self.groups[..=g].iter().enumerate().map(move |(h, earlier)| {
                let across = if later.crossing == earlier.crossing { 1 } else { earlier.cells };
                (g, h, later.cells * across)
            })
        })
    }

    pub(super) fn quad_count(&self) -> usize {
        self.dense.len().div_ceil(4)
    }

    /// Rough cycles to add a row to a `Gram`.
    pub(crate) fn gram_cost(&self, precision: Precision) -> usize {
        let (dense, groups) = (self.dense.len(), self.groups.len());
        let per_cycle = if precision == Precision::Quantized { 22 } else { 7 };
        let rare = groups + self.row_entries();
        dense * dense / 2 / per_cycle + dense + rare * (rare + 3 * self.quad_count())
    }

    /// How many numbers a `Gram` holds.
    pub(crate) fn gram_size(&self) -> usize {
        let tables: usize = self.group_pairs().map(|pair| pair.2).sum();
        self.dense.len().pow(2)
            + 4 * self.quad_count() * self.cell_slots
            + tables
            + triangle(self.sparse_slots())
    }
}

/// The size of a packed triangle, and so where its next column would start.
fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

impl Block<'_, '_> {
    /// Adds the weighted dense columns to the row of `mixed` of each slot before them.
    pub(super) fn add_mixed(&self, weights: &[f64], scratch: &mut GramScratch, mixed: &mut [Quad]) {
        let (design, quads) = (self.design, &mut scratch.quads);
        let (dense, width) = (design.dense.len(), design.quad_count());
        if width == 0 {
            return;
        }
        quads.resize(weights.len() * width, Quad::default());
        for q in 0..width {
            let columns = std::array::from_fn(|k| self.dense((4 * q + k).min(dense - 1)));
            interleave(columns, width, &mut quads[q..]);
        }
        let mut scratch = [0.0; BLOCK_ROWS];
        for (g, group) in design.groups.iter().enumerate() {
            let weights = self.multiplied(g, weights, &mut scratch);
            scatter_rows(
                weights,
                quads,
                width,
                self.cells(g),
                &mut mixed[group.first_slot * width..],
            );
        }
        for (((slots, values), &weight), row) in
            self.sparse_rows().zip(weights).zip(quads.chunks(width))
        {
            spread_row(weight, row, slots, values, mixed);
        }
    }
}

impl Gram {
    pub fn zeros(design: &Design) -> Self {
        Self {
            dense: vec![0.0; design.dense.len().pow(2)],
            mixed: vec![Quad::default(); design.quad_count() * design.cell_slots],
            tables: vec![0.0; design.group_pairs().map(|pair| pair.2).sum()],
            sparse: vec![0.0; triangle(design.sparse_slots())],
        }
    }

    pub fn merge(&mut self, other: &Self) {
        add_scaled(1.0, &other.dense, &mut self.dense);
        add_scaled(1.0, cast_slice(&other.mixed), cast_slice_mut(&mut self.mixed));
        add_scaled(1.0, &other.tables, &mut self.tables);
        add_scaled(1.0, &other.sparse, &mut self.sparse);
    }

    /// Weights may have either sign.
    pub fn add(
        &mut self,
        block: &Block,
        weights: &[f64],
        precision: Precision,
        scratch: &mut GramScratch,
    ) {
        add_dense(block, weights, precision, scratch, &mut self.dense);
        if block.design.has_groups() {
            block.add_mixed(weights, scratch, &mut self.mixed);
            self.add_tables(block, weights);
            self.add_sparse(block, weights);
        }
    }

    fn add_sparse(&mut self, block: &Block, weights: &[f64]) {
        for ((slots, values), weight) in block.sparse_rows().zip(weights) {
            for (k, (&later, value)) in slots.iter().zip(values).enumerate() {
                let (column, by) = (&mut self.sparse[triangle(later as usize)..], weight * value);
                for (&earlier, value) in slots[..=k].iter().zip(values) {
                    column[earlier as usize] += by * value;
                }
            }
        }
    }

    fn add_tables(&mut self, block: &Block, weights: &[f64]) {
        let groups = &block.design.groups;
        let (mut once, mut twice) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        let mut start = 0;
        for (g, h, size) in block.design.group_pairs() {
            let values = block.multiplied(h, block.multiplied(g, weights, &mut once), &mut twice);
            let table = &mut self.tables[start..start + size];
            if groups[g].crossing == groups[h].crossing {
                scatter(values, block.cells(g), table);
            } else {
                scatter_pairs(values, [block.cells(h), block.cells(g)], groups[h].cells, table);
            }
            start += size;
        }
    }

    /// The cross-products of the working columns.
    pub fn into_matrix(self, design: &Design) -> Matrix {
        let (first_dense, dense) = (design.cell_slots, design.dense.len());
        if !design.has_groups() && dense == design.columns() {
            let mut matrix = Matrix::from_vec(dense, dense, self.dense);
            matrix.fill_lower_triangle_with_upper_triangle();
            return matrix;
        }
        let mut slots = Matrix::zeros(design.slots(), design.slots());
        for j in 0..dense {
            for cell in 0..first_dense {
                slots[(cell, first_dense + j)] =
                    self.mixed[cell * design.quad_count() + j / 4].0[j % 4];
            }
            for i in 0..=j {
                slots[(first_dense + i, first_dense + j)] = self.dense[j * dense + i];
            }
        }
        for j in 0..design.sparse_slots() {
            slots.column_mut(j).as_mut_slice()[..=j]
                .copy_from_slice(&self.sparse[triangle(j)..][..=j]);
        }
        let mut values = self.tables.into_iter();
        for (g, h, _) in design.group_pairs() {
            let (later, earlier) = (&design.groups[g], &design.groups[h]);
            for cell in 0..later.cells {
                let shared = later.crossing == earlier.crossing;
                let across = if shared { cell..cell + 1 } else { 0..earlier.cells };
                for (other, value) in across.zip(&mut values) {
                    slots[(earlier.first_slot + other, later.first_slot + cell)] = value;
                }
            }
        }
        slots.fill_lower_triangle_with_upper_triangle();
        design.to_slots.congruence(&slots)
    }
}

/// Adds the dense columns' cross-products to the upper triangle of `out`.
pub(super) fn add_dense(
    block: &Block,
    weights: &[f64],
    precision: Precision,
    scratch: &mut GramScratch,
    out: &mut [f64],
) {
    let (least, greatest) = range(weights);
    for extreme in [greatest.max(0.0), least.min(0.0)] {
        if extreme.is_normal() {
            add_one_sign(block, weights, extreme, precision, scratch, out);
        }
    }
}

/// Adds the rows whose weight has the sign of `extreme`, the largest of them.
fn add_one_sign(
    block: &Block,
    weights: &[f64],
    extreme: f64,
    precision: Precision,
    scratch: &mut GramScratch,
    out: &mut [f64],
) {
    let (rows, columns) = (weights.len(), block.design.dense.len());
    let [shares, roots] = &mut [[0.0; BLOCK_ROWS]; 2];
    let (shares, roots, inverse) = (&mut shares[..rows], &mut roots[..rows], 1.0 / extreme);
    apply(weights, shares, |_, weight| (weight * inverse).max(0.0));
    apply(shares, roots, |_, share| share.sqrt());
    if precision == Precision::Double {
        let panel = scratch.double.with_shape(BLOCK_ROWS, columns);
        (0..columns).for_each(|j| pack(block.dense(j), roots, panel.column_mut(j)));
        add_cross_products(panel, 0..rows, columns, extreme, out);
    } else {
        let panel = scratch.quantized.with_shape(BLOCK_ROWS / 2, columns);
        for j in 0..columns {
            let seed = block.first_position() + 7 * j;
            panel.units[j] = quantize(block.dense(j), shares, roots, seed, panel.column_mut(j));
        }
        add_cross_products(panel, 0..rows.div_ceil(2), columns, extreme, out);
    }
}
