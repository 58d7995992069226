//! What the printed forms of a function share: the names of symbols and registers, and a target's instructions.

use super::graph::Graph;
use super::lir::Block;
use tdl_tables::{OperandKind, Reg, RegSet, Target};
use tdlc_machine::{Inst, Referent, SymbolId};

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub target: &'static Target,
    pub symbol: &'a dyn Fn(SymbolId) -> String,
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

pub(super) fn blocks(blocks: &[Block]) -> String {
    list(blocks.iter().map(|block| format!("block{}", block.0)))
}

pub(super) fn plus(offset: impl Into<i64>) -> String {
    Some(offset.into()).filter(|&offset| offset != 0).map_or(String::new(), |offset| format!("{offset:+}"))
}

/// A line of a block.
pub(super) fn line(results: String, what: &str, operands: String) -> String {
    format!("    {results}{}{what} {operands}", if results.is_empty() { "" } else { " = " }).trim_end().to_owned()
        + "\n"
}

/// The line that starts a block.
pub(super) fn heading(block: Block, graph: &Graph, frequency: Option<f32>) -> String {
    let from = Some(graph.predecessors(block)).filter(|all| !all.is_empty()).map(|all| format!("from {}", blocks(all)));
    let notes = list(frequency.map(|frequency| format!("runs {frequency:.2} times")).into_iter().chain(from));
    format!("block{}:{}{notes}\n", block.0, if notes.is_empty() { "" } else { "  ; " })
}

impl Names<'_> {
    pub(super) fn register(&self, register: Reg) -> String {
        self.target[register].name.into()
    }

    pub(super) fn registers(&self, registers: RegSet) -> String {
        list(registers.iter().map(|register| self.register(register)))
    }

    pub(super) fn address(&self, symbol: SymbolId, offset: impl Into<i64>) -> String {
        format!("@{}{}", (self.symbol)(symbol), plus(offset))
    }

    /// `open` names the register operands that the instruction does not hold yet.
    pub(super) fn instruction(&self, code: &Inst, open: impl Fn(u8) -> Option<String>) -> String {
        let (target, mut results, mut operands) = (self.target, Vec::new(), Vec::new());
        for ((index, operand), value) in (0..).zip(target[code.instruction].operands).zip(code.operands) {
            let register = || open(index).unwrap_or_else(|| self.register(code.register(index)));
            match (operand.kind, code.reference_at(index).map(|it| it.to)) {
                (OperandKind::Output(_) | OperandKind::EarlyOutput(_), _) => results.push(register()),
                (OperandKind::Input(_), _) => operands.push(register()),
                (_, Some(Referent::Symbol(symbol))) => operands.push(self.address(symbol, value)),
                // The block's successors follow.
                (OperandKind::Label | OperandKind::Table, _) => {}
                (OperandKind::Condition, _) => operands.push(target.conditions[value as usize].name.into()),
                (OperandKind::List(class), _) => {
                    let listed = target[class].members.iter().filter(|&it| value >> (target[it].number & 63) & 1 != 0);
                    operands.push(format!("{{{}}}", self.registers(listed.collect())));
                }
                _ => operands.push(value.to_string()),
            }
        }
        operands.extend(code.predicate.map(|condition| format!("if {}", target[condition].name)));
        line(list(results), target[code.instruction].name, list(operands))
    }
}
