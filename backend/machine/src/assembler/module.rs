//! Reads a module's own assembly, and keeps what its functions may use of it.

use super::passes::settle;
use super::scan::{Diagnostic, error};
use crate::assembled::Meaning;
use crate::{Files, ModuleAssembly, Remark, SharedFiles};
use tdl_tables::Subtarget;

impl ModuleAssembly {
    /// `files` serves `.include` and `.incbin`, here and in inline assembly.
    pub fn read(subtarget: Subtarget, text: &[u8], files: Option<SharedFiles>) -> ModuleAssembly {
        let mut module = ModuleAssembly { files, ..ModuleAssembly::default() };
        if text.trim_ascii().is_empty() {
            return module;
        }
        let remark = |Diagnostic { statement, message, .. }| Remark {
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
