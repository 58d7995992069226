//! Moves sequences of instructions that a module repeats into functions of their own.
//!
//! The functions become one text, in which equal instructions are equal numbers. Every sequence that occurs twice is
//! a candidate. The one that saves most bytes is taken first; since that takes occurrences away from others, each is
//! priced again when its turn comes. A sequence may hold branches, if they stay within it or lead to its end.
//! The new functions join the text, so a later round can share their ends, and
//! sequences that call them.
//!
//! ```text
//!   a: load; add; store; ...          a: call shared; ...      shared: load; add; store; return
//!   b: ...; load; add; store    =>    b: ...; call shared
//! ```

mod entrances;
mod folding;
mod gather;
mod labels;
mod linkage;
mod mobility;
mod outcome;
mod parameters;
mod plan;
mod repeats;
mod results;
mod rewrite;
mod similar;
mod spellings;
mod survey;
mod text;
mod token;

pub use survey::{Input, Survey};

use crate::data::Symbols;
use crate::model::Model;
use crate::workers::Workers;
use linkage::Linkage;
use outcome::Outlining;
use plan::Planner;
use tdl_tables::RegSet;
use tdlc_machine::{Code, Item, Referent};
use text::Text;

/// The first round makes nearly all of the gain, and a fourth has been seen to make none.
const MAX_ROUNDS: usize = 3;
/// After a round that saves less than this, which is about 0.4%, the next would save next to nothing.
const SLOTS_PER_BYTE_SAVED: usize = 100;

/// The steps that can be turned off.
#[derive(Clone, Copy)]
pub struct Steps {
    pub similar_functions: bool,
    pub parameters: bool,
    pub entrances: bool,
    pub result_flags: bool,
}

/// The new functions have the next symbols.
pub fn outline(
    model: &Model,
    inputs: &[Input],
    symbols: &Symbols,
    steps: Steps,
    workers: &Workers,
) -> Option<Outlining> {
    let linkage = Linkage::new(model)?;
    let mut text = Text::new(model, &linkage, inputs, symbols);
    if steps.similar_functions {
        folding::fold_similar(&mut text, inputs);
    }
    if steps.result_flags {
        results::test_in_callees(&mut text);
    }
    if steps.entrances {
        entrances::make_entrances(&mut text, inputs.len() as u32);
    }
    gather::gather(&mut text, workers);
    if steps.parameters {
        similar::add_parameters(&mut text);
    }
    for _ in 0..MAX_ROUNDS {
        if outline_repeats(&mut text, workers) <= text.slots.len() / SLOTS_PER_BYTE_SAVED {
            break;
        }
    }
    if steps.entrances {
        entrances::make_entrances(&mut text, inputs.len() as u32);
    }
    Some(Outlining::new(text))
}

/// One round. Gives the bytes that it saves.
fn outline_repeats(text: &mut Text, workers: &Workers) -> usize {
    let plans = Planner::new(text).choose(workers);
    if !plans.is_empty() {
        rewrite::apply(text, &plans);
    }
    text.fix_branches();
    plans.iter().map(|plan| plan.gain as usize).sum()
}

/// What a call of an outlined function may change beyond what any call does.
pub fn clobbers(model: &Model) -> RegSet {
    let roles = &model.roles;
    let second_link = roles.second_call.map_or(RegSet::EMPTY, |(_, link)| model.units(link) & model.volatile);
    let transfers = [roles.call, roles.tail_call, roles.second_call.map(|second| second.0)];
    transfers.into_iter().flatten().fold(second_link, |all, id| all | model.info(id).may_clobber)
}

/// Whether layout cannot ask for a register to make a far jump with: the code is too short, or the register is free.
pub fn surely_lays_out(model: &Model, code: &Code) -> bool {
    /// With its literal, or grown into a branch round a jump.
    const WORDS_PER_ITEM: u64 = 2;
    let entries: usize = code.tables.iter().map(|table| table.len() + 2).sum();
    let bytes = (code.items.len() + entries) as u64 * WORDS_PER_ITEM * u64::from(model.word.bytes().max(4));
    let slots = model.roles.jump.map_or(0, |jump| model.forms.delay_bytes(jump));
    let bytes = bytes + code.items.len() as u64 * WORDS_PER_ITEM * u64::from(slots);
    let is_short = bytes < model.harmless_jump_reach();
    let far_jump = model.far_jump_clobbers();
    code.items.iter().all(|item| match item {
        Item::Inst { inst, live, .. } if !is_short => {
            let is_local = inst.reference.is_some_and(|it| !matches!(it.to, Referent::Symbol(_)));
            !is_local || !live.intersects(far_jump | model.info(inst.instruction).may_clobber)
        }
        Item::Inst { .. } | Item::Label(_) => true,
        Item::Assembly { .. } => false,
    })
}
