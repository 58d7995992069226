//! Gives [parameters](super::parameters) to sequences that differ in one instruction, so that they can be outlined whole.
//!
//! ```text
//!   load; r1 = r1 + 8; store; call f    =>    p = 8; load; r1 = r1 + p; store; call f
//! ```

use super::parameters::{Parameters, shape};
use super::repeats::MAX_LENGTH;
use super::text::{Edit, Slot, Text};
use super::token::Kind;
use rustc_hash::FxHashMap;
use tdl_tables::RegSet;

/// How far on either side of the difference the sequences are compared.
const REACH: usize = MAX_LENGTH as usize / 4;

pub fn add_parameters(text: &mut Text) {
    let mut known = FxHashMap::default();
    let number = |(index, token)| *known.entry(shape(text.model, token)).or_insert(index);
    let shapes: Vec<u32> = (0..).zip(&text.tokens).map(number).collect();
    let (mut counts, mut kinds) = (vec![0; shapes.len()], vec![0u32; shapes.len()]);
    text.letters.iter().for_each(|&letter| counts.get_mut(letter as usize).into_iter().for_each(|count| *count += 1));
    shapes.iter().for_each(|&shape| kinds[shape as usize] += 1);
    let keyed = (1..).zip(text.letters.windows(3)).filter_map(|(place, letters)| {
        let [before, own, after] = [0, 1, 2].map(|index| letters[index]);
        let shape = *shapes.get(own as usize).filter(|&&shape| kinds[shape as usize] > 1)?;
        let recurs = |letter: u32| counts.get(letter as usize).is_some_and(|&count| count > 1);
        (recurs(before) && recurs(after)).then_some(([before, shape, after], own, place))
    });
    let mut keyed: Vec<([u32; 3], u32, usize)> = keyed.collect();
    keyed.sort_unstable();
    let (mut is_taken, mut edits) = (vec![false; text.letters.len()], Vec::new());
    for alike in keyed.chunk_by(|left, right| left.0 == right.0).filter(|alike| alike.len() > 1) {
        // Those that are the same already need nothing.
        let single = alike.chunk_by(|left, right| left.1 == right.1).filter(|same| same.len() == 1);
        let mut places: Vec<usize> = single.flatten().map(|entry| entry.2).collect();
        places.retain(|&place| !is_taken[place - 1..=place + 1].contains(&true));
        places.sort_unstable();
        places.dedup_by(|later, earlier| *later <= *earlier + 2);
        if places.len() > 1 {
            make_equal(text, &places, &counts, &mut is_taken, &mut edits);
        }
    }
    text.edit(edits);
}

/// `counts` says how often each letter occurs.
fn make_equal(
    text: &mut Text,
    places: &[usize],
    counts: &[usize],
    is_taken: &mut [bool],
    edits: &mut Vec<Edit>,
) -> Option<()> {
    let (model, linkage) = (text.model, text.linkage);
    let common = |distance: isize, kinds: &[Kind]| {
        let letter =
            |place: &usize| place.checked_add_signed(distance).filter(|&it| !is_taken[it]).map(|it| text.letters[it]);
        let token =
            text.token(letter(&places[0])?).filter(|it| kinds.contains(&it.kind) && it.inst.predicate.is_none())?;
        (places.iter().all(|place| letter(place) == letter(&places[0])) && !token.defs.intersects(linkage.stack))
            .then_some(token)
    };
    let room = places.windows(2).map(|pair| pair[1] - pair[0] - 1).min()?.min(2 * REACH);
    let before: Vec<_> = (1..=room.div_ceil(2) as isize).map_while(|it| common(-it, &[Kind::Plain])).collect();
    let mut after: Vec<_> =
        (1..=(room - before.len()) as isize).map_while(|it| common(it, &[Kind::Plain, Kind::Call])).collect();
    after.truncate(after.iter().position(|token| token.kind == Kind::Call).map_or(REACH, |call| call + 1));
    let (offset, length) = (before.len(), before.len() + 1 + after.len());
    let starts: Vec<usize> = places.iter().map(|place| place - offset).collect();

    // Without a parameter, each side takes its own bytes or a call.
    let (call, back) = (linkage.links[0].call.size.bytes as i32, linkage.links[0].back.bytes as i32);
    let (count, own) = (starts.len() as i32, &text.letters[starts[0]..][..length]);
    let bytes = |side: &[u32]| side.iter().map(|&letter| text.tokens[letter as usize].bytes as i32).sum::<i32>();
    let apart = |side: &[u32]| {
        let is_needed_anyway = side.iter().all(|&letter| counts[letter as usize] > 2 * starts.len());
        (count * bytes(side)).min(count * call + if is_needed_anyway { 0 } else { bytes(side) + back })
    };
    let sides = [&own[..offset], &own[offset + 1..]];
    let gain = sides.into_iter().map(|side| apart(side) - bytes(side)).sum::<i32>() - (count * call + back);
    (gain > 0).then_some(())?;
    let mut free = model.allocatable - linkage.fragile - linkage.link();
    for &start in &starts {
        let (slot, last) = (&text.slots[start], &text.slots[start + length - 1]);
        let spare = text.functions[slot.function as usize].spare;
        let can_call =
            linkage.link().is_subset(spare - slot.before - last.after) && !slot.before.intersects(linkage.fragile);
        (can_call && linkage.cycles * slot.frequency <= text.budgets[slot.region as usize]).then_some(())?;
        let busy = |place: usize| text.slots[place].before | text.tokens[text.letters[place] as usize].defs;
        let until = start + offset;
        free = (start..until).fold(free & spare, |free, place| free - busy(place))
            - text.slots[until].before
            - text.slots[until].after;
    }
    let parameters = Parameters::new(text, &starts, &[offset], |_, _| free)?;
    let own: i32 = starts.iter().map(|&start| parameters.growth(text, start)).sum();
    let reading = model.forms.bytes(&parameters.uses[0].1, RegSet::EMPTY)? as i32;
    (gain > parameters.argument_bytes(model) as i32 + own - (count - 1) * reading).then_some(())?;

    let units = parameters.units(model);
    for (&start, arguments) in starts.iter().zip(&parameters.arguments) {
        let slot = text.slots[start];
        let slot = Slot { before: slot.before | units, after: slot.before | units, ..slot };
        for inst in arguments {
            edits.push((
                start as u32,
                Some((
                    text.letter(inst, RegSet::ALL - model.flags, false),
                    Slot { after: RegSet::ALL - model.flags, ..slot },
                )),
            ));
        }
        text.slots[start..=start + offset].iter_mut().for_each(|slot| slot.before |= units);
        text.slots[start..start + offset].iter_mut().for_each(|slot| slot.after |= units);
        parameters.read_in(text, start, edits);
        is_taken[start..start + length].fill(true);
    }
    Some(())
}
