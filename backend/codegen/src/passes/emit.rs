//! Hands a finished function to layout, as one list of labels and instructions.

use crate::error::{Error, Result};
use crate::ir::exceptions::{CallSite, Exceptions};
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Liveness, What};
use crate::model::Model;
use tdl_tables::{InstructionId, Operand, OperandKind, Role};
use tdlc_machine::{Code, Inst, Item, Label, Reference, Referent};

fn referring(model: &Model, inst: Inst, to: Referent) -> Inst {
    let is_place = |it: &Operand| matches!(it.kind, OperandKind::Label | OperandKind::Table);
    let Some(operand) = model.target[inst.instruction].operands.iter().position(is_place).map(|at| at as u8) else {
        return inst;
    };
    Inst { reference: Some(Reference { operand, modifier: None, to }), ..inst }
}

/// Puts labels round the call that is the last item, and after it what tells a return from an exception.
fn add_call_site(code: &mut Code, model: &Model, exceptions: &Exceptions, invoke: usize) -> Option<CallSite> {
    let Item::Inst { inst: call @ Inst { predicate: None, .. }, live, source } = code.items.pop()? else { return None };
    let (start, resume, register) = (Label(code.label_count), Label(code.label_count + 1), exceptions.register);
    code.label_count += 2;
    let mut steps = vec![call];
    if let Some(spare) = exceptions.invokes[invoke].displaced {
        steps.push(model.copy(model.word, spare, register, live)?.inst);
    }
    steps.extend(model.materialise(register, model.word, (None, 0), live, 1)?.0);
    code.items.push(Item::Label(start));
    code.items.extend(steps.into_iter().map(|inst| Item::Inst { inst, live, source }));
    code.items.push(Item::Label(resume));
    Some(CallSite { start, resume, invoke })
}

/// Puts a label in the place of the last item, for the instruction that has started the loop.
fn end_hardware_loop(code: &mut Code, model: &Model) {
    let end = Label(code.label_count);
    code.label_count += 1;
    code.items.pop();
    for item in code.items.iter_mut().rev() {
        if let Item::Inst { inst, .. } = item
            && matches!(model.target[inst.instruction].role, Role::LoopStart { .. })
        {
            *inst = referring(model, *inst, Referent::Label(end));
            break;
        }
    }
    code.items.push(Item::Label(end));
}

pub fn emit(function: &Function, liveness: &Liveness, model: &Model) -> Result<(Code, Vec<CallSite>)> {
    let order = &function.order;
    let lack = || Error::new(function.source, format!("the description of {} has no jump", model.target.name));
    let jump: InstructionId = model.roles.jump.ok_or_else(lack)?;
    let label = |block: Block| Referent::Label(Label(block.0));
    let relays = model.optimise && model.goal == tdl_tables::Goal::MinSize && function.frame.calls.exceptions.is_none();
    let is_quick = model.goal == tdl_tables::Goal::Speed;
    let mut code = Code { label_count: function.blocks.len() as u32, relays, is_quick, ..Code::default() };
    code.items.reserve(order.iter().map(|&block| function[block].insts.len() + 2).sum());
    // A block that nothing reaches may still have its address taken.
    let mut is_placed = vec![false; function.blocks.len()];
    order.iter().for_each(|block| is_placed[block.index()] = true);
    for (index, data) in function.blocks.iter().enumerate() {
        let place = Label(if is_placed[index] { index as u32 } else { 0 });
        code.label_symbols.extend(data.symbol.map(|symbol| (place, symbol)));
    }

    let (mut after, mut sites) = (Vec::new(), Vec::new());
    for (position, &block) in order.iter().enumerate() {
        let (data, next) = (&function[block], order.get(position + 1).copied());
        code.items.push(Item::Label(Label(block.0)));
        liveness.after_each(function, block, &mut after);
        for (inst, &live) in data.insts.iter().zip(&after) {
            code.items.push(match inst.what {
                What::Code(code) => Item::Inst { inst: code, live, source: inst.source },
                What::Assembly(index) => {
                    Item::Assembly { text: function.assemblies[index as usize].clone(), source: inst.source }
                }
                _ => unreachable!("the frame has lowered everything else"),
            });
            if let Some(exceptions) = function.frame.calls.exceptions.as_ref().filter(|_| inst.is_call(model))
                && let Some(invoke) = exceptions.invokes.iter().position(|invoke| invoke.source == inst.source)
            {
                let site = add_call_site(&mut code, model, exceptions, invoke);
                sites.push(
                    site.ok_or_else(|| Error::new(inst.source, "this call cannot be resumed after an exception"))?,
                );
            }
        }
        let mut onward = None;
        match (data.exit, code.items.last_mut()) {
            (Exit::Jump, _) => onward = data.successors.first().copied(),
            (Exit::Branch, Some(Item::Inst { inst, .. })) if model.target[inst.instruction].runs_at.is_some() => {
                end_hardware_loop(&mut code, model);
                onward = Some(data.successors[1]);
            }
            (Exit::Branch, Some(Item::Inst { inst, .. })) => {
                let (mut taken, mut other) = (data.successors[0], data.successors[1]);
                if next != Some(other)
                    && (next == Some(taken) || data.chance < 0.5)
                    && let Some(opposite) = model.opposite_branch(inst)
                {
                    (*inst, taken, other) = (opposite, other, taken);
                }
                *inst = referring(model, *inst, label(taken));
                onward = Some(other);
            }
            (Exit::Table, Some(Item::Inst { inst, .. })) => {
                *inst = referring(model, *inst, Referent::Table(code.tables.len() as u32));
                code.tables.push(data.successors.iter().map(|to| Label(to.0)).collect());
            }
            _ => {}
        }
        if let Some(to) = onward.filter(|&to| Some(to) != next) {
            let source = data.insts.last().map_or(function.source, |inst| inst.source);
            code.items.push(Item::Inst {
                inst: Model::transfer(jump, label(to)),
                live: liveness.live_in[to.index()],
                source,
            });
        }
    }
    Ok((code, sites))
}
