//! Registers, their classes and their duties.

use super::read::leak;
use crate::diagnostic::Checked;
use crate::evaluate::{Convert, Evaluator, Fields, Kind, Registers, Value};
use tdl_tables::{Frame, Order, Reg, RegSet, Register, RegisterClass, When};

pub fn register(record: &mut Fields) -> Checked<Register> {
    Ok(Register {
        name: record.leaked_name()?,
        aliases: record.or("aliases", &[][..])?,
        number: record.required("number")?,
        bits: record.evaluator.register_bits(record.id)?,
        parts: leak(record.or("parts", Registers::default())?.0),
        units: RegSet::EMPTY,
        overlaps: RegSet::EMPTY,
        constant: record.optional("constant")?,
        resting: record.optional("resting")?,
        cost_per_use: record.or("cost_per_use", 0)?,
        dwarf: record.optional("dwarf")?,
    })
}

/// Parts that are narrower than their whole cannot form a cycle.
pub fn check_parts(evaluator: &mut Evaluator, registers: &[Register]) -> Checked<()> {
    for (index, whole) in registers.iter().enumerate() {
        let widths = || whole.parts.iter().map(|part| u32::from(registers[part.index()].bits));
        if widths().sum::<u32>() > whole.bits.into() || widths().any(|bits| bits == u32::from(whole.bits)) {
            let message = format!("the parts of `{}` must each be narrower than it, and fit in it", whole.name);
            return Err(evaluator.fields(evaluator.all(Kind::Register)[index]).blame(message));
        }
    }
    Ok(())
}

pub fn register_class(record: &mut Fields) -> Checked<RegisterClass> {
    let members = record.evaluator.class_members(record.id)?;
    if members.is_empty() {
        return Err(record.blame("a register class needs `members` or an `order`".into()));
    }
    Ok(RegisterClass {
        name: record.leaked_name()?,
        ty: record.required("type")?,
        members,
        names: names_in_class(record, members)?,
        clears_rest: record.or("clears_rest", false)?,
        orders: orders(record, members)?,
        requires: record.requires,
    })
}

fn names_in_class(class: &mut Fields, members: RegSet) -> Checked<&'static [&'static str]> {
    let Some(entry) = class.plain_entry("names")? else { return Ok(&[]) };
    let mut names = Vec::new();
    for (index, register) in class.evaluator.all(Kind::Register).to_vec().into_iter().enumerate() {
        names.push(if members.contains(Reg(index as u8)) {
            let name = class.evaluator.call(&entry.value, &[(Value::Record(register), entry.span)], entry.span)?;
            Convert::convert(class.evaluator, &name, entry.span)?
        } else {
            class.evaluator.fields(register).leaked_name()?
        });
    }
    Ok(leak(names))
}

fn orders(class: &mut Fields, members: RegSet) -> Checked<&'static [Order]> {
    let mut waivers = class.entries("waived")?;
    let mut orders = Vec::new();
    for entry in class.entries_by_priority("order")? {
        let registers = class.read::<Registers>(&entry)?.0;
        let mut seen = RegSet::EMPTY;
        for &register in &registers {
            let name = &class.evaluator[class.evaluator.all(Kind::Register)[register.index()]].name;
            if !members.contains(register) {
                return class.fail(entry.span, format!("`{name}` is not a member of `{}`", class.name));
            }
            if seen.contains(register) {
                return class.fail(entry.span, format!("`{name}` is in this order twice"));
            }
            seen.insert(register);
        }
        let waiver = waivers.iter().position(|waiver| waiver.when == entry.when).map(|place| waivers.remove(place));
        let waived = waiver.map_or(Ok(RegSet::EMPTY), |waiver| class.read(&waiver))?;
        orders.push(Order {
            requires: entry.when.requires,
            goals: leak(entry.when.goals),
            registers: leak(registers),
            waived,
        });
    }
    match waivers.first() {
        Some(waiver) => class.fail(waiver.span, "no `order` has the same conditions as this"),
        None => Ok(leak(orders)),
    }
}

pub fn frame(record: &mut Fields) -> Checked<Frame> {
    let entries = record.entries("reserved")?;
    let reserved = entries.iter().map(|entry| Ok(When { requires: entry.when.requires, value: record.read(entry)? }));
    Ok(Frame {
        reserved: leak(reserved.collect::<Checked<_>>()?),
        stack_pointer: record.required("stack_pointer")?,
        link_register: record.optional("link_register")?,
        program_counter: record.optional("program_counter")?,
        frame_pointer: record.required("frame_pointer")?,
        frame_pointer_offset: record.or("frame_pointer_offset", 0)?,
        base_pointer: record.required("base_pointer")?,
        veneer_clobbers: record.or("veneer_clobbers", RegSet::EMPTY)?,
    })
}

/// The registers without parts that these registers are made of.
pub fn units(evaluator: &mut Evaluator, registers: RegSet) -> Checked<RegSet> {
    let (mut units, mut seen, mut pending) = (RegSet::EMPTY, RegSet::EMPTY, registers);
    while let Some(register) = pending.first() {
        seen.insert(register);
        let parts = evaluator.fields(evaluator.all(Kind::Register)[register.index()]).or("parts", RegSet::EMPTY)?;
        if parts.is_empty() {
            units.insert(register);
        }
        pending = (pending | parts) - seen;
    }
    Ok(units)
}
