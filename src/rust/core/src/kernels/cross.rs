//! Cross-products of columns, in single or double precision.

use std::ops::Range;

use pulp::{Arch, Simd};

use super::vector::Standardized;

const CACHE_LINE: usize = 64;
/// Columns that stay in the first-level cache while all the others stream past them.
const RESIDENT: usize = 12;
/// Four columns by three fill the sixteen vector registers of AVX2.
pub const TILE_LEFT: usize = 4;
pub const TILE_RIGHT: usize = 3;

/// The operations that `pulp` names apart for `f32` and `f64`.
pub trait Real: Copy + Default + 'static {
    type Lanes<S: Simd>: Copy;
    const PER_LINE: usize = CACHE_LINE / size_of::<Self>();
    fn narrow(value: f64) -> Self;
    fn lanes<S: Simd>(values: &[Self]) -> &[Self::Lanes<S>];
    fn zero<S: Simd>(simd: S) -> Self::Lanes<S>;
    fn mul_add<S: Simd>(simd: S, operands: [Self::Lanes<S>; 3]) -> Self::Lanes<S>;
    fn total<S: Simd>(simd: S, lanes: Self::Lanes<S>) -> f64;
}

macro_rules! real {
    ($type:ty, $lanes:ident, $split:ident, $splat:ident, $mul_add:ident, $total:ident) => {
        impl Real for $type {
            type Lanes<S: Simd> = S::$lanes;
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $type
            }
            #[inline(always)]
            fn lanes<S: Simd>(values: &[Self]) -> &[S::$lanes] {
                S::$split(values).0
            }
            #[inline(always)]
            fn zero<S: Simd>(simd: S) -> S::$lanes {
                simd.$splat(0.0)
            }
            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, [a, b, c]: [S::$lanes; 3]) -> S::$lanes {
                simd.$mul_add(a, b, c)
            }
            #[inline(always)]
            fn total<S: Simd>(simd: S, lanes: S::$lanes) -> f64 {
                simd.$total(lanes).into()
            }
        }
    };
}

real!(f32, f32s, as_simd_f32s, splat_f32s, mul_add_e_f32s, reduce_sum_f32s);
real!(f64, f64s, as_simd_f64s, splat_f64s, mul_add_e_f64s, reduce_sum_f64s);

/// Columns that start on cache lines and are padded with zeros to whole lines.
#[derive(Default)]
pub struct Panel<T> {
    storage: Vec<T>,
    start: usize,
    stride: usize,
    columns: usize,
}

impl<T: Real> Panel<T> {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        // An odd number of lines keeps neighbouring columns out of each other's cache sets.
        let stride = (rows.div_ceil(T::PER_LINE) | 1) * T::PER_LINE;
        let storage = vec![T::default(); stride * columns + T::PER_LINE];
        let start = storage.as_ptr().align_offset(CACHE_LINE).min(T::PER_LINE);
        Self { storage, start, stride, columns }
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> &[T] {
        &self.storage[self.start + j * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, j: usize) -> &mut [T] {
        &mut self.storage[self.start + j * self.stride..][..self.stride]
    }

    /// `N` columns from `first` on, over `rows` widened to whole lines. The last column stands in
    /// for those past the end.
    #[inline(always)]
    pub fn strip<S: Simd, const N: usize>(
        &self,
        first: usize,
        rows: &Range<usize>,
    ) -> [&[T::Lanes<S>]; N] {
        let lines = rows.start / T::PER_LINE * T::PER_LINE..rows.end.next_multiple_of(T::PER_LINE);
        let mut strip: [&[T::Lanes<S>]; N] = [&[]; N];
        for (k, column) in strip.iter_mut().enumerate() {
            *column = T::lanes(&self.column((first + k).min(self.columns - 1))[lines.clone()]);
        }
        strip
    }
}

/// All dot products of four columns with three.
#[inline(always)]
pub fn tile<S: Simd, T: Real>(
    simd: S,
    mut left: [&[T::Lanes<S>]; TILE_LEFT],
    mut right: [&[T::Lanes<S>]; TILE_RIGHT],
) -> [[f64; TILE_LEFT]; TILE_RIGHT] {
    let length = left[0].len();
    for column in &mut left {
        *column = &column[..length];
    }
    for column in &mut right {
        *column = &column[..length];
    }
    let mut sums = [[T::zero(simd); TILE_LEFT]; TILE_RIGHT];
    for k in 0..length {
        for (a, left) in left.iter().enumerate() {
            for (b, right) in right.iter().enumerate() {
                sums[b][a] = T::mul_add(simd, [left[k], right[k], sums[b][a]]);
            }
        }
    }
    let mut totals = [[0.0; TILE_LEFT]; TILE_RIGHT];
    for b in 0..TILE_RIGHT {
        for a in 0..TILE_LEFT {
            totals[b][a] = T::total(simd, sums[b][a]);
        }
    }
    totals
}

/// Fills a panel's column with `column * row_factors`, and zeros to the end of its last line.
#[pulp::with_simd(pack = Arch::new())]
#[inline(always)]
pub fn pack_with<'a, S: Simd, T: Real>(
    _simd: S,
    column: Standardized<'a>,
    row_factors: &'a [f64],
    out: &'a mut [T],
) {
    let rows = row_factors.len();
    for ((out, &value), &factor) in out.iter_mut().zip(column.values).zip(row_factors) {
        *out = T::narrow((value - column.centre) * column.scale * factor);
    }
    out[rows..rows.next_multiple_of(T::PER_LINE)].fill(T::default());
}

/// Adds `factor` times the cross-products of the panel's first `columns` columns, over `rows`, to
/// the upper triangle of the square matrix `out`. What lands below the diagonal has no meaning.
#[pulp::with_simd(add_cross_products = Arch::new())]
#[inline(always)]
pub fn add_cross_products_with<'a, S: Simd, T: Real>(
    simd: S,
    panel: &'a Panel<T>,
    rows: Range<usize>,
    columns: usize,
    factor: f64,
    out: &'a mut [f64],
) {
    for resident in (0..columns).step_by(RESIDENT) {
        let end = columns.min(resident + RESIDENT);
        for i in (0..end).step_by(TILE_LEFT) {
            let left = panel.strip::<S, TILE_LEFT>(i, &rows);
            for j in (resident..end).step_by(TILE_RIGHT) {
                if j + TILE_RIGHT <= i {
                    continue;
                }
                let totals = tile::<S, T>(simd, left, panel.strip::<S, TILE_RIGHT>(j, &rows));
                for (b, totals) in totals.iter().enumerate().take(end - j) {
                    let out = &mut out[(j + b) * panel.columns..][i..end];
                    for (out, total) in out.iter_mut().zip(totals) {
                        *out += factor * total;
                    }
                }
            }
        }
    }
}
