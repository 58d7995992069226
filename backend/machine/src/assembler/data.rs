//! The directives that write numbers and strings, and those that leave space.

use super::fragment::Part;
use super::reader::Reader;
use super::scan::{Cursor, Outcome};
use crate::assembled::Value;
use crate::encode::{write_encoding, write_number};
use crate::layout::Raw;
use gimli::leb128::write::Leb128;

/// Bounds what the directives of one text may ask for, since it is kept in memory.
const MAX_FILL_BYTES: u64 = 1 << 28;
const MAX_ALIGNMENT: i64 = 1 << 24;

impl Reader<'_> {
    /// Reads the directive if it is one that writes data.
    pub(super) fn data_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, String> {
        let target = self.target;
        match name {
            ".byte" => self.numbers(cursor, 1),
            ".2byte" => self.numbers(cursor, 2),
            ".4byte" => self.numbers(cursor, 4),
            ".8byte" => self.numbers(cursor, 8),
            ".short" | ".hword" | ".half" => self.aligned(2).numbers(cursor, 2),
            ".long" | ".int" => self.aligned(4).numbers(cursor, 4),
            ".quad" | ".dword" | ".xword" => self.aligned(8).numbers(cursor, 8),
            ".word" => {
                let bytes = target.word().bytes().min(4) as u8;
                self.aligned(bytes).numbers(cursor, bytes)
            }
            _ if let Some(bytes) = self.suffix_bytes(name, ".dc") => self.numbers(cursor, bytes),
            ".float" | ".single" | ".dc.s" => self.aligned(4).each_as_bytes(cursor, |_, cursor, out| {
                let value: f32 = cursor.float().ok_or("expected a number")?;
                write_number(target, value.to_bits().into(), 4, out);
                Ok(())
            }),
            ".double" | ".dc.d" => self.aligned(8).each_as_bytes(cursor, |_, cursor, out| {
                let value: f64 = cursor.float().ok_or("expected a number")?;
                write_number(target, value.to_bits() as i64, 8, out);
                Ok(())
            }),
            ".uleb128" | ".sleb128" => self.each_as_bytes(cursor, |reader, cursor, out| {
                let value = reader.constant(cursor)?;
                let encoded = if name == ".sleb128" { Leb128::signed(value) } else { Leb128::unsigned(value as u64) };
                out.extend_from_slice(encoded.bytes());
                Ok(())
            }),
            ".octa" => self.each_as_bytes(cursor, |reader, cursor, out| {
                let mut after = *cursor;
                let radix = if after.eat("0x") { 16 } else { 10 };
                let digits = std::str::from_utf8(after.word()).unwrap_or_default();
                let value = match u128::from_str_radix(digits, radix).ok().filter(|it| it >> 63 != 0) {
                    Some(long) => (*cursor = after, long).1,
                    None => reader.constant(cursor)? as u128,
                };
                out.extend(if target.big_endian { value.to_be_bytes() } else { value.to_le_bytes() });
                Ok(())
            }),
            ".ascii" => self.strings(cursor, 1, false),
            ".asciz" | ".string" | ".string8" => self.strings(cursor, 1, true),
            ".string16" => self.strings(cursor, 2, true),
            ".string32" => self.strings(cursor, 4, true),
            ".string64" => self.strings(cursor, 8, true),
            ".incbin" => self.binary_file(cursor),
            ".inst" => self.encodings(cursor, None),
            _ => return Ok(false),
        }
        .map(|()| true)
    }

    /// Reads the directive if it is one that leaves space.
    pub(super) fn space_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, String> {
        let repeated = self.suffix_bytes(name, ".ds").or(self.suffix_bytes(name, ".dcb"));
        match name {
            _ if let Some(bytes) = repeated.or(matches!(name, ".zero" | ".space" | ".skip").then_some(1)) => {
                let (count, value) = (self.constant(cursor)?, self.optional(cursor)?);
                self.fill(count, bytes, value.unwrap_or(0))
            }
            ".fill" => {
                let (count, size, value) = (self.constant(cursor)?, self.optional(cursor)?, self.optional(cursor)?);
                // GNU as takes four bytes of the value, whatever the size.
                self.fill(count, size.unwrap_or(1).clamp(0, 8) as u8, (value.unwrap_or(0) as u32).into())
            }
            ".nop" | ".nops" => {
                let least: u32 = if cursor.peek().is_some() { self.bounded(cursor)? } else { 1 };
                self.count_filled(least.into())?;
                let (unit, mut bytes) = (self.forms.slot_bytes().max(1), Vec::new());
                self.forms.write_nops(least.next_multiple_of(unit), &mut bytes);
                self.push(Part::Raw(Raw::Code(bytes)));
                Ok(())
            }
            ".org" => self.advance(cursor),
            ".align" => self.align_with_labels(cursor),
            ".p2align" | ".balign" => self.align(cursor, name == ".p2align", 1),
            ".p2alignw" | ".balignw" => self.align(cursor, name == ".p2alignw", 2),
            ".p2alignl" | ".balignl" => self.align(cursor, name == ".p2alignl", 4),
            ".ltorg" | ".pool" => {
                self.push(Part::Raw(Raw::Pool));
                Ok(())
            }
            _ => return Ok(false),
        }
        .map(|()| true)
    }

    /// The size that the ending of a name such as `.dc.l` gives.
    fn suffix_bytes(&self, name: &str, family: &str) -> Option<u8> {
        match name.strip_prefix(family)? {
            ".b" => Some(1),
            ".w" | "" => Some(2),
            ".l" => Some(4),
            ".a" => Some(self.target.word().bytes() as u8),
            _ => None,
        }
    }

    fn each_as_bytes(
        &mut self,
        cursor: &mut Cursor,
        read: impl Fn(&mut Self, &mut Cursor, &mut Vec<u8>) -> Outcome,
    ) -> Outcome {
        let mut bytes = Vec::new();
        self.each(cursor, |reader, cursor| read(reader, cursor, &mut bytes))?;
        self.push(Part::Raw(Raw::Bytes(bytes)));
        Ok(())
    }

    fn numbers(&mut self, cursor: &mut Cursor, bytes: u8) -> Outcome {
        self.each(cursor, |reader, cursor| {
            let value = reader.expression(cursor)?;
            reader.push(Part::Value(value, bytes));
            Ok(())
        })
    }

    fn strings(&mut self, cursor: &mut Cursor, character_bytes: u8, is_terminated: bool) -> Outcome {
        self.each_as_bytes(cursor, |reader, cursor, out| {
            let mut text = cursor.string()?;
            while cursor.peek() == Some(b'"') {
                text.extend(cursor.string()?);
            }
            text.extend(is_terminated.then_some(0));
            text.into_iter().for_each(|byte| write_number(reader.target, byte.into(), character_bytes, out));
            Ok(())
        })
    }

    fn binary_file(&mut self, cursor: &mut Cursor) -> Outcome {
        let (_, bytes) = self.included(cursor, false)?;
        let (skipped, count) = (self.optional(cursor)?.unwrap_or(0), self.optional(cursor)?);
        let rest = usize::try_from(skipped).ok().and_then(|skipped| bytes.get(skipped..));
        let part = rest.and_then(|rest| count.map_or(Some(rest), |count| rest.get(..count.try_into().ok()?)));
        let part = part.ok_or("the file does not have these bytes")?;
        self.count_filled(part.len() as u64)?;
        self.push(Part::Raw(Raw::Bytes(part.to_vec())));
        Ok(())
    }

    /// Instructions by their bits. Without a size, each takes as many units as its bits need.
    pub(super) fn encodings(&mut self, cursor: &mut Cursor, size: Option<u8>) -> Outcome {
        self.each(cursor, |reader, cursor| {
            let (bits, mut bytes) = (reader.constant(cursor)? as u64, Vec::new());
            let needed = 8 - bits.leading_zeros() as u8 / 8;
            let size = size.unwrap_or(needed.max(1).next_multiple_of(reader.target.encoding_unit.max(1))).min(8);
            if needed > size {
                return Err("the value does not fit".into());
            }
            write_encoding(reader.target, bits.into(), size, &mut bytes);
            reader.push(Part::Raw(Raw::Code(bytes)));
            Ok(())
        })
    }

    fn count_filled(&mut self, bytes: u64) -> Outcome {
        if self.filled.saturating_add(bytes) > MAX_FILL_BYTES {
            return Err("the count is too large".into());
        }
        self.filled += bytes;
        Ok(())
    }

    fn fill(&mut self, count: i64, size: u8, value: i64) -> Outcome {
        let count = u64::try_from(count).map_err(|_| "the count is negative")?;
        self.count_filled(count.saturating_mul(size.max(1).into()))?;
        let mut one = Vec::new();
        write_number(self.target, value, size, &mut one);
        // Memory that is asked for as zeros costs nothing until it is written.
        let bytes = if value == 0 { vec![0; one.len() * count as usize] } else { one.repeat(count as usize) };
        self.push(Part::Raw(Raw::Bytes(bytes)));
        Ok(())
    }

    /// Pads up to a label's place, or to an offset in the section.
    pub(super) fn advance(&mut self, cursor: &mut Cursor) -> Outcome {
        let (here, goal, byte) = (self.here(), self.expression(cursor)?, self.optional(cursor)?);
        let goal = if goal.plus.is_some() && goal.minus.is_none() {
            goal
        } else {
            let offset = self.fold(goal)?;
            Value { addend: offset, ..Value::name(self.start_of_section()) }
        };
        let count = self.fold(Value { minus: Some(here), ..goal })?;
        if count < 0 { Err("this place lies behind".into()) } else { self.fill(count, 1, byte.unwrap_or(0)) }
    }

    /// `fill_bytes` is the size of the value that it pads with.
    fn align(&mut self, cursor: &mut Cursor, as_power: bool, fill_bytes: u8) -> Outcome {
        let given =
            if cursor.peek().is_none() { self.target.word().bytes().ilog2().into() } else { self.constant(cursor)? };
        let alignment = checked_alignment(if as_power { 1 << (given as u64).min(32) } else { given.max(1) })?;
        let (fill, most) = (self.optional(cursor)?, self.optional(cursor)?);
        let most = most.and_then(|most| most.try_into().ok()).filter(|&most| most > 0).unwrap_or(u32::MAX);
        if let Some(value) = fill.filter(|_| fill_bytes > 1) {
            let behind = Value { minus: Some(self.here()), ..Value::name(self.start_of_section()) };
            let padding = self.fold(behind)?.rem_euclid(alignment.into());
            if padding <= most.into() {
                self.fill(padding % i64::from(fill_bytes), 1, 0)?;
                self.fill(padding / i64::from(fill_bytes), fill_bytes, value)?;
            }
        }
        self.count_filled((alignment - 1).min(most).into())?;
        self.push(Part::Raw(Raw::Align { alignment, fill: fill.map(|byte| byte as u8), most, exact: false }));
        Ok(())
    }

    /// Where data aligns itself, `.align` takes the labels before it along, and `.align 0` leaves data where it falls.
    fn align_with_labels(&mut self, cursor: &mut Cursor) -> Outcome {
        if !self.target.assembly.aligns_data {
            return self.align(cursor, true, 1);
        }
        self.packs_data = cursor.peek().is_some() && self.constant(&mut { *cursor })? == 0;
        self.before_fresh_labels(|reader| reader.align(cursor, true, 1))
    }

    /// Aligns the next datum and its labels, on a target whose assemblers do that.
    fn aligned(&mut self, bytes: u8) -> &mut Self {
        if self.target.assembly.aligns_data && !self.packs_data {
            let align = Raw::Align { alignment: bytes.into(), fill: Some(0), most: u32::MAX, exact: false };
            self.before_fresh_labels(|reader| reader.push(Part::Raw(align)));
        }
        self
    }

    /// Adds parts before the labels that no bytes follow yet.
    fn before_fresh_labels<T>(&mut self, add: impl FnOnce(&mut Self) -> T) -> T {
        let (fresh, parts) = (std::mem::take(&mut self.fresh_labels), &mut self.fragments[self.current].parts);
        let first = parts.iter().rposition(|it| !it.part.is_empty()).map_or(0, |last| last + 1);
        let is_fresh = |part: &Part| matches!(part, Part::Label(label) if fresh.binary_search(label).is_ok());
        let moved: Vec<_> = parts.extract_if(first.., |it| is_fresh(&it.part)).collect();
        let outcome = add(self);
        self.fragments[self.current].parts.extend(moved);
        self.fresh_labels = fresh;
        outcome
    }
}

pub(super) fn checked_alignment(alignment: i64) -> Result<u32, String> {
    let valid = (1..=MAX_ALIGNMENT).contains(&alignment) && alignment.count_ones() == 1;
    valid.then_some(alignment as u32).ok_or_else(|| "the alignment is too large, or no power of two".into())
}
