//! Reads a text again until what it assumes of later symbols and of distances is true.
//!
//! A size, a condition or an immediate may depend on a constant that is set further down, or on the distance between
//! two labels, which only layout knows. A pass takes those from the pass before, or guesses zero, and its mistakes do
//! not count until a pass has assumed exactly what it then finds. Most texts assume nothing, and take one pass.

use super::expansion::Macros;
use super::reader::{Findings, Known, Reader};
use super::scan::{self, Diagnostic};
use crate::assembled::{Assembled, Meaning, Value};
use crate::{Files, FixupTarget, Forms, LaidOut, Section};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tdl_tables::{Features, Subtarget};

const MAX_PASSES: usize = 16;

/// Bounds the steps from an alias to what it stands for, since aliases may form a ring.
const MAX_ALIASES: usize = 64;

pub(crate) struct Settled {
    pub assembled: Assembled<LaidOut>,
    /// With every feature that an instruction was read with.
    pub subtarget: Subtarget,
    pub source_name: Vec<u8>,
    pub warnings: Vec<Diagnostic>,
    pub(super) macros: Macros,
    pub register_names: FxHashMap<Vec<u8>, Vec<u8>>,
}

pub(crate) fn settle(
    subtarget: Subtarget,
    text: &[u8],
    files: Option<&dyn Files>,
    file: Option<&FileOptions>,
) -> Result<Settled, Diagnostic> {
    let forms = Forms::new(subtarget);
    let statements: Rc<[_]> = scan::statements(text, subtarget.target.assembly.comment, None).into();
    let (mut findings, mut spent, mut passes) = (None, Default::default(), 0);
    loop {
        let mut reader = Reader::new(&forms, Section::by_name(b".text"), 0);
        (reader.files, reader.earlier, reader.expander.spent) = (files, findings, spent);
        (reader.history, reader.is_file) = (Some(Vec::new()), file.is_some());
        reader.processor.optional = file.map_or_else(Default::default, |it| it.optional);
        reader.lines.source = file.and_then(|it| it.described.clone());
        reader.read_all(statements.clone()).and_then(|()| reader.check_end()).map_err(|it| reader.diagnostic(it))?;
        reader.weaken_references();
        let subtarget = reader.processor.overall();
        let laid_out = reader.lay_out_sections(&Forms::new(subtarget));
        let laid_out = laid_out.map_err(|error| reader.diagnostic_in_layout(error));
        let found = reader.assumed.is_some().then(|| reader.findings(laid_out.as_deref().unwrap_or_default()));
        if found.is_none() || found == reader.earlier {
            let fragments = reader.put_off.take().map_or(laid_out, Err)?;
            let Reader { names, source_name, warnings, macros, register_names, frames, lines, is_file, .. } = reader;
            let attributes = reader.processor.attributes;
            let handled = reader.index.handled;
            let assembled =
                Assembled { names, fragments, attributes, is_file, frames, lines, handled, ..Assembled::default() };
            return Ok(Settled { assembled, subtarget, source_name, warnings, macros, register_names });
        }
        (findings, spent, passes) = (found, reader.expander.spent, passes + 1);
        if let Some(statement) = reader.assumed.filter(|_| passes == MAX_PASSES) {
            let message = format!("the values that this depends on still change after {MAX_PASSES} passes");
            return Err(laid_out.err().unwrap_or(Diagnostic { statement, at: 0, message }));
        }
    }
}

impl Reader<'_> {
    /// What a name is called from one pass to the next.
    fn key(&self, index: usize) -> Box<[u8]> {
        let name = &self.names[index];
        if name.text.is_empty() { format!("\0{}", name.ordinal).into_bytes().into() } else { name.text.clone() }
    }

    fn findings(&self, fragments: &[(Section, LaidOut)]) -> Findings {
        let shrinking = fragments.iter().map(|(_, code)| {
            let marks = code.code.relocations.iter().filter(|fixup| fixup.place == FixupTarget::Nothing);
            marks.map(|fixup| fixup.offset).collect()
        });
        let shrinking: Vec<Vec<u32>> = shrinking.collect();
        let known = |mut index: usize| {
            let mut addend = 0i64;
            for _ in 0..MAX_ALIASES {
                match self.names[index].meaning {
                    Meaning::Alias { of, offset } => (index, addend) = (of, addend.wrapping_add(offset)),
                    Meaning::Constant(value) => return Some(Known::Constant(value.wrapping_add(addend))),
                    Meaning::Label { fragment, label } => {
                        let offset = fragments.get(fragment)?.1.labels[label.0 as usize];
                        let before = shrinking[fragment].partition_point(|&mark| mark < offset);
                        return Some(Known::Address(fragment, before, i64::from(offset).wrapping_add(addend)));
                    }
                    _ => break,
                }
            }
            None
        };
        (0..self.names.len()).filter_map(|index| Some((self.key(index), known(index)?))).collect()
    }

    /// Notes that another pass must confirm this one.
    pub(super) fn assume(&mut self) {
        self.uses_name = true;
        self.assumed.get_or_insert_with(|| self.statement.clone());
    }

    /// The value of a name that is not set yet, if the pass before found it to be a constant.
    pub(super) fn later_constant(&mut self, index: usize) -> Option<i64> {
        self.names[index].is_used_early = true;
        let Known::Constant(value) = *self.earlier.as_ref()?.get(&self.key(index))? else { return None };
        self.assume();
        Some(value)
    }

    /// A value as a number, if need be by what the pass before found.
    pub(super) fn fold(&mut self, value: Value) -> Result<i64, String> {
        if let Some(constant) = value.constant() {
            return Ok(constant);
        }
        self.uses_name = true;
        let is_label = |index: usize| matches!(self.names[index].meaning, Meaning::Label { .. });
        if self.history.is_none()
            || value.modifier.is_some()
            || value.minus.is_none() && value.plus.is_some_and(is_label)
        {
            return Err("expected a constant".into());
        }
        self.assume();
        let Some(earlier) = &self.earlier else { return Ok(0) };
        let known =
            |index: Option<usize>| index.map_or(Some(Known::Constant(0)), |it| earlier.get(&self.key(it)).copied());
        let distance = match (known(value.plus), known(value.minus)) {
            (Some(Known::Constant(plus)), Some(Known::Constant(minus))) => plus.wrapping_sub(minus),
            (Some(Known::Address(one, before, plus)), Some(Known::Address(other, also_before, minus)))
                if one == other =>
            {
                if before != also_before {
                    return Err("the linker may shrink the code between these labels, so this is no constant".into());
                }
                plus.wrapping_sub(minus)
            }
            (None, _) | (_, None) => {
                let lacking = value.plus.filter(|_| known(value.plus).is_none()).or(value.minus);
                let name = lacking.map_or(&[][..], |index| &self.names[index].text);
                let name = if name.is_empty() { "a label".into() } else { format!("`{}`", name.escape_ascii()) };
                return Err(format!("expected a constant, but {name} is not defined"));
            }
            _ => return Err("expected a constant".into()),
        };
        Ok(distance.wrapping_add(value.addend).wrapping_div(value.divisor))
    }

    /// Keeps a mistake for the end of the pass, if a wrong guess may have caused it.
    pub(super) fn put_off(&mut self, message: String) -> Result<(), String> {
        if self.assumed.is_none() || self.expander.spent.is_too_much() {
            return Err(message);
        }
        self.put_off = self.put_off.take().or_else(|| Some(self.diagnostic(message)));
        Ok(())
    }

    pub(super) fn diagnostic(&self, message: String) -> Diagnostic {
        Diagnostic { statement: self.statement.clone(), at: self.stopped_at, message }
    }

    fn diagnostic_in_layout(&self, error: crate::LayoutError) -> Diagnostic {
        let statement = self.history.iter().flatten().nth(error.source_offset() as usize).unwrap_or(&self.statement);
        let message = match error {
            crate::LayoutError::Assembly { message, .. } => message,
            other => other.to_string(),
        };
        Diagnostic { statement: statement.clone(), at: 0, message }
    }
}

#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    /// The folder and the name of the text, if a debugger is to be told of its lines.
    pub described: Option<(Vec<u8>, Vec<u8>)>,
    /// Features that are turned on if an instruction needs them.
    pub optional: Features,
}
