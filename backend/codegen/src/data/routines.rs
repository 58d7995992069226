//! Constructors and destructors: the pointers that start-up code walks.

use super::linkage::is_emitted;
use super::lists::{ROUTINES, address, list};
use super::sections::Sections;
use crate::error::{Error, Result};
use tdl_tables::Target;
use tdlc_ir::{Constant, ConstantId, Module};
use tdlc_machine::{Datum, Definition, Object, Section, SectionFlags, SectionKind, Symbol, SymbolId};

/// The priority of a constructor that states none.
const DEFAULT_PRIORITY: u64 = 65535;

/// The symbols by which an object asks for the C library's start-up code.
pub fn start_up_symbols(target: &Target, module: &Module) -> impl Iterator<Item = Symbol> {
    let linking = target.elf.linking;
    let walkers =
        ROUTINES.iter().zip(linking.routine_walkers).filter(|(routines, _)| list(module, routines.0).is_some());
    let names = linking.referenced.iter().chain(walkers.map(|(_, walker)| walker));
    names.map(|name| Symbol { name: name.as_bytes().into(), definition: Definition::Wanted, ..Symbol::default() })
}

/// Adds the pointers to constructors and destructors, in sections that the linker sorts by priority.
pub fn add_routines(object: &mut Object, module: &Module, sections: &Sections) -> Result<()> {
    let bytes = object.subtarget.target.word_bits / 8;
    for (name, section_name) in ROUTINES {
        let Some((global, entries)) = list(module, name) else { continue };
        let is_old = !object.subtarget.target.elf.linking.routine_walkers.is_empty();
        let mut entries = entries.to_vec();
        if is_old {
            // Those lists have no sections for priorities, and are walked the other way.
            let priority = |&entry: &ConstantId| match module.constants.get(entry) {
                Constant::Aggregate([priority, ..]) => module.constants.uniform_integer(*priority),
                _ => Some(u64::MAX),
            };
            entries.retain(|entry| priority(entry) != Some(u64::MAX));
            entries.sort_by_key(priority);
            entries.reverse();
        }
        for entry in entries {
            let malformed = || Error::new(global.offset, format!("`{name}` must list priorities and functions"));
            let (priority, routine, key) = match module.constants.get(entry) {
                Constant::Zero => break,
                Constant::Aggregate([priority, routine, key @ ..]) => (*priority, *routine, key.first()),
                _ => return Err(malformed()),
            };
            if module.constants.get(routine) == Constant::Zero {
                break;
            }
            let priority = module.constants.uniform_integer(priority).ok_or_else(malformed)?;
            let (routine, addend) = address(module, routine).ok_or_else(malformed)?;
            // The entry is kept or dropped with its key, so it belongs to the module that defines that.
            let key = key.and_then(|&key| address(module, key)).map(|key| &module[key.0]);
            if key.is_some_and(|key| !is_emitted(key)) {
                continue;
            }
            let suffix = if priority < DEFAULT_PRIORITY { format!(".{priority}") } else { String::new() };
            let section = match is_old {
                true => Section::new(
                    name.replace("llvm.global_", ".").as_bytes(),
                    SectionKind::Bytes,
                    SectionFlags::ALLOCATE | SectionFlags::WRITE,
                ),
                false => Section::by_name(format!("{section_name}{suffix}").as_bytes()).expect("the name is known"),
            };
            let group = key.map_or(Ok(None), |key| sections.group(key))?;
            let section = object.section(Section { group, ..section });
            let pointer = Datum::Address { symbol: SymbolId(routine.0), addend, bytes, is_code: true };
            object.add_data(section, None, bytes.into(), vec![pointer]);
        }
    }
    Ok(())
}
