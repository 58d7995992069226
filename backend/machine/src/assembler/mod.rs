//! Reads assembly by the description's own templates.

use crate::layout::{Layout, Raw};
use crate::{Binding, Code, Forms, Label, LaidOut, LayoutError, Object, ObjectError, Output, Section, SymbolId};
use crate::{SymbolKind, Visibility};

const NAME_BIT: u32 = 1 << 31;

pub(crate) fn name_index(symbol: SymbolId) -> Option<usize> {
    (symbol.0 & NAME_BIT != 0).then_some((symbol.0 & !NAME_BIT) as usize)
}

#[derive(Clone, Debug)]
pub(crate) struct Assembled {
    pub names: Vec<Name>,
    pub fragments: Vec<(Section, LaidOut)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: Box<[u8]>,
    pub binding: Option<Binding>,
    pub visibility: Option<Visibility>,
    pub kind: Option<SymbolKind>,
    pub size: Option<Value>,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub plus: Option<usize>,
    pub minus: Option<usize>,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    Undefined,
    Label { fragment: usize, label: Label },
    Constant(i64),
    Alias { of: usize, offset: i64 },
    Common { alignment: u32 },
}

pub(crate) struct Inline(Output);

impl Inline {
    pub fn new(_: &Forms, _: &Code, output: Output, _: &mut Layout) -> Result<Inline, LayoutError> {
        Ok(Inline(output))
    }

    pub fn add_next(&mut self, text: &[u8], layout: &mut Layout) -> Result<(), LayoutError> {
        if text.trim_ascii().is_empty() {
            return Ok(());
        }
        if self.0 == Output::Object {
            let message = "inline assembly in object files is not supported yet".into();
            return Err(LayoutError::Invalid { source: layout.origin.source, message });
        }
        let statements = text.split(|byte| matches!(byte, b'\n' | b';')).count() as u32;
        layout.add_raw(Raw::Text([b"\t", text, b"\n"].concat(), 8 * statements));
        Ok(())
    }

    pub fn finish(self) -> Result<Option<Box<Assembled>>, LayoutError> {
        Ok(None)
    }
}

pub(crate) fn assemble_module(object: &Object) -> Result<Option<Assembled>, ObjectError> {
    match object.assembly.trim_ascii() {
        [] => Ok(None),
        _ => Err(ObjectError::new("module assembly in object files is not supported yet".into())),
    }
}
