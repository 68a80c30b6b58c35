//! The fit of a `Coupling`: multinomial or Cox. A fit to a sample of the rows gives the first
//! estimate and the metric of the cheap corrections.

use super::certificate::Information;
use super::corrections::Corrector;
use super::dense::{Columns, DenseFactor};
use super::earlier::Earlier;
use super::point::Point;
use super::secant::Secant;
use super::start::Start;
use super::surface::{Estimate, Surface};
use super::{Fit, Outcome, Settings};
use crate::design::Precision;
use crate::linalg::Cholesky;
use crate::loss::Shape;
use crate::objective::{
    Coupling, Extent, Objective, Request, RowReader, SAMPLE_MARGIN, StackedGram, Sums, Totals,
    by_predictor, slots_by_predictor,
};
use crate::{Matrix, Result, Vector, Workers};

const SAMPLE_SHARE: usize = 16;
const SAMPLE_ROWS_PER_COEFFICIENT: usize = 200;
const SAMPLE_RUN_ROWS: usize = 64;
/// Against the size of its column, an information this small is rounding.
const LOST: f64 = 1e-12;

struct Coupled<'c, 'a> {
    rows: &'c Objective<'a>,
    coupling: &'c dyn Coupling,
    /// With the `transposed` of its `Columns`.
    earlier: Option<(&'c Earlier, &'c Matrix)>,
    /// Of each working coefficient's column, under the prior weights.
    mean_squares: &'c Vector,
    spreads: Vector,
    centres: Vec<f64>,
    aliased: Vec<bool>,
    /// Whether `aliased` is final. Else the next information shows what the coupling cannot see.
    settled: bool,
    vanished: Vec<Vector>,
}

/// `null` holds the user coefficients of the model without terms, or else of the `earlier` rows.
pub fn fit_coupled(
    objective: Objective,
    coupling: &dyn Coupling,
    null: &[f64],
    earlier: Option<&Earlier>,
    settings: &Settings,
    workers: &Workers,
) -> Result<Fit> {
    let shared = earlier.map(|rows| rows.of_columns(objective.design.columns()));
    let survey = Point::least_squares(objective, shared.as_ref(), workers)?;
    let (columns, predictors) = (survey.surface.columns(), coupling.predictors());
    let rows = &survey.surface.objective;
    let diagonal = survey.factor().diagonal();
    let mean_squares = Vector::from_vec(diagonal.repeat(predictors)) / survey.sums.mass;
    let mut aliased = columns.aliased.repeat(predictors);
    if coupling.is_relative() && rows.design.has_intercept() {
        aliased[0] = true;
    }
    let transposed = Matrix::identity(predictors, predictors).kronecker(&columns.transposed);
    let surface = Coupled {
        rows,
        coupling,
        earlier: earlier.map(|rows| (rows, &transposed)),
        mean_squares: &mean_squares,
        spreads: Vector::from_vec(survey.surface.spreads().as_slice().repeat(predictors)),
        centres: survey.surface.centres().to_vec(),
        aliased,
        settled: !coupling.is_relative(),
        vanished: Vec::new(),
    };
    let in_working =
        |user| by_predictor(&rows.design, user, |part| survey.surface.in_working(part));

    let theta = in_working(null);
    let Sums { deviance, mass, .. } = surface.pass(&theta, None, false, workers)?.sums;
    let unit_deviance = deviance.abs() / rows.rows().max(settings.used_rows) as f64;
    let start = Start { theta, deviance, mass, unit_deviance };
    let sampled = if settings.start.is_none() && earlier.is_none() {
        surface.fit_sample(&start, settings, workers)?
    } else {
        None
    };
    let mut point = Point::new(surface, workers);
    let ending = if let Some((estimate, metric)) = sampled {
        point.surface.settled = true;
        point.theta.copy_from(&start.theta);
        point.record(0);
        point.rough = Some(metric);
        let mut corrector = Corrector::new(&mut point, settings, &start);
        corrector.continue_from(&estimate, &start, corrector.may_correct_cheaply())?;
        corrector.run()?
    } else {
        point.begin_at(start.theta.clone())?;
        if let Some(given) = settings.start {
            let mut theta = in_working(given);
            theta
                .iter_mut()
                .zip(&point.surface.aliased)
                .for_each(|(value, &out)| *value *= f64::from(!out));
            let totals = point.evaluate(&theta, true)?;
            // Far out the likelihood is so flat that the null model is the better start.
            if totals.is_valid() && totals.sums.deviance <= deviance {
                point.adopt(theta, totals)?;
                point.record(1);
            }
        }
        Corrector::new(&mut point, settings, &start).run()?
    };
    let ending = match ending {
        // The predictors have spread so far that the risk sets can no longer be summed.
        (Outcome::Stalled, _) if point.drift_of(&point.step())?.is_infinite() => {
            (Outcome::Boundary, f64::INFINITY)
        }
        other => other,
    };
    // The aliases and the refined columns stay those of one predictor.
    let (transposed, aliased) = (transposed.clone(), point.surface.aliased.clone());
    point.into_fit(Columns { transposed, aliased, ..columns }, ending, deviance)
}

impl Coupled<'_, '_> {
    /// `None` where the rows are too few, or a sample of them does not fix every coefficient.
    fn fit_sample(
        &self,
        start: &Start,
        settings: &Settings,
        workers: &Workers,
    ) -> Result<Option<(Vector, Secant)>> {
        let count =
            (self.rows() / SAMPLE_SHARE).max(SAMPLE_ROWS_PER_COEFFICIENT * start.theta.len());
        if 4 * count > self.rows() {
            return Ok(None);
        }
        let runs = self.rows.design.sample(count.div_ceil(SAMPLE_RUN_ROWS), SAMPLE_RUN_ROWS);
        let positions: Vec<u32> =
            runs.into_iter().flatten().map(|position| position as u32).collect();
        let passes = workers.passes();
        let found = self.rows.on_positions(&positions, |rows| {
            let coupling = self.coupling.on_sample(rows);
            let surface = Coupled {
                rows,
                coupling: &*coupling,
                spreads: self.spreads.clone(),
                centres: self.centres.clone(),
                aliased: self.aliased.clone(),
                vanished: Vec::new(),
                ..*self
            };
            let mut point = Point::new(surface, workers);
            point.begin_at(start.theta.clone())?;
            if point.surface.aliased != self.aliased {
                return Ok(None);
            }
            let settings = Settings { tolerance: 0.3, passes: Some(12), ..*settings };
            let (outcome, _) = Corrector::new(&mut point, &settings, start).run()?;
            let Point { theta, information, sums, .. } = point;
            let metric = information.map(|found| Secant::new(found.expected.cholesky, sums.mass));
            Ok(metric.filter(|_| outcome == Outcome::Converged).map(|metric| (theta, metric)))
        });
        workers.count_from(passes);
        found
    }
}

impl Surface for Coupled<'_, '_> {
    type Gram = Matrix;
    type Factor = DenseFactor;

    fn rows(&self) -> usize {
        self.rows.rows()
    }

    fn shape(&self) -> Shape {
        Shape::SelfConcordant
    }

    fn has_unit_scale(&self) -> bool {
        true
    }

    fn work(&self) -> usize {
        let grams = StackedGram::count(self.coupling.predictors());
        self.rows() * grams * self.rows.row_cost(Some(Precision::Double))
            + self.spreads.len().pow(3) / 10
    }

    fn pass(
        &self,
        theta: &Vector,
        anchor: Option<&Vector>,
        with_information: bool,
        workers: &Workers,
    ) -> Result<Totals> {
        let information = with_information.then_some(Precision::Double);
        let request = Request { information, anchor, ..Request::default() };
        let mut totals = self.coupling.totals(self.rows, theta, request, workers)?;
        if let Some((earlier, transposed)) = self.earlier {
            earlier.add_to(&mut totals, &self.in_user(theta), transposed);
        }
        Ok(totals)
    }

    fn factorize(
        &mut self,
        mut h: Matrix,
        _: Option<Matrix>,
        sums: Sums,
        estimate: Estimate,
        workers: &Workers,
    ) -> Result<Option<Information<DenseFactor>>> {
        let floors = self.mean_squares * (LOST * sums.mass);
        let flat = |j: usize| self.aliased[j] || h[(j, j)] <= floors[j];
        let left_out: Vec<bool> = (0..floors.len()).map(flat).collect();
        let mut factor = Cholesky::new(&h, &left_out, 100.0 * LOST, workers)?;
        let lost = (0..floors.len()).filter(|&j| !self.aliased[j] && !factor.keeps(j));
        let lost: Vec<usize> = lost.collect();
        self.vanished.clear();
        for &j in &lost {
            if self.settled {
                self.vanished.push(self.in_user(&factor.residual_direction(j)));
                h[(j, j)] = h[(j, j)].abs() * (1.0 + 1000.0 * LOST) + floors[j];
            } else {
                self.aliased[j] = true;
            }
        }
        if !self.vanished.is_empty() {
            factor = Cholesky::new(&h, &self.aliased, 0.0, workers)?;
        }
        self.settled = true;
        Ok(Some(Information {
            anchor: estimate.theta.clone(),
            definite: factor.keeps_all_but(&self.aliased),
            expected: factor.into(),
            observed: None,
            sums,
        }))
    }

    fn guess_drift(&self, _: &Vector, step: &Vector, _: &Workers) -> Result<f64> {
        let design = &self.rows.design;
        let changes = slots_by_predictor(design, step);
        let (mut reader, mut extent) = (RowReader::new(self.rows), Extent::default());
        for run in design.sample(8, 256) {
            reader.load(run);
            extent.add(&reader, &changes);
        }
        let parts = step.as_slice().chunks(design.columns().max(1));
        let in_cells =
            parts.map(|part| design.largest_cell_effect(&Vector::from_column_slice(part)));
        Ok(in_cells.fold(SAMPLE_MARGIN * extent.width(), f64::max))
    }

    fn magnitudes(&self) -> Vector {
        Vector::from_vec(
            self.rows.design.magnitudes().as_slice().repeat(self.coupling.predictors()),
        )
    }

    fn in_user(&self, theta: &Vector) -> Vector {
        let design = &self.rows.design;
        by_predictor(design, theta.as_slice(), |part| {
            design.in_user(&Vector::from_column_slice(part))
        })
    }

    fn spreads(&self) -> &Vector {
        &self.spreads
    }

    fn centres(&self) -> &[f64] {
        &self.centres
    }

    fn rank(&self) -> usize {
        self.aliased.iter().filter(|&&aliased| !aliased).count()
    }

    fn vanished(&self) -> &[Vector] {
        &self.vanished
    }
}
