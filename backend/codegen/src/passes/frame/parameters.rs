//! Lets the push that saves registers also spill parameters, which then need no stores of their own.
//!
//! ```text
//!   push {r4, lr};  sp -= 24;  [sp + 4] = r2      =>      push {r2, r4, lr};  sp -= 20
//! ```

use super::saves::Saves;
use super::spare::FILLER_WORDS;
use crate::ir::graph::Graph;
use crate::ir::lir::{Block, SlotId};
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Location, Move, What};
use tdl_tables::{Goal, Reg, RegSet};

impl Saves<'_> {
    /// Takes from the entry block the stores that the first push can do. The frame's slots have about `slot_bytes`.
    pub(super) fn take_spills(&mut self, function: &mut Function, graph: &Graph, slot_bytes: u64) {
        let (model, frame, word) = (self.model, &function.frame, u64::from(self.model.word.bytes()));
        let is_usual = frame.entry.kept.is_none() && frame.guard.is_none();
        if model.goal != Goal::MinSize || !model.optimise || !is_usual || !graph.predecessors(Block(0)).is_empty() {
            return;
        }
        // The pop overwrites them.
        let mut unfit = RegSet::ALL - model.volatile;
        for data in graph.order.iter().map(|&block| &function[block]).filter(|data| data.exit == Exit::Leave) {
            unfit |= data.insts.last().filter(|last| last.what == What::Return).map_or(RegSet::ALL, |last| last.uses);
        }
        let results = unfit;
        let (mut taken, mut written): (Vec<(usize, Reg, SlotId)>, Vec<SlotId>) = Default::default();
        for (position, inst) in function[Block(0)].insts.iter().enumerate().take_while(|it| !it.1.is_call(model)) {
            if let What::Move(Move { to: Location::Slot(slot), from, ty }) = inst.what {
                if let Location::Register(register) = from
                    && ty == model.word
                    && !inst.uses.intersects(unfit)
                    && !written.contains(&slot)
                    && self.is_free_to_push(RegSet::of(register))
                {
                    taken.push((position, register, slot));
                    unfit |= inst.uses;
                }
                written.push(slot);
            }
            unfit |= inst.defs;
        }
        // A small frame is made by pushing registers that hold nothing, for which there must be room below these.
        let lowest = taken.iter().map(|it| it.1).min();
        let fillers =
            (model.class(model.word).allocatable - results).iter().filter(|&each| Some(each) < lowest).count();
        let left = slot_bytes.saturating_sub(taken.len() as u64 * word);
        if left > 0 && slot_bytes <= FILLER_WORDS * word && left + word > fillers as u64 * word {
            return;
        }
        for &(position, register, slot) in taken.iter().rev() {
            function[Block(0)].insts.remove(position);
            self.pushes[0].registers.insert(register);
            self.pushes[0].bytes += word;
            self.parameters.push((register, slot));
        }
        let insts = graph.order.iter().flat_map(|&block| &function[block].insts).filter(|_| !taken.is_empty());
        let mut intact = self.pushed_parameters();
        for inst in insts {
            let What::Move(Move { to: Location::Slot(slot), .. }) = inst.what else { continue };
            intact -= self.parameters.iter().filter(|it| it.1 == slot).map(|it| it.0).collect();
        }
        self.spared = self.offered & intact;
        self.offered -= self.pushed_parameters();
    }

    pub(super) fn pushed_parameters(&self) -> RegSet {
        self.parameters.iter().map(|it| it.0).collect()
    }

    /// The offset of each such parameter's slot in a frame of this size.
    pub(super) fn parameter_slots(&self, bytes: u64) -> impl Iterator<Item = (SlotId, u64)> {
        self.parameters.iter().map(move |&(register, slot)| {
            let not_lower = self.pushes[0].registers.iter().filter(|&each| each >= register).count() as u64;
            (slot, bytes - not_lower * u64::from(self.model.word.bytes()))
        })
    }
}
