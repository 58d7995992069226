//! Writes the function out on real registers, with the moves that the allocation needs.

use super::bundle::Segment;
use super::check::{Event, Trace};
use super::parallel::Sequencer;
use super::state::Allocator;
use crate::ir::frame::Frame;
use crate::ir::lir::{Block, Fragment};
use crate::ir::mir::{self, Exit, NO_PARTNER, Remat, Role};
use crate::ir::physical::{BlockData, Callee, Function, Inst, Location, Move, What};
use crate::ir::variables::{Join, Name, Sighting, Variables};
use smallvec::SmallVec;
use tdl_tables::{Reg, RegSet, Type};

struct Rewriter<'a> {
    allocator: Allocator<'a>,
    sequencer: Sequencer,
    /// Moves that are to happen at once, and the same in order.
    moves: Vec<Move>,
    ordered: Vec<Move>,
    out: Vec<Inst>,
    events: Option<Vec<Event>>,
    assemblies: Vec<Box<[u8]>>,
    source: u32,
    variables: Option<Box<Variables>>,
}

impl Allocator<'_> {
    pub(super) fn rewrite(mut self, traced: bool) -> (Function, Option<Trace>) {
        let (function, mut transitions) = (self.function, self.transitions());
        let graph = &function.flow.graph;
        transitions.on_edges.sort_by_key(|each| (graph.rank(each.0), each.1));
        let (mut in_blocks, mut on_edges) = (&transitions.in_blocks[..], &transitions.on_edges[..]);
        let (sequencer, moves, ordered, out, assemblies) = Default::default();
        let events = traced.then(Vec::new);
        let variables = self.frame.variables.take();
        let mut rewriter =
            Rewriter { allocator: self, sequencer, moves, ordered, out, events, assemblies, source: 0, variables };
        let mut blocks = vec![BlockData::default(); function.blocks.len()];
        let (mut trace, mut edges, mut edge_moves) = (Trace::default(), Vec::new(), Vec::new());

        for &block in &graph.order {
            let data = &function.blocks[block.index()];
            // Calls, splits and phis add moves.
            let operands = |index: u32| function.insts[index as usize].operands.clone();
            let count = operands(data.insts.end - 1).end - operands(data.insts.start).end;
            let loads = in_blocks.iter().take_while(|each| each.0 < data.insts.end).count();
            rewriter.out.reserve_exact(data.insts.len().max(count as usize / 2) + loads + 1);
            let last_source =
                |block: Block| function.insts[function.blocks[block.index()].insts.end as usize - 1].source;
            // A block that was put on an edge has the source of the one behind it, which has not run when its moves do.
            let before = match (graph.predecessors(block), &data.successors[..]) {
                ([from, ..], &[to]) if last_source(to) == last_source(block) => last_source(*from),
                _ => last_source(block),
            };
            for index in data.insts.clone() {
                let source = function.insts[index as usize].source;
                rewriter.source = if source == last_source(block) { before } else { source };
                while let Some((&(_, _, each), rest)) = in_blocks.split_first().filter(|(first, _)| first.0 == index) {
                    rewriter.emit_move(each);
                    in_blocks = rest;
                }
                rewriter.inst(index);
            }
            let (exit, successors, frequency) =
                (data.exit, data.successors.clone(), function.flow.frequency[block.index()]);
            let insts = std::mem::take(&mut rewriter.out);
            blocks[block.index()] = BlockData {
                insts,
                exit,
                successors,
                chance: data.chance,
                frequency,
                position: last_source(block),
                symbol: data.symbol,
                is_unrolled: data.is_unrolled,
            };
            trace.blocks.extend(rewriter.events.as_mut().map(|events| (block, std::mem::take(events))));

            let stores = on_edges.iter().take_while(|each| each.0 == block).count();
            edge_moves.extend(on_edges[..stores].iter().map(|each| (each.1, each.2)));
            on_edges = &on_edges[stores..];
            rewriter.phi_moves(data.insts.end - 1, &mut edge_moves);
            edge_moves.sort_by_key(|each| each.0);
            for same in edge_moves.chunk_by(|left, right| left.0 == right.0) {
                let to = same[0].0;
                rewriter.moves.extend(same.iter().map(|each| each.1));
                rewriter
                    .flush(&[rewriter.allocator.span(block).end - 1, rewriter.allocator.span(to).start], RegSet::EMPTY);
                trace.edges.extend(rewriter.events.as_mut().map(|events| ((block, to), std::mem::take(events))));
                if !rewriter.out.is_empty() {
                    edges.push((block, to, std::mem::take(&mut rewriter.out)));
                }
            }
            edge_moves.clear();
        }

        let shared_slots = super::slots::share_slots(function, &rewriter.allocator.frame);
        let Rewriter { allocator, assemblies, variables, .. } = rewriter;
        let mut result = Function {
            blocks,
            assemblies,
            frame: Frame { variables, ..allocator.frame },
            shared_slots,
            wrapping: None,
            order: Vec::new(),
            source: function.source,
        };
        place_edge_code(&mut result, function, edges);
        (result, traced.then_some(trace))
    }
}

/// Puts the moves of each edge at the end of its source, at the start of its target, or in a block of their own.
fn place_edge_code(result: &mut Function, function: &mir::Function, edges: Vec<(Block, Block, Vec<Inst>)>) {
    let mut detour = vec![None; result.blocks.len()];
    let mut edges = edges.into_iter().peekable();
    let (mut detoured, mut shifts) = (Vec::new(), vec![0; result.blocks.len()]);
    while let Some((from, to, mut insts)) = edges.next() {
        if result[from].exit == Exit::Jump {
            result[from].insts.append(&mut insts);
        } else if function.flow.graph.predecessors(to).len() == 1 {
            shifts[to.index()] = insts.len() as u32;
            result[to].insts.splice(0..0, insts);
        } else {
            let chance = match result[from].successors[..] {
                [taken, _] if taken == to => result[from].chance,
                [_, _] => 1.0 - result[from].chance,
                _ => 1.0 / result[from].successors.len() as f32,
            };
            let (successors, frequency, position) =
                (smallvec::smallvec![to], result[from].frequency * chance, result[from].position);
            detour[to.index()] =
                Some(result.add_block(BlockData { insts, successors, frequency, position, ..BlockData::default() }));
            detoured.push(to);
        }
        if !detoured.is_empty() && edges.peek().is_none_or(|next| next.0 != from) {
            result[from].successors.iter_mut().for_each(|to| *to = detour[to.index()].unwrap_or(*to));
            detoured.drain(..).for_each(|to| detour[to.index()] = None);
        }
    }
    let sightings = result.frame.variables.iter_mut().flat_map(|variables| &mut variables.sightings);
    sightings.for_each(|sighting| sighting.index += shifts[sighting.block.index()]);
}

impl Rewriter<'_> {
    /// Where an operand's value is, and its type there.
    #[inline]
    fn place(&self, site: u32) -> (Location, Type) {
        let allocator = &self.allocator;
        let value = allocator.function.virtuals[allocator.operand(site).value.index()];
        if let Some(register) = allocator.register_at(site) {
            return (Location::Register(register), value.ty);
        }
        let root = allocator.bundles.get(allocator.root_at(site) as usize);
        match root.and_then(|root| allocator.spill(root)) {
            Some(spill @ Location::Slot(_)) => (spill, root.map_or(value.ty, |root| root.ty)),
            Some(spill) => (spill, value.ty),
            None => (Location::Remat(value.remat.unwrap_or(Remat::Undefined)), value.ty),
        }
    }

    /// A slot is always read and written whole.
    fn between(&self, (from, from_ty): (Location, Type), (to, to_ty): (Location, Type)) -> Move {
        let ty = match (from, to) {
            (_, Location::Slot(_)) => to_ty,
            (Location::Slot(_) | Location::Remat(_), _) => from_ty,
            _ => from_ty.min(to_ty),
        };
        Move { to, from, ty }
    }

    #[inline]
    fn register(&self, site: u32) -> Reg {
        self.allocator.register_at(site).expect("an operand that needs a register has one")
    }

    fn emit_move(&mut self, each: Move) {
        self.events.iter_mut().for_each(|events| events.push(Event::Move(each)));
        if each.from != Location::Remat(Remat::Undefined) {
            self.out.push(Inst::of_move(self.allocator.model, each, self.source));
        }
    }

    /// Emits the pending moves. A register that is free at these points, and not `spared`, may break a cycle.
    #[inline]
    fn flush(&mut self, points: &[u32], spared: RegSet) {
        self.moves.retain(|each| each.to != each.from && !matches!(each.to, Location::Remat(_)));
        if self.moves.is_empty() {
            return;
        }
        let (model, allocator) = (self.allocator.model, &mut self.allocator);
        let places = self.moves.iter().flat_map(|each| [each.from, each.to]);
        let mut taken =
            places.fold(
                spared,
                |all, place| if let Location::Register(each) = place { all | model.units(each) } else { all },
            );
        self.sequencer.order(model, &mut self.moves, &mut self.ordered, |ty| {
            let class = model.class(ty);
            let segments: SmallVec<[_; 2]> = points.iter().map(|&start| Segment { start, end: start + 1 }).collect();
            let free =
                allocator.occupancy.free(&segments, class.allocatable - allocator.withheld, class.compound, false);
            let unusable = taken | allocator.saves.unsaved(model);
            match class.order.iter().find(|&&each| free.contains(each) && !model.units(each).intersects(unusable)) {
                Some(&register) => {
                    taken |= model.units(register);
                    Location::Register(register)
                }
                None => Location::Slot(model.add_spill_slot(&mut allocator.frame, ty)),
            }
        });
        for index in 0..self.ordered.len() {
            self.emit_move(self.ordered[index]);
        }
        self.ordered.clear();
    }

    fn phi_moves(&self, last: u32, moves: &mut Vec<(Block, Move)>) {
        let allocator = &self.allocator;
        for site in allocator.function.insts[last as usize].operands.clone() {
            let operand = allocator.operand(site);
            if operand.role == Role::PhiInput && !allocator.is_internal(site) {
                moves.push((
                    allocator.block_of(operand.partner),
                    self.between(self.place(site), self.place(operand.partner)),
                ));
            }
        }
    }

    /// Gives an instruction its registers, if every operand is where it must be, as nearly all are.
    #[inline]
    fn fill_without_moves(&self, code: &mut tdlc_machine::Inst, sites: impl Iterator<Item = u32>) -> bool {
        let (allocator, mut is_tied, mut is_met) = (&self.allocator, false, false);
        for site in sites {
            let operand = allocator.operand(site);
            let Some(register) = allocator.register_at(site) else { return false };
            let meets = operand.partner != NO_PARTNER && allocator.register_at(operand.partner) == Some(register);
            match operand.role {
                Role::Use if operand.partner != NO_PARTNER => (is_tied, is_met) = (true, is_met || meets),
                Role::Source if meets => {}
                role if role.needs_register() => {}
                _ => return false,
            }
            code.operands[usize::from(operand.place)] = register.0.into();
        }
        is_tied == is_met
    }

    #[inline]
    fn emit_code(&mut self, code: tdlc_machine::Inst, from: &mir::Inst) {
        let model = self.allocator.model;
        self.out.push(Inst { memory: from.memory, ..Inst::new(model, model.best_commutation(code), from.source) });
    }

    fn inst(&mut self, index: u32) {
        let (function, model) = (self.allocator.function, self.allocator.model);
        let inst = &function.insts[index as usize];
        if matches!(inst.what, mir::What::Label | mir::What::Lifetime(..) | mir::What::Jump) {
            return self.note_phis(inst);
        }
        let sites = inst.operands.clone().take_while(|&site| function.operands[site as usize].role != Role::PhiInput);
        if let mir::What::Code { mut code, .. } = inst.what
            && self.fill_without_moves(&mut code, sites.clone())
        {
            if let Some(events) = &mut self.events {
                let registers = sites.map(|site| self.allocator.register_at(site)).collect();
                events.push(Event::Inst { index, registers });
            }
            self.emit_code(code, inst);
            return self.note_operands(inst, |rewriter, site| rewriter.allocator.register_at(site));
        }
        let mut registers: SmallVec<[Option<Reg>; 8]> =
            sites.clone().map(|site| self.allocator.register_at(site)).collect();
        let (mut receives, mut callee) = (false, None);
        for (position, site) in sites.clone().enumerate() {
            let operand = &function.operands[site as usize];
            let in_register =
                |register: Reg| (Location::Register(register), function.virtuals[operand.value.index()].ty);
            match operand.role {
                Role::Source if operand.partner != NO_PARTNER => {
                    self.moves.push(self.between(self.place(site), self.place(operand.partner)));
                    registers[position] = self.allocator.register_at(operand.partner);
                }
                Role::Source | Role::Callee => {
                    let other = || {
                        let volatile = model.clear_of(operand.allowed, RegSet::ALL - model.volatile);
                        let free = volatile & model.class(model.word).spillable;
                        free.first().or(volatile.first()).or(operand.allowed.first())
                    };
                    let register = registers[position].filter(|&each| operand.allowed.contains(each)).or_else(other);
                    let register = register.expect("a register is left for the callee's address");
                    self.moves.push(self.between(self.place(site), in_register(register)));
                    registers[position] = Some(register);
                    callee = callee.or((operand.role == Role::Callee).then_some(register));
                }
                Role::Destination => {
                    receives = true;
                    registers[position] = operand.allowed.first();
                    let remat = function.virtuals[operand.value.index()].remat.map(Location::Remat);
                    if let Some(from) = operand.allowed.first().map(Location::Register).or(remat) {
                        self.moves.push(self.between((from, in_register(Reg(0)).1), self.place(site)));
                    }
                }
                // Of two tied uses that commute, one must be in the result's register.
                Role::Use if operand.partner != NO_PARTNER => {
                    let result = self.register(operand.partner);
                    let mut both = sites
                        .clone()
                        .enumerate()
                        .filter(|&(_, other)| function.operands[other as usize].partner == operand.partner);
                    if both.all(|(position, _)| registers[position] != Some(result)) {
                        self.moves.push(self.between(self.place(site), self.place(operand.partner)));
                        registers[position] = Some(result);
                    }
                }
                _ => {}
            }
        }
        let register_of = |_: &Self, site: u32| *registers.get((site - inst.operands.start) as usize)?;
        if receives {
            self.note_results(inst);
        }
        let event = self.events.is_some().then(|| Event::Inst { index, registers: registers.to_vec() });
        let event = if receives { self.record(event) } else { event };
        let held: RegSet = registers.iter().flatten().fold(RegSet::EMPTY, |all, &each| all | model.units(each));
        self.flush(&[2 * index, 2 * index + u32::from(receives)], held);
        self.record(event);

        let operands = || {
            sites
                .clone()
                .zip(&registers)
                .filter_map(|(site, &register)| Some((&function.operands[site as usize], register?)))
        };
        let units = |defining: bool| {
            let chosen = operands().filter(|(operand, _)| operand.role.defines() == defining);
            chosen.fold(RegSet::EMPTY, |all, (_, register)| all | model.units(register))
        };
        let callee = |direct: mir::Callee| match direct {
            mir::Callee::Direct(symbol) => Callee::Symbol(symbol),
            mir::Callee::Indirect | mir::Callee::Gateway(_) => {
                Callee::Register(callee.expect("an indirect call has a callee"))
            }
        };
        let (what, uses, defs) = match inst.what {
            mir::What::Code { mut code, .. } => {
                operands()
                    .for_each(|(operand, register)| code.operands[usize::from(operand.place)] = register.0.into());
                self.emit_code(code, inst);
                return self.note_operands(inst, register_of);
            }
            mir::What::Frame { op, ty, slot, offset } => {
                let register = operands()
                    .next()
                    .map(|operand| operand.1)
                    .or(model.zero)
                    .expect("it has an operand or stores zero");
                (What::Frame { op, ty, register, slot, offset }, units(false), units(true))
            }
            mir::What::Call { callee: to, clobbers, unchanged } => {
                let mut code = model.call(callee(to), false).expect("selection has found the call");
                if let mir::Callee::Gateway(instruction) = to {
                    code.instruction = instruction;
                }
                (What::Code(code), units(false), (clobbers - unchanged) | model.info(code.instruction).may_clobber)
            }
            mir::What::Assembly(index) => {
                let assembly = &function.assemblies[index as usize];
                let mut text = Vec::new();
                for fragment in &assembly.template {
                    match *fragment {
                        Fragment::Text(ref bytes) => text.extend(bytes),
                        Fragment::Register(number, class) => {
                            let register = operands()
                                .find(|(operand, _)| usize::from(operand.place) == number)
                                .map_or(Reg(0), |found| found.1);
                            let renamed =
                                model.target[class].names.get(register.index()).filter(|name| !name.is_empty());
                            text.extend(renamed.unwrap_or(&model.target[register].name).bytes());
                        }
                    }
                }
                self.assemblies.push(text.into());
                (
                    What::Assembly(self.assemblies.len() as u32 - 1),
                    units(false),
                    units(true) | assembly.clobbers | model.flags,
                )
            }
            mir::What::Return => (What::Return, units(false), RegSet::EMPTY),
            mir::What::TailCall { callee: to, clobbers, outputs, required } => {
                (What::TailCall { callee: callee(to), outputs, required }, units(false), clobbers)
            }
            mir::What::Label | mir::What::Moves | mir::What::Lifetime(..) | mir::What::Jump => return,
        };
        self.out.push(Inst { what, uses, defs, source: inst.source, memory: inst.memory });
        self.note_operands(inst, register_of);
    }

    /// The operands of an instruction that a debugger wants to find, with their sites.
    fn named(&self, inst: &mir::Inst) -> SmallVec<[(u32, mir::Operand, Name); 4]> {
        let Some(variables) = &self.variables else { return SmallVec::new() };
        let named = |site: u32| {
            let operand = *self.allocator.operand(site);
            Some((site, operand, (*variables.name_of_virtual.get(operand.value.index())?)?))
        };
        inst.operands.clone().filter_map(named).collect()
    }

    fn note_phis(&mut self, inst: &mir::Inst) {
        for (site, _, name) in self.named(inst).into_iter().filter(|entry| entry.1.role == Role::Phi) {
            let place = match self.place(site).0 {
                Location::Register(register) => Ok(register),
                Location::Slot(slot) => Err(slot),
                Location::Remat(_) => continue,
            };
            self.variables
                .iter_mut()
                .for_each(|variables| variables.joins.push(Join { block: inst.block, place, name }));
        }
    }

    /// Those of the instruction that has just been written.
    #[inline]
    fn note_operands(&mut self, inst: &mir::Inst, register_of: impl Fn(&Self, u32) -> Option<Reg>) {
        for (site, operand, name) in self.named(inst).into_iter().filter(|entry| entry.1.role != Role::PhiInput) {
            let (block, index, is_after) = (inst.block, self.out.len() as u32 - 1, operand.role.defines());
            let sighting = register_of(self, site).map(|register| Sighting { block, index, is_after, register, name });
            self.variables.iter_mut().for_each(|variables| variables.sightings.extend(sighting));
        }
    }

    /// What an earlier instruction, such as a call, has left in fixed registers.
    fn note_results(&mut self, inst: &mir::Inst) {
        for (_, operand, name) in self.named(inst).into_iter().filter(|entry| entry.1.role == Role::Destination) {
            let sighting = operand.allowed.first().and_then(|register| {
                let index =
                    self.out.iter().rposition(|inst| inst.defs.intersects(self.allocator.model.units(register)))?;
                Some(Sighting { block: inst.block, index: index as u32, is_after: true, register, name })
            });
            self.variables.iter_mut().for_each(|variables| variables.sightings.extend(sighting));
        }
    }

    fn record(&mut self, event: Option<Event>) -> Option<Event> {
        self.events.iter_mut().for_each(|events| events.extend(event.clone()));
        None
    }
}
