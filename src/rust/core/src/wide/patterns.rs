//! The rows' other cells, sorted by level. Rows that agree in all cells share one *pattern*.

use std::f64::consts::GOLDEN_RATIO;
use std::ops::Range;
use std::sync::Arc;

use super::layout::Layout;
use crate::data::SparseRows;
use crate::design::{Block, Design};
use crate::parallel::blocks_of;
use crate::{Result, Workers};

/// Patterns are recognised through a table of this many recent ones. One that is missed only
/// costs time.
const RECENT_BITS: u32 = 13;
const SAMPLED: usize = 200;
/// Where there are no levels, this many patterns make a run.
const RUN_PATTERNS: usize = 64;

pub enum Cells {
    /// `width` places for each pattern, all of value one.
    Indicators {
        width: usize,
        places: Vec<u32>,
    },
    Valued(Arc<SparseRows>),
}

pub struct Patterns {
    pub cells: Cells,
    /// Where each run of patterns starts, and where the last one ends. A run is a level's.
    starts: Vec<u32>,
    /// The pattern of each of the design's rows.
    pub of_row: Vec<u32>,
}

impl Patterns {
    pub fn new(design: &Design, layout: &Layout, workers: &Workers) -> Result<Self> {
        let rows = design.rows();
        if let Some(table) = design.sparse_table() {
            let of_row = (0..rows.count()).map(|position| rows.index(position) as u32).collect();
            return Ok(Self {
                starts: even_runs(table.count()),
                cells: Cells::Valued(table),
                of_row,
            });
        }
        let width = layout.other_groups.len();
        let mut of_row = Vec::with_capacity(rows.count());
        let mut starts = vec![0; layout.levels.len().max(1) + 1];
        for_each_block(design, workers, |block, positions| match layout.level_group {
            Some(g) => of_row.extend_from_slice(block.cells(g)),
            None => of_row.resize(positions.end, 0),
        })?;
        if width == 0 && layout.level_group.is_some() {
            let cells = Cells::Indicators { width, places: Vec::new() };
            return Ok(Self { cells, starts: (0..starts.len() as u32).collect(), of_row });
        }
        sort_by_counting(&mut of_row, &mut starts);

        let valued = layout.other_groups.iter().any(|(_, group)| group.has_multiplier);
        let mut places = vec![0; rows.count() * width];
        let mut values = vec![1.0; if valued { places.len() } else { 0 }];
        for_each_block(design, workers, |block, positions| {
            for (k, (g, group)) in layout.other_groups.iter().enumerate() {
                let first = layout.place(group.slots.start) as u32;
                let targets = of_row[positions.clone()].iter().map(|&at| at as usize * width + k);
                targets
                    .clone()
                    .zip(block.cells(*g))
                    .for_each(|(at, cell)| places[at] = first + cell);
                let multiplier = block.multiplier(*g).unwrap_or_default();
                targets.zip(multiplier).for_each(|(at, &value)| values[at] = value);
            }
        })?;
        let cells = if valued {
            Cells::Valued(Arc::new(SparseRows::of_width(width, places, values)))
        } else {
            if repeats_often(&places, width, &starts) {
                let merged = merge_equal(&mut places, width, &mut starts);
                of_row.iter_mut().for_each(|pattern| *pattern = merged[*pattern as usize]);
            }
            Cells::Indicators { width, places }
        };
        if layout.level_group.is_none() {
            starts = even_runs(starts[1] as usize);
        }
        Ok(Self { cells, starts, of_row })
    }

    pub fn count(&self) -> usize {
        self.starts[self.runs()] as usize
    }

    pub fn runs(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn run(&self, run: usize) -> Range<usize> {
        self.starts[run] as usize..self.starts[run + 1] as usize
    }

    pub fn entries(&self) -> usize {
        match &self.cells {
            Cells::Indicators { places, .. } => places.len(),
            Cells::Valued(table) => table.entries(),
        }
    }

    /// Calls `visit(place, value)` for each of a pattern's cells.
    #[inline(always)]
    pub fn for_each(&self, pattern: usize, visit: impl FnMut(usize, f64)) {
        match &self.cells {
            Cells::Indicators { width: 1, places } => {
                places.as_chunks::<1>().0.visit(pattern, visit)
            }
            Cells::Indicators { width, places } => {
                (*width, places.as_slice()).visit(pattern, visit)
            }
            Cells::Valued(table) => table.as_ref().visit(pattern, visit),
        }
    }
}

/// One way to store the cells, so that a hot loop can be compiled for each.
pub trait Storage: Copy {
    fn visit(self, pattern: usize, visit: impl FnMut(usize, f64));
}

impl<const WIDTH: usize> Storage for &[[u32; WIDTH]] {
    #[inline(always)]
    fn visit(self, pattern: usize, mut visit: impl FnMut(usize, f64)) {
        for place in self[pattern] {
            visit(place as usize, 1.0);
        }
    }
}

impl Storage for (usize, &[u32]) {
    #[inline(always)]
    fn visit(self, pattern: usize, mut visit: impl FnMut(usize, f64)) {
        for &place in &self.1[pattern * self.0..][..self.0] {
            visit(place as usize, 1.0);
        }
    }
}

impl Storage for &SparseRows {
    #[inline(always)]
    fn visit(self, pattern: usize, mut visit: impl FnMut(usize, f64)) {
        let (places, values) = self.row(pattern);
        for (&place, &value) in places.iter().zip(values) {
            visit(place as usize, value);
        }
    }
}

fn for_each_block(
    design: &Design,
    workers: &Workers,
    mut visit: impl FnMut(&Block, Range<usize>),
) -> Result<()> {
    let mut block = Block::new(design);
    for positions in blocks_of(0..design.rows().count()) {
        workers.poll()?;
        block.load_cells(positions.clone());
        visit(&block, positions);
    }
    Ok(())
}

fn even_runs(patterns: usize) -> Vec<u32> {
    (0..patterns as u32).step_by(RUN_PATTERNS).chain([patterns as u32]).collect()
}

/// Replaces each key by its position in a stable sort, and fills in where each key starts.
fn sort_by_counting(keys: &mut [u32], starts: &mut [u32]) {
    for key in keys.iter_mut() {
        starts[*key as usize + 1] += 1;
    }
    for k in 1..starts.len() {
        starts[k] += starts[k - 1];
    }
    let mut next = starts.to_vec();
    for key in keys {
        let position = &mut next[*key as usize];
        *key = *position;
        *position += 1;
    }
}

/// Whether merging would repay its time, by a sample of patterns that follows no period.
fn repeats_often(places: &[u32], width: usize, starts: &[u32]) -> bool {
    let cells = |pattern: usize| &places[pattern * width..][..width];
    let count = starts[starts.len() - 1] as usize;
    let repeats = |&pattern: &usize| {
        let first = starts[starts.partition_point(|&start| start as usize <= pattern) - 1];
        let mut recent = (first as usize..pattern).rev().take(1 << RECENT_BITS);
        recent.any(|earlier| cells(earlier) == cells(pattern))
    };
    let sample = (0..SAMPLED.min(count))
        .map(|k| ((k as f64 * GOLDEN_RATIO).fract() * count as f64) as usize);
    sample.filter(repeats).nth(SAMPLED / 20).is_some()
}

/// Keeps one of the equal patterns of each run, and returns the new number of each old pattern.
fn merge_equal(places: &mut Vec<u32>, width: usize, starts: &mut [u32]) -> Vec<u32> {
    // A known width turns the comparisons and copies into single instructions.
    let merged = match width {
        1 => merge_of_width(places, 1, starts),
        2 => merge_of_width(places, 2, starts),
        _ => merge_of_width(places, width, starts),
    };
    places.truncate(starts[starts.len() - 1] as usize * width);
    merged
}

#[inline(always)]
fn merge_of_width(places: &mut [u32], width: usize, starts: &mut [u32]) -> Vec<u32> {
    let mut merged = vec![0; starts[starts.len() - 1] as usize];
    let mut recent = vec![0_u32; 1 << RECENT_BITS];
    let (mut begin, mut kept) = (0, 0);
    for end in &mut starts[1..] {
        let first_kept = kept;
        for (old, new) in (begin..).zip(&mut merged[begin..*end as usize]) {
            places.copy_within(old * width..(old + 1) * width, kept * width);
            let cells = |pattern: usize| &places[pattern * width..][..width];
            let mix = |hash: u32, &place: &u32| (hash ^ place).wrapping_mul(0x9e37_79b9);
            let seen =
                &mut recent[(cells(kept).iter().fold(0, mix) >> (32 - RECENT_BITS)) as usize];
            let earlier = *seen as usize;
            let repeats =
                (earlier >= first_kept) & (earlier < kept) & (cells(earlier) == cells(kept));
            *seen = if repeats { earlier } else { kept } as u32;
            *new = *seen;
            kept += usize::from(!repeats);
        }
        (begin, *end) = (*end as usize, kept as u32);
    }
    merged
}
