//! The means and spreads of the user's columns, and the derivatives in standardised ones.

use super::{Objective, Request, RowReader, Scaling};
use crate::design::Precision;
use crate::kernels::vector::{Standardized, project, sum};
use crate::linalg::SparseColumns;
use crate::parallel::Cost;
use crate::{BLOCK_ROWS, Matrix, Result, Vector, Workers};

/// Sums over all rows, in the columns of a `Scaling`.
pub struct Measurement {
    /// Not finite where a mean is outside the family's range.
    pub deviance: f64,
    pub pearson: f64,
    pub score: Vector,
    pub expected: Option<Matrix>,
    /// Where it differs from the expected information.
    pub observed: Option<Matrix>,
}

impl Objective<'_> {
    /// Each column's mean and standard deviation, under the prior weights and with their sum as
    /// the divisor.
    pub fn moments(&self, workers: &Workers) -> Result<[Vector; 2]> {
        let columns = self.design.columns();
        // Sums about a column's first value lose no digits to its mean.
        let mut reader = RowReader::new(self);
        let mut scratch = [0.0; BLOCK_ROWS];
        reader.load(0..1);
        let firsts = Vector::from_fn(columns, |j, _| reader.block.column(j, &mut scratch)[0]);
        let (mut total, mut weight) = (Matrix::zeros(2, columns), 0.0);
        workers.fold(
            &self.all_blocks(),
            Cost { per_row: self.design.row_cost() + 2 * columns, merged: 2 * columns },
            || (RowReader::new(self), Box::new([[0.0; BLOCK_ROWS]; 4])),
            |(reader, scratch), blocks| {
                let mut part = (Matrix::zeros(2, columns), 0.0);
                for block in blocks {
                    reader.load(block.clone());
                    part.1 += sum(reader.weights());
                    for first in (0..columns).step_by(4) {
                        let mut next = first..;
                        let four = scratch.each_mut().map(|scratch| {
                            let j = next.next().unwrap_or_default().min(columns - 1);
                            let values = reader.block.column(j, scratch);
                            Standardized { values, centre: firsts[j], scale: 1.0 }
                        });
                        for power in 0..2 {
                            let sums = project(four, reader.weights(), power == 1);
                            (first..columns)
                                .zip(sums)
                                .for_each(|(j, sum)| part.0[(power, j)] += sum);
                        }
                    }
                }
                Ok(part)
            },
            |part| {
                total += part.0;
                weight += part.1;
            },
        )?;
        let shifts = total.row(0).transpose() / weight;
        let variances = total.row(1).transpose() / weight - shifts.component_mul(&shifts);
        Ok([
            firsts + shifts,
            variances.map(|variance| if variance < 0.0 { 0.0 } else { variance.sqrt() }),
        ])
    }

    /// One pass at these user coefficients.
    pub fn measure(
        mut self,
        coefficients: &[f64],
        scaling: Scaling,
        information: Option<Precision>,
        workers: &Workers,
    ) -> Result<Measurement> {
        self.design.standardize();
        let columns = self.design.columns();
        let mut map = SparseColumns::identity(columns);
        for j in 0..columns {
            let mut user = vec![0.0; columns];
            user[0] = -scaling.centres[j] * scaling.factors[j];
            user[j] = scaling.factors[j];
            map.set_column(j, &self.design.in_working(&user));
        }
        let theta = self.design.in_working(coefficients);
        let information = information
            .map(|wanted| if self.repays_quantizing() { wanted } else { Precision::Double });
        let request = Request { deviance: true, information, observed: true, ..Request::default() };
        workers.begin_pass();
        let totals = self.totals(&self.all_blocks(), &theta, request, workers)?;
        Ok(Measurement {
            deviance: totals.sums.deviance,
            pearson: totals.sums.pearson,
            score: map.transposed_times(totals.score.as_slice()),
            expected: totals.expected.map(|matrix| map.congruence(&matrix)),
            observed: totals.observed.map(|matrix| map.congruence(&matrix)),
        })
    }
}
