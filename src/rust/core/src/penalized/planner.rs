//! Chooses how each subproblem is solved, from counts of work and never from a clock.

use super::column::Column;
use super::gram::{Gram, gram_cost};
use super::iterative::{Effort, Implied, Iteration};
use super::passes::cost_of;
use super::subproblem::{Step, Subproblem};
use crate::{Result, Workers};

/// The matrix of this many members, with its factor, takes about 150 MB.
pub const MOST_IN_MATRIX: usize = 3000;
/// Cycles that are not worth saving.
const NEGLIGIBLE_WORK: f64 = 3e6;
/// Products with the columns that conjugate gradients take for one lambda, in an easy problem.
const EASY_PRODUCTS: f64 = 12.0;
const MOST_PRODUCTS: usize = 200;
/// A matrix is stale once a diagonal entry has changed by this factor more than the others have.
const STALE_RATIO: f64 = 1.6;
/// Below this many members, a new factor is cheaper than conjugate gradients on the matrix.
const FEW_MEMBERS: usize = 100;

pub struct Planner {
    gram: Option<Gram>,
    is_quadratic: bool,
    /// Whether the matrix was made at the present point.
    is_fresh: bool,
    lambdas_left: f64,
    /// Products with the columns for the lambda before, and for this one.
    products: [f64; 2],
    /// Steps for this lambda, and those that a fresh matrix would have saved since the last one.
    steps: usize,
    wasted_steps: f64,
}

impl Planner {
    pub fn new(is_quadratic: bool) -> Self {
        Self {
            gram: None,
            is_quadratic,
            is_fresh: false,
            lambdas_left: 1.0,
            products: [0.0; 2],
            steps: 0,
            wasted_steps: 0.0,
        }
    }

    pub fn begin_lambda(&mut self, lambdas_left: usize) {
        self.lambdas_left = lambdas_left as f64;
        (self.products, self.steps) = ([self.products[1], 0.0], 0);
    }

    /// Whether steps rest on the curvature of an earlier point.
    pub fn is_stale(&self) -> bool {
        self.gram.is_some() && !self.is_fresh && !self.is_quadratic
    }

    pub fn forget(&mut self) {
        self.gram = None;
    }

    /// Hears of a move by `step`, over which the score fell by `fall`.
    pub fn observe(&mut self, step: Vec<f64>, fall: &[f64], at: &Implied) {
        let Some(gram) = self.gram.as_mut().filter(|_| !self.is_quadratic) else { return };
        self.is_fresh = false;
        self.steps += 1;
        self.wasted_steps += if self.steps > 2 { 1.0 } else { 0.25 };
        let ratios = gram.first_diagonal().iter().zip(at.moments).map(|(then, now)| now[1] / then);
        let (least, greatest) =
            ratios.fold((1.0, 1.0), |(least, greatest), r| (r.min(least), r.max(greatest)));
        let size = at.columns.len() as f64;
        let renewal = gram_cost(at.columns, at.weights.len()) + size.powi(3) / 16.0;
        let step_cost =
            3.0 * cost_of(at.columns) + 30.0 * at.weights.len() as f64 + 3.0 * size * size;
        let worn = greatest > STALE_RATIO * least || renewal <= self.wasted_steps * step_cost;
        if worn || !gram.learn(step, fall) {
            self.forget();
        }
    }

    fn wants_matrix(&self, columns: &[Column], rows: usize) -> bool {
        let (size, product) = (columns.len() as f64, 2.0 * cost_of(columns) + 2.0 * rows as f64);
        let making = gram_cost(columns, rows) + size.powi(3) / 16.0;
        let renewals = if self.is_quadratic { 1.0 } else { 3.0 + self.lambdas_left / 8.0 };
        let exact = making * renewals + self.lambdas_left * 4.0 * size * size;
        let each = self.products[0].max(self.products[1]).max(EASY_PRODUCTS);
        let iterative = (self.lambdas_left + 2.0) * each * product;
        // A matrix that is much larger than its columns is kept only by a problem that needs it.
        let kept = self.gram.is_some() && size * size <= 4.0 * product.max(NEGLIGIBLE_WORK / 30.0);
        columns.len() <= MOST_IN_MATRIX && (kept || making <= NEGLIGIBLE_WORK || exact <= iterative)
    }

    pub fn minimize(
        &mut self,
        problem: &mut Subproblem,
        at: &Implied,
        mut effort: Effort,
        workers: &Workers,
    ) -> Result<Step> {
        if !self.wants_matrix(at.columns, at.weights.len()) {
            self.forget();
            effort.most_products = MOST_PRODUCTS;
            let mut iteration = Iteration::new(problem, at, effort, workers);
            let step = iteration.minimize()?;
            self.products[1] += iteration.products as f64;
            return Ok(step);
        }
        // What made the matrix worth while still holds when it is next renewed.
        self.products[1] = self.products[1].max(self.products[0]);
        let gram = self.gram.get_or_insert_with(|| {
            (self.is_fresh, self.wasted_steps) = (true, 0.0);
            Gram::new(at.weights.to_vec())
        });
        gram.extend(at.columns, workers)?;
        problem.diagonal = gram.diagonal();
        let mut step = problem.no_step();
        // A ridge changes the factor with every lambda.
        let ridged = problem.ridge.iter().filter(|&&ridge| ridge > 0.0).count();
        if ridged > FEW_MEMBERS && !gram.has_factor_for(problem) {
            (effort.most_products, effort.provisional) = (ridged / 5, false);
            step = Iteration::new(problem, gram, effort, workers).minimize()?;
            if step.remainder <= 0.5 * effort.target {
                return Ok(step);
            }
        }
        gram.minimize(problem, step, workers)
    }
}
