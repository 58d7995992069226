//! Sets of constants. One that is given by its decoder is inverted by trying every value of its field.

use super::evaluator::Evaluator;
use super::field::Fields;
use super::formula::Formula;
use super::handle::RecordId;
use super::kind::Kind;
use crate::diagnostic::{Checked, Failed};
use tdl_tables::{Immediate, ImmediateId, PcRelative, Type};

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

impl Evaluator<'_> {
    /// Enters an immediate in the tables on its first use. Without a record, it is the set of all constants.
    pub fn immediate_id(&mut self, record: Option<RecordId>) -> Checked<ImmediateId> {
        if let Some(known) = self.memos.immediate_ids.get(&record) {
            return known.ok_or(Failed);
        }
        let read = record.map_or(Ok(ANY), |record| self.reading(record, immediate));
        let id = read.map(|immediate| {
            self.immediates.push(immediate);
            ImmediateId((self.immediates.len() - 1) as u16)
        });
        self.memos.immediate_ids.insert(record, id.as_ref().ok().copied());
        id
    }

    /// Reports the mistakes of those that nothing uses, and leaves them out of the tables.
    pub fn check_unused_immediates(&mut self) {
        for record in self.all(Kind::Immediate).to_vec() {
            if !self.memos.immediate_ids.contains_key(&Some(record)) {
                let _ = self.reading(record, immediate);
            }
        }
    }
}

fn immediate(record: &mut Fields) -> Checked<Immediate> {
    let pc_relative = PcRelative { bias: record.or("bias", 0)?, align: record.power_of_two("align", Some(1))? };
    let table = inverse_table(record)?;
    let immediate = Immediate {
        name: record.leaked_name()?,
        min: table.first().map_or_else(|| record.or("min", ANY.min), |least| Ok(least.0))?,
        max: table.last().map_or_else(|| record.or("max", ANY.max), |most| Ok(most.0))?,
        multiple_of: record.power_of_two("multiple_of", Some(1))?,
        nonzero: record.or("nonzero", false)?,
        table,
        pc_relative: record.or("pc_relative", false)?.then_some(pc_relative),
        region_bits: record.or("region_bits", 0)?,
        relocations: record.or("relocations", &[][..])?,
        names: record.or("names", &[][..])?,
        unsigned: record.or("unsigned", false)?,
    };
    if immediate.min > immediate.max {
        return Err(record.blame(format!("`{}` is empty: `min` is above `max`", immediate.name)));
    }
    if immediate.region_bits >= 64 || immediate.region_bits > 0 && immediate.pc_relative.is_some() {
        return Err(record.blame("`region_bits` is below 64, and not for a `pc_relative` immediate".into()));
    }
    Ok(immediate)
}

fn inverse_table(record: &mut Fields) -> Checked<&'static [(i64, u32)]> {
    if record.plain_entry("decode")?.is_none() {
        return Ok(&[]);
    }
    let span = record.span;
    let bits @ 1..=MAX_FIELD_BITS = record.required("field_bits")? else {
        return Err(record.blame(format!("`field_bits` is from 1 to {MAX_FIELD_BITS}")));
    };
    let word = record.evaluator.word(span)?;
    let ty = record.or("type", word)?;
    let decode = record.function("decode", &[Type::int(bits)], ty)?.ok_or(Failed)?;
    let valid = record.function("valid", &[Type::int(bits)], Type::I1)?;
    record.evaluator.spend(1 << bits, span)?;
    let (mut fields, mut table): (Vec<u32>, _) = ((0..1 << bits).collect(), Vec::new());
    if let Some(valid) = valid {
        let all = std::mem::take(&mut fields);
        Formula::new(&valid).evaluate_each(&all, |field, holds| fields.extend((holds != 0).then_some(field)));
    }
    Formula::new(&decode).evaluate_each(&fields, |field, value| table.push((value, field)));
    table.sort_unstable();
    table.dedup_by_key(|entry| entry.0);
    if table.is_empty() {
        return Err(record.blame("no value of the field is valid".into()));
    }
    Ok(table.leak())
}
