//! Cells whose effect is infinite, because their responses are all at one end of the mean's range.
//!
//! In the limit their rows are fitted exactly, and say nothing about anything else. Leaving those
//! out may make further cells infinite, so the search goes in rounds.

use super::pass::read_rows;
use crate::design::Block;
use crate::loss::{Derivatives, Loss, Observations};
use crate::objective::Objective;
use crate::{BLOCK_ROWS, Result, Vector, Workers};

/// A longer cascade is left to the Newton driver, which reports it as a separation.
const MOST_ROUNDS: u8 = 50;
const FINITE: u8 = u8::MAX;
/// Predictors that may stand for an infinite one: the first at which the deviance has vanished.
const DEPTHS: [f64; 2] = [30.0, 1e8];
const RESISTS_FALL: u8 = 1;
const RESISTS_RISE: u8 = 2;

/// For the responses 0 and 1, a predictor that fits them in the limit, or else zero.
#[derive(Clone, Copy)]
struct Limits([f64; 2]);

impl Limits {
    fn new(loss: &dyn Loss) -> Result<Self> {
        let mut limits = [0.0; 2];
        let mut found = Derivatives::boxed();
        for (response, limit) in [0.0, 1.0].into_iter().zip(&mut limits) {
            for depth in DEPTHS.into_iter().rev().flat_map(|depth| [depth, -depth]) {
                let predictor = &[depth, 2.0 * depth];
                let rows = Observations { response: &[response; 2], weights: &[1.0; 2], predictor };
                loss.evaluate(rows, true, &mut found)?;
                let [near, far, ..] = found.deviance;
                if near.abs() <= 1e-7 && far <= near {
                    *limit = depth;
                }
            }
        }
        Ok(Self(limits))
    }

    #[inline(always)]
    fn of(self, response: f64) -> f64 {
        if response == 0.0 {
            self.0[0]
        } else if response == 1.0 {
            self.0[1]
        } else {
            0.0
        }
    }
}

pub struct Infinite {
    limits: Limits,
    /// For each slot before the dense ones.
    signs: Vec<i8>,
    /// The round in which each was found.
    rounds: Vec<u8>,
    round_count: u8,
}

impl Infinite {
    /// Only slots that are `unknown` can be infinite.
    pub fn find(
        objective: &Objective,
        unknown: impl Fn(usize) -> bool,
        workers: &Workers,
    ) -> Result<Self> {
        let slots = objective.design.cell_slots();
        let limits = Limits::new(objective.loss)?;
        let mut found =
            Self { limits, signs: vec![0; slots], rounds: vec![FINITE; slots], round_count: 0 };
        while limits.0 != [0.0; 2] && found.round_count < MOST_ROUNDS {
            let mut any = false;
            for (slot, resists) in found.resistance(objective, workers)?.into_iter().enumerate() {
                if (resists == RESISTS_FALL || resists == RESISTS_RISE) && unknown(slot) {
                    found.signs[slot] = if resists == RESISTS_FALL { 1 } else { -1 };
                    found.rounds[slot] = found.round_count;
                    any = true;
                }
            }
            if !any {
                break;
            }
            found.round_count += 1;
        }
        Ok(found)
    }

    /// The sign of a slot's infinite effect, or 0.
    pub fn sign(&self, slot: usize) -> i8 {
        self.signs.get(slot).copied().unwrap_or(0)
    }

    pub fn any(&self) -> bool {
        self.round_count > 0
    }

    /// The round in which each of a block's rows was left out.
    fn row_rounds(&self, block: &Block) -> [u8; BLOCK_ROWS] {
        let mut rounds = [FINITE; BLOCK_ROWS];
        if self.any() {
            block.for_each_cell(|row, slot, value| {
                rounds[row] =
                    rounds[row].min(if value == 0.0 { FINITE } else { self.rounds[slot] });
            });
        }
        rounds
    }

    /// For each slot, the ways in which some row that is still in use objects to its moving.
    fn resistance(&self, objective: &Objective, workers: &Workers) -> Result<Vec<u8>> {
        let slots = self.signs.len();
        let mut total = vec![0; slots];
        read_rows(
            objective,
            workers,
            || vec![0_u8; slots],
            |reader, part| {
                let mut of_row = self.row_rounds(&reader.block);
                for ((row, &response), &weight) in
                    of_row.iter_mut().zip(reader.values()).zip(reader.weights())
                {
                    let limit = self.limits.of(response);
                    let resists = u8::from(limit >= 0.0) * RESISTS_FALL
                        + u8::from(limit <= 0.0) * RESISTS_RISE;
                    *row = resists * u8::from((*row == FINITE) & (weight > 0.0));
                }
                reader.block.for_each_cell(|row, slot, value| {
                    let reversed = (of_row[row] & RESISTS_FALL) << 1 | of_row[row] >> 1;
                    part[slot] |=
                        of_row[row] * u8::from(value > 0.0) + reversed * u8::from(value < 0.0);
                });
            },
            |part| total.iter_mut().zip(part).for_each(|(total, part)| *total |= part),
        )?;
        Ok(total)
    }

    /// The prior weights, with zero for the rows of infinite cells, indexed as the response is.
    pub fn weights(&self, objective: &Objective, workers: &Workers) -> Result<Vec<f64>> {
        let rows = objective.response.own_rows.as_ref().unwrap_or(objective.design.rows());
        let height = (0..rows.count()).map(|position| rows.index(position) + 1).max().unwrap_or(0);
        let (mut weights, mut positions) = (vec![0.0; height], 0..);
        read_rows(
            objective,
            workers,
            Vec::new,
            |reader, part| {
                let pairs = self.row_rounds(&reader.block).into_iter().zip(reader.weights());
                part.extend(
                    pairs.map(|(round, &weight)| if round == FINITE { weight } else { 0.0 }),
                );
            },
            |part| {
                part.into_iter().zip(&mut positions).for_each(|(w, at)| weights[rows.index(at)] = w)
            },
        )?;
        Ok(weights)
    }

    /// Moves the infinite slots so far that their rows are fitted to rounding. A cell of an early
    /// round has to outweigh those of later ones.
    pub fn push(&self, objective: &Objective, theta: &mut Vector, workers: &Workers) -> Result<()> {
        for round in (0..self.round_count).rev() {
            let mut distances = vec![0.0; self.signs.len()];
            let at = &*theta;
            read_rows(
                objective,
                workers,
                Vec::new,
                |reader, part| {
                    reader.predict(at);
                    let rounds = self.row_rounds(&reader.block);
                    reader.block.for_each_cell(|row, slot, value| {
                        if self.rounds[slot] == round
                            && rounds[row] == round
                            && value != 0.0
                            && reader.weights()[row] > 0.0
                        {
                            let gap = self.limits.of(reader.values()[row]) - reader.predictor[row];
                            part.push((slot, f64::from(self.signs[slot]) * gap / value));
                        }
                    });
                },
                |part| {
                    part.into_iter()
                        .for_each(|(slot, far)| distances[slot] = far.max(distances[slot]))
                },
            )?;
            for (slot, distance) in distances.into_iter().enumerate() {
                theta[slot] += f64::from(self.signs[slot]) * distance;
            }
        }
        Ok(())
    }
}
