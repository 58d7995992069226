//! A function on real registers as text, for `-print-after`.

use super::{Function, Place, What};
use crate::model::Model;
use std::fmt::Write;
use tdl_tables::{OperandKind, Reg};

impl Function {
    pub fn print(&self, model: &Model) -> String {
        let name = |register: Reg| model.target[register].name;
        let place = |place: Place| match place {
            Place::Register(register) => name(register).to_string(),
            Place::Slot(slot) => format!("slot{}", slot.0),
            Place::Recipe(recipe) => format!("{recipe:?}"),
        };
        let mut text = String::new();
        for &block in &self.graph().order {
            let data = &self[block];
            let successors: Vec<u32> = data.successors.iter().map(|to| to.0).collect();
            let _ = writeln!(text, "block{} (runs {:.3} times, then {successors:?}):", block.0, data.frequency);
            for inst in &data.insts {
                let line = match inst.what {
                    What::Code(code) => {
                        let instruction = &model.target[code.instruction];
                        let operands =
                            instruction.operands.iter().zip(code.operands).map(|(operand, value)| match operand.kind {
                                OperandKind::Input(_) | OperandKind::Output(_) | OperandKind::EarlyOutput(_) => {
                                    name(Reg(value as u8)).into()
                                }
                                OperandKind::Condition => model.target.conditions[value as usize].name.into(),
                                _ => value.to_string(),
                            });
                        let predicate =
                            code.predicate.map_or(String::new(), |each| format!("if {}: ", model.target[each].name));
                        let reference = code.reference.map_or(String::new(), |each| format!(" {:?}", each.to));
                        format!(
                            "{predicate}{} {}{reference}",
                            instruction.name,
                            operands.collect::<Vec<_>>().join(", ")
                        )
                    }
                    What::Move(each) => format!("{} = {} ({})", place(each.to), place(each.from), each.ty),
                    What::Frame { op, register, slot, offset, .. } => {
                        format!("{} {}, slot{}{offset:+}", op.name(), name(register), slot.0)
                    }
                    What::TailCall { callee, .. } => format!("TailCall {callee:?}"),
                    other => format!("{other:?}"),
                };
                let _ = writeln!(text, "    {line}");
            }
        }
        text
    }
}
