//! A function body: its blocks, its local names, and the attachments of its instructions.
//!
//! The text states the type of every operand, so types are checked during the parse even when a value is defined
//! later. Such a use gets a placeholder, as does every label; all are replaced when the body ends.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::metadata;
use super::parser::{Parser, layer};
use crate::body::Block;
use crate::error::Result;
use crate::names::Name;
use crate::{
    BlockId, Body, Callee, Constants, Error, Flags, Function, GlobalId, Instruction, InstructionId, List, LoopHints,
    MetadataId, Module, Opcode, TypeId, Types, Value, verify,
};

/// Marks an instruction id that is really an index into `forward_values`.
const FORWARD: u32 = 1 << 31;

/// Lines of real IR average over 50 bytes, so arenas sized by this seldom grow.
const BYTES_PER_INSTRUCTION: usize = 40;

/// As many as a table of 16 slots holds.
const MANY_NAMES: usize = 14;

#[derive(Clone, Copy)]
enum Local {
    Value(Value, TypeId),
    Block(BlockId),
}

pub(super) struct BodyReader<'m, 't> {
    pub(super) parser: Parser<'m, 't>,
    pub(super) module: &'m Module<'t>,
    pub(super) function: &'m Function,
    /// Its types and constants stay in the parser until the end.
    pub(super) body: Body,
    /// The locals numbered from 0 without a gap, as compilers write them.
    numbered: Vec<Local>,
    named: FxHashMap<Name<'t>, Local>,
    next_number: u32,
    forward_values: Vec<(Name<'t>, TypeId, u32)>,
    /// Beside `body.targets`.
    labels: Vec<(Name<'t>, u32)>,
    /// Whether the last call is the first half of an `invoke`.
    pub(super) is_in_invoke: bool,
}

layer!(BodyReader<'m, 't>, parser: Parser<'m, 't>);

pub(super) fn read(module: &Module, id: GlobalId) -> Result<Body> {
    let global = &module[id];
    let function = global.function().filter(|function| function.body_bytes > 0);
    let function = function.ok_or_else(|| Error::new(global.offset, "this is not a function with a body"))?;
    let expected = function.body_bytes as usize / BYTES_PER_INSTRUCTION + 1;
    let cursor = Cursor::new(module.text, function.body_offset as usize + 1);
    let mut reader = BodyReader {
        parser: Parser::new(cursor, Types::extending(&module.types), Some(module)),
        module,
        function,
        body: empty_body(module, id, function, expected),
        numbered: Vec::with_capacity(expected),
        named: FxHashMap::default(),
        next_number: 0,
        forward_values: Vec::new(),
        labels: Vec::with_capacity(expected / 2),
        is_in_invoke: false,
    };
    reader.constants.entries.reserve(expected / 2);
    reader.define_parameters()?;
    loop {
        reader.block()?;
        if reader.peek() == b'}' {
            break;
        }
    }
    reader.body.unread = std::mem::take(&mut reader.parser.unread);
    let mut body = reader.finish()?;
    verify::flow::check(&mut body)?;
    Ok(body)
}

pub(super) fn no_exceptions(word: &[u8], offset: u32) -> Error {
    let advice = "exceptions must follow the Itanium ABI, with `landingpad`";
    Error::new(offset, format!("`{}` is not supported; {advice}", word.escape_ascii()))
}

fn empty_body(module: &Module, id: GlobalId, function: &Function, expected: usize) -> Body {
    Body {
        function: id,
        types: Types::extending(&module.types),
        constants: Constants::default(),
        parameters: function.parameters.iter().map(|parameter| parameter.0).collect(),
        address_taken: Vec::new(),
        debug_declares: Vec::new(),
        debug_stores: Vec::new(),
        debug_values: Vec::new(),
        unread: Vec::new(),
        instructions: Vec::with_capacity(expected),
        blocks: Vec::with_capacity(expected / 4),
        operands: Vec::with_capacity(expected * 2),
        targets: Vec::new(),
        predecessors: Vec::new(),
        numbers: Vec::new(),
        calls: Vec::new(),
        argument_attributes: Vec::new(),
        branch_weights: Vec::new(),
        loop_hints: Vec::new(),
        type_tags: Vec::new(),
        reverse_post_order: Vec::new(),
    }
}

impl<'t> BodyReader<'_, 't> {
    fn define_parameters(&mut self) -> Result<()> {
        let names = &self.module.index.parameter_names[self.function.first_name as usize..];
        for (index, (&(ty, _), &offset)) in self.function.parameters.iter().zip(names).enumerate() {
            let name = offset.map(|offset| Cursor::new(self.text, offset as usize).name(b'%')).transpose()?;
            self.define(name, Local::Value(Value::Argument(index as u32), ty), offset.unwrap_or(self.offset()))?;
        }
        Ok(())
    }

    /// Without a name, a local takes the next number.
    #[inline(always)]
    fn define(&mut self, name: Option<Name<'t>>, local: Local, offset: u32) -> Result<()> {
        match name.unwrap_or(Name::Number(self.next_number)) {
            Name::Number(number) if number == self.next_number && number as usize == self.numbered.len() => {
                self.numbered.push(local);
                self.next_number += 1;
                Ok(())
            }
            name => self.define_in_table(name, local, offset),
        }
    }

    fn define_in_table(&mut self, name: Name<'t>, local: Local, offset: u32) -> Result<()> {
        if let Name::Number(number) = name {
            if number < self.next_number {
                let next = self.next_number;
                return Err(Error::new(offset, format!("`%{number}` is out of order: the next free number is {next}")));
            }
            self.next_number = number.saturating_add(1);
        }
        // A body that names many of its locals names most of them, and growing the table step by step is slow.
        if self.named.len() == MANY_NAMES {
            self.named.reserve(self.body.instructions.capacity());
        }
        match self.named.entry(name) {
            Entry::Occupied(taken) => Err(Error::new(offset, format!("`%{}` is defined twice", taken.key()))),
            Entry::Vacant(free) => {
                free.insert(local);
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn lookup(&self, name: &Name<'t>) -> Option<Local> {
        match *name {
            Name::Number(number) if (number as usize) < self.numbered.len() => Some(self.numbered[number as usize]),
            _ => self.named.get(name).copied(),
        }
    }

    /// Reads a name, and gives its value if that has been defined.
    pub(super) fn defined_value(&mut self) -> Result<Option<Value>> {
        let name = self.name(b'%')?;
        Ok(if let Some(Local::Value(value, _)) = self.lookup(&name) { Some(value) } else { None })
    }

    /// A value of a known type.
    #[inline(always)]
    pub(super) fn value(&mut self, ty: TypeId) -> Result<Value> {
        if self.peek() == b'%'
            && let Some((number, end)) = self.digits_at(self.position + 1)
            && let Some(&Local::Value(value, found)) = self.numbered.get(usize::try_from(number).unwrap_or(usize::MAX))
            && found == ty
        {
            self.move_to(end);
            return Ok(value);
        }
        self.other_value(ty)
    }

    /// Any value but an earlier, numbered one.
    fn other_value(&mut self, ty: TypeId) -> Result<Value> {
        if self.peek() != b'%' {
            return self.constant(ty).map(Value::Constant);
        }
        let (offset, name) = (self.offset(), self.name(b'%')?);
        match self.lookup(&name) {
            Some(Local::Value(value, found)) if found == ty => Ok(value),
            None => {
                self.forward_values.push((name, ty, offset));
                Ok(Value::Instruction(InstructionId(FORWARD | (self.forward_values.len() as u32 - 1))))
            }
            found => Err(self.misuse(&name, found, Some(ty), offset)),
        }
    }

    /// `expected` is `None` where a label is due.
    #[cold]
    fn misuse(&self, name: &Name, found: Option<Local>, expected: Option<TypeId>, offset: u32) -> Error {
        let describe = |ty: Option<TypeId>| ty.map_or("label".into(), |ty| self.types.brief(ty));
        let found = match found {
            None => return Error::new(offset, format!("`%{name}` is not defined")),
            Some(Local::Value(_, ty)) => describe(Some(ty)),
            Some(Local::Block(_)) => describe(None),
        };
        Error::new(offset, format!("`%{name}` has type `{found}`, but `{}` is expected here", describe(expected)))
    }

    /// A value of a known type, as the next operand.
    pub(super) fn operand(&mut self, ty: TypeId) -> Result<Value> {
        let value = self.value(ty)?;
        self.body.operands.push(value);
        Ok(value)
    }

    /// A type and a value, as the next operand.
    pub(super) fn typed_operand(&mut self) -> Result<TypeId> {
        let ty = self.value_type()?;
        self.operand(ty)?;
        Ok(ty)
    }

    /// A type that the context fixes and a value, as the next operand.
    pub(super) fn operand_of(&mut self, ty: TypeId) -> Result<Value> {
        self.expect_type(ty)?;
        self.operand(ty)
    }

    /// The name of a block, as the next target.
    pub(super) fn target(&mut self) -> Result<()> {
        let (offset, name) = (self.offset(), self.name(b'%')?);
        self.labels.push((name, offset));
        Ok(())
    }

    /// The targets read since there were `start` of them.
    pub(super) fn targets_since(&self, start: usize) -> List {
        List::since(start, &self.labels)
    }

    pub(super) fn target_count(&self) -> usize {
        self.labels.len()
    }

    pub(super) fn at_label(&self) -> bool {
        let mut ahead = self.cursor;
        !b"%#}".contains(&self.peek()) && ahead.skip_token().is_ok() && ahead.peek() == b':'
    }

    fn block(&mut self) -> Result<()> {
        let offset = self.offset();
        let mut name = None;
        if self.at_label() {
            name = Some(self.bare_name()?);
            self.expect(b':')?;
        }
        self.define(name, Local::Block(BlockId(self.body.blocks.len() as u32)), offset)?;
        let first = self.body.instructions.len();
        loop {
            while self.peek() == b'#' {
                self.debug_record()?;
            }
            let first_target = self.labels.len();
            if self.instruction()?.is_terminator() {
                let instructions = List::since(first, &self.body.instructions);
                let successors = self.targets_since(first_target);
                self.body.blocks.push(Block { instructions, successors, ..Block::default() });
                return Ok(());
            }
        }
    }

    /// The error for something that is no instruction.
    #[cold]
    pub(super) fn not_an_instruction(&self) -> Error {
        if self.peek() == b'}' || self.at_label() {
            self.error("the block before this has no terminator, such as `br` or `ret`")
        } else {
            self.expected("an instruction")
        }
    }

    #[inline]
    fn instruction(&mut self) -> Result<Opcode> {
        let offset = self.offset();
        let mut name = None;
        if self.peek() == b'%' {
            name = Some(self.name(b'%')?);
            self.expect(b'=')?;
        }
        let (first_operand, first_target) = (self.body.operands.len(), self.labels.len());
        let mut instruction = Instruction {
            opcode: Opcode::Unreachable,
            flags: Flags::empty(),
            ty: TypeId::VOID,
            offset,
            debug_location: None,
            operands: List::default(),
        };
        if !self.operation(&mut instruction)? {
            // A call of `llvm.dbg.*` leaves no instruction; any opcode that does not end the block will do.
            return Ok(Opcode::Freeze);
        }
        instruction.operands = List::since(first_operand, &self.body.operands);
        let id = InstructionId(self.body.instructions.len() as u32);
        while self.eat(b',') {
            let start = self.offset();
            match self.checked_attachment()? {
                (b"dbg", node) => instruction.debug_location = Some(node),
                (b"prof", node) => self.attach_weights(id, instruction.opcode, first_target, node)?,
                (b"DIAssignID", node) => self.body.debug_stores.push(node),
                (b"tbaa", node) => self.body.type_tags.push((id, node)),
                (b"llvm.loop", node) => self.attach_loop_hints(id, node)?,
                (name, _) if super::harmless::is_metadata_kind(name) => {}
                (name, _) => self.leave_unread(start, "!", name, String::new()),
            }
        }
        if instruction.ty != TypeId::VOID {
            self.define(name, Local::Value(Value::Instruction(id), instruction.ty), offset)?;
        } else if name.is_some() {
            return Err(Error::new(offset, "this instruction has no result to name"));
        }
        if let (Opcode::Unwind, Some(call)) = (instruction.opcode, self.body.instructions.last_mut()) {
            call.debug_location = instruction.debug_location;
        }
        self.body.instructions.push(instruction);
        Ok(instruction.opcode)
    }

    #[inline]
    pub(super) fn checked_attachment(&mut self) -> Result<(&'t [u8], MetadataId)> {
        let (offset, (name, node)) = (self.offset(), self.attachment()?);
        self.module.index.nodes.check(node, offset)?;
        Ok((name, node))
    }

    /// Weights are only a hint, so those that do not fit the instruction are dropped.
    fn attach_weights(
        &mut self,
        id: InstructionId,
        opcode: Opcode,
        first_target: usize,
        node: MetadataId,
    ) -> Result<()> {
        let count = match opcode {
            Opcode::Select => 2,
            Opcode::Branch | Opcode::Switch | Opcode::IndirectBranch => self.labels.len() - first_target,
            _ => return Ok(()),
        };
        let weights = metadata::branch_weights(self.module, node)?;
        if weights.len() == count {
            self.body.branch_weights.push((id, List::append(&mut self.body.numbers, &weights)));
        }
        Ok(())
    }

    fn attach_loop_hints(&mut self, id: InstructionId, node: MetadataId) -> Result<()> {
        let hints = metadata::loop_hints(self.module, node)?;
        if hints != LoopHints::default() {
            self.body.loop_hints.push((id, hints));
        }
        Ok(())
    }

    fn resolve_label(&self, name: &Name<'t>, offset: u32) -> Result<BlockId> {
        match self.lookup(name) {
            Some(Local::Block(block)) => Ok(block),
            found => Err(self.misuse(name, found, None, offset)),
        }
    }

    fn resolve_values(&mut self) -> Result<()> {
        let mut values = Vec::with_capacity(self.forward_values.len());
        for (name, ty, offset) in &self.forward_values {
            match self.lookup(name) {
                Some(Local::Value(value, found)) if found == *ty => values.push(value),
                found => return Err(self.misuse(name, found, Some(*ty), *offset)),
            }
        }
        let resolve = |value: &mut Value| match *value {
            Value::Instruction(id) if id.0 & FORWARD != 0 => *value = values[(id.0 & !FORWARD) as usize],
            _ => {}
        };
        if !values.is_empty() {
            self.body.operands.iter_mut().for_each(resolve);
            self.body.debug_declares.iter_mut().for_each(|declare| resolve(&mut declare.address));
            for call in &mut self.body.calls {
                if let Callee::Indirect(value) = &mut call.callee {
                    resolve(value);
                }
            }
        }
        Ok(())
    }

    fn resolve_block_addresses(&mut self) -> Result<()> {
        let (taken, function) = (&self.module.index.address_taken, self.body.function);
        let first = taken.partition_point(|entry| entry.0 < function);
        for &(_, id) in taken[first..].iter().take_while(|entry| entry.0 == function) {
            let address = &self.module.block_addresses[id.index()];
            let block =
                self.resolve_label(&Name::from_parts(address.label.clone(), address.numbered), address.offset)?;
            if block == BlockId(0) {
                return Err(Error::new(address.offset, "the address of an entry block cannot be taken"));
            }
            self.body.address_taken.push((id, block));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Body> {
        self.resolve_values()?;
        self.resolve_block_addresses()?;
        let mut targets = Vec::with_capacity(self.labels.len());
        for (name, offset) in &self.labels {
            targets.push(self.resolve_label(name, *offset)?);
        }
        Ok(Body { types: self.parser.types, constants: self.parser.constants, targets, ..self.body })
    }
}
