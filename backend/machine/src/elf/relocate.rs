//! Decides what the linker is told about each address and difference.
//!
//! A local place is best named as its section plus an offset, which needs no symbol of its own. That fails wherever
//! the linker looks at the symbol: if it shrinks or merges the section, if the symbol is a function's or a thread's,
//! or if the addend is already in an instruction.

use super::image::{Address, Difference, Image, Reference, Relocation, Symbol, Value};
use crate::encode::fits_bytes;
use crate::{Binding, Object, ObjectError, SectionFlags, SymbolKind};
use rustc_hash::FxHashMap;
use tdl_tables::Target;

/// The name of a symbol for a place that has none. Linkers drop names that begin like this.
const ANONYMOUS: &str = ".L0";

pub(super) fn relocate(object: &Object, image: &mut Image) -> Result<(), ObjectError> {
    let target = object.subtarget.target;
    let relaxing = target.elf.relaxation.is_some_and(|it| it.requires.holds(object.subtarget.features))
        || image.sections.iter().any(|section| section.shrinks);
    for difference in std::mem::take(&mut image.differences) {
        resolve_difference(target, image, &difference)?;
    }
    let mut anonymous = FxHashMap::default();
    for reference in std::mem::take(&mut image.references) {
        let Reference { section, offset, relocation, mut to, mut addend, data_bytes } = reference;
        if let Address::Symbol(index) = to
            && let Symbol { value: Value::Alias(of, distance), ref name, .. } = image.symbols[index as usize]
        {
            if distance != 0 && data_bytes == 0 && !target.elf.rela {
                let name = name.escape_ascii();
                return Err(ObjectError::new(format!("an instruction cannot hold the offset of the alias \"{name}\"")));
            }
            (to, addend) = (Address::Symbol(of), addend.wrapping_add(distance));
        }
        let plain = !relaxing && data_bytes > 0 && target[relocation].modifier.is_none();
        let symbol = match (to, by_section(image, to, addend).filter(|_| plain)) {
            (Address::Nothing, _) => None,
            (_, Some((section, offset))) => {
                addend = addend.wrapping_add_unsigned(offset);
                Some(section_symbol(image, section))
            }
            (Address::Symbol(index), None) => Some(keep(image, index)?),
            (Address::At(section, offset), None) => {
                Some(*anonymous.entry((section, offset)).or_insert_with(|| image.add_local(ANONYMOUS, section, offset)))
            }
        };
        let placed = &mut image.sections[section as usize];
        if !target.elf.rela && data_bytes > 0 {
            placed.patches.push((offset, addend, data_bytes));
        }
        placed.relocations.push(Relocation { offset, number: target[relocation].number, symbol, addend });
    }
    for section in &mut image.sections {
        // Stable, as the order at one offset matters.
        section.relocations.sort_by_key(|relocation| relocation.offset);
        super::pairs::order_pairs(target, &mut section.relocations);
    }
    Ok(())
}

fn keep(image: &mut Image, index: u32) -> Result<u32, ObjectError> {
    let symbol = &mut image.symbols[index as usize];
    if symbol.binding == Binding::Private && symbol.value == Value::Undefined {
        return Err(ObjectError::new(format!("the local symbol \"{}\" is not defined", symbol.name.escape_ascii())));
    }
    if symbol.name.is_empty() {
        symbol.name = ANONYMOUS.as_bytes().into();
    }
    symbol.needed = true;
    Ok(index)
}

fn location(image: &Image, address: Address) -> Option<(u32, u64)> {
    match address {
        Address::At(section, offset) => Some((section, offset)),
        Address::Symbol(index) => match image.symbols[index as usize].value {
            Value::At(section, offset) => Some((section, offset)),
            _ => None,
        },
        Address::Nothing => None,
    }
}

fn by_section(image: &Image, address: Address, addend: i64) -> Option<(u32, u64)> {
    if let Address::Symbol(index) = address {
        let symbol = &image.symbols[index as usize];
        if !symbol.is_local() || matches!(symbol.kind, SymbolKind::Function | SymbolKind::ThreadLocal) {
            return None;
        }
    }
    let (section, offset) = location(image, address)?;
    let flags = image.sections[section as usize].section.flags;
    let moves = flags.contains(SectionFlags::THREAD_LOCAL) || flags.contains(SectionFlags::MERGE) && addend != 0;
    (!moves).then_some((section, offset))
}

fn section_symbol(image: &mut Image, section: u32) -> u32 {
    image.sections[section as usize].symbol.unwrap_or_else(|| {
        let value = Value::At(section, 0);
        let symbol = image.add_symbol(Symbol { binding: Binding::Local, value, is_section: true, ..Symbol::default() });
        *image.sections[section as usize].symbol.insert(symbol)
    })
}

fn resolve_difference(target: &Target, image: &mut Image, difference: &Difference) -> Result<(), ObjectError> {
    let &Difference { section, offset, plus, minus, addend, bytes } = difference;
    let fixed = |address| location(image, address).filter(|place| !image.sections[place.0 as usize].shrinks);
    let replaceable = matches!(plus, Address::Symbol(index) if image.symbols[index as usize].binding == Binding::Weak);
    let relative = target.elf.relative.iter().find(|entry| entry.0 == bytes);
    let pair = target.elf.relaxation.iter().flat_map(|it| it.differences).find(|entry| entry.0 == bytes);
    // A linker reads the entries of this table, and looks for one relocation in each.
    let is_read = *image.sections[section as usize].section.name == *b".eh_frame";
    let pair = pair.filter(|_| !is_read || relative.is_none() || location(image, minus) != Some((section, offset)));
    let reference = |relocation, to, addend| Reference { section, offset, relocation, to, addend, data_bytes: bytes };
    match (fixed(plus), fixed(minus), relative, pair) {
        (Some(end), Some(start), ..) if end.0 == start.0 && !replaceable => {
            let value = (end.1.wrapping_sub(start.1) as i64).wrapping_add(addend);
            if !fits_bytes(value, bytes) {
                return Err(ObjectError::new(format!(
                    "a difference of addresses, {value}, does not fit in {bytes} bytes"
                )));
            }
            image.sections[section as usize].patches.push((offset, value, bytes));
        }
        (.., Some(&(_, add, subtract))) => {
            image.references.extend([reference(add, plus, addend), reference(subtract, minus, 0)])
        }
        (_, Some(start), Some(&(_, relative)), _) if start.0 == section => {
            image.references.push(reference(relative, plus, addend.wrapping_add(offset.wrapping_sub(start.1) as i64)));
        }
        _ => {
            let name = image.sections[section as usize].section.name.escape_ascii();
            return Err(ObjectError::new(format!(
                "the target has no relocation for a difference of addresses in \"{name}\""
            )));
        }
    }
    Ok(())
}
