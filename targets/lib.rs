//! The built-in targets.

use tdl_tables::Target;

/// One line for each target: `codegen_macros::target!("folder/file.tdl")`.
pub static ALL: &[&Target] = &[
    codegen_macros::target!("aarch64/aarch64.tdl"),
    codegen_macros::target!("arm/thumb.tdl"),
    codegen_macros::target!("riscv/riscv32.tdl"),
];

/// The path under this folder and the text of every built-in file, so that a user's description can include it.
pub static SOURCES: &[(&str, &str)] = codegen_macros::sources!();
