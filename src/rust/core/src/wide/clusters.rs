//! Clusters of cells that many levels join.
//!
//! Where factors are poorly connected, as firms are by the workers who move, conjugate gradients
//! pass news on one link at a time. Solving exactly for one effect in each cluster carries it
//! across the whole network in a single step.

use super::patterns::Cells;
use super::system::System;

/// The cells of a factor this small stay apart.
const SMALL_FACTOR: usize = 60;

#[derive(Clone, Default)]
pub struct Clusters {
    /// Increases from one factor to the next. Empty where there are no clusters.
    pub of_cell: Vec<Option<u32>>,
    pub count: usize,
}

/// Two nodes, the lesser first, and the information that joins them.
type Link = ([u32; 2], f64);

impl Clusters {
    /// Each cell on its own.
    pub fn singletons(cells: usize) -> Self {
        Self { of_cell: (0..cells as u32).map(Some).collect(), count: cells }
    }

    pub fn of(&self, cell: usize) -> Option<usize> {
        self.of_cell.get(cell).copied().flatten().map(|cluster| cluster as usize)
    }

    /// Of the cells that may move.
    pub fn new(system: &System, moves: impl Fn(usize) -> bool) -> Self {
        let layout = system.layout;
        let mut is_small = vec![false; layout.cells];
        for (_, group) in
            layout.other_groups.iter().filter(|(_, group)| group.slots.len() <= SMALL_FACTOR)
        {
            group.slots.clone().for_each(|slot| is_small[layout.place(slot)] = true);
        }
        let mut links = links(system, |cell| moves(cell) && !is_small[cell]);
        // Solving for the clusters should cost no more than a product does.
        let most = (system.work().isqrt() / 2).clamp(300, 1200);
        let mut leaders: Vec<u32> = (0..layout.cells as u32).collect();
        let mut strengths = total_strengths(&mut links, layout.cells);
        while strengths.iter().filter(|&&strength| strength > 0.0).count() > most {
            let joined = join_neighbours(&mut links, &strengths);
            leaders.iter_mut().for_each(|leader| *leader = joined[*leader as usize]);
            for (ends, _) in &mut links {
                *ends = ends.map(|end| joined[end as usize]);
                ends.sort_unstable();
            }
            strengths = total_strengths(&mut links, layout.cells);
        }
        let (mut numbers, mut count) = (vec![None; layout.cells], 0);
        let number = |(cell, &leader): (usize, &u32)| {
            let counts = moves(cell) && (is_small[cell] || strengths[leader as usize] > 0.0);
            counts.then(|| {
                *numbers[leader as usize].get_or_insert_with(|| {
                    count += 1;
                    count - 1
                })
            })
        };
        let of_cell = leaders.iter().enumerate().map(number).collect();
        Self { of_cell, count: count as usize }
    }
}

/// Joins the cells of one factor that follow each other in a level.
fn links(system: &System, takes_part: impl Fn(usize) -> bool) -> Vec<Link> {
    let Cells::Indicators { width, places } = &system.patterns.cells else { return Vec::new() };
    let mut links = Vec::new();
    for run in 0..system.level_inverses.len() {
        let rows = || system.weighted(run).filter(|pair| pair.1 > 0.0);
        for ((from, before), (to, after)) in rows().zip(rows().skip(1)) {
            for k in 0..*width {
                let (a, b) = (places[from * width + k], places[to * width + k]);
                if a != b && takes_part(a as usize) && takes_part(b as usize) {
                    links.push(([a.min(b), a.max(b)], before * after / (before + after)));
                }
            }
        }
    }
    links
}

/// Merges parallel links, drops those within a node, and adds up each node's.
fn total_strengths(links: &mut Vec<Link>, nodes: usize) -> Vec<f64> {
    links.retain(|([a, b], _)| a != b);
    links.sort_by_key(|link| link.0);
    links.dedup_by(|later, earlier| {
        let parallel = later.0 == earlier.0;
        earlier.1 += if parallel { later.1 } else { 0.0 };
        parallel
    });
    let mut totals = vec![0.0; nodes];
    for &(ends, strength) in links.iter() {
        ends.into_iter().for_each(|end| totals[end as usize] += strength);
    }
    totals
}

/// The node that each one is merged into. Pairs form along the links that matter most to their
/// ends, and a node that is left over joins its closest pair.
fn join_neighbours(links: &mut [Link], strengths: &[f64]) -> Vec<u32> {
    let closeness = |&([a, b], strength): &Link| {
        strength / strengths[a as usize] + strength / strengths[b as usize]
    };
    links.sort_by_cached_key(|link| std::cmp::Reverse(closeness(link).to_bits()));
    let mut joined: Vec<Option<u32>> = vec![None; strengths.len()];
    for &([a, b], _) in links.iter() {
        if joined[a as usize].is_none() && joined[b as usize].is_none() {
            (joined[a as usize], joined[b as usize]) = (Some(a), Some(a));
        }
    }
    for &([a, b], _) in links.iter() {
        let pair = joined[a as usize].or(joined[b as usize]);
        for end in [a, b] {
            joined[end as usize] = joined[end as usize].or(pair);
        }
    }
    (0..).zip(joined).map(|(node, leader)| leader.unwrap_or(node)).collect()
}
