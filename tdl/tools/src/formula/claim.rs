//! A claim that two things come out the same, and the words for a case in which they do not.

use super::terms::{Term, Terms};
use tdl_tables::Op;

#[derive(Clone, Debug, PartialEq)]
pub enum Wording {
    /// What comes before a value, such as "it gives".
    Value(String),
    /// What happens if a truth holds, such as "a jump".
    Event(&'static str),
}

#[derive(Clone)]
pub struct Outcome {
    pub wording: Wording,
    pub expected: Term,
    pub actual: Term,
    /// Whether the two are as good as equal.
    pub agrees: Term,
}

#[derive(Clone)]
pub struct Claim {
    pub terms: Terms,
    /// What the claim takes for granted.
    pub given: Term,
    /// The values that an example shows.
    pub inputs: Vec<(String, Term)>,
    pub outcomes: Vec<Outcome>,
    /// Whether some outcome differs though `given` holds. The claim is that this is never so.
    pub broken: Term,
}

impl Claim {
    pub fn new(mut terms: Terms, given: Term, inputs: Vec<(String, Term)>, outcomes: Vec<Outcome>) -> Claim {
        let start = terms.truth(true);
        let agree = outcomes.iter().fold(start, |all, outcome| terms.and(all, outcome.agrees));
        let differs = terms.not(agree);
        let broken = terms.binary(Op::And, given, differs);
        Claim { terms, given, inputs, outcomes, broken }
    }

    /// The same for one value of a variable.
    pub fn with(&self, variable: Term, value: u128) -> Claim {
        let mut claim = self.clone();
        let Claim { terms, given, inputs, outcomes, broken } = &mut claim;
        let outcomes = outcomes.iter_mut().flat_map(|it| [&mut it.agrees, &mut it.expected, &mut it.actual]);
        let mut roots: Vec<_> =
            inputs.iter_mut().map(|input| &mut input.1).chain(outcomes).chain([given, broken]).collect();
        let constant = terms.constant(terms.bits(variable), value);
        terms.substitute(&mut roots, variable, constant);
        claim
    }

    /// Whether simplification alone has shown it.
    pub fn is_evident(&self) -> bool {
        self.terms.value(self.broken) == Some(0)
    }

    /// The terms whose values [`Claim::example`] may ask for.
    pub fn shown(&self) -> Vec<Term> {
        let outcomes = self.outcomes.iter().flat_map(|outcome| [outcome.agrees, outcome.expected, outcome.actual]);
        self.inputs.iter().map(|input| input.1).chain(outcomes).collect()
    }

    /// The operands and both results, given the values of a case that breaks it.
    pub fn example(&self, value: impl Fn(Term) -> u128) -> String {
        let Some(outcome) = self.outcomes.iter().find(|outcome| value(outcome.agrees) == 0) else {
            return String::new();
        };
        let relevant = self.terms.reached([outcome.agrees, outcome.expected, outcome.actual, self.given]);
        let matters = |input: &&(String, Term)| {
            let parts = self.terms.reached([input.1]);
            parts.len() == 1 && self.terms.value(input.1).is_some()
                || parts.iter().any(|part| self.terms.value(*part).is_none() && relevant.contains(part))
        };
        let inputs: String =
            self.inputs.iter().filter(matters).map(|(name, term)| format!("{name} = {:#x}, ", value(*term))).collect();
        let (actual, expected) = (value(outcome.actual), value(outcome.expected));
        let difference = match &outcome.wording {
            Wording::Value(words) => format!("{words} {actual:#x} instead of {expected:#x}"),
            Wording::Event(event) if actual != 0 => format!("it gives {event} instead of none"),
            Wording::Event(event) => format!("it gives nothing instead of {event}"),
        };
        if inputs.is_empty() { difference } else { format!("with {inputs}{difference}") }
    }
}
