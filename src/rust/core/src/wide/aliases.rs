//! Which unknowns are redundant. As in a regression by QR, they are the last that can be.

use std::collections::BTreeMap;

use super::elimination::{CANCELLED, Combination, collect_terms};
use crate::linalg::{SparseColumn, empty_columns};
use crate::{Result, Workers};

pub struct Aliases {
    /// The unknowns in the order in which they are kept, and where each is in that order.
    order: Vec<usize>,
    rank_of: Vec<usize>,
    /// By rank. For a redundant unknown: the earlier ones that, with a unit of it, vanish on the rows.
    vanishing: BTreeMap<usize, Combination>,
    /// By rank: the redundant unknowns in whose combinations one takes part.
    takers: Vec<SparseColumn>,
}

impl Aliases {
    /// From a basis of the combinations of unknowns that vanish on the rows.
    pub fn new(mut basis: Vec<Combination>, order: Vec<usize>, workers: &Workers) -> Result<Self> {
        let mut rank_of = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &unknown)| rank_of[unknown] = rank);
        // A long combination would spread into the short ones that came after it.
        basis.sort_by_key(Vec::len);
        let mut vanishing = BTreeMap::<usize, Combination>::new();
        for mut combination in basis {
            workers.poll()?;
            combination.iter_mut().for_each(|term| term.0 = rank_of[term.0]);
            collect_terms(&mut combination);
            combination.retain(|term| term.1 != 0.0);
            if combination.last().is_some_and(|last| vanishing.contains_key(&last.0)) {
                let mut rest = BTreeMap::from_iter(combination);
                while let Some(last) = rest.last_entry()
                    && let Some(earlier) = vanishing.get(last.key())
                {
                    subtract(last.remove(), earlier, &mut rest);
                }
                combination = rest.into_iter().collect();
            }
            if let Some((last, scale)) = combination.pop() {
                combination.iter_mut().for_each(|term| term.1 /= scale);
                vanishing.insert(last, combination);
            }
        }
        let mut takers = empty_columns(order.len());
        for (&last, earlier) in &vanishing {
            earlier.iter().for_each(|&(k, by)| takers[k].push((last, by)));
        }
        Ok(Self { order, rank_of, vanishing, takers })
    }

    pub fn is_redundant(&self, unknown: usize) -> bool {
        self.vanishing.contains_key(&self.rank_of[unknown])
    }

    pub fn rank(&self) -> usize {
        self.order.len() - self.vanishing.len()
    }

    /// Moves the values of the redundant unknowns onto the others, which leaves the predictor as it is.
    pub fn reduce(&self, values: &mut [f64]) {
        for (&last, earlier) in self.vanishing.iter().rev() {
            let scale = std::mem::take(&mut values[self.order[last]]);
            earlier.iter().for_each(|&(k, by)| values[self.order[k]] -= scale * by);
        }
    }

    /// The weights that give, before `reduce`, what these `weights` give after it.
    pub fn before_reduction(&self, weights: impl Iterator<Item = (usize, f64)>) -> Combination {
        let mut rest = BTreeMap::new();
        for (unknown, weight) in weights.filter(|pair| pair.1 != 0.0 && !self.is_redundant(pair.0))
        {
            *rest.entry(self.rank_of[unknown]).or_default() += weight;
        }
        let mut done = Vec::new();
        while let Some((first, weight)) = rest.pop_first() {
            done.push((self.order[first], weight));
            subtract(weight, &self.takers[first], &mut rest);
        }
        done
    }

    /// A combination that vanishes on the rows, with these values on the redundant unknowns.
    pub fn vanishing_with(&self, mut value: impl FnMut(usize) -> f64) -> Vec<f64> {
        let mut given = vec![0.0; self.order.len()];
        self.vanishing.keys().for_each(|&last| given[self.order[last]] = value(self.order[last]));
        let mut reduced = given.clone();
        self.reduce(&mut reduced);
        given.iter().zip(reduced).map(|(given, reduced)| given - reduced).collect()
    }
}

fn subtract(scale: f64, combination: &[(usize, f64)], out: &mut BTreeMap<usize, f64>) {
    for &(k, by) in combination {
        let value = out.entry(k).or_default();
        *value -= scale * by;
        if value.abs() <= CANCELLED * (scale * by).abs() {
            out.remove(&k);
        }
    }
}
