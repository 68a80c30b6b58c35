//! The curvature of the working set as a matrix. It grows with the set, and follows a changing
//! loss by secant updates until computing it afresh is worth the cost.

use super::active_set::ActiveSet;
use super::classes::class_products;
use super::column::{Column, total};
use super::cross::{coupled_products, cross_products};
use super::iterative::Curvature;
use super::likelihood::RowCurvature;
use super::subproblem::{Step, Subproblem};
use crate::kernels::vector::{add_scaled, dot};
use crate::{Result, Workers};

pub struct Gram {
    matrix: Vec<Vec<f64>>,
    /// The rows' curvatures when it was made, and the diagonal that their weights give.
    rows: RowCurvature,
    first_diagonal: Vec<f64>,
    /// Each update is the congruence by `I + s v'`, which a new column can be taken through too.
    updates: Vec<[Vec<f64>; 2]>,
    active: ActiveSet,
}

impl Gram {
    pub fn new(rows: RowCurvature) -> Self {
        let (matrix, first_diagonal, updates) = (Vec::new(), Vec::new(), Vec::new());
        Self { matrix, rows, first_diagonal, updates, active: ActiveSet::default() }
    }

    pub fn diagonal(&self) -> Vec<f64> {
        self.matrix.iter().enumerate().map(|(k, column)| column[k].max(0.0)).collect()
    }

    pub fn first_diagonal(&self) -> &[f64] {
        &self.first_diagonal
    }

    pub fn row_weights(&self) -> &[f64] {
        &self.rows.weights
    }

    /// The ridge in the factor as a multiple of the problem's, if there is a factor.
    pub fn ridge_ratio(&self, problem: &Subproblem) -> Option<f64> {
        self.active.ridge_ratio(&problem.ridge)
    }

    /// As `minimize`, but the model's curvature has `ratio` times the ridge, and so the old factor.
    pub fn minimize_with_ridge(
        &mut self,
        problem: &Subproblem,
        ratio: f64,
        workers: &Workers,
    ) -> Result<Step> {
        let pulls: Vec<f64> = problem
            .ridge
            .iter()
            .zip(problem.start)
            .map(|(ridge, at)| (ratio - 1.0) * ridge * at)
            .collect();
        let mut scores = problem.scores.to_vec();
        add_scaled(1.0, &pulls, &mut scores);
        let ridge = problem.ridge.iter().map(|ridge| ratio * ridge).collect();
        let stiffer = Subproblem { scores: &scores, ridge, ..problem.clone() };
        let mut step = self.minimize(&stiffer, stiffer.no_step(), workers)?;
        add_scaled(-1.0, &pulls, &mut step.slopes);
        Ok(step)
    }

    pub fn minimize(
        &mut self,
        problem: &Subproblem,
        from: Step,
        workers: &Workers,
    ) -> Result<Step> {
        self.active.minimize(&self.matrix, problem, from, workers)
    }

    /// Takes in the members that are new.
    pub fn extend(&mut self, members: &[Column], workers: &Workers) -> Result<()> {
        let (old, size) = (self.matrix.len(), members.len());
        if old == size {
            return Ok(());
        }
        let weights = &self.rows.weights;
        let products = if self.rows.coupling.is_some() {
            let mass = total(weights);
            self.first_diagonal
                .extend(members[old..].iter().map(|new| new.moments(weights, mass)[1]));
            coupled_products(members, old, &self.rows, workers)?
        } else {
            let products = if self.rows.classes > 1 {
                class_products(members, old, &self.rows, workers)?
            } else {
                cross_products(members, old, weights, workers)?
            };
            self.first_diagonal.extend(products[old..].iter().step_by(size + 1));
            products
        };
        for (k, products) in (old..).zip(products.chunks(size)) {
            let mut column = products[..=k].to_vec();
            for [step, image] in &self.updates {
                add_scaled(dot(step, &column), image, &mut column);
            }
            self.matrix.iter_mut().zip(&column).for_each(|(earlier, &value)| earlier.push(value));
            self.matrix.push(column);
        }
        Ok(())
    }

    /// The update of Broyden, Fletcher, Goldfarb and Shanno, after the score fell by `fall` over
    /// `step`. `false` means that the two disagree too much for one.
    pub fn learn(&mut self, step: Vec<f64>, fall: &[f64]) -> bool {
        let foreseen = self.product(&step);
        let (modelled, seen) = (dot(&step, &foreseen), dot(&step, fall));
        if !(seen > 0.25 * modelled && seen < 4.0 * modelled) {
            return false;
        }
        let added: Vec<f64> = fall.iter().map(|value| value / seen.sqrt()).collect();
        let taken: Vec<f64> = foreseen.iter().map(|value| value / modelled.sqrt()).collect();
        for (k, column) in self.matrix.iter_mut().enumerate() {
            add_scaled(added[k], &added, column);
            add_scaled(-taken[k], &taken, column);
        }
        self.active.add_outer(&added, 1.0);
        self.active.add_outer(&taken, -1.0);
        let image = added.iter().zip(&taken).map(|(a, b)| (a - b) / modelled.sqrt()).collect();
        self.updates.push([step, image]);
        true
    }

    /// It reads one triangle, as the speed is that of the cache.
    fn product(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; vector.len()];
        for (k, column) in self.matrix.iter().enumerate() {
            product[k] = dot(&column[..=k], &vector[..=k]);
            if vector[k] != 0.0 {
                add_scaled(vector[k], &column[..k], &mut product[..k]);
            }
        }
        product
    }
}

impl Curvature for Gram {
    fn reads_all(&self) -> bool {
        true
    }

    fn times(&self, _chosen: &[usize], vector: &[f64], workers: &Workers) -> Result<Vec<f64>> {
        workers.poll()?;
        Ok(self.product(vector))
    }

    fn sweep(
        &self,
        problem: &Subproblem,
        step: &Step,
        count: usize,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let Step { mut beta, mut slopes, .. } = step.clone();
        for _ in 0..count {
            workers.poll()?;
            for (k, column) in self.matrix.iter().enumerate() {
                let best = problem.best_alone(k, beta[k], slopes[k]);
                if best != beta[k] {
                    add_scaled(beta[k] - best, column, &mut slopes);
                    beta[k] = best;
                }
            }
        }
        Ok(beta)
    }
}
