//! Says why selection chose what it did, for `tdlc explain`.
//!
//! Selection keeps only the winner at each node, and gives up on a rival as early as it can. So that ordinary compiles
//! pay nothing, this makes the same cover again when asked, and then tries every rule to the end.

use std::sync::Mutex;

use super::Surroundings;
use super::cover::Cover;
use super::matcher::{operation, try_match};
use crate::ir::lir::{Block, Flow, Function, Kind, Terminator, Uses, Value};
use crate::model::{Test, Variant, Want, members};
use tdl_tables::{Body, Goal, Instruction, Piece, Rule, Subtarget};

/// A request to record the decisions of selection, and the place where they are gathered.
///
/// With one, assembly also holds a [`Trace`](tdlc_machine::Trace) before each instruction.
#[derive(Debug, Default)]
pub struct Inquiry {
    why_not: Option<String>,
    findings: Mutex<Vec<Findings>>,
}

/// The decisions in one function.
#[derive(Debug)]
pub struct Findings {
    /// The byte offset of the function in the input.
    pub source: u32,
    pub subtarget: Subtarget,
    pub goal: Goal,
    /// The one that the function is tuned for.
    pub pipeline: Option<&'static tdl_tables::Pipeline>,
    /// What a byte and a cycle each add to a cost.
    pub weights: (u32, u32),
    pub decisions: Vec<Decision>,
}

/// The choice of a rule for one operation.
#[derive(Debug)]
pub struct Decision {
    /// The byte offset in the input of what the operation came from.
    pub source: u32,
    /// The operation, with the kind of each operand.
    pub subject: String,
    /// It is a constant or an address, which is made after allocation, wherever that is cheapest.
    pub is_deferred: bool,
    /// The rules that fit, with costs that include those of their operands. The first was chosen.
    pub candidates: Vec<(&'static Rule, u32)>,
    /// Of the other rules that the inquiry asks about, the one that came closest to fitting, and what stopped it.
    pub obstacle: Option<(&'static Rule, String)>,
}

impl Inquiry {
    /// `why_not` is the name or the mnemonic of instructions whose obstacles are wanted.
    pub fn new(why_not: Option<String>) -> Inquiry {
        Inquiry { why_not, findings: Mutex::default() }
    }

    /// Whether this is one of the instructions that `why_not` stands for.
    pub fn asks_about(&self, instruction: &Instruction) -> bool {
        self.why_not.as_deref().is_some_and(|name| {
            let is_spelt = |syntax: &[Piece]| {
                let fixed = syntax.iter().map_while(|piece| match *piece {
                    Piece::Text(text) | Piece::Predicate(text) => Some(text),
                    _ => None,
                });
                fixed.collect::<String>().split_whitespace().next() == Some(name)
            };
            instruction.name == name
                || instruction.forms.iter().any(|form| matches!(form.body, Body::Encoded(it) if is_spelt(it.syntax)))
        })
    }

    /// What has been recorded, in the order of the input.
    pub fn take(&self) -> Vec<Findings> {
        let mut findings = std::mem::take(&mut *self.findings.lock().expect("nothing panics under the lock"));
        // A function that layout sent back was selected twice, to the same effect.
        findings.sort_by_key(|function| function.source);
        findings.dedup_by_key(|function| function.source);
        findings
    }
}

/// Takes the function as [`select`](super::select) is about to.
pub fn explain(function: &Function, uses: &Uses, flow: &Flow, surroundings: Surroundings, inquiry: &Inquiry) {
    let (cover, model) = (&Cover::new(function, uses, flow, surroundings), surroundings.model);
    let needed = vec![false; function.nodes.len()];
    let mut walk = Walk { cover, inquiry, needed, decisions: Vec::new(), source: function.source };
    // The inputs of phis are made at the end of their predecessors.
    let mut passed_on = vec![Vec::new(); function.blocks.len()];
    for &value in flow.graph.order.iter().flat_map(|&block| &function[block].nodes) {
        function.inputs(value).iter().for_each(|&(from, input)| passed_on[from.index()].push(input));
    }
    for &block in flow.graph.order.iter().rev() {
        walk.terminator(block);
        passed_on[block.index()].iter().for_each(|&input| walk.need(input, block));
        function[block].nodes.iter().rev().for_each(|&value| walk.node(value));
    }
    let decisions = walk.decisions.into_iter().rev().collect();
    let (subtarget, goal, weights) = (model.subtarget, model.goal, (model.per_byte, model.per_cycle));
    let findings = Findings { source: function.source, subtarget, goal, pipeline: model.pipeline, weights, decisions };
    inquiry.findings.lock().expect("nothing panics under the lock").push(findings);
}

/// Visits nodes last first, as emission does, so that those folded into their users are passed over.
struct Walk<'a> {
    cover: &'a Cover<'a>,
    inquiry: &'a Inquiry,
    needed: Vec<bool>,
    decisions: Vec<Decision>,
    source: u32,
}

/// How far a variant got, in tests passed, and what stopped it.
type Obstacle = (usize, String);

impl<'a> Walk<'a> {
    fn terminator(&mut self, block: Block) {
        let function = self.cover.function;
        self.source = function[block].source;
        match function[block].terminator {
            Terminator::Branch { condition, .. } => {
                self.decide(condition, block, Want::Branch, self.cover.branch(condition, block));
            }
            _ => function.each_terminator_operand(block, |operand| self.need(operand, block)),
        }
    }

    fn node(&mut self, value: Value) {
        let (cover, node) = (self.cover, &self.cover.function[value]);
        self.source = node.source;
        if matches!(node.kind, Kind::Phi(_)) {
            return;
        }
        if operation(node).is_none() || cover.same_register(value).is_some() {
            if operation(node).is_none() || self.needed[value.index()] {
                cover.function.each_operand(value, |operand| self.need(operand, node.block));
            }
        } else if self.needed[value.index()] || cover.function.has_effect(value) {
            self.decide(value, node.block, Want::value_of(node.kind), cover.value(value));
        }
    }

    fn need(&mut self, value: Value, block: Block) {
        self.needed[value.index()] = true;
        if matches!(self.cover.function[value].kind, Kind::Constant(_) | Kind::Symbol(..)) {
            self.decide(value, block, Want::Value, None);
        }
    }

    fn variants(&self, root: Value, want: Want) -> impl Iterator<Item = &'a Variant> + use<'a> {
        let model = self.cover.surroundings.model;
        let direct = operation(&self.cover.function[root]).map_or(model.leaf_variants(), |op| model.variants(op, want));
        let through_flags = want != Want::Condition && self.cover.condition(root).is_some();
        direct.iter().chain(if through_flags { model.condition_variants(want) } else { &[] })
    }

    fn decide(&mut self, root: Value, block: Block, want: Want, chosen: Option<&'a Variant>) {
        let (cover, target) = (self.cover, self.cover.surroundings.model.target);
        let asked = |rule: &Rule| rule.steps.iter().any(|step| self.inquiry.asks_about(&target[step.instruction]));
        let (mut candidates, mut closest) = (Vec::new(), None::<(&Rule, Obstacle)>);
        for variant in self.variants(root, want) {
            match self.cost(variant, root, block) {
                Some(cost) => {
                    candidates.push((variant.rule, cost));
                    // The rule that would set the flags has no decision of its own unless they are wanted.
                    let producer = cover.condition(root).and_then(|(_, choice)| choice.variant);
                    if let Some(producer) = producer.filter(|producer| asked(producer.rule))
                        && reads_flags(variant)
                        && !chosen.is_some_and(reads_flags)
                        && let Some(least) = chosen.and_then(|chosen| self.cost(chosen, root, block))
                    {
                        let reason = format!("going through the flags costs {cost}, and not doing so {least}");
                        closest = Some((producer.rule, (usize::MAX, reason)));
                    }
                }
                None if asked(variant.rule) => {
                    let obstacle = self.obstacle(variant, root);
                    if closest.as_ref().is_none_or(|closest| closest.1.0 < obstacle.0) {
                        closest = Some((variant.rule, obstacle));
                    }
                }
                None => {}
            }
        }
        let is_chosen = |rule: &Rule| chosen.is_some_and(|chosen| std::ptr::eq(chosen.rule, rule));
        candidates.sort_by_key(|&(rule, cost)| (!is_chosen(rule), cost));
        let mut seen = rustc_hash::FxHashSet::default();
        candidates.retain(|&(rule, _)| seen.insert(std::ptr::from_ref(rule)));
        let purpose = match want {
            Want::Value | Want::Lanes => "",
            Want::Condition => "flags for ",
            Want::Branch => "branch on ",
        };
        self.decisions.push(Decision {
            source: self.source,
            subject: format!("{purpose}{}", self.show(root, 1)),
            is_deferred: cover.function[root].floats(),
            candidates,
            obstacle: closest.map(|(rule, (_, reason))| (rule, reason)),
        });

        let Some(found) = chosen.and_then(|it| try_match(cover.function, cover.surroundings, it, root, |_| true))
        else {
            return;
        };
        members(found.registers).for_each(|variable| self.need(found.values[variable], block));
        // The length of a chain of conditions is bounded, and so is this recursion.
        if let Some((tested, choice)) = found.condition.and_then(|(_, boolean, _)| cover.condition(boolean)) {
            self.decide(tested, block, Want::Condition, choice.variant);
        }
    }

    fn has_types(&self, variant: &Variant, root: Value) -> bool {
        let (function, node) = (self.cover.function, &self.cover.function[root]);
        let first = node.operands().first().map_or(tdl_tables::Type::NONE, |&first| function[first].ty);
        reads_flags(variant) || variant.types == (node.ty, first)
    }

    fn cost(&self, variant: &Variant, root: Value, block: Block) -> Option<u32> {
        let cover = self.cover;
        self.has_types(variant, root).then_some(())?;
        let found = try_match(cover.function, cover.surroundings, variant, root, |value| cover.may_fold(value, root))?;
        Some(cover.cost_of_inputs(&found, block)? + cover.surroundings.model.price(variant, &found.bindings)?)
    }

    /// The matcher only says yes or no, so it is given ever more of the variant's tests until it says no.
    fn obstacle(&self, variant: &Variant, root: Value) -> Obstacle {
        let (cover, function, model) = (self.cover, self.cover.function, self.cover.surroundings.model);
        if !self.has_types(variant, root) {
            return (0, "it is for other types".into());
        }
        let mut taken = Vec::<Value>::new();
        for (index, &check) in variant.checks.iter().enumerate() {
            let parent = taken.get(usize::from(check.parent));
            let value = parent.map_or(root, |&parent| function[parent].operand(check.child.into()));
            taken.push(value);
            let start = Variant { checks: variant.checks[..=index].into(), ..*variant };
            if try_match(function, cover.surroundings, &start, root, |_| true).is_none() {
                return (index + 1, format!("it needs {} where there is {}", wanted(check.test), self.show(value, 0)));
            }
            if index > 0 && matches!(check.test, Test::Node(..)) && !cover.may_fold(value, root) {
                let reason = "is in another block, and folding it would keep its operands alive";
                return (index + 1, format!("{} {reason}", self.show(value, 1)));
            }
        }
        let passed = variant.checks.len() + 1;
        let Some(found) = try_match(function, cover.surroundings, variant, root, |_| true) else {
            return (passed, "its pattern does not match".into());
        };
        if !found.bindings.satisfy(variant.rule) {
            return (passed, "its guard does not hold for these constants".into());
        }
        for step in variant.rule.steps {
            let (name, made) = (model.target[step.instruction].name, model.instantiate(step, &found.bindings));
            if made.is_none_or(|(inst, unassigned)| model.expected_cost(&inst, unassigned).is_none()) {
                let operands = model.target[step.instruction].operands.iter().enumerate();
                let constants = operands.filter(|(_, it)| matches!(it.kind, tdl_tables::OperandKind::Immediate(_)));
                let value = |index: usize| made.filter(|it| it.0.reference.is_none()).map(|it| it.0.operands[index]);
                let constants = constants.filter_map(|(index, it)| Some(format!("{} = {}", it.name, value(index)?)));
                let constants = constants.reduce(|all, next| all + ", " + &next).unwrap_or("these operands".into());
                return (passed + 1, format!("no form of {name} can encode {constants}"));
            }
        }
        (passed, "no rule puts its condition in the flags".into())
    }

    fn show(&self, value: Value, depth: u32) -> String {
        let node = &self.cover.function[value];
        match (node.kind, operation(node)) {
            (Kind::Constant(constant), _) => constant.to_string(),
            (Kind::Symbol(..), _) => "symbol".into(),
            (Kind::Slot(..), _) => "slot".into(),
            (_, Some(op)) if depth > 0 => {
                let operands: Vec<_> = node.operands().iter().map(|&operand| self.show(operand, depth - 1)).collect();
                let ty = if node.ty.bits == 0 { String::new() } else { format!(".{}", node.ty) };
                format!("{}{ty}({})", op.name(), operands.join(", "))
            }
            (Kind::Op(op), _) => format!("{}(..)", op.name()),
            _ => node.ty.to_string(),
        }
    }
}

/// Whether the whole pattern is a condition.
fn reads_flags(variant: &Variant) -> bool {
    matches!(variant.checks[0].test, Test::Condition(..))
}

fn wanted(test: Test) -> String {
    match test {
        Test::Node(op, ty) => format!("{}.{ty}", op.name()),
        Test::Value(ty, _) => format!("the same {ty} as elsewhere in its pattern"),
        Test::Constant(_, value) => format!("the constant {value}"),
        Test::Immediate(tdl_tables::Expr::Operand(..)) => "a constant".into(),
        Test::Immediate(_) => "a constant of the shape in its pattern".into(),
        Test::Symbol { align: 0 | 1, .. } => "a symbol".into(),
        Test::Symbol { align, .. } => format!("a symbol aligned to {align}"),
        Test::Condition(..) => "a condition".into(),
    }
}
