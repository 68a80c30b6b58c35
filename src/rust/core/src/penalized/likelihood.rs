//! What the solver needs of a model: each row's score and curvature at its predictor.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::column::total;

use crate::Result;
use crate::data::{Column, Rows};
use crate::kernels::vector::{add_scaled, apply, dot, sum};
use crate::loss::{Derivatives, Loss, Observations};
use crate::objective::{Objective, PartialLikelihood, RiskMeans, Spells};
use crate::parallel::blocks_of;

/// Where the observed curvature is small or negative, this share of the expected one stands in.
const LEAST_CURVATURE: f64 = 0.02;

/// A loss on rows that are held whole.
pub struct Likelihood<'a> {
    pub loss: &'a dyn Loss,
    response: Cow<'a, [f64]>,
    pub weights: Cow<'a, [f64]>,
    offsets: Option<Cow<'a, [f64]>>,
    /// In a Cox model, which takes the place of the loss.
    survival: Option<(Times<'a>, PartialLikelihood)>,
}

/// The start times, stop times and strata of the fitted rows, and whether ties follow Efron.
#[derive(Clone)]
struct Times<'a>([Option<Cow<'a, [f64]>>; 3], bool);

/// Minus the second derivative of the log-likelihood in the rows' predictors.
#[derive(Clone)]
pub struct RowCurvature {
    /// The diagonal; or where rows are coupled, a diagonal that is at least as large as the whole.
    pub weights: Vec<f64>,
    pub coupling: Option<Arc<RiskMeans>>,
}

impl RowCurvature {
    /// Multiplies the values of a slab by it. Coupled rows make one slab.
    pub fn weigh(&self, slab: Range<usize>, values: &mut [f64]) {
        match &self.coupling {
            Some(means) => means.weigh(&self.weights, values),
            None => apply(&self.weights[slab], values, |value, weight| value * weight),
        }
    }
}

impl Times<'_> {
    fn with_likelihood(self, events: &[f64], weights: &[f64]) -> (Self, PartialLikelihood) {
        let [start, stop, strata] =
            self.0.each_ref().map(|column| column.as_deref().map(Column::Real));
        let spells =
            Spells { start, stop: stop.unwrap_or(Column::Real(&[])), strata, efron: self.1 };
        let likelihood = PartialLikelihood::new(&spells, events, weights);
        (self, likelihood)
    }
}

fn whole<'a>(column: Column<'a>, rows: &Rows) -> Cow<'a, [f64]> {
    column.borrow(rows).map_or_else(
        || {
            let mut values = vec![0.0; rows.count()];
            column.read(rows, &mut values, |_, value| value);
            values.into()
        },
        Cow::from,
    )
}

impl<'a> Likelihood<'a> {
    pub fn new(objective: &Objective<'a>, spells: Option<Spells<'a>>) -> Self {
        let (response, table) = (objective.response, objective.design.rows());
        let rows = response.own_rows.as_ref().unwrap_or(table);
        let offsets = (!response.offsets.is_empty()).then(|| {
            let mut offsets = vec![0.0; table.count()];
            response.add_offsets(table, &mut offsets);
            offsets.into()
        });
        let weights = response
            .weights
            .map_or_else(|| vec![1.0; rows.count()].into(), |weights| whole(weights, rows));
        let response = whole(response.values, rows);
        let survival = spells.map(|Spells { start, stop, strata, efron }| {
            let columns = [start, Some(stop), strata].map(|column| Some(whole(column?, table)));
            Times(columns, efron).with_likelihood(&response, &weights)
        });
        Self { loss: objective.loss, response, weights, offsets, survival }
    }

    /// Whether a row's predictor counts only against those of the others.
    pub fn is_coupled(&self) -> bool {
        self.survival.is_some()
    }

    /// What a Cox model's deviance leaves out of minus twice the log-likelihood.
    pub fn saturated(&self) -> f64 {
        self.survival.as_ref().map_or(0.0, |survival| survival.1.saturated)
    }

    /// The same rows, with no weight on those of one fold.
    pub fn without_fold(&self, folds: &[i32], fold: i32) -> Likelihood<'_> {
        let mut weights = self.weights.to_vec();
        apply(folds, &mut weights, |weight, own| if own == fold { 0.0 } else { weight });
        let survival = self
            .survival
            .as_ref()
            .map(|own| own.0.clone().with_likelihood(&self.response, &weights));
        Likelihood {
            survival,
            loss: self.loss,
            response: Cow::from(&*self.response),
            weights: weights.into(),
            offsets: self.offsets.as_deref().map(Cow::from),
        }
    }

    /// Turns the predictors of some rows, less their offsets, into scores, and fills `curvatures`.
    /// Returns the deviance and Pearson's statistic, and what couples the rows.
    pub fn differentiate(
        &self,
        rows: Range<usize>,
        values: &mut [f64],
        curvatures: &mut [f64],
    ) -> Result<([f64; 2], Option<RiskMeans>)> {
        if let Some(offsets) = &self.offsets {
            add_scaled(1.0, &offsets[rows.clone()], values);
        }
        let (response, weights) = (&self.response[rows.clone()], &self.weights[rows]);
        if let Some((_, partial)) = &self.survival {
            let (deviance, means) = partial.differentiate([response, weights], values, curvatures);
            // Events have no dispersion but that of their weights.
            return Ok(([deviance, total(weights)], Some(means)));
        }
        let (mut sums, mut found) = ([0.0; 2], Derivatives::boxed());
        for block in blocks_of(0..values.len()) {
            let (response, weights) = (&response[block.clone()], &weights[block.clone()]);
            let (values, curvatures) = (&mut values[block.clone()], &mut curvatures[block]);
            let rows = Observations { response, weights, predictor: values };
            self.loss.evaluate(rows, true, &mut found)?;
            let count = values.len();
            values.copy_from_slice(&found.score[..count]);
            curvatures.copy_from_slice(&found.observed[..count]);
            apply(&found.expected, curvatures, |seen, mean| seen.max(LEAST_CURVATURE * mean));
            apply(&found.expected, &mut found.score, |score, by| score / (by + f64::MIN_POSITIVE));
            sums[0] += sum(&found.deviance[..count]);
            sums[1] += dot(values, &found.score);
        }
        Ok((sums, None))
    }
}
