//! The memory of a simulated program: its segments, its stack, and nothing else, so that a stray access is noticed.

use crate::program::Program;
use std::ops::Range;

/// The most memory that a program may ask for. The host only commits the pages that are touched.
const MOST_BYTES: u64 = 1 << 31;

/// A stack without a stated bottom reaches down to the segment below it, but no further than this.
const MOST_STACK_BYTES: u64 = 64 << 20;

struct Region {
    start: u64,
    bytes: Vec<u8>,
    is_writable: bool,
    /// Whether any of it has been translated, so that a store may have changed code.
    has_run: bool,
}

/// Writable regions come first, as most accesses go there.
pub(crate) struct Memory {
    regions: Vec<Region>,
    /// Covers all the code that has been translated from writable memory.
    writable_code: Range<u64>,
    /// Whether a store has hit that code.
    pub code_changed: bool,
}

impl Memory {
    pub fn new(program: &Program) -> Result<Memory, String> {
        let mut spans = Vec::new();
        for segment in &program.segments {
            spans.push((segment.address..segment.address.saturating_add(segment.size), segment.is_writable));
            spans.push((segment.load_address..segment.load_address.saturating_add(segment.bytes.len() as u64), false));
        }
        if let Some(top) = program.stack_top {
            let below = spans.iter().filter(|span| span.0.start < top).map(|span| span.0.end).max();
            let bottom = program.stack_bottom.unwrap_or(below.unwrap_or(0).max(top.saturating_sub(MOST_STACK_BYTES)));
            spans.push((bottom..top, true));
        }
        let mut regions = Vec::new();
        let mut total = 0u64;
        for is_writable in [true, false] {
            for span in merged(spans.iter().filter(|span| span.1 == is_writable).map(|span| span.0.clone())) {
                total = total.saturating_add(span.end - span.start);
                if total > MOST_BYTES {
                    return Err(format!("the program needs more than {} MiB of memory", MOST_BYTES >> 20));
                }
                let bytes = vec![0; (span.end - span.start) as usize];
                regions.push(Region { start: span.start, bytes, is_writable, has_run: false });
            }
        }
        // Data is put both where it is loaded and where it runs, so start-up code may copy it or not.
        for segment in &program.segments {
            for address in [segment.load_address, segment.address] {
                for region in &mut regions {
                    let place = region.bytes.get_mut(address.wrapping_sub(region.start) as usize..);
                    if let Some(place) = place.and_then(|rest| rest.get_mut(..segment.bytes.len())) {
                        place.copy_from_slice(segment.bytes);
                    }
                }
            }
        }
        Ok(Memory { regions, writable_code: 0..0, code_changed: false })
    }

    #[inline(always)]
    pub fn load<const BYTES: usize>(&self, address: u64) -> Option<u64> {
        let found = self.regions.iter().find_map(|region| {
            region.bytes.get(usize::try_from(address.wrapping_sub(region.start)).ok()?..)?.first_chunk::<BYTES>()
        })?;
        let mut bytes = [0; 8];
        bytes[..BYTES].copy_from_slice(found);
        Some(u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    pub fn store<const BYTES: usize>(&mut self, address: u64, value: u64) -> Option<()> {
        for region in self.regions.iter_mut().take_while(|region| region.is_writable) {
            let offset = usize::try_from(address.wrapping_sub(region.start)).unwrap_or(usize::MAX);
            if let Some(place) = region.bytes.get_mut(offset..).and_then(|rest| rest.first_chunk_mut::<BYTES>()) {
                place.copy_from_slice(&value.to_le_bytes()[..BYTES]);
                if region.has_run
                    && address < self.writable_code.end
                    && address.saturating_add(BYTES as u64) > self.writable_code.start
                {
                    self.code_changed = true;
                }
                return Some(());
            }
        }
        None
    }

    /// The bytes from an address to the end of its region; none, if there is no memory there.
    pub fn bytes_at(&self, address: u64) -> &[u8] {
        let rests =
            self.regions.iter().filter_map(|it| it.bytes.get(usize::try_from(address.checked_sub(it.start)?).ok()?..));
        rests.into_iter().find(|rest| !rest.is_empty()).unwrap_or_default()
    }

    /// Notes that code has been translated, so that a store to it is noticed.
    pub fn watch(&mut self, code: Range<u64>) {
        let holds = |it: &&mut Region| it.is_writable && code.start.wrapping_sub(it.start) < it.bytes.len() as u64;
        if let Some(region) = self.regions.iter_mut().find(holds) {
            let old = if self.writable_code.is_empty() { &code } else { &self.writable_code };
            (region.has_run, self.writable_code) = (true, old.start.min(code.start)..old.end.max(code.end));
        }
    }

    pub fn forget_code(&mut self) {
        (self.writable_code, self.code_changed) = (0..0, false);
    }
}

/// Joins the ranges that touch, so that an access may span two segments.
fn merged(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges
}
