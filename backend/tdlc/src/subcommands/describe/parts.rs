//! The parts of a description that read as tables.

use serde_json::{Map, Value, json};
use tdl_tables::{Access, ClassId, Goal, InstructionId, Reg, Role, Shift, Subtarget, Target};
use tdlc_machine::register_name;

use super::instructions::{accepted, syntax};
use crate::processor::{feature_names, goal_name, place};

fn names(target: &Target, registers: impl IntoIterator<Item = Reg>) -> Vec<&'static str> {
    registers.into_iter().map(|register| target[register].name).collect()
}

pub fn processor(subtarget: Subtarget) -> Vec<Value> {
    let target = subtarget.target;
    let facts = [
        ("target", json!(target.name)),
        ("CPU", json!(subtarget.cpu)),
        ("features", feature_names(target, subtarget.features).collect()),
        ("word bits", json!(target.word_bits)),
        ("byte order", json!(if target.big_endian { "big-endian" } else { "little-endian" })),
        ("stack pointer", json!(target[target.frame.stack_pointer].name)),
        ("link register", json!(target.frame.link_register.map_or("none", |link| target[link].name))),
        ("frame pointer", json!(target[target.frame.frame_pointer].name)),
        ("reserved", json!(names(target, subtarget.reserved().iter()))),
        ("all CPUs", target.cpus.iter().map(|cpu| cpu.name).collect()),
        ("all features", target.features.iter().map(|feature| feature.name).collect()),
    ];
    facts.into_iter().map(|(fact, value)| json!({ "fact": fact, "value": value })).collect()
}

/// The orders that the allocator really follows.
pub fn orders(subtarget: Subtarget) -> Vec<Value> {
    let (target, mut records) = (subtarget.target, Vec::new());
    for (class, id) in target.classes.iter().zip((0..).map(ClassId)) {
        for goal in [Goal::Speed, Goal::Size, Goal::MinSize] {
            let order = subtarget.effective_order(id, goal);
            if class.requires.holds(subtarget.features) && !order.is_empty() {
                let registers: Vec<_> = order.iter().map(|&register| register_name(target, id, register)).collect();
                let (name, ty) = (class.name, class.ty.to_string());
                records.push(json!({ "class": name, "type": ty, "goal": goal_name(goal), "registers": registers }));
            }
        }
    }
    records
}

/// The first is the one that C uses.
pub fn conventions(subtarget: Subtarget) -> Vec<Value> {
    let target = subtarget.target;
    let available = target.conventions.iter().filter(|convention| convention.requires.holds(subtarget.features));
    let record = |convention: &tdl_tables::Convention| {
        let lists = convention.banks.iter().flat_map(|bank| bank.lists).filter(|list| !list.1.is_empty());
        let lists = lists.map(|(ty, list)| (ty.to_string(), json!(names(target, list.iter().copied()))));
        json!({
            "convention": convention.name,
            "stack_alignment": convention.stack_alignment,
            "callee_saved": names(target, convention.callee_saved.iter().copied()),
            "argument_registers": lists.collect::<Map<_, _>>(),
        })
    };
    available.map(record).collect()
}

/// Every form of every load and store, by the width of the access.
pub fn addressing(subtarget: Subtarget) -> Vec<Value> {
    let (target, mut records) = (subtarget.target, Vec::new());
    for (instruction, id) in target.instructions.iter().zip((0..).map(InstructionId)) {
        let Role::Access(access) = instruction.role else { continue };
        let verb = if access.store { "store" } else { "load" };
        let sign = if access.signed { " signed" } else { "" };
        let kind = format!("{verb}{sign}{}", if access.second.is_some() { " pair" } else { "" });
        let shift = access.index.and_then(|index| if let Shift::Operand(by) = index.shift { Some(by) } else { None });
        let parts = [Some(access.base), access.offset, access.index.map(|index| index.register), shift];
        for form in subtarget.forms(id) {
            let part = |&operand: &u8| {
                let operand = usize::from(operand);
                Some((
                    instruction.operands[operand].name.to_owned(),
                    accepted(target, instruction, form, operand)?.into(),
                ))
            };
            let record = json!({
                "access": kind,
                "bits": u32::from(access.bytes) * 8,
                "instruction": instruction.name,
                "origin": place(form.origin),
                "syntax": syntax(target, instruction, form),
                "address": address(access, |operand| instruction.operands[usize::from(operand)].name),
                "accepts": parts.iter().flatten().filter_map(part).collect::<Map<_, _>>(),
                "bytes": form.bytes,
            });
            records.push(((access.bytes, kind.clone(), form.bytes), record));
        }
    }
    records.sort_by(|one, other| one.0.cmp(&other.0));
    records.into_iter().map(|(_, record)| record).collect()
}

fn address(access: Access, name: impl Fn(u8) -> &'static str) -> String {
    let index = access.index.map(|index| {
        let register = format!("{}{}", if index.signed { "signed " } else { "" }, name(index.register));
        match index.shift {
            Shift::Fixed(0) => register,
            Shift::Fixed(amount) => format!("({register} << {amount})"),
            Shift::Operand(amount) => format!("({register} << {})", name(amount)),
        }
    });
    let base = name(access.base);
    let Some(added) = access.offset.map(|offset| name(offset).to_owned()).or(index) else { return base.into() };
    match access.update {
        None => format!("{base} + {added}"),
        Some(update) if update.before => format!("{base} += {added}"),
        Some(_) => format!("{base}, then += {added}"),
    }
}
