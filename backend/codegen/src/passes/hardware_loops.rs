//! Leaves the counting of a loop to the processor.
//!
//! Strength reduction has given the loop a counter that runs down to zero, and that nothing else reads. Its step, its
//! test and the branch become one instruction that does all three; or none, where the processor can be told beforehand
//! where a loop ends. That must be done just before the loop, so this runs when the order of the blocks is known.
//!
//! ```text
//!                                      repeat n, end
//!   loop: ...                                ...
//!         n = n - 1            =>      end:
//!         if n != 0 goto loop
//! ```

use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Inst, probe};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use smallvec::SmallVec;
use tdl_tables::{Accepts, Base, Goal, Immediate, InstructionId, OperandKind, Reg, RegSet, Role};

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if model.roles.counting_branches.is_empty() && !model.has_free_loops() {
        return Kept::All;
    }
    let (graph, liveness) = analyses.liveness(function, model.always_live(&function.frame));
    for position in 1..function.order.len() {
        let (before, block) = (function.order[position - 1], function.order[position]);
        let data = &function[block];
        let &[taken, other] = &data.successors[..] else { continue };
        let live = liveness.live_out(function, block);
        let Some(mut counting) =
            Counting::of(&data.insts, model).filter(|_| data.exit == Exit::Branch && !live.intersects(model.flags))
        else {
            continue;
        };
        let (stays, leaves) = if counting.jumps_on { (taken, other) } else { (other, taken) };
        if stays != block {
            continue;
        }
        let stands_alone = graph.predecessors(block).iter().all(|&from| from == block || from == before)
            && function[before].exit == Exit::Jump
            && data.symbol.is_none()
            && !liveness.live_in[leaves.index()].intersects(model.units(counting.register));
        let taken_back = liveness.live_in[block.index()] | liveness.live_in[leaves.index()];
        let made = stands_alone
            .then(|| counting.without_branch(model))
            .flatten()
            .or_else(|| counting.with_branch(model, stands_alone.then_some(taken_back)));
        if let Some((start, end)) = made {
            function[before].insts.extend(start);
            finish(function, block, counting.body, end, [stays, leaves]);
        }
    }
    Kept::Nothing
}

fn finish(function: &mut Function, block: Block, mut body: Vec<Inst>, end: Inst, successors: [Block; 2]) {
    body.push(end);
    let data = &mut function[block];
    data.chance = if data.successors[..] == successors { data.chance } else { 1.0 - data.chance };
    (data.insts, data.successors) = (body, successors.into());
}

/// A block that counts a register down, and branches on whether that is zero.
struct Counting {
    register: Reg,
    /// Whether the branch is taken while it is not.
    jumps_on: bool,
    /// The other instructions, which have nothing to do with the counter.
    body: Vec<Inst>,
    source: u32,
}

impl Counting {
    fn of(insts: &[Inst], model: &Model) -> Option<Counting> {
        let (branch, rest) = insts.split_last().filter(|(last, _)| matches!(last.role(model), Role::Branch { .. }))?;
        let setter = rest.iter().rposition(|it| it.defs.intersects(branch.uses & model.flags));
        let tested = (branch.uses | setter.map_or(RegSet::EMPTY, |at| rest[at].uses)) - model.flags;
        let register = *model.class(model.word).order.iter().find(|&&it| model.units(it) == tested)?;
        let (mut own, mut body) = (SmallVec::<[Inst; 3]>::new(), Vec::new());
        for (position, inst) in rest.iter().enumerate() {
            if (inst.uses | inst.defs).intersects(tested) {
                let is_simple = inst.is_pure(model)
                    && !inst.reads_memory(model)
                    && (inst.uses | inst.defs).is_subset(tested | model.flags);
                (is_simple && !inst.uses.intersects(model.flags) && own.len() < 2).then(|| own.push(*inst))?;
            } else {
                (setter.is_none_or(|at| position < at) || !inst.uses.intersects(model.flags))
                    .then(|| body.push(*inst))?;
            }
        }
        // Nothing else may test what the step leaves in the flags.
        let first = rest.iter().position(|it| it.defs.intersects(tested))?;
        rest[first..].iter().all(|it| !it.uses.intersects(model.flags)).then_some(())?;
        own.push(*branch);
        let (mask, outcome) = (u128::from(model.word.mask()), |count| probe(model.target, &own, register, count));
        let jumps_on = !outcome(1).1;
        let mut counts = (1..model.word.bits).flat_map(|bit| [1 << bit, (1 << bit) + 1]).chain([0, 1, mask]);
        let agrees = |count: u128| outcome(count) == (count.wrapping_sub(1) & mask, (count != 1) == jumps_on);
        counts.all(agrees).then_some(Counting { register, jumps_on, body, source: branch.source })
    }

    /// Whether this instruction gives as many trips as the counter did. They differ only if that starts at zero.
    fn suits(&self, end: InstructionId, model: &Model, stands_alone: bool) -> bool {
        matches!(model.target[end].role, Role::LoopEnd { wraps: true, .. })
            || stands_alone && self.body.iter().any(|it| self.walks(it, model))
    }

    /// Whether an access moves on by a constant with each trip. It cannot go right round the address space.
    fn walks(&self, inst: &Inst, model: &Model) -> bool {
        let (Role::Access(access), Some(code)) = (inst.role(model), inst.code()) else { return false };
        let base = code.register(access.base);
        let mut steps = self.body.iter().filter(|it| it.defs.intersects(model.units(base))).map(|it| {
            match (it.role(model), it.code()?) {
                (Role::AddImmediate { from, amount, .. }, code) if code.register(from) == base => {
                    Some(code.operands[usize::from(amount)])
                }
                (Role::Access(own), code) if code.register(own.base) == base && code.register(own.value) != base => {
                    Some(code.operands[usize::from(own.offset?)])
                }
                _ => None,
            }
        });
        let is_steady = !inst.memory.volatile && code.predicate.is_none() && access.index.is_none();
        is_steady && steps.next().flatten().is_some_and(|step| step != 0) && steps.next().is_none()
    }

    /// The size of the body and the reach of an instruction's label, if that is ample. Layout has no other way there.
    fn bytes_within(&self, instruction: InstructionId, model: &Model) -> Option<(i64, &'static Immediate)> {
        let label = model.target[instruction].operands.iter().position(|it| it.kind == OperandKind::Label)?;
        let Accepts::Immediate(reach) = model.forms.of(instruction).last()?.accepts[label] else { return None };
        let reach = &model.target.immediates[reach.index()];
        let size = |inst: &Inst| {
            Some(i64::from(model.bytes_of(inst, RegSet::EMPTY) + model.info(inst.code()?.instruction).literal_bytes))
        };
        let bytes = self.body.iter().map(size).sum::<Option<i64>>()?;
        (2 * bytes < reach.max.max(-reach.min)).then_some((bytes, reach))
    }

    /// What to put before the loop, and what stands for its end.
    fn without_branch(&mut self, model: &Model) -> Option<(Option<Inst>, Inst)> {
        let (start, end) =
            model.roles.hardware_loop.filter(|it| model.goal == Goal::Speed && self.suits(it.1, model, true))?;
        let Role::LoopStart { count, .. } = model.target[start].role else { return None };
        let mut code = tdlc_machine::Inst::new(start);
        code.operands[usize::from(count)] = self.register.0.into();
        let (bytes, reach) = self.bytes_within(start, model)?;
        let is_straight = |inst: &Inst| {
            inst.code().is_some_and(|code| {
                let effects = model.target[code.instruction].effects;
                !effects.jumps && !effects.opaque && model.info(code.instruction).literal_bytes == 0
            })
        };
        self.body.iter().all(is_straight).then_some(())?;
        let missing = reach.min - bytes - i64::from(model.fit(code, RegSet::ALL)?.bytes);
        if missing > 0 {
            let nop = model.fit(model.forms.nop()?, RegSet::ALL)?;
            let count = (missing as u32).div_ceil(nop.bytes) as usize;
            self.body.extend(std::iter::repeat_n(Inst::new(model, nop.inst, self.source), count));
        }
        Some((Some(Inst::new(model, code, self.source)), Inst::new(model, tdlc_machine::Inst::new(end), self.source)))
    }

    /// With what is `live` round a loop that stands alone, its counter may move to a register that the instruction takes.
    fn with_branch(&self, model: &Model, live: Option<RegSet>) -> Option<(Option<Inst>, Inst)> {
        let busy = self.body.iter().fold(live.unwrap_or(RegSet::ALL), |all, it| all | it.uses | it.defs);
        let free = model.class(model.word).order.iter().copied().filter(|&it| !model.units(it).intersects(busy));
        let ends = model
            .roles
            .counting_branches
            .iter()
            .filter(|&&end| self.suits(end, model, live.is_some()) && self.bytes_within(end, model).is_some());
        [self.register].into_iter().chain(free.filter(|_| model.goal == Goal::Speed)).find_map(|register| {
            let candidates = ends.clone().filter_map(|&end| {
                let (mut code, info) = (tdlc_machine::Inst::new(end), model.info(end));
                let Role::LoopEnd { counter: Base::Operand(input), .. } = model.target[end].role else { return None };
                (code.operands[usize::from(input)], code.operands[info.outputs.trailing_zeros() as usize]) =
                    (register.0.into(), register.0.into());
                let class = model.target[end].operands[usize::from(input)].kind.class()?;
                (model.target[class].ty == model.word).then_some(code)
            });
            let end = Inst::new(model, model.smallest(candidates, RegSet::ALL - model.flags)?.inst, self.source);
            let copy =
                (register != self.register).then(|| model.copy(model.word, register, self.register, RegSet::ALL));
            let copy = copy.map_or(Some(None), |copy| copy.map(Some))?;
            Some((copy.map(|copy| Inst::new(model, copy.inst, self.source)), end))
        })
    }
}
