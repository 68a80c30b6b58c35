//! Dense columns that the cells explain almost, but not wholly: a timestamp that varies by seconds
//! within levels that lie years apart. Cross-products lose what is left, so it is computed by row.

use super::aliases::Aliases;
use super::elimination::Combination;
use super::pass::{Reader, read_rows};
use super::redundancy::Redundancy;
use crate::kernels::vector::add_scaled;
use crate::{BLOCK_ROWS, Result, Vector, Workers};

/// A remainder must exceed a column's rounding by this factor, in squares, to be more than the
/// error of the solve that found it.
const CLEARANCE: f64 = 100.0;

/// The working columns that only seem redundant, each with its remainder in working columns.
/// `rounding` gives the mean square at which a column is nothing, or `None` to pass it over.
pub fn real_remainders(
    reader: Reader,
    redundancy: &Redundancy,
    rounding: impl Fn(usize) -> Option<f64>,
    workers: &Workers,
) -> Result<Vec<(usize, Vector)>> {
    let (design, layout) = (&reader.objective.design, reader.layout);
    let mut suspects: Vec<_> = (redundancy.remainders.iter())
        .filter_map(|(slot, remainder)| {
            let column = layout.unknown_of[*slot]? as usize;
            Some((column, remainder, rounding(column)?))
        })
        .collect();
    if !suspects.is_empty() {
        let remainders: Vec<_> = suspects.iter().map(|suspect| suspect.1).collect();
        let mut squares = mean_squares(reader, &remainders, workers)?.into_iter();
        suspects.retain(|suspect| squares.next() > Some(CLEARANCE * suspect.2));
    }
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let of_cells = aliases_of_cells(reader, redundancy, workers)?;
    let in_working = |(column, remainder, _): (usize, &Vector, f64)| {
        let mut values: Vec<_> = layout.unknowns.iter().map(|&slot| remainder[slot]).collect();
        of_cells.reduce(&mut values);
        values.truncate(design.columns());
        (column, values.into())
    };
    Ok(suspects.into_iter().map(in_working).collect())
}

/// Of some combinations of slots, with the prior weights.
fn mean_squares(reader: Reader, combinations: &[&Vector], workers: &Workers) -> Result<Vec<f64>> {
    let zeros = || vec![0.0; combinations.len() + 1];
    let mut totals = zeros();
    read_rows(
        reader.objective,
        workers,
        zeros,
        |rows, part| {
            part[0] += rows.weights().iter().sum::<f64>();
            for (combination, sum) in combinations.iter().zip(&mut part[1..]) {
                let mut values = [0.0; BLOCK_ROWS];
                rows.block.multiply(combination, &mut values);
                *sum += values.iter().zip(rows.weights()).map(|(v, w)| w * v * v).sum::<f64>();
            }
        },
        |part| add_scaled(1.0, &part, &mut totals),
    )?;
    Ok(totals[1..].iter().map(|sum| sum / totals[0]).collect())
}

/// Among the cells and the intercept. They move the baselines' parts onto working columns.
fn aliases_of_cells(reader: Reader, redundancy: &Redundancy, workers: &Workers) -> Result<Aliases> {
    let (design, layout) = (&reader.objective.design, reader.layout);
    let intercept = design.has_intercept().then(|| layout.unknowns[0]);
    let is_cell = |slot: usize| slot < design.cell_slots() || Some(slot) == intercept;
    let in_unknowns = |slots: &Combination| {
        slots
            .iter()
            .filter_map(|&(slot, by)| Some((layout.unknown_of[slot]? as usize, by)))
            .collect()
    };
    let basis = redundancy.basis.iter().filter(|slots| slots.iter().all(|term| is_cell(term.0)));
    Aliases::new(basis.map(in_unknowns).collect(), (0..layout.unknowns.len()).collect(), workers)
}
