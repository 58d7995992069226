//! The variables through which a front end talks to the compiler: `llvm.used`, constructors and destructors.

use tdlc_ir::{Constant, ConstantId, Folded, Global, GlobalId, GlobalKind, Linkage, Module, Symbol};
use tdlc_machine::{Datum, Object, Section, SymbolId};

use super::sections::Sections;
use super::variables::is_emitted;
use crate::error::{Error, Result};

/// Lists of functions to run, and the sections that they go to.
const ROUTINES: [(&str, &str); 2] = [("llvm.global_ctors", ".init_array"), ("llvm.global_dtors", ".fini_array")];

/// The priority of a constructor that states none.
const DEFAULT_PRIORITY: u64 = 65535;

/// Whether a variable is one of these lists or an annotation, rather than data.
pub fn is_for_the_compiler(global: &Global) -> Result<bool> {
    let name = String::from_utf8_lossy(&global.name);
    let known = matches!(&*name, "llvm.used" | "llvm.compiler.used")
        || ROUTINES.iter().any(|list| list.0 == name)
        || global.section.as_deref() == Some(b"llvm.metadata");
    if !known && global.linkage == Linkage::Appending {
        return Err(Error::new(global.offset, format!("`{name}` has appending linkage, which ELF cannot express")));
    }
    Ok(known)
}

/// The globals that the linker must keep. `llvm.compiler.used` needs nothing, since no global is ever dropped here.
pub fn used(module: &Module) -> impl Iterator<Item = GlobalId> {
    let entries = list(module, "llvm.used").map_or(&[][..], |list| list.1);
    entries.iter().filter_map(|&entry| Some(address(module, entry)?.0))
}

/// Adds the pointers to constructors and destructors, in sections that the linker sorts by priority.
pub fn add_routines(object: &mut Object, module: &Module, sections: &Sections) -> Result<()> {
    let bytes = object.subtarget.target.word_bits / 8;
    for (name, section_name) in ROUTINES {
        let Some((global, entries)) = list(module, name) else { continue };
        for &entry in entries {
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
            let section = Section::by_name(format!("{section_name}{suffix}").as_bytes()).expect("the name is known");
            let group = key.map_or(Ok(None), |key| sections.group(key))?;
            let section = object.section(Section { group, ..section });
            let pointer = Datum::Address { symbol: SymbolId(routine.0), addend, bytes };
            object.add_data(section, None, bytes.into(), vec![pointer]);
        }
    }
    Ok(())
}

fn list<'a>(module: &'a Module<'a>, name: &str) -> Option<(&'a Global<'a>, &'a [ConstantId])> {
    let global = &module[module.find_global(name.as_bytes())?];
    let GlobalKind::Variable(variable) = &global.kind else { return None };
    match module.constants.get(variable.initializer?) {
        Constant::Aggregate(entries) => Some((global, entries)),
        _ => None,
    }
}

fn address(module: &Module, constant: ConstantId) -> Option<(GlobalId, i64)> {
    match module.constants.fold(&module.types, constant)? {
        Folded::Address { symbol: Symbol::Global(global), offset } => Some((global, offset)),
        _ => None,
    }
}
