//! What is kept of a function, from its IR and its frame, to describe it once its code is final.
//!
//! Every instruction carries the offset in the input of what it came from, with or without `-g`. So no pass knows of
//! debug information, and none can be swayed by it.

use crate::debug::unwind::{Facts, Origin};
use crate::ir::exceptions::{CallSite, Exceptions};
use crate::ir::lir::{INCOMING, SlotId};
use crate::ir::physical::Function;
use crate::ir::{Declared, Storage};
use crate::model::Model;
use tdlc_ir::{Body, InstructionId, MetadataId};

/// More than these would make the simulation slow, and no real function has them.
const MAX_FOLLOWED: usize = 32;

/// A [`Storage`] in the finished frame. Offsets count from the frame's address.
#[derive(Clone, Copy, Debug)]
pub enum Placed {
    /// The value is the address at `top`, rounded down to `align`, plus `offset`.
    Address { top: i64, align: u32, offset: i64 },
    /// The value is stored at this offset.
    Stored(i64),
    /// The value is this one of [`Facts::followed`], plus an offset.
    Followed(usize, i64),
}

pub struct Record {
    pub facts: Facts,
    pub wants_table: bool,
    pub exceptions: Option<(Box<Exceptions>, Vec<CallSite>)>,
    pub variables: Vec<Declared<Placed>>,
    /// The source and the `!DILocation` of each instruction of the input that has one, in order.
    pub locations: Vec<(u32, MetadataId)>,
}

impl Record {
    /// The slots from `first_spill` on are the allocator's.
    pub fn new(function: &Function, body: &Body, model: &Model, mut facts: Facts, first_spill: usize) -> Record {
        let (frame, stack) = (&function.frame, u32::from(model.convention.stack_alignment));
        let offset_of = |slot: SlotId| Some((*frame.offsets.get(slot.index())?)? - frame.offsets[INCOMING.index()]?);
        let mut follow = |origin: Origin, bits: u8| {
            let known = facts.followed.iter().position(|entry| entry.0 == origin);
            let index = known.unwrap_or(facts.followed.len());
            if known.is_none() && index < MAX_FOLLOWED {
                facts.followed.push((origin, bits));
            }
            (index < MAX_FOLLOWED).then_some(index)
        };
        let mut place = |storage: Storage| match storage {
            Storage::Slot { slot, offset, align } => {
                let top = offset_of(slot)? + i64::from(align.saturating_sub(model.slot_alignment(frame)));
                Some(Placed::Address { top, align, offset: offset.into() })
            }
            Storage::Stacked(offset) => Some(Placed::Stored(offset.into())),
            Storage::Register(register, bits) => Some(Placed::Followed(follow(Origin::Entry(register), bits)?, 0)),
            Storage::Allocation(source) => {
                let outgoing = frame.calls.outgoing_bytes.next_multiple_of(stack);
                Some(Placed::Followed(follow(Origin::Allocation(source), model.word.bits)?, outgoing.into()))
            }
        };
        let placed = |&Declared { variable, expression, location, storage, is_address }| Declared {
            variable,
            expression,
            location,
            storage: storage.and_then(&mut place),
            is_address,
        };
        let variables = frame.variables.iter().map(placed).collect();
        let source = |entry: &(Origin, u8)| if let Origin::Allocation(source) = entry.0 { Some(source) } else { None };
        facts.allocations = facts.followed.iter().filter_map(source).collect();
        facts.allocations.sort_unstable();
        facts.spills = (first_spill..frame.offsets.len()).filter_map(|slot| offset_of(SlotId(slot as u32))).collect();
        facts.spills.sort_unstable();
        let instructions = (0..body.instruction_count() as u32).map(|id| &body[InstructionId(id)]);
        let locations = instructions.filter_map(|it| Some((it.offset, it.debug_location?))).collect();
        Record { facts, wants_table: frame.entry.unwinds, exceptions: None, variables, locations }
    }
}
