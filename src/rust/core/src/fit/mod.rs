//! Whole fits. The default one is a start, one implicit pass, and then corrections until a
//! certificate holds. `procedure` runs the methods that take one row to a step.

pub(crate) mod certificate;
pub(crate) mod corrections;
mod coupled;
mod course;
pub(crate) mod dense;
mod earlier;
mod equations;
pub(crate) mod implicit_pass;
pub(crate) mod point;
mod procedure;
mod quantile;
pub(crate) mod rank;
pub(crate) mod regression;
pub(crate) mod restraint;
mod schedule;
mod scoring;
pub(crate) mod secant;
pub(crate) mod start;
pub(crate) mod surface;
mod trace;

pub use coupled::fit_coupled;
pub use earlier::{Earlier, fit_after};
pub use equations::{EquationFit, Equations, Linearized, fit_equations};
pub use procedure::{Plan, Run, Stepped, run_procedure};
pub use quantile::{Quantile, QuantileFit, fit_quantile};
pub use scoring::best_of_scoring;
pub use trace::Trace;

use corrections::Corrector;
use implicit_pass::implicit_pass;
use point::Point;
use regression::Regression;
use start::{Baseline, choose_start};

use crate::objective::Objective;
use crate::{Matrix, Result, Vector, Workers};

pub struct Settings<'a> {
    /// How far from the optimum a coefficient may stay, in standard errors.
    pub tolerance: f64,
    /// The most passes that may move the estimate, the implicit one included.
    pub passes: Option<usize>,
    /// User coefficients to start from.
    pub start: Option<&'a [f64]>,
    /// Whether to skip the implicit pass, which could leave the basin of the start.
    pub stay_local: bool,
    /// The link of a typical mean of the response.
    pub typical_predictor: f64,
    /// `None` to estimate it.
    pub dispersion: Option<f64>,
    /// Rows of positive weight.
    pub used_rows: usize,
    /// The mean, least and greatest offset, or nothing where there is none.
    pub offsets: &'a [f64],
}

/// Why the fit stopped.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Converged,
    OutOfPasses,
    /// The likelihood has no maximum. Holds each column's share in the direction of escape.
    Separated(Vector),
    /// The likelihood is highest at the edge of the link's domain.
    Boundary,
    /// Rounding, or a loss that is not convex, stops any further progress.
    Stalled,
    /// The user coefficients cancel to more digits than they have.
    Rounded,
}

/// In user columns. Redundant columns have zeros throughout.
pub struct Fit {
    pub coefficients: Vector,
    pub aliased: Vec<bool>,
    /// A column for each redundant one: a combination that vanishes on the fitted rows, scaled so
    /// that its parts are of size 1.
    pub aliases: Matrix,
    /// The columns so nearly redundant that cross-products need their residuals.
    pub refined: Vec<usize>,
    /// The inverse of the expected information.
    pub covariance: Matrix,
    /// Upper triangular, with `root * root' = covariance`.
    pub root: Matrix,
    pub deviance: f64,
    pub pearson: f64,
    pub null_deviance: f64,
    /// A bound on any coefficient's distance from the optimum, in standard errors.
    pub distance: f64,
    pub passes: usize,
    pub outcome: Outcome,
    pub trace: Trace,
}

pub fn fit(mut objective: Objective, settings: &Settings, workers: &Workers) -> Result<Fit> {
    let as_given = Objective { design: objective.design.clone(), ..objective };
    objective.design.standardize();
    let baseline = Baseline::fit(&objective, settings, workers)?;
    workers.count_from(0);
    let start = choose_start(&objective, &baseline, settings, workers)?;
    let mut point = Point::new(Regression::new(objective), workers);
    let ending = if settings.stay_local {
        point.begin_at(start.theta.clone())?;
        Corrector::new(&mut point, settings, &start).run()?
    } else {
        let pass = implicit_pass(&point.surface.objective, &start, &mut point.trace, workers)?;
        let mut corrector = Corrector::new(&mut point, settings, &start);
        corrector.resume(pass, &start)?;
        corrector.run()?
    };
    let columns = point.surface.columns();
    let is_lost = point.is_lost_in_rounding(&ending.0, &as_given, settings, start.unit_deviance)?;
    let ending = if is_lost { (Outcome::Rounded, f64::INFINITY) } else { ending };
    point.into_fit(columns, ending, baseline.deviance)
}
