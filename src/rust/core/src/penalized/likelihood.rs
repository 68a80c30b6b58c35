//! What the solver needs of a model: each row's score and curvature at its predictor.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::classes;
use super::column::total;
use crate::Result;
use crate::data::{Column, Rows};
use crate::kernels::vector::{add_scaled, apply, dot, sum};
use crate::loss::{Derivatives, Loss, Observations};
use crate::objective::{Objective, PartialLikelihood, RiskMeans, Spells};
use crate::parallel::blocks_of;

/// Where the observed curvature is small or negative, this share of the expected one stands in.
const LEAST_CURVATURE: f64 = 0.02;

/// How the rows' predictors make up the likelihood.
#[derive(Clone, Copy)]
pub enum Model<'a> {
    /// The objective's loss, a row at a time.
    Rows,
    Cox(Spells<'a>),
    /// With this many classes, which the response numbers from 0.
    Multinomial(usize),
}

/// A loss on rows that are held whole.
pub struct Likelihood<'a> {
    pub loss: &'a dyn Loss,
    /// How many predictors a row has. With several, the model is multinomial.
    pub classes: usize,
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
    pub classes: usize,
    /// With several classes, each probability times the root of its row's weight. The curvature
    /// between two classes is minus the product of theirs.
    pub shares: Vec<f64>,
}

/// The deviance and Pearson's statistic of some rows, and their parts of `RowCurvature`.
pub struct Derived {
    pub sums: [f64; 2],
    pub coupling: Option<Arc<RiskMeans>>,
    pub shares: Vec<f64>,
}

impl RowCurvature {
    pub fn zeros([classes, rows]: [usize; 2]) -> Self {
        let shares = vec![0.0; if classes > 1 { classes * rows } else { 0 }];
        Self { weights: vec![0.0; classes * rows], coupling: None, classes, shares }
    }

    pub fn rows(&self) -> usize {
        self.weights.len() / self.classes
    }

    pub fn weights_of(&self, class: usize) -> &[f64] {
        &self.weights[class * self.rows()..][..self.rows()]
    }

    /// Empty with one class.
    pub fn shares_of(&self, class: usize) -> &[f64] {
        self.shares.chunks(self.rows()).nth(class).unwrap_or_default()
    }

    /// The size of each row's curvature between two classes, and its sign.
    pub fn between(&self, first: usize, second: usize) -> (Cow<'_, [f64]>, f64) {
        if first == second {
            return (self.weights_of(first).into(), 1.0);
        }
        let mut products = self.shares_of(first).to_vec();
        apply(self.shares_of(second), &mut products, |a, b| a * b);
        (products.into(), -1.0)
    }

    /// Multiplies the values of a slab by it. Coupled rows make one slab.
    pub fn weigh(&self, slab: Range<usize>, values: &mut [f64]) {
        match &self.coupling {
            Some(means) => means.weigh(&self.weights, values),
            None if self.classes > 1 => self.weigh_classes(slab, values),
            None => apply(&self.weights[slab], values, |value, weight| value * weight),
        }
    }

    fn weigh_classes(&self, slab: Range<usize>, values: &mut [f64]) {
        let mut means = vec![0.0; slab.len()];
        for (class, values) in values.chunks(slab.len()).enumerate() {
            let terms = values.iter().zip(&self.shares_of(class)[slab.clone()]);
            means.iter_mut().zip(terms).for_each(|(mean, (value, share))| *mean += value * share);
        }
        for (class, values) in values.chunks_mut(slab.len()).enumerate() {
            let (weights, shares) = (self.weights_of(class), self.shares_of(class));
            let own = weights[slab.clone()].iter().zip(&shares[slab.clone()]);
            for ((value, mean), (weight, share)) in values.iter_mut().zip(&means).zip(own) {
                *value = weight * *value - share * (mean - share * *value);
            }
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
    pub fn new(objective: &Objective<'a>, model: Model<'a>) -> Self {
        let (classes, spells) = match model {
            Model::Rows => (1, None),
            Model::Cox(spells) => (1, Some(spells)),
            Model::Multinomial(classes) => (classes, None),
        };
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
        Self { loss: objective.loss, classes, response, weights, offsets, survival }
    }

    /// The numbers of classes and of rows.
    pub fn size(&self) -> [usize; 2] {
        [self.classes, self.weights.len()]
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
            classes: self.classes,
            response: Cow::from(&*self.response),
            weights: weights.into(),
            offsets: self.offsets.as_deref().map(Cow::from),
        }
    }

    /// Turns the predictors of some rows, less their offsets, into scores, and fills `curvatures`.
    pub fn differentiate(
        &self,
        rows: Range<usize>,
        values: &mut [f64],
        curvatures: &mut [f64],
    ) -> Result<Derived> {
        if let Some(offsets) = &self.offsets {
            add_scaled(1.0, &offsets[rows.clone()], values);
        }
        let (response, weights) = (&self.response[rows.clone()], &self.weights[rows]);
        if let Some((_, partial)) = &self.survival {
            let (deviance, means) = partial.differentiate([response, weights], values, curvatures);
            // Events have no dispersion but that of their weights.
            let sums = [deviance, total(weights)];
            return Ok(Derived { sums, coupling: Some(Arc::new(means)), shares: Vec::new() });
        }
        if self.classes > 1 {
            let (mut sums, mut shares) = ([0.0; 2], vec![0.0; values.len()]);
            for block in blocks_of(0..response.len()) {
                let out = [&mut *values, &mut *curvatures, &mut shares];
                add_scaled(
                    1.0,
                    &classes::differentiate(block, [response, weights], out),
                    &mut sums,
                );
            }
            return Ok(Derived { sums, coupling: None, shares });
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
        Ok(Derived { sums, coupling: None, shares: Vec::new() })
    }
}
