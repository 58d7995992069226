//! Tracks which value each register and spill slot holds, to drop moves of what is there already, to copy what would
//! be loaded, and to derive a constant or an address from a near one.
//!
//! It is one forward pass. Where paths meet, what they agree on remains; at a loop's header, nothing does.

use crate::ir::lir::{Block, SlotId};
use crate::ir::mir::{Exit, Remat};
use crate::ir::physical::{Function, Inst, Location, Move, What};
use crate::ir::{Analyses, Kept};
use crate::model::{Model, Want};
use std::ops::Range;
use tdl_tables::{ConditionId, Expr, Gives, Op, OperandKind, Reg, RegSet, Role, Statement, Type};

/// Only the latest of this many facts are kept.
const MAX_FACTS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Remat(Remat),
    /// A float that only its own type may read: a narrower one may need a mark in the rest of its register.
    Float(Remat, Type),
    /// Some value, which places with the same number share.
    Numbered(u32),
}

/// The low `bits` of a place are those of the content.
#[derive(Clone, Copy, PartialEq)]
struct Fact {
    place: Holder,
    bits: u8,
    content: Content,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Register(Reg),
    Slot(SlotId),
}

#[derive(Default)]
struct Facts {
    facts: Vec<Fact>,
    /// The units of the registers among them.
    units: RegSet,
}

struct Tracker<'a> {
    model: &'a Model,
    known: Facts,
    numbers: u32,
    equal: Option<ConditionId>,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, liveness) = analyses.liveness(function, model.always_live(&function.frame));
    // In a frame that grows, the outgoing area moves, and so one remat has several values.
    if function.frame.calls.returns_twice || function.frame.growth.dynamic {
        return Kept::All;
    }
    let plain = model.variants(Op::Eq, Want::Condition).iter().find(|variant| {
        !variant.inverted && matches!(variant.rule.steps, [step] if matches!(model.target[step.instruction].role, Role::Compare { .. }))
    });
    let equal = plain
        .and_then(|variant| if let Gives::Condition(condition) = variant.rule.gives { Some(condition) } else { None });
    let mut tracker = Tracker { model, known: Facts::default(), numbers: 0, equal };
    // For each block that has been reached, its facts in `waiting` and their units.
    let mut entering: Vec<Option<(Range<usize>, RegSet)>> = vec![None; function.blocks.len()];
    let (mut waiting, mut proved, mut after) = (Vec::new(), Facts::default(), Vec::new());
    let mut unvisited = 0;
    for &block in &graph.order {
        let own = entering[block.index()].take();
        unvisited -= usize::from(own.is_some());
        let (range, units) = own.unwrap_or_default();
        tracker.known.reset(&waiting[range], units);
        if unvisited == 0 {
            waiting.clear();
        }
        if function[block].insts.iter().any(|inst| matches!(inst.what, What::Move(_))) {
            liveness.after_each(function, block, &mut after);
            let mut live = after.iter();
            function[block].insts.retain_mut(|inst| tracker.visit(inst, *live.next().expect("one for each")));
        } else {
            tracker.known.destroy(model, function[block].insts.iter().fold(RegSet::EMPTY, |all, inst| all | inst.defs));
        }

        let proof = tracker.proof(function, block);
        for &to in graph.successors(block).iter().filter(|&&to| !graph.is_entered_from_below(to)) {
            let mut known = &tracker.known;
            if let Some((_, register, ty, constant)) = proof.filter(|proof| proof.0 == to) {
                proved.reset(&known.facts, known.units);
                proved.prove(model, register, ty, constant);
                let parts = (constant == 0).then(|| or_ed(model, &function[block].insts, register, ty)).flatten();
                parts.into_iter().flatten().for_each(|part| proved.prove(model, part, ty, 0));
                known = &proved;
            }
            if let Some((range, _)) = &mut entering[to.index()] {
                for index in std::mem::replace(range, range.start..range.start) {
                    if known.facts.contains(&waiting[index]) {
                        waiting[range.end] = waiting[index];
                        range.end += 1;
                    }
                }
            } else {
                entering[to.index()] = Some((waiting.len()..waiting.len() + known.facts.len(), known.units));
                waiting.extend_from_slice(&known.facts);
                unvisited += 1;
            }
        }
    }
    Kept::Graph
}

/// The registers that are zero if this one is, because it has just been made as their `or`.
fn or_ed(model: &Model, insts: &[Inst], register: Reg, ty: Type) -> Option<[Reg; 2]> {
    /// The branch, perhaps a comparison, and the operation.
    const REACH: usize = 3;
    let near = &insts[insts.len().saturating_sub(REACH)..];
    let made = near.iter().rposition(|inst| inst.defs.intersects(model.units(register)))?;
    let changed = near[made + 1..].iter().fold(RegSet::EMPTY, |all, inst| all | inst.defs);
    let code = near[made].code().filter(|code| code.predicate.is_none())?;
    let [Statement::SetOperand(output, Expr::Apply(own, Op::Or, [Expr::Operand(_, a), Expr::Operand(_, b)])), ..] =
        *model.target[code.instruction].meaning
    else {
        return None;
    };
    let is_intact = |operand: u8| {
        model.info(code.instruction).inputs >> operand & 1 != 0
            && !model.units(code.register(operand)).intersects(changed)
    };
    (own == ty && code.register(output) == register && is_intact(*a) && is_intact(*b))
        .then(|| [code.register(*a), code.register(*b)])
}

fn holder(place: Location) -> Option<Holder> {
    match place {
        Location::Register(register) => Some(Holder::Register(register)),
        Location::Slot(slot) => Some(Holder::Slot(slot)),
        Location::Remat(_) => None,
    }
}

impl Facts {
    fn reset(&mut self, facts: &[Fact], units: RegSet) {
        self.facts.clear();
        self.facts.extend_from_slice(facts);
        self.units = units;
    }

    fn of(&self, place: Holder, bits: u8) -> Option<Content> {
        self.facts.iter().find(|fact| fact.place == place && fact.bits >= bits).map(|fact| fact.content)
    }

    #[inline]
    fn destroy(&mut self, model: &Model, units: RegSet) {
        if self.units.intersects(units) {
            self.facts
                .retain(|fact| !matches!(fact.place, Holder::Register(each) if model.units(each).intersects(units)));
            self.units -= units;
        }
    }

    fn set(&mut self, model: &Model, place: Holder, bits: u8, content: Content) {
        self.facts.retain(|fact| fact.place != place);
        if let Holder::Register(register) = place {
            if !model.units(register).is_subset(model.allocatable) {
                return;
            }
            self.units |= model.units(register);
        }
        if self.facts.len() == MAX_FACTS {
            self.facts.remove(0);
        }
        self.facts.push(Fact { place, bits, content });
    }

    fn prove(&mut self, model: &Model, register: Reg, ty: Type, constant: i64) {
        self.set(model, Holder::Register(register), ty.bits, Content::Remat(Remat::Constant(constant)));
    }
}

impl Tracker<'_> {
    /// Gives whether the instruction is still needed.
    #[inline]
    fn visit(&mut self, inst: &mut Inst, live: RegSet) -> bool {
        let model = self.model;
        let What::Move(each) = inst.what else {
            self.known.destroy(model, inst.defs);
            return true;
        };
        let (Some(to), bits) = (holder(each.to), each.ty.bits) else { return true };
        let content = match (each.from, holder(each.from)) {
            (Location::Remat(remat), _) if each.ty.float && !self.model.class(each.ty).clears_rest => {
                Content::Float(remat, each.ty)
            }
            // The same offset of an argument may be read at two widths, and a remat of another type has other bits.
            (Location::Remat(remat), _) => Content::Remat(remat),
            (_, from) => {
                let from = from.expect("it is a place");
                self.known.of(from, bits).unwrap_or_else(|| {
                    self.numbers += 1;
                    self.known.set(model, from, bits, Content::Numbered(self.numbers));
                    Content::Numbered(self.numbers)
                })
            }
        };
        if self.known.of(to, bits) == Some(content) {
            return false;
        }
        if !matches!(each.from, Location::Register(_))
            && let Some(cheaper) = self.cheaper(each, content, live, inst.source)
        {
            *inst = cheaper;
        }
        self.known.destroy(model, inst.defs);
        self.known.set(model, to, bits, content);
        true
    }

    /// A cheaper way to do a move from a slot or a remat, from what registers hold.
    fn cheaper(&self, each: Move, content: Content, live: RegSet, source: u32) -> Option<Inst> {
        let (model, class) = (self.model, self.model.class(each.ty));
        let held = self.known.facts.iter().filter_map(|fact| match fact.place {
            Holder::Register(register) if fact.bits >= each.ty.bits && class.allocatable.contains(register) => {
                Some((register, fact.content))
            }
            _ => None,
        });
        let near = |other: Content| match (content, other) {
            _ if content == other => Some(0),
            (Content::Remat(wanted), Content::Remat(other)) if !each.ty.float => match (wanted, other) {
                (Remat::Constant(wanted), Remat::Constant(other)) => Some(each.ty.wrap(wanted.wrapping_sub(other))),
                (Remat::Symbol(symbol, wanted), Remat::Symbol(same, other)) if symbol == same => {
                    Some((wanted - other).into())
                }
                _ => None,
            },
            _ => None,
        };
        let mut held = held.filter_map(|(register, other)| Some((register, near(other)?))).peekable();
        held.peek()?;
        let copy = |from: Reg| Inst::of_move(model, Move { from: Location::Register(from), ..each }, source);
        let Location::Register(to) = each.to else { return held.find(|entry| entry.1 == 0).map(|entry| copy(entry.0)) };
        let made = |leaf| model.materialise(to, each.ty, leaf, live, 1).map_or(u32::MAX, |made| made.1);
        let cost = match each.from {
            Location::Remat(Remat::Constant(constant)) => made((None, constant)),
            Location::Remat(Remat::Symbol(symbol, offset)) => made((Some(symbol), offset.into())),
            Location::Remat(Remat::Address(..)) => model.plain_cost() + u32::from(!class.cheap_to_spill.contains(to)),
            _ => u32::MAX,
        };
        let ways = held.filter_map(|(from, distance)| {
            if distance == 0 {
                return Some((model.plain_cost(), copy(from)));
            }
            let fit = model.add_immediate(each.ty, to, from, distance, live)?;
            Some((model.cost(fit.bytes, 1), Inst::new(model, fit.inst, source)))
        });
        ways.filter(|way| way.0 < cost).min_by_key(|way| way.0).map(|way| way.1)
    }

    /// The successor in which a register is known to equal a constant.
    fn proof(&self, function: &Function, block: Block) -> Option<(Block, Reg, Type, i64)> {
        let (target, data) = (self.model.target, &function[block]);
        if data.exit != Exit::Branch || data.successors[0] == data.successors[1] {
            return None;
        }
        let branch = data.insts.last()?.code()?;
        let type_of =
            |code: &tdlc_machine::Inst, operand: u8| match target[code.instruction].operands[usize::from(operand)].kind
            {
                OperandKind::Input(class) => Some(target[class].ty),
                _ => None,
            };
        let constant_of = |code: &tdlc_machine::Inst, operand: u8| match type_of(code, operand) {
            None => code.reference.is_none().then_some(code.operands[usize::from(operand)]),
            Some(_) => target[code.register(operand)].constant,
        };
        let (code, left, constant, if_taken) = match target[branch.instruction].meaning {
            [Statement::If(Expr::Apply(_, op @ (Op::Eq | Op::Ne), [Expr::Operand(_, left), right]), _)]
                if self.model.condition_operand(branch).is_none() =>
            {
                let constant = match *right {
                    Expr::Constant(_, constant) => constant,
                    Expr::Operand(_, right) => constant_of(branch, right)?,
                    _ => return None,
                };
                (branch, *left, constant, *op == Op::Eq)
            }
            _ => {
                let condition = ConditionId(branch.operands[self.model.condition_operand(branch)?] as u8);
                let compare = data.insts[data.insts.len().checked_sub(2)?].code()?;
                let Role::Compare { left, right } = target[compare.instruction].role else { return None };
                let equal = self.equal.filter(|&equal| condition == equal || condition == target[equal].inverse)?;
                (compare, left, constant_of(compare, right)?, condition == equal)
            }
        };
        Some((data.successors[usize::from(!if_taken)], code.register(left), type_of(code, left)?, constant))
    }
}
