//! The directives that belong to one instruction set: those that choose the CPU and its features, and build attributes.
//!
//! What each does is data in the description. The lines that the compiler itself prints need no entry there: a header
//! line that is printed when some features hold makes them hold.

use super::Reader;
use super::directive::Outcome;
use super::scan::{Cursor, is_word};
use crate::attributes::Value as Attribute;
use tdl_tables::{AttributeValue, Directive, Features, Requires, Subtarget, When};

#[derive(Clone)]
pub(super) struct Processor {
    pub now: Subtarget,
    /// The optional units of the CPU, each of which is turned on by the first instruction that needs it.
    pub optional: Features,
    saved: Vec<Features>,
    /// All the features that instructions were read with.
    pub used: Option<Features>,
    pub attributes: Vec<(u32, Attribute)>,
}

impl Processor {
    pub fn new(now: Subtarget) -> Processor {
        Processor { now, optional: Features(0), saved: Vec::new(), used: None, attributes: Vec::new() }
    }

    /// What the text as a whole needs.
    pub fn overall(&self) -> Subtarget {
        Subtarget { features: self.used.unwrap_or(self.now.features), ..self.now }
    }

    pub fn relaxes(&self) -> bool {
        self.now.target.elf.relaxation.is_some_and(|it| it.requires.holds(self.now.features))
    }

    pub fn change(&mut self, change: Requires) {
        // A text that gives up a unit is held to what it states.
        if change.none.0 & self.optional.0 != 0 {
            self.optional = Features(0);
        }
        let Subtarget { target, features, .. } = &mut self.now;
        for (set, on) in [(change.none, false), (change.all, true)] {
            for (_, feature) in target.features.iter().enumerate().filter(|(index, _)| set.0 >> index & 1 != 0) {
                *features = target.with_feature(*features, feature.name, on).unwrap_or(*features);
            }
        }
    }

    /// Features that the old CPU did not bring, such as an optional unit, stay.
    fn choose_cpu(&mut self, name: &[u8]) -> Outcome {
        let target = self.now.target;
        let named = |name: &[u8]| target.cpus.iter().find(|cpu| cpu.name.as_bytes().eq_ignore_ascii_case(name));
        self.optional = named(name).map_or(Features(0), |cpu| target.optional_units(cpu.name));
        if name.eq_ignore_ascii_case(self.now.cpu.as_bytes()) {
            return Ok(());
        }
        let cpu = named(name).ok_or_else(|| format!("`{}` has no CPU `{}`", target.name, name.escape_ascii()))?;
        let kept = self.now.features.0 & !named(self.now.cpu.as_bytes()).map_or(0, |old| old.features.0);
        (self.now.cpu, self.now.features) = (cpu.name, cpu.features);
        self.change(Requires { all: Features(kept), none: Features(0) });
        Ok(())
    }

    /// The longest name of an extension or a feature that a text starts with, and what it turns on and off.
    fn extension(&self, text: Cursor) -> Option<(usize, Requires)> {
        let target = self.now.target;
        let own = target.features.iter().enumerate();
        let own = own.map(|(index, it)| (it.name, Requires { all: Features(1 << index), none: Features(0) }));
        // What an attribute says of a feature, such as `_xmine1p0`, names it too.
        let tags = target.elf.attributes.iter().flat_map(|it| it.tags);
        let parts = tags.flat_map(|tag| if let AttributeValue::Parts(parts) = tag.value.1 { parts } else { &[] });
        let stated = parts.filter(|part| part.requires.all.0 != 0).filter_map(|part| {
            let unversioned =
                part.value.rsplit_once('p').map_or(part.value, |it| it.0).trim_end_matches(char::is_numeric);
            let word = unversioned.strip_prefix('_').filter(|word| word.len() > 1)?;
            Some((word, Requires { none: Features(0), ..part.requires }))
        });
        let all = stated.chain(own).chain(target.assembly.extensions.iter().copied());
        all.filter(|it| { text }.take(it.0.as_bytes())).map(|it| (it.0.len(), it.1)).max_by_key(|it| it.0)
    }

    /// Applies one word of a list of features. Names of one letter may follow its first name, and any name may have a
    /// version such as `2p0`. Gives what it does not know.
    fn apply_word(&mut self, word: &[u8]) -> Vec<String> {
        let (mut cursor, mut unknown) = (Cursor(word), Vec::new());
        let (turns_off, mut changes) = (cursor.take(b"-"), Vec::new());
        while !cursor.0.is_empty() {
            match self.extension(cursor) {
                Some((length, change)) => {
                    cursor.0 = &cursor.0[length..];
                    changes.push(change);
                }
                None if changes.is_empty() || !cursor.0.iter().copied().all(is_word) => {
                    return vec![word.escape_ascii().to_string()];
                }
                None => unknown.extend(cursor.0.split_off_first().map(|letter| letter.escape_ascii().to_string())),
            }
            if !cursor.take_while(|byte| byte.is_ascii_digit()).is_empty()
                && matches!(cursor.0, [b'p', b'0'..=b'9', ..])
            {
                cursor.take(b"p");
                cursor.take_while(|byte| byte.is_ascii_digit());
            }
        }
        for change in changes {
            self.change(if turns_off { Requires { all: Features(0), none: change.all } } else { change });
        }
        unknown
    }
}

impl Reader<'_> {
    /// Reads a directive of the description's, and says whether the statement is one.
    pub(super) fn target_directive(&mut self, cursor: &mut Cursor) -> Result<bool, String> {
        let (syntax, whole) = (&self.target.assembly, *cursor);
        let matching = syntax.directives.iter().filter_map(|&(words, does)| Some((after(words, whole)?, does)));
        let matching = matching.filter(|(rest, does)| rest.0.is_empty() || !matches!(does, Directive::Set(_)));
        if let Some((rest, does)) = matching.min_by_key(|(rest, _)| rest.0.len()) {
            *cursor = rest;
            return self.perform(does, whole, cursor).map(|()| true);
        }
        if let Some(rest) = self.target.elf.attributes.and_then(|attributes| after(attributes.directive, whole)) {
            *cursor = rest;
            return self.attribute(cursor).map(|()| true);
        }
        for (requires, line) in lines(syntax.header) {
            match line.split_once("{cpu}") {
                Some((before, _)) if let Some(rest) = after(before, whole) => {
                    *cursor = rest;
                    return self.perform(Directive::Cpu, whole, cursor).map(|()| true);
                }
                None if after(line, whole).is_some_and(|rest| rest.0.is_empty()) => {
                    cursor.0 = &[];
                    self.processor.change(requires);
                    return Ok(true);
                }
                _ => {}
            }
        }
        let marks = lines(syntax.function_header).any(|(_, line)| after(line, whole).is_some_and(|it| it.0.is_empty()));
        if marks {
            (self.next_is_function, cursor.0) = (true, &[]);
        }
        Ok(marks)
    }

    fn perform(&mut self, directive: Directive, whole: Cursor, cursor: &mut Cursor) -> Outcome {
        match directive {
            Directive::Set(change) => self.processor.change(change),
            Directive::Cpu => {
                let mut rest = *cursor;
                self.processor.choose_cpu(rest.skip_space().take_while(|byte| byte != b'+').trim_ascii())?;
                *cursor = rest;
                self.features(cursor);
            }
            Directive::Features => {
                self.features(cursor);
                // An attribute that lists the features says the same in the object, if its tag is a number.
                let mut stated = self.target.elf.attributes.and_then(|attributes| after(attributes.directive, whole));
                if let Some(stated) = stated.as_mut().filter(|it| it.0.first().is_some_and(u8::is_ascii_digit)) {
                    self.attribute(stated)?;
                }
            }
            Directive::Push => self.processor.saved.push(self.processor.now.features),
            Directive::Pop => self.processor.now.features = self.processor.saved.pop().ok_or("nothing was pushed")?,
            Directive::FunctionAlias => {
                let index = self.first_name(cursor)?;
                self.names[index].kind = Some(crate::SymbolKind::Function);
                self.assign(index, cursor)?;
            }
            Directive::Bits(bytes) => self.encodings(cursor, Some(bytes))?,
            Directive::UnwindSave | Directive::UnwindReserve | Directive::UnwindBase => {
                self.describe_prologue(directive, cursor)?;
            }
            Directive::Unwind => {
                self.give_up_unwinding();
                self.drop_table("unwind", cursor)?;
            }
        }
        Ok(())
    }

    fn features(&mut self, cursor: &mut Cursor) {
        let list = cursor.take_while(|_| true);
        let words = list.split(|byte| matches!(byte, b',' | b'+' | b'_' | b'"') || byte.is_ascii_whitespace());
        let unknown: Vec<String> = words.flat_map(|word| self.processor.apply_word(word)).collect();
        if !unknown.is_empty() {
            self.warn(format!("`{}` has no feature `{}`; it is ignored", self.target.name, unknown.join("`, `")));
        }
    }

    fn attribute(&mut self, cursor: &mut Cursor) -> Outcome {
        let (mut after, names) = (*cursor, self.target.elf.attributes.map_or(&[][..], |it| it.names));
        let word = after.word();
        let tag = match names.iter().find(|it| it.0.as_bytes().eq_ignore_ascii_case(word)) {
            Some(&(_, tag)) => (*cursor = after, tag).1,
            None => self.bounded(cursor)?,
        };
        cursor.expect(",")?;
        let value = match cursor.peek() {
            Some(b'"') => Attribute::Text(String::from_utf8_lossy(&cursor.string()?).replace('\0', "")),
            _ => Attribute::Number(self.bounded(cursor)?),
        };
        self.processor.attributes.push((tag, value));
        Ok(())
    }
}

fn lines(entries: &'static [When<&'static str>]) -> impl Iterator<Item = (Requires, &'static str)> {
    entries.iter().flat_map(|entry| entry.value.lines().map(|line| (entry.requires, line)))
}

/// What follows these words in a statement that starts with them.
fn after<'t>(words: &str, mut statement: Cursor<'t>) -> Option<Cursor<'t>> {
    let runs_on = |byte: &u8| is_word(*byte) || matches!(byte, b'-' | b'.');
    for word in words.split_whitespace() {
        (statement.eat(word) && (word.ends_with('=') || !statement.0.first().is_some_and(runs_on))).then_some(())?;
    }
    Some(*statement.skip_space())
}
