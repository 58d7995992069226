//! The table of lines: that which `.file` and `.loc` state, or else, if it is asked for, that of the text itself.

use super::directive::Outcome;
use super::scan::Cursor;
use super::{Assembled, Meaning, Reader};
use crate::{Label, Object, add_dwarf};
use gimli::write::{Address, AttributeValue, Dwarf, FileId, LineProgram, LineString, RangeList, Unit};
use std::collections::BTreeMap;

/// A folder, which may be empty, and a name.
type File = (Vec<u8>, Vec<u8>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Lines {
    /// The text itself, for as long as its own lines are wanted.
    pub source: Option<File>,
    files: BTreeMap<u16, File>,
    /// By the name of a fragment's first byte.
    rows: BTreeMap<usize, Vec<(Label, Row)>>,
    /// Whether rows lie inside a statement, as `is_stmt 0` says until it is taken back.
    in_statement: bool,
    /// How many rows there are at the present address.
    pub views: i64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Row {
    file: u16,
    line: u32,
    column: u32,
    discriminator: u32,
    instruction_set: u32,
    is_statement: bool,
    starts_block: bool,
    ends_prologue: bool,
    starts_epilogue: bool,
}

impl Reader<'_> {
    /// Reads `.file NUMBER ["FOLDER"] "NAME"`. A checksum or a source after that is not kept.
    pub(super) fn numbered_file(&mut self, cursor: &mut Cursor) -> Outcome {
        if self.history.is_none() {
            return self.drop_table("line", cursor);
        } else if self.lines.source.is_some() {
            self.lines = Lines::default();
        }
        let (number, first) = (self.bounded(cursor)?, cursor.string()?);
        let file = if cursor.peek() == Some(b'"') { (first, cursor.string()?) } else { (Vec::new(), first) };
        if cursor.eat("md5") {
            cursor.word();
        }
        if cursor.eat("source") {
            cursor.string()?;
        }
        match self.lines.files.insert(number, file.clone()) {
            Some(old) if old != file => Err("another file has this number".into()),
            _ => Ok(()),
        }
    }

    /// Reads `.loc FILE LINE [COLUMN] [OPTIONS]`.
    pub(super) fn location(&mut self, cursor: &mut Cursor) -> Outcome {
        if self.history.is_none() {
            return self.drop_table("line", cursor);
        }
        let mut row = Row { file: self.bounded(cursor)?, line: self.bounded(cursor)?, ..Row::default() };
        if self.lines.source.is_some() || !self.lines.files.contains_key(&row.file) {
            return Err("no `.file` has given this number".into());
        } else if cursor.peek().is_some_and(|next| next.is_ascii_digit()) {
            row.column = self.bounded(cursor)?;
        }
        while cursor.peek().is_some() {
            match cursor.word() {
                b"basic_block" => row.starts_block = true,
                b"prologue_end" => row.ends_prologue = true,
                b"epilogue_begin" => row.starts_epilogue = true,
                b"is_stmt" => self.lines.in_statement = self.constant(cursor)? == 0,
                b"isa" => row.instruction_set = self.bounded(cursor)?,
                b"discriminator" => row.discriminator = self.bounded(cursor)?,
                b"view" if cursor.eat("-0") || cursor.eat("0") => self.lines.views = 0,
                b"view" => {
                    let index = self.name(&cursor.name()?);
                    if self.names[index].is_used_early {
                        self.assume();
                    }
                    self.define(index, Meaning::Constant(self.lines.views))?;
                }
                _ => return Err("expected an option of `.loc`".into()),
            }
        }
        self.add_row(Row { is_statement: !self.lines.in_statement, ..row });
        Ok(())
    }

    /// Gives the instruction that is about to be read the line where it is written, or where its macro is used.
    pub(super) fn describe_statement(&mut self) {
        let Some(source) = &self.lines.source else { return };
        let statement = self.statement.caller.as_ref().unwrap_or(&self.statement);
        let name = statement.file.as_deref().map_or(&source.1[..], str::as_bytes);
        let known = self.lines.files.iter().find(|it| it.1.1 == name).map(|it| *it.0);
        let file = known.unwrap_or(self.lines.files.len().saturating_add(1) as u16);
        self.lines.files.entry(file).or_insert_with(|| (Vec::new(), name.to_vec()));
        self.add_row(Row { file, line: statement.line, is_statement: true, ..Row::default() });
    }

    fn add_row(&mut self, row: Row) {
        let (start, label) = (self.start_of_section(), self.new_label());
        self.lines.rows.entry(start).or_default().push((label, row));
        self.lines.views += 1;
    }
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Adds the table; and a unit that leads a debugger to it, unless the text has its own.
    pub(super) fn write(&self, assembled: &Assembled, object: &mut Object) -> Outcome {
        let Some(first) = self.source.as_ref().or(self.files.values().next()).filter(|_| !self.is_empty()) else {
            return Ok(());
        };
        // Only version 5 has a file 0.
        let version = if self.files.contains_key(&0) { 5 } else { 4 };
        let address_size = object.subtarget.target.word().bytes() as u8;
        let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version, address_size };
        let (folder, name) = (string(&first.0), string(&first.1));
        let (folder_line, name_line) = (LineString::String(folder.clone()), LineString::String(name.clone()));
        let mut program = LineProgram::new(encoding, Default::default(), folder_line, None, name_line, None);
        let (files, mut ranges) = (self.add_files(&mut program), Vec::new());
        for (&start, rows) in &self.rows {
            let Some((extent, code, _)) = assembled.extent(start, None) else { continue };
            let mut rows: Vec<_> = rows.iter().map(|(label, row)| (code.offset_of(*label), row)).collect();
            rows.sort_by_key(|row| row.0);
            program.begin_sequence(Some(extent.address(object, 0)));
            for (offset, row) in rows {
                extent.advance_lines(object, &mut program, offset);
                let next = program.row();
                (next.file, next.line, next.column) =
                    (files[usize::from(row.file)], row.line.into(), row.column.into());
                (next.discriminator, next.isa) = (row.discriminator.into(), row.instruction_set.into());
                (next.is_statement, next.basic_block) = (row.is_statement, row.starts_block);
                (next.prologue_end, next.epilogue_begin) = (row.ends_prologue, row.starts_epilogue);
                program.generate_row();
            }
            extent.end_lines(object, &mut program);
            ranges.extend((extent.size > 0).then(|| extent.range(object, 0, extent.size)));
        }
        let mut dwarf = Dwarf::new();
        if assembled.fragments.iter().any(|(section, code)| *section.name == *b".debug_info" && code.size() > 0) {
            dwarf.line_programs.push(program);
        } else if !ranges.is_empty() {
            let mut unit = Unit::new(encoding, program);
            let (ranges, root) = (unit.ranges.add(RangeList(ranges)), unit.root());
            let root = unit.get_mut(root);
            root.set(gimli::DW_AT_name, AttributeValue::String(name));
            root.set(gimli::DW_AT_comp_dir, AttributeValue::String(folder));
            root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DwLang(ASSEMBLY_LANGUAGE)));
            root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
            dwarf.units.add(unit);
        }
        add_dwarf(object, dwarf)
    }

    /// The text's own debug information refers to files by their numbers, so each keeps its number, gaps and all.
    fn add_files(&self, program: &mut LineProgram) -> Vec<FileId> {
        /// How often one file may be spelled anew, with `./`, before it gets its number added.
        const SPELLINGS: usize = 8;
        let mut ids: Vec<FileId> = program.files().map(|it| it.0).collect();
        for number in 1..=self.files.keys().next_back().copied().unwrap_or(0) {
            let (folder, name) = self.files.get(&number).cloned().unwrap_or_default();
            let folder = match folder.is_empty() {
                true => program.default_directory(),
                false => program.add_directory(LineString::String(string(&folder))),
            };
            let step: &[u8] = if name.starts_with(b"/") { b"/." } else { b"./" };
            let spellings = (0..SPELLINGS).map(|count| [&step.repeat(count), &name[..]].concat());
            let mut spellings = spellings.chain([[&name[..], format!("<{number}>").as_bytes()].concat()]);
            let mut add = |name: Vec<u8>| program.add_file(LineString::String(string(&name)), folder, None);
            let mut id = add(spellings.next().unwrap_or_default());
            while ids.contains(&id)
                && let Some(other) = spellings.next()
            {
                id = add(other);
            }
            ids.resize(usize::from(number) + 1, id);
        }
        ids
    }
}

/// The number that DWARF's readers know for any assembly language.
const ASSEMBLY_LANGUAGE: u16 = 0x8001;

/// A string of DWARF's is not empty, and ends at its first zero.
fn string(text: &[u8]) -> Vec<u8> {
    let text = text.split(|&byte| byte == 0).next().filter(|text| !text.is_empty());
    text.unwrap_or(b".").to_vec()
}
