//! The loads and stores at the borders of pieces.
//!
//! Outside its pieces, a split bundle's spill location holds its value. So a piece starts with a load unless it starts
//! with a definition, and one that defines the value stores it: after each definition, or wherever the piece ends while
//! the value lives on, whichever is cheaper.

use super::bundle::{Bundle, BundleId, Segment, Stage, covers, extent};
use super::state::Allocator;
use crate::ir::lir::Block;
use crate::ir::mir::{Role, What};
use crate::ir::physical::{Location, Move};

#[derive(Default)]
pub struct Transitions {
    /// Each with the instruction that it comes before. At one gap, stores (false) come before loads (true).
    pub in_blocks: Vec<(u32, bool, Move)>,
    pub on_edges: Vec<(Block, Block, Move)>,
}

#[derive(Clone, Copy)]
enum Spot {
    Gap(u32),
    Edge(Block, Block),
}

impl Allocator<'_> {
    pub(super) fn transitions(&self) -> Transitions {
        let mut all = Transitions::default();
        for (id, piece) in self.bundles.iter().enumerate().filter(|(id, piece)| piece.root != *id as u32) {
            let root = self.bundle(piece.root);
            let (Some(register), Stage::Split, Some(spill)) = (self.registers[id], root.stage, self.spill(root)) else {
                continue;
            };
            let (register, ty) = (Location::Register(register), root.ty);
            for start in self.starts(id as u32).filter(|&start| !self.is_redefined_at(piece, start)) {
                all.in_blocks.push((start / 2, true, Move { to: register, from: spill, ty }));
            }
            if root.remat.is_some() || !piece.sites.iter().any(|&site| self.writes(site)) {
                continue;
            }
            let exits = self.exits(id as u32);
            let definitions = if exits.is_empty() { Vec::new() } else { self.definitions(piece) };
            let cost = |spots: &[Spot]| spots.iter().map(|&spot| self.store_cost_at(piece.root, spot)).sum::<f32>();
            let store = Move { to: spill, from: register, ty };
            let can_use_exits = !self.frame.calls.returns_twice && exits.iter().all(|&spot| self.can_hold_code(spot));
            for spot in if can_use_exits && cost(&exits) < cost(&definitions) { exits } else { definitions } {
                match spot {
                    Spot::Gap(inst) => all.in_blocks.push((inst, false, store)),
                    Spot::Edge(from, to) => all.on_edges.push((from, to, store)),
                }
            }
        }
        all.in_blocks.sort_by_key(|each| (each.0, each.1));
        all
    }

    /// The points where a piece is entered from its spill location. Its links are closed, so that is never at a label.
    fn starts(&self, id: BundleId) -> impl Iterator<Item = u32> {
        let starts = self.bundle(id).segments.iter().map(|segment| segment.start);
        starts.filter(|&start| start % 2 == 0 && !matches!(self.function.insts[start as usize / 2].what, What::Label))
    }

    /// Whether a site brings a value that the spill location may not have.
    fn writes(&self, site: u32) -> bool {
        match self.operand(site).role {
            Role::Phi => self.phi_inputs.of(site as usize).iter().any(|&input| !self.is_internal(input)),
            role => role.defines(),
        }
    }

    fn can_hold_code(&self, spot: Spot) -> bool {
        !matches!(spot, Spot::Edge(from, _) if self.function.blocks[from.index()].exit == crate::ir::mir::Exit::Indirect)
    }

    fn store_cost_at(&self, root: BundleId, spot: Spot) -> f32 {
        match spot {
            Spot::Gap(inst) => self.store_cost(root, self.function.insts[inst as usize].block),
            Spot::Edge(from, to) => {
                let is_critical = self.function.flow.graph.predecessors(to).len() > 1;
                self.store_cost(root, from).min(self.store_cost(root, to)) * if is_critical { 2.0 } else { 1.0 }
            }
        }
    }

    /// Where the value lives on after the piece.
    fn exits(&self, id: BundleId) -> Vec<Spot> {
        let piece = self.bundle(id);
        let (root, function) = (self.bundle(piece.root), self.function);
        let mut exits = Vec::new();
        for &Segment { start, end } in &piece.segments {
            let mut block = function.insts[start as usize / 2].block;
            while self.span(block).end <= end {
                for &to in function.flow.graph.successors(block) {
                    let entry = self.span(to).start;
                    if covers(&root.segments, entry)
                        && !covers(&piece.segments, entry)
                        && self.flows(piece.root, block, to)
                    {
                        exits.push(Spot::Edge(block, to));
                    }
                }
                match function.insts.get(self.span(block).end as usize / 2) {
                    Some(next) if self.span(block).end < end => block = next.block,
                    _ => break,
                }
            }
            if self.span(block).end > end && covers(&root.segments, end) && !self.is_redefined_at(root, end) {
                exits.push(Spot::Gap(end / 2));
            }
        }
        // An operand outside the piece may read the spill location in the middle of it.
        let before = |point: u32| root.sites.partition_point(|&site| extent(self.operand(site)).start < point);
        for &site in &root.sites[before(piece.segments[0].start)..before(piece.segments[piece.segments.len() - 1].end)]
        {
            let operand = self.operand(site);
            if self.owner[site as usize] != id && !operand.role.defines() && covers(&piece.segments, 2 * operand.inst) {
                exits.push(Spot::Gap(operand.inst));
            }
        }
        exits
    }

    fn site_starting_at(&self, root: &Bundle, point: u32) -> Option<u32> {
        let site = *root.sites.get(root.sites.partition_point(|&site| extent(self.operand(site)).start < point))?;
        (extent(self.operand(site)).start == point).then_some(site)
    }

    fn is_redefined_at(&self, root: &Bundle, point: u32) -> bool {
        self.site_starting_at(root, point).is_some_and(|site| self.operand(site).role.defines())
    }

    /// Whether the value that a bundle has at the start of `to` comes along this edge, rather than by a phi's move.
    fn flows(&self, root: BundleId, from: Block, to: Block) -> bool {
        let Some(phi) = self.site_starting_at(self.bundle(root), self.span(to).start) else { return true };
        let inputs = self.phi_inputs.of(phi as usize);
        let index = inputs.partition_point(|&input| self.operand(input).inst < self.span(from).start / 2);
        self.is_internal(inputs[index])
    }

    /// The gaps after a piece's definitions, except those whose value never leaves its block or the piece.
    fn definitions(&self, piece: &Bundle) -> Vec<Spot> {
        let root = self.bundle(piece.root);
        let writing: Vec<u32> = piece.sites.iter().copied().filter(|&site| self.writes(site)).collect();
        let escapes = |(index, &site): (usize, &u32)| {
            let (point, block) = (extent(self.operand(site)).start, self.block_of(site));
            let end_in = |segments: &[Segment]| segments[segments.partition_point(|segment| segment.end <= point)].end;
            let next = writing.get(index + 1).map_or(u32::MAX, |&next| extent(self.operand(next)).start);
            let end = end_in(&root.segments).min(next);
            let first = root.sites.partition_point(|&other| extent(self.operand(other)).start <= point);
            let mut readers = root.sites[first..].iter().take_while(|&&other| extent(self.operand(other)).start < end);
            let stays = end < self.span(block).end
                && end_in(&piece.segments) >= end
                && readers.all(|&other| self.owner[other as usize] == self.owner[site as usize]);
            (!stays).then_some(Spot::Gap(self.operand(site).inst + 1))
        };
        writing.iter().enumerate().filter_map(escapes).collect()
    }
}
