//! The model matrix, never formed.
//!
//! Three coordinate systems meet here. *User* columns are those of the model matrix. *Working*
//! columns are combinations of them that are safe to square: centred, scaled and, where nearly
//! collinear, replaced by residuals. *Slots* are what the kernels read: one for each sparse column,
//! or for each cell of each group of indicators, and then the dense columns.

mod block;
mod condition;
mod gram;
mod margins;
mod partitions;
mod sparse;
mod stored;
mod terms;

pub(crate) use block::Block;
pub use gram::Precision;
pub(crate) use gram::{Gram, GramScratch};
pub(crate) use margins::{GroupShape, Margins};
pub use partitions::{Message, Partitions};
pub(crate) use stored::Stored;
pub use terms::{Coding, Factor, Part, Variable};

use sparse::Sparse;

use crate::Vector;
use crate::data::{Column, Rows};
use crate::linalg::{SparseColumn, SparseColumns};

#[derive(Clone)]
pub struct Design<'a> {
    rows: Rows<'a>,
    /// Where the rows are that `rows` is a sample of.
    partitions: Option<&'a dyn Partitions>,
    intercept: bool,
    crossings: Vec<Crossing<'a>>,
    groups: Vec<Group<'a>>,
    dense: Vec<Dense<'a>>,
    sparse: Option<Sparse<'a>>,
    /// The slots before the dense ones.
    cell_slots: usize,
    /// Each working column in slots.
    to_slots: SparseColumns,
    /// Each working column in user columns. Upper triangular, but that a refined column may hold
    /// later cells.
    to_user: SparseColumns,
}

/// Factors crossed with each other. A row falls in one cell, the first factor varying fastest.
#[derive(Clone)]
struct Crossing<'a> {
    factors: Vec<Factor<'a>>,
    cells: usize,
}

/// Numeric columns multiplied together, and by a value that depends on the row's cell.
#[derive(Clone, Default)]
struct Product<'a> {
    columns: Vec<Column<'a>>,
    by_cell: Option<(usize, Vec<f64>)>,
}

/// The indicators of a crossing's cells, each times the same product.
#[derive(Clone)]
struct Group<'a> {
    crossing: usize,
    multiplier: Option<Product<'a>>,
    first_slot: usize,
    cells: usize,
    /// What is taken from the multiplier in each cell, if anything.
    centres: Vec<f64>,
    /// A typical size of the multiplier.
    magnitude: f64,
}

#[derive(Clone)]
struct Dense<'a> {
    source: Source<'a>,
    centre: f64,
    scale: f64,
}

#[derive(Clone)]
enum Source<'a> {
    Product(Product<'a>),
    /// A combination of the slots before this one.
    Combination(Vector),
}

impl<'a> Design<'a> {
    pub fn rows(&self) -> &Rows<'a> {
        &self.rows
    }

    /// The same columns on other rows of the table.
    pub(crate) fn on_rows(&self, rows: Rows<'a>) -> Self {
        Self { rows, partitions: None, ..self.clone() }
    }

    pub(crate) fn slot_columns(&self) -> &[SparseColumn] {
        &self.to_slots.columns
    }

    pub fn columns(&self) -> usize {
        self.to_slots.columns.len()
    }

    pub(crate) fn has_intercept(&self) -> bool {
        self.intercept
    }

    /// Whether some columns are kept by cell or by entry, and so may be rare.
    pub(crate) fn has_groups(&self) -> bool {
        self.cell_slots > 0
    }

    pub(crate) fn dense_columns(&self) -> usize {
        self.dense.len()
    }

    pub(crate) fn slots(&self) -> usize {
        self.cell_slots + self.dense.len()
    }

    /// Rough cycles to read a row and multiply it by a vector.
    pub(crate) fn row_cost(&self) -> usize {
        2 * self.dense.len() + 4 * self.groups.len() + 3 * self.row_entries() + 1
    }

    pub(crate) fn in_slots(&self, working: &Vector) -> Vector {
        self.to_slots.times(working.as_slice())
    }

    /// Turns sums over slots, such as a score, into sums over working columns.
    pub(crate) fn collect_slots(&self, sums: &[f64]) -> Vector {
        self.to_slots.transposed_times(sums)
    }

    pub(crate) fn in_user(&self, working: &Vector) -> Vector {
        self.to_user.times(working.as_slice())
    }

    pub(crate) fn in_working(&self, user: &[f64]) -> Vector {
        let working = self.to_user.solve_upper(user);
        if self.groups.iter().all(|group| group.centres.is_empty()) {
            return working;
        }
        // What a refined column holds of a later slope has yet to reach that slope's level.
        let missing = Vector::from_column_slice(user) - self.in_user(&working);
        working + self.to_user.solve_upper(missing.as_slice())
    }
}
