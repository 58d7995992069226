//! Types. Every pointer type of older IR, such as `i32*` or `void (i8*)*`, reads as `ptr`.
//!
//! A type is laid out when it is interned, so its members must be known by then. A named type that is used before its
//! definition is therefore looked for further on, and parsed out of turn.

use smallvec::SmallVec;

use super::parser::{Parser, at, too_deep, unsupported};
use crate::error::Result;
use crate::names::Name;
use crate::{Error, FloatKind, Type, TypeId, limits};

impl<'t> Parser<'_, 't> {
    /// Any type.
    #[inline]
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let (ty, length) = match self.rest() {
            [b'p', b't', b'r', b' ' | b',', ..] => (TypeId::POINTER, 3),
            [b'i', b'3', b'2', b' ' | b',', ..] => (TypeId::I32, 3),
            [b'i', b'6', b'4', b' ' | b',', ..] => (TypeId::I64, 3),
            [b'i', b'1', b'6', b' ' | b',', ..] => (TypeId::I16, 3),
            [b'i', b'8', b' ' | b',', ..] => (TypeId::I8, 2),
            [b'i', b'1', b' ' | b',', ..] => (TypeId::I1, 2),
            _ => return self.uncommon_type(),
        };
        self.advance(length);
        if matches!(self.peek(), b'*' | b'(' | b'a') { self.type_suffixes(ty) } else { Ok(ty) }
    }

    /// The type of a value in a function.
    #[inline]
    pub(super) fn value_type(&mut self) -> Result<TypeId> {
        let offset = self.offset();
        let ty = self.ty()?;
        self.check_value_type(ty, offset)
    }

    #[inline]
    pub(super) fn check_value_type(&self, ty: TypeId, offset: u32) -> Result<TypeId> {
        if (TypeId::I1..=TypeId::FP128).contains(&ty) { Ok(ty) } else { self.check_uncommon_value_type(ty, offset) }
    }

    fn check_uncommon_value_type(&self, ty: TypeId, offset: u32) -> Result<TypeId> {
        let entry = self.types.entry(ty);
        if !entry.sized {
            Err(Error::new(offset, format!("a value cannot have type `{}`", self.types.brief(ty))))
        } else if entry.scalars > limits::AGGREGATE_SCALARS {
            let limit = limits::AGGREGATE_SCALARS;
            Err(Error::new(offset, format!("an aggregate used as a value may hold at most {limit} scalars")))
        } else {
            Ok(ty)
        }
    }

    /// The type of an object in memory.
    pub(super) fn object_type(&mut self) -> Result<TypeId> {
        let offset = self.offset();
        let ty = self.ty()?;
        self.check_object_type(ty, offset)
    }

    pub(super) fn check_object_type(&self, ty: TypeId, offset: u32) -> Result<TypeId> {
        let problem = if !self.types.entry(ty).sized {
            "has no size"
        } else if self.types.size(ty) >> self.types.layout().pointer_bits.min(63) != 0 {
            "is larger than the address space"
        } else {
            return Ok(ty);
        };
        Err(Error::new(offset, format!("the type `{}` {problem}", self.types.brief(ty))))
    }

    /// Whether a word starts a type.
    pub(super) fn is_type_word(word: &[u8]) -> bool {
        matches!(word, [b'i', b'0'..=b'9', ..]) || simple_type(word).is_some() || is_foreign_type(word)
    }

    fn uncommon_type(&mut self) -> Result<TypeId> {
        if (self.forward.types.in_definition || self.peek() == b'%') && self.skip_typed_pointer()? {
            return self.type_suffixes(TypeId::POINTER);
        }
        let offset = self.offset();
        let ty = match self.peek() {
            b'%' => self.named_type()?,
            b'[' | b'{' | b'<' => self.nested(Self::composite_type)?,
            _ => self.word_type()?,
        };
        if self.types.entry(ty).depth > limits::NESTING {
            return Err(too_deep(offset));
        }
        self.type_suffixes(ty)
    }

    /// Passes a typed pointer without resolving what it points to, which may be the type being defined.
    fn skip_typed_pointer(&mut self) -> Result<bool> {
        let mut ahead = self.cursor;
        if ahead.skip_item().and_then(|()| ahead.skip_arguments()).is_err() || !ahead.eat(b'*') {
            return Ok(false);
        }
        self.cursor = ahead;
        Ok(true)
    }

    fn type_suffixes(&mut self, mut ty: TypeId) -> Result<TypeId> {
        loop {
            let space = self.address_space()?;
            if self.eat(b'*') || space != 0 {
                ty = if space == 0 { TypeId::POINTER } else { self.types.intern(Type::Pointer(space)) };
            } else if self.peek() != b'(' {
                return Ok(ty);
            } else if self.forward.types.in_definition {
                self.skip_item()?;
                ty = TypeId::OPAQUE;
            } else {
                ty = self.nested(|parser| parser.function_type(ty))?;
            }
        }
    }

    #[inline]
    pub(super) fn address_space(&mut self) -> Result<u32> {
        if !self.eat_word("addrspace") {
            return Ok(0);
        }
        self.expect(b'(')?;
        let (offset, digits) = (self.offset(), self.peek_word());
        let space = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        self.advance(digits.len());
        self.expect(b')').and(space.ok_or_else(|| Error::new(offset, "expected the number of an address space")))
    }

    fn word_type(&mut self) -> Result<TypeId> {
        let word = self.peek_word();
        let ty = if let (b'i', Some((bits, _))) = (self.peek(), self.digits_at(self.position + 1)) {
            if !(1..=limits::INTEGER_BITS.into()).contains(&bits) {
                return Err(self.error(format!("an integer type must have 1 to {} bits", limits::INTEGER_BITS)));
            }
            self.types.intern(Type::Integer(bits as u32))
        } else if is_foreign_type(word) {
            return Err(unsupported(self.offset(), &format!("the type `{}`", word.escape_ascii())));
        } else {
            simple_type(word).ok_or_else(|| self.expected("a type"))?
        };
        self.advance(word.len());
        Ok(ty)
    }

    fn composite_type(&mut self) -> Result<TypeId> {
        let offset = self.offset();
        if self.eat(b'[') {
            let length = self.number()?;
            self.expect_word("x")?;
            let element = self.member_type()?;
            self.expect(b']')?;
            return Ok(self.types.intern(Type::Array { element, length }));
        }
        let angled = self.eat(b'<');
        let ty = if self.eat(b'{') {
            let mut fields = SmallVec::<[TypeId; 16]>::new();
            while self.next_item(fields.is_empty(), b'}')? {
                fields.push(self.member_type()?);
            }
            self.types.intern(Type::Struct { fields: &fields, packed: angled })
        } else {
            self.vector_type(offset)?
        };
        if angled {
            self.expect(b'>')?;
        }
        Ok(ty)
    }

    fn member_type(&mut self) -> Result<TypeId> {
        let offset = self.offset();
        let ty = self.ty()?;
        if matches!(self.types.get(ty), Type::Void | Type::Metadata | Type::Function { .. }) {
            return Err(Error::new(offset, format!("an aggregate cannot hold `{}`", self.types.brief(ty))));
        }
        Ok(ty)
    }

    fn vector_type(&mut self, offset: u32) -> Result<TypeId> {
        if self.eat_word("vscale") {
            return Err(unsupported(offset, "a scalable vector"));
        }
        let lanes = self.number()?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.types.checked_vector(element, lanes).map_err(at(offset))
    }

    fn function_type(&mut self, result: TypeId) -> Result<TypeId> {
        let offset = self.offset();
        self.expect(b'(')?;
        let mut parameters = SmallVec::<[TypeId; 16]>::new();
        let mut variadic = false;
        while !variadic && self.next_item(parameters.is_empty(), b')')? {
            variadic = self.eat_word("...");
            if variadic {
                self.expect(b')')?;
            } else {
                parameters.push(self.ty()?);
            }
        }
        if parameters.iter().chain([&result]).any(|&ty| matches!(self.types.get(ty), Type::Function { .. })) {
            return Err(Error::new(offset, "a function cannot take or return a function; use a pointer"));
        }
        Ok(self.types.intern(Type::Function { result, parameters: &parameters, variadic }))
    }

    fn named_type(&mut self) -> Result<TypeId> {
        let offset = self.offset();
        let name = self.name(b'%')?;
        let undefined = || Error::new(offset, format!("the type `%{name}` is not defined"));
        if let Some(module) = self.module {
            return module.index.named_types.get(&name).copied().ok_or_else(undefined);
        }
        match self.forward.types.parsed.get(&name) {
            Some(Some((ty, _))) => Ok(*ty),
            Some(None) => Err(Error::new(offset, format!("the type `%{name}` contains itself"))),
            None => {
                let start = self.forward.types.find(self.cursor.text, &name)?.ok_or_else(undefined)?;
                let resume = std::mem::replace(&mut self.cursor.position, start);
                // A struct counts its own level; a name for another name must count too.
                let ty = match self.peek() {
                    b'%' => self.nested(|parser| parser.type_body(name))?,
                    _ => self.type_body(name)?,
                };
                self.position = resume;
                Ok(ty)
            }
        }
    }

    /// `%name = type ...`, at the top level.
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let offset = self.offset();
        let name = self.name(b'%')?;
        self.expect(b'=')?;
        self.expect_word("type")?;
        let types = &self.forward.types;
        match types.parsed.get(&name) {
            None => self.type_body(name).map(drop),
            Some(&Some((_, end))) if types.found.get(&name) == Some(&self.position) && end > self.position => {
                self.position = end;
                Ok(())
            }
            Some(_) => Err(Error::new(offset, format!("the type `%{name}` is defined twice"))),
        }
    }

    fn type_body(&mut self, name: Name<'t>) -> Result<TypeId> {
        self.forward.types.parsed.insert(name.clone(), None);
        let outer = std::mem::replace(&mut self.forward.types.in_definition, true);
        let ty = if self.eat_word("opaque") { TypeId::OPAQUE } else { self.member_type()? };
        self.forward.types.in_definition = outer;
        self.forward.types.parsed.insert(name, Some((ty, self.cursor.position)));
        Ok(ty)
    }
}

fn simple_type(word: &[u8]) -> Option<TypeId> {
    Some(match word {
        b"void" => TypeId::VOID,
        b"ptr" => TypeId::POINTER,
        b"metadata" => TypeId::METADATA,
        _ => match FloatKind::from_keyword(word)? {
            FloatKind::Half => TypeId::HALF,
            FloatKind::BFloat => TypeId::BFLOAT,
            FloatKind::Float => TypeId::FLOAT,
            FloatKind::Double => TypeId::DOUBLE,
            FloatKind::Fp128 => TypeId::FP128,
        },
    })
}

/// Types that LLVM has and we do not. Those of single targets are spelled `target_kind`.
fn is_foreign_type(word: &[u8]) -> bool {
    matches!(word, b"token" | b"label" | b"target") || word.ends_with(b"_fp80") || word.ends_with(b"_fp128")
}
