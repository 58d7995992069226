//! An instruction in one encoded form, as bits.

use crate::Inst;
use tdl_tables::{Accepts, Body, Encoding, Form, Immediate, MAX_OPERANDS, Target};

/// The encoding of a form that is not a sequence.
#[inline]
pub fn encoding_of(form: &'static Form) -> Option<&'static Encoding> {
    match &form.body {
        Body::Encoded(encoding) => Some(encoding),
        Body::Sequence(_) => None,
    }
}

/// The set of values that a form takes at an operand, if it is a number or a distance.
#[inline]
pub fn immediate_at(target: &Target, form: &Form, operand: u8) -> Option<&'static Immediate> {
    match *form.accepts.get(usize::from(operand))? {
        Accepts::Immediate(id) => Some(&target.immediates[id.index()]),
        _ => None,
    }
}

/// What a pc-relative immediate counts from, in an instruction at `here`.
#[inline]
pub fn origin_of(immediate: &Immediate, here: u32) -> i64 {
    immediate.pc_relative.map_or(0, |pc| (i64::from(here) + i64::from(pc.bias)) & -i64::from(pc.align.max(1)))
}

/// Appends the bytes of `inst`, which must fit the form. `resolved` gives what the fields read at each operand that
/// refers to something: a distance, or an addend that is kept in place.
#[inline]
pub fn encode(target: &Target, form: &'static Form, inst: &Inst, resolved: &[(u8, i64)], out: &mut Vec<u8>) {
    let Some(encoding) = encoding_of(form) else { return };
    let mut values = [0; MAX_OPERANDS];
    for (index, operand) in target[inst.instruction].operands.iter().enumerate() {
        values[index] = target.reading(operand.kind, form.accepts[index], inst.operands[index]);
    }
    for &(operand, value) in resolved {
        values[usize::from(operand)] = value;
    }
    write_encoding(target, encoding.bits(&values), form.bytes, out);
}

/// Appends an encoding in the target's units and byte order.
#[inline]
pub fn write_encoding(target: &Target, bits: u128, bytes: u8, out: &mut Vec<u8>) {
    let mut left = bytes;
    while left > 0 {
        let unit = target.encoding_unit.clamp(1, left);
        left -= unit;
        write_number(target, (bits >> (8 * left)) as i64, unit, out);
    }
}

/// Appends the low bytes of a number in the target's byte order.
#[inline]
pub fn write_number(target: &Target, value: i64, bytes: u8, out: &mut Vec<u8>) {
    let (value, bytes) = (i128::from(value), usize::from(bytes.min(16)));
    if target.big_endian {
        out.extend_from_slice(&value.to_be_bytes()[16 - bytes..]);
    } else {
        // Copying a constant length and cutting it back is faster than copying a variable one.
        out.extend_from_slice(&value.to_le_bytes());
        out.truncate(out.len() - (16 - bytes));
    }
}

/// Whether a number is the zero or the sign extension of its low bytes.
pub fn fits_bytes(value: i64, bytes: u8) -> bool {
    bytes >= 8 || (bytes > 0 && (value >> (8 * bytes) == 0 || value >> (8 * bytes - 1) == -1))
}

/// How many bytes into an instruction the fields of an operand start.
pub fn field_offset(target: &Target, form: &'static Form, operand: u8) -> u32 {
    let fields =
        encoding_of(form).into_iter().flat_map(|it| it.fields).filter(|it| it.value.operand_mask() >> operand & 1 != 0);
    let mut bytes = Vec::new();
    write_encoding(target, fields.fold(0, |mask, field| mask | field.mask()), form.bytes, &mut bytes);
    bytes.iter().position(|&byte| byte != 0).unwrap_or(0) as u32
}

/// How a pointer to code is written in data.
pub fn code_modifier(target: &Target) -> Option<tdl_tables::ModifierId> {
    target[target.code_memory?.pointer?].modifier
}
