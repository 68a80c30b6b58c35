//! The log-likelihood of some rows along a line, for the implicit step.

use std::ops::Range;

use super::{Objective, RowReader};
use crate::kernels::vector::{add_scaled, apply, dot, sum};
use crate::loss::{Derivatives, Loss, Observations};
use crate::parallel::blocks_of;
use crate::{BLOCK_ROWS, Result, Vector};

pub struct Line<'a> {
    loss: &'a dyn Loss,
    response: Vec<f64>,
    weights: Vec<f64>,
    predictor: Vec<f64>,
    /// The change of each row's predictor for a step of length 1.
    change: Vec<f64>,
    /// Each row's observed curvature at the start.
    first_curvatures: Vec<f64>,
    derivatives: Box<Derivatives>,
}

#[derive(Clone, Copy, Default)]
pub struct Section {
    pub slope: f64,
    pub curvature: f64,
    /// The share by which the rows' curvatures differ from those at the start.
    pub staleness: f64,
}

impl<'a> Line<'a> {
    /// The line and its section at the start.
    pub fn new(
        objective: &Objective<'a>,
        blocks: &[Range<usize>],
        theta: &Vector,
        direction: &Vector,
    ) -> Result<(Self, Section)> {
        let rows = blocks.iter().map(Range::len).sum();
        let column = || Vec::with_capacity(rows);
        let (mut response, mut weights, mut predictor) = (column(), column(), column());
        let mut change = column();
        let [slots, along] = [theta, direction].map(|vector| objective.design.in_slots(vector));
        let mut reader = RowReader::new(objective);
        for block in blocks {
            reader.load(block.clone());
            reader.predict(&slots);
            response.extend_from_slice(reader.values());
            weights.extend_from_slice(reader.weights());
            predictor.extend_from_slice(&reader.predictor);
            reader.block.multiply(&along, &mut reader.predictor);
            change.extend_from_slice(&reader.predictor);
        }
        let (loss, derivatives, first_curvatures) = (objective.loss, reader.derivatives, column());
        let mut line =
            Self { loss, response, weights, predictor, change, first_curvatures, derivatives };
        let start = line.at(0.0)?;
        Ok((line, start))
    }

    pub fn rows(&self) -> usize {
        self.change.len()
    }

    pub fn at(&mut self, length: f64) -> Result<Section> {
        let mut section = Section::default();
        let mut size = 0.0;
        let mut buffer = [0.0; BLOCK_ROWS];
        for block in blocks_of(0..self.rows()) {
            let (change, buffer) = (&self.change[block.clone()], &mut buffer[..block.len()]);
            buffer.copy_from_slice(&self.predictor[block.clone()]);
            add_scaled(length, change, buffer);
            let (response, weights) = (&self.response[block.clone()], &self.weights[block.clone()]);
            let rows = Observations { response, weights, predictor: buffer };
            self.loss.evaluate(rows, false, &mut self.derivatives)?;

            let curvatures = &self.derivatives.observed[..block.len()];
            section.slope += dot(change, &self.derivatives.score);
            apply(change, buffer, |_, change| change * change);
            section.curvature += dot(buffer, curvatures);
            if self.first_curvatures.len() < block.end {
                self.first_curvatures.extend_from_slice(curvatures);
            }
            buffer.copy_from_slice(curvatures);
            apply(&self.first_curvatures[block.clone()], buffer, |now, first| (now - first).abs());
            section.staleness += sum(buffer);
            size += sum(&self.derivatives.expected[..block.len()]);
        }
        section.staleness /= size + f64::MIN_POSITIVE;
        Ok(section)
    }
}
