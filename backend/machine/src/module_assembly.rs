//! A module's own assembly, which is read once, before its functions.
//!
//! In a file of text, the functions' inline assembly would come after it and could use its macros and constants. Here
//! functions are laid out apart and in parallel, so those are kept in a form that threads can share.

use crate::LaidOut;
use crate::assembled::Assembled;
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;

/// Finds the files that assembly includes.
pub trait Files {
    /// The path and the contents of the file that a directive calls `name`. `from` is the file that holds the
    /// directive, unless that is the first one.
    fn read(&self, name: &[u8], from: Option<&str>, is_text: bool) -> Result<(String, Vec<u8>), String>;
}

/// A way to read files that every thread can use.
#[derive(Clone)]
pub struct SharedFiles(pub Arc<dyn Files + Send + Sync>);

impl fmt::Debug for SharedFiles {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("SharedFiles")
    }
}

/// What is said of a line of a module's assembly.
#[derive(Clone, Debug)]
pub struct Remark {
    /// From 1.
    pub line: u32,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct ModuleAssembly {
    /// An error matters only to an object, since text is passed on to another assembler.
    pub error: Option<Remark>,
    pub warnings: Vec<Remark>,
    pub(crate) assembled: Option<Assembled<LaidOut>>,
    pub(crate) files: Option<SharedFiles>,
    pub(crate) macros: FxHashMap<Vec<u8>, SharedMacro>,
    pub(crate) constants: FxHashMap<Box<[u8]>, i64>,
    pub(crate) register_names: FxHashMap<Vec<u8>, Vec<u8>>,
}

/// A macro's parameters and its statements with their lines.
#[derive(Debug)]
pub(crate) struct SharedMacro(pub Vec<Parameter>, pub Vec<(u32, Vec<u8>)>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Parameter {
    pub name: Vec<u8>,
    pub default: Vec<u8>,
    pub is_required: bool,
    pub takes_the_rest: bool,
}
