//! Sets of constants. One that is given by its decoder is inverted by trying every value of its field.

use super::formula::Formula;
use super::leak;
use crate::check::{Reading, Term};
use crate::evaluate::{Checked, Evaluator, Failed, Kind, RecordId, Value};
use tdl_tables::{Expr, Immediate, ImmediateId, PcRelative, Type};

const MAX_FIELD_BITS: u8 = 16;

const ANY: Immediate = Immediate {
    name: "any",
    min: i64::MIN,
    max: i64::MAX,
    multiple_of: 1,
    nonzero: false,
    table: &[],
    pc_relative: None,
    region_bits: 0,
    relocations: &[],
    names: &[],
    unsigned: false,
};

impl Evaluator<'_, '_> {
    /// Enters an immediate in the tables on its first use. Without a record, it is the set of all constants.
    pub fn immediate_id(&mut self, record: Option<RecordId>) -> Checked<ImmediateId> {
        if let Some(known) = self.immediate_ids.get(&record) {
            return known.ok_or(Failed);
        }
        let immediate = record.map_or(Ok(ANY), |record| self.reading(record, Self::immediate));
        let id = immediate.map(|immediate| {
            self.immediates.push(immediate);
            ImmediateId((self.immediates.len() - 1) as u16)
        });
        self.immediate_ids.insert(record, id.as_ref().ok().copied());
        id
    }

    /// Reports the mistakes of those that nothing uses, and leaves them out of the tables.
    pub(super) fn check_unused_immediates(&mut self) {
        for record in self.all(Kind::Immediate).to_vec() {
            if !self.immediate_ids.contains_key(&Some(record)) {
                let _ = self.reading(record, Self::immediate);
            }
        }
    }

    fn immediate(&mut self, record: RecordId) -> Checked<Immediate> {
        let pc_relative =
            PcRelative { bias: self.or(record, "bias", 0)?, align: self.power_of_two(record, "align", Some(1))? };
        let table = self.inverse_table(record)?;
        let immediate = Immediate {
            name: self.leaked_name(record)?,
            min: table.first().map_or_else(|| self.or(record, "min", ANY.min), |least| Ok(least.0))?,
            max: table.last().map_or_else(|| self.or(record, "max", ANY.max), |most| Ok(most.0))?,
            multiple_of: self.power_of_two(record, "multiple_of", Some(1))?,
            nonzero: self.or(record, "nonzero", false)?,
            table,
            pc_relative: self.or(record, "pc_relative", false)?.then_some(pc_relative),
            region_bits: self.or(record, "region_bits", 0)?,
            relocations: self.or(record, "relocations", &[][..])?,
            names: self.or(record, "names", &[][..])?,
            unsigned: self.or(record, "unsigned", false)?,
        };
        if immediate.min > immediate.max {
            return Err(self.blame(record, format!("`{}` is empty: `min` is above `max`", immediate.name)));
        }
        if immediate.region_bits >= 64 || immediate.region_bits > 0 && immediate.pc_relative.is_some() {
            return Err(self.blame(record, "`region_bits` is below 64, and not for a `pc_relative` immediate".into()));
        }
        Ok(immediate)
    }

    fn inverse_table(&mut self, record: RecordId) -> Checked<&'static [(i64, u32)]> {
        if self.plain_entry(record, "decode")?.is_none() {
            return Ok(&[]);
        }
        let span = self[record].span;
        let bits @ 1..=MAX_FIELD_BITS = self.required(record, "field_bits")? else {
            return Err(self.blame(record, format!("`field_bits` is from 1 to {MAX_FIELD_BITS}")));
        };
        let word = self.word(span)?;
        let ty = self.or(record, "type", word)?;
        let decode = self.function_field(record, "decode", &[Type::int(bits)], ty)?.ok_or(Failed)?;
        let valid = self.function_field(record, "valid", &[Type::int(bits)], Type::I1)?;
        self.spend(1 << bits, span)?;
        let (mut fields, mut table): (Vec<u32>, _) = ((0..1 << bits).collect(), Vec::new());
        if let Some(valid) = valid {
            let all = std::mem::take(&mut fields);
            Formula::new(&valid).evaluate_each(&all, |field, holds| fields.extend((holds != 0).then_some(field)));
        }
        Formula::new(&decode).evaluate_each(&fields, |field, value| table.push((value, field)));
        table.sort_unstable();
        table.dedup_by_key(|entry| entry.0);
        if table.is_empty() {
            return Err(self.blame(record, "no value of the field is valid".into()));
        }
        Ok(leak(table))
    }

    /// A field that holds a function of constants, as an expression over its parameters. A float may come as its bits.
    pub(super) fn function_field(
        &mut self,
        record: RecordId,
        name: &str,
        parameters: &[Type],
        result: Type,
    ) -> Checked<Option<Expr>> {
        let Some(entry) = self.plain_entry(record, name)? else { return Ok(None) };
        let span = entry.span;
        let arguments: Vec<_> =
            (0..).zip(parameters).map(|(index, ty)| (Value::Term(Term::operand(index, *ty, span)), span)).collect();
        self.traced(entry.trace, |this| {
            let value = this.call(&entry.value, &arguments, span)?;
            let term = this.term(&value, span)?;
            let result = if term.is_float() { result } else { Type::int(result.bits) };
            this.typed(&term, Some(result), Reading::Constants(&vec![true; parameters.len()])).map(Some)
        })
    }
}
