//! The texts that are being read one inside another, the open conditions, and the macros that are defined.

use super::scan::Statement;
use crate::module_assembly::{Parameter, SharedMacro};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::rc::Rc;

/// How many statements, and how many bytes of them, expansion may make in all passes together.
pub(super) const MAX_STATEMENTS: usize = 1 << 20;

pub(super) const MAX_BYTES: usize = 1 << 26;

pub(super) type Body = Rc<[Rc<Statement>]>;

#[derive(Default)]
pub(super) struct Expander {
    pub frames: Vec<Frame>,
    pub branches: Vec<Branch>,
    pub spent: Spent,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    pub statements: usize,
    pub bytes: usize,
}

impl Spent {
    pub fn is_too_much(self) -> bool {
        self.statements > MAX_STATEMENTS || self.bytes > MAX_BYTES
    }
}

pub(super) struct Frame {
    pub body: Body,
    pub next: usize,
    /// How many more times it is read.
    pub repeats: u64,
    pub is_macro: bool,
    /// How many conditions were open at its start.
    pub branches: usize,
}

/// An open `.if`.
pub(super) struct Branch {
    pub is_read: bool,
    /// Whether all its further arms are left out.
    pub is_settled: bool,
    pub has_else: bool,
    pub opened_by: Rc<Statement>,
}

#[derive(Default)]
pub(super) struct Macros {
    pub defined: FxHashMap<Vec<u8>, Rc<Macro>>,
    pub is_alternate: bool,
    /// How many macros have been expanded, which is what `\@` stands for.
    pub uses: usize,
}

pub(super) struct Macro {
    pub parameters: Vec<Parameter>,
    pub body: Body,
    /// How often it has been expanded, which is what `\+` stands for.
    pub uses: Cell<usize>,
}

impl Macros {
    pub fn shared(&self) -> FxHashMap<Vec<u8>, SharedMacro> {
        let lines = |body: &Body| body.iter().map(|it| (it.line, it.text.clone())).collect();
        let all = self.defined.iter();
        all.map(|(name, it)| (name.clone(), SharedMacro(it.parameters.clone(), lines(&it.body)))).collect()
    }
}
