//! Carries out a round's plans: puts calls in the place of the sequences, and appends the new functions to the text.

use super::labels::leading_to;
use super::linkage::Steps;
use super::plan::{Entry, Plan, Way};
use super::text::{Front, Function, Slot, Text};
use super::token::{FIXED, Kind, Token};
use crate::model::Model;
use tdl_tables::RegSet;
use tdlc_machine::{Inst, Item, Label, Referent, SymbolId};

/// The text as it was when the plans were made.
struct Old {
    letters: Vec<u32>,
    slots: Vec<Slot>,
}

pub fn apply(text: &mut Text, plans: &[Plan]) {
    let room = text.slots.len();
    let letters = std::mem::replace(&mut text.letters, Vec::with_capacity(room));
    let old = Old { letters, slots: std::mem::replace(&mut text.slots, Vec::with_capacity(room)) };
    let mut sites = Vec::new();
    for (function, plan) in (text.functions.len() as u32..).zip(plans) {
        let symbol = text.new_symbol(function);
        let call = add_call_token(text, plan, symbol);
        sites.extend(plan.sites.iter().map(|site| (site.place as usize, plan, site.entry, call)));
    }
    sites.sort_unstable_by_key(|site| site.0);

    let mut copied = 0;
    for (place, plan, entry, call) in sites {
        text.letters.extend_from_slice(&old.letters[copied..place]);
        text.slots.extend_from_slice(&old.slots[copied..place]);
        copied = place + plan.length as usize;
        let after = if plan.skips { old.slots[copied].before } else { old.slots[copied - 1].after };
        add_site(text, Slot { after, ..old.slots[place] }, entry, call);
    }
    text.letters.extend_from_slice(&old.letters[copied..]);
    text.slots.extend_from_slice(&old.slots[copied..]);
    plans.iter().for_each(|plan| add_function(text, &old, plan));
}

/// The call stands for all that the function does, so that a later round can judge it like any instruction.
fn add_call_token(text: &mut Text, plan: &Plan, symbol: SymbolId) -> u32 {
    let (model, linkage) = (text.model, text.linkage);
    let entrance = linkage.entrance(plan.way);
    let inst = Model::transfer(entrance.instruction, Referent::Symbol(symbol));
    let (kind, link) = match plan.way {
        Way::Tail => (Kind::Leave, RegSet::EMPTY),
        Way::Returning(link @ 1..) => (Kind::Plain, linkage.links[link].units),
        _ => (Kind::Call, RegSet::EMPTY),
    };
    let as_jump = linkage.as_jump(model, &inst).filter(|_| kind == Kind::Call).map(Box::new);
    let (uses, defs) = (plan.uses, plan.defs | link | linkage.fragile);
    text.tokens.push(Token { uses, defs, as_jump, ..Token::new(inst, kind, entrance.size.bytes) });
    text.tokens.len() as u32 - 1
}

/// Appends an instruction that the linkage has found to fit. No sequence starts at a slot before which all is live.
fn add(text: &mut Text, inst: &Inst, slot: Slot) {
    let letter = text.letter(inst, slot.after, false);
    assert!(text.token(letter).is_some(), "what links outlined code can itself move");
    text.push(letter, slot);
}

fn add_steps(text: &mut Text, steps: &Steps, slot: Slot) {
    steps.0.iter().for_each(|step| add(text, &step.inst, slot));
}

/// `slot` has what is live before and after the whole sequence.
fn add_site(text: &mut Text, slot: Slot, entry: Entry, call: u32) {
    let (model, linkage) = (text.model, text.linkage);
    let function = &mut text.functions[slot.function as usize];
    function.changed = true;
    let closed = Slot { before: RegSet::ALL, after: RegSet::ALL, ..slot };
    match entry {
        Entry::Jump => text.push(call, Slot { after: RegSet::EMPTY, ..slot }),
        Entry::Call => text.push(call, slot),
        Entry::KeepIn(register) => {
            let link = model.target.frame.link_register.expect("only a link register is kept");
            let copy = |to, from| model.copy(model.word, to, from, RegSet::ALL).expect("the plan has found it").inst;
            add(text, &copy(register, link), closed);
            text.push(call, Slot { before: RegSet::ALL, ..slot });
            add(text, &copy(link, register), closed);
        }
        Entry::KeepOnStack(frame) => {
            function.stack_bytes = linkage.frame_bytes;
            let frame = &linkage.frames[frame];
            add_steps(text, &frame.save, closed);
            text.push(call, Slot { before: RegSet::ALL, ..slot });
            add_steps(text, frame.restore.as_ref().expect("the plan has found it"), closed);
        }
    }
}

fn add_function(text: &mut Text, old: &Old, plan: &Plan) {
    let (linkage, first) = (text.linkage, plan.sites[0].place as usize);
    let &Function { neighbour, end, .. } = &text.functions[plan.neighbour as usize];
    // It runs as often as its callers, so it may be slowed only if none of those has to count its cycles.
    let sites = || plan.sites.iter().map(|site| site.place as usize);
    let budget = sites().map(|place| text.budgets[old.slots[place].region as usize] / old.slots[place].frequency);
    text.budgets.push(budget.fold(f32::MAX, f32::min));
    let (function, region) = (text.functions.len() as u32, text.budgets.len() as u32 - 1);
    let common = Slot { function, region, frequency: 1.0, offset: end, is_ordered: true, ..old.slots[first] };

    // What holds a return address on the way is live throughout.
    let (held, frame) = match plan.way {
        Way::Tail => (RegSet::EMPTY, None),
        Way::Thunk => (linkage.link(), None),
        Way::Returning(link) => (linkage.link() | linkage.links[link].units, None),
        Way::Framed { frame, .. } => (RegSet::EMPTY, Some(&linkage.frames[frame])),
    };
    let slot_at = |position: usize| {
        let all = sites().map(|place| &old.slots[place + position]);
        let (before, after) = all.fold((held, held), |live, slot| (live.0 | slot.before, live.1 | slot.after));
        Slot { before, after, source: old.slots[first + position].source, ..common }
    };
    let closed = Slot { before: RegSet::ALL, after: RegSet::ALL, ..common };

    frame.into_iter().for_each(|frame| add_steps(text, &frame.save, closed));
    let jumps = matches!(plan.way, Way::Thunk | Way::Framed { jumps: true, .. });
    let last = plan.length as usize - 1;
    // A label's number is its position.
    let mut items = Vec::new();
    let mut add_fixed = |text: &mut Text, item: Item, slot: Slot| {
        text.push(FIXED, Slot { item: items.len() as u32, ..slot });
        items.push(item);
    };
    for position in 0..=last {
        let (letter, slot) = (old.letters[first + position], slot_at(position));
        let token = text.tokens[letter as usize].clone();
        if let Kind::Label { .. } = token.kind {
            add_fixed(text, Item::Label(Label(position as u32)), slot);
        } else if let Kind::Branch { distance, .. } = token.kind {
            let inst = leading_to(&token.inst, Label((position as i32 + distance) as u32));
            add_fixed(text, Item::Inst { inst, live: slot.after, source: slot.source }, slot);
        } else if let Some(jump) = token.as_jump.filter(|_| jumps && position == last) {
            frame.and_then(|frame| frame.restore.as_ref()).into_iter().for_each(|steps| add_steps(text, steps, closed));
            add(text, &jump.inst, Slot { before: RegSet::ALL, after: RegSet::EMPTY, ..slot });
        } else if let Some(moved) = token.under_frame.filter(|_| frame.is_some()) {
            add(text, &moved.inst, slot);
        } else {
            text.push(letter, slot);
        }
    }
    if plan.skips {
        add_fixed(text, Item::Label(Label(plan.length)), closed);
    }
    match (plan.way, frame) {
        (Way::Returning(link), _) => add(text, &linkage.links[link].back.inst, closed),
        (_, Some(frame)) if !jumps => add_steps(text, &frame.leave, closed),
        _ => {}
    }
    // Its callers' plans rely on what it changes, so it has nothing to spare.
    let is_called = !matches!(plan.way, Way::Tail);
    let stack_bytes = frame.map_or(text.model.return_bytes() as u32 * u32::from(is_called), |_| linkage.frame_bytes);
    let is_tail = matches!(plan.way, Way::Tail);
    let has_pool = (0..=last).any(|position| text.tokens[old.letters[first + position] as usize].literal_bytes > 0);
    let front = Some(Front::of(text.model, has_pool, 1));
    text.end_function(
        common,
        Function { neighbour, end, changed: true, items, stack_bytes, is_tail, front, ..Function::default() },
    );
}
