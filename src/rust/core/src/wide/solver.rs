//! Conjugate gradients on the places, with the levels eliminated.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::clusters::Clusters;
use super::patterns::Cells;
use super::reduced::reduced_matrix;
use super::system::{Lanes, System, Targets, inverse};
use crate::linalg::Cholesky;
use crate::{Result, Vector, Workers};

/// A solve stops here, plus twice the number of places, which would do in exact arithmetic.
const SPARE_ITERATIONS: usize = 500;
/// For each digit. With more, clusters repay their cost.
const BRISK_ITERATIONS: f64 = 3.0;
/// As a share of the diagonal. Rounding moves such a pivot by a thousandth.
const LEAST_PIVOT: f64 = 1e-13;
/// For random targets.
pub const EXPLORING_TOLERANCE: f64 = 1e-4;

/// Which places stay at zero, so that the equations have one solution.
#[derive(Clone)]
pub struct Ground {
    pub held: Vec<bool>,
    /// For some held cells: a change of other cells that, with a unit of that one, the levels can
    /// make up for. It has nothing on the held cells of earlier ties.
    pub ties: Vec<(usize, Vec<(usize, f64)>)>,
}

impl Ground {
    /// Which cells take steps: those that are not held, or are tied.
    fn moving(&self, system: &System) -> Vec<bool> {
        let mut moving: Vec<_> =
            self.held[..system.layout.cells].iter().map(|held| !held).collect();
        self.ties.iter().for_each(|tie| moving[tie.0] = true);
        moving
    }
}

/// What approximates the inverse of a system.
pub struct Solver {
    ground: Ground,
    cell_inverses: Vec<f64>,
    clusters: Clusters,
    /// For the clusters and then the dense columns.
    coarse: Cholesky,
    /// By how much a residual may understate the error, as far as any solve has shown.
    pub slack: f64,
}

pub struct Solution<const N: usize> {
    /// Over slots, or over places where the targets were.
    pub values: Vec<Lanes<N>>,
    /// Over places.
    pub residual: Vec<Lanes<N>>,
    pub slack: f64,
    /// Whether the tolerance was met, with no direction of negative curvature on the way.
    pub converged: bool,
}

impl Solver {
    pub fn new(
        system: &System,
        ground: Ground,
        clusters: Clusters,
        workers: &Workers,
    ) -> Result<Self> {
        let held_dense = &ground.held[system.layout.cells..];
        let matrix = if clusters.count == 0 {
            system.reduced_corner()
        } else {
            reduced_matrix(system, &clusters, workers, |_| {})?
        };
        let excluded = [&vec![false; clusters.count], held_dense].concat();
        let coarse = Cholesky::new(&matrix, &excluded, LEAST_PIVOT, workers)?;
        let mut sizes = vec![0; clusters.count];
        clusters.of_cell.iter().flatten().for_each(|&cluster| sizes[cluster as usize] += 1);
        let is_alone = |cell: usize| clusters.of(cell).is_some_and(|cluster| sizes[cluster] == 1);
        let cells = ground.moving(system).into_iter().zip(&system.reduced_diagonal).enumerate();
        let cell_inverses = cells
            .map(
                |(cell, (moves, &value))| {
                    if moves && !is_alone(cell) { inverse(value) } else { 0.0 }
                },
            )
            .collect();
        Ok(Self { ground, cell_inverses, clusters, coarse, slack: 1.0 })
    }

    /// The same solver for another system on the same rows.
    pub fn renewed(&self, system: &System, held: &[bool], workers: &Workers) -> Result<Self> {
        let ground = Ground { held: held.to_vec(), ties: self.ground.ties.clone() };
        Ok(Self { slack: self.slack, ..Self::new(system, ground, self.clusters.clone(), workers)? })
    }

    pub fn held(&self) -> &[bool] {
        &self.ground.held
    }

    /// Whether no dense column has lost its curvature, or all its digits to the levels.
    pub fn is_definite(&self, system: &System) -> bool {
        let held = &self.ground.held[self.cell_inverses.len()..];
        let is_sound = |k: usize| {
            let j = self.clusters.count + k;
            self.coarse.keeps(j) && self.coarse.pivot(j) > LEAST_PIVOT * system.corner[(k, k)]
        };
        held.iter().enumerate().all(|(k, &held)| held || is_sound(k))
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
        let mut coarse = [&vec![[0.0; N]; self.clusters.count], &*dense].concat();
        for (cell, cluster) in cells.iter().zip(&self.clusters.of_cell) {
            if let Some(sum) = cluster.map(|cluster| cluster as usize) {
                coarse[sum] = std::array::from_fn(|k| coarse[sum][k] + cell[k]);
            }
        }
        for k in 0..N {
            let lane = Vector::from_iterator(coarse.len(), coarse.iter().map(|lanes| lanes[k]));
            if lane.iter().any(|&value| value != 0.0) {
                coarse
                    .iter_mut()
                    .zip(&self.coarse.solve(&lane))
                    .for_each(|(out, &value)| out[k] = value);
            }
        }
        dense.copy_from_slice(&coarse[self.clusters.count..]);
        for (place, (cell, inverse)) in cells.iter_mut().zip(&self.cell_inverses).enumerate() {
            let shared = self.clusters.of(place).map_or([0.0; N], |cluster| coarse[cluster]);
            *cell = std::array::from_fn(|k| cell[k] * inverse + shared[k]);
        }
        for (place, tie) in self.ground.ties.iter().rev() {
            let moved = std::mem::replace(&mut cells[*place], [0.0; N]);
            for &(at, by) in tie {
                cells[at] = std::array::from_fn(|k| cells[at][k] - by * moved[k]);
            }
        }
    }

    /// A first solve, which sets the slack. If it goes slowly, the solver takes on clusters of cells.
    pub fn adapt(
        &mut self,
        system: &System,
        targets: &Targets<1>,
        tolerance: f64,
        workers: &Workers,
    ) -> Result<Solution<1>> {
        let can_cluster = matches!(system.patterns.cells, Cells::Indicators { .. });
        if can_cluster {
            let brisk = (-BRISK_ITERATIONS * tolerance.log10()) as usize;
            let solution = self.iterate(system, targets, tolerance, brisk, workers)?;
            if solution.converged {
                self.slack = solution.slack;
                return Ok(solution);
            }
            let moving = self.ground.moving(system);
            *self = Self::new(
                system,
                self.ground.clone(),
                Clusters::new(system, |cell| moving[cell]),
                workers,
            )?;
        }
        self.solve_reduced(system, targets, tolerance, workers)
            .inspect(|found| self.slack = found.slack)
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
        let found =
            self.solve_reduced(system, &system.reduce(targets, workers)?, tolerance, workers)?;
        Ok(Solution { values: system.restore(&found.values, targets, workers)?, ..found })
    }

    /// The same for the places alone.
    pub fn solve_reduced<const N: usize>(
        &self,
        system: &System,
        targets: &Targets<N>,
        tolerance: f64,
        workers: &Workers,
    ) -> Result<Solution<N>> {
        let iterations = SPARE_ITERATIONS + 2 * system.layout.places();
        self.iterate(system, targets, tolerance, iterations, workers)
    }

    fn iterate<const N: usize>(
        &self,
        system: &System,
        targets: &Targets<N>,
        tolerance: f64,
        iterations: usize,
        workers: &Workers,
    ) -> Result<Solution<N>> {
        let Targets { places: mut residual, mut energy } = targets.clone();
        let mut x = vec![[0.0; N]; residual.len()];
        let (mut direction, mut improved) = (x.clone(), x.clone());
        self.precondition(&residual, &mut direction);
        let mut size = dot(&residual, &direction);
        // The steps' lengths add up to about the inverse of the least eigenvalue that they have met.
        let mut travelled = [0.0; N];
        let mut converged = false;
        for _ in 0..iterations {
            let error = |k: usize| size[k] * self.slack.max(travelled[k]);
            let open: [bool; N] = std::array::from_fn(|k| error(k) > tolerance.powi(2) * energy[k]);
            if !open.contains(&true) {
                converged = size.iter().all(|size| size.is_finite());
                break;
            }
            let product = system.multiply(&direction, workers)?;
            let curvature = dot(&direction, &product);
            if (0..N).any(|k| open[k] && curvature[k] <= 0.0) {
                break;
            }
            let length =
                std::array::from_fn(|k| if open[k] { size[k] / curvature[k] } else { 0.0 });
            add_multiple(length, &direction, &mut x);
            add_multiple(length.map(|length| -length), &product, &mut residual);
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
        Ok(Solution { values: x, residual, slack, converged })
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

/// Random targets reach the weakest directions, which a score may all but miss.
pub fn random_targets(system: &System) -> Targets<1> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut places = vec![[0.0]; system.layout.places()];
    for (target, diagonal) in places.iter_mut().zip(&system.reduced_diagonal) {
        *target = [diagonal.sqrt() * random.random_range(-1.0..1.0)];
    }
    Targets { places, energy: [0.0] }
}
