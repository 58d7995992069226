//! The table-driven code generator: from a module of IR to an object or assembly.
#![allow(dead_code)]

mod allocate;
mod combine;
mod emit;
mod error;
mod frame;
mod graph;
mod mir;
mod physical;
mod select;
mod share_calls;
mod tidy;
mod legalise;
mod lir;
mod loops;
mod remarks;
mod model;
mod module;
mod outline;
mod pipeline;

pub use legalise::{Passed, Placement, place_signature};
pub use module::{Diagnostic, FileType, FunctionSummary, MODULE_PASSES, Note, Options, Output, compile};
pub use regex_lite::Regex;
pub use pipeline::{Controls, PASSES};
pub use select::{Decision, Findings, Inquiry};
