//! Locations of variables: an operand that the backend knows, then the operations of a `!DIExpression`.

use gimli::write::Expression;
use gimli::{self as dw, DwOp};
use tdlc_ir::{MetadataId, MetadataValue, Module};

use super::node::{Node, Result, constant};

/// A `!DIExpression`.
#[derive(Default)]
pub struct Operations {
    list: Vec<(DwOp, i128)>,
    /// The offset and size in bits of the part of the variable that it describes, if not all.
    pub fragment: Option<(u64, u64)>,
}

impl Operations {
    /// None if it has an operation that is LLVM's own, and so describes nothing that we can say.
    pub fn read(module: &Module, id: Option<MetadataId>) -> Result<Option<Operations>> {
        Ok(match id {
            Some(id) => Operations::of(&Node::read(module, id)?),
            None => Some(Operations::default()),
        })
    }

    pub fn of(node: &Node) -> Option<Operations> {
        let (mut values, mut out) = (node.0.values(), Operations::default());
        while let Some(value) = values.next() {
            let mut argument = || values.next()?.integer();
            if *value == MetadataValue::Word("DW_OP_LLVM_fragment") {
                out.fragment = Some((argument()?.try_into().ok()?, argument()?.try_into().ok()?));
                continue;
            }
            let op = DwOp(constant(value)?.try_into().ok()?);
            let is_plain = matches!(op, dw::DW_OP_deref | dw::DW_OP_stack_value | dw::DW_OP_push_object_address)
                || (dw::DW_OP_dup.0..=dw::DW_OP_reg0.0 - 1).contains(&op.0)
                    && ![dw::DW_OP_pick, dw::DW_OP_bra, dw::DW_OP_skip].contains(&op);
            out.list.push(match op {
                dw::DW_OP_constu | dw::DW_OP_consts | dw::DW_OP_plus_uconst | dw::DW_OP_deref_size => (op, argument()?),
                _ if is_plain => (op, 0),
                _ => return None,
            });
        }
        Some(out)
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The constant that it is, if it needs no operand.
    pub fn constant(&self) -> Option<i128> {
        match *self.list {
            [(dw::DW_OP_constu | dw::DW_OP_consts, value), (dw::DW_OP_stack_value, _)] => Some(value),
            _ => None,
        }
    }

    pub fn append_to(&self, out: &mut Expression) {
        for &(op, argument) in &self.list {
            match op {
                dw::DW_OP_constu => out.op_constu(argument as u64),
                dw::DW_OP_consts => out.op_consts(argument as i64),
                dw::DW_OP_plus_uconst => out.op_plus_uconst(argument as u64),
                dw::DW_OP_deref_size => out.op_deref_size(argument as u8),
                _ => out.op(op),
            }
        }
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
    let piece = |out: &mut Expression, bits: u64| match bits {
        0 => {}
        _ if bits.is_multiple_of(8) => out.op_piece(bits / 8),
        _ => out.op_bit_piece(bits, 0),
    };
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
