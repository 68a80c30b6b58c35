//! The terms of a model, and how one tie changes their statistics.

use super::graph::{Dyad, Graph, Marks, Side};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    /// Ties within a group.
    Ties,
    /// Ends of ties, counted for the group of their node.
    Ends,
    /// The sum of `values` over the ends of ties.
    Covariate,
    /// The sum over ties of the distance between `values`, to this power.
    Difference(f64),
    /// Reciprocated pairs within a group.
    Mutual,
    /// Ends of reciprocated pairs, counted for the group of their node.
    MutualEnds,
    /// Sums over nodes of functions of the degree, which may count only ties `within` the group.
    Degrees { within: bool },
    /// Triangles within a group. A directed one is transitive or cyclic.
    Triangles { transitive: bool, cyclic: bool },
    /// Sums over ties of functions of the number of partners: nodes on these sides of the tail and
    /// of the head, and with ties both ways if `reciprocal`.
    Partners { legs: [Side; 2], reciprocal: bool },
}

#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub kind: Kind,
    /// The number of statistics.
    pub width: usize,
    /// Each node's group, negative for none. If empty, all nodes are in group 0.
    pub groups: &'a [i32],
    /// Whether each group has statistics of its own.
    pub split: bool,
    /// A value for each node. For functions of a count, their values at 0, then at 1, and so on.
    pub values: &'a [f64],
    pub functions: usize,
    /// Whether the tail and the head count, in terms that look at single nodes.
    pub ends: [bool; 2],
}

/// Statistics by position, and what is added to each. A position may come twice.
pub type Changes = Vec<(usize, f64)>;

/// What a term keeps between toggles.
#[derive(Clone, Default)]
pub struct Memory {
    /// The number of partners of each tie.
    pub partners: Vec<u32>,
    /// For the dyad last looked at: its own partners, and the ties that it gives a partner.
    pub own: u32,
    pub touched: Vec<u32>,
}

impl Term<'_> {
    /// Whether what lies between two nodes has the same effect whatever the rest of the graph.
    pub fn is_independent(&self) -> bool {
        !matches!(self.kind, Kind::Degrees { .. } | Kind::Triangles { .. } | Kind::Partners { .. })
    }

    /// Whether the term counts only ties that are returned.
    pub fn is_mutual(&self) -> bool {
        matches!(self.kind, Kind::Mutual | Kind::MutualEnds)
    }

    pub fn group(&self, node: u32) -> Option<usize> {
        self.groups.get(node as usize).map_or(Some(0), |&group| usize::try_from(group).ok())
    }

    fn shared_group(&self, [tail, head]: Dyad) -> Option<usize> {
        self.group(tail).filter(|&group| self.group(head) == Some(group))
    }

    /// The position of a group's first statistic.
    fn place(&self, first: usize, group: usize) -> usize {
        if self.split { first + group * self.functions } else { first }
    }

    fn counted_ends(&self, dyad: Dyad) -> impl Iterator<Item = (u32, Side)> {
        let ends = self.ends;
        [(dyad[0], Side::Out), (dyad[1], Side::In)]
            .into_iter()
            .filter(move |end| ends[end.1 as usize])
    }

    /// The functions' values at `count`.
    fn at(&self, count: usize) -> &[f64] {
        &self.values[count * self.functions..][..self.functions]
    }

    /// Notes what the functions gain when a count goes up by one from `count`.
    fn rise(&self, first: usize, count: usize, out: &mut Changes) {
        for (k, (after, before)) in self.at(count + 1).iter().zip(self.at(count)).enumerate() {
            out.push((first + k, after - before));
        }
    }

    /// Adds the statistics of a graph with no ties.
    pub fn add_empty(&self, nodes: usize, statistics: &mut [f64]) {
        if matches!(self.kind, Kind::Degrees { .. }) {
            for group in (0..nodes as u32).filter_map(|node| self.group(node)) {
                for (sum, value) in statistics[self.place(0, group)..].iter_mut().zip(self.at(0)) {
                    *sum += value;
                }
            }
        }
    }

    /// What an independent term counts for a tie or, if it is mutual, for a pair of them.
    #[inline]
    pub fn independent_change(&self, first: usize, dyad: Dyad, out: &mut Changes) {
        match self.kind {
            Kind::Ties | Kind::Mutual => {
                if let Some(group) = self.shared_group(dyad) {
                    out.push((self.place(first, group), 1.0));
                }
            }
            Kind::Ends | Kind::MutualEnds => {
                for group in self.counted_ends(dyad).filter_map(|(node, _)| self.group(node)) {
                    out.push((self.place(first, group), 1.0));
                }
            }
            Kind::Covariate => {
                let values = self.counted_ends(dyad).map(|(node, _)| self.values[node as usize]);
                out.push((first, values.sum()));
            }
            Kind::Difference(power) => {
                let gap = (self.values[dyad[0] as usize] - self.values[dyad[1] as usize]).abs();
                out.push((first, if power == 1.0 { gap } else { gap.powf(power) }));
            }
            _ => {}
        }
    }

    /// The statistics with the tie less those without it, whether or not it is `present`.
    #[inline]
    pub fn change(
        &self,
        first: usize,
        toggle: Toggle,
        marks: &mut Marks,
        memory: &mut Memory,
        out: &mut Changes,
    ) {
        let Toggle { graph, dyad, present } = toggle;
        match self.kind {
            Kind::Mutual | Kind::MutualEnds if graph.find([dyad[1], dyad[0]]).is_none() => {}
            Kind::Degrees { within: true } if self.shared_group(dyad).is_none() => {}
            Kind::Degrees { within } => {
                for (node, side) in self.counted_ends(dyad) {
                    let Some(group) = self.group(node) else { continue };
                    let links = graph.links(node, side);
                    let degree = if within {
                        links.iter().filter(|link| self.group(link.node) == Some(group)).count()
                    } else {
                        links.len()
                    };
                    self.rise(self.place(first, group), degree - usize::from(present), out);
                }
            }
            Kind::Triangles { transitive, cyclic } => {
                let Some(group) = self.shared_group(dyad) else { return };
                let shapes = [
                    (transitive, Side::Out, Side::In),
                    (transitive && graph.directed, Side::Out, Side::Out),
                    (transitive && graph.directed, Side::In, Side::In),
                    (cyclic && graph.directed, Side::In, Side::Out),
                ];
                let mut count = 0u32;
                for (_, tail, head) in shapes.into_iter().filter(|shape| shape.0) {
                    let lists = [graph.neighbours(dyad[0], tail), graph.neighbours(dyad[1], head)];
                    marks.common(lists[0], lists[1], |node, _| {
                        count += u32::from(self.group(node) == Some(group));
                    });
                }
                out.push((self.place(first, group), count.into()));
            }
            Kind::Partners { legs, reciprocal } => {
                find_partners(toggle, legs, reciprocal, marks, memory);
                for (k, &value) in self.at(memory.own as usize).iter().enumerate() {
                    out.push((first + k, value));
                }
                for &tie in &memory.touched {
                    let others = memory.partners[tie as usize] - u32::from(present);
                    self.rise(first, others as usize, out);
                }
            }
            _ => self.independent_change(first, dyad, out),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Toggle<'a> {
    pub graph: &'a Graph,
    pub dyad: Dyad,
    pub present: bool,
}

/// Sets `memory.own` and `memory.touched`.
fn find_partners(
    Toggle { graph, dyad: [tail, head], .. }: Toggle,
    legs: [Side; 2],
    reciprocal: bool,
    marks: &mut Marks,
    memory: &mut Memory,
) {
    let Memory { own, touched, .. } = memory;
    let answers = |dyad: Dyad| !reciprocal || graph.find(dyad).is_some();
    *own = 0;
    touched.clear();
    marks.common(graph.neighbours(tail, legs[0]), graph.neighbours(head, legs[1]), |node, ties| {
        *own += u32::from(answers([node, tail]) && answers([node, head]));
        if !graph.directed {
            touched.extend(ties);
        }
    });
    if !graph.directed || !answers([head, tail]) {
        return;
    }
    // The dyad is the leg from an `end` of another tie to that tie's `partner`.
    for (side, leg, other_leg) in [(Side::Out, legs[0], legs[1]), (Side::In, legs[1], legs[0])] {
        for (facing, end, partner) in [(Side::Out, tail, head), (Side::In, head, tail)] {
            if facing == leg || reciprocal {
                let others = graph.neighbours(partner, other_leg.opposite());
                marks.common(graph.neighbours(end, side), others, |other_end, [tie, _]| {
                    if answers([partner, other_end]) {
                        touched.push(tie);
                    }
                });
            }
        }
    }
}
