//! Cox's partial likelihood.
//!
//! Given the baseline hazard, a row is a Poisson observation of its event. The score is that
//! model's, and the information is that model's less the squares of the risk sets' means.

mod by_row;
mod hazards;
mod risk_sets;
mod sweep;
mod tables;

pub use by_row::{PartialLikelihood, RiskMeans};
pub use risk_sets::Spells;
pub use tables::{CoxRows, CoxTimes};

use hazards::Hazards;
use risk_sets::RiskSets;
use sweep::sweep;

use super::coupling::{Coupling, Extent};
use super::stacked::StackedGram;
use super::{Objective, Request, RowReader, Sums, Totals};
use crate::design::GramScratch;
use crate::kernels::cross::{Panel, add_cross_products};
use crate::kernels::vector::{add_scaled, apply, dot, exponentiate, range, sum};
use crate::parallel::Cost;
use crate::{BLOCK_ROWS, Matrix, Result, Vector, Workers};

/// The greatest predictor, after the shift that keeps all their exponentials in range.
const HEADROOM: f64 = 600.0;

pub struct Cox<'a> {
    spells: Spells<'a>,
    sets: RiskSets,
}

/// The rows' risks, and what they imply.
struct Risks {
    /// Each row's weight times `exp(predictor - shift)`.
    values: Vec<f64>,
    shift: f64,
    hazards: Hazards,
    deviance: f64,
    drift: f64,
}

impl<'a> Cox<'a> {
    pub fn new(spells: Spells<'a>, rows: &Objective) -> Self {
        Self { sets: RiskSets::new(&spells, rows), spells }
    }

    fn risks(
        &self,
        rows: &Objective,
        slots: &Vector,
        changes: &[Vector],
        workers: &Workers,
    ) -> Result<Risks> {
        let (mut extent, mut span) = (Extent::default(), (f64::INFINITY, f64::NEG_INFINITY));
        let mut of_events = 0.0;
        let mut values = rows.map_rows(
            1 + changes.len(),
            workers,
            |reader, out| {
                reader.predict(slots);
                out.copy_from_slice(reader.values());
                apply(reader.weights(), out, |event, weight| event * weight);
                let of_events = dot(out, &reader.predictor);
                // Rows of no weight must not widen the range.
                let [least, greatest] = [f64::INFINITY, f64::NEG_INFINITY].map(|absent| {
                    out.copy_from_slice(&reader.predictor);
                    apply(
                        reader.weights(),
                        out,
                        |eta, weight| if weight > 0.0 { eta } else { absent },
                    );
                    range(out)
                });
                let mut moved = Extent::default();
                moved.add(reader, changes);
                (of_events, (least.0, greatest.1), moved)
            },
            |(sum, (least, greatest), moved)| {
                of_events += sum;
                span = (span.0.min(least), span.1.max(greatest));
                extent.merge(moved);
            },
        )?;
        let shift = span.1 - HEADROOM.min(0.5 * (span.1 - span.0));
        values.iter_mut().for_each(|eta| *eta -= shift);
        exponentiate(&mut values);
        if let Some(weights) = rows.response.weights {
            weights.read(rows.design.rows(), &mut values, |risk, weight| risk * weight);
        }
        let hazards = Hazards::new(&self.sets, &values, self.spells.efron);
        let events: f64 = self.sets.times.iter().map(|time| time.weight).sum();
        let deviance = 2.0 * (hazards.log_denominators - (of_events - shift * events));
        Ok(Risks { values, shift, hazards, deviance, drift: extent.width() })
    }

    /// The sum over events of the square of the mean column among those at risk.
    fn squared_means(&self, rows: &Objective, risks: &Risks, workers: &Workers) -> Result<Matrix> {
        let (columns, jumps) = (rows.design.columns(), &risks.hazards.jumps);
        let mut squares = Matrix::zeros(columns, columns);
        let mut panels = [(); 2].map(|()| Panel::zeros(BLOCK_ROWS, columns));
        // Completing the square in the two means leaves a sum of two squares.
        let mut factors = [[0.0; 3]; BLOCK_ROWS];
        let mut has_ties = false;
        sweep(rows, &self.sets, (&risks.values, &risks.hazards), workers, |means| {
            let count = means.times.len();
            if means.column == 0 {
                apply(&jumps[means.times], &mut factors, |_, jump| {
                    let [a, b, c] = jump.seconds;
                    [a.sqrt(), b / a.sqrt(), (c - b * b / a).max(0.0).sqrt()]
                });
                has_ties = factors[..count].iter().any(|factors| factors[2] > 0.0);
            }
            let [first, second] = panels.each_mut().map(|panel| panel.column_mut(means.column));
            for (i, (mean, tied)) in means.at_risk.iter().zip(means.tied).enumerate() {
                first[i] = factors[i][0] * mean - factors[i][1] * tied;
                second[i] = factors[i][2] * tied;
            }
            first[count..].fill(0.0);
            second[count..].fill(0.0);
            for panel in panels
                .iter()
                .take(1 + usize::from(has_ties))
                .filter(|_| means.column + 1 == columns)
            {
                add_cross_products(panel, 0..count, columns, 1.0, squares.as_mut_slice());
            }
        })?;
        squares.fill_lower_triangle_with_upper_triangle();
        Ok(squares)
    }
}

impl Coupling for Cox<'_> {
    fn predictors(&self) -> usize {
        1
    }

    fn is_relative(&self) -> bool {
        true
    }

    fn on_sample(&self, sample: &Objective) -> Box<dyn Coupling + '_> {
        Box::new(Self::new(self.spells, sample))
    }

    fn totals(
        &self,
        rows: &Objective,
        theta: &Vector,
        request: Request,
        workers: &Workers,
    ) -> Result<Totals> {
        let design = &rows.design;
        let risks =
            self.risks(rows, &design.in_slots(theta), &request.changes(design, theta), workers)?;
        let informed = usize::from(request.information.is_some() && !self.sets.times.is_empty());
        let zeros = || (0.0, vec![0.0; design.slots()], StackedGram::zeros(design, informed));
        let (mut mass, mut score, mut gram) = zeros();
        workers.report(0)?;
        workers.fold(
            &rows.all_blocks(),
            Cost {
                per_row: rows.row_cost(request.information),
                merged: design.slots() + informed * design.gram_size(),
            },
            || (RowReader::new(rows), GramScratch::default()),
            |(reader, scratch), blocks| {
                let mut part = zeros();
                let [counts, scores] = &mut [[0.0; BLOCK_ROWS]; 2];
                for block in blocks {
                    reader.load(block.clone());
                    let (counts, scores) = (&mut counts[..block.len()], &mut scores[..block.len()]);
                    for (count, i) in counts.iter_mut().zip(block.clone()) {
                        *count = risks.values[i] * risks.hazards.exposure(&self.sets, i);
                    }
                    scores.copy_from_slice(reader.values());
                    apply(reader.weights(), scores, |event, weight| event * weight);
                    add_scaled(-1.0, counts, scores);
                    part.0 += sum(counts);
                    reader.block.add_sums(scores, &mut part.1);
                    part.2.add(&reader.block, scratch, |_, _, out| out.copy_from_slice(counts));
                }
                Ok(part)
            },
            |part| {
                mass += part.0;
                add_scaled(1.0, &part.1, &mut score);
                gram.merge(&part.2);
            },
        )?;
        let expected = match request.information {
            None => None,
            Some(_) if informed == 0 => Some(Matrix::zeros(theta.len(), theta.len())),
            Some(_) => Some(gram.into_matrix(design) - self.squared_means(rows, &risks, workers)?),
        };
        Ok(Totals {
            sums: Sums { deviance: risks.deviance, mass, drift: risks.drift, ..Sums::default() },
            score: design.collect_slots(&score),
            diagonal: Vec::new(),
            expected,
            observed: None,
        })
    }
}
