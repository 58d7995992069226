//! Drops instructions whose results nothing reads, and copies that a neighbour can absorb.

use crate::ir::physical::{Function, Inst, Location, Move, What};
use crate::ir::{Analyses, Kept};
use crate::model::{Model, members};
use tdl_tables::{OperandKind, Reg, RegSet};

/// How far from a copy the instruction that absorbs it may be.
const REACH: usize = 6;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, liveness) = analyses.liveness(function, model.always_live(&function.frame));
    let mut is_read = vec![false; function.frame.slots.len()];
    for inst in graph.order.iter().flat_map(|&block| &function[block].insts) {
        if let What::Move(Move { from: Location::Slot(slot), .. }) = inst.what {
            is_read[slot.index()] = true;
        }
    }
    let mut after = Vec::new();
    for &block in &graph.order {
        let mut live = liveness.live_out(function, block);
        let insts = &mut function[block].insts;
        // The instructions kept so far are packed at the end, from `kept` on, each with what is live after it.
        let mut kept = insts.len();
        after.resize(kept, RegSet::EMPTY);
        for position in (0..insts.len()).rev() {
            let inst = &insts[position];
            let is_dead = match inst.what {
                What::Move(Move { to: Location::Slot(slot), .. }) => !is_read[slot.index()],
                _ => !inst.defs.is_empty() && !inst.defs.intersects(live) && inst.is_pure(model),
            };
            if is_dead {
                continue;
            }
            let before = inst.live_before(live);
            if let What::Move(Move { to: Location::Register(to), from: Location::Register(from), ty }) = inst.what
                && (inst.defs | inst.uses).is_subset(model.allocatable - liveness.always())
            {
                let copy = Copy { model, to, from, bits: ty.bits };
                if !inst.uses.intersects(live) && copy.absorb_into_definition(&mut insts[..position], live) {
                    continue;
                }
                if copy.absorb_into_use(&mut insts[kept..], &mut after[kept..]) {
                    live = before;
                    continue;
                }
            }
            kept -= 1;
            if kept != position {
                insts[kept] = insts[position];
            }
            after[kept] = std::mem::replace(&mut live, before | liveness.always());
        }
        insts.drain(..kept);
    }
    Kept::Graph
}

struct Copy<'a> {
    model: &'a Model,
    to: Reg,
    from: Reg,
    bits: u8,
}

impl Copy<'_> {
    /// The instruction with one register in place of another among some operands, if it grows by less than a copy.
    fn renamed(&self, inst: &Inst, outputs: bool, old: Reg, new: Reg, live: RegSet) -> Option<Inst> {
        let model = self.model;
        let code = match inst.what {
            What::Code(code) if !inst.is_call(model) => code,
            What::Move(each) if each.ty.bits <= self.bits || outputs => {
                let (mut each, was_copy) =
                    (each, matches!((each.from, each.to), (Location::Register(_), Location::Register(_))));
                let place = if outputs { &mut each.to } else { &mut each.from };
                let fits =
                    *place == Location::Register(old) && (was_copy || model.class(each.ty).spillable.contains(new));
                *place = Location::Register(new);
                return (fits && each.from != each.to).then(|| Inst::of_move(model, each, inst.source));
            }
            _ => return None,
        };
        let (info, mut changed) = (model.info(code.instruction), code);
        for operand in members(if outputs { info.outputs } else { info.inputs })
            .filter(|&operand| code.register(operand as u8) == old)
        {
            let kind = model.target[code.instruction].operands[operand].kind;
            if matches!(kind, OperandKind::Input(class) if model.target[class].ty.bits > self.bits) {
                return None;
            }
            changed.operands[operand] = new.0.into();
        }
        let changed = model.best_commutation(changed);
        let result = inst.replaced(model, changed);
        let grows =
            model.fit(changed, live - inst.defs)?.bytes > model.bytes_of(inst, live) + model.roles.plain_bytes - 1;
        let is_whole = !if outputs { result.defs } else { result.uses }.intersects(model.units(old));
        let is_plain = info.early == 0
            && !info.has_label
            && (result.defs - model.allocatable).is_subset(inst.defs | (model.flags - live));
        (is_whole && is_plain && !grows).then_some(result)
    }

    /// The instruction that defines the source can write the destination instead. `live` is live after the copy.
    fn absorb_into_definition(&self, before: &mut [Inst], live: RegSet) -> bool {
        let (to, from) = (self.model.units(self.to), self.model.units(self.from));
        let mut live = live;
        for inst in before.iter_mut().rev().take(REACH) {
            if inst.defs.intersects(from) {
                let renamed = self.renamed(inst, true, self.from, self.to, live).filter(|_| !inst.defs.intersects(to));
                return renamed.map(|renamed| *inst = renamed).is_some();
            }
            if (inst.uses | inst.defs).intersects(to | from) {
                return false;
            }
            live = inst.live_before(live);
        }
        false
    }

    /// The only instruction that reads the destination can read the source instead.
    fn absorb_into_use(&self, following: &mut [Inst], after: &mut [RegSet]) -> bool {
        let (to, from) = (self.model.units(self.to), self.model.units(self.from));
        for (position, inst) in following.iter_mut().take(REACH).enumerate() {
            let live = after[position];
            if inst.uses.intersects(to) {
                let Some(renamed) =
                    self.renamed(inst, false, self.to, self.from, live).filter(|_| !(live - inst.defs).intersects(to))
                else {
                    return false;
                };
                *inst = renamed;
                after[..position].iter_mut().for_each(|between| *between |= from);
                return true;
            }
            if inst.defs.intersects(to | from) {
                return false;
            }
        }
        false
    }
}
