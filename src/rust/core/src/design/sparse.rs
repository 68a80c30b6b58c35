//! The columns of a sparse matrix that are mostly zeros. They take the first slots, and are neither
//! centred nor scaled: a mean that is small against the spread costs no digits.

use std::sync::{Arc, OnceLock};

use super::{Block, Dense, Design, Product, Source};
use crate::data::{Column, Compressed, Entries, Rows, SparseRows};
use crate::linalg::SparseColumns;

/// A column with a larger share of entries than one in this many is read as a dense one.
const FULLEST: usize = 3;

#[derive(Clone)]
pub(super) struct Sparse<'a> {
    pub matrix: Compressed<'a>,
    /// The matrix's column in each slot.
    pub columns: Vec<u32>,
    /// A typical size of each slot's entries.
    pub magnitudes: Vec<f64>,
    entries: usize,
    /// Made when a block first needs it.
    by_row: Arc<OnceLock<Arc<SparseRows>>>,
}

impl<'a> Sparse<'a> {
    fn new(matrix: Compressed<'a>) -> Self {
        let count = |j: u32| matrix.column(j as usize).rows.len();
        let columns: Vec<u32> =
            (0..matrix.width() as u32).filter(|&j| FULLEST * count(j) <= matrix.height).collect();
        Self {
            matrix,
            magnitudes: vec![1.0; columns.len()],
            entries: columns.iter().map(|&j| count(j)).sum(),
            columns,
            by_row: Arc::default(),
        }
    }

    pub fn slot(&self, slot: usize) -> Entries<'a> {
        self.matrix.column(self.columns[slot] as usize)
    }

    pub fn by_row(&self) -> &Arc<SparseRows> {
        self.by_row.get_or_init(|| Arc::new(self.matrix.by_row(&self.columns)))
    }
}

impl<'a> Design<'a> {
    pub(super) fn of_sparse(matrix: Compressed<'a>, intercept: bool, rows: Rows<'a>) -> Self {
        let sparse = Sparse::new(matrix);
        let cell_slots = sparse.columns.len();
        let mut dense = Vec::new();
        let mut add_dense = |columns| {
            let source = Source::Product(Product { columns, by_cell: None });
            dense.push(Dense { source, centre: 0.0, scale: 1.0 });
            cell_slots + dense.len() - 1
        };
        let constant = intercept.then(|| add_dense(Vec::new()));
        let mut slots = sparse.columns.iter().enumerate().peekable();
        let slopes =
            (0..matrix.width()).map(|j| match slots.next_if(|next| *next.1 as usize == j) {
                Some((slot, _)) => slot,
                None => add_dense(vec![Column::Sparse(matrix.column(j))]),
            });
        let columns: Vec<_> =
            constant.into_iter().chain(slopes).map(|s| [(s, 1.0)].into()).collect();
        Self {
            rows,
            partitions: None,
            intercept,
            crossings: Vec::new(),
            groups: Vec::new(),
            dense,
            sparse: Some(sparse),
            cell_slots,
            to_user: SparseColumns::identity(columns.len()),
            to_slots: SparseColumns { rows: columns.len(), columns },
        }
    }

    /// The matrix, where the design is a sparse one and perhaps an intercept. Its rows are those
    /// of the table, of which `rows()` picks some.
    pub fn compressed(&self) -> Option<Compressed<'a>> {
        self.sparse.as_ref().map(|sparse| sparse.matrix)
    }

    /// The sparse slots of every row of the table.
    pub(crate) fn sparse_table(&self) -> Option<Arc<SparseRows>> {
        self.sparse.as_ref().map(|sparse| sparse.by_row().clone())
    }

    pub(crate) fn sparse_slots(&self) -> usize {
        self.sparse.as_ref().map_or(0, |sparse| sparse.columns.len())
    }

    /// The mean number of entries in a row's sparse slots, rounded up.
    pub(crate) fn row_entries(&self) -> usize {
        self.sparse
            .as_ref()
            .map_or(0, |sparse| sparse.entries.div_ceil(sparse.matrix.height.max(1)))
    }
}

impl Block<'_, '_> {
    /// Each row's sparse slots and their values. Nothing where the design has no such slots.
    pub(crate) fn sparse_rows(&self) -> impl Iterator<Item = (&[u32], &[f64])> {
        let sparse = self.design.sparse.as_ref().filter(|sparse| !sparse.columns.is_empty());
        let rows = self.table_rows();
        sparse.map(Sparse::by_row).into_iter().flat_map(move |by_row| {
            (0..rows.count()).map(move |position| by_row.row(rows.index(position)))
        })
    }

    pub(super) fn add_sparse_product(&self, slots: &[f64], out: &mut [f64]) {
        for ((columns, values), out) in self.sparse_rows().zip(out) {
            *out += sparse_dot(columns, values, slots);
        }
    }

    pub(super) fn add_sparse_sums(&self, weights: &[f64], out: &mut [f64]) {
        for ((columns, values), weight) in self.sparse_rows().zip(weights) {
            for (&slot, value) in columns.iter().zip(values) {
                out[slot as usize] += weight * value;
            }
        }
    }
}

/// Four sums side by side, so that no addition waits for the last.
#[inline(always)]
fn sparse_dot(columns: &[u32], values: &[f64], vector: &[f64]) -> f64 {
    let ((column_fours, column_rest), (value_fours, value_rest)) =
        (columns.as_chunks::<4>(), values.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (columns, values) in column_fours.iter().zip(value_fours) {
        for k in 0..4 {
            sums[k] += values[k] * vector[columns[k] as usize];
        }
    }
    for (&column, value) in column_rest.iter().zip(value_rest) {
        sums[0] += value * vector[column as usize];
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
