//! Reorders independent instructions, so that what several places have in common stands together and can be shared.
//!
//! A *chain* grows backwards from an instruction. At each place it may take any earlier one that can move down to it,
//! and takes the one that most other places can take too. The chains that would save most are then put together.
//!
//! ```text
//!   r0 = r4; r1 = 1; call f          r1 = 1;  r0 = r4; call f
//!   r0 = r4; r1 = r5; call f    =>   r1 = r5; r0 = r4; call f
//! ```
//!
//! An instruction only ever moves down, past others that it is independent of, so the chains need not know each other.

use super::mobility::{MAX_GATHERED, Mobility, Offers};
use super::repeats::PLACES_PER_BATCH;
use super::text::{Slot, Text};
use super::token::{FIXED, Kind, Token};
use crate::queue::Queue;
use crate::workers::Workers;
use tdl_tables::RegSet;

/// Each batch of chains has a table as long as the tokens, so their number must not grow with the text.
const MAX_CHAIN_BATCHES: usize = 32;

/// One place of a chain: where it ends, and how far before that each of its instructions stands, the last first.
#[derive(Clone, Copy)]
struct Site {
    end: u32,
    distances: [u8; MAX_GATHERED],
}

impl Site {
    fn places(&self, length: u8) -> impl DoubleEndedIterator<Item = usize> {
        self.distances[..length.into()].iter().map(|&distance| self.end as usize - usize::from(distance))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Chain {
    /// What each place saves, and what the one copy costs.
    saving: i32,
    cost: i32,
    length: u8,
    /// Its batch, and its sites there.
    batch: u32,
    first: u32,
    count: u32,
}

impl Chain {
    fn gain(&self, count: usize) -> i64 {
        count as i64 * i64::from(self.saving) - i64::from(self.cost)
    }
}

struct Finder<'a, 'b> {
    text: &'b Text<'a>,
    /// For each slot.
    obstacles: Vec<u32>,
}

pub fn gather(text: &mut Text, workers: &Workers) {
    let count = text.slots.len();
    let batches = count.div_ceil(PLACES_PER_BATCH);
    let some = |batch: usize| -> Vec<u32> {
        (batch * PLACES_PER_BATCH..count.min((batch + 1) * PLACES_PER_BATCH))
            .map(|it| Mobility { text }.obstacles(it))
            .collect()
    };
    let finder = Finder { text, obstacles: workers.map(batches, some).concat() };

    let mut ends: Vec<u64> = (0..count)
        .filter(|&place| finder.may_end(place))
        .map(|place| u64::from(text.letters[place]) << 32 | place as u64)
        .collect();
    ends.sort_unstable();
    let groups: Vec<&[u64]> =
        ends.chunk_by(|left, right| left >> 32 == right >> 32).filter(|it| it.len() > 1).collect();

    let batches = batches.min(MAX_CHAIN_BATCHES);
    let found = workers.map(batches, |batch| finder.chains(batch as u32, groups.iter().skip(batch).step_by(batches)));
    let keys = choose(count, &found);
    reorder(text, &keys);
}

impl Finder<'_, '_> {
    /// A call with arguments on the stack can only become a jump, for a frame would move them.
    fn may_call(&self, token: &Token) -> bool {
        token.kind == Kind::Call && (token.as_jump.is_some() || !token.uses.intersects(self.text.linkage.stack))
    }

    fn may_end(&self, place: usize) -> bool {
        let (linkage, after) = (self.text.linkage, self.text.slots[place].after);
        self.text.token(self.text.letters[place]).is_some_and(|token| match token.kind {
            Kind::Plain => token.inst.predicate.is_none() && linkage.links.iter().any(|it| !after.intersects(it.units)),
            kind => kind == Kind::Leave || self.may_call(token),
        })
    }

    /// The letters that a site could take next, each with its distance.
    fn offers(&self, site: &Site, length: u8) -> Offers {
        let held = site.distances[..length.into()].iter().fold(0u32, |all, distance| all | 1 << distance);
        let is_straight = |it: &Token| it.kind == Kind::Plain && it.inst.predicate.is_none() || self.may_call(it);
        Mobility { text: self.text }.offers((site.end, held), |place| self.obstacles[place], is_straight)
    }

    /// The chains that end in each group of equal instructions, and their sites.
    fn chains<'g>(&self, batch: u32, groups: impl Iterator<Item = &'g &'g [u64]>) -> (Vec<Chain>, Vec<Site>) {
        let (mut chains, mut sites, mut pending) = (Vec::new(), Vec::new(), Vec::new());
        for group in groups {
            pending.push((sites.len()..sites.len() + group.len(), 1));
            sites.extend(group.iter().map(|&key| Site { end: key as u32, distances: [0; MAX_GATHERED] }));
        }
        let (mut votes, mut offered, mut chosen) = (vec![0u32; self.text.tokens.len()], Vec::new(), Vec::new());
        while let Some((range, length)) = pending.pop() {
            let (saving, cost) = self.price(&sites[range.start], length);
            let chain = Chain { saving, cost, length, batch, first: range.start as u32, count: range.len() as u32 };
            chains.extend((chain.gain(range.len()) > 0).then_some(chain));
            if usize::from(length) == MAX_GATHERED {
                continue;
            }
            offered.clear();
            offered.extend(sites[range.clone()].iter().map(|site| self.offers(site, length)));
            offered.iter().flatten().for_each(|offer| votes[offer.0 as usize] += 1);
            let worth = |letter: u32| {
                u64::from(votes[letter as usize] - 1) * u64::from(self.text.tokens[letter as usize].bytes)
            };
            chosen.extend(sites[range.clone()].iter().zip(&offered).map(|(&site, offers)| {
                let best = offers.iter().filter(|it| worth(it.0) > 0).max_by_key(|it| (worth(it.0), it.0));
                let (mut site, (letter, distance)) = (site, best.copied().unwrap_or((FIXED, 0)));
                site.distances[usize::from(length)] = distance;
                (letter, site)
            }));
            offered.iter().flatten().for_each(|offer| votes[offer.0 as usize] = 0);
            chosen.sort_by_key(|choice| choice.0);
            let mut first = range.start;
            for same in chosen.chunk_by(|left, right| left.0 == right.0) {
                pending
                    .extend((same.len() > 1 && same[0].0 != FIXED).then_some((first..first + same.len(), length + 1)));
                first += same.len();
            }
            sites[range].iter_mut().zip(chosen.drain(..)).for_each(|(site, choice)| *site = choice.1);
        }
        (chains, sites)
    }

    /// About what each place saves, and what the outlined function takes.
    fn price(&self, site: &Site, length: u8) -> (i32, i32) {
        let linkage = self.text.linkage;
        let tokens = || site.places(length).map(|place| &self.text.tokens[self.text.letters[place] as usize]);
        let bytes: u32 = tokens().map(|token| token.bytes + token.literal_bytes / 2).sum();
        let needs_frame =
            tokens().enumerate().any(|(at, it)| it.kind == Kind::Call && (at > 0 || it.as_jump.is_none()));
        let added = match self.text.tokens[self.text.letters[site.end as usize] as usize].kind {
            Kind::Leave => 0,
            _ if needs_frame => linkage.frames.first().map_or(bytes, |it| it.save.bytes() + it.leave.bytes()),
            Kind::Call => 0,
            _ => linkage.links[0].back.bytes,
        };
        (bytes as i32 - linkage.links[0].call.size.bytes as i32, (bytes + added) as i32)
    }
}

/// Takes the best chains first. Gives each slot the place that it is to end with, and how far before that it stands.
fn choose(count: usize, found: &[(Vec<Chain>, Vec<Site>)]) -> Vec<Option<(u32, u8)>> {
    let (mut keys, mut queue) = (vec![None; count], Queue::with_capacity(0));
    found.iter().flat_map(|it| &it.0).for_each(|chain| queue.push((chain.gain(chain.count as usize), *chain)));
    while let Some((_, chain)) = queue.pop() {
        let sites = &found[chain.batch as usize].1[chain.first as usize..][..chain.count as usize];
        let is_free = |keys: &[Option<_>], site: &Site| site.places(chain.length).all(|place| keys[place].is_none());
        let gain = chain.gain(sites.iter().filter(|site| is_free(&keys, site)).count());
        if gain > 0 && queue.peek().is_some_and(|next| next.0 > gain) {
            queue.push((gain, chain));
        } else if gain > 0 {
            for site in sites {
                if is_free(&keys, site) {
                    site.places(chain.length).zip(0..).for_each(|(place, rank)| keys[place] = Some((site.end, rank)));
                }
            }
        }
    }
    keys
}

fn reorder(text: &mut Text, keys: &[Option<(u32, u8)>]) {
    let key = |place: usize| keys[place].map_or((place, 0), |(end, rank)| (end as usize, -i32::from(rank)));
    let (mut start, mut end) = (0, 0);
    for place in 0..keys.len() {
        end = end.max(key(place).0);
        if place < end {
            continue;
        }
        if !(start..=end).is_sorted_by_key(key) {
            let mut moved: Vec<_> = (start..=end).map(|it| (key(it), text.letters[it], text.slots[it])).collect();
            moved.sort_by_key(|it| it.0);
            let mut after = text.slots[end].after;
            for (place, (_, letter, slot)) in (start..end + 1).zip(moved).rev() {
                let token = &text.tokens[letter as usize];
                let is_loose = token.kind == Kind::Plain;
                let kept = if is_loose { (slot.before - token.uses) & token.defs } else { RegSet::EMPTY };
                let before = if is_loose { (after - token.defs) | token.uses | kept } else { slot.before };
                (text.letters[place], text.slots[place]) = (letter, Slot { before, after, ..slot });
                after = before;
            }
            text.functions[text.slots[end].function as usize].changed = true;
        }
        start = place + 1;
    }
}
