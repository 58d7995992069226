//! One thing that has to be true of a description, and what to say if it is not.

use crate::finding::Finding;
use crate::formula::{Claim, Trial, try_values};
use tdl_language::Site;
use tdl_tables::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    WrittenRule,
    DerivedRule,
    Rewrite,
    Sequence,
    /// What was derived of a condition code, of the flags that an instruction sets, or of a branch.
    Condition,
}

pub struct Obligation {
    pub subject: Subject,
    pub origin: Origin,
    pub(crate) site: Site,
    /// It in one line.
    pub name: String,
    pub(crate) cases: Vec<Case>,
    /// Why the cases do not cover all of it, if they do not.
    pub(crate) gap: Option<Gap>,
}

impl Obligation {
    /// Tries each case on this many sets of values.
    pub fn sample(&self, trials: u64) -> Trial {
        let mut verdict = if self.gap.is_some() { Trial::Untested } else { Trial::Holds };
        for (index, case) in self.cases.iter().enumerate().filter(|it| !it.1.claim.is_evident()) {
            match try_values(&case.claim, trials) {
                Trial::Fails(_, example) => return Trial::Fails(index, example),
                Trial::Untested => verdict = Trial::Untested,
                Trial::Holds => {}
            }
        }
        verdict
    }

    pub(crate) fn finding(&self, case: usize, example: &str) -> Finding {
        let Case { fault, advice, .. } = &self.cases[case];
        let lines = (!example.is_empty()).then(|| format!("for example, {example}")).into_iter().chain(advice.clone());
        Finding::error(self.site, fault.clone()).help(lines.collect::<Vec<_>>().join("\n"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    /// No meaning says what it should do.
    Unstated,
    /// No meaning says what one of its steps gives.
    Opaque,
    /// It has a loop or a register list, of which only some rounds or some values are covered.
    Bounded,
}

pub struct Case {
    pub claim: Claim,
    /// The message if it is false.
    pub fault: String,
    pub advice: Option<String>,
}

impl Case {
    pub fn new(claim: Claim, fault: String) -> Case {
        Case { claim, fault, advice: None }
    }
}
