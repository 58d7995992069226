//! The table-driven code generator: from a module of IR to an object or assembly.

mod allocate;
mod combine;
mod debug;
mod emit;
mod error;
mod frame;
mod graph;
mod legalise;
mod lir;
mod loops;
mod mir;
mod model;
mod module;
mod outline;
mod physical;
mod pipeline;
mod queue;
mod remarks;
mod select;
mod share_calls;
mod tidy;
mod timing;
mod unwind;
mod workers;

pub use legalise::{Passed, Placement, place_signature};
pub use module::{Diagnostic, FileType, FunctionSummary, MODULE_PASSES, Note, Options, Output, compile, subtarget_for};
pub use pipeline::{Controls, PASSES};
pub use regex_lite::Regex;
pub use select::{Decision, Findings, Inquiry};
pub use timing::Timings;
