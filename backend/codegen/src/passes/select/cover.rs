//! The cheapest rule for each node, by dynamic programming over its operands.
//!
//! That is exact for trees. A value with several uses is there whatever one user does, so it costs that user nothing,
//! unless every user is of a kind that can fold it; they then share its cost.

use super::Surroundings;
use super::loads::Loads;
use super::matcher::{Match, candidates, match_into, operation};
use crate::ir::lir::{Block, Flow, Function, INCOMING, Kind, Uses, Value};
use crate::ir::mir::Remat;
use crate::model::{Variant, Want};
use std::cell::Cell;
use tdl_tables::{Goal, Op};

/// The most comparisons that one chain of conditions may have.
const MAX_CHAIN: u8 = 8;

#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    pub variant: Option<&'a Variant>,
    pub cost: u32,
}

#[derive(Clone, Copy, Default)]
struct Facts<'a> {
    value: Choice<'a>,
    condition: Choice<'a>,
    chain: u8,
    /// Some user needs it in a register whatever is chosen.
    escapes: bool,
}

pub struct Cover<'a> {
    pub function: &'a Function,
    pub uses: &'a Uses,
    pub flow: &'a Flow,
    pub surroundings: Surroundings<'a>,
    facts: Vec<Facts<'a>>,
    loads: Loads,
    /// Worked out when first asked for; zero until then.
    remat_costs: Vec<Cell<u32>>,
}

impl<'a> Cover<'a> {
    pub fn new(function: &'a Function, uses: &'a Uses, flow: &'a Flow, surroundings: Surroundings<'a>) -> Cover<'a> {
        let (facts, remat_costs) =
            (vec![Facts::default(); function.nodes.len()], vec![Cell::new(0); function.nodes.len()]);
        let folds = surroundings.model.roles.has_memory_operands && surroundings.model.optimise;
        let loads = if folds { Loads::new(function, uses, &flow.graph) } else { Loads::default() };
        let mut cover = Cover { function, uses, flow, surroundings, facts, loads, remat_costs };
        cover.find_escapes();
        for &block in &flow.graph.order {
            for &value in &function[block].nodes {
                cover.choose(value);
            }
        }
        cover
    }

    fn find_escapes(&mut self) {
        let (function, facts) = (self.function, &mut self.facts);
        for &block in &self.flow.graph.order {
            for &value in &function[block].nodes {
                let node = &function[value];
                match node.kind {
                    Kind::Memory(op, _) if op.is_store() => facts[node.operand(0).index()].escapes = true,
                    Kind::Memory(..) => {}
                    // A sum folds only into an address, while a shift or an extension may fold into arithmetic.
                    Kind::Op(op) => {
                        for &operand in node.operands() {
                            let folds = match function[operand].kind {
                                Kind::Op(Op::SExt | Op::ZExt | Op::SExt16 | Op::AShr) if op == Op::Mul => true,
                                Kind::Op(Op::Shl | Op::LShr | Op::AShr | Op::RotR | Op::SExt | Op::ZExt) => {
                                    matches!(op, Op::Add | Op::AddWide | Op::Sub | Op::Shl | Op::And | Op::Or | Op::Xor)
                                }
                                _ => false,
                            };
                            facts[operand.index()].escapes |= !folds;
                        }
                    }
                    _ => function.each_operand(value, |operand| facts[operand.index()].escapes = true),
                }
            }
            function.each_terminator_operand(block, |operand| facts[operand.index()].escapes = true);
        }
    }

    fn choose(&mut self, value: Value) {
        let (node, model) = (&self.function[value], self.surroundings.model);
        let Some(op) = operation(node) else { return };
        let want = Want::value_of(node.kind);
        if want == Want::Value
            && (op.is_comparison() || matches!(op, Op::And | Op::Or) && self.function.is_boolean(value))
        {
            let condition =
                self.cheapest(value, node.block, candidates(self.function, node, model.variants(op, Want::Condition)));
            let longest = node.operands().iter().map(|operand| self.facts[operand.index()].chain).max().unwrap_or(0);
            let facts = &mut self.facts[value.index()];
            facts.chain = if op.is_comparison() { 1 } else { longest.saturating_add(1) };
            facts.condition = if facts.chain <= MAX_CHAIN { condition } else { Choice::default() };
        }
        if self.same_register(value).is_some() || self.remat(value).is_some() {
            self.facts[value.index()].value.cost = self.cost_in_register(node.operand(0), node.block);
            return;
        }
        let by_condition = self.condition(value).map_or(&[][..], |_| model.condition_variants(Want::Value));
        let direct = candidates(self.function, node, model.variants(op, want));
        self.facts[value.index()].value = self.cheapest(value, node.block, direct.chain(by_condition));
    }

    /// The variant that computes a node's value or has its effect.
    #[inline]
    pub fn value(&self, value: Value) -> Option<&'a Variant> {
        self.facts[value.index()].value.variant
    }

    /// The node whose rule puts a boolean in the flags, and that rule.
    #[inline]
    pub fn condition(&self, value: Value) -> Option<(Value, Choice<'a>)> {
        let choice =
            |value: Value| Some((value, self.facts[value.index()].condition)).filter(|found| found.1.variant.is_some());
        let node = &self.function[value];
        let tests_boolean = matches!(node.kind, Kind::Op(Op::Ne)) && self.function.constant(node.operand(1)) == Some(0);
        let chain = tests_boolean.then(|| choice(node.operand(0))).flatten().filter(|chain| self.uses.of(chain.0) == 1);
        match (chain, choice(value)) {
            (Some(chain), Some(own)) if own.1.cost < chain.1.cost => Some(own),
            (chain, own) => chain.or(own),
        }
    }

    /// The variant for a branch on a boolean at the end of `block`.
    pub fn branch(&self, condition: Value, block: Block) -> Option<&'a Variant> {
        let (node, model) = (&self.function[condition], self.surroundings.model);
        let direct = candidates(self.function, node, model.variants(operation(node)?, Want::Branch));
        self.cheapest(condition, block, direct.chain(model.condition_variants(Want::Branch))).variant
    }

    #[inline]
    fn cheapest(&self, root: Value, block: Block, variants: impl Iterator<Item = &'a Variant>) -> Choice<'a> {
        let mut best = Choice { variant: None, cost: u32::MAX };
        let mut found = Match::default();
        for variant in variants {
            if variant.cost >= best.cost {
                continue;
            }
            let may_fold = |value: Value| self.may_fold(value, root);
            if match_into(&mut found, self.function, self.surroundings, variant, root, may_fold).is_none() {
                continue;
            }
            let Some(inputs) = self.cost_of_inputs(&found, block).filter(|&inputs| inputs + variant.cost < best.cost)
            else {
                continue;
            };
            if let Some(steps) = self.surroundings.model.price(variant, &found.bindings)
                && steps + inputs < best.cost
            {
                best = Choice { variant: Some(variant), cost: steps + inputs };
            }
        }
        if best.variant.is_some() { best } else { Choice::default() }
    }

    /// Folding a node from outside a loop into it would keep all its operands alive through the loop.
    #[inline]
    pub fn may_fold(&self, value: Value, root: Value) -> bool {
        let (node, loops) = (&self.function[value], &self.flow.loops);
        if matches!(node.kind, Kind::Memory(..)) {
            return self.loads.may_fold(self.function, value, root);
        }
        let user = self.function[root].block;
        node.block == user
            || node.operands().get(1).is_none_or(|&right| self.function[right].floats())
            || self.uses.of(value) == 1 && loops.of(node.block) == loops.of(user)
    }

    #[inline]
    pub fn cost_of_inputs(&self, found: &Match, block: Block) -> Option<u32> {
        let registers = crate::model::members(found.registers);
        let mut cost: u32 = registers.map(|variable| self.cost_in_register(found.values[variable], block)).sum();
        if let Some((_, boolean, _)) = found.condition {
            cost += self.condition(boolean)?.1.cost;
        }
        // Only differences matter, and those show within a few levels.
        Some(cost.min(1 << 24))
    }

    #[inline]
    fn cost_in_register(&self, value: Value, block: Block) -> u32 {
        let (node, model, uses) = (&self.function[value], self.surroundings.model, self.uses.of(value).max(1));
        if node.floats() {
            if node.kind == Kind::Constant(0) && !node.ty.float && model.zero.is_some() {
                return 1;
            }
            let hoisted = model.goal == Goal::Speed && self.flow.loops.of(block).is_some();
            let shared = self.remat_cost(value) / (uses.min(3) + if hoisted { 3 } else { 0 });
            return shared + if uses > 1 || hoisted { model.plain_cost() / 4 } else { 0 };
        }
        let facts = &self.facts[value.index()];
        match uses {
            // Only a larger pattern covers it.
            _ if facts.value.variant.is_none()
                && matches!(node.kind, Kind::Op(Op::UMin | Op::UMax | Op::SMin | Op::SMax)) =>
            {
                1 << 20
            }
            // Where it is a tie, a vector that a rule can do without is left out.
            _ if matches!(node.kind, Kind::Lanes(_))
                && (uses > 1 || self.flow.loops.of(node.block) != self.flow.loops.of(block)) =>
            {
                1
            }
            // Each user of a comparison can have it in the flags instead.
            _ if matches!(node.kind, Kind::Op(op) if op.is_comparison()) => facts.value.cost,
            _ if self.flow.loops.of(node.block) != self.flow.loops.of(block) && facts.escapes => 0,
            1 => facts.value.cost,
            _ if facts.escapes => 0,
            // Each access that folds an address counts the operands of that too.
            _ if node.kind == Kind::Op(Op::Add) => {
                let own = facts.value.variant.map_or(0, |variant| variant.cost).min(facts.value.cost);
                facts.value.cost - own + own / uses
            }
            _ => facts.value.cost.min(2 * model.plain_cost()) / uses,
        }
    }

    /// How to make a value from nothing, if that is possible.
    #[inline]
    pub fn remat(&self, value: Value) -> Option<Remat> {
        let node = &self.function[value];
        Some(match node.kind {
            Kind::Constant(constant) => Remat::Constant(constant),
            Kind::Symbol(symbol, offset) if self.surroundings.symbols.may_be_absent(symbol) => {
                Remat::Distant(symbol, offset)
            }
            Kind::Symbol(symbol, offset) => Remat::Symbol(symbol, offset),
            Kind::Slot(slot, offset) => Remat::Address(slot, offset),
            Kind::Undefined => Remat::Undefined,
            Kind::OutgoingBytes => {
                let align = self.surroundings.model.convention.stack_alignment;
                let bytes = self.function.frame.calls.outgoing_bytes.next_multiple_of(align.into());
                Remat::Constant(i64::from(bytes) + i64::from(self.surroundings.model.return_address.gap))
            }
            Kind::Memory(op, memory) if memory.invariant && !memory.volatile && op.is_load() => {
                let Kind::Slot(INCOMING, offset) = self.function[node.operand(0)].kind else { return None };
                Remat::Argument(op, offset)
            }
            _ => return None,
        })
    }

    pub fn remat_cost(&self, value: Value) -> u32 {
        let (known, model, ty) = (&self.remat_costs[value.index()], self.surroundings.model, self.function[value].ty);
        if known.get() == 0 {
            known.set(match self.remat(value) {
                Some(Remat::Constant(constant)) => model.constant_cost(ty, constant),
                Some(Remat::Symbol(symbol, offset) | Remat::Distant(symbol, offset)) => {
                    model.leaf_cost(ty, (Some(symbol), offset.into()))
                }
                Some(Remat::Address(_, offset)) if offset % model.word.bytes() as i32 != 0 => 2 * model.plain_cost(),
                Some(Remat::Address(..)) => model.plain_cost(),
                Some(Remat::Argument(..)) => model.cost(model.class(ty).spill_bytes.0, model.class(ty).load_cycles),
                Some(Remat::Undefined) | None => 1,
            });
        }
        known.get()
    }

    /// The operand of a truncation, a zero extension or a view that needs no instruction.
    #[inline]
    pub fn same_register(&self, value: Value) -> Option<Value> {
        let (node, model) = (&self.function[value], self.surroundings.model);
        let (Kind::Op(op @ (Op::Trunc | Op::ZExt)) | Kind::Lanes(op @ Op::View)) = node.kind else { return None };
        let (input, from) = (node.operand(0), self.function[node.operand(0)].ty);
        let is_written = || self.value(input).is_some_and(|variant| !variant.rule.steps.is_empty());
        if op == Op::View {
            return (from.bits >= node.ty.bits || is_written()).then_some(input);
        }
        // An instruction that writes the narrow register has cleared the rest.
        let cleared = || model.class(from).clears_rest && is_written();
        (model.shares_registers(from, node.ty) && (op == Op::Trunc || cleared())).then_some(input)
    }
}
