//! Weighted cross-products of the design. A factor costs a few additions a row, whatever its size.

use super::{Block, Design};
use crate::kernels::cross::{Panel, Real, add_cross_products, pack};
use crate::kernels::scatter::{Quad, scatter, scatter_pairs, scatter_quads};
use crate::kernels::vector::{add_scaled, apply, range};
use crate::{BLOCK_ROWS, Matrix};

/// The arithmetic within one block's dense cross-products. Blocks always add up in double.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Precision {
    Single,
    Double,
}

/// Cross-products of slots.
pub struct Gram {
    /// Dense by dense, in the upper triangle.
    dense: Vec<f64>,
    /// For each group, each four dense columns, and each cell.
    mixed: Vec<Quad>,
    /// For each group and each group up to it, a table of cells by cells; only its diagonal where
    /// the two share their crossing.
    tables: Vec<f64>,
}

#[derive(Default)]
pub struct GramScratch {
    single: Panel<f32>,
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

    fn quad_count(&self) -> usize {
        self.dense.len().div_ceil(4)
    }

    /// Rough cycles to add a row to a `Gram`.
    pub(crate) fn gram_cost(&self, precision: Precision) -> usize {
        let (dense, groups) = (self.dense.len(), self.groups.len());
        let per_cycle = if precision == Precision::Single { 14 } else { 7 };
        dense * dense / 2 / per_cycle + dense + groups * (groups + 3 * self.quad_count())
    }

    /// How many numbers a `Gram` holds.
    pub(crate) fn gram_size(&self) -> usize {
        let tables: usize = self.group_pairs().map(|pair| pair.2).sum();
        self.dense.len().pow(2) + 4 * self.quad_count() * self.cell_slots + tables
    }
}

impl Gram {
    pub fn zeros(design: &Design) -> Self {
        Self {
            dense: vec![0.0; design.dense.len().pow(2)],
            mixed: vec![[0.0; 4]; design.quad_count() * design.cell_slots],
            tables: vec![0.0; design.group_pairs().map(|pair| pair.2).sum()],
        }
    }

    pub fn merge(&mut self, other: &Self) {
        add_scaled(1.0, &other.dense, &mut self.dense);
        add_scaled(1.0, other.mixed.as_flattened(), self.mixed.as_flattened_mut());
        add_scaled(1.0, &other.tables, &mut self.tables);
    }

    /// Weights may have either sign.
    pub fn add(
        &mut self,
        block: &Block,
        weights: &[f64],
        precision: Precision,
        scratch: &mut GramScratch,
    ) {
        let (least, greatest) = range(weights);
        for extreme in [greatest.max(0.0), least.min(0.0)] {
            match precision {
                _ if !extreme.is_normal() => {}
                Precision::Single => self.add_dense(block, weights, extreme, &mut scratch.single),
                Precision::Double => self.add_dense(block, weights, extreme, &mut scratch.double),
            }
        }
        if block.design.has_groups() {
            self.add_mixed(block, weights, &mut scratch.quads);
            self.add_tables(block, weights);
        }
    }

    /// Adds the rows whose weight has the sign of `extreme`. Dividing by it keeps any weights
    /// within the range of single precision.
    fn add_dense<T: Real>(
        &mut self,
        block: &Block,
        weights: &[f64],
        extreme: f64,
        panel: &mut Panel<T>,
    ) {
        let columns = block.design.dense.len();
        if panel.columns() != columns {
            *panel = Panel::zeros(BLOCK_ROWS, columns);
        }
        let roots = &mut [0.0; BLOCK_ROWS][..weights.len()];
        let inverse = 1.0 / extreme;
        apply(weights, roots, |_, weight| (weight * inverse).max(0.0).sqrt());
        for j in 0..columns {
            pack(block.dense(j), roots, panel.column_mut(j));
        }
        add_cross_products(panel, 0..weights.len(), columns, extreme, &mut self.dense);
    }

    fn add_mixed(&mut self, block: &Block, weights: &[f64], quads: &mut Vec<Quad>) {
        let design = block.design;
        let mut scratch = [0.0; BLOCK_ROWS];
        quads.resize(weights.len(), [0.0; 4]);
        for (q, table) in self.mixed.chunks_mut(design.cell_slots).enumerate() {
            for j in 4 * q..design.dense.len().min(4 * q + 4) {
                let column = block.dense(j);
                for (quad, value) in quads.iter_mut().zip(column.values) {
                    quad[j % 4] = (value - column.centre) * column.scale;
                }
            }
            for (g, group) in design.groups.iter().enumerate() {
                let weights = block.multiplied(g, weights, &mut scratch);
                scatter_quads(weights, quads, block.cells(g), &mut table[group.first_slot..]);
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
                slots[(cell, first_dense + j)] = self.mixed[j / 4 * first_dense + cell][j % 4];
            }
            for i in 0..=j {
                slots[(first_dense + i, first_dense + j)] = self.dense[j * dense + i];
            }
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
