//! The means of the columns over each risk set, for a span of event times after another.

use std::ops::Range;

use super::hazards::Hazards;
use super::risk_sets::RiskSets;
use crate::design::Block;
use crate::kernels::vector::{add_scaled, apply};
use crate::objective::Objective;
use crate::parallel::{Cost, blocks_of};
use crate::{BLOCK_ROWS, Result, Workers};

/// Up to this many sums by time, one span takes all, and rows are read as they are stored.
const ONE_SPAN: usize = 1 << 19;
/// Else a span has about this many, which stay in a core's own cache.
const SPAN: usize = 1 << 15;

/// One working column, at some event times. Both are sums of the column times the risk, over the
/// risk of all at risk.
pub struct Means<'m> {
    pub times: Range<usize>,
    pub column: usize,
    /// Over all at risk.
    pub at_risk: &'m [f64],
    /// Over the events.
    pub tied: &'m [f64],
}

/// Rows that join or leave, span by span, and within a span as they are stored.
struct Visits {
    positions: Vec<u32>,
    /// Counted from the span's first.
    cells: Vec<u32>,
    /// Negative for a row that leaves.
    risks: Vec<f64>,
    starts: Vec<usize>,
}

impl Visits {
    fn new(sets: &RiskSets, risks: &[f64], width: usize) -> Self {
        let (never, span_cells) = (2 * sets.times.len() as u32, 2 * width as u32);
        let joins = (0..).zip(&sets.cells).map(|(position, &cell)| (position, cell, 1.0));
        let leaves = (0..).zip(&sets.leaving).map(|(position, &cell)| (position, cell, -1.0));
        let all = joins.chain(leaves).filter(|visit| visit.1 < never);
        let mut starts = vec![0; sets.times.len().div_ceil(width) + 1];
        all.clone().for_each(|visit| starts[(visit.1 / span_cells) as usize + 1] += 1);
        (1..starts.len()).for_each(|span| starts[span] += starts[span - 1]);
        let (count, mut next) = (starts[starts.len() - 1], starts.clone());
        let mut visits = Self {
            positions: vec![0; count],
            cells: vec![0; count],
            risks: vec![0.0; count],
            starts,
        };
        for (position, cell, sign) in all {
            let at = &mut next[(cell / span_cells) as usize];
            visits.positions[*at] = position;
            visits.cells[*at] = cell % span_cells;
            visits.risks[*at] = sign * risks[position as usize];
            *at += 1;
        }
        visits
    }
}

/// Gives `visit` at most a block of times at once, column after column.
pub fn sweep(
    rows: &Objective,
    sets: &RiskSets,
    (risks, hazards): (&[f64], &Hazards),
    workers: &Workers,
    mut visit: impl FnMut(Means) + Send,
) -> Result<()> {
    let (design, times) = (&rows.design, sets.times.len());
    let mut running = vec![0.0; design.columns()];
    let mut finish = |first: usize, width: usize, sums: &[f64]| {
        let [at_risk, tied] = &mut [[0.0; BLOCK_ROWS]; 2];
        let mut cells = [0.0; 2 * BLOCK_ROWS];
        for block in blocks_of(first..times.min(first + width)) {
            let (at_risk, tied) = (&mut at_risk[..block.len()], &mut tied[..block.len()]);
            let jumps = &hazards.jumps[block.clone()];
            let opens: Vec<bool> = block.clone().map(|number| sets.starts_afresh(number)).collect();
            for (column, slots) in design.slot_columns().iter().enumerate() {
                let cells = &mut cells[..2 * block.len()];
                cells.fill(0.0);
                for &(slot, value) in slots {
                    add_scaled(
                        value,
                        &sums[slot * 2 * (width + 1) + 2 * (block.start - first)..],
                        cells,
                    );
                }
                let mut sum = running[column];
                for (i, &[others, events]) in cells.as_chunks().0.iter().enumerate() {
                    sum = if opens[i] { 0.0 } else { sum } + (others + events);
                    (at_risk[i], tied[i]) = (sum, events);
                }
                running[column] = sum;
                apply(jumps, at_risk, |sum, jump| sum * jump.inverse);
                apply(jumps, tied, |sum, jump| sum * jump.inverse);
                visit(Means { times: block.clone(), column, at_risk, tied });
            }
        }
    };
    let fits_one = times * design.slots() <= ONE_SPAN;
    if fits_one && sets.leaving.is_empty() {
        let starts = [0, rows.rows()];
        return sum_spans(rows, (&sets.cells, risks, &starts), times, workers, &mut finish);
    }
    let width = if fits_one { times } else { (SPAN / design.slots()).max(64) };
    let Visits { positions, cells, risks, starts } = Visits::new(sets, risks, width);
    rows.on_positions(&positions, |rows| {
        sum_spans(rows, (&cells, &risks, &starts), width, workers, &mut finish)
    })
}

/// Sums the rows times their risks by cell, and gives `finish` each span's first time, the `width`
/// of a span, and its sums. These have room for one more time, which takes the rows never at risk.
fn sum_spans(
    rows: &Objective,
    (cells, risks, starts): (&[u32], &[f64], &[usize]),
    width: usize,
    workers: &Workers,
    finish: &mut (dyn FnMut(usize, usize, &[f64]) + Send),
) -> Result<()> {
    let (design, count) = (&rows.design, 2 * (width + 1));
    let blocks: Vec<_> =
        starts.array_windows().flat_map(|&[from, to]| blocks_of(from..to)).collect();
    let span_of = |block: &Range<usize>| starts.partition_point(|&start| start <= block.start) - 1;
    let mut current: Option<(usize, Vec<f64>)> = None;
    workers.fold(
        &blocks,
        Cost { per_row: 4 * design.row_cost(), merged: count * design.slots() / 2 },
        || Block::new(design),
        |block, positions| {
            let spans = positions.chunk_by(|a, b| span_of(a) == span_of(b)).map(|span| {
                let mut sums = vec![0.0; count * design.slots()];
                for at in span {
                    block.load(at.clone());
                    block.add_cluster_sums(
                        &risks[at.clone()],
                        &cells[at.clone()],
                        count,
                        &mut sums,
                    );
                }
                (span_of(&span[0]), sums)
            });
            Ok(spans.collect::<Vec<_>>())
        },
        |parts| {
            for (span, sums) in parts {
                match &mut current {
                    Some((open, total)) if *open == span => add_scaled(1.0, &sums, total),
                    _ => {
                        if let Some((done, total)) = current.replace((span, sums)) {
                            finish(done * width, width, &total);
                        }
                    }
                }
            }
        },
    )?;
    if let Some((done, total)) = current {
        finish(done * width, width, &total);
    }
    Ok(())
}
