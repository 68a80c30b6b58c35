//! The minimum of a subproblem from products with its curvature alone.
//!
//! Conjugate gradients run with the signs fixed, and coefficients that cross zero are put there.
//! Where that loses most of the gain, sweeps of coordinate descent find better signs.

use super::column::{add_columns, total};
use super::likelihood::RowCurvature;
use super::rounded::Rounded;
use super::subproblem::{Step, Subproblem};
use super::working_set::WorkingSet;
use crate::kernels::vector::{add_scaled, all, apply, dot};
use crate::{Result, Workers};

/// Once signs are crossed, the face is left after this cut, or after so many products.
const CROSSED_CUT: f64 = 0.02;
const CROSSED_PRODUCTS: usize = 25;
const MOST_SWEEPS: usize = 16;

pub trait Curvature {
    /// Whether a product costs as much for some members as for all.
    fn reads_all(&self) -> bool;

    /// The product with a `vector` that is zero but for the `chosen` members. Unless it reads all,
    /// so is the result.
    fn times(&self, chosen: &[usize], vector: &[f64], workers: &Workers) -> Result<Vec<f64>>;

    /// The coefficients after `count` sweeps of coordinate descent from `step`.
    fn sweep(
        &self,
        problem: &Subproblem,
        step: &Step,
        count: usize,
        workers: &Workers,
    ) -> Result<Vec<f64>>;
}

#[derive(Clone, Copy)]
pub struct Effort {
    /// The duality gap that would end the fit.
    pub target: f64,
    /// The remainder is a bound if the curvature is at least its diagonal over this number.
    pub caution: f64,
    /// Where another model follows a step that gains more than the target, the share of the
    /// squared excess that such a step may leave. Else 0.
    pub forcing: f64,
    pub most_products: usize,
    /// Whether products may be taken in single precision.
    pub may_round: bool,
}

pub struct Iteration<'i> {
    problem: &'i Subproblem<'i>,
    curvature: &'i dyn Curvature,
    effort: Effort,
    workers: &'i Workers<'i>,
    /// For each member, what its squared excess counts for in a size, and in a remainder.
    measures: [Vec<f64>; 2],
    /// The squared excess at which a provisional step is good enough.
    forced: f64,
    pub products: usize,
}

impl<'i> Iteration<'i> {
    pub fn new(
        problem: &'i Subproblem,
        curvature: &'i dyn Curvature,
        effort: Effort,
        workers: &'i Workers<'i>,
    ) -> Self {
        let measures = [[1.0, 1.0], [0.5, effort.caution]].map(|[share, caution]| {
            let parts = problem.diagonal.iter().zip(&problem.ridge);
            parts.map(|(own, ridge)| share / (ridge + f64::MIN_POSITIVE + own / caution)).collect()
        });
        Self { problem, curvature, effort, workers, measures, forced: 0.0, products: 0 }
    }

    /// The squared size of the members' excess, and the fall of the model that it could hide.
    fn measure(&self, excess: &[f64]) -> (f64, f64) {
        let mut squares = vec![0.0; excess.len()];
        multiply(excess, excess, &mut squares);
        (dot(&squares, &self.measures[0]), dot(&squares, &self.measures[1]))
    }

    fn is_done(&self, (size, remainder): (f64, f64), gain: f64, share: f64) -> bool {
        let Effort { target, most_products, .. } = self.effort;
        remainder <= share * target
            || (gain > share * target && size <= 2.0 * share * self.forced)
            || self.products >= most_products
            || size.is_nan()
    }

    pub fn minimize(&mut self) -> Result<Step> {
        let problem = self.problem;
        let (mut step, mut sweeps) = (problem.no_step(), 1);
        if let Some(guess) = &problem.guess {
            let trial = self.moved(&step, guess.clone())?;
            if problem.gain(&trial) > 0.0 {
                step = trial;
            }
        }
        let first = self.products;
        loop {
            let excess: Vec<f64> = (0..problem.size()).map(|k| problem.excess(&step, k)).collect();
            let (measured, gain) = (self.measure(&excess), problem.gain(&step));
            if self.products == first {
                self.forced = self.effort.forcing * measured.0;
            }
            if self.is_done(measured, gain, 0.5) {
                return Ok(Step { remainder: measured.1, ..step });
            }
            let (trial, hoped) = self.cross_face(&step, excess, gain)?;
            let gained = problem.gain(&trial) - gain;
            let rounding = 1e-12 * gain;
            if gained > -rounding {
                step = trial;
            }
            if gained > 0.3 * hoped - rounding && hoped > 0.0 {
                sweeps = 1;
            } else {
                let beta = self.curvature.sweep(problem, &step, sweeps, self.workers)?;
                step = self.moved(&step, beta)?;
                self.products += 2 * sweeps;
                sweeps = MOST_SWEEPS.min(2 * sweeps);
            }
        }
    }

    fn moved(&mut self, from: &Step, beta: Vec<f64>) -> Result<Step> {
        let all: Vec<usize> = (0..beta.len()).collect();
        let back: Vec<f64> = from.beta.iter().zip(&beta).map(|(old, new)| old - new).collect();
        let mut slopes = self.curvature.times(&all, &back, self.workers)?;
        add_scaled(1.0, &from.slopes, &mut slopes);
        self.products += 1;
        Ok(Step { beta, slopes, remainder: 0.0 })
    }

    /// Preconditioned conjugate gradients. Also returns what they would gain if no sign changed.
    fn cross_face(&mut self, from: &Step, mut excess: Vec<f64>, gain: f64) -> Result<(Step, f64)> {
        let problem = self.problem;
        let size = problem.size();
        let face: Vec<usize> =
            (0..size).filter(|&k| excess[k] != 0.0 || from.beta[k] != 0.0).collect();
        // The side of zero to which each is bound, if any, and 1 for those on the face.
        let (mut sides, mut is_moving) = (vec![0.0; size], vec![0.0; size]);
        for &k in &face {
            is_moving[k] = 1.0;
            sides[k] = if problem.lasso[k] > 0.0 { problem.side(from, k) } else { 0.0 };
        }
        let Step { mut beta, mut slopes, .. } = from.clone();
        let (mut direction, mut scratch) = (vec![0.0; size], vec![0.0; size]);
        let first_size = self.measure(&excess).0;
        let (mut size, mut memory, mut hoped, mut any_crossed) = (first_size, 0.0, 0.0, false);
        for count in 1.. {
            multiply(&excess, &self.measures[0], &mut scratch);
            apply(&scratch, &mut direction, |earlier, steepest| steepest + memory * earlier);
            let mut product = self.curvature.times(&face, &direction, self.workers)?;
            self.products += 1;
            multiply(&problem.ridge, &direction, &mut scratch);
            let length = size / (dot(&direction, &product) + dot(&direction, &scratch));
            if !(length > 0.0 && length < 1e12) {
                break;
            }
            add_scaled(length, &direction, &mut beta);
            add_scaled(-length, &product, &mut slopes);
            apply(&is_moving, &mut product, |value, by| value * by);
            add_scaled(1.0, &scratch, &mut product);
            add_scaled(-length, &product, &mut excess);
            hoped += 0.5 * length * size;
            let measured = self.measure(&excess);
            (memory, size) = (measured.0 / size, measured.0);
            multiply(&beta, &sides, &mut scratch);
            any_crossed = !all(&scratch, |value| value >= 0.0);
            let spent = size <= CROSSED_CUT * first_size || count >= CROSSED_PRODUCTS;
            if self.is_done(measured, gain + hoped, 0.4) || (any_crossed && spent) {
                break;
            }
        }
        if !any_crossed && (self.curvature.reads_all() || face.len() == beta.len()) {
            return Ok((Step { beta, slopes, remainder: 0.0 }, hoped));
        }
        apply(&sides, &mut beta, |value, side| if value * side < 0.0 { 0.0 } else { value });
        Ok((self.moved(from, beta)?, hoped))
    }
}

fn multiply(a: &[f64], b: &[f64], out: &mut [f64]) {
    out.copy_from_slice(a);
    apply(b, out, |a, b| a * b);
}

/// The curvature as the columns and the rows imply it. Sweeps leave out any coupling of the rows,
/// which only shortens their steps.
pub struct Implied<'c> {
    pub set: &'c WorkingSet<'c>,
    pub rows: &'c RowCurvature,
    /// Each column's weighted sum, and that of its square.
    pub moments: &'c [[f64; 2]],
    /// What products read in place of the columns.
    pub copy: Option<&'c Rounded>,
}

impl Curvature for Implied<'_> {
    fn reads_all(&self) -> bool {
        self.copy.is_some()
    }

    fn times(&self, chosen: &[usize], vector: &[f64], workers: &Workers) -> Result<Vec<f64>> {
        if let Some(copy) = self.copy {
            return copy.times(self.set.columns(), self.rows, vector, workers);
        }
        let weigh = |slab, values: &mut [f64], _: &mut [f64]| {
            self.rows.weigh(slab, values);
            Ok([0.0; 2])
        };
        let by: Vec<f64> = chosen.iter().map(|&k| vector[k]).collect();
        let found = self.set.round_trip(chosen, &by, false, weigh, workers)?.products;
        let mut product = vec![0.0; vector.len()];
        chosen.iter().zip(found).for_each(|(&k, value)| product[k] = value);
        Ok(product)
    }

    fn sweep(
        &self,
        problem: &Subproblem,
        step: &Step,
        count: usize,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let (columns, mut beta) = (self.set.columns(), step.beta.clone());
        let mut by_class = vec![Vec::new(); self.rows.classes];
        (0..columns.len()).for_each(|k| by_class[columns[k].class as usize].push(k));
        // The moves of the classes that are done, times their shares, reach those that follow.
        let mut means = vec![0.0; self.rows.rows()];
        for (class, members) in by_class.iter().enumerate() {
            let (shares, mut moves) = (self.rows.shares_of(class), means.clone());
            apply(shares, &mut moves, |mean, share| -mean * share);
            let order = (0..count).flat_map(|_| members.iter().copied());
            let rows = (self.rows.weights_of(class), moves);
            self.sweep_class(problem, &step.slopes, order, rows, &mut beta, workers)?;
            if class + 1 < by_class.len() {
                let mut moves = vec![0.0; means.len()];
                add_columns(
                    members.iter().map(|&k| (columns[k], beta[k] - step.beta[k])),
                    &mut moves,
                );
                apply(shares, &mut moves, |by, share| by * share);
                add_scaled(1.0, &moves, &mut means);
            }
        }
        Ok(beta)
    }
}

impl Implied<'_> {
    /// `slopes` are those from before the rows' weighted `moves`.
    fn sweep_class(
        &self,
        problem: &Subproblem,
        slopes: &[f64],
        order: impl Iterator<Item = usize>,
        (weights, mut moves): (&[f64], Vec<f64>),
        beta: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        // The rows' weighted moves are `moves + shift * weights`, so that centring costs nothing.
        let (mass, mut moves_sum, mut shift) = (total(weights), total(&moves), 0.0);
        let mut scratch = vec![0.0; weights.len()];
        for k in order {
            let (column, sum) = (&self.set.columns()[k], self.moments[k][0]);
            let slope = slopes[k] - column.dot(&moves, moves_sum) - shift * sum;
            let best = problem.best_alone(k, beta[k], slope);
            let change = best - std::mem::replace(&mut beta[k], best);
            if change == 0.0 {
                continue;
            }
            workers.poll()?;
            moves_sum += change * sum;
            if column.dense().is_some() {
                column.weighted(weights, &mut scratch);
                add_scaled(change, &scratch, &mut moves);
            } else {
                let by = change * column.scale;
                column.entries().for_each(|(row, value)| moves[row] += by * value * weights[row]);
                moves_sum += by * column.centre * mass;
                shift -= by * column.centre;
            }
        }
        Ok(())
    }
}
