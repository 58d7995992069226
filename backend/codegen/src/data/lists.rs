//! The variables through which a front end talks to the compiler: `llvm.used`, constructors and destructors.

use crate::error::{Error, Result};
use tdlc_ir::{Constant, ConstantId, Folded, Global, GlobalId, GlobalKind, Linkage, Module, Symbol};

/// Lists of functions to run, and the sections that they go to.
pub const ROUTINES: [(&str, &str); 2] = [("llvm.global_ctors", ".init_array"), ("llvm.global_dtors", ".fini_array")];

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

/// The variable called `name`, and its entries.
pub fn list<'a>(module: &'a Module<'a>, name: &str) -> Option<(&'a Global<'a>, &'a [ConstantId])> {
    let global = &module[module.find_global(name.as_bytes())?];
    let GlobalKind::Variable(variable) = &global.kind else { return None };
    match module.constants.get(variable.initializer?) {
        Constant::Aggregate(entries) => Some((global, entries)),
        _ => None,
    }
}

/// The global that an entry points into, and where.
pub fn address(module: &Module, constant: ConstantId) -> Option<(GlobalId, i64)> {
    match module.constants.fold(&module.types, constant)? {
        Folded::Address { symbol: Symbol::Global(global), offset } => Some((global, offset)),
        _ => None,
    }
}
