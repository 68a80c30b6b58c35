//! A loss that adds over rows as a surface, and how its corrections follow the implicit pass.

use super::certificate::{DRIFT_LIMIT, Information};
use super::corrections::Corrector;
use super::dense::{Columns, DenseFactor};
use super::earlier::Earlier;
use super::implicit_pass::{Pass, first_overflow};
use super::point::Point;
use super::rank::Rank;
use super::secant::Secant;
use super::start::Start;
use super::surface::{Estimate, Surface};
use super::{Outcome, Settings};
use crate::design::Precision;
use crate::linalg::Cholesky;
use crate::loss::{Glm, Link, Shape};
use crate::objective::{Objective, Request, Sums, Totals};
use crate::{Error, Matrix, Result, Vector, Workers};

/// Cheap corrections pay once the information makes a pass this many times dearer.
const DEAR_INFORMATION: f64 = 1.4;
/// The implicit pass ends about this share of its last step from the optimum.
const ERROR_PER_LAST_STEP: f64 = 0.5;
/// Even an exact fit may lose this share of one row's null deviance to rounding.
pub const UNSEEN_DEVIANCE: f64 = 1e-8;

pub struct Regression<'a> {
    pub objective: Objective<'a>,
    pub rank: Rank,
    earlier: Option<&'a Earlier>,
    precision: Precision,
    spreads: Vector,
    centres: Vec<f64>,
}

impl<'a> Regression<'a> {
    pub fn new(objective: Objective<'a>) -> Self {
        Self {
            spreads: objective.design.spreads(),
            centres: objective.design.centres(),
            rank: Rank::new(objective.design.columns()),
            earlier: None,
            precision: Precision::Double,
            objective,
        }
    }

    pub fn after(self, earlier: Option<&'a Earlier>) -> Self {
        Self { earlier, ..self }
    }

    /// The working coefficients with the predictor of these user ones, and none on a redundant
    /// column.
    pub fn in_working(&self, user: &[f64]) -> Vector {
        let mut user = Vector::from_column_slice(user);
        for alias in &self.rank.aliases {
            let j = alias.iter().rposition(|&part| part != 0.0).unwrap_or_default();
            user.axpy(-user[j] / alias[j], alias, 1.0);
            user[j] = 0.0;
        }
        self.objective.design.in_working(user.as_slice())
    }

    pub fn columns(&self) -> Columns {
        let Rank { aliased, aliases, .. } = &self.rank;
        Columns {
            transposed: self.objective.design.user_transposed(),
            aliased: aliased.clone(),
            aliases: aliases.clone(),
            refined: self.rank.kept_refined().collect(),
        }
    }
}

impl Surface for Regression<'_> {
    type Gram = Matrix;
    type Factor = DenseFactor;

    fn rows(&self) -> usize {
        self.objective.rows()
    }

    fn shape(&self) -> Shape {
        self.objective.loss.shape()
    }

    fn has_unit_scale(&self) -> bool {
        self.objective.loss.has_unit_scale()
    }

    fn work(&self) -> usize {
        self.rows() * self.objective.row_cost(Some(self.precision)) + self.spreads.len().pow(3) / 10
    }

    fn pass(
        &self,
        theta: &Vector,
        anchor: Option<&Vector>,
        with_information: bool,
        workers: &Workers,
    ) -> Result<Totals> {
        let request = Request {
            deviance: true,
            information: with_information.then_some(self.precision),
            observed: true,
            anchor,
            ..Request::default()
        };
        let objective = &self.objective;
        let mut totals = objective.totals(&objective.all_blocks(), theta, request, workers)?;
        if let Some(earlier) = self.earlier {
            earlier.add_to(&mut totals, &self.in_user(theta), &objective.design.user_transposed());
        }
        Ok(totals)
    }

    fn factorize(
        &mut self,
        mut expected: Matrix,
        observed: Option<Matrix>,
        sums: Sums,
        mut estimate: Estimate,
        workers: &Workers,
    ) -> Result<Option<Information<DenseFactor>>> {
        let quantized = self.precision == Precision::Quantized;
        // A change of working columns can round a mean that was at an edge to one beyond it.
        if sums.mass.is_nan() && !self.has_unit_scale() && self.rank.refined.contains(&true) {
            expected.fill(0.0);
        }
        if let Some(column) = first_overflow(&expected) {
            self.precision = Precision::Double;
            return if quantized { Ok(None) } else { Err(Error::Overflow { column }) };
        }
        let settled = if quantized {
            self.rank.accept_quantized(&expected, sums.mass, workers)?
        } else {
            let (objective, earlier) = (&mut self.objective, self.earlier);
            self.rank.settle(
                objective,
                earlier,
                &mut expected,
                sums.mass,
                &mut estimate,
                workers,
            )?
        };
        let Some(factor) = settled else {
            self.precision = Precision::Double;
            return Ok(None);
        };
        let aliased = &self.rank.aliased;
        let mut information = Information {
            anchor: estimate.theta.clone(),
            definite: factor.keeps_all_but(aliased),
            expected: DenseFactor::from(factor),
            observed: None,
            sums,
        };
        if let Some(mut observed) = observed {
            observed.set_diagonal(&(observed.diagonal() + &self.rank.ridge));
            let factor = Cholesky::new(&observed, aliased, 1e-12, workers)?;
            let definite = factor.keeps_all_but(aliased);
            information.definite &= definite;
            // Scoring creeps where the deviance bends down or is flat. But a flat direction may lead
            // to an edge, of which only the expected information knows.
            let (metric, edgeless) = (&information.expected.cholesky, self.has_unit_scale());
            let mirrored = || metric.mirrored(&observed, aliased, edgeless, workers);
            let factor = if definite { Some(factor) } else { mirrored()? };
            information.observed = factor.map(DenseFactor::from);
            information.expected.matrix = Some(expected);
        }
        Ok(Some(information))
    }

    fn guess_drift(&self, theta: &Vector, step: &Vector, workers: &Workers) -> Result<f64> {
        self.objective.guess_drift(theta, step, workers)
    }

    fn magnitudes(&self) -> Vector {
        self.objective.design.magnitudes()
    }

    fn in_user(&self, theta: &Vector) -> Vector {
        self.objective.design.in_user(theta)
    }

    fn spreads(&self) -> &Vector {
        &self.spreads
    }

    fn centres(&self) -> &[f64] {
        &self.centres
    }

    fn rank(&self) -> usize {
        self.rank.count()
    }

    fn vanished(&self) -> &[Vector] {
        &self.rank.vanished
    }
}

impl<'o, 'a> Point<'o, Regression<'a>> {
    /// The first pass of least squares, which settles the working columns and their rank for
    /// models whose own information cannot.
    pub fn least_squares(
        mut objective: Objective<'a>,
        earlier: Option<&'a Earlier>,
        workers: &'o Workers<'o>,
    ) -> Result<Self> {
        objective.design.standardize();
        objective.loss = &Glm::LINEAR;
        let mut point = Self::new(Regression::new(objective).after(earlier), workers);
        let totals = point.evaluate(&point.theta, true)?;
        if totals.score.sum().is_nan() {
            return Err(Error::NotFinite);
        }
        point.adopt(point.theta.clone(), totals)?;
        Ok(point)
    }

    /// The `outcome` is for the working columns. This asks whether the user's coefficients, on the
    /// columns `as_given`, predict a standard error or more away from there.
    pub fn is_lost_in_rounding(
        &self,
        outcome: &Outcome,
        as_given: &Objective,
        settings: &Settings,
        unit_deviance: f64,
    ) -> Result<bool> {
        if self.surface.rank.kept_refined().next().is_none()
            || matches!(outcome, Outcome::Separated(_) | Outcome::OutOfPasses)
        {
            return Ok(false);
        }
        let user = self.surface.in_user(&self.theta);
        let request = Request { deviance: true, ..Request::default() };
        self.workers.begin_pass();
        let totals = as_given.totals(&as_given.all_blocks(), &user, request, self.workers)?;
        let per_row = self.sums.deviance / settings.used_rows as f64;
        let least = per_row.max(UNSEEN_DEVIANCE * unit_deviance);
        let allowed = self.dispersion(settings, 0.0).max(least);
        if totals.is_valid() {
            return Ok(totals.sums.deviance > self.sums.deviance + allowed);
        }
        // Just past the edge of the square root, the means are as good as before it.
        let is_harmless = as_given.loss.as_glm().is_some_and(|glm| glm.link() == Link::Sqrt);
        Ok(*outcome == Outcome::Converged && !is_harmless)
    }
}

impl Corrector<'_, '_, Regression<'_>> {
    /// Begins where the implicit pass ended, and corrects for as long as its `A` serves.
    pub fn resume(&mut self, mut pass: Pass, start: &Start) -> Result<()> {
        let Regression { objective, rank, precision, .. } = &mut self.point.surface;
        rank.observe(&objective.design, &pass.information, pass.sums.mass);
        *precision = pass.precision;
        self.point.rough = pass.factor.take().map(|factor| Secant::new(factor, pass.sums.mass));
        if objective.is_linear() {
            return self.finish_least_squares(pass);
        }
        let cheaply = self.correction_pays(&pass)?;
        self.continue_from(&pass.theta, start, cheaply)
    }

    /// Whether the pass probably ended too far off for the information there to be the last.
    fn correction_pays(&self, pass: &Pass) -> Result<bool> {
        let objective = &self.point.surface.objective;
        let cost = |information| objective.row_cost(information) as f64;
        let dear = cost(Some(pass.precision)) > DEAR_INFORMATION * cost(None);
        if !dear || !self.may_correct_cheaply() {
            return Ok(false);
        }
        let drift = objective.guess_drift(&pass.theta, &pass.last_step, self.point.workers)?;
        Ok(ERROR_PER_LAST_STEP * drift > DRIFT_LIMIT)
    }

    /// Recursive least squares has the information and the score already, but for rounding.
    fn finish_least_squares(&mut self, pass: Pass) -> Result<()> {
        let Pass { theta, information, score, sums, .. } = pass;
        let expected = Some(information);
        self.point
            .adopt(theta, Totals { sums, score, expected, observed: None, diagonal: Vec::new() })?;
        let theta = &self.point.theta + self.point.step();
        let totals = self.point.evaluate(&theta, false)?;
        self.point.adopt(theta, totals)?;
        self.point.record(1);
        Ok(())
    }
}
