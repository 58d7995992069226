//! Drops comparisons whose flags an instruction nearby can set on its way.

use crate::ir::graph::Graph;
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Inst, Liveness};
use crate::model::{Model, members};
use smallvec::SmallVec;
use tdl_tables::{ConditionId, FlagSetter, OperandKind, RegSet, Role};

/// How far before a comparison its replacement is looked for.
const REACH: usize = 8;
/// How far after it the end of its flags' life is looked for.
const LONGEST_SEARCH: usize = 128;

pub fn reuse_flags(function: &mut Function, graph: &Graph, liveness: &Liveness, model: &Model) {
    if model.flags.is_empty() {
        return;
    }
    for &block in &graph.order {
        let live_out = liveness.live_out(function, block);
        let data = &mut function[block];
        let fused = data.insts.last().copied().filter(|_| data.exit == Exit::Branch);
        if let Some((fused, [compare, branch])) = fused.and_then(|fused| Some((fused, model.spelled_out(&fused)?))) {
            // A branch that compares for itself may need two instructions to reach; one on flags reaches further.
            let position = data.insts.len() - 1;
            data.insts.splice(position.., [compare, branch]);
            if !absorb(&mut data.insts, position, live_out, model) {
                data.insts.splice(position.., [fused]);
            }
        }
        for position in (0..data.insts.len()).rev() {
            if position < data.insts.len() && only_sets_flags(&data.insts[position], model) {
                absorb(&mut data.insts, position, live_out, model);
            }
        }
    }
}

pub(super) fn only_sets_flags(inst: &Inst, model: &Model) -> bool {
    let is_setter = |code: &tdlc_machine::Inst| model.info(code.instruction).outputs == 0;
    !inst.defs.is_empty()
        && inst.defs.is_subset(model.flags)
        && !inst.uses.intersects(model.flags)
        && inst.is_pure(model)
        && inst.code().is_some_and(is_setter)
}

/// Tries to let an earlier instruction set the flags that the one at `position` sets.
fn absorb(insts: &mut Vec<Inst>, position: usize, live_out: RegSet, model: &Model) -> bool {
    let (compare, target) = (insts[position], model.target);
    let Some(&code) = compare.code() else { return false };
    let inputs = |code: &tdlc_machine::Inst| {
        let info = model.info(code.instruction);
        members(info.inputs | info.immediates).map(|operand| code.operands[operand]).collect::<SmallVec<[i64; 4]>>()
    };
    let tested = match target[code.instruction].role {
        Role::Compare { left, right } => {
            let operands = target[code.instruction].operands;
            let is_zero = match operands[usize::from(right)].kind {
                OperandKind::Input(_) => target[code.register(right)].constant == Some(0),
                _ => code.operands[usize::from(right)] == 0,
            };
            is_zero.then_some((code.register(left), operands[usize::from(left)].kind))
        }
        _ => None,
    };
    for earlier in (position.saturating_sub(REACH)..position).rev() {
        let inst = insts[earlier];
        let setter = inst
            .code()
            .filter(|own| own.reference.is_none())
            .and_then(|own| Some((*own, target[own.instruction].flag_setter?)));
        if let Some((own, setter)) = setter {
            let output = members(model.info(own.instruction).outputs).next();
            let gives = |(register, kind): (_, OperandKind)| {
                let widths = (kind, output.map(|output| target[own.instruction].operands[output].kind));
                matches!(widths, (OperandKind::Input(a), Some(OperandKind::Output(b))) if target[a].ty == target[b].ty)
                    && output.is_some_and(|output| own.register(output as u8) == register)
            };
            let renamed = if setter.same_as == Some(code.instruction)
                && inputs(&own) == inputs(&code)
                && !inst.defs.intersects(compare.uses)
            {
                Some(SmallVec::new())
            } else {
                tested
                    .filter(|&tested| gives(tested))
                    .and_then(|_| retest(&insts[position + 1..], &setter, live_out, model))
            };
            if let Some(renamed) = renamed
                && replace(
                    insts,
                    earlier,
                    position,
                    tdlc_machine::Inst { instruction: setter.instruction, ..own },
                    model,
                )
            {
                renamed.into_iter().for_each(|(offset, user)| insts[position + offset] = user);
                return true;
            }
        }
        // An opaque instruction may be one that writes the status register.
        if inst.defs.intersects(compare.uses) || inst.code().is_some_and(|own| target[own.instruction].effects.opaque) {
            break;
        }
    }
    false
}

/// The readers of a comparison with zero among `after`, with the conditions that say the same after the setter.
fn retest(
    after: &[Inst],
    setter: &FlagSetter,
    live_out: RegSet,
    model: &Model,
) -> Option<SmallVec<[(usize, Inst); 2]>> {
    // What changes some flags leaves the others to be read.
    let (mut renamed, mut standing) = (SmallVec::new(), model.flags);
    for (offset, inst) in after.iter().enumerate() {
        (offset < LONGEST_SEARCH).then_some(())?;
        if inst.uses.intersects(standing) {
            let mut code = *inst.code().filter(|_| offset < REACH && (inst.uses & model.flags).is_subset(standing))?;
            let operand = model.condition_operand(&code)?;
            let (_, same) =
                setter.zero_tests.iter().find(|pair| pair.0 == ConditionId(code.operands[operand] as u8))?;
            code.operands[operand] = same.0.into();
            renamed.push((offset, inst.replaced(model, code)));
        }
        standing -= inst.defs;
        if standing.is_empty() {
            break;
        }
    }
    (!standing.intersects(live_out)).then_some(renamed)
}

/// Puts `setter` in the place of both the instruction at `earlier` and the comparison at `position`.
fn replace(insts: &mut Vec<Inst>, earlier: usize, position: usize, setter: tdlc_machine::Inst, model: &Model) -> bool {
    let (old, between) = (insts[earlier], &insts[earlier + 1..position]);
    let new = old.replaced(model, setter);
    let Some(bytes) = model.forms.bytes(&setter, RegSet::EMPTY) else { return false };
    let before = model.cost_of(&old, RegSet::EMPTY) + model.cost_of(&insts[position], RegSet::EMPTY);
    let mut after = model.cost(bytes, model.info(setter.instruction).cycles);
    if between.iter().any(|inst| inst.uses.intersects(model.flags)) {
        return false;
    }
    let passes =
        |inst: &Inst| !(old.defs - model.flags).intersects(inst.uses | inst.defs) && !inst.defs.intersects(old.uses);
    let sinks = between.iter().all(passes);
    if !sinks {
        if between.iter().any(|inst| inst.defs.intersects(model.flags)) {
            return false;
        }
        after += between
            .iter()
            .map(|inst| model.cost_of(inst, model.flags) - model.cost_of(inst, RegSet::EMPTY))
            .sum::<u32>();
    }
    if after >= before {
        return false;
    }
    let (kept, dropped) = if sinks { (position, earlier) } else { (earlier, position) };
    insts[kept] = new;
    insts.remove(dropped);
    true
}
