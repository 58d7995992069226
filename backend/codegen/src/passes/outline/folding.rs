//! Folds functions that are the same but for a few [parameters](super::parameters).
//!
//! Their code becomes one new function, and each of them sets the parameters and jumps there. If a parameter must
//! outlast a call, it takes a register that the code leaves alone; each function then saves that, and calls.
//!
//! ```text
//!   a: ...; call sin; ...          a: save p; p = sin; call shared; restore p; return      shared: ...; call p; ...
//!   b: ...; call cos; ...    =>    b: save p; p = cos; call shared; restore p; return
//! ```

use super::Input;
use super::linkage::Frame;
use super::parameters::{Parameters, shape};
use super::text::{Edit, Front, Function, Slot, Text};
use super::token::{FIXED, Kind, Token};
use crate::model::Model;
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use tdl_tables::RegSet;
use tdlc_machine::{Inst, Item, Referent};

/// Functions are folded only if they differ in no more instructions than this.
const MAX_DIFFERENCES: usize = 6;
/// Those that do not go with the first of their shape are tried among themselves, so many times.
const MAX_ROUNDS: usize = 4;
/// A function with fewer slots is left to outlining.
const MIN_SLOTS: usize = 8;

struct Folder<'a, 'b> {
    text: &'b mut Text<'a>,
    inputs: &'b [Input<'b>],
    edits: Vec<Edit>,
}

pub fn fold_similar(text: &mut Text, inputs: &[Input]) {
    let may_fold = |&function: &u32| {
        text.functions[function as usize].has_known_exits && inputs[function as usize].code.label_symbols.is_empty()
    };
    let lengths = (0..inputs.len() as u32).filter(may_fold).map(|function| (text.places(function).len(), function));
    let mut lengths: Vec<(usize, u32)> = lengths.filter(|entry| entry.0 >= MIN_SLOTS).collect();
    lengths.sort_unstable();
    let mut folder = Folder { text, inputs, edits: Vec::new() };
    for same in lengths.chunk_by(|left, right| left.0 == right.0).filter(|same| same.len() > 1) {
        let mut shapes: Vec<(u64, u32)> = same.iter().map(|entry| (folder.fingerprint(entry.1), entry.1)).collect();
        shapes.sort_unstable();
        for alike in shapes.chunk_by(|left, right| left.0 == right.0) {
            let mut left: Vec<u32> = alike.iter().map(|entry| entry.1).collect();
            for _ in 0..MAX_ROUNDS {
                if left.len() > 1 {
                    let (members, offsets) = folder.take_group(&mut left);
                    folder.fold(&members, &offsets);
                }
            }
        }
    }
    let edits = folder.edits;
    text.edit(edits);
}

impl Folder<'_, '_> {
    fn fingerprint(&self, function: u32) -> u64 {
        let (text, mut hasher) = (&*self.text, FxHasher::default());
        for &letter in &text.letters[text.places(function)] {
            text.token(letter).map(|token| shape(text.model, token)).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Takes out the first function and those that go with it. Also gives the offsets at which they differ.
    fn take_group(&self, left: &mut Vec<u32>) -> (Vec<u32>, Vec<usize>) {
        let (first, mut offsets) = (left[0], Vec::new());
        let joins = |other: &mut u32| {
            let mut all = self.differences(first, *other).map(|own| [own, offsets.clone()].concat());
            all.iter_mut().for_each(|all| all.sort_unstable());
            all.iter_mut().for_each(Vec::dedup);
            all.filter(|all| all.len() <= MAX_DIFFERENCES).map(|all| offsets = all).is_some()
        };
        (left.extract_if(.., joins).collect(), offsets)
    }

    /// None if they differ in more than a parameter can stand for.
    fn differences(&self, first: u32, other: u32) -> Option<Vec<usize>> {
        let (text, codes) = (&*self.text, [first, other].map(|function| self.inputs[function as usize].code));
        let mut offsets = Vec::new();
        for (offset, (own, its)) in text.places(first).zip(text.places(other)).enumerate() {
            let items =
                || (&codes[0].items[text.slots[own].item as usize], &codes[1].items[text.slots[its].item as usize]);
            match (text.token(text.letters[own]), text.token(text.letters[its])) {
                (Some(_), Some(_)) if text.letters[own] == text.letters[its] => {}
                (Some(own), Some(its)) if own.kind == its.kind && shape(text.model, own) == shape(text.model, its) => {
                    offsets.push(offset)
                }
                (None, None) if Item::is_same(items().0, items().1) => {}
                _ => return None,
            }
        }
        (codes[0].tables == codes[1].tables).then_some(offsets)
    }

    fn fold(&mut self, members: &[u32], offsets: &[usize]) -> Option<()> {
        let (text, model, linkage) = (&*self.text, self.text.model, self.text.linkage);
        let (length, starts) =
            (text.places(*members.first()?).len(), Vec::from_iter(members.iter().map(|&it| text.places(it).start)));
        let surveys = || members.iter().map(|&member| self.inputs[member as usize].survey);
        let on_entry = starts.iter().fold(RegSet::EMPTY, |all, &start| all | text.slots[start].before);
        (members.len() > 1 && !on_entry.intersects(linkage.fragile)).then_some(())?;
        let touched = surveys().fold(linkage.link(), |all, survey| all | survey.touched);
        let spare = members.iter().fold(RegSet::ALL, |all, &member| all & text.functions[member as usize].spare);
        let straight = (0..length)
            .take_while(|offset| text.token(text.letters[starts[0] + offset]).is_some_and(|it| it.kind == Kind::Plain))
            .count();
        let may_call = !surveys().any(|survey| survey.sees_caller);
        let free = |offset: usize, taken: RegSet| {
            let places = starts.iter().flat_map(|&start| start..=start + offset);
            let busy = |place: usize| {
                text.slots[place].before | text.token(text.letters[place]).map_or(RegSet::ALL, |it| it.defs)
            };
            let busy = if offset <= straight {
                places.fold(linkage.link(), |all, place| all | busy(place)) & touched
            } else {
                touched
            };
            let saved =
                if may_call && !taken.intersects(model.preserved) { model.preserved - touched } else { RegSet::EMPTY };
            ((spare & model.volatile) - linkage.fragile - on_entry - busy) | saved
        };
        let parameters = Parameters::new(text, &starts, offsets, free)?;
        let frame = match (parameters.units(model) & model.preserved, linkage.jump) {
            (saved, Some(_)) if saved.is_empty() => None,
            (saved, _) => Some(linkage.frame_keeping(model, saved).filter(|_| may_call)?),
        };

        let way_in = frame.as_ref().map_or(linkage.jump.map_or(0, |jump| jump.size.bytes), |frame| {
            frame.save.bytes() + linkage.links[0].call.size.bytes + frame.leave.bytes()
        });
        let bytes = |place: usize| {
            text.token(text.letters[place]).map_or(model.roles.plain_bytes, |it| it.bytes + it.literal_bytes)
        };
        let others: u32 = starts[1..].iter().flat_map(|&start| start..start + length).map(bytes).sum();
        // It must beat outlining, which would leave of each about two more calls.
        let cost =
            parameters.argument_bytes(model) + members.len() as u32 * (way_in + 2 * linkage.links[0].call.size.bytes);
        let cycles = linkage.cycles * if frame.is_some() { 2.0 } else { 0.5 };
        let can_afford = |&start: &usize| {
            let regions = || text.slots[start..start + length].iter().map(|slot| slot.region as usize);
            regions()
                .min()
                .zip(regions().max())
                .is_some_and(|(first, last)| cycles <= text.budgets[first..=last].iter().sum())
        };
        (others as i32 > cost as i32 + parameters.growth(text, starts[0]) && starts.iter().all(can_afford))
            .then_some(())?;
        let call = self.add_shared(members, &parameters, (spare, touched), frame.is_none());
        for (&member, arguments) in members.iter().zip(&parameters.arguments) {
            self.replace(member, arguments, frame.as_ref(), call);
        }
        Some(())
    }

    /// Appends the function that they share, and gives the letter that enters it.
    fn add_shared(
        &mut self,
        members: &[u32],
        parameters: &Parameters,
        (spare, touched): (RegSet, RegSet),
        is_tail: bool,
    ) -> u32 {
        let (model, linkage, text) = (self.text.model, self.text.linkage, &mut *self.text);
        let (function, start, first) = (text.functions.len() as u32, text.letters.len(), text.places(members[0]));
        let (symbol, starts) =
            (text.new_symbol(function), Vec::from_iter(members.iter().map(|&it| text.places(it).start)));
        for (offset, place) in first.clone().enumerate() {
            let mut slot = Slot { function, ..text.slots[place] };
            for other in starts.iter().map(|start| &text.slots[start + offset]) {
                (slot.before, slot.after) = (slot.before | other.before, slot.after | other.after);
                slot.is_ordered |= other.is_ordered;
            }
            // One that the code has other uses for is live only as far as it is read.
            for (offsets, _, register) in &parameters.uses {
                let (units, lasts) = (model.units(*register), !model.units(*register).intersects(touched));
                slot.before |= if lasts || offset < offsets.end { units } else { RegSet::EMPTY };
                slot.after |= if lasts || offset + 1 < offsets.end { units } else { RegSet::EMPTY };
            }
            text.push(text.letters[place], slot);
        }
        let has_pool =
            text.letters[first.clone()].iter().any(|&letter| text.token(letter).is_some_and(|it| it.literal_bytes > 0));
        let (Function { neighbour, end, .. }, front) =
            (&text.functions[members[0] as usize], Some(Front::of(model, has_pool, 1)));
        let shared = Function {
            spare,
            neighbour: *neighbour,
            end: *end,
            changed: true,
            is_tail,
            front,
            input: Some(members[0]),
            ..Function::default()
        };
        text.end_function(Slot { function, ..text.slots[first.end] }, shared);
        parameters.read_in(text, start, &mut self.edits);

        let (entrance, kind) =
            linkage.jump.filter(|_| is_tail).map_or((linkage.links[0].call, Kind::Call), |jump| (jump, Kind::Leave));
        let token =
            Token::new(Model::transfer(entrance.instruction, Referent::Symbol(symbol)), kind, entrance.size.bytes);
        text.tokens.push(Token { uses: linkage.stack, defs: model.volatile, ..token });
        text.tokens.len() as u32 - 1
    }

    /// Leaves of a function only the way into the shared one.
    fn replace(&mut self, function: u32, arguments: &[Inst], frame: Option<&Frame>, call: u32) {
        let (places, text) = (self.text.places(function), &mut *self.text);
        let closed = Slot { before: RegSet::ALL, after: RegSet::ALL - text.model.flags, ..text.slots[places.start] };
        let [save, leave] = [frame.map(|it| &it.save), frame.map(|it| &it.leave)]
            .map(|steps| steps.into_iter().flat_map(|it| &it.0).map(|it| Some(it.inst)));
        let mut slot = closed;
        for inst in save.chain(arguments.iter().copied().map(Some)).chain([None]).chain(leave) {
            let letter = inst.map_or(call, |inst| text.letter(&inst, closed.after, false));
            assert_ne!(letter, FIXED, "it has been seen to fit");
            let after = if inst.is_none() { text.model.preserved } else { slot.after };
            self.edits.push((places.start as u32, Some((letter, Slot { after, ..slot }))));
            // The way out can be shared with others.
            if inst.is_none() {
                slot.before -= text.linkage.fragile;
            }
        }
        self.edits.extend(places.map(|place| (place as u32, None)));
        let own = &mut text.functions[function as usize];
        (own.input, own.stack_bytes) = (None, frame.map_or(0, |_| text.linkage.frame_bytes));
    }
}
