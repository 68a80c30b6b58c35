//! How a finite run of steps weights the noise of its rows, and what it keeps of its start.
//!
//! Linearised at the optimum, each eigen-direction follows `e_n = (1 - b_n lambda) e_(n-1) + b_n s_n`.
//! Unrolled, the output is `r e_0 + sum(v_n s_n)`.

use std::ops::Range;

use crate::method::{Order, Rate};
use crate::{Matrix, Result, Vector, Workers};

/// Steps are pooled in bins of this share of their distance from either end of their pass.
const BIN_SHARE: f64 = 0.02;

pub struct Course<'a> {
    /// Of the metric times the information per row.
    pub eigenvalues: &'a [f64],
    pub rate: Rate,
    /// The rate of step `n` is also multiplied by `factor * n^-decay`.
    pub factor: f64,
    pub decay: f64,
    pub implicit: bool,
    pub average: bool,
    pub order: Order,
    pub rows: usize,
    pub passes: usize,
}

pub struct Weights {
    /// Times the scores' covariance, element by element, the covariance of the noise.
    pub noise: Matrix,
    /// What the spread of the rows' Hessians adds to `noise`.
    pub hessian_noise: Matrix,
    /// `r`.
    pub start: Vector,
}

/// Some steps backwards: `carry` becomes `keep * carry + add`, and the output weights of those
/// steps sum to `sum_keep * carry + sum_add`.
#[derive(Clone)]
struct Stretch<T> {
    keep: T,
    add: T,
    sum_keep: T,
    sum_add: T,
}

/// A number, or a matrix where the directions do not separate.
trait Factor: Clone {
    fn times(&self, other: &Self) -> Self;
    fn plus(self, other: &Self) -> Self;
}

impl Factor for f64 {
    fn times(&self, other: &Self) -> Self {
        self * other
    }

    fn plus(self, other: &Self) -> Self {
        self + other
    }
}

impl Factor for Matrix {
    fn times(&self, other: &Self) -> Self {
        self * other
    }

    fn plus(self, other: &Self) -> Self {
        self + other
    }
}

impl<T: Factor> Stretch<T> {
    fn then(&self, next: &Self) -> Self {
        Self {
            keep: next.keep.times(&self.keep),
            add: next.keep.times(&self.add).plus(&next.add),
            sum_keep: next.sum_keep.times(&self.keep).plus(&self.sum_keep),
            sum_add: next.sum_keep.times(&self.add).plus(&self.sum_add).plus(&next.sum_add),
        }
    }

    /// `steps` steps of one `contraction`, each iterate with this `weight` in the output.
    fn repeated(contraction: T, weight: T, identity: T, steps: usize) -> Self {
        let add = contraction.times(&weight);
        let one = Self { keep: contraction, add, sum_keep: identity, sum_add: weight };
        (0..steps.ilog2()).rev().fold(one.clone(), |half, bit| {
            let double = half.then(&half);
            if steps >> bit & 1 == 1 { double.then(&one) } else { double }
        })
    }
}

fn bins(rows: usize) -> Vec<Range<usize>> {
    let mut bins = Vec::new();
    let mut first = 1;
    while first <= rows {
        let length = ((BIN_SHARE * first.min(rows - first + 1) as f64) as usize).max(1);
        bins.push(first..first + length);
        first += length;
    }
    bins
}

pub fn finite_step_weights(course: &Course, workers: &Workers) -> Result<Weights> {
    let (size, rows) = (course.eigenvalues.len(), course.rows as f64);
    let trace: f64 = course.eigenvalues.iter().sum();
    let weight = if course.average { 1.0 / (rows * course.passes as f64) } else { 0.0 };
    let bins = bins(course.rows);
    let lengths = Vector::from_iterator(bins.len(), bins.iter().map(|bin| bin.len() as f64));
    let mut carry = Vector::repeat(size, f64::from(!course.average));
    let (mut noise, mut hessian_noise) = (Matrix::zeros(size, size), Matrix::zeros(size, size));
    // A column for each bin: the mean `v` of its steps; for a cyclic order, summed over passes.
    let mut means = Matrix::zeros(size, bins.len());
    let mut cyclic = means.clone();
    let mut spread = lengths.clone();

    for pass in (0..course.passes).rev() {
        workers.poll()?;
        for (k, bin) in bins.iter().enumerate().rev() {
            let middle = pass * course.rows + bin.start + bin.len() / 2;
            let mut rate = [0.0];
            course.rate.fill(middle, &mut rate);
            let rate = rate[0] * course.factor * (middle as f64).powf(-course.decay);
            let damped = if course.implicit { rate / (1.0 + rate * trace) } else { rate };
            for (j, eigenvalue) in course.eigenvalues.iter().enumerate() {
                let stretch = Stretch::repeated(1.0 - damped * eigenvalue, weight, 1.0, bin.len());
                let mean = damped * (stretch.sum_keep * carry[j] + stretch.sum_add) / lengths[k];
                // Subnormal products would slow the sums below a hundredfold.
                means[(j, k)] = if mean.abs() < 1e-100 * damped { 0.0 } else { mean };
                carry[j] = stretch.keep * carry[j] + stretch.add;
            }
            let load = (damped * trace).min(1.0);
            spread[k] = lengths[k] * load / (2.0 - load);
        }
        add_outer_products(&mut hessian_noise, &means, &spread);
        match course.order {
            Order::Cyclic => cyclic += &means,
            Order::Sample => add_outer_products(&mut noise, &means, &lengths),
            Order::Shuffle => add_centred(&mut noise, &means, &lengths),
        }
    }
    if course.order == Order::Cyclic {
        add_centred(&mut noise, &cyclic, &lengths);
    }
    Ok(Weights { noise, hessian_noise, start: carry })
}

/// A step that multiplies the error by `contraction`, and adds fresh `noise` of this covariance.
pub struct LinearStep {
    pub contraction: Matrix,
    pub noise: Matrix,
}

/// The output's error is `start` times that of the start, plus noise of the covariance `noise`.
pub struct Propagation {
    pub start: Matrix,
    pub noise: Matrix,
}

impl Propagation {
    pub fn covariance(&self, of_start: &Matrix) -> Matrix {
        &self.start * of_start * self.start.transpose() + &self.noise
    }
}

/// The weights of `Order::Sample`, for steps that have no common eigen-directions.
pub fn propagate(
    size: usize,
    steps: usize,
    average: bool,
    step_at: impl Fn(usize) -> LinearStep,
) -> Propagation {
    let identity = Matrix::identity(size, size);
    let weight = &identity * if average { 1.0 / steps as f64 } else { 0.0 };
    // Transposed, as it is built from the last step backwards.
    let mut carry = &identity * f64::from(!average);
    let mut noise = Matrix::zeros(size, size);
    for bin in bins(steps).into_iter().rev() {
        let step = step_at(bin.start + bin.len() / 2);
        let stretch = Stretch::repeated(
            step.contraction.transpose(),
            weight.clone(),
            identity.clone(),
            bin.len(),
        );
        let sum = stretch.sum_keep * &carry + stretch.sum_add;
        noise += sum.tr_mul(&(step.noise * &sum)) / bin.len() as f64;
        carry = stretch.keep * carry + stretch.add;
        if !average && carry.amax() < 1e-100 {
            break;
        }
    }
    Propagation { start: carry.transpose(), noise }
}

fn add_outer_products(total: &mut Matrix, columns: &Matrix, weights: &Vector) {
    let weighted = columns.map_with_location(|_, k, value| value * weights[k]);
    total.gemm(1.0, &weighted, &columns.transpose(), 1.0);
}

/// Scores sum to zero over a pass, so only unequal weights add noise.
fn add_centred(total: &mut Matrix, columns: &Matrix, lengths: &Vector) {
    let mean = columns * lengths / lengths.sum();
    add_outer_products(total, &columns.map_with_location(|j, _, value| value - mean[j]), lengths);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn propagation_agrees_with_a_recursion_through_every_step() {
        let slope = Matrix::from_row_slice(2, 2, &[1.0, 3.0, -0.5, 2.0]);
        let step_at = |n: usize| {
            let rate = 0.3 * (n as f64).powf(-0.7);
            let noise = Matrix::from_row_slice(2, 2, &[4.0, -1.0, -1.0, 2.0]) * rate * rate;
            LinearStep { contraction: Matrix::identity(2, 2) - &slope * rate, noise }
        };
        // Of the iterate, of the sum of the iterates with it, and of that sum.
        let [mut last, mut cross, mut sum] = [1.0, 0.0, 0.0].map(|x| Matrix::identity(2, 2) * x);
        for step in (1..=3000).map(step_at) {
            last = &step.contraction * last * step.contraction.transpose() + step.noise;
            cross *= step.contraction.transpose();
            sum += &cross + cross.transpose() + &last;
            cross += &last;
        }
        for (average, exact) in [(false, last), (true, sum / 9e6)] {
            let found = propagate(2, 3000, average, step_at).covariance(&Matrix::identity(2, 2));
            assert!((&found - &exact).norm() < 2e-3 * exact.norm(), "{found} {exact}");
        }
    }
}
