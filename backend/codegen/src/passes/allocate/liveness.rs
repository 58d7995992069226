//! The live range of each virtual register, by walking back from its uses to its one definition.

use super::bundle::{Bundle, NO_BUNDLE, Segment, Segments, Stage, append, extent};
use super::occupancy::words;
use super::state::Allocator;
use crate::ir::graph::Groups;
use crate::ir::lir::{Block, Flow};
use crate::ir::mir::Role;

/// The blocks that the value at hand is live out of, by their rank.
struct LiveOut {
    bits: Vec<u64>,
    lowest: usize,
    highest: usize,
    pending: Vec<Block>,
}

impl LiveOut {
    #[inline]
    fn insert(&mut self, rank: u32) -> bool {
        let (word, bit) = (rank as usize / 64, 1 << (rank % 64));
        (self.lowest, self.highest) = (self.lowest.min(word), self.highest.max(word));
        let before = self.bits[word];
        self.bits[word] |= bit;
        before & bit == 0
    }

    fn insert_all(&mut self, ranks: Segment) {
        for (word, mask) in words(ranks) {
            (self.lowest, self.highest) = (self.lowest.min(word), self.highest.max(word));
            self.bits[word] |= mask;
        }
    }

    fn contains(&self, rank: u32) -> bool {
        self.bits[rank as usize / 64] >> (rank % 64) & 1 != 0
    }

    /// Adds the blocks on the ways from `origin`, which defines the value, to a block that it is live into.
    fn spread(&mut self, Flow { graph, loops, .. }: &Flow, compact: &[Option<Segment>], into: Block, origin: Block) {
        self.pending.push(into);
        while let Some(mut block) = self.pending.pop() {
            // A value from outside a loop lives all through it, so deep nests need not be walked.
            let nest = std::iter::successors(loops.of(block), |&id| loops[id].parent);
            let foreign = nest.map_while(|id| Some((id, compact[id.index()].filter(|_| !loops.contains(id, origin))?)));
            if let Some((id, ranks)) = foreign.last() {
                self.insert_all(ranks);
                block = loops[id].header;
            }
            for &from in graph.predecessors(block) {
                if self.insert(graph.rank(from)) && from != origin {
                    self.pending.push(from);
                }
            }
        }
    }

    /// Visits the first and the last of each run of ranks within a word.
    fn drain(&mut self, mut visit: impl FnMut(usize, usize)) {
        for word in self.lowest..self.highest + 1 {
            let mut bits = std::mem::take(&mut self.bits[word]);
            while bits != 0 {
                let first = bits.trailing_zeros();
                let last = first + (bits >> first).trailing_ones() - 1;
                visit(word * 64 + first as usize, word * 64 + last as usize);
                bits &= u64::MAX << last << 1;
            }
        }
        (self.lowest, self.highest) = (usize::MAX, 0);
    }
}

/// For each loop, the ranks of its blocks, if no other block lies among them.
fn compact_loops(flow: &Flow) -> Vec<Option<Segment>> {
    let mut counts_and_ends = vec![(0, 0); flow.loops.loops.len()];
    for (rank, &block) in (1..).zip(&flow.graph.order) {
        if let Some(id) = flow.loops.of(block) {
            counts_and_ends[id.index()] = (counts_and_ends[id.index()].0 + 1, rank);
        }
    }
    let ranks = flow.loops.loops.iter().enumerate().map(|(index, each)| {
        let ((count, end), start) = (counts_and_ends[index], flow.graph.rank(each.header));
        if let Some(outer) = each.parent.map(|parent| &mut counts_and_ends[parent.index()]) {
            *outer = (outer.0 + count, outer.1.max(end));
        }
        (start + count == end).then_some(Segment { start, end })
    });
    ranks.collect()
}

impl Allocator<'_> {
    /// Makes a bundle of each virtual register that has a definition.
    pub(super) fn find_live_ranges(&mut self) {
        let (function, graph) = (self.function, &self.function.flow.graph);
        let compact = compact_loops(&function.flow);
        let operands =
            function.operands.iter().enumerate().map(|(index, operand)| (operand.value.index(), index as u32));
        let mentions = Groups::new(function.virtuals.len(), operands);
        let mut live_out = LiveOut {
            bits: vec![0; graph.order.len().div_ceil(64)],
            lowest: usize::MAX,
            highest: 0,
            pending: Vec::new(),
        };
        let mut in_blocks: Vec<Segment> = Vec::new();
        self.root_of = vec![NO_BUNDLE; function.virtuals.len()];
        // Pieces come on top.
        self.bundles.reserve(2 * function.virtuals.len());
        // Definitions dominate uses, so they come first, and bundles are made in the order of their starts.
        for (index, definition) in function.operands.iter().enumerate().filter(|(_, operand)| operand.role.defines()) {
            let sites = mentions.of(definition.value.index());
            debug_assert_eq!(sites[0], index as u32, "a use comes before its definition");
            let (origin, defined) = (function.block_of(definition), extent(definition));
            let start_in = |block: Block| if block == origin { defined.start } else { self.span(block).start };
            in_blocks.clear();
            let is_local = self.block_of(sites[sites.len() - 1]) == origin;
            for &site in if is_local { &[] } else { sites } {
                let block = self.block_of(site);
                let segment = Segment { start: start_in(block), end: extent(self.operand(site)).end };
                if let Some(last) = in_blocks.last_mut().filter(|last| last.start == segment.start) {
                    last.end = last.end.max(segment.end);
                    continue;
                }
                in_blocks.push(segment);
                if block != origin && !live_out.contains(graph.rank(block)) {
                    live_out.spread(&function.flow, &compact, block, origin);
                }
            }
            let mut segments = Segments::new();
            if is_local {
                let end = sites.iter().fold(defined.end, |end, &site| end.max(extent(self.operand(site)).end));
                segments.push(Segment { start: defined.start, end });
            }
            let mut in_blocks = in_blocks.iter().copied().peekable();
            live_out.drain(|first, last| {
                let whole = Segment { start: start_in(graph.order[first]), end: self.span(graph.order[last]).end };
                while let Some(earlier) = in_blocks.next_if(|segment| segment.start <= whole.start) {
                    append(&mut segments, earlier);
                }
                append(&mut segments, whole);
            });
            in_blocks.for_each(|segment| append(&mut segments, segment));

            let (id, data) = (self.bundles.len() as u32, function.virtuals[definition.value.index()]);
            let remat = data.remat.map(|remat| (remat, data.remat_cost as f32 / self.model.plain_cost() as f32));
            self.root_of[definition.value.index()] = id;
            self.bundles.push(Bundle {
                remat,
                ..Bundle::new(segments, smallvec::SmallVec::from_slice(sites), data.ty, Stage::Whole, id)
            });
            self.registers.push(None);
        }
    }

    /// Whether an operand is an input that a phi takes from its own bundle.
    #[inline]
    pub(super) fn is_internal(&self, site: u32) -> bool {
        let operand = self.operand(site);
        operand.role == Role::PhiInput && self.root_at(operand.partner) == self.root_at(site)
    }
}
