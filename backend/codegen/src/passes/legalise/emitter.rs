//! Numbers of any width, as lists of values in types that have a register class.
//!
//! An integer sits in the narrowest class that holds it, or else in words, least significant first. The bits above
//! its width are arbitrary, except that an `i1` is always 0 or 1. A float that the target cannot add is its bits.

use crate::data::Symbols;
use crate::error::{Error, Result};
use crate::ir::lir::{Block, Function, Kind, Value};
use crate::model::{Builder, Model};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Op, Signature, Type};

pub type Parts = SmallVec<[Value; 4]>;

/// The type of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub bits: u32,
    pub float: bool,
}

impl Scalar {
    pub const fn int(bits: u32) -> Scalar {
        Scalar { bits, float: false }
    }

    pub const fn float(bits: u32) -> Scalar {
        Scalar { bits, float: true }
    }

    pub fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }

    /// As the tables spell it; they have nothing wider than 128 bits.
    pub fn in_tables(self) -> Type {
        Type::scalar(self.bits.min(u8::MAX.into()) as u8, self.float)
    }
}

impl From<Type> for Scalar {
    fn from(ty: Type) -> Scalar {
        Scalar { bits: ty.bits.into(), float: ty.float }
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", if self.float { 'f' } else { 'i' }, self.bits)
    }
}

/// What the upper bits are unless the number is poison, which is why this cannot be recorded on the node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Upper {
    pub zeros: bool,
    pub signs: bool,
}

#[derive(Clone, Debug)]
pub struct Number {
    pub ty: Scalar,
    pub parts: Parts,
    pub upper: Upper,
}

impl Number {
    #[inline]
    pub fn new(ty: Scalar, parts: Parts) -> Number {
        Number { ty, parts, upper: Upper::default() }
    }

    #[inline]
    pub fn single(ty: Scalar, value: Value) -> Number {
        Number::new(ty, smallvec![value])
    }

    pub fn boolean(value: Value) -> Number {
        Number::single(Scalar::int(1), value)
    }

    #[inline]
    pub fn bits(&self) -> u32 {
        self.ty.bits
    }

    #[inline]
    pub fn low(&self) -> Value {
        self.parts[0]
    }

    #[inline]
    pub fn top(&self) -> Value {
        self.parts[self.parts.len() - 1]
    }
}

/// A libcall with several results, kept in case another of them is wanted.
pub struct SharedCall {
    pub name: &'static str,
    pub arguments: Parts,
    pub results: Parts,
}

/// The bytes of a register that a lane was taken from.
#[derive(Clone, Copy, PartialEq)]
pub struct Origin {
    pub register: Value,
    pub offset: u8,
    pub bytes: u8,
}

/// What is known of the [vectors](super::vectors) so far.
#[derive(Default)]
pub struct Vectors {
    pub numbers: FxHashMap<Value, Origin>,
    /// Of booleans, which are lanes of all zeros or all ones there.
    pub masks: FxHashMap<Value, Origin>,
    pub made: FxHashMap<(Block, Op, Type, Parts), Value>,
}

#[derive(Clone)]
pub struct Vector {
    /// Of each register.
    pub ty: Type,
    /// The lanes that are in use, of all the registers.
    pub count: usize,
    pub registers: Parts,
}

/// Builds operations on numbers. What it cannot build gives undefined values, and an error for [`Emitter::check`].
pub struct Emitter<'a> {
    pub build: Builder<'a>,
    pub model: &'a Model,
    pub symbols: &'a Symbols,
    pub word: Type,
    pub word_bits: u32,
    /// Whether it may use float registers for what is no float.
    pub may_use_floats: bool,
    pub may_use_tables: bool,
    /// The latest few of the current block.
    pub shared_calls: Vec<SharedCall>,
    /// Whether the function has so many multiplications that doing the wide ones inline would bloat it.
    pub many_products: bool,
    /// How many products of two words have been spelled out for want of a widening multiplication.
    pub long_products: u32,
    pub vectors: Vectors,
    /// For integers of up to 8, 16, 32 and 64 bits.
    containers: [Type; 4],
    /// Whether floats of 16, 32, 64 and 128 bits live in registers of their own, once that has been asked.
    hard: [std::cell::OnceCell<bool>; 4],
    error: Option<Error>,
}

impl<'a> Emitter<'a> {
    pub fn new(function: &'a mut Function, model: &'a Model, symbols: &'a Symbols) -> Emitter<'a> {
        let word = model.word;
        let mut containers = [word; 4];
        let mut narrowest = word;
        for (container, ty) in containers.iter_mut().zip([Type::I8, Type::I16, Type::I32, Type::I64]).rev() {
            if ty.bits < word.bits && ty.bits >= model.boolean.bits && model.has_class(ty) {
                narrowest = ty;
            }
            *container = narrowest;
        }
        Emitter {
            may_use_floats: false,
            may_use_tables: true,
            build: Builder::new(function, model),
            long_products: 0,
            model,
            symbols,
            word,
            word_bits: word.bits.into(),
            shared_calls: Vec::new(),
            many_products: false,
            vectors: Vectors::default(),
            containers,
            hard: Default::default(),
            error: None,
        }
    }

    #[cold]
    pub fn fail(&mut self, message: impl Into<String>) {
        self.error.get_or_insert(Error::new(self.build.source, message));
    }

    #[cold]
    pub fn fail_with(&mut self, ty: Scalar, message: impl Into<String>) -> Number {
        self.fail(message);
        self.undefined(ty)
    }

    #[inline]
    pub fn check(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Whether the target has an operation whose operands and result are all of one type.
    pub fn has(&self, op: Op, ty: Type) -> bool {
        self.model.is_native(Signature { op, result: ty, operand: ty })
    }

    #[inline]
    pub fn is_hard(&self, ty: Scalar) -> bool {
        ty.float
            && *self.hard[(ty.bits.ilog2() as usize - 4) & 3]
                .get_or_init(|| self.model.has_class(ty.in_tables()) && self.has(Op::FAdd, ty.in_tables()))
    }

    /// The type of each part of a number, and how many there are.
    #[inline]
    pub fn shape(&self, ty: Scalar) -> (Type, usize) {
        if self.is_hard(ty) {
            (ty.in_tables(), 1)
        } else if ty.bits <= self.word_bits {
            (self.containers[(ty.bits.max(8).next_power_of_two().ilog2() as usize - 3) & 3], 1)
        } else {
            (self.word, ty.bits.div_ceil(self.word_bits) as usize)
        }
    }

    /// C's `int`.
    pub fn c_int(&self) -> Scalar {
        Scalar::int(self.word_bits.clamp(16, 32))
    }

    /// A value that fills its type.
    pub fn whole(&self, value: Value) -> Number {
        Number::single(self.build.ty(value).into(), value)
    }

    pub fn undefined(&mut self, ty: Scalar) -> Number {
        let (part, count) = self.shape(ty);
        let value = if ty.bits == 1 { self.build.constant(part, 0) } else { self.build.undefined(part) };
        Number::new(ty, smallvec![value; count])
    }

    /// The number with these bits, 64 at a time and least significant first. Missing ones are zero.
    pub fn constant_from(&mut self, ty: Scalar, digits: &[u64]) -> Number {
        let (part, count) = self.shape(ty);
        let mut parts = Parts::new();
        for position in (0..count).map(|index| index * usize::from(part.bits)) {
            let digit = digits.get(position / 64).map_or(0, |digit| digit >> (position % 64));
            let kept = Type::int((ty.bits as usize - position).min(64) as u8).mask();
            parts.push(self.build.constant(part, (digit & kept) as i64));
        }
        Number::new(ty, parts)
    }

    pub fn constant(&mut self, ty: Scalar, bits: u128) -> Number {
        self.constant_from(ty, &[bits as u64, (bits >> 64) as u64])
    }

    pub fn all_ones(&mut self, ty: Scalar) -> Number {
        let (part, count) = self.shape(ty);
        Number::new(ty, smallvec![self.build.constant(part, if ty.bits == 1 { 1 } else { -1 }); count])
    }

    /// The number with only its top bit set.
    pub fn sign_bit(&mut self, ty: Scalar) -> Number {
        let mut digits: SmallVec<[u64; 2]> = smallvec![0; ty.bits.div_ceil(64) as usize];
        digits[(ty.bits as usize - 1) / 64] = 1 << ((ty.bits - 1) % 64);
        self.constant_from(ty, &digits)
    }

    /// The bits of a constant, if they fit.
    pub fn as_constant(&self, number: &Number) -> Option<u128> {
        let mut bits = 0u128;
        for (index, &part) in number.parts.iter().enumerate() {
            let position = index as u32 * self.word_bits;
            let width = (number.bits() - position).min(self.build.ty(part).bits.into());
            let digit = self.build.function.constant(part)? as u64 & Type::int(width as u8).mask();
            if digit != 0 {
                bits |= u128::from(digit).checked_shl(position)?;
            }
        }
        Some(bits)
    }

    pub fn is_constant(&self, number: &Number) -> bool {
        number.parts.iter().all(|&part| self.build.function.constant(part).is_some())
    }

    pub fn is_zero(&self, value: Value) -> bool {
        self.build.function.constant(value) == Some(0)
    }

    /// How many of the top bits of a value are known to be zero.
    pub fn leading_zeros(&self, value: Value) -> u32 {
        let ty = self.build.ty(value);
        let possible = match self.build.function.constant(value) {
            Some(constant) => constant as u64,
            None => !self.build.known(value).zeros,
        };
        (possible & ty.mask()).leading_zeros() + u32::from(ty.bits) - 64
    }

    /// How many bits of the top part belong to the number.
    #[inline]
    pub fn top_bits(&self, number: &Number) -> u32 {
        number.bits() - (number.parts.len() as u32 - 1) * self.word_bits
    }

    /// Whether extending the number over its top part costs nothing.
    pub fn is_extended(&self, number: &Number, signed: bool) -> bool {
        let top = number.top();
        let spare = u32::from(self.build.ty(top).bits) - self.top_bits(number);
        spare == 0
            || matches!(self.build.function[top].kind, Kind::Constant(_))
            || match signed {
                true => number.upper.signs || u32::from(self.build.known(top).sign_bits) > spare,
                false => number.upper.zeros || number.bits() == 1 || self.leading_zeros(top) >= spare,
            }
    }

    /// The parts, with the upper bits of the top one cleared or filled with the sign.
    pub fn extended(&mut self, number: &Number, signed: bool) -> Parts {
        let mut parts = number.parts.clone();
        parts[number.parts.len() - 1] = self.extended_top(number, signed);
        parts
    }

    pub fn extended_top(&mut self, number: &Number, signed: bool) -> Value {
        let (top, bits) = (number.top(), self.top_bits(number) as u8);
        let ty = self.build.ty(top);
        match self.build.function.constant(top) {
            _ if bits == ty.bits => top,
            Some(constant) if signed => self.build.constant(ty, Type::int(bits).wrap(constant)),
            Some(constant) => self.build.constant(ty, constant & Type::int(bits).mask() as i64),
            None if if signed { number.upper.signs } else { number.upper.zeros || number.bits() == 1 } => top,
            None if number.bits() == 1 => self.negated(top),
            None => self.build.extend(top, bits, signed),
        }
    }

    pub fn negated(&mut self, value: Value) -> Value {
        let zero = self.build.constant(self.build.ty(value), 0);
        self.build.binary(Op::Sub, zero, value)
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.build.with_constant(Op::Xor, condition, 1)
    }

    /// A value in another integer type that has a class.
    pub fn convert(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.build.ty(value).bits.cmp(&to.bits) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.build.op(Op::Trunc, to, &[value]),
            std::cmp::Ordering::Less => self.build.op(if signed { Op::SExt } else { Op::ZExt }, to, &[value]),
        }
    }

    /// A number from a value whose upper bits may be anything.
    pub fn narrowed(&mut self, ty: Scalar, value: Value) -> Number {
        let value = self.convert(value, self.shape(ty).0, false);
        Number::single(ty, if ty.bits == 1 { self.build.with_constant(Op::And, value, 1) } else { value })
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, number: &Number, bits: u32, signed: bool) -> Number {
        let ty = Scalar::int(bits);
        let (part, count) = self.shape(ty);
        if bits == number.bits() {
            return Number { ty, ..number.clone() };
        }
        if bits < number.bits() {
            return match count {
                1 => self.narrowed(ty, number.low()),
                _ => Number::new(ty, number.parts[..count].into()),
            };
        }
        let mut parts = self.extended(number, signed);
        parts[0] = self.convert(parts[0], part, signed);
        if parts.len() < count {
            let fill = self.fill(parts[parts.len() - 1], signed);
            parts.resize(count, fill);
        }
        Number { ty, parts, upper: Upper { zeros: !signed, signs: true } }
    }

    /// The word that continues a number upwards.
    pub fn fill(&mut self, top: Value, signed: bool) -> Value {
        let ty = self.build.ty(top);
        if signed {
            self.build.with_constant(Op::AShr, top, i64::from(ty.bits) - 1)
        } else {
            self.build.constant(ty, 0)
        }
    }

    pub fn word_from(&mut self, number: &Number, signed: bool) -> Value {
        if number.bits() >= self.word_bits { number.low() } else { self.resize(number, self.word_bits, signed).low() }
    }

    pub fn select(&mut self, condition: Value, if_true: &Number, if_false: &Number) -> Number {
        if if_true.bits() == 1 {
            let (yes, no) = (if_true.low(), if_false.low());
            match (self.build.function.constant(yes), self.build.function.constant(no)) {
                (_, Some(0)) => return Number::boolean(self.build.binary(Op::And, condition, yes)),
                (Some(1), _) => return Number::boolean(self.build.binary(Op::Or, condition, no)),
                _ => {}
            }
        }
        let pairs = if_true.parts.iter().zip(&if_false.parts);
        Number::new(if_true.ty, pairs.map(|(&yes, &no)| self.build.select(condition, yes, no)).collect())
    }

    /// An address plus a constant.
    pub fn offset(&mut self, address: Value, bytes: i64) -> Value {
        let moved = |offset: i32| i32::try_from(self.word.wrap(bytes.wrapping_add(offset.into()))).ok();
        match self.build.function[address].kind {
            _ if bytes == 0 => address,
            Kind::Slot(slot, offset) if let Some(offset) = moved(offset) => self.build.slot(slot, offset),
            _ => self.build.with_constant(Op::Add, address, bytes),
        }
    }
}
