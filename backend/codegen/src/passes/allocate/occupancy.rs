//! Which register is taken at which points, and by whom: a bit for each unit and point.

use super::bundle::{BundleId, Segment, covers};
use crate::model::Model;
use std::cell::Cell;
use tdl_tables::{Reg, RegSet, Target};

/// A search over more points than this starts where the last one failed. Many long lives may meet one obstacle.
const LONG: u32 = 2048;

/// Sixty-four points of one unit.
#[derive(Clone, Copy, Default)]
struct Word {
    /// Taken by a bundle, or destroyed by an instruction.
    busy: u64,
    /// Destroyed by an instruction.
    fixed: u64,
    /// Where a bundle's segment starts, or comes in from the word before.
    starts: u64,
}

pub struct Occupancy {
    target: &'static Target,
    /// All units of the first 64 points, then of the next.
    words: Vec<Word>,
    /// For each 64 points, the units that are busy at some of them, and those that are destroyed at some.
    summaries: Vec<[RegSet; 2]>,
    width: usize,
    points: usize,
    /// For each unit, the bundle at each of those starts.
    owners: Vec<Vec<BundleId>>,
    /// For each unit, where the last long search of its holders was stopped.
    obstacles: Vec<Cell<u32>>,
}

/// Each word that a segment touches, with the mask of its points there.
#[inline]
pub fn words(segment: Segment) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (segment.start as usize / 64, (segment.end as usize - 1) / 64);
    (first..last + 1).map(move |word| {
        let from = if word == first { u64::MAX << (segment.start % 64) } else { u64::MAX };
        let to = if word == last { u64::MAX >> (63 - (segment.end - 1) % 64) } else { u64::MAX };
        (word, from & to)
    })
}

impl Occupancy {
    pub fn new(model: &Model, points: usize) -> Occupancy {
        let width = 128 - model.allocatable.0.leading_zeros() as usize;
        let words = vec![Word::default(); width * points.div_ceil(64)];
        let summaries = vec![[RegSet::EMPTY; 2]; points.div_ceil(64)];
        let obstacles = vec![Cell::new(0); if points > LONG as usize { width } else { 0 }];
        Occupancy { target: model.target, words, summaries, width, points, owners: vec![Vec::new(); width], obstacles }
    }

    /// Notes that an instruction destroys these units.
    pub fn block(&mut self, units: RegSet, point: u32) {
        self.summaries[point as usize / 64].iter_mut().for_each(|summary| *summary |= units);
        for unit in units.iter() {
            let word = &mut self.words[point as usize / 64 * self.width + unit.index()];
            word.busy |= 1 << (point % 64);
            word.fixed |= 1 << (point % 64);
        }
    }

    /// Those of the candidates that are free throughout; with `evicting`, that only bundles stand in the way of.
    #[inline]
    pub fn free(&self, segments: &[Segment], candidates: RegSet, compound: bool, evicting: bool) -> RegSet {
        let (mut units, kind) =
            (if compound { self.target.units(candidates) } else { candidates }, usize::from(evicting));
        for &segment in segments {
            let (first, last) = (segment.start as usize / 64, (segment.end as usize - 1) / 64);
            let (from, to) = (u64::MAX << (segment.start % 64), u64::MAX >> (63 - (segment.end - 1) % 64));
            if first == last {
                units = self.free_in_word(units, first, from & to, evicting);
            } else {
                for summaries in self.summaries[first + 1..last].chunks(16) {
                    units = summaries.iter().fold(units, |units, summary| units - summary[kind]);
                    if units.is_empty() {
                        return units;
                    }
                }
                units = self.free_in_word(self.free_in_word(units, first, from, evicting), last, to, evicting);
            }
            if units.is_empty() {
                return units;
            }
        }
        if compound {
            candidates.iter().filter(|&each| self.target[each].units.is_subset(units)).collect()
        } else {
            units
        }
    }

    #[inline]
    fn free_in_word(&self, units: RegSet, word: usize, mask: u64, evicting: bool) -> RegSet {
        let (doubtful, row) = (units & self.summaries[word][usize::from(evicting)], &self.words[word * self.width..]);
        let taken = |mut left: u64, first: usize| {
            let mut taken = 0;
            while left != 0 {
                let unit = left.trailing_zeros();
                left &= left - 1;
                let Word { busy, fixed, .. } = row[first + unit as usize];
                taken |= u64::from(if evicting { fixed } else { busy } & mask != 0) << unit;
            }
            u128::from(taken) << first
        };
        units - RegSet(taken(doubtful.0 as u64, 0) | taken((doubtful.0 >> 64) as u64, 64))
    }

    pub fn take(&mut self, register: Reg, segments: &[Segment], id: BundleId) {
        for unit in self.target[register].units.iter().map(Reg::index) {
            let alone = RegSet(1 << unit);
            if self.owners[unit].is_empty() {
                self.owners[unit] = vec![0; self.points];
            }
            for &segment in segments {
                for (index, mask) in words(segment) {
                    let word = &mut self.words[index * self.width + unit];
                    (word.busy, word.starts) = (word.busy | mask, word.starts | mask & mask.wrapping_neg());
                    self.summaries[index][0] |= alone;
                    self.owners[unit][index * 64 + mask.trailing_zeros() as usize] = id;
                }
            }
        }
    }

    pub fn release(&mut self, register: Reg, segments: &[Segment]) {
        for unit in self.target[register].units.iter().map(Reg::index) {
            for (index, mask) in segments.iter().flat_map(|&segment| words(segment)) {
                let word = &mut self.words[index * self.width + unit];
                word.busy &= !mask;
                word.starts &= !mask;
                if word.busy == 0 {
                    self.summaries[index][0] -= RegSet(1 << unit);
                }
            }
        }
    }

    /// Visits the bundles that hold a register, which no instruction may destroy, within the segments, some more
    /// than once, each with a point that it holds. `visit` gives the end of that segment of the holder, or stops the
    /// search.
    #[inline]
    pub fn each_holder(
        &self,
        register: Reg,
        segments: &[Segment],
        mut visit: impl FnMut(BundleId, u32) -> Option<u32>,
    ) -> Option<()> {
        let is_long = segments[segments.len() - 1].end - segments[0].start > LONG;
        for unit in self.target[register].units.iter().map(Reg::index) {
            let obstacle = self.obstacles.get(unit).filter(|_| is_long);
            let known = obstacle.map(Cell::get).filter(|&point| covers(segments, point));
            let known = known.map(|start| Segment { start, end: start + 1 });
            for &Segment { start: mut point, end } in known.iter().chain(segments) {
                while point < end {
                    let word = &self.words[point as usize / 64 * self.width + unit];
                    if word.busy >> (point % 64) & 1 == 0 {
                        point += (word.busy >> (point % 64)).trailing_zeros().min(64 - point % 64);
                        continue;
                    }
                    let start = (point & !63) + (word.starts & u64::MAX >> (63 - point % 64)).ilog2();
                    obstacle.inspect(|obstacle| obstacle.set(point));
                    point = visit(self.owners[unit][start as usize], point)?;
                }
            }
        }
        Some(())
    }
}
