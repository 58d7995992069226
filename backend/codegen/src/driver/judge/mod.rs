//! Decides whether an attribute, feature, CPU, module flag or kind of metadata may be passed over.
//!
//! A name that is passed over may have asked for another ABI, for hardening, or for an erratum's workaround, and the
//! code would then be wrong in silence. So each must be honoured, or be listed as harmless: in [`names`] for all
//! targets, in the description for one, or by the user with `-harmless`.

mod names;

use tdl_tables::{Subtarget, holding, matches_pattern};
use tdlc_ir::{FunctionAttributes, Unread};

use super::options::Options;
use crate::error::{Error, Result};

/// Whether an attribute is judged where its function is compiled, or where it is only called.
#[derive(Clone, Copy, PartialEq)]
pub enum Bears {
    OnBody,
    OnCallers,
}

/// Decides what becomes of a name, for one CPU and its features.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    subtarget: Subtarget,
    vouched: &'a [String],
}

/// Why a name cannot be passed over. The message names it, and says how to vouch for it.
pub enum Doubt {
    Unsupported(String),
    Unknown(String),
}

impl From<Doubt> for String {
    fn from((Doubt::Unsupported(why) | Doubt::Unknown(why)): Doubt) -> String {
        why
    }
}

type Verdict = std::result::Result<(), Doubt>;

impl<'a> Judge<'a> {
    pub fn new(subtarget: Subtarget, options: &'a Options) -> Judge<'a> {
        Judge { subtarget, vouched: &options.harmless }
    }

    pub fn unread(&self, names: &[Unread]) -> Result<()> {
        names.iter().try_for_each(|Unread { offset, key, value }| {
            let kind = if key.starts_with('!') { "metadata" } else { "attribute" };
            self.name(kind, key, value, Bears::OnBody).map_err(|why| Error::new(*offset, why))
        })
    }

    /// A feature that is turned on (`+name`) or off (`-name`). One that the description lacks is off anyway.
    pub fn feature(&self, change: &str) -> Verdict {
        if self.is_vouched_for(change, "") {
            return Ok(());
        }
        if let Some((_, what)) = self.refusals().find(|entry| entry.0 == change) {
            return Err(unsupported(what, "feature", change));
        }
        let Some(name) = change.strip_prefix('+') else { return Ok(()) };
        let is_known = self.subtarget.target.features.iter().any(|feature| feature.name == name);
        if is_known || self.is_described(change, "") { Ok(()) } else { Err(self.unknown("feature", change, "")) }
    }

    /// A CPU that the description has no `Cpu` for.
    pub fn cpu(&self, name: &str) -> Verdict {
        if self.is_vouched_for("target-cpu", name) || self.is_described("target-cpu", name) {
            return Ok(());
        }
        Err(self.unknown("CPU", "target-cpu", name))
    }

    /// `features` are those that the function states, since a refusal may name one beside the attribute.
    pub fn attributes(&self, attributes: &FunctionAttributes, bears: Bears, features: &[&str]) -> Verdict {
        for (key, value) in attributes.strings() {
            self.name("attribute", key, value, bears)?;
            let applies = |name: &str| {
                name.split_once(" +")
                    .is_some_and(|(attribute, feature)| is_named(attribute, key, value) && features.contains(&feature))
            };
            if let Some((_, what)) = self.refusals().find(|entry| applies(entry.0) && !self.is_vouched_for(key, value))
            {
                return Err(unsupported(what, "attribute", key));
            }
        }
        Ok(())
    }

    pub fn name(&self, kind: &str, key: &str, value: &str, bears: Bears) -> Verdict {
        let names_it = |name: &str| is_named(name, key, value);
        let is_on = |name: &str| names_it(name) && (name.contains('=') || !names::OFF.contains(&value));
        if self.is_vouched_for(key, value) {
            return Ok(());
        }
        if let Some((_, what)) = self.refusals().find(|entry| is_on(entry.0)) {
            return Err(unsupported(what, kind, key));
        }
        if names::HONOURED.split(", ").chain(names::HARMLESS.split(", ")).any(names_it) {
            return Ok(());
        }
        match names::UNSUPPORTED.iter().find(|entry| names_it(entry.0)) {
            Some((name, what)) if bears == Bears::OnBody && is_on(name) => Err(unsupported(what, kind, key)),
            Some(_) => Ok(()),
            None if self.is_described(key, value) => Ok(()),
            None => Err(self.unknown(kind, key, value)),
        }
    }

    fn is_vouched_for(&self, key: &str, value: &str) -> bool {
        self.vouched.iter().any(|name| is_named(name, key, value))
    }

    fn refusals(&self) -> impl Iterator<Item = &'static (&'static str, &'static str)> {
        holding(self.subtarget.target.firmware.unsupported, self.subtarget.features)
    }

    /// Whether the description lists it as harmless, acts on it, or refuses it only with other features or values.
    fn is_described(&self, key: &str, value: &str) -> bool {
        let firmware = &self.subtarget.target.firmware;
        let harmless = holding(firmware.harmless.unwrap_or_default(), self.subtarget.features);
        harmless.flat_map(|list| list.split_whitespace()).any(|name| is_named(name, key, value))
            || firmware.unsupported.iter().any(|entry| entry.value.0.split('=').next() == Some(key))
            || firmware
                .guards
                .iter()
                .any(|guard| guard.attributes == [key] && guard.requires.holds(self.subtarget.features))
    }

    fn unknown(&self, kind: &str, key: &str, value: &str) -> Doubt {
        let name = if value.is_empty() { key.to_owned() } else { format!("{key}={value}") };
        Doubt::Unknown(format!(
            "the {kind} `{}` is not known to `{}`, and may ask for code that is not made here; {}",
            if kind == "CPU" { value } else { &name }.escape_debug(),
            self.subtarget.target.name,
            how_to_vouch(&name)
        ))
    }
}

fn is_named(name: &str, key: &str, value: &str) -> bool {
    match name.split_once('=') {
        Some((its_key, its_value)) => matches_pattern(its_key, key) && matches_pattern(its_value, value),
        None => matches_pattern(name, key),
    }
}

fn unsupported(what: &str, kind: &str, key: &str) -> Doubt {
    Doubt::Unsupported(format!(
        "{what} (the {kind} `{}`) is not supported; {}",
        key.trim_start_matches('!'),
        how_to_vouch(key)
    ))
}

pub fn how_to_vouch(name: &str) -> String {
    format!("if the code is right without it, pass -harmless='{}'", name.escape_debug())
}
