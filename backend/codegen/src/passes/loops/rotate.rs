//! Moves a loop's test from its top to its bottom, where the first test is known to pass.
//!
//! An optimiser that works for size leaves the test at the top, since moving it would copy it. With a known first
//! result nothing is copied, the jump back goes, and the test comes to stand beside the counter's step. What follows
//! the loop then sees the values that the header's phis were about to take.

use super::shape::{input, preheader};
use crate::ir::graph::LoopId;
use crate::ir::lir::{Block, Flow, Function, Kind, Terminator, Uses, Value};
use crate::model::Builder;
use smallvec::SmallVec;

/// A loop whose header does nothing but test, and whose one back edge is a jump.
#[derive(Clone, Copy)]
struct Rotation {
    header: Block,
    latch: Block,
    stay: Block,
    exit: Block,
}

/// Returns whether it changed any loop; `flow` is then out of date.
pub fn rotate(builder: &mut Builder, flow: &Flow, uses: &Uses) -> bool {
    let ids = (0..flow.loops.loops.len() as u32).map(LoopId);
    let mut rotations: Vec<Option<Rotation>> = ids.map(|id| Rotation::of(builder, flow, uses, id)).collect();
    if rotations.iter().all(Option::is_none) {
        return false;
    }
    let users = later_users(builder.function, flow, &mut rotations);
    // All are worked out before any is changed, since the phis of one loop may lead to those of another.
    let seen_by = |&user: &User| {
        let mut values = Vec::new();
        each_use(builder.function, user, |value, place| {
            values.push(seen_at(builder.function, flow, &rotations, value, place))
        });
        values
    };
    for (values, &(block, user)) in users.iter().map(seen_by).collect::<Vec<_>>().into_iter().zip(&users) {
        let mut values = values.into_iter();
        let map = |_: &Function, old: Value| values.next().unwrap_or(old);
        match user {
            Some(user) => builder.function.map_operands(user, map),
            None => builder.function.map_terminator_operands(block, map),
        }
    }
    rotations.iter().flatten().for_each(|rotation| rotation.move_test(builder));
    rotations.iter().any(Option::is_some)
}

/// A node of a block, or as none its terminator.
type User = (Block, Option<Value>);

/// Visits each operand with the block that uses it, which for a phi is the predecessor.
fn each_use(function: &Function, (block, user): User, mut visit: impl FnMut(Value, Block)) {
    let mut inputs = user.map_or(&[][..], |user| function.inputs(user)).iter();
    let note = |operand: Value| visit(operand, inputs.next().map_or(block, |input| input.0));
    match user {
        Some(user) => function.each_operand(user, note),
        None => function.each_terminator_operand(block, note),
    }
}

/// The loop to be rotated whose header has this phi.
fn rotation_of(
    function: &Function,
    flow: &Flow,
    rotations: &[Option<Rotation>],
    phi: Value,
) -> Option<(LoopId, Rotation)> {
    let id = matches!(function[phi].kind, Kind::Phi(_)).then(|| flow.loops.of(function[phi].block))??;
    Some((id, rotations[id.index()].filter(|it| it.header == function[phi].block)?))
}

/// What uses a header's phi by way of its exit. Drops the rotations for which a use may be reached both so and otherwise.
fn later_users(function: &Function, flow: &Flow, rotations: &mut [Option<Rotation>]) -> Vec<User> {
    let mut found = Vec::new();
    for &block in &flow.graph.order {
        for user in function[block].nodes.iter().copied().map(Some).chain([None]) {
            each_use(function, (block, user), |value, place| match rotation_of(function, flow, rotations, value) {
                Some((_, rotation)) if rotation.is_later(flow, place) => found.push((block, user)),
                Some((id, it)) if place != it.header && !flow.dominators.dominates(it.stay, place) => {
                    rotations[id.index()] = None
                }
                _ => {}
            });
        }
    }
    found.dedup();
    found
}

/// What stands for a value in a block, once the loops are rotated.
fn seen_at(
    function: &Function,
    flow: &Flow,
    rotations: &[Option<Rotation>],
    mut value: Value,
    mut place: Block,
) -> Value {
    while let Some((_, rotation)) =
        rotation_of(function, flow, rotations, value).filter(|it| it.1.is_later(flow, place))
    {
        (value, place) = (rotation.on_edge(function, rotation.latch, value), rotation.latch);
    }
    value
}

impl Rotation {
    fn of(builder: &mut Builder, flow: &Flow, uses: &Uses, id: LoopId) -> Option<Rotation> {
        let (function, header) = (&*builder.function, flow.loops[id].header);
        let &[_, latch] = flow.graph.predecessors(header) else { return None };
        let Terminator::Branch { condition, targets, .. } = function[header].terminator else { return None };
        let stays = targets.iter().position(|&to| flow.loops.contains(id, to))?;
        let rotation = Rotation { header, latch, stay: targets[stays], exit: targets[1 - stays] };
        let Kind::Op(op) = function[condition].kind else { return None };
        let is_fit = matches!(function[latch].terminator, Terminator::Jump(_))
            && function[header].nodes[function.phis_of(header).len()..] == [condition]
            && function[header].symbol.is_none()
            && uses.of(condition) == 1
            && !flow.loops.contains(id, rotation.exit);
        builder.block = preheader(function, flow, id).filter(|_| is_fit)?;
        let (ty, first) = (function[condition].ty, rotation.operands(function, condition, builder.block));
        let first = builder.op(op, ty, &first);
        (builder.function.constant(first) == Some(1 - stays as i64)).then_some(rotation)
    }

    /// Whether only the header's exit leads to a block.
    fn is_later(&self, flow: &Flow, block: Block) -> bool {
        flow.graph.predecessors(self.exit).len() == 1 && flow.dominators.dominates(self.exit, block)
    }

    /// What a value is in the header, if that is entered from this block.
    fn on_edge(&self, function: &Function, from: Block, value: Value) -> Value {
        if function[value].block == self.header { input(function, value, from).unwrap_or(value) } else { value }
    }

    fn operands(&self, function: &Function, condition: Value, from: Block) -> SmallVec<[Value; 4]> {
        function[condition].operands().iter().map(|&operand| self.on_edge(function, from, operand)).collect()
    }

    fn move_test(&self, builder: &mut Builder) {
        let (Rotation { header, latch, stay, exit }, function) = (*self, &mut *builder.function);
        let Terminator::Branch { condition, targets, likelihood } =
            std::mem::replace(&mut function[header].terminator, Terminator::Jump(stay))
        else {
            unreachable!("it has been seen to test")
        };
        for phi in function.phis_of(exit).to_vec() {
            let passed = input(function, phi, header).map(|value| (latch, self.on_edge(function, latch, value)));
            function.inputs_mut(phi).extend(passed);
        }
        let (node, later) = (function[condition], self.operands(function, condition, latch));
        let Kind::Op(op) = node.kind else { unreachable!("it has been seen to be an operation") };
        function.frame.variables.iter_mut().for_each(|variables| variables.rotated.push((header, node.source)));
        (builder.block, builder.source) = (latch, node.source);
        let condition = builder.op(op, node.ty, &later);
        let targets = targets.map(|to| if to == exit { exit } else { header });
        builder.terminate(Terminator::Branch { condition, targets, likelihood });
    }
}
