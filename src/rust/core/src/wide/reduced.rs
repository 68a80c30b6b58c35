//! What is left of the information once the levels are eliminated, as a dense matrix.

use super::clusters::Clusters;
use super::elimination::{Combination, collect_terms};
use super::system::System;
use crate::linalg::Cholesky;
use crate::{Matrix, Result, Workers};

/// The upper triangle for the clusters and then the dense columns. `visit` sees the weighted sums
/// of each level's rows.
pub fn reduced_matrix(
    system: &System,
    clusters: &Clusters,
    workers: &Workers,
    mut visit: impl FnMut(&Combination),
) -> Result<Matrix> {
    let (layout, patterns, first_dense) = (system.layout, system.patterns, clusters.count);
    let size = first_dense + layout.dense;
    let mut matrix = Matrix::zeros(size, size);
    let cluster = |cell| clusters.of(cell);
    let (mut sums, mut row) = (Vec::new(), Vec::new());
    for run in 0..patterns.runs() {
        if run % 64 == 0 {
            workers.poll()?;
        }
        sums.clear();
        for (pattern, weight) in system.weighted(run).filter(|pair| pair.1 != 0.0) {
            row.clear();
            patterns
                .for_each(pattern, |cell, value| row.extend(cluster(cell).map(|at| (at, value))));
            add_square(weight, &row, &mut matrix);
            sums.extend(row.iter().map(|&(at, value)| (at, weight * value)));
        }
        if let Some(&inverse) = system.level_inverses.get(run) {
            collect_terms(&mut sums);
            let margin = system.margins.of_slot(layout.levels.start + run);
            sums.extend((first_dense..).zip(margin.iter().copied()));
            add_square(-inverse, &sums, &mut matrix);
            visit(&sums);
        }
    }
    for (cell, at) in (0..layout.cells).filter_map(|cell| Some((cell, cluster(cell)?))) {
        let margin = system.margins.of_slot(layout.slot(cell));
        (first_dense..).zip(margin).for_each(|(j, by)| matrix[(at, j)] += by);
    }
    for &(cell, ridge) in &system.ridge {
        cluster(cell).into_iter().for_each(|at| matrix[(at, at)] += ridge);
    }
    let mut corner = matrix.view_mut((first_dense, first_dense), (layout.dense, layout.dense));
    corner += &system.corner;
    Ok(matrix)
}

pub fn sum_of(weights: &[(usize, f64)], values: &[f64]) -> f64 {
    weights.iter().map(|&(at, weight)| weight * values[at]).sum()
}

/// The information of the places once the levels are eliminated, inverted.
pub struct Reduced<'r> {
    system: &'r System<'r>,
    inverse: Matrix,
    /// The weighted mean of each level's rows, over places.
    levels: Vec<Combination>,
}

impl<'r> Reduced<'r> {
    pub fn new(system: &'r System<'r>, held: &[bool], workers: &Workers) -> Result<Self> {
        let mut levels: Vec<Combination> = Vec::new();
        let cells = Clusters::singletons(system.layout.cells);
        let mut matrix = reduced_matrix(system, &cells, workers, |sums| {
            let inverse = system.level_inverses[levels.len()];
            levels.push(sums.iter().map(|&(place, sum)| (place, sum * inverse)).collect());
        })?;
        let factor = Cholesky::new(&matrix, held, 0.0, workers)?;
        matrix.fill_with_identity();
        Ok(Self { system, inverse: factor.inverse_in(&matrix, workers)?.1, levels })
    }

    fn product(&self, left: &[(usize, f64)], right: &[(usize, f64)]) -> f64 {
        let column = |place: usize| &self.inverse.as_slice()[place * self.inverse.nrows()..];
        left.iter().map(|&(place, weight)| weight * sum_of(right, column(place))).sum()
    }

    /// `known` keeps the variance of each level's mean, once it has been needed.
    pub fn variance(&self, target: &[(usize, f64)], known: &mut [f64]) -> f64 {
        let layout = self.system.layout;
        let (mut levels, mut places) = (Vec::new(), Vec::new());
        for &(slot, weight) in target {
            if layout.levels.contains(&slot) {
                levels.push((slot - layout.levels.start, weight));
            } else {
                places.push((layout.place(slot), weight));
            }
        }
        let mut variance = self.product(&places, &places);
        for (k, &(level, weight)) in levels.iter().enumerate() {
            let mean = &self.levels[level];
            if known[level].is_nan() {
                known[level] = self.system.level_inverses[level] + self.product(mean, mean);
            }
            variance += weight * (weight * known[level] - 2.0 * self.product(&places, mean));
            for &(other, by) in &levels[..k] {
                variance += 2.0 * weight * by * self.product(&self.levels[other], mean);
            }
        }
        variance
    }
}

/// Adds to the upper triangle. The terms are in increasing order.
fn add_square(weight: f64, terms: &[(usize, f64)], matrix: &mut Matrix) {
    let height = matrix.nrows();
    for (k, &(later, by)) in terms.iter().enumerate() {
        let column = &mut matrix.as_mut_slice()[later * height..];
        terms[..=k].iter().for_each(|&(earlier, value)| column[earlier] += weight * by * value);
    }
}
