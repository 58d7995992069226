//! A graph of terms over bit vectors, in which equal terms are one node.
//!
//! Each term is simplified as it is made. Most rules come from meanings, so their two sides end as the same node and
//! need no solver. A float is its bits.

use rustc_hash::FxHashMap;
use tdl_tables::{Op, Type, truncate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

impl Term {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(u128),
    /// Any value. The number tells one from another.
    Variable(u32),
    /// What memory held at this address in the beginning.
    Byte(Term),
    /// Whether it is a value of this irregular immediate, by its index in [`Terms::sets`].
    Member(Term, usize),
    /// As [`tdl_tables::apply`], with the type of the first operand.
    Apply(Op, Type, Vec<Term>),
}

#[derive(Clone, Default)]
pub struct Terms {
    /// Operands come before their users.
    nodes: Vec<(Type, Node)>,
    known: FxHashMap<(Type, Node), Term>,
    pub sets: Vec<&'static [(i64, u32)]>,
}

impl Terms {
    /// Adds a node as it is.
    pub fn add(&mut self, ty: Type, node: Node) -> Term {
        *self.known.entry((ty, node)).or_insert_with_key(|key| {
            self.nodes.push(key.clone());
            Term(self.nodes.len() as u32 - 1)
        })
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term.index()].1
    }

    pub fn ty(&self, term: Term) -> Type {
        self.nodes[term.index()].0
    }

    pub fn bits(&self, term: Term) -> u8 {
        self.ty(term).bits
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn operands(&self, term: Term) -> &[Term] {
        match self.node(term) {
            Node::Constant(_) | Node::Variable(_) => &[],
            Node::Byte(operand) | Node::Member(operand, _) => std::slice::from_ref(operand),
            Node::Apply(_, _, operands) => operands,
        }
    }

    /// The terms that these are made of, themselves included, each after its operands.
    pub fn reached(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut is_reached = vec![false; self.len()];
        roots.into_iter().for_each(|root| is_reached[root.index()] = true);
        let mut all = Vec::new();
        for term in (0..self.len() as u32).rev().map(Term) {
            if is_reached[term.index()] {
                self.operands(term).iter().for_each(|operand| is_reached[operand.index()] = true);
                all.push(term);
            }
        }
        all.reverse();
        all
    }

    pub fn constant(&mut self, bits: u8, value: u128) -> Term {
        self.add(Type::int(bits), Node::Constant(truncate(Type::int(bits), value)))
    }

    pub fn signed(&mut self, bits: u8, value: i64) -> Term {
        self.constant(bits, i128::from(value) as u128)
    }

    pub fn truth(&mut self, holds: bool) -> Term {
        self.constant(1, holds.into())
    }

    pub fn variable(&mut self, ty: Type) -> Term {
        self.add(if ty.is_vector() { Type::int(ty.bits) } else { ty }, Node::Variable(self.len() as u32))
    }

    pub fn value(&self, term: Term) -> Option<u128> {
        if let Node::Constant(value) = *self.node(term) { Some(value) } else { None }
    }

    pub fn member(&mut self, term: Term, set: &'static [(i64, u32)]) -> Term {
        if let Some(value) = self.value(term) {
            let value = self.ty(term).wrap(value as i64);
            return self.truth(set.binary_search_by_key(&value, |entry| entry.0).is_ok());
        }
        let index = self.sets.iter().position(|known| std::ptr::eq(*known, set)).unwrap_or_else(|| {
            self.sets.push(set);
            self.sets.len() - 1
        });
        self.add(Type::I1, Node::Member(term, index))
    }

    pub fn matching(&self, term: Term, op: Op) -> Option<(Term, Term)> {
        match self.node(term) {
            Node::Apply(found, _, operands) if *found == op => Some((operands[0], operands[operands.len() - 1])),
            _ => None,
        }
    }

    /// An operation that the solver knows, folded if its operands are constants.
    pub fn operation(&mut self, op: Op, ty: Type, from: Type, operands: &[Term]) -> Term {
        let mut values = [0; 4];
        let is_constant =
            operands.iter().zip(&mut values).all(|(&term, slot)| self.value(term).map(|it| *slot = it).is_some());
        match is_constant.then(|| tdl_tables::apply(op, ty, from, values)).flatten() {
            Some(value) => self.constant(ty.bits, value),
            None => self.add(ty, Node::Apply(op, from, operands.to_vec())),
        }
    }

    /// `add`, `sub`, `mul`, `umul_high`, a division, a bitwise operation, a shift, `eq`, `ult` or `slt`.
    pub fn binary(&mut self, op: Op, a: Term, b: Term) -> Term {
        let rank = |term| (self.value(term).is_some(), term);
        let (a, b) = if op.commutes() && rank(a) > rank(b) { (b, a) } else { (a, b) };
        let from = Type::int(self.bits(a));
        let (ty, ones) = (if op.is_comparison() { Type::I1 } else { from }, truncate(from, u128::MAX));
        let inner = self.matching(a, op).and_then(|(inner, first)| Some((inner, first, self.value(first)?)));
        match (op, self.value(b), inner) {
            (Op::Add | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr, Some(0), _) => a,
            (Op::And, Some(0), _) => b,
            (Op::And | Op::Or, Some(mask), _) if mask == ones => {
                if op == Op::And {
                    a
                } else {
                    b
                }
            }
            (Op::And | Op::Or, ..) if a == b => a,
            (Op::Sub | Op::Xor | Op::Ult | Op::Slt | Op::Eq, ..) if a == b => {
                self.constant(ty.bits, (op == Op::Eq).into())
            }
            (Op::Eq, Some(truth), _) if from.bits == 1 => self.with(Op::Xor, a, truth ^ 1),
            (Op::Sub, Some(value), _) => self.with(Op::Add, a, value.wrapping_neg()),
            (Op::Sub, ..)
                if let Some((zero, negated)) = self.matching(b, Op::Sub)
                    && self.value(zero) == Some(0) =>
            {
                self.binary(Op::Add, a, negated)
            }
            (Op::Mul, Some(factor), _) => self.multiple(a, factor),
            (Op::Add | Op::And | Op::Or | Op::Xor, Some(_), Some((inner, first, _))) => {
                let both = self.binary(op, first, b);
                self.binary(op, inner, both)
            }
            _ => self.operation(op, ty, from, &[a, b]),
        }
    }

    pub fn with(&mut self, op: Op, a: Term, constant: u128) -> Term {
        let b = self.constant(self.bits(a), constant);
        self.binary(op, a, b)
    }

    /// A product as the fewest shifts that are added or subtracted, which is how rules compute one too.
    fn multiple(&mut self, a: Term, mut factor: u128) -> Term {
        let mut sum = self.constant(self.bits(a), 0);
        for place in 0..self.bits(a) {
            if factor & 1 != 0 {
                let (shifted, subtracts) = (self.with(Op::Shl, a, place.into()), factor & 2 != 0);
                sum = self.binary(if subtracts { Op::Sub } else { Op::Add }, sum, shifted);
                factor = factor.wrapping_add(subtracts.into());
            }
            factor >>= 1;
        }
        sum
    }

    pub fn not(&mut self, term: Term) -> Term {
        self.with(Op::Xor, term, u128::MAX)
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.binary(Op::And, a, b)
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        self.binary(Op::Or, a, b)
    }

    pub fn implies(&mut self, given: Term, follows: Term) -> Term {
        let absent = self.not(given);
        self.or(absent, follows)
    }

    pub fn select(&mut self, condition: Term, if_true: Term, if_false: Term) -> Term {
        match (self.value(condition), self.value(if_true), self.value(if_false)) {
            (Some(0), ..) => if_false,
            (Some(_), ..) => if_true,
            _ if if_true == if_false => if_true,
            (_, Some(1), Some(0)) => self.resize(condition, self.bits(if_true), false),
            _ if let Some((opposite, one)) = self.matching(condition, Op::Xor)
                && self.value(one).is_some() =>
            {
                self.select(opposite, if_false, if_true)
            }
            _ => self.operation(Op::Select, Type::int(self.bits(if_true)), Type::I1, &[condition, if_true, if_false]),
        }
    }

    /// Truncates or extends.
    pub fn resize(&mut self, term: Term, bits: u8, signed: bool) -> Term {
        use Op::*;
        let (ty, from) = (Type::int(bits), Type::int(self.bits(term)));
        let op = if bits < from.bits {
            Trunc
        } else if signed {
            SExt
        } else {
            ZExt
        };
        let (inner, operands) = match self.node(term) {
            _ if bits == from.bits => return term,
            Node::Apply(inner, _, operands) => (*inner, operands.clone()),
            _ => return self.operation(op, ty, from, &[term]),
        };
        match (op, inner, &operands[..]) {
            (_, ZExt, &[narrow]) | (Trunc, Trunc, &[narrow]) => self.resize(narrow, bits, false),
            (Trunc | SExt, SExt, &[narrow]) => self.resize(narrow, bits, true),
            (ZExt, Trunc, &[wide]) if self.bits(wide) == bits => self.with(And, wide, truncate(from, u128::MAX)),
            // Low bits depend only on low bits. Taking one flag off a sum is no gain, and a shared sum may be deep.
            (Trunc, Add | Sub | Mul | And | Or | Xor, &[a, b]) if bits > 1 && self.is_shallow(term) => {
                let [a, b] = [a, b].map(|operand| self.resize(operand, bits, false));
                self.binary(inner, a, b)
            }
            (Trunc, Shl, &[_, amount]) if self.value(amount).is_some_and(|it| it >= bits.into()) => {
                self.constant(bits, 0)
            }
            _ => self.operation(op, ty, from, &[term]),
        }
    }

    /// Whether it is small even when its shared parts are written out.
    fn is_shallow(&self, term: Term) -> bool {
        const MOST_NODES: usize = 200;
        let mut pending = vec![term];
        (0..MOST_NODES).any(|_| pending.pop().map(|term| pending.extend(self.operands(term))).is_none())
    }

    /// `bits` bits, from bit `low` up.
    pub fn slice(&mut self, term: Term, low: u8, bits: u8) -> Term {
        if let Some((upper, lower)) = self.halves(term)
            && low >= self.bits(lower)
        {
            return self.slice(upper, low - self.bits(lower), bits);
        }
        let shifted = self.with(Op::LShr, term, low.into());
        self.resize(shifted, bits, false)
    }

    /// The two sides of what [`Terms::concatenate`] made.
    fn halves(&self, term: Term) -> Option<(Term, Term)> {
        let (first, second) = self.matching(term, Op::Or)?;
        [(first, second), (second, first)].into_iter().find_map(|(upper, lower)| {
            let ((upper, amount), (lower, _)) = (self.matching(upper, Op::Shl)?, self.matching(lower, Op::ZExt)?);
            let (upper, _) = self.matching(upper, Op::ZExt)?;
            let fits = u32::from(self.bits(upper)) + u32::from(self.bits(lower)) <= self.bits(term).into();
            (fits && self.value(amount) == Some(self.bits(lower).into())).then_some((upper, lower))
        })
    }

    pub fn concatenate(&mut self, upper: Term, lower: Term) -> Term {
        let (shift, bits) = (self.bits(lower), self.bits(upper).saturating_add(self.bits(lower)).min(128));
        let [upper, lower] = [upper, lower].map(|side| self.resize(side, bits, false));
        let upper = self.with(Op::Shl, upper, shift.into());
        self.or(upper, lower)
    }

    /// A multiple of a power of two, and otherwise any value.
    pub fn aligned(&mut self, term: Term, alignment: u32) -> Term {
        self.with(Op::And, term, u128::from(alignment.max(1)).wrapping_neg())
    }

    /// Puts one term for another within the roots, and simplifies them again.
    pub fn substitute(&mut self, roots: &mut [&mut Term], old: Term, new: Term) {
        let mut copies = FxHashMap::from_iter([(old, new)]);
        for term in self.reached(roots.iter().map(|root| **root)) {
            let operands: Vec<Term> = self.operands(term).iter().map(|it| *copies.get(it).unwrap_or(it)).collect();
            let (ty, node) = self.nodes[term.index()].clone();
            let copy = match (node, &operands[..]) {
                _ if term == old || operands == self.operands(term) => continue,
                (Node::Byte(_), &[address]) => self.add(ty, Node::Byte(address)),
                (Node::Member(_, set), &[value]) => self.member(value, self.sets[set]),
                (Node::Apply(op @ (Op::ZExt | Op::SExt | Op::Trunc), ..), &[a]) => {
                    self.resize(a, ty.bits, op == Op::SExt)
                }
                (Node::Apply(Op::Select, ..), &[condition, a, b]) => self.select(condition, a, b),
                (Node::Apply(op, from, _), &[a, b]) if !from.float => self.binary(op, a, b),
                (Node::Apply(op, from, _), _) => self.operation(op, ty, from, &operands),
                _ => continue,
            };
            copies.insert(term, copy);
        }
        roots.iter_mut().for_each(|root| **root = copies.get(root).copied().unwrap_or(**root));
    }
}
