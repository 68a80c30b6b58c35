//! The user's columns one by one and at full length, for solvers that work on a few of many.

use std::borrow::Cow;

use super::{Block, Design, Source};
use crate::data::{Compressed, Entries};
use crate::parallel::blocks_of;
use crate::{Error, Result, Workers};

/// The caller's own memory, where that holds the column as it is.
#[derive(Clone)]
pub struct Stored<'a> {
    /// The increasing positions of `values`, or `None` where there is one for every row.
    pub rows: Option<Cow<'a, [i32]>>,
    pub values: Cow<'a, [f64]>,
}

impl Stored<'_> {
    fn empty() -> Self {
        Self { rows: Some(Cow::default()), values: Cow::default() }
    }

    fn push(&mut self, position: usize, value: f64) {
        self.rows.get_or_insert_default().to_mut().push(position as i32);
        self.values.to_mut().push(value);
    }
}

impl<'a> Design<'a> {
    /// The columns of a design that has not been standardised. Those of a factor are sparse.
    pub(crate) fn stored_columns(&self, workers: &Workers) -> Result<Vec<Stored<'a>>> {
        let count = self.rows.count();
        let mut stored = match self.compressed() {
            Some(matrix) => self.matrix_columns(matrix),
            None => self.term_columns(workers)?,
        };
        for full in stored.iter_mut().filter(|column| column.values.len() == count) {
            full.rows = None;
        }
        Ok(stored)
    }

    /// The rows in use of a sparse matrix are in their order, and none is repeated.
    fn matrix_columns(&self, matrix: Compressed<'a>) -> Vec<Stored<'a>> {
        let count = self.rows.count();
        let mut positions = vec![None; if count < matrix.height { matrix.height } else { 0 }];
        if !positions.is_empty() {
            (0..count).for_each(|at| positions[self.rows.index(at)] = Some(at));
        }
        let column = |j| {
            let Entries { rows, values } = matrix.column(j);
            if positions.is_empty() {
                return Stored { rows: Some(rows.into()), values: values.into() };
            }
            let mut kept = Stored::empty();
            for (&row, &value) in rows.iter().zip(values) {
                positions[row as usize].into_iter().for_each(|at| kept.push(at, value));
            }
            kept
        };
        let ones = self.intercept.then(|| Stored { rows: None, values: vec![1.0; count].into() });
        ones.into_iter().chain((0..matrix.width()).map(column)).collect()
    }

    fn term_columns(&self, workers: &Workers) -> Result<Vec<Stored<'a>>> {
        let count = self.rows.count();
        let mut stored = vec![Stored::empty(); self.columns()];
        let mut computed = Vec::new();
        let mut users_of_cell = vec![Vec::new(); self.cell_slots];
        for (j, entries) in self.to_slots.columns.iter().enumerate() {
            for &(slot, value) in entries {
                let Some(dense) = slot.checked_sub(self.cell_slots) else {
                    users_of_cell[slot].push((j, value));
                    continue;
                };
                let mut values = self.at_hand(dense).unwrap_or_default();
                if values.len() < count {
                    computed.push((j, dense));
                    values.to_mut().try_reserve_exact(count).map_err(|_| Error::OutOfMemory)?;
                }
                stored[j] = Stored { rows: None, values };
            }
        }
        if !computed.is_empty() || self.has_groups() {
            let mut block = Block::new(self);
            for positions in blocks_of(0..count) {
                workers.report(positions.start)?;
                block.load(positions.clone());
                for &(j, dense) in &computed {
                    stored[j].values.to_mut().extend_from_slice(block.dense(dense).values);
                }
                for (g, group) in self.groups.iter().enumerate() {
                    let multiplier = block.multiplier(g);
                    for (i, &cell) in block.cells(g).iter().enumerate() {
                        let by = multiplier.map_or(1.0, |multiplier| multiplier[i]);
                        for &(j, value) in &users_of_cell[group.first_slot + cell as usize] {
                            stored[j].push(positions.start + i, value * by);
                        }
                    }
                }
            }
        }
        Ok(stored)
    }

    /// A dense slot's values, where no block is needed to form them.
    fn at_hand(&self, dense: usize) -> Option<Cow<'a, [f64]>> {
        let Source::Product(product) = &self.dense[dense].source else { return None };
        match (product.columns.as_slice(), &product.by_cell) {
            ([], None) => Some(vec![1.0; self.rows.count()].into()),
            ([column], None) => column.borrow(&self.rows).map(Cow::from),
            _ => None,
        }
    }
}
