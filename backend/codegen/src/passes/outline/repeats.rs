//! Finds every sequence that a text has more than once.
//!
//! The places are sorted by their first letter, each group that shares one by its second, and so on, until a place is
//! alone. That is a suffix array, built only as deep as it is needed: in machine code, two or three letters for most.

use super::token::FIXED;
use crate::workers::Workers;
use std::sync::Mutex;

/// This keeps the work linear. What is longer is shared in pieces, which a later round may join.
pub const MAX_LENGTH: u32 = 48;

/// A sequence, and the part of the sorted places at which it starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repeat {
    pub length: u32,
    pub first: u32,
    pub count: u32,
}

impl Repeat {
    pub fn places<'a>(&self, sorted: &'a [u32]) -> &'a [u32] {
        &sorted[self.first as usize..][..self.count as usize]
    }
}

/// About how many places are worth handing to another thread.
pub const PLACES_PER_BATCH: usize = 3000;

/// Gives the sorted places, and in ascending order all that `judge` makes of each repeat and the sum of its letters'
/// weights. The last letter must be [`FIXED`], which equals nothing.
pub fn find<T: Ord + Send>(
    letters: &[u32],
    weights: &[u32],
    workers: &Workers,
    judge: impl Fn(Repeat, u32) -> Option<T> + Sync,
) -> (Vec<u32>, Vec<T>) {
    let mut ends = vec![0u32; weights.len() + 1];
    let movable = || (0u32..).zip(letters).filter(|entry| *entry.1 != FIXED);
    movable().for_each(|(_, &letter)| ends[letter as usize + 1] += 1);
    let mut groups = Vec::new();
    for (letter, &weight) in weights.iter().enumerate() {
        let (first, count) = (ends[letter], ends[letter + 1]);
        groups.extend((count > 1).then_some((Repeat { length: 1, first, count }, weight)));
        ends[letter + 1] += first;
    }
    let mut sorted = vec![0; ends[weights.len()] as usize];
    for (place, &letter) in movable() {
        sorted[ends[letter as usize] as usize] = place;
        ends[letter as usize] += 1;
    }

    let batch_of = |repeat: &Repeat| repeat.first as usize / PLACES_PER_BATCH;
    let (mut batches, mut rest, mut start) = (Vec::new(), &mut sorted[..], 0);
    for groups in groups.chunk_by(|left, right| batch_of(&left.0) == batch_of(&right.0)) {
        let Repeat { first, count, .. } = groups[groups.len() - 1].0;
        let places = rest.split_off_mut(..(first + count - start) as usize).expect("the groups lie in order");
        batches.push(Mutex::new(Batch { places, start, pending: groups.to_vec() }));
        start = first + count;
    }
    let refine = |index: usize| batches[index].lock().expect("one thread has it").refine(letters, weights, &judge);
    let mut found: Vec<T> = workers.map(batches.len(), refine).into_iter().flatten().collect();
    // This sort merges runs that are in order already.
    found.sort();
    (sorted, found)
}

/// Some of the sorted places, from the one at `start` on, and the repeats among them that may be longer.
struct Batch<'a> {
    places: &'a mut [u32],
    start: u32,
    pending: Vec<(Repeat, u32)>,
}

impl Batch<'_> {
    fn refine<T: Ord>(&mut self, letters: &[u32], weights: &[u32], judge: impl Fn(Repeat, u32) -> Option<T>) -> Vec<T> {
        let (mut found, mut keyed) = (Vec::new(), Vec::<u64>::new());
        while let Some((repeat, sum)) = self.pending.pop() {
            found.extend(judge(repeat, sum));
            if repeat.length == MAX_LENGTH {
                continue;
            }
            let places = &mut self.places[(repeat.first - self.start) as usize..][..repeat.count as usize];
            let next = |place: u32| letters[(place + repeat.length) as usize];
            keyed.clear();
            keyed.extend(places.iter().map(|&place| u64::from(next(place)) << 32 | u64::from(place)));
            keyed.sort_unstable();
            places.iter_mut().zip(&keyed).for_each(|(place, &key)| *place = key as u32);
            let mut first = repeat.first;
            for same in keyed.chunk_by(|left, right| left >> 32 == right >> 32) {
                let (letter, count) = ((same[0] >> 32) as u32, same.len() as u32);
                if count > 1 && letter != FIXED {
                    let longer = Repeat { length: repeat.length + 1, first, count };
                    self.pending.push((longer, sum + weights[letter as usize]));
                }
                first += count;
            }
        }
        found.sort_unstable();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_repeat_is_found_with_all_its_places() {
        let letters = [0, 1, 2, 0, 1, FIXED, 1, 2, 3, FIXED];
        let (sorted, repeats) = find(&letters, &[1, 2, 3, 4], &Workers::ALONE, |repeat, weight| Some((repeat, weight)));
        let described = repeats.iter().map(|(repeat, weight)| {
            let mut places = repeat.places(&sorted).to_vec();
            places.sort_unstable();
            (places, repeat.length, *weight)
        });
        let mut described: Vec<_> = described.collect();
        described.sort();
        let expected =
            [(vec![0, 3], 1, 1), (vec![0, 3], 2, 3), (vec![1, 4, 6], 1, 2), (vec![1, 6], 2, 5), (vec![2, 7], 1, 3)];
        assert_eq!(described, expected);
    }
}
