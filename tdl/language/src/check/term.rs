//! Bit-vector expressions before they are typed.
//!
//! A number or a conversion takes its type from where it is used, and an operand has one type in a meaning and
//! another in an encoding. So a term records only what was stated, and is typed each time that it is used.

use crate::Span;
use std::rc::Rc;
use tdl_tables::{Op, Reg, Type};

/// Terms share their parts, but the tables spell each use out.
const MAX_SIZE: u32 = 20_000;
const MAX_DEPTH: u8 = 100;

#[derive(Clone)]
pub struct Term {
    pub span: Span,
    pub(crate) node: Rc<Node>,
}

pub(crate) struct Node {
    kind: TermKind,
    /// What it has without a context: in a meaning, and in an encoding.
    types: [Option<Type>; 2],
    size: u32,
    depth: u8,
}

pub enum TermKind {
    /// With the width that it has in a concatenation.
    Number(i128, Option<u8>),
    Operand(u8),
    Register(Reg),
    Here,
    Next,
    Apply(Op, Vec<Term>),
    /// The lowest bit, and the width.
    Slice(Term, u8, u8),
    Concatenation(Term, Term),
    /// `i32(x)`.
    Typed(Term),
}

impl TermKind {
    fn children(&self) -> impl Iterator<Item = &Term> {
        let (first, rest): (Option<&Term>, &[Term]) = match self {
            TermKind::Apply(_, operands) => (None, operands),
            TermKind::Slice(inner, ..) | TermKind::Typed(inner) => (Some(inner), &[]),
            TermKind::Concatenation(high, low) => (Some(high), std::slice::from_ref(low)),
            _ => (None, &[]),
        };
        first.into_iter().chain(rest)
    }
}

impl Term {
    pub fn leaf(kind: TermKind, stated: Option<Type>, span: Span) -> Term {
        let encoded = if matches!(kind, TermKind::Operand(_)) { Some(Type::I64) } else { stated };
        Term { span, node: Rc::new(Node { kind, types: [stated, encoded], size: 1, depth: 1 }) }
    }

    pub fn operand(index: u8, ty: Type, span: Span) -> Term {
        Term::leaf(TermKind::Operand(index), Some(ty), span)
    }

    pub fn constant(number: i128, ty: Type, span: Span) -> Term {
        Term::leaf(TermKind::Number(number, None), Some(ty), span)
    }

    pub fn kind(&self) -> &TermKind {
        &self.node.kind
    }

    pub fn size(&self) -> usize {
        self.node.size as usize
    }

    pub fn natural_type(&self) -> Option<Type> {
        self.node.types[0]
    }

    pub(super) fn own_type(&self, encoded: bool) -> Option<Type> {
        self.node.types[usize::from(encoded)]
    }

    /// Its type as a piece of a concatenation, where a number's digits count.
    pub(super) fn piece_type(&self, encoded: bool) -> Option<Type> {
        self.own_type(encoded).or_else(|| match self.kind() {
            TermKind::Number(_, width) => width.filter(|width| *width > 0).map(Type::int),
            TermKind::Apply(Op::Select, operands) => {
                operands[1..].iter().filter_map(|arm| arm.piece_type(encoded)).max()
            }
            _ => None,
        })
    }

    pub fn is_float(&self) -> bool {
        self.natural_type().is_some_and(|ty| ty.float)
    }

    pub fn is_operation(&self, op: Op) -> bool {
        matches!(self.kind(), TermKind::Apply(own, _) if *own == op)
    }

    pub fn as_operand(&self) -> Option<u8> {
        if let TermKind::Operand(index) = self.kind() { Some(*index) } else { None }
    }

    /// The operands that it reads, as a mask.
    pub fn operands(&self) -> u64 {
        let own = self.as_operand().and_then(|index| 1u64.checked_shl(index.into())).unwrap_or(0);
        self.kind().children().fold(own, |all, child| all | child.operands())
    }

    /// The same over operands that are numbered from `offset`.
    pub fn shifted(&self, offset: u8) -> Term {
        let kind = match self.kind() {
            TermKind::Operand(index) => TermKind::Operand(index.saturating_add(offset)),
            TermKind::Apply(op, operands) => {
                TermKind::Apply(*op, operands.iter().map(|term| term.shifted(offset)).collect())
            }
            TermKind::Slice(inner, low, width) => TermKind::Slice(inner.shifted(offset), *low, *width),
            TermKind::Concatenation(high, low) => TermKind::Concatenation(high.shifted(offset), low.shifted(offset)),
            TermKind::Typed(inner) => TermKind::Typed(inner.shifted(offset)),
            _ => return self.clone(),
        };
        Term { span: self.span, node: Rc::new(Node { kind, ..*self.node }) }
    }
}

impl Term {
    /// Nothing if it is too large. `word` is needed only for the operations on threads.
    pub fn new(kind: TermKind, stated: Option<Type>, word: Type, span: Span) -> Option<Term> {
        let size = 1 + kind.children().map(|child| child.node.size).sum::<u32>();
        let depth = 1 + kind.children().map(|child| child.node.depth).max().unwrap_or(0);
        let types = [false, true].map(|encoded| {
            stated.or_else(|| match &kind {
                TermKind::Apply(op, operands) => result_type(*op, shared_type(*op, operands, encoded), word),
                TermKind::Slice(_, _, width) => Some(Type::int(*width)),
                TermKind::Concatenation(high, low) => {
                    let bits = high.piece_type(encoded)?.bits.checked_add(low.piece_type(encoded)?.bits)?;
                    (bits <= 128).then_some(Type::int(bits))
                }
                _ => None,
            })
        });
        (size <= MAX_SIZE && depth <= MAX_DEPTH)
            .then(|| Term { span, node: Rc::new(Node { kind, types, size, depth }) })
    }
}

/// Whether a number is a value of this width, with or without a sign.
pub fn fits(number: i128, width: u8) -> bool {
    width >= 128 || width > 0 && matches!(number >> (width - 1), -1..=1)
}

/// The type that an operation works at, if one of its operands has it.
pub(super) fn shared_type(op: Op, operands: &[Term], encoded: bool) -> Option<Type> {
    let sharing = match op {
        Op::Select => &operands[1..],
        Op::Shl | Op::LShr | Op::AShr | Op::RotR | Op::WithLane => &operands[..1],
        _ if op.is_store() => &operands[..1],
        _ => operands,
    };
    sharing.iter().find_map(|operand| operand.own_type(encoded))
}

/// Whether the result's type is independent of the operand's.
pub(super) fn converts(op: Op) -> bool {
    matches!(op, Op::ZExt | Op::SExt | Op::Trunc | Op::View | Op::Splat | Op::Lane | Op::ZExtHigh | Op::SExtHigh)
        || (Op::FConvert..=Op::LoadS32).contains(&op)
}

/// The type of an operation's result, unless the context must give it.
pub fn result_type(op: Op, operand: Option<Type>, word: Type) -> Option<Type> {
    let doubled = operand.filter(|ty| ty.bits <= 64).map(|ty| ty.bits * 2);
    match op {
        _ if op == Op::ThreadPointer || op.names_symbol() => Some(word),
        Op::Bitcast => operand.map(|ty| Type { float: !ty.float, ..ty }),
        Op::Split => operand.map(|ty| Type::int(ty.bits)),
        Op::Join => doubled.map(Type::float),
        _ if op >= Op::Store => Some(Type::NONE),
        _ if op.is_comparison() => Some(operand.filter(|ty| ty.is_vector()).map_or(Type::I1, Type::as_integers)),
        _ if op.has_two_results() => doubled.map(Type::int),
        _ if converts(op) => None,
        _ => operand,
    }
}

/// Whether vectors have an operation of scalars.
pub fn is_for_vectors(op: Op) -> bool {
    !(Op::UltWide..=Op::Join).contains(&op)
        && !matches!(op, Op::SExt8 | Op::SExt16 | Op::Bitcast | Op::Store8 | Op::Store16 | Op::Store32)
}

/// Whether a conversion leads from one vector to the other.
pub fn converts_vectors(op: Op, from: Type, to: Type) -> bool {
    let (floats, lanes) = match op {
        Op::ZExt | Op::SExt | Op::ZExtHigh | Op::SExtHigh => ((false, false), 2 * to.lanes),
        Op::FloatToSigned | Op::FloatToUnsigned => ((true, false), to.lanes),
        Op::SignedToFloat | Op::UnsignedToFloat => ((false, true), to.lanes),
        _ => return false,
    };
    to.is_vector() && (from.bits, from.lanes, (from.float, to.float)) == (to.bits, lanes, floats)
}
