//! The directives that make entries of the unwind index, as the description names them.
//!
//! They follow a prologue, and unwinding undoes that from its end, so each one's opcodes go before the earlier ones.
//! In inline assembly they go on from the prologue of the function, whose entries the compiler makes.

use super::fragment::Part;
use super::prologue::Prologue;
use super::reader::Reader;
use super::scan::{Cursor, Outcome};
use crate::Opcodes;
use crate::assembled::Meaning;
use crate::layout::Raw;
use tdl_tables::{Directive, Reg};

const INEXPRESSIBLE: &str = "the unwind index has no opcodes for this";

impl Reader<'_> {
    /// Reads the directive if it is one that the compiler writes.
    pub(super) fn index_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, String> {
        let Some(mut undo) = Opcodes::new(self.target) else { return Ok(false) };
        let (index, is) = (undo.index, |directive: &str| directive.split_whitespace().next() == Some(name));
        let is_bound = is(index.start_directive) || is(index.end_directive);
        let handlers = index.handler_directives.filter(|it| self.history.is_some() && (is(it.0) || is(it.1)));
        if let Some((names_routine, _)) = handlers {
            match is(names_routine) {
                true => self.prologue()?.routine = Some(self.name(&cursor.name()?)),
                false => self.begin_handler_data(undo)?,
            }
        } else if !is_bound && !is(index.opcodes_directive) && !is(index.cannot_directive) {
            return Ok(false);
        } else if self.history.is_none() && (is_bound || self.current != 0) {
            self.drop_table("unwind", cursor)?;
        } else if is(index.start_directive) {
            if self.index.open.replace(Prologue::default()).is_some() {
                return Err(format!("`{}` is missing before this", index.end_directive));
            }
            let label = self.new_label();
            self.index.entries.push((self.current, label, None));
        } else if is(index.end_directive) && self.prologue()?.routine.is_some() {
            if self.prologue()?.code.is_none() {
                self.begin_handler_data(undo)?;
            }
            let code = self.index.open.take().and_then(|open| open.code).unwrap_or_default();
            self.move_to(code)?;
        } else if is(index.end_directive) {
            let opcodes = std::mem::take(self.prologue()?).finish(undo).ok_or(INEXPRESSIBLE)?;
            self.index.open = None;
            self.index.entries.last_mut().into_iter().for_each(|last| last.2 = opcodes.clone());
        } else if is(index.cannot_directive) {
            self.prologue()?.cannot_unwind = true;
        } else {
            let mut moved = 0i32;
            for _ in index.opcodes_directive.split("{}").next().unwrap_or_default().matches(',') {
                moved = self.bounded(cursor)?;
                cursor.expect(",")?;
            }
            while undo.bytes.is_empty() || cursor.eat(",") {
                undo.bytes.push(u8::try_from(self.constant(cursor)?).map_err(|_| "an opcode is one byte")?);
            }
            self.prologue()?.add(undo, moved.into()).ok_or("there are too many opcodes for one entry")?;
        }
        Ok(true)
    }

    /// Ends the opcodes, and leaves the assembler just behind them.
    fn begin_handler_data(&mut self, undo: Opcodes) -> Outcome {
        let (index, code) = (undo.index, (self.current, self.subsection));
        let prologue = std::mem::take(self.prologue()?);
        let routine = prologue
            .routine
            .filter(|_| prologue.code.is_none())
            .ok_or("this comes once, after the personality routine")?;
        let opcodes = prologue.finish(undo).flatten().ok_or(INEXPRESSIBLE)?;
        let &(fragment, label, _) = self.index.entries.last().ok_or(INEXPRESSIBLE)?;
        self.index.open = Some(Prologue { routine: Some(routine), code: Some(code), ..Prologue::default() });
        let beside = self.fragments[fragment].section.clone().unwrap_or_default().beside(index.overflow_section);
        self.enter(beside, 0)?;
        self.push(Part::Raw(Raw::Align { alignment: 4, fill: Some(0), most: u32::MAX, exact: false }));
        let entry = [self.unnamed(Meaning::Label { fragment, label }), self.here(), routine];
        self.index.handled.push(entry);
        self.push(Part::Raw(Raw::Bytes(crate::handler_head(self.target, index, &opcodes))));
        Ok(())
    }

    fn prologue(&mut self) -> Result<&mut Prologue, String> {
        if self.history.is_none() {
            self.push(Part::Absorbed);
            self.index.open.get_or_insert_default();
        }
        let start = self.target.elf.unwind_index.map_or("", |index| index.start_directive);
        self.index.open.as_mut().ok_or_else(|| format!("`{start}` is missing before this"))
    }

    /// Reads a directive that says what an instruction of the prologue has done.
    pub(super) fn describe_prologue(&mut self, directive: Directive, cursor: &mut Cursor) -> Outcome {
        let (target, is_elsewhere) = (self.target, self.history.is_none() && self.current != 0);
        let Some(mut undo) = Opcodes::new(target).filter(|_| !is_elsewhere) else {
            return self.drop_table("unwind", cursor);
        };
        if directive == Directive::UnwindReserve {
            let bytes: i32 = self.bounded(cursor)?;
            self.prologue()?.depth += i64::from(bytes);
            return Ok(());
        } else if directive == Directive::UnwindSave {
            let registers = self.saved_registers(cursor)?;
            let bytes = registers.iter().map(|&it| i64::from(target[it].bits / 8)).sum();
            undo.pop(&registers).ok_or(INEXPRESSIBLE)?;
            return self.prologue()?.add(undo, bytes).ok_or_else(|| INEXPRESSIBLE.into());
        }
        let (register, mut after) = (self.named_register(cursor)?, *cursor);
        let from = after.eat(",").then(|| self.named_register(&mut after).ok()).flatten().inspect(|_| *cursor = after);
        let offset = i64::from(if cursor.eat(",") { self.bounded::<i32>(cursor)? } else { 0 });
        let prologue = self.prologue()?;
        let depth = match from.filter(|&from| from != target.frame.stack_pointer) {
            Some(from) => prologue.base.filter(|it| it.0 == from).ok_or("this register does not lead to the frame")?.1,
            None => prologue.depth,
        };
        (prologue.base, prologue.starts_from_base) = (Some((register, depth - offset)), from.is_some());
        if from.is_none() {
            let added = undo.start_from(register).and_then(|()| undo.advance(-offset));
            added.and_then(|()| prologue.add(undo, 0)).ok_or(INEXPRESSIBLE)?;
        }
        Ok(())
    }

    /// A list in braces, in the order in which its registers lie on the stack.
    fn saved_registers(&self, cursor: &mut Cursor) -> Result<Vec<Reg>, String> {
        let (target, mut registers) = (self.target, Vec::new());
        cursor.expect("{")?;
        while registers.is_empty() || cursor.eat(",") {
            let first = self.named_register(cursor)?;
            let last = if cursor.eat("-") { self.named_register(cursor)? } else { first };
            if first.0 > last.0 {
                return Err("the range is empty".into());
            }
            registers.extend((first.0..=last.0).map(Reg));
        }
        registers.sort_by_key(|&it| (target[it].dwarf, it.0));
        registers.dedup();
        cursor.expect("}").map(|()| registers)
    }

    /// For a directive that describes the frame in a way that is not understood.
    pub(super) fn give_up_unwinding(&mut self) {
        self.index.open.iter_mut().for_each(|open| open.cannot_unwind = true);
    }

    /// The directive that would end the open entry.
    pub(super) fn unclosed_entry(&self) -> Option<&'static str> {
        self.index.open.as_ref().and(self.history.as_ref()).and(self.target.elf.unwind_index).map(|it| it.end_directive)
    }
}
