//! Types a term, from its leaves upwards where they have types and from its context downwards where they do not.

use super::term::{converts, converts_vectors, fits, is_for_vectors, result_type, shared_type};
use super::{Term, TermKind};
use crate::Span;
use crate::diagnostic::{Checked, Failed};
use tdl_tables::{Expr, Op, Type};

/// What an expression may read.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    /// Registers, memory, and the operands that are not marked as outputs.
    Meaning(&'a [bool]),
    /// This many variables. Every operation is allowed, and a number without a context is a word.
    Pattern(usize),
    /// The operands or variables that are marked, and nothing else.
    Constants(&'a [bool]),
    /// Operands as they are encoded, each with the width that it has without a slice.
    Encoding(&'a [Option<u8>]),
}

impl Reading<'_> {
    fn is_encoding(self) -> bool {
        matches!(self, Reading::Encoding(_))
    }
}

pub(super) fn apply(ty: Type, op: Op, operands: &[Expr]) -> Expr {
    Expr::Apply(ty, op, operands.to_vec().leak())
}

/// Extends with zeros, or truncates.
pub(super) fn resize(value: Expr, ty: Type) -> Expr {
    match value.ty().bits.cmp(&ty.bits) {
        std::cmp::Ordering::Equal => value,
        std::cmp::Ordering::Less => apply(ty, Op::ZExt, &[value]),
        std::cmp::Ordering::Greater => apply(ty, Op::Trunc, &[value]),
    }
}

fn shift(op: Op, value: Expr, amount: u8) -> Expr {
    let ty = value.ty();
    if amount == 0 { value } else { apply(ty, op, &[value, Expr::Constant(ty, ty.wrap(amount.into()))]) }
}

fn shown(ty: Type) -> String {
    if ty == Type::NONE { "no value".into() } else { format!("`{ty}`") }
}

pub struct Typer {
    pub(super) word: Type,
    pub(super) boolean: Type,
    pub mistakes: Vec<(Span, String)>,
}

impl Typer {
    pub fn new(word: Type, boolean: Type) -> Typer {
        Typer { word, boolean, mistakes: Vec::new() }
    }

    pub(super) fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        self.mistakes.push((span, message.into()));
        Err(Failed)
    }

    pub fn check(&mut self, term: &Term, expected: Option<Type>, reading: Reading) -> Checked<Expr> {
        let span = term.span;
        let known = term.own_type(reading.is_encoding()).or(expected);
        let value = match term.kind() {
            TermKind::Number(number, _) => {
                let ty = self.or_default(known, reading, span)?;
                if ty.is_vector() { self.in_every_lane(*number, ty, span)? } else { self.constant(*number, ty, span)? }
            }
            TermKind::Operand(index) => {
                self.check_readable(*index, reading, span)?;
                Expr::Operand(known.unwrap_or_default(), *index)
            }
            TermKind::Register(_) | TermKind::Here | TermKind::Next
                if matches!(reading, Reading::Constants(_) | Reading::Encoding(_)) =>
            {
                return self.fail(span, "this is not a constant");
            }
            TermKind::Register(register) => Expr::Register(known.unwrap_or_default(), *register),
            TermKind::Here => Expr::Here(known.unwrap_or_default()),
            TermKind::Next => Expr::Next(known.unwrap_or_default()),
            TermKind::Typed(inner) => self.check(inner, known, reading)?,
            TermKind::Slice(inner, low, width) => {
                let whole = self.sliced(inner, low + width, reading, span)?;
                resize(shift(Op::LShr, whole, *low), Type::int(*width))
            }
            TermKind::Concatenation(high, low) => {
                let (high, low) = (self.piece(high, reading)?, self.piece(low, reading)?);
                let Some(bits @ ..=128) = high.ty().bits.checked_add(low.ty().bits) else {
                    return self.fail(span, "a bit vector has at most 128 bits");
                };
                let ty = Type::int(bits);
                apply(ty, Op::Or, &[shift(Op::Shl, resize(high, ty), low.ty().bits), resize(low, ty)])
            }
            TermKind::Apply(op, operands) => self.operation(*op, operands, known, reading, span)?,
        };
        match expected {
            Some(ty)
                if ty != value.ty() && ty.bits == value.ty().bits && (ty.is_vector() || value.ty().is_vector()) =>
            {
                Ok(apply(ty, Op::View, &[value]))
            }
            Some(ty) if ty != value.ty() => {
                self.fail(span, format!("expected {}, found {}", shown(ty), shown(value.ty())))
            }
            _ => Ok(value),
        }
    }

    fn or_default(&mut self, ty: Option<Type>, reading: Reading, span: Span) -> Checked<Type> {
        match (ty, reading) {
            (Some(ty), _) => Ok(ty),
            (None, Reading::Encoding(_)) => Ok(Type::I64),
            (None, Reading::Pattern(_) | Reading::Constants(_)) => Ok(self.word),
            (None, Reading::Meaning(_)) => self.fail(span, "nothing gives this a type; state one, as in `i32(1)`"),
        }
    }

    pub(super) fn constant(&mut self, number: i128, ty: Type, span: Span) -> Checked<Expr> {
        if !fits(number, ty.bits) {
            return self.fail(span, format!("{number} does not fit in {}", shown(ty)));
        }
        if ty.bits <= 64 || i64::try_from(number).is_ok() {
            return Ok(Expr::Constant(ty, ty.wrap(number as i64)));
        }
        let whole = Type::int(ty.bits);
        let low = resize(Expr::Constant(Type::I64, number as i64), whole);
        let bits = apply(whole, Op::Or, &[shift(Op::Shl, Expr::Constant(whole, (number >> 64) as i64), 64), low]);
        Ok(if ty.float { apply(ty, Op::Bitcast, &[bits]) } else { bits })
    }

    fn check_readable(&mut self, index: u8, reading: Reading, span: Span) -> Checked<()> {
        let index = usize::from(index);
        let count = match reading {
            Reading::Meaning(operands) if operands.get(index) == Some(&true) => {
                return self.fail(span, "an output cannot be read; name its value with `let`, or make it `inout`");
            }
            Reading::Constants(readable) if readable.get(index) == Some(&false) => {
                return self.fail(span, "this is not a constant");
            }
            Reading::Meaning(operands) => operands.len(),
            Reading::Pattern(count) => count,
            Reading::Constants(readable) => readable.len(),
            Reading::Encoding(widths) => widths.len(),
        };
        if index < count { Ok(()) } else { self.fail(span, "this is an operand of something else") }
    }

    /// The integer that a slice, which ends below bit `end`, is taken from.
    pub(super) fn sliced(&mut self, inner: &Term, end: u8, reading: Reading, span: Span) -> Checked<Expr> {
        let whole = self.bits_of(inner, None, reading)?;
        if end > whole.ty().bits {
            return self.fail(span, format!("{} has no bit {}", shown(whole.ty()), end - 1));
        }
        Ok(whole)
    }

    pub(super) fn bits_of(&mut self, term: &Term, expected: Option<Type>, reading: Reading) -> Checked<Expr> {
        let value = self.check(term, expected, reading)?;
        match value.ty() {
            Type::NONE => self.fail(term.span, "this has no value"),
            Type { bits, lanes: 1.., .. } => Ok(apply(Type::int(bits), Op::View, &[value])),
            Type { bits, float: true, .. } => Ok(apply(Type::int(bits), Op::Bitcast, &[value])),
            _ => Ok(value),
        }
    }

    /// One side of a concatenation.
    pub(super) fn piece(&mut self, term: &Term, reading: Reading) -> Checked<Expr> {
        match (reading, term.kind()) {
            (Reading::Encoding(widths), TermKind::Operand(index)) => {
                let width = self.bare_width(widths, *index, term.span)?;
                Ok(resize(Expr::Operand(Type::I64, *index), Type::int(width)))
            }
            (_, TermKind::Concatenation(..)) => self.check(term, None, reading),
            _ => match term.piece_type(reading.is_encoding()) {
                Some(ty) => self.bits_of(term, Some(ty), reading),
                None => self.fail(term.span, "this has no width; write it in binary, or slice it, as in `x[3:0]`"),
            },
        }
    }

    pub(super) fn bare_width(&mut self, widths: &[Option<u8>], index: u8, span: Span) -> Checked<u8> {
        match widths.get(usize::from(index)) {
            Some(Some(width)) => Ok(*width),
            _ => self.fail(span, "this operand has no width of its own; slice it, as in `x[7:0]`"),
        }
    }

    fn operation(
        &mut self,
        op: Op,
        operands: &[Term],
        known: Option<Type>,
        reading: Reading,
        span: Span,
    ) -> Checked<Expr> {
        let encoded = reading.is_encoding();
        match reading {
            Reading::Meaning(_) if op > Op::Load && op != Op::ThreadPointer => {
                return self.fail(span, format!("`{}` is for patterns, not meanings", op.name()));
            }
            Reading::Constants(_) | Reading::Encoding(_) if op >= Op::Load => {
                return self.fail(span, "this is not a constant");
            }
            // Here even a float operand is an integer: its bits, or the distance to it.
            Reading::Encoding(_) if op == Op::FNeg && known == Some(Type::I64) => {
                let value = self.check(&operands[0], known, reading)?;
                return Ok(apply(Type::I64, Op::Sub, &[Expr::Constant(Type::I64, 0), value]));
            }
            _ => {}
        }
        if op.is_of_lanes() {
            return self.on_lanes(op, operands, known, reading, span);
        }
        if converts(op) {
            return self.conversion(op, &operands[0], known, reading, span);
        }
        let word = self.word;
        let from_context = match op {
            Op::Bitcast | Op::Split => known.map(|ty| Type { float: !ty.float, ..ty }),
            _ if op.has_two_results() || op == Op::Join => known.map(|ty| Type::int(ty.bits / 2)),
            _ if op.is_comparison() || op >= Op::Store => None,
            _ => known,
        };
        let shared = match shared_type(op, operands, encoded).or(from_context) {
            _ if op > Op::Store32 => word,
            ty => self.or_default(ty, reading, span)?,
        };
        let takes_floats =
            (Op::FOeq..=Op::FUno).contains(&op) || (Op::FAdd..=Op::FRoundEven).contains(&op) || op == Op::Split;
        let takes_either = matches!(op, Op::Select | Op::Bitcast | Op::Store);
        if shared == Type::NONE
            || !takes_either && shared.float != takes_floats
            || shared.is_vector() && !is_for_vectors(op)
        {
            return self.fail(span, format!("`{}` does not apply to {}", op.name(), shown(shared)));
        }
        let mut values = Vec::new();
        for (place, operand) in operands.iter().enumerate() {
            values.push(match (op, place) {
                (Op::Select | Op::Branch, 0) => self.test(operand, reading)?,
                (Op::Shl | Op::LShr | Op::AShr | Op::RotR, 1)
                    if operand.own_type(encoded).is_some_and(|ty| !ty.is_vector()) =>
                {
                    match shared.is_vector() {
                        true => apply(shared, Op::Splat, &[self.for_lane(operand, shared, reading)?]),
                        false => resize(self.bits_of(operand, None, reading)?, shared),
                    }
                }
                (_, 1) if op.is_store() => self.check(operand, Some(word), reading)?,
                _ => self.check(operand, Some(shared), reading)?,
            });
        }
        match (result_type(op, Some(shared), word), known) {
            (_, Some(ty)) if op == Op::Bitcast && ty == shared => Ok(values[0]),
            (Some(ty), _) => Ok(apply(ty, op, &values)),
            (None, _) => self.fail(span, "a bit vector has at most 128 bits"),
        }
    }

    /// A condition. A pattern may also use a value of the boolean type.
    fn test(&mut self, term: &Term, reading: Reading) -> Checked<Expr> {
        let boolean = self.boolean;
        let is_boolean = matches!(reading, Reading::Pattern(_)) && term.natural_type() == Some(boolean);
        self.check(term, Some(if is_boolean { boolean } else { Type::I1 }), reading)
    }

    fn conversion(
        &mut self,
        op: Op,
        operand: &Term,
        known: Option<Type>,
        reading: Reading,
        span: Span,
    ) -> Checked<Expr> {
        let name = op.name();
        let to = match (known, reading) {
            (Some(ty), _) => ty,
            (None, Reading::Encoding(_)) => Type::I64,
            (None, _) if op == Op::Load => {
                return self.fail(span, "nothing gives this a type; state one, as in `mem32[a]`");
            }
            (None, _) => return self.fail(span, format!("nothing gives this a type; state one, as in `{name}<i32>`")),
        };
        // In a meaning, an address that is wider than a pointer is one of the linker's.
        let wider = operand.natural_type().filter(|ty| {
            matches!(reading, Reading::Meaning(_))
                && ty.bits > self.word.bits
                && matches!(operand.kind(), TermKind::Apply(Op::ZExt, _))
        });
        let from = if op.is_load() { wider.or(Some(self.word)) } else { operand.piece_type(reading.is_encoding()) };
        let value = match operand.kind() {
            TermKind::Concatenation(..) => self.check(operand, None, reading)?,
            TermKind::Number(..) if op == Op::ZExt => self.check(operand, from.or(Some(to)), reading)?,
            _ => self.check(operand, from, reading)?,
        };
        let from = value.ty();
        let (integers, floats) = (!from.float && !to.float, from.float && to.float);
        let allowed = match op {
            _ if op != Op::Load && (from.is_vector() || to.is_vector()) => converts_vectors(op, from, to),
            Op::ZExt | Op::SExt => integers && from.bits <= to.bits,
            Op::Trunc => integers && from.bits >= to.bits,
            Op::FConvert => floats,
            Op::FloatToSigned | Op::FloatToUnsigned => from.float && !to.float,
            Op::SignedToFloat | Op::UnsignedToFloat => !from.float && to.float,
            Op::Load => to.bits % 8 == 0,
            _ => integers,
        };
        if !allowed || from == Type::NONE || to == Type::NONE {
            return self.fail(span, format!("`{name}` cannot give {} from {}", shown(to), shown(from)));
        }
        Ok(if from == to && !op.is_load() { value } else { apply(to, op, &[value]) })
    }
}
