//! Proves a description's claims with a solver, asking the cheapest question first.
//!
//! Most claims are evident once simplified. For the rest, a few samples find a plain mistake sooner than a solver
//! does. Then the solver has brief tries: of easier claims that imply it, and of the claim as it is. What is
//! left mostly shifts or multiplies by an unknown constant, and is easy for each value that the guard allows. If even
//! the solver's whole time is not enough, it gets narrow operands only.

use crate::claims::{Case, Gap, Obligation};
use crate::formula::{
    Claim, Node, Precision, Query, Term, Trial, bitwise, generalised, is_hard, long_multiplication, satisfying,
    try_values,
};
use std::collections::BTreeSet;
use tdl_tables::{Op, truncate};

const FIRST_TRIALS: u64 = 16;
/// For a claim that the solver gives up on.
const LAST_TRIALS: u64 = 20_000;
const MOST_CASES: usize = 130;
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

fn prove(claim: &Claim, solver: &mut Solver) -> Result<Verdict, String> {
    if claim.is_evident() {
        return Ok(Verdict::Proved);
    }
    if let Trial::Fails(_, example) = try_values(claim, FIRST_TRIALS) {
        return Ok(Verdict::False(0, example));
    }
    // A product of two unknowns is never brief.
    let multiplies =
        claim.terms.reached([claim.broken]).into_iter().any(|it| claim.terms.matching(it, Op::Mul).is_some());
    if let Some(verdict) = briefly(claim, !multiplies, solver)? {
        return Ok(verdict);
    }
    if let Some(easier) = long_multiplication(claim)
        && solver(&Query::new(&easier.terms, easier.broken, &[], Precision::Abstract))? == Answer::Unsatisfiable
    {
        return Ok(Verdict::Proved);
    }
    if let Some(verdict) = by_cases(claim, solver)? {
        return Ok(verdict);
    }
    if let Some(verdict) = ask(claim, Precision::Exact, false, solver)? {
        return Ok(verdict);
    }
    if let Trial::Fails(_, example) = try_values(claim, LAST_TRIALS) {
        return Ok(Verdict::False(0, example));
    }
    for bits in NARROW_WIDTHS {
        match ask(claim, Precision::Narrow(bits), bits > NARROW_WIDTHS[1], solver)? {
            Some(Verdict::Proved) => return Ok(Verdict::Narrow(std::cmp::Reverse(bits))),
            Some(verdict) => return Ok(verdict),
            None => {}
        }
    }
    Ok(Verdict::Tested)
}

fn briefly(claim: &Claim, is_also_exact: bool, solver: &mut Solver) -> Result<Option<Verdict>, String> {
    let by_bit = bitwise(claim);
    for easier in generalised(claim).iter().chain(&by_bit) {
        let query = || Query { is_brief: true, ..Query::new(&easier.terms, easier.broken, &[], Precision::Abstract) };
        if easier.is_evident() || solver(&query())? == Answer::Unsatisfiable {
            return Ok(Some(Verdict::Proved));
        }
    }
    let terms = &claim.terms;
    let has_hard = terms.reached([claim.broken]).into_iter().any(|term| is_hard(terms, term));
    let hidden = || Query { is_brief: true, ..Query::new(terms, claim.broken, &[], Precision::Abstract) };
    if claim.is_evident() || has_hard && solver(&hidden())? == Answer::Unsatisfiable {
        return Ok(Some(Verdict::Proved));
    }
    if is_also_exact { ask(claim, Precision::Exact, true, solver) } else { Ok(None) }
}

fn ask(claim: &Claim, precision: Precision, is_brief: bool, solver: &mut Solver) -> Result<Option<Verdict>, String> {
    let shown = claim.shown();
    Ok(match solver(&Query { is_brief, ..Query::new(&claim.terms, claim.broken, &shown, precision) })? {
        Answer::Unsatisfiable => Some(Verdict::Proved),
        Answer::Satisfiable(values) => {
            let value = |term| shown.iter().zip(&values).find(|pair| *pair.0 == term).map_or(0, |pair| *pair.1);
            Some(Verdict::False(0, claim.example(value)))
        }
        Answer::Unknown => None,
    })
}

/// Takes each value of one constant in turn. The last case is that it has any other, so none can be missed.
fn by_cases(claim: &Claim, solver: &mut Solver) -> Result<Option<Verdict>, String> {
    let Some((variable, values)) = few_values(claim) else { return Ok(None) };
    let mut others = claim.clone();
    for &value in &values {
        let is_this = others.terms.with(Op::Eq, variable, value);
        let is_other = others.terms.not(is_this);
        others.broken = others.terms.and(others.broken, is_other);
    }
    for case in values.into_iter().map(|value| claim.with(variable, value)).chain([others]) {
        match briefly(&case, true, solver)? {
            Some(Verdict::Proved) => {}
            other => return Ok(other),
        }
    }
    Ok(Some(Verdict::Proved))
}

/// The variable that seems to have the fewest values, by the assumptions that speak of it alone, and those values.
fn few_values(claim: &Claim) -> Option<(Term, Vec<u128>)> {
    let (terms, mut pending, mut assumptions) = (&claim.terms, vec![claim.given], Vec::new());
    while let Some(truth) = pending.pop() {
        let variables = terms.reached([truth]).into_iter().filter(|&it| matches!(terms.node(it), Node::Variable(_)));
        match (terms.matching(truth, Op::And), &variables.collect::<Vec<_>>()[..]) {
            (_, &[variable]) => assumptions.push((variable, truth)),
            (Some((a, b)), _) => pending.extend([a, b]),
            _ => {}
        }
    }
    let choices = assumptions.iter().filter_map(|&(variable, _)| {
        let ty = terms.ty(variable);
        let powers = (0..ty.bits).map(|place| 1u128 << place).flat_map(|power| [power, power.wrapping_neg()]);
        let near = powers.flat_map(|power| [power.wrapping_sub(1), power, power.wrapping_add(1)]);
        let candidates: BTreeSet<u128> = near.chain(0..=128).map(|value| truncate(ty, value)).collect();
        let own = assumptions.iter().filter(|it| it.0 == variable);
        let values = own.fold(Vec::from_iter(candidates), |values, it| satisfying(terms, it.1, values.into_iter()));
        (values.len() <= MOST_CASES).then_some((variable, values))
    });
    choices.min_by_key(|choice| choice.1.len())
}
