//! The low-level IR as text, for `-print-after`.

use super::{Block, Function, Kind, Terminator, Value};
use std::fmt::{Display, Formatter, Result};

impl Function {
    fn name(&self, value: Value) -> String {
        match self[self.resolve(value)].kind {
            Kind::Constant(constant) => constant.to_string(),
            Kind::Symbol(symbol, offset) => format!("symbol{}{offset:+}", symbol.0),
            Kind::Slot(slot, offset) => format!("slot{}{offset:+}", slot.0),
            Kind::Undefined => "undefined".into(),
            _ => format!("%{}", self.resolve(value).0),
        }
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let graph = self.graph();
        for block in (0..self.blocks.len() as u32).map(Block).filter(|&block| graph.is_reachable(block)) {
            writeln!(out, "block{}:", block.0)?;
            for &value in &self[block].nodes {
                let (node, mut operands) = (&self[value], Vec::new());
                self.each_operand(value, |operand| operands.push(self.name(operand)));
                for (operand, input) in operands.iter_mut().zip(self.inputs(value)) {
                    *operand += &format!(" from block{}", input.0.0);
                }
                let result = if node.ty.bits == 0 { String::new() } else { format!("%{}: {} = ", value.0, node.ty) };
                let what = match node.kind {
                    Kind::Op(op) | Kind::Effect(op) => op.name().into(),
                    Kind::Memory(op, memory) => {
                        format!("{}{}", if memory.volatile { "volatile " } else { "" }, op.name())
                    }
                    Kind::Phi(_) => "phi".into(),
                    Kind::Call(_) => "call".into(),
                    other => format!("{other:?}").to_lowercase(),
                };
                writeln!(out, "    {result}{what} {}", operands.join(", "))?;
            }
            let mut operands = Vec::new();
            self.each_terminator_operand(block, |operand| operands.push(self.name(operand)));
            operands.extend(self[block].terminator.successors().iter().map(|to| format!("block{}", to.0)));
            let what = match self[block].terminator {
                Terminator::Unreachable => "unreachable",
                Terminator::Jump(_) => "jump",
                Terminator::Branch { .. } => "branch",
                Terminator::Table { .. } => "table",
                Terminator::Indirect { .. } => "indirect",
                Terminator::Return(_) => "return",
                Terminator::TailCall { .. } => "tail call",
            };
            writeln!(out, "    {what} {}", operands.join(", "))?;
        }
        Ok(())
    }
}
