//! Fits a model to a network: exactly if its dyads are independent, and otherwise by simulation.

use super::logistic::{Classes, density_start, pseudo_fit};
use super::model::Network;
use super::sampler::Sampler;
use crate::fit::Trace;
use crate::simulation::descent::{Effort, Process, descend, record};
use crate::simulation::newton::Maximum;
use crate::simulation::{Estimate, Failure, Outcome};
use crate::{Matrix, Vector, Workers};

/// Up to this many classes of nodes an exact fit needs no start; beyond the most it takes too long.
const FEW_CLASSES: usize = 500;
const MOST_CLASSES: usize = 50_000;
/// After a failure the next start keeps this share of the pseudo-likelihood's dependence.
const RETREATS: [f64; 3] = [1.0, 0.5, 0.0];

pub enum Fit {
    Exact { theta: Vector, covariance: Matrix, log_likelihood: f64 },
    Simulated { estimate: Estimate, interval: usize },
}

pub struct Request<'a> {
    pub start: Option<&'a [f64]>,
    pub steps: Option<usize>,
    pub seed: u64,
}

pub fn fit(
    mut observed: Network,
    request: &Request,
    trace: &mut Trace,
    workers: &Workers,
) -> Outcome<Fit> {
    let (safe, exact) = fit_independent_terms(&observed, request.seed, workers)?;
    if let Some(Maximum { theta, covariance, value }) = exact {
        record(trace, 0, &density_start(&observed));
        record(trace, 1, &theta);
        return Ok(Fit::Exact { theta, covariance, log_likelihood: value });
    }
    // A maximum of the pseudo-likelihood proves that the likelihood has one. The lack of it proves
    // nothing, but explains a failure of the simulation.
    let (pseudo, suspicion) = match pseudo_fit(&mut observed, safe.clone(), request.seed, workers) {
        Ok(maximum) => (Some(maximum.theta), None),
        Err(Failure::Core(error)) => return Err(error.into()),
        Err(failure) => (None, Some(failure)),
    };
    let mut starts: Vec<_> = request.start.map(Vector::from_row_slice).into_iter().collect();
    match pseudo {
        Some(pseudo) => starts.extend(RETREATS.map(|share| safe.lerp(&pseudo, share))),
        None => starts.push(safe),
    }
    let most_ties = 3 * observed.ties().len() + 30;
    let mut sampler = Sampler::new(&observed, most_ties, request.steps, request.seed, workers);
    let mut failure = Failure::Stuck;
    for start in starts {
        if sampler.is_spent() {
            break;
        }
        sampler.restart();
        record(trace, sampler.drawn(), &start);
        let survey = sampler.survey(&start, Effort::Pilot);
        match survey.and_then(|survey| descend(&mut sampler, start, survey, trace)) {
            Ok(estimate) => {
                return Ok(Fit::Simulated { estimate, interval: sampler.interval });
            }
            Err(Failure::Core(error)) => return Err(error.into()),
            Err(Failure::Constant(_) | Failure::Boundary(_)) => failure = Failure::Stuck,
            Err(other) => failure = other,
        }
    }
    Err(suspicion.unwrap_or(failure))
}

/// The fit of the independent terms, with zeros for the others: a model that cannot be degenerate.
/// Where those are all the terms, and the fit is exact, its maximum comes too.
fn fit_independent_terms(
    observed: &Network,
    seed: u64,
    workers: &Workers,
) -> Outcome<(Vector, Option<Maximum>)> {
    let independent = || observed.terms.iter().filter(|(_, term)| term.is_independent());
    let positions: Vec<_> = independent().flat_map(|(first, t)| *first..first + t.width).collect();
    let widen = |part: &Vector| {
        let mut whole = Vector::zeros(observed.statistics.len());
        positions.iter().zip(part).for_each(|(&position, &value)| whole[position] = value);
        whole
    };
    if positions.is_empty() {
        return Ok((Vector::zeros(observed.statistics.len()), None));
    }
    let terms: Vec<_> = independent().map(|(_, term)| *term).collect();
    let graph = &observed.graph;
    let mut network = Network::new(graph.nodes, graph.directed, &graph.ties, &terms, workers)?;
    let (classes, mut start) = (Classes::new(&network), density_start(&network));
    let is_whole = terms.len() == observed.terms.len();
    let widen_failure = |failure| match failure {
        Failure::Boundary(shares) => Failure::Boundary(widen(&shares)),
        Failure::Unidentified(shares) => Failure::Unidentified(widen(&shares)),
        other => other,
    };
    if classes.count() > FEW_CLASSES {
        let affordable = classes.count() <= MOST_CLASSES;
        match pseudo_fit(&mut network, start.clone(), seed, workers) {
            Ok(sampled) if is_whole && affordable => start = sampled.theta,
            Ok(sampled) => return Ok((widen(&sampled.theta), None)),
            // The sample may have missed the dyads that hold a coefficient back.
            Err(Failure::Boundary(_) | Failure::Unidentified(_)) if affordable => {}
            Err(failure) => return Err(widen_failure(failure)),
        }
    }
    let maximum = classes.fit(&network, start, workers).map_err(widen_failure)?;
    Ok((widen(&maximum.theta), is_whole.then_some(maximum)))
}
