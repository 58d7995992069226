//! Fills in addresses, by what the description says each relocation's number is for.

use crate::fields::{Slot, slot_at, slots};
use crate::inputs::{Inputs, Kind, Relocation, Result, Value, fail, shown};
use crate::place::Layout;
use crate::site::{Complaint, Datum, LowPart, Operation, Site};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use tdl_tables::{DatumWidth, RelocationId, Target, Type};
use tdlc_machine::{Decoder, SymbolKind};

/// An unwind index keeps a distance in all but the top bit of a word.
const INDEX_DISTANCE: DatumWidth = DatumWidth::Bits(31);

/// All that the description does with one number.
struct Uses {
    declared: &'static tdl_tables::Relocation,
    slots: Vec<Slot>,
    datum: Option<Datum>,
    is_marker: bool,
}

impl Uses {
    fn of(target: &'static Target, number: u32) -> Option<Uses> {
        let own = RelocationId(target.relocations.iter().position(|it| it.number == number)? as u8);
        let (elf, slots, declared) = (&target.elf, slots(target, number), &target.relocations[own.index()]);
        let datum = |operation, width, id: RelocationId| {
            let relocation = &target.relocations[id.index()];
            Datum { relocation, width, operation, formula: relocation.value }
        };
        let sized = |operation, bytes: u8, id| datum(operation, DatumWidth::Bits(bytes.clamp(1, 8) * 8), id);
        let operation = if declared.application.adds { Operation::Add } else { Operation::Absolute };
        let stated = declared.application.datum.map(|width| datum(operation, width, own));
        let absolute = elf.absolute.iter().map(|it| sized(Operation::Absolute, it.0, it.1));
        let relative = elf.relative.iter().map(|it| sized(Operation::Relative, it.0, it.1));
        let differences = elf.relaxation.iter().flat_map(|it| it.differences);
        let differences =
            differences.flat_map(|it| [sized(Operation::Add, it.0, it.1), sized(Operation::Subtract, it.0, it.2)]);
        let indexed = elf.unwind_index.map(|it| datum(Operation::Relative, INDEX_DISTANCE, it.relocation));
        let indexed = indexed.map(|it| Datum { formula: None, ..it });
        // One that no instruction takes, and that has a modifier, is how a word of data is written with that.
        let modified = slots.is_empty() && declared.modifier.is_some();
        let modified = modified.then(|| sized(Operation::Absolute, target.word_bits / 8, own));
        let mut all =
            stated.into_iter().chain(absolute).chain(relative).chain(differences).chain(indexed).chain(modified);
        let datum = all.find(|it| it.relocation.number == number);
        // Zero is no relocation, unless the description makes it one.
        let is_marker = elf.relaxation.is_some_and(|it| target[it.marker].number == number)
            || number == 0 && datum.is_none() && slots.is_empty();
        Some(Uses { declared, slots, datum, is_marker })
    }
}

/// The relocations of one section.
struct Relocator<'a> {
    inputs: &'a Inputs,
    layout: &'a Layout,
    decoder: &'a Decoder,
    known: &'a FxHashMap<u32, Option<Uses>>,
    section: u32,
    start: u64,
    bytes: &'a [u8],
    relocations: &'a [Relocation],
    by_offset: OnceCell<FxHashMap<u64, Vec<&'a Relocation>>>,
}

pub(crate) fn relocate(inputs: &mut Inputs, layout: &Layout, decoder: &Decoder) -> Result<()> {
    let mut known = FxHashMap::default();
    for (section, start) in (0..).zip(&layout.addresses).filter_map(|(index, start)| Some((index, (*start)?))) {
        let own = &inputs.sections[section as usize];
        let (bytes, relocations, by_offset) = (&own.bytes, &own.relocations, OnceCell::new());
        for relocation in relocations {
            known.entry(relocation.number).or_insert_with(|| Uses::of(inputs.target, relocation.number));
        }
        let relocator =
            Relocator { inputs, layout, decoder, known: &known, section, start, bytes, relocations, by_offset };
        inputs.sections[section as usize].bytes = relocator.run()?;
    }
    Ok(())
}

impl Relocator<'_> {
    fn run(&self) -> Result<Vec<u8>> {
        let (mut bytes, low_parts, mut carried) = (self.bytes.to_vec(), self.low_parts(), None);
        for (position, relocation) in self.relocations.iter().enumerate() {
            let uses = self.known[&relocation.number].as_ref();
            let patch = match uses {
                None if relocation.number == 0 => continue,
                None => Err(format!("is not in the description of `{}`", self.inputs.target.name)),
                Some(uses) if uses.is_marker => continue,
                Some(uses) => match uses.datum.filter(|_| self.is_data(relocation, uses)) {
                    Some(datum) => self.datum(position, uses, datum, &mut carried),
                    None => self.instruction(relocation, uses, low_parts.get(position).copied().flatten()),
                },
            };
            match patch {
                Ok(patch) => bytes.iter_mut().skip(relocation.offset as usize).zip(patch).for_each(|it| *it.0 = it.1),
                Err(complaint) => report(self.inputs, self.section, relocation, uses, &complaint)?,
            }
        }
        Ok(bytes)
    }

    fn site(&self, relocation: &Relocation, uses: &Uses) -> std::result::Result<Site<'_>, Complaint> {
        let Relocator { inputs, layout, .. } = *self;
        let place = match uses.declared.application.origin {
            Some(name) => (inputs.named(name.as_bytes()).and_then(|symbol| layout.address_of(inputs, symbol)))
                .ok_or_else(|| format!("counts from `{name}`, which is undefined"))?,
            None => self.start.wrapping_add(relocation.offset),
        };
        Ok(Site {
            target: inputs.target,
            bytes: self.bytes_at(relocation),
            place: place as i64,
            symbol: relocation.symbol.map_or(Some(0), |symbol| layout.address(inputs, symbol)).map(|it| it as i64),
            addend: relocation.addend,
            low_part: None,
        })
    }

    fn bytes_at(&self, relocation: &Relocation) -> &[u8] {
        self.bytes.get(relocation.offset as usize..).unwrap_or_default()
    }

    fn slot<'a>(&self, relocation: &Relocation, uses: &'a Uses) -> std::result::Result<(&'a Slot, u128), &'static str> {
        slot_at(self.decoder, &uses.slots, self.bytes_at(relocation), relocation.addend.is_some())
    }

    /// A number may serve both data and instructions.
    fn is_data(&self, relocation: &Relocation, uses: &Uses) -> bool {
        let is_in_code = self.inputs.sections[self.section as usize].kind == Kind::Code;
        let is_marked = || self.inputs.is_code_at(self.section, relocation.offset);
        uses.declared.application.at_field
            || uses.slots.is_empty()
            || !is_marked().unwrap_or(is_in_code)
            || self.slot(relocation, uses).is_err() && is_marked().is_none()
    }

    /// Relocations of one datum follow one another. Only the last one's value need fit, so the others' are `carried`.
    fn datum(
        &self,
        position: usize,
        uses: &Uses,
        datum: Datum,
        carried: &mut Option<i64>,
    ) -> std::result::Result<Vec<u8>, Complaint> {
        let (relocation, section) = (&self.relocations[position], &self.inputs.sections[self.section as usize]);
        let site = self.site(relocation, uses)?;
        let mut value = site.datum(datum, carried.take())?;
        // Marks debug information about what was dropped. In a list of ranges, zero would be the end.
        if section.kind == Kind::Debug && site.symbol.is_none() && datum.operation == Operation::Absolute {
            value = matches!(&*section.name, b".debug_ranges" | b".debug_loc").into();
        }
        let next = self.relocations.get(position + 1).filter(|next| next.offset == relocation.offset);
        if next.and_then(|next| self.known[&next.number].as_ref()?.datum).is_some_and(|next| next.width == datum.width)
        {
            *carried = Some(value);
            return Ok(Vec::new());
        }
        site.datum_bytes(datum.width, value)
    }

    fn instruction(
        &self,
        relocation: &Relocation,
        uses: &Uses,
        low_part: Option<LowPart>,
    ) -> std::result::Result<Vec<u8>, Complaint> {
        let (slot, mut bits) = self.slot(relocation, uses)?;
        let (whole, whole_uses) = match slot.relocation.completes {
            Some(first) => {
                self.completed(relocation, first).ok_or("does not name the instruction that it completes")?
            }
            None => (relocation, uses),
        };
        let mut site = Site { low_part, ..self.site(whole, whole_uses)? };
        if let Some(other) = whole_uses.declared.application.absolute
            && let (first, first_bits) = self.slot(whole, whole_uses)?
            && site.needs_absolute(first)
            && let Some(turned) = first.turned_into(site.target, other, first_bits)
        {
            (site.place, bits) = (0, if slot.relocation.completes.is_none() { turned } else { bits });
        }
        if let Some(other) = slot.relocation.application.becomes {
            bits = slot.turned_into(site.target, other, bits).ok_or("is not on an instruction that takes it")?;
        }
        site.instruction(slot, bits)
    }

    /// The relocation at the place of this one's symbol: `first`, or another of the same operand.
    fn completed(&self, relocation: &Relocation, first: RelocationId) -> Option<(&Relocation, &Uses)> {
        let Value::At(section, offset) = self.inputs.resolved(relocation.symbol?).value else { return None };
        let by_offset = self.by_offset.get_or_init(|| {
            let mut all = FxHashMap::<_, Vec<_>>::default();
            self.relocations.iter().for_each(|it| all.entry(it.offset).or_default().push(it));
            all
        });
        let there = by_offset.get(&offset).filter(|_| section == self.section)?.iter();
        let mut there = there.filter_map(|&it| Some((it, self.known[&it.number].as_ref()?)));
        there.find(|(_, uses)| uses.slots.iter().any(|slot| slot.immediate.relocations.contains(&first)))
    }

    /// For each relocation that holds only the upper part of its addend, the part that a later one holds.
    fn low_parts(&self) -> Vec<Option<LowPart>> {
        let target = self.inputs.target;
        if target.relocations.iter().all(|relocation| relocation.low_part.is_none()) {
            return Vec::new();
        }
        let (mut parts, mut next) = (vec![None; self.relocations.len()], FxHashMap::<_, &Relocation>::default());
        for (part, relocation) in parts.iter_mut().zip(self.relocations).rev() {
            let kind = self.known[&relocation.number].as_ref().and_then(|uses| uses.slots.first()?.relocation.low_part);
            *part = kind.and_then(|kind| {
                let low = next.get(&(target[kind].number, relocation.symbol))?;
                let (slot, bits) = self.slot(low, self.known[&low.number].as_ref()?).ok()?;
                Some(LowPart { value: Type::int(slot.width() as u8).wrap(slot.value(bits)?), bits: slot.width() })
            });
            next.insert((relocation.number, relocation.symbol), relocation);
        }
        parts
    }
}

fn report(inputs: &Inputs, section: u32, relocation: &Relocation, uses: Option<&Uses>, complaint: &str) -> Result<()> {
    let name = uses.map_or_else(|| relocation.number.to_string(), |uses| uses.declared.name.into());
    let symbol = relocation.symbol.map(|symbol| inputs.resolved(symbol));
    let to = symbol.map_or(String::new(), |symbol| match symbol.value {
        Value::At(section, offset) if symbol.kind == SymbolKind::Unknown && symbol.shared.is_none() => {
            format!(" to {}", inputs.describe(section, offset.wrapping_add_signed(relocation.addend.unwrap_or(0))))
        }
        _ => format!(" to `{}`", shown(&symbol.name)),
    });
    let is_debug = inputs.sections[section as usize].kind == Kind::Debug;
    let advice = if is_debug { "; strip the debug information to do without it" } else { "" };
    fail(format!(
        "the relocation {name}{to}, from {}, {complaint}{advice}",
        inputs.describe(section, relocation.offset)
    ))
}
