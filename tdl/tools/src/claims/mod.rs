//! What a description claims: that each rule, rewrite, sequence form and condition code means what it replaces.
//!
//! Both sides of a claim come from running meanings on unknown values. `check` tries the claims on samples, and
//! `prove` gives them to a solver.

mod conditions;
mod forms;
mod marks;
mod obligation;
mod processor;
mod registers;
mod rules;
mod sequences;

pub use obligation::{Case, Gap, Obligation, Subject};
use tdl_tables::Target;

/// The first `written` rules are the author's. No sequence form may expand into itself.
pub fn obligations(target: &'static Target, written: usize) -> Vec<Obligation> {
    let mut all = rules::obligations(target, written);
    all.extend(sequences::obligations(target));
    all.extend(conditions::obligations(target));
    all
}
