//! Writes the expression that gets a value at one point of the final code.

use super::expression::{Code, Operations};
use super::record::Locals;
use super::unwind::{Found, Point, Unwinding};
use crate::ir::variables::{CopyId, Name, Parts, Term, TermId};
use gimli as dw;
use std::ops::Range;
use tdl_tables::{Op, Target};
use tdlc_machine::SymbolId;

pub struct Writer<'a> {
    pub target: &'a Target,
    pub locals: &'a Locals,
    pub unwinding: &'a Unwinding,
    pub has_address: &'a dyn Fn(SymbolId) -> bool,
    /// Whether a debugger can ask the caller for the arguments.
    pub asks_caller: bool,
    pub at: Point,
    pub copy: Option<CopyId>,
    /// The next point at which something that has been looked at moves.
    pub until: Point,
    pub out: Vec<Code>,
}

/// The least range that holds both.
pub fn hull(one: Range<u32>, other: Range<u32>) -> Range<u32> {
    match (one.is_empty(), other.is_empty()) {
        (true, _) => other,
        (_, true) => one,
        _ => one.start.min(other.start)..one.end.max(other.end),
    }
}

impl Writer<'_> {
    /// Takes back what a step has written if it fails.
    pub fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let length = self.out.len();
        step(self).or_else(|| {
            self.out.truncate(length);
            None
        })
    }

    fn found(&mut self, name: Name) -> Option<Found> {
        let changes = &self.unwinding.found[name as usize];
        let next = changes.partition_point(|change| change.0 <= self.at);
        self.until = changes.get(next).map_or(self.until, |change| change.0.min(self.until));
        changes[..next].last()?.1
    }

    /// The offsets outside which a value surely cannot be had.
    pub fn extent(&self, term: TermId) -> Range<u32> {
        match self.locals.terms[term as usize] {
            Term::Unknown | Term::Node(..) => 0..0,
            Term::Held(name) | Term::Allocated(name) => match &self.unwinding.found[name as usize][..] {
                [] => 0..0,
                [(first, _), .., (last, None)] => first.offset.saturating_sub(1)..last.offset,
                [(first, _), ..] => first.offset.saturating_sub(1)..u32::MAX,
            },
            Term::Op(_, _, [term, _]) | Term::InCopy(_, term) => self.extent(term),
            Term::Either(first, second) => hull(self.extent(first), self.extent(second)),
            _ => 0..u32::MAX,
        }
    }

    fn ops(&mut self, ops: &[dw::DwOp]) {
        self.out.extend(ops.iter().copied().map(Code::Plain));
    }

    pub fn add(&mut self, offset: i64) {
        match self.out.last_mut() {
            Some(Code::Register(_, own) | Code::Frame(own) | Code::Symbol(_, own)) => *own = own.wrapping_add(offset),
            _ if offset > 0 => self.out.push(Code::Plus(offset as u64)),
            _ if offset < 0 => self.out.extend([Code::Unsigned(offset.unsigned_abs()), Code::Plain(dw::DW_OP_minus)]),
            _ => {}
        }
    }

    fn extend(&mut self, bits: u8, is_signed: bool) -> Option<()> {
        let spare = self.target.word_bits.checked_sub(bits)?;
        match (self.out.last_mut(), is_signed) {
            _ if spare == 0 => {}
            (Some(Code::Signed(value)), true) => *value = *value << (64 - bits) >> (64 - bits),
            (Some(Code::Signed(value)), false) => *value &= (1 << bits) - 1,
            (_, false) => self.out.extend([Code::Unsigned((1 << bits) - 1), Code::Plain(dw::DW_OP_and)]),
            (_, true) => [dw::DW_OP_shl, dw::DW_OP_shra]
                .into_iter()
                .for_each(|op| self.out.extend([Code::Unsigned(spare.into()), Code::Plain(op)])),
        }
        Some(())
    }

    /// Puts a value on the stack.
    fn push(&mut self, term: TermId, may_ask: bool) -> Option<()> {
        let (target, locals) = (self.target, self.locals);
        match locals.terms[term as usize] {
            Term::Unknown | Term::Node(..) => return None,
            Term::Constant(value) => self.out.push(Code::Signed(target.word().wrap(value))),
            Term::Symbol(symbol, offset) => {
                self.out.push((self.has_address)(symbol).then_some(Code::Symbol(symbol.0 as usize, offset.into()))?)
            }
            Term::Slot { slot, offset, align } => {
                let start = (*locals.offsets.get(slot.index())?)?;
                self.out.push(Code::Frame(start + i64::from(align.saturating_sub(locals.slot_alignment))));
                if align > 1 {
                    self.out.extend([Code::Signed(-i64::from(align)), Code::Plain(dw::DW_OP_and)]);
                }
                self.add(offset.into());
            }
            Term::Stacked { offset, bytes } => (8 * bytes <= target.word_bits)
                .then(|| self.out.extend([Code::Frame(offset.into()), Code::Load(bytes)]))?,
            Term::Held(name) => self.push_held(name)?,
            Term::Allocated(name) => {
                self.push_held(name)?;
                self.add(locals.outgoing_bytes.into());
            }
            Term::Passed(register) => self.out.push(Code::Passed(target[register].dwarf.filter(|_| may_ask)?)),
            Term::Op(op, bits, operands) => self.operate(op, bits, operands, may_ask)?,
            Term::InCopy(copy, term) => (self.copy == Some(copy)).then(|| self.push(term, may_ask))??,
            Term::Either(first, second) => {
                self.attempt(|it| it.push(first, may_ask)).or_else(|| self.push(second, may_ask))?
            }
        }
        Some(())
    }

    fn push_held(&mut self, name: Name) -> Option<()> {
        let ty = Some(self.locals.names[name as usize].1).filter(|ty| !ty.float && ty.bits <= self.target.word_bits)?;
        let excess = match self.found(name)? {
            // A debugger reads only the first register of a pair.
            Found::Register(register, excess) if self.target[register].units.len() == 1 => {
                self.out.push(Code::Register(self.target[register].dwarf?, 0));
                excess
            }
            Found::Register(..) => return None,
            Found::Spilled(slot, excess) => {
                self.out.extend([Code::Frame(slot), Code::Load(ty.bytes() as u8)]);
                excess
            }
        };
        self.add(excess.wrapping_neg());
        Some(())
    }

    fn operate(&mut self, op: Op, bits: u8, operands: [TermId; 2], may_ask: bool) -> Option<()> {
        // The operation, and whether its operands are extended: with their signs, if true.
        let (code, is_signed) = match op {
            Op::ZExt | Op::SExt => {
                return self.push(operands[0], may_ask).and_then(|()| self.extend(bits, op == Op::SExt));
            }
            Op::Add if let Term::Constant(offset) = self.locals.terms[operands[1] as usize] => {
                return self.push(operands[0], may_ask).map(|()| self.add(offset));
            }
            Op::Add => (dw::DW_OP_plus, None),
            Op::Sub => (dw::DW_OP_minus, None),
            Op::Mul => (dw::DW_OP_mul, None),
            Op::And => (dw::DW_OP_and, None),
            Op::Or => (dw::DW_OP_or, None),
            Op::Xor => (dw::DW_OP_xor, None),
            Op::Shl => (dw::DW_OP_shl, None),
            Op::LShr => (dw::DW_OP_shr, Some(false)),
            Op::AShr => (dw::DW_OP_shra, Some(true)),
            Op::SDiv => (dw::DW_OP_div, Some(true)),
            Op::Eq => (dw::DW_OP_eq, Some(false)),
            Op::Ne => (dw::DW_OP_ne, Some(false)),
            Op::Slt | Op::Ult => (dw::DW_OP_lt, Some(op == Op::Slt)),
            Op::Sle | Op::Ule => (dw::DW_OP_le, Some(op == Op::Sle)),
            Op::Sgt | Op::Ugt => (dw::DW_OP_gt, Some(op == Op::Sgt)),
            Op::Sge | Op::Uge => (dw::DW_OP_ge, Some(op == Op::Sge)),
            _ => return None,
        };
        for operand in operands {
            self.push(operand, may_ask)?;
            is_signed.map_or(Some(()), |is_signed| self.extend(bits, is_signed))?;
            // DWARF compares only with signs.
            if matches!(op, Op::Ult | Op::Ule | Op::Ugt | Op::Uge) && bits == self.target.word_bits {
                self.out.extend([Code::Unsigned(1 << (bits - 1)), Code::Plain(dw::DW_OP_xor)]);
            }
        }
        self.ops(&[code]);
        Some(())
    }

    /// Names the register or the memory that holds a value, so that a debugger can also change it.
    fn place(&mut self, term: TermId, bits: u8) -> Option<()> {
        // A narrow value lies at the start of its slot only if the least significant byte does.
        let big_endian = self.target.big_endian;
        let starts = |whole: u8| !big_endian || whole == bits;
        let code = match self.locals.terms[term as usize] {
            Term::Either(first, second) => return self.place(first, bits).or_else(|| self.place(second, bits)),
            Term::InCopy(copy, term) if self.copy == Some(copy) => return self.place(term, bits),
            Term::Stacked { offset, bytes } if starts(8 * bytes) => Code::Frame(offset.into()),
            Term::Held(name) => match self.found(name)? {
                Found::Register(register, 0) => Code::In(self.target[register].dwarf?),
                Found::Spilled(slot, 0) if starts(self.locals.names[name as usize].1.bits) => Code::Frame(slot),
                _ => return None,
            },
            _ => return None,
        };
        self.out.push(code);
        Some(())
    }

    /// The caller is asked only for what cannot be had otherwise, since it may not know.
    fn push_best(&mut self, term: TermId) -> Option<()> {
        self.attempt(|it| it.push(term, false)).or_else(|| self.asks_caller.then(|| self.push(term, true))?)
    }

    /// The location of one part of a value.
    pub fn part(&mut self, (term, bits): (TermId, u8)) -> Option<()> {
        if !bits.is_multiple_of(8) || self.place(term, bits).is_none() {
            (bits <= self.target.word_bits).then(|| self.push_best(term))??;
            if !bits.is_multiple_of(8) {
                self.extend(bits, false)?;
            }
            self.ops(&[dw::DW_OP_stack_value]);
        }
        Some(())
    }

    /// The location that an expression gives. With `is_address`, what it computes is the variable's address.
    pub fn computed(&mut self, operations: &Operations, operands: &[Parts], is_address: bool) -> Option<()> {
        let codes = match &operations.list[..] {
            all if is_address => all,
            [address @ .., Code::Plain(dw::DW_OP_deref)] => address,
            all => all.ends_with(&[Code::Plain(dw::DW_OP_stack_value)]).then_some(all)?,
        };
        let has = |ops: &[dw::DwOp]| ops.iter().any(|&op| codes.contains(&Code::Plain(op)));
        let needs_signs = has(&[
            dw::DW_OP_shra,
            dw::DW_OP_div,
            dw::DW_OP_mod,
            dw::DW_OP_lt,
            dw::DW_OP_le,
            dw::DW_OP_gt,
            dw::DW_OP_ge,
        ]);
        let implied = (!codes.iter().any(|code| matches!(code, Code::Operand(_)))).then_some(Code::Operand(0));
        for code in implied.into_iter().chain(codes.iter().copied()) {
            match code {
                Code::Operand(index) => {
                    // LLVM does not say how a narrow operand is extended.
                    let [(term, bits)] = operands.get(index)?[..] else { return None };
                    (!needs_signs || bits == self.target.word_bits).then(|| self.push_best(term))??;
                    self.extend(bits, false)?;
                }
                Code::Extend(bits, is_signed) => self.extend(bits, is_signed)?,
                Code::Plus(offset) => self.add(offset as i64),
                code => self.out.push(code),
            }
        }
        Some(())
    }
}
