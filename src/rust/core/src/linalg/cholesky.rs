//! A Cholesky factorisation that keeps the columns in their order and leaves out those with no
//! usable pivot, which is how a regression drops the later of two redundant columns.

use std::cmp::Ordering;
use std::ops::Range;

use pulp::Simd;

use crate::kernels::cross::{Panel, TILE_RIGHT, add_cross_products, tile};
use crate::kernels::vector::{add_scaled, dot};
use crate::parallel::Cost;
use crate::{BLOCK_ROWS, Matrix, Result, Vector, Workers};

/// Columns solved for together, so that the factor is read once for all of them.
const SWEEP: usize = 24;
const TILE_LEFT: usize = 4;
/// Beyond this size, eigenvectors take too long to find without a look at the interrupt.
const MOST_MIRRORED: usize = 200;
/// An eigenvalue this small may be rounding.
const FLAT: f64 = 1e-3;

/// `H = R'R` on the columns that were kept.
pub struct Cholesky {
    upper: Panel<f64>,
    /// 0 for a column that was left out.
    inverse_diagonal: Vec<f64>,
    diagonal: Vec<f64>,
    pivots: Vec<f64>,
}

impl Cholesky {
    /// Leaves out the `excluded` columns, and those whose pivot is at most `threshold` times their
    /// diagonal entry.
    pub fn new(h: &Matrix, excluded: &[bool], threshold: f64, workers: &Workers) -> Result<Self> {
        let size = h.nrows();
        let mut factor = Self {
            upper: Panel::zeros(size, size),
            inverse_diagonal: vec![0.0; size],
            diagonal: (0..size).map(|j| h[(j, j)]).collect(),
            pivots: vec![0.0; size],
        };
        let mut sweep = Panel::zeros(size, SWEEP.min(size));
        for first in (0..size).step_by(SWEEP) {
            workers.poll()?;
            let columns = first..size.min(first + SWEEP);
            forward(&factor, h, 0..first, columns.clone(), &mut sweep);
            for j in columns {
                let column = sweep.column_mut(j - first);
                for i in first..j {
                    let known = dot(&column[..i], factor.upper.column(i));
                    column[i] = (h[(i, j)] - known) * factor.inverse_diagonal[i];
                }
                let pivot = h[(j, j)] - dot(&column[..j], column);
                factor.pivots[j] = pivot;
                if !excluded[j] && pivot > threshold * h[(j, j)].abs() {
                    factor.inverse_diagonal[j] = 1.0 / pivot.sqrt();
                }
                factor.upper.column_mut(j)[..j].copy_from_slice(&column[..j]);
                column.fill(0.0);
            }
        }
        Ok(factor)
    }

    pub fn size(&self) -> usize {
        self.pivots.len()
    }

    pub fn keeps(&self, j: usize) -> bool {
        self.inverse_diagonal[j] > 0.0
    }

    /// Whether no column but the `excluded` ones was left out.
    pub fn keeps_all_but(&self, excluded: &[bool]) -> bool {
        excluded.iter().enumerate().all(|(j, &excluded)| excluded || self.keeps(j))
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// What is left of column `j`'s diagonal entry after regression on the kept columns before it.
    pub fn pivot(&self, j: usize) -> f64 {
        self.pivots[j]
    }

    /// `H^-1 b`, with 0 for the columns left out.
    pub fn solve(&self, b: &Vector) -> Vector {
        let mut x = b.clone();
        let values = x.as_mut_slice();
        for i in 0..self.size() {
            let known = dot(&values[..i], self.upper.column(i));
            values[i] = (values[i] - known) * self.inverse_diagonal[i];
        }
        self.back_substitute(values);
        x
    }

    fn back_substitute(&self, x: &mut [f64]) {
        for j in (0..x.len()).rev() {
            x[j] *= self.inverse_diagonal[j];
            add_scaled(-x[j], self.upper.column(j), &mut x[..j]);
        }
    }

    /// The combination of columns that is column `j` less its regression on the earlier ones.
    pub fn residual_direction(&self, j: usize) -> Vector {
        let mut direction = Vector::zeros(self.size());
        let earlier = &mut direction.as_mut_slice()[..j];
        add_scaled(-1.0, self.upper.column(j), earlier);
        self.back_substitute(earlier);
        direction[j] = 1.0;
        direction
    }

    /// The largest eigenvalue of the inverse, for `H` scaled to a unit diagonal, by a few power
    /// steps. Rounding errors in `H` are magnified by about this much.
    pub fn magnification(&self) -> f64 {
        let kept = |j| if self.keeps(j) { self.diagonal[j].sqrt() } else { 0.0 };
        let norms = Vector::from_fn(self.size(), |j, _| kept(j));
        // Irregular entries, so that no pattern in the design is orthogonal to them.
        let mut probe = Vector::from_fn(self.size(), |j, _| ((j * j + 1) as f64).sin());
        for _ in 0..4 {
            probe /= probe.norm().max(f64::MIN_POSITIVE);
            probe = self.solve(&probe.component_mul(&norms)).component_mul(&norms);
        }
        probe.norm()
    }

    /// A factor of the symmetric `other`, with the signs of its negative eigenvalues turned. They
    /// are taken against `H`, so units do not matter. `None` where it is large, and where it has
    /// none unless `if_flat`.
    pub fn mirrored(
        &self,
        other: &Matrix,
        excluded: &[bool],
        if_flat: bool,
        workers: &Workers,
    ) -> Result<Option<Self>> {
        let size = self.size();
        if size > MOST_MIRRORED {
            return Ok(None);
        }
        let kept = |i, j| self.keeps(i) && self.keeps(j);
        let upper = Matrix::from_fn(size, size, |i, j| match i.cmp(&j) {
            Ordering::Less if kept(i, j) => self.upper.column(j)[i],
            Ordering::Equal if kept(i, j) => self.pivots[j].sqrt(),
            _ => 0.0,
        });
        let (inverse, _) = self.inverse_in(&Matrix::identity(size, size), workers)?;
        let white = inverse.tr_mul(other) * inverse;
        let parts = white.try_symmetric_eigen(f64::EPSILON, 100 * size);
        let Some(mut parts) = parts.filter(|parts| if_flat || parts.eigenvalues.min() < -FLAT)
        else {
            return Ok(None);
        };
        parts.eigenvalues.apply(|value| *value = value.abs().max(FLAT));
        let factor =
            Self::new(&(upper.tr_mul(&parts.recompose()) * upper), excluded, 0.0, workers)?;
        Ok(factor.keeps_all_but(excluded).then_some(factor))
    }

    /// For an upper triangular `T`, given as `T'`: the root `T R^-1` and its square `T H^-1 T'`.
    pub fn inverse_in(&self, transposed: &Matrix, workers: &Workers) -> Result<(Matrix, Matrix)> {
        let size = self.size();
        let mut lower = Panel::zeros(size, size);
        let sweeps: Vec<_> = (0..size).step_by(SWEEP).map(|j| j..size.min(j + SWEEP)).collect();
        let solve = |columns: &Range<usize>| {
            let mut sweep = Panel::zeros(size, columns.len());
            forward(self, transposed, columns.start..size, columns.clone(), &mut sweep);
            (columns.clone(), sweep)
        };
        let mut keep = |(columns, sweep): (Range<usize>, Panel<f64>)| {
            for (k, j) in columns.enumerate() {
                lower.column_mut(j).copy_from_slice(sweep.column(k));
            }
        };
        workers.fold(
            &sweeps,
            Cost { per_row: size * size / 24, merged: 0 },
            || (),
            |(), sweeps| Ok(sweeps.iter().map(solve).collect::<Vec<_>>()),
            |solved| solved.into_iter().for_each(&mut keep),
        )?;
        let mut square = Matrix::zeros(size, size);
        for first in (0..size).step_by(BLOCK_ROWS / 2) {
            workers.poll()?;
            let end = size.min(first + BLOCK_ROWS / 2);
            add_cross_products(&lower, first..end, end, 1.0, square.as_mut_slice());
        }
        square.fill_lower_triangle_with_upper_triangle();
        Ok((Matrix::from_fn(size, size, |i, j| lower.column(i)[j]), square))
    }
}

/// Solves `R'X = B` over `rows`, for some `columns` of `B`, into a zeroed `x`. Entries not yet
/// solved for are zero, so the dot products may run on to the end of a cache line.
#[pulp::with_simd(forward = crate::kernels::instructions())]
#[inline(always)]
fn forward_with<'a, S: Simd>(
    simd: S,
    factor: &'a Cholesky,
    b: &'a Matrix,
    rows: Range<usize>,
    columns: Range<usize>,
    x: &'a mut Panel<f64>,
) {
    for top in rows.clone().step_by(TILE_LEFT) {
        let solved = rows.start..top;
        let left = factor.upper.strip::<S, TILE_LEFT>(top, &solved);
        for first in (0..columns.len()).step_by(TILE_RIGHT) {
            let known =
                tile::<S, f64, TILE_LEFT>(simd, left, x.strip::<S, TILE_RIGHT>(first, &solved));
            for (j, known) in (first..columns.len()).zip(&known) {
                let x = x.column_mut(j);
                for (i, known) in (top..rows.end).zip(known) {
                    let mut rest = b[(i, columns.start + j)] - known;
                    for (r, x) in factor.upper.column(i)[top..i].iter().zip(&x[top..i]) {
                        rest -= r * x;
                    }
                    x[i] = rest * factor.inverse_diagonal[i];
                }
            }
        }
    }
}
