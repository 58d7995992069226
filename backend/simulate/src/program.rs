//! A linked program, as the simulator needs it, from an ELF executable.

use object::elf::{PF_W, PT_LOAD};
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Endianness, FileKind, Object, ObjectKind, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use tdl_tables::Target;

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) entry: u64,
    pub(crate) segments: Vec<Segment>,
    /// In order of address.
    pub(crate) functions: Vec<Function>,
    /// The address of the device page.
    pub(crate) host: Option<u64>,
    pub(crate) stack_bottom: Option<u64>,
    pub(crate) stack_top: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub address: u64,
    pub load_address: u64,
    /// Zeros follow the bytes, up to the size.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub is_writable: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub start: u64,
    pub end: u64,
    pub name: String,
}

impl Program {
    /// Reads an executable. The symbol `__tdlc_host` gives the device page, and `__stack_top` and `__stack_bottom`
    /// the stack.
    pub fn from_elf(target: &Target, bytes: &[u8]) -> Result<Program, String> {
        match FileKind::parse(bytes) {
            Ok(FileKind::Elf32) => read::<object::elf::FileHeader32<Endianness>>(target, bytes),
            Ok(FileKind::Elf64) => read::<object::elf::FileHeader64<Endianness>>(target, bytes),
            _ => Err("it is not an ELF file".into()),
        }
    }

    /// Whether a file is an ELF executable.
    pub fn is_linked(bytes: &[u8]) -> bool {
        // The type follows the identification, in the byte order that this states.
        let kind = if bytes.get(5) == Some(&2) { [0, 2] } else { [2, 0] };
        bytes.starts_with(b"\x7fELF") && bytes.get(16..18) == Some(&kind)
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<&Function> {
        let before = &self.functions[..self.functions.partition_point(|function| function.start <= address)];
        before.last().filter(|function| address < function.end)
    }

    /// An address with the function that holds it, for a message.
    pub(crate) fn place(&self, address: u64) -> String {
        match self.function_at(address) {
            Some(function) => format!("{address:#x} in `{}`", function.name),
            None => format!("{address:#x}"),
        }
    }
}

fn read<Header: FileHeader<Endian = Endianness>>(target: &Target, bytes: &[u8]) -> Result<Program, String> {
    let file = ElfFile::<Header>::parse(bytes).map_err(|error| format!("the ELF file is damaged: {error}"))?;
    if file.kind() != ObjectKind::Executable {
        return Err("it is not a static executable".into());
    }
    let (endian, code) = (file.endian(), |address: u64| address & !u64::from(target.elf.code_address_bits));
    let mut program = Program { entry: code(file.entry()), ..Program::default() };
    for header in file.elf_program_headers().iter().filter(|header| header.p_type(endian) == PT_LOAD) {
        let data = header.data(endian, bytes).map_err(|()| "the ELF file is damaged: a segment lies outside it")?;
        program.segments.push(Segment {
            address: header.p_vaddr(endian).into(),
            load_address: header.p_paddr(endian).into(),
            bytes: data.to_vec(),
            size: header.p_memsz(endian).into().max(data.len() as u64),
            is_writable: header.p_flags(endian).contains(PF_W),
        });
    }
    let mut labels = Vec::new();
    for symbol in file.symbols().filter(|symbol| !symbol.is_undefined()) {
        let name = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into_owned();
        let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
        match (name.as_str(), section.filter(|section| section.kind() == SectionKind::Text)) {
            ("__tdlc_host", _) => program.host = Some(symbol.address()),
            ("__stack_bottom", _) => program.stack_bottom = Some(symbol.address()),
            // A stack may start at the very end of the address space, which wraps to zero.
            ("__stack_top", _) => {
                program.stack_top = Some((symbol.address().wrapping_sub(1) & target.word().mask()).saturating_add(1))
            }
            (_, Some(section)) => {
                let start = code(symbol.address());
                let end = match symbol.size() {
                    0 => section.address().saturating_add(section.size()),
                    size => start.saturating_add(size),
                };
                if symbol.kind() == SymbolKind::Text {
                    program.functions.push(Function { start, end, name });
                } else if symbol.kind() != SymbolKind::Data
                    && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
                {
                    labels.push(Function { start, end, name });
                }
            }
            _ => {}
        }
    }
    // Hand-written code may have only labels, which then stand for its functions.
    program.functions.sort_by_key(|function| function.start);
    labels.retain(|label| label.start < label.end && program.function_at(label.start).is_none());
    program.functions.extend(labels);
    program.functions.sort_by_key(|function| function.start);
    program.functions.dedup_by_key(|function| function.start);
    Ok(program)
}
