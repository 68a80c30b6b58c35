//! The pass of a wide fit, in slots.

use std::ops::Range;

use super::layout::Layout;
use super::patterns::Patterns;
use super::system::{System, merged_values};
use crate::design::{GramScratch, Margins};
use crate::kernels::vector::add_scaled;
use crate::objective::{Objective, RowReader, Sums, Totals};
use crate::parallel::Cost;
use crate::{Result, Vector, Workers};

#[derive(Clone, Copy)]
pub struct Reader<'s> {
    pub objective: &'s Objective<'s>,
    pub layout: &'s Layout,
    pub patterns: &'s Patterns,
}

struct Partial {
    sums: Sums,
    score: Vec<f64>,
    /// For the expected information, and perhaps the observed one.
    margins: Vec<Margins>,
}

impl<'s> Reader<'s> {
    /// The totals of some blocks, with the drift from the `anchor`.
    pub fn totals(
        &self,
        blocks: &[Range<usize>],
        theta: &Vector,
        anchor: Option<&Vector>,
        with_information: bool,
        workers: &Workers,
    ) -> Result<Totals<System<'s>>> {
        let Self { objective, layout, patterns } = *self;
        let design = &objective.design;
        let back = anchor.filter(|_| !objective.is_linear()).map(|anchor| anchor - theta);
        let kinds = usize::from(with_information)
            * (1 + usize::from(objective.loss.shape().has_observed()));
        let zeros = || Partial {
            sums: Sums::default(),
            score: vec![0.0; design.slots()],
            margins: (0..kinds).map(|_| Margins::zeros(design)).collect(),
        };
        let per_row = objective.row_cost(None) + kinds * design.margins_cost();
        let values = design.slots() * (1 + kinds * layout.dense);
        let mut total: Option<Partial> = None;
        let mut weights: Vec<_> = (0..kinds).map(|_| vec![0.0; patterns.count()]).collect();
        workers.fold(
            blocks,
            Cost { per_row, merged: merged_values(values, per_row * objective.rows()) },
            || (RowReader::new(objective), GramScratch::default()),
            |(reader, scratch), blocks| {
                let mut part = zeros();
                let rows: usize = blocks.iter().map(Range::len).sum();
                let mut curvatures: Vec<_> = (0..kinds).map(|_| Vec::with_capacity(rows)).collect();
                for block in blocks {
                    reader.load(block.clone());
                    reader.predict(theta);
                    reader.differentiate(true)?;
                    part.sums.add(reader, true, with_information);
                    let found = &reader.derivatives;
                    reader.block.add_sums(&found.score[..block.len()], &mut part.score);
                    for (k, rows) in
                        [&found.expected, &found.observed].into_iter().enumerate().take(kinds)
                    {
                        part.margins[k].add(&reader.block, &rows[..block.len()], scratch);
                        curvatures[k].extend_from_slice(&rows[..block.len()]);
                    }
                    if let Some(back) = &back {
                        part.sums.drift = part.sums.drift.max(objective.drift(reader, back)?);
                    }
                }
                Ok((blocks[0].start, part, curvatures))
            },
            |(first, part, curvatures)| {
                for (weights, curvatures) in weights.iter_mut().zip(curvatures) {
                    for (&pattern, curvature) in patterns.of_row[first..].iter().zip(curvatures) {
                        weights[pattern as usize] += curvature;
                    }
                }
                match &mut total {
                    Some(total) => total.merge(&part),
                    None => total = Some(part),
                }
            },
        )?;
        let Partial { sums, score, margins } = total.unwrap_or_else(zeros);
        let mut parts = weights.into_iter().zip(margins);
        let mut next = |expected: Option<&System<'s>>| {
            parts
                .next()
                .map(|part| System::new(layout, patterns, part, expected, workers))
                .transpose()
        };
        let expected = next(None)?;
        let observed = next(expected.as_ref())?;
        Ok(Totals { sums, score: score.into(), diagonal: Vec::new(), expected, observed })
    }

    /// A pass over all rows, with the information.
    pub fn inform(&self, theta: &Vector, workers: &Workers) -> Result<Totals<System<'s>>> {
        workers.begin_pass();
        self.totals(&self.objective.all_blocks(), theta, None, true, workers)
    }
}

impl Partial {
    fn merge(&mut self, other: &Self) {
        self.sums.merge(other.sums);
        add_scaled(1.0, &other.score, &mut self.score);
        self.margins.iter_mut().zip(&other.margins).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

/// A pass that evaluates no loss.
pub fn read_rows<T: Send>(
    objective: &Objective,
    workers: &Workers,
    empty: impl Fn() -> T + Sync,
    add: impl Fn(&mut RowReader, &mut T) + Sync,
    merge: impl FnMut(T) + Send,
) -> Result<()> {
    let per_row = objective.design.row_cost();
    let merged = merged_values(objective.design.cell_slots() / 8, per_row * objective.rows());
    workers.begin_pass();
    workers.fold(
        &objective.all_blocks(),
        Cost { per_row, merged },
        || RowReader::new(objective),
        |reader, blocks| {
            let mut part = empty();
            for block in blocks {
                reader.load(block.clone());
                add(reader, &mut part);
            }
            Ok(part)
        },
        merge,
    )
}
