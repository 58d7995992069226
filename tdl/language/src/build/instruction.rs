//! Instructions, conditions and prefixes.

use super::read::{leak, with_default};
use super::{firmware, form, meaning};
use crate::check::{Reading, Term};
use crate::diagnostic::{Checked, Failed, every};
use crate::evaluate::{Evaluator, Fields, Kind};
use tdl_tables::{
    Body, Condition, ConditionId, Effects, Form, Instruction, InstructionId, Operand, OperandKind, Prefix, RegSet,
    Role, Statement, Type,
};

pub fn instructions(evaluator: &mut Evaluator, is_lenient: bool) -> Checked<&'static [Instruction]> {
    let records = evaluator.all(Kind::Instruction).to_vec();
    let read = records.into_iter().map(|record| match evaluator.reading(record, instruction) {
        Err(_) if is_lenient => Ok(stand_in(&mut evaluator.fields(record))),
        read => read,
    });
    let mut instructions = every(read)?;
    firmware::check_inner_branches(evaluator, &instructions)?;
    let smallest = smallest_sizes(&instructions);
    for (index, instruction) in instructions.iter_mut().enumerate() {
        let mut forms = instruction.forms.to_vec();
        for form in &mut forms {
            let Some(bytes) = size(form, &smallest) else {
                if !evaluator.mistakes().is_empty() {
                    return Err(Failed);
                }
                let message = "a sequence form must come down to encoded forms, of at most 255 bytes";
                return Err(evaluator.fields(evaluator.all(Kind::Instruction)[index]).blame(message.into()));
            };
            form.bytes = bytes;
        }
        // A table's entries outweigh the instructions that read it.
        forms.sort_by_key(|form| (form.table.map(|table| table.entry_bytes), form.bytes));
        instruction.forms = leak(forms);
    }
    Ok(leak(instructions))
}

fn instruction(record: &mut Fields) -> Checked<Instruction> {
    let meaning = if record.meaning.is_some() || record.plain_entry("covers")?.is_some() {
        meaning::meaning(record)
    } else {
        Err(record.blame("an instruction needs a `meaning`, even an empty one".into()))
    };
    let id = record.id;
    let forms = every(
        record
            .forms
            .clone()
            .iter()
            .map(|form| record.evaluator.traced(form.trace, |this| form::form(&mut this.fields(id), form))),
    );
    let forms: Vec<Form> = forms?.into_iter().flatten().collect();
    let runs_at = record.optional("runs_at")?;
    if forms.is_empty() && runs_at.is_none() {
        return Err(record.blame(format!("`{}` has no form", record.name)));
    }
    Ok(Instruction {
        name: record.leaked_name()?,
        meaning: meaning?,
        forms: leak(forms),
        cycles: with_default(record.first_holding("cycles")?, 1),
        alignment: record.power_of_two("alignment", Some(1))?,
        intrinsic: record.optional("intrinsic")?,
        routine: routine(record)?,
        delay_slots: record.or("delay_slots", 0)?,
        result_delay: record.or("result_delay", 0)?,
        skips: record.or("skips", false)?,
        timing: record.or("timing", "")?,
        runs_at,
        ..stand_in(record)
    })
}

/// An instruction with only its operands, which holds the place of one that has a mistake.
fn stand_in(record: &mut Fields) -> Instruction {
    let operands = record.operands.iter();
    Instruction {
        operands: leak(
            operands.map(|operand| Operand { name: operand.name.to_string().leak(), kind: operand.kind }).collect(),
        ),
        name: "",
        origin: record.evaluator.files.origin(record.span),
        meaning: &[Statement::Opaque],
        forms: &[],
        cycles: &[],
        alignment: 1,
        intrinsic: None,
        routine: None,
        delay_slots: 0,
        result_delay: 0,
        skips: false,
        runs_at: None,
        timing: "",
        uses: &[],
        stack: Default::default(),
        in_memory: &[],
        reads: RegSet::EMPTY,
        writes: RegSet::EMPTY,
        effects: Effects::default(),
        role: Role::Other,
        commutes: None,
        flag_setter: None,
        predicable: false,
    }
}

pub fn prefixes(evaluator: &mut Evaluator) -> &'static [Prefix] {
    let records = evaluator.all(Kind::Instruction).to_vec();
    let prefix = |record: &mut Fields| {
        let Some(covers) = record.optional::<&[bool]>("covers")? else { return Ok(None) };
        if covers.is_empty() || !matches!(&record.operands[..], [only] if only.kind == OperandKind::Condition) {
            return Err(record.blame("a prefix has one operand, a condition, and covers something".into()));
        }
        Ok(Some(Prefix { instruction: InstructionId(record.index as u16), covers }))
    };
    // A mistake has been reported, so the tables will not be used.
    leak(records.into_iter().filter_map(|record| evaluator.reading(record, prefix).ok()?).collect())
}

fn routine(record: &mut Fields) -> Checked<Option<&'static str>> {
    let routine = record.optional("routine")?;
    if routine.is_some() && !matches!(&record.operands[..], [only] if only.kind == OperandKind::Callee) {
        return Err(record.blame("an instruction with a `routine` has one operand, a `Callee`".into()));
    }
    Ok(routine)
}

pub fn condition(record: &mut Fields) -> Checked<Condition> {
    let holds: Term = record.required("holds")?;
    Ok(Condition {
        name: record.leaked_name()?,
        aliases: record.or("aliases", &[][..])?,
        number: record.required("number")?,
        holds: record.evaluator.typed(&holds, Some(Type::I1), Reading::Meaning(&[]))?,
        inverse: ConditionId(0),
        reads: RegSet::EMPTY,
    })
}

fn size(form: &Form, smallest: &[Option<u8>]) -> Option<u8> {
    match form.body {
        Body::Encoded(_) => Some(form.bytes),
        Body::Sequence(steps) => {
            steps.iter().try_fold(0u8, |sum, step| sum.checked_add(smallest[step.instruction.index()]?))
        }
    }
}

/// The size of each instruction's smallest form. Sequences may use one another, so this runs to a fixed point.
fn smallest_sizes(instructions: &[Instruction]) -> Vec<Option<u8>> {
    let mut smallest = vec![None; instructions.len()];
    loop {
        let sizes = instructions.iter().map(|instruction| {
            // The assembler's own forms count only where there are no others.
            let only = instruction.forms.iter().all(|form| form.assembler_only);
            instruction
                .forms
                .iter()
                .filter(|form| form.assembler_only == only)
                .filter_map(|form| size(form, &smallest))
                .min()
        });
        let sizes: Vec<_> = sizes.collect();
        if sizes == smallest {
            return smallest;
        }
        smallest = sizes;
    }
}
