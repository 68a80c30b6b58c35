//! The roles of a design's slots in a wide fit.
//!
//! The *levels* are the cells of the largest factor. Their block of the information is diagonal, so
//! they are eliminated exactly. What remains is numbered by *places*: the other cells, and then the
//! dense columns.

use std::ops::Range;

use crate::design::{Design, GroupShape};

pub struct Layout {
    /// The slots that are eliminated, and their group.
    pub levels: Range<usize>,
    pub level_group: Option<usize>,
    /// The other groups that hold a column.
    pub other_groups: Vec<(usize, GroupShape)>,
    /// The places before the dense ones.
    pub cells: usize,
    pub dense: usize,
    /// The slot of each working column, and then the baselines of factors. Fitting those too keeps
    /// the equations well conditioned.
    pub unknowns: Vec<usize>,
    /// Where each slot is among the unknowns. The others stay at zero.
    pub unknown_of: Vec<Option<u32>>,
    /// The places of each other group whose indicators add up to one, as those of the levels do.
    pub partitions: Vec<Range<usize>>,
}

impl Layout {
    /// Each column of the design must have one slot to itself.
    pub fn new(design: &Design, with_baselines: bool) -> Self {
        let mut unknowns: Vec<_> = design.slot_columns().iter().map(|slots| slots[0].0).collect();
        let mut used = vec![false; design.slots()];
        unknowns.iter().for_each(|&slot| used[slot] = true);
        let mut groups: Vec<_> = design.group_shapes().into_iter().enumerate().collect();
        groups.retain(|(_, group)| used[group.slots.clone()].contains(&true));

        let is_partition = |group: &GroupShape| {
            let has_baseline = with_baselines && group.factors == 1;
            let required = &used[group.slots.clone()][usize::from(has_baseline)..];
            !group.has_multiplier && !required.contains(&false)
        };
        let mut partitions: Vec<_> = (groups.iter().filter(|(_, group)| is_partition(group)))
            .map(|(g, group)| (*g, group.slots.clone()))
            .collect();
        partitions.sort_by_key(|(_, slots)| std::cmp::Reverse(slots.len()));
        unknowns
            .extend(partitions.iter().map(|(_, slots)| slots.start).filter(|&slot| !used[slot]));
        let mut unknown_of = vec![None; design.slots()];
        (0..).zip(&unknowns).for_each(|(k, &slot)| unknown_of[slot] = Some(k));

        let (level_group, levels) = partitions.first().cloned().unzip();
        let levels = levels.unwrap_or_default();
        groups.retain(|(g, _)| Some(*g) != level_group);
        let mut layout = Self {
            cells: design.cell_slots() - levels.len(),
            dense: design.dense_columns(),
            levels,
            level_group,
            other_groups: groups,
            unknowns,
            unknown_of,
            partitions: Vec::new(),
        };
        let in_places =
            |slots: &Range<usize>| layout.place(slots.start)..layout.place(slots.end - 1) + 1;
        layout.partitions = partitions.iter().skip(1).map(|(_, slots)| in_places(slots)).collect();
        layout
    }

    pub fn places(&self) -> usize {
        self.cells + self.dense
    }

    pub fn slots(&self) -> usize {
        self.unknown_of.len()
    }

    /// Of a slot that is not a level.
    #[inline(always)]
    pub fn place(&self, slot: usize) -> usize {
        if slot < self.levels.start { slot } else { slot - self.levels.len() }
    }

    #[inline(always)]
    pub fn slot(&self, place: usize) -> usize {
        if place < self.levels.start { place } else { place + self.levels.len() }
    }

    pub fn is_unknown(&self, place: usize) -> bool {
        self.unknown_of[self.slot(place)].is_some()
    }

    /// From a vector over slots, its places.
    pub fn in_places<T: Copy>(&self, slots: &[T]) -> Vec<T> {
        [&slots[..self.levels.start], &slots[self.levels.end..]].concat()
    }

    pub fn in_slots<T: Copy>(&self, places: &[T], levels: &[T]) -> Vec<T> {
        let (before, after) = places.split_at(self.levels.start);
        [before, levels, after].concat()
    }
}
