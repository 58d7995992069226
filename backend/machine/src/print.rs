//! An instruction in one encoded form, as text.
//!
//! Functions are printed in parallel, before symbols have names or functions have numbers, so the text has holes
//! that the writer of the whole file fills in.

use crate::encode::{encoding_of, immediate_at};
use crate::{Inst, SymbolId};
use std::io::Write;
use tdl_tables::{ClassId, Form, ModifierId, OperandKind, Piece, Reg, Target, Type};

#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    pub bytes: Vec<u8>,
    /// In order of offset.
    pub holes: Vec<(usize, Hole)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Hole {
    Symbol(SymbolId),
    /// What makes this function's labels unique in the module.
    LabelPrefix,
}

/// Something with an address, as text names it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Name {
    Symbol(SymbolId),
    /// A label of the function; the tag keeps its families of numbers apart.
    Label(&'static str, u32),
}

impl Text {
    #[inline]
    pub fn push(&mut self, text: &str) -> &mut Text {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    pub fn number(&mut self, value: i64) -> &mut Text {
        write_decimal(value, &mut self.bytes);
        self
    }

    pub fn name(&mut self, name: Name) -> &mut Text {
        match name {
            Name::Symbol(symbol) => self.holes.push((self.bytes.len(), Hole::Symbol(symbol))),
            Name::Label(tag, number) => {
                self.holes.push((self.bytes.len(), Hole::LabelPrefix));
                self.push(tag).number(number.into());
            }
        }
        self
    }

    pub fn label(&mut self, name: Name) {
        self.name(name).push(":\n");
    }

    pub fn addend(&mut self, addend: i64) -> &mut Text {
        match addend {
            0 => self,
            1.. => self.push("+").number(addend),
            _ => self.number(addend),
        }
    }

    pub fn address(&mut self, target: &Target, name: Name, addend: i64, modifier: Option<ModifierId>) -> &mut Text {
        match modifier.and_then(|modifier| target[modifier].split_once("{}")).unwrap_or_default() {
            ("", after) => self.name(name).push(after).addend(addend),
            (before, "") if addend != 0 => self.push(before).push("(").name(name).addend(addend).push(")"),
            (before, after) => self.push(before).name(name).addend(addend).push(after),
        }
    }

    /// Starts a directive for a datum of 1, 2, 4 or 8 bytes.
    pub fn datum(&mut self, bytes: u8) -> &mut Text {
        self.push(data_directive(bytes))
    }

    /// Prints a line. `referents` name what operands refer to, with their addends.
    pub fn instruction(&mut self, target: &Target, form: &'static Form, inst: &Inst, referents: &[Printed]) {
        let Some(encoding) = encoding_of(form) else { return };
        self.push("\t");
        let start = self.bytes.len();
        self.pieces(target, form, inst, referents, encoding.syntax);
        if let Some(space) = self.bytes[start..].iter_mut().find(|byte| byte.is_ascii_whitespace()) {
            *space = if *space == b' ' { b'\t' } else { *space };
        }
        self.push("\n");
    }

    fn pieces(&mut self, target: &Target, form: &Form, inst: &Inst, referents: &[Printed], pieces: &[Piece]) {
        for piece in pieces {
            match *piece {
                Piece::Text(text) => _ = self.push(text),
                Piece::Predicate(text) => {
                    _ = self.push(inst.predicate.map_or(text, |condition| target[condition].name))
                }
                Piece::Computed(value) => _ = self.number(value.evaluate(&inst.operands).unwrap_or(0)),
                Piece::Operand(operand) => match referents.iter().find(|it| it.operand == operand) {
                    Some(it) => _ = self.address(target, it.name, it.addend, it.modifier),
                    _ => self.operand(target, form, inst, operand),
                },
                Piece::UnlessZero(operand, inner) => {
                    if inst.operands[usize::from(operand)] != 0 || referents.iter().any(|it| it.operand == operand) {
                        self.pieces(target, form, inst, referents, inner);
                    }
                }
            }
        }
    }

    fn operand(&mut self, target: &Target, form: &Form, inst: &Inst, operand: u8) {
        let value = inst.operands[usize::from(operand)];
        match target[inst.instruction].operands[usize::from(operand)].kind {
            OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                self.push(register_name(target, class, inst.register(operand)));
            }
            OperandKind::List(class) => {
                let mut separator = "";
                for number in (0..64).filter(|number| value >> number & 1 != 0) {
                    if let Some(register) = target[class].members.iter().find(|&it| target[it].number == number) {
                        self.push(separator).push(register_name(target, class, register));
                        separator = ", ";
                    }
                }
            }
            OperandKind::Condition => _ = self.push(target.conditions[value as usize].name),
            OperandKind::Immediate(ty) => {
                let (value, immediate) = (ty.wrap(value), immediate_at(target, form, operand));
                let unsigned = value as u64 & ty.mask();
                let names = immediate.map_or(&[][..], |immediate| immediate.names);
                if let Some((name, _)) = names.iter().find(|&&(_, named)| ty.wrap(named) == value) {
                    self.push(name);
                } else if ty.float {
                    _ = write!(self.bytes, "{:?}", float_value(ty, unsigned));
                } else if !immediate.is_some_and(|immediate| immediate.unsigned) {
                    self.number(value);
                } else if unsigned > 0xffff {
                    _ = write!(self.bytes, "{unsigned:#x}");
                } else {
                    self.number(unsigned as i64);
                }
            }
            _ => _ = self.number(value),
        }
    }

    /// Appends the text to `out`, with `fill` writing each hole.
    pub fn write(&self, out: &mut Vec<u8>, mut fill: impl FnMut(Hole, &mut Vec<u8>)) {
        let mut written = 0;
        for &(offset, hole) in &self.holes {
            out.extend_from_slice(&self.bytes[written..offset]);
            fill(hole, out);
            written = offset;
        }
        out.extend_from_slice(&self.bytes[written..]);
    }
}

/// An operand that prints as an address.
#[derive(Clone, Copy)]
pub(crate) struct Printed {
    pub operand: u8,
    pub name: Name,
    pub addend: i64,
    pub modifier: Option<ModifierId>,
}

/// The line for an instruction that refers to nothing, or else to a label of this name.
pub fn instruction_line(target: &Target, form: &'static Form, inst: &Inst, label: Option<&str>) -> Vec<u8> {
    let (mut text, mut line) = (Text::default(), Vec::new());
    let referent = label.map(|_| Printed { operand: 0, name: Name::Symbol(SymbolId(0)), addend: 0, modifier: None });
    text.instruction(target, form, inst, referent.as_slice());
    text.write(&mut line, |_, line| line.extend(label.unwrap_or_default().bytes()));
    line
}

/// What assembly calls a register when it is an operand of this class.
pub fn register_name(target: &Target, class: ClassId, register: Reg) -> &'static str {
    target[class].names.get(register.index()).filter(|name| !name.is_empty()).unwrap_or(&target[register].name)
}

pub(crate) fn data_directive(bytes: u8) -> &'static str {
    match bytes {
        1 => "\t.byte\t",
        2 => "\t.short\t",
        4 => "\t.long\t",
        _ => "\t.quad\t",
    }
}

pub(crate) fn write_decimal(value: i64, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    let (start, mut left) = (out.len(), value.unsigned_abs());
    loop {
        out.push(b'0' + (left % 10) as u8);
        left /= 10;
        if left == 0 {
            return out[start..].reverse();
        }
    }
}

/// The number that a float's bits stand for.
pub fn float_value(ty: Type, bits: u64) -> f64 {
    match ty.bits {
        16 => {
            let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
            let size = if exponent == 0 { fraction * 2.0 } else { fraction + 1024.0 } * 2f64.powi(exponent - 25);
            if bits >> 15 & 1 == 0 { size } else { -size }
        }
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Lines of directives, as a file has them.
pub(crate) fn indented(lines: &str) -> Vec<u8> {
    lines.lines().flat_map(|line| ["\t", line, "\n"]).collect::<String>().into_bytes()
}
