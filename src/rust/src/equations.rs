//! Models that only the user's R function defines. The R side catches its conditions, and answers
//! with `NULL` to make the core stop.

use extendr_api::prelude::*;
use implicitsgd_core::fit::{Equations, Linearized};
use implicitsgd_core::loss::VectorLoss;
use implicitsgd_core::{Error, Matrix, Result, Vector, Workers};

use crate::borrow::{Fields, reals};
use crate::outputs;

/// The answer of `function`, as a matrix of so many `rows`.
fn call(function: &Robj, arguments: Pairlist, rows: usize) -> Result<Matrix> {
    let answer = function.call(arguments).map_err(|_| Error::Stopped)?;
    let values =
        answer.as_real_slice().filter(|values| !values.is_empty() && values.len() % rows == 0);
    values
        .map(|values| Matrix::from_column_slice(rows, values.len() / rows, values))
        .ok_or(Error::Stopped)
}

/// `sums(theta, linearized)` gives the sums, and if asked their slopes and squares beside them.
pub struct CallbackEquations<'w> {
    sums: Robj,
    rows: usize,
    count: usize,
    workers: &'w Workers<'w>,
}

impl<'w> CallbackEquations<'w> {
    pub fn new(fields: &Fields, workers: &'w Workers<'w>) -> Self {
        let [rows, count] =
            ["rows", "count"].map(|name| fields.number(name).unwrap_or(1.0) as usize);
        Self { sums: fields.get("sums"), rows, count, workers }
    }

    fn call(&self, theta: &Vector, linearized: bool) -> Result<Matrix> {
        let pass = self.workers.passes() as f64;
        call(&self.sums, pairlist!(outputs::reals(theta.as_slice()), linearized, pass), self.count)
    }
}

impl Equations for CallbackEquations<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn sums(&self, theta: &Vector) -> Result<Vector> {
        Ok(self.call(theta, false)?.column(0).into())
    }

    fn linearize(&self, theta: &Vector) -> Result<Linearized> {
        let all = self.call(theta, true)?;
        Ok(Linearized {
            sums: all.column(0).into(),
            slopes: all.columns(1, theta.len()).into(),
            squares: all.columns(1 + theta.len(), self.count).into(),
        })
    }
}

/// The response is a row's position, and the predictors are the parameters. `score(position,
/// theta)` and `curvature(position, theta)` apply the row's weight themselves.
pub struct CallbackRows {
    score: Robj,
    curvature: Robj,
    root: Matrix,
}

impl CallbackRows {
    pub fn new(fields: &Fields) -> Self {
        let root = fields.get("root");
        let root = Matrix::from_column_slice(root.nrows(), root.ncols(), reals(&root));
        Self { score: fields.get("score"), curvature: fields.get("curvature"), root }
    }
}

impl VectorLoss for CallbackRows {
    fn predictors(&self) -> usize {
        self.root.nrows()
    }

    fn score(&self, position: f64, _: f64, theta: &Vector, score: &mut Vector) -> Result<()> {
        score.copy_from(&call(
            &self.score,
            pairlist!(position, outputs::reals(theta.as_slice())),
            theta.len(),
        )?);
        Ok(())
    }

    fn curvature(&self, position: f64, _: f64, theta: &Vector) -> Result<Matrix> {
        call(&self.curvature, pairlist!(position, outputs::reals(theta.as_slice())), theta.len())
    }

    fn information_root(&self, _: f64, _: &Vector) -> Matrix {
        self.root.clone()
    }

    fn deviance(&self, _: f64, _: f64, _: &Vector) -> Option<f64> {
        None
    }
}
