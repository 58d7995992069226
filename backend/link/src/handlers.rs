//! Finds a program's interrupt handlers, which decide whether atomic operations may be plain accesses.
//!
//! Objects do not mark them. One shows by the instruction that ends it, or by being named in the table of vectors.

use crate::inputs::{Inputs, Kind, Value};
use crate::live;
use tdl_tables::{Handler, InstructionId, holding};
use tdlc_machine::Decoder;
use tdlc_machine::encode::{encoding_of, write_encoding};

#[derive(Clone, Debug)]
pub struct InterruptHandler {
    /// The value of the `interrupt` attribute that it is like, if its code shows that.
    pub kind: Option<&'static str>,
    /// For a message.
    pub description: String,
}

pub(crate) fn find(inputs: &Inputs, decoder: &Decoder) -> Vec<InterruptHandler> {
    let (live, mut found) = (live::find(inputs), Vec::new());
    let entry = inputs.named(inputs.options.entry.as_bytes()).map(|symbol| symbol.value);
    for (index, section) in (0..).zip(&inputs.sections).filter(|it| live.sections[it.0 as usize]) {
        for &(kind, handler) in holding(inputs.target.firmware.handlers, decoder.subtarget.features) {
            if let (Handler::ReturnsBy(leave), Kind::Code | Kind::Data) = (handler, section.kind)
                && let Some(offset) = offset_of(inputs, decoder, index, leave)
            {
                found.push(InterruptHandler { kind: Some(kind), description: inputs.describe(index, offset) });
            }
        }
        let is_vectors = *section.name == *inputs.options.first_section.as_bytes();
        for symbol in section.relocations.iter().filter(|_| is_vectors).filter_map(|it| it.symbol) {
            if let value @ Value::At(code, offset) = inputs.resolved(symbol).value
                && inputs.sections[code as usize].kind == Kind::Code
                && Some(value) != entry
            {
                let start = offset & !u64::from(inputs.target.elf.code_address_bits);
                found.push(InterruptHandler { kind: None, description: inputs.describe(code, start) });
            }
        }
    }
    found
}

/// Where a section first has an instruction without operands.
fn offset_of(inputs: &Inputs, decoder: &Decoder, index: u32, wanted: InstructionId) -> Option<u64> {
    let (target, section) = (inputs.target, &inputs.sections[index as usize]);
    let mut encodings = target[wanted].forms.iter().filter(|form| form.bytes > 0).filter_map(|form| {
        let mut bytes = Vec::new();
        write_encoding(target, encoding_of(form)?.fixed, form.bytes, &mut bytes);
        Some(bytes)
    });
    // Decoding is slow, and few sections have the bytes at all.
    let bytes = encodings.find(|bytes| section.bytes.windows(bytes.len()).any(|window| window == bytes))?;
    let alignment = holding(target.code_alignment, decoder.subtarget.features).next().map_or(1, |&it| it.max(1));
    let mut offset = 0;
    while let Some(rest) = section.bytes.get(offset..) {
        let is_code = inputs.is_code_at(index, offset as u64).unwrap_or(section.kind == Kind::Code);
        if is_code && rest.starts_with(&bytes) {
            return Some(offset as u64);
        }
        let decoded = if is_code { decoder.decode(rest, None) } else { None };
        offset += usize::from(decoded.map_or(alignment, |decoded| decoded.form.bytes));
    }
    None
}
