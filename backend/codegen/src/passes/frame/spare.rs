//! A convention of its own for a function whose callers are compiled after it: it gives back argument registers too.
//!
//! Where one instruction saves a list, more registers cost no bytes. The callers then keep values in them across the
//! call, and need not set up the same arguments again.

use super::saves::Saves;
use crate::ir::graph::Graph;
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, What};
use crate::model::Model;
use tdl_tables::{Goal, RegSet};

/// A frame with up to this many words of slots is better made by pushing registers that hold nothing.
pub(super) const FILLER_WORDS: u64 = 4;

/// The registers that a function changes, and that hold none of its results.
pub fn worth_sparing(function: &Function, graph: &Graph, model: &Model) -> RegSet {
    let mut changed = RegSet::EMPTY;
    let mut results = RegSet::EMPTY;
    let entry = &function.frame.entry;
    // Not every kind of unwind table can speak of these registers.
    if !entry.may_spare || entry.unwinds || model.goal != Goal::MinSize || !function.assemblies.is_empty() {
        return changed;
    }
    for data in graph.order.iter().map(|&block| &function[block]) {
        changed = data.insts.iter().fold(changed, |all, inst| all | inst.defs);
        match data.insts.last().filter(|_| data.exit == Exit::Leave).map(|last| (last.what, last.uses)) {
            // The callee would change them after they are given back.
            Some((What::TailCall { .. }, _)) => return RegSet::EMPTY,
            Some((_, uses)) => results |= uses,
            None => {}
        }
    }
    (changed - results - model.link) & model.volatile & model.class(model.word).allocatable
}

impl Saves<'_> {
    /// Whether the first push, and the pop that returns, can take more registers at no cost in bytes.
    pub(super) fn is_free_to_push(&self, more: RegSet) -> bool {
        let (model, frame) = (self.model, &self.model.target.frame);
        let (main, link) = (self.pushes.first().map_or(RegSet::EMPTY, |push| push.registers), frame.link());
        let is_plain =
            self.above == 0 && !self.frame_pointer && self.special_return.is_none() && self.signing.is_none();
        let Some(counter) = frame.program_counter.filter(|_| is_plain && main.intersects(link)) else { return false };
        let bytes = |more: RegSet| {
            let popped = (main - link) | RegSet::of(counter);
            Some(model.stack_list(true, main | more)?.bytes + model.stack_list(false, popped | more)?.bytes)
        };
        bytes(more).is_some() && bytes(more) == bytes(RegSet::EMPTY)
    }

    /// Adds to the first push as many of the offered registers as cost no bytes, given what lies below the pushes.
    pub(super) fn spare(&mut self, below: u64, align: u64) {
        let word = u64::from(self.model.word.bytes());
        if self.pushes.len() == 1 && (1..=FILLER_WORDS * word).contains(&below) && self.parameters.is_empty() {
            return;
        }
        let is_free = |more: RegSet| self.is_free_to_push(more);
        let pushed: u64 = self.pushes.iter().map(|push| push.bytes).sum();
        let can_pad = self.padding().is_some();
        let offered: RegSet = self.offered.iter().filter(|&each| is_free(RegSet::of(each))).collect();
        let stays_aligned =
            |more: &RegSet| below > 0 || can_pad || (pushed + more.len() as u64 * word).is_multiple_of(align);
        let choices = (1..=offered.len()).rev().map(|count| offered.iter().take(count).collect());
        let more = choices.filter(stays_aligned).find(|&more| is_free(more)).unwrap_or_default();
        self.spared |= more;
        self.pushes[0].registers |= more;
        self.pushes[0].bytes += more.len() as u64 * word;
    }
}
