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

pub(crate) fn knob(name: &str, default: f32) -> f32 {
    static K: std::sync::OnceLock<Vec<(String, f32)>> = std::sync::OnceLock::new();
    let all = K.get_or_init(|| std::env::var("K").unwrap_or_default().split(',').filter_map(|it| it.split_once('=')).map(|(k, v)| (k.to_string(), v.parse().unwrap())).collect());
    all.iter().rev().find(|it| it.0 == name).map_or(default, |it| it.1)
}
pub(crate) fn on(name: &str) -> bool { knob(name, 1.0) != 0.0 }
