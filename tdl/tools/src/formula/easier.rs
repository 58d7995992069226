//! Claims that imply a given one, and that a solver finds far easier.

use super::claim::{Claim, Outcome};
use super::smt::is_hard;
use super::terms::{Node, Term, Terms};
use rustc_hash::FxHashMap;
use tdl_tables::{Op, Type};

/// The same claim about one unknown bit of each result, if a result is shifted by an unknown amount.
///
/// Bit `i` of `x << n` is bit `i - n` of `x`. So a row of shifts becomes a little arithmetic on the index, where the
/// solver would have to compare whole shifters.
pub fn bitwise(claim: &Claim) -> Option<Claim> {
    let mut easier = claim.clone();
    let (terms, mut has_shift) = (&mut easier.terms, false);
    let mut agree = terms.truth(true);
    for outcome in &claim.outcomes {
        let mut agrees = outcome.agrees;
        if let Some((a, b)) = terms.matching(agrees, Op::Eq).filter(|it| (2..=64).contains(&terms.bits(it.0))) {
            let mut picker = Picker { terms, known: FxHashMap::default(), has_shift: false };
            let index = picker.terms.variable(Type::I8);
            let [first, second] = [a, b].map(|side| picker.bit(side, index));
            if picker.has_shift && picker.known.len() < MOST_BITS {
                let (is_inside, is_equal) =
                    (terms.with(Op::Ult, index, terms.bits(a).into()), terms.binary(Op::Eq, first, second));
                (agrees, has_shift) = (terms.implies(is_inside, is_equal), true);
            }
        }
        agree = terms.and(agree, agrees);
    }
    let differs = terms.not(agree);
    easier.broken = terms.and(claim.given, differs);
    has_shift.then_some(easier)
}

/// Beyond this many, the bits that one bit is made of are no simpler than the words.
const MOST_BITS: usize = 200;

struct Picker<'a> {
    terms: &'a mut Terms,
    known: FxHashMap<(Term, Term), Term>,
    has_shift: bool,
}

impl Picker<'_> {
    /// A bit of a term, by an index of eight bits. It may be anything if that is not below the width.
    fn bit(&mut self, term: Term, index: Term) -> Term {
        if let Some(&known) = self.known.get(&(term, index)) {
            return known;
        }
        let bits = self.terms.bits(term);
        let (op, operands) = match self.terms.node(term) {
            Node::Apply(op, _, operands) if bits <= 64 && self.known.len() < MOST_BITS => (*op, operands.clone()),
            _ => (Op::Load, Vec::new()),
        };
        let bit = match (op, &operands[..]) {
            (Op::And | Op::Or | Op::Xor, &[a, b]) => {
                let [a, b] = [a, b].map(|operand| self.bit(operand, index));
                self.terms.binary(op, a, b)
            }
            (Op::Select, &[condition, a, b]) => {
                let [a, b] = [a, b].map(|operand| self.bit(operand, index));
                self.terms.select(condition, a, b)
            }
            (Op::Shl | Op::LShr | Op::AShr, &[value, amount]) if bits >= 8 => {
                self.has_shift |= self.terms.value(amount).is_none();
                let (is_near, amount) =
                    (self.terms.with(Op::Ult, amount, bits.into()), self.terms.resize(amount, 8, false));
                let from = self.terms.binary(if op == Op::Shl { Op::Sub } else { Op::Add }, index, amount);
                self.within(value, from, is_near, op == Op::AShr)
            }
            (Op::ZExt | Op::SExt | Op::Trunc, &[value]) => {
                let always = self.terms.truth(true);
                self.within(value, index, always, op == Op::SExt)
            }
            _ => {
                let [whole, index] = [term, index].map(|it| self.terms.resize(it, bits.max(8), false));
                let shifted = self.terms.binary(Op::LShr, whole, index);
                self.terms.resize(shifted, 1, false)
            }
        };
        self.known.insert((term, index), bit);
        bit
    }

    /// A bit of a value that goes on with zeros, or with its sign, outside its width and wherever `is_near` fails.
    fn within(&mut self, value: Term, index: Term, is_near: Term, signed: bool) -> Term {
        let bits = self.terms.bits(value);
        let is_inside = self.terms.with(Op::Ult, index, bits.into());
        let fill = if signed { self.terms.slice(value, bits - 1, 1) } else { self.terms.truth(false) };
        let (is_there, bit) = (self.terms.and(is_near, is_inside), self.bit(value, index));
        self.terms.select(is_there, bit, fill)
    }
}

/// The claim with any value in place of each term that both sides share and that has a hard operation in it.
pub fn generalised(claim: &Claim) -> Option<Claim> {
    let terms = &claim.terms;
    let side = |pick: fn(&Outcome) -> Term| terms.reached(claim.outcomes.iter().map(pick));
    let (expected, actual) = (side(|it| it.expected), side(|it| it.actual));
    let shared = expected.into_iter().rev().filter(|term| actual.binary_search(term).is_ok());
    let mut easier = claim.clone();
    // The largest come first, and take those inside them along.
    for term in shared.filter(|&term| terms.reached([term]).into_iter().any(|inner| is_hard(terms, inner))) {
        let any = easier.terms.variable(terms.ty(term));
        easier.terms.substitute(&mut [&mut easier.broken], term, any);
    }
    (easier.broken != claim.broken).then_some(easier)
}

/// How many low bits of a term may be set, as far as its own operation shows.
fn active_bits(terms: &Terms, term: Term) -> u8 {
    let with_constant = |op| terms.matching(term, op).and_then(|(a, b)| Some((a, terms.value(b)?)));
    match (terms.matching(term, Op::ZExt), with_constant(Op::And), with_constant(Op::LShr)) {
        (Some((narrow, _)), ..) => active_bits(terms, narrow),
        (_, Some((_, mask)), _) => (128 - mask.leading_zeros()) as u8,
        (.., Some((value, amount))) => active_bits(terms, value).saturating_sub(amount.min(128) as u8),
        _ => terms.bits(term),
    }
}

/// The claim with each product written out as on paper, if it has products of whole values and of their halves.
///
/// The product of two halves is then any value that is small enough, the same for the same factors. What is left for
/// the solver is to add those up.
pub fn long_multiplication(claim: &Claim) -> Option<Claim> {
    const MOST_PRODUCTS: usize = 12;
    let products = |terms: &Terms, root: Term| {
        let factors = |term| Some((term, terms.matching(term, Op::Mul).or(terms.matching(term, Op::UMulHigh))?));
        Vec::from_iter(terms.reached([root]).into_iter().filter_map(factors))
    };
    let width = |terms: &Terms, (a, b): (Term, Term)| active_bits(terms, a).max(active_bits(terms, b));
    let widths = Vec::from_iter(products(&claim.terms, claim.broken).into_iter().map(|it| width(&claim.terms, it.1)));
    let half = *widths.iter().min().filter(|&&half| half <= 32 && widths.len() <= MOST_PRODUCTS)?;
    (*widths.iter().max()? == 2 * half).then_some(())?;

    let (mut easier, mut made) = (claim.clone(), Vec::<[Term; 3]>::new());
    let Claim { terms, broken, .. } = &mut easier;
    while let Some(&(product, (a, b))) = products(terms, *broken).first() {
        (width(terms, (a, b)) <= 2 * half).then_some(())?;
        let mut sum = terms.constant(4 * half, 0);
        for (i, j) in [(0, 0), (0, half), (half, 0), (half, half)] {
            if i < active_bits(terms, a) && j < active_bits(terms, b) {
                let part = [terms.slice(a, i, half), terms.slice(b, j, half), terms.variable(Type::int(2 * half))];
                let wide = terms.resize(part[2], 4 * half, false);
                let placed = terms.with(Op::Shl, wide, (i + j).into());
                sum = terms.binary(Op::Add, sum, placed);
                made.push(part);
            }
        }
        let bits = terms.bits(product);
        let new = terms.slice(sum, if terms.matching(product, Op::Mul).is_some() { 0 } else { bits }, bits);
        terms.substitute(&mut [broken], product, new);
    }
    for (index, &[a, b, product]) in made.iter().enumerate() {
        let largest = (1u128 << half) - 1;
        let mut known = terms.with(Op::Ult, product, largest * largest + 1);
        for [c, d, other] in made[..index].iter().flat_map(|&[c, d, other]| [[c, d, other], [d, c, other]]) {
            let [first, second, results] = [(a, c), (b, d), (product, other)].map(|(x, y)| terms.binary(Op::Eq, x, y));
            let factors = terms.and(first, second);
            let follows = terms.implies(factors, results);
            known = terms.and(known, follows);
        }
        *broken = terms.and(*broken, known);
    }
    Some(easier)
}
