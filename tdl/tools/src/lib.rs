//! What an author needs beyond loading: a thorough check, a formatter, and answers for an editor.
//!
//! Loading finds only what stops the tables from being built, as it runs on every compile. [`check`] goes on to
//! examine the tables, and at last has the caller's compiler try every operation.

mod behaviour;
mod conventions;
mod coverage;
mod encodings;
mod finding;
mod format;
mod index;
mod locals;
mod operands;
mod probes;
mod rivals;
mod rules;
mod sequences;
mod tokens;

pub use coverage::{Compiler, Failure, Job};
pub use format::format;
pub use index::vocabulary;
pub use locals::{Local, locals_at};
pub use tdl_language::Symbol;

use tdl_language::{Diagnostics, Draft, Loader, Source};
use tdl_tables::{Features, Target};

/// How far a check goes.
#[derive(Clone, Copy, Default)]
pub struct Depth<'a> {
    /// Without one, completeness is checked only as far as the tables show it.
    pub compiler: Option<&'a Compiler<'a>>,
    /// Whether to fill in [`Report::symbols`].
    pub symbols: bool,
}

pub struct Report {
    /// Errors and warnings, in the order of their files and places.
    pub diagnostics: Diagnostics,
    pub symbols: Vec<Symbol>,
    /// Present exactly if there is no error.
    pub target: Option<&'static Target>,
}

/// Finds all that is wrong with the description in `root`. As in [`load`](tdl_language::load), the tables are leaked.
pub fn check(root: Source, loader: &mut Loader, depth: Depth) -> Report {
    let mut draft = Draft::new(root, loader);
    let mut findings = Vec::new();
    if let Some(target) = draft.target {
        encodings::check(target, &mut findings);
        conventions::check(target, &mut findings);
        if sequences::check(target, &mut findings) {
            let beaten = rules::check(target, draft.written_rules(), &mut findings);
            // What seems to be missing may be only what was left out for a mistake.
            if draft.mistakes().is_empty() {
                rules::check_selected(target, &beaten, &mut findings);
                coverage::check(target, depth.compiler, &mut findings);
            }
        }
    }
    let diagnostics = finding::report(&mut draft, findings);
    let symbols = if depth.symbols { index::symbols(&mut draft) } else { Vec::new() };
    let target = draft.target.filter(|_| diagnostics.list.iter().all(|diagnostic| diagnostic.is_warning));
    Report { diagnostics, symbols, target }
}

/// The features, with all that they imply.
fn closed(target: &Target, features: u64) -> Features {
    let members = target.features.iter().enumerate().filter(|(index, _)| features >> index & 1 != 0);
    Features(members.fold(features, |all, (_, feature)| all | feature.implies.0))
}
