//! A Metropolis-Hastings chain over graphs, one tie at a time.
//!
//! Tie/no-tie proposals alone would take about as many steps as there are dyads to offer one
//! particular tie. So terms that favour few dyads bring proposals of their own, each reversible.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use super::graph::{Dyad, Side};
use super::model::{Network, predictor};
use super::terms::{Kind, Term};

#[derive(Clone, Copy)]
enum Move {
    /// A tie at random or, as often, a dyad at random: from all, or from within a group.
    TieOrDyad,
    /// Two neighbours of one node.
    Triad,
    /// The reverse of a tie.
    Reply,
}

struct Proposal {
    dyad: Dyad,
    tie: Option<u32>,
    /// The chance of proposing the dyad when it has a tie, over that when it has none.
    odds: f64,
}

/// The nodes, sorted into the groups of a term.
struct Partition {
    groups: Vec<u32>,
    members: Vec<Vec<u32>>,
    /// For each group, the chance that a pair drawn from this partition is a given one within it.
    chances: Vec<f64>,
}

impl Partition {
    fn new(term: &Term, nodes: usize) -> Self {
        let groups: Vec<u32> =
            (0..nodes as u32).map(|node| term.group(node).map_or(0, |g| g as u32 + 1)).collect();
        let mut members =
            vec![Vec::new(); groups.iter().max().map_or(0, |&last| last as usize + 1)];
        for (node, &group) in groups.iter().enumerate() {
            members[group as usize].push(node as u32);
        }
        let chances = members.iter().map(|group| 1.0 / (nodes * group.len()) as f64).collect();
        Self { groups, members, chances }
    }
}

/// Aligned so that two chains never share a cache line.
#[repr(align(128))]
pub struct Chain<'a> {
    pub network: Network<'a>,
    random: Xoshiro256PlusPlus,
    moves: Vec<Move>,
    partitions: Vec<Partition>,
}

impl<'a> Chain<'a> {
    pub fn new(network: Network<'a>, seed: u64) -> Self {
        let terms = || network.terms.iter().map(|(_, term)| term);
        let mut moves = vec![Move::TieOrDyad];
        if terms().any(|term| matches!(term.kind, Kind::Triangles { .. } | Kind::Partners { .. })) {
            moves.push(Move::Triad);
        }
        if terms().any(|term| term.is_mutual()) {
            moves.push(Move::Reply);
        }
        let partitions = terms()
            .filter(|term| term.kind == Kind::Ties && !term.groups.is_empty())
            .map(|term| Partition::new(term, network.graph.nodes))
            .collect();
        Self { network, random: Xoshiro256PlusPlus::seed_from_u64(seed), moves, partitions }
    }

    /// Makes about so many `proposals`, or stops with `false` once there are over `most_ties`.
    pub fn advance(&mut self, theta: &[f64], proposals: usize, most_ties: usize) -> bool {
        (0..proposals.div_ceil(self.moves.len())).all(|_| {
            for at in 0..self.moves.len() {
                self.step(self.moves[at], theta);
            }
            self.network.ties().len() <= most_ties
        })
    }

    #[inline]
    fn step(&mut self, kind: Move, theta: &[f64]) {
        let proposal = match kind {
            Move::TieOrDyad => self.tie_or_dyad(),
            Move::Triad => self.triad(),
            Move::Reply => self.reply(),
        };
        let Some(Proposal { dyad, tie, odds }) = proposal else { return };
        let ratio = odds * predictor(self.network.examine(dyad, tie.is_some()), theta).exp();
        let uniform = self.random.random::<f64>();
        if if tie.is_some() { uniform * ratio < 1.0 } else { uniform < ratio } {
            self.network.toggle(dyad, tie);
        }
    }

    /// The bias of this shortcut is below `count / 2^64`.
    fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.random.next_u64()) * count as u128) >> 64) as usize
    }

    fn tie_or_dyad(&mut self) -> Option<Proposal> {
        let (nodes, ties) = (self.network.graph.nodes, self.network.ties().len());
        let (dyad, tie) = if self.below(2) == 0 {
            let tie = self.below(ties);
            (*self.network.ties().get(tie)?, Some(tie as u32))
        } else {
            let (tail, source) = (self.below(nodes), self.below(self.partitions.len() + 1));
            let head = if source < self.partitions.len() {
                let group = self.partitions[source].groups[tail] as usize;
                let member = self.below(self.partitions[source].members[group].len());
                self.partitions[source].members[group][member]
            } else {
                self.below(nodes) as u32
            };
            let dyad = [tail as u32, head];
            (dyad, self.network.graph.find(dyad))
        };
        let with_tie = ties + usize::from(tie.is_none());
        let odds = 1.0 + 1.0 / (with_tie as f64 * self.chance_of(dyad));
        (dyad[0] != dyad[1]).then_some(Proposal { dyad, tie, odds })
    }

    /// The chance that a dyad drawn at random is this one.
    fn chance_of(&self, dyad: Dyad) -> f64 {
        let graph = &self.network.graph;
        let mut sum = (graph.nodes as f64).powi(2).recip();
        for partition in &self.partitions {
            let [tail, head] = dyad.map(|node| partition.groups[node as usize]);
            sum += f64::from(tail == head) * partition.chances[tail as usize];
        }
        sum * if graph.directed { 1.0 } else { 2.0 } / (self.partitions.len() + 1) as f64
    }

    /// The toggle leaves the middle node's ties alone, so the proposal is symmetric.
    fn triad(&mut self) -> Option<Proposal> {
        let middle = self.below(self.network.graph.nodes) as u32;
        let graph = &self.network.graph;
        let outgoing = graph.links(middle, Side::Out).len();
        let degree =
            outgoing + if graph.directed { graph.links(middle, Side::In).len() } else { 0 };
        if degree < 2 {
            return None;
        }
        let (first, other) = (self.below(degree), self.below(degree - 1));
        let graph = &self.network.graph;
        let dyad =
            [first, other + usize::from(other >= first)].map(|at| match at.checked_sub(outgoing) {
                None => graph.links(middle, Side::Out)[at].node,
                Some(at) => graph.links(middle, Side::In)[at].node,
            });
        (dyad[0] != dyad[1]).then(|| Proposal { dyad, tie: graph.find(dyad), odds: 1.0 })
    }

    fn reply(&mut self) -> Option<Proposal> {
        let ties = self.network.ties().len();
        let chosen = self.below(ties);
        let &[tail, head] = self.network.ties().get(chosen)?;
        let tie = self.network.graph.find([head, tail]);
        let with_tie = (ties + usize::from(tie.is_none())) as f64;
        Some(Proposal { dyad: [head, tail], tie, odds: (with_tie - 1.0) / with_tie })
    }
}
