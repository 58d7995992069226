//! Checks the low-level IR: SSA, dominance, the order of a block's nodes, and types.
//!
//! The function need not be clean. Aliases are looked through, and what nothing needs is passed over.

use super::{Block, Function, Kind, Terminator, Value};
use crate::ir::graph::{Dominators, Graph};
use tdl_tables::{Op, Subtarget, Type};

impl Function {
    /// For each node, whether cleaning would keep it.
    pub(super) fn needed(&self, graph: &Graph) -> Vec<bool> {
        let nodes = graph.order.iter().flat_map(|&block| &self[block].nodes);
        let mut pending: Vec<Value> = nodes.copied().filter(|&node| self.has_effect(node)).collect();
        graph.order.iter().for_each(|&block| self.each_terminator_operand(block, |operand| pending.push(operand)));
        let mut needed = vec![false; self.nodes.len()];
        while let Some(value) = pending.pop().map(|value| self.resolve(value)) {
            if std::mem::replace(&mut needed[value.index()], true) {
                continue;
            }
            match self[value].kind {
                Kind::Phi(_) => {
                    let is_reached = |from: Block| from.index() < graph.len() && graph.is_reachable(from);
                    pending.extend(self.inputs(value).iter().filter(|it| is_reached(it.0)).map(|it| it.1));
                }
                _ => self.each_operand(value, |operand| pending.push(operand)),
            }
        }
        needed
    }

    /// The error says what is wrong.
    pub fn verify(&self, subtarget: Subtarget) -> Result<(), String> {
        let graph = Graph::new(self);
        let (dominators, needed) = (Dominators::new(&graph), self.needed(&graph));
        let mut places = vec![None; self.nodes.len()];
        for &block in &graph.order {
            for (position, &value) in self[block].nodes.iter().enumerate() {
                if places[value.index()].replace((block, position)).is_some() || self[value].floats() {
                    return Err(format!("%{} stands in a second place", value.0));
                }
            }
        }
        let reaches = |operand: Value, block: Block, position: usize| {
            let operand = self.resolve(operand);
            let is_before =
                |(origin, at)| if origin == block { at < position } else { dominators.dominates(origin, block) };
            self[operand].floats() || places[operand.index()].is_some_and(is_before)
        };
        let mut inputs = vec![None; self.blocks.len()];
        for &block in &graph.order {
            let mut before: Option<Value> = None;
            for (position, &value) in self[block].nodes.iter().enumerate().filter(|entry| needed[entry.1.index()]) {
                let (node, mut is_dominated) = (&self[value], true);
                let fault = |what: &str| Err(format!("%{} in block{} {what}", value.0, block.0));
                if let Kind::Phi(_) = node.kind {
                    let given = self.inputs(value).iter().filter(|input| input.0.index() < graph.len());
                    given.for_each(|&(from, input)| inputs[from.index()] = Some((value, input)));
                    for &from in graph.predecessors(block) {
                        match inputs[from.index()].filter(|input| input.0 == value) {
                            Some((_, input)) if self[input].ty != node.ty => {
                                return fault("has an input of another type");
                            }
                            Some((_, input)) => is_dominated &= reaches(input, from, usize::MAX),
                            None => return fault("lacks an input"),
                        }
                    }
                } else {
                    self.each_operand(value, |operand| is_dominated &= reaches(operand, block, position));
                }
                let is_in_order = match (node.kind, before.map(|before| (before, self[before].kind))) {
                    (Kind::Phi(_), before) => matches!(before, None | Some((_, Kind::Phi(_)))),
                    (Kind::Parameter(_), _) => block == Block(0),
                    (Kind::Result(_), Some((before, Kind::Result(_)))) => self[before].operand(0) == node.operand(0),
                    (Kind::Result(_), before) => before.is_some_and(|before| before.0 == node.operand(0)),
                    _ => true,
                };
                match () {
                    () if !is_dominated => return fault("uses a value that does not dominate it"),
                    () if !is_in_order => return fault("is out of its place"),
                    () if node.ty != Type::NONE && !node.ty.is_vector() && subtarget.class_for(node.ty).is_none() => {
                        return fault("has a type with no register class");
                    }
                    () if !self.is_well_typed(value, subtarget.target.word()) => {
                        return fault("has operands of wrong types");
                    }
                    () => before = Some(value),
                }
            }
            let mut is_sound = true;
            self.each_terminator_operand(block, |operand| is_sound &= reaches(operand, block, usize::MAX));
            if let Terminator::Table { index: value, .. } | Terminator::Indirect { address: value, .. } =
                self[block].terminator
            {
                is_sound &= self[value].ty == subtarget.target.word();
            }
            if !is_sound || self[block].terminator.successors().contains(&Block(0)) {
                return Err(format!("the end of block{} has a wrong operand or successor", block.0));
            }
        }
        Ok(())
    }

    fn is_well_typed(&self, value: Value, word: Type) -> bool {
        let node = &self[value];
        let (Kind::Op(op) | Kind::Lanes(op) | Kind::Memory(op, _)) = node.kind else { return true };
        let has_vector = node.ty.is_vector() || node.operands().iter().any(|&operand| self[operand].ty.is_vector());
        let all_are = |operands: &[Value], ty: Type| operands.iter().all(|&operand| self[operand].ty == ty);
        match (node.kind, node.operands()) {
            (kind, operands)
                if operands.len() != op.operand_count() || has_vector != matches!(kind, Kind::Lanes(_)) =>
            {
                false
            }
            _ if op.is_of_lanes() => true,
            (Kind::Memory(..), &[.., address]) => self[address].ty == word,
            (Kind::Op(Op::Select), operands) => all_are(&operands[1..], node.ty),
            (_, operands @ [first, _, ..]) if op.is_comparison() || op == Op::Join => {
                all_are(operands, self[*first].ty)
            }
            (_, operands) => operands.len() < 2 || all_are(operands, node.ty),
        }
    }
}
