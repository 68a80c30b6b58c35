//! Who is at risk at each time of an event.
//!
//! Event times are numbered stratum by stratum, from the latest to the earliest. A row joins the
//! risk set at some number and stays to the end of its stratum, unless it leaves at its start time.
//! Sums over risk sets are therefore running sums, and no row has to move.

use crate::data::Column;
use crate::objective::Objective;

/// Times this close, against the mean time, differ by rounding alone and count as tied.
const NEAR_TIE: f64 = 1.5e-8;

/// Columns of the table. The objective's response is 1 for an event.
#[derive(Clone, Copy)]
pub struct Spells<'a> {
    pub start: Option<Column<'a>>,
    pub stop: Column<'a>,
    /// Whole numbers from 1.
    pub strata: Option<Column<'a>>,
    /// Efron's treatment of ties, or else Breslow's.
    pub efron: bool,
}

#[derive(Clone, Copy)]
pub struct EventTime {
    pub time: f64,
    pub stratum: u32,
    pub events: u32,
    /// Of its events together.
    pub weight: f64,
}

pub struct RiskSets {
    pub times: Vec<EventTime>,
    /// For each row, twice the number of the time at which it joins, plus 1 for an event. The
    /// number after the last stands for never.
    pub cells: Vec<u32>,
    /// For each row, twice the number of the time at which it has left. Empty if no row leaves.
    pub leaving: Vec<u32>,
    /// For each time, whether none of the rows of the one before it are still at risk.
    fresh: Vec<bool>,
}

/// A row's stop, or its start if `position` is past the rows.
struct Mark {
    time: f64,
    position: u32,
    stratum: u32,
}

impl RiskSets {
    pub fn new(spells: &Spells, rows: &Objective) -> Self {
        let count = rows.rows();
        let read = |column: Column| {
            let mut values = vec![0.0; count];
            column.read(rows.design.rows(), &mut values, |_, value| value);
            values
        };
        let mut events = read(rows.response.values);
        if let Some(weights) = rows.response.weights {
            weights.read(rows.design.rows(), &mut events, |event, weight| event * weight);
        }
        let times = [Some(spells.stop), spells.start].into_iter().flatten().flat_map(read);
        let marks = in_order(times, spells.strata.map(read).as_deref());

        let mut times = Vec::new();
        let mut cells = vec![u32::MAX; marks.len()];
        for stratum in marks.chunk_by(|a, b| a.stratum == b.stratum) {
            let (mut placed, mut seen) = (0, 0);
            for tied in stratum.chunk_by(|a, b| a.time == b.time) {
                seen += tied.len();
                let weight_of =
                    |mark: &Mark| events.get(mark.position as usize).copied().unwrap_or(0.0);
                let Mark { time, stratum: number, .. } = tied[0];
                let mut here = EventTime { time, stratum: number, events: 0, weight: 0.0 };
                for mark in tied {
                    here.events += u32::from(weight_of(mark) > 0.0);
                    here.weight += weight_of(mark);
                }
                if here.events > 0 {
                    for mark in &stratum[placed..seen] {
                        let event = u32::from(weight_of(mark) > 0.0);
                        cells[mark.position as usize] = 2 * times.len() as u32 + event;
                    }
                    placed = seen;
                    times.push(here);
                }
            }
        }
        let never = 2 * times.len() as u32;
        cells.iter_mut().for_each(|cell| *cell = (*cell).min(never));
        let mut leaving = cells.split_off(count);
        for (cell, left) in cells.iter_mut().zip(&mut leaving) {
            if *cell == *left {
                (*cell, *left) = (never, never);
            } else if *cell == *left + 1 {
                // A spell so short that it ties with its own start is still at risk at its event.
                let next = *left as usize / 2 + 1;
                let goes_on = times.get(next).is_some_and(|t| t.stratum == times[next - 1].stratum);
                *left = if goes_on { *left + 2 } else { never };
            }
        }
        let fresh = fresh_starts(&times, &cells, &leaving);
        for left in leaving.iter_mut().filter(|left| fresh.get(**left as usize / 2) == Some(&true))
        {
            *left = never;
        }
        Self { times, cells, leaving, fresh }
    }

    /// Whether running sums begin again at this time.
    pub fn starts_afresh(&self, number: usize) -> bool {
        self.fresh[number]
    }
}

/// A stratum starts afresh, and so does a time at which all rows have left, as where every subject's
/// time is cut at the same points. Those rows then need not be subtracted, which would cost digits.
fn fresh_starts(times: &[EventTime], cells: &[u32], leaving: &[u32]) -> Vec<bool> {
    let mut changes = vec![[0_i64; 2]; if leaving.is_empty() { 0 } else { times.len() + 1 }];
    for (&cell, &left) in cells.iter().zip(leaving) {
        changes[cell as usize / 2][0] += 1;
        changes[left as usize / 2][1] += 1;
    }
    let mut staying = 0;
    let starts = (0..times.len()).map(|number| {
        let [joined, left] = changes.get(number).copied().unwrap_or([1, 0]);
        let opens = number == 0 || times[number].stratum != times[number - 1].stratum;
        staying = if opens { 0 } else { staying - left };
        let fresh = staying == 0;
        staying += joined;
        fresh
    });
    starts.collect()
}

/// By stratum, then from the latest time to the earliest, with near ties made exact.
fn in_order(times: impl Iterator<Item = f64>, strata: Option<&[f64]>) -> Vec<Mark> {
    let stratum = |position: u32| strata.map_or(1, |s| s[position as usize % s.len()] as u32);
    let mark = |(position, time)| Mark { time, position, stratum: stratum(position) };
    let mut marks: Vec<Mark> = (0..).zip(times).map(mark).collect();
    marks.sort_unstable_by_key(|mark| std::cmp::Reverse(sort_key(mark.time)));
    let distinct = marks.chunk_by(|a, b| a.time == b.time);
    let (size, count) =
        distinct.fold((0.0, 0.0), |(size, count), tied| (size + tied[0].time.abs(), count + 1.0));
    let mut earlier = (f64::NAN, f64::NAN);
    for mark in marks.iter_mut().rev() {
        let time = mark.time;
        if time - earlier.0 <= NEAR_TIE * size / count {
            mark.time = earlier.1;
        }
        earlier = (time, mark.time);
    }
    if strata.is_some() {
        marks.sort_by_key(|mark| mark.stratum);
    }
    marks
}

/// Integers compare faster than floats.
fn sort_key(time: f64) -> u64 {
    let bits = time.to_bits();
    bits ^ (((bits as i64) >> 63) as u64 | 1 << 63)
}
