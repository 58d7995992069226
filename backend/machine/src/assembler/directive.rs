//! The GNU assembler's directives for data, alignment, symbols and sections.

use super::scan::Cursor;
use super::{Meaning, Part, Reader, Value};
use crate::attributes::write_unsigned_leb128;
use crate::encode::{write_encoding, write_number};
use crate::layout::Raw;
use crate::{Binding, Section, SectionFlags, SectionKind, SymbolKind, Visibility};
use tdl_tables::When;

/// Bounds what the directives of one text may ask for, since it is kept in memory.
const MAX_FILL_BYTES: u64 = 1 << 28;
const MAX_ALIGNMENT: i64 = 1 << 24;

type Outcome = Result<(), String>;

impl Reader<'_> {
    /// Reads a directive. `statement` is all of it, and the cursor is after its name.
    pub(super) fn directive(&mut self, name: &str, statement: &[u8], cursor: &mut Cursor) -> Outcome {
        let target = self.target;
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
            ".ascii" | ".asciz" | ".string" => self.each_as_bytes(cursor, |_, cursor, out| {
                cursor.string().map(|text| out.extend(text.into_iter().chain((name != ".ascii").then_some(0))))
            }),
            ".inst" | ".inst.n" | ".inst.w" => self.each(cursor, |reader, cursor| {
                let (bits, unit, mut bytes) =
                    (reader.constant(cursor)? as u64, target.encoding_unit.max(1), Vec::new());
                let least = if name == ".inst.w" { 4 } else { 1 };
                let size = (8 - bits.leading_zeros() as u8 / 8).max(least).next_multiple_of(unit).min(8);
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
            ".set" | ".equ" | ".equiv" => {
                let index = self.first_name(cursor)?;
                self.assign(index, cursor)
            }
            ".comm" | ".lcomm" => self.common(cursor, name == ".lcomm"),

            ".text" | ".data" | ".bss" => self.enter(Section::by_name(name.as_bytes()).unwrap_or_default()),
            ".section" | ".pushsection" => {
                self.pushed.extend((name == ".pushsection").then_some((self.current, self.previous)));
                let section = self.section(cursor)?;
                self.enter(section)
            }
            ".popsection" => {
                (self.current, self.previous) = self.pushed.pop().ok_or("no section was pushed")?;
                Ok(())
            }
            ".previous" => {
                std::mem::swap(&mut self.current, &mut self.previous);
                Ok(())
            }
            _ => {
                let marks_function = is_among(target.assembly.function_header, statement);
                self.next_is_function |= marks_function;
                // An object's header and attributes come from its subtarget.
                let states_header = is_among(target.assembly.header, statement)
                    || target.elf.attributes.is_some_and(|attributes| attributes.directive == name);
                if !marks_function && !states_header && !matches!(name, ".file" | ".ident") {
                    return Err(format!("the directive `{name}` is not supported"));
                }
                cursor.0 = &[];
                Ok(())
            }
        }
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

    fn first_name(&mut self, cursor: &mut Cursor) -> Result<usize, String> {
        let index = self.name(&cursor.name()?);
        cursor.expect(",").map(|()| index)
    }

    /// A further argument, which may be left out or left empty.
    fn optional(&mut self, cursor: &mut Cursor) -> Result<Option<i64>, String> {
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

    fn fill(&mut self, count: i64, size: u8, value: i64) -> Outcome {
        let count = u64::try_from(count).map_err(|_| "the count is negative")?;
        self.filled = self.filled.saturating_add(count.saturating_mul(size.max(1).into()));
        if self.filled > MAX_FILL_BYTES {
            return Err("the count is too large".into());
        }
        let mut one = Vec::new();
        write_number(self.target, value, size, &mut one);
        self.push(Part::Raw(Raw::Bytes(one.repeat(count as usize))));
        Ok(())
    }

    fn align(&mut self, cursor: &mut Cursor, as_power: bool) -> Outcome {
        let given =
            if cursor.peek().is_none() { self.target.word().bytes().ilog2().into() } else { self.constant(cursor)? };
        let alignment = checked_alignment(if as_power { 1 << (given as u64).min(32) } else { given.max(1) })?;
        let (fill, most) = (self.optional(cursor)?.map(|byte| byte as u8), self.optional(cursor)?);
        let most = most.and_then(|most| most.try_into().ok()).filter(|&most| most > 0).unwrap_or(u32::MAX);
        self.push(Part::Raw(Raw::Align { alignment, fill, most }));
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

    pub(super) fn assign(&mut self, index: usize, cursor: &mut Cursor) -> Outcome {
        let meaning = match self.expression(cursor)? {
            Value { plus: None, minus: None, modifier: None, addend, .. } => Meaning::Constant(addend),
            Value { plus: Some(of), minus: None, modifier: None, addend, .. } => Meaning::Alias { of, offset: addend },
            _ => return Err("a symbol can be set only to a constant or to an address".into()),
        };
        if matches!(self.names[index].meaning, Meaning::Constant(_)) {
            self.names[index].meaning = Meaning::Undefined;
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

    fn section(&mut self, cursor: &mut Cursor) -> Result<Section, String> {
        let name = match cursor.peek() {
            Some(b'"') => cursor.string()?,
            Some(_) => cursor.take_while(|byte| byte != b',' && !byte.is_ascii_whitespace()).to_vec(),
            None => return Err("expected a section's name".into()),
        };
        let mut section =
            Section::by_name(&name).unwrap_or(Section::new(&name, SectionKind::Bytes, SectionFlags::NONE));
        if !cursor.eat(",") {
            let earlier = self.fragments.iter().filter_map(|it| it.section.as_ref()).find(|it| *it.name == *name);
            return Ok(earlier.cloned().unwrap_or(section));
        }
        let letters = cursor.string()?;
        for letter in letters.iter().filter(|&&letter| letter != b'G') {
            let flag = SectionFlags::LETTERS.iter().find(|entry| entry.0 == *letter);
            section.flags =
                section.flags | flag.ok_or_else(|| format!("the flag `{}` is not supported", letter.escape_ascii()))?.1;
        }
        if cursor.eat(",") {
            let word = type_word(cursor);
            let kind = SectionKind::NAMES.iter().find(|entry| entry.0.as_bytes() == word);
            section.kind = kind.ok_or("expected a type such as `%progbits` or `%nobits`")?.1;
        }
        if section.flags.contains(SectionFlags::MERGE) {
            cursor.expect(",")?;
            section.entry_size = self.constant(cursor)?.try_into().map_err(|_| "the entry size is out of range")?;
        }
        if letters.contains(&b'G') {
            cursor.expect(",")?;
            section.group = Some(cursor.name()?.into());
            cursor.expect(",").and_then(|()| cursor.expect("comdat"))?;
        }
        // Sections that differ are kept apart anyway.
        if cursor.eat(",") {
            cursor.expect("unique")?;
            self.optional(cursor)?;
        }
        Ok(section)
    }
}

fn checked_alignment(alignment: i64) -> Result<u32, String> {
    let valid = (1..=MAX_ALIGNMENT).contains(&alignment) && alignment.count_ones() == 1;
    valid.then_some(alignment as u32).ok_or_else(|| "the alignment is too large, or no power of two".into())
}

/// A word after any of the marks that targets put before a type.
fn type_word<'t>(cursor: &mut Cursor<'t>) -> &'t [u8] {
    cursor.skip_space().take_while(|byte| matches!(byte, b'%' | b'@' | b'#' | b'"'));
    let word = cursor.word();
    cursor.take(b"\"");
    word
}

/// Whether a statement is one of a description's lines, for any features and processor.
fn is_among(lines: &[When<&str>], statement: &[u8]) -> bool {
    lines.iter().flat_map(|entry| entry.value.lines()).any(|line| {
        let mut words = statement.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let mut agrees =
            |it: &str| words.next().is_some_and(|word| it == "{cpu}" || it.as_bytes().eq_ignore_ascii_case(word));
        line.split_whitespace().all(&mut agrees) && words.next().is_none()
    })
}
