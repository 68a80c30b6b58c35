//! The information of a Cox model at a penalised estimate, for the variance of a ridge.

use super::column::Column;
use super::cross::coupled_products;
use super::likelihood::{Likelihood, Model, RowCurvature};
use super::passes::combination;
use crate::objective::{Objective, Scaling, Spells};
use crate::{Matrix, Result, Workers};

/// In the scaled columns whose factor is not 0, at these user coefficients.
pub fn cox_information<'a>(
    objective: &Objective<'a>,
    spells: Spells<'a>,
    coefficients: &[f64],
    scaling: Scaling,
    workers: &Workers,
) -> Result<Matrix> {
    let stored = objective.design.stored_columns(workers)?;
    let scaled = |j: usize| {
        let mut column = Column::new(&stored[j]);
        (column.centre, column.scale) = (scaling.centres[j], scaling.factors[j]);
        (column, coefficients[j] / column.scale)
    };
    let (columns, beta): (Vec<_>, Vec<_>) =
        (0..stored.len()).filter(|&j| scaling.factors[j] != 0.0).map(scaled).unzip();
    let (rows, size) = (objective.rows(), columns.len());
    let mut predictors = combination(&columns, &beta, [1, rows], workers)?;
    let mut curvature = RowCurvature::zeros([1, rows]);
    let likelihood = Likelihood::new(objective, Model::Cox(spells));
    curvature.coupling =
        likelihood.differentiate(0..rows, &mut predictors, &mut curvature.weights)?.coupling;
    let products = coupled_products(&columns, 0, &curvature, workers)?;
    let mut information = Matrix::from_vec(size, size, products);
    information.fill_lower_triangle_with_upper_triangle();
    Ok(information)
}
