//! Turns into control flow the selects, and the comparisons wanted as values, that no rule covers; and splits a
//! branch on `a & b` or `a | b` in two, unless the target can chain conditions.
//!
//! Where the target has predication, the small branches made here become predicated instructions after allocation.

use super::Surroundings;
use super::arithmetic::Formula;
use super::matcher::{candidates, try_match};
use crate::ir::graph::{Graph, Groups};
use crate::ir::lir::{Block, Function, Kind, Terminator, Uses, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model, Want, members};
use rustc_hash::FxHashSet;
use tdl_tables::{Op, Signature};

/// Every branch and select is then on a comparison.
pub fn make_branches(function: &mut Function, analyses: &mut Analyses, surroundings: Surroundings) -> Kept {
    let uses = &analyses.take_uses(function);
    let mut builder = Builder::new(function, surroundings.model);
    builder.native_only = true;
    let mut pass = Brancher {
        builder,
        uses,
        surroundings,
        heirs: Vec::new(),
        as_value: Vec::new(),
        computed: FxHashSet::default(),
    };

    let phis = pass.builder.function.phis.len();
    pass.each_block(|pass, block| pass.expand_block(block, false));
    pass.inherit_phi_inputs(phis);

    pass.each_block(Brancher::split_branch);
    pass.inherit_phi_inputs(usize::MAX);

    analyses.keep(Kept::Nothing);
    let (graph, _) = analyses.uses(pass.builder.function);
    if !pass.find_comparisons_wanted_as_values(graph) {
        return Kept::All;
    }
    let phis = pass.builder.function.phis.len();
    pass.each_block(|pass, block| pass.expand_block(block, true));
    pass.inherit_phi_inputs(phis);
    Kept::Nothing
}

struct Brancher<'a> {
    builder: Builder<'a>,
    uses: &'a Uses,
    surroundings: Surroundings<'a>,
    /// Pairs of a block and a new one that has taken over some of its edges.
    heirs: Vec<(usize, Block)>,
    /// For each comparison that must become a branch, the value that stands for it where a value is wanted.
    as_value: Vec<Option<Value>>,
    /// The values that have taken over the uses of a select, which `uses` does not know.
    computed: FxHashSet<Value>,
}

fn is_comparison(function: &Function, value: Value) -> bool {
    matches!(function[value].kind, Kind::Op(op) if op.is_comparison())
}

/// The operation and the operands of `a & b` or `a | b` on booleans.
fn logical(function: &Function, value: Value) -> Option<(Op, Value, Value)> {
    let Kind::Op(op @ (Op::And | Op::Or)) = function[value].kind else { return None };
    let [a, b] = [0, 1].map(|index| function.resolve(function[value].operand(index)));
    [a, b].iter().all(|&side| function.is_boolean(side) && !function[side].floats()).then_some((op, a, b))
}

impl Brancher<'_> {
    fn each_block(&mut self, mut visit: impl FnMut(&mut Self, Block)) {
        (0..self.builder.function.blocks.len() as u32).for_each(|block| visit(self, Block(block)));
    }

    /// Gives the first `count` phis an input from each heir of a predecessor. Cleaning drops those without an edge.
    fn inherit_phi_inputs(&mut self, count: usize) {
        if self.heirs.is_empty() {
            return;
        }
        let function = &mut *self.builder.function;
        let heirs = Groups::new(function.blocks.len(), self.heirs.iter().copied());
        for inputs in function.phis.iter_mut().take(count) {
            for position in 0..inputs.len() {
                let (from, value) = inputs[position];
                inputs.extend(heirs.of(from.index()).iter().map(|&heir| (heir, value)));
            }
        }
        self.heirs.clear();
    }

    /// A comparison that is true exactly if the boolean is.
    fn test(&mut self, boolean: Value) -> Value {
        let boolean = self.builder.function.resolve(boolean);
        if is_comparison(self.builder.function, boolean) {
            return boolean;
        }
        let zero = self.builder.constant(self.builder.ty(boolean), 0);
        let (op, tested) = match self.builder.matching_constant(boolean, Op::Xor) {
            Some((inverse, 1)) => (Op::Eq, inverse),
            _ => (Op::Ne, boolean),
        };
        self.builder.push(Kind::Op(op), self.builder.model.boolean, &[tested, zero])
    }

    fn has_rule(&self, value: Value, op: Op) -> bool {
        self.rule_costs(value, op).next().is_some()
    }

    /// What each rule for a node's value costs, with the comparison if it wants one in the flags.
    fn rule_costs(&self, value: Value, op: Op) -> impl Iterator<Item = u32> {
        let (function, model): (&Function, &Model) = (self.builder.function, self.builder.model);
        let node = &function[value];
        let in_flags = move |boolean: Value| {
            let (Kind::Op(op), operand) = (function[boolean].kind, function[boolean].operand(0)) else { return false };
            let variants = model.variants(op, Want::Condition).iter();
            op.is_comparison()
                && variants.clone().any(|variant| variant.types.1 == function[operand].ty)
                && model.is_native(Signature { op, result: model.boolean, operand: function[operand].ty })
        };
        let by_condition = if op == Op::Select { &[][..] } else { model.condition_variants(Want::Value) };
        candidates(function, node, model.variants(op, Want::Value)).chain(by_condition).filter_map(move |variant| {
            let local =
                |inner: Value| function[inner].block == node.block && matches!(function[inner].kind, Kind::Op(_));
            let found = try_match(function, self.surroundings, variant, value, local)?;
            let test = found.condition.map_or(Some(0), |it| in_flags(it.1).then_some(model.plain_cost()))?;
            let constants = members(found.registers).map(|variable| self.constant_cost(found.values[variable]));
            Some(model.price(variant, &found.bindings)? + test + constants.sum::<u32>())
        })
    }

    /// What it costs to have a value in a register, if it is a constant.
    fn constant_cost(&self, value: Value) -> u32 {
        let (constant, model) = (self.builder.function.constant(value), self.builder.model);
        let constant = constant.filter(|&constant| constant != 0 || model.zero.is_none());
        constant.map_or(0, |constant| model.constant_cost(self.builder.ty(value), constant))
    }

    /// Computes a select on a comparison by arithmetic, if that is no dearer than a rule or a branch.
    fn compute(&mut self, select: Value) -> Option<Value> {
        let (function, model) = (&*self.builder.function, self.builder.model);
        let &[test, a, b] = function[select].operands() else { return None };
        let (Kind::Op(op), constants) = (function[test].kind, [function.constant(a)?, function.constant(b)?]) else {
            return None;
        };
        let formula = Formula::of(&self.builder, select, self.rule_costs(test, op).min()).filter(|_| model.optimise)?;
        let branching = || {
            let moves = constants.iter().map(|&constant| model.constant_cost(function[select].ty, constant));
            moves.sum::<u32>()
                + 2 * model.plain_cost()
                + self.constant_cost(function[test].operand(1)).min(model.plain_cost())
                    * u32::from(model.flags.is_empty())
        };
        let choosing = self.rule_costs(select, Op::Select).min().map_or_else(branching, |cost| cost - 1);
        (formula.cost <= choosing).then(|| formula.make(&mut self.builder))
    }

    /// Expands a block's selects, or with `comparisons` its comparisons, continuing in a new block after each.
    fn expand_block(&mut self, block: Block, comparisons: bool) {
        let function = &mut *self.builder.function;
        let concerns = |pass: &Self, value: Value| match comparisons {
            true => pass.as_value.get(value.index()).is_some_and(Option::is_some),
            false => pass.builder.function[value].kind == Kind::Op(Op::Select),
        };
        let nodes = std::mem::take(&mut function[block].nodes);
        if !nodes.iter().any(|&value| concerns(self, value)) {
            self.builder.function[block].nodes = nodes;
            return;
        }
        let terminator = std::mem::take(&mut self.builder.function[block].terminator);
        let source = self.builder.function[block].source;
        self.builder.block = block;
        let mut position = 0;
        while let Some(&value) = nodes.get(position) {
            position += 1;
            let node = self.builder.function[value];
            self.builder.source = node.source;
            if concerns(self, value) && comparisons {
                self.keep(value);
                let (one, zero) = (self.builder.constant(node.ty, 1), self.builder.constant(node.ty, 0));
                let select = self.as_value[value.index()].expect("it is concerned");
                self.builder.function.rewrite(select, Kind::Op(Op::Select), &[value, one, zero]);
                self.branch_round(value, &[select]);
            } else if concerns(self, value) {
                let (condition, before) = (node.operand(0), self.builder.function[self.builder.block].nodes.len());
                let test = self.test(condition);
                self.builder.function[value].operands_mut()[0] = test;
                let function = &mut *self.builder.function;
                for operand in 1..3 {
                    function[value].operands_mut()[operand] = function.resolve(node.operand(operand));
                }
                if let Some(computed) = self.compute(value) {
                    self.builder.function.replace(value, computed);
                    self.computed.insert(computed);
                    continue;
                }
                if self.has_rule(value, Op::Select) {
                    self.keep(value);
                    continue;
                }
                let function = &mut *self.builder.function;
                function[self.builder.block].nodes.truncate(before);
                let same = |&&next: &&Value| function[next].kind == node.kind && function[next].operand(0) == condition;
                let count = nodes[position..].iter().take_while(same).count();
                self.branch_round(condition, &nodes[position - 1..position + count]);
                position += count;
            } else {
                self.keep(value);
            }
        }
        let last = self.builder.block;
        let function = &mut *self.builder.function;
        (function[last].terminator, function[last].source) = (terminator, source);
        if last != block {
            function[last].unroll = std::mem::take(&mut function[block].unroll);
            self.heirs.push((block.index(), last));
        }
    }

    fn keep(&mut self, value: Value) {
        self.builder.function[value].block = self.builder.block;
        self.builder.function[self.builder.block].nodes.push(value);
    }

    /// Ends the current block with a branch, and makes selects on one condition into phis where its ways meet.
    fn branch_round(&mut self, condition: Value, selects: &[Value]) {
        let (head, function) = (self.builder.block, &mut *self.builder.function);
        let mut arms: [Vec<Value>; 2] = Default::default();
        let mut inputs: Vec<[Value; 2]> = Vec::new();
        for &select in selects {
            let each = |side: usize| {
                let input = function.resolve(function[select].operand(side + 1));
                selects.iter().zip(&inputs).find(|entry| *entry.0 == input).map_or(input, |entry| entry.1[side])
            };
            inputs.push([each(0), each(1)]);
        }
        // What only one way needs is computed on that way.
        const LOOK_BACK: usize = 12;
        for (side, arm) in arms.iter_mut().enumerate().filter(|_| self.builder.model.optimise) {
            let mut wanted: Vec<Value> =
                inputs.iter().filter(|both| both[0] != both[1]).map(|both| both[side]).collect();
            let length = function[head].nodes.len();
            for position in (length.saturating_sub(LOOK_BACK)..length).rev() {
                let value = function[head].nodes[position];
                let movable = matches!(function[value].kind, Kind::Op(op) if !op.has_two_results() && !op.is_comparison() && op != Op::Select);
                let is_own = self.uses.of(value) == 1 && !self.computed.contains(&value);
                if movable && is_own && value != condition && wanted.contains(&value) {
                    function[head].nodes.remove(position);
                    wanted.extend(function[value].operands());
                    arm.insert(0, value);
                }
            }
        }
        // A value is likelier than a constant to be in the right register already, so it gets the way with no block.
        let direct = match (arms[0].is_empty(), arms[1].is_empty()) {
            (true, true) => Some(usize::from(function[inputs[0][0]].floats() || !function[inputs[0][1]].floats())),
            (false, false) => None,
            (first, _) => Some(usize::from(!first)),
        };
        let from = [0, 1].map(|side| if direct == Some(side) { head } else { function.add_block() });
        let join = function.add_block();
        for (block, arm) in from.into_iter().zip(arms).filter(|entry| entry.0 != head) {
            arm.iter().for_each(|&value| function[value].block = block);
            (function[block].nodes, function[block].source) = (arm, self.builder.source);
            function[block].terminator = Terminator::Jump(join);
        }
        let targets = from.map(|block| if block == head { join } else { block });
        self.builder.terminate(Terminator::Branch { condition, targets, likelihood: None });
        self.builder.block = join;
        for (&select, inputs) in selects.iter().zip(inputs) {
            let function = &mut *self.builder.function;
            function.phis.push(from.into_iter().zip(inputs).collect());
            function.rewrite(select, Kind::Phi(function.phis.len() as u32 - 1), &[]);
            self.keep(select);
        }
    }

    /// Whether a tree of `and` and `or` is a chain that the flags can follow.
    fn is_chain(&self, mut value: Value) -> bool {
        let (function, model) = (&*self.builder.function, self.builder.model);
        let is_link = |value: Value| is_comparison(function, value) && !function[function[value].operand(0)].ty.float;
        for _ in 0..3 {
            let Some((op, a, b)) = logical(function, value) else { break };
            if model.variants(op, Want::Condition).is_empty() || !(is_link(a) || is_link(b)) {
                return false;
            }
            value = if is_link(b) { a } else { b };
        }
        is_comparison(function, value)
    }

    fn split_branch(&mut self, origin: Block) {
        let mut pending = smallvec::SmallVec::<[Block; 4]>::from_slice(&[origin]);
        while let Some(block) = pending.pop() {
            let function = &*self.builder.function;
            let Terminator::Branch { condition, mut targets, mut likelihood } = function[block].terminator else {
                continue;
            };
            (self.builder.block, self.builder.source) = (block, function[block].source);
            let mut condition = function.resolve(condition);
            if let Some(constant) = function.constant(condition) {
                self.builder.terminate(Terminator::Jump(targets[usize::from(constant == 0)]));
                continue;
            }
            if let Some((inverse, 1)) = self.builder.matching_constant(condition, Op::Xor) {
                (condition, targets, likelihood) = (inverse, [targets[1], targets[0]], likelihood.map(|share| !share));
            }
            let splits = self.builder.model.optimise && self.uses.of(condition) == 1 && !self.is_chain(condition);
            let Some((op, a, b)) = logical(function, condition).filter(|_| splits) else {
                let condition = self.test(condition);
                self.builder.terminate(Terminator::Branch { condition, targets, likelihood });
                continue;
            };
            let (a, b) = if function[a].source <= function[b].source { (a, b) } else { (b, a) };
            let second = self.builder.function.add_block();
            let first_targets = if op == Op::And { [second, targets[1]] } else { [targets[0], second] };
            self.builder.terminate(Terminator::Branch { condition: a, targets: first_targets, likelihood });
            self.builder.block = second;
            self.builder.terminate(Terminator::Branch { condition: b, targets, likelihood });
            self.heirs.push((origin.index(), second));
            pending.extend([block, second]);
        }
    }

    /// Makes the users that want such a comparison as a value use a new node, which will become a phi.
    fn find_comparisons_wanted_as_values(&mut self, graph: &Graph) -> bool {
        let count = self.builder.function.nodes.len();
        let mut wanted = Vec::new();
        for &block in &graph.order {
            let function = &*self.builder.function;
            let mut note = |operand: Value| wanted.extend(is_comparison(function, operand).then_some(operand));
            for &value in &function[block].nodes {
                match function[value].kind {
                    Kind::Op(Op::Select) => function[value].operands()[1..].iter().copied().for_each(&mut note),
                    _ => function.each_operand(value, &mut note),
                }
            }
            if !matches!(function[block].terminator, Terminator::Branch { .. }) {
                function.each_terminator_operand(block, &mut note);
            }
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted.retain(|&value| matches!(self.builder.function[value].kind, Kind::Op(op) if !self.has_rule(value, op)));
        if wanted.is_empty() {
            return false;
        }
        self.as_value = vec![None; count];
        let function = &mut *self.builder.function;
        for comparison in wanted {
            self.as_value[comparison.index()] = Some(function.add_node(function[comparison]));
        }
        let as_value = |_: &Function, operand: Value| self.as_value[operand.index()].unwrap_or(operand);
        for &block in &graph.order {
            for position in 0..function[block].nodes.len() {
                let value = function[block].nodes[position];
                let before = function[value];
                function.map_operands(value, as_value);
                if before.kind == Kind::Op(Op::Select) {
                    function[value].operands_mut()[0] = before.operand(0);
                }
            }
            if !matches!(function[block].terminator, Terminator::Branch { .. }) {
                function.map_terminator_operands(block, as_value);
            }
        }
        true
    }
}
