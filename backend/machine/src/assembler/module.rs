//! A module's own assembly, which is read once, before its functions.
//!
//! In a file of text, the functions' inline assembly would come after it and could use its macros and constants. Here
//! functions are laid out apart and in parallel, so those are kept in a form that threads can share.

use super::macros::SharedMacro;
use super::passes::{Mistake, settle};
use super::{Assembled, Files, Meaning, error};
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;
use tdl_tables::Subtarget;

/// A way to read files that every thread can use.
#[derive(Clone)]
pub struct SharedFiles(pub Arc<dyn Files + Send + Sync>);

impl fmt::Debug for SharedFiles {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("SharedFiles")
    }
}

/// What is said of a line of a module's assembly.
#[derive(Clone, Debug)]
pub struct Remark {
    /// From 1.
    pub line: u32,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct ModuleAssembly {
    /// An error matters only to an object, since text is passed on to another assembler.
    pub error: Option<Remark>,
    pub warnings: Vec<Remark>,
    pub(crate) assembled: Option<Assembled>,
    pub(super) files: Option<SharedFiles>,
    pub(super) macros: FxHashMap<Vec<u8>, SharedMacro>,
    pub(super) constants: FxHashMap<Box<[u8]>, i64>,
    pub(super) register_names: FxHashMap<Vec<u8>, Vec<u8>>,
}

impl ModuleAssembly {
    /// `files` serves `.include` and `.incbin`, here and in inline assembly.
    pub fn read(subtarget: Subtarget, text: &[u8], files: Option<SharedFiles>) -> ModuleAssembly {
        let mut module = ModuleAssembly { files, ..ModuleAssembly::default() };
        if text.trim_ascii().is_empty() {
            return module;
        }
        let remark = |Mistake { statement, message, .. }| Remark {
            line: statement.outer_line(),
            message: error(&statement, 0, message).to_string(),
        };
        match settle(subtarget, text, module.files.as_ref().map(|files| &*files.0 as &dyn Files), None) {
            Ok(settled) => {
                let constants = settled.assembled.names.iter().filter_map(|name| match name.meaning {
                    Meaning::Constant(value) => Some((name.text.clone(), value)),
                    _ => None,
                });
                module.constants = constants.collect();
                module.warnings = settled.warnings.into_iter().map(remark).collect();
                (module.macros, module.register_names) = (settled.macros.shared(), settled.register_names);
                module.assembled = Some(settled.assembled);
            }
            Err(mistake) => module.error = Some(remark(mistake)),
        }
        module
    }
}
