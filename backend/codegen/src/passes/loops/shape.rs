//! Puts loops in the shape that the passes here rely on, and tidies the blocks after them.
//!
//! A loop gets a *preheader*, the one block that enters it. An innermost loop is also *closed*: its values reach the
//! code after it only through phis on its exit edges, so a pass can change or copy it without looking elsewhere.

use crate::ir::graph::{Graph, Groups, LoopId};
use crate::ir::lir::{Block, Flow, Function, Kind, Node, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tdl_tables::{Op, Type};

/// A loop with more exit edges than this, or with more phi inputs behind one, is left alone. That keeps work linear.
const MAX_EXITS: usize = 16;
const MAX_EXIT_INPUTS: usize = 512;
/// One with more back edges is a dispatch, whose arms are better left apart.
const MAX_LATCHES: usize = 6;

/// A loop with a preheader and one back edge.
pub struct Body {
    pub id: LoopId,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    /// Those in no inner loop, each after its dominators.
    pub blocks: Vec<Block>,
    /// The edges that leave from `blocks`.
    pub exits: SmallVec<[(Block, Block); 2]>,
    /// Its values that are used after it in a place that no one exit leads to, and so not through a phi.
    pub strays: Vec<Value>,
}

impl Body {
    /// For an innermost loop. A block made since `flow` is outside it.
    pub fn holds(&self, flow: &Flow, block: Block) -> bool {
        block.index() < flow.graph.len() && flow.loops.of(block) == Some(self.id)
    }

    pub fn defines(&self, function: &Function, flow: &Flow, value: Value) -> bool {
        !function[value].floats() && self.holds(flow, function[value].block)
    }

    pub fn nodes<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = Value> + 'a {
        let all = self.blocks.iter().flat_map(|&block| &function[block].nodes).copied();
        all.filter(|&value| !matches!(function[value].kind, Kind::Alias))
    }
}

/// What a phi takes from a predecessor.
pub fn input(function: &Function, phi: Value, from: Block) -> Option<Value> {
    function.inputs(phi).iter().find(|input| input.0 == from).map(|input| function.resolve(input.1))
}

/// A phi that is in no block's list yet.
pub fn new_phi(function: &mut Function, block: Block, ty: Type, inputs: Vec<(Block, Value)>) -> Value {
    function.phis.push(inputs);
    let mut node = Node::new(Kind::Phi(function.phis.len() as u32 - 1), ty, &[]);
    (node.block, node.source) = (block, function[block].source);
    function.add_node(node)
}

pub fn retarget(function: &mut Function, from: Block, old: Block, new: Block) {
    function[from].terminator.successors_mut().iter_mut().filter(|to| **to == old).for_each(|to| *to = new);
}

/// An empty block that jumps to `to`.
pub fn block_before(function: &mut Function, to: Block) -> Block {
    let block = function.add_block();
    (function[block].terminator, function[block].source) = (Terminator::Jump(to), function[to].source);
    block
}

impl Body {
    /// The source for code that runs before the loop. A debugger must not take that for a part of it.
    pub fn entry_source(&self, function: &Function, flow: &Flow) -> u32 {
        let is_added = function[self.preheader].source == function[self.header].source;
        let before = flow.graph.predecessors(self.preheader).first().filter(|_| is_added);
        function[before.copied().unwrap_or(self.preheader)].source
    }
}

/// Adds the preheaders that are missing, and returns them. Without `merging`, none that would need phis.
pub fn add_preheaders(function: &mut Function, graph: &Graph, merging: bool) -> Vec<Block> {
    let mut added = Vec::new();
    for &header in &graph.order {
        let all = graph.predecessors(header);
        let entries = &all[..all.partition_point(|&from| graph.rank(from) < graph.rank(header))];
        let needed = match *entries {
            _ if entries.len() == all.len() || function[header].symbol.is_some() => false,
            [only] => !matches!(function[only].terminator, Terminator::Jump(_)),
            _ => merging,
        };
        added.extend(needed.then(|| gather_edges(function, entries, header)));
    }
    added
}

/// Gives one back edge to each innermost loop that has a few, if they all step a counter alike. Says whether it did.
pub fn add_latches(function: &mut Function, flow: &Flow) -> bool {
    let before = function.blocks.len();
    for id in (0..flow.loops.loops.len() as u32).map(LoopId).filter(|&id| flow.loops.is_innermost(id)) {
        let header = flow.loops[id].header;
        let [entry, ref latches @ ..] = *flow.graph.predecessors(header) else { continue };
        let is_plain = |&from: &Block| {
            flow.loops.contains(id, from) && !matches!(function[from].terminator, Terminator::Indirect { .. })
        };
        let is_counter = |&phi: &Value| {
            let next = input(function, phi, latches[0]);
            latches.iter().all(|&latch| input(function, phi, latch) == next)
                && next.is_some_and(|next| function[next].kind == Kind::Op(Op::Add) && function[next].operand(0) == phi)
        };
        if (2..=MAX_LATCHES).contains(&latches.len())
            && preheader(function, flow, id) == Some(entry)
            && function[header].symbol.is_none()
            && latches.iter().all(is_plain)
            && function.phis_of(header).iter().any(is_counter)
        {
            let latch = gather_edges(function, latches, header);
            (function[latch].unroll, function[latch].source) =
                (function[latches[0]].unroll, function[latches[0]].source);
        }
    }
    function.blocks.len() > before
}

/// Sends the edges from some blocks through a new one, and returns that.
fn gather_edges(function: &mut Function, sources: &[Block], to: Block) -> Block {
    let block = block_before(function, to);
    sources.iter().for_each(|&from| retarget(function, from, to, block));
    let sources: FxHashSet<Block> = sources.iter().copied().collect();
    for phi in function.phis_of(to).to_vec() {
        let (moved, mut rest): (Vec<_>, Vec<_>) =
            function.inputs(phi).iter().copied().partition(|input| sources.contains(&input.0));
        let mut value = moved[0].1;
        if moved.iter().any(|input| input.1 != value) {
            value = new_phi(function, block, function[phi].ty, moved);
            function[block].nodes.push(value);
        }
        rest.insert(0, (block, value));
        *function.inputs_mut(phi) = rest;
    }
    block
}

/// The blocks of each loop that are in no inner one.
pub fn own_blocks(flow: &Flow) -> Groups<Block> {
    let members = flow.graph.order.iter().filter_map(|&block| Some((flow.loops.of(block)?.index(), block)));
    Groups::new(flow.loops.loops.len(), members)
}

pub fn preheader(function: &Function, flow: &Flow, id: LoopId) -> Option<Block> {
    let mut entries =
        flow.graph.predecessors(flow.loops[id].header).iter().filter(|&&from| !flow.loops.contains(id, from));
    let only = *entries.next()?;
    (entries.next().is_none() && matches!(function[only].terminator, Terminator::Jump(_))).then_some(only)
}

/// The innermost loops that have the shape, in the order in which they run.
pub fn innermost_bodies(function: &Function, flow: &Flow, blocks: &Groups<Block>) -> Vec<Body> {
    let ids = (0..flow.loops.loops.len() as u32).rev().map(LoopId).filter(|&id| flow.loops.is_innermost(id));
    ids.filter_map(|id| body(function, flow, id, blocks.of(id.index()))).collect()
}

fn body(function: &Function, flow: &Flow, id: LoopId, blocks: &[Block]) -> Option<Body> {
    let (graph, header) = (&flow.graph, flow.loops[id].header);
    let &[_, latch] = graph.predecessors(header) else { return None };
    let mut exits = SmallVec::new();
    for &block in blocks {
        if function[block].symbol.is_some() || matches!(function[block].terminator, Terminator::Indirect { .. }) {
            return None;
        }
        for &to in graph.successors(block) {
            if flow.loops.of(to) != Some(id) {
                exits.push((block, to));
                if exits.len() > MAX_EXITS
                    || graph.predecessors(to).len() * function.phis_of(to).len() > MAX_EXIT_INPUTS
                {
                    return None;
                }
            } else if to != header && graph.rank(to) <= graph.rank(block) {
                // A cycle with two entries.
                return None;
            }
        }
    }
    let preheader = preheader(function, flow, id)?;
    Some(Body { id, preheader, header, latch, blocks: blocks.to_vec(), exits, strays: Vec::new() })
}

/// Sends the later uses of each body's values through phis at its exits.
pub fn close(function: &mut Function, flow: &Flow, bodies: &mut [Body]) {
    let mut body_of = vec![u32::MAX; function.blocks.len()];
    for (index, body) in bodies.iter().enumerate() {
        body.blocks.iter().for_each(|block| body_of[block.index()] = index as u32);
    }
    let mut made: FxHashMap<(Value, Block), Value> = FxHashMap::default();
    let mut new_phis = Vec::new();
    let escapes = |function: &Function, value: Value, user: Block| {
        let home = body_of[function[value].block.index()];
        home != u32::MAX && home != body_of[user.index()] && !function[value].floats()
    };
    let mut through_exit = |function: &mut Function, value: Value, user: Block| {
        let body = &mut bodies[body_of[function[value].block.index()] as usize];
        let serves = |&exit: &Block| {
            let entries = flow.graph.predecessors(exit);
            flow.dominators.dominates(exit, user)
                && entries.iter().take(MAX_EXITS + 1).all(|&from| body.holds(flow, from))
        };
        let Some(exit) = body.exits.iter().map(|edge| edge.1).find(serves) else {
            body.strays.push(value);
            return value;
        };
        *made.entry((value, exit)).or_insert_with(|| {
            let inputs = flow.graph.predecessors(exit).iter().map(|&from| (from, value)).collect();
            let phi = new_phi(function, exit, function[value].ty, inputs);
            new_phis.push(phi);
            phi
        })
    };
    let mut operands = Vec::new();
    for &block in &flow.graph.order {
        // The last position stands for the terminator.
        for position in 0..=function[block].nodes.len() {
            let user = function[block].nodes.get(position).copied();
            let (mut index, inputs) = (0, user.map_or(&[][..], |user| function.inputs(user)));
            let note = |operand: Value| {
                let place = inputs.get(index).map_or(block, |input| input.0);
                if escapes(function, operand, place) {
                    operands.push((index, operand, place));
                }
                index += 1;
            };
            match user {
                Some(user) => function.each_operand(user, note),
                None => function.each_terminator_operand(block, note),
            }
            if operands.is_empty() {
                continue;
            }
            operands.iter_mut().for_each(|entry| entry.1 = through_exit(function, entry.1, entry.2));
            let (mut index, mut changes) = (0, operands.drain(..).peekable());
            let map = |_: &Function, operand: Value| {
                index += 1;
                changes.next_if(|change| change.0 == index - 1).map_or(operand, |change| change.1)
            };
            match user {
                Some(user) => function.map_operands(user, map),
                None => function.map_terminator_operands(block, map),
            }
        }
    }
    new_phis.sort_by_key(|&phi| function[phi].block);
    let exits: Vec<Block> = new_phis.iter().map(|&phi| function[phi].block).collect();
    let mut done = 0;
    for same in exits.chunk_by(|a, b| a == b) {
        function[same[0]].nodes.splice(0..0, new_phis[done..done + same.len()].iter().copied());
        done += same.len();
    }
}

/// Puts a new block on an exit edge, keeping the loop closed, and returns it.
pub fn split_exit(function: &mut Function, body: &mut Body, exit: usize) -> Block {
    let (from, to) = body.exits[exit];
    let block = block_before(function, to);
    retarget(function, from, to, block);
    body.exits[exit].1 = block;
    for phi in function.phis_of(to).to_vec() {
        let Some(position) = function.inputs(phi).iter().position(|input| input.0 == from) else { continue };
        let passed = new_phi(function, block, function[phi].ty, vec![function.inputs(phi)[position]]);
        function[block].nodes.push(passed);
        function.inputs_mut(phi)[position] = (block, passed);
    }
    block
}

/// Joins each block to a successor that only it leads to, and bypasses those of `spare` that are still empty. The
/// function must be clean, and needs cleaning afterwards.
pub fn join_blocks(function: &mut Function, graph: &Graph, spare: &[Block]) {
    let mut heir: Vec<Block> = (0..function.blocks.len() as u32).map(Block).collect();
    for &block in spare.iter().filter(|&&block| graph.is_reachable(block)) {
        if let (&[from], &[to], []) = (graph.predecessors(block), graph.successors(block), &function[block].nodes[..])
            && graph.predecessors(to).len() > 1
            && graph.successors(from).len() == 2
            && !graph.successors(from).contains(&to)
        {
            retarget(function, from, block, to);
            function[block].terminator = Terminator::Unreachable;
            heir[block.index()] = from;
        }
    }
    for &block in &graph.order {
        while let Terminator::Jump(next) = function[block].terminator
            && graph.predecessors(next).len() == 1
            && function[next].symbol.is_none()
        {
            let mut taken = std::mem::take(&mut function[next]);
            let data = &mut function[block];
            data.nodes.append(&mut taken.nodes);
            (data.terminator, data.source, data.unroll) = (taken.terminator, taken.source, taken.unroll);
            data.cold |= taken.cold;
            heir[next.index()] = block;
        }
    }
    for input in function.phis.iter_mut().flatten() {
        // A bypassed block's predecessor may itself have been joined to another.
        input.0 = heir.get(input.0.index()).map_or(input.0, |first| heir[first.index()]);
    }
}
