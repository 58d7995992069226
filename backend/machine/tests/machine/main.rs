//! Checks text, bits, layout and object files on the built-in targets, against LLVM's tools where they are installed.

mod assembler;
mod decoding;
mod directives;
mod forms;
mod layout;
mod objects;
mod source_files;
mod support;
mod sweep;
