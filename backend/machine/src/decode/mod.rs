//! Bits to a form and its operands, from the tables alone.
//!
//! Several forms may have the same bits: an alias and its instruction, a pair of instructions and its first half, or
//! one encoding that acts differently under a prefix. So decoding gives all of them, and the reader picks by its needs.

mod partial;
mod solve;

use crate::encode::{encoding_of, immediate_at};
use crate::forms::{clobbers_waived, condition_of};
use crate::print::{Name, Printed, Text};
use crate::{Inst, SymbolId};
use tdl_tables::{ConditionId, Encoding, Form, InstructionId, OperandKind, Statement, Subtarget, Target};

/// An instruction as it was read. An operand that is pc-relative holds its distance.
#[derive(Clone, Copy, Debug)]
pub struct Decoded {
    pub inst: Inst,
    pub form: &'static Form,
}

/// The bits that a form fixes.
#[derive(Debug)]
struct Pattern {
    mask: u128,
    encoding: &'static Encoding,
    instruction: InstructionId,
    form: &'static Form,
}

#[derive(Debug)]
pub struct Decoder {
    pub subtarget: Subtarget,
    /// The patterns of each length, from one byte on.
    lengths: Vec<Vec<Pattern>>,
}

impl Decoder {
    pub fn new(subtarget: Subtarget) -> Decoder {
        let mut lengths: Vec<Vec<Pattern>> = Vec::new();
        for (index, instruction) in subtarget.target.instructions.iter().enumerate() {
            for form in instruction.forms.iter().filter(|form| form.requires.holds(subtarget.features)) {
                let Some(encoding) = encoding_of(form).filter(|_| form.bytes > 0) else { continue };
                let whole = u128::MAX >> (128 - 8 * form.bytes);
                lengths.resize_with(lengths.len().max(form.bytes.into()), Vec::new);
                let mask = encoding.fields.iter().fold(whole, |mask, field| mask & !field.mask());
                let pattern = Pattern { mask, encoding, instruction: InstructionId(index as u16), form };
                lengths[usize::from(form.bytes) - 1].push(pattern);
            }
        }
        Decoder { subtarget, lengths }
    }

    /// Every form that `bytes` begin with, shortest first. `predicate` is the condition of a prefix that covers them.
    pub fn readings(&self, bytes: &[u8], predicate: Option<ConditionId>) -> impl Iterator<Item = Decoded> {
        let target = self.subtarget.target;
        (1..=bytes.len()).zip(&self.lengths).flat_map(move |(length, patterns)| {
            let bits = read_encoding(target, &bytes[..length]);
            patterns.iter().filter(move |it| bits & it.mask == it.encoding.fixed).filter_map(move |pattern| {
                let (instruction, form) = (&target[pattern.instruction], pattern.form);
                let operands = solve::operands_of(target, instruction.operands, form, pattern.encoding, bits)?;
                let predicate = predicate.filter(|_| instruction.predicable);
                Some(Decoded { inst: Inst { operands, predicate, ..Inst::new(pattern.instruction) }, form })
            })
        })
    }

    /// The reading that says most exactly what a processor does with these bytes.
    pub fn decode(&self, bytes: &[u8], predicate: Option<ConditionId>) -> Option<Decoded> {
        self.readings(bytes, predicate).min_by_key(|it| {
            let instruction = &self.subtarget.target[it.inst.instruction];
            let destroys = !it.form.clobbers.is_empty() && !clobbers_waived(it.form, &it.inst);
            let is_vague = instruction.meaning == [Statement::Opaque];
            (it.form.bytes, it.inst.predicate != predicate, destroys, is_vague, it.form.assembler_only, it.free_bits())
        })
    }
}

impl Decoded {
    /// How many bits its operands fill. The form with the fewest is the most specific one.
    pub(crate) fn free_bits(&self) -> u32 {
        encoding_of(self.form).map_or(0, |encoding| encoding.fields.iter().map(|field| u32::from(field.width)).sum())
    }

    /// The address that an operand stands for in an instruction at `here`, if it is a place or a distance.
    pub fn address(&self, target: &Target, operand: u8, here: u64) -> Option<u64> {
        let kind = target[self.inst.instruction].operands[usize::from(operand)].kind;
        let immediate = immediate_at(target, self.form, operand);
        let region = immediate.map_or(0, |immediate| immediate.region_bits);
        let origin = match (immediate.and_then(|immediate| immediate.pc_relative), kind) {
            _ if region > 0 => here.wrapping_add(self.form.bytes.into()) & u64::MAX.unbounded_shl(region.into()),
            (Some(pc), _) => here.wrapping_add(pc.bias.into()) & u64::from(pc.align.max(1)).wrapping_neg(),
            (None, OperandKind::Label | OperandKind::Callee | OperandKind::Table | OperandKind::Literal(_)) => 0,
            _ => return None,
        };
        Some(origin.wrapping_add_signed(self.inst.operands[usize::from(operand)]) & target.link_address().mask())
    }

    /// Its assembly, on one line, with an address for the place that it refers to.
    pub fn text(&self, target: &Target, here: u64) -> String {
        let operands = 0..target[self.inst.instruction].operands.len() as u8;
        let place = operands.into_iter().find_map(|operand| Some((operand, self.address(target, operand, here)?)));
        let name = place.map(|(_, address)| format!("{address:#x}")).unwrap_or_default();
        let printed =
            place.map(|(operand, _)| Printed { operand, name: Name::Symbol(SymbolId(0)), addend: 0, modifier: None });
        String::from_utf8_lossy(&self.line(target, printed, name.as_bytes())).trim().replace('\t', " ")
    }

    /// Its line of assembly, with `name` for the symbol in `printed`.
    pub(crate) fn line(&self, target: &Target, printed: Option<Printed>, name: &[u8]) -> Vec<u8> {
        let (mut text, mut line) = (Text::default(), Vec::new());
        text.instruction(target, self.form, &self.inst, printed.as_slice());
        text.write(&mut line, |_, line| line.extend(name));
        line
    }

    /// If it is a prefix, the condition of each instruction that it covers.
    pub fn covers(&self, target: &'static Target) -> impl DoubleEndedIterator<Item = ConditionId> + use<> {
        let prefix = target.prefixes.iter().find(|prefix| prefix.instruction == self.inst.instruction);
        let (covers, condition) = (prefix.map_or(&[][..], |it| it.covers), condition_of(target, &self.inst));
        covers.iter().filter_map(move |&same| condition.map(|it| if same { it } else { target[it].inverse }))
    }
}

/// The encoding that is stored in these bytes, in the target's units and byte order.
pub fn read_encoding(target: &Target, bytes: &[u8]) -> u128 {
    let units = bytes.chunks(target.encoding_unit.max(1).into());
    units.fold(0, |bits, unit| bits.unbounded_shl(8 * unit.len() as u32) | u128::from(read_number(target, unit)))
}

/// At most eight bytes, in the target's byte order.
pub fn read_number(target: &Target, bytes: &[u8]) -> u64 {
    let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    if target.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
}
