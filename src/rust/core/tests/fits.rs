//! Whole fits against Newton's method on an explicit model matrix.

use std::cell::Cell;

use implicitsgd_core::data::{Codes, Column, Rows};
use implicitsgd_core::design::{Coding, Design, Factor, Part, Variable};
use implicitsgd_core::fit::{Fit, Outcome, Settings, fit};
use implicitsgd_core::loss::{Glm, Link, Variance};
use implicitsgd_core::objective::{Objective, Response};
use implicitsgd_core::{Error, Matrix, Monitor, Result, Unwatched, Vector, Workers};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const LEVELS: usize = 7;

/// Counts, with the model `y ~ x + group + x:group`.
struct Table {
    x: Vec<f64>,
    group: Vec<i32>,
    y: Vec<f64>,
}

impl Table {
    fn new(rows: usize, seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let x: Vec<f64> = (0..rows).map(|_| random.random_range(10.0..12.0)).collect();
        let group: Vec<i32> = (0..rows).map(|_| random.random_range(0..LEVELS as i32)).collect();
        let count =
            |(x, &group): (&f64, &i32)| (random.random::<f64>() * (x + f64::from(group))).floor();
        let y = x.iter().zip(&group).map(count).collect();
        Self { x, group, y }
    }

    fn fit(&self, workers: &Workers) -> Result<Fit> {
        let codes = Codes { values: &self.group, first: 0, count: LEVELS };
        let variables = [
            Variable::Numeric(vec![Column::Real(&self.x)]),
            Variable::Categorical(Factor::new(codes, (0..LEVELS as u32).collect(), LEVELS)),
        ];
        let [x, group] = [0, 1].map(|variable| Part { variable, coding: Coding::Treatment });
        let terms = [vec![x], vec![group], vec![x, group]];
        let design = Design::new(&variables, &terms, true, Rows::Span(0..self.y.len()));
        let response = Response {
            values: Column::Real(&self.y),
            weights: None,
            offsets: Vec::new(),
            own_rows: None,
        };
        let settings = Settings {
            tolerance: 1e-4,
            passes: None,
            start: None,
            stay_local: false,
            typical_predictor: (self.y.iter().sum::<f64>() / self.y.len() as f64).ln(),
            dispersion: Some(1.0),
            used_rows: self.y.len(),
            offsets: &[],
        };
        let loss = Glm::new(Variance::Mean, Link::Log).unwrap();
        fit(Objective { design, response: &response, loss: &loss }, &settings, workers)
    }

    fn newton(&self) -> (Vector, Matrix) {
        let matrix = Matrix::from_fn(self.y.len(), 2 * LEVELS, |i, j| match j {
            0 => 1.0,
            1 => self.x[i],
            _ if j <= LEVELS => f64::from(self.group[i] as usize == j - 1),
            _ => self.x[i] * f64::from(self.group[i] as usize == j - LEVELS),
        });
        let mut estimate = Vector::from_fn(2 * LEVELS, |j, _| if j == 0 { 2.0 } else { 0.0 });
        let mut covariance = Matrix::default();
        for _ in 0..8 {
            let means = (&matrix * &estimate).map(f64::exp);
            let weighted = matrix.map_with_location(|i, _, value| value * means[i]);
            covariance = (matrix.transpose() * weighted).cholesky().unwrap().inverse();
            estimate += &covariance * matrix.tr_mul(&(Vector::from_column_slice(&self.y) - means));
        }
        (estimate, covariance)
    }
}

#[test]
fn a_fit_is_within_its_certificate_of_the_optimum() {
    for (seed, rows) in [(1, 150), (2, 513), (3, 5_000), (4, 40_000)] {
        let table = Table::new(rows, seed);
        let found = table.fit(&Workers::new(2, &Unwatched)).unwrap();
        let (estimate, covariance) = table.newton();
        assert_eq!(found.outcome, Outcome::Converged);
        for j in 0..estimate.len() {
            let error = covariance[(j, j)].sqrt();
            assert!((found.coefficients[j] - estimate[j]).abs() <= (found.distance + 1e-9) * error);
            assert!((found.covariance[(j, j)].sqrt() / error - 1.0).abs() < 0.005);
        }
        let square = &found.root * found.root.transpose();
        assert!((square - &found.covariance).amax() < 1e-12 * found.covariance.amax());
    }
}

#[test]
fn threads_change_no_bit() {
    let table = Table::new(100_000, 5);
    let [one, four] = [1, 4].map(|threads| table.fit(&Workers::new(threads, &Unwatched)).unwrap());
    assert_eq!(one.trace.estimates, four.trace.estimates);
    assert_eq!(one.covariance, four.covariance);
}

#[test]
fn a_group_of_zeros_is_separated() {
    let mut table = Table::new(2_000, 6);
    table.y.iter_mut().zip(&table.group).for_each(|(y, &group)| *y *= f64::from(group != 3));
    let found = table.fit(&Workers::new(1, &Unwatched)).unwrap();
    let Outcome::Separated(shares) = found.outcome else { panic!("{:?}", found.outcome) };
    assert!([4, LEVELS + 3].contains(&shares.imax()));
}

struct Impatient(Cell<usize>);

impl Monitor for Impatient {
    fn poll(&self, _pass: usize, _rows: usize) -> Result<()> {
        self.0.set(self.0.get().checked_sub(1).ok_or(Error::Stopped)?);
        Ok(())
    }
}

#[test]
fn a_monitor_can_stop_a_fit_at_any_stage() {
    let table = Table::new(60_000, 7);
    for polls in [0, 3, 20, 40] {
        let stopped = table.fit(&Workers::new(2, &Impatient(Cell::new(polls))));
        assert_eq!(stopped.err(), Some(Error::Stopped));
    }
}
