//! `exp` and `ln` without branches or calls, so that the loops around them vectorise.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

/// Adding this to a small number leaves that number, rounded, in the low bits.
pub const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
/// ln 2 in two parts. The first has trailing zeros, so that its whole multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

const INVERSE_FACTORIALS: [f64; 14] = {
    let mut terms = [1.0; 14];
    let mut k = 1;
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    terms
};

const INVERSE_ODDS: [f64; 10] = {
    let mut terms = [0.0; 10];
    let mut k = 0;
    while k < terms.len() {
        terms[k] = 1.0 / (2 * k + 1) as f64;
        k += 1;
    }
    terms
};

/// `a * b + c`, fused only where the processor can do so.
#[inline(always)]
pub fn mul_add<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if S::IS_SCALAR { a * b + c } else { a.mul_add(b, c) }
}

/// Even and odd terms form two chains, which halves the latency. `N` is even.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f64, terms: &[f64; N]) -> f64 {
    let square = x * x;
    let (mut even, mut odd) = (terms[N - 2], terms[N - 1]);
    let mut k = N - 2;
    while k > 0 {
        k -= 2;
        even = mul_add::<S>(even, square, terms[k]);
        odd = mul_add::<S>(odd, square, terms[k + 1]);
    }
    mul_add::<S>(odd, x, even)
}

/// Never 0: arguments below -708 count as -708.
#[inline(always)]
pub fn exp<S: Simd>(x: f64) -> f64 {
    let floored = if x < -708.0 { -708.0 } else { x };
    let shifted = mul_add::<S>(floored, LOG2_E, ROUNDER);
    let twos = shifted - ROUNDER;
    let rest = mul_add::<S>(twos, -LN_2_LOW, mul_add::<S>(twos, -LN_2_HIGH, floored));
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let value = polynomial::<S, 14>(rest, &INVERSE_FACTORIALS) * power;
    if x > 709.0 { f64::INFINITY } else { value }
}

/// For `x >= 0`. Finite at 0, so that `0 * ln(0)` is 0.
#[inline(always)]
pub fn ln<S: Simd>(x: f64) -> f64 {
    const MANTISSA: u64 = (1 << 52) - 1;
    const CUT: u64 = FRAC_1_SQRT_2.to_bits();
    // Moving the bits puts the mantissa between sqrt(1/2) and sqrt(2), where the series is short.
    let moved = x.to_bits().wrapping_add(1f64.to_bits() - CUT);
    let twos = f64::from_bits(ROUNDER.to_bits() | (moved >> 52)) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits((moved & MANTISSA) + CUT);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    mul_add::<S>(twos, LN_2, 2.0 * s * polynomial::<S, 10>(s * s, &INVERSE_ODDS))
}
