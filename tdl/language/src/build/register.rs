//! Registers, their classes and their duties.

use super::leak;
use crate::evaluate::{Checked, Convert, Evaluator, Kind, RecordId, Registers, Value};
use tdl_tables::{Frame, Order, Reg, RegSet, Register, RegisterClass, When};

impl Evaluator<'_, '_> {
    pub(super) fn register(&mut self, record: RecordId) -> Checked<Register> {
        Ok(Register {
            name: self.leaked_name(record)?,
            aliases: self.or(record, "aliases", &[][..])?,
            number: self.required(record, "number")?,
            bits: self.register_bits(record)?,
            parts: leak(self.or(record, "parts", Registers::default())?.0),
            units: RegSet::EMPTY,
            overlaps: RegSet::EMPTY,
            constant: self.optional(record, "constant")?,
            cost_per_use: self.or(record, "cost_per_use", 0)?,
            dwarf: self.optional(record, "dwarf")?,
        })
    }

    /// Parts that are narrower than their whole cannot form a cycle.
    pub(super) fn check_parts(&mut self, registers: &[Register]) -> Checked<()> {
        for (index, whole) in registers.iter().enumerate() {
            let widths = || whole.parts.iter().map(|part| u32::from(registers[part.index()].bits));
            if widths().sum::<u32>() > whole.bits.into() || widths().any(|bits| bits == u32::from(whole.bits)) {
                let message = format!("the parts of `{}` must each be narrower than it, and fit in it", whole.name);
                return Err(self.blame(self.all(Kind::Register)[index], message));
            }
        }
        Ok(())
    }

    pub(super) fn register_record(&self, register: Reg) -> RecordId {
        self.all(Kind::Register)[register.index()]
    }

    pub(super) fn register_class(&mut self, record: RecordId) -> Checked<RegisterClass> {
        let members = self.class_members(record)?;
        if members.is_empty() {
            return Err(self.blame(record, "a register class needs `members` or an `order`".into()));
        }
        Ok(RegisterClass {
            name: self.leaked_name(record)?,
            ty: self.required(record, "type")?,
            members,
            names: self.names_in_class(record, members)?,
            clears_rest: self.or(record, "clears_rest", false)?,
            orders: self.orders(record, members)?,
            requires: self[record].requires,
        })
    }

    fn names_in_class(&mut self, class: RecordId, members: RegSet) -> Checked<&'static [&'static str]> {
        let Some(entry) = self.plain_entry(class, "names")? else { return Ok(&[]) };
        let mut names = Vec::new();
        for (index, register) in self.all(Kind::Register).to_vec().into_iter().enumerate() {
            names.push(if members.contains(Reg(index as u8)) {
                let name = self.call(&entry.value, &[(Value::Record(register), entry.span)], entry.span)?;
                Convert::convert(self, &name, entry.span)?
            } else {
                self.leaked_name(register)?
            });
        }
        Ok(leak(names))
    }

    fn orders(&mut self, class: RecordId, members: RegSet) -> Checked<&'static [Order]> {
        let mut waivers = self.entries(class, "waived")?;
        let mut orders = Vec::new();
        for entry in self.entries_by_priority(class, "order")? {
            let registers = self.read::<Registers>(&entry)?.0;
            let mut seen = RegSet::EMPTY;
            for &register in &registers {
                let name = &self[self.register_record(register)].name;
                if !members.contains(register) {
                    return self.fail(entry.span, format!("`{name}` is not a member of `{}`", self[class].name));
                }
                if seen.contains(register) {
                    return self.fail(entry.span, format!("`{name}` is in this order twice"));
                }
                seen.insert(register);
            }
            let waiver = waivers.iter().position(|waiver| waiver.when == entry.when).map(|place| waivers.remove(place));
            let waived = waiver.map_or(Ok(RegSet::EMPTY), |waiver| self.read(&waiver))?;
            orders.push(Order {
                requires: entry.when.requires,
                goals: leak(entry.when.goals),
                registers: leak(registers),
                waived,
            });
        }
        match waivers.first() {
            Some(waiver) => self.fail(waiver.span, "no `order` has the same conditions as this"),
            None => Ok(leak(orders)),
        }
    }

    pub(super) fn frame(&mut self, record: RecordId) -> Checked<Frame> {
        let entries = self.entries(record, "reserved")?;
        let reserved = entries.iter().map(|entry| Ok(When { requires: entry.when.requires, value: self.read(entry)? }));
        Ok(Frame {
            reserved: leak(reserved.collect::<Checked<_>>()?),
            stack_pointer: self.required(record, "stack_pointer")?,
            link_register: self.required(record, "link_register")?,
            program_counter: self.optional(record, "program_counter")?,
            frame_pointer: self.required(record, "frame_pointer")?,
            frame_pointer_offset: self.or(record, "frame_pointer_offset", 0)?,
            base_pointer: self.required(record, "base_pointer")?,
            veneer_clobbers: self.or(record, "veneer_clobbers", RegSet::EMPTY)?,
        })
    }

    /// The registers without parts that these registers are made of.
    pub(super) fn units(&mut self, registers: RegSet) -> Checked<RegSet> {
        let (mut units, mut seen, mut pending) = (RegSet::EMPTY, RegSet::EMPTY, registers);
        while let Some(register) = pending.first() {
            seen.insert(register);
            let parts = self.or(self.register_record(register), "parts", RegSet::EMPTY)?;
            if parts.is_empty() {
                units.insert(register);
            }
            pending = (pending | parts) - seen;
        }
        Ok(units)
    }
}
