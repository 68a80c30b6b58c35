//! The means and spreads of a design's columns, at the cost of its entries.

use crate::objective::{Objective, RowReader};
use crate::{Result, Workers};

/// For each column, under the prior weights and with their sum as the divisor.
#[derive(Default)]
pub struct RareMoments {
    pub means: Vec<f64>,
    pub spreads: Vec<f64>,
    /// The share of rows that hold an entry.
    pub shares: Vec<f64>,
}

pub fn rare_moments(mut objective: Objective, workers: &Workers) -> Result<RareMoments> {
    objective.design.expand_contrasts();
    // Sums about a slot's first entry lose no digits to its mean.
    let mut firsts = vec![None; objective.design.slots()];
    let mut sums = vec![[0.0; 3]; firsts.len()];
    let (mut reader, mut total) = (RowReader::new(&objective), 0.0);
    for block in objective.all_blocks() {
        workers.report(block.start)?;
        reader.load(block);
        let weights = reader.weights();
        total = weights.iter().fold(total, |total, weight| total + weight);
        reader.block.for_each_entry(|row, slot, value| {
            let (gap, weight) = (value - *firsts[slot].get_or_insert(value), weights[row]);
            let [count, sum, squares] = sums[slot];
            sums[slot] = [count + weight, sum + weight * gap, squares + weight * gap * gap];
        });
    }
    let mut moments = RareMoments::default();
    for slots in objective.design.slot_columns() {
        let [count, sum, squares] = sums[slots[0].0];
        let shift = if count > 0.0 { sum / count } else { 0.0 };
        let (share, entry_mean) = (count / total, firsts[slots[0].0].unwrap_or(0.0) + shift);
        let variance =
            (squares - shift * sum) / total + share * (1.0 - share) * entry_mean * entry_mean;
        moments.means.push(share * entry_mean);
        moments.spreads.push(if variance < 0.0 { 0.0 } else { variance.sqrt() });
        moments.shares.push(share);
    }
    Ok(moments)
}
