//! The low-level IR as text, for `-print-after`.

use super::{Block, Call, Function, Kind, Terminator, Value};
use crate::ir::Names;
use crate::ir::graph::Graph;
use crate::ir::print::{blocks, heading, line, list, plus};

impl Function {
    /// Nodes that nothing needs are left out.
    pub fn print(&self, names: Names) -> String {
        let (graph, mut text) = (Graph::new(self), String::new());
        let needed = self.needed(&graph);
        for block in (0..self.blocks.len() as u32).map(Block).filter(|&block| graph.is_reachable(block)) {
            text += &heading(block, &graph, None);
            text.extend(self[block].nodes.iter().filter(|it| needed[it.index()]).map(|&it| self.print_node(it, names)));
            let (terminator, mut operands) = (&self[block].terminator, Vec::new());
            self.each_terminator_operand(block, |operand| operands.push(self.name(operand, names)));
            operands.extend(Some(terminator.successors()).filter(|all| !all.is_empty()).map(blocks));
            let (what, operands) = match *terminator {
                Terminator::Unreachable => ("unreachable", String::new()),
                Terminator::Jump(_) => ("jump", list(operands)),
                Terminator::Branch { .. } => ("branch", list(operands)),
                Terminator::Table { .. } => ("table", list(operands)),
                Terminator::Indirect { .. } => ("indirect", list(operands)),
                Terminator::Return(_) => ("return", list(operands)),
                Terminator::TailCall { call, .. } => ("tail call", self.print_call(&self.calls[call as usize], names)),
            };
            text += &line(String::new(), what, operands);
        }
        text
    }

    fn name(&self, value: Value, names: Names) -> String {
        match self[self.resolve(value)].kind {
            Kind::Constant(constant) => constant.to_string(),
            Kind::Symbol(symbol, offset) => names.address(symbol, offset),
            Kind::Slot(slot, offset) => format!("slot{}{}", slot.0, plus(offset)),
            Kind::Undefined => "undefined".into(),
            _ => format!("%{}", self.resolve(value).0),
        }
    }

    fn print_call(&self, call: &Call, names: Names) -> String {
        let argument = |&(value, register)| format!("{}: {}", names.register(register), self.name(value, names));
        format!("{}({})", self.name(call.callee, names), list(call.arguments.iter().map(argument)))
    }

    fn print_node(&self, value: Value, names: Names) -> String {
        let (node, mut operands) = (&self[value], Vec::new());
        self.each_operand(value, |operand| operands.push(self.name(operand, names)));
        for (operand, input) in operands.iter_mut().zip(self.inputs(value)) {
            *operand += &format!(" from block{}", input.0.0);
        }
        let what = match node.kind {
            Kind::Op(op) | Kind::Lanes(op) | Kind::Effect(op) => op.name().into(),
            Kind::Memory(op, memory) => format!("{}{}", if memory.volatile { "volatile " } else { "" }, op.name()),
            Kind::Phi(_) => "phi".into(),
            Kind::Call(index) => {
                operands = vec![self.print_call(&self.calls[index as usize], names)];
                "call".into()
            }
            Kind::Assembly(_) => "asm".into(),
            Kind::Instruction(index) => names.target[self.instructions[index as usize].0.instruction].name.into(),
            Kind::Result(number) => format!("result {number} of"),
            Kind::Parameter(register) => format!("parameter {}", names.register(register)),
            Kind::ReadRegister(register) => format!("read {}", names.register(register)),
            Kind::WriteRegister(register) => format!("write {}:", names.register(register)),
            Kind::Lifetime(slot, starts) => format!("{} of slot{}", if starts { "start" } else { "end" }, slot.0),
            Kind::OutgoingBytes => "outgoing bytes".into(),
            Kind::Alias | Kind::Constant(_) | Kind::Symbol(..) | Kind::Slot(..) | Kind::Undefined => "floating".into(),
        };
        let is_shown =
            node.ty.bits > 0 || matches!(node.kind, Kind::Call(_) | Kind::Assembly(_) | Kind::Instruction(_));
        let ty = if node.ty.bits > 0 { format!(": {}", node.ty) } else { String::new() };
        line(if is_shown { format!("%{}{ty}", value.0) } else { String::new() }, &what, list(operands))
    }
}
