//! Cuts a section into instructions and data, and gives each instruction its text.

use super::input::{Input, Part};
use super::names::Names;
use super::relocations::{Meaning, meanings, taker};
use super::spell::{Placed, Speller};
use crate::decode::{Decoder, read_encoding};
use crate::forms::clobbers_waived;
use crate::print::data_directive;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use tdl_tables::{ConditionId, OperandKind, Target};

/// What lies between two lines is plain data.
pub(super) struct Line {
    pub offset: u64,
    pub size: u64,
    pub text: Vec<u8>,
    pub is_instruction: bool,
    pub remark: Vec<u8>,
}

pub(super) struct Cutter<'a> {
    pub decoder: &'a Decoder,
    pub speller: Speller,
    pub input: &'a Input<'a>,
    pub names: Names<'a>,
    pub code_alignment: u64,
    /// For each relocation that cannot be written, how often it occurs.
    pub lost: BTreeMap<u32, usize>,
}

/// How far the cutting of one section has come.
struct Progress<'a> {
    index: usize,
    part: &'a Part<'a>,
    meanings: BTreeMap<u64, Meaning>,
    /// The start and the end of each constant that an instruction loads.
    literals: BTreeMap<u64, u64>,
    slots_left: u8,
    lines: Vec<Line>,
}

impl Cutter<'_> {
    pub fn lines(&mut self, index: usize) -> Vec<Line> {
        let part = &self.input.parts[index];
        let meanings = meanings(self.decoder, part, &mut self.names);
        let mut progress =
            Progress { index, part, meanings, literals: BTreeMap::new(), slots_left: 0, lines: Vec::new() };
        let (mut offset, size) = (0, part.bytes.len() as u64);
        while offset < size {
            let is_code = part.marks.range(..=offset).next_back().is_some_and(|mark| *mark.1)
                && progress.literals.range(..=offset).next_back().is_none_or(|literal| *literal.1 <= offset);
            let directive = |size, text| Line { offset, size, text, is_instruction: false, remark: Vec::new() };
            let count = progress.lines.len();
            match progress.meanings.get(&offset) {
                Some(&Meaning::Datum(bytes, ref value)) => {
                    progress
                        .lines
                        .push(directive(bytes.into(), [&data_directive(bytes).as_bytes()[1..], value].concat()));
                }
                Some(&Meaning::Padding(bytes @ 1..)) if bytes <= size - offset => {
                    progress.lines.push(directive(bytes, format!(".p2align\t{}", bytes.ilog2() + 1).into()));
                }
                Some(Meaning::Operand { .. }) => self.instructions(&mut progress, offset),
                _ if is_code && part.address.wrapping_add(offset).is_multiple_of(self.code_alignment) => {
                    self.instructions(&mut progress, offset);
                }
                _ => {}
            }
            offset = match progress.lines[count..].last() {
                Some(line) => line.offset + line.size,
                None if is_code || part.marks.len() > 1 || !progress.literals.is_empty() => offset + 1,
                None => progress.boundary_after(offset),
            };
        }
        self.note_lost(&mut progress);
        progress.lines
    }

    /// An instruction, with those that it covers if it is a prefix.
    fn instructions(&mut self, progress: &mut Progress, start: u64) {
        let (target, bytes) = (self.decoder.subtarget.target, progress.part.bytes);
        let span = |group: &[Placed]| {
            &bytes[start as usize..][..group.iter().map(|it| usize::from(it.decoded.form.bytes)).sum()]
        };
        let readings = self.readings(progress, start, None);
        let Some(&first) = readings.first() else { return };
        let (mut group, mut predicates) = (vec![first], VecDeque::from_iter(first.decoded.covers(target)));
        let is_exact = if predicates.is_empty() {
            let exact = readings.iter().find(|&&placed| self.speller.reads_back(&[placed], span(&[placed])));
            exact.map(|&placed| group[0] = placed).is_some() || first.relocation.is_some()
        } else {
            while let Some(predicate) = predicates.pop_front()
                && let Some(&next) = self.readings(progress, start + span(&group).len() as u64, Some(predicate)).first()
            {
                group.push(next);
            }
            self.speller.reads_back(&group, span(&group))
        };
        let is_stable = !is_exact || self.speller.is_stable(&group, span(&group));
        for placed in &group {
            self.instruction(progress, placed, is_exact, is_stable);
        }
    }

    /// The ways to read the instruction at an offset, the most natural first.
    fn readings(&self, progress: &Progress, offset: u64, predicate: Option<ConditionId>) -> Vec<Placed> {
        let (target, part) = (self.decoder.subtarget.target, progress.part);
        let relocation = match progress.meanings.get(&offset) {
            Some(&Meaning::Operand { number, .. }) => Some(number),
            _ => None,
        };
        let bytes = &part.bytes[offset as usize..progress.boundary_after(offset) as usize];
        let readings = self.decoder.readings(bytes, predicate);
        let readings = readings.filter(|it| relocation.is_none_or(|number| taker(target, it, number).is_some()));
        let address = part.address.wrapping_add(offset);
        let mut readings: Vec<_> = readings.map(|decoded| Placed { decoded, address, relocation }).collect();
        readings.sort_by_key(|&Placed { decoded: it, .. }| {
            let destroys = !it.form.clobbers.is_empty() && !clobbers_waived(it.form, &it.inst);
            // An assembler works out a jump to a label by itself, and keeps the relocation only of a call.
            let is_call = relocation.is_some()
                && target[it.inst.instruction].operands.iter().any(|operand| operand.kind == OperandKind::Callee);
            (
                it.inst.predicate != predicate,
                it.form.assembler_only,
                Reverse(it.form.bytes),
                !is_call,
                destroys,
                it.free_bits(),
            )
        });
        readings
    }

    fn instruction(&mut self, progress: &mut Progress, placed: &Placed, is_exact: bool, is_stable: bool) {
        let (target, part) = (self.decoder.subtarget.target, progress.part);
        let instruction = &target[placed.decoded.inst.instruction];
        let (offset, size) = (placed.address.wrapping_sub(part.address), u64::from(placed.decoded.form.bytes));
        let (mut text, mut remark) = match (progress.meanings.get(&offset), placed.destination(target)) {
            (Some(Meaning::Operand { name, addend, .. }), _) => (placed.text(target, name, *addend), Vec::new()),
            (_, Some((operand, to))) => {
                let there = to.wrapping_sub(part.address);
                if let OperandKind::Literal(ty) = instruction.operands[usize::from(operand)].kind {
                    progress.literals.insert(there, there.saturating_add(ty.bytes().into()));
                }
                let name = self.name_of(progress.index, to);
                // A label would leave an address, or a distance to another section, to the linker.
                if !is_exact || is_stable && there <= part.size && placed.distance(target).is_some() {
                    (placed.text(target, &name, 0), Vec::new())
                } else {
                    (placed.bare_text(target, 0), name)
                }
            }
            _ => (placed.text(target, b"", 0), Vec::new()),
        };
        if is_exact {
            progress.meanings.extract_if(offset..=offset, |_, it| matches!(it, Meaning::Operand { .. })).for_each(drop);
        } else {
            remark = text.iter().map(|&byte| if byte == b'\t' { b' ' } else { byte }).collect();
            text = as_number(target, &part.bytes[offset as usize..][..size as usize]).into();
        }
        if progress.slots_left > 0 {
            text.insert(0, b' ');
        }
        progress.slots_left = progress.slots_left.saturating_sub(1).max(instruction.delay_slots);
        progress.lines.push(Line { offset, size, text, is_instruction: true, remark });
    }

    /// A label for an address that code in this part refers to, or else the address itself.
    fn name_of(&mut self, own: usize, address: u64) -> Vec<u8> {
        let parts = &self.input.parts;
        let offset = |index: usize| address.wrapping_sub(parts[index].address);
        let mut others = (0..parts.len()).filter(|&index| !self.input.is_object && offset(index) < parts[index].size);
        match Some(own).filter(|&own| offset(own) <= parts[own].size).or_else(|| others.next()) {
            Some(index) => self.names.at(index, offset(index)),
            None => format!("{address:#x}").into(),
        }
    }

    /// Puts a remark at each relocation that no line stands for.
    fn note_lost(&mut self, progress: &mut Progress) {
        for (&offset, meaning) in &progress.meanings {
            let (Meaning::Lost(number) | Meaning::Operand { number, .. }) = *meaning else { continue };
            *self.lost.entry(number).or_default() += 1;
            let remark = format!("relocation {number}").into();
            progress.lines.push(Line { offset, size: 0, text: Vec::new(), is_instruction: false, remark });
        }
        progress.lines.sort_by_key(|line| (line.offset, line.size));
    }
}

impl Progress<'_> {
    /// The next place that an instruction at this offset cannot lie across.
    fn boundary_after(&self, offset: u64) -> u64 {
        let next = [
            self.part.marks.range(offset + 1..).next().map(|mark| *mark.0),
            self.meanings.range(offset + 1..).next().map(|meaning| *meaning.0),
            self.literals.range(offset + 1..).next().map(|literal| *literal.0),
        ];
        next.into_iter().flatten().fold(self.part.bytes.len() as u64, u64::min)
    }
}

/// An instruction's bits as a directive.
fn as_number(target: &Target, bytes: &[u8]) -> String {
    let bits = read_encoding(target, bytes);
    // `.inst` takes as many units as the number needs.
    let needed = (16 - bits.leading_zeros() as usize / 8).max(1).next_multiple_of(target.encoding_unit.max(1).into());
    if needed == bytes.len() {
        return format!(".inst\t{bits:#0width$x}", width = 2 + 2 * needed);
    }
    format!(".byte\t{}", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", "))
}
