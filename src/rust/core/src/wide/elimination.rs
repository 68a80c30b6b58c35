//! The combinations of cells that vanish on the rows, by sparse Gaussian elimination.
//!
//! Each row is an equation that expresses one more cell through those still free. With one factor
//! beside the levels this is the search for connected components, and as fast.

use super::system::System;
use crate::{Result, Workers};

/// A sum below this share of its terms is rounding.
pub const CANCELLED: f64 = 1e-8;
/// A pivot is at least this share of the largest entry of its equation.
const PIVOT_SHARE: f64 = 0.05;
const WORK_PER_TERM: usize = 2;

pub type Combination = Vec<(usize, f64)>;

/// Sorts the terms, and adds up those of the same unknown.
pub fn collect_terms(terms: &mut Combination) {
    terms.sort_by_key(|term| term.0);
    terms.dedup_by(|later, earlier| {
        let same = later.0 == earlier.0;
        earlier.1 += if same { later.1 } else { 0.0 };
        same
    });
}

struct Eliminator {
    /// `None` while a cell is free.
    expressions: Vec<Option<Combination>>,
    /// About how many expressions lead to a cell. Eliminating the least used keeps them short.
    uses: Vec<f64>,
    /// A typical size of each cell's values.
    sizes: Vec<f64>,
    /// The sum of each cell's terms in the equation at hand, and of their sizes.
    sums: Vec<[f64; 2]>,
    touched: Vec<usize>,
    free: usize,
    work: usize,
}

/// For each cell that stays free, the other cells that must move with a unit of it. Cells that are
/// not `open` count as zero. `None` once that has taken `spare` operations more than it would
/// if nothing filled in.
pub fn free_cells(
    system: &System,
    open: &[bool],
    spare: usize,
    workers: &Workers,
) -> Result<Option<Vec<(usize, Combination)>>> {
    let (layout, patterns) = (system.layout, system.patterns);
    let mut eliminator = Eliminator {
        expressions: open.iter().map(|&open| (!open).then(Vec::new)).collect(),
        uses: vec![1.0; open.len()],
        sizes: vec![0.0; open.len()],
        sums: vec![[0.0; 2]; open.len()],
        touched: Vec::new(),
        free: open.iter().filter(|&&open| open).count(),
        work: 0,
    };
    let (mut terms, mut budget) = (Vec::new(), spare);
    for run in 0..patterns.runs() {
        if eliminator.free == 0 {
            break;
        }
        workers.poll()?;
        // The level takes up its first row, so the others count by their difference from it.
        terms.clear();
        let mut rows = system.weighted(run).filter(|pair| pair.1 != 0.0);
        if let Some((first, _)) = (!layout.levels.is_empty()).then(|| rows.next()).flatten() {
            patterns
                .for_each(first, |cell, value| terms.extend(open[cell].then_some((cell, -value))));
        }
        let of_first = terms.len();
        for (pattern, _) in rows {
            terms.truncate(of_first);
            patterns
                .for_each(pattern, |cell, value| terms.extend(open[cell].then_some((cell, value))));
            eliminator.impose(&terms);
            budget = budget.saturating_add(WORK_PER_TERM * terms.len());
            if eliminator.work > budget {
                return Ok(None);
            }
        }
    }
    let mut ties = vec![Vec::new(); open.len()];
    for cell in 0..open.len() {
        eliminator.resolve(cell);
        for &(free, by) in eliminator.expressions[cell].iter().flatten() {
            ties[free].push((cell, by));
        }
        if eliminator.work > budget {
            return Ok(None);
        }
    }
    let is_free = |pair: &(usize, _)| eliminator.expressions[pair.0].is_none();
    Ok(Some(ties.into_iter().enumerate().filter(is_free).collect()))
}

impl Eliminator {
    /// Takes in the equation that `terms` add up to zero.
    fn impose(&mut self, terms: &[(usize, f64)]) {
        for &(cell, value) in terms {
            self.uses[cell] += 1.0;
            self.sizes[cell] = self.sizes[cell].max(value.abs());
            self.resolve(cell);
        }
        let mut equation = self.substituted(terms);
        let weight = |&(cell, value): &(usize, f64)| value.abs() / self.sizes[cell];
        let least = PIVOT_SHARE * equation.iter().map(weight).fold(0.0, f64::max);
        let candidates = (0..equation.len()).filter(|&k| weight(&equation[k]) >= least);
        let uses = |&k: &usize| self.uses[equation[k].0];
        let Some(k) = candidates.min_by(|a, b| uses(a).total_cmp(&uses(b))) else { return };
        let (pivot, scale) = equation.swap_remove(k);
        for (cell, value) in &mut equation {
            *value /= -scale;
            self.uses[*cell] += self.uses[pivot];
        }
        self.expressions[pivot] = Some(equation);
        self.free -= 1;
    }

    /// The terms in free cells, given that their own expressions are.
    fn substituted(&mut self, terms: &[(usize, f64)]) -> Combination {
        for &(cell, value) in terms {
            let itself = [(cell, 1.0)];
            let expression = self.expressions[cell].as_deref().unwrap_or(&itself);
            self.work += expression.len();
            for &(free, by) in expression {
                self.touched.push(free);
                let [sum, size] = &mut self.sums[free];
                (*sum, *size) = (*sum + value * by, *size + (value * by).abs());
            }
        }
        let remaining = |free: usize| {
            let [sum, size] = std::mem::take(&mut self.sums[free]);
            (sum.abs() > CANCELLED * size).then_some((free, sum))
        };
        self.touched.drain(..).filter_map(remaining).collect()
    }

    fn is_stale(&self, cell: usize) -> bool {
        self.expressions[cell].iter().flatten().any(|term| self.expressions[term.0].is_some())
    }

    /// Rewrites a cell's expression in the cells that are free now.
    fn resolve(&mut self, cell: usize) {
        if !self.is_stale(cell) {
            return;
        }
        let mut waiting = vec![cell];
        while let Some(&cell) = waiting.last() {
            let before = waiting.len();
            let terms = self.expressions[cell].iter().flatten();
            waiting.extend(terms.map(|term| term.0).filter(|&inner| self.is_stale(inner)));
            if waiting.len() == before {
                let terms = self.expressions[cell].take().unwrap_or_default();
                self.expressions[cell] = Some(self.substituted(&terms));
                waiting.pop();
            }
        }
    }
}
