//! Folds an addition to a base register into a neighbouring load or store, as an update before or after the access.

use super::accesses::plain;
use crate::ir::graph::Graph;
use crate::ir::physical::{Function, Inst};
use crate::model::Model;
use tdl_tables::{Base, Reg, RegSet, Role};

/// How far from an addition the access may be.
const REACH: usize = 16;

pub fn fold_updates(function: &mut Function, graph: &Graph, model: &Model) {
    if model.roles.accesses.iter().all(|shape| shape.access.update.is_none()) && model.roles.multiples.is_empty() {
        return;
    }
    for &block in &graph.order {
        let insts = &mut function[block].insts;
        let mut gone: Vec<usize> = Vec::new();
        for position in 0..insts.len() {
            let Some((base, step)) = increment(&insts[position], model) else { continue };
            let touches = |other: &usize| {
                (insts[*other].uses | insts[*other].defs).intersects(model.units(base))
                    && gone.binary_search(other).is_err()
            };
            let earlier = (position.saturating_sub(REACH)..position).rev().find(touches);
            let later = (position + 1..insts.len()).take(REACH).find(touches);
            // Memory between the two places of the stack pointer must not be touched meanwhile.
            let is_safe = |other: &usize| base != model.stack_pointer() || other.abs_diff(position) == 1;
            let folded = [earlier, later].into_iter().flatten().filter(is_safe).find_map(|other| {
                let code = match step {
                    Step::Constant(amount) => with_update(&insts[other], base, amount, other < position, model)?,
                    Step::Register(index) => {
                        let between = &insts[other.min(position)..=other.max(position)];
                        between.iter().all(|it| !it.defs.intersects(model.units(index))).then_some(())?;
                        with_indexed_update(&insts[other], base, index, other < position, model)?
                    }
                };
                let cost = model.cost(model.fit(code, RegSet::ALL)?.bytes, model.cycles_of(&code));
                (cost < model.cost_of(&insts[other], RegSet::EMPTY) + model.cost_of(&insts[position], RegSet::EMPTY))
                    .then_some((other, code))
            });
            if let Some((other, code)) = folded {
                insts[other] = insts[other].replaced(model, code);
                gone.push(position);
            }
        }
        let mut position = 0..;
        insts.retain(|_| position.next().is_none_or(|position| gone.binary_search(&position).is_err()));
    }
}

#[derive(Clone, Copy)]
enum Step {
    Constant(i64),
    Register(Reg),
}

/// The register that an instruction adds to, and what it adds.
#[inline]
fn increment(inst: &Inst, model: &Model) -> Option<(Reg, Step)> {
    if let (Role::Add { to, left, right }, Some(code)) = (inst.role(model), inst.code()) {
        let is_word = model.target[code.instruction].operands[usize::from(to)]
            .kind
            .class()
            .is_some_and(|class| model.target[class].ty == model.word);
        let [to, left, right] = [to, left, right].map(|operand| code.register(operand));
        return (is_word && (left == to) != (right == to))
            .then_some((to, Step::Register(if left == to { right } else { left })));
    }
    let Role::AddImmediate { to, from, amount, subtracts } = inst.role(model) else { return None };
    let code = inst.code().filter(|code| code.register(to) == code.register(from) && code.reference.is_none())?;
    let is_word = model.target[code.instruction].operands[usize::from(amount)].kind
        == tdl_tables::OperandKind::Immediate(model.word);
    let amount = code.operands[usize::from(amount)];
    is_word.then_some((code.register(to), Step::Constant(if subtracts { -amount } else { amount })))
}

/// An access that also adds `amount` to its base. It came before the addition if `first`, and else after.
fn with_update(inst: &Inst, base: Reg, amount: i64, first: bool, model: &Model) -> Option<tdlc_machine::Inst> {
    let code = inst.code()?;
    if let Role::Multiple(own) = inst.role(model) {
        let (Base::Operand(operand), None) = (own.base, own.update) else { return None };
        let registers = model.list_registers(code, own.list);
        let bytes: i64 = registers.iter().map(|each| i64::from(model.target[each].bits / 8)).sum();
        let moves_past = first && amount == if own.below { -bytes } else { bytes };
        return (moves_past && code.register(operand) == base)
            .then(|| updating_list(model, own.store, own.below, base, registers))?;
    }
    let access = plain(inst, model).filter(|access| access.base == base)?;
    let second = access.shape.access.second.map(|operand| code.register(operand));
    if access.value == base || second == Some(base) {
        return None;
    }
    let from_old = if first { access.offset } else { access.offset + amount };
    let before = [0, amount].iter().position(|&offset| offset == from_old)? == 1;
    let alignment = 1u32 << inst.memory.align_log2;
    let shapes = model.roles.accesses.iter().filter(|shape| {
        shape.is_like(&access.shape)
            && shape.access.second.is_some() == second.is_some()
            && shape.access.update.is_some_and(|update| update.before == before)
            && u32::from(model.target[shape.instruction].alignment) <= alignment
    });
    let updating = shapes.filter_map(|shape| {
        let mut code = shape.make(access.value, base, amount)?;
        shape
            .access
            .second
            .zip(second)
            .into_iter()
            .for_each(|(operand, second)| code.operands[usize::from(operand)] = second.0.into());
        Some(code)
    });
    let values: RegSet = second.into_iter().chain([access.value]).collect();
    let is_list = access.shape.is_whole() && second.is_none_or(|second| second > access.value) && !inst.memory.volatile;
    let bytes = i64::from(access.shape.access.bytes) * values.len() as i64;
    let fits_list = is_list && amount == if before { -bytes } else { bytes } && alignment >= model.word.bytes();
    let list = fits_list.then(|| updating_list(model, access.shape.access.store, before, base, values)).flatten();
    model.smallest(updating.chain(list), RegSet::ALL).map(|fit| fit.inst)
}

/// The same for an access at the base itself, and the value of a register.
fn with_indexed_update(inst: &Inst, base: Reg, index: Reg, first: bool, model: &Model) -> Option<tdlc_machine::Inst> {
    let access = plain(inst, model)
        .filter(|it| it.base == base && it.offset == 0 && it.value != base && it.shape.access.second.is_none())?;
    let shapes = model.roles.accesses.iter().filter(|shape| {
        shape.is_like(&access.shape)
            && shape.access.second.is_none()
            && shape.access.update.is_some_and(|update| update.before != first)
    });
    let updating = shapes.filter_map(|shape| {
        let operand = shape.access.index.filter(|it| it.shift == tdl_tables::Shift::Fixed(0))?.register;
        let mut code = shape.make(access.value, base, 0)?;
        code.operands[usize::from(operand)] = index.0.into();
        Some(code)
    });
    model.smallest(updating, RegSet::ALL).map(|fit| fit.inst)
}

fn updating_list(model: &Model, store: bool, below: bool, base: Reg, registers: RegSet) -> Option<tdlc_machine::Inst> {
    let like = model
        .roles
        .multiples
        .iter()
        .filter(|(_, each)| each.store == store && each.below == below && !registers.contains(base));
    let candidates = like.filter_map(|&(id, multiple)| {
        let (Base::Operand(input), Some(Base::Operand(output))) = (multiple.base, multiple.update) else { return None };
        let mut code = tdlc_machine::Inst::new(id);
        (code.operands[usize::from(input)], code.operands[usize::from(output)]) = (base.0.into(), base.0.into());
        code.operands[usize::from(multiple.list)] = model.list_mask(registers);
        (model.list_registers(&code, multiple.list) == registers).then_some(code)
    });
    model.smallest(candidates, RegSet::ALL).map(|fit| fit.inst)
}
