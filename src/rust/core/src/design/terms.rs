//! From variables and terms to a design, with the columns in the order of R's `model.matrix()`.

use std::collections::BTreeMap;

use super::{Crossing, Dense, Design, Group, Product, Source};
use crate::data::{Codes, Column, Compressed, Rows};
use crate::linalg::{SparseColumn, SparseColumns};

/// Up to this many columns, a term's factors are cheaper as dense columns than as sums by cell.
const NARROW: usize = 3;

#[derive(Clone)]
pub struct Factor<'a> {
    pub(super) codes: Codes<'a>,
    pub(super) level_of_code: Vec<u32>,
    pub(super) codes_are_levels: bool,
    pub(super) levels: usize,
}

impl<'a> Factor<'a> {
    /// `level_of_code` gives the level, from zero, of each code that the rows hold.
    pub fn new(codes: Codes<'a>, level_of_code: Vec<u32>, levels: usize) -> Self {
        let codes_are_levels = (0..).zip(&level_of_code).all(|(code, &level)| code == level);
        Self { codes, level_of_code, codes_are_levels, levels }
    }
}

pub enum Variable<'a> {
    /// One column, or those of a matrix.
    Numeric(Vec<Column<'a>>),
    Categorical(Factor<'a>),
    /// It stays sparse where it is the only term.
    Sparse(Compressed<'a>),
}

/// How a factor's levels become columns. Numeric variables ignore it.
#[derive(Clone, Copy)]
pub enum Coding<'a> {
    Indicators,
    /// Indicators of all levels but the first.
    Treatment,
    /// A matrix with a row for each level, stored by column.
    Contrasts(&'a [f64]),
}

/// A variable as it enters a term.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub variable: usize,
    pub coding: Coding<'a>,
}

/// A user column: a product of `(variable, column)`s, times a value that depends on the cell.
#[derive(Clone)]
struct Recipe {
    numerics: Vec<(usize, usize)>,
    cell_values: SparseColumn,
}

struct Expansion {
    recipes: Vec<Recipe>,
    factors: Vec<usize>,
    cells: usize,
    /// How many columns the factors alone would make.
    factor_width: usize,
}

impl Coding<'_> {
    fn columns(self, levels: usize) -> Vec<SparseColumn> {
        let indicators = |first| (first..levels).map(|level| [(level, 1.0)].into()).collect();
        let non_zero = |column: &[f64]| {
            column.iter().copied().enumerate().filter(|&(_, value)| value != 0.0).collect()
        };
        match self {
            Self::Indicators => indicators(0),
            Self::Treatment => indicators(1),
            Self::Contrasts(matrix) => matrix.chunks(levels).map(non_zero).collect(),
        }
    }
}

fn expand(term: &[Part], variables: &[Variable]) -> Expansion {
    let constant = Recipe { numerics: Vec::new(), cell_values: [(0, 1.0)].into() };
    let mut so_far =
        Expansion { recipes: vec![constant], factors: Vec::new(), cells: 1, factor_width: 1 };
    for part in term {
        let earlier = std::mem::take(&mut so_far.recipes);
        match &variables[part.variable] {
            Variable::Numeric(columns) => so_far.recipes = times(&earlier, part, columns.len()),
            Variable::Sparse(matrix) => so_far.recipes = times(&earlier, part, matrix.width()),
            Variable::Categorical(factor) => {
                let coded = part.coding.columns(factor.levels);
                so_far.recipes.reserve(coded.len() * earlier.len());
                for level_values in &coded {
                    let crossed = earlier.iter().map(|r| r.crossed(level_values, so_far.cells));
                    so_far.recipes.extend(crossed);
                }
                so_far.factors.push(part.variable);
                so_far.cells *= factor.levels;
                so_far.factor_width *= coded.len();
            }
        }
    }
    so_far
}

/// Each recipe times each column of a numeric variable.
fn times(recipes: &[Recipe], part: &Part, width: usize) -> Vec<Recipe> {
    let with_column = |column| {
        recipes.iter().cloned().map(move |mut recipe| {
            recipe.numerics.push((part.variable, column));
            recipe
        })
    };
    (0..width).flat_map(with_column).collect()
}

impl Recipe {
    fn crossed(&self, level_values: &[(usize, f64)], stride: usize) -> Self {
        let mut cell_values = SparseColumn::new();
        for &(level, by) in level_values {
            for &(cell, value) in &self.cell_values {
                cell_values.push((cell + level * stride, value * by));
            }
        }
        Self { numerics: self.numerics.clone(), cell_values }
    }

    fn product<'a>(&self, variables: &[Variable<'a>]) -> Product<'a> {
        let columns = self.numerics.iter().filter_map(|&(v, column)| match &variables[v] {
            Variable::Numeric(columns) => Some(columns[column]),
            Variable::Sparse(matrix) => Some(Column::Sparse(matrix.column(column))),
            Variable::Categorical(_) => None,
        });
        Product { columns: columns.collect(), by_cell: None }
    }

    fn table(&self, cells: usize) -> Vec<f64> {
        let mut table = vec![0.0; cells];
        self.cell_values.iter().for_each(|&(cell, value)| table[cell] = value);
        table
    }
}

impl<'a> Design<'a> {
    /// The design of `terms` on `rows`, which must have been surveyed and found complete.
    pub fn new(
        variables: &[Variable<'a>],
        terms: &[Vec<Part>],
        intercept: bool,
        rows: Rows<'a>,
    ) -> Self {
        if let [only] = terms.concat().as_slice()
            && let Variable::Sparse(matrix) = variables[only.variable]
        {
            return Self::of_sparse(matrix, intercept, rows);
        }
        let mut crossings = Vec::new();
        let mut groups: Vec<Group> = Vec::new();
        let mut dense = Vec::new();
        let mut crossing_of = BTreeMap::new();
        let mut group_of = BTreeMap::new();
        let mut cell_slots = 0;
        // `None` stands for the next dense slot, whose number depends on the count of cells.
        let mut columns = Vec::new();

        let constant = intercept.then_some(&[][..]);
        for term in constant.into_iter().chain(terms.iter().map(Vec::as_slice)) {
            let Expansion { recipes, factors, cells, factor_width } = expand(term, variables);
            let crossing = (!factors.is_empty()).then(|| {
                *crossing_of.entry(factors).or_insert_with_key(|factors| {
                    crossings.push(Crossing::new(factors, variables, cells));
                    crossings.len() - 1
                })
            });
            columns.reserve(recipes.len());
            for mut recipe in recipes {
                // A few contrasts of very many levels would make tables larger than the columns.
                let by_sums = factor_width > NARROW && cells <= 64 * factor_width;
                let Some(crossing) = crossing.filter(|_| by_sums) else {
                    let mut product = recipe.product(variables);
                    product.by_cell = crossing.map(|crossing| (crossing, recipe.table(cells)));
                    dense.push(Dense { source: Source::Product(product), centre: 0.0, scale: 1.0 });
                    columns.push(None);
                    continue;
                };
                let first_slot =
                    *group_of.entry((crossing, recipe.numerics.clone())).or_insert_with(|| {
                        let product = recipe.product(variables);
                        let multiplier = (!product.columns.is_empty()).then_some(product);
                        let first_slot = cell_slots;
                        groups.push(Group {
                            crossing,
                            multiplier,
                            first_slot,
                            cells,
                            centres: Vec::new(),
                            magnitude: 1.0,
                        });
                        cell_slots += cells;
                        first_slot
                    });
                recipe.cell_values.iter_mut().for_each(|(cell, _)| *cell += first_slot);
                columns.push(Some(recipe.cell_values));
            }
        }

        let mut slots = cell_slots;
        let mut next_dense = || {
            slots += 1;
            [(slots - 1, 1.0)].into()
        };
        let columns: Vec<_> =
            columns.into_iter().map(|column| column.unwrap_or_else(&mut next_dense)).collect();
        let to_user = SparseColumns::identity(columns.len());
        let to_slots = SparseColumns { rows: slots, columns };
        Self {
            rows,
            partitions: None,
            intercept,
            crossings,
            groups,
            dense,
            sparse: None,
            cell_slots,
            to_slots,
            to_user,
        }
    }
}

impl<'a> Crossing<'a> {
    fn new(members: &[usize], variables: &[Variable<'a>], cells: usize) -> Self {
        let factors = members.iter().filter_map(|&v| match &variables[v] {
            Variable::Categorical(factor) => Some(factor.clone()),
            Variable::Numeric(_) | Variable::Sparse(_) => None,
        });
        Self { factors: factors.collect(), cells }
    }
}
