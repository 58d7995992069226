//! A module's build attributes, which tell the linker what its code assumes.

use crate::assembled::{Assembled, Attribute};
use crate::encode::write_number;
use crate::{LaidOut, Object};
use gimli::leb128::write::Leb128;
use object::read::elf::AttributesSection;
use object::{Endianness, elf};
use std::ops::BitOr;
use tdl_tables::{AttributeValue, Attributes, Features, Target, holding};

/// Each tag that holds, with its value.
pub(crate) fn values(object: &Object, attributes: &Attributes) -> Vec<(u32, Attribute)> {
    let (features, mut seen) = (object.subtarget.features, Vec::new());
    let text = |text: &str| Attribute::Text(text.replace("{cpu}", object.subtarget.cpu));
    let firsts = holding(attributes.tags, features).filter(|(tag, _)| {
        seen.push(*tag);
        !seen[..seen.len() - 1].contains(tag)
    });
    let values = firsts.filter_map(|&(tag, value)| {
        let value = match value {
            AttributeValue::Number(number) => Attribute::Number(number),
            AttributeValue::Text(template) => text(template),
            AttributeValue::Parts(parts) => text(&holding(parts, features).copied().collect::<String>()),
            AttributeValue::ModuleFlag(name, pairs) => {
                let flag = object.module_flags.iter().find(|flag| flag.0 == name)?.1;
                Attribute::Number(pairs.iter().find(|pair| pair.0 == flag).map_or(flag, |pair| pair.1))
            }
        };
        Some((tag, value))
    });
    values.collect()
}

/// What the features imply, and over that what assembly states.
fn with_stated(
    object: &Object,
    attributes: &Attributes,
    assembly: Option<&Assembled<LaidOut>>,
) -> Vec<(u32, Attribute)> {
    let implied = values(object, attributes);
    let Some(assembly) = assembly else { return implied };
    let implied = implied.into_iter().filter(|it| !assembly.is_file || !attributes.compiler_tags.contains(&it.0));
    let latest: std::collections::BTreeMap<u32, Attribute> =
        implied.chain(assembly.attributes.iter().cloned()).collect();
    let mut all = Vec::from_iter(latest);
    all.sort_by_key(|(tag, _)| attributes.tags.iter().position(|it| it.value.0 == *tag).unwrap_or(usize::MAX));
    all
}

/// The contents of the attributes section: one vendor's subsection, about the whole file.
pub(crate) fn section_bytes(
    object: &Object,
    attributes: &Attributes,
    assembly: Option<&Assembled<LaidOut>>,
) -> Vec<u8> {
    const FORMAT_VERSION: u8 = b'A';
    const WHOLE_FILE: u8 = 1;
    let mut tags = Vec::new();
    for (tag, value) in with_stated(object, attributes, assembly) {
        tags.extend_from_slice(Leb128::unsigned(tag.into()).bytes());
        match value {
            Attribute::Number(number) => tags.extend_from_slice(Leb128::unsigned(number.into()).bytes()),
            Attribute::Text(text) => tags.extend(text.bytes().chain([0])),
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

/// The features that the numbers in an attributes section stand for: the inverse of [`values`].
pub fn stated_features(target: &Target, section: &[u8]) -> u128 {
    let Some(attributes) = &target.elf.attributes else { return 0 };
    let numbers = stated_numbers(target, section);
    let with_implied = |features: u128| target.implied(Features(features)).0;
    let stated = numbers.iter().filter_map(|&(tag, number)| {
        attributes.tags.iter().find(|entry| entry.value == (tag, AttributeValue::Number(number)))
    });
    let stated = stated.map(|entry| entry.requires.all.0);
    // A tag that says that a unit lacks some instructions says by its absence that they are there. That holds only if
    // another tag speaks of the unit itself, rather than of a convention that needs it.
    let forms = target.instructions.iter().flat_map(|instruction| instruction.forms);
    let of_forms = forms.fold(0, |all, form| all | form.requires.all.0);
    let units = with_implied(stated.clone().filter(|all| all & !of_forms == 0).fold(0, BitOr::bitor));
    let absent = attributes.tags.iter().filter(|entry| {
        matches!(entry.value.1, AttributeValue::Number(_))
            && entry.requires.all.0 != 0
            && entry.requires.holds(Features(units))
            && numbers.iter().all(|number| number.0 != entry.value.0)
    });
    // Those are the features that build on the unit, and not one that turns it off.
    let extensions = absent.flat_map(|entry| {
        let lacked = (0..target.features.len()).map(|bit| entry.requires.none.0 & of_forms & 1 << bit);
        lacked.filter(move |&feature| with_implied(feature) & entry.requires.all.0 != 0)
    });
    with_implied(extensions.chain(stated).fold(0, BitOr::bitor))
}

/// The tags with numbers that an attributes section has for the whole file, up to where it is damaged.
pub fn stated_numbers(target: &Target, section: &[u8]) -> Vec<(u32, u32)> {
    /// It has a number and then a text. Beyond it, the odd tags have texts.
    const COMPATIBILITY: u32 = 32;
    let Some(attributes) = &target.elf.attributes else { return Vec::new() };
    let endian = if target.big_endian { Endianness::Big } else { Endianness::Little };
    let mut found = Vec::new();
    let mut read = || -> object::Result<()> {
        let vendors = AttributesSection::<elf::FileHeader32<Endianness>>::new(endian, section)?.subsections()?;
        let own = vendors.flatten().filter(|it| it.vendor() == attributes.vendor.as_bytes());
        for scope in own.flat_map(|it| it.subsubsections().flatten()).filter(|it| it.tag() == elf::Tag_File) {
            let mut reader = scope.attributes();
            while let Some(tag) = reader.read_tag()?.map(|tag| tag as u32) {
                let is_text = match attributes.tags.iter().find(|entry| entry.value.0 == tag) {
                    Some(entry) => matches!(entry.value.1, AttributeValue::Text(_) | AttributeValue::Parts(_)),
                    None => tag > COMPATIBILITY && tag % 2 == 1,
                };
                if !is_text {
                    found.push((tag, reader.read_integer()? as u32));
                }
                if is_text || tag == COMPATIBILITY {
                    reader.read_string()?;
                }
            }
        }
        Ok(())
    };
    _ = read();
    found
}
