//! Calls a much-called function through a register, where that is smaller.
//!
//! A direct call can be longer than an indirect one, so loading the address once pays after a few calls, but only if
//! a register that survives calls is free across all of them. That is known after allocation, so this runs then: just
//! before the frame is made, which saves the register if it must.
//!
//! This assumes that a call of an address does what a call of its symbol does. `--wrap` and interposition redirect both
//! alike. Two cases differ. A linker turns a call of an absent weak symbol into nothing, so such calls stay direct.
//! And where the addresses of code carry mode bits, a linker sets those only for a symbol that is typed as a function,
//! which a label in hand-written assembly need not be; so the code sets them itself, unless the callee is local.

use crate::data::Symbols;
use crate::data::position::Reach;
use crate::ir::graph::{Dominators, Graph};
use crate::ir::lir::Block;
use crate::ir::mir::Remat;
use crate::ir::physical::{Callee, Function, Inst, Liveness, Location, Move};
use crate::ir::{Analyses, Kept};
use crate::model::{Model, SavePrices, Second};
use tdl_tables::{Goal, Op, Reg, RegSet, Role};
use tdlc_machine::{Referent, SymbolId};

/// No address is loaded in fewer bytes than two calls save.
const FEWEST_CALLS: usize = 3;

/// How many instructions before its first call an address may be loaded, to find a spare register for its mode bits.
const EARLIEST_LOAD: usize = 12;

/// How many blocks the search may visit for each instruction of the function, which keeps it linear.
const VISITS_PER_INSTRUCTION: usize = 16;

#[derive(Clone, Copy)]
struct Call {
    callee: SymbolId,
    block: Block,
    index: usize,
    /// Whether its block ends as an earlier call's does, so that tail merging may leave only one of them.
    is_twin: bool,
}

/// Where an address would be loaded, and how much of each block it would then be live in.
struct Range {
    block: Block,
    index: usize,
    /// The units that hold nothing there.
    idle: RegSet,
    parts: Vec<(Block, std::ops::Range<usize>)>,
    busy: RegSet,
}

struct Sharer<'a> {
    function: &'a mut Function,
    model: &'a Model,
    symbols: &'a Symbols,
    graph: &'a Graph,
    liveness: Liveness,
    dominators: Dominators,
    /// For each block, the units that are live or written at each instruction and at its end; and all of those.
    busy: Vec<(Vec<RegSet>, RegSet)>,
    /// The units that the frame will save.
    saved: RegSet,
    withheld: RegSet,
    visits: usize,
    /// For each block, how far into it the range in hand reaches.
    reached: Vec<Option<usize>>,
    /// The blocks that it has yet to visit, each with how far; and those that it has reached.
    pending: Vec<(Block, usize)>,
    blocks: Vec<Block>,
    loads: Vec<(Block, usize, Vec<Inst>)>,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model, symbols: &Symbols) -> Kept {
    // A symbol gives an address in bytes.
    if model.target.code_shift() > 0 {
        return Kept::All;
    }
    let (Some(direct), Some(indirect)) = (model.roles.call, model.roles.call_indirect) else { return Kept::All };
    let is_shorter = u32::from(model.forms.of(indirect)[0].bytes) < model.linked_size(direct).near_bytes;
    if model.goal != Goal::MinSize
        || !is_shorter
        || function.frame.entry.naked
        || function.frame.entry.guard.protects_control_flow()
        || function.frame.calls.returns_twice
        || function.frame.calls.exceptions.is_some()
    {
        return Kept::All;
    }
    let (graph, withheld) = (analyses.graph(function), function.frame.withheld(model.target));
    let mut calls = direct_calls(function, graph, model);
    calls.retain(|call| !symbols.may_be_absent(call.callee) && symbols.reach(call.callee) == Reach::Direct);
    calls.sort_by_key(|call| call.callee);
    let callees = calls.chunk_by_mut(|left, right| left.callee == right.callee);
    let mut callees: Vec<&mut [Call]> = callees.filter(|calls| calls.len() >= FEWEST_CALLS).collect();
    if callees.is_empty() {
        return Kept::All;
    }
    // Ties go by place, since the numbers of symbols mean nothing.
    callees.sort_by_key(|calls| (std::cmp::Reverse(calls.len()), graph.rank(calls[0].block), calls[0].index));
    callees.iter_mut().for_each(|calls| mark_twins(function, calls));

    let mut sharer = Sharer::new(function, model, symbols, graph, withheld);
    callees.into_iter().for_each(|calls| sharer.share(calls));
    let mut loads = sharer.loads;
    loads.sort_by_key(|&(block, index, _)| (block, std::cmp::Reverse(index)));
    loads.into_iter().for_each(|(block, index, load)| _ = function[block].insts.splice(index..index, load));
    Kept::Graph
}

/// In reverse post-order.
fn direct_calls(function: &Function, graph: &Graph, model: &Model) -> Vec<Call> {
    let mut calls = Vec::new();
    for &block in &graph.order {
        for (index, inst) in function[block].insts.iter().enumerate() {
            if let Some(code) = inst.code().filter(|_| matches!(inst.role(model), Role::Call { .. }))
                && let Some(Referent::Symbol(callee)) = code.reference.map(|reference| reference.to)
            {
                calls.push(Call { callee, block, index, is_twin: false });
            }
        }
    }
    calls
}

fn mark_twins(function: &Function, calls: &mut [Call]) {
    let key = |call: &Call| (&function[call.block].successors, function[call.block].insts.len() - call.index);
    let rest = |call: &Call| &function[call.block].insts[call.index..];
    let mut order: Vec<usize> = (0..calls.len()).collect();
    order.sort_by_key(|&each| key(&calls[each]));
    for pair in order.windows(2) {
        let (first, second) = (&calls[pair[0]], &calls[pair[1]]);
        calls[pair[1]].is_twin =
            key(first) == key(second) && rest(first).iter().zip(rest(second)).all(|(left, right)| left.same_as(right));
    }
}

impl<'a> Sharer<'a> {
    fn new(
        function: &'a mut Function,
        model: &'a Model,
        symbols: &'a Symbols,
        graph: &'a Graph,
        withheld: RegSet,
    ) -> Sharer<'a> {
        let liveness = Liveness::new(function, graph, model.always_live(&function.frame));
        let mut busy = vec![(Vec::new(), RegSet::EMPTY); function.blocks.len()];
        let (mut written, mut instructions) = (withheld, 0);
        for &block in &graph.order {
            let (each, all) = &mut busy[block.index()];
            each.reserve_exact(function[block].insts.len() + 1);
            liveness.after_each(function, block, each);
            for (busy, inst) in each.iter_mut().zip(&function[block].insts) {
                *busy |= inst.uses | inst.defs | withheld;
                (*all, written) = (*all | *busy, written | inst.defs);
            }
            each.push(liveness.live_out(function, block) | withheld);
            (*all, instructions) = (*all | each[each.len() - 1], instructions + each.len());
        }
        Sharer {
            reached: vec![None; function.blocks.len()],
            function,
            model,
            symbols,
            graph,
            liveness,
            dominators: Dominators::new(graph),
            busy,
            saved: written & (model.preserved | model.link),
            withheld,
            visits: instructions * VISITS_PER_INSTRUCTION,
            pending: Vec::new(),
            blocks: Vec::new(),
            loads: Vec::new(),
        }
    }

    /// Takes the longest runs of calls for which some register is free.
    fn share(&mut self, mut calls: &[Call]) {
        while calls.len() >= FEWEST_CALLS && self.visits > 0 {
            let at_first = calls[..FEWEST_CALLS].iter().map(|call| self.busy[call.block.index()].0[call.index]);
            let at_best =
                self.cheapest_register(calls, at_first.fold(RegSet::EMPTY, |all, busy| all | busy), RegSet::ALL);
            if at_best.is_none_or(|best| best.0 <= 0)
                || calls.len() > FEWEST_CALLS && self.range(&calls[..FEWEST_CALLS]).is_none()
            {
                calls = &calls[1..];
                continue;
            }
            // A shorter run has a smaller range, so the longest is found by halving.
            let (mut best, mut fits, mut fails, mut count) = (None, FEWEST_CALLS - 1, calls.len() + 1, calls.len());
            while count > fits {
                let range = self.range(&calls[..count]);
                let choice =
                    range.as_ref().and_then(|range| self.cheapest_register(&calls[..count], range.busy, range.idle));
                match choice.filter(|choice| choice.0 > 0).zip(range) {
                    Some(((gain, register), range)) if best.as_ref().is_none_or(|&(most, _, _, _)| gain > most) => {
                        (best, fits) = (Some((gain, register, count, range)), count);
                    }
                    // Fewer calls may have a cheaper register, but are not likely to pay for it.
                    _ if choice.is_some() => fits = count,
                    _ => fails = count,
                }
                count = (fits + fails) / 2;
            }
            let done = best.map_or(1, |(_, register, count, range)| {
                self.call_through(register, &calls[..count], &range);
                count
            });
            calls = &calls[done..];
        }
    }

    /// The address is loaded as late as can be, in the block that dominates all the calls. None if no register is free.
    fn range(&mut self, calls: &[Call]) -> Option<Range> {
        let mut free = self.model.class(self.model.word).allocatable;
        for call in calls {
            free -= self.busy[call.block.index()].0[call.index];
        }
        let top = calls.iter().fold(calls[0].block, |top, call| self.dominators.common(top, call.block));
        let latest = if calls[0].block == top { calls[0].index } else { self.function[top].body_len() };
        let place = |index| (index, self.idle_before(top, index));
        let has_room = |&(_, idle): &(usize, RegSet)| {
            free.iter().any(|register| self.mode_setter(calls[0].callee, register, idle).is_some())
        };
        let (index, idle) = (0..=latest).rev().take(EARLIEST_LOAD).map(place).find(has_room)?;
        let (pending, blocks) = (&mut self.pending, &mut self.blocks);
        pending.clear();
        pending.extend(calls.iter().map(|call| (call.block, call.index + 1)));
        while let Some((block, end)) = pending.pop() {
            self.visits = self.visits.saturating_sub(1);
            let (each, all) = &self.busy[block.index()];
            if block != top && end == each.len() {
                free -= *all;
            }
            if free.is_empty() {
                blocks.drain(..).for_each(|block| self.reached[block.index()] = None);
                return None;
            }
            let known = self.reached[block.index()];
            self.reached[block.index()] = known.max(Some(end));
            if known.is_none() {
                blocks.push(block);
                let before = self.graph.predecessors(block).iter().filter(|_| block != top);
                pending.extend(before.map(|&from| (from, self.busy[from.index()].0.len())));
            }
        }
        let mut range = Range { block: top, index, idle, parts: Vec::with_capacity(blocks.len()), busy: RegSet::EMPTY };
        for block in blocks.drain(..) {
            let part = if block == top { index } else { 0 }..self.reached[block.index()].take().unwrap_or(0);
            let (each, all) = &self.busy[block.index()];
            if part.len() == each.len() {
                range.busy |= *all;
            } else {
                self.visits = self.visits.saturating_sub(part.len() / VISITS_PER_INSTRUCTION);
                range.busy = each[part.clone()].iter().fold(range.busy, |all, &busy| all | busy);
            }
            range.parts.push((block, part));
        }
        (!free.is_subset(range.busy)).then_some(range)
    }

    /// The units that may be changed just before an instruction.
    fn idle_before(&self, block: Block, index: usize) -> RegSet {
        let (each, _) = &self.busy[block.index()];
        let before = index.checked_sub(1).map_or(self.liveness.live_in[block.index()] | self.saved, |last| each[last]);
        // A call's own clobbers make it look busy, but only its arguments are.
        let here =
            self.function[block].insts.get(index).map_or(each[index], |inst| (each[index] - inst.defs) | inst.uses);
        (self.model.volatile | self.saved) - (before & here) - self.withheld
    }

    /// What sets the mode bits of a callee's address, and its size. It may change the `idle` units.
    fn mode_setter(&self, callee: SymbolId, register: Reg, idle: RegSet) -> Option<(Vec<tdlc_machine::Inst>, u32)> {
        let (model, bits, live) = (self.model, self.model.target.elf.code_address_bits.into(), RegSet::ALL - idle);
        if bits == 0 || self.symbols.is_local_function(callee) {
            return Some(Default::default());
        }
        let through = |other: Reg| {
            let or = model.in_place_with(Op::Or, register, Second::Register(other), live)?;
            let (steps, _) = model.materialise(other, model.word, (None, bits), live, 1)?;
            let bytes = steps.iter().map(|step| model.forms.bytes(step, live)).sum::<Option<u32>>()?;
            Some((steps.into_iter().chain([or.inst]).collect(), bytes + or.bytes))
        };
        let others = model.clear_of(model.class(model.word).allocatable, live | model.units(register));
        let direct = model.in_place_with(Op::Or, register, Second::Constant(bits), live);
        direct.map(|or| (vec![or.inst], or.bytes)).or_else(|| others.iter().find_map(through))
    }

    /// The bytes that the best free register saves, which may be none.
    fn cheapest_register(&self, calls: &[Call], busy: RegSet, idle: RegSet) -> Option<(i32, Reg)> {
        let (model, class) = (self.model, self.model.class(self.model.word));
        let direct = model.linked_size(model.roles.call?).near_bytes as i32;
        let count = calls.iter().filter(|call| !call.is_twin).count() as i32;
        let saves = SavePrices::new(model, class, self.saved);
        let gain = |&register: &Reg| {
            let indirect = model.fit(model.call(Callee::Register(register), false)?, RegSet::ALL)?.bytes as i32;
            let (steps, _) = model.materialise(register, model.word, (Some(calls[0].callee), 0), RegSet::ALL, 1)?;
            let bytes = |step| Some(model.forms.bytes(step, RegSet::ALL)? + model.info(step.instruction).literal_bytes);
            let load = steps.iter().map(bytes).sum::<Option<u32>>()?;
            let load = (load + self.mode_setter(calls[0].callee, register, idle)?.1) as i32;
            let is_new = (model.units(register) - self.saved).intersects(model.preserved);
            let save = if is_new { saves.of(register).0.ceil() as i32 } else { 0 };
            Some((count * (direct - indirect) - load - save, !is_new, register))
        };
        let free = class.order.iter().rev().filter(|&&each| !model.units(each).intersects(busy));
        free.filter_map(gain).max_by_key(|choice| (choice.0, choice.1)).map(|choice| (choice.0, choice.2))
    }

    fn call_through(&mut self, register: Reg, calls: &[Call], range: &Range) {
        let (model, units) = (self.model, self.model.units(register));
        let code = model.call(Callee::Register(register), false).expect("it has been priced");
        for call in calls {
            let inst = &mut self.function[call.block].insts[call.index];
            *inst = Inst { uses: inst.uses | units, defs: inst.defs, ..inst.replaced(model, code) };
        }
        for (block, part) in &range.parts {
            let (each, all) = &mut self.busy[block.index()];
            each[part.clone()].iter_mut().for_each(|busy| *busy |= units);
            *all |= units;
        }
        self.saved |= units & model.preserved;
        let from = Location::Remat(Remat::Symbol(calls[0].callee, 0));
        let source = self.function[calls[0].block].insts[calls[0].index].source;
        let load = Inst::of_move(model, Move { to: Location::Register(register), from, ty: model.word }, source);
        let (setter, _) = self.mode_setter(calls[0].callee, register, range.idle).expect("it has been priced");
        let steps: Vec<_> = setter.into_iter().map(|code| Inst::new(model, code, source)).collect();
        // No address that is shared later may pass through here in the register that holds the mode bits.
        let (each, all) = &mut self.busy[range.block.index()];
        for step in &steps {
            (each[range.index], *all) = (each[range.index] | step.defs, *all | step.defs);
        }
        self.loads.push((range.block, range.index, [load].into_iter().chain(steps).collect()));
    }
}
