//! The columns that steps are taken on, and the read of them that every step needs.
//!
//! Rows are cut into slabs. The few entries that a sparse column has in each would be slow to find
//! and to fetch again and again, so those of the members are copied side by side.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::column::{ByClass, Column, add_by_class};
use super::likelihood::Likelihood;
use super::passes::{combination, cost_of, each_column, products, slab_rows, slabs};
use crate::kernels::vector::add_scaled;
use crate::parallel::Cost;
use crate::{Result, Workers};

/// With fewer slabs than this, threads share out the columns instead.
const FEWEST_SLABS: usize = 4;
/// The copy may hold this many entries, or else a third of all.
const SMALL_COPY: usize = 2_000_000;

/// The sparse entries of the first members in one slab.
#[derive(Default)]
struct Packed {
    ends: Vec<u32>,
    rows: Vec<i32>,
    values: Vec<f64>,
}

pub struct WorkingSet<'a> {
    columns: Vec<Column<'a>>,
    slabs: Vec<Range<usize>>,
    packed: Vec<Packed>,
    most_packed: usize,
    classes: usize,
}

pub struct Returns {
    pub products: Vec<f64>,
    pub moments: Vec<[f64; 2]>,
    /// The sums of what the change returned.
    pub sums: [f64; 2],
}

/// Puts back values that are in this `order`.
fn unsorted<T: Copy>(sorted: &[T], order: &[usize]) -> Vec<T> {
    let mut values = sorted.to_vec();
    sorted.iter().zip(order).for_each(|(&value, &at)| values[at] = value);
    values
}

impl Packed {
    fn extend(&mut self, columns: &[Column], slab: &Range<usize>) {
        let sparse = |column: &Column<'_>| column.dense().is_none();
        let parts: Vec<_> = columns.iter().map(|column| column.part(slab)).collect();
        let count = parts.iter().map(|part| part.rows().len()).sum();
        self.rows.reserve(count);
        self.values.reserve(count);
        for part in parts {
            if sparse(&part) {
                self.rows.extend_from_slice(part.rows());
                self.values.extend_from_slice(part.values());
            }
            self.ends.push(self.rows.len() as u32);
        }
    }
}

impl<'a> WorkingSet<'a> {
    /// An empty set, for members from among these `candidates`. Coupled rows stay in one slab.
    pub fn new(candidates: &[Column], likelihood: &Likelihood) -> Self {
        let ([classes, rows], coupled) = (likelihood.size(), likelihood.is_coupled());
        let height = Some(slab_rows(candidates, rows))
            .filter(|height| !coupled && rows >= FEWEST_SLABS * height);
        let entries: usize = candidates.iter().map(|column| column.rows().len()).sum();
        let most_packed =
            if entries > 0 && height.is_some() { SMALL_COPY.max(entries / 3) } else { 0 };
        let slabs = slabs(rows, height.unwrap_or(rows));
        let packed = slabs.iter().map(|_| Packed::default()).collect();
        Self { columns: Vec::new(), slabs, packed, most_packed, classes }
    }

    pub fn columns(&self) -> &[Column<'a>] {
        &self.columns
    }

    /// The rows in every slab but the last.
    pub fn height(&self) -> usize {
        self.slabs[0].len()
    }

    fn rows(&self) -> usize {
        self.slabs[self.slabs.len() - 1].end
    }

    pub fn clear(&mut self) {
        self.columns.clear();
        self.packed.fill_with(Packed::default);
    }

    pub fn extend(&mut self, columns: Vec<Column<'a>>, workers: &Workers) -> Result<()> {
        self.columns.extend(columns);
        let (mut entries, height, rows) = (0, self.height(), self.rows());
        let fitting = self.columns.iter().take_while(|column| {
            entries += column.rows().len();
            entries < self.most_packed
        });
        let new = &self.columns[self.packed[0].ends.len()..fitting.count()];
        let packed: Vec<_> = self.packed.iter_mut().map(Mutex::new).collect();
        let pack = |(): &mut (), slabs: &[Range<usize>]| {
            for slab in slabs {
                let packed = &packed[slab.start / height];
                packed.lock().unwrap_or_else(PoisonError::into_inner).extend(new, slab);
            }
            Ok(())
        };
        let cost = Cost { per_row: 3 * cost_of(new) as usize / rows + 1, merged: 0 };
        if new.is_empty() { Ok(()) } else { workers.fold(&self.slabs, cost, || (), pack, drop) }
    }

    /// Member `k` in one of the slabs.
    fn part<'s>(&'s self, k: usize, slab: &Range<usize>, packed: &'s Packed) -> Column<'s> {
        let column = &self.columns[k];
        let Some(&end) = packed.ends.get(k).filter(|_| column.dense().is_none()) else {
            return column.part(slab);
        };
        let held = k.checked_sub(1).map_or(0, |before| packed.ends[before]) as usize..end as usize;
        column.with_entries(&packed.rows[held.clone()], &packed.values[held], slab.start)
    }

    /// Combines the `chosen` members, lets `change` turn each row's value into another, and
    /// multiplies those members by the results, while a slab is still in the cache.
    ///
    /// `change` gets a slab's rows, their values, and room for weights. `with_moments` asks for the
    /// members' moments under those.
    pub fn round_trip(
        &self,
        chosen: &[usize],
        coefficients: &[f64],
        with_moments: bool,
        change: impl Fn(Range<usize>, &mut [f64], &mut [f64]) -> Result<[f64; 2]> + Sync,
        workers: &Workers,
    ) -> Result<Returns> {
        if self.classes == 1 {
            return self.sorted_trip(chosen, coefficients, with_moments, change, workers);
        }
        let mut order: Vec<usize> = (0..chosen.len()).collect();
        order.sort_by_cached_key(|&at| self.columns[chosen[at]].class);
        let (chosen, coefficients): (Vec<_>, Vec<_>) =
            order.iter().map(|&at| (chosen[at], coefficients[at])).unzip();
        let found = self.sorted_trip(&chosen, &coefficients, with_moments, change, workers)?;
        let (products, moments) =
            (unsorted(&found.products, &order), unsorted(&found.moments, &order));
        Ok(Returns { products, moments, ..found })
    }

    /// The same, where the members of each class come together.
    fn sorted_trip(
        &self,
        chosen: &[usize],
        coefficients: &[f64],
        with_moments: bool,
        change: impl Fn(Range<usize>, &mut [f64], &mut [f64]) -> Result<[f64; 2]> + Sync,
        workers: &Workers,
    ) -> Result<Returns> {
        let columns: Vec<_> = chosen.iter().map(|&k| self.columns[k]).collect();
        let (classes, rows, height) = (self.classes, self.rows(), self.height());
        let weighed = if with_moments { columns.len() } else { 0 };
        workers.begin_pass();
        if height == rows {
            let mut values = combination(&columns, coefficients, [classes, rows], workers)?;
            let mut weights = vec![0.0; classes * rows];
            let sums = change(0..rows, &mut values, &mut weights)?;
            let (values, weights) = (ByClass::new(&values, rows), ByClass::new(&weights, rows));
            let moments = each_column(&columns[..weighed], |c| weights.moments(c), workers)?;
            return Ok(Returns { products: products(&columns, &values, workers)?, moments, sums });
        }
        let zeros = || Returns {
            products: vec![0.0; columns.len()],
            moments: vec![[0.0; 2]; weighed],
            sums: [0.0; 2],
        };
        let mut all = zeros();
        workers.fold(
            &self.slabs,
            Cost {
                per_row: 2 * cost_of(&columns) as usize / rows + 10 * classes,
                merged: columns.len() / 4,
            },
            || (Vec::new(), vec![0.0; classes * height], vec![0.0; classes * height]),
            |(parts, values, weights), slabs| {
                let mut part = zeros();
                for slab in slabs {
                    let count = classes * slab.len();
                    let (values, weights) = (&mut values[..count], &mut weights[..count]);
                    let packed = &self.packed[slab.start / height];
                    parts.clear();
                    parts.extend(chosen.iter().map(|&k| self.part(k, slab, packed)));
                    values.fill(0.0);
                    add_by_class(parts, coefficients, slab.len(), values);
                    add_scaled(1.0, &change(slab.clone(), values, weights)?, &mut part.sums);
                    ByClass::new(values, slab.len()).add_products(parts, &mut part.products);
                    let weights =
                        ByClass::new(if with_moments { weights } else { &[] }, slab.len());
                    for (sums, column) in part.moments.iter_mut().zip(&*parts) {
                        let [first, second] = weights.moments(column);
                        *sums = [sums[0] + first, sums[1] + second];
                    }
                }
                Ok(part)
            },
            |part| {
                add_scaled(1.0, &part.products, &mut all.products);
                add_scaled(1.0, part.moments.as_flattened(), all.moments.as_flattened_mut());
                add_scaled(1.0, &part.sums, &mut all.sums);
            },
        )?;
        Ok(all)
    }
}
