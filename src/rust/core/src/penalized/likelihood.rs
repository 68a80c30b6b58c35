//! What the solver needs of a model: each row's score and curvature at its predictor.

use std::borrow::Cow;
use std::ops::Range;

use crate::Result;
use crate::data::{Column, Rows};
use crate::kernels::vector::{add_scaled, apply, dot, sum};
use crate::loss::{Derivatives, Loss, Observations};
use crate::objective::Objective;
use crate::parallel::blocks_of;

/// Where the observed curvature is small or negative, this share of the expected one stands in.
const LEAST_CURVATURE: f64 = 0.02;

/// A loss on rows that are held whole.
#[derive(Clone)]
pub struct Likelihood<'a> {
    pub loss: &'a dyn Loss,
    response: Cow<'a, [f64]>,
    pub weights: Cow<'a, [f64]>,
    offsets: Option<Cow<'a, [f64]>>,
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
    pub fn new(objective: &Objective<'a>) -> Self {
        let (response, table) = (objective.response, objective.design.rows());
        let rows = response.own_rows.as_ref().unwrap_or(table);
        let offsets = (!response.offsets.is_empty()).then(|| {
            let mut offsets = vec![0.0; table.count()];
            response.add_offsets(table, &mut offsets);
            offsets.into()
        });
        Self {
            loss: objective.loss,
            response: whole(response.values, rows),
            weights: response
                .weights
                .map_or_else(|| vec![1.0; rows.count()].into(), |weights| whole(weights, rows)),
            offsets,
        }
    }

    /// The same rows, with no weight on those of one fold.
    pub fn without_fold(&self, folds: &[i32], fold: i32) -> Likelihood<'_> {
        let mut weights = self.weights.to_vec();
        apply(folds, &mut weights, |weight, own| if own == fold { 0.0 } else { weight });
        Likelihood {
            loss: self.loss,
            response: Cow::from(&*self.response),
            weights: weights.into(),
            offsets: self.offsets.as_deref().map(Cow::from),
        }
    }

    /// Turns the predictors of some rows, less their offsets, into scores, and fills `curvatures`.
    /// Returns the deviance and Pearson's statistic.
    pub fn differentiate(
        &self,
        rows: Range<usize>,
        values: &mut [f64],
        curvatures: &mut [f64],
    ) -> Result<[f64; 2]> {
        if let Some(offsets) = &self.offsets {
            add_scaled(1.0, &offsets[rows.clone()], values);
        }
        let (response, weights) = (&self.response[rows.clone()], &self.weights[rows]);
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
        Ok(sums)
    }
}
