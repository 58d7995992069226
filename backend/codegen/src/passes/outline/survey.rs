//! What the outliner must know of a function that its list of instructions no longer shows.

use crate::ir::graph::{Dominators, Graph, Loops};
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Liveness};
use crate::model::Model;
use tdl_tables::{Goal, RegSet};
use tdlc_machine::{Code, SymbolId};

pub struct Survey {
    /// By label.
    pub(super) blocks: Vec<BlockSurvey>,
    pub(super) loop_count: u32,
    /// The units that it changes or reads, other than to give them back.
    pub(super) touched: RegSet,
    /// Whether it could tell if another function came between it and its caller.
    pub(super) sees_caller: bool,
    /// Sorted.
    stack_callees: Vec<Option<SymbolId>>,
}

#[derive(Clone, Copy)]
pub(super) struct BlockSurvey {
    pub live_in: RegSet,
    pub frequency: f32,
    /// The innermost loop that it is in, counted from 1; or 0.
    pub region: u32,
    /// Whether it has a volatile access.
    pub is_ordered: bool,
}

impl Survey {
    /// None for a function that is to stay as it is. A second return must find the frame that made the call.
    pub fn new(function: &Function, graph: &Graph, liveness: &Liveness, model: &Model) -> Option<Survey> {
        (!function.frame.calls.unmergeable).then_some(())?;
        if model.goal != Goal::MinSize
            || !model.optimise
            || function.frame.entry.naked
            || function.frame.entry.guard.protects_control_flow()
            || function.frame.calls.returns_twice
        {
            return None;
        }
        let unreached = BlockSurvey { live_in: RegSet::ALL, frequency: 0.0, region: 0, is_ordered: true };
        let mut blocks = vec![unreached; function.blocks.len()];
        let goes_back = |&from| graph.successors(from).iter().any(|&to| graph.rank(to) <= graph.rank(from));
        let loops = graph.order.iter().any(goes_back).then(|| Loops::new(graph, &Dominators::new(graph)));
        let mut touched = RegSet::EMPTY;
        for &block in &graph.order {
            let (data, leaves) = (&function[block], usize::from(function[block].exit == Exit::Leave));
            touched = data.insts.iter().fold(touched, |all, inst| all | inst.defs);
            touched = data.insts[..data.insts.len() - leaves].iter().fold(touched, |all, inst| all | inst.uses);
            // A tail call reads its arguments.
            touched |= data.insts.last().map_or(RegSet::EMPTY, |last| last.uses - model.preserved);
            let region = loops.as_ref().and_then(|loops| loops.of(block)).map_or(0, |id| id.0 + 1);
            let is_ordered = function[block].insts.iter().any(|inst| inst.memory.volatile);
            let live_in = liveness.live_in[block.index()] | liveness.always();
            blocks[block.index()] = BlockSurvey { live_in, frequency: function[block].frequency, region, is_ordered };
        }
        let mut stack_callees = function.frame.calls.stack_callees.clone();
        stack_callees.sort_unstable();
        let (frame, loop_count) = (&function.frame, loops.map_or(0, |loops| loops.loops.len() as u32));
        let sees_caller =
            frame.entry.sees_caller || frame.entry.kept.is_some() || frame.entry.saves_all || frame.has_pointer();
        Some(Survey { blocks, loop_count, touched, sees_caller, stack_callees })
    }

    /// Whether a call of this symbol, or through a register, may have arguments on the stack.
    pub(super) fn passes_on_stack(&self, callee: Option<SymbolId>) -> bool {
        self.stack_callees.first().is_some_and(|first| {
            first.is_none() || callee.is_none() || self.stack_callees.binary_search(&callee).is_ok()
        })
    }
}

/// A function to outline from.
pub struct Input<'a> {
    pub code: &'a Code,
    pub survey: &'a Survey,
    /// What its callers expect it to change.
    pub clobbers: RegSet,
    /// Its symbol and the alignment that it asks for, if a call of that symbol is sure to reach it.
    pub local: Option<(SymbolId, u32)>,
}
