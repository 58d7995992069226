//! Lays out one compiled function, with its inline assembly.

use crate::assembler::Inline;
use crate::layout::{Layout, check, emit};
use crate::{Code, Forms, LaidOut, LayoutError, Output};

/// Chooses forms, places literal pools and jump tables, and encodes one function.
pub fn lay_out(forms: &Forms, code: &Code, output: Output) -> Result<LaidOut, LayoutError> {
    let relayed;
    let (mut layout, mut inline, has_assembly) = settled(forms, code, output)?;
    let mut split = &[][..];
    relayed = (code.relays && !has_assembly).then(|| layout.with_relays(code)).flatten();
    if let Some(relayed) = &relayed
        && let Ok((shorter, its_inline, _)) = settled(forms, &relayed.code, output)
        && shorter.size() < layout.size()
    {
        (layout, inline, split) = (shorter, its_inline, &relayed.split);
    }
    if forms.verifies {
        check(&layout, code, split)?;
    }
    let mut laid_out = emit(&layout, output, &code.label_symbols)?;
    laid_out.has_assembly = has_assembly;
    laid_out.assembled = inline.finish()?;
    Ok(laid_out)
}

/// A layout in which all reaches, the reader of its inline assembly, and whether there was any.
fn settled<'a>(
    forms: &'a Forms,
    code: &'a Code,
    output: Output,
) -> Result<(Layout<'a>, Inline<'a>, bool), LayoutError> {
    let mut layout = Layout::new(forms, code.label_count, true);
    let mut inline = Inline::new(forms, code, output, &mut layout)?;
    layout.add_code(code, &mut |text, layout| inline.add_next(text, layout))?;
    let has_assembly = layout.has_assembly();
    layout.settle(&code.label_symbols)?;
    Ok((layout, inline, has_assembly))
}
