//! What a fit with very many columns needs of a design: its entries row by row, and those
//! cross-products that grow with the number of slots rather than with its square.

use std::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::gram::{GramScratch, add_dense};
use super::{Block, Dense, Design, Precision, Product, Source};
use crate::Matrix;
use crate::kernels::rows::Quad;
use crate::kernels::vector::add_scaled;
use crate::linalg::SparseColumns;

/// A group of indicators, each perhaps times the same product.
pub(crate) struct GroupShape {
    pub slots: Range<usize>,
    pub has_multiplier: bool,
    pub factors: usize,
}

impl Design<'_> {
    pub(crate) fn group_shapes(&self) -> Vec<GroupShape> {
        let shapes = self.groups.iter().map(|group| GroupShape {
            slots: group.first_slot..group.first_slot + group.cells,
            has_multiplier: group.multiplier.is_some(),
            factors: self.crossings[group.crossing].factors.len(),
        });
        shapes.collect()
    }

    /// Rough cycles to add a row to `Margins`.
    pub(crate) fn margins_cost(&self) -> usize {
        let (dense, cells) = (self.dense.len(), self.groups.len() + self.row_entries());
        dense * dense / 14 + 2 * dense + 3 * cells * self.quad_count() + 6
    }

    /// The slots before the dense ones.
    pub(crate) fn cell_slots(&self) -> usize {
        self.cell_slots
    }

    /// Gives each column one slot to itself, by making contrasts of several cells dense.
    pub(crate) fn expand_contrasts(&mut self) {
        for j in 0..self.columns() {
            let entries = &self.to_slots.columns[j];
            if matches!(entries[..], [(_, 1.0)]) {
                continue;
            }
            let first = entries.first().map_or(0, |entry| entry.0);
            let group = &self.groups[self.groups.partition_point(|g| g.first_slot <= first) - 1];
            let mut table = vec![0.0; group.cells];
            entries.iter().for_each(|&(slot, value)| table[slot - group.first_slot] = value);
            let columns = group.multiplier.as_ref().map_or(Vec::new(), |by| by.columns.clone());
            let source =
                Source::Product(Product { columns, by_cell: Some((group.crossing, table)) });
            self.to_slots.columns[j] = [(self.slots(), 1.0)].into();
            self.to_slots.rows += 1;
            self.dense.push(Dense { source, centre: 0.0, scale: 1.0 });
        }
    }

    /// Each working column in user columns.
    pub(crate) fn user_columns(&self) -> &SparseColumns {
        &self.to_user
    }
}

impl Block<'_, '_> {
    /// Calls `visit(row, slot, value)` for each entry in the slots before the dense ones.
    #[inline(always)]
    pub(crate) fn for_each_cell(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (g, group) in self.design.groups.iter().enumerate() {
            let slots = self.cells(g).iter().map(|&cell| group.first_slot + cell as usize);
            match self.multiplier(g) {
                None => slots.enumerate().for_each(|(row, slot)| visit(row, slot, 1.0)),
                Some(by) => (slots.zip(by).enumerate())
                    .for_each(|(row, (slot, &value))| visit(row, slot, value)),
            }
        }
        for (row, (slots, values)) in self.sparse_rows().enumerate() {
            slots.iter().zip(values).for_each(|(&slot, &value)| visit(row, slot as usize, value));
        }
    }

    /// The same for all slots.
    pub(crate) fn for_each_entry(&self, mut visit: impl FnMut(usize, usize, f64)) {
        self.for_each_cell(&mut visit);
        for j in 0..self.design.dense.len() {
            let column = self.dense(j);
            for (row, value) in column.values.iter().enumerate() {
                visit(row, self.design.cell_slots + j, (value - column.centre) * column.scale);
            }
        }
    }
}

/// The cross-products of the dense columns with every slot.
pub(crate) struct Margins {
    columns: usize,
    /// In the upper triangle.
    dense: Vec<f64>,
    mixed: Vec<Quad>,
}

impl Margins {
    pub fn zeros(design: &Design) -> Self {
        let columns = design.dense.len();
        let mixed = vec![Quad::default(); design.quad_count() * design.cell_slots];
        Self { columns, dense: vec![0.0; columns * columns], mixed }
    }

    pub fn add(&mut self, block: &Block, weights: &[f64], scratch: &mut GramScratch) {
        add_dense(block, weights, Precision::Double, scratch, &mut self.dense);
        block.add_mixed(weights, scratch, &mut self.mixed);
    }

    pub fn merge(&mut self, other: &Self) {
        add_scaled(1.0, &other.dense, &mut self.dense);
        add_scaled(1.0, cast_slice(&other.mixed), cast_slice_mut(&mut self.mixed));
    }

    /// The dense columns with each other.
    pub fn corner(&self) -> Matrix {
        let mut corner = Matrix::from_column_slice(self.columns, self.columns, &self.dense);
        corner.fill_lower_triangle_with_upper_triangle();
        corner
    }

    /// The dense columns with one of the slots before them.
    #[inline(always)]
    pub fn of_slot(&self, slot: usize) -> &[f64] {
        &cast_slice(&self.mixed)[slot * self.columns.next_multiple_of(4)..][..self.columns]
    }

    /// The same for four columns from `first` on, where any beyond the last mean nothing.
    #[inline(always)]
    pub fn four_of_slot(&self, slot: usize, first: usize) -> [f64; 4] {
        self.mixed[slot * self.columns.div_ceil(4) + first / 4].0
    }
}
