//! Writes a function's exception table, which its personality routine reads: the language-specific data area.
//!
//! ```text
//! header       how types are encoded, and where they end
//! call sites   start, length, landing pad and first action; a call in none of them would end the program
//! actions      a selector, and the distance to the next action to try
//! types        backwards, by selector
//! filters      lists of types, at negative selectors
//! ```

use std::ops::Range;

use gimli::leb128::write::Leb128;
use tdl_tables::Target;
use tdlc_machine::encode::write_number;
use tdlc_machine::{
    Datum, Extent, FramePointer, IndexEntry, LaidOut, Object, Section, SectionFlags, SectionKind, SymbolId,
};

use crate::ir::exceptions::{CallSite, Clause, Exceptions};

const RELATIVE: u8 = gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0;
const TYPE_BYTES: usize = 4;

/// In a smaller function, offsets fit 16 bits even if an assembler chooses longer forms.
const SHORT_FUNCTION: u32 = 1 << 14;

/// All that is needed of a function, once its code has gone into the object.
pub struct Table {
    exceptions: Box<Exceptions>,
    /// The offsets of each call and of where it resumes, and its `invoke`.
    sites: Vec<(Range<u32>, usize)>,
    entries: Vec<IndexEntry>,
}

/// Where a function's tables go, and how they refer to symbols.
pub struct Placing {
    pub code: Section,
    /// Whether symbols may be in another shared library, and so are reached through words that the loader fills.
    pub is_indirect: bool,
}

impl Placing {
    fn section(&self, object: &mut Object, family: &str, flags: SectionFlags) -> tdlc_machine::SectionId {
        let name = [family.as_bytes(), self.code.name.strip_prefix(b".text").unwrap_or(&self.code.name)].concat();
        object.section(Section { group: self.code.group.clone(), ..Section::new(&name, SectionKind::Bytes, flags) })
    }

    fn encoding(&self) -> u8 {
        if self.is_indirect { RELATIVE | gimli::DW_EH_PE_indirect.0 } else { RELATIVE }
    }

    fn reference(&self, object: &mut Object, symbol: SymbolId) -> SymbolId {
        if !self.is_indirect {
            return symbol;
        }
        let (section, word) = (self.section(object, ".data.rel.ro", SectionFlags::DATA), object.add_private());
        let bytes = object.subtarget.target.word().bytes();
        object.add_data(
            section,
            Some(word),
            bytes,
            vec![Datum::Address { symbol, addend: 0, bytes: bytes as u8, is_code: false }],
        );
        word
    }
}

impl Table {
    pub fn new((exceptions, sites): (Box<Exceptions>, Vec<CallSite>), laid_out: &LaidOut) -> Table {
        let site = |site: &CallSite| (laid_out.offset_of(site.start)..laid_out.offset_of(site.resume), site.invoke);
        Table { exceptions, sites: sites.iter().map(site).collect(), entries: laid_out.index.clone() }
    }

    /// For `.eh_frame`: adds the table, and gives the pointers to the personality routine and to it.
    pub fn add_beside_frames(
        &self,
        object: &mut Object,
        extent: Extent,
        placing: &Placing,
    ) -> Option<[FramePointer; 2]> {
        let (target, start) = (object.subtarget.target, object.add_private());
        let data = self.data(object, extent, 0..extent.size, start, placing);
        let section = placing.section(object, ".gcc_except_table", SectionFlags::ALLOCATE);
        object.add_data(section, Some(start), TYPE_BYTES as u32, data);
        let personality = placing.reference(object, self.exceptions.personality);
        Some([FramePointer::new(target, placing.encoding(), personality)?, FramePointer::new(target, RELATIVE, start)?])
    }

    /// For an unwind index: each of the function's entries gets a table for its own code, after its opcodes.
    pub fn add_to_index(&self, object: &mut Object, extent: Extent, placing: &Placing) {
        let Some(index) = object.subtarget.target.elf.unwind_index else { return };
        let ends = self.entries.iter().skip(1).map(|entry| entry.offset).chain([extent.size]);
        for (entry, end) in self.entries.iter().zip(ends) {
            let Some(opcodes) = &entry.opcodes else { continue };
            let (head, start) = (object.add_private(), object.add_private());
            let bytes = tdlc_machine::handler_head(object.subtarget.target, &index, opcodes);
            let data = self.data(object, extent, entry.offset..end, start, placing);
            let section = object.section(placing.code.beside(index.overflow_section));
            object.add_data(section, Some(head), TYPE_BYTES as u32, vec![Datum::Bytes(bytes)]);
            object.add_data(section, Some(start), 1, data);
            let code = object.place_in(extent.symbol, entry.offset);
            object.handled.push([code, head, self.exceptions.personality]);
        }
    }

    /// The table for a stretch of the function, to be placed at `start`.
    fn data(
        &self,
        object: &mut Object,
        extent: Extent,
        code: Range<u32>,
        start: SymbolId,
        placing: &Placing,
    ) -> Vec<Datum> {
        let target = object.subtarget.target;
        let mut actions = Actions { lists_types: target.elf.unwind_index.is_some(), ..Actions::default() };
        let (format, bytes) = match extent.bounded && extent.size < SHORT_FUNCTION && has_short_differences(target) {
            true => (gimli::DW_EH_PE_udata2, 2),
            false => (gimli::DW_EH_PE_udata4, 4),
        };
        let mut distance = |from: u32, to: u32| match extent.exact || from == to {
            true => number(target, (to - from).into(), bytes),
            false => {
                let [minus, plus] = [from, to].map(|offset| object.place_in(extent.symbol, offset));
                Datum::Difference { plus, minus, addend: 0, bytes }
            }
        };
        let (mut sites, mut done) = (Vec::new(), code.start);
        let mut add = |range: Range<u32>, pad: u32, action: u64| {
            if !range.is_empty() {
                sites.extend([
                    distance(code.start, range.start),
                    distance(range.start, range.end),
                    distance(code.start, pad),
                ]);
                sites.push(Datum::Bytes(Leb128::unsigned(action).bytes().into()));
            }
        };
        for (call, invoke) in self.sites.iter().filter(|site| code.contains(&(site.0.end - 1))) {
            add(done..call.start, code.start, 0);
            add(call.start.max(done)..call.end, call.end, actions.first(&self.exceptions.invokes[*invoke].clauses));
            done = call.end;
        }
        add(done..code.end, code.start, 0);

        let sites_bytes: u64 = sites.iter().map(Datum::size).sum();
        let sites_head = [&[format.0], Leb128::unsigned(sites_bytes).bytes()].concat();
        // The distance to the end of the types always takes four bytes, so that their padding does not depend on it.
        const HEAD_BYTES: usize = 6;
        let before = HEAD_BYTES + sites_head.len() + sites_bytes as usize;
        actions.records.resize((before + actions.records.len()).next_multiple_of(TYPE_BYTES) - before, 0);
        let mut here = before + actions.records.len();
        let to_end = here + TYPE_BYTES * self.exceptions.types.len() - HEAD_BYTES;
        let to_end = [0, 7, 14, 21].map(|shift| (to_end >> shift) as u8 & 0x7f | u8::from(shift < 21) << 7);
        let head = [&[gimli::DW_EH_PE_omit.0, placing.encoding()], &to_end[..], &sites_head].concat();
        let mut data: Vec<_> =
            [Datum::Bytes(head)].into_iter().chain(sites).chain([Datum::Bytes(actions.records)]).collect();

        let listed = actions.filters.iter().filter(|_| actions.lists_types);
        let listed = listed.map(|&selector| selector.checked_sub(1).and_then(|it| self.exceptions.types[it as usize]));
        for ty in self.exceptions.types.iter().rev().copied().chain(listed) {
            data.push(ty.map_or(Datum::Zeros(TYPE_BYTES as u64), |ty| {
                let plus = placing.reference(object, ty);
                Datum::Difference { plus, minus: start, addend: -(here as i64), bytes: TYPE_BYTES as u8 }
            }));
            here += TYPE_BYTES;
        }
        let selectors = actions.filters.iter().filter(|_| !actions.lists_types);
        data.push(Datum::Bytes(selectors.flat_map(|&it| Leb128::unsigned(it.into()).bytes().to_vec()).collect()));
        data.retain(|datum| datum.size() > 0);
        data
    }
}

fn has_short_differences(target: &Target) -> bool {
    target.elf.relaxation.is_none_or(|relaxation| relaxation.differences.iter().any(|entry| entry.0 == 2))
}

fn number(target: &Target, value: i64, bytes: u8) -> Datum {
    let mut out = Vec::new();
    write_number(target, value, bytes, &mut out);
    Datum::Bytes(out)
}

#[derive(Default)]
struct Actions<'a> {
    /// Whether filters hold the types themselves, as they do with an unwind index, and not their selectors.
    lists_types: bool,
    records: Vec<u8>,
    /// Each list ends in zero.
    filters: Vec<u32>,
    known: Vec<(&'a [Clause], u64)>,
}

impl<'a> Actions<'a> {
    /// The offset of the first action for these clauses, plus one; zero for a cleanup alone.
    fn first(&mut self, clauses: &'a [Clause]) -> u64 {
        if matches!(clauses, [] | [Clause::Cleanup]) {
            return 0;
        }
        if let Some(known) = self.known.iter().find(|known| known.0 == clauses) {
            return known.1;
        }
        let first = self.records.len() as u64 + 1;
        for (index, clause) in clauses.iter().enumerate() {
            let selector = match clause {
                Clause::Catch(selector) => i64::from(*selector),
                Clause::Cleanup => 0,
                Clause::Filter(selectors) => {
                    let size = |&it: &u32| if self.lists_types { 1 } else { Leb128::unsigned(it.into()).bytes().len() };
                    let offset: usize = self.filters.iter().map(size).sum();
                    self.filters.extend(selectors.iter().chain(&[0]));
                    -1 - offset as i64
                }
            };
            self.records.extend(Leb128::signed(selector).bytes());
            // The next record begins one byte after the start of this distance.
            self.records.push((index + 1 < clauses.len()).into());
        }
        self.known.push((clauses, first));
        first
    }
}
