//! Writes the tables of frames and of lines that the directives of a text of assembly state.

use crate::assembled::{Assembled, Frames, Lines, Meaning, symbol_of};
use crate::{Extent, FixupTarget, FrameTable, Label, LaidOut, Object, ObjectError, add_dwarf};
use gimli::write::{Address, AttributeValue, Dwarf, FileId, LineProgram, LineString, RangeList, Unit};

impl Assembled<LaidOut> {
    pub fn has_tables(&self) -> bool {
        !self.frames.is_empty() || !self.lines.is_empty()
    }

    /// Adds the sections that its directives describe.
    pub fn add_tables(&self, object: &mut Object) -> Result<(), ObjectError> {
        self.frames.write(self, object);
        self.lines.write(self, object).map_err(ObjectError::new)
    }

    /// The code from the label with this name on, up to another label or to the end of its fragment; and its offset.
    fn extent(&self, name: usize, end: Option<Label>) -> Option<(Extent, &LaidOut, u32)> {
        let Meaning::Label { fragment, label } = self.names[name].meaning else { return None };
        let code = &self.fragments[fragment].1;
        let (start, end) = (code.offset_of(label), end.map_or(code.size(), |end| code.offset_of(end)));
        let exact = code.code.relocations.iter().all(|fixup| fixup.place != FixupTarget::Nothing);
        Some((Extent { symbol: symbol_of(name), size: end.checked_sub(start)?, exact, bounded: true }, code, start))
    }
}

/// The version of DWARF for `.debug_frame`, which every reader knows.
const VERSION: u16 = 3;

impl Frames {
    fn is_empty(&self) -> bool {
        self.described.is_empty()
    }

    fn write(&self, assembled: &Assembled<LaidOut>, object: &mut Object) {
        // The entries of `.eh_frame` lead to their code by a distance.
        let can_lead = object.subtarget.target.elf.relative.iter().any(|entry| entry.0 == 4);
        let by_default = (can_lead, !can_lead || assembled.lines.source.is_some());
        let (for_unwinders, for_debuggers) = self.sections.unwrap_or(by_default);
        for (is_wanted, version) in [(for_unwinders, None), (for_debuggers, Some(VERSION))] {
            if !is_wanted || self.is_empty() {
                continue;
            }
            let mut table = FrameTable::new(object, version);
            for described in &self.described {
                let Some((extent, code, start)) = assembled.extent(described.start, described.end) else { continue };
                let rules = described.rules.iter();
                let rules = rules.map(|(label, rule)| (code.offset_of(*label).saturating_sub(start), rule.clone()));
                table.add(object, extent, &described.frame, rules);
            }
        }
    }
}

impl Lines {
    fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Adds the table; and a unit that leads a debugger to it, unless the text has its own.
    fn write(&self, assembled: &Assembled<LaidOut>, object: &mut Object) -> Result<(), String> {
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
