//! A linked program, as the simulator needs it, from an ELF executable.

use object::elf::{ET_EXEC, SHF_EXECINSTR};
use tdl_tables::Target;
use tdlc_machine::SymbolKind;
use tdlc_machine::elf_file::{Definition, File, Segment};

#[derive(Clone, Debug, Default)]
pub struct Program<'a> {
    pub(crate) entry: u64,
    pub(crate) segments: Vec<Segment<'a>>,
    /// In order of address.
    pub(crate) functions: Vec<Function>,
    /// The address of the device page.
    pub(crate) host: Option<u64>,
    pub(crate) stack_bottom: Option<u64>,
    pub(crate) stack_top: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub start: u64,
    pub end: u64,
    pub name: String,
}

impl<'a> Program<'a> {
    /// Reads an executable. The symbol `__tdlc_host` gives the device page, and `__stack_top` and `__stack_bottom`
    /// the stack.
    pub fn from_elf(target: &Target, bytes: &'a [u8]) -> Result<Program<'a>, String> {
        read(target, File::parse(bytes).map_err(|error| error.message)?)
    }

    /// Whether a file is an ELF executable.
    pub fn is_linked(bytes: &[u8]) -> bool {
        File::parse(bytes).is_ok_and(|file| file.file_type == ET_EXEC)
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

fn read<'a>(target: &Target, file: File<'a>) -> Result<Program<'a>, String> {
    if file.file_type != ET_EXEC {
        return Err("it is not a static executable".into());
    }
    let code = |address: u64| address & !u64::from(target.elf.code_address_bits);
    let mut program = Program { entry: code(file.entry), segments: file.segments, ..Program::default() };
    let mut labels = Vec::new();
    for symbol in file.symbols.iter().filter(|symbol| symbol.definition != Definition::Undefined) {
        let name = String::from_utf8_lossy(symbol.name).into_owned();
        let section = if let Definition::Section(index) = symbol.definition { file.sections.get(index) } else { None };
        match (name.as_str(), section.filter(|section| section.flags.contains(SHF_EXECINSTR))) {
            ("__tdlc_host", _) => program.host = Some(symbol.value),
            ("__stack_bottom", _) => program.stack_bottom = Some(symbol.value),
            // A stack may start at the very end of the address space, which wraps to zero.
            ("__stack_top", _) => {
                program.stack_top =
                    Some((symbol.value.wrapping_sub(1) & target.link_address().mask()).saturating_add(1))
            }
            (_, Some(section)) => {
                let start = code(symbol.value);
                let end = match symbol.size {
                    0 => section.address.saturating_add(section.size),
                    size => start.saturating_add(size),
                };
                if symbol.kind == SymbolKind::Function {
                    program.functions.push(Function { start, end, name });
                } else if symbol.kind != SymbolKind::Data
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
