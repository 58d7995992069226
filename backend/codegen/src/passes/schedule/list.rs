//! The list scheduler: of the instructions whose turn may have come, it takes the one that can issue first, and among
//! those the one with the longest way to the end.

use crate::ir::lir::Memory;
use crate::model::members;
use smallvec::SmallVec;
use std::cmp::Reverse;
use tdl_tables::{ClassTiming, Clock, Pipeline};

/// A set of the nodes of a region, which is therefore no longer than this has bits.
pub type Set = u128;
pub const MOST: usize = Set::BITS as usize;
/// The cycles that the second try will wait for an instruction on a longer path.
const PATIENCE: i32 = 2;

/// What an instruction does to memory.
#[derive(Clone, Copy)]
pub struct Touch {
    pub stores: bool,
    pub memory: Memory,
    /// Something that stands for the base, the offset from that, and the size.
    pub place: Option<(u64, i64, u32)>,
}

impl Touch {
    fn conflicts_with(&self, other: &Touch) -> bool {
        if self.memory.volatile || other.memory.volatile {
            return true;
        }
        let is_apart = self.place.zip(other.place).is_some_and(|((base, own, size), (same, others, their_size))| {
            base == same && (own + i64::from(size) <= others || others + i64::from(their_size) <= own)
        });
        let is_constant = |touch: &Touch| touch.memory.invariant && !touch.stores;
        (self.stores || other.stores)
            && !is_apart
            && !is_constant(self)
            && !is_constant(other)
            && self.memory.alias.may_meet(other.memory.alias)
    }
}

/// One instruction, or a few that stay together.
#[derive(Default)]
pub struct Node {
    pub steps: SmallVec<[ClassTiming; 2]>,
    /// The nodes that it follows, and by how many cycles.
    follows: SmallVec<[(u8, u8); 4]>,
    before: Set,
    touch: Option<Touch>,
    /// The cycles from its issue to the end.
    height: u32,
    /// The values that it reads and those that it defines.
    pub reads: SmallVec<[u16; 3]>,
    pub defines: SmallVec<[u16; 1]>,
}

/// A value that takes a register of one of two files.
#[derive(Clone, Copy, Default)]
pub struct Value {
    pub is_float: bool,
    pub users: Set,
    pub is_live_in: bool,
    pub is_live_out: bool,
}

#[derive(Default)]
pub struct Region {
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    /// The last node stays last.
    pub has_end: bool,
    /// The branch that has issued just before it, if it starts a block.
    pub opening: Option<ClassTiming>,
}

/// What an order comes to.
#[derive(Clone, Copy)]
struct Outcome {
    cycles: u32,
    pressure: [i32; 2],
}

#[derive(Clone)]
struct Progress<'a> {
    clock: Clock<'a>,
    issued_at: [u32; MOST],
    placed: Set,
    live: [i32; 2],
    most_live: [i32; 2],
}

impl Region {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.values.clear();
        self.has_end = false;
    }

    /// Makes the last node wait for an earlier one.
    pub fn follow(&mut self, earlier: usize, cycles: u8) {
        let last = self.nodes.len() - 1;
        if earlier != last {
            self.nodes[last].follows.push((earlier as u8, cycles));
            self.nodes[last].before |= 1 << earlier;
        }
    }

    /// Keeps the last node after the accesses that it may meet.
    pub fn touch(&mut self, touch: Touch) {
        let last = self.nodes.len() - 1;
        for earlier in 0..last {
            if self.nodes[earlier].touch.is_some_and(|other| other.conflicts_with(&touch)) {
                self.follow(earlier, 0);
            }
        }
        let both = |old: Touch| Touch {
            stores: old.stores || touch.stores,
            place: None,
            memory: Memory { volatile: old.memory.volatile || touch.memory.volatile, ..Memory::default() },
        };
        self.nodes[last].touch = Some(self.nodes[last].touch.map_or(touch, both));
    }

    /// A faster order that needs no more registers than `limits`, or than the present one.
    pub fn improve(&mut self, pipeline: &Pipeline, limits: [i32; 2]) -> Option<SmallVec<[u8; MOST]>> {
        let count = self.nodes.len();
        for index in (0..count).rev() {
            let node = &self.nodes[index];
            let own = node.height.max(
                node.steps.last().map_or(0, |step| step.in_order.map_or(step.latency / 2, |_| step.latency).into()),
            );
            for (earlier, cycles) in node.follows.clone() {
                let earlier = &mut self.nodes[usize::from(earlier)];
                earlier.height = earlier.height.max(own + u32::from(cycles));
            }
            self.nodes[index].height = own;
        }
        if let Some(last) = self.nodes.last_mut().filter(|_| self.has_end) {
            last.before = (1 << (count - 1)) - 1;
        }
        let mut present = self.start(pipeline);
        (0..count).for_each(|index| self.place(&mut present, index));
        let present = present.outcome();
        let fewest = (self.nodes.iter().map(|node| node.steps.len()).sum::<usize>() as u32)
            .div_ceil(pipeline.issue_width.into());
        let allowed = [0, 1].map(|file| limits[file].max(present.pressure[file]));
        let mut best = (present.cycles, None);
        // Looking less far ahead keeps fewer values alive.
        for (window, patience) in [(MOST, 0), (MOST, PATIENCE), (24, 0), (12, 0), (6, 0)]
            .into_iter()
            .filter(|&(window, _)| window == MOST || window < count)
        {
            if best.0 <= fewest + u32::from(self.opening.is_some()) {
                break;
            }
            let (order, outcome) = self.list(pipeline, allowed, window, patience);
            let fits = outcome.pressure[0] <= allowed[0] && outcome.pressure[1] <= allowed[1];
            if fits && outcome.cycles < best.0 {
                best = (outcome.cycles, Some(order));
            }
            if self.values.is_empty() && patience > 0 {
                break;
            }
        }
        best.1
    }

    fn start<'a>(&self, pipeline: &'a Pipeline) -> Progress<'a> {
        let live = [false, true]
            .map(|float| self.values.iter().filter(|it| it.is_live_in && it.is_float == float).count() as i32);
        let mut clock = Clock::new(pipeline);
        self.opening.into_iter().for_each(|branch| _ = clock.issue(branch, 0));
        Progress { clock, issued_at: [0; MOST], placed: 0, live, most_live: live }
    }

    /// How the number of live values changes with a node.
    fn change(&self, progress: &Progress, index: usize) -> [i32; 2] {
        let (node, mut change) = (&self.nodes[index], [0; 2]);
        for value in node.reads.iter().map(|&value| self.values[usize::from(value)]) {
            change[usize::from(value.is_float)] -=
                i32::from(!value.is_live_out && value.users & !progress.placed == 1 << index);
        }
        for value in node.defines.iter().map(|&value| self.values[usize::from(value)]) {
            change[usize::from(value.is_float)] += i32::from(value.is_live_out || value.users != 0);
        }
        change
    }

    fn ready(&self, progress: &Progress, index: usize) -> u32 {
        let waits = self.nodes[index]
            .follows
            .iter()
            .map(|&(earlier, cycles)| progress.issued_at[usize::from(earlier)] + u32::from(cycles));
        waits.max().unwrap_or(0)
    }

    fn place(&self, progress: &mut Progress, index: usize) {
        let (ready, change) = (self.ready(progress, index), self.change(progress, index));
        progress.issued_at[index] =
            self.nodes[index].steps.iter().fold(ready, |ready, &step| progress.clock.issue(step, ready));
        progress.placed |= 1 << index;
        progress.live = [0, 1].map(|file| progress.live[file] + change[file]);
        progress.most_live = [0, 1].map(|file| progress.most_live[file].max(progress.live[file]));
    }

    fn list(
        &self,
        pipeline: &Pipeline,
        limits: [i32; 2],
        window: usize,
        patience: i32,
    ) -> (SmallVec<[u8; MOST]>, Outcome) {
        let (mut progress, mut order) = (self.start(pipeline), SmallVec::new());
        let all = Set::MAX >> (MOST - self.nodes.len());
        // The nodes that follow no unplaced one, and the cycle from which each may issue.
        let (mut free, mut ready): (Set, _) = (0, [0; MOST]);
        while progress.placed != all {
            let first = progress.placed.trailing_ones() as usize;
            let seen = (all & Set::MAX >> (MOST - (first + window).min(MOST))) & !progress.placed;
            for index in members(seen & !free).filter(|&index| self.nodes[index].before & !progress.placed == 0) {
                (free, ready[index]) = (free | 1 << index, self.ready(&progress, index));
            }
            let crowds = |index: usize| {
                let change = self.change(&progress, index);
                (0..2).any(|file| {
                    change[file] > 0 && progress.live[file] + change[file] > limits[file] - i32::from(index != first)
                })
            };
            let mut best = None;
            for index in members(seen & free) {
                let node = &self.nodes[index];
                let cycle =
                    node.steps.first().map_or(ready[index], |&step| progress.clock.earliest(step, ready[index])) as i32;
                let rank = (
                    if patience > 0 { patience * cycle - node.height as i32 } else { cycle },
                    Reverse(node.height),
                    index,
                );
                if best.is_none_or(|best| rank < best) && !crowds(index) {
                    best = Some(rank);
                }
            }
            // The first is always free, and is taken if all would crowd the registers.
            let next = best.map_or(first, |best| best.2);
            self.place(&mut progress, next);
            order.push(next as u8);
        }
        (order, progress.outcome())
    }
}

impl Progress<'_> {
    fn outcome(&self) -> Outcome {
        Outcome { cycles: self.clock.cycle + 1, pressure: self.most_live }
    }
}
