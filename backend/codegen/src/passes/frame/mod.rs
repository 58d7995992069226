//! The stack frame: where slots lie, what is saved, and the instructions that moves and slots become.
//!
//! ```text
//!   arguments on the stack      <- the stack pointer on entry
//!   arguments from registers that must lie beside them
//!   saved registers
//!   slots, the most used last
//!   outgoing arguments          <- the stack pointer, and the base pointer if the frame grows at run time
//! ```

mod align;
mod group;
mod handler;
mod layout;
mod lower;
mod pads;
mod parameters;
mod pointers;
mod prologue;
mod protect;
mod saves;
mod spare;
mod wrap;

pub use align::{align_slots, realign_stack};
pub use pads::add_landing_pads;
pub use pointers::dedicate_pointers;
pub use protect::protect_stack;

use crate::data::Symbols;
use crate::error::{Error, Result};
use crate::ir::frame::Frame;
use crate::ir::graph::Graph;
use crate::ir::lir::{Block, Slot};
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Inst, Liveness, What};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use group::Demands;
use layout::Layout;
use lower::Lowerer;
use saves::Saves;
use tdl_tables::{Goal, Guard, RegSet};

/// No target needs a temporary to make a frame with fewer bytes of slots than this.
const FAR_BYTES: u64 = 512;

fn argument_registers(model: &Model) -> usize {
    let lists = model.convention.banks.iter().flat_map(|bank| bank.lists);
    lists.filter(|list| list.0 == model.word).map(|list| list.1.len()).sum()
}

/// The units that a function writes, as far as its caller or a backtrace could tell.
///
/// A block that ends in a call which never returns has nobody to give registers back to. Under `minsize` it keeps
/// only what leads to its callers: the return address, and the pointers by which those find their frames.
fn written_units(function: &Function, graph: &Graph, model: &Model) -> Written {
    let (duties, entry) = (&model.target.frame, &function.frame.entry);
    let chain = model
        .target
        .units([duties.frame_pointer, duties.base_pointer].into_iter().chain(duties.link_register).collect());
    let may_forget = model.goal == Goal::MinSize && !entry.unwinds;
    let returns = graph.order.iter().any(|&block| function[block].exit == Exit::Leave);
    let mut written = Written { forgets_all: may_forget && !returns, ..Written::default() };
    for data in graph.order.iter().map(|&block| &function[block]) {
        let units = data.insts.iter().fold(RegSet::EMPTY, |all, inst| match inst.what {
            What::TailCall { callee, .. } if model.call(callee, true).is_some() => all,
            _ => all | inst.defs,
        });
        match written.forgets_all || may_forget && data.exit == Exit::Jump && data.successors.is_empty() {
            true => written.in_dead_ends |= units & chain,
            false => written.elsewhere |= units,
        }
    }
    if !written.in_dead_ends.intersects(model.link) {
        written.in_dead_ends = RegSet::EMPTY;
    }
    written
}

#[derive(Default)]
struct Written {
    in_dead_ends: RegSet,
    elsewhere: RegSet,
    /// The whole function is a dead end.
    forgets_all: bool,
}

/// About how much the frame holds besides saved registers.
fn slot_bytes(frame: &Frame) -> u64 {
    frame.slots.iter().fold(frame.calls.outgoing_bytes.into(), |sum: u64, slot| match *slot {
        Slot::Local { bytes, .. } => sum.saturating_add(bytes),
        _ => sum,
    })
}

/// Finds where the frame is best made, if early ways out can go without it.
pub fn shrink_wrap(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (frame, graph) = (&function.frame, analyses.graph(function));
    // Where size counts, a frame is put off only if nothing but a dead end needs it, and so needs no epilogue.
    let is_for_dead_ends = || {
        let Written { in_dead_ends, elsewhere, forgets_all } = written_units(function, graph, model);
        let needs_frame = elsewhere.intersects(model.preserved | model.link)
            || slot_bytes(frame) > model.convention.home_bytes.into();
        !(in_dead_ends.is_empty() || needs_frame || forgets_all)
    };
    let is_plain = frame.entry.kept.is_none()
        && !frame.entry.saves_all
        && frame.entry.guard == Guard::default()
        && frame.scratch.is_empty();
    if !is_plain || model.goal != Goal::Speed && !is_for_dead_ends() {
        return Kept::All;
    }
    function.wrapping = wrap::shrink_wrap(function, graph, model);
    Kept::Nothing
}

/// Adds the prologue and the epilogues, and makes every instruction one of the target's.
pub fn make_frame(function: &mut Function, analyses: &mut Analyses, model: &Model, symbols: &Symbols) -> Result<Kept> {
    let (graph, wrapping, scratch) = (analyses.graph(function), function.wrapping.take(), function.frame.scratch);
    let (link, bytes) = (model.link, slot_bytes(&function.frame));
    if model.return_bytes() > 0 && function.frame.entry.below_incoming_bytes > 0 {
        let why = "the return address lies between them; the convention must pass all of those on the stack";
        return Err(Error::new(
            function.source,
            format!("arguments from registers cannot be put beside those on the stack, as {why}"),
        ));
    }
    let has_slots = bytes > model.convention.home_bytes.into();
    let Written { in_dead_ends, elsewhere, forgets_all } = written_units(function, graph, model);
    let is_bare = |block: Block| wrapping.as_ref().is_some_and(|wrapping| wrapping.bare[block.index()]);
    let on_entry = if function.frame.entry.naked { &[][..] } else { &[Block(0)] };
    let entries = wrapping.as_ref().map_or(on_entry, |wrapping| &wrapping.entries);
    let exits: Vec<_> = graph.order.iter().copied().filter(|&block| function[block].exit == Exit::Leave).collect();

    let mut written = in_dead_ends | elsewhere;
    if !forgets_all || function.frame.has_pointer() {
        written |= scratch | function.frame.dedicated(model.target);
    }
    written |= if function.frame.has_pointer() { link } else { RegSet::EMPTY };
    if function.frame.entry.saves_all {
        let classes = model.classes.iter().filter(|class| model.has_class(class.ty));
        written |= classes.fold(link, |all, class| all | (model.target.units(class.allocatable) & model.preserved));
    }
    if function.frame.entry.naked {
        written = RegSet::EMPTY;
    }

    // Moving the stack pointer far takes a temporary, and the arguments may leave none that is not callee-saved.
    let temporaries = model.class(model.word).spillable - function.frame.dedicated(model.target);
    let is_gateway = function.frame.entry.guard.transfer.is_some();
    if bytes > FAR_BYTES
        && !model.needs_base_pointer()
        && (is_gateway || (temporaries & model.volatile).len() <= argument_registers(model))
        && !written.intersects(temporaries & model.preserved)
    {
        written |= (temporaries & model.preserved).first().map_or(RegSet::EMPTY, RegSet::of);
    }

    let mut specials = Vec::new();
    if let Some(kept) = function.frame.entry.kept.filter(|_| !forgets_all) {
        written |= handler::changed_by_calls(function, graph, model, kept);
        if function.frame.entry.handler_return.is_some() {
            specials = handler::specials(function, graph, model, written)?;
        }
        let temporary = handler::temporary(model).filter(|_| bytes > FAR_BYTES || !specials.is_empty());
        written |= temporary.map_or(RegSet::EMPTY, |register| model.units(register));
    }

    let last_insts =
        || exits.iter().filter(|&&block| !is_bare(block)).filter_map(|&block| function[block].insts.last());
    let busy = || {
        let liveness = Liveness::new(function, graph, model.always_live(&function.frame));
        let live = entries.iter().fold(RegSet::EMPTY, |all, entry| all | liveness.live_in[entry.index()]);
        last_insts().fold(live, |all, last| all | last.uses) & model.allocatable
    };
    let must_pop = last_insts()
        .any(|last| matches!(last.what, What::TailCall { required, .. } if required || model.goal == Goal::Speed));
    let demands = Demands { has_slots, returns: last_insts().next().is_some(), must_pop, busy: &busy };
    let mut saves = Saves::new(model, &function.frame, written, &specials, &demands);
    let none = Saves::new(model, &function.frame, RegSet::EMPTY, &[], &demands);
    if wrapping.is_none() && !exits.is_empty() {
        saves.offered = spare::worth_sparing(function, graph, model);
        saves.take_spills(function, graph, bytes);
    }

    let calls = graph.order.iter().flat_map(|&block| &function[block].insts).any(|inst| {
        inst.is_call(model)
            || matches!(inst.what, What::TailCall { .. } | What::Assembly(_)) && written.intersects(link)
    });
    let layout = Layout::new(function, graph, model, &mut saves, calls);
    if layout.bytes > i32::MAX as u64 || layout.bytes > model.word.mask() >> 1 {
        return Err(Error::new(function.source, format!("a stack frame of {} bytes is too large", layout.bytes)));
    }

    let mut lowerer = Lowerer::new(model, symbols, &layout, function);
    for &block in &exits {
        let last = function[block].insts.pop().expect("a block that leaves ends in an instruction");
        let insts = if is_bare(block) { &none } else { &saves }.epilogue(&mut lowerer, last, exits.len() > 1)?;
        function[block].insts.extend(insts);
    }
    let liveness = Liveness::new(function, graph, model.always_live(&function.frame));
    lowerer.always = liveness.always();
    for &block in &graph.order {
        let live =
            liveness.live_out(function, block) | if is_bare(block) { model.preserved | link } else { RegSet::EMPTY };
        lowerer.lower_block(&mut function[block].insts, live)?;
    }
    for &entry in entries {
        let prologue: Vec<Inst> = saves.prologue(&mut lowerer, liveness.live_in[entry.index()], function.source)?;
        function[entry].insts.splice(0..0, prologue);
    }
    function.frame.growth.bounded_bytes += lowerer.most_borrowed as u32;
    function.frame.spared = saves.spared;
    function.frame.offsets = layout.described;
    function.frame.bytes = Some(layout.bytes);
    Ok(Kept::Graph)
}
