//! A compiler backend whose targets are data, as a library.
//!
//! [`Toolchain`] compiles LLVM's text IR, assembles and links, and [`Program::run`] simulates the result.
//! [`target!`] bakes a description of your own into your crate, and [`main`] is the whole command around it.
//!
//! ```
//! let toolchain = tdlc::Toolchain::new(tdlc::BUILT_IN);
//! let ir = "target triple = \"tutor\"\n define i32 @main() {\n ret i32 42\n }";
//! let program = toolchain.link(vec![tdlc::Input::ir("main.ll", ir.as_bytes())])?;
//! assert_eq!(program.run(None)?.outcome.end, tdlc::End::Exit(42));
//! # Ok::<(), tdlc::Error>(())
//! ```
//!
//! Warnings go to standard error, as the command's do. Of all the project's crates, only this one touches files,
//! processes and the terminal.

mod archives;
mod arguments;
mod assembler;
mod bitcode;
mod command;
mod compile;
mod error;
mod files;
mod included;
mod libraries;
mod linking;
mod listing;
mod llc_flags;
mod llvm_tools;
mod merging;
mod outside;
mod panics;
mod parallel;
mod processor;
mod program;
mod statistics;
mod subcommands;
mod table;
mod target_file;
mod terminal;
mod toolchain;

pub use command::main;
pub use error::Error;
pub use linking::Input;
pub use tdl_tables::Target;
pub use tdlc_codegen::{FileType, FunctionSummary, Options, Output};
pub use tdlc_link::{Image, Options as Layout, Region};
pub use tdlc_simulate::{End, Fault, Outcome};
pub use tdlc_targets::ALL as BUILT_IN;
pub use toolchain::{Program, Run, Toolchain};

pub(crate) use terminal::{cannot, print, say, temporary_folder};

/// `target!("cpu.tdl")` is the `&'static Target` of a description in your crate's folder, which may include the built-in
/// files. A mistake in it is a compile error that shows its place, and an edit to it causes a rebuild.
#[macro_export]
macro_rules! target {
    ($file:literal) => {{
        use $crate::for_macros::tdl_tables;
        $crate::for_macros::target!($file)
    }};
}

#[doc(hidden)]
pub mod for_macros {
    pub use codegen_macros::target;
    pub use tdl_tables;
}
