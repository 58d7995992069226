//! The instructions by which outlined code is entered and left, all found by their roles.

use crate::ir::physical::Callee;
use crate::model::{Fit, LinkedSize, Model};
use smallvec::{SmallVec, smallvec};
use tdl_tables::{InstructionId, Op, Reg, RegSet, Role};
use tdlc_machine::{Inst, Referent};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub instruction: InstructionId,
    pub size: LinkedSize,
}

/// A call, the units in which it leaves the return address, and the jump back.
#[derive(Clone, Copy)]
pub struct Link {
    pub call: Transfer,
    pub units: RegSet,
    pub back: Fit,
}

#[derive(Clone)]
pub struct Steps(pub SmallVec<[Fit; 3]>);

/// A way to keep the link register on the stack, which moves by [`Linkage::frame_bytes`].
#[derive(Clone)]
pub struct Frame {
    /// Saved and restored as well, to keep the stack aligned. What lies between must not write it.
    pub filler: RegSet,
    pub save: Steps,
    pub restore: Option<Steps>,
    /// Restores and returns.
    pub leave: Steps,
}

pub struct Linkage {
    /// The link register's first.
    pub links: SmallVec<[Link; 2]>,
    pub jump: Option<Transfer>,
    /// Smallest first.
    pub frames: Vec<Frame>,
    pub frame_bytes: u32,
    /// What a call and its return take.
    pub cycles: f32,
    /// What may not survive the way to another function.
    pub fragile: RegSet,
    pub stack: RegSet,
}

impl Steps {
    pub fn bytes(&self) -> u32 {
        self.0.iter().map(|step| step.bytes).sum()
    }
}

impl Linkage {
    pub fn new(model: &Model) -> Option<Linkage> {
        let (roles, frame) = (&model.roles, &model.target.frame);
        let transfer = |instruction| Transfer { instruction, size: model.linked_size(instruction) };
        let back = model.fit(Inst::new(roles.ret?), RegSet::ALL)?;
        let mut links: SmallVec<[Link; 2]> = smallvec![Link { call: transfer(roles.call?), units: model.link, back }];
        links.extend(roles.second_call.and_then(|(call, register)| {
            let back = model.fit(model.call(Callee::Register(register), true)?, RegSet::ALL)?;
            Some(Link { call: transfer(call), units: model.units(register), back })
        }));
        let (mut frame_bytes, mut frames) = (model.return_bytes() as u32, Vec::new());
        if let Some(link) = frame.link_register {
            frame_bytes = model.word.bytes().max(model.convention.stack_alignment.into());
            frames = pushed_frames(model, link, frame_bytes, back);
            frames.extend(stored_frame(model, link, frame_bytes.into(), back));
        } else if frame_bytes.is_multiple_of(model.convention.stack_alignment.into()) {
            // The call itself makes the frame.
            let (save, restore, leave) = (Steps(smallvec![]), Some(Steps(smallvec![])), Steps(smallvec![back]));
            frames.push(Frame { filler: RegSet::EMPTY, save, restore, leave });
        }
        frames.sort_by_key(|frame| frame.save.bytes() + frame.leave.bytes());
        let transfers = links.iter().map(|link| link.call.instruction).chain(roles.tail_call);
        // A reserved register counts as always live. Yet where any call may change it, it holds nothing across one.
        let veneer = model.target.units(frame.veneer_clobbers - model.subtarget.reserved()) | model.flags;
        let fragile = transfers.fold(veneer, |all, id| all | model.info(id).may_clobber);
        let taken = |id: InstructionId| model.info(id).cycles + u32::from(model.tuning.taken_branch);
        let cycles = (taken(roles.call?) + taken(roles.ret?)) as f32;

        let (jump, stack) = (roles.tail_call.map(transfer), model.units(frame.stack_pointer));
        Some(Linkage { links, jump, frames, frame_bytes, cycles, fragile, stack })
    }

    pub fn link(&self) -> RegSet {
        self.links[0].units
    }

    /// A frame that also keeps these units, which are those of one register or none.
    pub fn frame_keeping(&self, model: &Model, units: RegSet) -> Option<Frame> {
        if let Some(frame) = self.frames.iter().find(|frame| units.is_subset(frame.filler)) {
            return Some(frame.clone());
        }
        let register = model.class(model.word).allocatable.iter().find(|&each| model.units(each) == units)?;
        let has_room = model.return_bytes() == 0 && self.frame_bytes >= 2 * model.word.bytes();
        let mut frame = self.frames.iter().find(|frame| frame.filler.is_empty() && has_room)?.clone();
        let beside =
            |op| model.access(op, model.word, register, model.stack_pointer(), model.word.bytes().into(), RegSet::ALL);
        frame.save.0.push(beside(Op::Store)?);
        frame.leave.0.insert(0, beside(Op::Load)?);
        Some(Frame { filler: units, restore: None, ..frame })
    }

    /// The jump that goes where a call goes.
    pub fn as_jump(&self, model: &Model, call: &Inst) -> Option<Fit> {
        match (model.target[call.instruction].role, call.reference.map(|reference| reference.to)) {
            (Role::Call { .. }, Some(Referent::Symbol(_))) => {
                let jump = self.jump?;
                Some(Fit { inst: Inst { instruction: jump.instruction, ..*call }, bytes: jump.size.bytes })
            }
            (Role::CallIndirect { target }, _) if model.roles.call_indirect == Some(call.instruction) => {
                model.fit(model.call(Callee::Register(call.register(target)), true)?, RegSet::ALL)
            }
            _ => None,
        }
    }

    /// What does the same as an instruction that reads the stack pointer, once a frame has moved that.
    pub fn under_frame(&self, model: &Model, inst: &Inst) -> Option<Fit> {
        let (stack, shift) = (model.stack_pointer(), i64::from(self.frame_bytes));
        let registers = model.info(inst.instruction).inputs | model.info(inst.instruction).outputs;
        let naming = crate::model::members(registers).filter(|&index| inst.register(index as u8) == stack);
        if model.target[inst.instruction].role == Role::Other
            && !model.target[inst.instruction].reads.intersects(self.stack)
        {
            return model.with_memory_moved(inst, stack, shift);
        }
        if naming.count() != 1 || inst.reference.is_some() {
            return None;
        }
        let moved = |operand: u8| {
            let mut moved = *inst;
            moved.operands[usize::from(operand)] += shift;
            model.fit(moved, RegSet::ALL)
        };
        match model.target[inst.instruction].role {
            Role::Access(access) if access.update.is_none() && inst.register(access.base) == stack => {
                moved(access.offset?)
            }
            Role::AddImmediate { from, amount, subtracts: false, .. } if inst.register(from) == stack => moved(amount),
            Role::Copy { to, from } if inst.register(from) == stack && inst.predicate.is_none() => {
                model.add_immediate(model.word, inst.register(to), stack, shift, RegSet::ALL)
            }
            _ => None,
        }
    }
}

/// Frames of two words, made by one instruction for a list of registers.
fn pushed_frames(model: &Model, link: Reg, bytes: u32, back: Fit) -> Vec<Frame> {
    let frame = &model.target.frame;
    let with = |filler: Reg| {
        let list = |store, last: Reg| model.stack_list(store, RegSet::of(filler) | RegSet::of(last));
        let restore = list(false, link);
        let leave = match frame.program_counter.and_then(|counter| list(false, counter)) {
            Some(pop) => smallvec![pop],
            None => smallvec![restore?, back],
        };
        Some(Frame {
            filler: model.units(filler),
            save: Steps(smallvec![list(true, link)?]),
            restore: restore.map(|pop| Steps(smallvec![pop])),
            leave: Steps(leave),
        })
    };
    let fillers = (model.class(model.word).allocatable & model.preserved).iter();
    fillers.filter(|&each| bytes == 2 * model.word.bytes() && each < link).filter_map(with).collect()
}

fn stored_frame(model: &Model, link: Reg, bytes: i64, back: Fit) -> Option<Frame> {
    let (word, stack) = (model.word, model.stack_pointer());
    let updating = |op: Op, amount: i64| {
        let shapes = model.roles.accesses.iter().filter(|shape| {
            let access = shape.access;
            shape.performs(op, word)
                && access.second.is_none()
                && access.index.is_none()
                && access.update.is_some_and(|update| update.before == op.is_store())
        });
        model.smallest(shapes.filter_map(|shape| shape.make(link, stack, amount)), RegSet::ALL)
    };
    let add = |amount| model.add_immediate(word, stack, stack, amount, RegSet::ALL);
    let plain = |op| model.access(op, word, link, stack, 0, RegSet::ALL);
    let save = match updating(Op::Store, -bytes) {
        Some(store) => smallvec![store],
        None => smallvec![add(-bytes)?, plain(Op::Store)?],
    };
    let restore: SmallVec<_> = match updating(Op::Load, bytes) {
        Some(load) => smallvec![load],
        None => smallvec![plain(Op::Load)?, add(bytes)?],
    };
    let leave = restore.iter().copied().chain([back]).collect();
    Some(Frame { filler: RegSet::EMPTY, save: Steps(save), restore: Some(Steps(restore)), leave: Steps(leave) })
}
