//! A surface whose information is a dense matrix, and the fit that comes of it.

use super::certificate::Information;
use super::point::Point;
use super::surface::{Factor, Surface};
use super::{Fit, Outcome};
use crate::linalg::Cholesky;
use crate::{Matrix, Result, Vector};

pub struct DenseFactor {
    pub cholesky: Cholesky,
    /// Kept only where `square` will be asked for.
    pub matrix: Option<Matrix>,
}

impl From<Cholesky> for DenseFactor {
    fn from(cholesky: Cholesky) -> Self {
        Self { cholesky, matrix: None }
    }
}

impl Factor for DenseFactor {
    fn solve(&self, score: &Vector) -> Vector {
        self.cholesky.solve(score)
    }

    fn diagonal(&self) -> &[f64] {
        self.cholesky.diagonal()
    }

    fn square(&self, step: &Vector) -> f64 {
        self.matrix.as_ref().map_or(f64::NAN, |matrix| step.dot(&(matrix * step)))
    }
}

/// How the user's columns relate to the working ones at the end of a fit.
pub struct Columns {
    /// A row for each working column, which holds it in user columns.
    pub transposed: Matrix,
    pub aliased: Vec<bool>,
    pub aliases: Vec<Vector>,
    pub refined: Vec<usize>,
}

impl Columns {
    pub fn alias_matrix(&self) -> Matrix {
        let rows = self.aliases.first().map_or(self.aliased.len(), Vector::len);
        Matrix::from_fn(rows, self.aliases.len(), |i, k| self.aliases[k][i])
    }
}

impl<S: Surface<Factor = DenseFactor>> Point<'_, S> {
    /// Of the expected information, once a pass has computed it.
    pub fn factor(&self) -> &Cholesky {
        let Some(Information { expected, .. }) = &self.information else {
            unreachable!("asked for before the information")
        };
        &expected.cholesky
    }

    pub fn into_fit(
        self,
        columns: Columns,
        (outcome, distance): (Outcome, f64),
        null_deviance: f64,
    ) -> Result<Fit> {
        let (root, covariance) = self.factor().inverse_in(&columns.transposed, self.workers)?;
        Ok(Fit {
            coefficients: self.surface.in_user(&self.theta),
            aliases: columns.alias_matrix(),
            refined: columns.refined,
            aliased: columns.aliased,
            covariance,
            root,
            deviance: self.sums.deviance,
            pearson: self.sums.pearson,
            null_deviance,
            distance,
            passes: self.workers.passes(),
            outcome,
            trace: self.trace,
        })
    }
}
