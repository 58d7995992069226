//! Shrink-wrapping: lets the early ways out of a function run without its frame.
//!
//! A block has the frame if it needs it or follows one that does. The prologue goes on the edges into those blocks,
//! and a short way to a return that both kinds of block share is copied. What most often makes the first blocks need
//! the frame is only the copying of arguments to callee-saved registers, so those copies are put off first.

use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::{BlockData, Function, Inst, Liveness, Location, Move, What, Wrapping};
use crate::model::{Model, members};
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Reg, RegSet};

/// Bounds on the copies of the prologue, on the blocks that argument copies are moved past, and on a copied way out.
const MAX_PROLOGUES: usize = 2;
const MAX_DEFERRALS: usize = 6;
const MAX_COPIED_BLOCKS: usize = 3;
const MAX_COPIED_INSTS: usize = 8;
/// The share of calls that must be expected to leave without a frame.
const WORTHWHILE: f32 = 0.05;

/// None, with the function as it was, if the frame is best made on entry.
pub fn shrink_wrap(function: &mut Function, graph: &Graph, model: &Model) -> Option<Wrapping> {
    let needs = &function.frame;
    if needs.has_pointer()
        || needs.base_pointer.is_some()
        || needs.entry.naked
        || needs.calls.returns_twice
        || needs.entry.below_incoming_bytes > 0
    {
        return None;
    }
    let frame = &model.target.frame;
    let guarded = model.preserved | model.link | model.units(frame.stack_pointer);
    let mut wrapper = Wrapper { model, guarded, originals: Vec::new() };
    if function.blocks[0].exit == Exit::Leave || wrapper.without_copies(&function.blocks[0].insts).is_none() {
        return None;
    }
    let (count, liveness) = (function.blocks.len(), Liveness::new(function, graph, model.always_live(&function.frame)));
    wrapper.defer_copies(function, graph, &liveness);
    let wrapping = wrapper.divide(function, &liveness);
    if wrapping.is_none() {
        wrapper.originals.into_iter().rev().for_each(|(block, data)| function[block] = data);
        function.blocks.truncate(count);
    }
    wrapping
}

struct Wrapper<'a> {
    model: &'a Model,
    /// The units that only a block with the frame may touch.
    guarded: RegSet,
    /// The blocks that have been changed, as they were.
    originals: Vec<(Block, BlockData)>,
}

fn register_copy(inst: &Inst) -> Option<(Reg, Reg)> {
    match inst.what {
        What::Move(Move { to: Location::Register(to), from: Location::Register(from), .. }) => Some((to, from)),
        _ => None,
    }
}

/// An empty block that goes on to `to`.
fn block_before(function: &mut Function, to: Block, frequency: f32) -> Block {
    let position = function[to].position.saturating_sub(1);
    function.add_block(BlockData {
        exit: Exit::Jump,
        successors: smallvec![to],
        frequency,
        position,
        ..Default::default()
    })
}

fn edge_frequency(function: &Function, from: Block, to: Block) -> f32 {
    function[from].frequency * function[from].chance_of(to)
}

impl Wrapper<'_> {
    fn needs_frame(&self, inst: &Inst) -> bool {
        match inst.what {
            What::Return => false,
            What::TailCall { callee, .. } => {
                self.model.call(callee, true).is_none() || inst.uses.intersects(self.guarded)
            }
            What::Frame { .. } | What::Assembly(_) => true,
            What::Move(each) if each.to.is_in_frame() || each.from.is_in_frame() => true,
            _ => inst.is_call(self.model) || (inst.uses | inst.defs).intersects(self.guarded),
        }
    }

    /// An instruction that reads `from` where this one reads `to`.
    fn renamed(&self, inst: Inst, (to, from): (Reg, Reg)) -> Option<Inst> {
        let model = self.model;
        match inst.what {
            _ if !inst.uses.intersects(model.units(to)) => Some(inst),
            What::Move(each) if each.from == Location::Register(to) => {
                Some(Inst::of_move(model, Move { from: Location::Register(from), ..each }, inst.source))
            }
            What::Code(mut code) if !inst.is_call(model) => {
                for operand in members(model.info(code.instruction).inputs) {
                    if code.register(operand as u8) == to {
                        code.operands[operand] = from.0.into();
                    }
                }
                let new = Some(inst.replaced(model, code)).filter(|new| new.defs.is_subset(inst.defs));
                new.filter(|_| model.forms.smallest(&code, RegSet::EMPTY).is_some())
            }
            _ => None,
        }
    }

    /// Instructions that need no frame, and copies to follow them, that together do what these do.
    fn without_copies(&self, insts: &[Inst]) -> Option<(Vec<Inst>, Vec<Inst>)> {
        let (mut kept, mut copies, mut held) = (Vec::new(), Vec::<Inst>::new(), RegSet::EMPTY);
        for &inst in insts.iter() {
            let inst = copies.iter().filter_map(register_copy).try_fold(inst, |inst, copy| self.renamed(inst, copy))?;
            if register_copy(&inst).is_some_and(|(to, from)| to == from) {
                continue;
            } else if inst.defs.intersects(held) {
                return None;
            } else if !self.needs_frame(&inst) {
                kept.push(inst);
            } else if register_copy(&inst).is_some()
                && !inst.uses.intersects(self.guarded)
                && inst.defs.is_subset(self.model.allocatable)
            {
                held |= inst.uses | inst.defs;
                copies.push(inst);
            } else {
                return None;
            }
        }
        Some((kept, copies))
    }

    fn defer_copies(&mut self, function: &mut Function, graph: &Graph, liveness: &Liveness) {
        let mut pending: SmallVec<[Block; 4]> = smallvec![Block(0)];
        for _ in 0..MAX_DEFERRALS {
            let Some(block) = pending.pop() else { break };
            let data = &function[block];
            if data.exit != Exit::Branch || data.successors[0] == data.successors[1] {
                continue;
            }
            let Some((kept, copies)) = self.without_copies(&data.insts) else { continue };
            self.originals.push((block, data.clone()));
            function[block].insts = kept;
            for to in function[block].successors.clone() {
                let wanted = copies.iter().filter(|copy| copy.defs.intersects(liveness.live_in[to.index()]));
                let wanted: Vec<Inst> = wanted.copied().collect();
                if graph.predecessors(to).len() == 1 && function[to].symbol.is_none() {
                    self.originals.push((to, function[to].clone()));
                    function[to].insts.splice(0..0, wanted);
                    pending.push(to);
                } else if !wanted.is_empty() {
                    let edge = block_before(function, to, edge_frequency(function, block, to));
                    function[edge].insts = wanted;
                    function[block].redirect(to, edge);
                }
            }
        }
    }

    /// The blocks that can follow from one, if they are few and none needs the frame.
    fn way_out(&self, function: &Function, start: Block) -> Option<SmallVec<[Block; MAX_COPIED_BLOCKS]>> {
        let (mut blocks, mut insts, mut done): (SmallVec<[Block; MAX_COPIED_BLOCKS]>, _, _) = (smallvec![start], 0, 0);
        while let Some(&block) = blocks.get(done) {
            let data = &function[block];
            (insts, done) = (insts + data.insts.len(), done + 1);
            let is_plain = matches!(data.exit, Exit::Jump | Exit::Branch | Exit::Leave) && data.symbol.is_none();
            if !is_plain
                || insts > MAX_COPIED_INSTS
                || done > MAX_COPIED_BLOCKS
                || data.insts.iter().any(|inst| self.needs_frame(inst))
            {
                return None;
            }
            for &to in &data.successors {
                if !blocks.contains(&to) {
                    blocks.push(to);
                }
            }
        }
        Some(blocks)
    }

    fn divide(&self, function: &mut Function, liveness: &Liveness) -> Option<Wrapping> {
        let graph = Graph::new(function);
        let mut bare = vec![true; function.blocks.len()];
        let mut pending = Vec::new();
        for &block in &graph.order {
            if bare[block.index()] && function[block].insts.iter().any(|inst| self.needs_frame(inst)) {
                pending.push(block);
            }
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut bare[block.index()], false) {
                    pending.extend(graph.successors(block));
                }
            }
        }
        // Each block with the frame that a bare one leads to, how often, and its way out if that can be copied.
        let (mut crossings, mut entries, mut saved) = (Vec::new(), 0, 0.0);
        for &block in &graph.order {
            let from_bare = graph.predecessors(block).iter().filter(|from| bare[from.index()]);
            if bare[block.index()] {
                saved += if function[block].exit == Exit::Leave { function[block].frequency } else { 0.0 };
            } else if let Some(frequency) =
                from_bare.map(|&from| edge_frequency(function, from, block)).reduce(|a, b| a + b)
            {
                let way_out = self.way_out(function, block);
                let reads_flags =
                    liveness.live_in.get(block.index()).is_some_and(|live| live.intersects(self.model.flags));
                entries += usize::from(way_out.is_none());
                saved += if way_out.is_some() { frequency } else { 0.0 };
                if reads_flags
                    || function[block].symbol.is_some()
                    || entries > MAX_PROLOGUES
                    || crossings.len() > 2 * MAX_PROLOGUES
                {
                    return None;
                }
                crossings.push((block, frequency, way_out));
            }
        }
        if !bare[0] || entries == 0 || saved < WORTHWHILE {
            return None;
        }

        let mut entries = SmallVec::new();
        for (block, frequency, way_out) in crossings {
            let first = Block(function.blocks.len() as u32);
            if let Some(blocks) = way_out {
                let share = (frequency / function[block].frequency).min(1.0);
                for &original in &blocks {
                    let mut copy = function[original].clone();
                    copy.frequency *= share;
                    function[original].frequency *= 1.0 - share;
                    for to in &mut copy.successors {
                        *to = Block(
                            first.0 + blocks.iter().position(|each| each == to).expect("a way out is whole") as u32,
                        );
                    }
                    function.add_block(copy);
                }
                bare.resize(function.blocks.len(), true);
            } else {
                entries.push(block_before(function, block, frequency));
                bare.push(false);
            }
            let from_bare = graph.predecessors(block).iter().filter(|from| bare[from.index()]);
            from_bare.for_each(|&from| function[from].redirect(block, first));
        }
        Some(Wrapping { bare, entries })
    }
}
