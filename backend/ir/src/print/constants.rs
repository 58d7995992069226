//! Prints constants.

use std::fmt::{self, Display, Formatter, from_fn};

use super::{Printer, global_name, list, quoted};
use crate::fold::sign_extend;
use crate::{Constant, ConstantId, Expression, Type, TypeId};

impl Printer<'_> {
    pub(super) fn constant(self, id: ConstantId) -> impl Display {
        from_fn(move |out| self.write_constant(out, id))
    }

    fn typed_constants(self, ids: &[ConstantId]) -> String {
        list(ids.iter().map(|&id| format!("{} {}", self.types.display(self.constants.ty(id)), self.constant(id))))
    }

    fn write_constant(self, out: &mut Formatter, id: ConstantId) -> fmt::Result {
        let ty = self.constants.ty(id);
        match self.constants.get(id) {
            Constant::Integer(bits) => out.write_str(&self.number(ty, bits.into())),
            Constant::Float(bits) => out.write_str(&self.number(ty, bits)),
            Constant::WideInteger(words) => {
                out.write_str("u0x")?;
                words.iter().rev().try_for_each(|word| write!(out, "{word:016X}"))
            }
            Constant::Zero => out.write_str(if matches!(self.types.get(ty), crate::Type::Pointer(_)) {
                "null"
            } else {
                "zeroinitializer"
            }),
            Constant::Undef => out.write_str("undef"),
            Constant::Poison => out.write_str("poison"),
            Constant::Global(global) => write!(out, "{}", global_name(&self.module[global])),
            Constant::BlockAddress(address) => {
                let function = &self.module[self.module.block_addresses[address.index()].function];
                write!(out, "blockaddress({}, %taken{})", global_name(function), address.0)
            }
            Constant::Packed(packed) if packed.element_bytes == 1 => write!(out, "c{}", quoted(packed.bytes)),
            Constant::Packed(packed) => {
                let element = self.types.member(ty, 0).0;
                let typed =
                    |bits: u64| format!("{} {}", self.types.display(element), self.number(element, bits.into()));
                write!(out, "[{}]", list(packed.elements().map(typed)))
            }
            Constant::Aggregate(members) => {
                let (open, close) = match self.types.get(ty) {
                    Type::Struct { packed: true, .. } => ("<{ ", " }>"),
                    Type::Struct { .. } => ("{ ", " }"),
                    Type::Vector { .. } => ("<", ">"),
                    _ => ("[", "]"),
                };
                write!(out, "{open}{}{close}", self.typed_constants(members))
            }
            Constant::Splat(lane) => write!(out, "splat ({})", self.typed_constants(&[lane])),
            Constant::Expression(operation, operands) => {
                let operands = self.typed_constants(operands);
                match operation {
                    Expression::Binary(op) => write!(out, "{} ({operands})", op.keyword()),
                    Expression::Cast(op) => write!(out, "{} ({operands} to {})", op.keyword(), self.types.display(ty)),
                    Expression::ICmp(predicate) => write!(out, "icmp {} ({operands})", predicate.keyword()),
                    Expression::FCmp(predicate) => write!(out, "fcmp {} ({operands})", predicate.keyword()),
                    Expression::Select => write!(out, "select ({operands})"),
                    Expression::GetElementPtr { source } => {
                        write!(out, "getelementptr ({}, {operands})", self.types.display(source))
                    }
                }
            }
        }
    }

    fn number(self, ty: TypeId, bits: u128) -> String {
        match ty {
            TypeId::I1 => (bits != 0).to_string(),
            TypeId::HALF => format!("0xH{bits:04X}"),
            TypeId::BFLOAT => format!("0xR{bits:04X}"),
            TypeId::FLOAT => format!("0x{:016X}", float_as_double(bits as u32)),
            TypeId::DOUBLE => format!("0x{bits:016X}"),
            TypeId::FP128 => format!("0xL{:032X}", bits.rotate_left(64)),
            _ => sign_extend(bits as u64, self.types.bits(ty)).to_string(),
        }
    }
}

/// Hardware conversion would quieten a signalling NaN.
fn float_as_double(bits: u32) -> u64 {
    match f32::from_bits(bits) {
        value if value.is_nan() => u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29,
        value => f64::from(value).to_bits(),
    }
}
