//! Lets a local function set the flags that its callers would set from its result.
//!
//! No caller counts on the flags across a call, so it does no harm to those that do not ask.
//!
//! ```text
//!   call f; compare r0, 0; branch          call f; branch       f: ...
//!   call f; compare r0, 0; branch    =>    call f; branch          compare r0, 0; return
//! ```

use super::text::{Slot, Text};
use super::token::{Kind, Token};
use tdl_tables::{RegSet, Role};

pub fn test_in_callees(text: &mut Text) {
    let (flags, mut edits) = (text.model.flags, Vec::new());
    let mut tests = if flags.is_empty() { Vec::new() } else { text.calls() };
    tests.retain(|&(callee, call)| text.functions[callee as usize].has_known_exits && is_tested(text, call as usize));
    let test_after = |text: &Text, call: u32| text.letters[call as usize + 1];
    tests.sort_by_key(|&(callee, call)| (callee, test_after(text, call)));
    for calls in tests.chunk_by(|left, right| left.0 == right.0) {
        let alike = calls.chunk_by(|left, right| test_after(text, left.1) == test_after(text, right.1));
        let Some(calls) = alike.max_by_key(|calls| calls.len()).filter(|calls| calls.len() > 1) else { continue };
        let (callee, letter) = (calls[0].0, test_after(text, calls[0].1));
        let &Token { uses, defs, .. } = &text.tokens[letter as usize];
        let Some(returns) = returns(text, callee, uses | defs).filter(|it| it.len() < calls.len()) else { continue };
        for place in returns {
            let slot = &mut text.slots[place];
            let before = slot.before | uses;
            (slot.before, slot.after) = (slot.before | defs, slot.after | defs);
            edits.push((place as u32, Some((letter, Slot { before, after: slot.before, ..*slot }))));
        }
        for &(_, call) in calls {
            text.slots[call as usize].after |= defs;
            edits.push((call + 1, None));
        }
        text.functions[callee as usize].is_relied_on = true;
    }
    text.edit(edits);
}

/// Whether a call is followed by an instruction that only sets flags, from registers that the callee need not keep.
fn is_tested(text: &Text, call: usize) -> bool {
    let model = text.model;
    let is_test = |token: &Token| {
        let effects = model.target[token.inst.instruction].effects;
        token.kind == Kind::Plain
            && token.inst.predicate.is_none()
            && !(effects.loads || effects.stores || token.is_transfer)
            && token.defs.is_subset(model.flags)
            && token.uses.is_subset(model.volatile - model.flags - model.link - text.linkage.fragile)
    };
    text.tokens[text.letters[call] as usize].kind == Kind::Call
        && text.token(text.letters[call + 1]).is_some_and(is_test)
}

/// The places at which a function leaves, if each is a return that changes none of these units.
fn returns(text: &Text, function: u32, spared: RegSet) -> Option<Vec<usize>> {
    let leaving = |place: usize| Some((place, text.token(text.letters[place]).filter(|it| it.kind == Kind::Leave)?));
    let plain = |(place, token): (usize, &Token)| {
        let is_return = matches!(text.model.target[token.inst.instruction].role, Role::Return | Role::Multiple(_));
        (is_return && !token.defs.intersects(spared)).then_some(place)
    };
    text.places(function).filter_map(leaving).map(plain).collect()
}
