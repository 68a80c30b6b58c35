//! What is known of the columns outside the working set.
//!
//! A column's slope moves by at most its norm times the move of the rows' scores. So one that was
//! far below its threshold need not be read again for a while.

use super::column::ByClass;
use super::passes::products;
use super::standard::Standard;
use crate::{Result, Workers};

pub struct Screen {
    /// The size of each slope when it was last read, and a bound on it now.
    slopes: Vec<f64>,
    bounds: Vec<f64>,
    /// The rows' scores to which the bounds refer.
    scores: Vec<f64>,
}

impl Screen {
    pub fn new(columns: usize) -> Self {
        Self {
            slopes: vec![0.0; columns],
            bounds: vec![f64::INFINITY; columns],
            scores: Vec::new(),
        }
    }

    pub fn slope(&self, j: usize) -> f64 {
        self.slopes[j]
    }

    /// For a column that leaves the working set.
    pub fn take_back(&mut self, j: usize, slope: f64) {
        (self.slopes[j], self.bounds[j]) = (slope.abs(), f64::INFINITY);
    }

    /// Reads those of the `outsiders` whose slope could be past its threshold at `lambda`.
    pub fn update(
        &mut self,
        outsiders: &[usize],
        lambda: f64,
        [scores, weights]: [&[f64]; 2],
        standard: &Standard,
        workers: &Workers,
    ) -> Result<()> {
        let (rows, mut earlier) = (weights.len(), self.scores.chunks(weights.len()));
        let moves: Vec<_> = scores
            .chunks(rows)
            .map(|scores| decompose(scores, earlier.next().unwrap_or_default(), weights))
            .collect();
        let mut due = Vec::new();
        for &j in outsiders {
            let (along, across) = moves[standard.columns[j].class as usize];
            self.slopes[j] *= along;
            self.bounds[j] = along * self.bounds[j] + across * standard.norms[j];
            if self.bounds[j].is_nan() || self.bounds[j] > lambda * standard.lasso[j] {
                due.push(j);
            }
        }
        workers.begin_pass();
        let slopes = products(&standard.select(&due), &ByClass::new(scores, rows), workers)?;
        for (&j, slope) in due.iter().zip(slopes) {
            (self.slopes[j], self.bounds[j]) = (slope.abs(), slope.abs());
        }
        self.scores.clear();
        self.scores.extend_from_slice(scores);
        Ok(())
    }
}

/// `new` as a multiple of `old` and a rest: the size of the first, and the norm of the second.
fn decompose(new: &[f64], old: &[f64], weights: &[f64]) -> (f64, f64) {
    let (mut moved, mut mixed, mut before) = (0.0, 0.0, f64::MIN_POSITIVE);
    for ((new, old), &weight) in new.iter().zip(old).zip(weights).filter(|row| *row.1 > 0.0) {
        let (change, inverse) = (new - old, 1.0 / weight);
        moved += change * inverse * change;
        mixed += change * inverse * old;
        before += old * inverse * old;
    }
    let share = mixed / before;
    ((1.0 + share).abs(), (moved * (1.0 + 1e-9) - share * mixed).max(0.0).sqrt())
}
