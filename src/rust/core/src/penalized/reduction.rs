//! A ridge path with many more columns than rows, in no more columns than rows.
//!
//! The penalised columns `Z`, each divided by the root of its penalty, matter only through `Z Z'`.
//! Any `L` with `L L' = Z Z'` gives the same predictors under a plain ridge, and the coefficients
//! `Z' a` match those `L' a` of `L`.

use super::column::{Column, add_products};
use super::passes::{cost_of, each_column, slabs};
use super::solver::Solution;
use super::standard::Standard;
use crate::design::Stored;
use crate::kernels::cross::{Panel, add_cross_products};
use crate::kernels::vector::{add_scaled, range};
use crate::parallel::Cost;
use crate::{Result, Workers};

const MOST_ROWS: usize = 2500;
/// Columns whose sizes differ more than this would lose digits in a sum of their squares.
const WIDEST_RATIO: f64 = 100.0;
/// A row that the others leave this share of the largest square adds no direction.
const DEPENDENT: f64 = 1e-13;
const PANEL_COLUMNS: usize = 128;

pub struct Reduction {
    /// The penalised columns, and the weight of each one's ridge.
    replaced: Vec<(usize, f64)>,
    /// The columns of `L`, and the row in which each later one is 0.
    pub roots: Vec<Stored<'static>>,
    pivots: Vec<usize>,
}

impl Reduction {
    /// For centred columns. `None` where it would not pay over this many `lambdas`.
    pub fn new(
        standard: &Standard,
        weights: &[f64],
        lambdas: usize,
        workers: &Workers,
    ) -> Result<Option<Self>> {
        let penalised: Vec<usize> = standard
            .usable
            .iter()
            .copied()
            .filter(|&j| j < standard.width && !standard.is_free(j))
            .collect();
        let (mut columns, rows) = (standard.select(&penalised), weights.len());
        let (least, greatest) =
            range(&penalised.iter().map(|&j| standard.ridge[j].sqrt()).collect::<Vec<_>>());
        let cost = (rows * rows) as f64 * (0.08 * columns.len() as f64 + rows as f64);
        if rows > MOST_ROWS.min(columns.len() / 2)
            || greatest > WIDEST_RATIO * least
            || cost > 5.0 * lambdas as f64 * cost_of(&columns)
        {
            return Ok(None);
        }
        for (column, &j) in columns.iter_mut().zip(&penalised) {
            column.scale /= standard.ridge[j].sqrt();
        }
        let (roots, pivots) =
            pivoted_root(&row_products(&columns, weights, workers)?, rows, workers)?;
        Ok(Some(Self {
            replaced: penalised.iter().map(|&j| (j, standard.ridge[j])).collect(),
            roots: roots
                .into_iter()
                .map(|root| Stored { rows: None, values: root.into() })
                .collect(),
            pivots,
        }))
    }

    /// Rewrites solutions in which the roots follow each class's copy of the user's `columns`, in
    /// those copies.
    pub fn restore(
        &self,
        solutions: &mut [Solution],
        columns: &[Column],
        (classes, intercept): (usize, bool),
        workers: &Workers,
    ) -> Result<()> {
        let rows = self.roots.first().map_or(0, |root| root.values.len());
        let first_roots =
            (0..classes).map(|class| classes * columns.len() + class * self.roots.len());
        let duals: Vec<Stored> = solutions
            .iter()
            .flat_map(|solution| first_roots.clone().map(|first| self.dual(solution, first, rows)))
            .collect();
        let duals: Vec<Column> = duals.iter().map(Column::new).collect();
        let replaced: Vec<Column> = self.replaced.iter().map(|&(j, _)| columns[j]).collect();
        let ones = vec![1.0; rows];
        let with_duals = |column: &Column| {
            let (mut values, mut products) = (vec![0.0; rows], vec![0.0; duals.len()]);
            column.weighted(&ones, &mut values);
            add_products(&duals, &values, 0.0, &mut products);
            products
        };
        let products = each_column(&replaced, with_duals, workers)?;
        for (k, Solution { coefficients, .. }) in solutions.iter_mut().enumerate() {
            coefficients.retain(|entry| entry.0 < classes * columns.len());
            coefficients.reserve_exact(classes * replaced.len());
            for (&(j, ridge), products) in self.replaced.iter().zip(&products) {
                for (class, product) in products[k * classes..][..classes].iter().enumerate() {
                    let value = product / ridge * columns[j].scale;
                    coefficients.push((class * columns.len() + j, value));
                    if intercept {
                        coefficients[class].1 -= value * columns[j].centre;
                    }
                }
            }
        }
        Ok(())
    }

    /// The `a`, on the pivot rows, for which `L' a` is the solution's coefficients of the roots.
    fn dual(&self, solution: &Solution, first_root: usize, rows: usize) -> Stored<'static> {
        let mut wanted = vec![0.0; self.roots.len()];
        let own = first_root..first_root + wanted.len();
        for &(j, value) in solution.coefficients.iter().filter(|entry| own.contains(&entry.0)) {
            wanted[j - first_root] = value;
        }
        let mut dual = vec![0.0; rows];
        for ((root, &pivot), wanted) in self.roots.iter().zip(&self.pivots).zip(wanted).rev() {
            dual[pivot] = (wanted - Column::new(root).dot(&dual, 0.0)) / root.values[pivot];
        }
        Stored { rows: None, values: dual.into() }
    }
}

/// The upper triangle of `Z Z'`, with zeros for the rows of no weight.
fn row_products(columns: &[Column], weights: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    let rows = weights.len();
    let used: Vec<f64> = weights.iter().map(|&weight| f64::from(weight > 0.0)).collect();
    let mut all = vec![0.0; rows * rows];
    workers.begin_pass();
    workers.fold(
        &slabs(columns.len(), PANEL_COLUMNS),
        Cost { per_row: rows * (rows / 12 + 3), merged: rows * rows },
        || (Panel::zeros(PANEL_COLUMNS, rows), vec![0.0; PANEL_COLUMNS * rows]),
        |(panel, values), groups| {
            let mut part = vec![0.0; rows * rows];
            for group in groups {
                values[group.len() * rows..].fill(0.0);
                for (column, values) in columns[group.clone()].iter().zip(values.chunks_mut(rows)) {
                    column.weighted(&used, values);
                }
                for i in 0..rows {
                    let row = values[i..].iter().step_by(rows);
                    panel.column_mut(i).iter_mut().zip(row).for_each(|(out, &value)| *out = value);
                }
                add_cross_products(panel, 0..group.len(), rows, 1.0, &mut part);
            }
            Ok(part)
        },
        |part| add_scaled(1.0, &part, &mut all),
    )?;
    Ok(all)
}

/// Cholesky's factor of an upper triangle, taking the largest remaining pivot each time.
fn pivoted_root(
    upper: &[f64],
    size: usize,
    workers: &Workers,
) -> Result<(Vec<Vec<f64>>, Vec<usize>)> {
    let entry = |i: usize, j: usize| upper[i.max(j) * size + i.min(j)];
    let mut rest: Vec<f64> = (0..size).map(|i| entry(i, i)).collect();
    let least = DEPENDENT * range(&rest).1;
    let (mut roots, mut pivots) = (Vec::<Vec<f64>>::new(), Vec::<usize>::new());
    while let Some(pivot) =
        (0..size).filter(|&i| rest[i] > least).max_by(|&a, &b| rest[a].total_cmp(&rest[b]))
    {
        workers.poll()?;
        let mut root: Vec<f64> = (0..size).map(|i| entry(i, pivot)).collect();
        roots.iter().for_each(|earlier| add_scaled(-earlier[pivot], earlier, &mut root));
        pivots.iter().for_each(|&earlier| root[earlier] = 0.0);
        let scale = 1.0 / rest[pivot].sqrt();
        for (value, rest) in root.iter_mut().zip(&mut rest) {
            *value *= scale;
            *rest -= *value * *value;
        }
        rest[pivot] = 0.0;
        roots.push(root);
        pivots.push(pivot);
    }
    Ok((roots, pivots))
}
