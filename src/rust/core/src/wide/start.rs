//! A first point for a wide fit. Levels may differ by orders of magnitude, which Newton's method
//! covers slowly, so each large factor first gets the effects that would fit it on its own.

use super::pass::Reader;
use super::system::{System, merged_values};
use crate::fit::Settings;
use crate::kernels::vector::add_scaled;
use crate::loss::Link;
use crate::objective::{RowReader, Totals};
use crate::parallel::Cost;
use crate::{Error, Result, Vector, Workers};

const MOST_BALANCED_FACTORS: usize = 3;
/// A smaller factor's levels differ too little to repay a pass.
const LEAST_BALANCED_CELLS: usize = 1000;
const LONGEST_SHIFT: f64 = 15.0;

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// User coefficients.
    Given(&'a [f64]),
    Typical(&'a Settings<'a>),
}

/// A point, in slots, at which every mean is in the family's range, and the totals there.
pub fn first_point<'s>(
    reader: Reader<'s>,
    origin: Origin,
    workers: &Workers,
) -> Result<(Vector, Totals<System<'s>>)> {
    let (design, layout) = (&reader.objective.design, reader.layout);
    let attempt = |theta: Vector| {
        let totals = reader.inform(&theta, workers)?;
        Ok(totals.is_valid().then_some((theta, totals)))
    };
    let settings = match origin {
        Origin::Given(user) => {
            return attempt(design.in_slots(&design.in_working(user)))?.ok_or(Error::InvalidStart);
        }
        Origin::Typical(settings) => settings,
    };
    let constant = if design.has_intercept() {
        layout.unknowns[0]..layout.unknowns[0] + 1
    } else {
        layout.levels.clone()
    };
    for shift in if settings.offsets.is_empty() { &[0.0] } else { settings.offsets } {
        let mut theta = Vector::zeros(design.slots());
        theta.as_mut_slice()[constant.clone()].fill(settings.typical_predictor - shift);
        for theta in balanced(reader, &theta, workers)?.into_iter().chain([theta]) {
            if let Some(found) = attempt(theta)? {
                return Ok(found);
            }
        }
    }
    Err(if reader.objective.loss.has_unit_scale() || reader.objective.is_linear() {
        Error::NotFinite
    } else {
        Error::NoValidStart
    })
}

/// `None` where the link has no formula for a level's effect.
fn balanced(reader: Reader, theta: &Vector, workers: &Workers) -> Result<Option<Vector>> {
    let Reader { objective, layout, .. } = reader;
    let shift: fn([f64; 4]) -> f64 = match objective.loss.as_glm().map(|glm| glm.link()) {
        _ if !objective.loss.has_unit_scale() || layout.levels.is_empty() => return Ok(None),
        Some(Link::Log) => |[score, curvature, ..]| (score / curvature).max(-1.0).ln_1p(),
        Some(Link::Logit) => |[score, _, successes, trials]| {
            let fitted = successes - score;
            (successes * (trials - fitted) / (fitted * (trials - successes))).ln()
        },
        _ => return Ok(None),
    };
    let others = layout.other_groups.iter().filter(|(_, group)| {
        let first = layout.place(group.slots.start);
        group.slots.len() >= LEAST_BALANCED_CELLS
            && layout.partitions.iter().any(|cells| cells.start == first)
    });
    let levels = layout.level_group.map(|g| (g, layout.levels.clone()));
    let groups = levels.into_iter().chain(others.map(|(g, group)| (*g, group.slots.clone())));
    let mut theta = theta.clone();
    for (g, slots) in groups.take(MOST_BALANCED_FACTORS) {
        let sums = sums_by_cell(reader, &theta, g, slots.len(), workers)?;
        for (slot, shift) in slots.zip(sums.into_iter().map(shift)).filter(|pair| !pair.1.is_nan())
        {
            theta[slot] += shift.clamp(-LONGEST_SHIFT, LONGEST_SHIFT);
        }
    }
    Ok(Some(theta))
}

/// Each cell's score, curvature, weighted response and weight.
fn sums_by_cell(
    Reader { objective, .. }: Reader,
    theta: &Vector,
    group: usize,
    cells: usize,
    workers: &Workers,
) -> Result<Vec<[f64; 4]>> {
    let mut total = vec![[0.0; 4]; cells];
    let per_row = objective.row_cost(None);
    workers.begin_pass();
    workers.fold(
        &objective.all_blocks(),
        Cost { per_row, merged: merged_values(2 * cells, per_row * objective.rows()) },
        || RowReader::new(objective),
        |reader, blocks| {
            let mut part = vec![[0.0; 4]; cells];
            for block in blocks {
                reader.load(block.clone());
                reader.predict(theta);
                reader.differentiate(false)?;
                let found = &reader.derivatives;
                let rows =
                    reader.block.cells(group).iter().zip(reader.values()).zip(reader.weights());
                for (((&cell, y), &weight), (&score, &curvature)) in
                    rows.zip(found.score.iter().zip(&found.expected))
                {
                    let (sums, row) =
                        (&mut part[cell as usize], [score, curvature, weight * y, weight]);
                    *sums = std::array::from_fn(|k| sums[k] + row[k]);
                }
            }
            Ok(part)
        },
        |part| add_scaled(1.0, part.as_flattened(), total.as_flattened_mut()),
    )?;
    Ok(total)
}
