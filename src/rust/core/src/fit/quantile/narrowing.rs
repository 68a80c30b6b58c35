//! Many rows' quantile from a few (Portnoy and Koenker, 1997).
//!
//! A fit to a quarter of the rows tells on which side of the plane nearly every row lies. Such
//! rows add a constant to the score, so that only those near the plane need solving for. A pass
//! then checks every side, which makes the answer exact.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::interior::{Program, Solution};
use crate::kernels::vector::{add_scaled, apply};
use crate::objective::{Objective, RowReader};
use crate::parallel::Cost;
use crate::{BLOCK_ROWS, Matrix, Result, Vector, Workers};

const SAMPLE_SHARE: usize = 4;
const SAMPLE_RUN_ROWS: usize = 16;
/// The band reaches this many of the sample fit's standard errors to each side.
const BAND: f64 = 5.0;
const LEAST_ROWS: usize = 4000;
/// Random directions that estimate how far the plane can move at each row.
const PROBES: usize = 4;
const MOST_STEPS: usize = 500;
const MOST_STEPS_IN_BAND: usize = 80;

pub struct Narrowing<'n> {
    pub tau: f64,
    pub aliased: &'n [bool],
    pub start: &'n Vector,
    /// In slots. A row's mean square product with them is about its leverage over the mean one.
    pub probes: Vec<Vector>,
    pub workers: &'n Workers<'n>,
}

/// `root` is one of the inverse of the rows' mean cross-products, in working columns.
pub fn probes(objective: &Objective, root: &Matrix, rank: usize) -> Vec<Vector> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(rank as u64);
    let size = ((rank * PROBES) as f64).sqrt().recip();
    let mut signs =
        || Vector::from_fn(root.ncols(), |_, _| if random.random() { size } else { -size });
    (0..PROBES).map(|_| objective.design.in_slots(&(root * signs()))).collect()
}

impl Narrowing<'_> {
    pub fn solve(&self, objective: &Objective) -> Result<Solution> {
        let (rows, columns) = (objective.rows(), self.start.len());
        let variance =
            (columns * (SAMPLE_SHARE - 1)) as f64 * self.tau * (1.0 - self.tau) / rows as f64;
        let mut wanted = (2.0 * BAND * variance.sqrt() * rows as f64) as usize + 20 * columns;
        let program = Program {
            objective,
            aliased: self.aliased,
            tau: self.tau,
            pull: None,
            most_steps: MOST_STEPS,
        };
        if rows < LEAST_ROWS || 2 * wanted > rows {
            return program.solve(self.start, self.workers);
        }
        let runs = objective.design.sample(rows / SAMPLE_SHARE / SAMPLE_RUN_ROWS, SAMPLE_RUN_ROWS);
        let sample: Vec<u32> = runs.into_iter().flatten().map(|position| position as u32).collect();
        let mut first = objective.on_positions(&sample, |sample| self.solve(sample))?;

        let mut gaps = self.gaps(objective, &first.theta)?;
        while 2 * wanted <= rows {
            let limit = nearest(&gaps, wanted);
            let band: Vec<u32> =
                (0..).zip(&gaps).filter(|pair| pair.1.abs() <= limit).map(|pair| pair.0).collect();
            let pull = self.pull(objective, &gaps, limit)?;
            let mut found = objective.on_positions(&band, |objective| {
                Program { objective, pull: Some(&pull), most_steps: MOST_STEPS_IN_BAND, ..program }
                    .solve(&first.theta, self.workers)
            })?;
            if found.gap > found.wanted {
                wanted = 2 * wanted.max(band.len());
                continue;
            }
            let (strays, excess) = self.strays(objective, &found.theta, &gaps, limit)?;
            if excess <= found.wanted {
                first.path = vec![first.theta];
                first.path.append(&mut found.path);
                return Ok(Solution { gap: found.gap + excess, path: first.path, ..found });
            }
            let many = 4 * strays.len() > wanted;
            wanted = if many { 2 * wanted } else { wanted + wanted / 4 + strays.len() };
            strays.into_iter().filter(|_| !many).for_each(|position| gaps[position] = 0.0);
        }
        program.solve(&first.theta, self.workers)
    }

    /// Each row's residual, over how far the plane can move there.
    fn gaps(&self, objective: &Objective, theta: &Vector) -> Result<Vec<f64>> {
        let (slots, probes) = (objective.design.in_slots(theta), &self.probes);
        let fill = |reader: &mut RowReader, out: &mut [f64]| {
            let mut product = [0.0; BLOCK_ROWS];
            // So few probes underrate some rows, which the mean leverage makes up for.
            out.fill(0.5);
            for probe in probes {
                reader.block.multiply(probe, &mut product);
                apply(&product, out, |sum, value| sum + value * value);
            }
            reader.predict(&slots);
            product[..out.len()].copy_from_slice(reader.values());
            add_scaled(-1.0, &reader.predictor, &mut product);
            apply(&product, out, |square, residual| residual / square.sqrt());
            apply(
                reader.weights(),
                out,
                |gap, weight| if weight > 0.0 { gap } else { f64::INFINITY },
            );
        };
        self.workers.begin_pass();
        objective.map_rows(1 + PROBES, self.workers, fill, |()| {})
    }

    /// The score of the rows whose gaps pass the `limit`.
    fn pull(&self, objective: &Objective, gaps: &[f64], limit: f64) -> Result<Vector> {
        let (design, tau) = (&objective.design, self.tau);
        let mut total = vec![0.0; design.slots()];
        self.workers.begin_pass();
        self.workers.fold(
            &objective.all_blocks(),
            Cost { per_row: design.row_cost(), merged: design.slots() },
            || RowReader::new(objective),
            |reader, blocks| {
                let mut sums = vec![0.0; design.slots()];
                for block in blocks {
                    reader.load(block.clone());
                    let scores = &mut [0.0; BLOCK_ROWS][..block.len()];
                    let side = |_, gap: f64| {
                        tau * f64::from(gap > limit) + (tau - 1.0) * f64::from(gap < -limit)
                    };
                    apply(&gaps[block.clone()], scores, side);
                    apply(reader.weights(), scores, |score, weight| score * weight);
                    reader.block.add_sums(scores, &mut sums);
                }
                Ok(sums)
            },
            |sums| add_scaled(1.0, &sums, &mut total),
        )?;
        Ok(design.collect_slots(&total))
    }

    /// The rows outside the band that are on the other side of `theta`, and the loss that they add.
    fn strays(
        &self,
        objective: &Objective,
        theta: &Vector,
        gaps: &[f64],
        limit: f64,
    ) -> Result<(Vec<usize>, f64)> {
        self.workers.begin_pass();
        let residuals = super::weighted_residuals(objective, theta, self.workers)?;
        let strayed = |&i: &usize| (residuals[i] * gaps[i] < 0.0) & (gaps[i].abs() > limit);
        let strays: Vec<usize> = (0..gaps.len()).filter(strayed).collect();
        let excess = strays.iter().map(|&i| residuals[i].abs()).sum();
        Ok((strays, excess))
    }
}

/// About the size that `count` of the gaps do not pass.
fn nearest(gaps: &[f64], count: usize) -> f64 {
    let stride = (count / 500) | 1;
    let mut sizes: Vec<f64> = gaps.iter().step_by(stride).map(|gap| gap.abs()).collect();
    sizes.select_nth_unstable_by(count / stride, f64::total_cmp).1.min(f64::MAX)
}
