//! The format of an unwind index, which the fields of `Elf` that begin with `unwind_` give.

use super::read::leak;
use crate::diagnostic::Checked;
use crate::evaluate::{Fields, Registers};
use tdl_tables::{Reg, UnwindIndex};

pub fn unwind_index(record: &mut Fields) -> Checked<Option<UnwindIndex>> {
    let Some((section, section_type)) = record.optional("unwind_index")? else { return Ok(None) };
    let (relocation, marker) = record.required("unwind_relocations")?;
    let (short_routine, long_routine) = record.required("unwind_routines")?;
    let directives: &[&str] = record.required("unwind_directives")?;
    let &[start_directive, opcodes_directive, cannot_directive, end_directive] = directives else {
        return Err(record.blame("`unwind_directives` needs four: start, opcodes, cannot unwind and end".into()));
    };
    if opcodes_directive.matches("{}").count() != 1 {
        return Err(record.blame("the second of `unwind_directives` needs one `{}`".into()));
    }
    let [add, subtract]: [(u8, u8); 2] = [record.required("unwind_add")?, record.required("unwind_subtract")?];
    if [add, subtract].iter().any(|&(first, count)| count == 0 || first.checked_add(count - 1).is_none()) {
        return Err(record.blame("`unwind_add` and `unwind_subtract` each need opcodes, all of one byte".into()));
    }
    let list = |registers: Registers| -> &'static [Reg] { leak(registers.0) };
    let masks: Vec<(u16, Registers)> = record.keyed("unwind_pop_mask")?;
    let runs: Vec<(u16, (Registers, Registers))> = record.keyed("unwind_pop_run")?;
    if masks.iter().any(|(opcode, registers)| registers.0.len() > opcode.trailing_zeros() as usize) {
        return Err(record.blame("an opcode of `unwind_pop_mask` needs a zero bit for each register".into()));
    }
    Ok(Some(UnwindIndex {
        section,
        section_type,
        overflow_section: record.required("unwind_overflow")?,
        relocation,
        marker,
        short_routine,
        long_routine,
        finish: record.required("unwind_finish")?,
        add,
        subtract,
        add_far: record.optional("unwind_add_far")?,
        from_register: record.required("unwind_from_register")?,
        pop_masks: leak(masks.into_iter().map(|(opcode, registers)| (opcode, list(registers))).collect()),
        pop_runs: leak(runs.into_iter().map(|(opcode, (run, then))| (opcode, list(run), list(then))).collect()),
        start_directive,
        opcodes_directive,
        cannot_directive,
        end_directive,
        handler_directives: record.optional("unwind_handler_directives")?,
    }))
}
