//! Strength reduction: gives an innermost loop the counters that make it cheapest, unless it is cheapest as it is.
//!
//! The counters step at the end of the latch, so every access reads them before the step and the exit test
//! after it. The passes after allocation can then fold a step into an access, or a test into a step.
//!
//! ```text
//!   i = 0                          p = a; end = a + 4 * n
//!   loop: load a + 4 * i    =>     loop: load p                 a pointer serves the address
//!         i = i + 1                      p = p + 4
//!         if i != n goto loop            if p != end goto loop  and the test, so `i` is no longer needed
//! ```
//!
//! Where the target can scale an index in an access, the loop on the left costs no more, and stays.

use super::choose::{Choice, Counter, Formula, Mode, Problem};
use super::demand::{Demand, Group, Use, UseKind};
use super::pressure::Pressure;
use super::prices::Prices;
use super::recurrence::{Recurrences, Test};
use super::shape::{Body, input, new_phi, split_exit};
use super::sum::Sum;
use crate::ir::lir::{Block, Flow, Kind, Uses, Value};
use crate::ir::variables::Replaced;
use crate::model::{Builder, members};
use crate::remarks::Remarks;
use rustc_hash::FxHashMap;
use tdl_tables::{Goal, Op};

const PASS: &str = "loop-reduce";

/// Bounds on the trips that a body is weighed by.
const FEWEST_TRIPS: f32 = 4.0;
const MOST_TRIPS: f32 = 256.0;
/// For size, a changed function is compiled twice to check the gain, so a larger one must promise more.
const NODES_PER_INSTRUCTION_SAVED: f32 = 400.0;

/// How far into the block after a loop the ends of its counters are looked for.
const MAX_NODES_AFTER: usize = 16;

/// `copies` is how many times the loop is expected to be unrolled. Returns whether it changed the loop.
pub fn reduce(
    builder: &mut Builder,
    (flow, uses): (&Flow, &Uses),
    body: &mut Body,
    (found, demand): (&Recurrences, &Demand),
    copies: u32,
    remarks: &mut Remarks,
) -> bool {
    let (model, test, source) = (builder.model, found.test.as_ref(), builder.function[body.latch].source);
    (builder.block, builder.source) = (body.preheader, body.entry_source(builder.function, flow));
    let is_free = super::count::is_free(builder.function, model, body, found);
    let has_other_unit = |test: &&Test| match test.step.unsigned_abs() {
        1 => test.distance.ty != model.word,
        step => is_free && step.is_power_of_two(),
    };
    let wide_distance = test.filter(has_other_unit).map(|test| {
        let travel = test.distance.times(test.step.signum()).build(builder);
        let back_edges = builder.with_constant(Op::LShr, travel, test.step.trailing_zeros().into());
        let wide = builder.op(Op::ZExt, model.word, &[back_edges]);
        Sum::of(builder.function, wide)
    });
    let (function, prices) = (&*builder.function, Prices(model));
    let ignored = |value: Value| found.get(value).is_some() || test.is_some_and(|test| test.comparison == value);
    let pressure = Pressure::of(function, model, flow, body, ignored);
    let guess = (flow.frequency[body.header.index()] / flow.frequency[body.preheader.index()]).max(FEWEST_TRIPS);
    let trips = test.and_then(Test::trips).map_or(guess, |trips| trips as f32).min(MOST_TRIPS);
    let trips = if model.goal == Goal::Speed { trips } else { 1.0 };
    let safe_shift = test.map_or(0, |test| safe_shift(builder, flow, body, demand, test, pressure.calls));
    let nested = flow.loops[body.id].parent.is_some();
    let problem = Problem {
        function,
        prices,
        uses,
        body,
        found,
        demand,
        pressure,
        trips,
        copies,
        wide_distance,
        safe_shift,
        nested,
        is_free,
    };

    let counters = problem.candidates();
    let Some(choice) = problem.search(&counters) else { return false };
    let present = problem.present_cost();
    let cost = choice.cost + if test.is_some_and(|test| test.clamped) { 3.0 * prices.plain() } else { 0.0 };
    // Prices are estimates, so where size is the goal a change must win clearly. For speed, a tie is worth the order
    // that rewriting puts the steps in.
    let clear_win = 0.7 + function.nodes.len() as f32 / NODES_PER_INSTRUCTION_SAVED;
    let margin = prices.plain() * if model.goal == Goal::Speed { -0.5 } else { clear_win };
    let costs = || format!("cost {:.1} against {:.1} as it stands", cost / prices.plain(), present / prices.plain());
    if cost + margin > present {
        remarks.missed(PASS, source, || format!("left alone: the best other counters {}", costs()));
        return false;
    }
    remarks.made(PASS, source, || {
        let step = |index: usize| {
            counters[index].recurrence.step.as_constant().map_or("a variable".into(), |step| step.to_string())
        };
        format!("counters that step by {} {}", members(choice.set).map(step).collect::<Vec<_>>().join(", "), costs())
    });
    let exit_before = body.exits.first().map_or(body.header, |exit| exit.1);
    let mut rewriter = Rewriter {
        entry: body.entry_source(builder.function, flow),
        builder,
        body,
        counters: &counters,
        choice: &choice,
        phis: Vec::new(),
        built: Vec::new(),
        computed: Vec::new(),
    };
    let stepped = rewriter.rewrite(uses, found, demand);
    if let &[(from, exit)] = &rewriter.body.exits[..]
        && from == rewriter.body.latch
        && flow.graph.predecessors(exit_before).len() == 1
    {
        rewriter.reuse_ends(exit, &stepped);
    }
    if is_free {
        builder.function.frame.scratch |= model.loop_counter();
    }
    true
}

/// How many trailing zeros a counter's step may have, for the counter not to pass its end before the loop does.
fn safe_shift(builder: &Builder, flow: &Flow, body: &Body, demand: &Demand, test: &Test, calls: bool) -> u32 {
    let (word, distance) = (builder.model.word, &test.distance);
    let by_range = match distance.terms[..] {
        _ if distance.ty != word => u32::from(word.bits - distance.ty.bits),
        // A count that starts beyond its end would run through all the numbers of the word, which no program awaits
        // if the word is this wide.
        [(bound, 1 | -1)] if word.bits >= 64 && distance.constant.unsigned_abs() < 1 << 16 => {
            (u32::from(word.bits) - builder.known(bound).active_bits(word)).min(16)
        }
        _ => 0,
    };
    // A stream of accesses cannot go right round the address space, so a loop that must run to its end is shorter.
    let runs_out = body.exits.len() == 1 && !calls && distance.ty == word;
    let is_sure = |each: &Use| match each.kind {
        UseKind::Address(node, _) => {
            matches!(builder.function[node].kind, Kind::Memory(_, memory) if !memory.volatile)
                && flow.dominators.dominates(each.block, body.latch)
        }
        _ => false,
    };
    let streams = demand.groups.iter().filter(|group| runs_out && group.uses.iter().any(is_sure));
    streams.filter_map(|group| group.recurrence.step.as_constant()).map(i64::trailing_zeros).fold(by_range, u32::max)
}

struct Rewriter<'a, 'b> {
    /// The source of what goes before the loop.
    entry: u32,
    builder: &'a mut Builder<'b>,
    body: &'a mut Body,
    counters: &'a [Counter],
    choice: &'a Choice,
    /// Of each candidate that was chosen.
    phis: Vec<Value>,
    /// What the preheader has computed.
    built: Vec<(Sum, Value)>,
    /// What the current block has computed: an operation, its operands and its result.
    computed: Vec<(Op, Value, Value, Value)>,
}

impl Rewriter<'_, '_> {
    fn invariant(&mut self, sum: &Sum) -> Value {
        if let Some(entry) = self.built.iter().rev().take(64).find(|entry| entry.0 == *sum) {
            return entry.1;
        }
        let before = (self.builder.block, self.builder.source);
        (self.builder.block, self.builder.source) = (self.body.preheader, self.entry);
        let near = self.built.iter().rev().take(64).find_map(|entry| Some((entry.1, sum.above(&entry.0)?)));
        let value = match near.filter(|_| sum.terms.len() > 1) {
            Some((near, offset)) => self.builder.with_constant(Op::Add, near, offset),
            None => sum.build(self.builder),
        };
        (self.builder.block, self.builder.source) = before;
        self.built.push((sum.clone(), value));
        value
    }

    /// An operation in the current block, exactly as given: simplifying could reach past a counter's step.
    fn operation(&mut self, op: Op, left: Value, right: Value) -> Value {
        if let Some(entry) =
            self.computed.iter().rev().take(32).find(|entry| (entry.0, entry.1, entry.2) == (op, left, right))
        {
            return entry.3;
        }
        let value = match (op, self.builder.function.constant(right)) {
            (Op::Add, Some(0)) => left,
            (Op::Mul, _) => self.builder.binary(op, left, right),
            _ => self.builder.push(Kind::Op(op), self.builder.ty(left), &[left, right]),
        };
        self.computed.push((op, left, right, value));
        value
    }

    fn with_constant(&mut self, op: Op, left: Value, constant: i64) -> Value {
        let right = self.builder.constant(self.builder.ty(left), constant);
        self.operation(op, left, right)
    }

    /// The value of a use, from `counter`, which is its group's counter as it stands at that place.
    fn serve(&mut self, group: usize, offset: i64, counter: Value) -> Value {
        let formula = &self.counters[usize::from(self.choice.counter_of[group])].formulae[group];
        let Formula { scale, rest, mode, .. } = formula.as_ref().expect("the chosen counter serves the group");
        let anchor = match *mode {
            Mode::Offset => return self.with_constant(Op::Add, counter, rest.constant.wrapping_add(offset)),
            Mode::Indexed => offset,
            Mode::Computed(lowest) => lowest,
        };
        let base = rest.offset(anchor);
        let sum = if let Some(constant) = base.as_constant().filter(|&constant| *scale > 0 || constant == 0) {
            let scaled = self.with_constant(Op::Mul, counter, *scale);
            self.with_constant(Op::Add, scaled, constant)
        } else {
            let (base, scaled) = (self.invariant(&base), self.with_constant(Op::Mul, counter, scale.wrapping_abs()));
            self.operation(if *scale < 0 { Op::Sub } else { Op::Add }, base, scaled)
        };
        self.with_constant(Op::Add, sum, offset.wrapping_sub(anchor))
    }

    fn counter_of(&self, group: usize, values: &[Value]) -> Value {
        values[usize::from(self.choice.counter_of[group])]
    }

    /// Gives each counter after its step.
    fn rewrite(&mut self, uses: &Uses, found: &Recurrences, demand: &Demand) -> Vec<Value> {
        let Body { header, latch, preheader, .. } = *self.body;
        self.phis = vec![Value(0); self.counters.len()];
        for index in members(self.choice.set) {
            let start = self.invariant(&self.counters[index].recurrence.start);
            let (function, ty) = (&mut *self.builder.function, self.counters[index].recurrence.start.ty);
            self.phis[index] = new_phi(function, header, ty, Vec::new());
            function.inputs_mut(self.phis[index]).push((preheader, start));
        }
        self.note_replaced(found);
        let each_use = demand
            .groups
            .iter()
            .enumerate()
            .flat_map(|(index, group)| group.uses.iter().map(move |each| (index, each)));
        let sites: FxHashMap<Value, (usize, i64)> = (each_use.clone())
            .filter_map(|(group, each)| match each.kind {
                UseKind::Address(node, _) => Some((node, (group, each.offset))),
                UseKind::Definition => Some((each.value, (group, each.offset))),
                _ => None,
            })
            .collect();
        let replaced = found.test.as_ref().map(|test| test.comparison).filter(|&comparison| uses.of(comparison) == 1);
        let mut definitions = Vec::new();
        for block in self.body.blocks.clone() {
            let dropped = |value: Value| Some(value) == replaced || Some(value) == demand.latch_comparison;
            self.rewrite_block(block, found, &sites, dropped, &mut definitions);
        }

        self.builder.block = latch;
        self.computed.clear();
        let mut stepped = self.phis.clone();
        // The counter that is tested steps last, next to its test.
        let tested = found.test.as_ref().map(|_| self.choice.tested);
        for index in members(self.choice.set).filter(|&index| Some(index) != tested).chain(tested) {
            let step = self.invariant(&self.counters[index].recurrence.step);
            stepped[index] = self.operation(Op::Add, self.phis[index], step);
            self.builder.function.inputs_mut(self.phis[index]).push((latch, stepped[index]));
            self.step_early(index, &demand.groups);
        }
        if let Some(comparison) = demand.latch_comparison {
            for (group, each) in each_use.filter(|entry| entry.1.kind == UseKind::LatchOperand) {
                let new = self.serve(group, each.offset, self.counter_of(group, &stepped));
                let map = |function: &crate::ir::lir::Function, old| {
                    if function.resolve(old) == each.value { new } else { old }
                };
                self.builder.function.map_operands(comparison, map);
            }
            self.builder.function[latch].nodes.push(comparison);
        }
        if let Some(test) = &found.test {
            let counter = if test.block == latch { stepped[self.choice.tested] } else { self.phis[self.choice.tested] };
            self.rewrite_test(test, counter);
        }
        (0..self.body.exits.len()).for_each(|exit| self.rewrite_exit(exit, &demand.groups, &stepped));
        definitions.into_iter().for_each(|(old, new)| self.builder.function.replace(old, new));
        stepped
    }

    /// Where the block after the loop works out what a counter has come to, such as the next row, takes the counter.
    fn reuse_ends(&mut self, exit: Block, stepped: &[Value]) {
        let function = &mut *self.builder.function;
        for value in function[exit].nodes.clone().into_iter().take(MAX_NODES_AFTER) {
            let (Kind::Op(Op::Add), &[left, right]) = (function[value].kind, function[value].operands()) else {
                continue;
            };
            let sum = Sum::of(function, left).plus(&Sum::of(function, right), 1);
            let ends_there = |&index: &usize| self.counters[index].end.as_ref().is_some_and(|end| end.0 == sum);
            if let Some(index) = members(self.choice.set).find(ends_there) {
                let passed = new_phi(function, exit, sum.ty, vec![(self.body.latch, stepped[index])]);
                function[exit].nodes.insert(0, passed);
                function.replace(value, passed);
            }
        }
    }

    /// Lets a debugger work out each old counter from a new one.
    fn note_replaced(&mut self, found: &Recurrences) {
        let function = &mut *self.builder.function;
        let Some(mut variables) = function.frame.variables.take() else { return };
        let pairs = found.phis.iter().flat_map(|&old| members(self.choice.set).map(move |index| (old, index)));
        variables.replaced.extend(pairs.filter_map(|(old, index)| {
            let nodes = [old, self.phis[index]];
            let [old_start, start] = nodes.map(|phi| input(function, phi, self.body.preheader));
            let steps = [found.get(old)?.step.as_constant()?, self.counters[index].recurrence.step.as_constant()?];
            Some(Replaced { nodes: nodes.map(|node| node.0), starts: [old_start?.0, start?.0], steps })
        }));
        function.frame.variables = Some(variables);
    }

    /// Moves the step that was just appended up to the last access, if the counter serves only accesses. Selects
    /// further down may yet become branches, which would part the two.
    fn step_early(&mut self, counter: usize, groups: &[Group]) {
        let served = groups
            .iter()
            .zip(&self.choice.counter_of)
            .filter(|(group, its)| usize::from(**its) == counter && !group.late);
        let last =
            served.clone().map(|entry| entry.0).max_by_key(|group| group.last).and_then(|group| group.uses.last());
        let nodes = &mut self.builder.function[self.body.latch].nodes;
        if let Some(Use { kind: UseKind::Address(access, _), .. }) = last
            && self.counters[counter].folds.is_some()
            && served.clone().all(|entry| entry.0.addresses)
            && let Some(position) = nodes.iter().rposition(|node| node == access)
        {
            nodes[position + 1..].rotate_right(1);
        }
    }

    /// Drops the old recurrences, and computes in their place those that are wanted.
    fn rewrite_block(
        &mut self,
        block: Block,
        found: &Recurrences,
        sites: &FxHashMap<Value, (usize, i64)>,
        dropped: impl Fn(Value) -> bool,
        definitions: &mut Vec<(Value, Value)>,
    ) {
        let function = &mut *self.builder.function;
        let phis = function.phis_of(block).len();
        let old = std::mem::take(&mut function[block].nodes);
        function[block].nodes.extend(old[..phis].iter().filter(|&&phi| found.get(phi).is_none()));
        if block == self.body.header {
            function[block].nodes.extend(members(self.choice.set).map(|index| self.phis[index]));
        }
        self.builder.block = block;
        self.computed.clear();
        for (position, &value) in old.iter().enumerate() {
            self.builder.source = self.builder.function[value].source;
            let new =
                sites.get(&value).map(|&(group, offset)| self.serve(group, offset, self.counter_of(group, &self.phis)));
            let function = &mut *self.builder.function;
            if found.get(value).is_some() {
                definitions.extend(new.map(|new| (value, new)));
            } else if position >= phis && !dropped(value) {
                if let (Some(new), [.., address]) = (new, function[value].operands_mut()) {
                    *address = new;
                }
                function[block].nodes.push(value);
            }
        }
    }

    fn rewrite_test(&mut self, test: &Test, counter: Value) {
        let (end, ..) = self.counters[self.choice.tested].end.as_ref().expect("the tested counter has an end");
        let end = self.invariant(end);
        self.builder.block = test.block;
        let op = if test.stays == 0 { Op::Ne } else { Op::Eq };
        let comparison = self.builder.push(Kind::Op(op), self.builder.model.boolean, &[counter, end]);
        self.builder.function.map_terminator_operands(test.block, |_, _| comparison);
    }

    /// Gives the phis behind an exit their values, computed on the edge if they are not counters.
    fn rewrite_exit(&mut self, exit: usize, groups: &[Group], stepped: &[Value]) {
        let each_use =
            groups.iter().enumerate().flat_map(|(index, group)| group.uses.iter().map(move |each| (index, *each)));
        let wanted: Vec<(usize, Use)> = each_use.filter(|entry| entry.1.kind == UseKind::Exit(exit)).collect();
        let is_counter = |&(group, each): &(usize, Use)| {
            let formula = self.counters[usize::from(self.choice.counter_of[group])].formulae[group].as_ref();
            formula.is_some_and(|formula| formula.mode == Mode::Offset && formula.rest.offset(each.offset).is_zero())
        };
        let (from, computes) = (self.body.exits[exit].0, !wanted.iter().all(is_counter));
        let to = if computes { split_exit(self.builder.function, self.body, exit) } else { self.body.exits[exit].1 };
        let phis = self.builder.function.phis_of(to).to_vec();
        let values = if from == self.body.latch { stepped.to_vec() } else { self.phis.clone() };
        let mut passed = values.clone();
        if computes {
            for index in members(self.choice.set) {
                let function = &mut *self.builder.function;
                passed[index] = new_phi(function, to, function[values[index]].ty, vec![(from, values[index])]);
                function[to].nodes.push(passed[index]);
            }
        }
        self.builder.block = to;
        self.computed.clear();
        for phi in phis {
            let old = input(self.builder.function, phi, from);
            let Some(&(group, each)) = wanted.iter().find(|entry| Some(entry.1.value) == old) else { continue };
            let counter = self.counter_of(group, &passed);
            if computes {
                let new = self.serve(group, each.offset, counter);
                self.builder.function.replace(phi, new);
            } else {
                let inputs = self.builder.function.inputs_mut(phi).iter_mut();
                inputs.filter(|input| input.0 == from).for_each(|input| input.1 = counter);
            }
        }
    }
}
