//! What an author needs beyond loading: a thorough check, proofs, a formatter, and answers for an editor.
//!
//! Loading finds only what stops the tables from being built, as it runs on every compile. [`check`] goes on to
//! examine the tables, and at last has the caller's compiler try every operation.

mod behaviour;
mod claims;
mod conventions;
mod coverage;
mod encodings;
mod finding;
mod format;
mod formula;
mod index;
mod locals;
mod names;
mod operands;
mod probes;
mod prove;
mod rivals;
mod rules;
mod sequences;
mod tokens;

pub use claims::{Obligation, Subject, obligations};
pub use coverage::{Compiler, Failure, Job};
pub use format::format;
pub use formula::{Query, Trial};
pub use index::vocabulary;
pub use locals::{Local, locals_at};
pub use prove::{Answer, Solver, Verdict};
pub use tdl_language::Symbol;

use tdl_language::{Diagnostics, Draft, Loader, Source};
use tdl_tables::Target;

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
        names::check(target, &mut findings);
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

/// Gives the verdict of each, perhaps in parallel. An error is the solver's failure.
pub type Prover<'a> = dyn Fn(&[Obligation]) -> Result<Vec<Verdict>, String> + 'a;

/// The mistakes in the description, which include what is false, and every verdict if it can be loaded.
pub fn prove(
    root: Source,
    loader: &mut Loader,
    prover: &Prover,
) -> Result<(Diagnostics, Vec<(Obligation, Verdict)>), String> {
    let (mut draft, mut findings) = (Draft::new(root, loader), Vec::new());
    let target = draft.target.filter(|target| draft.mistakes().is_empty() && sequences::check(target, &mut findings));
    let all = target.map_or(Vec::new(), |target| claims::obligations(target, draft.written_rules()));
    let verdicts = prover(&all)?;
    for (obligation, verdict) in all.iter().zip(&verdicts) {
        if let Verdict::False(case, example) = verdict {
            findings.push(obligation.finding(*case, example));
        }
    }
    Ok((finding::report(&mut draft, findings), all.into_iter().zip(verdicts).collect()))
}
