//! Scheduling on virtual registers.

use super::list::{MOST, Region, Touch, Value};
use crate::ir::mir::{Exit, Function, NO_PARTNER, Role, Virtual, What};
use crate::ir::{Analyses, Kept};
use crate::model::{Model, members};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tdl_tables::Timing;

/// Registers that are left for what the allocator needs beside the values that a region shows.
const MARGIN: i32 = 1;

pub fn run(function: &mut Function, _: &mut Analyses, model: &Model) -> Kept {
    let Some(pipeline) = model.pipeline else { return Kept::All };
    let (mut use_counts, mut definitions) = (vec![0u32; function.virtuals.len()], vec![None; function.virtuals.len()]);
    for operand in &function.operands {
        match operand.role.defines() {
            true => definitions[operand.value.index()] = Some(operand.inst),
            false => use_counts[operand.value.index()] += 1,
        }
    }
    let mut reader = Reader {
        function,
        model,
        use_counts,
        definitions,
        region: Region::default(),
        groups: Vec::new(),
        known: FxHashMap::default(),
    };
    let mut order: Vec<u32> = (0..function.insts.len() as u32).collect();
    for &block in &function.flow.graph.order {
        let data = &function.blocks[block.index()];
        // Outside loops, no cycle that is saved pays for saving a register.
        let is_hot = function.flow.loops.of(block).is_some();
        let limits = [false, true].map(|float| {
            let class = model
                .classes
                .iter()
                .find(|class| class.ty.float == float && !class.order.is_empty() && model.has_class(class.ty));
            let usable = |register: &&_| is_hot || !model.units(**register).intersects(model.preserved);
            class.map_or(0, |class| class.order.iter().filter(usable).count() as i32 - MARGIN)
        });
        let mut start = data.insts.start;
        while start < data.insts.end {
            let end = reader.read(start, data.insts.clone(), data.exit, is_hot);
            reader.region.opening = model.branch_timing().filter(|_| start == data.insts.start + 1);
            if let Some(better) = (reader.groups.len() > 2).then(|| reader.region.improve(pipeline, limits)).flatten() {
                let insts = better.iter().flat_map(|&group| reader.groups[usize::from(group)].clone());
                order[start as usize..].iter_mut().zip(insts).for_each(|(place, inst)| *place = inst);
            }
            start = end;
        }
    }
    if !order.is_sorted() {
        function.reorder(&order);
    }
    Kept::All
}

/// What a region does with a virtual register.
#[derive(Default)]
struct Known {
    value: u16,
    /// The node that defines it, with that timing and the latency.
    definition: Option<(usize, Option<(Timing, i8)>)>,
    uses: u32,
}

struct Reader<'a> {
    function: &'a Function,
    model: &'a Model,
    use_counts: Vec<u32>,
    /// The instruction that defines each.
    definitions: Vec<Option<u32>>,
    region: Region,
    /// The instructions of each node.
    groups: Vec<Range<u32>>,
    known: FxHashMap<Virtual, Known>,
}

impl Reader<'_> {
    fn can_move(&self, inst: u32) -> bool {
        let (model, operands) = (self.model, self.function.operands_of(inst));
        match self.function.insts[inst as usize].what {
            What::Code { code, .. } => {
                let (instruction, info) = (&model.target[code.instruction], model.info(code.instruction));
                let is_given = |place: &usize| operands.iter().any(|it| usize::from(it.place) == *place);
                let named = members(info.inputs)
                    .filter(|place| !is_given(place))
                    .any(|place| Some(code.register(place as u8)) != model.zero);
                let (reads, writes) = (instruction.reads - model.flags, instruction.writes - model.flags);
                !instruction.effects.opaque
                    && !instruction.effects.jumps
                    && (reads | writes).is_empty()
                    && !named
                    && operands.iter().filter(|it| it.role.defines()).count() == info.outputs.count_ones() as usize
            }
            What::Frame { .. } => true,
            // Those that name a register belong to a call.
            What::Moves => operands.iter().all(|operand| operand.allowed.is_empty()),
            _ => false,
        }
    }

    /// Reads the longest region from an instruction on, and gives where the next one starts.
    fn read(&mut self, start: u32, block: Range<u32>, exit: Exit, is_hot: bool) -> u32 {
        let (function, mut next) = (self.function, start);
        self.region.clear();
        self.groups.clear();
        self.known.clear();
        while next < block.end && self.groups.len() < MOST {
            let group =
                next..(next + 1..block.end).find(|&inst| !function.insts[inst as usize].glued).unwrap_or(block.end);
            let is_end = group.end == block.end && matches!(exit, Exit::Branch | Exit::Jump);
            if !is_end && !group.clone().all(|inst| self.can_move(inst)) {
                next = if next == start { group.end } else { next };
                break;
            }
            self.region.nodes.push(Default::default());
            self.region.has_end = is_end;
            group.clone().for_each(|inst| self.add(inst, block.end - 1));
            next = group.end;
            self.groups.push(group);
        }
        for (register, known) in &self.known {
            let value = &mut self.region.values[usize::from(known.value)];
            let is_foreign = self.definitions[register.index()].is_some_and(|inst| !block.contains(&inst));
            value.is_live_in = known.definition.is_none() && self.definitions[register.index()].is_some();
            // What comes from outside a loop is needed again on the next trip.
            value.is_live_out |= known.uses < self.use_counts[register.index()] || is_hot && is_foreign;
        }
        next
    }

    fn known(&mut self, register: Virtual) -> &mut Known {
        self.known.entry(register).or_insert_with(|| {
            self.region
                .values
                .push(Value { is_float: self.function.virtuals[register.index()].ty.float, ..Value::default() });
            Known { value: self.region.values.len() as u16 - 1, ..Known::default() }
        })
    }

    /// Keeps the last node after the users so far of a value whose register it is to take over.
    fn follow_users(&mut self, register: Virtual) {
        let users = self.known.get(&register).map_or(0, |known| self.region.values[usize::from(known.value)].users);
        members(users).for_each(|user| self.region.follow(user, 0));
    }

    fn timing(&self, inst: u32) -> Option<Timing> {
        let (model, operands) = (self.model, self.function.operands_of(inst));
        let instruction = match self.function.insts[inst as usize].what {
            What::Code { code, .. } => code.instruction,
            What::Frame { op, ty, .. } => model.roles.accesses.iter().find(|shape| shape.performs(op, ty))?.instruction,
            What::Moves if operands.len() == 1 => model.plain_copy()?,
            _ => return None,
        };
        model.info(instruction).timing
    }

    /// Adds an instruction to the last node. `last` is that of the block.
    fn add(&mut self, inst: u32, last: u32) {
        let (function, node, timing) = (self.function, self.region.nodes.len() - 1, self.timing(inst));
        let is_code = matches!(function.insts[inst as usize].what, What::Code { .. });
        self.region.nodes[node].steps.extend(timing.map(|timing| timing.class));
        for operand in function.operands_of(inst) {
            let when = timing.map_or(0, |timing| match (is_code, operand.role.defines()) {
                (true, _) => timing.operands[usize::from(operand.place)],
                (false, true) => timing.class.latency as i8,
                (false, false) => 0,
            });
            let known = self.known(operand.value);
            let value = known.value;
            if operand.role.defines() {
                known.definition = Some((node, timing.map(|timing| (timing, when))));
                self.region.nodes[node].defines.push(value);
                let feeds = function
                    .operands_of(last)
                    .iter()
                    .take(MOST)
                    .filter(|it| it.role == Role::PhiInput && it.value == operand.value);
                feeds.for_each(|input| self.follow_users(function.operands[input.partner as usize].value));
                continue;
            }
            known.uses += 1;
            let definition = known.definition;
            if operand.role == Role::PhiInput {
                self.region.values[usize::from(value)].is_live_out = true;
                continue;
            }
            if let Some((earlier, result)) = definition {
                self.region.follow(earlier, result.map_or(0, |(theirs, latency)| theirs.distance(latency, when)));
            }
            if operand.role == Role::Source && operand.partner != NO_PARTNER && is_code {
                self.follow_users(operand.value);
            }
            let users = &mut self.region.values[usize::from(value)].users;
            self.region.nodes[node].reads.extend((*users >> node & 1 == 0).then_some(value));
            *users |= 1 << node;
        }
        if let Some(touch) = self.touch(inst) {
            self.region.touch(touch);
        }
    }

    fn touch(&self, inst: u32) -> Option<Touch> {
        let (data, operands) = (&self.function.insts[inst as usize], self.function.operands_of(inst));
        let (stores, place) = match data.what {
            What::Frame { op, ty, slot, offset } => {
                (op.is_store(), Some((1 << 32 | u64::from(slot.0), offset.into(), op.access_bytes(ty))))
            }
            What::Code { code, .. } => {
                let instruction = &self.model.target[code.instruction];
                (instruction.effects.loads || instruction.effects.stores).then_some(())?;
                let access = if let tdl_tables::Role::Access(access) = instruction.role { Some(access) } else { None };
                let place = access
                    .filter(|it| it.index.is_none() && it.update.is_none() && code.reference.is_none())
                    .and_then(|access| {
                        let base = operands
                            .iter()
                            .find(|operand| operand.place == access.base && !operand.role.defines())?
                            .value;
                        let offset = access.offset.map_or(0, |offset| code.operands[usize::from(offset)]);
                        Some((base.0.into(), offset, u32::from(access.bytes) << u8::from(access.second.is_some())))
                    });
                (instruction.effects.stores, place)
            }
            _ => return None,
        };
        Some(Touch { stores, memory: data.memory, place })
    }
}
