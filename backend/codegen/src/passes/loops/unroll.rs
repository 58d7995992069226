//! Unrolls a closed innermost loop by a plan.
//!
//! When the trips are counted at run time, the odd ones come first and need no loop: one copy runs if bit 0 of the
//! count is set, two if bit 1 is, and so on. What is left is a multiple of the copies in the main loop, which can then
//! keep the original test and needs no register that the original did not.

use super::count::Plan;
use super::prices::{Access, Prices};
use super::recurrence::{Recurrences, Test};
use super::shape::{Body, input, new_phi, retarget};
use crate::ir::lir::{Block, Flow, Function, Kind, Terminator, Unroll, Value};
use crate::model::Builder;
use rustc_hash::{FxHashMap, FxHashSet};
use tdl_tables::{Op, Type};

/// For a debugger, the instructions of each copy get sources of their own, a few bytes further into their text. With its
/// location, no instruction's is shorter than this.
const MAX_COPIES_TOLD_APART: u32 = 18;

/// What a copy does at the counting test.
#[derive(Clone, Copy, PartialEq)]
enum AtTest {
    Stay,
    Decide,
    Leave,
}

struct Unroller<'a, 'b> {
    builder: &'a mut Builder<'b>,
    flow: &'a Flow,
    body: &'a Body,
    test: Option<&'a Test>,
    phis: Vec<Value>,
    /// The nodes whose copies are simplified, which turns a pointer's steps into offsets. None means all.
    simplified: Option<FxHashSet<Value>>,
    copy_of: FxHashMap<Value, Value>,
    /// The empty block that the next copy starts in, and what the header's phis stand for there.
    next: Block,
    carried: Vec<Value>,
    /// How many copies have been begun.
    count: u32,
}

/// The original blocks become unreachable. All plans but [`Plan::Tested`] need a counting test.
pub fn unroll(builder: &mut Builder, flow: &Flow, body: &Body, found: &Recurrences, plan: Plan) {
    let function = &mut *builder.function;
    let is_phi = |&phi: &Value| matches!(function[phi].kind, Kind::Phi(_));
    let phis: Vec<Value> = function.phis_of(body.header).iter().copied().filter(is_phi).collect();
    let carried = phis.iter().filter_map(|&phi| input(function, phi, body.preheader)).collect();
    note_exits(function, body);
    let next = function.add_block();
    retarget(function, body.preheader, body.header, next);
    let simplified = (!matches!(plan, Plan::Full(_))).then(|| pure_bases(builder, body, found, plan));
    let test = found.test.as_ref();
    let mut unroller = Unroller {
        builder,
        flow,
        body,
        test,
        phis,
        simplified,
        copy_of: FxHashMap::default(),
        next,
        carried,
        count: 0,
    };
    match plan {
        Plan::Full(trips) => _ = unroller.run(trips, AtTest::Stay, AtTest::Leave),
        Plan::Partial { copies, odd } => {
            unroller.run(odd, AtTest::Stay, AtTest::Stay);
            unroller.main_loop(copies, AtTest::Stay);
        }
        Plan::RunTime(copies) => {
            (0..copies.ilog2()).for_each(|bit| unroller.odd_trips(bit));
            unroller.main_loop(copies, AtTest::Stay);
        }
        Plan::Tested(copies) => unroller.main_loop(copies, AtTest::Decide),
    }
}

/// Behind an exit, the variables are in its phis.
fn note_exits(function: &mut Function, body: &Body) {
    let Some(mut variables) = function.frame.variables.take() else { return };
    for &phi in body.exits.iter().flat_map(|exit| function.phis_of(exit.1)) {
        if let [(_, first), rest @ ..] = function.inputs(phi)
            && rest.iter().all(|input| input.1 == *first)
        {
            variables.passed_on.push([function.resolve(*first).0, phi.0]);
        }
    }
    function.frame.variables = Some(variables);
}

/// The counters that are only the bases of accesses, with their offsets: one step then serves all the copies. Any other
/// keeps a step in each copy, so that it needs only one register.
fn pure_bases(builder: &Builder, body: &Body, found: &Recurrences, plan: Plan) -> FxHashSet<Value> {
    let (function, prices) = (&*builder.function, Prices(builder.model));
    let counters = found.phis.iter().filter_map(|&phi| Some((phi, (phi, 0, found.get(phi)?.step.as_constant()?))));
    // Each value's counter, its offset from that, and the counter's step.
    let mut family: FxHashMap<Value, (Value, i64, i64)> = counters.collect();
    let mut stepping = FxHashSet::default();
    let dropped = found.test.as_ref().filter(|_| plan.trips_per_test() > 1).map(|test| test.comparison);
    let copies = match plan {
        Plan::Tested(copies) => copies,
        _ => plan.trips_per_test(),
    };
    for value in body.nodes(function).filter(|&value| Some(value) != dropped && !found.phis.contains(&value)) {
        if let Some((base, more)) = builder.matching_constant(value, Op::Add)
            && let Some(&(counter, offset, step)) = family.get(&base)
        {
            family.insert(value, (counter, offset.wrapping_add(more), step));
        } else if let Some((access, address)) = Access::of(function, value) {
            if let Some(&(counter, offset, step)) = family.get(&address) {
                let last = offset.wrapping_add(step.wrapping_mul(i64::from(copies) - 1));
                stepping.extend(prices.direct(access, last).is_none().then_some(counter));
            }
            let stored = access.0.is_store().then(|| function.resolve(function[value].operand(0)));
            stepping.extend(stored.and_then(|stored| family.get(&stored)).map(|entry| entry.0));
        } else {
            function.each_operand(value, |operand| {
                stepping.extend(family.get(&function.resolve(operand)).map(|entry| entry.0))
            });
        }
    }
    for &(from, to) in body
        .exits
        .iter()
        .filter(|exit| dropped.is_none() || found.test.as_ref().is_some_and(|test| test.block != exit.0))
    {
        let passed = function.phis_of(to).iter().filter_map(|&phi| input(function, phi, from));
        stepping.extend(passed.filter_map(|value| family.get(&value)).map(|entry| entry.0));
    }
    family.iter().filter(|entry| !stepping.contains(&entry.1.0)).map(|entry| *entry.0).collect()
}

impl Unroller<'_, '_> {
    /// Appends copies, and returns the block that the last one goes on from.
    fn run(&mut self, copies: u32, others: AtTest, last: AtTest) -> Block {
        (1..=copies).fold(self.next, |_, copy| self.copy(if copy == copies { last } else { others }))
    }

    /// Ends the open block with a jump to a new one, which has a phi for each carried value.
    fn merge_point(&mut self) -> (Block, Vec<Value>) {
        let (function, from) = (&mut *self.builder.function, self.next);
        let block = function.add_block();
        (function[from].terminator, function[block].source) =
            (Terminator::Jump(block), function[self.body.header].source);
        let merge = |&value: &Value| {
            let phi = new_phi(function, block, function[value].ty, Vec::new());
            function.inputs_mut(phi).push((from, value));
            phi
        };
        let phis: Vec<Value> = self.carried.iter().map(merge).collect();
        function[block].nodes.clone_from(&phis);
        (block, phis)
    }

    /// Sends the back edge of the last copy, which leaves `latch`, to a merge point.
    fn join(&mut self, latch: Block, (block, phis): &(Block, Vec<Value>)) {
        let function = &mut *self.builder.function;
        retarget(function, latch, self.next, *block);
        phis.iter().zip(&self.carried).for_each(|(&phi, &value)| function.inputs_mut(phi).push((latch, value)));
    }

    fn main_loop(&mut self, copies: u32, others: AtTest) {
        let header = self.merge_point();
        (self.next, self.carried) = header.clone();
        let latch = self.run(copies, others, AtTest::Decide);
        self.join(latch, &header);
        self.builder.function[latch].unroll = Unroll::Disable;
    }

    /// Runs `1 << bit` trips if that bit of the count is set.
    fn odd_trips(&mut self, bit: u32) {
        let test = self.test.expect("the trips are counted");
        let (from, function) = (self.next, &mut *self.builder.function);
        (self.builder.block, self.builder.source) = (from, self.body.entry_source(function, self.flow));
        // The count, moved up by the step's trailing zeros. Only its low bits matter, so a small factor will do.
        let factor = inverse(test.step >> test.step.trailing_zeros());
        let factor = Type::int(bit as u8 + 2).wrap(factor);
        let travel = test.distance.offset(test.step).times(factor).build(self.builder);
        let mask = 1i64.checked_shl(test.step.trailing_zeros() + bit).unwrap_or(0);
        let masked = self.builder.with_constant(Op::And, travel, mask);
        let condition = self.builder.with_constant(Op::Ne, masked, 0);
        let after = self.merge_point();
        self.next = self.builder.function.add_block();
        self.builder.terminate(Terminator::Branch { condition, targets: [self.next, after.0], likelihood: Some(128) });
        let latch = self.run(1 << bit, AtTest::Stay, AtTest::Decide);
        self.join(latch, &after);
        (self.next, self.carried) = after;
    }

    fn mapped(&self, function: &Function, value: Value) -> Value {
        let value = function.resolve(value);
        self.copy_of.get(&value).copied().unwrap_or(value)
    }

    /// Appends one trip, and returns its latch.
    fn copy(&mut self, at_test: AtTest) -> Block {
        let (body, function) = (self.body, &mut *self.builder.function);
        let first_node = function.nodes.len();
        self.copy_of.extend(self.phis.iter().copied().zip(self.carried.iter().copied()));
        let new = |&block: &Block| (block, if block == body.header { self.next } else { function.add_block() });
        let blocks: FxHashMap<Block, Block> = body.blocks.iter().map(new).collect();
        self.next = function.add_block();
        for &block in &body.blocks {
            let copy = blocks[&block];
            self.builder.block = copy;
            for position in 0..self.builder.function[block].nodes.len() {
                let value = self.builder.function[block].nodes[position];
                match self.builder.function[value].kind {
                    Kind::Alias => {}
                    Kind::Phi(_) if block == body.header => {}
                    _ => self.copy_node(value, &blocks),
                }
            }
            let data = &self.builder.function[block];
            let (mut terminator, source, cold) = (data.terminator.clone(), data.source, data.cold);
            if let Some(test) = self.test.filter(|test| test.block == block && at_test != AtTest::Decide) {
                terminator =
                    Terminator::Jump(terminator.successors()[test.stays ^ usize::from(at_test == AtTest::Leave)]);
            }
            if let Terminator::Branch { condition: value, .. } | Terminator::Table { index: value, .. } =
                &mut terminator
            {
                *value = self.mapped(self.builder.function, *value);
            }
            for &(_, to) in
                body.exits.iter().filter(|exit| exit.0 == block && terminator.successors().contains(&exit.1))
            {
                for phi in self.builder.function.phis_of(to).to_vec() {
                    if let Some(value) = input(self.builder.function, phi, block) {
                        let value = self.mapped(self.builder.function, value);
                        self.builder.function.inputs_mut(phi).push((copy, value));
                    }
                }
            }
            for to in terminator.successors_mut().iter_mut().filter(|to| body.holds(self.flow, **to)) {
                *to = if *to == body.header { self.next } else { blocks[to] };
            }
            let data = &mut self.builder.function[copy];
            (data.terminator, data.source, data.cold) = (terminator, source, cold);
        }
        self.note_copy(first_node, &blocks);
        let function = &*self.builder.function;
        let next = self.phis.iter().filter_map(|&phi| input(function, phi, body.latch));
        self.carried = next.map(|value| self.mapped(function, value)).collect();
        blocks[&body.latch]
    }

    /// Tells the debugger which copy the nodes from `first_node` on belong to, and what they stand for.
    fn note_copy(&mut self, first_node: usize, blocks: &FxHashMap<Block, Block>) {
        let function = &mut *self.builder.function;
        self.count += 1;
        // An `invoke` is known by its source.
        let is_wanted = self.count <= MAX_COPIES_TOLD_APART && function.frame.calls.exceptions.is_none();
        let Some(mut variables) = function.frame.variables.take_if(|_| is_wanted) else { return };
        let copy = variables.copy_count;
        variables.copy_count += 1;
        variables
            .copied
            .extend(self.body.nodes(function).filter_map(|node| Some((node.0, copy, self.copy_of.get(&node)?.0))));
        // At a test that has moved to the end, the input's phis have their next values.
        let moved_test = variables.rotated.iter().find(|it| it.0 == self.body.header).map(|it| it.1);
        let (nodes, data) = (&mut function.nodes[first_node..], &mut function.blocks);
        let mut shift = |source: &mut u32| {
            if *source != 0 && Some(*source) != moved_test {
                variables.copy_sources.insert(*source + self.count, (*source, copy));
                *source += self.count;
            }
        };
        nodes.iter_mut().filter(|node| !node.floats()).for_each(|node| shift(&mut node.source));
        let ends = blocks.iter().filter(|pair| moved_test.is_none() || *pair.0 != self.body.latch);
        ends.for_each(|pair| shift(&mut data[pair.1.index()].source));
        function.frame.variables = Some(variables);
    }

    fn copy_node(&mut self, value: Value, blocks: &FxHashMap<Block, Block>) {
        let mut node = self.builder.function[value];
        node.operands_mut().iter_mut().for_each(|operand| *operand = self.mapped(self.builder.function, *operand));
        (node.block, self.builder.source) = (self.builder.block, node.source);
        let function = &*self.builder.function;
        let mut pairs = node.operands().iter().zip(function[value].operands());
        let simplifies = self.simplified.as_ref().is_none_or(|set| set.contains(&value))
            || matches!(node.operands(), [left, right] if left == right)
            || pairs.any(|(&new, &old)| new != old && function[new].floats());
        match node.kind {
            Kind::Op(op) if simplifies && !op.has_two_results() => {
                let copy = self.builder.op(op, node.ty, node.operands());
                self.copy_of.insert(value, copy);
                return;
            }
            Kind::Phi(_) => {
                let inputs = function
                    .inputs(value)
                    .iter()
                    .map(|input| (blocks[&input.0], self.mapped(function, input.1)))
                    .collect();
                node.kind = Kind::Phi(function.phis.len() as u32);
                self.builder.function.phis.push(inputs);
            }
            Kind::Call(index) => {
                let mut call = function.calls[index as usize].clone();
                call.callee = self.mapped(function, call.callee);
                call.arguments.iter_mut().for_each(|argument| argument.0 = self.mapped(function, argument.0));
                node.kind = Kind::Call(function.calls.len() as u32);
                self.builder.function.calls.push(call);
            }
            Kind::Assembly(index) => {
                let mut assembly = function.assemblies[index as usize].clone();
                assembly.inputs.iter_mut().for_each(|input| input.value = self.mapped(function, input.value));
                node.kind = Kind::Assembly(function.assemblies.len() as u32);
                self.builder.function.assemblies.push(assembly);
            }
            _ => {}
        }
        let copy = self.builder.function.add_node(node);
        self.builder.function[node.block].nodes.push(copy);
        self.copy_of.insert(value, copy);
    }
}

/// The inverse of an odd number in arithmetic that wraps, by Newton's iteration.
fn inverse(odd: i64) -> i64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(guess))))
}
