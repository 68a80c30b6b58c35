//! Conjugate gradients on the places, with the levels eliminated.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::system::{Lanes, Product, System, inverse};
use crate::linalg::Cholesky;
use crate::{Result, Vector, Workers};

/// A solve stops here, plus twice the number of places, which would do in exact arithmetic.
const SPARE_ITERATIONS: usize = 500;
const EXPLORING_TOLERANCE: f64 = 1e-4;

/// Which places stay at zero, so that the equations have one solution.
#[derive(Clone)]
pub struct Ground {
    pub held: Vec<bool>,
    /// For some held cells: a change of other cells that, with a unit of that one, the levels can
    /// make up for. It has nothing on the held cells of earlier ties.
    pub ties: Vec<(usize, Vec<(usize, f64)>)>,
}

/// What approximates the inverse of a system.
pub struct Solver {
    ground: Ground,
    cell_inverses: Vec<f64>,
    pub dense: Cholesky,
    /// By how much a residual may understate the error, as far as any solve has shown.
    pub slack: f64,
}

pub struct Solution<const N: usize> {
    /// Over slots.
    pub values: Vec<Lanes<N>>,
    /// Over places.
    pub residual: Vec<Lanes<N>>,
    pub slack: f64,
    /// Whether the tolerance was met, with no direction of negative curvature on the way.
    pub converged: bool,
}

impl Solver {
    pub fn new(system: &System, ground: Ground, workers: &Workers) -> Result<Self> {
        let cells = system.layout.cells;
        let dense = Cholesky::new(&system.reduced_corner(), &ground.held[cells..], 1e-14, workers)?;
        let usable =
            |(place, &value): (usize, &f64)| if ground.held[place] { 0.0 } else { inverse(value) };
        let mut cell_inverses: Vec<_> =
            system.reduced_diagonal.iter().enumerate().map(usable).collect();
        for &(place, _) in &ground.ties {
            cell_inverses[place] = inverse(system.reduced_diagonal[place]);
        }
        Ok(Self { ground, cell_inverses, dense, slack: 1.0 })
    }

    /// Whether no dense column has lost its curvature.
    pub fn is_definite(&self) -> bool {
        self.dense.keeps_all_but(&self.ground.held[self.cell_inverses.len()..])
    }

    /// Holding a cell still would leave a direction of tiny curvature: all others against it. So a
    /// tied cell moves like any other, and the tie then takes the move back.
    fn precondition<const N: usize>(&self, residual: &[Lanes<N>], out: &mut [Lanes<N>]) {
        out.copy_from_slice(residual);
        for (place, tie) in &self.ground.ties {
            out[*place] =
                std::array::from_fn(|k| -tie.iter().map(|&(at, by)| by * out[at][k]).sum::<f64>());
        }
        let (cells, dense) = out.split_at_mut(self.cell_inverses.len());
        for (cell, inverse) in cells.iter_mut().zip(&self.cell_inverses) {
            *cell = cell.map(|value| value * inverse);
        }
        for (place, tie) in self.ground.ties.iter().rev() {
            let moved = std::mem::replace(&mut cells[*place], [0.0; N]);
            for &(at, by) in tie {
                cells[at] = std::array::from_fn(|k| cells[at][k] - by * moved[k]);
            }
        }
        for k in 0..N {
            let lane = Vector::from_iterator(dense.len(), dense.iter().map(|lanes| lanes[k]));
            dense.iter_mut().zip(&self.dense.solve(&lane)).for_each(|(out, &value)| out[k] = value);
        }
    }

    /// Solves for random targets. They reach the weakest directions, which a score may all but miss.
    pub fn explore(&self, system: &System, workers: &Workers) -> Result<Solution<1>> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut targets = vec![[0.0]; system.layout.slots()];
        for (place, diagonal) in system.reduced_diagonal.iter().enumerate() {
            targets[system.layout.slot(place)] = [diagonal.sqrt() * random.random_range(-1.0..1.0)];
        }
        self.solve(system, &targets, EXPLORING_TOLERANCE, workers)
    }

    /// Solves for `targets`, over slots, until the error is `tolerance` times the solution, both in
    /// the norm of the information.
    pub fn solve<const N: usize>(
        &self,
        system: &System,
        targets: &[Lanes<N>],
        tolerance: f64,
        workers: &Workers,
    ) -> Result<Solution<N>> {
        let layout = system.layout;
        let mut x = vec![[0.0; N]; layout.places()];
        let (mut residual, mut levels) =
            (layout.in_places(targets), targets[layout.levels.clone()].to_vec());
        if levels.as_flattened().iter().any(|&target| target != 0.0) {
            let Product { places, levels: best } = system.multiply(&x, Some(&levels), workers)?;
            add_multiple([-1.0; N], &places, &mut residual);
            levels = best;
        }
        let mut energy = dot(&levels, &targets[layout.levels.clone()]);
        let (mut direction, mut improved) = (x.clone(), x.clone());
        self.precondition(&residual, &mut direction);
        let mut size = dot(&residual, &direction);
        // The steps' lengths add up to about the inverse of the least eigenvalue that they have met.
        let mut travelled = [0.0; N];
        let mut converged = false;
        for _ in 0..SPARE_ITERATIONS + 2 * layout.places() {
            let error = |k: usize| size[k] * self.slack.max(travelled[k]);
            let open: [bool; N] = std::array::from_fn(|k| error(k) > tolerance.powi(2) * energy[k]);
            if !open.contains(&true) {
                converged = size.iter().all(|size| size.is_finite());
                break;
            }
            let product = system.multiply(&direction, None, workers)?;
            let curvature = dot(&direction, &product.places);
            if (0..N).any(|k| open[k] && curvature[k] <= 0.0) {
                break;
            }
            let length =
                std::array::from_fn(|k| if open[k] { size[k] / curvature[k] } else { 0.0 });
            add_multiple(length, &direction, &mut x);
            add_multiple(length, &product.levels, &mut levels);
            add_multiple(length.map(|length| -length), &product.places, &mut residual);
            self.precondition(&residual, &mut improved);
            let next = dot(&residual, &improved);
            let kept = std::array::from_fn(|k| if open[k] { next[k] / size[k] } else { 0.0 });
            add_multiple(kept, &direction, &mut improved);
            std::mem::swap(&mut direction, &mut improved);
            for k in 0..N {
                energy[k] += length[k] * size[k];
                travelled[k] += length[k];
            }
            size = next;
        }
        let slack = travelled.into_iter().fold(self.slack, f64::max);
        Ok(Solution { values: layout.in_slots(&x, &levels), residual, slack, converged })
    }
}

fn add_multiple<const N: usize>(factors: Lanes<N>, values: &[Lanes<N>], out: &mut [Lanes<N>]) {
    for (out, values) in out.iter_mut().zip(values) {
        *out = std::array::from_fn(|k| out[k] + factors[k] * values[k]);
    }
}

fn dot<const N: usize>(a: &[Lanes<N>], b: &[Lanes<N>]) -> Lanes<N> {
    a.iter().zip(b).fold([0.0; N], |sum, (a, b)| std::array::from_fn(|k| sum[k] + a[k] * b[k]))
}
