//! The slope of the expected statistics, by central differences with common random numbers.
//!
//! Probes are stretched and turned until each moves the whitened statistics by about one, and in a
//! direction of its own. The slope is then as well measured in its weakest direction as in its
//! strongest, in any parameterisation.

use std::ops::RangeInclusive;

use super::Matching;
use crate::simulation::descent::{Effort, Process, Survey};
use crate::simulation::draws::{Draws, outer};
use crate::simulation::whitening::Whitening;
use crate::simulation::{Failure, Outcome};
use crate::{Matrix, Vector};

const GOOD_SIZES: RangeInclusive<f64> = 0.4..=2.5;
/// A probe that curvature or the simulator's range holds below this size shows no slope.
const LEAST_SIZE: f64 = 0.1;
const MOST_STRETCH: f64 = 1e18;
const MOST_TURNS: usize = 16;
/// The least eigenvalue of the responses' cosines at which they count as distinct.
const DISTINCT: f64 = 0.25;
/// Errors allowed: in the length of a pilot's response, and in each entry of a final one.
const PILOT_ERROR: f64 = 0.15;
const FINAL_ERROR: f64 = 0.015;
const FEWEST_PILOT_PAIRS: usize = 6;
const FEWEST_FINAL_PAIRS: usize = 100;
const WIDE_PAIRS: usize = 300;
/// Short probes have less bias. The longer is for noise that would stay above `TOLERABLE_ERROR`.
/// Lengths are in standard errors.
const FINAL_LENGTHS: [f64; 2] = [0.25, 0.5];
const SHORTEST_FINAL: f64 = 0.1;
const TOLERABLE_ERROR: f64 = 0.025;
/// A response whose bend is this share of its slope has, if exponential, a bias of 1.5%.
const MOST_BEND: f64 = 0.15;

pub fn first_probes(theta: &Vector) -> Matrix {
    Matrix::from_diagonal(&theta.map(|value| 0.01 * if value == 0.0 { 1.0 } else { value.abs() }))
}

/// A running mean of vectors, with the sum of its entries' variances.
struct Tally {
    count: usize,
    mean: Vector,
    squares: f64,
}

impl Tally {
    fn new(size: usize) -> Self {
        Self { count: 0, mean: Vector::zeros(size), squares: 0.0 }
    }

    fn add(&mut self, values: &[f64]) {
        self.count += 1;
        for (mean, value) in self.mean.iter_mut().zip(values) {
            let gap = value - *mean;
            *mean += gap / self.count as f64;
            self.squares += gap * (value - *mean);
        }
    }

    fn variance(&self) -> f64 {
        self.squares / (self.count * self.count.saturating_sub(1)).max(1) as f64
    }

    /// The length of the mean, less what noise adds to it.
    fn size(&self) -> f64 {
        let square = self.mean.norm_squared() - self.variance();
        if square.is_finite() { square.max(0.0).sqrt() } else { f64::INFINITY }
    }
}

/// What a probe does to the whitened statistics.
struct Response {
    probe: Vector,
    slope: Tally,
    /// The mean of the two sides, less the centre.
    bend: Tally,
    /// The slope's product with the residual.
    leverage: Tally,
}

impl Matching<'_> {
    pub(super) fn measure_slope(
        &mut self,
        theta: &Vector,
        draws: Draws,
        effort: Effort,
    ) -> Outcome<Survey> {
        let mut responses = self.distinct_responses(theta, &draws)?;
        if effort == Effort::Final {
            let root = assemble(&responses)?.1;
            for (response, probe) in responses.iter_mut().zip(root.column_iter()) {
                *response = self.precise_response(theta, &draws, &probe.into_owned())?;
            }
        }
        let (basis, root, slope_noise) = assemble(&responses)?;
        self.probes = root.clone();
        Ok(Survey { draws, basis, root, slope_noise })
    }

    fn distinct_responses(&mut self, theta: &Vector, draws: &Draws) -> Outcome<Vec<Response>> {
        let (mut probes, mut weakest) = (self.probes.clone(), 0);
        for _ in 0..MOST_TURNS {
            let mut responses = Vec::new();
            for j in 0..theta.len() {
                let probe = probes.column(j).into_owned();
                let Some(response) = self.sized_response(theta, draws, &probe)? else {
                    return Err(unidentified(&probes, j));
                };
                probes.set_column(j, &response.probe);
                responses.push(response);
            }
            if Whitening::new(&outer(&probes))?.is_singular() {
                break;
            }
            let mut slopes = columns(&responses, |response| &response.slope.mean);
            for (mut slope, mut probe) in slopes.column_iter_mut().zip(probes.column_iter_mut()) {
                probe /= slope.normalize_mut();
            }
            let eigen = slopes.tr_mul(&slopes).symmetric_eigen();
            weakest = eigen.eigenvalues.imin();
            if eigen.eigenvalues[weakest] >= DISTINCT {
                return Ok(responses);
            }
            let stretches = eigen.eigenvalues.map(|value| value.max(0.01).sqrt().recip());
            probes = probes * eigen.eigenvectors * Matrix::from_diagonal(&stretches);
        }
        Err(unidentified(&probes, weakest))
    }

    /// Stretches `probe` until its response has a good size. `None` if no length shows a slope.
    fn sized_response(
        &mut self,
        theta: &Vector,
        draws: &Draws,
        probe: &Vector,
    ) -> Outcome<Option<Response>> {
        let pairs = FEWEST_PILOT_PAIRS..=30 * (draws.whitening.rank() + 1);
        let (mut short, mut long, mut stretch) = (0.0f64, f64::INFINITY, 1.0f64);
        let mut best = None;
        while long > 1.5 * short && (MOST_STRETCH.recip()..=MOST_STRETCH).contains(&stretch) {
            let enough = |response: &Response| {
                let size = response.slope.size().max(response.bend.size());
                response.slope.variance().sqrt() <= PILOT_ERROR * size.max(1.0)
            };
            let response = self.respond(theta, draws, stretch * probe, pairs.clone(), &enough)?;
            let size = response.as_ref().map_or(4.0, |r| r.slope.size().max(r.bend.size()));
            let slope = response.as_ref().map_or(0.0, |response| response.slope.size());
            if size > *GOOD_SIZES.end() {
                long = stretch;
            } else if GOOD_SIZES.contains(&slope) {
                return Ok(response);
            } else {
                short = stretch;
                best = response.filter(|_| slope >= LEAST_SIZE);
            }
            let factor = if stretch == long { size.recip() } else { slope.recip() };
            stretch *= factor.clamp(0.01, 10.0);
            if stretch <= 1.2 * short || stretch >= long / 1.2 {
                stretch = (short * long).sqrt();
            }
        }
        if short == 0.0 && matches!(self.refusal, Failure::Undefined { .. }) {
            return Err(self.refusal());
        }
        Ok(best)
    }

    /// The response to the shortest multiple of `probe` whose noise can be averaged away in time.
    fn precise_response(
        &mut self,
        theta: &Vector,
        draws: &Draws,
        probe: &Vector,
    ) -> Outcome<Response> {
        let most = (2 * self.steps()).max(1000);
        let wide = self.wide_response(theta, draws, probe)?;
        let longest = wide.as_ref().map_or(SHORTEST_FINAL, |(width, response)| {
            (MOST_BEND * width * width / response.bend.size()).clamp(SHORTEST_FINAL, *width)
        });
        let lengths = FINAL_LENGTHS.map(|length| length.min(longest));
        let mut best = None;
        for length in lengths {
            let allowed = |error: f64| (error * length).powi(2) * draws.whitening.rank() as f64;
            let hopeless = |slope: &Tally| {
                length < lengths[1]
                    && slope.variance() * slope.count as f64
                        > allowed(TOLERABLE_ERROR) * most as f64
            };
            let enough = |response: &Response| {
                response.slope.variance() <= allowed(FINAL_ERROR) || hopeless(&response.slope)
            };
            let pairs = FEWEST_FINAL_PAIRS..=most;
            let Some(response) = self.respond(theta, draws, length * probe, pairs, &enough)? else {
                break;
            };
            if !hopeless(&best.insert((length, response)).1.slope) {
                break;
            }
        }
        let (length, mut response) = best.ok_or_else(|| self.refusal())?;
        // The bias grows as the square of the length, so a much wider probe shows what is left.
        if let Some((width, wide)) = wide.filter(|(width, _)| 2.0 * length <= *width) {
            let ratio = length / width;
            let scale = (1.0 - ratio * ratio).recip();
            response.slope.mean.axpy(-ratio.powi(3) * scale, &wide.slope.mean, scale);
        }
        Ok(response)
    }

    /// The response to the longest of `probe`, its half and so on that is in range on both sides,
    /// with that share of it.
    fn wide_response(
        &mut self,
        theta: &Vector,
        draws: &Draws,
        probe: &Vector,
    ) -> Outcome<Option<(f64, Response)>> {
        let mut length = 1.0;
        while length > SHORTEST_FINAL {
            let pairs = WIDE_PAIRS..=WIDE_PAIRS;
            let response = self.respond(theta, draws, length * probe, pairs, &|_| true)?;
            if let Some(both_sides) = response.filter(|response| response.bend.count > 0) {
                return Ok(Some((length, both_sides)));
            }
            length /= 2.0;
        }
        Ok(None)
    }

    /// Draws `pairs` on either side of `theta`, until there are `enough`. The centre stands in for
    /// a side that is out of range; `None` if both are.
    fn respond(
        &mut self,
        theta: &Vector,
        draws: &Draws,
        probe: Vector,
        pairs: RangeInclusive<usize>,
        enough: &dyn Fn(&Response) -> bool,
    ) -> Outcome<Option<Response>> {
        let map = &draws.whitening.map;
        let residual = map * (&self.observed - &draws.mean);
        let [slope, bend, leverage] = [map.nrows(), map.nrows(), 1].map(Tally::new);
        let mut sides = [theta + &probe, theta - &probe];
        let mut response = Response { probe, slope, bend, leverage };
        let [mut above, mut below] = [draws.mean.clone(), draws.mean.clone()];
        let (mut whitened, mut span) = (residual.clone(), 2.0);
        while response.slope.count < *pairs.start()
            || response.slope.count < *pairs.end() && !enough(&response)
        {
            self.simulator.mark();
            let above_valid = self.draw(&sides[0], above.as_mut_slice())?;
            self.simulator.rewind();
            if !(above_valid && self.draw(&sides[1], below.as_mut_slice())?) {
                span -= 1.0;
                if span == 0.0 {
                    return Ok(None);
                }
                sides[usize::from(above_valid)].copy_from(theta);
                continue;
            }
            above -= &below;
            whitened.gemv(1.0 / span, map, &above, 0.0);
            response.slope.add(whitened.as_slice());
            response.leverage.add(&[whitened.dot(&residual)]);
            if span == 2.0 {
                below -= &draws.mean;
                below.axpy(0.5, &above, 1.0);
                whitened.gemv(1.0, map, &below, 0.0);
                response.bend.add(whitened.as_slice());
            }
        }
        Ok(Some(response))
    }
}

fn columns(responses: &[Response], part: impl Fn(&Response) -> &Vector) -> Matrix {
    Matrix::from_columns(&responses.iter().map(|r| part(r).clone()).collect::<Vec<_>>())
}

/// A survey's basis, root and slope noise.
fn assemble(responses: &[Response]) -> Outcome<(Matrix, Matrix, Matrix)> {
    let slopes = columns(responses, |response| &response.slope.mean);
    let whitening = Whitening::new(&slopes.tr_mul(&slopes))?;
    let probes = columns(responses, |response| &response.probe);
    if whitening.is_singular() {
        return Err(unidentified(&probes, whitening.lost.imax()));
    }
    let map = whitening.map;
    let noise = Vector::from_fn(responses.len(), |j, _| responses[j].leverage.variance());
    Ok((
        &map * slopes.transpose(),
        probes * map.transpose(),
        &map * Matrix::from_diagonal(&noise) * map.transpose(),
    ))
}

/// Blames the parameters that probe `idle` moves further than the other probes do.
fn unidentified(probes: &Matrix, idle: usize) -> Failure {
    Failure::Unidentified(Vector::from_fn(probes.nrows(), |j, _| {
        (probes[(j, idle)] / probes.row(j).norm()).powi(8)
    }))
}
