//! Checks an allocation by running it on symbols. It shares nothing with the allocator but the machine IR.
//!
//! The state is a set of facts, "this place holds that value". Moves copy facts, definitions replace them, a phi
//! gives its input's places its own name, and where paths meet only the facts true on all of them remain. At the
//! fixed point, every use must find its value in its register, and that register must be one that it allows.

use crate::error::{Error, Result};
use crate::ir::lir::Block;
use crate::ir::mir::{Function, NO_PARTNER, Remat, Role, Virtual, What};
use crate::ir::physical::{Location, Move};
use crate::model::Model;
use rustc_hash::{FxHashMap, FxHashSet};
use tdl_tables::{Reg, RegSet};

#[derive(Clone, Debug)]
pub enum Event {
    Move(Move),
    /// An instruction of the machine IR, with the register of each operand.
    Inst {
        index: u32,
        registers: Vec<Option<Reg>>,
    },
}

/// What happens in each block and on each edge.
#[derive(Default)]
pub struct Trace {
    pub blocks: FxHashMap<Block, Vec<Event>>,
    pub edges: FxHashMap<(Block, Block), Vec<Event>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Symbol {
    Virtual(Virtual),
    Remat(Remat),
}

type Facts = FxHashSet<(Location, Symbol)>;

struct Checker<'a> {
    function: &'a Function,
    model: &'a Model,
}

pub fn check(function: &Function, model: &Model, trace: &Trace) -> Result<()> {
    let (checker, graph) = (Checker { function, model }, &function.flow.graph);
    let mut entering: Vec<Option<Facts>> = vec![None; function.blocks.len()];
    entering[0] = Some(Facts::default());
    let mut stale = vec![true; function.blocks.len()];
    // Facts only ever disappear, so a use that fails on the way would also fail at the end.
    while graph.order.iter().any(|block| stale[block.index()]) {
        for &block in &graph.order {
            if !std::mem::take(&mut stale[block.index()]) {
                continue;
            }
            let mut facts = entering[block.index()].clone().unwrap_or_default();
            checker.run(&trace.blocks[&block], &mut facts)?;
            for &to in graph.successors(block) {
                let mut facts = facts.clone();
                checker.run(trace.edges.get(&(block, to)).map_or(&[], |events| events), &mut facts)?;
                checker.cross(block, to, &mut facts);
                let known = &mut entering[to.index()];
                let before = known.as_ref().map(Facts::len);
                let met = known.get_or_insert_with(|| facts.clone());
                met.retain(|fact| facts.contains(fact));
                stale[to.index()] |= before != Some(met.len());
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn symbol(&self, value: Virtual) -> Symbol {
        self.function.virtuals[value.index()].remat.map_or(Symbol::Virtual(value), Symbol::Remat)
    }

    fn destroy(&self, facts: &mut Facts, units: RegSet) {
        facts.retain(
            |fact| !matches!(fact.0, Location::Register(register) if self.model.target[register].units.intersects(units)),
        );
    }

    fn run(&self, events: &[Event], facts: &mut Facts) -> Result<()> {
        for event in events {
            match *event {
                Event::Inst { index, ref registers } => self.execute(index, registers, facts)?,
                Event::Move(Move { to, from, .. }) => {
                    let mut moved: Vec<Symbol> =
                        facts.iter().filter(|fact| fact.0 == from).map(|fact| fact.1).collect();
                    match (to, from) {
                        (Location::Register(register), _) => self.destroy(facts, self.model.target[register].units),
                        _ => facts.retain(|fact| fact.0 != to),
                    }
                    moved.extend(if let Location::Remat(remat) = from { Some(Symbol::Remat(remat)) } else { None });
                    facts.extend(moved.into_iter().map(|symbol| (to, symbol)));
                }
            }
        }
        Ok(())
    }

    /// Gives each `(new, old)` value's places the new name too, all at once.
    fn rename(&self, names: &[(Virtual, Virtual)], facts: &mut Facts) {
        let mut added = Vec::new();
        for &(new, old) in names {
            let places = facts.iter().filter(|fact| fact.1 == self.symbol(old)).map(|fact| fact.0);
            let remat = self.function.virtuals[old.index()].remat.map(Location::Remat);
            added.extend(places.chain(remat).map(|place| (place, Symbol::Virtual(new))));
        }
        facts.retain(|fact| !names.iter().any(|name| fact.1 == Symbol::Virtual(name.0)));
        facts.extend(added);
    }

    fn cross(&self, from: Block, to: Block, facts: &mut Facts) {
        let function = self.function;
        let inputs = function.operands_of(function.blocks[from.index()].insts.end - 1).iter();
        let inputs = inputs
            .filter(|input| input.role == Role::PhiInput)
            .map(|input| (&function.operands[input.partner as usize], input));
        let names: Vec<_> = inputs
            .filter(|(phi, _)| function.block_of(phi) == to)
            .map(|(phi, input)| (phi.value, input.value))
            .collect();
        self.rename(&names, facts);
    }

    fn execute(&self, index: u32, registers: &[Option<Reg>], facts: &mut Facts) -> Result<()> {
        let (inst, operands) = (&self.function.insts[index as usize], self.function.operands_of(index));
        let fail = |what: &str, value: Virtual| {
            Err(Error::new(
                inst.source,
                format!("internal error in register allocation: v{} {what} at instruction {index}", value.0),
            ))
        };
        if let (What::Moves, [from, to]) = (inst.what, operands)
            && from.partner != NO_PARTNER
        {
            self.rename(&[(to.value, from.value)], facts);
            return Ok(());
        }
        let register_of = |site: u32| registers[(site - inst.operands.start) as usize];
        let (mut read, mut read_late, mut written) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        for (operand, &register) in operands.iter().zip(registers).filter(|(operand, _)| !operand.role.defines()) {
            let Some(register) = register.filter(|&register| operand.allowed.contains(register)) else {
                return fail("is not in a register that it allows", operand.value);
            };
            let symbol = self.symbol(operand.value);
            if symbol != Symbol::Remat(Remat::Undefined) && !facts.contains(&(Location::Register(register), symbol)) {
                return fail("is not in its register", operand.value);
            }
            let mut same_tie = operands.iter().zip(registers).filter(|(other, _)| other.partner == operand.partner);
            if operand.partner != NO_PARTNER && !same_tie.any(|(_, &other)| other == register_of(operand.partner)) {
                return fail("does not meet its tie", operand.value);
            }
            read |= self.model.target[register].units;
            if operand.role == Role::LateUse {
                read_late |= self.model.target[register].units;
            }
        }
        match inst.what {
            What::Call { clobbers, .. } => self.destroy(facts, clobbers),
            What::Assembly(index) => self.destroy(facts, self.function.assemblies[index as usize].clobbers),
            What::Code { code, .. } => self.destroy(facts, self.model.target[code.instruction].writes),
            _ => {}
        }
        for (operand, &register) in operands.iter().zip(registers).filter(|(operand, _)| operand.role.defines()) {
            let Some(register) = register else { continue };
            let units = self.model.target[register].units;
            if !operand.allowed.contains(register)
                || units.intersects(written | read_late)
                || operand.role == Role::EarlyDef && units.intersects(read)
            {
                return fail("is defined in a register that it may not have", operand.value);
            }
            written |= units;
            self.destroy(facts, units);
            facts.retain(|fact| fact.1 != Symbol::Virtual(operand.value));
            facts.insert((Location::Register(register), self.symbol(operand.value)));
        }
        Ok(())
    }
}
