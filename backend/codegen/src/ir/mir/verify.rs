//! Checks the machine IR: SSA, dominance, phis, register classes, and that the flags are set before they are read.

use super::{Exit, Function, Operand, Role, What};
use crate::ir::graph::Dominators;
use tdl_tables::{OperandKind, RegSet, Target};

impl Exit {
    pub(in crate::ir) fn takes(self, successors: usize) -> bool {
        match self {
            Exit::Jump => successors <= 1,
            Exit::Branch => successors == 2,
            Exit::Table | Exit::Indirect => successors > 0,
            Exit::Leave => successors == 0,
        }
    }
}

impl Function {
    /// The error says what is wrong.
    pub fn verify(&self, target: &Target) -> Result<(), String> {
        let (graph, mut definitions) = (&self.flow.graph, vec![None; self.virtuals.len()]);
        let dominators = Dominators::new(graph);
        for operand in self.operands.iter().filter(|operand| operand.role.defines()) {
            if definitions[operand.value.index()].replace(operand).is_some() {
                return Err(format!("v{} is defined twice", operand.value.0));
            }
        }
        let mut inputs = vec![0; self.operands.len()];
        for operand in &self.operands {
            let (data, block) = (self.virtuals[operand.value.index()], self.block_of(operand));
            let is_before = |definition: &Operand| match self.block_of(definition) {
                origin if origin == block => definition.inst < operand.inst,
                origin => dominators.dominates(origin, block),
            };
            let is_only_moved = data.remat.is_some() && !operand.role.needs_register();
            let is_defined =
                operand.role.defines() || definitions[operand.value.index()].map_or(is_only_moved, is_before);
            let fault = |what: &str| Err(format!("v{} in block{} {what}", operand.value.0, block.0));
            if !is_defined {
                return fault("is used where its definition does not dominate");
            }
            if operand.role.needs_register() && !self.suits_class(operand, target) {
                return fault("is allowed no register, or one outside its operand's class");
            }
            if operand.role == Role::PhiInput {
                let phi = &self.operands[operand.partner as usize];
                let leads_there = || {
                    graph
                        .predecessors(self.block_of(phi))
                        .binary_search_by_key(&graph.rank(block), |&it| graph.rank(it))
                };
                if phi.role != Role::Phi || leads_there().is_err() {
                    return fault("is an input of no successor's phi");
                }
                inputs[operand.partner as usize] += 1;
            }
        }
        let lacks_input = |(phi, &count): (&Operand, &usize)| {
            phi.role == Role::Phi && count != graph.predecessors(self.block_of(phi)).len()
        };
        if let Some((phi, _)) = self.operands.iter().zip(&inputs).find(|&entry| lacks_input(entry)) {
            return Err(format!("the phi v{} lacks an input", phi.value.0));
        }
        for &block in &graph.order {
            let data = &self.blocks[block.index()];
            let insts = &self.insts[data.insts.start as usize..data.insts.end as usize];
            if !matches!(insts.first().map(|it| it.what), Some(What::Label)) || !data.exit.takes(data.successors.len())
            {
                return Err(format!("block{} has no label, or the wrong number of successors", block.0));
            }
            let mut set = RegSet::EMPTY;
            for inst in insts {
                match inst.what {
                    What::Code { code, .. } if !code.flags_tested(target).is_subset(set) => {
                        return Err(format!(
                            "`{}` in block{} tests flags that nothing has set",
                            target[code.instruction].name, block.0
                        ));
                    }
                    What::Code { code, .. } => set |= target[code.instruction].writes,
                    What::Call { .. } | What::Assembly(_) => set = RegSet::EMPTY,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn suits_class(&self, operand: &Operand, target: &Target) -> bool {
        let What::Code { code, .. } = self.insts[operand.inst as usize].what else {
            return !operand.allowed.is_empty();
        };
        match target[code.instruction].operands[usize::from(operand.place)].kind {
            OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                let is_alike = target[class].ty.float == self.virtuals[operand.value.index()].ty.float;
                is_alike && !operand.allowed.is_empty() && operand.allowed.is_subset(target[class].members)
            }
            _ => false,
        }
    }
}
