//! Calls, and the debug records that older IR spells as calls.

use super::attributes::{Attribute, undefined_group};
use super::body::BodyReader;
use super::parser::{at, unsupported};
use crate::constants::Stored;
use crate::error::Result;
use crate::verify::{calls, operations};
use crate::{
    Call, CallId, Callee, Constant, DebugDeclare, Error, Flags, Function, FunctionAttributes, FunctionFlags, GlobalId,
    InlineAsm, Intrinsic, List, MetadataId, Opcode, ParameterAttributes, Type, TypeId, Value,
};
use smallvec::SmallVec;

type ArgumentTypes = SmallVec<[TypeId; 16]>;

impl<'m> BodyReader<'m, '_> {
    /// What follows `first_word`, which is `call` or a kind of tail call. `None` for a call of `llvm.dbg.*`.
    pub(super) fn call(
        &mut self,
        first_word: &[u8],
        flags: &mut Flags,
        offset: u32,
    ) -> Result<Option<(Opcode, TypeId)>> {
        self.is_in_invoke = first_word == b"invoke";
        if !first_word.starts_with(b"call") && !self.is_in_invoke {
            self.expect_word("call")?;
        }
        *flags = self.flags(Flags::FAST)?;
        *flags |= match first_word {
            b"tail" => Flags::TAIL,
            b"musttail" => Flags::MUSTTAIL,
            b"notail" => Flags::NOTAIL,
            _ => Flags::empty(),
        };
        let (convention, result) = self.convention_and_result()?;
        let stated_type = self.ty()?;
        if self.rest().starts_with(b"@llvm.dbg.") {
            self.debug_call()?;
            return Ok(None);
        }
        let callee = self.callee()?;
        let (first_operand, first_attribute) = (self.body.operands.len(), self.body.argument_attributes.len());
        let arguments = self.arguments(matches!(callee, Callee::Intrinsic(..)))?;
        let (function_type, result_type, fixed_arguments, variadic) =
            self.call_type(stated_type, &arguments, offset)?;
        let (call_flags, strings) = self.call_attributes(&callee)?;
        let mut call = Call {
            flags: call_flags,
            strings,
            callee,
            function_type,
            fixed_arguments,
            variadic,
            convention,
            result,
            arguments: List::default(),
        };
        let (is_branch, assembly) =
            (first_word == b"callbr", if let Callee::InlineAsm(it) = &call.callee { Some(it) } else { None });
        if (is_branch || self.is_in_invoke) != (self.peek_word() == b"to" && !self.at_label())
            || assembly.map_or(is_branch, |it| it.label_count() > 0 && !is_branch)
        {
            return Err(Error::new(
                offset,
                "labels go with `invoke` and `callbr`, and `callbr` with inline assembly and `to`",
            ));
        }
        match call.callee {
            Callee::Direct(global) => self.inherit(&mut call, global, first_attribute),
            Callee::Intrinsic(intrinsic, global) => {
                self.inherit(&mut call, global, first_attribute);
                let operands = &self.body.operands[first_operand..];
                let is_immediate = |index: usize| match operands[index] {
                    Value::Constant(id) => matches!(self.constants.get(id), Constant::Integer(_)),
                    _ => false,
                };
                let declared = self.module[global].value_type;
                if !calls::intrinsic_fits(&self.types, intrinsic, declared, function_type, &arguments, is_immediate) {
                    let name = self.module[global].name.escape_ascii();
                    return Err(Error::new(offset, format!("this call does not fit the signature of `{name}`")));
                }
            }
            Callee::InlineAsm(ref asm) => {
                calls::constraints(&self.types, &asm.constraints, result_type, &arguments).map_err(at(offset))?;
            }
            Callee::Indirect(_) => {}
        }
        call.arguments = List::since(first_attribute, &self.body.argument_attributes);
        self.body.calls.push(call);
        Ok(Some((Opcode::Call(CallId(self.body.calls.len() as u32 - 1)), result_type)))
    }

    fn callee(&mut self) -> Result<Callee> {
        if self.eat_word("asm") {
            return self.inline_asm();
        }
        let global = if self.peek() == b'@' {
            self.known_global()?
        } else {
            let space = self.types.layout().program_space;
            let ty = self.types.intern(Type::Pointer(space));
            let value = self.value(ty)?;
            let Value::Constant(id) = value else { return Ok(Callee::Indirect(value)) };
            let Constant::Global(global) = self.constants.get(id) else { return Ok(Callee::Indirect(value)) };
            global
        };
        Ok(match self.module[global].function().and_then(|function| function.intrinsic) {
            Some(intrinsic) => Callee::Intrinsic(intrinsic, global),
            None => Callee::Direct(global),
        })
    }

    fn inline_asm(&mut self) -> Result<Callee> {
        let (side_effect, align_stack) = (self.eat_word("sideeffect"), self.eat_word("alignstack"));
        if self.peek_word().ends_with(b"dialect") {
            return Err(unsupported(self.offset(), "a second dialect of inline assembly"));
        }
        self.eat_word("unwind");
        let text = self.string()?.into_owned();
        self.expect(b',')?;
        Ok(Callee::InlineAsm(Box::new(InlineAsm { text, constraints: self.utf8_string()?, side_effect, align_stack })))
    }

    /// Pushes the arguments as operands, and their attributes up to the last that has any.
    fn arguments(&mut self, is_intrinsic: bool) -> Result<ArgumentTypes> {
        let first_attribute = self.body.argument_attributes.len();
        let mut types = ArgumentTypes::new();
        self.expect(b'(')?;
        while self.next_item(types.is_empty(), b')')? {
            let offset = self.offset();
            if self.peek() == b'.' {
                return Err(unsupported(offset, "forwarding variadic arguments with `...`"));
            }
            let ty = self.ty()?;
            if ty == TypeId::METADATA && is_intrinsic {
                self.skip_to_delimiter()?;
                let poison = self.constants.push(ty, Stored::Poison);
                self.body.operands.push(Value::Constant(poison));
            } else {
                self.check_value_type(ty, offset)?;
                let attributes = self.parameter_attributes()?;
                if attributes != ParameterAttributes::default() {
                    operations::parameter(&self.types, ty, &attributes).map_err(at(offset))?;
                    *self.attributes_at(first_attribute + types.len()) = attributes;
                }
                self.operand(ty)?;
            }
            types.push(ty);
        }
        Ok(types)
    }

    fn attributes_at(&mut self, index: usize) -> &mut ParameterAttributes {
        let all = &mut self.body.argument_attributes;
        all.resize(all.len().max(index + 1), ParameterAttributes::default());
        &mut all[index]
    }

    /// The function type, the result type, the number of fixed arguments, and whether more may follow.
    fn call_type(&mut self, stated: TypeId, arguments: &[TypeId], offset: u32) -> Result<(TypeId, TypeId, u32, bool)> {
        let (ty, result, fixed, variadic) = match self.types.get(stated) {
            Type::Function { result, parameters, variadic } => {
                if !arguments.starts_with(parameters) || (!variadic && arguments.len() > parameters.len()) {
                    let stated = self.types.brief(stated);
                    return Err(Error::new(offset, format!("the arguments do not match the type `{stated}`")));
                }
                (stated, result, parameters.len(), variadic)
            }
            _ => {
                let ty = self.types.intern(Type::Function { result: stated, parameters: arguments, variadic: false });
                (ty, stated, arguments.len(), false)
            }
        };
        if result != TypeId::VOID {
            self.check_value_type(result, offset)?;
        }
        Ok((ty, result, fixed as u32, variadic))
    }

    fn call_attributes(&mut self, callee: &Callee) -> Result<(FunctionFlags, Option<FunctionAttributes>)> {
        let (mut flags, mut strings) = (FunctionFlags::empty(), Vec::new());
        let start = self.offset();
        let is_kept = matches!(
            callee,
            Callee::Indirect(_) | Callee::Intrinsic(Intrinsic::Trap | Intrinsic::UbsanTrap | Intrinsic::DebugTrap, _)
        );
        while let Some(attribute) = self.function_attribute(false)? {
            match attribute {
                Attribute::Flags(more) => flags |= more,
                Attribute::Group { number, offset } => {
                    let group = self.module.index.groups.get(&number).ok_or_else(|| undefined_group(number, offset))?;
                    flags |= group.attributes.flags;
                    strings.extend_from_slice(if is_kept { group.attributes.strings() } else { &[] });
                }
                Attribute::String(key, value) => {
                    self.leave_unread(start, "", key.as_bytes(), value.clone());
                    strings.extend(is_kept.then_some((key, value)));
                }
                _ => {}
            }
        }
        if self.peek() == b'[' {
            if !matches!(callee, Callee::Intrinsic(Intrinsic::Assume | Intrinsic::SideEffect | Intrinsic::DoNothing, _))
            {
                return Err(unsupported(self.offset(), "an operand bundle on this call"));
            }
            self.skip_item()?;
        }
        Ok((flags, (!strings.is_empty()).then(|| FunctionAttributes { strings: strings.into(), ..Default::default() })))
    }

    /// Adds what a direct callee's declaration says. Its parameters count only if the call has its very type.
    fn inherit(&mut self, call: &mut Call, callee: GlobalId, first_attribute: usize) {
        let global = &self.module[callee];
        let Some(function): Option<&'m Function> = global.function() else { return };
        call.flags |= function.attributes.flags;
        if global.value_type != call.function_type {
            return;
        }
        call.result.merge(&function.result);
        for (index, (_, declared)) in function.parameters.iter().enumerate() {
            if *declared != ParameterAttributes::default() {
                self.attributes_at(first_attribute + index).merge(declared);
            }
        }
    }

    /// `#dbg_value(...)` and its kin.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let kind = self.word_at(self.position + 1);
        if !kind.starts_with(b"dbg_") {
            return Err(self.not_an_instruction());
        }
        self.advance(1 + kind.len());
        if kind == b"dbg_value" || kind == b"dbg_assign" {
            return self.debug_value(kind == b"dbg_assign");
        }
        if kind != b"dbg_declare" {
            return if self.peek() == b'(' { self.skip_item() } else { Err(self.expected("`(`")) };
        }
        let declare = self.debug_declare()?;
        self.expect(b',')?;
        let location = Some(self.checked_node()?);
        self.body.debug_declares.extend(declare.map(|declare| DebugDeclare { location, ..declare }));
        self.expect(b')')
    }

    /// A call of `llvm.dbg.*`, from the callee's name on.
    fn debug_call(&mut self) -> Result<()> {
        let is_declare = self.word_at(self.position + 1) == b"llvm.dbg.declare";
        let global = self.known_global()?;
        let mut declare = None;
        if is_declare {
            declare = self.debug_declare()?;
            self.expect(b')')?;
        } else {
            self.skip_arguments()?;
        }
        self.call_attributes(&Callee::Direct(global))?;
        let mut location = None;
        while self.eat(b',') {
            if let (b"dbg", node) = self.checked_attachment()? {
                location = Some(node);
            }
        }
        self.body.debug_declares.extend(declare.map(|declare| DebugDeclare { location, ..declare }));
        Ok(())
    }

    /// `(address, variable, expression`. `None` if the address has been optimised away.
    fn debug_declare(&mut self) -> Result<Option<DebugDeclare>> {
        self.expect(b'(')?;
        self.eat_word("metadata");
        let mut address = None;
        if self.peek() == b'!' {
            self.node()?;
        } else {
            let ty = self.value_type()?;
            address = Some(self.value(ty)?);
        }
        self.expect(b',')?;
        let variable = self.checked_node()?;
        self.expect(b',')?;
        let expression = self.checked_node()?;
        Ok(address.map(|address| DebugDeclare { address, variable, expression, location: None }))
    }

    fn checked_node(&mut self) -> Result<MetadataId> {
        self.eat_word("metadata");
        let (offset, node) = (self.offset(), self.node()?);
        self.module.index.nodes.check(node, offset).map(|_| node)
    }
}
