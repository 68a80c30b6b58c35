//! A graph with its statistics, which are kept up to date as ties come and go.

use super::graph::{Dyad, Graph, Marks};
use super::terms::{Changes, Kind, Memory, Term, Toggle};
use crate::{Result, Vector, Workers};

/// Toggles between two looks at the monitor.
pub const POLL_EVERY: usize = 1 << 10;

#[derive(Clone)]
pub struct Network<'a> {
    pub(super) graph: Graph,
    /// Each with the position of its first statistic.
    pub(super) terms: Vec<(usize, Term<'a>)>,
    pub statistics: Vector,
    memories: Vec<Memory>,
    marks: Marks,
    changes: Changes,
}

impl<'a> Network<'a> {
    /// `ties` must be distinct, and no loops.
    pub fn new(
        nodes: usize,
        directed: bool,
        ties: &[Dyad],
        terms: &[Term<'a>],
        workers: &Workers,
    ) -> Result<Self> {
        let mut statistics = Vec::new();
        let place = |term: &Term<'a>| {
            let first = statistics.len();
            statistics.resize(first + term.width, 0.0);
            term.add_empty(nodes, &mut statistics[first..]);
            (first, *term)
        };
        let mut network = Self {
            graph: Graph::empty(nodes, directed),
            terms: terms.iter().map(place).collect(),
            statistics: Vector::from_vec(statistics),
            memories: vec![Memory::default(); terms.len()],
            marks: Marks::new(nodes),
            changes: Changes::new(),
        };
        for some in ties.chunks(POLL_EVERY) {
            workers.poll()?;
            for &dyad in some {
                network.examine(dyad, false);
                network.toggle(dyad, None);
            }
        }
        Ok(network)
    }

    pub fn ties(&self) -> &[Dyad] {
        &self.graph.ties
    }

    /// The statistics with a tie at `dyad`, less those without.
    #[inline]
    pub(super) fn examine(&mut self, dyad: Dyad, present: bool) -> &Changes {
        self.changes.clear();
        let toggle = Toggle { graph: &self.graph, dyad, present };
        for ((first, term), memory) in self.terms.iter().zip(&mut self.memories) {
            term.change(*first, toggle, &mut self.marks, memory, &mut self.changes);
        }
        &self.changes
    }

    /// Removes `tie`, or with none adds one at `dyad`, which must be the dyad last examined.
    pub(super) fn toggle(&mut self, dyad: Dyad, tie: Option<u32>) {
        let sign: i32 = if tie.is_some() { -1 } else { 1 };
        let statistics = self.statistics.as_mut_slice();
        for &(position, change) in &self.changes {
            statistics[position] += f64::from(sign) * change;
        }
        for ((_, term), memory) in self.terms.iter().zip(&mut self.memories) {
            if matches!(term.kind, Kind::Partners { .. }) {
                for &other in &memory.touched {
                    let count = &mut memory.partners[other as usize];
                    *count = count.wrapping_add_signed(sign);
                }
                match tie {
                    Some(tie) => _ = memory.partners.swap_remove(tie as usize),
                    None => memory.partners.push(memory.own),
                }
            }
        }
        match tie {
            Some(tie) => self.graph.remove(tie),
            None => self.graph.add(dyad),
        }
    }
}

pub fn predictor(changes: &[(usize, f64)], theta: &[f64]) -> f64 {
    changes.iter().map(|&(position, change)| theta[position] * change).sum()
}
