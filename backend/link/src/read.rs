//! Adds a relocatable object's sections and symbols to the inputs, deciding what each section is for.

use crate::inputs::{Inputs, Kind, Relocation, Result, Section, Symbol, Value, checked_alignment, fail, shown};
use crate::{padding, unwind};
use object::elf;
use rustc_hash::FxHashSet;
use tdlc_machine::Binding;
use tdlc_machine::elf_file::{self, Definition, File};

/// GCC's object holds no code, only what its own linker plug-in would compile.
const ONLY_BYTECODE: &[u8] = b"__gnu_lto_slim";

pub(crate) fn read(inputs: &mut Inputs, name: &str, file: &File) -> Result<()> {
    if file.file_type != elf::ET_REL {
        return fail("it is not a relocatable object; it may be linked already".into());
    }
    if file.symbols.iter().any(|symbol| symbol.name == ONLY_BYTECODE) {
        return fail("it holds only GCC's bytecode; compile it with -ffat-lto-objects or without -flto".into());
    }
    inputs.files.push(name.into());
    let (first_section, first_symbol) = (inputs.sections.len(), inputs.symbols.len());
    for section in &file.sections {
        let own = read_section(inputs, section, first_section as u32, first_symbol as u32)?;
        inputs.sections.push(own);
    }
    inputs.groups.extend(file.sections.iter().filter_map(|section| section.group).map(Box::from));
    file.symbols.iter().try_for_each(|symbol| read_symbol(inputs, symbol, first_section))?;
    let mut marks = Vec::from_iter(file.symbols.iter().zip(first_symbol as u32..));
    marks.sort_by_key(|mark| mark.0.value);
    for (symbol, index) in marks {
        if let (Some(is_code), Definition::Section(section)) = (symbol.starts_code(inputs.target), symbol.definition) {
            inputs.sections[first_section + section].mapping_symbols.push((index, is_code));
        }
    }
    // A relocation that counts from a symbol refers to that too.
    let numbers: FxHashSet<_> = file.sections.iter().flat_map(|it| &it.relocations).map(|it| it.number).collect();
    let used = inputs.target.relocations.iter().filter(|relocation| numbers.contains(&relocation.number));
    for origin in used.filter_map(|relocation| relocation.application.origin) {
        inputs.add_symbol(Symbol::new(origin.as_bytes(), Binding::Global, Value::Undefined))?;
    }
    padding::trim(inputs, first_section, first_symbol)?;
    unwind::split_frames(inputs, first_section, first_symbol)
}

fn kind_of(inputs: &Inputs, section: &elf_file::Section) -> Kind {
    let (name, ty, options) = (section.name, section.section_type, &inputs.options);
    let has = |flag| section.flags.contains(flag);
    let is_of = |family: &[u8]| name.strip_prefix(family).is_some_and(|it| matches!(it, [] | [b'.', ..]));
    let unless = |is_stripped, kind| if is_stripped { Kind::Dropped } else { kind };
    match ty {
        _ if section.group.is_some_and(|group| inputs.groups.contains(group)) => Kind::Dropped,
        elf::SHT_PROGBITS | elf::SectionType(0x7000_0000..) if name.starts_with(b".debug_") => {
            unless(options.strip_debug, Kind::Debug)
        }
        // Assembly often names this one without any flags.
        elf::SHT_PROGBITS if section.flags.0 == 0 && name == options.first_section.as_bytes() => Kind::Constants,
        _ if !has(elf::SHF_ALLOC) => Kind::Dropped,
        _ if name == b".eh_frame" => unless(options.strip_unwind, Kind::Frames),
        _ if inputs.target.elf.unwind_index.is_some_and(|index| index.section_type == ty.0) => {
            unless(options.strip_unwind, Kind::UnwindIndex)
        }
        elf::SHT_PREINIT_ARRAY => Kind::PreinitArray,
        elf::SHT_INIT_ARRAY => Kind::InitArray,
        elf::SHT_FINI_ARRAY => Kind::FiniArray,
        // Those without relocations are the marks at the ends of the list, which other start-up code reads.
        elf::SHT_PROGBITS if is_of(b".ctors") && !section.relocations.is_empty() => Kind::InitArray,
        elf::SHT_PROGBITS if is_of(b".dtors") && !section.relocations.is_empty() => Kind::FiniArray,
        elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_NOTE => match () {
            _ if has(elf::SHF_TLS) => Kind::ThreadData,
            _ if is_of(b".noinit") => Kind::Uninitialised,
            _ if ty == elf::SHT_NOBITS => Kind::Zeros,
            _ if has(elf::SHF_WRITE) => Kind::Data,
            _ if has(elf::SHF_EXECINSTR) => Kind::Code,
            // Pointers reach only the memory for data.
            _ if inputs
                .target
                .code_memory
                .is_some_and(|it| it.section.is_none_or(|own| !name.starts_with(own.as_bytes())))
                && name != options.first_section.as_bytes() =>
            {
                Kind::Data
            }
            _ => Kind::Constants,
        },
        _ => Kind::Dropped,
    }
}

fn read_section(
    inputs: &Inputs,
    section: &elf_file::Section,
    first_section: u32,
    first_symbol: u32,
) -> Result<Section> {
    let (name, kind, file) = (section.name, kind_of(inputs, section), inputs.files.len() as u32 - 1);
    if kind == Kind::Dropped {
        return Ok(Section { file, name: name.into(), alignment: 1, ..Section::default() });
    }
    if kind == Kind::Uninitialised && section.bytes.iter().any(|&byte| byte != 0) {
        return fail(format!("the section `{}` is never initialised, but has contents", shown(name)));
    }
    let mut bytes = if kind == Kind::Uninitialised { Vec::new() } else { section.bytes.into() };
    let is_compressed = section.flags.contains(elf::SHF_COMPRESSED);
    if is_compressed {
        /// What deflate can reach at all.
        const BEST_RATIO: usize = 1032;
        let contents = tdlc_machine::decompress(inputs.target, section.bytes, BEST_RATIO * section.bytes.len());
        bytes = contents.or_else(|error| fail(format!("the section `{}` cannot be read: {error}", shown(name))))?;
    }
    if section.relocations.iter().any(|relocation| relocation.offset > bytes.len() as u64) {
        return fail(format!("a relocation of `{}` is malformed", shown(name)));
    }
    let renumbered = |it: &Relocation| Relocation { symbol: it.symbol.map(|symbol| first_symbol + symbol), ..*it };
    let mut relocations: Vec<_> = section.relocations.iter().map(renumbered).collect();
    // The older lists run in the other direction.
    if matches!(kind, Kind::InitArray | Kind::FiniArray) && section.section_type == elf::SHT_PROGBITS {
        let word = inputs.target.word().bytes() as usize;
        bytes = bytes.chunks(word).rev().flatten().copied().collect();
        relocations.iter_mut().for_each(|it| it.offset = section.size.saturating_sub(it.offset + word as u64));
    }
    // An unwinder brings the routines that an index names, and a program without one does not need them.
    if let Some(index) = inputs.target.elf.unwind_index.filter(|_| kind == Kind::UnwindIndex) {
        relocations.retain(|relocation| relocation.number != inputs.target[index.marker].number);
    }
    Ok(Section {
        file,
        name: name.into(),
        kind,
        size: if is_compressed { bytes.len() as u64 } else { section.size },
        alignment: checked_alignment(section.alignment, name)?,
        bytes,
        relocations,
        retained: section.flags.contains(elf::SHF_GNU_RETAIN),
        linked_to: section.linked_to.map(|index| first_section + index as u32),
        ..Section::default()
    })
}

fn read_symbol(inputs: &mut Inputs, symbol: &elf_file::Symbol, first_section: usize) -> Result<()> {
    let (&elf_file::Symbol { name, kind, size, .. }, file) = (symbol, inputs.files.len() as u32 - 1);
    let binding = match (symbol.binding, symbol.symbol_type) {
        (_, elf::STT_GNU_IFUNC) => {
            return fail(format!("`{}` is an indirect function, which needs a loader", shown(name)));
        }
        (_, elf::STT_SECTION | elf::STT_FILE) => Binding::Private,
        (Binding::Local, _) if name.starts_with(b".L") || name.is_empty() => Binding::Private,
        (binding, _) => binding,
    };
    let value = match symbol.definition {
        Definition::Section(index) if inputs.sections[first_section + index].kind != Kind::Dropped => {
            Value::At((first_section + index) as u32, symbol.value)
        }
        Definition::Common => {
            let own = Section::new(".bss", Kind::Zeros, checked_alignment(symbol.value, name)?, Vec::new());
            inputs.sections.push(Section { file, size, ..own });
            Value::At(inputs.sections.len() as u32 - 1, 0)
        }
        Definition::Absolute => Value::Absolute(symbol.value),
        _ => Value::Undefined,
    };
    let is_common = symbol.definition == Definition::Common;
    inputs.add_symbol(Symbol { file, kind, size, is_common, ..Symbol::new(name, binding, value) })
}
