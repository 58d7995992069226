//! The passes that one function goes through, in order.

use crate::error::Result;
use crate::model::Model;
use crate::module::Symbols;
use tdl_tables::RegSet;
use tdlc_ir::{Body, GlobalId, Module};
use tdlc_machine::{Code, SymbolId};

/// The names that `-print-after` and `-disable-pass` take, and whether each pass is optional.
pub const PASSES: &[(&str, bool)] = &[];

/// One function to compile, and all that it is compiled against.
pub struct Job<'a> {
    pub module: &'a Module<'a>,
    pub function: GlobalId,
    pub body: &'a Body,
    pub model: &'a Model,
    pub symbols: &'a Symbols,
    pub controls: &'a Controls,
    /// Units that layout has asked to be able to clobber anywhere.
    pub layout_scratch: RegSet,
    /// The units that a call of this symbol may change, if it is a function already compiled and certain to be the one called.
    pub clobbers_of: &'a (dyn Fn(SymbolId) -> Option<RegSet> + Sync),
}

#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub print_after: Vec<String>,
    pub print_after_all: bool,
    pub disabled: Vec<String>,
    /// Runs the allocator's checker and the verifiers.
    pub verify: bool,
}

pub struct Compiled {
    pub code: Code,
    /// The units that a call of it may change.
    pub clobbers: RegSet,
    pub frame_bytes: u64,
    /// What the controls asked to have printed.
    pub dumps: String,
}

pub fn compile_function(_: &Job) -> Result<Compiled> {
    unimplemented!()
}
