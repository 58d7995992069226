//! The timing of a core.

use crate::diagnostic::Checked;
use crate::evaluate::{Fields, Value};
use tdl_tables::{ClassTiming, MAX_COPIES, MAX_UNITS, Pipeline};

pub fn pipeline(record: &mut Fields) -> Checked<Pipeline> {
    let units: Vec<(&'static str, u8)> = record.keyed("units")?;
    if units.len() > MAX_UNITS || units.iter().any(|unit| !(1..=MAX_COPIES).contains(&unit.1.into())) {
        return Err(
            record.blame(format!("a pipeline has at most {MAX_UNITS} kinds of unit, and 1 to {MAX_COPIES} of each"))
        );
    }
    let mut classes = Vec::new();
    for entry in record.entries("timing")? {
        let (latency, unit, busy): (u8, Option<&str>, u8) = match record.read(&entry)? {
            Value::Number(..) => (record.read(&entry)?, None, 1),
            _ => match record.read::<Vec<Value>>(&entry)?.len() {
                3 => record.read(&entry).map(|(latency, unit, busy)| (latency, Some(unit), busy))?,
                _ => record.read(&entry).map(|(latency, unit)| (latency, Some(unit), 1))?,
            },
        };
        let index = unit.map(|name| units.iter().position(|unit| unit.0 == name).ok_or(name)).transpose();
        let unit = index.map_err(|name| record.blame(format!("the unit `{name}` is not among the `units`")))?;
        if latency.max(busy) > 100 {
            return Err(record.blame("a latency is at most 100 cycles".into()));
        }
        classes.push((record.key(&entry)?, ClassTiming::new(latency, unit.map(|index| index as u8), busy)));
    }
    let (issue_width, late): (u8, Vec<(&str, i8)>) = (record.or("issue_width", 1)?, record.keyed("late")?);
    if issue_width == 0 || late.iter().any(|entry| entry.1.unsigned_abs() > 20) {
        return Err(record.blame("`issue_width` is at least 1, and `late` between -20 and 20".into()));
    }
    Ok(Pipeline {
        name: record.leaked_name()?,
        cpus: record.required("cpus")?,
        issue_width,
        units: units.leak(),
        classes: classes.leak(),
        late: late.leak(),
        not_forwarded: record.or("not_forwarded", &[][..])?,
        finishes_in_order: record.or("finishes_in_order", false)?,
        overtaking: record.or("overtaking", &[][..])?,
        issues_first: record.or("issues_first", &[][..])?,
        issues_alone: record.or("issues_alone", &[][..])?,
        unroll_count: record.optional("unroll_count")?,
        taken_branch: record.optional("taken_branch")?,
        unroll_threshold: record.optional("unroll_threshold")?,
    })
}
