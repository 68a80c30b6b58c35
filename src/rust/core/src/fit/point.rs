//! The current estimate of a fit, with all that the last pass found there.

use super::certificate::Information;
use super::implicit_pass::{Pass, first_overflow};
use super::rank::{Estimate, Rank};
use super::restraint::stiffening;
use super::secant::Secant;
use super::{Fit, Outcome, Trace};
use crate::design::Precision;
use crate::linalg::Cholesky;
use crate::objective::{Objective, Request, Sums, Totals};
use crate::{Error, Matrix, Result, Vector, Workers};

pub struct Point<'o, 'a> {
    pub objective: Objective<'a>,
    pub workers: &'o Workers<'o>,
    pub theta: Vector,
    pub score: Vector,
    pub sums: Sums,
    pub information: Option<Information>,
    pub precision: Precision,
    pub rank: Rank,
    pub trace: Trace,
    /// Serves until the exact information is known.
    rough: Option<Secant>,
    spreads: Vector,
}

impl<'o, 'a> Point<'o, 'a> {
    /// A point that has yet to `adopt` any totals.
    pub fn new(objective: Objective<'a>, workers: &'o Workers<'o>) -> Self {
        let columns = objective.design.columns();
        Self {
            spreads: objective.design.spreads(),
            objective,
            workers,
            theta: Vector::zeros(columns),
            score: Vector::zeros(columns),
            sums: Sums::default(),
            information: None,
            precision: Precision::Double,
            rank: Rank::new(columns),
            trace: Trace::default(),
            rough: None,
        }
    }

    /// Takes over what the implicit pass learnt about the information.
    pub fn inherit(&mut self, pass: &mut Pass) {
        self.rank.observe(&self.objective.design, &pass.information, pass.sums.mass);
        self.precision = pass.precision;
        self.rough = pass.factor.take().map(|factor| Secant::new(factor, pass.sums.mass));
    }

    pub fn has_rough_metric(&self) -> bool {
        self.rough.is_some()
    }

    /// A full pass at `theta`, with the drift from the anchor if there is one.
    pub fn evaluate(&self, theta: &Vector, with_information: bool) -> Result<Totals> {
        let request = Request {
            deviance: true,
            information: with_information.then_some(self.precision),
            observed: true,
            anchor: self.information.as_ref().map(|information| &information.anchor),
            ..Request::default()
        };
        self.workers.begin_pass();
        self.objective.totals(&self.objective.all_blocks(), theta, request, self.workers)
    }

    /// Moves to `theta`, where a pass found `totals`.
    pub fn adopt(&mut self, theta: Vector, mut totals: Totals) -> Result<()> {
        if let Some(rough) = self.rough.as_mut().filter(|_| self.sums.mass > 0.0) {
            rough.observe(&theta - &self.theta, &self.score - &totals.score);
        }
        self.theta = theta;
        while let Some(expected) = totals.expected.take() {
            (self.information, self.rough) = (None, None);
            self.information = self.factorize(expected, totals.observed.take(), totals.sums)?;
            if self.information.is_none() {
                totals = self.evaluate(&self.theta, true)?;
            }
        }
        (self.score, self.sums) = (totals.score, totals.sums);
        Ok(())
    }

    /// Starts at `theta` with no implicit pass.
    pub fn begin_at(&mut self, theta: Vector) -> Result<()> {
        let estimate = self.objective.design.in_user(&theta);
        self.trace.record(0, estimate.clone());
        self.trace.record(self.objective.rows(), estimate);
        self.theta = theta;
        self.refresh()
    }

    /// Computes the information where the estimate stands.
    pub fn refresh(&mut self) -> Result<()> {
        let totals = self.evaluate(&self.theta, true)?;
        self.adopt(self.theta.clone(), totals)
    }

    /// `None` where the information has to be computed again, more accurately.
    fn factorize(
        &mut self,
        mut expected: Matrix,
        observed: Option<Matrix>,
        sums: Sums,
    ) -> Result<Option<Information>> {
        let quantized = self.precision == Precision::Quantized;
        if let Some(column) = first_overflow(&expected) {
            self.precision = Precision::Double;
            return if quantized { Ok(None) } else { Err(Error::Overflow { column }) };
        }
        let estimate = Estimate { theta: &mut self.theta, trace: &mut self.trace };
        let settled = if quantized {
            self.rank.accept_quantized(&expected, sums.mass, self.workers)?
        } else {
            self.rank.settle(
                &mut self.objective,
                &mut expected,
                sums.mass,
                estimate,
                self.workers,
            )?
        };
        let Some(factor) = settled else {
            self.precision = Precision::Double;
            return Ok(None);
        };
        let aliased = &self.rank.aliased;
        let mut information = Information {
            anchor: self.theta.clone(),
            definite: factor.keeps_all_but(aliased),
            expected: factor,
            observed: None,
            sums,
        };
        if let Some(mut observed) = observed {
            observed.set_diagonal(&(observed.diagonal() + &self.rank.ridge));
            let factor = Cholesky::new(&observed, aliased, 1e-12, self.workers)?;
            let definite = factor.keeps_all_but(aliased);
            information.definite &= definite;
            information.observed = definite.then_some((factor, expected));
        }
        Ok(Some(information))
    }

    /// The step that the best metric at hand proposes.
    pub fn step(&self) -> Vector {
        match (&self.information, &self.rough) {
            (Some(information), _) => information.newton_step(&self.score),
            (None, Some(rough)) => rough.step(&self.score, self.sums.mass),
            (None, None) => Vector::zeros(self.theta.len()),
        }
    }

    /// `step` without its overshoot in single columns, if it still leads uphill.
    pub fn restrained(&self, step: &Vector) -> Vector {
        let restrain = |information: &Information| {
            let diagonal = information.expected.diagonal();
            step.component_div(&stiffening(&self.objective, &self.score, diagonal))
        };
        let restrained = self.information.as_ref().map(restrain);
        restrained.filter(|step| step.dot(&self.score) > 0.0).unwrap_or_else(|| step.clone())
    }

    /// How far `step` would move the curvatures of some blocks.
    pub fn drift_of(&self, step: &Vector, blocks: &[std::ops::Range<usize>]) -> Result<f64> {
        let request = Request { anchor: Some(&self.theta), ..Request::default() };
        let totals = self.objective.totals(blocks, &(&self.theta + step), request, self.workers)?;
        Ok(if totals.is_valid() { totals.sums.drift } else { f64::INFINITY })
    }

    /// Each user column's share in a change of user coefficients: the change times its spread.
    pub fn shares(&self, change: &Vector) -> Vector {
        change.abs().component_mul(&self.spreads)
    }

    pub fn into_fit(self, outcome: Outcome, distance: f64, null_deviance: f64) -> Result<Fit> {
        let design = &self.objective.design;
        let columns = design.columns();
        let (root, covariance) = match &self.information {
            Some(information) => {
                information.expected.inverse_in(&design.user_transposed(), self.workers)?
            }
            None => unreachable!("every fit ends with the information"),
        };
        let aliases = &self.rank.aliases;
        Ok(Fit {
            coefficients: design.in_user(&self.theta),
            aliases: Matrix::from_fn(columns, aliases.len(), |i, k| aliases[k][i]),
            refined: (0..columns)
                .filter(|&j| self.rank.refined[j] && !self.rank.aliased[j])
                .collect(),
            aliased: self.rank.aliased,
            covariance,
            root,
            deviance: self.sums.deviance,
            pearson: self.sums.pearson,
            null_deviance,
            distance,
            passes: self.workers.passes(),
            outcome,
            trace: self.trace,
        })
    }
}
