//! One read of the variables before a fit: which rows are incomplete, where a value is infinite,
//! and which categories the complete rows hold.

use std::ops::Range;

use pulp::Simd;

use super::{Codes, Column, Rows, note_read};
use crate::kernels::vector::all;
use crate::parallel::{Cost, blocks_of};
use crate::{BLOCK_ROWS, Error, Result, Workers};

pub enum Surveyed<'a> {
    /// One column, or those of a matrix.
    Numeric(Vec<Column<'a>>),
    Categorical(Codes<'a>),
}

/// A value at fault. `position` counts the surveyed rows from zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flaw {
    pub position: usize,
    pub variable: usize,
    pub column: usize,
}

pub struct Survey {
    /// Positions of the rows with a missing value, in increasing order.
    pub incomplete: Vec<u32>,
    pub first_missing: Option<Flaw>,
    /// Among the complete rows.
    pub first_infinite: Option<Flaw>,
    /// For each variable, which of its codes a complete row holds.
    pub present: Vec<Vec<bool>>,
}

pub fn survey(variables: &[Surveyed], rows: &Rows, workers: &Workers) -> Result<Survey> {
    let width = |variable: &Surveyed| match variable {
        Surveyed::Numeric(columns) => columns.len(),
        Surveyed::Categorical(_) => 1,
    };
    let mut total = Survey::empty(variables);
    let cost = Cost {
        per_row: variables.iter().map(width).sum(),
        merged: total.present.iter().map(Vec::len).sum(),
    };
    workers.fold(
        &blocks_of(0..rows.count()),
        cost,
        || (),
        |(), blocks| {
            let mut part = Survey::empty(variables);
            // Long stretches of one column read faster than short ones of many.
            for stretch in blocks.chunks(16) {
                part.inspect(variables, rows, stretch[0].start..stretch[stretch.len() - 1].end)?;
            }
            Ok(part)
        },
        |part| total.merge(part),
    )?;
    Ok(total)
}

impl Survey {
    fn empty(variables: &[Surveyed]) -> Self {
        let unseen = |variable: &Surveyed| match variable {
            Surveyed::Numeric(_) => Vec::new(),
            Surveyed::Categorical(codes) => vec![false; codes.count],
        };
        let present = variables.iter().map(unseen).collect();
        Self { incomplete: Vec::new(), first_missing: None, first_infinite: None, present }
    }

    fn merge(&mut self, later: Self) {
        self.incomplete.extend(later.incomplete);
        self.first_missing = self.first_missing.or(later.first_missing);
        self.first_infinite = self.first_infinite.or(later.first_infinite);
        for (mine, theirs) in self.present.iter_mut().zip(later.present) {
            mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine |= theirs);
        }
    }

    fn inspect(&mut self, variables: &[Surveyed], rows: &Rows, span: Range<usize>) -> Result<()> {
        let rows = rows.part(span.clone());
        let flaw = |i, variable, column| Flaw { position: span.start + i, variable, column };
        let mut states = vec![SOUND; span.len()];
        let mut incomplete = vec![false; span.len()];
        let mut infinite = Vec::new();
        for (v, variable) in variables.iter().enumerate() {
            let columns = match variable {
                Surveyed::Numeric(columns) => columns.as_slice(),
                Surveyed::Categorical(codes) => &[Column::Integer(codes.values)],
            };
            for (c, column) in columns.iter().enumerate() {
                if !find_flaws(column, &rows, &mut states) {
                    continue;
                }
                if let Some(i) = states.iter().position(|&state| state == MISSING) {
                    self.first_missing =
                        [self.first_missing, Some(flaw(i, v, c))].into_iter().flatten().min();
                    incomplete.iter_mut().zip(&states).for_each(|(row, &s)| *row |= s == MISSING);
                }
                if states.contains(&INFINITE) {
                    let at = (0..states.len()).filter(|&i| states[i] == INFINITE);
                    infinite.extend(at.map(|i| flaw(i, v, c)));
                }
            }
        }
        infinite.retain(|flaw| !incomplete[flaw.position - span.start]);
        self.first_infinite = self.first_infinite.or(infinite.into_iter().min());
        if incomplete.contains(&true) {
            let positions = span.clone().filter(|position| incomplete[position - span.start]);
            self.incomplete.extend(positions.map(|position| position as u32));
        }
        for (v, variable) in variables.iter().enumerate() {
            if let Surveyed::Categorical(codes) = variable {
                mark_present(codes, &rows, &incomplete, &mut self.present[v])
                    .ok_or(Error::CorruptCodes { variable: v })?;
            }
        }
        Ok(())
    }
}

const SOUND: u8 = 0;
const MISSING: u8 = 1;
const INFINITE: u8 = 2;

/// Whether the column has a flaw in these rows. If so, `states` holds the state of each.
fn find_flaws(column: &Column, rows: &Rows, states: &mut [u8]) -> bool {
    fn scan<T: Copy>(
        values: &[T],
        rows: &Rows,
        states: &mut [u8],
        state: impl Fn(T) -> u8,
    ) -> bool {
        note_read();
        if let Rows::Span(span) = rows
            && all(&values[span.clone()], |value| state(value) == SOUND)
        {
            return false;
        }
        rows.read(values, states, |_, value| state(value));
        !all(states, |state| state == SOUND)
    }
    let missing_if = |missing| if missing { MISSING } else { SOUND };
    let of_real = |x: f64| match x {
        _ if x.abs() <= f64::MAX => SOUND,
        _ if x.is_nan() => MISSING,
        _ => INFINITE,
    };
    match *column {
        Column::Real(values) => scan(values, rows, states, of_real),
        Column::Sparse(entries) => {
            entries.read(rows, states, |_, value| of_real(value));
            !all(states, |state| state == SOUND)
        }
        Column::Long(values) => scan(values, rows, states, |x| missing_if(x == i64::MIN)),
        Column::Integer(values) | Column::OtherThan(values, _) => {
            scan(values, rows, states, |x| missing_if(x == i32::MIN))
        }
    }
}

/// `None` if a complete row holds a code out of range.
fn mark_present(codes: &Codes, rows: &Rows, skipped: &[bool], present: &mut [bool]) -> Option<()> {
    let mut positions = [0; BLOCK_ROWS];
    for block in blocks_of(0..rows.count()) {
        rows.part(block.clone()).read(codes.values, &mut positions, |_, code| codes.position(code));
        for (&position, &skipped) in positions.iter().zip(&skipped[block]) {
            if !skipped {
                *present.get_mut(position as usize)? = true;
            }
        }
    }
    Some(())
}

/// A checksum of values and their order, to notice a column that was changed in place.
#[pulp::with_simd(fingerprint = crate::kernels::instructions())]
#[inline(always)]
pub fn fingerprint_with<S: Simd>(_simd: S, words: &[u32]) -> u32 {
    const STRETCH: usize = 1 << 16;
    let mut sum = 0u32;
    for (k, stretch) in words.chunks(STRETCH).enumerate() {
        note_read();
        for (i, &word) in (k * STRETCH..).zip(stretch) {
            let spread = (word ^ (i as u32).wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
            sum = sum.wrapping_add((spread ^ (spread >> 15)).wrapping_mul(0xc2b2_ae35));
        }
    }
    sum
}
