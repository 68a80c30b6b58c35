//! Variances of a wide fit. Each of a few takes a linear solve; for many, the information that is
//! left once the levels are eliminated is inverted.

use std::ops::Range;

use super::analysis::{Analysis, analyse};
use super::elimination::Combination;
use super::reduced::{Reduced, sum_of};
use super::solver::Solver;
use super::start::Origin;
use super::system::System;
use crate::design::{Block, Design};
use crate::inference::Clusters;
use crate::kernels::scatter::scatter;
use crate::kernels::vector::{apply, dot};
use crate::loss::{Derivatives, Loss, Observations, Shape};
use crate::objective::{Objective, RowReader};
use crate::parallel::{Cost, blocks_of};
use crate::{Error, Matrix, Result, Vector, Workers};

const TOLERANCE: f64 = 1e-5;
/// For results whose error is the square of the solves'.
const SQUARED_TOLERANCE: f64 = 1e-3;
/// The most places whose information is inverted as a dense matrix.
const MOST_INVERTED: usize = 10_000;
/// Rough cycles beyond which a question is refused: some minutes.
const MOST_WORK: usize = 500_000_000_000;

/// All leave out the dispersion.
pub enum Question<'a> {
    /// The inverse information of these columns.
    Covariance(&'a [usize]),
    /// Their sandwich, with no small-sample factor.
    Sandwich(&'a [usize], Option<Clusters<'a>>),
    /// The diagonal of the first alone.
    Variances(&'a [usize]),
    /// The variance of each row's predictor, in a design of the same columns.
    Predictions(&'a Design<'a>),
}

/// At these user coefficients. `None` where the answer is out of reach.
pub fn answer(
    objective: Objective,
    coefficients: &[f64],
    question: &Question,
    workers: &Workers,
) -> Result<Option<Matrix>> {
    let inliers = Inliers(objective.loss);
    let is_kinked =
        matches!(question, Question::Sandwich(..)) && objective.loss.shape() == Shape::Kinked;
    let objective =
        Objective { loss: if is_kinked { &inliers } else { objective.loss }, ..objective };
    let found =
        analyse(objective, Origin::Given(coefficients), workers, |analysis, (theta, totals)| {
            let system = &totals.expected.ok_or(Error::NotFinite)?;
            let inverse =
                Inverse { analysis, system, solver: &analysis.redundancy.solver(system, workers)? };
            match *question {
                Question::Covariance(columns) | Question::Sandwich(columns, _)
                    if inverse.work(columns.len()) > MOST_WORK =>
                {
                    Ok(None)
                }
                Question::Covariance(columns) => inverse.covariance(columns, workers).map(Some),
                Question::Sandwich(columns, ref clusters) => {
                    inverse.sandwich(&theta, columns, clusters.as_ref(), workers).map(Some)
                }
                Question::Variances(columns) => {
                    let weights = |span: Range<usize>| {
                        columns[span].iter().map(|&j| vec![(j, 1.0)]).collect()
                    };
                    inverse.variances(columns.len(), &weights, workers)
                }
                Question::Predictions(design) => {
                    let mut design = design.clone();
                    design.expand_contrasts();
                    let mut column_of = vec![None; design.slots()];
                    design
                        .slot_columns()
                        .iter()
                        .enumerate()
                        .for_each(|(j, slots)| column_of[slots[0].0] = Some(j));
                    inverse.variances(
                        design.rows().count(),
                        &|span| rows_of(&design, &column_of, span),
                        workers,
                    )
                }
            }
        })?;
    Ok(found.flatten())
}

/// For a loss that is quadratic between its kinks: the bread of its sandwich comes from those rows.
struct Inliers<'a>(&'a dyn Loss);

impl Loss for Inliers<'_> {
    fn shape(&self) -> Shape {
        Shape::Canonical
    }

    fn evaluate(
        &self,
        rows: Observations,
        with_deviance: bool,
        out: &mut Derivatives,
    ) -> Result<()> {
        self.0.evaluate(rows, with_deviance, out)?;
        for ((expected, &observed), &weight) in
            out.expected.iter_mut().zip(&out.observed).zip(rows.weights)
        {
            // A level with no row inside gets a huge variance.
            *expected = if observed == weight { weight } else { 1e-8 * weight };
        }
        Ok(())
    }
}

/// The entries of at most a block of rows, by user column.
fn rows_of(
    design: &Design,
    column_of: &[Option<usize>],
    positions: Range<usize>,
) -> Vec<Combination> {
    let mut rows = vec![Vec::new(); positions.len()];
    let mut block = Block::new(design);
    block.load(positions);
    block.for_each_entry(|row, slot, value| rows[row].extend(column_of[slot].map(|j| (j, value))));
    rows
}

pub struct Inverse<'i, 's> {
    pub analysis: &'i Analysis<'s>,
    pub system: &'i System<'s>,
    pub solver: &'i Solver,
}

/// Gives the weights of user coefficients in some of the sums whose variances are wanted.
type Sums<'a> = dyn Fn(Range<usize>) -> Vec<Combination> + Sync + 'a;

impl Inverse<'_, '_> {
    /// Rough cycles for this many solves.
    fn work(&self, solves: usize) -> usize {
        let iterations = 5 + self.solver.slack.min(self.system.layout.cells as f64) as usize;
        solves.saturating_mul(iterations * self.system.work() / 2)
    }

    fn of_columns(&self, columns: &[usize]) -> Vec<Combination> {
        columns.iter().map(|&j| self.analysis.in_slots([(j, 1.0)].into_iter())).collect()
    }

    /// Calls `take` with the number of each target, the inverse information times it, and the
    /// residual of that solve over places.
    fn solve_each(
        &self,
        targets: &[Combination],
        tolerance: f64,
        workers: &Workers,
        mut take: impl FnMut(usize, Vector, Vec<f64>),
    ) -> Result<()> {
        for (first, four) in (0..).step_by(4).zip(targets.chunks(4)) {
            let mut lanes = vec![[0.0; 4]; self.system.layout.slots()];
            for (k, target) in four.iter().enumerate() {
                target.iter().for_each(|&(slot, weight)| lanes[slot][k] += weight);
            }
            let solution = self.solver.solve(self.system, &lanes, tolerance, workers)?;
            for k in 0..four.len() {
                let lane = |values: &[[f64; 4]]| -> Vec<f64> {
                    values
                        .iter()
                        .map(|lanes| if solution.converged { lanes[k] } else { f64::NAN })
                        .collect()
                };
                take(first + k, lane(&solution.values).into(), lane(&solution.residual));
            }
        }
        Ok(())
    }

    pub fn covariance(&self, columns: &[usize], workers: &Workers) -> Result<Matrix> {
        let targets = self.of_columns(columns);
        let mut covariance = Matrix::zeros(columns.len(), columns.len());
        let mut earlier = Vec::new();
        self.solve_each(&targets, SQUARED_TOLERANCE, workers, |k, solved, residual| {
            earlier.push(self.system.layout.in_places(solved.as_slice()));
            for (j, other) in earlier.iter().enumerate() {
                covariance[(j, k)] = sum_of(&targets[j], solved.as_slice()) + dot(other, &residual);
            }
        })?;
        covariance.fill_lower_triangle_with_upper_triangle();
        Ok(covariance)
    }

    fn sandwich(
        &self,
        theta: &Vector,
        columns: &[usize],
        clusters: Option<&Clusters>,
        workers: &Workers,
    ) -> Result<Matrix> {
        let (objective, count) = (self.analysis.reader.objective, columns.len());
        let mut bread = Vec::new();
        self.solve_each(&self.of_columns(columns), TOLERANCE, workers, |_, solved, _| {
            bread.push(solved)
        })?;
        let mut variance = Matrix::zeros(count, count);
        let mut sums = Matrix::zeros(clusters.map_or(0, |clusters| clusters.count), count);
        workers.begin_pass();
        workers.fold(
            &objective.all_blocks(),
            Cost { per_row: objective.row_cost(None) * (1 + count), merged: 0 },
            || RowReader::new(objective),
            |reader, blocks| {
                let mut parts = Vec::new();
                for block in blocks {
                    reader.load(block.clone());
                    reader.predict(theta);
                    reader.differentiate(false)?;
                    let mut influence = Matrix::zeros(block.len(), count);
                    for (solved, column) in
                        bread.iter().zip(influence.as_mut_slice().chunks_mut(block.len()))
                    {
                        reader.block.multiply(solved, column);
                        apply(&reader.derivatives.score, column, |value, score| value * score);
                    }
                    parts.push((block.start, influence));
                }
                Ok(parts)
            },
            |parts| {
                for (first, influence) in parts {
                    let Some(clusters) = clusters else {
                        variance += influence.transpose() * &influence;
                        continue;
                    };
                    for (mut sums, column) in sums.column_iter_mut().zip(influence.column_iter()) {
                        scatter(
                            column.as_slice(),
                            &clusters.of_row[first..][..column.len()],
                            sums.as_mut_slice(),
                        );
                    }
                }
            },
        )?;
        Ok(variance + sums.transpose() * &sums)
    }

    /// A column of `count` variances.
    fn variances(&self, count: usize, sums: &Sums, workers: &Workers) -> Result<Option<Matrix>> {
        let analysis = self.analysis;
        let targets = |span| -> Vec<_> {
            sums(span)
                .into_iter()
                .map(|sum: Combination| analysis.in_slots(sum.into_iter()))
                .collect()
        };
        let places = self.system.layout.places();
        let mut variances = Vec::with_capacity(count);
        if places <= MOST_INVERTED && places.pow(3) / 8 < self.work(count) {
            let reduced = Reduced::new(self.system, &analysis.redundancy.held, workers)?;
            workers.fold(
                &blocks_of(0..count),
                Cost { per_row: 2000, merged: 0 },
                || vec![f64::NAN; self.system.layout.levels.len()],
                |known, blocks| {
                    let targets = blocks.iter().flat_map(|span| targets(span.clone()));
                    Ok(targets.map(|target| reduced.variance(&target, known)).collect::<Vec<_>>())
                },
                |part| variances.extend(part),
            )?;
        } else if self.work(count) <= MOST_WORK {
            for targets in blocks_of(0..count).into_iter().map(targets) {
                self.solve_each(&targets, SQUARED_TOLERANCE, workers, |k, solved, _| {
                    variances.push(sum_of(&targets[k], solved.as_slice()))
                })?;
            }
        } else {
            return Ok(None);
        }
        Ok(Some(Matrix::from_vec(count, 1, variances)))
    }
}
