//! A function on real registers as text, for `-print-after`.

use super::{Callee, Function, Inst, Location, What};
use crate::ir::Names;
use crate::ir::graph::Graph;
use crate::ir::print::{blocks, heading, line, plus};

impl Function {
    pub fn print(&self, names: Names) -> String {
        let (graph, mut text) = (Graph::new(self), String::new());
        for &block in if self.order.is_empty() { &graph.order } else { &self.order } {
            let data = &self[block];
            text += &heading(block, &graph, Some(data.frequency));
            if self.wrapping.as_ref().is_some_and(|wrapping| wrapping.entries.contains(&block)) {
                text += "    prologue\n";
            }
            text.extend(data.insts.iter().map(|inst| inst.print(names)));
            if !data.successors.is_empty() {
                text += &line(String::new(), "to", blocks(&data.successors));
            }
        }
        text
    }
}

impl Inst {
    fn print(&self, names: Names) -> String {
        let place = |place: Location| match place {
            Location::Register(register) => names.register(register),
            Location::Slot(slot) => format!("slot{}", slot.0),
            Location::Remat(remat) => remat.print(names),
        };
        let plain = |what, operands| line(String::new(), what, operands);
        match self.what {
            What::Code(code) => names.instruction(&code, |_| None),
            What::Move(each) => line(place(each.to), &format!("move.{}", each.ty), place(each.from)),
            What::Frame { op, register, slot, offset, .. } => {
                let (register, address) = (names.register(register), format!("slot{}{}", slot.0, plus(offset)));
                if op.is_store() {
                    plain(op.name(), format!("{register}, {address}"))
                } else {
                    line(register, op.name(), address)
                }
            }
            What::Assembly(_) => plain("asm", names.registers(self.uses)),
            What::Return => plain("return", names.registers(self.uses)),
            What::TailCall { callee: Callee::Symbol(symbol), .. } => plain("tail call", names.address(symbol, 0)),
            What::TailCall { callee: Callee::Register(register), .. } => plain("tail call", names.register(register)),
        }
    }
}
