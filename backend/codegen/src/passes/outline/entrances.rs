//! Puts what the callers of a local function do just before the call in front of that function.
//!
//! Those callers then call this *entrance*, which runs on into the function. So each leaves its arguments where it
//! has them. That takes no further jump or return, and so pays for one instruction at two places, however hot.
//!
//! ```text
//!   r0 = r4; r1 = 1; call f          call second           second: r1 = 1
//!   r1 = 1; r0 = r4; call f    =>    call second           first:  r0 = r4
//!   r0 = r4; r1 = r5; call f         r1 = r5; call first   f:      ...
//! ```
//!
//! An outlined function that ends in a jump to the foremost entrance goes in front of that, without the jump.

use super::mobility::{MAX_GATHERED, Mobility};
use super::text::{Function, Slot, Text};
use super::token::{Kind, Token};
use smallvec::SmallVec;
use std::cmp::Reverse;
use tdl_tables::RegSet;
use tdlc_machine::{Inst, Reference, Referent, SymbolId};

/// A call, and how far before it each instruction stands that it gives up, the last to run first.
#[derive(Clone)]
struct Site {
    place: u32,
    distances: SmallVec<[u8; MAX_GATHERED]>,
}

/// What is to go in front of one function.
struct Lead {
    callee: u32,
    /// Those that give up most come first.
    sites: Vec<Site>,
    /// The place of the jump that need not be made.
    needless_jump: Option<u32>,
}

/// The functions from `first_outlined` on are the outliner's own.
pub fn make_entrances(text: &mut Text, first_outlined: u32) {
    let (calls, finder) = (text.calls(), Finder { text, first_outlined });
    let leads: Vec<Lead> = calls.chunk_by(|left, right| left.0 == right.0).filter_map(|it| finder.lead(it)).collect();
    let mut removed = Vec::new();
    for lead in &leads {
        add_entrances(text, lead);
        let places = |site: &Site| Vec::from_iter(site.distances.iter().map(|&it| site.place - u32::from(it)));
        removed.extend(lead.sites.iter().flat_map(places).chain(lead.needless_jump).map(|place| (place, None)));
    }
    text.edit(removed);
}

struct Finder<'a, 'b> {
    text: &'b Text<'a>,
    first_outlined: u32,
}

impl Finder<'_, '_> {
    /// Takes the instruction that saves most, and goes on with the calls that have it.
    fn lead(&self, calls: &[(u32, u32)]) -> Option<Lead> {
        let (text, callee) = (self.text, calls[0].0);
        let front = text.functions[callee as usize].front?;
        let mut sites: Vec<Site> =
            calls.iter().map(|call| Site { place: call.1, distances: SmallVec::new() }).collect();
        let (mut count, mut bytes, mut saved, mut best) = (sites.len(), 0, 0, (0, 0, None));
        for length in 0..MAX_GATHERED {
            let jump = sites[..count].iter().find_map(|site| Some((site.place, self.body_before_jump(site, bytes)?)));
            let dropped = jump.map_or(0, |(place, _)| text.tokens[text.letters[place as usize] as usize].bytes);
            let padding = front.behind(bytes + jump.map_or(0, |jump| jump.1)).padding();
            let gain = (saved + dropped + front.padding()).saturating_sub(padding);
            if gain > best.0 && (length > 0 || jump.is_some()) {
                best = (gain, length, jump.map(|jump| jump.0));
            }
            let Some((letter, takers)) = self.take_commonest(&mut sites[..count]) else { break };
            let size = text.tokens[letter as usize].bytes;
            (count, bytes, saved) = (takers, bytes + size, saved + size * (takers as u32 - 1));
        }
        let (gain, length, needless_jump) = best;
        sites.iter_mut().for_each(|site| site.distances.truncate(length));
        (gain > 0).then_some(Lead { callee, sites, needless_jump })
    }

    /// Brings the sites that can give up that instruction to the front. Gives it, and how many they are.
    fn take_commonest(&self, sites: &mut [Site]) -> Option<(u32, usize)> {
        let (mobility, mut offers) = (Mobility { text: self.text }, Vec::new());
        for (index, site) in sites.iter().enumerate().filter(|_| sites.len() > 1) {
            let held = site.distances.iter().fold(0, |all, distance| all | 1 << distance);
            let own = mobility.offers((site.place, held), |place| mobility.obstacles(place), |_| false);
            let may_go = |offer: &(u32, u8)| self.may_go(site.place as usize - usize::from(offer.1));
            offers.extend(own.into_iter().filter(may_go).map(|(letter, distance)| (letter, index, distance)));
        }
        offers.sort_unstable();
        let worth = |same: &&[(u32, usize, u8)]| (same.len() as u32 - 1) * self.text.tokens[same[0].0 as usize].bytes;
        let same = offers.chunk_by(|left, right| left.0 == right.0).max_by_key(worth).filter(|same| same.len() > 1)?;
        same.iter().for_each(|&(_, index, distance)| sites[index].distances.push(distance));
        sites.sort_by_key(|site| Reverse(site.distances.len()));
        Some((same[0].0, same.len()))
    }

    /// Whether an instruction does the same after the call as before it. An outlined function keeps its first.
    fn may_go(&self, place: usize) -> bool {
        let (text, linkage) = (self.text, self.text.linkage);
        let (token, function) = (&text.tokens[text.letters[place] as usize], text.slots[place].function);
        let moved = if text.model.return_bytes() > 0 { linkage.stack } else { RegSet::EMPTY };
        let changed = linkage.links.iter().fold(moved, |all, link| all | link.units);
        token.is_single
            && !token.uses.intersects(changed | linkage.fragile)
            && !token.defs.intersects(changed)
            && (function < self.first_outlined || text.slots[place - 1].function == function)
    }

    /// The bytes that remain of an outlined function, if this site ends it and it can do without.
    fn body_before_jump(&self, site: &Site, given_up: u32) -> Option<u32> {
        let (text, place) = (self.text, site.place as usize);
        let function = Some(text.slots[place].function).filter(|&function| function >= self.first_outlined)?;
        let places = Some(text.places(function)).filter(|places| places.end == place + 1 && places.len() > 1)?;
        let bytes = |place: usize| text.token(text.letters[place]).filter(|it| it.is_single).map(|it| it.bytes);
        (text.tokens[text.letters[place] as usize].kind == Kind::Leave).then_some(())?;
        Some((places.start..place).map(bytes).sum::<Option<u32>>()? - given_up)
    }
}

/// Appends an entrance for each length at which some sites stop, and sends those there.
fn add_entrances(text: &mut Text, lead: &Lead) {
    let (mut head, mut done) = (lead.callee, 0);
    for sites in lead.sites.chunk_by(|left, right| left.distances.len() == right.distances.len()).rev() {
        let length = sites[0].distances.len();
        if length > 0 {
            let function = text.functions.len() as u32;
            let symbol = text.new_symbol(function);
            add_entrance(text, &lead.sites[0], done..length, head);
            sites.iter().for_each(|site| redirect(text, site, symbol));
            (head, done) = (function, length);
        }
    }

    if let Some(place) = lead.needless_jump {
        text.functions[head as usize].front = None;
        text.functions[text.slots[place as usize].function as usize].runs_into = Some(head);
    }
}

/// Appends a function of some of the instructions that a site gives up.
fn add_entrance(text: &mut Text, site: &Site, given_up: std::ops::Range<usize>, into: u32) {
    let &Function { neighbour, end, is_tail, .. } = &text.functions[into as usize];
    let mut front = text.functions[into as usize].front.take();
    let function = text.functions.len() as u32;
    let common =
        Slot { before: RegSet::ALL, function, offset: end, is_ordered: true, ..text.slots[site.place as usize] };
    for place in site.distances[given_up].iter().rev().map(|&distance| site.place as usize - usize::from(distance)) {
        let (letter, Slot { after, source, .. }) = (text.letters[place], text.slots[place]);
        let token = &text.tokens[letter as usize];
        front = front.map(|front| front.behind(token.bytes));
        // Its form may destroy what it destroyed where it stood, and no more.
        text.push(letter, Slot { after: RegSet::ALL - (token.defs - after), source, ..common });
    }
    let runs_into = Some(into);
    text.end_function(
        common,
        Function { neighbour, end, changed: true, is_tail, runs_into, front, ..Function::default() },
    );
}

/// Makes a site's call one of an entrance, which stands for what that does too.
fn redirect(text: &mut Text, site: &Site, entrance: SymbolId) {
    let place = site.place as usize;
    let old = &text.tokens[text.letters[place] as usize];
    let to = |inst: Inst| Inst {
        reference: inst.reference.map(|it| Reference { to: Referent::Symbol(entrance), ..it }),
        ..inst
    };
    let mut call = Token { inst: to(old.inst), under_frame: None, ..old.clone() };
    call.as_jump.iter_mut().for_each(|jump| jump.inst = to(jump.inst));
    for from in site.distances.iter().map(|&distance| place - usize::from(distance)) {
        let &Token { uses, defs, .. } = &text.tokens[text.letters[from] as usize];
        (call.uses, call.defs) = (call.uses | uses, call.defs | defs);
        text.slots[from + 1..=place].iter_mut().for_each(|slot| slot.before |= uses);
        text.slots[from + 1..place].iter_mut().for_each(|slot| slot.after |= uses);
    }
    // The sites of one entrance come one after another, and differ only in how they call.
    let mut recent = text.tokens.iter().rev().take_while(|it| it.inst.reference == call.inst.reference);
    let known =
        recent.position(|it| (it.inst, it.kind, it.uses, it.defs) == (call.inst, call.kind, call.uses, call.defs));
    text.tokens.extend(known.is_none().then_some(call));
    text.letters[place] = (text.tokens.len() - 1 - known.unwrap_or(0)) as u32;
}
