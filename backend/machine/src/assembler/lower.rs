//! Hands the parts of a fragment to layout, now that it is known which names are its own labels.

use super::fragment::{Located, Part, Reading};
use super::reader::Reader;
use super::scan::error;
use crate::assembled::{Meaning, Name, Value, symbol_of};
use crate::encode::{fits_bytes, immediate_at, write_number};
use crate::forms::{accepts, relocation_for};
use crate::layout::{Layout, Leaf, Raw};
use crate::{
    Binding, Forms, LaidOut, LayoutError, Output, Reference, Referent, Section, SectionFlags, SectionKind, SymbolKind,
};
use tdl_tables::OperandKind;

impl Reader<'_> {
    /// Lays out every fragment that has a section of its own.
    pub(super) fn lay_out_sections(&mut self, forms: &Forms) -> Result<Vec<(Section, LaidOut)>, LayoutError> {
        let mut fragments = Vec::new();
        for (index, mut fragment) in std::mem::take(&mut self.fragments).into_iter().enumerate() {
            let Some(section) = fragment.section else { continue };
            let mut layout = Layout::new(forms, fragment.label_count, section.flags.contains(SectionFlags::EXECUTE));
            layout.verbatim = true;
            fragment.parts.sort_by_key(|it| it.subsection);
            self.lower(index, fragment.parts, &mut layout, section.kind == SectionKind::Zeros)?;
            fragments.push((section, layout.finish(Output::Object, &[])?));
        }
        self.index.place(&mut fragments);
        let misplaced = |source| LayoutError::Invalid { source, message: "this is no place in a section".into() };
        self.place_relocations(&mut fragments).map_err(misplaced)?;
        Ok(fragments)
    }

    pub(super) fn lower(
        &mut self,
        fragment: usize,
        parts: Vec<Located>,
        layout: &mut Layout,
        holds_only_zeros: bool,
    ) -> Result<(), LayoutError> {
        // Until the linker can move something, padding is exact. What precedes inline assembly is not known here.
        let mut may_move = self.history.is_none();
        for Located { part, statement, source, relaxes, .. } in parts {
            let text =
                if self.history.is_none() { String::from_utf8_lossy(&statement.text).into() } else { String::new() };
            layout.start_statement(source, statement.outer_line(), text);
            let located = |message| error(&statement, source, message);
            let raw = match part {
                Part::Label(label) => {
                    layout.add_label(label);
                    continue;
                }
                Part::Absorbed => continue,
                Part::Instruction(readings) if !holds_only_zeros => {
                    if readings.iter().all(|it| self.code_bits(it) == Some(0)) {
                        self.statement = statement.clone();
                        self.warn("no form can give this function's address with its low bit set".into());
                    }
                    let leaves = self.leaves(fragment, &readings).map_err(located)?;
                    may_move |= relaxes && leaves.iter().any(|leaf| leaf.is_relaxable(self.target));
                    layout.add_listed(leaves.into_iter().map(|leaf| leaf.pinned(!relaxes)));
                    continue;
                }
                Part::Instruction(_) => Raw::Code(Vec::new()),
                Part::Raw(Raw::Align { alignment, fill, most, .. }) => {
                    Raw::Align { alignment, fill, most, exact: !may_move }
                }
                Part::Raw(raw) => raw,
                Part::Value(value, bytes) => self.datum(fragment, value, bytes).map_err(located)?,
            };
            let is_zero = || match &raw {
                Raw::Bytes(bytes) => bytes.iter().all(|&byte| byte == 0),
                other => !matches!(other, Raw::Code(_) | Raw::Value { .. } | Raw::Align { fill: Some(1..), .. }),
            };
            if holds_only_zeros && !is_zero() {
                return Err(located("this section can hold only zeros".into()));
            }
            layout.add_raw(raw);
        }
        Ok(())
    }

    /// A name as the linker knows it, or, if `near` and the name is a label of the fragment, as layout does.
    fn referent(&self, fragment: usize, index: usize, near: bool) -> Result<Referent, String> {
        let name = &self.names[index];
        match name.meaning {
            Meaning::Undefined if name.text.is_empty() => Err("no such numbered label follows".into()),
            Meaning::Undefined if self.is_file && name.text.starts_with(b".L") => {
                Err(format!("the local label `{}` is not defined", name.text.escape_ascii()))
            }
            Meaning::Label { fragment: home, label }
                if near && home == fragment && name.binding != Some(Binding::Weak) =>
            {
                Ok(Referent::Label(label))
            }
            _ => Ok(Referent::Symbol(symbol_of(index))),
        }
    }

    pub(super) fn datum(&self, fragment: usize, mut value: Value, bytes: u8) -> Result<Raw, String> {
        if let Some(Meaning::Constant(constant)) = value.plus.map(|index| self.names[index].meaning) {
            (value.plus, value.addend) = (None, value.addend.wrapping_add(constant));
        }
        if let Some(constant) = value.constant() {
            let mut out = Vec::new();
            write_number(self.target, constant, bytes, &mut out);
            return fits_bytes(constant, bytes)
                .then_some(Raw::Bytes(out))
                .ok_or_else(|| "the value does not fit".into());
        }
        let Value { plus, minus, addend, divisor, modifier } = value;
        let plus =
            plus.filter(|_| minus.is_none() || modifier.is_none()).ok_or("no relocation can express this value")?;
        let plus = self.referent(fragment, plus, minus.is_some())?;
        let minus = minus.map(|index| self.referent(fragment, index, true)).transpose()?;
        Ok(Raw::Value { plus, minus, addend, divisor, modifier, bytes })
    }

    /// For an instruction that takes the address of a function: the bits that mark such an address, if the form can
    /// hold them, and else zero.
    fn code_bits(&self, reading: &Reading) -> Option<i64> {
        let (bits, instruction) = (self.target.elf.code_address_bits, &self.target[reading.inst.instruction]);
        let (operand, value) = reading.address.filter(|_| bits != 0 && !instruction.effects.jumps)?;
        let name = &self.names[value.plus?];
        let aliased = if let Meaning::Alias { of, .. } = name.meaning { self.names[of].kind } else { None };
        let is_address =
            matches!(instruction.operands[usize::from(operand)].kind, OperandKind::Label | OperandKind::Table);
        let set =
            immediate_at(self.target, reading.form, operand).filter(|_| is_address && !instruction.effects.opaque)?;
        (name.kind.or(aliased) == Some(SymbolKind::Function)).then(|| i64::from(bits) & -i64::from(set.multiple_of))
    }

    /// The readings that can hold their address, in the order in which to try them; at least one.
    pub(super) fn leaves(&self, fragment: usize, readings: &[Reading]) -> Result<Vec<Leaf>, String> {
        let (target, mut leaves, mut longest_reach) = (self.target, Vec::new(), 0);
        // As in compiled code, the linker fills in a call, since it may choose another definition or add a veneer.
        let is_call = readings.iter().any(|Reading { inst, form, address, .. }| {
            address.is_some_and(|(operand, _)| {
                form.bytes == readings[0].form.bytes
                    && target[inst.instruction].operands[usize::from(operand)].kind == OperandKind::Callee
                    && immediate_at(target, form, operand).is_some_and(|it| !it.relocations.is_empty())
            })
        });
        let can_mark_code = readings.iter().any(|it| self.code_bits(it).is_some_and(|bits| bits != 0));
        for reading @ &Reading { mut inst, form, address, second, pooled, .. } in readings {
            let leaf = |inst| if pooled { Leaf::new(inst, form) } else { Leaf::reading_in_place(inst, form) };
            let Some((operand, Value { plus: Some(mut name), modifier, .. })) = address else {
                leaves.push(leaf(inst));
                continue;
            };
            let immediate = immediate_at(target, form, operand);
            let is_distance = !pooled && modifier.is_none() && immediate.is_some_and(|it| it.pc_relative.is_some());
            let Name { kind, binding, .. } = self.names[name];
            let is_near =
                is_distance && !(is_call && (kind == Some(SymbolKind::Function) || binding == Some(Binding::Global)));
            if let Meaning::Alias { of, offset } = self.names[name].meaning
                && is_near
                && self.names[name].binding != Some(Binding::Weak)
            {
                let addend = &mut inst.operands[usize::from(operand)];
                (name, *addend) = (of, addend.wrapping_add(offset));
            }
            let reference = Reference { operand, modifier, to: self.referent(fragment, name, is_near)? };
            inst.reference = Some(reference);
            if let Some((operand, Value { plus: Some(name), modifier, .. })) = second {
                inst.second = Some(Reference { operand, modifier, to: self.referent(fragment, name, false)? });
            }
            let is_near = matches!(reference.to, Referent::Label(_));
            match self.code_bits(reading).filter(|_| is_near && can_mark_code) {
                Some(0) => continue,
                bits => inst.operands[usize::from(operand)] |= bits.unwrap_or(0),
            }
            let relocatable = immediate.is_some_and(|it| relocation_for(target, it, reference).is_some());
            if !(pooled || is_near || relocatable) || !accepts(target, form, &inst) {
                continue;
            }
            // Only the linker will know how far a symbol is.
            let reach = immediate.filter(|_| is_distance && !is_near).map_or(0, |immediate| immediate.max);
            leaves.insert(if reach > longest_reach { 0 } else { leaves.len() }, leaf(inst));
            longest_reach = longest_reach.max(reach);
        }
        if leaves.is_empty() { Err("no form of this instruction takes these operands".into()) } else { Ok(leaves) }
    }
}
