//! The order in which the implicit pass visits rows, and how it cuts them into batches.

use std::f64::consts::GOLDEN_RATIO;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::BLOCK_ROWS;
use crate::parallel::blocks_of;

const GROWTH: f64 = 1.25;

/// Batches of runs of rows, each batch a list of blocks. Every row comes once.
///
/// Runs are long enough to read at full speed. They follow each other at a golden-ratio stride
/// from a random first one, so that every batch is spread evenly over sorted data.
pub fn batches(rows: usize, least_rows: usize) -> Vec<Vec<Range<usize>>> {
    // As many runs as will do for the rows: a few for small data, thousands for large.
    let run_rows = [(16, 128), (256, BLOCK_ROWS), (2048, 8 * BLOCK_ROWS)]
        .map(|(runs, longest)| (rows / runs).next_power_of_two().min(longest));
    let run_rows = run_rows.into_iter().fold(1, usize::max);
    let runs = rows.div_ceil(run_rows);
    let stride = even_stride(runs);
    let mut run = Xoshiro256PlusPlus::seed_from_u64(rows as u64).random_range(0..runs);

    let mut batches = Vec::new();
    let mut done = 0;
    while done < runs {
        let wanted = (done as f64 * (GROWTH - 1.0)) as usize;
        let mut size = wanted.max(least_rows.div_ceil(run_rows)).max(2);
        if done + size + size / 2 > runs {
            size = runs - done;
        }
        let mut blocks = Vec::new();
        for _ in 0..size {
            blocks.extend(blocks_of(run * run_rows..rows.min((run + 1) * run_rows)));
            run = (run + stride) % runs;
        }
        batches.push(blocks);
        done += size;
    }
    batches
}

/// Among the strides near the golden fraction of `runs` that reach every run, the most even one:
/// that whose continued fraction has the smallest terms.
fn even_stride(runs: usize) -> usize {
    let largest_quotient = |stride: usize| {
        let (mut a, mut b, mut largest) = (runs, stride, 0);
        while b > 0 {
            (a, b, largest) = (b, a % b, largest.max(a / b));
        }
        if a == 1 { largest } else { usize::MAX }
    };
    let golden = (runs as f64 / GOLDEN_RATIO) as usize;
    let nearby = golden.saturating_sub(16).max(1)..golden + 16;
    nearby.chain([1]).min_by_key(|&stride| largest_quotient(stride)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_comes_once() {
        for rows in (1..700).chain([4096, 65_537, 1_000_003, 9_000_000]) {
            let mut blocks = batches(rows, 50).concat();
            blocks.sort_by_key(|block| block.start);
            assert_eq!((blocks[0].start, blocks[blocks.len() - 1].end), (0, rows));
            assert!(blocks.array_windows().all(|[first, next]| first.end == next.start));
            assert!(blocks.iter().all(|block| block.len() <= BLOCK_ROWS));
        }
    }

    #[test]
    fn a_batch_is_spread_over_sorted_rows() {
        let rows = 1_000_000;
        for batch in batches(rows, 20_000) {
            let early = batch.iter().filter(|block| block.start < rows / 3).count();
            assert!((early as f64 - batch.len() as f64 / 3.0).abs() <= 4.0);
        }
    }
}
