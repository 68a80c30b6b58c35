//! The rows of a design with rare columns, for steps that visit them in any order.

use std::sync::Arc;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use crate::data::SparseRows;
use crate::design::Design;
use crate::kernels::rows::{Quad, prefetch};
use crate::objective::{Objective, RowReader, Scaling};
use crate::{BLOCK_ROWS, Result, Workers};

/// The columns that are dense, in their order.
pub fn dense_columns(design: &Design) -> Vec<usize> {
    (0..design.columns())
        .filter(|&j| design.slot_columns()[j][0].0 >= design.cell_slots())
        .collect()
}

pub struct StepRows {
    /// For each row: its scaled dense columns, its response, weight and offset, and its number in `cells`.
    records: Vec<Quad>,
    width: usize,
    dense: usize,
    cells: Arc<SparseRows>,
}

#[derive(Clone, Copy)]
pub struct Row<'r> {
    pub dense: &'r [f64],
    pub slots: &'r [u32],
    /// As the user gave them.
    pub values: &'r [f64],
}

impl StepRows {
    pub fn new(objective: &Objective, scaling: Scaling, workers: &Workers) -> Result<Self> {
        let design = &objective.design;
        let (columns, table) = (dense_columns(design), design.sparse_table());
        let (dense, groups) = (columns.len(), design.group_shapes());
        let width = dense.div_ceil(4) + 1;
        let mut records = vec![Quad::default(); objective.rows() * width];
        let mut slots = vec![0; objective.rows() * groups.len()];
        let mut values = vec![1.0; slots.len()];
        let (mut reader, mut scratch) = (RowReader::new(objective), [0.0; BLOCK_ROWS]);
        for (block, records) in
            objective.all_blocks().into_iter().zip(records.chunks_mut(BLOCK_ROWS * width))
        {
            workers.poll()?;
            reader.load(block.clone());
            reader.read_offsets();
            for (i, record) in records.chunks_mut(width).enumerate() {
                let number = if table.is_some() {
                    design.rows().index(block.start + i)
                } else {
                    block.start + i
                };
                record[width - 1].0 =
                    [reader.values()[i], reader.weights()[i], reader.predictor[i], number as f64];
            }
            for (k, &j) in columns.iter().enumerate() {
                let out = cast_slice_mut::<_, f64>(records)[k..].iter_mut().step_by(4 * width);
                for (out, value) in out.zip(reader.block.column(j, &mut scratch)) {
                    *out = (value - scaling.centres[j]) * scaling.factors[j];
                }
            }
            for (g, group) in groups.iter().enumerate() {
                let targets = block.clone().map(|position| position * groups.len() + g);
                targets
                    .clone()
                    .zip(reader.block.cells(g))
                    .for_each(|(at, cell)| slots[at] = group.slots.start as u32 + cell);
                targets
                    .zip(reader.block.multiplier(g).unwrap_or_default())
                    .for_each(|(at, &by)| values[at] = by);
            }
        }
        let cells =
            table.unwrap_or_else(|| Arc::new(SparseRows::of_width(groups.len(), slots, values)));
        Ok(Self { records, width, dense, cells })
    }

    #[inline(always)]
    fn record(&self, position: usize) -> &[Quad] {
        &self.records[position * self.width..][..self.width]
    }

    /// A row, with its response, weight and offset.
    #[inline(always)]
    pub fn get(&self, position: usize) -> (Row<'_>, [f64; 3]) {
        let record = self.record(position);
        let [response, weight, offset, number] = record[self.width - 1].0;
        let (slots, values) = self.cells.row(number as usize);
        (
            Row { dense: &cast_slice(record)[..self.dense], slots, values },
            [response, weight, offset],
        )
    }

    #[inline(always)]
    pub fn prefetch(&self, position: usize) {
        prefetch(self.record(position));
    }
}
