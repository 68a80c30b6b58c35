//! An iterate whose rare columns are brought up to date only when a row holds them.
//!
//! A rare column's coefficient is `scale * (own - drift * centre)`. Centring moves all columns
//! along their centres, which changes `drift` alone, and a ridge changes `scale` alone. The sum of
//! the iterates follows from running sums of those two, and a lasso's thresholds add up.

use super::rows::{Row, dense_columns};
use crate::Vector;
use crate::design::Design;
use crate::fit::Plan;
use crate::method::{Metric, Update};

/// Below this scale the sum of the iterates would start to lose digits, so all columns catch up.
const LEAST_SCALE: f64 = 1e-4;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Coordinate {
    own: f64,
    /// A scaled value is `factor * value - centre`. A dense column's comes scaled.
    factor: f64,
    centre: f64,
    /// The sum of the iterates, less the part that the running sums give.
    sum: f64,
    /// Of its scores, for AdaGrad.
    squares: f64,
    /// The metric's diagonal.
    metric: f64,
    lasso: f64,
    /// The running sum of thresholds when it was last brought up to date.
    thresholded: f64,
}

pub struct State {
    pub steps: usize,
    /// By slot.
    rare: Vec<Coordinate>,
    dense: Vec<Coordinate>,
    dense_ridge: Vec<f64>,
    /// Each column's slot among the rare ones, or else its place after them.
    places: Vec<usize>,
    rare_ridge: f64,
    scale: f64,
    drift: f64,
    /// The sums over rare columns of `centre * own` and of `centre²`.
    aligned: f64,
    centre_squares: f64,
    /// The sums over steps of `scale`, of `scale * drift` and of the threshold over `scale`.
    scales: f64,
    drifts: f64,
    thresholds: f64,
    /// The sum over steps of the curvature times `x'D x`.
    stiffness: f64,
    adaptive: bool,
    average: bool,
    penalized: bool,
    damped: bool,
}

fn soft_threshold(value: f64, threshold: f64) -> f64 {
    (value.abs() - threshold).max(0.0).copysign(value)
}

impl Coordinate {
    /// Takes in a scaled value, and returns its part of `x'D x`.
    #[inline(always)]
    fn adapt(&mut self, value: f64, score: f64) -> f64 {
        self.squares += (score * value).powi(2);
        self.metric = f64::from(self.factor != 0.0) / (self.squares + 1e-12).sqrt();
        self.metric * value * value
    }
}

impl State {
    /// `None` where the method has to move every column at every step.
    pub fn new(design: &Design, plan: &Plan) -> Option<Self> {
        let (method, scaling, cells) = (plan.method, plan.scaling, design.cell_slots());
        let adaptive = method.metric == Metric::AdaGrad;
        let weight = |kind: usize, j: usize| method.penalty.map_or(0.0, |weights| weights[kind][j]);
        let dense = dense_columns(design);
        let mut places: Vec<_> = design.slot_columns().iter().map(|slots| slots[0].0).collect();
        dense.iter().enumerate().for_each(|(k, &j)| places[j] = cells + k);
        let mut all = vec![Coordinate::default(); cells + dense.len()];
        for (j, &place) in places.iter().enumerate() {
            let factor = scaling.factors[j];
            all[place] = Coordinate {
                own: plan.start[j],
                factor,
                centre: scaling.centres[j] * factor,
                metric: f64::from(factor != 0.0) * if adaptive { 1e6 } else { 1.0 },
                lasso: weight(0, j),
                ..Coordinate::default()
            };
        }
        let dense_part = all.split_off(cells);
        let is_rare = |&j: &usize| places[j] < cells && scaling.factors[j] != 0.0;
        let mut ridges = (0..places.len()).filter(is_rare).map(|j| weight(1, j));
        let rare_ridge = ridges.next()?;
        let centred = all.iter().any(|rare| rare.centre != 0.0);
        let thresholded = all.iter().any(|rare| rare.lasso != 0.0);
        let can_wait = method.momentum == 0.0
            && (method.metric == Metric::Identity
                || (adaptive && !centred && method.penalty.is_none()))
            && !(thresholded && (centred || method.average))
            && ridges.all(|ridge| (ridge - rare_ridge).abs() <= 1e-12 * rare_ridge);
        can_wait.then(|| Self {
            steps: 0,
            aligned: all.iter().map(|rare| rare.centre * rare.own).sum(),
            centre_squares: all.iter().map(|rare| rare.centre.powi(2)).sum(),
            rare: all,
            dense: dense_part,
            dense_ridge: dense.iter().map(|&j| weight(1, j)).collect(),
            places: places.clone(),
            rare_ridge,
            scale: 1.0,
            drift: 0.0,
            scales: 0.0,
            drifts: 0.0,
            thresholds: 0.0,
            stiffness: 0.0,
            adaptive,
            average: method.average,
            penalized: method.penalty.is_some(),
            damped: method.update == Update::Implicit,
        })
    }

    /// Returns the row times the iterate.
    #[inline(always)]
    pub fn begin_step(&mut self, row: Row) -> f64 {
        self.steps += 1;
        let mut rare_part = self.drift * self.centre_squares - self.aligned;
        for (&slot, value) in row.slots.iter().zip(row.values) {
            let rare = &mut self.rare[slot as usize];
            if rare.lasso != 0.0 {
                rare.own =
                    soft_threshold(rare.own, rare.lasso * (self.thresholds - rare.thresholded));
                rare.thresholded = self.thresholds;
            }
            rare_part += rare.factor * value * (rare.own - self.drift * rare.centre);
        }
        let dense_part: f64 =
            self.dense.iter().zip(row.dense).map(|(dense, value)| dense.own * value).sum();
        dense_part + self.scale * rare_part
    }

    /// Takes in the row's `score`, and returns `x'D x`.
    #[inline(always)]
    pub fn direct(&mut self, row: Row, score: f64) -> f64 {
        // A score whose square overflows would freeze its columns for good.
        let (score, adaptive) = (score.clamp(-1e100, 1e100), self.adaptive);
        let mut reach = self.centre_squares;
        for (&slot, value) in row.slots.iter().zip(row.values) {
            let rare = &mut self.rare[slot as usize];
            let value = rare.factor * value;
            reach += if adaptive {
                rare.adapt(value, score)
            } else {
                value * (value - 2.0 * rare.centre)
            };
        }
        for (dense, &value) in self.dense.iter_mut().zip(row.dense) {
            reach += if adaptive { dense.adapt(value, score) } else { value * value };
        }
        reach
    }

    /// A step of `length` along `D x`, then the penalty's, and the average.
    #[inline(always)]
    pub fn end_step(&mut self, row: Row, length: f64, rate: f64, stiffness: f64) {
        let unscaled = length / self.scale;
        for (&slot, value) in row.slots.iter().zip(row.values) {
            let rare = &mut self.rare[slot as usize];
            let change = unscaled * rare.metric * rare.factor * value;
            rare.own += change;
            rare.sum -= change * self.scales;
            self.aligned += change * rare.centre;
        }
        self.drift += unscaled;
        self.dense
            .iter_mut()
            .zip(row.dense)
            .for_each(|(dense, value)| dense.own += length * dense.metric * value);
        if self.penalized {
            self.shrink(rate, stiffness);
        }
        if self.scale < LEAST_SCALE {
            self.catch_up();
        }
        self.dense.iter_mut().for_each(|dense| dense.sum += dense.own);
        self.scales += self.scale;
        self.drifts += self.scale * self.drift;
    }

    /// The penalty's proximal step. An implicit loss step is damped, so this one has to be too.
    #[inline(always)]
    fn shrink(&mut self, rate: f64, stiffness: f64) {
        self.stiffness += if stiffness.is_finite() { stiffness } else { 0.0 };
        let damping = if self.damped { self.stiffness / self.steps as f64 } else { 0.0 };
        let rate = 1.0 / (1.0 / rate + damping);
        for (dense, ridge) in self.dense.iter_mut().zip(&self.dense_ridge) {
            dense.own = soft_threshold(dense.own, rate * dense.lasso) / (1.0 + rate * ridge);
        }
        self.thresholds += rate / self.scale;
        self.scale /= 1.0 + rate * self.rare_ridge;
    }

    /// Writes out every rare column's coefficient and sum.
    fn catch_up(&mut self) {
        for rare in &mut self.rare {
            rare.sum += self.scales * rare.own - self.drifts * rare.centre;
            let own = soft_threshold(rare.own, rare.lasso * (self.thresholds - rare.thresholded));
            (rare.own, rare.thresholded) = (self.scale * (own - self.drift * rare.centre), 0.0);
        }
        self.aligned = self.rare.iter().map(|rare| rare.centre * rare.own).sum();
        (self.scale, self.drift, self.scales, self.drifts, self.thresholds) =
            (1.0, 0.0, 0.0, 0.0, 0.0);
    }

    fn by_column(&self, part: impl Fn(&Coordinate) -> f64) -> Vector {
        let at = |&place: &usize| {
            part(self.rare.get(place).unwrap_or_else(|| &self.dense[place - self.rare.len()]))
        };
        Vector::from_iterator(self.places.len(), self.places.iter().map(at))
    }

    /// The last iterate, or the mean of all.
    pub fn output(&mut self) -> Vector {
        self.catch_up();
        let averaged = self.average && self.steps > 0;
        self.by_column(|column| if averaged { column.sum / self.steps as f64 } else { column.own })
    }

    pub fn metric_diagonal(&self) -> Vector {
        self.by_column(|column| column.metric)
    }
}
