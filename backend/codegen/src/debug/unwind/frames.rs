//! Writes call-frame information, as `.debug_frame` or as `.eh_frame`.
//!
//! gimli's tables take distances as numbers. Here a distance may be one that only the assembler or a relaxing linker
//! knows, so the entries are made of data with differences of symbols in them.

use gimli::leb128::write::Leb128;
use tdl_tables::{Reg, Target};
use tdlc_machine::{Datum, Object, Section, SectionFlags, SectionId, SectionKind, SymbolId};

use super::{Rule, Rules, Unwinding};
use crate::debug::Extent;

/// Whether the description numbers the registers that every frame speaks of.
pub fn has_numbers(target: &Target) -> bool {
    [target.frame.stack_pointer, target.frame.link_register].iter().all(|&register| target[register].dwarf.is_some())
}

pub struct Frames {
    section: SectionId,
    start: SymbolId,
    /// The version of DWARF; none for `.eh_frame`.
    version: Option<u16>,
    size: u64,
    /// The offset of the common entry for each register that brings a return address.
    common: Vec<(Reg, u64)>,
}

/// The data of one entry.
struct Entry {
    target: &'static Target,
    data: Vec<Datum>,
}

impl Frames {
    pub fn new(object: &mut Object, version: Option<u16>) -> Frames {
        let (name, flags): (&[u8], _) = if version.is_some() {
            (b".debug_frame", SectionFlags::NONE)
        } else {
            (b".eh_frame", SectionFlags::ALLOCATE)
        };
        let (section, start) = (object.section(Section::new(name, SectionKind::Bytes, flags)), object.add_private());
        let frames = Frames { section, start, version, size: 0, common: Vec::new() };
        object.add_data(section, Some(start), frames.alignment(object.subtarget.target), Vec::new());
        frames
    }

    fn alignment(&self, target: &Target) -> u32 {
        if self.version.is_some() { target.word().bytes() } else { 4 }
    }

    pub fn add(&mut self, object: &mut Object, extent: Extent, unwinding: &Unwinding) {
        let target = object.subtarget.target;
        let common = self.common_entry(object, unwinding.link);
        let (mut head, mut body) = (Entry::new(target), Entry::new(target));
        let (code, mut field) = (object.place_in(extent.symbol, 0), None);
        if self.version.is_some() {
            let bytes = target.word().bytes() as u8;
            head.data.push(Datum::Address { symbol: self.start, addend: common as i64, bytes: 4 });
            body.data.push(Datum::Address { symbol: code, addend: 0, bytes });
            body.distance(object, extent, 0, extent.size, bytes);
        } else {
            head.number(self.size + 4 - common, 4);
            let minus = *field.insert(object.add_private());
            body.data.push(Datum::Difference { plus: code, minus, addend: 0, bytes: 4 });
            body.distance(object, extent, 0, extent.size, 4);
            body.unsigned(0);
        }
        let initial = Rules { base: Some((target.frame.stack_pointer, 0)), moved: Default::default() };
        let (mut here, mut base, mut before) = (0, initial.base, &initial);
        for (offset, rules) in unwinding.rows.iter().filter(|row| row.0 < extent.size) {
            body.advance(object, extent, here, *offset);
            base = body.change(base, before, rules, unwinding.link);
            (here, before) = (*offset, rules);
        }
        self.finish(object, head, field, body);
    }

    fn common_entry(&mut self, object: &mut Object, link: Reg) -> u64 {
        if let Some(known) = self.common.iter().find(|entry| entry.0 == link) {
            return known.1;
        }
        let (target, offset) = (object.subtarget.target, self.size);
        let (mut head, mut body) = (Entry::new(target), Entry::new(target));
        let column = target[link].dwarf.unwrap_or(0);
        let version = match self.version {
            Some(4..) => 4,
            _ if column > 0x7f => 3,
            _ => 1,
        };
        head.number(if self.version.is_some() { u32::MAX.into() } else { 0 }, 4);
        body.bytes(&[version]).bytes(if self.version.is_some() { b"\0" } else { b"zR\0" });
        if version == 4 {
            body.bytes(&[target.word().bytes() as u8, 0]);
        }
        // Code counts in bytes, since a linker cannot scale a difference; and the stack in bytes downwards.
        body.unsigned(1).signed(-1).unsigned(column.into());
        if self.version.is_none() {
            body.unsigned(1).bytes(&[gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0]);
        }
        let stack = target[target.frame.stack_pointer].dwarf.unwrap_or(0);
        body.bytes(&[gimli::DW_CFA_def_cfa.0]).unsigned(stack.into()).unsigned(0);
        self.finish(object, head, None, body);
        self.common.push((link, offset));
        offset
    }

    /// Pads an entry, and puts its length before it. `field` names the start of its body.
    fn finish(&mut self, object: &mut Object, head: Entry, field: Option<SymbolId>, mut body: Entry) {
        let size = 4 + head.data.iter().chain(&body.data).map(Datum::size).sum::<u64>();
        let padded = size.next_multiple_of(self.alignment(head.target).into());
        body.bytes(&vec![gimli::DW_CFA_nop.0; (padded - size) as usize]);
        let mut whole = Entry::new(head.target);
        whole.number(padded - 4, 4).data.extend(head.data);
        object.add_data(self.section, None, 1, whole.data);
        object.add_data(self.section, field, 1, body.data);
        self.size += padded;
    }
}

impl Entry {
    fn new(target: &'static Target) -> Entry {
        Entry { target, data: Vec::new() }
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Entry {
        match self.data.last_mut() {
            Some(Datum::Bytes(last)) => last.extend_from_slice(bytes),
            _ => self.data.push(Datum::Bytes(bytes.to_vec())),
        }
        self
    }

    fn unsigned(&mut self, value: u64) -> &mut Entry {
        self.bytes(Leb128::unsigned(value).bytes())
    }

    fn signed(&mut self, value: i64) -> &mut Entry {
        self.bytes(Leb128::signed(value).bytes())
    }

    fn number(&mut self, value: u64, bytes: u8) -> &mut Entry {
        match self.target.big_endian {
            true => self.bytes(&value.to_be_bytes()[8 - usize::from(bytes)..]),
            false => self.bytes(&value.to_le_bytes()[..usize::from(bytes)]),
        }
    }

    fn distance(&mut self, object: &mut Object, extent: Extent, from: u32, to: u32, bytes: u8) {
        if extent.exact {
            self.number((to - from).into(), bytes);
        } else {
            let (plus, minus) = (object.place_in(extent.symbol, to), object.place_in(extent.symbol, from));
            self.data.push(Datum::Difference { plus, minus, addend: 0, bytes });
        }
    }

    fn advance(&mut self, object: &mut Object, extent: Extent, from: u32, to: u32) {
        // An assembler may choose longer forms than ours, and inline assembly may hold anything.
        let most = if extent.exact { to - from } else { (to - from).saturating_mul(2) };
        let relocated = |bytes: u8| {
            let relaxation = self.target.elf.relaxation.filter(|_| !extent.exact);
            relaxation.is_none_or(|it| it.differences.iter().any(|entry| entry.0 == bytes))
        };
        let (opcode, bytes) = match most {
            0 => return,
            1..0x40 if extent.exact => {
                self.bytes(&[gimli::DW_CFA_advance_loc.0 | most as u8]);
                return;
            }
            _ if !extent.bounded && !extent.exact => (gimli::DW_CFA_advance_loc4, 4),
            ..0x100 if relocated(1) => (gimli::DW_CFA_advance_loc1, 1),
            ..0x1_0000 if relocated(2) => (gimli::DW_CFA_advance_loc2, 2),
            _ => (gimli::DW_CFA_advance_loc4, 4),
        };
        self.bytes(&[opcode.0]).distance(object, extent, from, to, bytes);
    }

    /// States how `rules` differ from those `before`, and gives the base that is then in force.
    fn change(&mut self, base: Option<(Reg, i64)>, before: &Rules, rules: &Rules, link: Reg) -> Option<(Reg, i64)> {
        let target = self.target;
        let number = |register: Reg| target[register].dwarf.map(u64::from);
        let has_base = |rules: &Rules| rules.base.is_some_and(|base| number(base.0).is_some());
        let new = if has_base(rules) { rules.base } else { base };
        if let Some((register, offset)) = new.filter(|_| new != base) {
            let column = number(register).unwrap_or(0);
            match u64::try_from(offset) {
                Ok(offset) if base.is_some_and(|base| base.0 == register) => {
                    self.bytes(&[gimli::DW_CFA_def_cfa_offset.0]).unsigned(offset)
                }
                Ok(offset) => self.bytes(&[gimli::DW_CFA_def_cfa.0]).unsigned(column).unsigned(offset),
                Err(_) => self.bytes(&[gimli::DW_CFA_def_cfa_sf.0]).unsigned(column).signed(-offset),
            };
        }
        let rule = |rules: &Rules, register: Reg| match has_base(rules) {
            true => rules.moved.iter().find(|entry| entry.0 == register).map(|entry| entry.1),
            false => (register == link).then_some(Rule::Lost),
        };
        let all: tdl_tables::RegSet =
            before.moved.iter().chain(&rules.moved).map(|entry| entry.0).chain([link]).collect();
        for register in all.iter().filter(|&register| rule(before, register) != rule(rules, register)) {
            let Some(column) = number(register) else { continue };
            match rule(rules, register) {
                None if column < 0x40 => self.bytes(&[gimli::DW_CFA_restore.0 | column as u8]),
                None => self.bytes(&[gimli::DW_CFA_restore_extended.0]).unsigned(column),
                Some(Rule::Saved(offset @ ..=0)) if column < 0x40 => {
                    self.bytes(&[gimli::DW_CFA_offset.0 | column as u8]).unsigned(offset.unsigned_abs())
                }
                Some(Rule::Saved(offset)) => {
                    self.bytes(&[gimli::DW_CFA_offset_extended_sf.0]).unsigned(column).signed(-offset)
                }
                Some(Rule::In(holder)) if let Some(holder) = number(holder) => {
                    self.bytes(&[gimli::DW_CFA_register.0]).unsigned(column).unsigned(holder)
                }
                Some(_) => self.bytes(&[gimli::DW_CFA_undefined.0]).unsigned(column),
            };
        }
        new
    }
}
