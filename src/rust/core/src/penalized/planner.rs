//! Chooses how each subproblem is solved, from counts of work and never from a clock.

use super::classes::class_cost;
use super::column::total;
use super::cross::{coupled_cost, gram_cost};
use super::gram::Gram;
use super::iterative::{Effort, Implied, Iteration};
use super::passes::cost_of;
use super::rounded::Rounded;
use super::subproblem::{Step, Subproblem};
use crate::{Result, Workers};

/// The matrix of this many members, with its factor, takes about 150 MB.
pub const MOST_IN_MATRIX: usize = 3000;
/// Cycles that are not worth saving.
const NEGLIGIBLE_WORK: f64 = 3e6;
/// Products with the columns that conjugate gradients take for one lambda, in an easy problem.
const EASY_PRODUCTS: f64 = 12.0;
const MOST_PRODUCTS: usize = 200;
/// A linear model must check rounded steps against the rows, which this many products repay.
const REPAYING_PRODUCTS: f64 = 6.0;
/// Single precision can cut a squared excess by this much, and the rows must then be read.
const ROUNDED_FORCING: f64 = 1e-8;
/// A matrix is stale once a diagonal entry has changed by this factor more than the others have.
const STALE_RATIO: f64 = 1.6;
/// Or once the curvature has changed by this factor in a quarter of the rows that are to spare.
const STALE_ROW_RATIO: f64 = 2.0;
const STALE_RIDGE: f64 = 1.35;
/// A ridge is firm from this share of the curvature on.
const FIRM_RIDGE: f64 = 0.05;

pub struct Planner {
    gram: Option<Gram>,
    copy: Rounded,
    /// Whether the last step came from the copy, so that its slopes have lost digits.
    pub was_rounded: bool,
    is_quadratic: bool,
    /// Whether the matrix was made at the present point.
    is_fresh: bool,
    lambdas_left: f64,
    /// Products with the columns for the lambda before, and for this one.
    products: [f64; 2],
    /// Steps for this lambda, and those that a fresh matrix would have saved since the last one.
    steps: usize,
    wasted_steps: f64,
    /// Conjugate gradients on the matrix are not tried with this many products or fewer.
    too_few_products: usize,
}

fn making_cost(at: &Implied) -> f64 {
    let (columns, rows) = (at.set.columns(), at.rows.rows());
    match at.rows.classes {
        1 if at.rows.coupling.is_some() => coupled_cost(columns, rows),
        1 => gram_cost(columns, rows),
        classes => class_cost(columns, classes, rows),
    }
}

/// How many rows have a curvature, and in how many it has changed by much.
fn changed_rows(then: &[f64], now: &[f64]) -> (usize, usize) {
    then.iter().zip(now).fold((0, 0), |(used, changed), (&then, &now)| {
        let far = (then > STALE_ROW_RATIO * now) | (now > STALE_ROW_RATIO * then);
        (used + usize::from(then > 0.0), changed + usize::from(far))
    })
}

impl Planner {
    pub fn new(is_quadratic: bool) -> Self {
        Self {
            gram: None,
            copy: Rounded::default(),
            was_rounded: false,
            is_quadratic,
            is_fresh: false,
            lambdas_left: 1.0,
            products: [0.0; 2],
            steps: 0,
            wasted_steps: 0.0,
            too_few_products: EASY_PRODUCTS as usize,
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

    pub fn has_matrix(&self) -> bool {
        self.gram.is_some()
    }

    pub fn forget(&mut self) {
        self.gram = None;
    }

    pub fn forget_members(&mut self) {
        (self.gram, self.copy) = (None, Rounded::default());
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
        let size = at.set.columns().len() as f64;
        let renewal = making_cost(at) + size.powi(3) / 16.0;
        let step_cost = 3.0 * cost_of(at.set.columns())
            + 30.0 * at.rows.weights.len() as f64
            + 3.0 * size * size;
        let (used, changed) = changed_rows(gram.row_weights(), &at.rows.weights);
        let spare = used.saturating_sub(step.iter().filter(|&&by| by != 0.0).count()).max(used / 2);
        let worn = greatest > STALE_RATIO * least
            || 4 * changed > spare
            || renewal <= self.wasted_steps * step_cost;
        if worn || !gram.learn(step, fall) {
            self.forget();
        }
    }

    fn wants_matrix(&self, problem: &Subproblem, at: &Implied, may_round: bool) -> bool {
        let is_active = |&k: &usize| problem.start[k] != 0.0 && problem.lasso[k] > 0.0;
        let active = (0..problem.size()).filter(is_active).count();
        // An elastic net's firm ridge keeps the products few, and soon outdates a changing factor.
        let is_firm = active > 0
            && !self.is_quadratic
            && total(&problem.ridge) >= FIRM_RIDGE * total(&problem.diagonal);
        let (columns, rows) = (at.set.columns(), at.rows.weights.len());
        let (size, active) = (columns.len() as f64, active as f64);
        let making = making_cost(at) + (0.5 * (size + active)).powi(3) / 16.0;
        let made = self.gram.as_ref().map_or(0, |gram| gram.first_diagonal().len()) as f64;
        let renewals = if self.is_quadratic { 1.0 } else { 3.0 + self.lambdas_left / 8.0 };
        // Random columns need more products as they come to number as many as the rows. A path's
        // first guesses spare most of those, and where they do not, its counts soon show it.
        let most = if may_round { 0.15 } else { 0.6 };
        let crowding = if is_firm { 0.0 } else { (active / rows as f64).min(most).sqrt() };
        let expected = EASY_PRODUCTS * (1.0 + crowding) / (1.0 - crowding);
        let each = self.products[0].max(self.products[1]).max(expected);
        let upkeep = match (is_firm, active > 0.0 && total(&problem.ridge) > 0.0) {
            (true, _) => 100.0 + active / 48.0,
            // Each lambda then needs a new factor, or products with the matrix.
            (_, true) if self.is_quadratic => (1.5 * each).min(size / 6.0).max(8.0),
            _ => 8.0,
        } * (size * size);
        let exact = making * (renewals - (made / size).powi(2)) + self.lambdas_left * upkeep;
        let product = if may_round { 1.0 } else { 2.0 } * (cost_of(columns) + rows as f64);
        let iterative = (self.lambdas_left + 2.0) * each * product;
        columns.len() <= MOST_IN_MATRIX && (making <= NEGLIGIBLE_WORK || exact <= iterative)
    }

    fn iterate(
        &mut self,
        problem: &Subproblem,
        at: &Implied,
        effort: Effort,
        workers: &Workers,
    ) -> Result<Step> {
        let (columns, rows) = (at.set.columns(), at.rows.rows());
        let repays = !self.is_quadratic || self.products[0] >= REPAYING_PRODUCTS;
        self.was_rounded = effort.may_round && repays;
        if self.was_rounded {
            self.copy.extend(columns, [at.rows.classes, rows]);
        }
        let at = Implied { copy: self.was_rounded.then_some(&self.copy), ..*at };
        let forcing = effort.forcing.max(if self.was_rounded { ROUNDED_FORCING } else { 0.0 });
        let effort = Effort { most_products: MOST_PRODUCTS, forcing, ..effort };
        let mut iteration = Iteration::new(problem, &at, effort, workers);
        let (step, products) = (iteration.minimize()?, iteration.products);
        self.products[1] += products as f64;
        self.copy.count(columns, products);
        Ok(step)
    }

    pub fn minimize(
        &mut self,
        problem: &mut Subproblem,
        at: &Implied,
        mut effort: Effort,
        workers: &Workers,
    ) -> Result<Step> {
        effort.may_round &= Rounded::has_room_for(at.set.columns(), at.rows.rows());
        if !self.wants_matrix(problem, at, effort.may_round) {
            self.forget();
            return self.iterate(problem, at, effort, workers);
        }
        self.was_rounded = false;
        // What made the matrix worth while still holds when it is next renewed.
        self.products[1] = self.products[1].max(self.products[0]);
        let gram = self.gram.get_or_insert_with(|| {
            (self.is_fresh, self.wasted_steps) = (true, 0.0);
            Gram::new(at.rows.clone())
        });
        gram.extend(at.set.columns(), workers)?;
        problem.diagonal = gram.diagonal();
        let ratio = gram.ridge_ratio(problem);
        // A stale matrix is only a guide, and is little worse for the ridge of a recent lambda.
        let is_stale = !self.is_fresh && !self.is_quadratic;
        if let Some(ratio) = ratio.filter(|ratio| is_stale && (1.0..STALE_RIDGE).contains(ratio)) {
            return gram.minimize_with_ridge(problem, ratio, workers);
        }
        let mut step = problem.no_step();
        // A ridge changes the factor with every lambda. Products may cost less than a new one.
        let face =
            (0..problem.size()).filter(|&k| problem.start[k] != 0.0 || problem.lasso[k] == 0.0);
        let uses = if self.is_quadratic { 1 } else { 6 };
        effort.most_products = face.count().pow(2) / (6 * uses * problem.size().max(1));
        let has_ridge = problem.ridge.iter().any(|&ridge| ridge > 0.0);
        if has_ridge && effort.most_products > self.too_few_products && ratio != Some(1.0) {
            let mut iteration = Iteration::new(problem, gram, effort, workers);
            step = iteration.minimize()?;
            if iteration.products < effort.most_products {
                return Ok(step);
            }
            self.too_few_products = 2 * effort.most_products;
        }
        gram.minimize(problem, step, workers)
    }
}
