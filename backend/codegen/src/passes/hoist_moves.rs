//! Moves instructions from just after a branch to before it: those that both ways start with, and the moves of a
//! block that holds nothing else, where the other way does not mind them. That block, and its jump, then disappear.

use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use crate::ir::mir::{Exit, Remat};
use crate::ir::physical::{Function, Inst, Liveness, Location, Move, What};
use crate::ir::{Analyses, Kept, thread_jumps};
use crate::model::Model;
use tdl_tables::{Goal, RegSet};

/// How many ways into a block are compared.
const MAX_TWINS: usize = 64;
const MAX_MOVES: usize = 4;
/// The share of a jump's cost that moves may waste on the other way.
const MOST_WASTED: f32 = 0.75;
/// How far into each way a common instruction is looked for.
const REACH: usize = 4;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let kept = thread_jumps(function, analyses);
    analyses.keep(kept);
    let (graph, liveness) = analyses.liveness(function, model.always_live(&function.frame));
    for &block in graph.order.iter().rev() {
        let [first, second] = function[block].successors[..] else { continue };
        if function[block].exit != Exit::Branch || first == second {
            continue;
        }
        let is_private = |to: Block| graph.predecessors(to).len() == 1 && function[to].symbol.is_none();
        let private = [first, second].map(is_private);
        if private == [true, true] {
            while hoist_common(function, liveness, model, block, [first, second]) {}
        }
        for (arm, other, private) in [(first, second, private[0]), (second, first, private[1])] {
            if private
                && !has_twins(function, graph, model, arm)
                && hoist_moves(function, liveness, model, block, arm, other)
            {
                break;
            }
        }
    }
    Kept::Graph
}

/// Puts instructions before a block's branch, or before what sets its flags if they may destroy those.
fn insert(function: &mut Function, model: &Model, block: Block, hoisted: &[Inst]) -> bool {
    let insts = &mut function[block].insts;
    let mut position = insts.len() - 1;
    let is_harmless = |inst: &Inst| match inst.what {
        What::Move(Move { to: Location::Register(to), from: Location::Remat(Remat::Constant(constant)), ty }) => {
            let cost = |live: RegSet| model.materialise(to, ty, (None, constant), live, 1).map(|made| made.1);
            cost(model.flags) == cost(RegSet::EMPTY)
        }
        What::Code(code) => !model.info(code.instruction).may_clobber.intersects(model.flags),
        _ => true,
    };
    let mut needed = insts[position].uses & model.flags;
    let clashes = |inst: &Inst, passed: &Inst| {
        (inst.defs - model.flags).intersects(passed.uses | passed.defs)
            || inst.uses.intersects(passed.defs | model.flags)
    };
    if hoisted.iter().any(|inst| clashes(inst, &insts[position])) {
        return false;
    }
    while !needed.is_empty() && !hoisted.iter().all(is_harmless) {
        let Some(passed) = position.checked_sub(1).map(|position| insts[position]) else { return false };
        if !passed.is_pure(model) || passed.reads_memory(model) || hoisted.iter().any(|inst| clashes(inst, &passed)) {
            return false;
        }
        (needed, position) = (passed.live_before(needed) & model.flags, position - 1);
    }
    insts.splice(position..position, hoisted.iter().copied());
    true
}

fn hoist_common(
    function: &mut Function,
    liveness: &mut Liveness,
    model: &Model,
    block: Block,
    ways: [Block; 2],
) -> bool {
    let movable = |way: Block| {
        let body = &function[way].insts[..function[way].body_len().min(REACH)];
        let is_free = move |&(position, inst): &(usize, &Inst)| {
            let commutes = |earlier: &Inst| {
                let (mine, theirs) = (inst.defs - model.flags, earlier.defs - model.flags);
                !mine.intersects(earlier.uses | theirs)
                    && !earlier.defs.intersects(inst.uses)
                    && (earlier.is_pure(model) || !inst.reads_memory(model))
            };
            let sets_flags =
                inst.code().is_some_and(|code| model.target[code.instruction].writes.intersects(model.flags));
            inst.is_pure(model) && !sets_flags && body[..position].iter().all(commutes)
        };
        body.iter().enumerate().filter(is_free)
    };
    let common = movable(ways[0])
        .find_map(|(first, inst)| Some((first, movable(ways[1]).find(|other| other.1.same_as(inst))?.0, *inst)));
    let Some((first, second, inst)) = common.filter(|common| insert(function, model, block, &[common.2])) else {
        return false;
    };
    for (way, position) in ways.into_iter().zip([first, second]) {
        function[way].insts.remove(position);
        liveness.live_in[way.index()] |= inst.defs - model.flags;
    }
    true
}

/// Whether another block ends as this one does, so that they are better merged.
fn has_twins(function: &Function, graph: &Graph, model: &Model, arm: Block) -> bool {
    let (Some(last), &[to]) = (function[arm].insts.last(), &function[arm].successors[..]) else { return false };
    let is_twin = |from: &&Block| function[**from].insts.last().is_some_and(|inst| inst.same_as(last));
    model.goal != Goal::Speed && graph.predecessors(to).iter().take(MAX_TWINS).filter(is_twin).count() > 1
}

fn hoist_moves(
    function: &mut Function,
    liveness: &mut Liveness,
    model: &Model,
    block: Block,
    arm: Block,
    other: Block,
) -> bool {
    let data = &function[arm];
    let is_move = |inst: &Inst| matches!(inst.what, What::Move(Move { to: Location::Register(_), .. }));
    // A block that leads to the other way needs no jump.
    if data.exit != Exit::Jump || data.successors.len() != 1 || data.successors[0] == other {
        return false;
    }
    if data.insts.is_empty() || data.insts.len() > MAX_MOVES || !data.insts.iter().all(is_move) {
        return false;
    }
    let written = data.insts.iter().fold(RegSet::EMPTY, |all, inst| all | inst.defs);
    let wasted = model.weigh(0.0, data.insts.len() as f32, (function[block].frequency - data.frequency).max(0.0));
    let jump = model.weigh(model.jump_bytes() as f32, 1.0 + f32::from(model.tuning.taken_branch), data.frequency);
    let moves = data.insts.clone();
    if written.intersects(liveness.live_in[other.index()])
        || wasted > MOST_WASTED * jump
        || !insert(function, model, block, &moves)
    {
        return false;
    }
    function[arm].insts.clear();
    liveness.live_in[arm.index()] |= written;
    true
}
