//! The directives that choose a section.

use super::fragment::{Fragment, Located, Part, Position};
use super::reader::Reader;
use super::scan::{Cursor, Outcome};
use crate::assembled::Meaning;
use crate::{Label, Section, SectionFlags, SectionKind};

impl Reader<'_> {
    /// Reads the directive if it is one of these.
    pub(super) fn section_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, String> {
        let now = (self.current, self.subsection);
        match name {
            ".popsection" => {
                let (position, previous) = self.pushed.pop().ok_or("no section was pushed")?;
                self.move_to(position)?;
                self.previous = previous;
            }
            ".previous" => self.move_to(self.previous)?,
            ".subsection" => self.bounded(cursor).and_then(|number| self.move_to((now.0, number)))?,
            ".section" | ".pushsection" => {
                self.pushed.extend((name == ".pushsection").then_some((now, self.previous)));
                self.section(cursor)?;
            }
            ".text" | ".data" | ".bss" => {
                let subsection = if cursor.peek().is_some() { self.bounded(cursor)? } else { 0 };
                self.enter(Section::by_name(name.as_bytes()).unwrap_or_default(), subsection)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn move_to(&mut self, position: Position) -> Outcome {
        if position.1 != 0 && self.fragments[position.0].section.is_none() {
            return Err("a function has no subsections; use `.pushsection`".into());
        }
        (self.previous, self.here, self.packs_data) = ((self.current, self.subsection), None, false);
        (self.current, self.subsection) = position;
        self.fresh_labels.clear();
        Ok(())
    }

    pub(super) fn enter(&mut self, section: Section, subsection: u32) -> Outcome {
        let same_name = self.by_section.entry(section.name.clone()).or_default();
        let found = same_name.iter().copied().find(|&index| self.fragments[index].section.as_ref() == Some(&section));
        let fragment = found.unwrap_or(self.fragments.len());
        if found.is_none() {
            same_name.push(fragment);
            self.fragments.push(Fragment { section: Some(section), parts: Vec::new(), label_count: 0, start: None });
        }
        self.move_to((fragment, subsection))
    }

    /// The name of the present fragment's first byte.
    pub(super) fn start_of_section(&mut self) -> usize {
        self.fragments[self.current].start.unwrap_or_else(|| {
            let label = Label(self.fragments[self.current].label_count);
            let index = self.unnamed(Meaning::Label { fragment: self.current, label });
            let (first, fragment) = (self.located(Part::Label(label)), &mut self.fragments[self.current]);
            fragment.parts.insert(0, Located { subsection: 0, ..first });
            fragment.label_count += 1;
            *fragment.start.insert(index)
        })
    }

    fn section(&mut self, cursor: &mut Cursor) -> Result<(), String> {
        let name = match cursor.peek() {
            Some(b'"') => cursor.quoted(true)?,
            _ => cursor.take_while(|byte| byte != b',' && !byte.is_ascii_whitespace()).to_vec(),
        };
        if name.is_empty() {
            return Err("expected a section's name".into());
        }
        let mut after = *cursor;
        let has_subsection = after.eat(",") && after.peek().is_some_and(|byte| byte.is_ascii_digit());
        let subsection = if has_subsection { (*cursor = after, self.bounded(cursor)?).1 } else { 0 };
        let has_flags = cursor.eat(",");
        let (kind, flags) = match &name[..] {
            b".init" | b".fini" => (SectionKind::Bytes, SectionFlags::CODE),
            b".data1" | b".persistent" => (SectionKind::Bytes, SectionFlags::DATA),
            b".rodata1" => (SectionKind::Bytes, SectionFlags::ALLOCATE),
            b".noinit" if !has_flags => (SectionKind::Zeros, SectionFlags::DATA),
            _ => (SectionKind::Bytes, SectionFlags::NONE),
        };
        let mut section = Section::by_name(&name).unwrap_or(Section::new(&name, kind, flags));
        if has_flags {
            self.section_details(&mut section, cursor)?;
        }
        // Sections that differ are kept apart anyway.
        if cursor.eat(",") {
            cursor.expect("unique")?;
            self.optional(cursor)?;
        } else {
            let same_name = self.by_section.get(&*name).into_iter().flatten();
            let mut same_name = same_name.filter_map(|&index| self.fragments[index].section.as_ref());
            let earlier = same_name.find(|it| it.group == section.group && it.linked_to == section.linked_to).cloned();
            if has_flags && earlier.as_ref().is_some_and(|earlier| !earlier.flags.contains(section.flags)) {
                return Err("this section had other flags before".into());
            }
            section = earlier.unwrap_or(section);
        }
        self.enter(section, subsection)
    }

    fn section_details(&mut self, section: &mut Section, cursor: &mut Cursor) -> Result<(), String> {
        let mut letters = Vec::new();
        while cursor.eat("#") {
            let mut words = [("alloc", b'a'), ("write", b'w'), ("execinstr", b'x'), ("tls", b'T')].into_iter();
            letters.push(words.find(|it| cursor.eat(it.0)).ok_or("the flag is not supported")?.1);
            cursor.eat(",");
        }
        if letters.is_empty() {
            letters = cursor.string()?;
        }
        for &letter in letters.iter().filter(|letter| !b"Go?".contains(letter)) {
            let flag = SectionFlags::letters(self.target).find(|entry| entry.0 == letter);
            section.flags =
                section.flags | flag.ok_or_else(|| format!("the flag `{}` is not supported", letter.escape_ascii()))?.1;
        }
        if cursor.eat(",") {
            let word = cursor.type_word();
            let kind = SectionKind::NAMES.iter().find(|entry| entry.0.as_bytes() == word);
            section.kind = kind.ok_or("expected a type such as `%progbits` or `%nobits`")?.1;
        }
        if section.flags.contains(SectionFlags::MERGE) {
            cursor.expect(",")?;
            section.entry_size = self.constant(cursor)?.try_into().map_err(|_| "the entry size is out of range")?;
        }
        if letters.contains(&b'o') {
            cursor.expect(",")?;
            section.linked_to = Some(if cursor.eat("0") { Box::default() } else { cursor.name()?.into() });
        }
        if letters.contains(&b'G') {
            cursor.expect(",")?;
            section.group = Some(cursor.name()?.into());
            cursor.expect(",").and_then(|()| cursor.expect("comdat"))?;
        } else if letters.contains(&b'?') {
            section.group = self.fragments[self.current].section.as_ref().and_then(|it| it.group.clone());
        }
        Ok(())
    }
}
