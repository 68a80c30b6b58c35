//! The inner loops of a wide system's products.

use std::ops::Range;

use pulp::Simd;

use super::layout::Layout;
use super::patterns::{Cells, Storage};
use super::system::{Lanes, System};
use crate::kernels::math::mul_add;

/// What a sweep over the runs is for.
#[derive(Clone, Copy)]
pub enum Sweep<'v, const N: usize> {
    /// The cells' product with a vector over cells.
    Multiply(&'v [Lanes<N>]),
    /// The product with the levels that meet their targets on their own, given by slot.
    Spread(&'v (dyn Fn(usize) -> Lanes<N> + Sync)),
    /// The levels that go with a vector over places, and with their targets.
    Restore(&'v [Lanes<N>], &'v [Lanes<N>]),
}

#[inline(always)]
fn add_lanes<S: Simd, const N: usize>(factor: f64, values: Lanes<N>, out: &mut Lanes<N>) {
    for k in 0..N {
        out[k] = mul_add::<S>(factor, values[k], out[k]);
    }
}

#[pulp::with_simd(sweep = crate::kernels::instructions())]
#[inline(always)]
pub fn sweep_with<S: Simd, const N: usize>(
    _simd: S,
    system: &System<'_>,
    runs: Range<usize>,
    task: Sweep<'_, N>,
    out: &mut Vec<Lanes<N>>,
) {
    match &system.patterns.cells {
        Cells::Indicators { width: 1, places } => {
            sweep_stored::<S, N>(system, places.as_chunks::<1>().0, runs, task, out)
        }
        Cells::Indicators { width: 2, places } => {
            sweep_stored::<S, N>(system, places.as_chunks::<2>().0, runs, task, out)
        }
        Cells::Indicators { width: 3, places } => {
            sweep_stored::<S, N>(system, places.as_chunks::<3>().0, runs, task, out)
        }
        Cells::Indicators { width, places } => {
            sweep_stored::<S, N>(system, (*width, places.as_slice()), runs, task, out)
        }
        Cells::Valued(table) => sweep_stored::<S, N>(system, table.as_ref(), runs, task, out),
    }
}

#[inline(always)]
fn sweep_stored<S: Simd, const N: usize>(
    system: &System,
    patterns: impl Storage,
    runs: Range<usize>,
    task: Sweep<N>,
    out: &mut Vec<Lanes<N>>,
) {
    let Layout { levels, cells, .. } = system.layout;
    match task {
        Sweep::Multiply(x) => {
            let out = &mut out[..x.len()];
            for run in runs {
                let level = best_level::<S, N>(system, patterns, run, x, [0.0; N]);
                add_run::<S, N>(system, patterns, run, (level, Some(x)), out);
            }
        }
        Sweep::Spread(targets) => {
            for run in runs {
                let mut level = [0.0; N];
                add_lanes::<S, N>(
                    system.level_inverses[run],
                    targets(levels.start + run),
                    &mut level,
                );
                if level != [0.0; N] {
                    add_run::<S, N>(system, patterns, run, (level, None), out);
                    let margin = system.margins.of_slot(levels.start + run);
                    for (&by, out) in margin.iter().zip(&mut out[*cells..]) {
                        add_lanes::<S, N>(by, level, out);
                    }
                }
            }
        }
        Sweep::Restore(x, targets) => {
            for run in runs {
                let mut target = targets[run];
                for (&by, &x) in system.margins.of_slot(levels.start + run).iter().zip(&x[*cells..])
                {
                    add_lanes::<S, N>(-by, x, &mut target);
                }
                out.push(best_level::<S, N>(system, patterns, run, x, target));
            }
        }
    }
}

/// The value with which a run's level meets its target, given the cells of `x`.
#[inline(always)]
fn best_level<S: Simd, const N: usize>(
    system: &System,
    patterns: impl Storage,
    run: usize,
    x: &[Lanes<N>],
    mut target: Lanes<N>,
) -> Lanes<N> {
    let Some(&inverse) = system.level_inverses.get(run) else { return [0.0; N] };
    for (pattern, weight) in system.weighted(run) {
        let cells = pattern_dot::<S, N>(patterns, pattern, x, [-0.0; N]);
        add_lanes::<S, N>(-weight, cells, &mut target);
    }
    let mut level = [0.0; N];
    add_lanes::<S, N>(inverse, target, &mut level);
    level
}

/// Adds a run's part of the cells' product with its `level`, and with the cells of `x`, to `out`.
#[inline(always)]
fn add_run<S: Simd, const N: usize>(
    system: &System,
    patterns: impl Storage,
    run: usize,
    (level, x): (Lanes<N>, Option<&[Lanes<N>]>),
    out: &mut [Lanes<N>],
) {
    for (pattern, weight) in system.weighted(run) {
        // A row that is not in use may hold anything.
        if weight != 0.0 {
            let predictor = match x {
                Some(x) => pattern_dot::<S, N>(patterns, pattern, x, level),
                None => level,
            };
            patterns.visit(
                pattern,
                #[inline(always)]
                |place, value| add_lanes::<S, N>(weight * value, predictor, &mut out[place]),
            );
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

/// Adds the parts of the product that involve a dense column or the ridge.
#[pulp::with_simd(add_margins = crate::kernels::instructions())]
#[inline(always)]
pub fn add_margins_with<S: Simd, const N: usize>(
    _simd: S,
    system: &System<'_>,
    x: &[Lanes<N>],
    out: &mut [Lanes<N>],
) {
    let layout = system.layout;
    let ((cell_x, dense_x), (cell_out, dense_out)) =
        (x.split_at(layout.cells), out.split_at_mut(layout.cells));
    let mut columns = system.reduced.as_slice().chunks(layout.dense.max(1));
    for ((&x, out), margin) in cell_x.iter().zip(cell_out.iter_mut()).zip(&mut columns) {
        for ((&by, &dense_x), dense_out) in margin.iter().zip(dense_x).zip(dense_out.iter_mut()) {
            add_lanes::<S, N>(by, dense_x, out);
            add_lanes::<S, N>(by, x, dense_out);
        }
    }
    for (column, out) in columns.zip(dense_out) {
        for (&by, &x) in column.iter().zip(dense_x) {
            add_lanes::<S, N>(by, x, out);
        }
    }
    for &(place, ridge) in &system.ridge {
        add_lanes::<S, N>(ridge, cell_x[place], &mut cell_out[place]);
    }
}
