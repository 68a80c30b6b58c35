//! Arithmetic on single rows, which are stored as whole quads.

use pulp::Simd;
use pulp::bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::math::mul_add;
use crate::Vector;

/// Four columns side by side, so that one vector instruction serves a row.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Quad(pub [f64; 4]);

// SAFETY: a quad is four floats with no padding, and any bits are a valid float.
#[allow(unsafe_code)]
unsafe impl Zeroable for Quad {}
#[allow(unsafe_code)]
unsafe impl Pod for Quad {}

pub fn to_row(values: &[f64], width: usize) -> Vec<Quad> {
    let mut row = vec![Quad::default(); width];
    cast_slice_mut(&mut row)[..values.len()].copy_from_slice(values);
    row
}

pub fn from_row(row: &[Quad], columns: usize) -> Vector {
    Vector::from_column_slice(&cast_slice(row)[..columns])
}

/// `out = update(out, a, b)`, element by element.
#[inline(always)]
pub fn zip_rows(out: &mut [Quad], a: &[Quad], b: &[Quad], update: impl Fn(f64, f64, f64) -> f64) {
    for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
        let (mut values, a, b) = (out.0, a.0, b.0);
        for k in 0..4 {
            values[k] = update(values[k], a[k], b[k]);
        }
        out.0 = values;
        // Without this the compiler vectorises across quads, with shuffles that cost more.
        std::hint::black_box(());
    }
}

#[inline(always)]
pub fn add_row<S: Simd>(factor: f64, row: &[Quad], out: &mut [Quad]) {
    zip_rows(
        out,
        row,
        row,
        #[inline(always)]
        |out, x, _| mul_add::<S>(factor, x, out),
    );
}

#[inline(always)]
pub fn dot_rows<S: Simd>(a: &[Quad], b: &[Quad]) -> f64 {
    let ((a_pairs, a_rest), (b_pairs, b_rest)) = (a.as_chunks::<2>(), b.as_chunks::<2>());
    let mut sums = [[0.0; 4]; 2];
    for (a, b) in a_rest.iter().zip(b_rest) {
        sums[1] = [a.0[0] * b.0[0], a.0[1] * b.0[1], a.0[2] * b.0[2], a.0[3] * b.0[3]];
    }
    for (a, b) in a_pairs.iter().zip(b_pairs) {
        for (half, sums) in sums.iter_mut().enumerate() {
            for (k, sum) in sums.iter_mut().enumerate() {
                *sum = mul_add::<S>(a[half].0[k], b[half].0[k], *sum);
            }
        }
    }
    let [a, b] = sums;
    let lanes = [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]];
    (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
}

/// Asks for a row to be brought into the cache.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub fn prefetch(row: &[Quad]) {
    #[cfg(target_arch = "x86_64")]
    for quad in row.iter().step_by(2).chain(row.last()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has this instruction, and it changes no memory.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(quad).cast()) };
    }
}
