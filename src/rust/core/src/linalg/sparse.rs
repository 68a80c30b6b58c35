use smallvec::SmallVec;

use crate::kernels::vector::add_scaled;
use crate::{Matrix, Vector};

/// The non-zero `(row, value)` pairs, in increasing row order. A single one, as each level of a
/// factor has, takes no allocation.
pub type SparseColumn = SmallVec<(usize, f64), 1>;

#[derive(Clone)]
pub struct SparseColumns {
    pub rows: usize,
    pub columns: Vec<SparseColumn>,
}

impl SparseColumns {
    pub fn identity(size: usize) -> Self {
        Self { rows: size, columns: (0..size).map(|j| [(j, 1.0)].into()).collect() }
    }

    pub fn transposed(&self) -> Self {
        let mut columns = empty_columns(self.rows);
        for (j, column) in self.columns.iter().enumerate() {
            column.iter().for_each(|&(row, value)| columns[row].push((j, value)));
        }
        Self { rows: self.columns.len(), columns }
    }

    pub fn times(&self, vector: &[f64]) -> Vector {
        let mut out = Vector::zeros(self.rows);
        for (column, &factor) in self.columns.iter().zip(vector) {
            for &(row, value) in column {
                out[row] += factor * value;
            }
        }
        out
    }

    pub fn transposed_times(&self, vector: &[f64]) -> Vector {
        let products = self.columns.iter().map(|column| sparse_dot(column, vector));
        Vector::from_iterator(self.columns.len(), products)
    }

    /// `self' * symmetric * self`.
    pub fn congruence(&self, symmetric: &Matrix) -> Matrix {
        let size = self.columns.len();
        let mut out = Matrix::zeros(size, size);
        let mut product = vec![0.0; self.rows];
        for (j, column) in self.columns.iter().enumerate() {
            product.fill(0.0);
            for &(row, value) in column {
                add_scaled(value, &symmetric.as_slice()[row * self.rows..], &mut product);
            }
            for (out, left) in out.as_mut_slice()[j * size..][..size].iter_mut().zip(&self.columns)
            {
                *out = sparse_dot(left, &product);
            }
        }
        out
    }

    /// Solves `self * x = vector` for a square `self` that is upper triangular, but for entries in
    /// rows whose own columns are the identity's.
    pub fn solve_upper(&self, vector: &[f64]) -> Vector {
        let mut x = Vector::from_column_slice(vector);
        for (j, column) in self.columns.iter().enumerate().rev() {
            let Some((_, diagonal)) = column.iter().rfind(|entry| entry.0 == j) else { continue };
            x[j] /= diagonal;
            for &(row, value) in column.iter().filter(|entry| entry.0 != j) {
                x[row] -= value * x[j];
            }
        }
        x
    }

    pub fn set_column(&mut self, j: usize, values: &Vector) {
        self.columns[j] = values.iter().copied().enumerate().filter(|pair| pair.1 != 0.0).collect();
    }
}

/// Cloning an empty column would take several times as long.
pub fn empty_columns(count: usize) -> Vec<SparseColumn> {
    std::iter::repeat_with(SparseColumn::new).take(count).collect()
}

fn sparse_dot(column: &[(usize, f64)], vector: &[f64]) -> f64 {
    column.iter().map(|&(row, value)| value * vector[row]).sum()
}
