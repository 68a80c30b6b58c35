//! Changes of the working columns that keep their cross-products accurate.

use std::ops::Range;

use super::{Block, Dense, Design, Group, Source};
use crate::linalg::SparseColumn;
use crate::{Matrix, Vector};

const SAMPLE_RUNS: usize = 8;
const SAMPLE_RUN_ROWS: usize = 16;

impl Design<'_> {
    /// Short runs of rows, evenly spread.
    pub(crate) fn sample(&self, runs: usize, run_rows: usize) -> Vec<Range<usize>> {
        let rows = self.rows.count();
        let stride = (rows / runs).max(run_rows);
        (0..rows)
            .step_by(stride)
            .take(runs)
            .map(|start| start..rows.min(start + run_rows))
            .collect()
    }

    /// Centres the dense columns, where an intercept can absorb it, and scales them to about 1.
    /// A sample's median serves: any centre among the values saves the digits.
    pub(crate) fn standardize(&mut self) {
        let mut samples = vec![Vec::new(); self.dense.len() + self.groups.len()];
        let mut block = Block::new(self);
        for run in self.sample(SAMPLE_RUNS, SAMPLE_RUN_ROWS) {
            block.load(run);
            let dense = (0..self.dense.len()).map(|j| block.dense(j).values);
            let multipliers = (0..self.groups.len()).map(|g| block.multiplier(g).unwrap_or(&[1.0]));
            for (sample, values) in samples.iter_mut().zip(dense.chain(multipliers)) {
                sample.extend_from_slice(values);
            }
        }
        let (dense_samples, group_samples) = samples.split_at_mut(self.dense.len());
        for (group, sample) in self.groups.iter_mut().zip(group_samples) {
            group.magnitude = spread(sample, 0.0);
        }
        if let Some(sparse) = &mut self.sparse {
            for slot in 0..sparse.columns.len() {
                let values = sparse.slot(slot).values;
                sparse.magnitudes[slot] = spread(&values[..values.len().min(SAMPLE_RUN_ROWS)], 0.0);
            }
        }
        for j in usize::from(self.intercept)..self.columns() {
            let Some(slot) = self.dense_slot(j) else { continue };
            let sample = &mut dense_samples[slot];
            let centre = if self.intercept { median(sample) } else { 0.0 };
            let scale = 1.0 / spread(sample, centre);
            (self.dense[slot].centre, self.dense[slot].scale) = (centre, scale);
            let shift = (centre != 0.0).then_some((0, -centre * scale));
            self.to_user.columns[j] = shift.into_iter().chain([(j, scale)]).collect();
        }
    }

    /// Takes from each slope by level its entry of `centres`, which is by slot, where the model has
    /// that level's indicator to absorb it. Each column must have one slot to itself.
    pub(crate) fn centre_slopes(&mut self, centres: &[f64]) {
        let mut column_of = vec![None; self.slots()];
        for (j, entries) in self.to_slots.columns.iter().enumerate() {
            column_of[entries[0].0] = Some(j);
        }
        for g in 0..self.groups.len() {
            let Group { crossing, first_slot, cells, .. } = self.groups[g];
            let plain = self.groups[..g]
                .iter()
                .find(|other| other.crossing == crossing && other.multiplier.is_none());
            let Some(plain) = plain else { continue };
            let indicators = &column_of[plain.first_slot..][..cells];
            let has_baseline = self.intercept && indicators.iter().flatten().count() + 1 == cells;
            let mut taken = vec![0.0; cells];
            for (cell, &centre) in centres[first_slot..][..cells].iter().enumerate() {
                let Some(j) = column_of[first_slot + cell].filter(|_| centre != 0.0) else {
                    continue;
                };
                let mut column = match indicators[cell] {
                    Some(own) => SparseColumn::from([(own, -centre)]),
                    None if has_baseline => {
                        let others = indicators.iter().flatten().map(|&other| (other, centre));
                        [(0, -centre)].into_iter().chain(others).collect()
                    }
                    None => continue,
                };
                column.push((j, 1.0));
                (self.to_user.columns[j], taken[cell]) = (column, centre);
            }
            if taken.iter().any(|&centre| centre != 0.0) {
                self.groups[g].centres = taken;
            }
        }
    }

    fn dense_slot(&self, column: usize) -> Option<usize> {
        self.to_slots.columns[column].first()?.0.checked_sub(self.cell_slots)
    }

    /// The multiple of the intercept that standardising took from a working column.
    pub(crate) fn shift(&self, column: usize) -> f64 {
        self.dense_slot(column).map_or(0.0, |j| self.dense[j].centre * self.dense[j].scale)
    }

    /// A typical size of each slot's non-zero values.
    pub(crate) fn slot_magnitudes(&self) -> Vec<f64> {
        let mut slots = self.sparse.as_ref().map_or(Vec::new(), |sparse| sparse.magnitudes.clone());
        slots.resize(self.slots(), 1.0);
        for group in &self.groups {
            slots[group.first_slot..][..group.cells].fill(group.magnitude);
        }
        slots
    }

    /// A typical size of each working column's non-zero values.
    pub(crate) fn magnitudes(&self) -> Vector {
        let slots = self.slot_magnitudes();
        let largest = |column: &SparseColumn| {
            column.iter().map(|&(slot, value)| value.abs() * slots[slot]).fold(0.0, f64::max)
        };
        Vector::from_iterator(self.columns(), self.to_slots.columns.iter().map(largest))
    }

    /// A typical size of each user column's variation, before any column is refined.
    pub(crate) fn spreads(&self) -> Vector {
        let scale = |j: usize| self.dense_slot(j).map_or(1.0, |slot| self.dense[slot].scale);
        self.magnitudes().map_with_location(|j, _, magnitude| magnitude / scale(j))
    }

    /// What standardising took from each user column. Empty without an intercept.
    pub(crate) fn centres(&self) -> Vec<f64> {
        let centre = |j: usize| self.dense_slot(j).map_or(0.0, |slot| self.dense[slot].centre);
        (0..self.columns()).filter(|_| self.intercept).map(centre).collect()
    }

    /// The largest effect that a change of working coefficients has through a single cell.
    pub(crate) fn largest_cell_effect(&self, change: &Vector) -> f64 {
        let slots = self.in_slots(change);
        let effects = slots.iter().zip(self.slot_magnitudes()).take(self.cell_slots);
        effects.map(|(value, magnitude)| value.abs() * magnitude).fold(0.0, f64::max)
    }

    /// Replaces working column `j` by a combination of it, earlier ones and cells, to be computed
    /// row by row. Its small values then reach the cross-products with all their digits.
    pub(crate) fn refine(&mut self, j: usize, combination: &Vector) {
        let source = Source::Combination(self.in_slots(combination));
        self.to_user.set_column(j, &self.in_user(combination));
        self.to_slots.columns[j] = [(self.slots(), 1.0)].into();
        self.to_slots.rows += 1;
        self.dense.push(Dense { source, centre: 0.0, scale: 1.0 });
    }

    /// Rewrites the later working columns without user column `j`, which `alias` shows redundant.
    pub(crate) fn retire(&mut self, j: usize, alias: &Vector) {
        for later in j + 1..self.columns() {
            if self.to_user.columns[later].iter().any(|&(row, _)| row == j) {
                let mut column =
                    self.in_user(&Vector::from_fn(self.columns(), |i, _| f64::from(i == later)));
                column.axpy(-column[j] / alias[j], alias, 1.0);
                column[j] = 0.0;
                self.to_user.set_column(later, &column);
            }
        }
    }

    /// A row for each working column, which holds it in user columns.
    pub(crate) fn user_transposed(&self) -> Matrix {
        let mut matrix = Matrix::zeros(self.columns(), self.columns());
        for (j, column) in self.to_user.columns.iter().enumerate() {
            column.iter().for_each(|&(i, value)| matrix[(j, i)] = value);
        }
        matrix
    }
}

fn median(sample: &mut [f64]) -> f64 {
    *sample.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1
}

/// The mean size of the non-zero deviations, as a power of two so that scaling by it is exact.
fn spread(sample: &[f64], centre: f64) -> f64 {
    let total: f64 = sample.iter().map(|value| (value - centre).abs()).sum();
    let typical = total / sample.iter().filter(|&&value| value != centre).count() as f64;
    let size = [typical, centre.abs()].into_iter().find(|size| size.is_normal()).unwrap_or(1.0);
    f64::from_bits(size.to_bits() >> 52 << 52)
}
