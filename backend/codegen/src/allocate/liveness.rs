//! The live range of each virtual register, by walking back from its uses to its one definition.

use super::{Allocator, Bundle, NO_BUNDLE, Segment, Segments, Stage, append, extent};
use crate::graph::Groups;
use crate::lir::Block;
use crate::mir::Role;
use tdl_tables::RegSet;

/// The blocks that the value at hand is live out of, by their rank.
struct LiveOut {
    bits: Vec<u64>,
    lowest: usize,
    highest: usize,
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

    fn drain(&mut self, mut visit: impl FnMut(usize)) {
        for word in self.lowest..self.highest + 1 {
            let mut bits = std::mem::take(&mut self.bits[word]);
            while bits != 0 {
                visit(word * 64 + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
        (self.lowest, self.highest) = (usize::MAX, 0);
    }
}

impl Allocator<'_> {
    /// Makes a bundle of each virtual register that has a definition.
    pub(super) fn find_live_ranges(&mut self) {
        let (function, graph) = (self.function, &self.function.flow.graph);
        let operands =
            function.operands.iter().enumerate().map(|(index, operand)| (operand.value.index(), index as u32));
        let mentions = Groups::new(function.virtuals.len(), operands);
        let mut live_out = LiveOut { bits: vec![0; graph.order.len().div_ceil(64)], lowest: usize::MAX, highest: 0 };
        let (mut pending, mut in_blocks): (Vec<Block>, Vec<Segment>) = Default::default();
        self.root_of = vec![NO_BUNDLE; function.virtuals.len()];
        self.bundles.reserve(function.virtuals.len());
        // Definitions dominate uses, so they come first, and bundles are made in the order of their starts.
        for (index, definition) in function.operands.iter().enumerate().filter(|(_, operand)| operand.role.defines()) {
            let sites = mentions.of(definition.value.index());
            debug_assert_eq!(sites[0], index as u32, "a use comes before its definition");
            let (home, defined) = (function.block_of(definition), extent(definition));
            let start_in = |block: Block| if block == home { defined.start } else { self.span(block).start };
            in_blocks.clear();
            for &site in sites {
                let block = self.block_of(site);
                in_blocks.push(Segment { start: start_in(block), end: extent(self.operand(site)).end });
                pending.extend((block != home).then_some(block));
                while let Some(block) = pending.pop() {
                    let fresh = graph.predecessors(block).iter().filter(|&&from| live_out.insert(graph.rank(from)));
                    pending.extend(fresh.filter(|&&from| from != home));
                }
            }
            let mut segments = Segments::new();
            let mut in_blocks = in_blocks.iter().copied().peekable();
            live_out.drain(|rank| {
                let whole = Segment { start: start_in(graph.order[rank]), end: self.span(graph.order[rank]).end };
                while let Some(earlier) = in_blocks.next_if(|segment| segment.start <= whole.start) {
                    append(&mut segments, earlier);
                }
                append(&mut segments, whole);
            });
            in_blocks.for_each(|segment| append(&mut segments, segment));

            let (id, data) = (self.bundles.len() as u32, function.virtuals[definition.value.index()]);
            let recipe = data.recipe.map(|recipe| (recipe, data.recipe_cost as f32 / self.model.plain_cost() as f32));
            self.root_of[definition.value.index()] = id;
            self.bundles.push(Bundle { recipe, ..Bundle::new(segments, sites.into(), data.ty, Stage::Whole, id) });
        }
    }

    /// Whether an operand is an input that a phi takes from its own bundle.
    #[inline]
    pub(super) fn is_internal(&self, site: u32) -> bool {
        let operand = self.operand(site);
        operand.role == Role::PhiInput && self.root_at(operand.partner) == self.root_at(site)
    }
}

impl Bundle {
    pub(super) fn new(
        segments: Segments,
        sites: smallvec::SmallVec<[u32; 4]>,
        ty: tdl_tables::Type,
        stage: Stage,
        root: u32,
    ) -> Bundle {
        let (allowed, pieces) = (RegSet::EMPTY, Vec::new());
        Bundle {
            segments,
            sites,
            ty,
            allowed,
            register: None,
            stage,
            root,
            benefit: 0.0,
            density: 0.0,
            recipe: None,
            home: None,
            pieces,
        }
    }
}
