//! Bits to assembly, by the description's own templates, such that assembling the text gives the same bytes.
//!
//! `input` reads the file, `lines` cuts each section into instructions and data, `spell` checks each instruction's
//! text with the assembler, and `write` puts it all together, once `names` knows every place that needs a label.

mod input;
mod lines;
mod names;
mod relocations;
mod spell;
mod write;

use crate::decode::Decoder;
use crate::{Object, ObjectError, write_assembly};
use input::Input;
use rustc_hash::FxHashSet;
use tdl_tables::{Subtarget, holding};

#[derive(Clone, Debug)]
pub struct Disassembly {
    pub text: Vec<u8>,
    /// What the text leaves out that a linker would need.
    pub warnings: Vec<String>,
}

/// An ELF object or executable.
pub fn disassemble(subtarget: Subtarget, file: &[u8]) -> Result<Disassembly, ObjectError> {
    write(subtarget, &input::elf(subtarget.target, crate::elf::read::File::parse(file)?))
}

/// A flat binary that lies at `address`.
pub fn disassemble_flat(subtarget: Subtarget, bytes: &[u8], address: u64) -> Result<Disassembly, ObjectError> {
    write(subtarget, &input::flat(bytes, address))
}

fn write(given: Subtarget, input: &Input) -> Result<Disassembly, ObjectError> {
    let target = given.target;
    // The text asks for relaxation only if the file has its marks.
    let (mut fixed, mut subtarget) = (given, given);
    if let Some(relaxation) = target.elf.relaxation {
        let marks = [relaxation.marker, relaxation.align].map(|id| target[id].number);
        let relaxes = input.parts.iter().flat_map(|part| &part.relocations).any(|it| marks.contains(&it.number));
        fixed.features.0 &= !relaxation.requires.all.0;
        subtarget.features.0 = fixed.features.0 | if relaxes { relaxation.requires.all.0 } else { 0 };
    }
    let decoder = Decoder::new(subtarget);
    let mut cutter = lines::Cutter {
        decoder: &decoder,
        speller: spell::Speller::new(fixed),
        input,
        names: names::Names::new(target, input),
        code_alignment: holding(target.code_alignment, subtarget.features).next().map_or(1, |&it| it.max(1).into()),
        lost: Default::default(),
    };
    let lines: Vec<_> = (0..input.parts.len()).map(|index| cutter.lines(index)).collect();
    let mut writer = write::Writer { subtarget, input, names: &cutter.names, out: Vec::new() };
    let mut seen = FxHashSet::default();
    for (index, (part, lines)) in input.parts.iter().zip(&lines).enumerate() {
        if part.size > 0 || !cutter.names.labels[index].is_empty() {
            writer.section(index, lines, !seen.insert((&part.section.name, &part.section.group)));
        }
    }
    writer.other_symbols();
    for name in &input.left_out {
        writer
            .out
            .extend(format!("{} The section {} is left out.\n", target.assembly.comment, name.escape_ascii()).bytes());
    }
    // An empty module gives the target's header, and a last section that says that the stack holds no code.
    let mut text = write_assembly(&Object::new(subtarget))?;
    let end_of_header = text.windows(2).rposition(|pair| pair == b"\n\t").unwrap_or(0);
    text.splice(end_of_header..end_of_header, writer.out);
    let warnings = cutter.lost.iter().map(|(&number, count)| {
        let declared = target.relocations.iter().find(|relocation| relocation.number == number);
        let name = declared.map_or(String::new(), |relocation| format!(" ({})", relocation.name));
        format!("assembly has no way to write relocation {number}{name}; a comment marks each of its {count} places")
    });
    Ok(Disassembly { text, warnings: warnings.collect() })
}
