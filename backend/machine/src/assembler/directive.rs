//! The GNU assembler's directives for data, alignment and symbols.

use super::scan::Cursor;
use super::{Meaning, Part, Reader, Value};
use crate::attributes::write_unsigned_leb128;
use crate::encode::{write_encoding, write_number};
use crate::layout::Raw;
use crate::{Binding, SymbolKind, Visibility};

/// Bounds what the directives of one text may ask for, since it is kept in memory.
const MAX_FILL_BYTES: u64 = 1 << 28;
const MAX_ALIGNMENT: i64 = 1 << 24;

type Outcome = Result<(), String>;

impl Reader<'_> {
    /// Reads a directive. `statement` is all of it, and the cursor is after its name.
    pub(super) fn directive<'t>(&mut self, name: &str, statement: Cursor<'t>, cursor: &mut Cursor<'t>) -> Outcome {
        if self.unwind_directive(name, cursor)? {
            return Ok(());
        }
        let (target, mut own) = (self.target, statement);
        if self.target_directive(&mut own).inspect_err(|_| *cursor = own)? {
            *cursor = own;
            return Ok(());
        }
        match name {
            ".byte" => self.data(cursor, 1),
            ".short" | ".hword" | ".half" | ".2byte" => self.data(cursor, 2),
            ".long" | ".int" | ".4byte" => self.data(cursor, 4),
            ".word" => self.data(cursor, target.word().bytes().min(4) as u8),
            ".quad" | ".dword" | ".xword" | ".8byte" => self.data(cursor, 8),
            ".float" | ".single" | ".double" => self.each_as_bytes(cursor, |_, cursor, out| {
                let value = cursor.float().ok_or("expected a number")?;
                match name {
                    ".double" => write_number(target, value.to_bits() as i64, 8, out),
                    _ => write_number(target, (value as f32).to_bits().into(), 4, out),
                }
                Ok(())
            }),
            ".uleb128" => self.each_as_bytes(cursor, |reader, cursor, out| {
                reader.constant(cursor).map(|value| write_unsigned_leb128(value as u64, out))
            }),
            ".sleb128" => self.each_as_bytes(cursor, |reader, cursor, out| {
                let mut value = reader.constant(cursor)?;
                while !(-64..64).contains(&value) {
                    out.push(value as u8 | 0x80);
                    value >>= 7;
                }
                out.push(value as u8 & 0x7f);
                Ok(())
            }),
            ".octa" => self.each_as_bytes(cursor, |reader, cursor, out| {
                let mut after = *cursor;
                let digits = after.eat("0x").then(|| after.word()).and_then(|it| std::str::from_utf8(it).ok());
                let value = match digits.and_then(|it| u128::from_str_radix(it, 16).ok()).filter(|it| it >> 63 != 0) {
                    Some(long) => (*cursor = after, long).1,
                    None => reader.constant(cursor)? as u128,
                };
                out.extend(if target.big_endian { value.to_be_bytes() } else { value.to_le_bytes() });
                Ok(())
            }),
            ".ascii" | ".asciz" | ".string" => self.each_as_bytes(cursor, |_, cursor, out| {
                out.extend(cursor.string()?);
                while cursor.peek() == Some(b'"') {
                    out.extend(cursor.string()?);
                }
                out.extend((name != ".ascii").then_some(0));
                Ok(())
            }),
            ".incbin" => {
                let (_, bytes) = self.included(cursor, false)?;
                let (skipped, count) = (self.optional(cursor)?.unwrap_or(0), self.optional(cursor)?);
                let rest = usize::try_from(skipped).ok().and_then(|skipped| bytes.get(skipped..));
                let part = rest.and_then(|rest| count.map_or(Some(rest), |count| rest.get(..count.try_into().ok()?)));
                let part = part.ok_or("the file does not have these bytes")?;
                self.count_filled(part.len() as u64)?;
                self.push(Part::Raw(Raw::Bytes(part.to_vec())));
                Ok(())
            }
            ".org" => self.advance(cursor),
            ".inst" | ".inst.n" | ".inst.w" => self.each(cursor, |reader, cursor| {
                let (bits, unit, mut bytes) =
                    (reader.constant(cursor)? as u64, target.encoding_unit.max(1), Vec::new());
                let needed = 8 - bits.leading_zeros() as u8 / 8;
                let size = match name {
                    ".inst" => needed.max(1).next_multiple_of(unit).min(8),
                    ".inst.n" => 2,
                    _ => 4,
                };
                if needed > size {
                    return Err("the value does not fit".into());
                }
                write_encoding(target, bits, size, &mut bytes);
                reader.push(Part::Raw(Raw::Code(bytes)));
                Ok(())
            }),
            ".zero" | ".space" | ".skip" => {
                let (count, byte) = (self.constant(cursor)?, self.optional(cursor)?);
                self.fill(count, 1, byte.unwrap_or(0))
            }
            ".fill" => {
                let (count, size, value) = (self.constant(cursor)?, self.optional(cursor)?, self.optional(cursor)?);
                self.fill(count, size.unwrap_or(1).clamp(0, 8) as u8, value.unwrap_or(0))
            }
            ".align" | ".p2align" | ".balign" => self.align(cursor, name != ".balign"),
            ".ltorg" | ".pool" => {
                self.push(Part::Raw(Raw::Pool));
                Ok(())
            }

            ".global" | ".globl" => self.each_name(cursor, |it| {
                it.binding = it.binding.filter(|&it| it == Binding::Weak).or(Some(Binding::Global))
            }),
            ".weak" => self.each_name(cursor, |it| it.binding = Some(Binding::Weak)),
            ".local" => self.each_name(cursor, |it| it.binding = Some(Binding::Local)),
            ".hidden" => self.each_name(cursor, |it| it.visibility = Some(Visibility::Hidden)),
            ".protected" => self.each_name(cursor, |it| it.visibility = Some(Visibility::Protected)),
            ".type" => self.symbol_type(cursor),
            ".size" => {
                let index = self.first_name(cursor)?;
                self.names[index].size = Some(self.expression(cursor)?);
                Ok(())
            }
            ".extern" => self.each_name(cursor, |_| {}),
            ".unreq" => self
                .register_names
                .remove(&cursor.name()?.to_ascii_lowercase())
                .map(drop)
                .ok_or("no register has this name".into()),
            ".set" | ".equ" | ".equiv" => {
                let index = self.first_name(cursor)?;
                if name == ".equiv" {
                    self.define(index, Meaning::Undefined)?;
                }
                self.assign(index, cursor)
            }
            ".comm" | ".lcomm" => self.common(cursor, name == ".lcomm"),

            ".text" | ".data" | ".bss" | ".section" | ".pushsection" | ".popsection" | ".previous" => {
                self.change_section(name, cursor)
            }

            ".error" | ".err" => {
                Err(cursor.string().map_or("`.error` was reached".into(), |it| String::from_utf8_lossy(&it).into()))
            }
            ".warning" | ".print" => cursor.string().map(|text| self.warn(String::from_utf8_lossy(&text).into())),
            ".file" if cursor.peek() == Some(b'"') => cursor.string().map(|text| self.source_name = text),
            ".file" | ".loc" | ".loc_mark_labels" => self.drop_table("line", cursor),
            _ if name.starts_with(".cfi_") => self.drop_table("unwind", cursor),
            // These say nothing of the program: they are for listings, for old debuggers, or allow what we never do.
            ".ident" | ".addrsig" | ".addrsig_sym" | ".func" | ".endfunc" | ".list" | ".nolist" | ".title"
            | ".sbttl" => {
                cursor.0 = &[];
                Ok(())
            }
            _ => {
                const SHOWN: usize = 40;
                *cursor = statement;
                let is_known = |line: &str| line.split_whitespace().next() == Some(name);
                let mut lines = target
                    .assembly
                    .directives
                    .iter()
                    .map(|it| it.0)
                    .chain(target.assembly.header.iter().map(|it| it.value));
                let shown = if lines.any(is_known) { statement.0 } else { name.as_bytes() };
                Err(format!(
                    "the directive `{}` is not supported",
                    String::from_utf8_lossy(&shown[..shown.len().min(SHOWN)])
                ))
            }
        }
    }

    /// Passes over a directive that describes code, and changes none of it.
    pub(super) fn drop_table(&mut self, kind: &str, cursor: &mut Cursor) -> Outcome {
        cursor.0 = &[];
        self.warn(format!("{kind} tables are not made from directives, so this code has none"));
        Ok(())
    }

    fn each(&mut self, cursor: &mut Cursor, mut read: impl FnMut(&mut Self, &mut Cursor) -> Outcome) -> Outcome {
        while cursor.peek().is_some() {
            read(self, cursor)?;
            if !cursor.eat(",") {
                break;
            }
        }
        Ok(())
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

    fn each_name(&mut self, cursor: &mut Cursor, change: impl Fn(&mut super::Name)) -> Outcome {
        self.each(cursor, |reader, cursor| {
            let index = reader.name(&cursor.name()?);
            change(&mut reader.names[index]);
            Ok(())
        })
    }

    pub(super) fn first_name(&mut self, cursor: &mut Cursor) -> Result<usize, String> {
        let index = self.name(&cursor.name()?);
        cursor.expect(",").map(|()| index)
    }

    /// A further argument, which may be left out or left empty.
    pub(super) fn optional(&mut self, cursor: &mut Cursor) -> Result<Option<i64>, String> {
        let given = cursor.eat(",") && cursor.peek().is_some_and(|next| next != b',');
        given.then(|| self.constant(cursor)).transpose()
    }

    fn data(&mut self, cursor: &mut Cursor, bytes: u8) -> Outcome {
        self.each(cursor, |reader, cursor| {
            let value = reader.expression(cursor)?;
            reader.push(Part::Value(value, bytes));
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

    fn align(&mut self, cursor: &mut Cursor, as_power: bool) -> Outcome {
        let given =
            if cursor.peek().is_none() { self.target.word().bytes().ilog2().into() } else { self.constant(cursor)? };
        let alignment = checked_alignment(if as_power { 1 << (given as u64).min(32) } else { given.max(1) })?;
        let (fill, most) = (self.optional(cursor)?.map(|byte| byte as u8), self.optional(cursor)?);
        let most = most.and_then(|most| most.try_into().ok()).filter(|&most| most > 0).unwrap_or(u32::MAX);
        self.count_filled((alignment - 1).min(most).into())?;
        self.push(Part::Raw(Raw::Align { alignment, fill, most, exact: false }));
        Ok(())
    }

    fn symbol_type(&mut self, cursor: &mut Cursor) -> Outcome {
        let index = self.name(&cursor.name()?);
        cursor.eat(",");
        self.names[index].kind = Some(match type_word(cursor) {
            b"function" | b"STT_FUNC" => SymbolKind::Function,
            b"object" | b"STT_OBJECT" => SymbolKind::Data,
            b"tls_object" | b"STT_TLS" => SymbolKind::ThreadLocal,
            b"notype" | b"STT_NOTYPE" => SymbolKind::Unknown,
            _ => return Err("expected a type such as `%function` or `%object`".into()),
        });
        Ok(())
    }

    pub(super) fn assign(&mut self, mut index: usize, cursor: &mut Cursor) -> Outcome {
        let meaning = match self.expression(cursor)? {
            Value { plus: Some(of), minus: None, modifier: None, addend, .. } => match self.names[of].meaning {
                Meaning::Alias { of: first, offset } if of == index => {
                    Meaning::Alias { of: first, offset: offset.wrapping_add(addend) }
                }
                _ => Meaning::Alias { of, offset: addend },
            },
            value => Meaning::Constant(self.fold(value)?),
        };
        let old = &mut self.names[index];
        match old.meaning {
            Meaning::Constant(_) => old.meaning = Meaning::Undefined,
            // What has used the old address keeps it.
            Meaning::Alias { .. } => {
                let (kept, fresh) = (old.meaning, self.unnamed(Meaning::Undefined));
                self.names.swap(index, fresh);
                (self.names[index].meaning, self.names[fresh].meaning, index) = (kept, Meaning::Undefined, fresh);
                self.by_text.insert(self.names[index].text.to_vec(), index);
            }
            _ if old.is_used_early && matches!(meaning, Meaning::Constant(_)) && self.history.is_some() => {
                self.assume()
            }
            _ => {}
        }
        self.define(index, meaning)
    }

    fn common(&mut self, cursor: &mut Cursor, local: bool) -> Outcome {
        let (index, size) = (self.first_name(cursor)?, self.constant(cursor)?);
        let alignment = checked_alignment(self.optional(cursor)?.unwrap_or(self.target.word().bytes().into()))?;
        let name = &mut self.names[index];
        name.binding = if local { Some(Binding::Local) } else { name.binding.or(Some(Binding::Global)) };
        (name.kind, name.size) = (Some(SymbolKind::Data), Some(Value::number(size)));
        self.define(index, Meaning::Common { alignment })
    }
}

fn checked_alignment(alignment: i64) -> Result<u32, String> {
    let valid = (1..=MAX_ALIGNMENT).contains(&alignment) && alignment.count_ones() == 1;
    valid.then_some(alignment as u32).ok_or_else(|| "the alignment is too large, or no power of two".into())
}

/// A word after any of the marks that targets put before a type.
pub(super) fn type_word<'t>(cursor: &mut Cursor<'t>) -> &'t [u8] {
    cursor.skip_space().take_while(|byte| matches!(byte, b'%' | b'@' | b'#' | b'"'));
    let word = cursor.word();
    cursor.take(b"\"");
    word
}
