//! Instructions, conditions and prefixes.

use super::{every, leak, with_default};
use crate::check::{Reading, Term};
use crate::evaluate::{Checked, Evaluator, Failed, Kind, RecordId};
use tdl_tables::{
    Body, Condition, ConditionId, Effects, Form, Instruction, InstructionId, Operand, OperandKind, Prefix, RegSet,
    Role, Statement, Type,
};

impl Evaluator<'_, '_> {
    pub(super) fn instructions(&mut self) -> Checked<&'static [Instruction]> {
        let records = self.all(Kind::Instruction).to_vec();
        let read = records.into_iter().map(|record| match self.reading(record, Self::instruction) {
            Err(_) if self.lenient => Ok(self.stand_in(record)),
            read => read,
        });
        let mut instructions = every(read)?;
        self.check_inner_branches(&instructions)?;
        let smallest = smallest_sizes(&instructions);
        for (index, instruction) in instructions.iter_mut().enumerate() {
            let mut forms = instruction.forms.to_vec();
            for form in &mut forms {
                let Some(bytes) = size(form, &smallest) else {
                    if !self.diagnostics.is_empty() {
                        return Err(Failed);
                    }
                    let message = "a sequence form must come down to encoded forms, of at most 255 bytes";
                    return Err(self.blame(self.all(Kind::Instruction)[index], message.into()));
                };
                form.bytes = bytes;
            }
            // A table's entries outweigh the instructions that read it.
            forms.sort_by_key(|form| (form.table.map(|table| table.entry_bytes), form.bytes));
            instruction.forms = leak(forms);
        }
        Ok(leak(instructions))
    }

    fn instruction(&mut self, record: RecordId) -> Checked<Instruction> {
        let meaning = if self[record].meaning.is_some() || self.plain_entry(record, "covers")?.is_some() {
            self.meaning(record)
        } else {
            Err(self.blame(record, "an instruction needs a `meaning`, even an empty one".into()))
        };
        let forms = every(
            self[record].forms.clone().iter().map(|form| self.traced(form.trace, |this| this.form(record, form))),
        );
        let forms: Vec<Form> = forms?.into_iter().flatten().collect();
        if forms.is_empty() {
            return Err(self.blame(record, format!("`{}` has no form", self[record].name)));
        }
        Ok(Instruction {
            name: self.leaked_name(record)?,
            meaning: meaning?,
            forms: leak(forms),
            cycles: with_default(self.first_holding(record, "cycles")?, 1),
            alignment: self.power_of_two(record, "alignment", Some(1))?,
            intrinsic: self.optional(record, "intrinsic")?,
            routine: self.routine(record)?,
            delay_slots: self.or(record, "delay_slots", 0)?,
            ..self.stand_in(record)
        })
    }

    /// An instruction with only its operands, which holds the place of one that has a mistake.
    fn stand_in(&self, record: RecordId) -> Instruction {
        let operands = self[record].operands.iter();
        Instruction {
            operands: leak(
                operands.map(|operand| Operand { name: operand.name.to_string().leak(), kind: operand.kind }).collect(),
            ),
            name: "",
            origin: self.origin(self[record].span),
            meaning: &[Statement::Opaque],
            forms: &[],
            cycles: &[],
            alignment: 1,
            intrinsic: None,
            routine: None,
            delay_slots: 0,
            reads: RegSet::EMPTY,
            writes: RegSet::EMPTY,
            effects: Effects::default(),
            role: Role::Other,
            commutes: None,
            flag_setter: None,
            predicable: false,
        }
    }

    pub(super) fn prefixes(&mut self) -> &'static [Prefix] {
        let records = self.all(Kind::Instruction).to_vec();
        let prefix = |this: &mut Self, record| {
            let Some(covers) = this.optional::<&[bool]>(record, "covers")? else { return Ok(None) };
            if covers.is_empty() || !matches!(&this[record].operands[..], [only] if only.kind == OperandKind::Condition)
            {
                return Err(this.blame(record, "a prefix has one operand, a condition, and covers something".into()));
            }
            Ok(Some(Prefix { instruction: InstructionId(this[record].index as u16), covers }))
        };
        // A mistake has been reported, so the tables will not be used.
        leak(records.into_iter().filter_map(|record| self.reading(record, prefix).ok()?).collect())
    }

    fn routine(&mut self, record: RecordId) -> Checked<Option<&'static str>> {
        let routine = self.optional(record, "routine")?;
        if routine.is_some() && !matches!(&self[record].operands[..], [only] if only.kind == OperandKind::Callee) {
            return Err(self.blame(record, "an instruction with a `routine` has one operand, a `Callee`".into()));
        }
        Ok(routine)
    }

    pub(super) fn condition(&mut self, record: RecordId) -> Checked<Condition> {
        let holds: Term = self.required(record, "holds")?;
        Ok(Condition {
            name: self.leaked_name(record)?,
            aliases: self.or(record, "aliases", &[][..])?,
            number: self.required(record, "number")?,
            holds: self.typed(&holds, Some(Type::I1), Reading::Meaning(&[]))?,
            inverse: ConditionId(0),
            reads: RegSet::EMPTY,
        })
    }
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
