//! The order in which a pass visits rows.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{Result, Workers};

/// Draws are made ahead of their use, so that the memory reads that they lead to overlap.
const DRAWS_AHEAD: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Order {
    /// Every permutation is equally likely.
    Shuffle,
    /// With replacement.
    Sample,
    /// As stored.
    Cyclic,
}

pub struct Sampler {
    order: Order,
    random: Xoshiro256PlusPlus,
    positions: Vec<u32>,
}

impl Sampler {
    pub fn new(order: Order, rows: usize, seed: u64) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { order, random, positions: (0..rows as u32).collect() }
    }

    /// The positions of the rows of the next pass.
    pub fn next_pass(&mut self, workers: &Workers) -> Result<&mut [u32]> {
        let rows = self.positions.len();
        let mut draws = [0; DRAWS_AHEAD];
        for first in (0..rows).step_by(DRAWS_AHEAD).filter(|_| self.order != Order::Cyclic) {
            workers.poll()?;
            let span = first..rows.min(first + DRAWS_AHEAD);
            for (i, draw) in span.clone().zip(&mut draws) {
                let choices = if self.order == Order::Shuffle { i + 1 } else { rows };
                *draw = self.random.random_range(0..choices as u32);
            }
            for (i, draw) in span.zip(draws) {
                match self.order {
                    Order::Shuffle => self.positions.swap(i, draw as usize),
                    _ => self.positions[i] = draw,
                }
            }
        }
        Ok(&mut self.positions)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::Unwatched;

    #[test]
    fn every_order_of_four_rows_is_equally_likely() {
        let workers = Workers::new(1, &Unwatched);
        for (order, outcomes) in [(Order::Shuffle, 24), (Order::Sample, 256)] {
            let mut counts = HashMap::new();
            for seed in 0..200 * outcomes {
                let visits = Sampler::new(order, 4, seed).next_pass(&workers).unwrap().to_vec();
                *counts.entry(visits).or_insert(0) += 1;
            }
            assert_eq!(counts.len() as u64, outcomes);
            assert!(counts.values().all(|count| (140..260).contains(count)), "{counts:?}");
        }
    }
}
