//! What a Cox fit says of each row and of each event time: the stuff of residuals and curves.

use super::sweep::sweep;
use super::{Cox, Risks};
use crate::objective::Objective;
use crate::{BLOCK_ROWS, Matrix, Result, Vector, Workers};

/// By stratum, from the latest time to the earliest. Hazards are those of a predictor of `shift`.
pub struct CoxTimes {
    pub shift: f64,
    pub times: Vec<f64>,
    pub strata: Vec<u32>,
    pub hazards: Vec<f64>,
    /// Of each hazard, given the coefficients.
    pub variances: Vec<f64>,
    /// A row for each time: minus the derivative of its hazard in the coefficients, at columns
    /// of 0.
    pub slopes: Matrix,
    /// A row for each time: the mean of the columns that its events are compared with.
    pub means: Matrix,
    /// The part of `slopes` that the time's own events are spared.
    spared: Matrix,
}

pub struct CoxRows {
    /// Each row's expected number of events, were its weight 1.
    pub expected: Vec<f64>,
    /// For an event, the number of its time from 1; else 0.
    pub event_times: Vec<u32>,
}

impl Cox<'_> {
    fn risks_at(
        &self,
        rows: &Objective,
        coefficients: &[f64],
        workers: &Workers,
    ) -> Result<(Vector, Risks)> {
        let slots = rows.design.in_slots(&rows.design.in_working(coefficients));
        self.risks(rows, &slots, &[], workers).map(|risks| (slots, risks))
    }

    /// The log of each row's exposure to the baseline hazard, by its place in the table.
    pub fn log_exposures(
        &self,
        rows: &Objective,
        coefficients: &[f64],
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let (_, risks) = self.risks_at(rows, coefficients, workers)?;
        let places = (0..rows.rows()).map(|i| rows.design.rows().number(i) as usize - 1);
        let mut logs = vec![0.0; places.clone().max().map_or(0, |last| last + 1)];
        for (i, place) in places.enumerate() {
            logs[place] = risks.hazards.exposure(&self.sets, i).max(1e-300).ln() - risks.shift;
        }
        Ok(logs)
    }

    pub fn rows(
        &self,
        rows: &Objective,
        coefficients: &[f64],
        workers: &Workers,
    ) -> Result<CoxRows> {
        let (slots, risks) = self.risks_at(rows, coefficients, workers)?;
        let mut expected = rows.map_rows(
            1,
            workers,
            |reader, out| {
                reader.predict(&slots);
                out.copy_from_slice(&reader.predictor);
            },
            |()| {},
        )?;
        for (i, eta) in expected.iter_mut().enumerate() {
            *eta = (*eta - risks.shift).exp() * risks.hazards.exposure(&self.sets, i);
        }
        let event_times = self.sets.cells.iter().map(|cell| cell % 2 * (cell / 2 + 1)).collect();
        Ok(CoxRows { expected, event_times })
    }

    /// For a design that has not been standardised. Without `columns`, the matrices are empty.
    pub fn times(
        &self,
        rows: &Objective,
        coefficients: &[f64],
        columns: bool,
        workers: &Workers,
    ) -> Result<CoxTimes> {
        let (_, risks) = self.risks_at(rows, coefficients, workers)?;
        let (times, jumps) = (&self.sets.times, &risks.hazards.jumps);
        let zeros = Matrix::zeros(times.len(), if columns { rows.design.columns() } else { 0 });
        let (mut slopes, mut means, mut spared) = (zeros.clone(), zeros.clone(), zeros);
        if !means.is_empty() {
            sweep(rows, &self.sets, (&risks.values, &risks.hazards), workers, |found| {
                for (i, t) in found.times.enumerate() {
                    let (jump, at) = (jumps[t], (t, found.column));
                    let combine = |a: f64, b: f64| a * found.at_risk[i] - b * found.tied[i];
                    means[at] = combine(jump.firsts[0], jump.firsts[1]) / times[t].weight;
                    slopes[at] = combine(jump.seconds[0], jump.seconds[1]) * jump.inverse;
                    spared[at] = combine(jump.seconds[1], jump.seconds[2]) * jump.inverse;
                }
            })?;
        }
        Ok(CoxTimes {
            shift: risks.shift,
            times: times.iter().map(|time| time.time).collect(),
            strata: times.iter().map(|time| time.stratum).collect(),
            hazards: jumps.iter().map(|jump| jump.firsts[0] * jump.inverse).collect(),
            variances: jumps.iter().map(|jump| jump.seconds[0] * jump.inverse.powi(2)).collect(),
            slopes,
            means,
            spared,
        })
    }

    /// Fills `out`, column by column, with each row's part in the score, were its weight 1.
    pub fn score_residuals(
        &self,
        rows: &Objective,
        coefficients: &[f64],
        out: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let CoxTimes { shift, mut slopes, means, spared, .. } =
            self.times(rows, coefficients, true, workers)?;
        let expected = self.rows(rows, coefficients, workers)?.expected;
        let times = self.sets.times.len();
        for mut column in slopes.column_iter_mut() {
            for t in (1..times).rev().filter(|&t| !self.sets.starts_afresh(t)) {
                column[t - 1] += column[t];
            }
        }
        let slots = rows.design.in_slots(&rows.design.in_working(coefficients));
        let mut reader = crate::objective::RowReader::new(rows);
        let mut scratch = [0.0; BLOCK_ROWS];
        for block in rows.all_blocks() {
            workers.report(block.start)?;
            reader.load(block.clone());
            reader.predict(&slots);
            reader.predictor.iter_mut().for_each(|eta| *eta = (*eta - shift).exp());
            for (j, out) in out.chunks_mut(rows.rows()).enumerate() {
                let since = |cell: u32| slopes.get((cell as usize / 2, j)).copied().unwrap_or(0.0);
                let values = reader.block.column(j, &mut scratch);
                for ((i, x), risk) in block.clone().zip(values).zip(&reader.predictor) {
                    let cell = self.sets.cells[i];
                    let exposed =
                        since(cell) - self.sets.leaving.get(i).map_or(0.0, |&left| since(left));
                    out[i] = risk * exposed - expected[i] * x;
                    if cell % 2 == 1 {
                        let at = (cell as usize / 2, j);
                        out[i] += x - means[at] - risk * spared[at];
                    }
                }
            }
        }
        Ok(())
    }
}
