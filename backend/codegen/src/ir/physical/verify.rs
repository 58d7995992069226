//! Checks a function on real registers: the ends of its blocks, that each instruction has a form for its registers
//! which spares what is live, that it owns up to what it reads and writes, and that no flag is tested after something
//! has destroyed it.

use super::{Function, Inst, Liveness, What};
use crate::ir::graph::Graph;
use crate::ir::mir::Exit;
use tdl_tables::{OperandKind, RegSet, Role, Target};
use tdlc_machine::Forms;

impl Function {
    /// The units in `always` count as live everywhere. The error says what is wrong.
    pub fn verify(&self, forms: &Forms, always: RegSet) -> Result<(), String> {
        let (target, graph, mut after) = (forms.subtarget.target, Graph::new(self), Vec::new());
        let liveness = Liveness::new(self, &graph, always);
        // For each block, the flags that hold on every way into it. Merged tails may carry them round a loop.
        let mut entering = vec![RegSet::ALL; self.blocks.len()];
        entering[0] = RegSet::EMPTY;
        let twice = graph.order.iter().chain(graph.order.iter().filter(|_| graph.has_cycle()));
        for &block in twice {
            let data = &self[block];
            let last = data.insts.last().and_then(Inst::code).map(|code| target[code.instruction].role);
            let ends_rightly = match data.exit {
                Exit::Branch => matches!(last, Some(Role::Branch { .. } | Role::LoopEnd { .. })),
                Exit::Table => matches!(last, Some(Role::Dispatch { .. })),
                Exit::Indirect => matches!(last, Some(Role::JumpIndirect { .. })),
                Exit::Jump => !matches!(last, Some(Role::Branch { .. } | Role::Dispatch { .. })),
                Exit::Leave => true,
            };
            if !ends_rightly || !data.exit.takes(data.successors.len()) {
                return Err(format!("the end of block{} does not match its successors", block.0));
            }
            let mut set = entering[block.index()];
            liveness.after_each(self, block, &mut after);
            for (position, (inst, &live)) in data.insts.iter().zip(&after).enumerate() {
                let fault = |what: &str| Err(format!("instruction {position} of block{} {what}", block.0));
                match inst.what {
                    What::Code(code) => match () {
                        // A dispatch is given its table only when it is emitted.
                        () if !matches!(target[code.instruction].role, Role::Dispatch { .. })
                            && target[code.instruction].runs_at.is_none()
                            && forms.smallest(&code, live - inst.defs).is_none() =>
                        {
                            return fault("has no form that fits");
                        }
                        () if !declares_its_registers(inst, &code, target) => {
                            return fault("hides a register that it uses");
                        }
                        () if !code.flags_tested(target).is_subset(set) => {
                            return fault("tests flags that are not set");
                        }
                        () => set = (set - inst.defs) | target[code.instruction].writes,
                    },
                    What::Assembly(_) => set = RegSet::EMPTY,
                    _ if self.frame.bytes.is_some() => return fault("is still abstract after the frame"),
                    _ => {}
                }
            }
            data.successors.iter().for_each(|to| entering[to.index()] &= set);
        }
        Ok(())
    }
}

fn declares_its_registers(inst: &Inst, code: &tdlc_machine::Inst, target: &Target) -> bool {
    (0..).zip(target[code.instruction].operands).all(|(index, operand)| {
        let declared = match operand.kind {
            OperandKind::Input(_) => inst.uses,
            OperandKind::Output(_) | OperandKind::EarlyOutput(_) => inst.defs,
            _ => return true,
        };
        let register = &target[code.register(index)];
        register.constant.is_some() || register.units.is_subset(declared)
    })
}
