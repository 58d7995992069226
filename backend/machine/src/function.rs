//! Lays out one compiled function, with its inline assembly.

use crate::assembler::Inline;
use crate::layout::{Layout, check, emit};
use crate::{Code, Forms, LaidOut, LayoutError, Output};

/// What is wanted of a layout.
#[derive(Clone, Copy)]
pub struct Request {
    pub output: Output,
    /// Whether instructions move into delay slots, rather than leave no-ops there.
    pub fills_slots: bool,
    /// Whether to make a [`Listing`](crate::Listing).
    pub lists: bool,
    /// Whether to check the control flow of the result.
    pub verifies: bool,
}

impl From<Output> for Request {
    fn from(output: Output) -> Request {
        Request { output, fills_slots: true, lists: false, verifies: false }
    }
}

/// Chooses forms, places literal pools and jump tables, and encodes one function.
pub fn lay_out(forms: &Forms, code: &Code, request: impl Into<Request>) -> Result<LaidOut, LayoutError> {
    let request = request.into();
    let (mut plain, plain_inline, has_assembly) = settled(forms, code, request)?;
    let relayed = (code.relays && !has_assembly).then(|| plain.with_relays(code)).flatten();
    let (mut layout, mut inline, mut split) = (plain, plain_inline, &[][..]);
    if let Some(relayed) = &relayed
        && let Ok((shorter, its_inline, _)) = settled(forms, &relayed.code, request)
        && shorter.size() < layout.size()
    {
        (layout, inline, split) = (shorter, its_inline, &relayed.split);
    }
    if request.verifies {
        check(&layout, code, split)?;
    }
    let mut laid_out = emit(&layout, request.output, &code.label_symbols)?;
    laid_out.has_assembly = has_assembly;
    laid_out.assembled = inline.finish()?;
    Ok(laid_out)
}

/// A layout in which all reaches, the reader of its inline assembly, and whether there was any.
fn settled<'a>(
    forms: &'a Forms,
    code: &'a Code,
    request: Request,
) -> Result<(Layout<'a>, Inline<'a>, bool), LayoutError> {
    let mut layout = Layout::new(forms, code.label_count, true);
    (layout.fills_slots, layout.lists) = (request.fills_slots, request.lists);
    let mut inline = Inline::new(forms, code, request.output, &mut layout)?;
    layout.add_code(code, &mut |text, layout| inline.add_next(text, layout))?;
    let has_assembly = layout.has_assembly();
    layout.settle(&code.label_symbols)?;
    Ok((layout, inline, has_assembly))
}
