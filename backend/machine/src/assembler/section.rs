//! The directives that choose a section.

use super::directive::type_word;
use super::scan::Cursor;
use super::{Fragment, Meaning, Part, Reader};
use crate::{Label, Section, SectionFlags, SectionKind};

impl Reader<'_> {
    pub(super) fn change_section(&mut self, directive: &str, cursor: &mut Cursor) -> Result<(), String> {
        match directive {
            ".popsection" => (self.current, self.previous) = self.pushed.pop().ok_or("no section was pushed")?,
            ".previous" => std::mem::swap(&mut self.current, &mut self.previous),
            ".section" | ".pushsection" => {
                self.pushed.extend((directive == ".pushsection").then_some((self.current, self.previous)));
                self.section(cursor)?;
            }
            _ if cursor.peek().is_some() && self.constant(cursor)? != 0 => {
                return Err("subsections are not supported".into());
            }
            _ => self.enter(Section::by_name(directive.as_bytes()).unwrap_or_default()),
        }
        Ok(())
    }

    fn enter(&mut self, section: Section) {
        let same_name = self.by_section.entry(section.name.clone()).or_default();
        let found = same_name.iter().copied().find(|&index| self.fragments[index].section.as_ref() == Some(&section));
        (self.previous, self.current, self.here) = (self.current, found.unwrap_or(self.fragments.len()), None);
        if found.is_none() {
            same_name.push(self.current);
            self.fragments.push(Fragment { section: Some(section), parts: Vec::new(), label_count: 0, start: None });
        }
    }

    /// The name of the present fragment's first byte.
    pub(super) fn start_of_section(&mut self) -> usize {
        self.fragments[self.current].start.unwrap_or_else(|| {
            let label = Label(self.fragments[self.current].label_count);
            let index = self.unnamed(Meaning::Label { fragment: self.current, label });
            let (first, fragment) = (self.located(Part::Label(label)), &mut self.fragments[self.current]);
            fragment.parts.insert(0, first);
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
        let flags = if matches!(&name[..], b".init" | b".fini") { SectionFlags::CODE } else { SectionFlags::NONE };
        let mut section = Section::by_name(&name).unwrap_or(Section::new(&name, SectionKind::Bytes, flags));
        let has_flags = cursor.eat(",");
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
            let earlier = same_name.find(|it| it.group == section.group).cloned();
            if has_flags && earlier.as_ref().is_some_and(|earlier| !earlier.flags.contains(section.flags)) {
                return Err("this section had other flags before".into());
            }
            section = earlier.unwrap_or(section);
        }
        self.enter(section);
        Ok(())
    }

    fn section_details(&mut self, section: &mut Section, cursor: &mut Cursor) -> Result<(), String> {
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
        Ok(())
    }
}
