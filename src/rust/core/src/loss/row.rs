//! A loss, one row at a time.

use pulp::Simd;

use super::{Derivatives, Glm, Loss, Observations, RowFit, Shape};
use crate::Result;

pub struct RowLoss<'a> {
    loss: &'a dyn Loss,
    glm: Option<Glm>,
    shape: Shape,
    block: Box<Derivatives>,
}

impl<'a> RowLoss<'a> {
    pub fn new(loss: &'a dyn Loss) -> Self {
        Self { loss, glm: loss.as_glm(), shape: loss.shape(), block: Derivatives::boxed() }
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The weighted score and curvatures. The deviance has no meaning.
    #[inline(always)]
    pub fn at<S: Simd>(&mut self, response: f64, weight: f64, eta: f64) -> Result<RowFit> {
        let fit = match self.glm {
            _ if weight == 0.0 => RowFit::default(),
            Some(Glm::LOGISTIC) => Glm::LOGISTIC.row::<S>(response, eta),
            Some(Glm::LINEAR) => Glm::LINEAR.row::<S>(response, eta),
            Some(Glm::POISSON) => Glm::POISSON.row::<S>(response, eta),
            Some(glm) => glm.row::<S>(response, eta),
            None => return self.as_block(response, weight, eta, false),
        };
        let [score, expected, observed] =
            [weight * fit.score, weight * fit.expected, weight * fit.observed];
        Ok(RowFit { score, expected, observed, deviance: 0.0 })
    }

    /// The derivative of the log of the curvature at a row's `fit`, where it has a simple form.
    #[inline(always)]
    pub fn skew(&self, response: f64, weight: f64, fit: RowFit) -> Option<f64> {
        match self.glm {
            Some(Glm::LOGISTIC) if weight > 0.0 => {
                Some(1.0 - 2.0 * (response - fit.score / weight))
            }
            Some(Glm::POISSON) => Some(1.0),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn closed_length(&self, residual: f64, weight: f64, gain: f64, reach: f64) -> Option<f64> {
        self.glm.is_none().then(|| self.loss.implicit_length(residual, weight, gain, reach))?
    }

    pub fn deviance(&mut self, response: f64, weight: f64, eta: f64) -> Result<f64> {
        Ok(self.as_block(response, weight, eta, true)?.deviance)
    }

    fn as_block(
        &mut self,
        response: f64,
        weight: f64,
        eta: f64,
        with_deviance: bool,
    ) -> Result<RowFit> {
        let rows = Observations { response: &[response], weights: &[weight], predictor: &[eta] };
        self.loss.evaluate(rows, with_deviance, &mut self.block)?;
        let Derivatives { score, expected, observed, deviance } = &*self.block;
        Ok(RowFit {
            score: score[0],
            expected: expected[0],
            observed: observed[0],
            deviance: deviance[0],
        })
    }
}
