//! The partial likelihood as a function of the rows' predictors, for solvers that read columns
//! themselves.

use std::sync::Arc;

use super::hazards::Hazards;
use super::risk_sets::{RiskSets, Spells};
use crate::data::{Column, Rows};
use crate::design::Design;
use crate::kernels::vector::{apply, exponentiate};
use crate::loss::Glm;
use crate::objective::{Objective, Response};

#[derive(Clone)]
pub struct PartialLikelihood {
    sets: Arc<RiskSets>,
    efron: bool,
    /// The least value of minus twice its log.
    pub saturated: f64,
}

/// What the curvature lacks against that of the rows taken as Poisson counts.
pub struct RiskMeans {
    sets: Arc<RiskSets>,
    risks: Vec<f64>,
    hazards: Hazards,
}

impl PartialLikelihood {
    /// All the columns hold the fitted rows alone.
    pub fn new(spells: &Spells, events: &[f64], weights: &[f64]) -> Self {
        let response = Response {
            values: Column::Real(events),
            weights: Some(Column::Real(weights)),
            offsets: Vec::new(),
            own_rows: None,
        };
        let design = Design::new(&[], &[], false, Rows::Span(0..events.len()));
        let sets =
            RiskSets::new(spells, &Objective { design, response: &response, loss: &Glm::POISSON });
        let mut saturated = 0.0;
        for time in &sets.times {
            let terms = if spells.efron { time.events } else { 1 };
            let share = time.weight / f64::from(terms);
            saturated +=
                (1..=terms).map(|left| 2.0 * share * (share * f64::from(left)).ln()).sum::<f64>();
        }
        Self { sets: Arc::new(sets), efron: spells.efron, saturated }
    }

    /// Turns predictors into scores, and fills `counts` with the expected events. Also returns the
    /// deviance from the saturated model.
    pub fn differentiate(
        &self,
        [events, weights]: [&[f64]; 2],
        values: &mut [f64],
        counts: &mut [f64],
    ) -> (f64, RiskMeans) {
        let weighed = || values.iter().zip(weights).filter(|row| *row.1 > 0.0).map(|row| *row.0);
        let (least, greatest) = weighed()
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), eta| {
                (eta.min(low), eta.max(high))
            });
        let shift = greatest - super::HEADROOM.min(0.5 * (greatest - least));
        let mut risks = values.to_vec();
        apply(weights, &mut risks, |eta, weight| if weight > 0.0 { eta - shift } else { 0.0 });
        let of_events: f64 = (0..risks.len()).map(|i| weights[i] * events[i] * risks[i]).sum();
        exponentiate(&mut risks);
        apply(weights, &mut risks, |risk, weight| risk * weight);
        let hazards = Hazards::new(&self.sets, &risks, self.efron);
        for (i, (score, count)) in values.iter_mut().zip(counts).enumerate() {
            *count = risks[i] * hazards.exposure(&self.sets, i);
            *score = weights[i] * events[i] - *count;
        }
        let deviance = 2.0 * (hazards.log_denominators - of_events) - self.saturated;
        (deviance, RiskMeans { sets: self.sets.clone(), risks, hazards })
    }
}

impl RiskMeans {
    /// Multiplies `values` by the curvature in the predictors, given the expected `counts`.
    pub fn weigh(&self, counts: &[f64], values: &mut [f64]) {
        let (sets, jumps) = (&self.sets, &self.hazards.jumps);
        let mut cells = vec![0.0; 2 * jumps.len() + 2];
        for (i, (value, risk)) in values.iter().zip(&self.risks).enumerate() {
            cells[sets.cells[i] as usize] += value * risk;
            if let Some(&left) = sets.leaving.get(i) {
                cells[left as usize] -= value * risk;
            }
        }
        // Each time's pair of cells becomes the fall of its hazard, and of the part that its events
        // are spared; and then those add up as the hazards do.
        let (pairs, mut at_risk) = (cells.as_chunks_mut::<2>().0, 0.0);
        for (number, (pair, jump)) in pairs.iter_mut().zip(jumps).enumerate() {
            at_risk = if sets.starts_afresh(number) { 0.0 } else { at_risk } + pair[0] + pair[1];
            let (mean, tied, [a, b, c]) =
                (at_risk * jump.inverse, pair[1] * jump.inverse, jump.seconds);
            *pair = [(a * mean - b * tied) * jump.inverse, (b * mean - c * tied) * jump.inverse];
        }
        pairs[jumps.len()] = [0.0; 2];
        let mut fall = 0.0;
        for (number, pair) in pairs[..jumps.len()].iter_mut().enumerate().rev() {
            fall += pair[0];
            *pair = [fall, fall - pair[1]];
            if sets.starts_afresh(number) {
                fall = 0.0;
            }
        }
        for (i, value) in values.iter_mut().enumerate() {
            let before = sets.leaving.get(i).map_or(0.0, |&left| cells[left as usize]);
            *value = counts[i] * *value - self.risks[i] * (cells[sets.cells[i] as usize] - before);
        }
    }
}
