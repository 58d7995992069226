//! Reads assembly by the description's own templates.
//!
//! A [`Reader`](reader::Reader) turns text into parts, in one fragment for each section. Once it has seen all labels, [`lower`] hands
//! each fragment to the layout that compiled code goes through, so branches and literal pools work alike in both.
//! [`expand`] decides which statements it reads, and [`passes`] reads a text again if it looks ahead.

mod complete;
mod data;
mod directive;
mod expand;
mod expansion;
mod expression;
mod fragment;
mod frames;
mod inline;
mod instruction;
mod lines;
mod lower;
mod macros;
mod module;
mod passes;
mod processor;
mod prologue;
mod pseudo;
mod reader;
mod scan;
mod section;
mod statement;
mod symbols;
mod target_directives;
mod template;
mod unwind;

pub(crate) use inline::Inline;
pub use passes::FileOptions;
pub(crate) use passes::settle;
pub(crate) use scan::{Diagnostic, Statement};
