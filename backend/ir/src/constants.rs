//! Constants, in arenas.
//!
//! The module has one pool for initialisers, and each body has its own for operands; neither refers to the other.
//! Arrays of plain numbers are stored as bytes, since generated tables have millions of elements.

use crate::{BinaryOp, BlockAddressId, CastOp, ConstantId, FloatPredicate, GlobalId, IntPredicate, List, TypeId};

/// A view of one constant. Its type is [`Constants::ty`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant<'a> {
    /// An integer of at most 64 bits, zero-extended.
    Integer(u64),
    /// A wider integer, zero-extended to exactly `ceil(bits / 64)` words, the least significant first.
    WideInteger(&'a [u64]),
    /// The bits of a float, in its own format.
    Float(u128),
    /// `null`, or `zeroinitializer` of a vector or aggregate. A zero integer or float is never this.
    Zero,
    Undef,
    Poison,
    /// The address of a global.
    Global(GlobalId),
    BlockAddress(BlockAddressId),
    /// An array of plain numbers of 8, 16, 32 or 64 bits; a `c"string"` is one.
    Packed(Packed<'a>),
    /// The members of a struct, a vector, or any other array.
    Aggregate(&'a [ConstantId]),
    /// A vector with this in every lane.
    Splat(ConstantId),
    /// Operands are in the order of the like instruction. See [`Constants::fold`].
    Expression(Expression, &'a [ConstantId]),
}

/// The operation of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    Binary(BinaryOp),
    /// Never from `ptr` to `ptr`: the reader drops such casts.
    Cast(CastOp),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    GetElementPtr {
        source: TypeId,
    },
}

/// The elements of an array of integers or floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packed<'a> {
    /// The elements without padding, each little-endian whatever the target's byte order.
    pub bytes: &'a [u8],
    /// 1, 2, 4 or 8.
    pub element_bytes: usize,
}

impl Packed<'_> {
    /// The bits of one element.
    pub fn get(&self, index: usize) -> u64 {
        let mut word = [0; 8];
        word[..self.element_bytes].copy_from_slice(&self.bytes[index * self.element_bytes..][..self.element_bytes]);
        u64::from_le_bytes(word)
    }

    /// The bits of each element.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = u64> {
        (0..self.bytes.len() / self.element_bytes).map(|index| self.get(index))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stored {
    Integer(u64),
    WideInteger(List),
    Float(u64),
    WideFloat(List),
    Zero,
    Undef,
    Poison,
    Global(GlobalId),
    BlockAddress(BlockAddressId),
    Packed(List, u8),
    Aggregate(List),
    Splat(ConstantId),
    Expression(Expression, List),
}

/// A pool of constants. A constant's parts have lower ids than it. Equal constants may have different ids.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    pub(crate) entries: Vec<(TypeId, Stored)>,
    pub(crate) words: Vec<u64>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) members: Vec<ConstantId>,
}

impl Constants {
    /// One more than the largest id.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The type of a constant.
    #[inline]
    pub fn ty(&self, id: ConstantId) -> TypeId {
        self.entries[id.index()].0
    }

    /// The value of a constant.
    #[inline]
    pub fn get(&self, id: ConstantId) -> Constant<'_> {
        match self.entries[id.index()].1 {
            Stored::Integer(bits) => Constant::Integer(bits),
            Stored::WideInteger(words) => Constant::WideInteger(words.of(&self.words)),
            Stored::Float(bits) => Constant::Float(bits.into()),
            Stored::WideFloat(words) => {
                let words = words.of(&self.words);
                Constant::Float(u128::from(words[1]) << 64 | u128::from(words[0]))
            }
            Stored::Zero => Constant::Zero,
            Stored::Undef => Constant::Undef,
            Stored::Poison => Constant::Poison,
            Stored::Global(global) => Constant::Global(global),
            Stored::BlockAddress(address) => Constant::BlockAddress(address),
            Stored::Packed(bytes, size) => {
                Constant::Packed(Packed { bytes: bytes.of(&self.bytes), element_bytes: size.into() })
            }
            Stored::Aggregate(members) => Constant::Aggregate(members.of(&self.members)),
            Stored::Splat(lane) => Constant::Splat(lane),
            Stored::Expression(operation, operands) => Constant::Expression(operation, operands.of(&self.members)),
        }
    }

    /// The integer of at most 64 bits that a constant is, or has in every lane of a splat; zero-extended.
    pub fn uniform_integer(&self, id: ConstantId) -> Option<u64> {
        match self.get(id) {
            Constant::Integer(bits) => Some(bits),
            Constant::Zero => Some(0),
            Constant::Splat(lane) => self.uniform_integer(lane),
            Constant::Aggregate([first, rest @ ..]) => {
                let same = rest.iter().all(|&lane| self.get(lane) == self.get(*first));
                self.uniform_integer(*first).filter(|_| same)
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, ty: TypeId, stored: Stored) -> ConstantId {
        self.entries.push((ty, stored));
        ConstantId(self.entries.len() as u32 - 1)
    }
}
