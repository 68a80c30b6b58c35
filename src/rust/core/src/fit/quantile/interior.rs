//! The check loss on some rows, to its minimum, by primal-dual Newton steps.
//!
//! A row's weighted residual is split as `above - below`, and its score is `share - (1 - tau)`
//! with a share between 0 and 1. At the minimum the scores balance, the share is 1 above the plane
//! and 0 below it. Mehrotra's predictor and corrector lower the products `above * (1 - share)` and
//! `below * share` together. Their sum, the duality gap, bounds what the loss can still fall.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::design::{Block, GramScratch, Precision};
use crate::kernels::vector::add_scaled;
use crate::linalg::Cholesky;
use crate::objective::{Objective, RowReader, StackedGram};
use crate::parallel::Cost;
use crate::{BLOCK_ROWS, Result, Vector, Workers};

/// Of a typical row's loss.
const GAP: f64 = 1e-9;
/// Of one row's score.
const BALANCE: f64 = 1e-3;
const TO_THE_EDGE: f64 = 0.9995;
const ROW_COST: usize = 40;

#[derive(Clone, Copy, Default)]
struct Row {
    /// The response less the offsets.
    target: f64,
    weight: f64,
    /// The share, and 1 less the share, which would lose its digits.
    shares: [f64; 2],
    /// The residual's parts below and above.
    parts: [f64; 2],
    /// How far the share gives way to a change of the residual.
    give: f64,
    /// What the step would do to the share if the plane stayed, over `give`.
    urge: f64,
    /// Each product's target, over its share.
    targets: [f64; 2],
    share_step: f64,
    part_steps: [f64; 2],
}

struct Part<'d, 'a> {
    /// Holds its own copy of scattered rows.
    block: Block<'d, 'a>,
    rows: Vec<Row>,
}

/// The check loss of an objective's rows, and of others whose side of the plane is known.
pub struct Program<'p, 'a> {
    pub objective: &'p Objective<'a>,
    pub aliased: &'p [bool],
    pub tau: f64,
    /// The score of the other rows.
    pub pull: Option<&'p Vector>,
    pub most_steps: usize,
}

pub struct Solution {
    pub theta: Vector,
    /// Infinite where the scores do not balance.
    pub gap: f64,
    /// The gap that was sought.
    pub wanted: f64,
    /// Of a row's loss.
    pub rounding: f64,
    pub path: Vec<Vector>,
}

struct Solver<'p, 'a> {
    program: &'p Program<'p, 'a>,
    blocks: Vec<Range<usize>>,
    parts: Vec<Mutex<Part<'p, 'a>>>,
}

impl Program<'_, '_> {
    pub fn solve(&self, start: &Vector, workers: &Workers) -> Result<Solution> {
        let design = &self.objective.design;
        let (solver, size) = Solver::new(self, start, workers)?;
        let rounding = 1e-15 * solver.typical(|row| (row.weight * row.target).abs());
        let rounding = if rounding > 0.0 { rounding } else { 1e-15 * size };
        let products = 2.0 * self.objective.rows() as f64;
        let mut solution = Solution {
            theta: start.clone(),
            gap: if self.pull.is_some() { f64::INFINITY } else { 0.0 },
            wanted: rounding,
            rounding,
            path: Vec::new(),
        };
        let mut imbalance = f64::from(self.pull.is_some());
        let mut lengths = [0.0; 2];
        for _ in (0..self.most_steps).filter(|_| size > 0.0) {
            let (gram, score, [gap, spread]) = solver.advance(lengths, &solution.theta, workers)?;
            if gap <= GAP * spread / products + rounding {
                solution.wanted =
                    GAP * solver.typical(|row| row.parts[0] + row.parts[1]) + rounding;
            }
            solution.gap = if imbalance <= 1e-10 { gap } else { f64::INFINITY };
            let runs_away = self.pull.is_some() && spread > 1e8 * size * products;
            if solution.gap <= solution.wanted || runs_away || !gap.is_finite() {
                break;
            }
            let factor = Cholesky::new(&gram.into_matrix(design), self.aliased, 1e-15, workers)?;
            let score = self.pull.into_iter().fold(score, |score, pull| score + pull);
            let (bold, sums, [by_target, by_products]) =
                solver.aim(&factor.solve(&score), None, workers)?;
            let [primal, dual] = bold.map(|length| length.min(1.0));
            let predicted = gap + primal * sums[0] + dual * sums[1] + primal * dual * sums[2];
            let target = (predicted / gap).clamp(0.0, 1.0).powi(3) * gap / products;
            let step = factor.solve(&(score + by_target * target + by_products));
            lengths = solver
                .aim(&step, Some(target), workers)?
                .0
                .map(|length| (TO_THE_EDGE * length).min(1.0));
            if !(step.sum() + lengths[0] + lengths[1]).is_finite() {
                break;
            }
            solution.theta.axpy(lengths[1], &step, 1.0);
            solution.path.push(solution.theta.clone());
            imbalance *= 1.0 - lengths[0];
        }
        // A direction that rounding hid from the steps could have upset the balance.
        if !solver.is_balanced() {
            solution.gap = f64::INFINITY;
        }
        Ok(solution)
    }
}

impl<'p, 'a> Solver<'p, 'a> {
    /// With the mean size of a residual.
    fn new(program: &'p Program<'p, 'a>, start: &Vector, workers: &Workers) -> Result<(Self, f64)> {
        let (objective, blocks) = (program.objective, program.objective.all_blocks());
        let slots = objective.design.in_slots(start);
        let mut parts = Vec::new();
        workers.fold(
            &blocks,
            Cost { per_row: 8 * objective.design.row_cost(), merged: 0 },
            || (),
            |(), blocks| {
                Ok(blocks
                    .iter()
                    .map(|at| Part::new(objective, at.clone(), &slots))
                    .collect::<Vec<_>>())
            },
            |more| parts.extend(more),
        )?;
        let count = objective.rows() as f64;
        let mean = |of: &dyn Fn(&Row) -> f64| {
            parts.iter().flat_map(|part| &part.rows).map(of).sum::<f64>() / count
        };
        let size = mean(&|row| row.parts[0] + row.parts[1]);
        // With no pull, scores of zero balance from the start.
        let above = mean(&|row| f64::from(row.parts[1] > 0.0)).clamp(0.05, 0.95);
        let share = if program.pull.is_some() { above } else { 1.0 - program.tau };
        for row in parts.iter_mut().flat_map(|part| &mut part.rows) {
            row.shares = [share, 1.0 - share];
            row.parts =
                [row.parts[0] + 0.25 * size / share, row.parts[1] + 0.25 * size / (1.0 - share)];
        }
        Ok((Self { program, blocks, parts: parts.into_iter().map(Mutex::new).collect() }, size))
    }

    fn part(&self, block: &Range<usize>) -> MutexGuard<'_, Part<'p, 'a>> {
        self.parts[block.start / BLOCK_ROWS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_balanced(&self) -> bool {
        let Program { objective, aliased, tau, pull, .. } = self.program;
        let (mut sums, mut heaviest) = (vec![0.0; objective.design.slots()], 0.0);
        for at in &self.blocks {
            let Part { block, rows } = &*self.part(at);
            let scores: Vec<f64> =
                rows.iter().map(|row| row.weight * (row.shares[0] - (1.0 - tau))).collect();
            block.add_sums(&scores, &mut sums);
            heaviest = rows.iter().fold(heaviest, |most, row| larger(most, row.weight));
        }
        let score =
            pull.iter().fold(objective.design.collect_slots(&sums), |score, &pull| score + pull);
        let sizes = objective.design.magnitudes() * (BALANCE * heaviest);
        (0..score.len()).all(|j| aliased[j] || score[j].abs() <= sizes[j])
    }

    /// The median of the values that are not 0, among some of the rows.
    fn typical(&self, value: impl Fn(&Row) -> f64) -> f64 {
        let blocks = self.blocks.iter().step_by(self.blocks.len().div_ceil(8));
        let mut values: Vec<f64> = blocks
            .flat_map(|at| self.part(at).rows.iter().map(&value).collect::<Vec<_>>())
            .collect();
        values.retain(|&value| value != 0.0);
        let middle = values.len() / 2;
        if values.is_empty() {
            0.0
        } else {
            *values.select_nth_unstable_by(middle, f64::total_cmp).1
        }
    }

    /// Takes the last step at these lengths, for the shares and for the residuals. Gives the
    /// equations of the next, the gap, and the sum of the residuals' parts.
    fn advance(
        &self,
        [primal, dual]: [f64; 2],
        theta: &Vector,
        workers: &Workers,
    ) -> Result<(StackedGram, Vector, [f64; 2])> {
        let (design, tau) = (&self.program.objective.design, self.program.tau);
        let slots = design.in_slots(theta);
        let zeros = || (StackedGram::zeros(design, 1), vec![0.0; design.slots()], [0.0; 2]);
        let mut total = zeros();
        workers.fold(
            &self.blocks,
            Cost {
                per_row: ROW_COST + self.program.objective.row_cost(Some(Precision::Double)),
                merged: design.gram_size(),
            },
            GramScratch::default,
            |scratch, blocks| {
                let mut sums = zeros();
                let [scores, weights] = &mut [[0.0; BLOCK_ROWS]; 2];
                for at in blocks {
                    let Part { block, rows } = &mut *self.part(at);
                    block.multiply(&slots, scores);
                    for ((row, score), weight) in
                        rows.iter_mut().zip(scores.iter_mut()).zip(weights.iter_mut())
                    {
                        let moved = primal * row.share_step;
                        let [share, rest] = [row.shares[0] + moved, row.shares[1] - moved];
                        let [below, above] =
                            [0, 1].map(|k| row.parts[k] + dual * row.part_steps[k]);
                        (row.shares, row.parts) = ([share, rest], [below, above]);
                        let products = below * rest + above * share;
                        row.give = share * rest / products;
                        row.urge = row.weight * (row.target - *score);
                        row.targets = [0.0; 2];
                        sums.2 =
                            [sums.2[0] + below * share + above * rest, sums.2[1] + below + above];
                        *score = row.weight * (row.give * row.urge + share - (1.0 - tau));
                        *weight = row.weight * row.weight * row.give;
                    }
                    block.add_sums(&scores[..at.len()], &mut sums.1);
                    sums.0
                        .add(block, scratch, |_, _, out| out.copy_from_slice(&weights[..at.len()]));
                }
                Ok(sums)
            },
            |sums| {
                total.0.merge(&sums.0);
                add_scaled(1.0, &sums.1, &mut total.1);
                total.2 = [total.2[0] + sums.2[0], total.2[1] + sums.2[1]];
            },
        )?;
        Ok((total.0, design.collect_slots(&total.1), total.2))
    }

    /// Finds each row's part in a `step` of the plane, and the lengths at which the first share
    /// and the first residual's part reach 0. The predictor has no `target` for the products. It
    /// also gives the gap's terms in the two lengths and in both, and what a target of 1 and the
    /// step's own products add to the score.
    fn aim(
        &self,
        step: &Vector,
        target: Option<f64>,
        workers: &Workers,
    ) -> Result<([f64; 2], [f64; 3], [Vector; 2])> {
        let design = &self.program.objective.design;
        let slots = design.in_slots(step);
        let zeros = || ([0.0; 2], [0.0; 3], [(); 2].map(|()| vec![0.0; design.slots()]));
        let mut total = zeros();
        workers.fold(
            &self.blocks,
            Cost { per_row: ROW_COST + 2 * design.row_cost(), merged: design.slots() },
            || (),
            |(), blocks| {
                let (mut speeds, mut terms, mut scores) = zeros();
                let [moves, added] = &mut [[0.0; BLOCK_ROWS]; 2];
                for at in blocks {
                    let Part { block, rows } = &mut *self.part(at);
                    block.multiply(&slots, moves);
                    for ((row, moved), added) in
                        rows.iter_mut().zip(moves.iter_mut()).zip(added.iter_mut())
                    {
                        let Row { shares: [share, rest], parts: [below, above], .. } = *row;
                        let both = 1.0 / (share * rest);
                        let inverses = [rest * both, share * both];
                        let [low, high] =
                            [0, 1].map(|k| row.targets[k] + target.unwrap_or(0.0) * inverses[k]);
                        let by = row.give * (row.urge + low - high - row.weight * *moved);
                        let steps = [
                            low - below * (1.0 + by * inverses[0]),
                            high - above * (1.0 - by * inverses[1]),
                        ];
                        (row.share_step, row.part_steps) = (by, steps);
                        row.targets = [-by * steps[0] * inverses[0], by * steps[1] * inverses[1]];
                        speeds[0] = larger(speeds[0], larger(-by * inverses[0], by * inverses[1]));
                        speeds[1] = larger(speeds[1], larger(-steps[0] / below, -steps[1] / above));
                        terms[0] += by * (below - above);
                        terms[1] += steps[0] * share + steps[1] * rest;
                        terms[2] += by * (steps[0] - steps[1]);
                        *moved = row.weight * row.give * (inverses[0] - inverses[1]);
                        *added = row.weight * row.give * (row.targets[0] - row.targets[1]);
                    }
                    if target.is_none() {
                        block.add_sums(&moves[..at.len()], &mut scores[0]);
                        block.add_sums(&added[..at.len()], &mut scores[1]);
                    }
                }
                Ok((speeds, terms, scores))
            },
            |(speeds, terms, scores)| {
                total.0 = [0, 1].map(|k| larger(total.0[k], speeds[k]));
                add_scaled(1.0, &terms, &mut total.1);
                scores
                    .iter()
                    .zip(&mut total.2)
                    .for_each(|(part, total)| add_scaled(1.0, part, total));
            },
        )?;
        Ok((total.0.map(f64::recip), total.1, total.2.map(|sums| design.collect_slots(&sums))))
    }
}

/// Without the care for NaN that makes `f64::max` slow.
fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

impl<'d, 'a> Part<'d, 'a> {
    fn new(objective: &'d Objective<'a>, positions: Range<usize>, slots: &Vector) -> Self {
        let mut reader = RowReader::new(objective);
        reader.load(positions);
        reader.read_offsets();
        let mut fitted = [0.0; BLOCK_ROWS];
        reader.block.multiply(slots, &mut fitted);
        let row = |i: usize| {
            let (target, weight) = (reader.values()[i] - reader.predictor[i], reader.weights()[i]);
            let residual = weight * (target - fitted[i]);
            Row {
                target,
                weight,
                parts: [larger(0.0, -residual), larger(0.0, residual)],
                ..Row::default()
            }
        };
        Self { rows: (0..reader.block.rows()).map(row).collect(), block: reader.block }
    }
}
