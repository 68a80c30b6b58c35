//! Fits that need no simulation: the likelihood of independent dyads, and for other models the
//! pseudo-likelihood, a logistic regression of ties on their change statistics.

use std::collections::HashMap;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::model::{Network, POLL_EVERY, predictor};
use super::terms::{Changes, Kind};
use crate::parallel::{Cost, blocks_of};
use crate::simulation::Outcome;
use crate::simulation::newton::{Maximum, Quadratic, maximise};
use crate::{Matrix, Result, Vector, Workers};

/// Where there are more dyads than this, or than ten for each tie, the empty ones are sampled.
const SAMPLED_DYADS: Range<usize> = 100_000..2_000_000;
const CYCLES_PER_DYAD: usize = 150;

impl Quadratic {
    fn zero(size: usize) -> Self {
        Self { value: 0.0, score: Vector::zeros(size), information: Matrix::zeros(size, size) }
    }

    /// Takes in the normalising constants of `weight` dyads with these change statistics.
    #[inline]
    fn add_dyads(&mut self, changes: &[(usize, f64)], weight: f64, theta: &[f64]) {
        let eta = predictor(changes, theta);
        let odds = (-eta.abs()).exp();
        let likelier = 1.0 / (1.0 + odds);
        let mean = weight * likelier * if eta > 0.0 { 1.0 } else { odds };
        let variance = weight * odds * likelier * likelier;
        self.value -= weight * (eta.max(0.0) + odds.ln_1p());
        self.add_moments(changes, mean, changes, variance);
    }

    /// As `add_dyads`, for pairs of nodes. The `parts` are the statistics of the tie one way, of
    /// the tie the other way, and of having both.
    fn add_pairs(&mut self, parts: &[Changes; 3], weight: f64, theta: &[f64]) {
        let [there, back, both] = parts.each_ref().map(|part| predictor(part, theta));
        let logs = [0.0, there, back, there + back + both];
        let largest = logs.into_iter().fold(0.0, f64::max);
        let weights = logs.map(|log| (log - largest).exp());
        let total: f64 = weights.iter().sum();
        self.value -= weight * (largest + total.ln());
        let [none, there, back, both] = weights.map(|part| part / total);
        let means = [there + both, back + both, both];
        let others = [none + back, none + there, none + there + back];
        for (j, first) in parts.iter().enumerate() {
            for (k, second) in parts.iter().enumerate() {
                // As products of chances, these lose no digits where a part is nearly certain.
                let covariance = match (j.min(k), j.max(k)) {
                    (0, 1) => none * both - there * back,
                    (wider, narrower) => others[wider] * means[narrower],
                };
                let mean = if j == k { means[j] } else { 0.0 };
                self.add_moments(first, weight * mean, second, weight * covariance);
            }
        }
    }

    #[inline]
    fn add_moments(
        &mut self,
        left: &[(usize, f64)],
        mean: f64,
        right: &[(usize, f64)],
        covariance: f64,
    ) {
        let size = self.score.len();
        let (score, information) = (self.score.as_mut_slice(), self.information.as_mut_slice());
        for &(j, first) in left {
            score[j] -= mean * first;
            let column = &mut information[j * size..][..size];
            for &(k, second) in right {
                column[k] += covariance * first * second;
            }
        }
    }
}

/// Maximises `theta' of_ties` less the normalising constants, which `add` gives for one row.
fn regress(
    start: Vector,
    of_ties: &Vector,
    blocks: &[Range<usize>],
    dyads_per_row: usize,
    add: impl Fn(usize, &[f64], &mut [Changes; 3], &mut Quadratic) + Sync,
    workers: &Workers,
) -> Outcome<Maximum> {
    let size = start.len();
    let cost = Cost { per_row: dyads_per_row * CYCLES_PER_DYAD, merged: size * size };
    maximise(start, |theta| {
        let mut total = Quadratic::zero(size);
        let task = |changes: &mut [Changes; 3], blocks: &[Range<usize>]| {
            let mut part = Quadratic::zero(size);
            for row in blocks.iter().cloned().flatten() {
                add(row, theta.as_slice(), changes, &mut part);
            }
            Ok(part)
        };
        workers.fold(blocks, cost, Default::default, task, |part| {
            total.value += part.value;
            total.score += part.score;
            total.information += part.information;
        })?;
        total.value += theta.dot(of_ties);
        total.score += of_ties;
        Ok(total)
    })
}

/// The log-odds of a tie for a term that counts all ties, and zeros.
pub fn density_start(network: &Network) -> Vector {
    let mut start = Vector::zeros(network.statistics.len());
    let ties = network.ties().len() as f64;
    let all_ties = network.terms.iter().find(|(_, t)| t.kind == Kind::Ties && t.groups.is_empty());
    if let Some(&(position, _)) = all_ties {
        start[position] = ((ties + 0.5) / (network.graph.dyads() - ties + 0.5)).ln();
    }
    start
}

/// The nodes of a model with independent dyads, in classes that its terms cannot tell apart.
pub struct Classes {
    /// One node of each class, and the class's size.
    classes: Vec<(u32, f64)>,
}

impl Classes {
    pub fn new(network: &Network) -> Self {
        let mut classes: Vec<(u32, f64)> = Vec::new();
        let mut positions = HashMap::new();
        for node in 0..network.graph.nodes {
            let traits: Vec<_> = (network.terms.iter())
                .map(|(_, t)| (t.groups.get(node), t.values.get(node).map(|v| v.to_bits())))
                .collect();
            let position = *positions.entry(traits).or_insert(classes.len());
            if position == classes.len() {
                classes.push((node as u32, 0.0));
            }
            classes[position].1 += 1.0;
        }
        Self { classes }
    }

    pub fn count(&self) -> usize {
        self.classes.len()
    }

    /// The maximum-likelihood estimate, from one row for each pair of classes.
    pub fn fit(&self, network: &Network, start: Vector, workers: &Workers) -> Outcome<Maximum> {
        let has_mutual = network.terms.iter().any(|(_, term)| term.is_mutual());
        let count = |dyad, mutual: bool, part: &mut Changes| {
            part.clear();
            for (first, term) in network.terms.iter().filter(|(_, t)| t.is_mutual() == mutual) {
                term.independent_change(*first, dyad, part);
            }
        };
        let add = |row: usize, theta: &[f64], parts: &mut [Changes; 3], total: &mut Quadratic| {
            let (tail, tails) = self.classes[row];
            for &(head, heads) in &self.classes[..=row] {
                let pairs = tails * if head == tail { (heads - 1.0) / 2.0 } else { heads };
                count([tail, head], false, &mut parts[0]);
                if network.graph.directed {
                    count([head, tail], false, &mut parts[1]);
                }
                if has_mutual {
                    count([tail, head], true, &mut parts[2]);
                    total.add_pairs(parts, pairs, theta);
                } else {
                    for part in &parts[..=usize::from(network.graph.directed)] {
                        total.add_dyads(part, pairs, theta);
                    }
                }
            }
        };
        let rows: Vec<_> = (0..self.count()).map(|row| row..row + 1).collect();
        regress(start, &network.statistics, &rows, self.count(), add, workers)
    }
}

/// The maximum of the pseudo-likelihood, over all ties and all or a sample of the other dyads.
pub fn pseudo_fit(
    network: &mut Network,
    start: Vector,
    seed: u64,
    workers: &Workers,
) -> Outcome<Maximum> {
    let (nodes, directed) = (network.graph.nodes as u32, network.graph.directed);
    let ties = network.ties().to_vec();
    let wanted = (10 * ties.len()).clamp(SAMPLED_DYADS.start, SAMPLED_DYADS.end);
    let weight = (network.graph.dyads() / wanted as f64).max(1.0);
    let mut others: Vec<_> = if weight == 1.0 {
        let pairs = (0..nodes).flat_map(|tail| (0..nodes).map(move |head| [tail, head]));
        pairs.filter(|[tail, head]| tail < head || directed && tail > head).collect()
    } else {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let pair = |_| {
            let tail = random.random_range(0..nodes);
            [tail, (tail + random.random_range(1..nodes)) % nodes]
        };
        (0..wanted).map(pair).collect()
    };
    others.retain(|&dyad| network.graph.find(dyad).is_none());

    let mut rows = Rows { entries: Changes::new(), starts: vec![0] };
    rows.extend(network, &ties, true, workers)?;
    let mut of_ties = Vector::zeros(start.len());
    for &(position, change) in &rows.entries {
        of_ties[position] += change;
    }
    rows.extend(network, &others, false, workers)?;
    let add = |row: usize, theta: &[f64], _: &mut [Changes; 3], total: &mut Quadratic| {
        let changes = &rows.entries[rows.starts[row]..rows.starts[row + 1]];
        total.add_dyads(changes, if row < ties.len() { 1.0 } else { weight }, theta);
    };
    regress(start, &of_ties, &blocks_of(0..rows.starts.len() - 1), 1, add, workers)
}

/// The change statistics of some dyads, without their zeros.
struct Rows {
    entries: Changes,
    starts: Vec<usize>,
}

impl Rows {
    fn extend(
        &mut self,
        network: &mut Network,
        dyads: &[[u32; 2]],
        present: bool,
        workers: &Workers,
    ) -> Result<()> {
        let mut sums = vec![0.0; network.statistics.len()];
        for some in dyads.chunks(POLL_EVERY) {
            workers.poll()?;
            for &dyad in some {
                let changes = network.examine(dyad, present);
                for &(position, change) in changes {
                    sums[position] += change;
                }
                let merged = changes.iter().map(|&(at, _)| (at, std::mem::take(&mut sums[at])));
                self.entries.extend(merged.filter(|entry| entry.1 != 0.0));
                self.starts.push(self.entries.len());
            }
        }
        Ok(())
    }
}
