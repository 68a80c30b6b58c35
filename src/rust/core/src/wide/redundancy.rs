//! Finds every combination of slots that vanishes on the rows of a system.
//!
//! Those among cells are found exactly, by elimination. Where that would fill in, a random vector's
//! part outside the range of the information first shows which cells to look at. A dense column is
//! judged by what is left of it after regression on all cells.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::clusters::Clusters;
use super::elimination::{CANCELLED, Combination, free_cells};
use super::layout::Layout;
use super::patterns::Cells;
use super::solver::{EXPLORING_TOLERANCE, Ground, Solution, Solver, random_targets};
use super::system::{Lanes, System, Targets, inverse};
use crate::kernels::vector::dot;
use crate::linalg::{Cholesky, empty_columns};
use crate::{Matrix, Result, Vector, Workers};

/// A dense column with less than this share of its squares left is redundant. Cross-products
/// cannot tell much less from nothing.
const REDUNDANT_SHARE: f64 = 1e-11;
/// A loose solve is enough to show that nothing is redundant, which is the usual case.
const REGRESSION_TOLERANCES: [f64; 3] = [0.05, 1e-3, 1e-7];
const PROBE_TOLERANCES: [f64; 2] = [1e-8, 1e-11];
/// For the vectors whose pattern of zeros matters.
const FINE_TOLERANCE: f64 = 1e-13;
/// A probe's entries begin at about one. Those that end above this have not been solved away.
const PROBE_NOISE: f64 = 1e-6;
/// The most combinations that are found one probe at a time.
const MOST_PROBES: usize = 50;

pub struct Redundancy {
    /// The places that stay at zero.
    pub held: Vec<bool>,
    /// Over slots.
    pub basis: Vec<Combination>,
    /// For each dense slot that the cross-products call redundant: it, less its regression on the
    /// others. Only the rows can tell whether that is nothing.
    pub remainders: Vec<(usize, Vector)>,
    /// It holds all dense columns too.
    of_cells: Solver,
}

/// `floors` are the sums of squares at which the dense columns are nothing but rounding. `None`
/// where the redundant cells are too many and too entangled to be told.
pub fn find_redundancy(
    system: &System,
    floors: &[f64],
    magnitudes: &[f64],
    workers: &Workers,
) -> Result<Option<Redundancy>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(system.layout.slots() as u64);
    let Some((of_cells, basis)) = among_cells(system, &mut random, workers)? else {
        return Ok(None);
    };
    let held = of_cells.held().to_vec();
    let mut found = Redundancy { held, basis, remainders: Vec::new(), of_cells };
    found.add_dense(system, floors, magnitudes, workers)?;
    Ok(Some(found))
}

/// The solver holds all dense columns, and has met the weakest directions.
fn among_cells(
    system: &System,
    random: &mut Xoshiro256PlusPlus,
    workers: &Workers,
) -> Result<Option<(Solver, Vec<Combination>)>> {
    let (layout, patterns) = (system.layout, system.patterns);
    let mut held: Vec<_> =
        (0..layout.places()).map(|at| at >= layout.cells || !layout.is_unknown(at)).collect();
    let mut shifts = Vec::new();
    for cells in &layout.partitions {
        let weight = |&cell: &usize| system.reduced_diagonal[cell];
        let heaviest = cells.clone().max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap_or(0);
        held[heaviest] = true;
        shifts.push((
            heaviest,
            cells.clone().filter(|&at| at != heaviest).map(|at| (at, 1.0)).collect(),
        ));
    }
    let open = |held: &[bool]| held[..layout.cells].iter().map(|held| !held).collect::<Vec<_>>();
    let spare = patterns.entries() / 20 + 100_000;
    let mut ties = match patterns.cells {
        Cells::Indicators { width: 0 | 1, .. } => {
            free_cells(system, &open(&held), usize::MAX, workers)?
        }
        Cells::Indicators { .. } => free_cells(system, &open(&held), spare, workers)?,
        Cells::Valued(_) => None,
    };
    let (mut probed, mut explored) = (Vec::new(), None);
    while ties.is_none() && probed.len() <= MOST_PROBES {
        let (found, solver) = probe(system, held.clone(), shifts.clone(), random, workers)?;
        let mut suspects = vec![false; layout.cells];
        found.iter().for_each(|&(cell, _)| suspects[cell] = true);
        for cell in 0..layout.cells {
            suspects[cell] |= !held[cell] && system.reduced_diagonal[cell] <= tiny(system, cell);
        }
        if !suspects.contains(&true) {
            (ties, explored) = (Some(Vec::new()), Some(solver));
            break;
        }
        ties = free_cells(system, &suspects, 30 * patterns.entries() + 100 * spare, workers)?;
        let largest = found.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        if let (None, Some(&(cell, _))) = (&ties, largest) {
            held[cell] = true;
            probed.push(found);
        } else {
            break;
        }
    }
    let Some(mut ties) = ties else { return Ok(None) };
    ties.iter().for_each(|tie| held[tie.0] = true);
    ties.extend(shifts);
    let whole = ties.iter().map(|(cell, tie)| tie.iter().copied().chain([(*cell, 1.0)]).collect());
    let basis = with_levels(system, whole.chain(probed).collect());
    if let Some(solver) = explored {
        return Ok(Some((solver, basis)));
    }
    let mut solver = Solver::new(system, ground(system, held, ties), Clusters::default(), workers)?;
    solver.adapt(system, &random_targets(system), EXPLORING_TOLERANCE, workers)?;
    Ok(Some((solver, basis)))
}

/// Keeps the ties of those cells that have some curvature of their own.
fn ground(system: &System, held: Vec<bool>, mut ties: Vec<(usize, Combination)>) -> Ground {
    ties.retain(|tie| system.reduced_diagonal[tie.0] > tiny(system, tie.0));
    let mut still = held.clone();
    for (cell, tie) in &mut ties {
        tie.retain(|term| !still[term.0]);
        still[*cell] = false;
    }
    Ground { held, ties }
}

/// What rounding may leave of a cell that the levels explain.
fn tiny(system: &System, cell: usize) -> f64 {
    REDUNDANT_SHARE * system.diagonal[system.layout.slot(cell)]
}

/// A random combination of those that vanish, but for cells that the levels explain on their own.
/// Where that is nothing, the solver has met every direction.
fn probe(
    system: &System,
    mut held: Vec<bool>,
    ties: Vec<(usize, Combination)>,
    random: &mut Xoshiro256PlusPlus,
    workers: &Workers,
) -> Result<(Combination, Solver)> {
    let layout = system.layout;
    let mut scales = vec![0.0; layout.places()];
    for (cell, &diagonal) in system.reduced_diagonal.iter().enumerate() {
        held[cell] |= diagonal <= tiny(system, cell);
        scales[cell] = if held[cell] { 0.0 } else { inverse(diagonal).sqrt() };
    }
    let start: Vec<_> =
        scales.iter().map(|scale| [scale * random.random_range(-1.0..1.0)]).collect();
    let targets = Targets { places: system.multiply(&start, workers)?, energy: [0.0] };
    let mut solver = Solver::new(system, ground(system, held, ties), Clusters::default(), workers)?;
    let left_by = |solved: Solution<1>| -> Combination {
        let left = (0..layout.cells).map(|cell| (cell, start[cell][0] - solved.values[cell][0]));
        left.filter(|&(cell, value)| value.abs() > PROBE_NOISE * scales[cell]).collect()
    };
    let mut left = left_by(solver.adapt(system, &targets, PROBE_TOLERANCES[0], workers)?);
    if !left.is_empty() {
        left = left_by(solver.solve_reduced(system, &targets, PROBE_TOLERANCES[1], workers)?);
    }
    Ok((left, solver))
}

/// Completes combinations of cells by the levels that make up for them, and adds the empty levels.
fn with_levels(system: &System, of_cells: Vec<Combination>) -> Vec<Combination> {
    let layout = system.layout;
    let mut takers = empty_columns(layout.cells);
    for (k, combination) in of_cells.iter().enumerate() {
        combination.iter().for_each(|&(cell, by)| takers[cell].push((k, by)));
    }
    let in_slots =
        |cells: Combination| cells.into_iter().map(|(at, by)| (layout.slot(at), by)).collect();
    let mut basis: Vec<Combination> = of_cells.into_iter().map(in_slots).collect();
    for (run, slot) in layout.levels.clone().enumerate() {
        let Some((first, _)) = system.weighted(run).find(|pair| pair.1 != 0.0) else {
            basis.push(vec![(slot, 1.0)]);
            continue;
        };
        system.patterns.for_each(first, |cell, value| {
            for &(k, by) in &takers[cell] {
                let earlier = basis[k].pop_if(|last| last.0 == slot).map_or(0.0, |last| last.1);
                let sum = earlier - value * by;
                basis[k].extend((sum.abs() > CANCELLED * earlier.abs()).then_some((slot, sum)));
            }
        });
    }
    basis
}

impl Redundancy {
    /// For a system on the same rows.
    pub fn solver(&self, system: &System, workers: &Workers) -> Result<Solver> {
        self.of_cells.renewed(system, &self.held, workers)
    }

    fn add_dense(
        &mut self,
        system: &System,
        floors: &[f64],
        magnitudes: &[f64],
        workers: &Workers,
    ) -> Result<()> {
        let layout = system.layout;
        let (cells, first_dense) = (layout.cells, layout.slots() - layout.dense);
        let solver = &self.of_cells;
        let mut excluded: Vec<_> =
            (0..layout.dense).map(|j| !layout.is_unknown(cells + j)).collect();
        let limit = |j: usize| floors[j].max(REDUNDANT_SHARE * system.corner[(j, j)]);
        let (mut left, mut settled) = (Matrix::zeros(0, 0), Vec::new());
        for tolerance in REGRESSION_TOLERANCES {
            left = left_of_dense(system, solver, tolerance, workers)?;
            if settled.is_empty() {
                // What is left of a column only shrinks as the solves go on.
                settled.extend((0..layout.dense).map(|j| excluded[j] || left[(j, j)] <= limit(j)));
            }
            let factor = Cholesky::new(&left, &settled, 0.0, workers)?;
            let explained = (&system.corner - &left).diagonal().map(|square| square.abs().sqrt());
            let is_clear = |j: usize| {
                let error = tolerance * factor.residual_direction(j).abs().dot(&explained);
                settled[j] || factor.pivot(j) > limit(j) + 100.0 * error * error
            };
            if (0..layout.dense).all(is_clear) {
                break;
            }
        }
        let mut factor = Cholesky::new(&left, &excluded, 0.0, workers)?;
        // The preconditioner knows what the levels explain of a dense column, but not the cells.
        let believed = Cholesky::new(&system.reduced_corner(), &excluded, 0.0, workers)?;
        let mut magnification = 1.0_f64;
        for j in (0..layout.dense).filter(|&j| layout.is_unknown(cells + j)) {
            let pivot = if settled[j] { left[(j, j)] } else { factor.pivot(j) };
            self.held[cells + j] = pivot <= limit(j);
            if !self.held[cells + j] {
                magnification = magnification.max(believed.pivot(j) / pivot);
                continue;
            }
            excluded[j] = true;
            if factor.keeps(j) {
                factor = Cholesky::new(&left, &excluded, 0.0, workers)?;
            }
            if system.corner[(j, j)] <= floors[j] {
                self.basis.push(vec![(first_dense + j, 1.0)]);
                continue;
            }
            let direction = if settled[j] {
                Vector::from_fn(layout.dense, |i, _| f64::from(i == j))
            } else {
                factor.residual_direction(j)
            };
            let mut targets = vec![[0.0]; layout.slots()];
            for (slot, [target]) in targets[..first_dense].iter_mut().enumerate() {
                *target = -dot(system.margins.of_slot(slot), direction.as_slice());
            }
            let mut values =
                solver.solve(system, &targets, FINE_TOLERANCE, workers)?.values.into_flattened();
            values[first_dense..].copy_from_slice(direction.as_slice());
            let size = |slot: usize| values[slot].abs() * magnitudes[slot];
            let noise = (3.0 * (pivot.max(0.0) / system.corner[(j, j)]).sqrt()).max(1e-7);
            let least = noise * size(first_dense + j);
            let kept = (0..values.len()).filter(|&slot| size(slot) > least);
            self.basis.push(kept.map(|slot| (slot, values[slot])).collect());
            self.remainders.push((first_dense + j, values.into()));
        }
        self.of_cells.slack = self.of_cells.slack.max(magnification);
        Ok(())
    }
}

/// The upper triangle of the dense columns' cross-products, after regression on all cells.
fn left_of_dense(
    system: &System,
    solver: &Solver,
    tolerance: f64,
    workers: &Workers,
) -> Result<Matrix> {
    let Layout { cells, dense, .. } = *system.layout;
    let mut left = system.reduced_corner();
    let by_levels = (&system.corner - &left).diagonal();
    let mut fitted: Vec<Vec<Lanes<4>>> = Vec::new();
    for first in (0..dense).step_by(4) {
        let four =
            |of: &[f64]| std::array::from_fn(|k| of.get(first + k).map_or(0.0, |&value| value));
        let places = system.reduced.as_slice().chunks(dense).map(four).collect();
        let targets = Targets { places, energy: four(by_levels.as_slice()).map(f64::abs) };
        let Solution { values, residual, .. } =
            solver.solve_reduced(system, &targets, tolerance, workers)?;
        fitted.push(values);
        for (k, j) in (first..dense).take(4).enumerate() {
            for cell in 0..cells {
                let (own, residual) = (fitted[j / 4][cell][k], residual[cell][k]);
                for i in 0..=j {
                    // With the second term, the solves' errors count by their squares.
                    left[(i, j)] -=
                        system.reduced[(i, cell)] * own + fitted[i / 4][cell][i % 4] * residual;
                }
            }
        }
    }
    Ok(left)
}
