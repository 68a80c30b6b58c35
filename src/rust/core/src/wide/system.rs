//! The information of a wide design, kept as a weight for each pattern, and its product with vectors.

use std::ops::Range;

use pulp::Simd;

use super::layout::Layout;
use super::patterns::{Cells, Patterns, Storage};
use crate::design::Margins;
use crate::kernels::math::mul_add;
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
    /// The same, once the levels are eliminated.
    pub reduced_corner: Matrix,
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

/// The product with a vector whose levels were chosen to meet their equations.
pub struct Product<const N: usize> {
    pub places: Vec<Lanes<N>>,
    /// Those levels.
    pub levels: Vec<Lanes<N>>,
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
            reduced_corner: margins.corner(),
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
        let (mut is_convex, mut reduced_corner) = (true, system.corner.clone());
        workers.fold(
            &system.run_blocks(),
            system.cost(2 + layout.dense / 4, 2 * layout.cells + layout.dense.pow(2)),
            || vec![0.0; layout.cells],
            |shared, blocks| {
                let mut part = (Vec::new(), vec![[0.0; 2]; layout.cells], true);
                let mut explained = Matrix::zeros(layout.dense, layout.dense);
                for run in blocks.iter().flat_map(Range::clone) {
                    let total = system.add_squares(run, shared, &mut part.1);
                    if run < layout.levels.len() {
                        let floored = floor(layout.levels.start + run, total);
                        system.take_out_level(run, inverse(floored), shared, &mut part.1);
                        system.add_margin_square(run, inverse(floored), &mut explained);
                        part.0.push(floored);
                        part.2 &= total >= -1e-9 * floored;
                    }
                }
                Ok((part, explained))
            },
            |(part, explained)| {
                reduced_corner -= explained;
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
        (system.is_convex, system.reduced_corner) = (is_convex, reduced_corner);
        Ok(system)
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

    /// Adds what a level explains of the dense columns' cross-products to `out`.
    fn add_margin_square(&self, run: usize, inverse: f64, out: &mut Matrix) {
        let margin = self.margins.of_slot(self.layout.levels.start + run);
        let mut out = out.as_mut_slice().iter_mut();
        for by in margin {
            margin.iter().zip(&mut out).for_each(|(value, out)| *out += by * inverse * value);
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

    /// The product with `x` over places, and with those levels for which their part of the product
    /// is `targets`, or zero.
    pub fn multiply<const N: usize>(
        &self,
        x: &[Lanes<N>],
        targets: Option<&[Lanes<N>]>,
        workers: &Workers,
    ) -> Result<Product<N>> {
        let layout = self.layout;
        let zeros = || vec![[0.0; N]; layout.places()];
        let mut total =
            Product { places: zeros(), levels: Vec::with_capacity(layout.levels.len()) };
        workers.fold(
            &self.run_blocks(),
            self.cost(1 + N / 4, N * layout.places()),
            || (),
            |(), blocks| {
                let runs = blocks[0].start..blocks[blocks.len() - 1].end;
                let mut part = Product { places: zeros(), levels: Vec::with_capacity(runs.len()) };
                sweep(self, runs, x, targets, &mut part);
                Ok(part)
            },
            |part| {
                add_scaled(1.0, part.places.as_flattened(), total.places.as_flattened_mut());
                total.levels.extend(part.levels);
            },
        )?;
        add_margins(self, x, &mut total.places);
        Ok(total)
    }

    /// `step' H step`, for a step over slots.
    pub fn square(&self, step: &[f64], workers: &Workers) -> Result<f64> {
        let x = self.layout.in_places(step);
        let product = self.multiply::<1>(x.as_chunks().0, None, workers)?;
        let reduced = x.iter().zip(&product.places).map(|(x, [image])| x * image);
        let levels = self.layout.levels.clone().zip(&product.levels);
        let apart = levels.map(|(slot, [best])| self.diagonal[slot] * (step[slot] - best).powi(2));
        Ok(reduced.chain(apart).sum())
    }
}

/// Two tasks are better than one, even where merging them takes a good part of the time.
pub fn merged_values(values: usize, work: usize) -> usize {
    if 8 * values < work { values.min(work / 100) } else { values }
}

pub fn inverse(value: f64) -> f64 {
    if value > 1e-290 { 1.0 / value } else { 0.0 }
}

#[inline(always)]
fn add_lanes<S: Simd, const N: usize>(factor: f64, values: Lanes<N>, out: &mut Lanes<N>) {
    for k in 0..N {
        out[k] = mul_add::<S>(factor, values[k], out[k]);
    }
}

#[pulp::with_simd(sweep = crate::kernels::instructions())]
#[inline(always)]
fn sweep_with<S: Simd, const N: usize>(
    _simd: S,
    system: &System<'_>,
    runs: Range<usize>,
    x: &[Lanes<N>],
    targets: Option<&[Lanes<N>]>,
    out: &mut Product<N>,
) {
    match &system.patterns.cells {
        Cells::Indicators { width: 1, places } => {
            sweep_stored::<S, N>(system, places.as_chunks::<1>().0, runs, x, targets, out)
        }
        Cells::Indicators { width: 2, places } => {
            sweep_stored::<S, N>(system, places.as_chunks::<2>().0, runs, x, targets, out)
        }
        Cells::Indicators { width, places } => {
            sweep_stored::<S, N>(system, (*width, places.as_slice()), runs, x, targets, out)
        }
        Cells::Valued(table) => sweep_stored::<S, N>(system, table.as_ref(), runs, x, targets, out),
    }
}

#[inline(always)]
fn sweep_stored<S: Simd, const N: usize>(
    system: &System,
    patterns: impl Storage,
    runs: Range<usize>,
    x: &[Lanes<N>],
    targets: Option<&[Lanes<N>]>,
    out: &mut Product<N>,
) {
    let layout = system.layout;
    let (cell_out, dense_out) = out.places.split_at_mut(layout.cells);
    let dense_x = &x[layout.cells..];
    for run in runs {
        let mut level = [0.0; N];
        if let Some(&inverse) = system.level_inverses.get(run) {
            let margin = system.margins.of_slot(layout.levels.start + run);
            let mut rest = targets.map_or([0.0; N], |targets| targets[run]);
            for (&by, &x) in margin.iter().zip(dense_x) {
                add_lanes::<S, N>(-by, x, &mut rest);
            }
            for (pattern, weight) in system.weighted(run) {
                add_lanes::<S, N>(
                    -weight,
                    pattern_dot::<S, N>(patterns, pattern, x, [0.0; N]),
                    &mut rest,
                );
            }
            add_lanes::<S, N>(inverse, rest, &mut level);
            for (&by, out) in margin.iter().zip(dense_out.iter_mut()) {
                add_lanes::<S, N>(by, level, out);
            }
            out.levels.push(level);
        }
        for (pattern, weight) in system.weighted(run) {
            // A row that is not in use may hold anything.
            if weight != 0.0 {
                let predictor = pattern_dot::<S, N>(patterns, pattern, x, level);
                patterns.visit(
                    pattern,
                    #[inline(always)]
                    |place, value| {
                        add_lanes::<S, N>(weight * value, predictor, &mut cell_out[place])
                    },
                );
            }
        }
    }
}

#[inline(always)]
fn pattern_dot<S: Simd, const N: usize>(
    patterns: impl Storage,
    pattern: usize,
    x: &[Lanes<N>],
    mut sum: Lanes<N>,
) -> Lanes<N> {
    patterns.visit(
        pattern,
        #[inline(always)]
        |place, value| add_lanes::<S, N>(value, x[place], &mut sum),
    );
    sum
}

/// Adds the parts of the product that involve no level and no pattern.
#[pulp::with_simd(add_margins = crate::kernels::instructions())]
#[inline(always)]
fn add_margins_with<S: Simd, const N: usize>(
    _simd: S,
    system: &System<'_>,
    x: &[Lanes<N>],
    out: &mut [Lanes<N>],
) {
    let layout = system.layout;
    let ((cell_x, dense_x), (cell_out, dense_out)) =
        (x.split_at(layout.cells), out.split_at_mut(layout.cells));
    for (place, (&x, out)) in cell_x.iter().zip(cell_out.iter_mut()).enumerate() {
        let margin = system.margins.of_slot(layout.slot(place));
        for ((&by, &dense_x), dense_out) in margin.iter().zip(dense_x).zip(dense_out.iter_mut()) {
            add_lanes::<S, N>(by, dense_x, out);
            add_lanes::<S, N>(by, x, dense_out);
        }
    }
    for (column, out) in system.corner.column_iter().zip(dense_out) {
        for (&by, &x) in column.iter().zip(dense_x) {
            add_lanes::<S, N>(by, x, out);
        }
    }
    for &(place, ridge) in &system.ridge {
        add_lanes::<S, N>(ridge, cell_x[place], &mut cell_out[place]);
    }
}
