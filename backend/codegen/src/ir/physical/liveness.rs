//! Which register units are live between blocks.

use super::{Function, Inst};
use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use tdl_tables::RegSet;

pub struct Liveness {
    pub live_in: Vec<RegSet>,
    /// Reserved registers, which always matter.
    always: RegSet,
}

impl Liveness {
    pub fn new(function: &Function, graph: &Graph, always: RegSet) -> Liveness {
        let mut liveness = Liveness { live_in: vec![RegSet::EMPTY; function.blocks.len()], always };
        let mut killed = vec![RegSet::EMPTY; function.blocks.len()];
        for &block in &graph.order {
            let step = |(live, killed), inst: &Inst| (inst.live_before(live), killed | inst.defs);
            (liveness.live_in[block.index()], killed[block.index()]) =
                function[block].insts.iter().rev().fold((RegSet::EMPTY, RegSet::EMPTY), step);
        }
        let mut pending = graph.order.clone();
        let mut is_pending = vec![true; function.blocks.len()];
        while let Some(block) = pending.pop() {
            is_pending[block.index()] = false;
            let live = liveness.live_in[block.index()] | always;
            let live = live | (liveness.live_out(function, block) - killed[block.index()]);
            if std::mem::replace(&mut liveness.live_in[block.index()], live) != live {
                let waiting = graph.predecessors(block).iter();
                pending.extend(waiting.filter(|from| !std::mem::replace(&mut is_pending[from.index()], true)));
            }
        }
        liveness
    }

    #[inline]
    pub fn live_out(&self, function: &Function, block: Block) -> RegSet {
        function[block].successors.iter().fold(self.always, |live, to| live | self.live_in[to.index()])
    }

    /// Fills `after` with what is live after each of a block's instructions.
    pub fn after_each(&self, function: &Function, block: Block, after: &mut Vec<RegSet>) {
        let mut live = self.live_out(function, block);
        after.clear();
        after.extend(function[block].insts.iter().rev().map(|inst| {
            let before = inst.live_before(live) | self.always;
            std::mem::replace(&mut live, before)
        }));
        after.reverse();
    }

    #[inline]
    pub fn always(&self) -> RegSet {
        self.always
    }
}
