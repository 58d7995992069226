//! What a constant costs, and the cheapest way to put one, or an address, in a register.

use super::memo::Made;
use super::{Bindings, Key, Model, Test, Variant, Want, members};
use smallvec::SmallVec;
use tdl_tables::{Argument, Expr, InstructionId, Op, OperandKind, Reg, RegSet, Signature, Statement, Type};
use tdlc_machine::{Inst, Referent, SymbolId};

/// A constant, or a symbol plus a constant.
pub type Leaf = (Option<SymbolId>, i64);

/// The second operand of an operation.
#[derive(Clone, Copy)]
pub enum Second {
    Register(Reg),
    Constant(i64),
}

impl Model {
    fn match_leaf(&self, variant: &Variant, ty: Type, (symbol, value): Leaf) -> Option<Bindings> {
        let mut bindings = Bindings::default();
        match (variant.checks[0].test, symbol) {
            (Test::Symbol { variable, align: ..=1 }, Some(symbol)) => {
                bindings.take_symbol(variable, symbol, value as i32).then_some(())?
            }
            (test, None) => bindings.take_constant(test, ty, value).then_some(())?,
            _ => return None,
        }
        Some(bindings)
    }

    /// What it costs to put a constant in a register, in the unit of [`Model::plain_cost`].
    pub fn constant_cost(&self, ty: Type, value: i64) -> u32 {
        self.leaf_cost(ty, (None, ty.wrap(value)))
    }

    pub fn leaf_cost(&self, ty: Type, leaf: Leaf) -> u32 {
        self.memos.leaf_costs.get((ty, leaf.0.is_some(), leaf.1), || self.find_leaf_cost(ty, leaf))
    }

    fn find_leaf_cost(&self, ty: Type, leaf: Leaf) -> u32 {
        let mut best = 16 * self.plain_cost();
        for variant in self.leaf_variants().iter().filter(|variant| variant.types.0 == ty) {
            if variant.cost >= best {
                break;
            }
            let cost = self.match_leaf(variant, ty, leaf).and_then(|bindings| self.price(variant, &bindings));
            best = best.min(cost.unwrap_or(best));
        }
        if ty.float && best == 16 * self.plain_cost() && self.float_of_bits(ty, Reg(0), Reg(0)).is_some() {
            return self.find_leaf_cost(self.word, leaf) + self.plain_cost();
        }
        best
    }

    /// What an operation on a value and a constant costs, with the constant as an immediate or in a register.
    pub fn cost_with_constant(&self, op: Op, ty: Type, constant: i64) -> u32 {
        self.memos.costs_with_constants.get((op, ty, constant), || self.find_cost_with_constant(op, ty, constant))
    }

    /// What an operation costs whose last operand is a constant, if a rule takes that constant as it is.
    pub fn immediate_cost(&self, op: Op, ty: Type, constant: i64) -> Option<u32> {
        let wants: &[Want] = if op.is_comparison() { &[Want::Condition, Want::Branch] } else { &[Want::Value] };
        let variants = wants.iter().flat_map(|&want| self.variants(op, want));
        let last = op.operand_count().clamp(2, 3) - 1;
        let simple = variants.filter(|variant| {
            variant.checks.len() == last + 2
                && variant.keys[last] == Key::CONSTANT
                && variant.keys[..last].iter().all(|&key| key == Key::ANY)
        });
        let costs = simple.filter_map(|variant| {
            let mut bindings = Bindings::default();
            let check = variant.checks[1..].iter().find(|check| usize::from(check.child) == last)?;
            bindings.take_constant(check.test, ty, constant).then(|| self.price(variant, &bindings))?
        });
        costs.min()
    }

    fn find_cost_with_constant(&self, op: Op, ty: Type, constant: i64) -> u32 {
        let in_register = self.operation_cost(Signature { op, result: ty, operand: ty });
        match self.immediate_cost(op, ty, constant) {
            Some(cost) if cost <= in_register + self.plain_cost() => cost,
            _ if constant == 0 && self.zero.is_some() => in_register,
            cost => cost.unwrap_or(u32::MAX).min(in_register + self.constant_cost(ty, constant)),
        }
    }

    /// A load of an address from a literal pool, if the target has those.
    pub fn literal(&self, register: Reg, leaf: Leaf, live: RegSet) -> Option<super::Fit> {
        let candidates = self.leaf_variants().iter().filter_map(|variant| {
            let [step] = variant.rule.steps else { return None };
            let (mut inst, unassigned) = self.instantiate(step, &self.match_leaf(variant, self.word, leaf)?)?;
            members(unassigned).for_each(|operand| inst.operands[operand] = register.0.into());
            (self.info(step.instruction).literal_bytes > 0).then_some(inst)
        });
        self.smallest(candidates, live)
    }

    /// A load of a float from a literal pool that works out the address in a word's register, if there is one.
    pub fn literal_through(&self, ty: Type, to: Reg, through: Reg, bits: i64) -> Option<Inst> {
        (0..).map(InstructionId).zip(self.target.instructions).find_map(|(id, instruction)| {
            let [output, temporary, literal] = instruction.operands else { return None };
            let loads = matches!(instruction.meaning, [Statement::SetOperand(0, Expr::Operand(_, 2)), ..])
                && matches!((output.kind, temporary.kind), (OperandKind::Output(_), OperandKind::EarlyOutput(_)))
                && literal.kind == OperandKind::Literal(ty);
            let mut inst = Inst::new(id);
            inst.operands[..3].copy_from_slice(&[to.0.into(), through.0.into(), bits]);
            (loads && !self.forms.of(id).is_empty()).then_some(inst)
        })
    }

    /// One instruction that makes a float from its bits in a word's register.
    pub fn float_of_bits(&self, ty: Type, to: Reg, from: Reg) -> Option<Inst> {
        self.variants(Op::Bitcast, Want::Value).iter().find_map(|variant| {
            let [step] = variant.rule.steps else { return None };
            (variant.types == (ty, self.word) && variant.keys[0] == Key::ANY).then_some(())?;
            let (mut inst, unassigned) = self.instantiate(step, &Bindings::default())?;
            for operand in members(unassigned) {
                let is_output = self.info(step.instruction).outputs >> operand & 1 != 0;
                inst.operands[operand] = if is_output { to } else { from }.0.into();
            }
            Some(inst)
        })
    }

    /// One instruction that applies an operation to a register and leaves the result there.
    pub fn in_place(&self, op: Op, ty: Type, register: Reg, live: RegSet) -> Option<super::Fit> {
        let simple =
            self.variants(op, Want::Value).iter().filter(|variant| variant.types.0 == ty && variant.checks.len() == 2);
        let candidates = simple.filter_map(|variant| {
            let [step] = variant.rule.steps else { return None };
            let (mut inst, unassigned) = self.instantiate(step, &Bindings::default())?;
            members(unassigned).for_each(|operand| inst.operands[operand] = register.0.into());
            Some(inst)
        });
        self.smallest(candidates, live)
    }

    /// One instruction that applies an operation to a register and a second one, or a constant, and leaves the
    /// result in the first.
    pub fn in_place_with(&self, op: Op, register: Reg, other: Second, live: RegSet) -> Option<super::Fit> {
        let variants = self.variants(op, Want::Value).iter().filter(|variant| variant.types.0 == self.word);
        let candidates = variants.filter_map(|variant| {
            let ([step], [_, first, second]) = (variant.rule.steps, &*variant.checks) else { return None };
            let mut bindings = Bindings::default();
            let other = match (first.test, second.test, other) {
                (Test::Value(..), Test::Value(_, variable), Second::Register(other)) => {
                    Some((Argument::Variable(variable), other))
                }
                (Test::Value(..), test, Second::Constant(value)) if bindings.take_constant(test, self.word, value) => {
                    None
                }
                _ => return None,
            };
            let (mut inst, unassigned) =
                self.instantiate(step, &bindings).filter(|_| bindings.satisfy(variant.rule))?;
            for operand in members(unassigned) {
                let other = other.filter(|other| other.0 == step.arguments[operand]);
                inst.operands[operand] = other.map_or(register, |other| other.1).0.into();
            }
            Some(inst)
        });
        self.smallest(candidates, live)
    }

    /// The cheapest instructions that put a leaf in a register and spare the `live` units, and their cost. A pool
    /// entry is charged in equal parts to its `sharers`.
    pub fn materialise(&self, register: Reg, ty: Type, leaf: Leaf, live: RegSet, sharers: u32) -> Option<Made> {
        let key = (register, ty, leaf.0.is_some(), leaf.1, live & self.fragile, sharers);
        let mut made = self.memos.materialised.get(key, || self.find_steps(register, ty, leaf, live, sharers))?;
        if let Some(symbol) = leaf.0 {
            let references = made.0.iter_mut().filter_map(|step| step.reference.as_mut());
            references.for_each(|reference| reference.to = Referent::Symbol(symbol));
        }
        Some(made)
    }

    fn find_steps(&self, register: Reg, ty: Type, leaf: Leaf, live: RegSet, sharers: u32) -> Option<Made> {
        let mut best: Option<Made> = None;
        for variant in self.leaf_variants().iter().filter(|variant| variant.types.0 == ty) {
            if best.as_ref().is_some_and(|best| best.1 <= self.plain_cost()) {
                break;
            }
            let Some(bindings) = self.match_leaf(variant, ty, leaf).filter(|bindings| bindings.satisfy(variant.rule))
            else {
                continue;
            };
            let mut cost = 0;
            let steps = variant.rule.steps.iter().map(|step| {
                let (mut inst, unassigned) = self.instantiate(step, &bindings)?;
                members(unassigned).for_each(|operand| inst.operands[operand] = register.0.into());
                let info = self.info(step.instruction);
                cost +=
                    self.cost(self.fit(inst, live)?.bytes, info.cycles) + self.cost(info.literal_bytes, 0) / sharers;
                Some(inst)
            });
            if let Some(steps) = steps.collect::<Option<SmallVec<_>>>()
                && best.as_ref().is_none_or(|best| cost < best.1)
            {
                best = Some((steps, cost));
            }
        }
        best
    }
}
