//! DWARF's expressions, and LLVM's `!DIExpression`s.

use gimli::write::Expression;
use gimli::{self as dw, DwOp};
use tdlc_ir::{MetadataId, MetadataValue, Module};

use super::node::{Node, Result, constant};

/// An operation, in a form that is cheap to compare and to take back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Plain(DwOp),
    Unsigned(u64),
    Signed(i64),
    Plus(u64),
    Load(u8),
    /// The value is in this register.
    In(u16),
    /// A register's contents, or the frame's address, plus an offset.
    Register(u16, i64),
    Frame(i64),
    Symbol(usize, i64),
    /// What a register held on entry.
    Passed(u16),
    /// Ends a piece of this many bits.
    Piece(u64),
    /// LLVM's own: an operand, and an extension of this many low bits, perhaps with their sign.
    Operand(usize),
    Extend(u8, bool),
}

pub fn append(codes: &[Code], out: &mut Expression) {
    for &code in codes {
        match code {
            Code::Plain(op) => out.op(op),
            Code::Unsigned(value) => out.op_constu(value),
            Code::Signed(value) if value >= 0 => out.op_constu(value as u64),
            Code::Signed(value) => out.op_consts(value),
            Code::Plus(value) => out.op_plus_uconst(value),
            Code::Load(bytes) => out.op_deref_size(bytes),
            Code::In(number) => out.op_reg(dw::Register(number)),
            Code::Register(number, offset) => out.op_breg(dw::Register(number), offset),
            Code::Frame(offset) => out.op_fbreg(offset),
            Code::Symbol(symbol, addend) => out.op_addr(dw::write::Address::Symbol { symbol, addend }),
            Code::Passed(number) => out.op_entry_value(expression(&[Code::In(number)])),
            Code::Piece(bits) if bits.is_multiple_of(8) => out.op_piece(bits / 8),
            Code::Piece(bits) => out.op_bit_piece(bits, 0),
            Code::Operand(_) | Code::Extend(..) => unreachable!("these are spelt out before"),
        }
    }
}

pub fn expression(codes: &[Code]) -> Expression {
    let mut out = Expression::new();
    append(codes, &mut out);
    out
}

/// A `!DIExpression`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Operations {
    pub list: Vec<Code>,
    /// The offset and size in bits of the part of the variable that it describes, if not all.
    pub fragment: Option<(u64, u64)>,
}

impl Operations {
    pub fn read(module: &Module, id: Option<MetadataId>) -> Result<Option<Operations>> {
        Ok(match id {
            Some(id) => Operations::of(&Node::read(module, id)?),
            None => Some(Operations::default()),
        })
    }

    /// None if it has an operation that is LLVM's own.
    pub fn of(node: &Node) -> Option<Operations> {
        let is_dwarf = |code: &Code| !matches!(code, Code::Operand(_) | Code::Extend(..));
        Operations::with_operands(node).filter(|operations| operations.list.iter().all(is_dwarf))
    }

    /// None if it describes nothing that we can say.
    pub fn with_operands(node: &Node) -> Option<Operations> {
        let (mut values, mut out) = (node.0.values(), Operations::default());
        while let Some(value) = values.next() {
            let mut argument = || values.next()?.integer();
            out.list.push(match *value {
                MetadataValue::Word("DW_OP_LLVM_fragment") => {
                    out.fragment = Some((argument()?.try_into().ok()?, argument()?.try_into().ok()?));
                    continue;
                }
                MetadataValue::Word("DW_OP_LLVM_arg") => Code::Operand(argument()?.try_into().ok()?),
                MetadataValue::Word("DW_OP_LLVM_convert") => {
                    let bits = argument()?.try_into().ok().filter(|&bits| bits > 0)?;
                    Code::Extend(bits, *values.next()? == MetadataValue::Word("DW_ATE_signed"))
                }
                _ => match DwOp(constant(value)?.try_into().ok()?) {
                    dw::DW_OP_constu => Code::Unsigned(argument()? as u64),
                    dw::DW_OP_consts => Code::Signed(argument()? as i64),
                    dw::DW_OP_plus_uconst => Code::Plus(argument()? as u64),
                    dw::DW_OP_deref_size => Code::Load(argument()? as u8),
                    dw::DW_OP_pick | dw::DW_OP_bra | dw::DW_OP_skip => return None,
                    op @ (dw::DW_OP_deref | dw::DW_OP_stack_value | dw::DW_OP_push_object_address) => Code::Plain(op),
                    op => (dw::DW_OP_dup.0..dw::DW_OP_reg0.0).contains(&op.0).then_some(Code::Plain(op))?,
                },
            });
        }
        Some(out)
    }

    /// The constant that it is, if it needs no operand.
    pub fn constant(&self) -> Option<i128> {
        match *self.list {
            [Code::Unsigned(value), Code::Plain(dw::DW_OP_stack_value)] => Some(value.into()),
            [Code::Signed(value), Code::Plain(dw::DW_OP_stack_value)] => Some(value.into()),
            _ => None,
        }
    }

    pub fn append_to(&self, out: &mut Expression) {
        append(&self.list, out);
    }
}

pub fn add_offset(out: &mut Expression, offset: i64) {
    if offset > 0 {
        out.op_plus_uconst(offset as u64);
    } else if offset < 0 {
        out.op_constu(offset.unsigned_abs());
        out.op(dw::DW_OP_minus);
    }
}

/// The location of a variable whose fragments lie apart. `operand` begins the expression of each.
pub fn compose<T>(mut parts: Vec<(Operations, T)>, mut operand: impl FnMut(&T, &mut Expression)) -> Option<Expression> {
    parts.sort_by_key(|part| part.0.fragment);
    let (mut out, mut covered) = (Expression::new(), 0);
    let piece = |out: &mut Expression, bits: u64| append(&[Code::Piece(bits)][..usize::from(bits != 0)], out);
    for (operations, part) in &parts {
        let (offset, bits) = operations.fragment.unwrap_or((0, 0));
        if offset < covered {
            continue;
        }
        piece(&mut out, offset - covered);
        operand(part, &mut out);
        operations.append_to(&mut out);
        if operations.fragment.is_none() {
            break;
        }
        piece(&mut out, bits);
        covered = offset.saturating_add(bits);
    }
    (!parts.is_empty()).then_some(out)
}
