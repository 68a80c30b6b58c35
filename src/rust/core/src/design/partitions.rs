//! A design whose rows lie elsewhere, in partitions. Its own rows are then a sample of them.

use super::{Block, Dense, Design, Source};
use crate::kernels::vector::{apply, range};
use crate::linalg::SparseColumn;
use crate::parallel::blocks_of;
use crate::{BLOCK_ROWS, Result, Vector};

/// Plain numbers, which any transport can carry.
pub type Message = Vec<Vec<f64>>;

pub trait Partitions: Sync {
    /// In all partitions together.
    fn rows(&self) -> usize;

    /// What `Objective::answer` says on each partition that has rows. There is at least one.
    fn ask(&self, question: &Message) -> Result<Vec<Message>>;
}

impl<'a> Design<'a> {
    pub fn standing_for(self, partitions: Option<&'a dyn Partitions>) -> Self {
        Self { partitions, ..self }
    }

    pub(crate) fn partitions(&self) -> Option<&'a dyn Partitions> {
        self.partitions
    }

    /// The working columns: centres, scales, the slots of refined columns, and their combinations.
    pub(crate) fn conditioning(&self) -> Message {
        let of_dense = |part: fn(&Dense) -> f64| self.dense.iter().map(part).collect();
        let slot = |column: &SparseColumn| column.first().map_or(0.0, |entry| entry.0 as f64);
        let slots = self.to_slots.columns.iter().map(slot).collect();
        let combinations = self.dense.iter().filter_map(|dense| match &dense.source {
            Source::Combination(slots) => Some(slots.as_slice().to_vec()),
            Source::Product(_) => None,
        });
        let head = [of_dense(|dense| dense.centre), of_dense(|dense| dense.scale), slots];
        head.into_iter().chain(combinations).collect()
    }

    /// Takes the working columns of a design with the same terms, but not their user columns.
    pub(crate) fn condition_as(&mut self, conditioning: &[Vec<f64>]) {
        let [centres, scales, slots, combinations @ ..] = conditioning else { return };
        let first_refined = self.slots();
        for combination in combinations {
            let source = Source::Combination(Vector::from_column_slice(combination));
            self.dense.push(Dense { source, centre: 0.0, scale: 1.0 });
        }
        self.to_slots.rows = self.slots();
        for ((dense, &centre), &scale) in self.dense.iter_mut().zip(centres).zip(scales) {
            (dense.centre, dense.scale) = (centre, scale);
        }
        for (column, &slot) in self.to_slots.columns.iter_mut().zip(slots) {
            if slot as usize >= first_refined {
                *column = [(slot as usize, 1.0)].into();
            }
        }
    }

    /// A bound on the length of any row in working columns, where they are all dense.
    pub(crate) fn longest_row(&self) -> Option<f64> {
        if self.has_groups() {
            return None;
        }
        let (mut block, mut longest) = (Block::new(self), 0.0_f64);
        for positions in blocks_of(0..self.rows.count()) {
            let squares = &mut [0.0; BLOCK_ROWS][..positions.len()];
            block.load(positions);
            for column in (0..self.dense.len()).map(|j| block.dense(j)) {
                let (centre, scale) = (column.centre, column.scale);
                apply(column.values, squares, |sum, x| sum + ((x - centre) * scale).powi(2));
            }
            longest = longest.max(range(squares).1);
        }
        Some(longest.sqrt())
    }
}
