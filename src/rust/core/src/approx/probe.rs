//! The slope of the mean, from differences whose width adapts to the noise.
//!
//! Values are taken on both sides of a centre, along axes. After each round the axes are stretched
//! so that the mean moves by a wanted `signal`, in standard deviations of a value, along each.

use super::moments::{Moments, inverse, is_finite, whitener};
use super::oracle::{Oracle, Outcome};
use super::step::Conditioner;
use crate::{Matrix, Vector};

/// A mean cannot leave the range of the values, and bends well before it gets there.
const MOST_OF_RANGE: f64 = 0.6;
/// Far from the root, the mean is moved by at least this share of its size.
const SHARE_OF_MEAN: f64 = 0.2;
/// The least move, relative to theta, that rounding leaves measurable.
const RESOLUTION: f64 = 1e-11;
/// Rounds that were this much wider than the present one no longer count.
const STALE_WIDTH: f64 = 2.0;
/// Nor do those whose centre was this many widths away.
const STALE_DISTANCE: f64 = 0.7;
const MOST_GROWTH: f64 = 6.0;
const MOST_NARROWING: f64 = 15.0;

struct Round {
    centre: Vector,
    axes: Matrix,
    /// Half the difference of the means across each axis.
    response: Matrix,
    calls_per_axis: f64,
    /// The covariance of a value, which takes two pairs.
    noise: Option<Matrix>,
}

/// `whitener * slope * axes` is `response`, which is near an orthogonal matrix once they fit.
pub struct Slope {
    pub matrix: Matrix,
    /// The inverse, but no larger than the noise of its estimate can support.
    pub conditioner: Conditioner,
    /// The standard error of an element, relative to the weakest direction's slope.
    pub error: f64,
    /// Whether the axes had about the right lengths.
    pub settled: bool,
}

pub struct Probe {
    pub axes: Matrix,
    rounds: Vec<Round>,
    /// For each element, where its mean was seen to level off.
    plateaus: Vector,
    /// The rounds in a row that were too wide. Narrowing does little where the mean is level.
    too_wide: i32,
    /// The values below and above the centre along the first axis, since `forget_sides`.
    pub sides: [Moments; 2],
}

impl Probe {
    pub fn new(widths: &Vector) -> Self {
        let sides = [(); 2].map(|()| Moments::new(widths.len()));
        let plateaus = widths.map(|_| f64::INFINITY);
        Self {
            axes: Matrix::from_diagonal(widths),
            rounds: Vec::new(),
            plateaus,
            too_wide: 0,
            sides,
        }
    }

    pub fn forget_sides(&mut self) {
        self.sides = [(); 2].map(|()| Moments::new(self.axes.nrows()));
    }

    /// For one unknown, how lopsided the means of the `sides` are beyond their noise: 0 for a
    /// straight mean, and 1 for one that is level on one side of its root.
    pub fn bend(&self) -> f64 {
        let [below, above] = &self.sides;
        if self.axes.len() > 1 || below.count < 2.0 {
            return 0.0;
        }
        let noise = (below.covariance()[0] + above.covariance()[0]) / below.count;
        let excess = (above.mean[0] + below.mean[0]).powi(2) - 2.0 * noise;
        if excess > 0.0 { (excess / (above.mean[0] - below.mean[0]).powi(2)).min(1.0) } else { 0.0 }
    }

    /// One round of `pairs` calls on each side of each axis. `local` holds values at the centre.
    pub fn measure(
        &mut self,
        oracle: &mut Oracle,
        centre: &Vector,
        local: &Moments,
        pairs: usize,
        signal: f64,
    ) -> Outcome<Option<Slope>> {
        let size = centre.len();
        let (mut response, mut scatter) = (Matrix::zeros(size, size), Matrix::zeros(size, size));
        for (j, axis) in self.axes.column_iter().enumerate() {
            for (side, point) in [centre - axis, centre + axis].iter().enumerate() {
                let mut values = Moments::new(size);
                for _ in 0..pairs {
                    oracle.explore(point)?;
                    values.add(&oracle.value);
                }
                response.column_mut(j).axpy(side as f64 - 0.5, &values.mean, 1.0);
                scatter += &values.scatter;
                if j == 0 {
                    self.sides[side].merge(&values);
                }
            }
        }
        let freedom = (2 * size * (pairs - 1)) as f64;
        self.rounds.push(Round {
            centre: centre.clone(),
            axes: self.axes.clone(),
            response,
            calls_per_axis: 2.0 * pairs as f64,
            noise: (pairs > 1).then(|| &scatter / freedom),
        });
        // Values at the centre set the scale, unless they are too few to have shown their noise.
        let few = local.count < 10.0 * size as f64 || local.scatter.diagonal().min() == 0.0;
        let weight = f64::from(few);
        let freedom = (local.count - 1.0 + weight * freedom).max(1.0);
        let noise = (&local.scatter + scatter * weight) / freedom;
        let slope = self.adapt(oracle, local, &noise, (size as f64 / freedom).powi(2), signal);
        if slope.is_none() {
            self.axes /= MOST_GROWTH;
        }
        Ok(slope)
    }

    /// The response to the present axes, from all rounds that still count; the calls that stand
    /// behind its least known direction; and the covariance of a value in those rounds.
    fn pool(&self, to_axes: &Matrix) -> Option<(Matrix, f64, Option<Matrix>)> {
        let size = to_axes.nrows();
        let centre = &self.rounds.last()?.centre;
        let [mut cross, mut information, mut noise] = [(); 3].map(|()| Matrix::zeros(size, size));
        let mut noise_weight = 0.0;
        for round in &self.rounds {
            let axes = to_axes * &round.axes;
            let widest = axes.column_iter().map(|axis| axis.norm()).fold(0.0, f64::max);
            if widest <= STALE_WIDTH
                && (to_axes * (&round.centre - centre)).amax() <= STALE_DISTANCE
            {
                cross += &round.response * axes.transpose() * round.calls_per_axis;
                information += &axes * axes.transpose() * round.calls_per_axis;
                if let Some(round_noise) = &round.noise {
                    noise += round_noise * round.calls_per_axis;
                    noise_weight += round.calls_per_axis;
                }
            }
        }
        let variances = inverse(&information)?;
        let noise = (noise_weight > 0.0).then(|| noise / noise_weight);
        Some((cross * &variances, 1.0 / variances.diagonal().max(), noise))
    }

    /// A wide round that moved a mean far less than the present `slope` would has met its bound.
    fn find_plateaus(&mut self, slope: &Matrix, response: &Matrix, noise: &Matrix, calls: f64) {
        for round in &self.rounds {
            let linear = slope * &round.axes;
            for (i, plateau) in self.plateaus.iter_mut().enumerate() {
                let error = |calls: f64| (noise[(i, i)] / calls).sqrt();
                let (now, then) = (response.row(i).amax(), round.response.row(i).amax());
                let least = linear.row(i).amax() * (1.0 - 2.0 * error(calls) / now);
                if 1.5 * (then + 2.0 * error(round.calls_per_axis)) < least {
                    let bound = now.max(then + error(round.calls_per_axis) / 2.0);
                    *plateau = if plateau.is_finite() { plateau.max(then) } else { bound };
                }
            }
        }
    }

    fn adapt(
        &mut self,
        oracle: &Oracle,
        local: &Moments,
        noise: &Matrix,
        shrinkage: f64,
        signal: f64,
    ) -> Option<Slope> {
        let to_axes = inverse(&self.axes)?;
        let (response, calls, probe_noise) = self.pool(&to_axes)?;
        let straightening = straightening(oracle, &response);
        let matrix = &straightening * &response * &to_axes;
        self.find_plateaus(
            &(&response * &to_axes),
            &response,
            probe_noise.as_ref().unwrap_or(noise),
            calls,
        );
        let rounding = matrix.abs() * self.rounds.last()?.centre.abs() * RESOLUTION;

        // The covariance whose standard deviations are the moves wanted of the mean.
        let caps = Vector::from_fn(noise.nrows(), |i, _| {
            let [least, most] = oracle.ranges[i];
            let room = (most - least) / 2.0;
            let most = MOST_OF_RANGE * room.min(self.plateaus[i]);
            signal.min(most / noise[(i, i)].sqrt())
        });
        let mut wanted = noise.map_with_location(|i, j, value| value * caps[i] * caps[j]);
        for i in 0..noise.nrows() {
            let far = if local.score(i).abs() > 4.0 { SHARE_OF_MEAN * local.mean[i] } else { 0.0 };
            // Without noise, nothing says how far to narrow the axes, so they narrow slowly.
            let narrowest = response.row(i).amax() * if noise[(i, i)] == 0.0 { 0.3 } else { 1e-3 };
            let least = far.abs().max(narrowest).max(rounding[i]).max(1e-140);
            wanted[(i, i)] = wanted[(i, i)].max(least * least);
        }
        // Elements that share one noise leave a direction with none, along which the axes would
        // collapse.
        let at_points = probe_noise.as_ref().unwrap_or(noise);
        let deviations = Matrix::from_diagonal(&at_points.diagonal().map(f64::sqrt));
        let regular =
            whitener(at_points, 0.0).is_some_and(|whitener| (whitener * deviations).amax() < 1e6);
        let whitener = whitener(&wanted, shrinkage.clamp(if regular { 1e-10 } else { 0.1 }, 0.5))?;
        let scaled = Some(&whitener * &response).filter(is_finite)?;
        let spread = &whitener * at_points * whitener.transpose();
        let error = (spread.trace() / spread.nrows() as f64 / calls).sqrt();

        let parts = scaled.try_svd(true, true, f64::EPSILON, 10_000)?;
        let (left, right, gains) = (parts.u?, parts.v_t?.transpose(), parts.singular_values);
        let supported = gains.map(|gain| 1.0 / gain.max(2.0 * error.min(0.5)).max(0.05));
        let moves = &self.axes * &right * Matrix::from_diagonal(&supported);
        let conditioner = Conditioner {
            matrix: &moves * left.transpose() * whitener * inverse(&straightening)?,
            least_gain: 1.0 / matrix.norm().max(1e-300),
            units: Vector::from_fn(moves.nrows(), |i, _| moves.row(i).norm()),
        };
        // Only what stands out of the noise moves the axes.
        let blur = 0.7 * error * (2.0 * gains.len() as f64).sqrt();
        self.too_wide = if gains.min() > 1.0 + 1.5 * blur { self.too_wide + 1 } else { 0 };
        let haste = self.too_wide.max(1);
        let stretches = gains.map(|gain| {
            let excess = (gain - 1.0) * (1.0 - (blur / (gain - 1.0)).powi(2)).max(0.2);
            1.0 / ((1.0 + excess)
                .powi(if excess > 0.0 { haste } else { 1 })
                .clamp(1.0 / MOST_GROWTH, MOST_NARROWING))
        });
        self.axes = &self.axes * &right * Matrix::from_diagonal(&stretches) * right.transpose();
        let settled = gains.min() > 0.5 && gains.max() < 4.0;
        Some(Slope { matrix, conditioner, error: error / gains.min(), settled })
    }
}

/// For each element, its slope at the root over its secant across the axes. The chance of a rare
/// event is close to exponential in theta, so the secant grows as a hyperbolic sine.
fn straightening(oracle: &Oracle, response: &Matrix) -> Matrix {
    Matrix::from_diagonal(&Vector::from_fn(response.nrows(), |i, _| {
        let moved = oracle.resting_value(i).map_or(0.0, |rest| response.row(i).amax() / rest.abs());
        if moved > 0.0 { moved.asinh() / moved } else { 1.0 }
    }))
}
