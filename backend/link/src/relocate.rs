//! Fills in addresses, by what the description says each relocation's number is for.

use crate::fields::{Slot, read_number, slot_at, slots};
use crate::place::Layout;
use crate::{Kind, Linker, Relocation, Result, Value, fail, shown};
use rustc_hash::FxHashMap;
use tdl_tables::{Immediate, RelocationId, Target, Type};
use tdlc_machine::SymbolKind;
use tdlc_machine::encode::{fits_bytes, write_encoding, write_number};

/// All that the description does with one number.
struct Uses {
    name: &'static str,
    slots: Vec<Slot>,
    data: Option<(Datum, u8, RelocationId)>,
    is_marker: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Datum {
    Absolute,
    Relative,
    Add,
    Subtract,
}

impl Uses {
    fn of(target: &'static Target, number: u32) -> Option<Uses> {
        let own = target.relocations.iter().position(|it| it.number == number)?;
        let (elf, slots) = (&target.elf, slots(target, number));
        let absolute = elf.absolute.iter().map(|&(bytes, id)| (Datum::Absolute, bytes, id));
        let relative = elf.relative.iter().map(|&(bytes, id)| (Datum::Relative, bytes, id));
        let differences = elf.relaxation.iter().flat_map(|it| it.differences);
        let differences = differences.flat_map(|it| [(Datum::Add, it.0, it.1), (Datum::Subtract, it.0, it.2)]);
        // One that no instruction takes, and that has a modifier, is how a word of data is written with that.
        let modified = (slots.is_empty() && target.relocations[own].modifier.is_some()).then_some((
            Datum::Absolute,
            target.word_bits / 8,
            RelocationId(own as u8),
        ));
        let data = absolute.chain(relative).chain(differences).find(|it| target[it.2].number == number).or(modified);
        let is_marker = elf.relaxation.is_some_and(|it| target[it.marker].number == number);
        Some(Uses { name: target.relocations[own].name, slots, data, is_marker })
    }
}

/// One relocation, with its symbol and its place known.
struct Site<'a> {
    target: &'static Target,
    /// From the place to the end of its section.
    bytes: &'a [u8],
    place: i64,
    symbol: i64,
    addend: Option<i64>,
    low_part: Option<LowPart>,
    is_absent: bool,
}

/// The rest of an addend that is kept in two instructions.
#[derive(Clone, Copy)]
struct LowPart {
    value: i64,
    bits: u32,
}

/// What is wrong with a relocation, as the end of a sentence.
type Complaint = String;

pub(crate) fn relocate(linker: &mut Linker, layout: &Layout) -> Result<()> {
    let target = linker.target;
    let (mut known, mut patch) = (FxHashMap::default(), Vec::new());
    for (index, start) in (0..).zip(&layout.addresses).filter_map(|(index, start)| Some((index, (*start)?))) {
        let mut bytes = std::mem::take(&mut linker.sections[index as usize].bytes);
        let section = &linker.sections[index as usize];
        for relocation in &section.relocations {
            known.entry(relocation.number).or_insert_with(|| Uses::of(target, relocation.number));
        }
        let low_parts = low_parts(target, &known, &section.relocations, &bytes);
        let by_place = std::cell::LazyCell::new(|| {
            section.relocations.iter().map(|it| ((it.offset, it.number), it)).collect::<FxHashMap<_, _>>()
        });
        for (position, relocation) in section.relocations.iter().enumerate() {
            let &Relocation { offset, number, .. } = relocation;
            let uses = known[&number].as_ref();
            let complain = |complaint: Complaint| report(linker, index, relocation, uses, &complaint);
            let Some(uses) = uses else {
                // Zero is no relocation, unless the description makes it one.
                if number == 0 {
                    continue;
                }
                return complain(format!("is not in the description of `{}`", target.name));
            };
            let completed = uses.slots.first().and_then(|slot| slot.relocation.completes).map(|first| {
                let Value::At(home, marked) = linker.resolved(relocation.symbol?).value else { return None };
                by_place.get(&(marked, target[first].number)).copied().filter(|_| home == index)
            });
            let Some(whole) = completed.unwrap_or(Some(relocation)) else {
                return complain("does not name the instruction that it completes".into());
            };
            let (symbol, addend) =
                (whole.symbol.map_or(Some(0), |symbol| address(linker, layout, symbol)), whole.addend);
            let site = Site {
                target,
                bytes: bytes.get(offset as usize..).unwrap_or_default(),
                place: start.wrapping_add(whole.offset) as i64,
                symbol: symbol.unwrap_or(0) as i64,
                addend,
                low_part: low_parts.get(position).copied().flatten(),
                is_absent: symbol.is_none(),
            };
            patch.clear();
            let done = match uses.data {
                _ if uses.is_marker => Ok(()),
                Some((Datum::Absolute, size, _)) if site.is_absent && section.kind == Kind::Debug => {
                    site.tombstone(&section.name, size, &mut patch)
                }
                // A number may serve both data and instructions.
                Some(datum) if section.kind != Kind::Code || slot_at(target, &uses.slots, site.bytes).is_none() => {
                    site.datum(datum, &mut patch)
                }
                _ => site.instruction(&uses.slots, &mut patch),
            };
            done.or_else(complain)?;
            bytes.iter_mut().skip(offset as usize).zip(&patch).for_each(|(old, new)| *old = *new);
        }
        linker.sections[index as usize].bytes = bytes;
    }
    Ok(())
}

/// For each relocation that holds only the upper part of its addend, the part that a later one holds.
fn low_parts(
    target: &Target,
    known: &FxHashMap<u32, Option<Uses>>,
    relocations: &[Relocation],
    bytes: &[u8],
) -> Vec<Option<LowPart>> {
    if target.relocations.iter().all(|relocation| relocation.low_part.is_none()) {
        return Vec::new();
    }
    let (mut parts, mut next) = (vec![None; relocations.len()], FxHashMap::<_, &Relocation>::default());
    for (part, relocation) in parts.iter_mut().zip(relocations).rev() {
        let kind = known[&relocation.number].as_ref().and_then(|uses| uses.slots.first()?.relocation.low_part);
        *part = kind.and_then(|kind| {
            let low = next.get(&(target[kind].number, relocation.symbol))?;
            let (slot, bits) = slot_at(target, &known[&low.number].as_ref()?.slots, bytes.get(low.offset as usize..)?)?;
            Some(LowPart { value: Type::int(slot.width() as u8).wrap(slot.value(bits)?), bits: slot.width() })
        });
        next.insert((relocation.number, relocation.symbol), relocation);
    }
    parts
}

/// None for a symbol that is undefined or was dropped. That of a thread's variable counts from the thread pointer.
pub(crate) fn address(linker: &Linker, layout: &Layout, symbol: u32) -> Option<u64> {
    match linker.resolved(symbol).value {
        Value::Undefined => None,
        Value::Absolute(address) => Some(address),
        Value::At(section, offset) => {
            let is_threads = linker.sections[section as usize].kind == Kind::ThreadData;
            let origin = if is_threads { layout.thread_base } else { 0 };
            Some(layout.addresses[section as usize]?.wrapping_add(offset).wrapping_sub(origin))
        }
    }
}

fn report(linker: &Linker, section: u32, relocation: &Relocation, uses: Option<&Uses>, complaint: &str) -> Result<()> {
    let name = uses.map_or_else(|| relocation.number.to_string(), |uses| uses.name.into());
    let symbol = relocation.symbol.map(|symbol| linker.resolved(symbol));
    let to = symbol.map_or(String::new(), |symbol| match symbol.value {
        Value::At(section, offset) if symbol.kind == SymbolKind::Unknown && symbol.shared.is_none() => {
            format!(" to {}", linker.describe(section, offset.wrapping_add_signed(relocation.addend.unwrap_or(0))))
        }
        _ => format!(" to `{}`", shown(&symbol.name)),
    });
    let is_debug = linker.sections[section as usize].kind == Kind::Debug;
    let advice = if is_debug { "; strip the debug information to do without it" } else { "" };
    fail(format!(
        "the relocation {name}{to}, from {}, {complaint}{advice}",
        linker.describe(section, relocation.offset)
    ))
}

impl Site<'_> {
    fn old(&self, size: u8) -> std::result::Result<i64, Complaint> {
        let bytes = self.bytes.get(..size.into()).ok_or("lies beyond the end of its section")?;
        Ok(Type::int(8 * size).wrap(read_number(self.target, bytes) as i64))
    }

    /// Marks debug information about what was dropped. In a list of ranges, zero would be the end.
    fn tombstone(&self, section: &[u8], size: u8, out: &mut Vec<u8>) -> std::result::Result<(), Complaint> {
        self.old(size)?;
        write_number(self.target, matches!(section, b".debug_ranges" | b".debug_loc").into(), size, out);
        Ok(())
    }

    fn datum(
        &self,
        (datum, size, id): (Datum, u8, RelocationId),
        out: &mut Vec<u8>,
    ) -> std::result::Result<(), Complaint> {
        let (old, word) = (self.old(size)?, self.target.word());
        let in_place = if matches!(datum, Datum::Add | Datum::Subtract) { 0 } else { old };
        let sum = self.symbol.wrapping_add(self.addend.unwrap_or(in_place));
        let value = match (datum, self.target[id].value) {
            (Datum::Add, _) => old.wrapping_add(sum),
            (Datum::Subtract, _) => old.wrapping_sub(sum),
            (_, Some(formula)) => formula.evaluate(&[sum, self.place]).ok_or("has no value")?,
            (Datum::Absolute, None) => sum,
            (Datum::Relative, None) => word.wrap(sum.wrapping_sub(self.place)),
        };
        let fits = match datum {
            Datum::Add | Datum::Subtract => true,
            Datum::Absolute => fits_bytes(word.wrap(value), size),
            Datum::Relative => Type::int(8 * size).wrap(value) == value,
        };
        if !fits {
            return Err(format!("overflows: {value} does not fit in {size} byte{}", if size == 1 { "" } else { "s" }));
        }
        write_number(self.target, value, size, out);
        Ok(())
    }

    fn instruction(&self, slots: &[Slot], out: &mut Vec<u8>) -> std::result::Result<(), Complaint> {
        let (slot, bits) = slot_at(self.target, slots, self.bytes).ok_or("is not on an instruction that takes it")?;
        // One that fills no bits only marks its instruction, for a linker that relaxes.
        if slot.mask() == 0 {
            return Ok(());
        }
        let mut addend = self.addend.or_else(|| slot.value(bits)).ok_or("has an addend that cannot be read")?;
        if self.addend.is_none() && slot.relocation.low_part.is_some() {
            let low = self.low_part.ok_or("is not followed by the relocation of its low part")?;
            addend = addend.unbounded_shl(low.bits).wrapping_add(low.value);
        }
        let mut field = self.field(slot, self.symbol.wrapping_add(addend));
        if field.is_err() && self.is_absent && slot.is_destination {
            // A call of a weak function that is absent is never made, so it may go anywhere.
            let bias = slot.immediate.pc_relative.map_or(0, |pc| pc.bias);
            field = self.field(slot, self.place.wrapping_add(i64::from(slot.bytes) - i64::from(bias)));
        }
        write_encoding(self.target, bits & !slot.mask() | slot.bits(field?), slot.bytes, out);
        Ok(())
    }

    /// What the operand reads as, for the symbol plus the addend.
    fn field(&self, slot: &Slot, sum: i64) -> std::result::Result<i64, Complaint> {
        let (word, immediate) = (self.target.word(), slot.immediate);
        // The mark on a function's address is no part of a place to go to.
        let mark = i64::from(self.target.elf.code_address_bits) & (i64::from(immediate.multiple_of) - 1);
        let sum = if slot.is_destination { sum & !mark } else { sum };
        let value = match (slot.relocation.value, immediate.pc_relative) {
            (Some(formula), _) => formula.evaluate(&[sum, self.place]).ok_or("has no value")?,
            (None, Some(pc)) => {
                let origin = self.place.wrapping_add(pc.bias.into()) & -i64::from(pc.align.max(1));
                sum.wrapping_add(pc.bias.into()).wrapping_sub(origin)
            }
            (None, None) if immediate.region_bits > 0 => sum & Type::int(immediate.region_bits).mask() as i64,
            (None, None) => sum,
        };
        let (region, end) = (u32::from(immediate.region_bits), self.place.wrapping_add(slot.bytes.into()));
        if region > 0 && ((sum ^ end) as u64 & word.mask()).unbounded_shr(region) != 0 {
            return Err(format!("overflows: {sum:#x} is not in the instruction's own block of 2^{region} bytes"));
        }
        // Addresses wrap, so either reading of the word will do. Zero is ruled out only to prefer another form.
        let (signed, set) = (word.wrap(value), Immediate { nonzero: false, ..*immediate });
        set.encode(signed).or(set.encode(signed & word.mask() as i64)).ok_or_else(|| {
            let Immediate { min, max, multiple_of, .. } = set;
            match (min..=max).contains(&signed) {
                _ if !set.table.is_empty() => format!("overflows: `{}` cannot encode {signed}", set.name),
                true => format!("is misaligned: {signed} is not a multiple of {multiple_of}"),
                false => format!("overflows: {signed} is not between {min} and {max}"),
            }
        })
    }
}
