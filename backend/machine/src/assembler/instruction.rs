//! Adds an instruction to its fragment, with what the text may leave out: its prefix, and no-ops for its delay slots.

use super::fragment::{Implied, Part, Reading};
use super::reader::Reader;
use super::scan::{Cursor, Outcome, is_word};
use crate::Inst;
use crate::forms::{condition_of, may_jump};
use crate::layout::Raw;
use std::rc::Rc;
use tdl_tables::{ConditionId, Features, OperandKind};

impl Reader<'_> {
    /// Reads a statement that is an instruction or a pseudo-instruction.
    pub(super) fn written_instruction(&mut self, cursor: &mut Cursor, implied: Option<Implied>) -> Outcome {
        self.describe_statement();
        let (text, predicate, slots) = (cursor.0, self.predicates.pop(), self.open_slot_bytes());
        let (fragment, before) = (self.current, self.fragments[self.current].parts.len());
        if let Err(message) = self.operation(cursor, predicate, 0) {
            let adds = self.target.assembly.adds_prefixes.is_some_and(|it| it.holds(self.processor.now.features));
            if !(adds && predicate.is_none() && self.under_implied_prefix(text, implied)) {
                return Err(message);
            }
        }
        let sizes = self.fragments[fragment].parts[before..].iter().map(|it| match &it.part {
            Part::Instruction(readings) => u32::from(readings[0].form.bytes),
            _ => 0,
        });
        if slots > 0 && sizes.sum::<u32>() > slots {
            self.warn("this is several instructions, and only the first is in the delay slot".into());
        }
        Ok(())
    }

    fn last_instruction(&self) -> Option<&Inst> {
        match &self.fragments[self.current].parts.iter().rfind(|it| !it.part.is_empty())?.part {
            Part::Instruction(readings) => Some(&readings[0].inst),
            _ => None,
        }
    }

    fn open_slot_bytes(&self) -> u32 {
        self.last_instruction().map_or(0, |inst| self.forms.delay_bytes(inst.instruction))
    }

    /// Reads a conditional instruction that no prefix covers. It joins the `open` one if it can.
    fn under_implied_prefix(&mut self, text: &[u8], open: Option<Implied>) -> bool {
        let (target, mnemonic) = (self.target, Cursor(text).take_while(is_word).to_ascii_lowercase());
        let is_named = |name: &&str| mnemonic.ends_with(name.as_bytes());
        let is_meant = |it: &tdl_tables::Condition| is_named(&it.name) || it.aliases.iter().any(is_named);
        let Some(condition) = target.conditions.iter().position(is_meant).map(|it| ConditionId(it as u8)) else {
            return false;
        };
        let open = open.filter(|_| self.last_instruction().is_some_and(|last| !may_jump(target, last)));
        let longer = open.map(|it| Implied { conditions: [it.conditions, vec![condition]].concat(), ..it });
        let new = Implied { part: self.fragments[self.current].parts.len(), conditions: vec![condition] };
        let is_new = |implied: &Implied| implied.conditions.len() == 1;
        let mut candidates = longer.into_iter().chain([new]);
        let Some((prefix, implied)) = candidates.find_map(|it| Some((self.prefix_for(&it.conditions)?, it))) else {
            return false;
        };
        if self.operation(&mut Cursor(text), Some(condition), 0).is_err() {
            return false;
        }
        let prefix = self.located(Part::Instruction([prefix].into()));
        let replaced = implied.part..implied.part + usize::from(!is_new(&implied));
        self.fragments[self.current].parts.splice(replaced, [prefix]);
        self.implied = Some(implied);
        true
    }

    /// The prefix that gives the instructions after it these conditions.
    fn prefix_for(&self, conditions: &[ConditionId]) -> Option<Reading> {
        let (target, first) = (self.target, conditions[0]);
        let given = |&same: &bool| if same { first } else { target[first].inverse };
        let prefix = target.prefixes.iter().find(|it| it.covers.iter().map(given).eq(conditions.iter().copied()))?;
        let (mut inst, instruction) = (Inst::new(prefix.instruction), &target[prefix.instruction]);
        inst.operands[instruction.operands.iter().position(|it| it.kind == OperandKind::Condition)?] = first.0.into();
        let form = instruction.forms.iter().find(|form| form.requires.holds(self.processor.now.features))?;
        Some(Reading::new(inst, form))
    }

    /// Most statements are like an earlier one, and mean the same unless they use a name.
    fn remembered_readings(
        &mut self,
        text: &mut Cursor,
        predicate: Option<ConditionId>,
    ) -> Result<Rc<[Reading]>, String> {
        const MOST: usize = 1 << 16;
        let context = (predicate, self.processor.now.features);
        if let Some((_, readings)) = self.remembered.get(text.0).filter(|known| known.0 == context) {
            return Ok(readings.clone());
        }
        self.uses_name = false;
        let (whole, readings): (_, Rc<[_]>) = (text.0, self.readings(text, predicate)?.into());
        if !self.uses_name && self.remembered.len() < MOST && readings.iter().all(|it| it.address.is_none()) {
            self.remembered.insert(whole.into(), (context, readings.clone()));
        }
        Ok(readings)
    }

    pub(super) fn instruction(&mut self, text: &mut Cursor, predicate: Option<ConditionId>) -> Result<(), String> {
        let target = self.target;
        let readings = self.remembered_readings(text, predicate)?;
        if readings[0].is_bare_distance {
            self.warn("a number here is a distance, as LLVM reads it, not an address".into());
        }
        let (inst, processor) = (&readings[0].inst, &mut self.processor);
        processor.used = Some(Features(processor.used.unwrap_or_default().0 | processor.now.features.0));
        if let Some(prefix) = target.prefixes.iter().find(|prefix| prefix.instruction == inst.instruction)
            && let Some(condition) = condition_of(target, inst)
        {
            let covered = prefix.covers.iter().rev();
            self.predicates = covered.map(|&same| if same { condition } else { target[condition].inverse }).collect();
        }
        let slots = self.forms.delay_bytes(inst.instruction);
        self.push(Part::Instruction(readings));
        if slots > 0 && target.assembly.fills_slots.is_some_and(|fills| fills.holds(self.processor.now.features)) {
            self.push(Part::Raw(Raw::Code(self.forms.empty_slot_bytes(slots))));
        }
        Ok(())
    }
}
