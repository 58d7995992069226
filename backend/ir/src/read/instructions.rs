//! Instructions that compute values or end blocks.

use super::body::{BodyReader, no_exceptions};
use super::constants::cast_keyword;
use super::parser::at;
use crate::error::Result;
use crate::verify::operations;
use crate::{
    BinaryOp, Callee, CastOp, Constant, Error, Flags, FloatPredicate, Instruction, IntPredicate, List, Opcode, Type,
    TypeId, Value,
};

/// An opcode and its result type.
pub(super) type Operation = Result<(Opcode, TypeId)>;

/// Whether a word can start an instruction that has no name.
pub(super) fn is_opcode(word: &[u8]) -> bool {
    matches!(word, b"ret" | b"br" | b"switch" | b"indirectbr" | b"unreachable" | b"call" | b"tail" | b"musttail")
        || matches!(word, b"notail" | b"load" | b"store" | b"alloca" | b"getelementptr" | b"fence" | b"atomicrmw")
        || matches!(word, b"cmpxchg" | b"icmp" | b"fcmp" | b"select" | b"phi" | b"freeze" | b"fneg" | b"va_arg")
        || matches!(word, b"extractvalue" | b"insertvalue" | b"extractelement" | b"insertelement" | b"shufflevector")
        || BinaryOp::from_keyword(word).is_some()
        || cast_keyword(word).is_some()
        || is_exception_handling(word)
}

fn is_exception_handling(word: &[u8]) -> bool {
    matches!(word, b"invoke" | b"landingpad" | b"resume" | b"catchswitch" | b"catchpad" | b"catchret")
        || matches!(word, b"cleanuppad" | b"cleanupret")
}

impl BodyReader<'_, '_> {
    /// Fills in the opcode, flags and type, and pushes the operands. False for what is only debug information.
    #[inline]
    pub(super) fn operation(&mut self, instruction: &mut Instruction) -> Result<bool> {
        let (start, word) = (self.position, self.peek_word());
        self.advance(word.len());
        let (flags, offset) = (&mut instruction.flags, instruction.offset);
        (instruction.opcode, instruction.ty) = match word {
            _ if self.peek() == b':' => return Err(self.unknown_operation(start)),
            b"load" => self.load(flags, offset)?,
            b"store" => self.store(flags, offset)?,
            b"getelementptr" => self.get_element_pointer(flags, offset)?,
            b"alloca" => self.alloca(offset)?,
            b"atomicrmw" => self.atomic_update(flags, offset)?,
            b"cmpxchg" => self.compare_exchange(flags, offset)?,
            b"fence" => self.fence(flags)?,
            b"call" | b"tail" | b"musttail" | b"notail" => match self.call(word, flags, offset)? {
                Some(call) => call,
                None => return Ok(false),
            },
            b"br" => self.branch()?,
            b"ret" => self.ret()?,
            b"switch" => self.switch(offset)?,
            b"indirectbr" => self.indirect_branch()?,
            b"callbr" | b"invoke" => self.call(word, flags, offset)?.ok_or_else(|| self.expected("inline assembly"))?,
            b"to" => self.call_targets(offset)?,
            b"unreachable" => (Opcode::Unreachable, TypeId::VOID),
            b"resume" => (Opcode::Resume, self.typed_operand().map(|_| TypeId::VOID)?),
            b"landingpad" => self.landing_pad()?,
            b"icmp" | b"fcmp" => self.compare(word == b"fcmp", flags, offset)?,
            b"phi" => self.phi(flags)?,
            b"select" => self.select(flags, offset)?,
            b"freeze" => (Opcode::Freeze, self.typed_operand()?),
            b"fneg" => {
                *flags = self.flags(Flags::FAST)?;
                let ty = self.typed_operand()?;
                (Opcode::FNeg, operations::binary(&self.types, BinaryOp::FSub, ty).map_err(at(offset))?)
            }
            b"va_arg" => {
                self.operand_of(TypeId::POINTER)?;
                self.expect(b',')?;
                (Opcode::VaArg, self.value_type()?)
            }
            b"extractvalue" | b"insertvalue" => self.member_access(word == b"insertvalue", offset)?,
            b"extractelement" | b"insertelement" => self.lane_access(word == b"insertelement")?,
            b"shufflevector" => self.shuffle()?,
            _ => match (BinaryOp::from_keyword(word), cast_keyword(word)) {
                (Some(op), _) => self.binary(op, flags, offset)?,
                (_, Some(op)) => self.cast(op, flags, offset)?,
                _ => return Err(self.unknown_operation(start)),
            },
        };
        Ok(true)
    }

    #[cold]
    fn unknown_operation(&mut self, start: usize) -> Error {
        let is_label = self.peek() == b':';
        self.position = start;
        match self.peek_word() {
            _ if is_label => self.not_an_instruction(),

            word if is_exception_handling(word) => no_exceptions(word, self.offset()),
            _ => self.not_an_instruction(),
        }
    }

    /// `type left, right`.
    fn two_operands(&mut self) -> Result<TypeId> {
        let ty = self.typed_operand()?;
        self.expect(b',')?;
        self.operand(ty)?;
        Ok(ty)
    }

    fn binary(&mut self, op: BinaryOp, flags: &mut Flags, offset: u32) -> Operation {
        use BinaryOp::*;
        *flags = self.flags(match op {
            Add | Sub | Mul | Shl => Flags::NUW | Flags::NSW,
            UDiv | SDiv | LShr | AShr => Flags::EXACT,
            Or => Flags::DISJOINT,
            URem | SRem | And | Xor => Flags::empty(),
            FAdd | FSub | FMul | FDiv | FRem => Flags::FAST,
        })?;
        let ty = self.two_operands()?;
        Ok((Opcode::Binary(op), operations::binary(&self.types, op, ty).map_err(at(offset))?))
    }

    fn cast(&mut self, op: CastOp, flags: &mut Flags, offset: u32) -> Operation {
        *flags = self.flags(match op {
            CastOp::Trunc => Flags::NUW | Flags::NSW,
            CastOp::ZExt => Flags::NNEG,
            CastOp::UiToFp => Flags::NNEG | Flags::FAST,
            CastOp::SiToFp | CastOp::FpTrunc | CastOp::FpExt => Flags::FAST,
            _ => Flags::empty(),
        })?;
        let from = self.typed_operand()?;
        self.expect_word("to")?;
        let to = self.value_type()?;
        Ok((Opcode::Cast(op), operations::cast(&self.types, op, from, to).map_err(at(offset))?))
    }

    fn compare(&mut self, float: bool, flags: &mut Flags, offset: u32) -> Operation {
        let opcode = if float {
            *flags = self.flags(Flags::FAST)?;
            Opcode::FCmp(self.keyword(FloatPredicate::from_keyword, "a predicate, such as `oeq`")?)
        } else {
            flags.set(Flags::SAMESIGN, self.eat_word("samesign"));
            Opcode::ICmp(self.keyword(IntPredicate::from_keyword, "a predicate, such as `eq`")?)
        };
        let ty = self.two_operands()?;
        Ok((opcode, operations::compare(&mut self.types, float, ty).map_err(at(offset))?))
    }

    fn select(&mut self, flags: &mut Flags, offset: u32) -> Operation {
        *flags = self.flags(Flags::FAST)?;
        let condition = self.typed_operand()?;
        self.expect(b',')?;
        let ty = self.typed_operand()?;
        self.expect(b',')?;
        self.operand_of(ty)?;
        Ok((Opcode::Select, operations::select(&self.types, condition, ty).map_err(at(offset))?))
    }

    fn phi(&mut self, flags: &mut Flags) -> Operation {
        *flags = self.flags(Flags::FAST)?;
        let ty = self.value_type()?;
        let first = self.target_count();
        let mut more = self.peek() == b'[';
        while more {
            self.expect(b'[')?;
            self.operand(ty)?;
            self.expect(b',')?;
            self.target()?;
            self.expect(b']')?;
            more = self.eat_operand_comma();
        }
        Ok((Opcode::Phi(self.targets_since(first)), ty))
    }

    fn member_access(&mut self, insert: bool, offset: u32) -> Operation {
        let aggregate = self.typed_operand()?;
        let mut inserted = None;
        if insert {
            self.expect(b',')?;
            inserted = Some(self.typed_operand()?);
        }
        self.expect(b',')?;
        let (first, mut member) = (self.body.numbers.len(), aggregate);
        loop {
            let (offset, index) = (self.offset(), self.number::<u32>()?);
            if !self.types.is_aggregate(member) || u64::from(index) >= self.types.member_count(member) {
                return Err(Error::new(offset, format!("`{}` has no member {index}", self.types.brief(member))));
            }
            member = self.types.member(member, index.into()).0;
            self.body.numbers.push(index);
            if !self.eat_operand_comma() {
                break;
            }
        }
        let path = List::since(first, &self.body.numbers);
        match inserted {
            None => Ok((Opcode::ExtractValue(path), member)),
            Some(ty) if ty == member => Ok((Opcode::InsertValue(path), aggregate)),
            Some(ty) => Err(Error::new(offset, self.types.mismatch(member, ty))),
        }
    }

    /// An operand whose type must pass a test.
    pub(super) fn operand_that_is(&mut self, what: &str, test: fn(Type) -> bool) -> Result<TypeId> {
        let (offset, ty) = (self.offset(), self.typed_operand()?);
        if !test(self.types.get(ty)) {
            return Err(Error::new(offset, format!("expected {what}, found type `{}`", self.types.brief(ty))));
        }
        Ok(ty)
    }

    pub(super) fn integer_operand(&mut self) -> Result<TypeId> {
        self.operand_that_is("an integer", |ty| matches!(ty, Type::Integer(_)))
    }

    fn vector_operand(&mut self) -> Result<TypeId> {
        self.operand_that_is("a vector", |ty| matches!(ty, Type::Vector { .. }))
    }

    fn lane_access(&mut self, insert: bool) -> Operation {
        let vector = self.vector_operand()?;
        let lane = self.types.scalar(vector);
        self.expect(b',')?;
        if insert {
            self.operand_of(lane)?;
            self.expect(b',')?;
        }
        self.integer_operand()?;
        Ok(if insert { (Opcode::InsertElement, vector) } else { (Opcode::ExtractElement, lane) })
    }

    fn shuffle(&mut self) -> Operation {
        let vector = self.vector_operand()?;
        self.expect(b',')?;
        self.operand_of(vector)?;
        self.expect(b',')?;
        let (offset, mask) = (self.offset(), self.typed_constant()?);
        let invalid = || Error::new(offset, "a shuffle's mask must be a vector of `i32` constants that name lanes");
        let (constants, types) = (&self.parser.constants, &mut self.parser.types);
        let Type::Vector { element: TypeId::I32, lanes } = types.get(constants.ty(mask)) else { return Err(invalid()) };
        let first = self.body.numbers.len();
        for lane in 0..lanes as usize {
            let selector = match constants.get(mask) {
                Constant::Aggregate(members) => members[lane],
                Constant::Splat(member) => member,
                _ => mask,
            };
            self.body.numbers.push(match constants.get(selector) {
                Constant::Integer(index) if index < 2 * types.member_count(vector) => index as u32,
                Constant::Zero => 0,
                Constant::Undef | Constant::Poison => u32::MAX,
                _ => return Err(invalid()),
            });
        }
        let result = types.checked_vector(types.scalar(vector), lanes.into()).map_err(at(offset))?;
        Ok((Opcode::ShuffleVector(List::since(first, &self.body.numbers)), result))
    }

    fn label(&mut self) -> Result<()> {
        self.expect_word("label")?;
        self.target()
    }

    fn branch(&mut self) -> Operation {
        if self.peek() == b'l' {
            self.label()?;
            return Ok((Opcode::Jump, TypeId::VOID));
        }
        self.operand_of(TypeId::I1)?;
        for _ in 0..2 {
            self.expect(b',')?;
            self.label()?;
        }
        Ok((Opcode::Branch, TypeId::VOID))
    }

    fn ret(&mut self) -> Operation {
        let ty = self.function.result_type;
        self.expect_type(ty)?;
        if ty != TypeId::VOID {
            self.operand(ty)?;
        }
        Ok((Opcode::Return, TypeId::VOID))
    }

    fn switch(&mut self, offset: u32) -> Operation {
        let ty = self.integer_operand()?;
        self.expect(b',')?;
        self.label()?;
        self.expect(b'[')?;
        let first = self.body.operands.len();
        while !self.eat(b']') {
            self.operand_of(ty)?;
            self.expect(b',')?;
            self.label()?;
        }
        let key = |case: &Value| match *case {
            Value::Constant(id) => match self.constants.get(id) {
                Constant::Integer(value) => Some((value, &[][..])),
                Constant::WideInteger(words) => Some((0, words)),
                _ => None,
            },
            _ => None,
        };
        let cases: Option<Vec<_>> = self.body.operands[first..].iter().map(key).collect();
        let mut cases =
            cases.ok_or_else(|| Error::new(offset, "each case of a `switch` must be an integer constant"))?;
        cases.sort_unstable();
        if cases.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::new(offset, "this `switch` has the same case twice"));
        }
        Ok((Opcode::Switch, TypeId::VOID))
    }

    fn indirect_branch(&mut self) -> Operation {
        self.operand_that_is("type `ptr`", |ty| matches!(ty, Type::Pointer(_)))?;
        self.expect(b',')?;
        self.labels_in_brackets().map(|_| (Opcode::IndirectBranch, TypeId::VOID))
    }

    fn landing_pad(&mut self) -> Operation {
        let (ty, cleanup) = (self.value_type()?, self.eat_word("cleanup"));
        while self.eat_word("catch") || self.eat_word("filter") {
            let clause = self.typed_constant()?;
            self.body.operands.push(crate::Value::Constant(clause));
        }
        Ok((Opcode::LandingPad { cleanup }, ty))
    }

    /// The `to label ... [...]` of a `callbr`, or the `to label ... unwind label ...` of an `invoke`.
    fn call_targets(&mut self, offset: u32) -> Operation {
        let Some(Opcode::Call(call)) = self.body.instructions.last().map(|last| last.opcode) else {
            return Err(Error::new(offset, "expected an instruction"));
        };
        let callee = &self.body.call(call).callee;
        let wanted = if let Callee::InlineAsm(assembly) = callee { assembly.label_count() } else { 0 };
        self.label()?;
        if std::mem::take(&mut self.is_in_invoke) {
            self.expect_word("unwind")?;
            return self.label().map(|()| (Opcode::Unwind, TypeId::VOID));
        }
        if self.labels_in_brackets()? != wanted {
            return Err(Error::new(offset, "a `callbr` needs one label for each constraint `!i`"));
        }
        Ok((Opcode::AssemblyBranch, TypeId::VOID))
    }

    /// Gives their number.
    fn labels_in_brackets(&mut self) -> Result<usize> {
        self.expect(b'[')?;
        let first = self.target_count();
        let mut is_first = true;
        while self.next_item(std::mem::take(&mut is_first), b']')? {
            self.label()?;
        }
        Ok(self.target_count() - first)
    }
}
