//! Hands the parts of a fragment to layout, now that it is known which names are its own labels.

use super::template::Reading;
use super::{Located, Meaning, NAME_BIT, Name, Part, Reader, Value, error};
use crate::encode::{fits_bytes, immediate_at, write_number};
use crate::forms::{accepts, relocation_for};
use crate::layout::{Layout, Leaf, Raw};
use crate::{Binding, Forms, LaidOut, LayoutError, Output, Reference, Referent, Section, SectionFlags, SectionKind};
use crate::{SymbolId, SymbolKind};
use tdl_tables::OperandKind;

impl Reader<'_> {
    /// Lays out every fragment that has a section of its own.
    pub(super) fn lay_out_sections(&mut self, forms: &Forms) -> Result<Vec<(Section, LaidOut)>, LayoutError> {
        let mut fragments = Vec::new();
        for (index, fragment) in std::mem::take(&mut self.fragments).into_iter().enumerate() {
            let Some(section) = fragment.section else { continue };
            let mut layout = Layout::new(forms, fragment.label_count, section.flags.contains(SectionFlags::EXECUTE));
            layout.verbatim = true;
            self.lower(index, fragment.parts, &mut layout, section.kind == SectionKind::Zeros)?;
            fragments.push((section, layout.finish(Output::Object, &[])?));
        }
        self.place_index(&mut fragments);
        Ok(fragments)
    }

    pub(super) fn lower(
        &self,
        fragment: usize,
        parts: Vec<Located>,
        layout: &mut Layout,
        holds_only_zeros: bool,
    ) -> Result<(), LayoutError> {
        // Until the linker can move something, padding is exact. What precedes inline assembly is not known here.
        let mut may_move = self.history.is_none();
        for Located { part, statement, source, relaxes } in parts {
            let text =
                if self.history.is_none() { String::from_utf8_lossy(&statement.text).into() } else { String::new() };
            layout.start_statement(source, statement.outer_line(), text);
            let located = |message| error(&statement, source, message);
            let raw = match part {
                Part::Label(label) => {
                    layout.add_label(label);
                    continue;
                }
                Part::Instruction(readings) if !holds_only_zeros => {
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
            _ => Ok(Referent::Symbol(SymbolId(NAME_BIT | index as u32))),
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
        for &Reading { mut inst, form, address, pooled } in readings {
            let Some((operand, Value { plus: Some(mut name), modifier, .. })) = address else {
                leaves.push(Leaf::new(inst, form));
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
            let is_near = matches!(reference.to, Referent::Label(_));
            let relocatable = immediate.is_some_and(|it| relocation_for(target, it, reference).is_some());
            if !(pooled || is_near || relocatable) || !accepts(target, form, &inst) {
                continue;
            }
            let in_place = !pooled
                && matches!(target[inst.instruction].operands[usize::from(operand)].kind, OperandKind::Literal(_));
            let leaf = if in_place { Leaf::reading_in_place(inst, form) } else { Leaf::new(inst, form) };
            // Only the linker will know how far a symbol is.
            let reach = immediate.filter(|_| is_distance && !is_near).map_or(0, |immediate| immediate.max);
            leaves.insert(if reach > longest_reach { 0 } else { leaves.len() }, leaf);
            longest_reach = longest_reach.max(reach);
        }
        if leaves.is_empty() { Err("no form of this instruction takes these operands".into()) } else { Ok(leaves) }
    }
}
