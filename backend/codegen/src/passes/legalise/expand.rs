//! Replaces the operations that the target lacks, or has only at a greater cost, by others or by libcalls.
//!
//! A replacement may itself hold such operations, so its nodes go back on the block's list of work.

use super::divide::{ByConstant, is_remainder, is_signed};
use super::emitter::{Emitter, Number, Parts, Scalar};
use super::passing::outlasts_epilogue;
use crate::data::Symbols;
use crate::error::{Error, Result};
use crate::ir::lir::{Block, Function, Kind, Memory, Node, Terminator, Value};
use crate::model::{Builder, Model};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Expr, Goal, How, Libcall, Op, Signature, Type};

/// Lowerings that lead to one another this many times go round in a circle.
const DEEPEST: u32 = 24;

/// The operations of a rewrite so far, each with its operands and its value.
pub type Made = Vec<(Op, Type, Parts, Value)>;

type Division = (Op, Value, Value);

struct Expander<'a> {
    emit: Emitter<'a>,
    /// The divisions that the block holds.
    divisions: FxHashSet<Division>,
    /// Those that it has made so far.
    quotients: FxHashMap<Division, Value>,
    /// The second result of each node that has been replaced.
    highs: FxHashMap<Value, Value>,
}

/// The nodes in `kept`, which is sorted, stay as they are.
pub fn expand(function: &mut Function, model: &Model, symbols: &Symbols, kept: &[Value]) -> Result<()> {
    let (divisions, quotients, highs) = Default::default();
    let mut expander = Expander { emit: Emitter::new(function, model, symbols), divisions, quotients, highs };
    for block in (0..expander.emit.build.function.blocks.len() as u32).map(Block) {
        let function = &*expander.emit.build.function;
        if function[block].nodes.iter().any(|&value| expander.is_candidate(&function[value])) {
            expander.block(block, kept)?;
        }
        make_tail_libcall(expander.emit.build.function, expander.emit.model, block);
    }
    Ok(())
}

/// Turns a libcall whose results are returned as they are into a tail call.
fn make_tail_libcall(function: &mut Function, model: &Model, block: Block) {
    let Terminator::Return(returned) = &function[block].terminator else { return };
    let live = |value: &Value| !matches!(function[*value].kind, Kind::Result(_) | Kind::Alias);
    let Some(position) = function[block].nodes.iter().rposition(live).filter(|_| function.frame.calls.may_be_tail)
    else {
        return;
    };
    let node = function[block].nodes[position];
    let Kind::Call(call) = function[node].kind else { return };
    let results = &function.calls[call as usize].results;
    let passes_on = returned.iter().enumerate().all(|(index, &(value, register))| {
        let value = &function[function.resolve(value)];
        value.kind == Kind::Result(index as u8) && value.operand(0) == node && results[index].1 == register
    });
    if passes_on
        && !returned.is_empty()
        && function.calls[call as usize].pure
        && outlasts_epilogue(model, &function.calls[call as usize])
    {
        let count = returned.len();
        function.calls[call as usize].results.truncate(count);
        function[block].nodes.truncate(position);
        function[block].terminator = Terminator::TailCall { call, required: false };
    }
}

impl Expander<'_> {
    fn signature(&self, op: Op, node: &Node) -> Signature {
        let operand = node.operands().get(usize::from(op == Op::Select));
        Signature { op, result: node.ty, operand: operand.map_or(Type::NONE, |&value| self.emit.build.ty(value)) }
    }

    #[inline]
    fn is_candidate(&self, node: &Node) -> bool {
        match node.kind {
            Kind::Op(Op::UDiv | Op::SDiv | Op::URem | Op::SRem) => true,
            Kind::Op(Op::Mul) if self.constant_operand(node).is_some() => true,
            Kind::Op(op @ (Op::Shl | Op::LShr | Op::AShr | Op::ShlWide | Op::LShrWide | Op::AShrWide)) => {
                self.emit.shifts_slowly(op, node.ty)
            }
            Kind::Op(op) | Kind::Effect(op) => !self.emit.model.is_native(self.signature(op, node)),
            _ => false,
        }
    }

    /// The other operand, and the constant.
    fn constant_operand(&self, node: &Node) -> Option<(Value, i64)> {
        let function = &*self.emit.build.function;
        let [a, b] = [0, 1].map(|index| function.resolve(node.operand(index)));
        function.constant(b).map(|constant| (a, constant)).or_else(|| Some((b, function.constant(a)?)))
    }

    fn block(&mut self, block: Block, kept: &[Value]) -> Result<()> {
        let function = &mut *self.emit.build.function;
        let nodes = std::mem::take(&mut function[block].nodes);
        self.emit.shared_calls.clear();
        self.quotients.clear();
        self.divisions.clear();
        for &value in &nodes {
            if let node @ Node { kind: Kind::Op(op @ (Op::UDiv | Op::SDiv)), .. } = function[value] {
                self.divisions.insert((op, function.resolve(node.operand(0)), function.resolve(node.operand(1))));
            }
        }
        let mut work: Vec<(Value, u32)> = nodes.into_iter().rev().map(|value| (value, 0)).collect();
        while let Some((value, depth)) = work.pop() {
            let function = &mut *self.emit.build.function;
            let mut node = function[value];
            if node.kind == Kind::Result(1)
                && let Some(&high) = self.highs.get(&node.operand(0))
            {
                function.replace(value, high);
                continue;
            }
            node.operands_mut().iter_mut().for_each(|operand| *operand = function.resolve(*operand));
            function[value] = node;
            let done = function[block].nodes.len();
            let results = if self.is_candidate(&node) && kept.binary_search(&value).is_err() {
                self.replacement(block, value, &node)?
            } else {
                None
            };
            let function = &mut *self.emit.build.function;
            let Some(results) = results else {
                function[block].nodes.push(value);
                continue;
            };
            if depth == DEEPEST {
                return Err(Error::new(node.source, "the description's lowerings of this operation never end"));
            }
            work.extend(function[block].nodes.drain(done..).rev().map(|new| (new, depth + 1)));
            if let Some(&low) = results.first() {
                function.replace(value, low);
            }
            if let Some(&high) = results.get(1) {
                self.highs.insert(value, high);
            }
        }
        Ok(())
    }

    /// The results of what takes a node's place, unless it stays.
    fn replacement(&mut self, block: Block, value: Value, node: &Node) -> Result<Option<Parts>> {
        let (Kind::Op(op) | Kind::Effect(op)) = node.kind else { return Ok(None) };
        let Builder { block: at, source, native_only, .. } = &mut self.emit.build;
        (*at, *source, *native_only) = (block, node.source, true);
        let cheaper = match op {
            Op::Mul => self
                .constant_operand(node)
                .filter(|&(_, multiplier)| self.emit.prefers_terms(node.ty, multiplier))
                .map(|(other, multiplier)| self.emit.multiply_by_terms(other, multiplier)),
            Op::UDiv | Op::SDiv => self.quotient(op, value, node),
            Op::URem | Op::SRem => self.remainder(op, node),
            Op::Shl | Op::LShr | Op::AShr | Op::ShlWide | Op::LShrWide | Op::AShrWide
                if let [words @ .., amount] = node.operands()
                    && let Some(amount) = self.emit.build.function.constant(*amount) =>
            {
                let has_rule = self.emit.model.immediate_cost(op, node.ty, amount).is_some();
                match self.emit.plan_shift(op, node.ty, amount) {
                    Some((steps, _)) if steps.len() > 1 || !has_rule => {
                        return Ok(Some(self.emit.shift_in_steps(op, node.ty, words, &steps)));
                    }
                    _ if has_rule => return Ok(None),
                    _ => None,
                }
            }
            _ => None,
        };
        let signature = self.signature(op, node);
        let results = match cheaper {
            Some(cheaper) => Some(smallvec![cheaper]),
            None if self.emit.model.is_native(signature) => None,
            None => Some(self.lower(signature, node)),
        };
        self.emit.check().map(|()| results)
    }

    /// The plan for a division by a constant, if following it is cheaper than dividing.
    fn plan(&self, op: Op, node: &Node) -> Option<(Number, ByConstant)> {
        let emit = &self.emit;
        let (left, right) = (emit.whole(node.operand(0)), emit.whole(node.operand(1)));
        let plan = emit.plan_division(op, &left, &right)?;
        let division = if is_signed(op) { Op::SDiv } else { Op::UDiv };
        let divisor = emit.model.constant_cost(node.ty, emit.build.function.constant(right.low())?);
        let by_product = emit.cost(Op::Mul, node.ty) + emit.model.plain_cost();
        let (mut planned, mut direct) = (emit.plan_cost(node.ty, plan), emit.cost(division, node.ty) + divisor);
        if is_remainder(op) {
            planned += if plan.is_shift() { emit.model.plain_cost() } else { by_product + divisor };
            direct += if emit.has(division, node.ty) && !emit.has(op, node.ty) { by_product } else { 0 };
        }
        // A shift also spares the program the runtime's division.
        let pays = if plan.is_shift() { planned <= direct || !emit.has(division, node.ty) } else { planned < direct };
        (pays && (emit.model.optimise || plan.is_shift())).then_some((left, plan))
    }

    fn quotient(&mut self, op: Op, value: Value, node: &Node) -> Option<Value> {
        let first = *self.quotients.entry((op, node.operand(0), node.operand(1))).or_insert(value);
        if first != value {
            return Some(self.emit.build.function.resolve(first));
        }
        let (dividend, plan) = self.plan(op, node)?;
        Some(self.emit.quotient(&dividend, plan).low())
    }

    fn remainder(&mut self, op: Op, node: &Node) -> Option<Value> {
        let (a, b, ty) = (node.operand(0), node.operand(1), node.ty);
        let division = if is_signed(op) { Op::SDiv } else { Op::UDiv };
        let plan = self.plan(op, node);
        if let Some((dividend, plan)) = plan.as_ref().filter(|plan| plan.1.is_shift()) {
            return Some(self.emit.remainder_by_shift(dividend, *plan).low());
        }
        let libcall = |op| match self.emit.model.lowerings(Signature { op, result: ty, operand: ty }).next()?.how {
            How::Call(libcall) if !self.emit.has(op, ty) => Some(libcall.name),
            _ => None,
        };
        let beside_division = self.divisions.contains(&(division, a, b))
            && self.emit.has(Op::Mul, ty)
            && match libcall(op) {
                None => self.emit.model.goal == Goal::Speed,
                name => name != libcall(division),
            };
        (plan.is_some() || beside_division).then(|| {
            let quotient = self.emit.build.push(Kind::Op(division), ty, &[a, b]);
            let product = self.emit.build.binary(Op::Mul, quotient, b);
            self.emit.build.binary(Op::Sub, a, product)
        })
    }

    fn lower(&mut self, signature: Signature, node: &Node) -> Parts {
        let op = signature.op;
        match self.emit.model.lowerings(signature).next().map(|lowering| &lowering.how) {
            Some(How::Rewrite(results)) => {
                let mut made = Vec::new();
                results.iter().map(|result| self.emit.rewrite(result, node.operands(), &mut made)).collect()
            }
            Some(How::Call(libcall)) => self.libcall(libcall, op, node),
            None if op.is_comparison() && signature.operand.float => {
                let [left, right] = [0, 1].map(|index| self.emit.whole(node.operand(index)));
                smallvec![self.emit.compare_by_libcall(op, &left, &right)]
            }
            None => {
                let Signature { result, operand, .. } = signature;
                self.emit
                    .fail(format!("the target has no rule or lowering for `{}` from {operand} to {result}", op.name()));
                Parts::new()
            }
        }
    }

    fn libcall(&mut self, libcall: &Libcall, op: Op, node: &Node) -> Parts {
        let emit = &mut self.emit;
        let two_words = Scalar::int(2 * emit.word_bits);
        let pair = |first: usize| Number::new(two_words, node.operands()[first..first + 2].into());
        let single = |index: usize| emit.whole(node.operand(index));
        let operands: SmallVec<[Number; 3]> = match op {
            Op::UltWide | Op::UgeWide | Op::SltWide | Op::SgeWide | Op::AddWide | Op::SubWide => {
                smallvec![pair(0), pair(2)]
            }
            Op::ShlWide | Op::LShrWide | Op::AShrWide => smallvec![pair(0), single(2)],
            Op::UMulAddWide | Op::SMulAddWide => smallvec![single(0), single(1), pair(2)],
            _ => (0..node.operands().len()).map(single).collect(),
        };
        let ty = if op.has_two_results() { two_words } else { node.ty.into() };
        emit.libcall(libcall, ty, &operands, matches!(node.kind, Kind::Op(_))).parts
    }
}

impl Emitter<'_> {
    /// Builds an expression, and a part of it that occurs twice only once.
    pub fn rewrite(&mut self, expression: &'static Expr, operands: &[Value], made: &mut Made) -> Value {
        match *expression {
            Expr::Constant(ty, value) => self.build.constant(ty, value),
            Expr::Operand(ty, index) if ty.is_vector() => self.view(operands[usize::from(index)], ty),
            Expr::Operand(_, index) => operands[usize::from(index)],
            Expr::Apply(_, Op::Shuffle, [.., Expr::Constant(..), Expr::Constant(..)]) => {
                self.rewrite_shuffle(expression, operands, made)
            }
            Expr::Register(ty, register) => self.build.push(Kind::ReadRegister(register), ty, &[]),
            Expr::Apply(ty, op, inner) => {
                let inner: Parts = inner.iter().map(|inner| self.rewrite(inner, operands, made)).collect();
                if let Some(earlier) = made.iter().find(|made| (made.0, made.1) == (op, ty) && made.2 == inner) {
                    return earlier.3;
                }
                let value = match op {
                    Op::Trap | Op::DebugTrap | Op::Fence => self.build.push(Kind::Effect(op), ty, &[]),
                    Op::View => self.view(inner[0], ty),
                    _ if op.is_load() => self.build.load(op, self.model.register_type(ty), inner[0], Memory::default()),
                    _ if op.is_store() => {
                        let own = self.build.ty(inner[0]);
                        let stored =
                            if own.is_vector() { self.view(inner[0], self.model.register_type(own)) } else { inner[0] };
                        self.build.push(Kind::Memory(op, Memory::default()), ty, &[stored, inner[1]])
                    }
                    _ if ty.is_vector() || op.is_of_lanes() => self.on_vectors(op, ty, &inner),
                    _ => self.build.op(op, ty, &inner),
                };
                made.push((op, ty, inner, value));
                value
            }
            Expr::Here(ty) | Expr::Next(ty) => {
                self.fail_with(ty.into(), "a lowering cannot use an instruction's address").low()
            }
        }
    }
}
