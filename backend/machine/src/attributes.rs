//! A module's build attributes, which tell the linker what its code assumes.

use crate::Object;
use crate::assembler::Assembled;
use crate::encode::write_number;
use tdl_tables::{AttributeValue, Attributes, holding};

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Number(u32),
    Text(String),
}

/// Each tag that holds, with its value.
pub(crate) fn values(object: &Object, attributes: &Attributes) -> Vec<(u32, Value)> {
    let (features, mut seen) = (object.subtarget.features, Vec::new());
    let text = |text: &str| Value::Text(text.replace("{cpu}", object.subtarget.cpu));
    let firsts = holding(attributes.tags, features).filter(|(tag, _)| {
        seen.push(*tag);
        !seen[..seen.len() - 1].contains(tag)
    });
    let values = firsts.filter_map(|&(tag, value)| {
        let value = match value {
            AttributeValue::Number(number) => Value::Number(number),
            AttributeValue::Text(template) => text(template),
            AttributeValue::Parts(parts) => text(&holding(parts, features).copied().collect::<String>()),
            AttributeValue::ModuleFlag(name, pairs) => {
                let flag = object.module_flags.iter().find(|flag| flag.0 == name)?.1;
                Value::Number(pairs.iter().find(|pair| pair.0 == flag).map_or(flag, |pair| pair.1))
            }
        };
        Some((tag, value))
    });
    values.collect()
}

/// What the features imply, and over that what assembly states.
fn with_stated(object: &Object, attributes: &Attributes, assembly: Option<&Assembled>) -> Vec<(u32, Value)> {
    let implied = values(object, attributes);
    let Some(assembly) = assembly else { return implied };
    let implied = implied.into_iter().filter(|it| !assembly.is_file || !attributes.compiler_tags.contains(&it.0));
    let latest: std::collections::BTreeMap<u32, Value> = implied.chain(assembly.attributes.iter().cloned()).collect();
    let mut all = Vec::from_iter(latest);
    all.sort_by_key(|(tag, _)| attributes.tags.iter().position(|it| it.value.0 == *tag).unwrap_or(usize::MAX));
    all
}

/// The contents of the attributes section: one vendor's subsection, about the whole file.
pub(crate) fn section_bytes(object: &Object, attributes: &Attributes, assembly: Option<&Assembled>) -> Vec<u8> {
    const FORMAT_VERSION: u8 = b'A';
    const WHOLE_FILE: u8 = 1;
    let mut tags = Vec::new();
    for (tag, value) in with_stated(object, attributes, assembly) {
        write_unsigned_leb128(tag.into(), &mut tags);
        match value {
            Value::Number(number) => write_unsigned_leb128(number.into(), &mut tags),
            Value::Text(text) => tags.extend(text.bytes().chain([0])),
        }
    }
    let (target, file_bytes) = (object.subtarget.target, 5 + tags.len());
    let mut out = vec![FORMAT_VERSION];
    write_number(target, (4 + attributes.vendor.len() + 1 + file_bytes) as i64, 4, &mut out);
    out.extend(attributes.vendor.bytes().chain([0, WHOLE_FILE]));
    write_number(target, file_bytes as i64, 4, &mut out);
    out.extend(tags);
    out
}

pub(crate) fn write_unsigned_leb128(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
