//! A sparse simple graph whose ties can be added, removed and picked at random.

/// Tail and head.
pub type Dyad = [u32; 2];

/// The ties that leave a node, or those that reach it. Undirected graphs make no difference.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Side {
    Out,
    In,
}

impl Side {
    pub fn opposite(self) -> Self {
        if self == Self::Out { Self::In } else { Self::Out }
    }
}

/// A neighbour, and the position of the tie with it.
#[derive(Clone, Copy)]
pub struct Link {
    pub node: u32,
    pub tie: u32,
}

/// The neighbours on one side of a node.
#[derive(Clone, Default)]
pub struct Neighbours {
    pub links: Vec<Link>,
    /// A bit for each neighbour, which others may share. It spares most searches that would fail.
    filter: u64,
}

fn bit(node: u32) -> u64 {
    1 << (node % u64::BITS)
}

#[derive(Clone)]
pub struct Graph {
    pub nodes: usize,
    pub directed: bool,
    pub ties: Vec<Dyad>,
    lists: Vec<Neighbours>,
}

impl Graph {
    pub fn empty(nodes: usize, directed: bool) -> Self {
        let lists = vec![Neighbours::default(); nodes << usize::from(directed)];
        Self { nodes, directed, ties: Vec::new(), lists }
    }

    pub fn dyads(&self) -> f64 {
        self.nodes as f64 * (self.nodes - 1) as f64 / if self.directed { 1.0 } else { 2.0 }
    }

    fn slot(&self, node: u32, side: Side) -> usize {
        if self.directed { 2 * node as usize + side as usize } else { node as usize }
    }

    pub fn neighbours(&self, node: u32, side: Side) -> &Neighbours {
        &self.lists[self.slot(node, side)]
    }

    pub fn links(&self, node: u32, side: Side) -> &[Link] {
        &self.neighbours(node, side).links
    }

    /// The position of the tie, if there is one.
    pub fn find(&self, [tail, head]: Dyad) -> Option<u32> {
        let list = self.neighbours(tail, Side::Out);
        if list.filter & bit(head) == 0 {
            return None;
        }
        list.links.iter().find(|link| link.node == head).map(|link| link.tie)
    }

    /// The two lists that hold a tie, each with the neighbour that it is listed under.
    fn ends(&self, [tail, head]: Dyad) -> [(usize, u32); 2] {
        [(self.slot(tail, Side::Out), head), (self.slot(head, Side::In), tail)]
    }

    pub fn add(&mut self, dyad: Dyad) {
        for (slot, node) in self.ends(dyad) {
            self.lists[slot].links.push(Link { node, tie: self.ties.len() as u32 });
            self.lists[slot].filter |= bit(node);
        }
        self.ties.push(dyad);
    }

    /// The last tie takes the position of the one removed.
    pub fn remove(&mut self, tie: u32) {
        let dyad = self.ties.swap_remove(tie as usize);
        for (slot, _) in self.ends(dyad) {
            let Neighbours { links, filter } = &mut self.lists[slot];
            let mut found = 0;
            *filter = 0;
            for (at, link) in links.iter().enumerate() {
                found = if link.tie == tie { at } else { found };
                *filter |= if link.tie == tie { 0 } else { bit(link.node) };
            }
            links.swap_remove(found);
        }
        if let Some(&moved) = self.ties.get(tie as usize) {
            for (slot, node) in self.ends(moved) {
                for link in &mut self.lists[slot].links {
                    link.tie = if link.node == node { tie } else { link.tie };
                }
            }
        }
    }
}

/// Intersects lists of neighbours in time proportional to their lengths.
#[derive(Clone)]
pub struct Marks {
    /// For each node, the round in which it was last marked, and the tie that led to it.
    marks: Vec<(u32, u32)>,
    round: u32,
}

impl Marks {
    pub fn new(nodes: usize) -> Self {
        Self { marks: vec![(0, 0); nodes], round: 0 }
    }

    /// Calls `visit` with each node in both lists, and its ties in the first and the second.
    #[inline]
    pub fn common(
        &mut self,
        first: &Neighbours,
        second: &Neighbours,
        mut visit: impl FnMut(u32, [u32; 2]),
    ) {
        if first.filter & second.filter == 0 {
            return;
        }
        if self.round == u32::MAX {
            *self = Self::new(self.marks.len());
        }
        self.round += 1;
        for link in &first.links {
            self.marks[link.node as usize] = (self.round, link.tie);
        }
        for link in &second.links {
            let (round, tie) = self.marks[link.node as usize];
            if round == self.round {
                visit(link.node, [tie, link.tie]);
            }
        }
    }
}
