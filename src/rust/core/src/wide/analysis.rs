//! What a wide fit, and any later question about it, must know first: which cells are infinite,
//! which columns redundant, and how the slots give the user's coefficients.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::aliases::Aliases;
use super::centres::centre_far_slopes;
use super::collinear::{collinear_columns, dense_mean_squares};
use super::elimination::Combination;
use super::infinite::Infinite;
use super::layout::Layout;
use super::pass::Reader;
use super::patterns::Patterns;
use super::redundancy::{Redundancy, find_redundancy};
use super::remainders::real_remainders;
use super::start::{Origin, first_point};
use super::system::System;
use crate::data::Column;
use crate::design::Design;
use crate::linalg::SparseColumns;
use crate::loss::Glm;
use crate::objective::{Objective, Response, Totals};
use crate::{Error, Result, Vector, Workers};

/// `glm()`'s tolerance for the rank, squared.
const ROUNDING: f64 = 1e-22;

pub struct Analysis<'s> {
    /// On the rows of finite cells.
    pub reader: Reader<'s>,
    /// On all rows.
    pub whole: &'s Objective<'s>,
    pub infinite: &'s Infinite,
    /// Of the rows of finite cells.
    pub redundancy: Redundancy,
    /// Of all rows, over the user's columns and then the baselines.
    pub aliases: Aliases,
    /// For each user column, the working columns that hold it.
    holders: SparseColumns,
}

/// The first point and the totals there.
pub type First<'s> = (Vector, Totals<System<'s>>);

/// Calls `work` with the analysis. `None` where the redundant columns cannot be told.
pub fn analyse<T>(
    mut objective: Objective,
    origin: Origin,
    workers: &Workers,
    work: impl for<'s> FnOnce(&Analysis<'s>, First<'s>) -> Result<T>,
) -> Result<Option<T>> {
    objective.design.expand_contrasts();
    centre_far_slopes(&mut objective, workers)?;
    objective.design.standardize();
    let (mut with_baselines, mut mean_squares) = (true, None);
    // At given coefficients, one row's curvature may dwarf the rest and make any columns seem
    // collinear. Refining them helps the solves, but they are then judged under the prior weights.
    // With slopes by level, that can happen within a level, where no dense column shows it.
    let mut may_mislead = matches!(origin, Origin::Given(_)) && !objective.is_linear();
    let has_slopes = objective.design.group_shapes().iter().any(|group| group.has_multiplier);
    let mut is_misleading = may_mislead && has_slopes;
    // Without an intercept, the first look for collinear columns may only centre them.
    let mut looks_left = if objective.design.has_intercept() { 1 } else { 2 };
    // The intercept is exact, and any other column needs its remainder once at most.
    let mut exact = vec![0; usize::from(objective.design.has_intercept())];
    loop {
        let design = &objective.design;
        let layout = &Layout::new(design, with_baselines);
        let infinite =
            &Infinite::find(&objective, |slot| layout.unknown_of[slot].is_some(), workers)?;
        let weights = infinite.any().then(|| infinite.weights(&objective, workers)).transpose()?;
        let weights = weights.as_deref().map(Column::Real).or(objective.response.weights);
        let response = &Response { weights, ..objective.response.clone() };
        let masked = infinite.any().then(|| Objective {
            design: design.clone(),
            response,
            loss: objective.loss,
        });
        let finite = masked.as_ref().unwrap_or(&objective);
        let patterns = &Patterns::new(design, layout, workers)?;
        let reader = Reader { objective: finite, layout, patterns };
        let (theta, totals) = first_point(reader, origin, workers)?;
        let as_linear =
            |response| Objective { design: design.clone(), response, loss: &Glm::LINEAR };
        let linear = is_misleading.then(|| as_linear(finite.response));
        let plain = linear.as_ref().map(|objective| Reader { objective, ..reader });
        let plain = plain.map(|reader| reader.inform(&theta, workers)).transpose()?;
        let Totals { expected: Some(system), sums, .. } = plain.as_ref().unwrap_or(&totals) else {
            return Err(Error::NotFinite);
        };
        if let Some(column) =
            (0..design.columns()).find(|&j| !system.diagonal[layout.unknowns[j]].is_finite())
        {
            return Err(Error::Overflow { column });
        }

        let squares =
            mean_squares.get_or_insert_with(|| dense_mean_squares(design, system, sums.mass));
        let residuals =
            if looks_left > 0 { collinear_columns(design, system, workers)? } else { Vec::new() };
        if !residuals.is_empty() && std::mem::take(&mut may_mislead) {
            (is_misleading, looks_left) = (true, looks_left + 1);
        }
        looks_left = if residuals.is_empty() { 0 } else { looks_left - 1 };
        if !residuals.is_empty() {
            residuals.iter().rev().for_each(|(j, residual)| objective.design.refine(*j, residual));
            continue;
        }
        let redundancy_of = |system: &System, mass: f64| {
            // A refined column is far smaller than its scale says.
            let mut magnitudes = design.slot_magnitudes();
            for (size, square) in
                magnitudes[design.cell_slots()..].iter_mut().zip(&system.corner.diagonal())
            {
                *size = (square / mass.max(f64::MIN_POSITIVE)).sqrt();
            }
            let mut floors = vec![0.0; layout.dense];
            for &(j, square) in squares.iter() {
                floors[layout.unknowns[j] - design.cell_slots()] = ROUNDING * square * mass;
            }
            find_redundancy(system, &floors, &magnitudes, workers)
        };
        let Some(redundancy) = redundancy_of(system, sums.mass)? else { return Ok(None) };
        let rounding = |column: usize| {
            let square = squares.iter().find(|pair| pair.0 == column && !exact.contains(&column));
            square.map(|pair| ROUNDING * pair.1)
        };
        let remainders = real_remainders(reader, &redundancy, rounding, workers)?;
        if !remainders.is_empty() {
            for (j, remainder) in remainders.iter().rev() {
                objective.design.refine(*j, remainder);
                exact.push(*j);
            }
            continue;
        }
        let mut basis = redundancy.basis.clone();
        if infinite.any() {
            let linear = as_linear(objective.response);
            let all = Reader { objective: &linear, ..reader }.inform(&theta, workers)?;
            let found =
                redundancy_of(all.expected.as_ref().ok_or(Error::NotFinite)?, all.sums.mass)?;
            let Some(found) = found else { return Ok(None) };
            basis = found.basis;
            // A remainder is large on the infinite cells, which then seem to explain it. But what
            // the finite rows determine is not redundant.
            basis.retain(|slots| {
                let last = slots.iter().map(|term| term.0).max().unwrap_or(0);
                last < design.cell_slots() || redundancy.held[layout.place(last)]
            });
        }
        let aliases = aliases_of(&basis, design, layout, infinite, workers)?;
        // R codes a few odd formulas by contrasts where nothing stands in for the baseline.
        with_baselines = (design.columns()..layout.unknowns.len()).all(|k| aliases.is_redundant(k));
        if with_baselines {
            let holders = design.user_columns().transposed();
            let analysis =
                Analysis { reader, whole: &objective, infinite, redundancy, aliases, holders };
            return work(&analysis, (theta, totals)).map(Some);
        }
    }
}

/// The working columns that are dense, each with its place among the dense slots.
pub fn dense_columns(design: &Design, layout: &Layout) -> Vec<(usize, usize)> {
    let slots = layout.unknowns[..design.columns()].iter().enumerate();
    slots.filter_map(|(j, slot)| Some((j, slot.checked_sub(design.cell_slots())?))).collect()
}

/// An infinite column comes first, as the others would all be infinite if measured from it.
fn aliases_of(
    basis: &[Combination],
    design: &Design,
    layout: &Layout,
    infinite: &Infinite,
    workers: &Workers,
) -> Result<Aliases> {
    let mut order: Vec<_> = (0..layout.unknowns.len()).collect();
    order[..design.columns()].sort_by_key(|&j| infinite.sign(layout.unknowns[j]) == 0);
    let in_user = |slots: &Combination| {
        let mut terms = Vec::with_capacity(slots.len());
        for (k, value) in slots
            .iter()
            .filter_map(|&(slot, value)| Some((layout.unknown_of[slot]? as usize, value)))
        {
            match design.user_columns().columns.get(k) {
                Some(column) => terms.extend(column.iter().map(|&(user, by)| (user, by * value))),
                None => terms.push((k, value)),
            }
        }
        terms
    };
    Aliases::new(basis.iter().map(in_user).collect(), order, workers)
}

impl Analysis<'_> {
    pub fn design(&self) -> &Design<'_> {
        &self.whole.design
    }

    /// The user coefficients with the predictor of these slots, and zeros on redundant columns.
    pub fn in_user(&self, theta: &Vector) -> Vector {
        let columns = self.design().columns();
        let mut values: Vec<_> =
            self.reader.layout.unknowns.iter().map(|&slot| theta[slot]).collect();
        let user = self.design().in_user(&Vector::from_column_slice(&values[..columns]));
        values[..columns].copy_from_slice(user.as_slice());
        self.aliases.reduce(&mut values);
        values.truncate(columns);
        values.into()
    }

    /// The weights of slots that give the same sum as these weights of user coefficients. A slot
    /// may come more than once.
    pub fn in_slots(&self, weights: impl Iterator<Item = (usize, f64)>) -> Combination {
        let unknowns = &self.reader.layout.unknowns;
        let mut slots = Vec::new();
        for (k, weight) in self.aliases.before_reduction(weights) {
            match self.holders.columns.get(k) {
                Some(holders) => {
                    slots.extend(holders.iter().map(|&(j, by)| (unknowns[j], by * weight)))
                }
                None => slots.push((unknowns[k], weight)),
            }
        }
        slots
    }

    /// A random combination of user columns that vanishes on the rows of finite cells alone. The
    /// coefficients in it are infinite, or left open with those that are.
    pub fn open_direction(&self) -> Vector {
        let design = self.design();
        if !self.infinite.any() {
            return Vector::zeros(design.columns());
        }
        let magnitudes = design.slot_magnitudes();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut mixture = Vector::zeros(design.slots());
        for combination in &self.redundancy.basis {
            let size = combination
                .iter()
                .map(|&(slot, by)| by.abs() * magnitudes[slot])
                .fold(0.0, f64::max);
            let share = random.random_range(1.0..2.0) / size;
            combination.iter().for_each(|&(slot, by)| mixture[slot] += share * by);
        }
        let significant =
            |part: f64, spread: f64| if (part * spread).abs() > 1e-7 { part } else { 0.0 };
        self.in_user(&mixture).zip_map(&design.spreads(), significant)
    }

    /// A random combination of user columns that vanishes on the rows, with parts of size one.
    pub fn alias(&self) -> Vector {
        let spreads = self.design().spreads();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let value =
            |k: usize| spreads.get(k).map_or(0.0, |spread| random.random_range(1.0..2.0) / spread);
        Vector::from_column_slice(&self.aliases.vanishing_with(value)[..spreads.len()])
    }
}
