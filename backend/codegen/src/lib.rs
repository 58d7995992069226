//! The table-driven code generator: from a module of IR to an object or assembly.

mod data;
mod debug;
mod driver;
mod error;
mod ir;
mod model;
mod passes;
mod queue;
mod remarks;
mod workers;

pub use data::position::RelocationModel;
pub use driver::timing::Timings;
pub use driver::{
    CODE_MODELS, Diagnostic, FileType, FunctionSummary, MODULE_PASSES, Note, Options, Output, compile, subtarget_for,
};
pub use driver::{Controls, passes};
pub use passes::legalise::{Passed, Placement, place_signature};
pub use passes::select::{Decision, Findings, Inquiry};
pub use regex_lite::Regex;
