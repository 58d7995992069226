//! Decides where a split bundle stays in a register.
//!
//! A use needs no reload if the value is kept in one register on every path to it from the sites before it. Those
//! paths are the use's *link*. Links are taken most frequent first, each merging the sites that it connects into one
//! piece, for as long as some register is free throughout the piece. Where a path comes from much rarer code, the
//! link ends at a *stop* there: a place to reload, with a link of its own that is tried later.
//!
//! ```text
//!         v = ...            v = ...; store v
//!         call f             call f
//!                            load v               <- a stop, whose link fails at the call
//!   loop: use v        loop: use v                <- linked to the stop and to itself
//! ```

use super::bundle::{Bundle, BundleId, Segment, Segments, Stage, append, extent};
use super::hints::Hints;
use super::links::{Links, Marks, Node};
use super::state::Allocator;
use crate::ir::lir::Block;
use crate::ir::mir::{NO_PARTNER, Role};
use smallvec::SmallVec;
use tdl_tables::RegSet;

/// Code is much rarer than other code if an instruction there costs less than this share.
const RARE: f32 = 0.4;
/// The same where two instructions issue at once, and a copy often takes a slot that would be idle.
const RARE_IF_WIDE: f32 = 0.6;
/// The copies that a piece is expected to add where it only receives a value, and where it only passes one on.
const RECEIVING: f32 = 0.25;
const PASSING: f32 = 0.75;
/// A link that crosses more blocks than this is given up.
const MAX_LINK_BLOCKS: usize = 100;

struct Linker<'a, 'b> {
    allocator: &'b Allocator<'a>,
    links: &'b mut Links,
    root: BundleId,
    /// Whether other bundles count as out of the way.
    evicting: bool,
}

impl Allocator<'_> {
    /// New pieces for the stretches of frequent code that use a bundle, whatever else is there.
    pub(super) fn regions(&mut self, root: BundleId) -> Vec<BundleId> {
        let bundle = self.bundle(root);
        let starts =
            bundle.segments.iter().take(64).map(|segment| self.function.insts[segment.start as usize / 2].block);
        let blocks = starts.chain(bundle.sites.iter().map(|&site| self.block_of(site)));
        let rarest = blocks.map(|block| self.copy_cost(block)).fold(f32::INFINITY, f32::min);
        let usable = self.class(root).spillable - self.withheld;
        let pieces = self.link(root, usable, true, rarest / rare(self.model));
        let worthwhile = pieces.into_iter().filter(|piece| piece.benefit > 0.0 && !piece.allowed.is_empty());
        worthwhile.map(|piece| self.add_piece(Bundle { stage: Stage::Region, ..piece })).collect()
    }

    /// Joins the pieces of each split bundle in the space that is left, for the bundles that lose most first.
    pub(super) fn join_all_pieces(&mut self) {
        let mut split: Vec<BundleId> =
            (0..self.bundles.len() as u32).filter(|&id| self.bundle(id).stage == Stage::Split).collect();
        split.retain(|&id| self.bundle(id).sites.len() > 1);
        split.sort_by(|&left, &right| self.bundle(right).density.total_cmp(&self.bundle(left).density));
        let mut hints = Hints::default();
        for root in split {
            self.join_pieces(root, &mut hints);
        }
    }

    fn link(&mut self, root: BundleId, usable: RegSet, evicting: bool, threshold: f32) -> Vec<Bundle> {
        let mut links = std::mem::take(&mut self.links);
        links.blocks.resize(self.function.blocks.len(), Marks::default());
        let pieces = Linker::new(self, &mut links, root, usable, evicting).link_all(threshold);
        links.marked.drain(..).for_each(|block| links.blocks[block.index()] = Marks::default());
        links.nodes.clear();
        links.covered.clear();
        links.entered_phis.clear();
        self.links = links;
        pieces
    }

    fn join_pieces(&mut self, root: BundleId, hints: &mut Hints) {
        let old: Vec<_> = self.pieces(root).iter().filter_map(|&id| Some((id, self.register_of(id)?))).collect();
        old.iter().for_each(|&(id, _)| self.unassign(id));
        let usable = self.model.clear_of(self.class(root).spillable - self.withheld, self.saves.unsaved(self.model));
        let pieces = self.link(root, usable, false, 0.0);
        // Pieces of one bundle meet only where an instruction wants it in two registers; that case is left alone.
        let apart = |left: &(BundleId, _), right: &(BundleId, _)| {
            self.bundle(left.0).segments[0].start != self.bundle(right.0).segments[0].start
        };
        if pieces.iter().any(|piece| piece.allowed.is_empty()) || !old.windows(2).all(|pair| apart(&pair[0], &pair[1]))
        {
            return old.into_iter().for_each(|(id, register)| self.assign(id, register));
        }
        old.iter().for_each(|&(id, _)| self.bundle_mut(id).stage = Stage::Gone);
        self.disown(root);
        self.split_mut(root).pieces.clear();
        for piece in pieces {
            let (free, id) = (piece.allowed, self.add_piece(piece));
            self.find_hints(id, hints);
            self.hint_like_neighbours(id, hints);
            let (register, _) = self.cheapest(id, hints, free).expect("its registers are free");
            self.assign(id, register);
        }
    }
}

impl<'a, 'b> Linker<'a, 'b> {
    fn new(
        allocator: &'b Allocator<'a>,
        links: &'b mut Links,
        root: BundleId,
        usable: RegSet,
        evicting: bool,
    ) -> Linker<'a, 'b> {
        let mut linker = Linker { allocator, links, root, evicting };
        for &site in &allocator.bundle(root).sites {
            let (operand, block) = (allocator.operand(site), allocator.block_of(site));
            if operand.role == Role::Phi {
                linker.links.mark(block).phi = Some(site);
                continue;
            }
            let allowed = if operand.role.needs_register() { operand.allowed & usable } else { usable };
            let registers = linker.free(extent(operand), allowed);
            let node = linker.add_node(Some(site), block, extent(operand), registers);
            linker.links.mark(block).last = Some(node as u32);
        }
        linker
    }

    fn free(&self, segment: Segment, among: RegSet) -> RegSet {
        if segment.start >= segment.end {
            return among;
        }
        self.allocator.occupancy.free(&[segment], among, self.allocator.class(self.root).compound, self.evicting)
    }

    fn add_node(&mut self, site: Option<u32>, block: Block, extent: Segment, registers: RegSet) -> usize {
        let node = self.links.nodes.len();
        self.links.nodes.push(Node { site, block, extent, leader: node, registers, linked: false });
        let previous = node.checked_sub(1).map(|previous| &self.links.nodes[previous]).filter(|_| site.is_some());
        let saving = match site.map(|site| (site, self.allocator.operand(site))) {
            // Two uses by one instruction share a register before anything narrows their choice.
            Some((_, operand))
                if !operand.role.defines() && previous.is_some_and(|other| other.extent.start == extent.start) =>
            {
                f32::INFINITY
            }
            Some((site, operand)) if !operand.role.defines() => self.allocator.saving_at(self.root, site).max(0.0),
            Some(_) => 0.0,
            None => self.allocator.load_cost(self.root, block),
        };
        self.links.queue.push(u64::from(saving.to_bits()) << 32 | u64::from(!(node as u32)));
        node
    }

    fn leader(&mut self, mut node: usize) -> usize {
        while self.links.nodes[node].leader != node {
            self.links.nodes[node].leader = self.links.nodes[self.links.nodes[node].leader].leader;
            node = self.links.nodes[node].leader;
        }
        node
    }

    fn registers(&mut self, node: usize) -> RegSet {
        let leader = self.leader(node);
        self.links.nodes[leader].registers
    }

    /// Takes every link that it can in code where a copy costs more than `threshold`, and gives the pieces.
    fn link_all(mut self, threshold: f32) -> Vec<Bundle> {
        while let Some(node) = self.links.queue.pop().map(|entry| !(entry as u32) as usize) {
            if self.allocator.copy_cost(self.links.nodes[node].block) > threshold {
                match self.links.nodes[node].site.map(|site| (site, self.allocator.operand(site))) {
                    Some((site, operand)) if operand.role.defines() => self.link_tie(node, site),
                    _ => self.links.nodes[node].linked = self.link(node).is_some(),
                }
            }
        }
        self.pieces()
    }

    /// Keeps a result in the register of the input that it is tied to.
    fn link_tie(&mut self, node: usize, site: u32) {
        let partner_of = |other: &Node| other.site.map_or(NO_PARTNER, |site| self.allocator.operand(site).partner);
        if let Some(input) = node
            .checked_sub(1)
            .filter(|&input| partner_of(&self.links.nodes[input]) == site && self.links.nodes[input].linked)
        {
            let registers = self.registers(node) & self.registers(input);
            if !registers.is_empty() {
                self.merge(node, &[input], registers);
            }
        }
    }

    fn merge(&mut self, node: usize, others: &[usize], registers: RegSet) {
        let leader = self.leader(node);
        for &other in others {
            let other = self.leader(other);
            self.links.nodes[other].leader = leader;
        }
        self.links.nodes[leader].registers = registers;
    }

    fn link(&mut self, node: usize) -> Option<()> {
        let (allocator, Node { site, block, extent, .. }) = (self.allocator, &self.links.nodes[node]);
        let (block, rare) = (*block, self::rare(allocator.model) * allocator.copy_cost(*block));
        let before = match site {
            Some(_) => node.checked_sub(1).filter(|&before| self.links.nodes[before].block == block),
            None => self.links.blocks[block.index()].last.map(|last| last as usize),
        };
        let mut pending: SmallVec<[(Block, Option<usize>, u32); 8]> =
            smallvec::smallvec![(block, before, extent.start)];
        let mut registers = self.registers(node);
        let (mut met, mut segments, mut phis): (SmallVec<[usize; 8]>, Segments, SmallVec<[u32; 2]>) =
            Default::default();
        let mut passed: SmallVec<[Block; 16]> = SmallVec::new();
        self.links.links_tried += 1;
        let mut stops: SmallVec<[(Block, Segment); 4]> = SmallVec::new();
        while let Some((block, before, end)) = pending.pop() {
            let start = before.map_or(allocator.span(block).start, |before| self.links.nodes[before].extent.end);
            if let Some(before) = before {
                met.push(before);
                registers &= self.registers(before);
            }
            segments.extend((start < end).then_some(Segment { start, end }));
            registers = self.free(Segment { start, end }, registers);
            if registers.is_empty() || passed.len() > MAX_LINK_BLOCKS {
                return None;
            }
            if before.is_some() {
                continue;
            }
            // On an edge from another bundle, the phi's move brings the value.
            let phi = self.links.blocks[block.index()].phi;
            phis.extend(phi);
            let inputs = phi.map_or(&[][..], |phi| allocator.phi_inputs.of(phi as usize));
            let internal =
                inputs.iter().filter(|&&input| allocator.is_internal(input)).map(|&input| allocator.block_of(input));
            let all = if phi.is_some() { &[][..] } else { allocator.function.flow.graph.predecessors(block) };
            for from in internal.chain(all.iter().copied()) {
                let marks = &mut self.links.blocks[from.index()];
                let (end, last) = (allocator.span(from).end, marks.last.map(|last| last as usize));
                if let Some(holder) = marks.at_end.map(|holder| holder as usize) {
                    met.push(holder);
                    registers &= self.registers(holder);
                } else if std::mem::replace(&mut marks.passed, self.links.links_tried) != self.links.links_tried {
                    passed.push(from);
                    if allocator.copy_cost(from) < rare
                        && last.is_none_or(|last| self.links.nodes[last].extent.end <= end - 2)
                    {
                        stops.push((from, Segment { start: end - 2, end }));
                        registers = self.free(Segment { start: end - 2, end }, registers);
                    } else {
                        pending.push((from, last, end));
                    }
                }
                if registers.is_empty() || passed.len() + met.len() > 2 * MAX_LINK_BLOCKS {
                    return None;
                }
            }
        }
        for (block, extent) in stops {
            met.push(self.add_node(None, block, extent, registers));
        }
        self.merge(node, &met, registers);
        passed.iter().for_each(|&block| self.links.mark(block).at_end = Some(node as u32));
        self.links.covered.extend(segments.into_iter().map(|segment| (node, segment)));
        self.links.entered_phis.extend(phis.into_iter().map(|phi| (node, phi)));
        Some(())
    }

    /// What a node brings to its piece, compared with a register only where one is needed.
    fn gain(&self, node: &Node) -> f32 {
        let (allocator, root) = (self.allocator, self.root);
        match node.site.map(|site| (site, allocator.operand(site).role)) {
            None if node.linked => 0.0,
            None => -allocator.load_cost(root, node.block),
            Some((site, _)) if node.linked => allocator.saving_at(root, site),
            Some((site, Role::Destination)) if allocator.bundle(root).remat.is_some() => {
                allocator.saving_at(root, site)
            }
            Some((_, role)) if role.needs_register() => 0.0,
            Some((_, Role::Destination)) => -RECEIVING * allocator.copy_cost(node.block),
            Some(_) => -PASSING * allocator.copy_cost(node.block),
        }
    }

    /// The pieces that gain something, and a minimal one for each other site that needs a register.
    fn pieces(mut self) -> Vec<Bundle> {
        let (allocator, count) = (self.allocator, self.links.nodes.len());
        let leaders: Vec<usize> = (0..count).map(|node| self.leader(node)).collect();
        let mut gains = vec![0.0; count];
        self.links.nodes.iter().zip(&leaders).for_each(|(node, &leader)| gains[leader] += self.gain(node));
        let ty = allocator.bundle(self.root).ty;
        let empty = || Bundle::new(Segments::new(), SmallVec::new(), ty, Stage::Joined, self.root);

        let mut pieces: Vec<Bundle> = Vec::new();
        let mut piece_of = vec![usize::MAX; count];
        for (node, &leader) in self.links.nodes.iter().zip(&leaders) {
            let is_kept = gains[leader] > 0.0;
            if !is_kept && !node.site.is_some_and(|site| allocator.operand(site).role.needs_register()) {
                continue;
            }
            let beside = |piece: &Bundle| piece.benefit == 0.0 && piece.segments[0].start == node.extent.start;
            if !is_kept && node.linked && pieces.last().is_some_and(beside) {
                piece_of[leader] = pieces.len() - 1;
            } else if !is_kept || piece_of[leader] == usize::MAX {
                piece_of[leader] = pieces.len();
                pieces.push(Bundle {
                    allowed: self.links.nodes[leader].registers,
                    benefit: gains[leader].max(0.0),
                    ..empty()
                });
            }
            pieces[piece_of[leader]].sites.extend(node.site);
            pieces[piece_of[leader]].segments.push(node.extent);
        }
        let kept = |node: usize| (gains[leaders[node]] > 0.0).then_some(piece_of[leaders[node]]);
        for &(node, segment) in &self.links.covered {
            kept(node).into_iter().for_each(|piece| pieces[piece].segments.push(segment));
        }
        for &(node, phi) in &self.links.entered_phis {
            kept(node).into_iter().for_each(|piece| pieces[piece].sites.push(phi));
        }
        for piece in &mut pieces {
            let mut segments = std::mem::take(&mut piece.segments);
            segments.sort_unstable();
            segments.into_iter().for_each(|segment| append(&mut piece.segments, segment));
            piece.sites.sort_unstable_by_key(|&site| (extent(allocator.operand(site)).start, site));
        }
        pieces
    }
}

fn rare(model: &crate::model::Model) -> f32 {
    if model.pipeline.is_some_and(|it| it.issue_width > 1) { RARE_IF_WIDE } else { RARE }
}
