//! Constants and constant expressions. The type always comes first in the text, so each is checked as it is read.

use smallvec::SmallVec;

use super::parser::{Parser, at, unsupported};
use crate::constants::Stored;
use crate::error::Result;
use crate::names::Name;
use crate::verify::operations::{self, AddressWalk};
use crate::{
    BinaryOp, BlockAddressId, CastOp, ConstantId, Error, Expression, Flags, FloatPredicate, GlobalId, IntPredicate,
    List, Type, TypeId,
};

type Members = SmallVec<[ConstantId; 8]>;

/// `ptrtoaddr` differs from `ptrtoint` only in what an optimiser may assume.
pub(super) fn cast_keyword(word: &[u8]) -> Option<CastOp> {
    if word == b"ptrtoaddr" { Some(CastOp::PtrToInt) } else { CastOp::from_keyword(word) }
}

/// Whether a word starts a constant, and so is no attribute.
pub(super) fn is_constant_word(word: &[u8]) -> bool {
    matches!(word, b"true" | b"false" | b"null" | b"none" | b"undef" | b"poison" | b"zeroinitializer" | b"c" | b"splat")
        || matches!(word, b"getelementptr" | b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth")
        || matches!(word, b"icmp" | b"fcmp" | b"select" | [b'u' | b's', b'0', b'x', ..])
        || cast_keyword(word).is_some()
        || BinaryOp::from_keyword(word).is_some()
}

impl<'t> Parser<'_, 't> {
    /// A constant of a sized type.
    #[inline]
    pub(super) fn constant(&mut self, ty: TypeId) -> Result<ConstantId> {
        let stored = match self.peek() {
            b'0'..=b'9' | b'-' | b'+' => self.number_constant(ty)?,
            b'@' => return self.global_constant(ty),
            _ => return self.other_constant(ty),
        };
        Ok(self.constants.push(ty, stored))
    }

    pub(super) fn typed_constant(&mut self) -> Result<ConstantId> {
        let ty = self.value_type()?;
        self.constant(ty)
    }

    #[cold]
    fn not_a_constant_of(&self, ty: TypeId) -> Error {
        self.expected(&format!("a value of type `{}`", self.types.brief(ty)))
    }

    #[inline]
    fn number_constant(&mut self, ty: TypeId) -> Result<Stored> {
        match self.types.get(ty) {
            Type::Integer(bits @ ..=64) => Ok(Stored::Integer(self.integer(bits)?)),
            Type::Integer(bits) => {
                let words = self.wide_integer(bits)?;
                Ok(Stored::WideInteger(List::append(&mut self.constants.words, &words)))
            }
            Type::Float(kind) => {
                let bits = self.float(kind)?;
                Ok(self.float_constant(ty, bits))
            }
            _ => Err(self.not_a_constant_of(ty)),
        }
    }

    fn float_constant(&mut self, ty: TypeId, bits: u128) -> Stored {
        match ty {
            TypeId::FP128 => {
                Stored::WideFloat(List::append(&mut self.constants.words, &[bits as u64, (bits >> 64) as u64]))
            }
            _ => Stored::Float(bits as u64),
        }
    }

    fn zero(&mut self, ty: TypeId) -> Stored {
        match self.types.get(ty) {
            Type::Integer(..=64) => Stored::Integer(0),
            Type::Integer(bits) => {
                Stored::WideInteger(List::append(&mut self.constants.words, &vec![0; bits.div_ceil(64) as usize]))
            }
            Type::Float(_) => self.float_constant(ty, 0),
            _ => Stored::Zero,
        }
    }

    fn global_constant(&mut self, ty: TypeId) -> Result<ConstantId> {
        if !matches!(self.types.get(ty), Type::Pointer(_)) {
            return Err(self.not_a_constant_of(ty));
        }
        if self.module.is_some() {
            let global = self.known_global()?;
            return Ok(self.constants.push(ty, Stored::Global(global)));
        }
        let (offset, name) = (self.offset(), self.name(b'@')?);
        let placeholder = self.constants.push(ty, Stored::Poison);
        self.forward.globals.push((placeholder, name, offset));
        Ok(placeholder)
    }

    /// The name of a global, once the module is indexed.
    pub(super) fn known_global(&mut self) -> Result<GlobalId> {
        let (offset, name) = (self.offset(), self.name(b'@')?);
        let global = self.module.and_then(|module| module.index.globals.get(&name));
        global.copied().ok_or_else(|| undefined_global(&name, offset))
    }

    fn other_constant(&mut self, ty: TypeId) -> Result<ConstantId> {
        let word = self.peek_word();
        let stored = match word {
            b"true" | b"false" if ty == TypeId::I1 => Stored::Integer((word == b"true").into()),
            b"null" if matches!(self.types.get(ty), Type::Pointer(_)) => Stored::Zero,
            b"zeroinitializer" => self.zero(ty),
            b"undef" => Stored::Undef,
            b"poison" => Stored::Poison,
            _ => return self.nested(|parser| parser.compound_constant(ty, word)),
        };
        self.advance(word.len());
        Ok(self.constants.push(ty, stored))
    }

    fn compound_constant(&mut self, ty: TypeId, word: &[u8]) -> Result<ConstantId> {
        let stored = match (word, self.types.get(ty)) {
            (b"", _) => self.aggregate(ty)?,
            ([b'u', b'0', b'x', ..], _) => self.number_constant(ty)?,
            (b"c", Type::Array { element: TypeId::I8, length }) => self.byte_string(length)?,
            (b"splat", Type::Vector { element, .. }) => {
                self.advance(word.len());
                self.expect(b'(')?;
                let lane = self.member(element)?;
                self.expect(b')')?;
                Stored::Splat(lane)
            }
            (b"blockaddress", Type::Pointer(_)) => Stored::BlockAddress(self.block_address()?),
            (b"dso_local_equivalent" | b"no_cfi", _) => {
                self.advance(word.len());
                return self.global_constant(ty);
            }
            _ => return self.expression(ty, word),
        };
        Ok(self.constants.push(ty, stored))
    }

    fn byte_string(&mut self, length: u64) -> Result<Stored> {
        let offset = self.offset();
        self.advance(1);
        let bytes = self.string()?;
        if bytes.len() as u64 != length {
            return Err(Error::new(
                offset,
                format!("this string has {} bytes, but its type has {length}", bytes.len()),
            ));
        }
        Ok(Stored::Packed(List::append(&mut self.constants.bytes, &bytes), 1))
    }

    /// `blockaddress(@function, %label)`. Those in bodies are registered while indexing too.
    pub(super) fn block_address(&mut self) -> Result<BlockAddressId> {
        let offset = self.offset();
        self.expect_word("blockaddress")?;
        self.expect(b'(')?;
        let function = self.name(b'@')?;
        self.expect(b',')?;
        let key = (function, self.name(b'%')?);
        self.expect(b')')?;
        if let Some(module) = self.module {
            let known = module.index.block_addresses.get(&key).copied();
            return known.ok_or_else(|| Error::new(offset, "this `blockaddress` is malformed"));
        }
        let next = BlockAddressId(self.forward.block_addresses.len() as u32);
        Ok(self.forward.block_addresses.entry(key).or_insert((next, offset)).0)
    }

    /// A type that the context fixes.
    #[inline]
    pub(super) fn expect_type(&mut self, expected: TypeId) -> Result<()> {
        let offset = self.offset();
        let found = self.ty()?;
        if found == expected { Ok(()) } else { Err(Error::new(offset, self.types.mismatch(expected, found))) }
    }

    fn member(&mut self, ty: TypeId) -> Result<ConstantId> {
        self.expect_type(ty)?;
        self.constant(ty)
    }

    fn aggregate(&mut self, ty: TypeId) -> Result<Stored> {
        let offset = self.offset();
        let (open, close): (&[u8], &[u8]) = match self.types.get(ty) {
            Type::Array { .. } => (b"[", b"]"),
            Type::Vector { .. } => (b"<", b">"),
            Type::Struct { packed: false, .. } => (b"{", b"}"),
            Type::Struct { packed: true, .. } => (b"<{", b"}>"),
            _ => return Err(self.not_a_constant_of(ty)),
        };
        open.iter().try_for_each(|&byte| self.expect(byte))?;
        let count = self.types.member_count(ty);
        if let Some(packed) = self.packed_array(ty, count)? {
            return Ok(packed);
        }
        let wrong_count = || Error::new(offset, format!("this constant must have {count} members, as its type does"));
        let mut members = Members::new();
        while self.next_item(members.is_empty(), close[0])? {
            if members.len() as u64 == count {
                return Err(wrong_count());
            }
            members.push(self.member(self.types.member(ty, members.len() as u64).0)?);
        }
        if members.len() as u64 != count {
            return Err(wrong_count());
        }
        close[1..].iter().try_for_each(|&byte| self.expect(byte))?;
        Ok(Stored::Aggregate(List::append(&mut self.constants.members, &members)))
    }

    /// The rest of an array of plain numbers. If it is anything else, this reads nothing.
    fn packed_array(&mut self, ty: TypeId, count: u64) -> Result<Option<Stored>> {
        let Type::Array { element, length: 1.. } = self.types.get(ty) else { return Ok(None) };
        let bits = self.types.bits(element);
        let float = match (self.types.get(element), bits) {
            (Type::Integer(_), 8 | 16 | 32 | 64) => None,
            (Type::Float(kind), ..=64) => Some(kind),
            _ => return Ok(None),
        };
        let (position, start, size) = (self.position, self.constants.bytes.len(), bits as usize / 8);
        for index in 1..=count {
            if self.expect_type(element).is_err() || !matches!(self.peek(), b'0'..=b'9' | b'-') {
                break;
            }
            let value = match float {
                Some(kind) => self.float(kind)? as u64,
                None => self.integer(bits)?,
            };
            // Copying a whole word and dropping the excess avoids a call of `memcpy`.
            let bytes = &mut self.constants.bytes;
            bytes.extend_from_slice(&value.to_le_bytes());
            bytes.truncate(bytes.len() - 8 + size);
            if index == count && self.eat(b']') {
                return Ok(Some(Stored::Packed(List::since(start, &self.constants.bytes), size as u8)));
            }
            if !self.eat(b',') {
                break;
            }
        }
        self.position = position;
        self.constants.bytes.truncate(start);
        Ok(None)
    }

    fn expression(&mut self, ty: TypeId, word: &[u8]) -> Result<ConstantId> {
        let offset = self.offset();
        let mut operands = Members::new();
        let (operation, result) = if let Some(op) = self.eat_keyword(cast_keyword) {
            self.flags(Flags::NUW | Flags::NSW | Flags::NNEG)?;
            self.expect(b'(')?;
            operands.push(self.typed_constant()?);
            self.expect_word("to")?;
            let (from, to) = (self.constants.ty(operands[0]), self.value_type()?);
            self.expect(b')')?;
            if op == CastOp::Bitcast && from == ty && to == ty {
                return Ok(operands[0]);
            }
            (Expression::Cast(op), operations::cast(&self.types, op, from, to))
        } else if self.eat_word("getelementptr") {
            let (source, result) = self.address_expression(&mut operands)?;
            (Expression::GetElementPtr { source }, Ok(result))
        } else if let Some(op) = self.eat_keyword(BinaryOp::from_keyword) {
            self.flags(Flags::NUW | Flags::NSW | Flags::EXACT)?;
            let operand_type = self.operand_pair(&mut operands, b'(')?;
            (Expression::Binary(op), operations::binary(&self.types, op, operand_type))
        } else if self.eat_word("icmp") {
            let predicate = self.keyword(IntPredicate::from_keyword, "a predicate")?;
            let operand_type = self.operand_pair(&mut operands, b'(')?;
            (Expression::ICmp(predicate), operations::compare(&mut self.types, false, operand_type))
        } else if self.eat_word("fcmp") {
            let predicate = self.keyword(FloatPredicate::from_keyword, "a predicate")?;
            let operand_type = self.operand_pair(&mut operands, b'(')?;
            (Expression::FCmp(predicate), operations::compare(&mut self.types, true, operand_type))
        } else if self.eat_word("select") {
            self.expect(b'(')?;
            operands.push(self.typed_constant()?);
            let operand_type = self.operand_pair(&mut operands, b',')?;
            (Expression::Select, operations::select(&self.types, self.constants.ty(operands[0]), operand_type))
        } else if matches!(word, b"ptrauth" | b"extractelement" | b"insertelement" | b"shufflevector") {
            return Err(unsupported(offset, &format!("`{}` in a constant", word.escape_ascii())));
        } else {
            return Err(self.not_a_constant_of(ty));
        };
        let result = result.map_err(at(offset))?;
        if result != ty {
            return Err(Error::new(offset, self.types.mismatch(ty, result)));
        }
        let operands = List::append(&mut self.constants.members, &operands);
        Ok(self.constants.push(ty, Stored::Expression(operation, operands)))
    }

    /// The last two operands of an expression, which have one type.
    fn operand_pair(&mut self, operands: &mut Members, before: u8) -> Result<TypeId> {
        self.expect(before)?;
        let first = self.typed_constant()?;
        let ty = self.constants.ty(first);
        self.expect(b',')?;
        operands.extend([first, self.member(ty)?]);
        self.expect(b')')?;
        Ok(ty)
    }

    /// Gives the source type and the result type.
    fn address_expression(&mut self, operands: &mut Members) -> Result<(TypeId, TypeId)> {
        self.flags(Flags::INBOUNDS | Flags::NUSW | Flags::NUW)?;
        if self.eat_word("inrange") {
            self.skip_arguments()?;
        }
        self.expect(b'(')?;
        let offset = self.offset();
        let source = self.ty()?;
        self.expect(b',')?;
        operands.push(self.typed_constant()?);
        let mut walk = AddressWalk::new(&self.types, source, self.constants.ty(operands[0])).map_err(at(offset))?;
        while self.next_item(false, b')')? {
            self.eat_word("inrange");
            let (offset, index) = (self.offset(), self.typed_constant()?);
            let known = || self.constants.uniform_integer(index);
            walk.step(&self.types, self.constants.ty(index), known).map_err(at(offset))?;
            operands.push(index);
        }
        Ok((source, walk.result(&mut self.types).map_err(at(offset))?))
    }
}

#[cold]
pub(super) fn undefined_global(name: &Name, offset: u32) -> Error {
    Error::new(offset, format!("`@{name}` is not defined or declared"))
}
