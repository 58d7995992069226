//! The CPU and the features that a text is being read with, and how words in its directives change them.

use super::scan::{Cursor, Outcome, is_word};
use crate::assembled::Attribute;
use tdl_tables::{AttributeValue, Features, Requires, Subtarget};

#[derive(Clone)]
pub(super) struct Processor {
    pub now: Subtarget,
    /// The optional units of the CPU, each of which is turned on by the first instruction that needs it.
    pub optional: Features,
    pub saved: Vec<Features>,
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
    pub fn choose_cpu(&mut self, name: &[u8]) -> Outcome {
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
    pub fn apply_word(&mut self, word: &[u8]) -> Vec<String> {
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
