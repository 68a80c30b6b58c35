//! Sums by cell, which stand in for products with indicator columns.

use pulp::{Arch, Simd};

use super::vector::{all, sum};

/// Four columns side by side, so that one vector addition serves a row.
pub type Quad = [f64; 4];

/// Sorted data gives whole blocks of one cell, where each addition would wait for the last.
fn only_cell(cells: &[u32]) -> Option<usize> {
    let first = *cells.first()?;
    (cells.last() == Some(&first) && all(cells, |cell| cell == first)).then_some(first as usize)
}

/// `out[i] += table[cells[i]]`, times `multipliers[i]` where given.
pub fn gather(table: &[f64], cells: &[u32], multipliers: Option<&[f64]>, out: &mut [f64]) {
    let looked_up = out.iter_mut().zip(cells).map(|(out, &cell)| (out, table[cell as usize]));
    match multipliers {
        None => looked_up.for_each(|(out, value)| *out += value),
        Some(by) => looked_up.zip(by).for_each(|((out, value), by)| *out += value * by),
    }
}

/// `table[cells[i]] += values[i]`.
pub fn scatter(values: &[f64], cells: &[u32], table: &mut [f64]) {
    if let Some(cell) = only_cell(cells) {
        table[cell] += sum(values);
        return;
    }
    for (value, &cell) in values.iter().zip(cells) {
        table[cell as usize] += value;
    }
}

/// `table[inner[i] + outer[i] * stride] += values[i]`.
pub fn scatter_pairs(
    values: &[f64],
    [inner, outer]: [&[u32]; 2],
    stride: usize,
    table: &mut [f64],
) {
    for ((value, &inner), &outer) in values.iter().zip(inner).zip(outer) {
        table[inner as usize + outer as usize * stride] += value;
    }
}

/// `table[cells[i]] += values[i] * quads[i]`.
#[pulp::with_simd(scatter_quads = Arch::new())]
#[inline(always)]
pub fn scatter_quads_with<'a, S: Simd>(
    _simd: S,
    values: &'a [f64],
    quads: &'a [Quad],
    cells: &'a [u32],
    table: &'a mut [Quad],
) {
    for ((value, quad), &cell) in values.iter().zip(quads).zip(cells) {
        let (sums, quad) = (table[cell as usize], *quad);
        table[cell as usize] = std::array::from_fn(|k| sums[k] + value * quad[k]);
    }
}
