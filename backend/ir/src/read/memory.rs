//! Instructions that allocate, address or access memory.

use super::body::BodyReader;
use super::instructions::Operation;
use super::parser::{at, unsupported};
use crate::constants::Stored;
use crate::error::Result;
use crate::verify::operations::{self, AddressWalk};
use crate::{Access, AtomicOp, Error, Flags, Opcode, Ordering, Type, TypeId, Value};

impl BodyReader<'_, '_> {
    pub(super) fn alloca(&mut self, offset: u32) -> Operation {
        if let word @ (b"inalloca" | b"swifterror") = self.peek_word() {
            return Err(unsupported(offset, &format!("`alloca {}`", word.escape_ascii())));
        }
        let allocated = self.object_type()?;
        let (mut align, mut counted) = (self.types.preferred_align(allocated), false);
        while self.eat_operand_comma() {
            if self.eat_word("align") {
                align = self.alignment()?;
            } else if counted || self.peek_word() == b"addrspace" {
                if self.address_space()? != 0 {
                    return Err(unsupported(offset, "an `alloca` in an `addrspace` other than 0"));
                }
            } else {
                self.integer_operand()?;
                counted = true;
            }
        }
        if !counted {
            let one = self.constants.push(TypeId::I32, Stored::Integer(1));
            self.body.operands.push(Value::Constant(one));
        }
        Ok((Opcode::Alloca { allocated, align }, TypeId::POINTER))
    }

    pub(super) fn get_element_pointer(&mut self, flags: &mut Flags, offset: u32) -> Operation {
        *flags = self.flags(Flags::INBOUNDS | Flags::NUSW | Flags::NUW)?;
        let source = self.ty()?;
        self.expect(b',')?;
        let base = self.typed_operand()?;
        let mut walk = AddressWalk::new(&self.types, source, base).map_err(at(offset))?;
        while self.eat_operand_comma() {
            let (offset, ty) = (self.offset(), self.value_type()?);
            let index = self.operand(ty)?;
            let known = || if let Value::Constant(id) = index { self.constants.uniform_integer(id) } else { None };
            walk.step(&self.types, ty, known).map_err(at(offset))?;
        }
        Ok((Opcode::GetElementPtr { source }, walk.result(&mut self.types).map_err(at(offset))?))
    }

    fn address(&mut self, is_atomic: bool) -> Result<()> {
        if is_atomic {
            return self.operand_of(TypeId::POINTER).map(drop);
        }
        self.operand_that_is("type `ptr`", |ty| matches!(ty, Type::Pointer(_))).map(drop)
    }

    pub(super) fn load(&mut self, flags: &mut Flags, offset: u32) -> Operation {
        let atomic = self.eat_word("atomic");
        *flags = self.flags(Flags::VOLATILE)?;
        let ty = self.value_type()?;
        self.expect(b',')?;
        self.address(atomic)?;
        let ordering = if atomic { Some(self.ordering(flags, &[Ordering::Release, Ordering::AcqRel])?) } else { None };
        Ok((Opcode::Load(self.access(ty, ordering, offset)?), ty))
    }

    pub(super) fn store(&mut self, flags: &mut Flags, offset: u32) -> Operation {
        let atomic = self.eat_word("atomic");
        *flags = self.flags(Flags::VOLATILE)?;
        let ty = self.typed_operand()?;
        self.expect(b',')?;
        self.address(atomic)?;
        let ordering = if atomic { Some(self.ordering(flags, &[Ordering::Acquire, Ordering::AcqRel])?) } else { None };
        Ok((Opcode::Store(self.access(ty, ordering, offset)?), TypeId::VOID))
    }

    pub(super) fn atomic_update(&mut self, flags: &mut Flags, offset: u32) -> Operation {
        *flags = self.flags(Flags::VOLATILE)?;
        let op = self.keyword(AtomicOp::from_keyword, "an atomic operation, such as `add`")?;
        self.operand_of(TypeId::POINTER)?;
        self.expect(b',')?;
        let ty = self.typed_operand()?;
        operations::atomic_update(&self.types, op, ty).map_err(at(offset))?;
        let ordering = self.ordering(flags, &[Ordering::Unordered])?;
        Ok((Opcode::AtomicRmw(op, self.access(ty, Some(ordering), offset)?), ty))
    }

    pub(super) fn compare_exchange(&mut self, flags: &mut Flags, offset: u32) -> Operation {
        *flags = self.flags(Flags::WEAK | Flags::VOLATILE)?;
        self.operand_of(TypeId::POINTER)?;
        self.expect(b',')?;
        let ty =
            self.operand_that_is("an integer or a pointer", |ty| matches!(ty, Type::Integer(_) | Type::Pointer(_)))?;
        self.expect(b',')?;
        self.operand_of(ty)?;
        let success = self.ordering(flags, &[Ordering::Unordered])?;
        let failure = self.ordering(flags, &[Ordering::Unordered, Ordering::Release, Ordering::AcqRel])?;
        let access = self.access(ty, Some(success), offset)?;
        let result = self.types.intern(Type::Struct { fields: &[ty, TypeId::I1], packed: false });
        Ok((Opcode::CmpXchg { access, failure }, result))
    }

    pub(super) fn fence(&mut self, flags: &mut Flags) -> Operation {
        Ok((Opcode::Fence(self.ordering(flags, &[Ordering::Unordered, Ordering::Monotonic])?), TypeId::VOID))
    }

    /// An ordering with its scope. An unknown scope counts as the whole system, which is always safe.
    fn ordering(&mut self, flags: &mut Flags, forbidden: &[Ordering]) -> Result<Ordering> {
        if self.eat_word("syncscope") {
            self.expect(b'(')?;
            flags.set(Flags::SINGLETHREAD, *self.string()? == *b"singlethread");
            self.expect(b')')?;
        }
        let (offset, ordering) = (self.offset(), self.keyword(Ordering::from_keyword, "an atomic ordering")?);
        if forbidden.contains(&ordering) {
            return Err(Error::new(offset, format!("the ordering `{}` is not allowed here", ordering.keyword())));
        }
        Ok(ordering)
    }

    /// Reads any alignment.
    #[inline]
    fn access(&mut self, ty: TypeId, ordering: Option<Ordering>, offset: u32) -> Result<Access> {
        if ordering.is_some() && !(self.types.bits(ty) >= 8 && self.types.bits(ty).is_power_of_two()) {
            return Err(Error::new(offset, format!("a `{}` cannot be accessed atomically", self.types.brief(ty))));
        }
        let align = if self.eat_operand_comma() {
            self.expect_word("align")?;
            self.alignment()?
        } else if ordering.is_some() {
            self.types.bits(ty) / 8
        } else {
            self.types.align(ty)
        };
        Ok(Access { align, ordering })
    }
}
