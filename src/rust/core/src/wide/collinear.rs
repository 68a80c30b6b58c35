//! Dense columns of a wide design that the constant and the earlier ones nearly explain.

use std::ops::Range;

use super::analysis::dense_columns;
use super::layout::Layout;
use super::system::System;
use crate::design::Design;
use crate::linalg::Cholesky;
use crate::{Matrix, Result, Vector, Workers};

/// A column that is explained but for this share is replaced by its residual.
const COLLINEAR: f64 = 1e-7;

/// About the mean square of each dense column before it was centred.
pub fn dense_mean_squares(design: &Design, system: &System, mass: f64) -> Vec<(usize, f64)> {
    let square =
        |(j, k)| (j, system.corner[(k, k)] / mass.max(f64::MIN_POSITIVE) + design.shift(j).powi(2));
    dense_columns(design, system.layout).into_iter().map(square).collect()
}

/// Without an intercept: the slots of indicators that are all columns, and add up to one.
fn constant_slots(design: &Design, layout: &Layout) -> Option<Range<usize>> {
    let is_column =
        |slot: usize| layout.unknown_of[slot].is_some_and(|j| (j as usize) < design.columns());
    let groups = design.group_shapes().into_iter().filter(|_| !design.has_intercept());
    let mut indicators = groups.filter(|group| !group.has_multiplier).map(|group| group.slots);
    indicators.find(|slots| slots.clone().all(is_column))
}

/// The columns that need replacing, each with its residual in working columns.
pub fn collinear_columns(
    design: &Design,
    system: &System,
    workers: &Workers,
) -> Result<Vec<(usize, Vector)>> {
    let (layout, dense) = (system.layout, dense_columns(design, system.layout));
    let constant = constant_slots(design, layout).unwrap_or_default();
    let over_constant = |value: &dyn Fn(usize) -> f64| constant.clone().map(value).sum();
    // The constant comes first.
    let products = Matrix::from_fn(dense.len() + 1, dense.len() + 1, |a, b| match a.min(b) {
        0 if a == b => over_constant(&|slot| system.diagonal[slot]),
        0 => over_constant(&|slot| system.margins.of_slot(slot)[dense[a + b - 1].1]),
        _ => system.corner[(dense[a - 1].1, dense[b - 1].1)],
    });
    let factor = Cholesky::new(&products, &vec![false; dense.len() + 1], COLLINEAR, workers)?;
    let with_residual = |k: usize| {
        let (direction, mut residual) =
            (factor.residual_direction(k), Vector::zeros(design.columns()));
        for j in constant.clone().filter_map(|slot| layout.unknown_of[slot]) {
            residual[j as usize] = direction[0];
        }
        dense.iter().zip(&direction.as_slice()[1..]).for_each(|(&(j, _), &by)| residual[j] = by);
        (dense[k - 1].0, residual)
    };
    let is_collinear = |&k: &usize| !factor.keeps(k) && products[(k, k)] > 0.0;
    Ok((1..=dense.len()).filter(is_collinear).map(with_residual).collect())
}
