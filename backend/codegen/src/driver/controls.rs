//! How a caller watches and steers the passes.

use super::timing::{PASS, Timings};
use crate::passes::select::Inquiry;
use regex_lite::Regex;
use std::sync::Arc;

/// The optional steps that work on a whole module, as `-disable-pass` names them.
pub const MODULE_PASSES: &[&str] = &[
    SHARED_BASES,
    CALLEE_CLOBBERS,
    SPARE_ARGUMENTS,
    FOLD,
    OUTLINE,
    FOLD_SIMILAR,
    OUTLINE_SIMILAR,
    ENTRANCES,
    RESULT_FLAGS,
    NARROW_TABLES,
    FILL_SLOTS,
];
pub const SHARED_BASES: &str = "shared-bases";
pub const CALLEE_CLOBBERS: &str = "callee-clobbers";
pub const SPARE_ARGUMENTS: &str = "spare-arguments";
pub const FOLD: &str = "fold-functions";
pub const OUTLINE: &str = "outline";
pub const FOLD_SIMILAR: &str = "fold-similar";
pub const OUTLINE_SIMILAR: &str = "outline-similar";
pub const ENTRANCES: &str = "entrances";
pub const RESULT_FLAGS: &str = "result-flags";
pub const NARROW_TABLES: &str = "narrow-tables";
pub const FILL_SLOTS: &str = "fill-slots";

#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub print_after: Vec<String>,
    pub print_after_all: bool,
    pub disabled: Vec<String>,
    /// Runs the allocator's checker and the verifiers.
    pub verify: bool,
    /// Gathers the reasons for what selection chose.
    pub inquiry: Option<Arc<Inquiry>>,
    /// The passes that say what they did, and those that say what they left undone.
    pub remarks: Option<Regex>,
    pub remarks_missed: Option<Regex>,
    /// Gathers the time that each pass takes.
    pub timings: Option<Arc<Timings>>,
}

impl Controls {
    pub(crate) fn allows(&self, pass: &str) -> bool {
        !self.disabled.iter().any(|disabled| disabled == pass)
    }

    pub(crate) fn prints_after(&self, pass: &str) -> bool {
        self.print_after_all || self.print_after.iter().any(|wanted| wanted == pass)
    }

    /// Ends this thread's pass and starts another. Gives the one that it ended.
    #[inline]
    pub(crate) fn enter(&self, pass: &'static str) -> &'static str {
        let ended = PASS.replace(pass);
        if let Some(timings) = &self.timings {
            timings.charge(ended);
        }
        ended
    }

    /// Runs a step as this pass, and goes back to the one before.
    pub(crate) fn within<T>(&self, pass: &'static str, step: impl FnOnce() -> T) -> T {
        let outer = self.enter(pass);
        let result = step();
        self.enter(outer);
        result
    }
}
