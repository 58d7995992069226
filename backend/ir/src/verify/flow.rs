//! The rules of SSA: phis match the edges into their block, and every definition dominates its uses.

use crate::dominators::{Direction, Dominators};
use crate::{BlockId, Body, Callee, Constant, ConstantId, Constants, Error, InstructionId, List, Opcode, Value};

/// Checks a body, and fills in its predecessors, dominators and reverse post-order.
pub(crate) fn check(body: &mut Body) -> Result<(), Error> {
    find_predecessors(body);
    if let Some(&source) = body.predecessors(BlockId(0)).first() {
        return Err(Error::new(body[body.terminator(source)].offset, "a branch cannot lead to the entry block"));
    }
    let (dominators, order) = Dominators::new(body.block_count(), |block, direction| {
        let edges = if direction == Direction::In { Body::predecessors } else { Body::successors };
        edges(body, BlockId(block)).iter().map(|other| other.0)
    });
    body.reverse_post_order = order.into_iter().map(BlockId).collect();
    (0..).zip(&mut body.blocks).for_each(|(index, block)| block.dominator = dominators.parent(index).map(BlockId));
    let mut owners = Vec::with_capacity(body.instruction_count());
    for (index, block) in body.blocks.iter().enumerate() {
        owners.resize(block.instructions.end as usize, BlockId(index as u32));
    }
    let mut checker = Checker { body, dominators, owners, inputs: Vec::new() };
    (0..checker.body.block_count() as u32).try_for_each(|block| checker.check_block(BlockId(block)))
}

/// A counting sort of the edges by target.
fn find_predecessors(body: &mut Body) {
    for source in 0..body.blocks.len() {
        for target in body.blocks[source].successors.of(&body.targets) {
            body.blocks[target.index()].predecessors.end += 1;
        }
    }
    let mut total = 0;
    for block in &mut body.blocks {
        total += std::mem::replace(&mut block.predecessors, List { start: total, end: total }).end;
    }
    body.predecessors = vec![BlockId(0); total as usize];
    for source in 0..body.blocks.len() {
        for target in body.blocks[source].successors.of(&body.targets) {
            let list = &mut body.blocks[target.index()].predecessors;
            body.predecessors[list.end as usize] = BlockId(source as u32);
            list.end += 1;
        }
    }
}

struct Checker<'a> {
    body: &'a Body,
    dominators: Dominators,
    /// The block of each instruction.
    owners: Vec<BlockId>,
    /// By block, for the phi being checked: the edges from it that have no input yet, and the value that it gave.
    inputs: Vec<(u32, Option<Value>)>,
}

impl Checker<'_> {
    fn check_block(&mut self, block: BlockId) -> Result<(), Error> {
        let body = self.body;
        let (first, reachable) = (body.blocks[block.index()].instructions.start, body.is_reachable(block));
        let mut past_phis = false;
        for id in body.instructions(block) {
            let error = |message| Err(Error::new(body[id].offset, message));
            let available = |value: &Value| match *value {
                Value::Instruction(definition) if definition.0 < first || definition >= id => {
                    let owner = self.owners[definition.index()];
                    owner != block && self.dominators.dominates(owner.0, block.0)
                }
                _ => true,
            };
            let callee = match body[id].opcode {
                Opcode::Phi(_) if past_phis => return error("a phi must come before the rest of its block"),
                Opcode::Phi(_) => {
                    self.check_phi(block, id).or_else(error)?;
                    continue;
                }
                Opcode::Call(call) => match &body.call(call).callee {
                    Callee::Indirect(value) => Some(value),
                    _ => None,
                },
                _ => None,
            };
            past_phis = true;
            if reachable && !(body.operands(id).iter().all(available) && callee.is_none_or(available)) {
                return error("this uses a value whose definition does not dominate it");
            }
        }
        Ok(())
    }

    fn check_phi(&mut self, block: BlockId, id: InstructionId) -> Result<(), &'static str> {
        let body = self.body;
        self.inputs.resize(body.block_count(), (0, None));
        for source in body.predecessors(block) {
            let input = &mut self.inputs[source.index()];
            *input = (input.0 + 1, None);
        }
        for (source, value) in body.phi_inputs(id) {
            let (edges, earlier) = &mut self.inputs[source.index()];
            *edges =
                edges.checked_sub(1).ok_or("this phi has an input from a block with no edge, or no more, to it")?;
            if earlier.replace(value).is_some_and(|earlier| !same_value(&body.constants, earlier, value)) {
                return Err("this phi has different values for one predecessor");
            }
            if let Value::Instruction(definition) = value
                && body.is_reachable(source)
                && !self.dominators.dominates(self.owners[definition.index()].0, source.0)
            {
                return Err("this phi has an input whose definition does not dominate the edge that it comes by");
            }
        }
        if body.operands(id).len() < body.predecessors(block).len() {
            return Err("this phi misses an input for a predecessor of its block");
        }
        Ok(())
    }
}

fn same_value(constants: &Constants, left: Value, right: Value) -> bool {
    match (left, right) {
        (Value::Constant(left), Value::Constant(right)) => same_constant(constants, left, right),
        _ => left == right,
    }
}

fn same_constant(constants: &Constants, left: ConstantId, right: ConstantId) -> bool {
    let same_lists = |left: &[ConstantId], right: &[ConstantId]| {
        left.len() == right.len() && left.iter().zip(right).all(|(&left, &right)| same_constant(constants, left, right))
    };
    constants.ty(left) == constants.ty(right)
        && match (constants.get(left), constants.get(right)) {
            (Constant::Aggregate(left), Constant::Aggregate(right)) => same_lists(left, right),
            (Constant::Splat(left), Constant::Splat(right)) => same_constant(constants, left, right),
            (Constant::Expression(a, left), Constant::Expression(b, right)) => a == b && same_lists(left, right),
            (left, right) => left == right,
        }
}
