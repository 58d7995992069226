//! The format of an unwind index, which the fields of `Elf` that begin with `unwind_` give.

use super::leak;
use crate::evaluate::{Checked, Evaluator, RecordId, Registers};
use tdl_tables::{Reg, UnwindIndex};

impl Evaluator<'_, '_> {
    pub(super) fn unwind_index(&mut self, record: RecordId) -> Checked<Option<UnwindIndex>> {
        let Some((section, section_type)) = self.optional(record, "unwind_index")? else { return Ok(None) };
        let (relocation, marker) = self.required(record, "unwind_relocations")?;
        let (short_routine, long_routine) = self.required(record, "unwind_routines")?;
        let directives: &[&str] = self.required(record, "unwind_directives")?;
        let &[start_directive, opcodes_directive, cannot_directive, end_directive] = directives else {
            return Err(
                self.blame(record, "`unwind_directives` needs four: start, opcodes, cannot unwind and end".into())
            );
        };
        if opcodes_directive.matches("{}").count() != 1 {
            return Err(self.blame(record, "the second of `unwind_directives` needs one `{}`".into()));
        }
        let [add, subtract]: [(u8, u8); 2] =
            [self.required(record, "unwind_add")?, self.required(record, "unwind_subtract")?];
        if [add, subtract].iter().any(|&(first, count)| count == 0 || first.checked_add(count - 1).is_none()) {
            return Err(
                self.blame(record, "`unwind_add` and `unwind_subtract` each need opcodes, all of one byte".into())
            );
        }
        let list = |registers: Registers| -> &'static [Reg] { leak(registers.0) };
        let masks: Vec<(u16, Registers)> = self.keyed(record, "unwind_pop_mask")?;
        let runs: Vec<(u16, (Registers, Registers))> = self.keyed(record, "unwind_pop_run")?;
        if masks.iter().any(|(opcode, registers)| registers.0.len() > opcode.trailing_zeros() as usize) {
            return Err(self.blame(record, "an opcode of `unwind_pop_mask` needs a zero bit for each register".into()));
        }
        Ok(Some(UnwindIndex {
            section,
            section_type,
            overflow_section: self.required(record, "unwind_overflow")?,
            relocation,
            marker,
            short_routine,
            long_routine,
            finish: self.required(record, "unwind_finish")?,
            add,
            subtract,
            add_far: self.optional(record, "unwind_add_far")?,
            from_register: self.required(record, "unwind_from_register")?,
            pop_masks: leak(masks.into_iter().map(|(opcode, registers)| (opcode, list(registers))).collect()),
            pop_runs: leak(runs.into_iter().map(|(opcode, (run, then))| (opcode, list(run), list(then))).collect()),
            start_directive,
            opcodes_directive,
            cannot_directive,
            end_directive,
        }))
    }
}
