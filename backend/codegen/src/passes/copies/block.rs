//! What it takes to copy one block.

use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::{BlockData, Function, Inst};
use crate::ir::variables::Join;
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use tdl_tables::{Goal, RegSet};

pub fn may_copy(function: &Function, model: &Model) -> bool {
    let calls = &function.frame.calls;
    model.goal == Goal::Speed && !calls.uncopyable && calls.exceptions.is_none()
}

/// Its size, if it is short and can be copied.
pub fn bytes(data: &BlockData, model: &Model) -> Option<u32> {
    const MOST_INSTRUCTIONS: usize = 64;
    let of = |inst: &Inst| inst.code().map(|_| model.bytes_of(inst, RegSet::EMPTY));
    (data.exit != Exit::Table && data.insts.len() <= MOST_INSTRUCTIONS).then_some(())?;
    data.insts.iter().map(of).sum()
}

/// The bytes by which a function may grow: a share of its size.
pub fn allowance(function: &Function, model: &Model) -> f32 {
    /// A description says by its threshold for unrolling how much it minds size: each unit allows this share, within limits.
    const SHARE_PER_UNIT: f32 = 1.0 / 700.0;
    const SHARES: (f32, f32) = (0.05, 0.25);
    let share = (f32::from(model.tuning.unroll_threshold) * SHARE_PER_UNIT).clamp(SHARES.0, SHARES.1);
    /// So that a function which is all one loop can have that copied.
    const LEAST_INSTRUCTIONS: usize = 64;
    let count: usize = function.order.iter().map(|&block| function[block].insts.len()).sum();
    share * (count + LEAST_INSTRUCTIONS) as f32 * model.roles.plain_bytes as f32
}

/// Adds a copy that takes over some of a block's runs. Nothing leads to it yet.
pub fn copy(function: &mut Function, block: Block, frequency: f32) -> Block {
    let data = BlockData { symbol: None, frequency, ..function[block].clone() };
    function[block].frequency = (function[block].frequency - frequency).max(0.0);
    function.add_block(data)
}

/// Follows the placing of copies, each paired with its original: drops the blocks that nothing leads to any more.
pub fn finish(function: &mut Function, analyses: &mut Analyses, copies: Vec<(Block, Block)>) -> Kept {
    note_copies(function, copies);
    analyses.keep(Kept::Nothing);
    let graph = analyses.graph(function);
    function.order.retain(|&block| graph.is_reachable(block));
    Kept::All
}

/// Tells a debugger that each copy starts with the values that its original does.
fn note_copies(function: &mut Function, mut copies: Vec<(Block, Block)>) {
    let Some(variables) = &mut function.frame.variables else { return };
    copies.sort_unstable();
    let of = |block: Block| {
        let own = copies[copies.partition_point(|it| it.0 < block)..].iter();
        own.take_while(move |it| it.0 == block).map(|it| it.1)
    };
    let joins = variables.joins.iter().flat_map(|&join| of(join.block).map(move |block| Join { block, ..join }));
    variables.joins.extend(joins.collect::<Vec<_>>());
}
