//! One read of the response, weights and offsets, for checking them and for choosing a start.

use std::sync::LazyLock;

use super::response::{Response, ResponseBlock};
use crate::data::Rows;
use crate::kernels::vector::{all, apply, dot, logarithms, range, sum};
use crate::loss::Variance;
use crate::parallel::{Cost, blocks_of};
use crate::{BLOCK_ROWS, Result, Workers};

const EMPTY_RANGE: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// Rows of positive weight.
    pub used_rows: usize,
    pub least_weight: f64,
    pub weight_sum: f64,
    /// Weighted, like `offset_sum`.
    pub response_sum: f64,
    /// Over the rows of positive weight.
    pub response_range: (f64, f64),
    pub offset_sum: f64,
    pub offset_range: (f64, f64),
    /// Whether every count is a whole number: a Poisson response, or binomial weights and
    /// successes.
    pub whole: bool,
    /// The part of the log-likelihood that is a sum over the data alone: of the saturated
    /// log-likelihood for counts, of `log w` for a constant variance, and else of `w log y`.
    pub constant: f64,
}

pub fn summarize(
    response: &Response,
    rows: &Rows,
    variance: Option<Variance>,
    workers: &Workers,
) -> Result<Summary> {
    let mut total = Summary::EMPTY;
    workers.fold(
        &blocks_of(0..rows.count()),
        Cost { per_row: 6, merged: 0 },
        ResponseBlock::new,
        |block, positions| {
            let mut part = Summary::EMPTY;
            for positions in positions {
                block.load(response, rows, positions.clone());
                let mut summary = Summary::of(block.values(), block.weights(), variance);
                if !response.offsets.is_empty() {
                    let offsets = &mut [0.0; BLOCK_ROWS][..positions.len()];
                    response.add_offsets(&rows.part(positions.clone()), offsets);
                    summary.offset_sum = dot(offsets, block.weights());
                    summary.offset_range = range(offsets);
                }
                part.merge(summary);
            }
            Ok(part)
        },
        |part| total.merge(part),
    )?;
    Ok(total)
}

impl Summary {
    const EMPTY: Self = Self {
        used_rows: 0,
        least_weight: f64::INFINITY,
        weight_sum: 0.0,
        response_sum: 0.0,
        response_range: EMPTY_RANGE,
        offset_sum: 0.0,
        offset_range: EMPTY_RANGE,
        whole: true,
        constant: 0.0,
    };

    fn of(y: &[f64], weights: &[f64], variance: Option<Variance>) -> Self {
        let least_weight = range(weights).0;
        if least_weight <= 0.0 {
            let used = y.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0);
            let (y, weights): (Vec<f64>, Vec<f64>) = used.unzip();
            return Self { least_weight, ..Self::of(&y, &weights, variance) };
        }
        let buffer = &mut [0.0; BLOCK_ROWS][..y.len()];
        let (whole, constant) = match variance {
            None => (true, 0.0),
            Some(Variance::Constant) if all(weights, |weight| weight == 1.0) => (true, 0.0),
            Some(Variance::Constant) => (true, sum(logarithms(weights, buffer))),
            Some(Variance::Binomial) => binomial_constant(y, weights, buffer),
            Some(Variance::Power(_)) => (true, 0.0),
            Some(Variance::Mean | Variance::Overdispersed { .. }) => {
                let table = &*SATURATED_COUNTS;
                apply(y, buffer, |_, count| saturated_count(table, count));
                (all(y, is_whole), dot(buffer, weights))
            }
            Some(_) => (true, dot(logarithms(y, buffer), weights)),
        };
        Self {
            used_rows: y.len(),
            least_weight,
            weight_sum: sum(weights),
            response_sum: dot(y, weights),
            response_range: range(y),
            whole,
            constant,
            ..Self::EMPTY
        }
    }

    fn merge(&mut self, other: Self) {
        let widen = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
        self.used_rows += other.used_rows;
        self.least_weight = self.least_weight.min(other.least_weight);
        self.weight_sum += other.weight_sum;
        self.response_sum += other.response_sum;
        self.response_range = widen(self.response_range, other.response_range);
        self.offset_sum += other.offset_sum;
        self.offset_range = widen(self.offset_range, other.offset_range);
        self.whole &= other.whole;
        self.constant += other.constant;
    }
}

#[inline(always)]
fn is_whole(count: f64) -> bool {
    (count - count.round_ties_even()).abs() <= 1e-7 * count.max(1.0)
}

/// Weights are numbers of trials. A saturated binomial probability is a ratio of Poisson ones.
fn binomial_constant(y: &[f64], trials: &[f64], successes: &mut [f64]) -> (bool, f64) {
    successes.copy_from_slice(y);
    apply(trials, successes, |share, trials| share * trials);
    let whole = all(trials, is_whole) && all(successes, is_whole);
    if all(y, |y| (y == 0.0) | (y == 1.0)) {
        return (whole, 0.0);
    }
    let saturated = |count| saturated_count(&SATURATED_COUNTS, count);
    let rows = successes.iter().zip(trials);
    (whole, rows.map(|(&k, &n)| saturated(k) + saturated(n - k) - saturated(n)).sum())
}

static SATURATED_COUNTS: LazyLock<[f64; 256]> = LazyLock::new(|| {
    std::array::from_fn(|count| {
        let y = count as f64;
        y * y.max(1.0).ln() - y - libm::lgamma(y + 1.0)
    })
});

/// The log of the Poisson probability of a whole `count` when it is also the mean: from a table,
/// and then from Stirling's series.
#[inline(always)]
fn saturated_count(table: &[f64; 256], count: f64) -> f64 {
    table.get((count + 0.5) as u32 as usize).copied().unwrap_or_else(|| {
        -0.5 * (std::f64::consts::TAU * count).ln()
            - (1.0 - 1.0 / (30.0 * count * count)) / (12.0 * count)
    })
}
