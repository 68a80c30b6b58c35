//! Decides what to do about columns whose pivots are small.
//!
//! Cross-products square the condition number, so a small pivot proves nothing by itself. The
//! column's residual is then measured on the rows. If it is zero to rounding, the column is
//! redundant. If not, the residual takes the column's place, which gives the accuracy of a QR
//! decomposition at the cost of these columns alone.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::earlier::Earlier;
use super::surface::Estimate;
use crate::design::Design;
use crate::linalg::Cholesky;
use crate::loss::{Glm, Link, Variance};
use crate::objective::Objective;
use crate::{Matrix, Result, Vector, Workers};

/// The magnification of rounding errors that quantized cross-products can bear.
pub const QUANTIZED_MAGNIFICATION: f64 = 500.0;
/// The same for double precision.
const DOUBLE_MAGNIFICATION: f64 = 1e8;
/// `glm()`'s tolerance for the rank, squared.
const REDUNDANT: f64 = 1e-22;
/// A column's rows have no curvature left below this share of the average.
const VANISHED: f64 = 1e-15;
/// Or below this share of the column's square, where the residual is its rounding error.
const ROUNDING: f64 = 1e-29;
/// With less, all rows are so far in the tails that no drift shows, and all columns have vanished.
const LEAST_MASS: f64 = 1e-130;
/// A column whose size seems below this share of its magnitude may be hidden by the curvatures.
const HIDDEN: f64 = 1e-12;
const MOST_REFINEMENTS: usize = 12;
/// Each makes later passes dearer. A fit that needs more is chasing a curvature that vanishes.
const MOST_REFINEMENTS_IN_ALL: usize = 64;

pub struct Rank {
    pub aliased: Vec<bool>,
    /// Combinations of user columns that vanish on the rows.
    pub aliases: Vec<Vector>,
    pub refined: Vec<bool>,
    /// In user columns: combinations that only rows of no curvature hold.
    pub vanished: Vec<Vector>,
    /// What was added to the diagonal to hold those still.
    pub ridge: Vector,
    /// Of each column before centring.
    mean_squares: Vec<f64>,
    /// And after it, which loses no digits.
    centred_squares: Vec<f64>,
    /// Of each column's residual under the prior weights, where that has been measured.
    measured: Vec<f64>,
    refinements: usize,
    all_refinements: usize,
}

struct Suspect {
    column: usize,
    direction: Vector,
    /// Whether rounding has spoilt its pivot.
    spoilt: bool,
    /// The pivot, or else a bound on it.
    pivot: f64,
}

impl Estimate<'_> {
    /// Keeps the predictor as it is when `direction` takes the place of column `j`.
    fn substitute(&mut self, j: usize, direction: &Vector) {
        let coefficient = self.theta[j];
        self.theta.axpy(-coefficient, direction, 1.0);
        self.theta[j] = coefficient;
    }
}

/// The share of the average curvature below which a column's rows count as having none.
fn vanishing_share(glm: Glm) -> f64 {
    match (glm.variance(), glm.link()) {
        // At a maximum, a row beside a pole or an outlier may outweigh the others by any factor.
        (Variance::Constant, Link::Log)
        | (Variance::Squared | Variance::Cubed, Link::Identity)
        | (_, Link::Inverse | Link::InverseSquare) => 0.0,
        // A row of high leverage still pulls from far out in so heavy a tail.
        (_, Link::Cauchit) => 1e-4 * VANISHED,
        _ => VANISHED,
    }
}

impl Rank {
    pub fn new(columns: usize) -> Self {
        Self {
            aliased: vec![false; columns],
            aliases: Vec::new(),
            refined: vec![false; columns],
            vanished: Vec::new(),
            ridge: Vector::zeros(columns),
            mean_squares: vec![0.0; columns],
            centred_squares: vec![0.0; columns],
            measured: vec![0.0; columns],
            refinements: 0,
            all_refinements: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.aliased.iter().filter(|&&aliased| !aliased).count()
    }

    /// The refined columns that are not redundant.
    pub fn kept_refined(&self) -> impl Iterator<Item = usize> {
        (0..self.aliased.len()).filter(|&j| self.refined[j] && !self.aliased[j])
    }

    /// Notes the columns' sizes from an information matrix whose curvatures sum to `mass`.
    pub fn observe(&mut self, design: &Design, h: &Matrix, mass: f64) {
        for j in (0..h.nrows()).filter(|&j| !self.refined[j]) {
            // After an overshoot the sums may be close to overflowing, or beyond it.
            let (shift, mean) = (design.shift(j), |a, b| h[(a, b)] / mass);
            let uncentred = mean(j, j) + shift * (2.0 * mean(0, j) + shift * mean(0, 0));
            if uncentred.is_finite() {
                self.mean_squares[j] = self.mean_squares[j].max(uncentred);
                self.centred_squares[j] = self.centred_squares[j].max(mean(j, j));
            }
        }
    }

    /// From a start far out, a column's rows may never have had a curvature to show its size. That
    /// is then measured under the prior weights.
    fn observe_hidden(&mut self, objective: &Objective, workers: &Workers) -> Result<()> {
        let magnitudes = objective.design.magnitudes();
        let is_hidden = |&j: &usize| {
            let size = self.mean_squares[j];
            !self.refined[j] && size > 0.0 && size < HIDDEN * magnitudes[j].powi(2)
        };
        let hidden: Vec<_> = (0..self.aliased.len()).filter(is_hidden).collect();
        if hidden.is_empty() || objective.is_linear() {
            return Ok(());
        }
        let unit = |&j: &usize| Vector::from_fn(self.aliased.len(), |i, _| f64::from(i == j));
        let units: Vec<_> = hidden.iter().map(unit).collect();
        for (&j, &square) in hidden.iter().zip(&objective.mean_squares(&units, workers)?) {
            self.mean_squares[j] = self.mean_squares[j].max(square);
        }
        Ok(())
    }

    /// A factor of a quantized `h`, if that was precise enough and no column needs a look.
    pub fn accept_quantized(
        &self,
        h: &Matrix,
        mass: f64,
        workers: &Workers,
    ) -> Result<Option<Cholesky>> {
        let factor = Cholesky::new(h, &self.aliased, 1.0 / QUANTIZED_MAGNIFICATION, workers)?;
        let sound = factor.magnification() <= QUANTIZED_MAGNIFICATION
            && (0..h.nrows()).all(|j| factor.keeps(j) && factor.pivot(j) > self.floor(j) * mass);
        Ok(sound.then_some(factor))
    }

    /// The mean square below which a column's residual has to be examined.
    fn floor(&self, j: usize) -> f64 {
        (100.0 * REDUNDANT * self.mean_squares[j]).max(VANISHED * self.measured[j])
    }

    /// A factor of `h` that can be trusted, or `None` if the working columns had to change and
    /// the information must be computed again.
    pub fn settle(
        &mut self,
        objective: &mut Objective,
        earlier: Option<&Earlier>,
        h: &mut Matrix,
        mass: f64,
        estimate: &mut Estimate,
        workers: &Workers,
    ) -> Result<Option<Cholesky>> {
        self.observe(&objective.design, h, mass);
        self.observe_hidden(objective, workers)?;
        self.vanished.clear();
        self.ridge.fill(0.0);
        let faint = objective.loss.as_glm().map_or(VANISHED, vanishing_share);
        let mass = if objective.loss.has_unit_scale() { mass.max(LEAST_MASS) } else { mass };
        loop {
            let factor = Cholesky::new(h, &self.aliased, 1.0 / DOUBLE_MAGNIFICATION, workers)?;
            let suspects = self.suspects(&factor, h, mass, workers)?;
            let squares = self.measure(objective, &suspects, workers)?;
            let mut changed = false;
            let mut spoilt = Vec::new();
            for (suspect, square) in suspects.into_iter().zip(squares) {
                let j = suspect.column;
                let in_user = || objective.design.in_user(&suspect.direction);
                let square = square + earlier.map_or(0.0, |rows| rows.square(&in_user()) / mass);
                self.measured[j] = square;
                let size = self.centred_squares[j].min(self.mean_squares[j]);
                let mut least = (faint * square).max(ROUNDING * size) * mass;
                if suspect.spoilt && self.all_refinements >= MOST_REFINEMENTS_IN_ALL {
                    least = least.max(suspect.pivot);
                }
                least = least.max(f64::MIN_POSITIVE);
                if self.is_redundant(objective, &suspect, square, workers)? {
                    self.retire(&mut objective.design, &suspect, estimate);
                    changed = true;
                    if !suspect.spoilt {
                        // The later residuals were taken with this column still in.
                        break;
                    }
                } else if suspect.pivot <= least && !objective.is_linear() {
                    self.vanished.push(objective.design.in_user(&suspect.direction));
                    self.ridge[j] = least;
                    h[(j, j)] += least;
                    changed = true;
                } else if suspect.spoilt {
                    spoilt.push(suspect);
                }
            }
            if !spoilt.is_empty() && self.refinements < MOST_REFINEMENTS {
                self.refinements += 1;
                self.all_refinements += 1;
                for Suspect { column, direction, .. } in spoilt.into_iter().rev() {
                    estimate.substitute(column, &direction);
                    objective.design.refine(column, &direction);
                    self.refined[column] = true;
                }
                return Ok(None);
            }
            if !changed {
                self.refinements = 0;
                return Ok(Some(factor));
            }
        }
    }

    /// Huge weights on a few rows can hide a column that shows once their curvatures have fallen.
    fn is_redundant(
        &self,
        objective: &Objective,
        suspect: &Suspect,
        square: f64,
        workers: &Workers,
    ) -> Result<bool> {
        let size = self.mean_squares[suspect.column];
        let may_show = objective.response.weights.is_some()
            && !objective.is_linear()
            && square > 100.0 * ROUNDING * size;
        if square > REDUNDANT * size || !may_show {
            return Ok(square <= REDUNDANT * size);
        }
        let direction = std::slice::from_ref(&suspect.direction);
        let even = objective.reweighted_squares(direction, |w| f64::from(w > 0.0), workers)?;
        Ok(even[0] <= REDUNDANT * size)
    }

    fn retire(&mut self, design: &mut Design, suspect: &Suspect, estimate: &mut Estimate) {
        let j = suspect.column;
        let alias = design.in_user(&suspect.direction);
        estimate.substitute(j, &suspect.direction);
        estimate.theta[j] = 0.0;
        estimate.trace.retire(j, &alias);
        design.retire(j, &alias);
        self.aliased[j] = true;
        let size = self.mean_squares[j].sqrt();
        self.aliases.push(if size > 0.0 { alias / size } else { alias });
    }

    /// The columns to examine, each with its residual on the earlier columns that are sound.
    fn suspects(
        &self,
        factor: &Cholesky,
        h: &Matrix,
        mass: f64,
        workers: &Workers,
    ) -> Result<Vec<Suspect>> {
        let shaky = factor.magnification() > DOUBLE_MAGNIFICATION;
        let is_spoilt = |j: usize| {
            let error_scale = || {
                let direction = factor.residual_direction(j);
                direction.iter().zip(factor.diagonal()).map(|(v, h)| v * v * h).sum::<f64>()
            };
            !factor.keeps(j) || (shaky && error_scale() > DOUBLE_MAGNIFICATION * factor.pivot(j))
        };
        let mut found = Vec::new();
        let mut excluded = self.aliased.clone();
        for j in (0..h.nrows()).filter(|&j| !self.aliased[j] && self.ridge[j] == 0.0) {
            let spoilt = is_spoilt(j);
            if spoilt || factor.pivot(j) <= self.floor(j) * mass {
                found.push((j, spoilt, if spoilt { h[(j, j)] } else { factor.pivot(j) }));
                excluded[j] = spoilt;
            }
            if shaky {
                workers.poll()?;
            }
        }
        let polluted = found.iter().any(|&(j, spoilt, _)| spoilt && factor.keeps(j));
        let clean = polluted.then(|| Cholesky::new(h, &excluded, 0.0, workers)).transpose()?;
        let factor = clean.as_ref().unwrap_or(factor);
        let suspect = |(column, spoilt, pivot)| {
            workers.poll()?;
            Ok(Suspect { column, direction: factor.residual_direction(column), spoilt, pivot })
        };
        found.into_iter().map(suspect).collect()
    }

    /// The mean square of each residual. Most often all are zero, which one random mixture shows.
    fn measure(
        &self,
        objective: &Objective,
        suspects: &[Suspect],
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        if suspects.len() > 4 {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(suspects.len() as u64);
            let mut mixture = Vector::zeros(self.aliased.len());
            for suspect in suspects {
                let size = self.mean_squares[suspect.column].sqrt().max(1e-100);
                mixture.axpy(random.random_range(1.0..2.0) / size, &suspect.direction, 1.0);
            }
            if objective.mean_squares(&[mixture], workers)?[0] <= REDUNDANT {
                return Ok(vec![0.0; suspects.len()]);
            }
        }
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let directions: Vec<_> = suspects.iter().map(|suspect| suspect.direction.clone()).collect();
        Ok(objective.mean_squares(&directions, workers)?.data.into())
    }
}
