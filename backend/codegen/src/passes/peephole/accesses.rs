//! Merges loads, or stores, of neighbouring addresses into one instruction for a pair or for a register list.

use crate::ir::graph::Graph;
use crate::ir::lir::Object;
use crate::ir::physical::{Function, Inst, Liveness};
use crate::model::{Model, Shape};
use smallvec::SmallVec;
use tdl_tables::{Base, OperandKind, Reg, RegSet, Role};

/// How many instructions after an access its neighbours are looked for.
const REACH: usize = 12;

/// An access of one register at a base and a constant offset.
#[derive(Clone, Copy)]
pub(super) struct Plain {
    pub shape: Shape,
    pub value: Reg,
    pub base: Reg,
    pub offset: i64,
}

/// The access that an instruction is, if it has a constant offset and no update. Its shape may be a pair's.
#[inline]
pub(super) fn plain(inst: &Inst, model: &Model) -> Option<Plain> {
    let code = inst.code().filter(|code| code.reference.is_none() && code.predicate.is_none())?;
    let instruction = &model.target[code.instruction];
    let Role::Access(access) = instruction.role else { return None };
    let (OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class)) =
        instruction.operands[usize::from(access.value)].kind
    else {
        return None;
    };
    let shape = Shape { instruction: code.instruction, access, ty: model.target[class].ty };
    let offset = access.offset.map_or(0, |operand| code.operands[usize::from(operand)]);
    (access.index.is_none() && access.update.is_none()).then_some(Plain {
        shape,
        value: code.register(access.value),
        base: code.register(access.base),
        offset,
    })
}

fn mergeable(inst: &Inst, model: &Model) -> Option<Plain> {
    plain(inst, model).filter(|access| {
        !inst.memory.volatile && access.shape.access.second.is_none() && access.shape.access.bytes >= 4
    })
}

pub fn merge_accesses(function: &mut Function, graph: &Graph, liveness: &Liveness, model: &Model) {
    if model.roles.multiples.is_empty() && model.roles.accesses.iter().all(|shape| shape.access.second.is_none()) {
        return;
    }
    let (mut after, mut accesses, mut gone) = (Vec::new(), Vec::new(), Vec::new());
    for &block in &graph.order {
        accesses.clear();
        let insts = function[block].insts.iter().enumerate();
        accesses.extend(insts.filter_map(|(position, inst)| Some((position, mergeable(inst, model)?))));
        let has_neighbour = |start: &usize| {
            let (position, first) = &accesses[*start];
            let mut near = accesses[start + 1..].iter().take_while(|other| other.0 < position + REACH);
            let step = u64::from(first.shape.access.bytes);
            near.any(|(_, other)| other.base == first.base && other.offset.abs_diff(first.offset) == step)
        };
        let mut starts = (0..accesses.len()).filter(has_neighbour).peekable();
        if starts.peek().is_none() {
            continue;
        }
        liveness.after_each(function, block, &mut after);
        gone.clear();
        gone.resize(after.len(), false);
        let mut merger = Merger { model, gone: &mut gone, insts: &mut function[block].insts, after: &after };
        starts.for_each(|start| merger.merge_from(accesses[start].0));
        let mut gone = gone.iter();
        function[block].insts.retain(|_| gone.next() == Some(&false));
    }
}

struct Merger<'a> {
    model: &'a Model,
    insts: &'a mut [Inst],
    /// What was live after each instruction. Merging changes that only for the registers that are moved.
    after: &'a [RegSet],
    gone: &'a mut [bool],
}

type Run = SmallVec<[(usize, Plain); 8]>;

impl Merger<'_> {
    fn merge_from(&mut self, start: usize) {
        let model = self.model;
        let Some(first) = mergeable(&self.insts[start], model).filter(|_| !self.gone[start]) else { return };
        let mut found: Run = smallvec::smallvec![(start, first)];
        for position in (start..self.insts.len()).take(REACH).filter(|&position| !self.gone[position]) {
            let inst = &self.insts[position];
            let like =
                mergeable(inst, model).filter(|other| other.base == first.base && other.shape.is_like(&first.shape));
            found.extend(
                like.filter(|other| found.iter().all(|seen| seen.1.offset != other.offset))
                    .map(|other| (position, other)),
            );
            if inst.defs.intersects(model.units(first.base)) {
                break;
            }
        }
        if found.len() < 2 {
            return;
        }
        found.sort_unstable_by_key(|entry| entry.1.offset);
        let step = i64::from(first.shape.access.bytes);
        let run = found
            .chunk_by(|low, high| high.1.offset == low.1.offset + step)
            .find(|run| run.iter().any(|entry| entry.0 == start));
        let run = run.expect("it is in one");
        let own = run.iter().position(|entry| entry.0 == start).expect("it is in this one");
        // The lowest two of three may go on to release the frame, which the highest two cannot.
        if (run.len(), own) == (3, 2) && first.base == model.stack_pointer() && model.roles.multiples.is_empty() {
            return;
        }
        // The longest stretch round the first access wins.
        for length in (2..=run.len()).rev() {
            for low in (own.saturating_sub(length - 1)..=own.min(run.len() - length)).rev() {
                if self.try_merge(&run[low..low + length]) {
                    return;
                }
            }
        }
    }

    /// Whether the access at `position` can trade places with the instruction at `other`.
    fn passes(&self, position: usize, access: &Plain, other: usize) -> bool {
        let (model, inst, passed) = (self.model, &self.insts[position], &self.insts[other]);
        let is_apart = || {
            let end = |each: &Plain| {
                each.offset + i64::from(each.shape.access.bytes) * (1 + i64::from(each.shape.access.second.is_some()))
            };
            let other = plain(passed, model).filter(|other| other.base == access.base && !passed.memory.volatile);
            other.is_some_and(|other| end(&other) <= access.offset || end(access) <= other.offset)
        };
        let is_harmless = passed.is_pure(model) && !(access.shape.access.store && passed.reads_memory(model));
        !inst.conflicts_with(passed) && (is_harmless || is_apart())
    }

    fn try_merge(&mut self, run: &[(usize, Plain)]) -> bool {
        let model = self.model;
        let positions = || run.iter().map(|entry| entry.0);
        let (first, last) = (positions().min().unwrap_or(0), positions().max().unwrap_or(0));
        let values: RegSet = run.iter().map(|entry| entry.1.value).collect();
        if !run[0].1.shape.access.store && values.len() < run.len() {
            return false;
        }
        let base_dies = !self.after[last].intersects(model.units(run[0].1.base));
        let before: u32 = positions().map(|position| model.cost_of(&self.insts[position], RegSet::ALL)).sum();
        for place in [first, last] {
            let others = |position: usize| {
                (position.min(place)..=position.max(place))
                    .filter(|&other| !self.gone[other] && positions().all(|own| own != other))
            };
            let merged = self.candidates(run, values, base_dies && place == last).into_iter().filter_map(|code| {
                let fit = model.fit(code, RegSet::ALL)?;
                Some((model.cost(fit.bytes, model.cycles_of(&code)), code))
            });
            let Some((_, code)) = merged.filter(|merged| merged.0 < before).min_by_key(|merged| merged.0) else {
                continue;
            };
            if run.iter().all(|(position, access)| others(*position).all(|other| self.passes(*position, access, other)))
            {
                let mut lowest = self.insts[run[0].0];
                let is_spill = |position: usize| self.insts[position].memory.alias.object == Object::Spill;
                if positions().any(is_spill) && !positions().all(is_spill) {
                    lowest.memory.alias.object = Object::Any;
                }
                positions().for_each(|position| self.gone[position] = position != place);
                self.insts[place] = lowest.replaced(model, code);
                return true;
            }
        }
        false
    }

    fn candidates(
        &self,
        run: &[(usize, Plain)],
        values: RegSet,
        may_update: bool,
    ) -> SmallVec<[tdlc_machine::Inst; 4]> {
        let (model, (position, lowest)) = (self.model, run[0]);
        let alignment = 1u32 << self.insts[position].memory.align_log2;
        let is_aligned = |instruction: tdl_tables::InstructionId| {
            let whole = if model.tuning.misaligned_access { 1 } else { lowest.shape.access.bytes };
            alignment >= u32::from(model.target[instruction].alignment.max(whole))
        };
        let mut candidates: SmallVec<[_; 4]> = SmallVec::new();
        let pairs = model
            .roles
            .accesses
            .iter()
            .filter(|shape| run.len() == 2 && shape.is_like(&lowest.shape) && shape.access.update.is_none());
        for (shape, second) in
            pairs.filter_map(|shape| Some((shape, shape.access.second?))).filter(|pair| is_aligned(pair.0.instruction))
        {
            let mut code = shape.make(lowest.value, lowest.base, lowest.offset);
            code.iter_mut().for_each(|code| code.operands[usize::from(second)] = run[1].1.value.0.into());
            candidates.extend(code);
        }
        let number = |entry: &(usize, Plain)| model.target[entry.1.value].number;
        if !lowest.shape.is_whole() || !run.windows(2).all(|pair| number(&pair[0]) < number(&pair[1])) {
            return candidates;
        }
        let bytes = run.len() as i64 * i64::from(lowest.shape.access.bytes);
        for &(id, multiple) in
            model.roles.multiples.iter().filter(|each| each.1.store == lowest.shape.access.store && is_aligned(each.0))
        {
            let Base::Operand(base) = multiple.base else { continue };
            let mut code = tdlc_machine::Inst::new(id);
            code.operands[usize::from(base)] = lowest.base.0.into();
            code.operands[usize::from(multiple.list)] = model.list_mask(values);
            if let Some(Base::Operand(result)) = multiple.update {
                code.operands[usize::from(result)] = lowest.base.0.into();
            }
            let is_safe = multiple.update.is_none() || may_update && !values.contains(lowest.base);
            if is_safe
                && lowest.offset == if multiple.below { -bytes } else { 0 }
                && model.list_registers(&code, multiple.list) == values
            {
                candidates.push(code);
            }
        }
        candidates
    }
}
