//! Puts the lines of a section, its labels and the data between them into text.

use super::input::{Input, Part, Symbol, SymbolValue};
use super::lines::Line;
use super::names::{Label, Names};
use crate::decode::{read_encoding, read_number};
use crate::print::data_directive;
use crate::{Binding, SectionFlags, SymbolKind, Visibility};
use std::io::Write;
use tdl_tables::{Subtarget, holding};

/// The column of the comment that gives a line's address.
const COMMENT_COLUMN: usize = 48;

/// The fewest zeros, or characters, that are shown as a run.
const SHORTEST_RUN: usize = 8;
const SHORTEST_STRING: usize = 3;
const LONGEST_STRING: usize = 64;

pub(super) struct Writer<'a> {
    pub subtarget: Subtarget,
    pub input: &'a Input<'a>,
    pub names: &'a Names<'a>,
    pub out: Vec<u8>,
}

impl Writer<'_> {
    pub fn section(&mut self, index: usize, lines: &[Line], is_repeated: bool) {
        let (part, labels) = (&self.input.parts[index], &self.names.labels[index]);
        self.out.push(b'\n');
        crate::text::write_section(self.subtarget.target, &part.section, index as u32 + 1, is_repeated, &mut self.out);
        if part.alignment > 1 {
            _ = writeln!(self.out, "\t.p2align\t{}, 0", part.alignment.ilog2());
        }
        let (mut labels, mut lines, mut offset) = (labels.iter().peekable(), lines.iter().peekable(), 0);
        loop {
            let line = lines.next_if(|line| line.offset <= offset);
            let reach =
                if offset == part.size { u64::MAX } else { offset + line.map_or(1, |line| line.size.max(1)) - 1 };
            while let Some((&at, labels)) = labels.next_if(|(at, _)| **at <= reach) {
                labels.iter().for_each(|label| self.label(label, at.wrapping_sub(offset) as i64));
            }
            offset = match line {
                Some(line) => {
                    self.line(part, line);
                    offset + line.size
                }
                None if offset >= part.size => return,
                None => {
                    let next = [lines.peek().map(|line| line.offset), labels.peek().map(|label| *label.0)];
                    let end = next.into_iter().flatten().fold(part.size, u64::min);
                    self.data(part, offset, end);
                    end
                }
            };
        }
    }

    /// Defines a label, `ahead` bytes from here.
    fn label(&mut self, label: &Label, ahead: i64) {
        if let Some(symbol) = label.symbol.map(|index| &self.input.symbols[index]) {
            if symbol.kind != SymbolKind::Unknown {
                self.out.push(b'\n');
            }
            self.declare(symbol, &label.spelling);
            if self.input.is_object && symbol.kind == SymbolKind::Function && ahead == 0 {
                for line in holding(self.subtarget.target.assembly.function_header, self.subtarget.features) {
                    _ = writeln!(self.out, "\t{}", line.replace("{cpu}", self.subtarget.cpu));
                }
            }
        }
        if ahead == 0 {
            self.out.extend([&label.spelling[..], b":\n"].concat());
        } else {
            self.directive(".set", &label.spelling, &format!(", .{ahead:+}"));
        }
    }

    /// Once linked, a symbol is only a label. To say more would make the assembler leave calls to the linker again.
    fn declare(&mut self, symbol: &Symbol, name: &[u8]) {
        if !self.input.is_object {
            return;
        }
        match symbol.binding {
            Binding::Global if symbol.place != SymbolValue::Undefined => self.directive(".globl", name, ""),
            Binding::Weak => self.directive(".weak", name, ""),
            _ => {}
        }
        match symbol.visibility {
            Visibility::Default => {}
            Visibility::Hidden => self.directive(".hidden", name, ""),
            Visibility::Protected => self.directive(".protected", name, ""),
        }
        match symbol.kind {
            _ if matches!(symbol.place, SymbolValue::Undefined | SymbolValue::Common { .. }) => return,
            SymbolKind::Unknown => {}
            SymbolKind::Function => self.directive(".type", name, ",%function"),
            _ => self.directive(".type", name, ",%object"),
        }
        if symbol.size > 0 {
            self.directive(".size", name, &format!(", {}", symbol.size));
        }
    }

    /// The symbols that lie in no section.
    pub fn other_symbols(&mut self) {
        self.out.push(b'\n');
        for (symbol, name) in self.input.symbols.iter().zip(&self.names.spellings).filter(|it| !it.1.is_empty()) {
            match symbol.place {
                SymbolValue::At(..) | SymbolValue::Elsewhere => continue,
                SymbolValue::Undefined => {}
                SymbolValue::Absolute(value) => self.directive(".set", name, &format!(", {value:#x}")),
                SymbolValue::Common { alignment } => {
                    self.directive(".comm", name, &format!(",{},{alignment}", symbol.size))
                }
            }
            self.declare(symbol, name);
        }
    }

    fn directive(&mut self, directive: &str, name: &[u8], rest: &str) {
        self.out.extend([b"\t", directive.as_bytes(), b"\t", name, rest.as_bytes(), b"\n"].concat());
    }

    fn line(&mut self, part: &Part, line: &Line) {
        let target = self.subtarget.target;
        let mut comment = Vec::new();
        if line.is_instruction {
            for unit in
                part.bytes[line.offset as usize..][..line.size as usize].chunks(target.encoding_unit.max(1).into())
            {
                _ = write!(comment, " {:0width$x}", read_encoding(target, unit), width = 2 * unit.len());
            }
        }
        if !line.remark.is_empty() {
            comment.extend([b"  ", &line.remark[..]].concat());
        }
        self.commented(&line.text, part.address.wrapping_add(line.offset), &comment);
    }

    fn commented(&mut self, text: &[u8], address: u64, comment: &[u8]) {
        let column = text.iter().fold(8, |column, &byte| if byte == b'\t' { column / 8 * 8 + 8 } else { column + 1 });
        let (padding, sign) = (COMMENT_COLUMN.saturating_sub(column).max(1), self.subtarget.target.assembly.comment);
        self.out.extend([b"\t", text].concat());
        _ = write!(self.out, "{:padding$}{sign} {address:4x}:", "");
        self.out.extend([comment, b"\n"].concat());
    }

    fn data(&mut self, part: &Part, mut offset: u64, end: u64) {
        let target = self.subtarget.target;
        while offset < end {
            let address = part.address.wrapping_add(offset);
            let Some(bytes) = part.bytes.get(offset as usize..end as usize) else {
                return self.commented(format!(".zero\t{}", end - offset).as_bytes(), address, b"");
            };
            let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
            let is_character = |byte: &&u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
            let characters = bytes.iter().take(LONGEST_STRING).take_while(is_character).count();
            let is_ended = bytes.get(characters) == Some(&0);
            let is_code = part.section.flags.contains(SectionFlags::EXECUTE);
            let (size, text) = if zeros >= SHORTEST_RUN {
                let size = if zeros == bytes.len() { zeros } else { zeros / 4 * 4 };
                (size, format!(".zero\t{size}"))
            } else if characters >= SHORTEST_RUN || characters >= SHORTEST_STRING && is_ended && !is_code {
                let escaped = bytes[..characters].escape_ascii().to_string().replace("\\'", "'");
                (
                    characters + usize::from(is_ended),
                    format!(".asci{}\t\"{escaped}\"", if is_ended { 'z' } else { 'i' }),
                )
            } else {
                let most = target.word().bytes().min(4) as usize;
                let fits = |&size: &usize| size <= most.min(bytes.len()) && offset.is_multiple_of(size as u64);
                let size = [4, 2].into_iter().find(fits).unwrap_or(1);
                let number = read_number(target, &bytes[..size]);
                (size, format!("{}{number:#0width$x}", &data_directive(size as u8)[1..], width = 2 + 2 * size))
            };
            let is_word = !self.input.is_object && size as u32 == target.word().bytes();
            let name = is_word.then(|| self.symbol_at(read_number(target, &bytes[..size]))).flatten();
            self.commented(text.as_bytes(), address, &name.map_or(Vec::new(), |name| [b" ", name].concat()));
            offset += size as u64;
        }
    }

    /// The function or variable that a word of a linked program may point to.
    fn symbol_at(&self, value: u64) -> Option<&[u8]> {
        let code = value & !u64::from(self.subtarget.target.elf.code_address_bits);
        self.input.parts.iter().zip(&self.names.labels).find_map(|(part, labels)| {
            [(code, SymbolKind::Function), (value, SymbolKind::Data)].into_iter().find_map(|(address, kind)| {
                let mut labels = labels.get(&address.checked_sub(part.address)?)?.iter();
                let label = labels.find(|label| label.symbol.is_some_and(|it| self.input.symbols[it].kind == kind))?;
                Some(&label.spelling[..])
            })
        })
    }
}
