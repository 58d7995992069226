//! How code reaches each symbol under a relocation model.
//!
//! Position-independent code may count only on the distances within its own executable or shared library. A symbol
//! that another of those may define or preempt, or that may be absent, is found through the global offset table. Calls
//! stay direct, since the linker leads those through its procedure linkage table.
//!
//! A thread's variable that is not the executable's own has its offset in that table too: the initial-exec model.
//! Where the description has rules for a loader, that is asked instead unless the module allows less: the dynamic models.

use tdlc_ir::{Global, GlobalKind, Linkage, MetadataValue, Module, ThreadLocal, Visibility};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelocationModel {
    #[default]
    Static,
    Pic,
    /// Code and constants may move, and writable data may not.
    Ropi,
    /// Writable data may move, and is reached from a register.
    Rwpi,
    RopiRwpi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// As any symbol, by the description's plain rules.
    Direct,
    Got,
    /// Writable data that does not move with the code.
    Data,
    /// At an offset from the thread pointer that the linker knows.
    Thread,
    GotThread,
    DynamicThread,
    /// Code that is not addressed by the byte.
    Code,
}

fn has_flag(module: &Module, key: &str) -> bool {
    module.flag(key).and_then(MetadataValue::integer).is_some_and(|level| level != 0)
}

impl RelocationModel {
    pub const NAMES: [(&str, RelocationModel); 5] = [
        ("static", RelocationModel::Static),
        ("pic", RelocationModel::Pic),
        ("ropi", RelocationModel::Ropi),
        ("rwpi", RelocationModel::Rwpi),
        ("ropi-rwpi", RelocationModel::RopiRwpi),
    ];

    pub fn named(name: &str) -> Option<RelocationModel> {
        Self::NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// The one that was asked for, or else the one that a module's flags imply.
    pub fn of(asked: Option<RelocationModel>, module: &Module) -> RelocationModel {
        let is_pic = has_flag(module, "PIC Level") || has_flag(module, "PIE Level");
        asked.unwrap_or(if is_pic { RelocationModel::Pic } else { RelocationModel::Static })
    }

    /// The feature that is on under it, in a description that has it.
    pub fn feature(self) -> String {
        format!("relocation-model-{}", self.name())
    }

    pub fn moves_code(self) -> bool {
        !matches!(self, RelocationModel::Static | RelocationModel::Rwpi)
    }

    /// For a variable of the runtime.
    pub fn reach_of_unknown(self) -> Reach {
        match self {
            RelocationModel::Static => Reach::Direct,
            RelocationModel::Pic => Reach::Got,
            _ => Reach::Data,
        }
    }

    pub fn reach(self, module: &Module, global: &Global) -> Reach {
        // A shared library's linker takes any visible symbol to be preemptible, whatever the module says.
        let is_executable = || has_flag(module, "PIE Level");
        let is_own = || {
            let is_local = matches!(global.linkage, Linkage::Private | Linkage::Internal);
            (is_local || global.visibility != Visibility::Default || global.dso_local && is_executable())
                && global.linkage != Linkage::ExternWeak
        };
        match (self, global.thread_local) {
            (RelocationModel::Pic, Some(model))
                if model != ThreadLocal::LocalExec && !(is_executable() && is_own()) =>
            {
                if model == ThreadLocal::InitialExec || is_executable() {
                    Reach::GotThread
                } else {
                    Reach::DynamicThread
                }
            }
            (_, Some(_)) => Reach::Thread,
            (RelocationModel::Static, None) => Reach::Direct,
            (RelocationModel::Pic, None) if is_own() => Reach::Direct,
            (RelocationModel::Pic, None) => Reach::Got,
            _ if is_read_only(module, global) => Reach::Direct,
            _ => Reach::Data,
        }
    }
}

/// Whether a symbol is a function, or a label in one.
pub fn is_code(module: &Module, symbol: tdlc_ir::Symbol) -> bool {
    let tdlc_ir::Symbol::Global(global) = symbol else { return true };
    original(module, &module[global]).is_some_and(|it| it.function().is_some())
}

fn is_read_only(module: &Module, global: &Global) -> bool {
    original(module, global)
        .is_none_or(|it| !matches!(&it.kind, GlobalKind::Variable(it) if !it.constant || it.externally_initialized))
}

/// What a global is another name for, or itself.
fn original<'a, 't>(module: &'a Module<'t>, global: &'a Global<'t>) -> Option<&'a Global<'t>> {
    let aliasee = |global: &Global| match global.kind {
        GlobalKind::Alias(address) => match module.constants.fold(&module.types, address)? {
            tdlc_ir::Folded::Address { symbol: tdlc_ir::Symbol::Global(of), .. } => Some(&module[of]),
            _ => None,
        },
        _ => None,
    };
    // Aliases may form a cycle, which is reported later.
    std::iter::successors(Some(global), |it| aliasee(it)).take(module.globals.len()).last()
}
