//! Prices each way to outline a sequence, and chooses the sequences, best first.

use super::linkage::{Linkage, Transfer};
use super::repeats;
use super::text::{Slot, Text};
use super::token::{Kind, Token};
use crate::queue::Queue;
use crate::workers::Workers;
use smallvec::SmallVec;
use std::cmp::Ordering;
use tdl_tables::{Reg, RegSet};

/// What keeping the link register on the stack is taken to add to a call.
const FRAME_CYCLES: f32 = 6.0;

/// The bytes by which a site counts less in the order of choice: a short sequence at many places spoils longer ones.
const SITE_DOUBT: i32 = 2;
/// A sequence is priced at no more places than this in one round. Only generated code has so many, and then has them
/// for every length and start of one pattern.
const MAX_PLACES: usize = 2048;

/// The shape of the outlined function. Numbers are indices of the linkage's links and frames.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// The sequence leaves its function, so nothing is added.
    Tail,
    /// Its only call comes last, and becomes a jump.
    Thunk,
    /// It makes no call, and a return is added.
    Returning(usize),
    /// It keeps its return address on the stack. With `jumps`, it takes that back before its last call, as a thunk.
    Framed { frame: usize, jumps: bool },
}

/// How one occurrence reaches the outlined function.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Jump,
    Call,
    /// A call, round which the link register is kept in another.
    KeepIn(Reg),
    /// The same, with this frame.
    KeepOnStack(usize),
}

#[derive(Clone, Copy)]
pub struct Site {
    pub place: u32,
    pub entry: Entry,
    /// What it adds to its region's time.
    cycles: f32,
}

pub struct Plan {
    pub length: u32,
    pub way: Way,
    /// In order.
    pub sites: Vec<Site>,
    /// The function that it is placed after.
    pub neighbour: u32,
    pub uses: RegSet,
    pub defs: RegSet,
    /// Whether a branch leads to its end.
    pub skips: bool,
    /// The bytes that it saves.
    pub gain: i32,
}

/// What the tokens of a sequence come to.
#[derive(Default)]
struct Sequence {
    length: u32,
    bytes: u32,
    calls: u32,
    /// Whether it holds a return or a tail call.
    leaves: bool,
    /// Whether a branch leads to its end.
    skips: bool,
    uses: RegSet,
    defs: RegSet,
    /// The position of each literal load, and the size of its entry.
    literals: SmallVec<[(u32, u32); 4]>,
}

pub struct Planner<'a, 'b> {
    text: &'b mut Text<'a>,
    /// A bit for each slot, and a word to spare.
    taken: Vec<u64>,
    /// The places of the sequence in hand that are still to be had, in order.
    places: Vec<u32>,
}

impl<'a, 'b> Planner<'a, 'b> {
    pub fn new(text: &'b mut Text<'a>) -> Self {
        Planner { taken: vec![0; text.slots.len() / 64 + 2], places: Vec::new(), text }
    }

    pub fn choose(mut self, workers: &Workers) -> Vec<Plan> {
        let (text, linkage) = (&*self.text, self.text.linkage);
        let transfers = linkage.links.iter().map(|link| link.call).chain(linkage.jump);
        let least_call = transfers.map(|transfer| transfer.size.near_bytes).min().unwrap_or(0);
        let weights: Vec<u32> = text.tokens.iter().map(|token| token.bytes + token.literal_bytes).collect();
        let (sorted, candidates) = repeats::find(&text.letters, &weights, workers, |repeat, bytes| {
            let at_most = i64::from(repeat.count) * (i64::from(bytes) - i64::from(least_call)) - i64::from(bytes);
            (at_most > 0).then_some((at_most.min(i32::MAX.into()) as i32, repeat))
        });

        let (mut queue, mut plans) = (Queue::of_ascending(candidates), Vec::new());
        while let Some((_, repeat)) = queue.pop() {
            let Some(plan) = self.plan(repeat.places(&sorted), repeat.length) else { continue };
            let rank = plan.gain - SITE_DOUBT * plan.sites.len() as i32;
            if queue.peek().is_some_and(|next| next.0 > rank) {
                queue.push((rank, repeat));
                continue;
            }
            self.take(&plan);
            plans.push(plan);
        }
        plans
    }

    fn take(&mut self, plan: &Plan) {
        for site in &plan.sites {
            let range = site.place as usize..(site.place + plan.length) as usize;
            self.text.budgets[self.text.slots[range.start].region as usize] -= site.cycles;
            for place in range {
                self.taken[place / 64] |= 1 << (place % 64);
                if self.token(place as u32).literal_bytes > 0 {
                    self.text.literal_uses[self.text.slots[place].literal as usize] -= 1;
                }
            }
        }
    }

    fn token(&self, place: u32) -> &Token {
        &self.text.tokens[self.text.letters[place as usize] as usize]
    }

    /// The best that can still be made of a sequence, if it saves anything.
    fn plan(&mut self, places: &[u32], length: u32) -> Option<Plan> {
        let is_free = |place: &&u32| {
            let words = &self.taken[**place as usize / 64..][..2];
            (u128::from(words[1]) << 64 | u128::from(words[0])) >> (**place % 64) & ((1 << length) - 1) == 0
        };
        let mut free = places.iter().filter(is_free);
        let free = [free.next()?, free.next()?].into_iter().chain(free);
        let sequence = self.summarise(places[0], length)?;
        let (text, linkage) = (&*self.text, self.text.linkage);
        let ends_predicated = self.token(places[0] + length - 1).inst.predicate.is_some();
        let available = free.filter(|&&place| {
            let (start, end) = (place as usize, (place + length) as usize);
            // Cutting a predicated run would take another prefix.
            let is_cut = || text.token(text.letters[end]).is_some_and(|next| next.inst.predicate.is_some());
            !(text.slots[start].before.intersects(linkage.fragile) || ends_predicated && is_cut())
        });
        self.places.clear();
        self.places.extend(available.take(MAX_PLACES));
        if self.places.len() < 2 {
            return None;
        }
        self.places.sort_unstable();
        let ways = self.ways(&sequence, self.places[0]);
        let plans = ways.into_iter().filter_map(|(way, added)| self.price(&sequence, way, added));
        plans.reduce(|best, plan| if plan.gain > best.gain { plan } else { best })
    }

    /// None if control can enter or leave it other than at its ends, or by a return.
    fn summarise(&self, start: u32, length: u32) -> Option<Sequence> {
        let mut sequence = Sequence { length, ..Sequence::default() };
        // The references to its labels that are not yet accounted for.
        let (mut in_run, mut awaited) = (false, 0i64);
        for position in 0..length {
            let token = self.token(start + position);
            let starts_run = !std::mem::replace(&mut in_run, token.inst.predicate.is_some()) && in_run;
            sequence.bytes += token.bytes + if starts_run { self.text.model.roles.plain_bytes } else { 0 };
            match token.kind {
                Kind::Plain => {}
                Kind::Call => sequence.calls += 1,
                Kind::Leave => sequence.leaves = true,
                Kind::Label { references } => awaited += i64::from(references),
                Kind::Branch { distance, .. } => match position.checked_add_signed(distance)?.cmp(&length) {
                    Ordering::Less => awaited -= 1,
                    Ordering::Equal => sequence.skips = true,
                    Ordering::Greater => return None,
                },
            }
            sequence.uses |= token.uses;
            sequence.defs |= token.defs;
            let literal = |position: u32| self.text.slots[(start + position) as usize].literal;
            if token.literal_bytes > 0 && sequence.literals.iter().all(|known| literal(known.0) != literal(position)) {
                sequence.literals.push((position, token.literal_bytes));
            }
        }
        let runs_on = match self.token(start + length - 1).kind {
            Kind::Label { .. } => return None,
            Kind::Leave | Kind::Branch { always: true, .. } => sequence.skips,
            _ => true,
        };
        (awaited == 0 && runs_on != sequence.leaves).then_some(sequence)
    }

    /// The shapes that a function can have, each with the bytes that it adds to the sequence.
    fn ways(&self, sequence: &Sequence, start: u32) -> SmallVec<[(Way, i32); 2]> {
        let (linkage, last) = (self.text.linkage, self.token(start + sequence.length - 1));
        let touched = sequence.uses | sequence.defs;
        let mut ways = SmallVec::new();
        if sequence.leaves {
            ways.push((Way::Tail, 0));
        } else if linkage.link().is_empty() && (sequence.calls > 0 || touched.intersects(linkage.stack)) {
            ways.extend(self.framed(sequence, start));
        } else if sequence.calls == 0 {
            let links = linkage.links.iter().enumerate().filter(|(_, link)| !link.units.intersects(touched));
            ways.extend(links.map(|(index, link)| (Way::Returning(index), link.back.bytes as i32)));
        } else if !touched.intersects(linkage.link()) {
            ways.extend(match &last.as_jump {
                Some(jump) if sequence.calls == 1 && !sequence.skips => {
                    Some((Way::Thunk, jump.bytes as i32 - last.bytes as i32))
                }
                _ => self.framed(sequence, start),
            });
        }
        ways
    }

    fn framed(&self, sequence: &Sequence, start: u32) -> Option<(Way, i32)> {
        let (linkage, end) = (self.text.linkage, start + sequence.length - 1);
        if sequence.defs.intersects(linkage.stack) {
            return None;
        }
        let growth = |token: &Token| match token.uses.intersects(linkage.stack) {
            true => token.under_frame.as_ref().map(|moved| moved.bytes as i32 - token.bytes as i32),
            false => Some(0),
        };
        let index = linkage.frames.iter().position(|frame| !frame.filler.intersects(sequence.defs))?;
        let (frame, last) = (&linkage.frames[index], self.token(end));
        let common =
            (start..end).map(|place| growth(self.token(place))).sum::<Option<i32>>()? + frame.save.bytes() as i32;
        let returning = growth(last).map(|growth| (false, growth + frame.leave.bytes() as i32));
        let jumping = last.as_jump.as_ref().filter(|_| !sequence.skips).zip(frame.restore.as_ref());
        let jumping = jumping.map(|(jump, restore)| (true, (restore.bytes() + jump.bytes) as i32 - last.bytes as i32));
        let (jumps, added) = returning.into_iter().chain(jumping).min_by_key(|ending| ending.1)?;
        Some((Way::Framed { frame: index, jumps }, common + added))
    }

    /// How a site can enter, and the bytes and cycles that this takes beyond a call.
    fn entry(&self, sequence: &Sequence, way: Way, slot: &Slot) -> Option<(Entry, u32, f32)> {
        let (model, linkage) = (self.text.model, self.text.linkage);
        let spare = self.text.functions[slot.function as usize].spare;
        let link_is_dead = !slot.before.intersects(linkage.link());
        match way {
            Way::Tail if linkage.jump.is_some() => Some((Entry::Jump, 0, -linkage.cycles / 2.0)),
            Way::Tail if linkage.link().is_empty() => None,
            Way::Tail | Way::Thunk => link_is_dead.then_some((Entry::Call, 0, -linkage.cycles / 2.0)),
            Way::Framed { .. } if linkage.link().is_empty() => Some((Entry::Call, 0, 0.0)),
            Way::Framed { .. } => link_is_dead.then_some((Entry::Call, 0, FRAME_CYCLES)),
            Way::Returning(0) if link_is_dead => Some((Entry::Call, 0, 0.0)),
            Way::Returning(0) => {
                let (word, link) = (model.word, model.target.frame.link_register?);
                let free = spare - slot.before - sequence.uses - sequence.defs - linkage.fragile;
                let kept = (model.class(word).allocatable & free).iter().find_map(|register| {
                    let there = model.copy(word, register, link, RegSet::ALL)?;
                    let back = model.copy(word, link, register, RegSet::ALL)?;
                    model.units(register).is_subset(free).then_some((
                        Entry::KeepIn(register),
                        there.bytes + back.bytes,
                        2.0,
                    ))
                });
                let may_stack = !spare.is_empty() && !(sequence.uses | sequence.defs).intersects(linkage.stack);
                let mut frames =
                    linkage.frames.iter().enumerate().filter(|(_, frame)| !frame.filler.intersects(sequence.defs));
                kept.or_else(|| {
                    let (index, frame) = frames.next().filter(|_| may_stack)?;
                    Some((
                        Entry::KeepOnStack(index),
                        frame.save.bytes() + frame.restore.as_ref()?.bytes(),
                        FRAME_CYCLES,
                    ))
                })
            }
            Way::Returning(link) => {
                linkage.links[link].units.is_subset(spare - slot.before).then_some((Entry::Call, 0, 0.0))
            }
        }
    }

    /// The function after which most of the places can use a short call.
    fn neighbour(&self, reach: u32) -> u32 {
        let slot = |place: &u32| &self.text.slots[*place as usize];
        let middle = slot(&self.places[self.places.len() / 2]).function;
        if reach == 0 {
            return middle;
        }
        let offsets: SmallVec<[u32; 16]> = self.places.iter().map(|place| slot(place).offset).collect();
        let near = |function: &u32| {
            let end = self.text.functions[*function as usize].end;
            let up_to = |limit: u32| offsets.partition_point(|&offset| offset < limit);
            up_to(end.saturating_add(reach)).saturating_sub(up_to(end.saturating_sub(reach)))
        };
        let functions = self.places.chunk_by(|left, right| slot(left).function == slot(right).function);
        functions.map(|same| slot(&same[0]).function).max_by_key(near).unwrap_or(middle)
    }

    fn price(&mut self, sequence: &Sequence, way: Way, added: i32) -> Option<Plan> {
        let Transfer { size, .. } = self.text.linkage.entrance(way);
        let pool: u32 = sequence.literals.iter().map(|literal| literal.1).sum();
        let own = sequence.bytes as i32 + added;
        let padded =
            sequence.literals.first().map_or(own, |literal| (own as u32).next_multiple_of(literal.1.min(4)) as i32);
        let mut gain = -(padded + pool as i32);
        let at_most = i64::from(sequence.bytes + pool) - i64::from(size.near_bytes);
        if at_most * self.places.len() as i64 + i64::from(gain) <= 0 {
            return None;
        }
        let neighbour = self.neighbour(size.reach);
        let neighbour_end = self.text.functions[neighbour as usize].end;

        let (mut sites, mut free_from) = (Vec::with_capacity(self.places.len()), 0);
        for index in 0..self.places.len() {
            let (place, slot) = (self.places[index], self.text.slots[self.places[index] as usize]);
            let Some((entry, bytes, cycles)) = self.entry(sequence, way, &slot).filter(|_| place >= free_from) else {
                continue;
            };
            let call = if slot.offset.abs_diff(neighbour_end) < size.reach { size.near_bytes } else { size.bytes };
            let saved = sequence.bytes as i32 - (call + bytes) as i32;
            let cycles = (self.text.linkage.cycles + cycles) * slot.frequency;
            let budget = &mut self.text.budgets[slot.region as usize];
            if saved + pool as i32 > 0 && cycles <= *budget {
                *budget -= cycles;
                (gain, free_from) = (gain + saved, place + sequence.length);
                sites.push(Site { place, entry, cycles });
            }
        }
        let slots = &self.text.slots;
        sites.iter().for_each(|site| self.text.budgets[slots[site.place as usize].region as usize] += site.cycles);
        gain += self.freed_literals(sequence, &sites);
        let (length, uses, defs) = (sequence.length, sequence.uses, sequence.defs);
        (gain > 0 && sites.len() > 1).then_some(Plan {
            length,
            way,
            sites,
            neighbour,
            uses,
            defs,
            skips: sequence.skips,
            gain,
        })
    }

    /// The bytes of the pool entries that only these sites load.
    fn freed_literals(&self, sequence: &Sequence, sites: &[Site]) -> i32 {
        let slot = |site: &Site, position: u32| &self.text.slots[(site.place + position) as usize];
        let freed = sequence.literals.iter().map(|&(position, bytes)| {
            let functions = sites.chunk_by(|left, right| slot(left, 0).function == slot(right, 0).function);
            let uses = |sites: &[Site]| self.text.literal_uses[slot(&sites[0], position).literal as usize] as usize;
            bytes as i32 * functions.filter(|sites| uses(sites) <= sites.len()).count() as i32
        });
        freed.sum()
    }
}

impl Linkage {
    /// The instruction that enters a function of this shape.
    pub fn entrance(&self, way: Way) -> Transfer {
        match (way, self.jump) {
            (Way::Tail, Some(jump)) => jump,
            (Way::Returning(link), _) => self.links[link].call,
            _ => self.links[0].call,
        }
    }
}
