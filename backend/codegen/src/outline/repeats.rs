//! Finds every sequence that a text has more than once.
//!
//! The places are sorted by their first letter, each group that shares one by its second, and so on, until a place is
//! alone. That is a suffix array, built only as deep as it is needed: in machine code, two or three letters for most.

use super::text::FIXED;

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

/// Gives the sorted places. `found` hears of each repeat, and of the sum of its letters' weights.
/// The last letter must be [`FIXED`], which equals nothing.
pub fn find(
    letters: &[u32],
    alphabet: usize,
    weight: impl Fn(u32) -> u32,
    mut found: impl FnMut(Repeat, u32),
) -> Vec<u32> {
    let mut ends = vec![0u32; alphabet + 1];
    let movable = || (0u32..).zip(letters).filter(|entry| *entry.1 != FIXED);
    movable().for_each(|(_, &letter)| ends[letter as usize + 1] += 1);
    let mut pending = Vec::new();
    for letter in 0..alphabet {
        let (first, count) = (ends[letter], ends[letter + 1]);
        pending.extend((count > 1).then(|| (Repeat { length: 1, first, count }, weight(letter as u32))));
        ends[letter + 1] += first;
    }
    let mut sorted = vec![0; ends[alphabet] as usize];
    for (place, &letter) in movable() {
        sorted[ends[letter as usize] as usize] = place;
        ends[letter as usize] += 1;
    }

    let mut keyed: Vec<u64> = Vec::new();
    while let Some((repeat, sum)) = pending.pop() {
        found(repeat, sum);
        if repeat.length == MAX_LENGTH {
            continue;
        }
        let places = &mut sorted[repeat.first as usize..][..repeat.count as usize];
        keyed.clear();
        keyed.extend(
            places.iter().map(|&place| u64::from(letters[(place + repeat.length) as usize]) << 32 | u64::from(place)),
        );
        keyed.sort_unstable();
        places.iter_mut().zip(&keyed).for_each(|(place, &key)| *place = key as u32);
        let mut first = repeat.first;
        for same in keyed.chunk_by(|left, right| left >> 32 == right >> 32) {
            let (letter, count) = ((same[0] >> 32) as u32, same.len() as u32);
            if count > 1 && letter != FIXED {
                pending.push((Repeat { length: repeat.length + 1, first, count }, sum + weight(letter)));
            }
            first += count;
        }
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_repeat_is_found_with_all_its_places() {
        let letters = [0, 1, 2, 0, 1, FIXED, 1, 2, 3, FIXED];
        let mut repeats = Vec::new();
        let sorted = find(&letters, 4, |letter| letter + 1, |repeat, weight| repeats.push((repeat, weight)));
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
