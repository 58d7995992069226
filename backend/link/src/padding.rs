//! Trims the padding that objects for a relaxing linker leave before whatever must be aligned.
//!
//! Such an object pads for the worst case and expects the excess to be removed. No instruction is shrunk here, so
//! what is excess follows from offsets alone, once the section has the alignment itself.

use crate::inputs::{Inputs, Result, Section, Value, checked_alignment, fail, shown};
use tdl_tables::{InstructionId, Role, Target};
use tdlc_machine::Inst;
use tdlc_machine::encode::{encode, encoding_of};

/// For each stretch that is removed, where it ended and how many bytes are gone up to there.
type Cuts = Vec<(u64, u64)>;

/// Trims the sections, and moves the symbols, from these indices on.
pub(crate) fn trim(inputs: &mut Inputs, first_section: usize, first_symbol: usize) -> Result<()> {
    let target = inputs.target;
    let Some(relaxation) = target.elf.relaxation else { return Ok(()) };
    let sections = inputs.sections[first_section..].iter_mut();
    let cuts: Vec<Cuts> =
        sections.map(|section| cut(target, section, target[relaxation.align].number)).collect::<Result<_>>()?;
    for symbol in &mut inputs.symbols[first_symbol..] {
        if let Value::At(section, offset) = &mut symbol.value {
            let cuts = &cuts[*section as usize - first_section];
            let end = moved(cuts, offset.saturating_add(symbol.size));
            *offset = moved(cuts, *offset);
            symbol.size = end.saturating_sub(*offset);
        }
    }
    Ok(())
}

fn moved(cuts: &Cuts, offset: u64) -> u64 {
    offset - cuts[..cuts.partition_point(|cut| cut.0 <= offset)].last().map_or(0, |cut| cut.1)
}

fn cut(target: &Target, section: &mut Section, number: u32) -> Result<Cuts> {
    let mut marks: Vec<_> = section.relocations.extract_if(.., |it| it.number == number).collect();
    if marks.is_empty() {
        return Ok(Cuts::new());
    }
    marks.sort_by_key(|mark| mark.offset);
    let (mut bytes, mut cuts, mut done) = (Vec::new(), Cuts::new(), 0);
    for mark in marks {
        let malformed = || fail(format!("the padding at {}+{:#x} is malformed", shown(&section.name), mark.offset));
        let (start, length) = (mark.offset as usize, mark.addend.unwrap_or(0) as u64);
        if start < done || length > (section.bytes.len() - start) as u64 {
            return malformed();
        }
        let alignment = checked_alignment((length + 1).next_power_of_two(), &section.name)?;
        bytes.extend_from_slice(&section.bytes[done..start]);
        let end = bytes.len().next_multiple_of(alignment as usize);
        if (end - bytes.len()) as u64 > length || fill(target, &mut bytes, end).is_none() {
            return malformed();
        }
        done = start + length as usize;
        cuts.push((done as u64, (done - end) as u64));
        section.alignment = section.alignment.max(alignment);
    }
    bytes.extend_from_slice(&section.bytes[done..]);
    section.relocations.iter_mut().for_each(|relocation| relocation.offset = moved(&cuts, relocation.offset));
    (section.size, section.bytes) = (bytes.len() as u64, bytes);
    Ok(cuts)
}

/// Appends instructions that do nothing, longest first, so that a short one is used only where the code has such.
fn fill(target: &Target, bytes: &mut Vec<u8>, end: usize) -> Option<()> {
    while bytes.len() < end {
        let nops = target.instructions.iter().enumerate().filter(|(_, instruction)| instruction.role == Role::Nop);
        let forms = nops.flat_map(|(index, instruction)| instruction.forms.iter().map(move |form| (index, form)));
        let fitting =
            forms.filter(|(_, it)| encoding_of(it).is_some() && (1..=end - bytes.len()).contains(&it.bytes.into()));
        let (index, form) = fitting.max_by_key(|(_, form)| form.bytes)?;
        encode(target, form, &Inst::new(InstructionId(index as u16)), &[], bytes);
    }
    Some(())
}
