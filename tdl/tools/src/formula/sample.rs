//! Tries a claim on values: edges, the constants that it mentions, and random ones.
//!
//! That is no proof, but it needs no solver, and finds a swapped operand or a wrong condition at once.

use super::claim::Claim;
use super::terms::{Node, Term, Terms};
use tdl_language::derive::samples::{EDGES, edge, random};
use tdl_tables::{Type, apply, truncate};

#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    /// On every value tried.
    Holds,
    /// No values were found for which it applies.
    Untested,
    /// Which of an obligation's cases, and a counter-example in words.
    Fails(usize, String),
}

pub fn try_values(claim: &Claim, trials: u64) -> Trial {
    let terms = &claim.terms;
    let order = terms.reached(claim.shown().into_iter().chain([claim.broken, claim.given]));
    let constants: Vec<u128> = order.iter().filter_map(|&term| terms.value(term)).collect();
    let (mut values, mut verdict) = (vec![0; terms.len()], Trial::Untested);
    for seed in 0..trials {
        let choose = |term: Term| choose(terms, &constants, term, seed);
        if evaluate(terms, &order, &mut values, seed, choose).is_none() || values[claim.given.index()] == 0 {
            continue;
        }
        if values[claim.broken.index()] != 0 {
            return Trial::Fails(0, claim.example(|term| values[term.index()]));
        }
        verdict = Trial::Holds;
    }
    verdict
}

/// Those of the candidates for the one variable of a truth that make it hold.
pub fn satisfying(terms: &Terms, truth: Term, candidates: impl Iterator<Item = u128>) -> Vec<u128> {
    let (order, mut values) = (terms.reached([truth]), vec![0; terms.len()]);
    candidates
        .filter(|&it| evaluate(terms, &order, &mut values, 0, |_| it).is_some() && values[truth.index()] != 0)
        .collect()
}

/// Nothing if some float has a width that only a solver knows.
fn evaluate(
    terms: &Terms,
    order: &[Term],
    values: &mut [u128],
    seed: u64,
    variable: impl Fn(Term) -> u128,
) -> Option<()> {
    for &term in order {
        let ty = terms.ty(term);
        let value = match terms.node(term) {
            Node::Constant(value) => *value,
            Node::Variable(_) => variable(term),
            Node::Byte(address) => random(values[address.index()] as u64, seed),
            Node::Member(value, set) => {
                let value = terms.ty(*value).wrap(values[value.index()] as i64);
                terms.sets[*set].binary_search_by_key(&value, |entry| entry.0).is_ok().into()
            }
            Node::Apply(op, from, operands) => {
                let operands =
                    [0, 1, 2, 3].map(|place| operands.get(place).map_or(0, |operand| values[operand.index()]));
                // A division by zero gives anything.
                apply(*op, ty, *from, operands)
                    .or((!ty.float && !from.float).then(|| random(term.index() as u64, seed)))?
            }
        };
        values[term.index()] = truncate(ty, value);
    }
    Some(())
}

fn choose(terms: &Terms, constants: &[u128], variable: Term, seed: u64) -> u128 {
    let ty: Type = terms.ty(variable);
    // Now and then all variables are equal.
    let stream = if seed % 8 == 7 { 0 } else { variable.index() as u64 };
    let (choice, bits) = (random(stream, seed * 2) as usize, random(stream, seed * 2 + 1));
    let (pick, place) = (choice >> 8, (choice >> 8) % usize::from(ty.bits));
    match choice % 11 {
        _ if ty == Type::I1 => bits,
        0..=2 => edge(ty, pick % EDGES),
        3 if !constants.is_empty() => constants[pick % constants.len()].wrapping_add(bits % 3).wrapping_sub(1),
        4 if !terms.sets.is_empty() => {
            let set = terms.sets[pick % terms.sets.len()];
            set[bits as usize % set.len()].0 as u128
        }
        _ if ty.float => bits,
        4 | 5 => bits % 40,
        6 => (bits % 256) << place,
        7 => (1u128 << place).wrapping_sub(bits % 2) ^ (bits >> 8 & 1).wrapping_neg(),
        8 => (bits & ((1 << place) - 1)) ^ (bits >> 127).wrapping_neg(),
        _ => bits,
    }
}
