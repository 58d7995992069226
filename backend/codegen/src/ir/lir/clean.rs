//! Removes what passes leave behind: unreachable blocks, stale phi inputs, aliases and unused nodes.

use super::{Block, Function, Kind, Terminator, Value};
use crate::ir::graph::{ControlFlow, Graph};

/// How many uses each value has.
pub struct Uses(Vec<u32>);

impl Uses {
    /// A value made since the count is taken to have one.
    #[inline]
    pub fn of(&self, value: Value) -> u32 {
        self.0.get(value.index()).copied().unwrap_or(1)
    }
}

impl Terminator {
    /// Those of a tail call are kept apart.
    #[inline]
    pub(super) fn operand_mut(&mut self, index: usize) -> Option<&mut Value> {
        match self {
            Terminator::Branch { condition: value, .. }
            | Terminator::Table { index: value, .. }
            | Terminator::Indirect { address: value, .. } => (index == 0).then_some(value),
            Terminator::Return(results) => results.get_mut(index).map(|result| &mut result.0),
            Terminator::Unreachable | Terminator::Jump(_) | Terminator::TailCall { .. } => None,
        }
    }
}

impl ControlFlow for Function {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn successors(&self, block: Block) -> &[Block] {
        self[block].terminator.successors()
    }
}

impl Function {
    /// Whether a node must stay even if nothing uses its value.
    #[inline]
    pub fn has_effect(&self, value: Value) -> bool {
        match self[value].kind {
            Kind::Memory(op, memory) => op.is_store() || memory.volatile,
            Kind::Call(index) => !self.calls[index as usize].pure,
            Kind::Effect(_) | Kind::Assembly(_) | Kind::Instruction(_) | Kind::WriteRegister(_) => true,
            Kind::Lifetime(..) => true,
            _ => false,
        }
    }

    /// Visits every value that a node uses, those kept apart included.
    #[inline]
    pub fn each_operand(&self, value: Value, mut visit: impl FnMut(Value)) {
        match self[value].kind {
            Kind::Phi(index) => self.phis[index as usize].iter().for_each(|input| visit(input.1)),
            Kind::Call(index) => self.each_call_operand(index, visit),
            Kind::Assembly(index) => self.assemblies[index as usize].inputs.iter().for_each(|input| visit(input.value)),
            _ => self[value].operands().iter().copied().for_each(visit),
        }
    }

    fn each_call_operand(&self, index: u32, mut visit: impl FnMut(Value)) {
        let call = &self.calls[index as usize];
        visit(call.callee);
        call.arguments.iter().for_each(|argument| visit(argument.0));
    }

    #[inline]
    pub fn each_terminator_operand(&self, block: Block, mut visit: impl FnMut(Value)) {
        match &self[block].terminator {
            Terminator::Unreachable | Terminator::Jump(_) => {}
            Terminator::Branch { condition: value, .. }
            | Terminator::Table { index: value, .. }
            | Terminator::Indirect { address: value, .. } => visit(*value),
            Terminator::Return(results) => results.iter().for_each(|result| visit(result.0)),
            Terminator::TailCall { call, .. } => self.each_call_operand(*call, visit),
        }
    }

    /// Replaces every value that a node uses.
    #[inline]
    pub fn map_operands(&mut self, value: Value, mut map: impl FnMut(&Function, Value) -> Value) {
        match self[value].kind {
            Kind::Phi(index) => {
                for input in 0..self.phis[index as usize].len() {
                    self.phis[index as usize][input].1 = map(self, self.phis[index as usize][input].1);
                }
            }
            Kind::Call(index) => self.map_call_operands(index as usize, map),
            Kind::Assembly(index) => {
                let index = index as usize;
                for input in 0..self.assemblies[index].inputs.len() {
                    self.assemblies[index].inputs[input].value = map(self, self.assemblies[index].inputs[input].value);
                }
            }
            _ => {
                for index in 0..self[value].operands().len() {
                    self[value].operands[index] = map(self, self[value].operands[index]);
                }
            }
        }
    }

    fn map_call_operands(&mut self, index: usize, mut map: impl FnMut(&Function, Value) -> Value) {
        self.calls[index].callee = map(self, self.calls[index].callee);
        for argument in 0..self.calls[index].arguments.len() {
            self.calls[index].arguments[argument].0 = map(self, self.calls[index].arguments[argument].0);
        }
    }

    #[inline]
    pub fn map_terminator_operands(&mut self, block: Block, mut map: impl FnMut(&Function, Value) -> Value) {
        let mut index = 0;
        if let Terminator::TailCall { call, .. } = self[block].terminator {
            return self.map_call_operands(call as usize, map);
        }
        while let Some(&mut old) = self[block].terminator.operand_mut(index) {
            let new = map(self, old);
            *self[block].terminator.operand_mut(index).expect("it was just read") = new;
            index += 1;
        }
    }

    /// Takes from the entry block all that follows its parameters, so that nodes can be put between.
    pub fn split_after_parameters(&mut self) -> Vec<Value> {
        let last = self[Block(0)].nodes.iter().rposition(|&node| matches!(self[node].kind, Kind::Parameter(_)));
        self[Block(0)].nodes.split_off(last.map_or(0, |last| last + 1))
    }

    /// The phis of a block.
    pub fn phis_of(&self, block: Block) -> &[Value] {
        let nodes = &self[block].nodes;
        let count = nodes.iter().take_while(|&&node| matches!(self[node].kind, Kind::Phi(_) | Kind::Alias)).count();
        &nodes[..count]
    }

    /// Afterwards each phi has exactly one input for each predecessor, no operand is an alias, and every node in a
    /// block is needed and knows its block. Unreachable blocks are left empty.
    pub fn clean(&mut self, graph: &Graph) -> Uses {
        self.prune_phis(graph);
        /// The count of a node that was unused when its turn came. Only a phi can still need it.
        const PASSED: u32 = u32::MAX;
        let (mut uses, mut revived, mut doubtful) = (vec![0u32; self.nodes.len()], Vec::new(), Vec::new());
        let count = |function: &Function, uses: &mut [u32], revived: &mut Vec<Value>, operand: Value| {
            let operand = function.resolve(operand);
            let count = &mut uses[operand.index()];
            if *count == PASSED {
                revived.push(operand);
                *count = 0;
            }
            *count += 1;
            operand
        };
        // Users come before what they use in this order, so most nodes are read only once.
        for &block in graph.order.iter().rev() {
            self.map_terminator_operands(block, |function, operand| count(function, &mut uses, &mut revived, operand));
            let mut is_doubtful = false;
            for position in (0..self[block].nodes.len()).rev() {
                let value = self[block].nodes[position];
                self[value].block = block;
                if uses[value.index()] > 0 || self.has_effect(value) {
                    self.map_operands(value, |function, operand| count(function, &mut uses, &mut revived, operand));
                } else {
                    (uses[value.index()], is_doubtful) = (PASSED, true);
                }
            }
            doubtful.extend(is_doubtful.then_some(block));
        }
        while let Some(value) = revived.pop() {
            self.map_operands(value, |function, operand| count(function, &mut uses, &mut revived, operand));
        }
        for block in doubtful {
            self[block].nodes.retain(|node| {
                let is_dead = uses[node.index()] == PASSED;
                uses[node.index()] *= u32::from(!is_dead);
                !is_dead
            });
        }
        if graph.order.len() < self.blocks.len() {
            for (_, data) in (0..).map(Block).zip(&mut self.blocks).filter(|(block, _)| !graph.is_reachable(*block)) {
                (data.nodes, data.terminator) = (Vec::new(), Terminator::Unreachable);
            }
        }
        Uses(uses)
    }

    /// Drops the inputs of edges that are gone, and replaces phis that merge only one value.
    fn prune_phis(&mut self, graph: &Graph) {
        if self.phis.is_empty() {
            return;
        }
        let mut leads_to = vec![Block(u32::MAX); self.blocks.len()];
        for &block in &graph.order {
            let count = self.phis_of(block).len();
            if count == 0 {
                continue;
            }
            graph.predecessors(block).iter().for_each(|from| leads_to[from.index()] = block);
            for position in 0..count {
                let phi = self[block].nodes[position];
                let Kind::Phi(index) = self[phi].kind else { continue };
                self.phis[index as usize].retain(|input| leads_to.get(input.0.index()) == Some(&block));
                let mut others =
                    self.inputs(phi).iter().map(|input| self.resolve(input.1)).filter(|&input| input != phi);
                if let Some(first) = others.next()
                    && others.all(|other| other == first)
                {
                    self.replace(phi, first);
                }
            }
        }
    }
}
