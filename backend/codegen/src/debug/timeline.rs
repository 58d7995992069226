//! Which assignment to a variable is the last one, at each place of the input.
//!
//! An instruction shows the variables as they are in the input just before what it came from. So they agree with its line
//! however the code has been ordered, and a value that has not been computed yet is simply not found.

use crate::ir::variables::{CopyId, Variables, When};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tdlc_ir::{Body, InstructionId, Opcode};
use tdlc_machine::{Listed, Listing};

/// A block's rank in reverse post-order, and an instruction.
pub type Position = (u32, u32);

/// From this offset on, the code stands for a place.
pub type Stretch = (u32, Places);

#[derive(Default)]
pub struct Places {
    /// There are several if equal code has been merged.
    pub positions: SmallVec<[Position; 1]>,
    pub copy: Option<CopyId>,
}

/// The shape of a function's input. It is empty if no variable ever moves.
#[derive(Default)]
pub struct Program {
    /// The source and the position of each instruction, in the order of the text.
    positions: Vec<(u32, Option<Position>)>,
    predecessors: Vec<SmallVec<[u32; 2]>>,
    /// The source of the first instruction that does anything.
    first: u32,
    merged: FxHashMap<u32, Vec<u32>>,
    copy_sources: FxHashMap<u32, (u32, CopyId)>,
}

impl Program {
    pub fn new(body: &Body, variables: &Variables) -> Program {
        if !variables.assignments.iter().any(|each| matches!(each.when, When::From(_))) {
            return Program::default();
        }
        let (order, mut ranks) = (body.reverse_post_order(), vec![None; body.block_count()]);
        let mut positions: Vec<_> =
            (0..body.instruction_count() as u32).map(|id| (body[InstructionId(id)].offset, None)).collect();
        // Records come after the phis and `alloca`s that a block starts with.
        let start = |block| {
            body.instructions(block).find(|&id| !matches!(body[id].opcode, Opcode::Phi(_) | Opcode::Alloca { .. }))
        };
        for (rank, &block) in (0..).zip(order) {
            ranks[block.index()] = Some(rank);
            let start = start(block).map_or(0, |id| id.0);
            body.instructions(block).for_each(|id| positions[id.0 as usize].1 = Some((rank, id.0.max(start))));
        }
        let predecessors =
            order.iter().map(|&block| body.predecessors(block).iter().filter_map(|from| ranks[from.index()]).collect());
        let mut merged: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        variables.merged.iter().for_each(|&[kept, other]| merged.entry(kept).or_default().push(other));
        Program {
            first: start(order[0]).map_or(0, |id| body[id].offset),
            positions,
            predecessors: predecessors.collect(),
            merged,
            copy_sources: variables.copy_sources.clone(),
        }
    }

    /// That of a record before an instruction.
    pub fn position(&self, id: InstructionId) -> Option<Position> {
        self.positions.get(id.0 as usize)?.1
    }

    fn positions_of(&self, source: u32) -> Places {
        /// Code that stands for more places shows no variable that moves.
        const MOST: usize = 256;
        let (mut sources, mut next): (SmallVec<[u32; 4]>, _) = (smallvec![source], 0);
        while let Some(&source) = sources.get(next).filter(|_| sources.len() <= MOST) {
            for &other in self.merged.get(&source).into_iter().flatten().take(MOST) {
                sources.extend((!sources.contains(&other)).then_some(other));
            }
            next += 1;
        }
        let position = |source: &u32| {
            let source = self.copy_sources.get(source).map_or(source, |copied| &copied.0);
            self.positions[self.positions.binary_search_by_key(source, |entry| entry.0).ok()?].1
        };
        let copy_of = |source: &u32| self.copy_sources.get(source).map(|copied| copied.1);
        Places {
            positions: sources.iter().filter(|_| sources.len() <= MOST).filter_map(position).collect(),
            copy: copy_of(&source).filter(|&copy| sources.iter().all(|other| copy_of(other) == Some(copy))),
        }
    }

    /// As in the line table, code without a line goes with its neighbours in its block.
    pub fn stretches(&self, listing: &Listing, has_line: impl Fn(u32) -> bool) -> Vec<Stretch> {
        let (mut all, mut is_settled, mut last) = (vec![(0, self.positions_of(self.first))], true, None);
        for step in listing.steps.iter().filter(|_| !self.positions.is_empty()) {
            match step.what {
                Listed::Label(_) if step.offset > 0 => {
                    all.pop_if(|open| open.0 == step.offset);
                    all.push((step.offset, Places::default()));
                    (is_settled, last) = (false, None);
                }
                Listed::Inst(_) | Listed::Assembly if last.replace(step.source) != Some(step.source) => {
                    let (positions, has_line) = (self.positions_of(step.source), has_line(step.source));
                    match all.last_mut() {
                        Some(open) if !is_settled && (has_line || open.1.positions.is_empty()) => open.1 = positions,
                        Some(open) if has_line && open.0 == step.offset => open.1 = positions,
                        _ => all.extend(has_line.then_some((step.offset, positions))),
                    }
                    is_settled |= has_line;
                }
                _ => {}
            }
        }
        all
    }
}

/// What was last assigned: an index into the caller's list, or one of these.
pub type Last = u32;
pub const NOTHING: Last = u32::MAX;
pub const IN_DOUBT: Last = u32::MAX - 1;

/// The assignments to one part of one variable.
pub struct Timeline {
    /// In order.
    events: Vec<(Position, Last)>,
    /// What holds as each block starts, from the first that assigns on.
    entries: Vec<Option<Last>>,
}

impl Timeline {
    /// It answers for the blocks up to the rank `last`.
    pub fn new(program: &Program, mut events: Vec<(Position, Last)>, mut last: u32) -> Timeline {
        events.sort_by_key(|event| event.0);
        let mut timeline = Timeline { events, entries: Vec::new() };
        let Some(first) = timeline.events.first().map(|event| event.0.0) else { return timeline };
        let (mut has_changed, mut has_cycle) = (true, false);
        while std::mem::take(&mut has_changed) {
            let mut rank = first;
            while rank <= last {
                let (from, index) = (&program.predecessors[rank as usize], (rank - first) as usize);
                let latest = from.iter().copied().max().unwrap_or(0);
                (last, has_cycle) = (last.max(latest), has_cycle || latest >= rank);
                let entry = meet(from.iter().filter_map(|&from| timeline.known_at((from, u32::MAX))));
                timeline.entries.resize(timeline.entries.len().max(index + 1), None);
                let entry =
                    meet(timeline.entries[index].into_iter().chain(entry).chain((rank == 0).then_some(NOTHING)));
                has_changed |= std::mem::replace(&mut timeline.entries[index], entry) != entry;
                rank += 1;
            }
            has_changed &= has_cycle;
        }
        timeline
    }

    fn known_at(&self, position: Position) -> Option<Last> {
        match self.events[..self.events.partition_point(|event| event.0 <= position)].last() {
            Some(event) if event.0.0 == position.0 => Some(event.1),
            _ => match self.events.first().and_then(|first| position.0.checked_sub(first.0.0)) {
                Some(index) => *self.entries.get(index as usize)?,
                None => Some(NOTHING),
            },
        }
    }

    pub fn at(&self, positions: &[Position]) -> Last {
        let unplaced = if self.events.is_empty() { NOTHING } else { IN_DOUBT };
        meet(positions.iter().map(|&position| self.known_at(position).unwrap_or(IN_DOUBT))).unwrap_or(unplaced)
    }
}

fn meet(all: impl Iterator<Item = Last>) -> Option<Last> {
    all.reduce(|one, other| if one == other { one } else { IN_DOUBT })
}
