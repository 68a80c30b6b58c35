//! One pass of second-order implicit SGD, in batches that grow.
//!
//! `A` is the information of the rows seen so far. For a batch with score `g`, the direction is
//! `d = solve(A_new, g)`, and the length `t` maximises `loglik_batch(theta + t d) - t² d'A d / 2`.
//! For a linear model this is recursive least squares.

use std::ops::Range;

use super::rank::QUANTIZED_MAGNIFICATION;
use super::restraint::stiffening;
use super::schedule::batches;
use super::start::Start;
use super::trace::Trace;
use crate::design::Precision;
use crate::linalg::Cholesky;
use crate::method::{Accuracy, solve_implicit};
use crate::objective::{Line, Objective, Request, Sums, Totals};
use crate::{Error, Matrix, Result, Vector, Workers};

/// The information that `A` starts with, in rows. More would hold back nearly collinear columns.
const PRIOR_ROWS: f64 = 0.1;
/// After this many rows for each column, a dense `A` only needs scaling up.
const EXACT_ROWS_PER_COLUMN: usize = 40;
/// Cycles that are always worth spending on the exact information.
const FREE_WORK: usize = 4_000_000;
/// A batch that holds this many times a column's expected information is added exactly.
const SURPRISE: f64 = 4.0;
/// The implicit equation is solved on this many of a batch's rows. They stand for the others in
/// the change of the score along the step; the score itself comes from all.
const LINE_ROWS: usize = 2048;
/// With more columns than this, half as many, as one thread reads them.
const WIDE: usize = 200;
const LINE_ACCURACY: Accuracy = Accuracy { tolerance: 0.02, self_concordant: false };

/// Where the pass ended, and what it learnt.
pub struct Pass {
    pub theta: Vector,
    pub last_step: Vector,
    /// `A`, which rests on curvatures that sum to `sums.mass`.
    pub information: Matrix,
    /// `A` with its prior.
    pub factor: Option<Cholesky>,
    /// The precision that `A` shows to be enough.
    pub precision: Precision,
    pub sums: Sums,
    /// For a linear model, the score of all rows at `theta`.
    pub score: Vector,
}

struct Learner<'o, 'a> {
    objective: &'o Objective<'a>,
    workers: &'o Workers<'o>,
    pass: Pass,
    prior: Vector,
    /// `A` is `pass.information` times this.
    inflation: f64,
}

pub fn implicit_pass(
    objective: &Objective,
    start: &Start,
    trace: &mut Trace,
    workers: &Workers,
) -> Result<Pass> {
    let design = &objective.design;
    let (rows, columns) = (objective.rows(), design.columns());
    let exact_cost = objective.row_cost(Some(Precision::Double));
    let exact_rows = if objective.is_linear() || design.has_groups() {
        rows
    } else {
        // With few rows for each column, a further correction is cheaper than the second half.
        let most = EXACT_ROWS_PER_COLUMN * columns;
        (rows / 8).clamp(most / 2, most).max(FREE_WORK / exact_cost)
    };
    // A batch should cost more than the factorisation that follows it.
    let factor_cost = columns.pow(3) / 20 + 30 * columns.pow(2);
    let least_rows = (8 * columns).max(factor_cost / exact_cost).max((rows / 8).min(400));

    let prior = design.magnitudes().map(|size| PRIOR_ROWS * start.mass / rows as f64 * size * size);
    let pass = Pass {
        theta: start.theta.clone(),
        last_step: Vector::zeros(columns),
        information: Matrix::zeros(columns, columns),
        factor: None,
        // A linear model keeps its `A`, so its first batch must show that quantizing will do.
        precision: if objective.repays_quantizing() && !objective.is_linear() {
            Precision::Quantized
        } else {
            Precision::Double
        },
        sums: Sums::default(),
        score: Vector::zeros(columns),
    };
    let mut learner = Learner { objective, workers, pass, prior, inflation: 1.0 };
    workers.begin_pass();
    trace.record(0, design.in_user(&start.theta));
    let mut seen = 0;
    for batch in batches(rows, least_rows) {
        let count = batch.iter().map(Range::len).sum::<usize>();
        learner.learn(&batch, seen < exact_rows, seen + count == rows, start)?;
        if seen == 0 && objective.repays_quantizing() {
            learner.choose_precision();
        }
        seen += count;
        trace.record(seen, design.in_user(&learner.pass.theta));
    }
    Ok(learner.pass)
}

impl Learner<'_, '_> {
    fn learn(
        &mut self,
        batch: &[Range<usize>],
        exactly: bool,
        is_last: bool,
        start: &Start,
    ) -> Result<()> {
        let mut totals = self.read(batch, exactly, start)?;
        let before = self.inflation;
        let added = totals.expected.take();
        match &added {
            Some(added) => self.absorb(added, totals.sums),
            None => self.inflation += totals.sums.mass / self.pass.sums.mass,
        }
        if self.objective.is_linear() {
            // Carrying what the prior held back makes the recursion exact.
            self.pass.score += &totals.score;
            // The last step is left to Newton's method, which needs a factor without the prior.
            if is_last {
                return Ok(());
            }
        }
        if added.is_some() {
            self.factorize(&totals.score)?;
        }
        let Some(factor) = &self.pass.factor else { return Ok(()) };

        if self.objective.is_linear() {
            let step = factor.solve(&self.pass.score);
            self.pass.score -= &self.pass.information * &step;
            self.pass.theta += step;
            return Ok(());
        }
        let direction = factor.solve(&totals.score) / self.inflation;
        let gain = direction.dot(&totals.score);
        let resistance = match &added {
            Some(added) => (gain - direction.dot(&(added * &direction))).max(1e-9 * gain),
            None => gain * before / self.inflation,
        };
        if gain > 0.0 && gain.is_finite() {
            self.step(batch, &direction, gain, resistance)?;
        }
        Ok(())
    }

    /// The batch's totals. A step may have taken rows that it did not see out of the link's
    /// domain; the start is inside for all of them, so the estimate then falls back towards it.
    fn read(&mut self, batch: &[Range<usize>], mut exactly: bool, start: &Start) -> Result<Totals> {
        let mut retreats = [0.8, 0.5, 0.25].into_iter();
        loop {
            let information = exactly.then_some(self.pass.precision);
            let request = Request { information, diagonal: !exactly, ..Request::default() };
            let totals = self.objective.totals(batch, &self.pass.theta, request, self.workers)?;
            let overflow = totals.expected.as_ref().and_then(first_overflow);
            if totals.is_valid() && overflow.is_none() {
                if exactly || !self.is_surprising(&totals) {
                    return Ok(totals);
                }
                exactly = true;
            } else if self.pass.theta != start.theta {
                self.pass.theta =
                    start.theta.lerp(&self.pass.theta, retreats.next().unwrap_or(0.0));
            } else {
                return Err(overflow.map_or(Error::NotFinite, |column| Error::Overflow { column }));
            }
        }
    }

    fn is_surprising(&self, batch: &Totals) -> bool {
        let share = batch.sums.mass / self.pass.sums.mass;
        let expected = self.pass.information.diagonal() * share;
        let within = |(found, expected): (&f64, &f64)| *found <= SURPRISE * expected;
        !batch.diagonal.iter().zip(&expected).all(within)
    }

    fn absorb(&mut self, added: &Matrix, sums: Sums) {
        let pass = &mut self.pass;
        pass.information.zip_apply(added, |a, added| *a = *a * self.inflation + added);
        pass.sums.mass = pass.sums.mass * self.inflation + sums.mass;
        pass.sums.predictor_squares += sums.predictor_squares;
        self.prior *= self.inflation.min(1.0);
        self.inflation = 1.0;
    }

    fn factorize(&mut self, score: &Vector) -> Result<()> {
        let pass = &mut self.pass;
        let diagonal = pass.information.diagonal();
        let mut guarded = &diagonal + &self.prior;
        if self.objective.loss.has_unit_scale() {
            let magnitudes = self.objective.design.magnitudes();
            guarded.component_mul_assign(&stiffening(magnitudes, score, guarded.as_slice()));
        }
        pass.information.set_diagonal(&guarded);
        let threshold = if pass.precision == Precision::Quantized { 1e-5 } else { 1e-12 };
        let none = vec![false; diagonal.len()];
        pass.factor = Some(Cholesky::new(&pass.information, &none, threshold, self.workers)?);
        pass.information.set_diagonal(&diagonal);
        Ok(())
    }

    /// The implicit step: `t * resistance` equals the batch's slope at `theta + t * direction`.
    fn step(
        &mut self,
        batch: &[Range<usize>],
        direction: &Vector,
        gain: f64,
        resistance: f64,
    ) -> Result<()> {
        let rows: usize = batch.iter().map(Range::len).sum();
        let sample: Vec<_> = batch
            .iter()
            .step_by(rows.div_ceil(if self.pass.theta.len() > WIDE {
                LINE_ROWS / 2
            } else {
                LINE_ROWS
            }))
            .cloned()
            .collect();
        let (mut line, first) = Line::new(self.objective, &sample, &self.pass.theta, direction)?;
        // Curvature that the sample does not account for, as in rare levels, counts as constant.
        let (curvature, by_rows) = (gain - resistance, rows as f64 / line.rows() as f64);
        let weight = (curvature / first.curvature).min(by_rows).max(1.0);
        let unseen = if by_rows > 1.0 { curvature - weight * first.curvature } else { 0.0 };
        let stiffness = resistance + unseen.max(0.0);
        let mut staleness = 0.0;
        let mut equation = |length: f64| {
            let there = line.at(length)?;
            staleness = there.staleness;
            let slope = gain + weight * (there.slope - first.slope);
            Ok((length * stiffness - slope, stiffness + weight * there.curvature))
        };
        let at_zero = (-gain, stiffness + weight * first.curvature);
        let length = solve_implicit(&mut equation, at_zero, LINE_ACCURACY)?;
        self.pass.last_step = direction * length;
        self.pass.theta += &self.pass.last_step;
        // What was learnt at curvatures that have since moved counts for less.
        self.inflation *= 1.0 / (1.0 + staleness.min(1.0));
        Ok(())
    }

    fn choose_precision(&mut self) {
        let sound = |factor: &Cholesky| {
            factor.keeps_all_but(&vec![false; factor.size()])
                && factor.magnification() <= QUANTIZED_MAGNIFICATION
        };
        let enough = self.pass.factor.as_ref().is_some_and(sound);
        self.pass.precision = if enough { Precision::Quantized } else { Precision::Double };
    }
}

pub fn first_overflow(information: &Matrix) -> Option<usize> {
    (0..information.nrows()).find(|&j| !information[(j, j)].is_finite())
}
