//! Models that are given by their estimating equations: a score, or moment conditions.

use std::cell::RefCell;

use super::certificate::Information;
use super::corrections::Corrector;
use super::dense::{Columns, DenseFactor};
use super::point::Point;
use super::start::Start;
use super::surface::{Estimate, Surface};
use super::{Fit, Outcome, Settings};
use crate::linalg::Cholesky;
use crate::loss::Shape;
use crate::objective::{Sums, Totals};
use crate::{Error, Matrix, Result, Vector, Workers};

/// Rough cycles for a caller's function to give one value.
const VALUE_COST: usize = 10;
/// The slopes are taken to drift by this much for each standard error moved.
const DRIFT_PER_ERROR: f64 = 0.1;
/// A pivot this small is within the error of slopes from differences.
const REDUNDANT: f64 = 1e-11;
const MOST_WEIGHTINGS: usize = 200;
const MOST_BISECTIONS: usize = 6;

/// Sums over all rows of some functions of the parameters. Values that are not finite mean that
/// the parameters are outside the model's range.
pub trait Equations {
    fn rows(&self) -> usize;

    fn sums(&self, theta: &Vector) -> Result<Vector>;

    fn linearize(&self, theta: &Vector) -> Result<Linearized>;
}

#[derive(Clone)]
pub struct Linearized {
    pub sums: Vector,
    /// The derivatives of the sums, with a column for each parameter.
    pub slopes: Matrix,
    /// The sum of the rows' outer products.
    pub squares: Matrix,
}

pub struct EquationFit {
    /// Its covariance is the sandwich. With moments, its deviance is `sums' squares^-1 sums`.
    pub fit: Fit,
    /// A row's score is this times its values.
    pub combination: Matrix,
    /// Minus the derivative of the score, or its stand-in that is positive definite.
    pub hessian: Matrix,
    /// How many equations are not redundant.
    pub rank: usize,
}

struct System<'e> {
    equations: &'e dyn Equations,
    /// For moments, a root of their weights. `None` for a score.
    weighting: Option<Matrix>,
    anchor: Option<Anchor>,
    /// Saves linearising one point twice.
    latest: RefCell<Option<(Vector, Linearized)>>,
    ones: Vector,
}

struct Anchor {
    theta: Vector,
    found: Linearized,
    deviance: f64,
    hessian: Matrix,
    /// The inverse of the sandwich.
    precision: Matrix,
}

/// With `is_score`, the equations are the gradient of a log-likelihood, which the fit climbs. Else
/// it minimises their weighted square, and weights them afresh until the estimate stands still.
pub fn fit_equations(
    equations: &dyn Equations,
    is_score: bool,
    settings: &Settings,
    workers: &Workers,
) -> Result<EquationFit> {
    let theta = Vector::from_column_slice(settings.start.unwrap_or_default());
    let ones = Vector::repeat(theta.len(), 1.0);
    let system =
        System { equations, weighting: None, anchor: None, latest: RefCell::default(), ones };
    let mut point = Point::new(system, workers);
    point.theta = theta;
    point.record(0);
    let mut ending = (Outcome::Stalled, f64::INFINITY);
    for _ in 0..MOST_WEIGHTINGS {
        let before = point.theta.clone();
        let found = point.surface.linearized(&before)?;
        if !found.is_finite() {
            return Err(Error::InvalidStart);
        }
        point.surface.weighting =
            (!is_score).then(|| inverse_root(&found.squares, workers)).transpose()?;
        point.refresh()?;
        let unit_deviance = if is_score { point.surface.dispersion(workers)? } else { 1e-3 };
        let start = Start {
            theta: before.clone(),
            deviance: point.sums.deviance,
            mass: 0.0,
            unit_deviance,
        };
        ending = Corrector::new(&mut point, settings, &start).run()?;
        let moved = point.surface.errors_in(&(&point.theta - before));
        let enough = if point.is_small() { 1e-6 } else { 0.1 * settings.tolerance };
        if is_score || settings.passes.is_some() || moved <= enough {
            ending.1 += if is_score { 0.0 } else { moved };
            break;
        }
        ending = (Outcome::Stalled, ending.1 + moved);
        workers.count_from(workers.passes().min(100));
    }
    let (size, system) = (point.theta.len(), &point.surface);
    let Some(Anchor { found, hessian, .. }) = &system.anchor else {
        unreachable!("it was refreshed")
    };
    let (combination, hessian) = (system.combination(found), hessian.clone());
    let kept = |root: &Matrix| root.diagonal().iter().filter(|&&entry| entry != 0.0).count();
    let rank = system.weighting.as_ref().map_or(size, kept);
    let open = |j| point.information.as_ref().is_none_or(|known| !known.expected.cholesky.keeps(j));
    let columns = Columns {
        transposed: Matrix::identity(size, size),
        aliased: (0..size).map(open).collect(),
        aliases: Vec::new(),
        refined: Vec::new(),
    };
    Ok(EquationFit { fit: point.into_fit(columns, ending, f64::NAN)?, combination, hessian, rank })
}

impl Linearized {
    fn is_finite(&self) -> bool {
        (self.sums.sum() + self.slopes.sum() + self.squares.trace()).is_finite()
    }
}

/// `R` with `R R'` the inverse of `matrix`, on the columns that are not redundant.
fn inverse_root(matrix: &Matrix, workers: &Workers) -> Result<Matrix> {
    let size = matrix.nrows();
    let factor = Cholesky::new(matrix, &vec![false; size], 1e-13, workers)?;
    Ok(factor.inverse_in(&Matrix::identity(size, size), workers)?.0)
}

/// `matrix` with the sizes of its eigenvalues, once it is scaled to a unit diagonal.
fn made_definite(matrix: &Matrix) -> Matrix {
    let scales = matrix.diagonal().map(|entry| if entry == 0.0 { 1.0 } else { entry.abs().sqrt() });
    let scales = &scales * scales.transpose();
    let Some(mut parts) = matrix.component_div(&scales).try_symmetric_eigen(f64::EPSILON, 10_000)
    else {
        return Matrix::from_diagonal(&scales.diagonal());
    };
    parts.eigenvalues.apply(|value| *value = value.abs().max(1e-8));
    parts.recompose().component_mul(&scales)
}

impl System<'_> {
    fn linearized(&self, theta: &Vector) -> Result<Linearized> {
        let mut latest = self.latest.borrow_mut();
        match &*latest {
            Some((at, found)) if at == theta => Ok(found.clone()),
            _ => Ok(latest.insert((theta.clone(), self.equations.linearize(theta)?)).1.clone()),
        }
    }

    fn combination(&self, found: &Linearized) -> Matrix {
        match &self.weighting {
            Some(root) => -(found.slopes.transpose() * root) * root.transpose(),
            None => Matrix::identity(found.sums.len(), found.sums.len()),
        }
    }

    fn errors_in(&self, step: &Vector) -> f64 {
        self.anchor
            .as_ref()
            .map_or(f64::INFINITY, |anchor| step.dot(&(&anchor.precision * step)).abs().sqrt())
    }

    /// By how much a score's squares exceed its slopes, which is 1 for a true likelihood. A far
    /// start inflates it, so it is capped there.
    fn dispersion(&self, workers: &Workers) -> Result<f64> {
        let Some(anchor) = &self.anchor else { return Ok(1.0) };
        let root = inverse_root(&anchor.hessian, workers)?;
        Ok(((root.transpose() * &anchor.found.squares * &root).trace() / root.nrows() as f64)
            .min(1.0))
    }

    /// The gain in log-likelihood along `step` from `from`, by Simpson's rule on the score's slope.
    fn gain(&self, from: &Vector, step: &Vector, ends: [f64; 2], bisections: usize) -> Result<f64> {
        let half = step * 0.5;
        let middle = self.equations.sums(&(from + &half))?.dot(step);
        let gain = (ends[0] + 4.0 * middle + ends[1]) / 6.0;
        let unsure = (middle - 0.5 * (ends[0] + ends[1])).abs() > gain.abs();
        if !unsure || bisections == 0 {
            return Ok(gain);
        }
        let first = self.gain(from, &half, [0.5 * ends[0], 0.5 * middle], bisections - 1)?;
        Ok(first
            + self.gain(&(from + &half), &half, [0.5 * middle, 0.5 * ends[1]], bisections - 1)?)
    }
}

impl Surface for System<'_> {
    type Gram = Linearized;
    type Factor = DenseFactor;

    fn rows(&self) -> usize {
        self.equations.rows()
    }

    fn shape(&self) -> Shape {
        Shape::Canonical
    }

    fn has_unit_scale(&self) -> bool {
        false
    }

    fn work(&self) -> usize {
        self.rows() * self.ones.len().pow(2) * VALUE_COST
    }

    fn pass(
        &self,
        theta: &Vector,
        anchor: Option<&Vector>,
        with_information: bool,
        _: &Workers,
    ) -> Result<Totals<Linearized>> {
        let found = with_information.then(|| self.linearized(theta)).transpose()?;
        let sums = found
            .as_ref()
            .map_or_else(|| self.equations.sums(theta), |found| Ok(found.sums.clone()))?;
        let slopes = found.as_ref().or(self.anchor.as_ref().map(|anchor| &anchor.found));
        let score = slopes.map_or_else(|| sums.clone(), |found| self.combination(found) * &sums);
        let deviance = match (&self.weighting, &self.anchor) {
            _ if found.as_ref().is_some_and(|found| !found.is_finite()) => f64::NAN,
            (Some(root), _) => root.tr_mul(&sums).norm_squared(),
            (None, Some(anchor)) if anchor.theta != *theta => {
                let step = theta - &anchor.theta;
                let ends = [anchor.found.sums.dot(&step), sums.dot(&step)];
                anchor.deviance - 2.0 * self.gain(&anchor.theta, &step, ends, MOST_BISECTIONS)?
            }
            (None, anchor) => anchor.as_ref().map_or(0.0, |anchor| anchor.deviance),
        };
        let drift =
            anchor.map_or(0.0, |anchor| DRIFT_PER_ERROR * self.errors_in(&(theta - anchor)));
        let sums = Sums { deviance, drift, ..Sums::default() };
        Ok(Totals { sums, score, diagonal: Vec::new(), expected: found, observed: None })
    }

    fn factorize(
        &mut self,
        found: Linearized,
        _: Option<Linearized>,
        sums: Sums,
        estimate: Estimate,
        workers: &Workers,
    ) -> Result<Option<Information<DenseFactor>>> {
        let none = vec![false; self.ones.len()];
        let combination = self.combination(&found);
        let slopes = &combination * &found.slopes;
        let mut hessian = (&slopes + slopes.transpose()) * -0.5;
        let mut newton = Cholesky::new(&hessian, &none, REDUNDANT, workers)?;
        let definite = newton.keeps_all_but(&none);
        let concave = (0..none.len()).all(|j| newton.pivot(j) >= -1e-6 * hessian[(j, j)].abs());
        if !definite && !concave {
            hessian = made_definite(&hessian);
            newton = Cholesky::new(&hessian, &none, 0.0, workers)?;
        }
        let mut meat = &combination * &found.squares * combination.transpose();
        meat.set_diagonal(&meat.diagonal().map(|entry| entry * (1.0 + 1e-12) + 1e-200));
        let whitened = inverse_root(&meat, workers)?.tr_mul(&hessian);
        let precision = whitened.tr_mul(&whitened);
        let open: Vec<bool> = (0..none.len()).map(|j| !newton.keeps(j)).collect();
        let cholesky = Cholesky::new(&precision, &open, 0.0, workers)?;
        let expected = DenseFactor { cholesky, matrix: Some(precision.clone()) };
        let theta = estimate.theta.clone();
        self.anchor = Some(Anchor {
            theta: theta.clone(),
            found,
            deviance: sums.deviance,
            hessian,
            precision,
        });
        Ok(Some(Information {
            anchor: theta,
            expected,
            observed: Some(newton.into()),
            definite,
            sums,
        }))
    }

    fn guess_drift(&self, _: &Vector, step: &Vector, _: &Workers) -> Result<f64> {
        Ok(DRIFT_PER_ERROR * self.errors_in(step))
    }

    fn magnitudes(&self) -> Vector {
        self.ones.clone()
    }

    fn in_user(&self, theta: &Vector) -> Vector {
        theta.clone()
    }

    fn spreads(&self) -> &Vector {
        &self.ones
    }

    fn rank(&self) -> usize {
        self.ones.len()
    }

    fn vanished(&self) -> &[Vector] {
        &[]
    }
}
