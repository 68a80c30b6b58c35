//! Draws from a pair of chains, spaced by their own autocorrelation.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::chain::Chain;
use super::model::Network;
use crate::parallel::Cost;
use crate::simulation::descent::{Effort, Process, Survey};
use crate::simulation::draws::Draws;
use crate::simulation::{Failure, Outcome};
use crate::{Matrix, Vector, Workers};

/// The same at any number of threads, so that the result is too.
const CHAINS: usize = 2;
/// Proposals between two looks at the monitor.
const LEG: usize = 1 << 16;
const CYCLES_PER_PROPOSAL: usize = 150;
/// Draws are spaced to have about this autocorrelation, and made again above the limits.
const AUTOCORRELATION: f64 = 0.45;
const MOST_IN_PILOT: f64 = 0.7;
const MOST_IN_FINAL: f64 = 0.85;
/// This many standard deviations from the observed statistics, rough draws are enough to steer by.
const FAR: f64 = 5.0;
const MOST_WHEN_FAR: f64 = 0.9;
/// The longest spacing, in proposals for each node and tie.
const MOST_SWEEPS: usize = 200;
/// All starts together may cost this many final surveys at the longest spacing, or the fewest
/// proposals if that is more. A slow fit that succeeds costs about two and a half.
const MOST_SURVEYS: usize = 4;
const FEWEST_PROPOSALS: usize = 100_000_000;
/// Draws after which a chain has all but forgotten where it was.
const BURN_IN: usize = 6;
/// Unless told, the long phase has this many steps over the root of the spacing, or the fewest.
const STEP_BUDGET: f64 = 16_000.0;
const FEWEST_STEPS: usize = 400;
const MOST_TIES: usize = 15_000_000;

pub struct Sampler<'a> {
    observed: &'a Network<'a>,
    chains: Vec<Mutex<Chain<'a>>>,
    /// Proposals between two draws of a chain.
    pub interval: usize,
    most_ties: usize,
    steps: Option<usize>,
    drawn: usize,
    /// Proposals left, before the chains count as stuck.
    allowance: usize,
    /// How many chains have advanced and not yet given their draw.
    waiting: usize,
    workers: &'a Workers<'a>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        observed: &'a Network<'a>,
        most_ties: usize,
        steps: Option<usize>,
        seed: u64,
        workers: &'a Workers<'a>,
    ) -> Self {
        let chain = |at| Mutex::new(Chain::new(observed.clone(), seed | ((at as u64) << 56)));
        let chains = (1..=CHAINS).map(chain).collect();
        let interval = first_interval(observed);
        let draws = steps.unwrap_or(0).max(FEWEST_STEPS).max(fewest_final_draws(observed));
        let allowance =
            (MOST_SURVEYS * draws * MOST_SWEEPS * sweep(observed)).max(FEWEST_PROPOSALS);
        Self {
            observed,
            chains,
            interval,
            most_ties,
            steps,
            drawn: 0,
            allowance,
            waiting: 0,
            workers,
        }
    }

    pub fn is_spent(&self) -> bool {
        self.allowance == 0
    }

    pub fn restart(&mut self) {
        self.return_to_observed();
        self.interval = first_interval(self.observed);
    }

    fn return_to_observed(&mut self) {
        for chain in &self.chains {
            lock(chain).network.clone_from(self.observed);
        }
        self.waiting = 0;
    }

    /// Moves every chain on by so many `proposals`, or if one runs away puts them all back.
    fn advance(&mut self, theta: &Vector, proposals: usize) -> Outcome<bool> {
        let blocks: [_; CHAINS] = std::array::from_fn(|at| at..at + 1);
        let (chains, most_ties, mut held) = (&self.chains, self.most_ties, true);
        for done in (0..proposals).step_by(LEG) {
            let leg = LEG.min(proposals - done);
            let cost = Cost { per_row: leg * CYCLES_PER_PROPOSAL, merged: 0 };
            let advance = |at: usize| lock(&chains[at]).advance(theta.as_slice(), leg, most_ties);
            self.workers.report(self.drawn)?;
            self.workers.fold(
                &blocks,
                cost,
                || (),
                |(), blocks| Ok(blocks.iter().all(|block| advance(block.start))),
                |part| held &= part,
            )?;
            if !held {
                self.return_to_observed();
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn burn_in(&mut self, theta: &Vector) -> Outcome<()> {
        self.waiting = 0;
        self.advance(theta, BURN_IN * self.interval)?.then_some(()).ok_or(Failure::Runaway)
    }

    /// Draws, made again at wider spacings until they are not too alike.
    fn spaced_draws(&mut self, theta: &Vector, effort: Effort, steering: bool) -> Outcome<Draws> {
        let longest = MOST_SWEEPS * sweep(self.observed);
        loop {
            let (count, mut limit) = match effort {
                Effort::Pilot => (60 + 8 * theta.len(), MOST_IN_PILOT),
                Effort::Final => {
                    (self.steps().max(fewest_final_draws(self.observed)), MOST_IN_FINAL)
                }
            };
            let draws = self.chain_by_chain(theta, count.div_ceil(CHAINS))?;
            let residual = &draws.whitening.map * (&self.observed.statistics - &draws.mean);
            if steering && residual.norm() > FAR + (theta.len() as f64).sqrt() {
                limit = MOST_WHEN_FAR;
            }
            let correlation = draws.autocorrelation();
            if correlation > limit && self.interval == longest {
                return Err(Failure::Stuck);
            }
            let most = if correlation > limit { 4.0 } else { 2.0 };
            let factor = (AUTOCORRELATION.ln() / correlation.ln()).clamp(0.6, most);
            self.interval = ((factor * self.interval as f64) as usize).clamp(16, longest);
            if correlation <= limit {
                return Ok(draws);
            }
        }
    }

    /// So many draws from `each` chain, those of one chain together.
    fn chain_by_chain(&mut self, theta: &Vector, each: usize) -> Outcome<Draws> {
        self.burn_in(theta)?;
        let mut values = Matrix::zeros(theta.len(), CHAINS * each);
        for draw in 0..CHAINS * each {
            let mut column = values.column_mut(draw % CHAINS * each + draw / CHAINS);
            self.draw(theta, column.as_mut_slice())?.then_some(()).ok_or(Failure::Runaway)?;
        }
        Ok(Draws::new(values)?)
    }
}

fn lock<'a, T>(shared: &'a Mutex<T>) -> MutexGuard<'a, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn sweep(network: &Network) -> usize {
    network.graph.nodes + network.ties().len() + 16
}

fn fewest_final_draws(network: &Network) -> usize {
    60 + 20 * network.statistics.len()
}

fn first_interval(network: &Network) -> usize {
    2 * sweep(network)
}

impl Process for Sampler<'_> {
    fn observed(&self) -> &Vector {
        &self.observed.statistics
    }

    /// The chains advance together, so a draw may come from the parameters of the step before.
    fn draw(&mut self, theta: &Vector, out: &mut [f64]) -> Outcome<bool> {
        if self.is_spent() {
            return Err(Failure::Stuck);
        }
        self.allowance = self.allowance.saturating_sub(self.interval);
        if self.waiting == 0 {
            if !self.advance(theta, self.interval)? {
                return Ok(false);
            }
            self.waiting = CHAINS;
        }
        self.drawn += 1;
        self.waiting -= 1;
        out.copy_from_slice(lock(&self.chains[self.waiting]).network.statistics.as_slice());
        Ok(true)
    }

    fn refusal(&self) -> Failure {
        Failure::Runaway
    }

    /// The parameters are natural ones, so the slope is the covariance of the statistics.
    fn survey(&mut self, theta: &Vector, effort: Effort) -> Outcome<Survey> {
        let draws = self.spaced_draws(theta, effort, true)?;
        if draws.whitening.is_singular() {
            self.restart();
            return Err(Failure::Constant(draws.whitening.lost));
        }
        let size = theta.len();
        Ok(Survey {
            basis: Matrix::identity(size, size),
            root: draws.whitening.map.transpose(),
            slope_noise: Matrix::zeros(size, size),
            draws,
        })
    }

    fn steps(&self) -> usize {
        let affordable = (STEP_BUDGET / (self.interval as f64).sqrt()) as usize;
        self.steps.unwrap_or(affordable.max(FEWEST_STEPS))
    }

    fn drawn(&self) -> usize {
        self.drawn
    }
}

pub struct Sampling<'a> {
    pub theta: &'a [f64],
    pub count: usize,
    /// The spacing that a fit found at these parameters.
    pub interval: Option<usize>,
    pub seed: u64,
}

/// Hands nearly independent networks to `keep`.
pub fn simulate(
    observed: &Network,
    sampling: &Sampling,
    mut keep: impl FnMut(&Network),
    workers: &Workers,
) -> Outcome<()> {
    let mut sampler = Sampler::new(observed, MOST_TIES, None, sampling.seed, workers);
    let theta = Vector::from_row_slice(sampling.theta);
    match sampling.interval {
        Some(interval) => sampler.interval = interval,
        None => _ = sampler.spaced_draws(&theta, Effort::Pilot, false)?,
    }
    for _ in 0..2 {
        sampler.burn_in(&theta)?;
    }
    for draw in 0..sampling.count {
        if draw % CHAINS == 0 {
            sampler.burn_in(&theta)?;
        }
        sampler.drawn += 1;
        keep(&lock(&sampler.chains[draw % CHAINS]).network);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unwatched;
    use crate::simulation::network::{Kind, Term};

    #[test]
    fn chains_count_as_stuck_once_their_allowance_is_spent() {
        let workers = Workers::new(1, &Unwatched);
        let edges = Term {
            kind: Kind::Ties,
            width: 1,
            groups: &[],
            split: false,
            values: &[],
            functions: 1,
            ends: [true; 2],
        };
        let network = Network::new(9, false, &[[0, 1], [2, 3]], &[edges], &workers).unwrap();
        let mut sampler = Sampler::new(&network, 100, None, 1, &workers);
        let theta = Vector::from_element(1, -2.0);
        assert!(sampler.survey(&theta, Effort::Pilot).is_ok());
        sampler.allowance = 10 * sampler.interval;
        sampler.restart();
        std::assert_matches!(sampler.survey(&theta, Effort::Pilot).err(), Some(Failure::Stuck));
        assert!(sampler.is_spent());
    }
}
