//! Proves a description's claims with a solver, asking the cheapest question first.
//!
//! Most claims are evident once simplified. For the rest, a few samples find a plain mistake sooner than a solver
//! does. Then the solver gets the claim with its hard operations hidden; then exactly, one constant at a time where a
//! guard allows few; and last, if that takes too long, for narrow operands only.

use crate::claims::{Case, Gap, Obligation};
use crate::formula::{Claim, Node, Precision, Query, Term, Trial, is_hard, satisfying, try_values};
use tdl_tables::{Op, truncate};

const FIRST_TRIALS: u64 = 16;
/// For a claim that the solver gives up on.
const LAST_TRIALS: u64 = 20_000;
const NARROW_WIDTHS: [u8; 2] = [8, 4];

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Unsatisfiable,
    /// With the value of each term that the query shows.
    Satisfiable(Vec<u128>),
    /// The solver has used up its time.
    Unknown,
}

/// An error is the solver's failure, ready to print.
pub type Solver<'a> = dyn FnMut(&Query) -> Result<Answer, String> + 'a;

/// From the best to the worst.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Verdict {
    Proved,
    /// Proved for operands of this many bits, and tested at full width.
    Narrow(std::cmp::Reverse<u8>),
    Tested,
    /// Proved for only some rounds of a loop, or some register lists.
    Bounded,
    /// No meaning says what one of its steps gives.
    Opaque,
    /// No meaning says what it should do.
    Unstated,
    /// Which of its cases, and the operands and both results in words.
    False(usize, String),
}

impl Obligation {
    pub fn prove(&self, solver: &mut Solver) -> Result<Verdict, String> {
        let mut worst = match self.gap {
            None => Verdict::Proved,
            Some(Gap::Bounded) => Verdict::Bounded,
            Some(Gap::Opaque) => Verdict::Opaque,
            Some(Gap::Unstated) => Verdict::Unstated,
        };
        for (index, Case { claim, .. }) in self.cases.iter().enumerate() {
            match prove(claim, solver)? {
                Verdict::False(_, example) => return Ok(Verdict::False(index, example)),
                verdict if verdict > worst => worst = verdict,
                _ => {}
            }
        }
        Ok(worst)
    }
}

pub fn prove(claim: &Claim, solver: &mut Solver) -> Result<Verdict, String> {
    if claim.is_evident() {
        return Ok(Verdict::Proved);
    }
    if let Trial::Fails(_, example) = try_values(claim, FIRST_TRIALS) {
        return Ok(Verdict::False(0, example));
    }
    let terms = &claim.terms;
    let mut is_impossible = |query: Query| solver(&query).map(|answer| answer == Answer::Unsatisfiable);
    if terms.reached([claim.broken]).into_iter().any(|term| is_hard(terms, term)) {
        let split = split(claim);
        let easier = split.as_ref().unwrap_or(claim);
        if is_impossible(Query::new(&easier.terms, easier.broken, &[], Precision::Abstract))? {
            return Ok(Verdict::Proved);
        }
    }
    if let Some(verdict) = ask(claim, Precision::Exact, Verdict::Proved, solver)? {
        return Ok(verdict);
    }
    if let Trial::Fails(_, example) = try_values(claim, LAST_TRIALS) {
        return Ok(Verdict::False(0, example));
    }
    for bits in NARROW_WIDTHS {
        if let Some(verdict) = ask(claim, Precision::Narrow(bits), Verdict::Narrow(std::cmp::Reverse(bits)), solver)? {
            return Ok(verdict);
        }
    }
    Ok(Verdict::Tested)
}

fn ask(claim: &Claim, precision: Precision, if_true: Verdict, solver: &mut Solver) -> Result<Option<Verdict>, String> {
    let shown = claim.shown();
    Ok(match solver(&Query::new(&claim.terms, claim.broken, &shown, precision))? {
        Answer::Unsatisfiable => Some(if_true),
        Answer::Satisfiable(values) => {
            let value = |term| shown.iter().zip(&values).find(|pair| *pair.0 == term).map_or(0, |pair| *pair.1);
            Some(Verdict::False(0, claim.example(value)))
        }
        Answer::Unknown => None,
    })
}

/// The same claim with a product written out for each factor that its guard lets through, such as one more than a
/// power of two. Any other factor stays in it as it was, so it does not matter if some are missed.
fn split(claim: &Claim) -> Option<Claim> {
    let terms = &claim.terms;
    let is_variable = |term: &Term| matches!(terms.node(*term), Node::Variable(_));
    let guarded: Vec<Term> = terms.reached([claim.given]).into_iter().filter(is_variable).collect();
    let &[factor] = &guarded[..] else { return None };
    let mut products = terms.reached([claim.broken]).into_iter().filter_map(|term| terms.matching(term, Op::Mul));
    products.find(|&(a, b)| a == factor || b == factor)?;

    let ty = terms.ty(factor);
    let powers = (0..ty.bits).map(|place| 1u128 << place).flat_map(|power| [power, power.wrapping_neg()]);
    let near = powers.flat_map(|power| [power.wrapping_sub(1), power, power.wrapping_add(1)]);
    let mut values = satisfying(terms, claim.given, near.map(|value| truncate(ty, value)));
    values.sort_unstable();
    values.dedup();
    let mut split = claim.clone();
    let (terms, mut others) = (&mut split.terms, claim.broken);
    let mut any = terms.truth(false);
    for value in values {
        let (constant, is_this) = (terms.constant(ty.bits, value), terms.with(Op::Eq, factor, value));
        let ([broken], is_other) = (terms.substituted([claim.broken], factor, constant), terms.not(is_this));
        (any, others) = (terms.or(any, broken), terms.and(others, is_other));
    }
    split.broken = terms.or(any, others);
    Some(split)
}
