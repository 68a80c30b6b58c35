//! The null model, and a first point at which every mean is in the family's range.

use super::corrections::Corrector;
use super::point::Point;
use super::{Settings, Trace};
use crate::design::{Design, Precision};
use crate::linalg::Cholesky;
use crate::loss::{Derivatives, Glm, Loss, Observations, Shape};
use crate::objective::{Objective, Request, Sums};
use crate::{BLOCK_ROWS, Error, Result, Vector, Workers};

#[derive(Clone)]
pub struct Start {
    pub theta: Vector,
    pub deviance: f64,
    /// The sum of the rows' curvatures.
    pub mass: f64,
    /// The deviance of an uninformed guess, per row: a scale on which to call a gain negligible.
    pub unit_deviance: f64,
}

/// The model of the intercept, if there is one, and the offsets.
pub struct Baseline {
    /// NaN where the model has no valid means.
    pub deviance: f64,
    start: Option<Start>,
}

/// The start at `theta`, if it is valid.
fn try_start(objective: &Objective, theta: Vector, workers: &Workers) -> Result<Option<Start>> {
    let request = Request { deviance: true, ..Request::default() };
    let totals = objective.totals(&objective.all_blocks(), &theta, request, workers)?;
    let (deviance, mass) = (totals.sums.deviance, totals.sums.mass);
    let unit_deviance = deviance / objective.rows() as f64;
    Ok(totals.is_valid().then_some(Start { theta, deviance, mass, unit_deviance }))
}

impl Baseline {
    pub fn fit(objective: &Objective, settings: &Settings, workers: &Workers) -> Result<Self> {
        let intercept = objective.design.has_intercept();
        let design = Design::new(&[], &[], intercept, objective.design.rows().clone());
        let null = Objective { design, ..*objective };
        let shifted = intercept && !settings.offsets.is_empty();
        // With a one-sided domain, only an extreme offset keeps all rows inside.
        for shift in if shifted { settings.offsets } else { &[0.0] } {
            let theta = Vector::repeat(null.design.columns(), settings.typical_predictor - shift);
            let Some(mut start) = try_start(&null, theta, workers)? else { continue };
            if shifted {
                let settings = Settings { tolerance: 1e-3, passes: None, ..*settings };
                let mut point = Point::new(null, Trace::default(), workers);
                point.theta = start.theta;
                point.refresh()?;
                Corrector::new(&mut point, &settings).run(start.unit_deviance)?;
                let Sums { deviance, mass, .. } = point.sums;
                start = Start { theta: point.theta, deviance, mass, ..start };
            }
            return Ok(Self { deviance: start.deviance, start: Some(start) });
        }
        Ok(Self { deviance: f64::NAN, start: None })
    }
}

pub fn choose_start(
    objective: &Objective,
    baseline: &Baseline,
    settings: &Settings,
    workers: &Workers,
) -> Result<Start> {
    let design = &objective.design;
    let (theta, failure) = match (settings.start, &baseline.start) {
        (Some(given), _) => (design.in_working(given), Error::InvalidStart),
        (None, Some(null)) => {
            let theta = null.theta.clone().resize_vertically(design.columns(), 0.0);
            return Ok(Start { theta, ..*null });
        }
        (None, None) => (flattest(objective, settings, workers)?, Error::NoValidStart),
    };
    workers.begin_pass();
    let mut start = try_start(objective, theta, workers)?.ok_or(failure)?;
    if let Some(null) = &baseline.start {
        start.unit_deviance = start.unit_deviance.min(null.unit_deviance);
    }
    Ok(start)
}

/// The coefficients whose predictor is nearest to the typical one in every row.
fn flattest(objective: &Objective, settings: &Settings, workers: &Workers) -> Result<Vector> {
    let loss = SquaredDistance([settings.typical_predictor; BLOCK_ROWS]);
    let columns = objective.design.columns();
    let request = Request { information: Some(Precision::Double), ..Request::default() };
    workers.begin_pass();
    let totals = Objective { design: objective.design.clone(), loss: &loss, ..*objective }.totals(
        &objective.all_blocks(),
        &Vector::zeros(columns),
        request,
        workers,
    )?;
    let gram = totals.expected.unwrap_or_default();
    Ok(Cholesky::new(&gram, &vec![false; columns], 1e-9, workers)?.solve(&totals.score))
}

/// Least squares with a fixed target in place of the response.
struct SquaredDistance([f64; BLOCK_ROWS]);

impl Loss for SquaredDistance {
    fn shape(&self) -> Shape {
        Shape::Quadratic
    }

    fn evaluate(
        &self,
        rows: Observations,
        with_deviance: bool,
        out: &mut Derivatives,
    ) -> Result<()> {
        Glm::LINEAR.evaluate(Observations { response: &self.0, ..rows }, with_deviance, out)
    }
}
