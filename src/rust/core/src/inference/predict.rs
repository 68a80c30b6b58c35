//! Products of the design with user coefficients, row by row.

use crate::data::Compressed;
use crate::design::{Block, Design};
use crate::kernels::vector::apply;
use crate::parallel::{Cost, blocks_of};
use crate::{BLOCK_ROWS, Result, Vector, Workers};

/// Fills each column of `out` with the design times that column of `coefficients`.
pub fn multiply(
    design: &Design,
    coefficients: &[f64],
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    if let Some(matrix) = design.compressed() {
        return multiply_by_column(design, matrix, coefficients, out, workers);
    }
    let vectors = in_slots(design, coefficients);
    let fill = |block: &Block, k: usize, out: &mut [f64]| block.multiply(&vectors[k], out);
    by_rows(design, vectors.len(), &fill, out, workers)
}

/// The same for a sparse matrix, which needs no copy by row for it.
fn multiply_by_column(
    design: &Design,
    matrix: Compressed,
    coefficients: &[f64],
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let mut product = vec![0.0; matrix.height];
    let vectors = coefficients.chunks(design.columns().max(1));
    for (vector, out) in vectors.zip(out.chunks_mut(design.rows().count().max(1))) {
        workers.poll()?;
        let (intercept, slopes) = vector.split_at(usize::from(design.has_intercept()));
        product.fill(intercept.first().copied().unwrap_or_default());
        matrix.add_product(slopes, &mut product);
        design.rows().read(&product, out, |_, value| value);
    }
    Ok(())
}

/// Fills `out` with the length of each row of the design times `matrix`. With the root of a
/// covariance, these are the standard errors of the predictions.
pub fn row_norms(
    design: &Design,
    matrix: &[f64],
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let vectors = in_slots(design, matrix);
    let fill = |block: &Block, _: usize, out: &mut [f64]| {
        let mut product = [0.0; BLOCK_ROWS];
        for vector in &vectors {
            block.multiply(vector, &mut product);
            apply(&product, out, |sum, value| sum + value * value);
        }
        out.iter_mut().for_each(|sum| *sum = sum.sqrt());
    };
    by_rows(design, vectors.len(), &fill, out, workers)
}

fn in_slots(design: &Design, matrix: &[f64]) -> Vec<Vector> {
    let columns = matrix.chunks(design.columns().max(1));
    columns.map(|column| design.in_slots(&design.in_working(column))).collect()
}

/// Has `fill` write each block of each column of `out`, which takes `products` products a row.
fn by_rows(
    design: &Design,
    products: usize,
    fill: &(dyn Fn(&Block, usize, &mut [f64]) + Sync),
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let rows = design.rows().count();
    if products == 0 || rows == 0 {
        out.fill(0.0);
        return Ok(());
    }
    let columns = out.len() / rows;
    workers.begin_pass();
    workers.fold(
        &blocks_of(0..rows),
        Cost { per_row: design.row_cost() * products, merged: 0 },
        || Block::new(design),
        |block, positions| {
            let span = positions[0].start..positions[positions.len() - 1].end;
            let mut part = vec![0.0; span.len() * columns];
            for positions in positions {
                block.load(positions.clone());
                for (k, column) in part.chunks_mut(span.len()).enumerate() {
                    fill(block, k, &mut column[positions.start - span.start..][..positions.len()]);
                }
            }
            Ok((span, part))
        },
        |(span, part)| {
            for (column, values) in out.chunks_mut(rows).zip(part.chunks(span.len())) {
                column[span.clone()].copy_from_slice(values);
            }
        },
    )
}
