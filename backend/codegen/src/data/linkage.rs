//! What the linkage and the attributes of a global let the compiler assume of it.

use tdlc_ir::{Global, GlobalKind, Linkage, Module};

/// LLVM's optimiser assumes this alignment of a variable that is larger than this and states none.
const LARGE_VARIABLE: u32 = 16;

/// Whether the object defines it.
pub fn is_emitted(global: &Global) -> bool {
    !global.is_declaration() && global.linkage != Linkage::AvailableExternally
}

/// Whether the program is sure to hold the definition here, under its name.
pub fn is_final(global: &Global) -> bool {
    let local = global.dso_local || global.visibility != tdlc_ir::Visibility::Default;
    let is_strong = global.linkage == Linkage::External && local;
    is_local(global) || is_strong && global.comdat.is_none() && !global.is_declaration()
}

/// Whether this module's references to it are sure to reach the definition here. A linker can redirect those to any
/// global symbol, whatever its visibility: by `--wrap`, by `--defsym`, or by an assignment in its script.
pub fn is_local(global: &Global) -> bool {
    matches!(global.linkage, Linkage::Private | Linkage::Internal) && global.comdat.is_none()
}

/// The alignment of a variable's address: what the IR states, and never more. Of other globals, 1.
pub fn alignment(module: &Module, global: &Global) -> u32 {
    let (types, ty) = (&module.types, global.value_type);
    match global.align {
        _ if !matches!(global.kind, GlobalKind::Variable(_)) => 1,
        Some(stated) => stated,
        None if !is_emitted(global)
            || !matches!(global.linkage, Linkage::External | Linkage::Internal | Linkage::Private) =>
        {
            types.align(ty)
        }
        None if types.size(ty) > LARGE_VARIABLE.into() => types.preferred_align(ty).max(LARGE_VARIABLE),
        None => types.preferred_align(ty),
    }
    .max(1)
}

/// Whether the linker allocates it.
pub fn is_common(global: &Global) -> bool {
    global.linkage == Linkage::Common && global.thread_local.is_none() && global.section.is_none()
}
