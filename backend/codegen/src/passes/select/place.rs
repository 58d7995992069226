//! Decides where constants and addresses are put in registers.
//!
//! Uses of one remat are gathered into clusters that share a definition, where they all meet in the dominator tree
//! and, for speed, outside loops. This is only an offer: the allocator makes a value again at its uses if no register
//! is to be had. A constant that goes into a phi gets a definition of its own, which can then join the phi.

use super::emit::Emitted;
use crate::ir::graph::Groups;
use crate::ir::lir::{self, Block, Flow, Memory};
use crate::ir::mir::{Function, Inst, NO_PARTNER, Operand, Remat, Role, Virtual, What};
use crate::model::Model;
use tdl_tables::{Goal, RegSet};

/// Uses further apart than this many instructions do not share. A register is rarely free for longer, and the bound
/// keeps liveness linear.
const MAX_GAP: u32 = 600;
/// An edge in a loop with more than this chance is not to get a block for its constant.
const LIKELY: f32 = 0.3;
/// Frequencies that differ by less than this factor are equal.
const ROUNDING: f32 = 1.01;
/// Only this many of a block's phis are searched.
const MAX_PHIS: usize = 32;

struct Placer<'a> {
    out: Emitted,
    flow: &'a Flow,
    model: &'a Model,
    /// Each definition, and the instruction that it goes before.
    definitions: Vec<(u32, Virtual)>,
}

pub fn finish(mut out: Emitted, function: lir::Function, flow: Flow, model: &Model) -> Function {
    // The copy of the operands can reuse the memory of the rest.
    let lir::Function { assemblies, frame, source, .. } = { function };
    for (index, inst) in out.insts.iter().enumerate() {
        let (index, range) = (index as u32, &mut out.blocks[inst.block.index()].insts);
        *range = if matches!(inst.what, What::Label) { index } else { range.start }..index + 1;
        inst.operands.clone().for_each(|operand| out.operands[operand as usize].inst = index);
    }
    let mut placer = Placer { out, flow: &flow, model, definitions: Vec::new() };
    placer.place_all(frame.growth.dynamic);
    let Placer { mut out, definitions, .. } = placer;
    insert_definitions(&mut out, definitions);
    let operands = ordered_operands(&mut out);
    let Emitted { insts, virtuals, blocks, calls, .. } = out;
    Function { insts, operands, virtuals, blocks, flow, assemblies, frame, calls, source }
}

/// Opens the gaps from the end, so that the instructions of a huge function are not held twice.
fn insert_definitions(out: &mut Emitted, mut definitions: Vec<(u32, Virtual)>) {
    definitions.sort_unstable();
    let mut unmoved = out.insts.len();
    out.insts.resize(unmoved + definitions.len(), out.insts[0].clone());
    for (earlier, &(before, value)) in definitions.iter().enumerate().rev() {
        let (before, first) = (before as usize, out.operands.len() as u32);
        (before..unmoved).rev().for_each(|index| out.insts[index + earlier + 1] = out.insts[index].clone());
        let (allowed, role) = (RegSet::EMPTY, Role::Destination);
        out.operands.push(Operand { allowed, value, inst: 0, partner: NO_PARTNER, role, place: 0 });
        let Inst { block, source, .. } = out.insts[before + earlier + 1];
        let (what, operands) = (What::Moves, first..first + 1);
        out.insts[before + earlier] = Inst { what, operands, block, source, memory: Memory::default(), glued: false };
        unmoved = before;
    }
}

/// The operands in the order of their instructions, which then refer to these, as their partners do.
fn ordered_operands(out: &mut Emitted) -> Vec<Operand> {
    let mut ordered: Vec<Operand> = Vec::with_capacity(out.operands.len());
    let mut phi_operand = vec![NO_PARTNER; out.virtuals.len()];
    for (index, inst) in (0..).zip(&mut out.insts) {
        let (first, is_label) = (ordered.len() as u32, matches!(inst.what, What::Label));
        for &operand in &out.operands[inst.operands.start as usize..inst.operands.end as usize] {
            if is_label {
                phi_operand[operand.value.index()] = ordered.len() as u32;
            }
            let is_relative = operand.partner != NO_PARTNER && operand.role != Role::PhiInput;
            let partner = if is_relative { first + operand.partner } else { operand.partner };
            ordered.push(Operand { inst: index, partner, ..operand });
        }
        inst.operands = first..ordered.len() as u32;
        let range = &mut out.blocks[inst.block.index()].insts;
        *range = if is_label { index } else { range.start }..index + 1;
    }
    for input in ordered.iter_mut().filter(|operand| operand.role == Role::PhiInput) {
        input.partner = phi_operand[input.partner as usize];
    }
    ordered
}

impl Placer<'_> {
    fn place_all(&mut self, frame_grows: bool) {
        let out = &self.out;
        let operands = out.insts.iter().flat_map(|inst| inst.operands.clone());
        let of_remats = operands.filter_map(|index| {
            let value = out.operands[index as usize].value;
            out.virtuals[value.index()].remat.map(|_| (value.index(), index))
        });
        let of_remats: Vec<_> = of_remats.collect();
        let count = out.virtuals.len();
        let uses = Groups::new(count, of_remats.iter().copied());
        let (mut sharers, mut phi_inputs) = (Vec::new(), Vec::new());
        for value in (0..count).filter(|&value| !uses.of(value).is_empty()) {
            let data = self.out.virtuals[value];
            let worth_copying = self.model.optimise && 4 * data.remat_cost > 5 * self.model.plain_cost();
            let is_defined = data.remat != Some(Remat::Undefined);
            sharers.clear();
            phi_inputs.clear();
            for &index in uses.of(value) {
                match self.out.operands[index as usize].role {
                    Role::PhiInput if self.model.optimise && is_defined => phi_inputs.push(index),
                    role if role.needs_register() || worth_copying => sharers.push(index),
                    _ => {}
                }
            }
            let moves = frame_grows && matches!(data.remat, Some(Remat::Address(lir::OUTGOING, _)));
            self.cluster(&sharers, is_defined && !moves && self.model.optimise, self.model.goal == Goal::Speed);
            phi_inputs.sort_by_key(|&index| self.out.operands[index as usize].partner);
            let mut rest = &phi_inputs[..];
            while let Some(&first) = rest.first() {
                let phi = |index: &u32| self.out.operands[*index as usize].partner;
                let (same, others) = rest.split_at(rest.iter().take_while(|index| phi(index) == phi(&first)).count());
                // One such move is better left on its edge, unless that is taken often enough to mind a jump.
                let is_likely = |index: &u32| {
                    self.out.blocks[self.block_of(*index).index()].successors.len() == 2
                        && self.flow.loops.of(self.block_of(*index)).is_some()
                        && self.edge_chance(*index) > LIKELY
                };
                let in_loop = |index: &u32| self.flow.loops.of(self.block_of(*index)).is_some();
                if self.model.goal != Goal::Speed || !same.iter().any(in_loop) {
                    if self.is_worth_defining(same) {
                        self.cluster(same, true, false);
                    } else if let Some(other) =
                        self.on_other_edge(first).filter(|_| self.out.operands[first as usize].value.index() == value)
                    {
                        self.cluster(&[first, other], true, false);
                    }
                } else {
                    let likely: Vec<u32> = same.iter().copied().filter(is_likely).collect();
                    self.cluster(&likely, true, false);
                }
                rest = others;
            }
        }
    }

    /// Whether the inputs of one value to a phi are better made before the branches that they come by.
    fn is_worth_defining(&self, inputs: &[u32]) -> bool {
        let ways = |input: u32| &self.out.blocks[self.block_of(input).index()].successors[..];
        let is_for_size = self.model.goal != Goal::Speed;
        if let (&[only], true) = (inputs, is_for_size) {
            // The other way is an empty block, which then overwrites it.
            let only_leads = |arm: Block, to: Block| {
                let data = &self.out.blocks[arm.index()];
                data.successors[..] == [to] && data.insts.len() == 2
            };
            return matches!(*ways(only), [first, second] if only_leads(first, second) || only_leads(second, first));
        }
        // Across a call it would take a register that must be saved, and the edges can share one block.
        let [first, last] = [inputs[0], inputs[inputs.len() - 1]].map(|input| self.out.operands[input as usize].inst);
        let mut between = (first..last).take(MAX_GAP as usize).map(|inst| self.out.insts[inst as usize].what);
        inputs.iter().filter(|&&input| ways(input).len() > 1).count() > 1
            && !(is_for_size && between.any(|what| matches!(what, What::Call { .. })))
    }

    fn block_of(&self, operand: u32) -> Block {
        self.out.insts[self.out.operands[operand as usize].inst as usize].block
    }

    /// Whether a phi's input comes by the first edge out of its block.
    fn is_taken(&self, input: u32) -> bool {
        let (data, phi) = (&self.out.blocks[self.block_of(input).index()], self.out.operands[input as usize].partner);
        let label = &self.out.insts[self.out.blocks[data.successors[0].index()].insts.start as usize];
        label.operands.clone().take(MAX_PHIS).any(|operand| self.out.operands[operand as usize].value.0 == phi)
    }

    /// The chance of the edge that a phi's input comes by, from a block with two successors.
    fn edge_chance(&self, input: u32) -> f32 {
        let chance = self.out.blocks[self.block_of(input).index()].chance;
        if self.is_taken(input) { chance } else { 1.0 - chance }
    }

    /// An input of the same value to a phi on the other way out of a branch, which may pass a loop's preheader.
    fn on_other_edge(&self, input: u32) -> Option<u32> {
        let operand = |index: u32| &self.out.operands[index as usize];
        let block = self.block_of(input);
        let &[first, second] = &self.out.blocks[block.index()].successors[..] else { return None };
        let other_way = if self.is_taken(input) { second } else { first };
        let same_value = |from: Block| {
            let last = &self.out.insts[self.out.blocks[from.index()].insts.end as usize - 1];
            let others = last.operands.clone().take(MAX_PHIS);
            others.filter(move |&other| {
                operand(other).role == Role::PhiInput && operand(other).value == operand(input).value
            })
        };
        let is_preheader =
            self.flow.graph.predecessors(other_way).len() == 1 && self.out.blocks[other_way.index()].insts.len() == 2;
        let direct = same_value(block).find(|&other| self.is_taken(other) != self.is_taken(input));
        direct.or_else(|| same_value(other_way).find(|_| is_preheader))
    }

    fn weight(&self, block: Block) -> f32 {
        self.model.weigh(self.model.roles.plain_bytes as f32, 1.0, self.flow.frequency[block.index()])
    }

    /// The block before the innermost loop round `block`, if that runs less often.
    fn hoisted(&self, block: Block) -> Block {
        let before = self.flow.loops.of(block).map(|id| self.flow.dominators.parent(self.flow.loops[id].header));
        before.filter(|&before| 2.0 * self.weight(before) < self.weight(block)).unwrap_or(block)
    }

    /// `uses` are in the order of their instructions.
    fn cluster(&mut self, mut uses: &[u32], share: bool, hoist: bool) {
        let inst_of = |placer: &Self, operand: u32| placer.out.operands[operand as usize].inst;
        let host_of = |placer: &Self, operand: u32| {
            if hoist && share { placer.hoisted(placer.block_of(operand)) } else { placer.block_of(operand) }
        };
        while let Some(&first) = uses.first() {
            let (mut host, mut count) = (host_of(self, first), 1);
            while let Some(&next) = uses.get(count) {
                let (gap, other) = (inst_of(self, next) - inst_of(self, uses[count - 1]), host_of(self, next));
                if gap > 0 && (!share || gap > MAX_GAP && other != host) {
                    break;
                }
                let common = self.flow.dominators.common(host, other);
                if common != host && self.weight(common) > ROUNDING * (self.weight(host) + self.weight(other)) {
                    break;
                }
                (host, count) = (common, count + 1);
            }
            let (cluster, rest) = uses.split_at(count);
            uses = rest;
            self.define(cluster, host);
        }
    }

    fn define(&mut self, cluster: &[u32], host: Block) {
        let first = self.out.operands[cluster[0] as usize];
        let on_own_edge = self.out.blocks[host.index()].successors.len() == 1;
        let only_moved = cluster.len() == 1 && self.block_of(cluster[0]) == host && !first.role.needs_register();
        if only_moved && (first.role != Role::PhiInput || on_own_edge) {
            return;
        }
        let value = Virtual(self.out.virtuals.len() as u32);
        self.out.virtuals.push(self.out.virtuals[first.value.index()]);
        cluster.iter().for_each(|&operand| self.out.operands[operand as usize].value = value);
        let mut before =
            if self.block_of(cluster[0]) == host { first.inst } else { self.out.blocks[host.index()].insts.end - 1 };
        while self.out.insts[before as usize].glued {
            before -= 1;
        }
        self.definitions.push((before, value));
    }
}
