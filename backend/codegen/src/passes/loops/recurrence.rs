//! Finds the values of an innermost loop that move by a fixed step, and the test that counts its trips.
//!
//! Products and extensions of starts are made in the preheader as they are met. If nothing comes to use them, cleaning
//! removes them.

use super::shape::{Body, input};
use super::sum::Sum;
use crate::ir::lir::{Block, Flow, Function, Kind, Terminator, Value, low_mask};
use crate::model::Builder;
use rustc_hash::FxHashMap;
use tdl_tables::{Op, Type, apply};

/// Bounds on the terms of a start, on the additions that make up a step, and on the branches searched for a guard.
const MAX_TERMS: usize = 4;
const MAX_ADDITIONS: usize = 16;
const MAX_GUARD_DISTANCE: usize = 6;
/// A loop with more counters is taken to have none, which keeps the passes linear.
const MAX_COUNTERS: usize = 64;

/// On trip `i`, counted from 0, it is `start + i * step`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recurrence {
    pub start: Sum,
    pub step: Sum,
}

impl Recurrence {
    fn plus(&self, other: &Recurrence, times: i64) -> Recurrence {
        Recurrence { start: self.start.plus(&other.start, times), step: self.step.plus(&other.step, times) }
    }

    fn times(&self, factor: i64) -> Recurrence {
        Recurrence { start: self.start.times(factor), step: self.step.times(factor) }
    }
}

/// An exit that every trip passes, taken when a recurrence with a constant step has come a known distance.
#[derive(Clone)]
pub struct Test {
    pub block: Block,
    pub comparison: Value,
    /// Which of the branch's targets stays in the loop.
    pub stays: usize,
    pub tested: Value,
    pub step: i64,
    /// What `tested` is when the loop ends.
    pub end: Sum,
    /// `end` less the start of `tested`: the step times the number of back edges taken.
    pub distance: Sum,
    /// Whether finding `end` takes a minimum or a maximum.
    pub clamped: bool,
}

impl Test {
    /// How many times the test runs, if that is a constant.
    pub fn trips(&self) -> Option<u64> {
        let distance = self.distance.times(self.step.signum()).as_constant()? as u64 & self.distance.ty.mask();
        distance
            .is_multiple_of(self.step.unsigned_abs())
            .then(|| (distance / self.step.unsigned_abs()).checked_add(1))?
    }
}

#[derive(Default)]
pub struct Recurrences {
    of: FxHashMap<Value, Recurrence>,
    pub phis: Vec<Value>,
    pub test: Option<Test>,
}

/// The loop goes on while `tested op bound`.
struct Condition {
    block: Block,
    comparison: Value,
    stays: usize,
    op: Op,
    tested: Value,
    bound: Sum,
}

impl Recurrences {
    #[inline]
    pub fn get(&self, value: Value) -> Option<&Recurrence> {
        self.of.get(&value)
    }

    /// With `clamping`, an order test counts even if its end must be worked out with a minimum or a maximum.
    pub fn find(builder: &mut Builder, flow: &Flow, body: &Body, clamping: bool) -> Recurrences {
        (builder.block, builder.source) = (body.preheader, body.entry_source(builder.function, flow));
        let mut finder = Finder { builder, flow, body, found: Recurrences::default() };
        finder.find_phis();
        if !(1..=MAX_COUNTERS).contains(&finder.found.phis.len()) {
            return Recurrences::default();
        }
        let nodes: Vec<Value> = body.nodes(finder.builder.function).collect();
        let saw_extension = finder.derive(&nodes, None);
        let on_every_trip = body.exits.iter().rev().filter(|exit| flow.dominators.dominates(exit.0, body.latch));
        for exit in on_every_trip {
            let Some(condition) = finder.condition(exit.0) else { continue };
            if saw_extension {
                finder.derive(&nodes, Some(&condition));
            }
            finder.found.test = finder.count(&condition, clamping);
            if finder.found.test.is_some() {
                break;
            }
        }
        finder.found
    }
}

struct Finder<'a, 'b> {
    builder: &'a mut Builder<'b>,
    flow: &'a Flow,
    body: &'a Body,
    found: Recurrences,
}

impl Finder<'_, '_> {
    fn invariant(&mut self, value: Value) -> Option<Sum> {
        let function = &mut *self.builder.function;
        (!self.body.defines(function, self.flow, function.resolve(value))).then(|| Sum::of(function, value))
    }

    fn find_phis(&mut self) {
        for phi in self.builder.function.phis_of(self.body.header).to_vec() {
            if let Some(step) = self.step_of(phi).filter(|step| !step.is_zero() && step.terms.len() <= MAX_TERMS)
                && let Some(start) = input(self.builder.function, phi, self.body.preheader)
            {
                self.found.of.insert(phi, Recurrence { start: Sum::of(self.builder.function, start), step });
                self.found.phis.push(phi);
            }
        }
    }

    fn step_of(&mut self, phi: Value) -> Option<Sum> {
        let mut value = input(self.builder.function, phi, self.body.latch)?;
        let mut step = Sum::constant(Some(self.builder.ty(phi)).filter(|ty| !ty.float && ty.bits <= 64)?, 0);
        for _ in 0..MAX_ADDITIONS {
            if value == phi {
                return Some(step);
            }
            let (added, subtracted) = (self.builder.matching(value, Op::Add), self.builder.matching(value, Op::Sub));
            let (left, right) = added.or(subtracted)?;
            (value, step) = match self.invariant(right) {
                Some(amount) => (left, step.plus(&amount, if added.is_some() { 1 } else { -1 })),
                None => (right, step.plus(&self.invariant(added?.0)?, 1)),
            };
        }
        None
    }

    /// Finds the recurrences that follow from others, and says whether one is extended to a wider type.
    fn derive(&mut self, nodes: &[Value], condition: Option<&Condition>) -> bool {
        let mut saw_extension = false;
        for &value in nodes {
            let function = &*self.builder.function;
            let (node, mut operands) = (function[value], [Value(0); 2]);
            let Kind::Op(op @ (Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Or | Op::Xor | Op::ZExt | Op::SExt)) =
                node.kind
            else {
                continue;
            };
            operands.iter_mut().zip(node.operands()).for_each(|(to, &from)| *to = function.resolve(from));
            let moves = operands[..node.operands().len()].iter().any(|operand| self.found.of.contains_key(operand));
            if !moves || condition.is_some() && self.found.of.contains_key(&value) {
                continue;
            }
            let result = if matches!(op, Op::ZExt | Op::SExt) {
                saw_extension = true;
                condition.and_then(|condition| self.extended(op, node.ty, operands[0], condition))
            } else {
                self.combined(op, operands)
            };
            if let Some(result) = result.filter(|result| !result.step.is_zero())
                && result.start.terms.len().max(result.step.terms.len()) <= MAX_TERMS
            {
                self.found.of.insert(value, result);
            }
        }
        saw_extension
    }

    fn combined(&mut self, op: Op, operands: [Value; 2]) -> Option<Recurrence> {
        let [left, right] = operands.map(|operand| {
            let still = |start: Sum| Recurrence { step: Sum::constant(start.ty, 0), start };
            self.found.get(operand).cloned().or_else(|| self.invariant(operand).map(still))
        });
        let (left, right) = (left?, right?);
        let constant = right.start.as_constant().filter(|_| right.step.is_zero());
        match (op, constant) {
            (Op::Add, _) => Some(left.plus(&right, 1)),
            (Op::Sub, _) => Some(left.plus(&right, -1)),
            (Op::Xor, Some(-1)) => Some(right.plus(&left, -1)),
            (Op::Mul, Some(factor)) => Some(left.times(factor)),
            (Op::Shl, Some(amount @ 0..63)) if amount < left.start.ty.bits.into() => Some(left.times(1 << amount)),
            (Op::Or | Op::Xor, Some(bits)) => {
                let function = &*self.builder.function;
                let steady = left.step.term_alignment(function).min(left.step.constant.trailing_zeros());
                let clear = low_mask(steady.min(left.start.term_alignment(function))) & !left.start.constant as u64;
                (bits as u64 & !clear == 0).then(|| left.plus(&right, 1))
            }
            (Op::Mul, None) if left.step.is_zero() || right.step.is_zero() => {
                let (moving, factor) = if right.step.is_zero() { (left, operands[1]) } else { (right, operands[0]) };
                Some(Recurrence {
                    start: self.product(&moving.start, factor),
                    step: self.product(&moving.step, factor),
                })
            }
            _ => None,
        }
    }

    fn product(&mut self, sum: &Sum, factor: Value) -> Sum {
        let mut total = Sum::of(self.builder.function, factor).times(sum.constant);
        for &(term, times) in &sum.terms {
            let same = |&made: &Value| self.builder.matching(made, Op::Mul) == Some((term, factor));
            let made =
                self.builder.function[self.body.preheader].nodes.iter().rev().take(MAX_ADDITIONS).copied().find(same);
            let product = made.unwrap_or_else(|| self.builder.binary(Op::Mul, term, factor));
            total = total.plus(&Sum::of(self.builder.function, product), times);
        }
        total
    }

    /// The extension of a recurrence is one too, if the loop's condition keeps it from wrapping.
    fn extended(&mut self, op: Op, ty: Type, narrow: Value, condition: &Condition) -> Option<Recurrence> {
        let (narrow, tested) = (self.found.get(narrow)?.clone(), self.found.get(condition.tested)?);
        let step = narrow.step.as_constant().filter(|_| narrow.step == tested.step)?;
        let bound = condition.bound.as_constant();
        let safe = match (op, step, condition.op, narrow.start.above(&tested.start)?) {
            (Op::SExt, 1, Op::Slt, 0) | (Op::SExt, -1, Op::Sgt, 0) => true,
            (Op::ZExt, 1, Op::Ult, 0) | (Op::ZExt, -1, Op::Ugt, 0) => true,
            (Op::ZExt, -1, Op::Ne, 0) => bound == Some(0),
            (Op::ZExt, -1, Op::Sgt, ahead @ -1..=1) | (Op::SExt, -1, Op::Sgt, ahead @ -1) => bound >= Some(-ahead),
            _ => false,
        };
        if !safe {
            return None;
        }
        let start = narrow.start.build(self.builder);
        let start = self.builder.op(op, ty, &[start]);
        Some(Recurrence { start: Sum::of(self.builder.function, start), step: Sum::constant(ty, step) })
    }

    fn condition(&mut self, block: Block) -> Option<Condition> {
        let function = &*self.builder.function;
        let Terminator::Branch { condition, targets, .. } = function[block].terminator else { return None };
        let stays = targets.iter().position(|&to| self.body.holds(self.flow, to))?;
        let comparison = function.resolve(condition);
        let (mut op, mut tested, mut bound) = comparison_of(function, comparison, stays == 0)?;
        if self.found.get(tested).is_none() {
            (op, tested, bound) = (op.swapped().unwrap_or(op), bound, tested);
        }
        self.found.get(tested)?;
        let bound = self.invariant(bound)?;
        let (least, most) = if matches!(op, Op::Sle | Op::Sge) {
            (bound.ty.wrap(1 << (bound.ty.bits - 1)), (bound.ty.mask() >> 1) as i64)
        } else {
            (0, -1)
        };
        let (op, bound) = match (op, bound.as_constant()) {
            (Op::Sle | Op::Ule, Some(limit)) if limit != most => {
                (if op == Op::Sle { Op::Slt } else { Op::Ult }, bound.offset(1))
            }
            (Op::Sge | Op::Uge, Some(limit)) if limit != least => {
                (if op == Op::Sge { Op::Sgt } else { Op::Ugt }, bound.offset(-1))
            }
            _ => (op, bound),
        };
        Some(Condition { block, comparison, stays, op, tested, bound })
    }

    fn count(&mut self, condition: &Condition, clamping: bool) -> Option<Test> {
        let &Condition { block, comparison, stays, op, tested, ref bound } = condition;
        let Recurrence { start, step } = self.found.get(tested)?.clone();
        let (step, mut clamped) = (step.as_constant()?, false);
        let end = match (op, step, start.as_constant().zip(bound.as_constant())) {
            (Op::Ne, ..) => bound.clone(),
            (Op::Slt | Op::Ult, 1.., Some((first, limit))) | (Op::Sgt | Op::Ugt, ..0, Some((first, limit))) => {
                let signed = matches!(op, Op::Slt | Op::Sgt);
                let number =
                    |bits: i64| if signed { i128::from(bits) } else { i128::from(bits as u64 & start.ty.mask()) };
                let (gap, stride) =
                    ((number(limit) - number(first)) * i128::from(step.signum()), i128::from(step).abs());
                let last = number(first) + (gap.max(0) + stride - 1) / stride * i128::from(step);
                Some(Sum::constant(start.ty, last as i64)).filter(|end| number(end.constant) == last)?
            }
            (Op::Slt | Op::Ult, 1, _) if self.is_ordered(op, &start, bound) => bound.clone(),
            (Op::Sgt | Op::Ugt, -1, _) if self.is_ordered(op.swapped()?, bound, &start) => bound.clone(),
            (Op::Slt | Op::Ult, 1, _) | (Op::Sgt | Op::Ugt, -1, _) if clamping => {
                let (first, limit) = (start.build(self.builder), bound.build(self.builder));
                let goes_on = self.builder.binary(op, first, limit);
                let end = self.builder.select(goes_on, limit, first);
                clamped = true;
                Sum::of(self.builder.function, end)
            }
            _ => return None,
        };
        Some(Test { block, comparison, stays, tested, step, distance: end.plus(&start, -1), end, clamped })
    }

    /// Whether a branch on the way to the loop shows that `low <= high`, in the order of `less`.
    fn is_ordered(&mut self, less: Op, low: &Sum, high: &Sum) -> bool {
        let (function, flow, mut block) = (&mut *self.builder.function, self.flow, self.body.preheader);
        let at_most = |a: &Sum, b: &Sum| {
            let bits = |sum: &Sum| u128::from(sum.constant as u64 & sum.ty.mask());
            a.terms.is_empty() && b.terms.is_empty() && apply(less, Type::I8, a.ty, [bits(b), bits(a), 0, 0]) == Some(0)
        };
        for _ in 0..MAX_GUARD_DISTANCE {
            if let &[from] = flow.graph.predecessors(block)
                && let Terminator::Branch { condition, targets, .. } = function[from].terminator
                && (targets[0] == block) != (targets[1] == block)
                && let Some((op, a, b)) = comparison_of(function, function.resolve(condition), targets[0] == block)
                && function[a].ty == low.ty
            {
                let (a, b) = (Sum::of(function, a), Sum::of(function, b));
                let (op, a, b) = if op == less || op.inverse() == less.swapped() {
                    (op, a, b)
                } else {
                    (op.swapped().unwrap_or(op), b, a)
                };
                let slack = match op {
                    _ if op == less => Some(1),
                    Op::Ne if less == Op::Ult && b.is_zero() | a.is_zero() => {
                        let other = if a.is_zero() { &b } else { &a };
                        if other == high && at_most(low, &Sum::constant(low.ty, 1))
                            || other.offset(-1) == *high && low.is_zero()
                        {
                            return true;
                        }
                        None
                    }
                    _ => (op.inverse() == less.swapped()).then_some(0),
                };
                // `a <= b` holds, and with slack so do `a + 1 <= b` and `a <= b - 1`.
                let follows = |a: Sum, b: Sum| (a == *low || at_most(low, &a)) && (b == *high || at_most(&b, high));
                if slack.is_some_and(|slack| {
                    follows(a.clone(), b.clone()) || follows(a.offset(slack), b.clone()) || follows(a, b.offset(-slack))
                }) {
                    return true;
                }
            }
            block = flow.dominators.parent(block);
        }
        false
    }
}

/// The comparison of two integers that holds when a boolean is `truth`.
fn comparison_of(function: &Function, boolean: Value, truth: bool) -> Option<(Op, Value, Value)> {
    let (Kind::Op(op), &[a, b]) = (function[boolean].kind, function[boolean].operands()) else { return None };
    let op = Some(op).filter(|op| op.is_comparison() && !function[a].ty.float && function[a].ty.bits <= 64)?;
    Some((if truth { op } else { op.inverse()? }, function.resolve(a), function.resolve(b)))
}
