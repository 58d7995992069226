//! The machine IR as text, for `-print-after`.
//!
//! `v3` is a virtual register, `r0: v3` one that is moved to or from `r0`, and `v3 (7)` one that can be made again as
//! 7.

use super::{Callee, Function, NO_PARTNER, Operand, Remat, Role, What};
use crate::ir::Names;
use crate::ir::print::{blocks, heading, line, list, plus};

impl Remat {
    pub(in crate::ir) fn print(self, names: Names) -> String {
        match self {
            Remat::Constant(constant) => constant.to_string(),
            Remat::Symbol(symbol, offset) | Remat::Distant(symbol, offset) => names.address(symbol, offset),
            Remat::Address(slot, offset) => format!("&slot{}{}", slot.0, plus(offset)),
            Remat::Argument(op, offset) => format!("{} arguments{}", op.name(), plus(offset)),
            Remat::Undefined => "undefined".into(),
        }
    }
}

impl Function {
    pub fn print(&self, names: Names) -> String {
        (0..self.insts.len() as u32).map(|index| self.print_inst(index, names)).collect()
    }

    fn name(&self, operand: &Operand, names: Names) -> String {
        let fixed = operand.allowed.first().filter(|_| operand.allowed.len() == 1);
        let fixed = fixed.map_or(String::new(), |register| names.register(register) + ": ");
        let remat = self.virtuals[operand.value.index()].remat.map(|remat| format!(" ({})", remat.print(names)));
        format!("{fixed}v{}{}", operand.value.0, remat.unwrap_or_default())
    }

    fn print_inst(&self, index: u32, names: Names) -> String {
        let (inst, operands) = (&self.insts[index as usize], self.operands_of(index));
        let own = || operands.iter().filter(|operand| operand.role != Role::PhiInput);
        let [inputs, results] = [false, true].map(|defines| {
            list(own().filter(|operand| operand.role.defines() == defines).map(|operand| self.name(operand, names)))
        });
        let called = |callee| match callee {
            Callee::Direct(symbol) => format!("{}({inputs})", names.address(symbol, 0)),
            Callee::Indirect | Callee::Gateway(_) => format!("({inputs})"),
        };
        let mut text = match inst.what {
            What::Label => {
                let phis = own().map(|phi| line(self.name(phi, names), "phi", String::new()));
                heading(inst.block, &self.flow.graph, Some(self.flow.frequency[inst.block.index()]))
                    + &String::from_iter(phis)
            }
            What::Code { code, .. } => {
                names.instruction(&code, |place| own().find(|it| it.place == place).map(|it| self.name(it, names)))
            }
            What::Frame { op, slot, offset, .. } => {
                let address = format!("slot{}{}", slot.0, plus(offset));
                line(results, op.name(), list([inputs, address].into_iter().filter(|text| !text.is_empty())))
            }
            What::Moves if operands.is_empty() => String::new(),
            What::Moves => line(results, "move", inputs),
            What::Call { callee, .. } => line(results, "call", called(callee)),
            What::TailCall { callee, .. } => line(results, "tail call", called(callee)),
            What::Assembly(_) => line(results, "asm", inputs),
            What::Lifetime(slot, starts) => {
                line(results, if starts { "start of" } else { "end of" }, format!("slot{}", slot.0))
            }
            What::Return => line(results, "return", inputs),
            What::Jump => String::new(),
        };
        let block = &self.blocks[inst.block.index()];
        if index + 1 == block.insts.end && !block.successors.is_empty() {
            let passed = operands.iter().filter(|it| it.role == Role::PhiInput && it.partner != NO_PARTNER);
            let passed =
                passed.map(|it| format!("v{} = {}", self.operands[it.partner as usize].value.0, self.name(it, names)));
            text += &line(String::new(), "to", list([blocks(&block.successors)].into_iter().chain(passed)));
        }
        text
    }
}
