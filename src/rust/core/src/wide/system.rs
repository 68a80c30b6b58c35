//! The information of a wide design, kept as a weight for each pattern, and its product with vectors.

use std::ops::Range;

use super::layout::Layout;
use super::patterns::Patterns;
use super::sweep::{Sweep, add_margins, sweep};
use crate::design::Margins;
use crate::kernels::vector::add_scaled;
use crate::parallel::{Cost, blocks_of};
use crate::{Matrix, Result, Workers};

/// One element of `N` vectors that are worked on together.
pub type Lanes<const N: usize> = [f64; N];

/// An observed curvature below this share of the expected one is too flat to divide by.
const FLAT: f64 = 0.02;

pub struct System<'s> {
    pub layout: &'s Layout,
    pub patterns: &'s Patterns,
    pub weights: Vec<f64>,
    pub margins: Margins,
    pub corner: Matrix,
    /// For each place, a column of its products with the dense ones, once the levels are eliminated.
    pub reduced: Matrix,
    /// Over slots.
    pub diagonal: Vec<f64>,
    /// 0 for a level with no weight.
    pub level_inverses: Vec<f64>,
    /// The diagonal of the other cells, once the levels are eliminated.
    pub reduced_diagonal: Vec<f64>,
    /// What was added to the diagonal of some other cells.
    pub ridge: Vec<(usize, f64)>,
    /// Whether no level has a negative curvature.
    pub is_convex: bool,
}

/// The right side of the equations, once the levels are eliminated.
#[derive(Clone)]
pub struct Targets<const N: usize> {
    pub places: Vec<Lanes<N>>,
    /// The square of the levels' own solution, in the norm of the information.
    pub energy: Lanes<N>,
}

impl<'s> System<'s> {
    /// Where this is an observed information, flat cells take their curvature from the `expected`.
    pub fn new(
        layout: &'s Layout,
        patterns: &'s Patterns,
        (weights, margins): (Vec<f64>, Margins),
        expected: Option<&Self>,
        workers: &Workers,
    ) -> Result<Self> {
        let mut system = Self {
            layout,
            patterns,
            weights,
            corner: margins.corner(),
            reduced: Matrix::zeros(layout.dense, layout.places()),
            margins,
            diagonal: Vec::new(),
            level_inverses: Vec::new(),
            reduced_diagonal: Vec::new(),
            ridge: Vec::new(),
            is_convex: true,
        };
        let floor = |slot: usize, value: f64| match expected {
            Some(expected) if value < FLAT * expected.diagonal[slot] => expected.diagonal[slot],
            _ => value,
        };
        let mut levels = Vec::with_capacity(layout.levels.len());
        let mut cells = vec![[0.0; 2]; layout.cells];
        let mut is_convex = true;
        workers.fold(
            &system.run_blocks(),
            system.cost(2, 2 * layout.cells),
            || vec![0.0; layout.cells],
            |shared, blocks| {
                let mut part = (Vec::new(), vec![[0.0; 2]; layout.cells], true);
                for run in blocks.iter().flat_map(Range::clone) {
                    let total = system.add_squares(run, shared, &mut part.1);
                    if run < layout.levels.len() {
                        let floored = floor(layout.levels.start + run, total);
                        system.take_out_level(run, inverse(floored), shared, &mut part.1);
                        part.0.push(floored);
                        part.2 &= total >= -1e-9 * floored;
                    }
                }
                Ok(part)
            },
            |part| {
                levels.extend(part.0);
                add_scaled(1.0, part.1.as_flattened(), cells.as_flattened_mut());
                is_convex &= part.2;
            },
        )?;
        for (place, [whole, explained]) in cells.iter_mut().enumerate() {
            let floored = floor(layout.slot(place), *whole);
            if floored != *whole {
                system.ridge.push((place, floored - *whole));
            }
            *whole = floored;
            system.reduced_diagonal.push((floored - *explained).max(1e-12 * floored));
        }
        let corner = system.corner.diagonal();
        let places: Vec<_> =
            cells.iter().map(|cell| cell[0]).chain(corner.iter().copied()).collect();
        system.diagonal = layout.in_slots(&places, &levels);
        system.level_inverses = levels.into_iter().map(inverse).collect();
        system.is_convex = is_convex;
        system.reduce_margins(workers)?;
        Ok(system)
    }

    fn reduce_margins(&mut self, workers: &Workers) -> Result<()> {
        let Layout { cells, dense, .. } = *self.layout;
        for cell in 0..cells {
            self.reduced
                .column_mut(cell)
                .copy_from_slice(self.margins.of_slot(self.layout.slot(cell)));
        }
        self.reduced.columns_mut(cells, dense).copy_from(&self.corner);
        for first in (0..dense).step_by(4).filter(|_| !self.layout.levels.is_empty()) {
            let margins = |slot| self.margins.four_of_slot(slot, first);
            let explained = self.sum_over_runs(Sweep::Spread(&margins), workers)?;
            for (column, four) in self.reduced.as_mut_slice().chunks_mut(dense).zip(explained) {
                column[first..].iter_mut().zip(four).for_each(|(left, part)| *left -= part);
            }
        }
        self.reduced.columns_mut(cells, dense).fill_lower_triangle_with_upper_triangle();
        Ok(())
    }

    /// The information of the dense columns, once the levels are eliminated.
    pub fn reduced_corner(&self) -> Matrix {
        self.reduced.columns(self.layout.cells, self.layout.dense).into()
    }

    /// Adds a run's weighted squares to `cells` and its sums to `shared`, and returns its weight.
    fn add_squares(&self, run: usize, shared: &mut [f64], cells: &mut [[f64; 2]]) -> f64 {
        let mut total = 0.0;
        for (pattern, weight) in self.weighted(run).filter(|pair| pair.1 != 0.0) {
            total += weight;
            self.patterns.for_each(pattern, |place, value| {
                shared[place] += weight * value;
                cells[place][0] += weight * value * value;
            });
        }
        total
    }

    /// Adds what a level explains of each cell's squares to `cells`, and clears `shared`.
    fn take_out_level(&self, run: usize, inverse: f64, shared: &mut [f64], cells: &mut [[f64; 2]]) {
        for pattern in self.patterns.run(run) {
            self.patterns.for_each(pattern, |place, _| {
                cells[place][1] += std::mem::take(&mut shared[place]).powi(2) * inverse;
            });
        }
    }

    #[inline(always)]
    pub fn weighted(&self, run: usize) -> impl Iterator<Item = (usize, f64)> {
        let patterns = self.patterns.run(run);
        patterns.clone().zip(self.weights[patterns].iter().copied())
    }

    fn run_blocks(&self) -> Vec<Range<usize>> {
        let runs = self.patterns.runs();
        if runs > 1 << 14 {
            blocks_of(0..runs)
        } else {
            (0..runs).map(|run| run..run + 1).collect()
        }
    }

    /// Rough cycles for a product with one vector.
    pub fn work(&self) -> usize {
        let (layout, patterns) = (self.layout, self.patterns);
        4 * patterns.entries() + 2 * patterns.count() + layout.slots() * (8 + layout.dense)
    }

    fn cost(&self, sweeps: usize, merged: usize) -> Cost {
        let per_row = (sweeps * self.work()).div_ceil(self.patterns.runs().max(1));
        Cost { per_row, merged: merged_values(merged, sweeps * self.work()) }
    }

    /// The product with `x` over places, and with those levels for which their part of it is zero.
    pub fn multiply<const N: usize>(
        &self,
        x: &[Lanes<N>],
        workers: &Workers,
    ) -> Result<Vec<Lanes<N>>> {
        let mut product = match self.layout.cells {
            0 => vec![[0.0; N]; x.len()],
            cells => self.sum_over_runs(Sweep::Multiply(&x[..cells]), workers)?,
        };
        add_margins(self, x, &mut product);
        Ok(product)
    }

    /// What is left of `targets` over slots, once the levels have met theirs.
    pub fn reduce<const N: usize>(
        &self,
        targets: &[Lanes<N>],
        workers: &Workers,
    ) -> Result<Targets<N>> {
        let (mut places, mut energy) = (self.layout.in_places(targets), [0.0; N]);
        for (target, inverse) in
            targets[self.layout.levels.clone()].iter().zip(&self.level_inverses)
        {
            energy = std::array::from_fn(|k| energy[k] + target[k] * inverse * target[k]);
        }
        if energy != [0.0; N] {
            let met = self.sum_over_runs(Sweep::Spread(&|slot| targets[slot]), workers)?;
            add_scaled(-1.0, met.as_flattened(), places.as_flattened_mut());
        }
        Ok(Targets { places, energy })
    }

    /// `x` over places, and the levels with which it meets their `targets`. Those and the result
    /// are over slots.
    pub fn restore<const N: usize>(
        &self,
        x: &[Lanes<N>],
        targets: &[Lanes<N>],
        workers: &Workers,
    ) -> Result<Vec<Lanes<N>>> {
        let layout = self.layout;
        let (before, after) = x.split_at(layout.levels.start);
        let mut slots = Vec::with_capacity(layout.slots());
        slots.extend(before);
        if !layout.levels.is_empty() {
            let task = Sweep::Restore(x, &targets[layout.levels.clone()]);
            self.sweep_all(task, 0, |levels| slots.extend(levels), workers)?;
        }
        slots.extend(after);
        Ok(slots)
    }

    fn sum_over_runs<const N: usize>(
        &self,
        task: Sweep<N>,
        workers: &Workers,
    ) -> Result<Vec<Lanes<N>>> {
        let mut total = vec![[0.0; N]; self.layout.places()];
        let add =
            |part: Vec<Lanes<N>>| add_scaled(1.0, part.as_flattened(), total.as_flattened_mut());
        self.sweep_all(task, self.layout.places(), add, workers)?;
        Ok(total)
    }

    /// Each part begins as this many `zeros`.
    fn sweep_all<const N: usize>(
        &self,
        task: Sweep<N>,
        zeros: usize,
        merge: impl FnMut(Vec<Lanes<N>>) + Send,
        workers: &Workers,
    ) -> Result<()> {
        let part = |(): &mut (), blocks: &[Range<usize>]| {
            let mut part = vec![[0.0; N]; zeros];
            sweep(self, blocks[0].start..blocks[blocks.len() - 1].end, task, &mut part);
            Ok(part)
        };
        workers.fold(&self.run_blocks(), self.cost(1 + N / 4, N * zeros), || (), part, merge)
    }

    /// `step' H step`, for a step over slots.
    pub fn square(&self, step: &[f64], workers: &Workers) -> Result<f64> {
        let x = self.layout.in_places(step.as_chunks::<1>().0);
        let product = self.multiply(&x, workers)?;
        let best = self.restore(&x, &vec![[0.0]; step.len()], workers)?;
        let reduced = x.iter().zip(product).map(|([x], [image])| x * image);
        let apart = |slot: usize| self.diagonal[slot] * (step[slot] - best[slot][0]).powi(2);
        Ok(reduced.chain(self.layout.levels.clone().map(apart)).sum())
    }
}

/// Two tasks are better than one, even where merging them takes a good part of the time.
pub fn merged_values(values: usize, work: usize) -> usize {
    if 8 * values < work { values.min(work / 100) } else { values }
}

pub fn inverse(value: f64) -> f64 {
    if value > 1e-290 { 1.0 / value } else { 0.0 }
}
