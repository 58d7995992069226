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
mod handler;
mod layout;
mod lower;
mod prologue;
mod protect;
mod saves;
mod wrap;

pub use align::{align_slots, realign_stack};
pub use protect::protect_stack;

use crate::error::{Error, Result};
use crate::ir::lir::{Block, Slot};
use crate::ir::mir::Exit;
use crate::ir::physical::{BlockData, Function, Inst, Liveness, What};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use layout::Layout;
use lower::Lowerer;
use saves::Saves;
use tdl_tables::{Goal, RegSet};

/// No target needs a temporary to make a frame with fewer bytes of slots than this.
const FAR_BYTES: u64 = 512;

fn argument_registers(model: &Model) -> usize {
    let lists = model.convention.banks.iter().flat_map(|bank| bank.lists);
    lists.filter(|list| list.0 == model.word).map(|list| list.1.len()).sum()
}

/// Finds where the frame is best made, if early ways out can go without it.
pub fn shrink_wrap(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if model.goal != Goal::Speed || function.frame.entry.handler_return.is_some() || !function.frame.scratch.is_empty()
    {
        return Kept::All;
    }
    function.wrapping = wrap::shrink_wrap(function, analyses.graph(function), model);
    Kept::Nothing
}

/// Adds the prologue and the epilogues, and makes every instruction one of the target's.
pub fn make_frame(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Result<Kept> {
    let (graph, wrapping, scratch) = (analyses.graph(function), function.wrapping.take(), function.frame.scratch);
    let is_bare = |block: Block| wrapping.as_ref().is_some_and(|wrapping| wrapping.bare[block.index()]);
    let link = model.units(model.target.frame.link_register);
    // A block that ends in a call which never returns has nobody to give registers back to.
    let may_forget = model.goal == Goal::MinSize && !function.frame.entry.unwinds;
    let is_dead_end = |data: &BlockData| data.exit == Exit::Jump && data.successors.is_empty() && may_forget;
    let insts = graph
        .order
        .iter()
        .map(|&block| &function[block])
        .filter(|data| !is_dead_end(data))
        .flat_map(|data| &data.insts);
    let mut written = insts.fold(scratch | function.frame.dedicated(model.target), |all, inst| match inst.what {
        What::TailCall { callee, .. } if model.call(callee, true).is_some() => all,
        _ => all | inst.defs,
    });
    written |= if function.frame.has_pointer() { link } else { RegSet::EMPTY };
    let exits: Vec<_> = graph.order.iter().copied().filter(|&block| function[block].exit == Exit::Leave).collect();
    if function.frame.entry.naked || exits.is_empty() && may_forget && !function.frame.has_pointer() {
        written = RegSet::EMPTY;
    }

    // Moving the stack pointer far takes a temporary, and the arguments may leave none that is not callee-saved.
    let bytes =
        function.frame.slots.iter().fold(function.frame.calls.outgoing_bytes.into(), |sum: u64, slot| match *slot {
            Slot::Local { bytes, .. } => sum.saturating_add(bytes),
            _ => sum,
        });
    let temporaries = model.class(model.word).spillable - function.frame.dedicated(model.target);
    if bytes > FAR_BYTES
        && (temporaries & model.volatile).len() <= argument_registers(model)
        && !written.intersects(temporaries & model.preserved)
    {
        written |= (temporaries & model.preserved).first().map_or(RegSet::EMPTY, RegSet::of);
    }

    if function.frame.entry.handler_return.is_some() && !(exits.is_empty() && written.is_empty()) {
        written |= handler::also_written(function, graph, model, bytes > FAR_BYTES);
    }

    let mut saves = Saves::new(model, &function.frame, written);
    let calls = graph.order.iter().flat_map(|&block| &function[block].insts).any(|inst| {
        inst.is_call(model)
            || matches!(inst.what, What::TailCall { .. } | What::Assembly(_)) && written.intersects(link)
    });
    let layout = Layout::new(function, graph, model, &mut saves, calls);
    if layout.bytes > i32::MAX as u64 || layout.bytes > model.word.mask() >> 1 {
        return Err(Error::new(function.source, format!("a stack frame of {} bytes is too large", layout.bytes)));
    }

    let mut lowerer = Lowerer::new(model, &layout, function);
    for &block in &exits {
        let last = function[block].insts.pop().expect("a block that leaves ends in an instruction");
        let none = is_bare(block).then(|| Saves::new(model, &function.frame, RegSet::EMPTY));
        let insts = none.as_ref().unwrap_or(&saves).epilogue(&mut lowerer, last, exits.len() > 1)?;
        function[block].insts.extend(insts);
    }
    let liveness = Liveness::new(function, graph, model.always_live(&function.frame));
    lowerer.always = liveness.always();
    for &block in &graph.order {
        let live =
            liveness.live_out(function, block) | if is_bare(block) { model.preserved | link } else { RegSet::EMPTY };
        lowerer.lower_block(&mut function[block].insts, live)?;
    }
    let on_entry = if function.frame.entry.naked { &[][..] } else { &[Block(0)] };
    for &entry in wrapping.as_ref().map_or(on_entry, |wrapping| &wrapping.entries) {
        let prologue: Vec<Inst> = saves.prologue(&mut lowerer, liveness.live_in[entry.index()], function.source)?;
        function[entry].insts.splice(0..0, prologue);
    }
    function.frame.growth.bounded_bytes += lowerer.most_borrowed as u32;
    function.frame.offsets = layout.described;
    function.frame.bytes = Some(layout.bytes);
    Ok(Kept::Graph)
}
