//! Writes call-frame information, as `.debug_frame` or as `.eh_frame`.
//!
//! gimli's tables take distances as numbers. Here a distance may be one that only the assembler or a relaxing linker
//! knows, so the entries are made of data with differences of symbols in them.

use super::extent::Extent;
use crate::{Datum, Frame, FramePointer, FrameRule, Object, Section, SectionFlags, SectionId, SectionKind, SymbolId};
use gimli::leb128::write::Leb128;
use tdl_tables::Target;

pub struct FrameTable {
    section: SectionId,
    start: SymbolId,
    /// The version of DWARF; none for `.eh_frame`.
    version: Option<u16>,
    size: u64,
    /// The offset of each common entry.
    common: Vec<(Frame, u64)>,
}

/// A part of an entry, and the symbols for the data that count from themselves, by their index.
struct Entry {
    target: &'static Target,
    data: Vec<Datum>,
    fields: Vec<(usize, SymbolId)>,
}

/// How `.eh_frame` leads to code.
const TO_CODE: gimli::DwEhPe = gimli::DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);

impl FrameTable {
    pub fn new(object: &mut Object, version: Option<u16>) -> FrameTable {
        let (name, flags): (&[u8], _) = if version.is_some() {
            (b".debug_frame", SectionFlags::NONE)
        } else {
            (b".eh_frame", SectionFlags::ALLOCATE)
        };
        let (section, start) = (object.section(Section::new(name, SectionKind::Bytes, flags)), object.add_private());
        let frames = FrameTable { section, start, version, size: 0, common: Vec::new() };
        object.add_data(section, Some(start), frames.alignment(object.subtarget.target), Vec::new());
        frames
    }

    fn alignment(&self, target: &Target) -> u32 {
        if self.version.is_some() { target.word().bytes() } else { 4 }
    }

    /// `rules` are in order of offset.
    pub fn add(
        &mut self,
        object: &mut Object,
        extent: Extent,
        frame: &Frame,
        rules: impl IntoIterator<Item = (u32, FrameRule)>,
    ) {
        let (target, common) = (object.subtarget.target, self.common_entry(object, frame));
        let (mut entry, code) = (Entry::new(target), object.place_in(extent.symbol, 0));
        if self.version.is_some() {
            let bytes = target.word().bytes() as u8;
            entry.data.push(Datum::Address { symbol: self.start, addend: common as i64, bytes: 4, is_code: false });
            entry.data.push(Datum::Address { symbol: code, addend: 0, bytes, is_code: false });
            entry.distance(object, extent, 0, extent.size, bytes);
        } else {
            entry.number(self.size + 4 - common, 4);
            entry.pointer(object, FramePointer { encoding: TO_CODE, bytes: 4, symbol: code });
            entry.distance(object, extent, 0, extent.size, 4);
            entry.unsigned(frame.handlers.map_or(0, |it| it.bytes.into()));
            frame.handlers.into_iter().for_each(|it| entry.pointer(object, it));
        }
        // The offset of the base; and before it, those that are remembered.
        let (mut here, mut offsets) = (0, vec![0]);
        for (offset, rule) in rules {
            entry.advance(object, extent, here, offset.max(here));
            entry.rule(rule, &mut offsets);
            here = offset.max(here);
        }
        self.finish(object, entry);
    }

    fn common_entry(&mut self, object: &mut Object, frame: &Frame) -> u64 {
        let frame = Frame { handlers: frame.handlers.map(|it| FramePointer { symbol: self.start, ..it }), ..*frame };
        if let Some(known) = self.common.iter().find(|entry| entry.0 == frame) {
            return known.1;
        }
        let (target, offset, has_data) = (object.subtarget.target, self.size, self.version.is_none());
        let mut entry = Entry::new(target);
        let version = match self.version {
            Some(4..) => 4,
            _ if frame.return_column > 0x7f => 3,
            _ => 1,
        };
        entry.number(if has_data { 0 } else { u32::MAX.into() }, 4).bytes(&[version]);
        let present = [true, frame.personality.is_some(), frame.handlers.is_some(), true, frame.is_signal];
        for (letter, _) in b"zPLRS".iter().zip(present).filter(|it| has_data && it.1) {
            entry.bytes(&[*letter]);
        }
        entry.bytes(frame.key.filter(|_| has_data).as_slice()).bytes(&[0]);
        if version == 4 {
            entry.bytes(&[target.word().bytes() as u8, 0]);
        }
        // Code counts in bytes, since a linker cannot scale a difference; and the stack in bytes downwards.
        entry.unsigned(1).signed(-1).unsigned(frame.return_column.into());
        if has_data {
            let personality_bytes = frame.personality.map_or(0, |it| 1 + u64::from(it.bytes));
            entry.unsigned(personality_bytes + u64::from(frame.handlers.is_some()) + 1);
            frame.personality.into_iter().for_each(|it| entry.bytes(&[it.encoding.0]).pointer(object, it));
            entry.bytes(frame.handlers.map(|it| it.encoding.0).as_slice()).bytes(&[TO_CODE.0]);
        }
        if !frame.is_bare {
            entry.rule(FrameRule::Base(frame.stack_column, 0), &mut vec![0]);
        }
        self.finish(object, entry);
        self.common.push((frame, offset));
        offset
    }

    /// Pads an entry, and puts its length before it.
    fn finish(&mut self, object: &mut Object, mut entry: Entry) {
        let size = 4 + entry.data.iter().map(Datum::size).sum::<u64>();
        let padded = size.next_multiple_of(self.alignment(entry.target).into());
        entry.bytes(&vec![gimli::DW_CFA_nop.0; (padded - size) as usize]);
        let fields = entry.fields.iter().rev().map(|&(index, symbol)| (symbol, entry.data.split_off(index)));
        let (fields, mut head): (Vec<_>, _) = (fields.collect(), Entry::new(entry.target));
        head.number(padded - 4, 4).data.extend(entry.data);
        object.add_data(self.section, None, 1, head.data);
        fields.into_iter().rev().for_each(|(symbol, data)| object.add_data(self.section, Some(symbol), 1, data));
        self.size += padded;
    }
}

impl Entry {
    fn new(target: &'static Target) -> Entry {
        Entry { target, data: Vec::new(), fields: Vec::new() }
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

    fn pointer(&mut self, object: &mut Object, FramePointer { encoding, bytes, symbol }: FramePointer) {
        if encoding.application() == gimli::DW_EH_PE_pcrel {
            let minus = object.add_private();
            self.fields.push((self.data.len(), minus));
            self.data.push(Datum::Difference { plus: symbol, minus, addend: 0, bytes });
        } else {
            self.data.push(Datum::Address { symbol, addend: 0, bytes, is_code: false });
        }
    }

    /// The last of `offsets` is that of the base.
    fn rule(&mut self, rule: FrameRule, offsets: &mut Vec<i64>) -> &mut Self {
        /// The columns that fit in an opcode's own byte.
        const SHORT: u16 = 0x40;
        let base = offsets.pop().unwrap_or(0);
        offsets.extend(match rule {
            FrameRule::Base(_, offset) | FrameRule::BaseOffset(offset) => vec![offset],
            FrameRule::Remember => vec![base, base],
            FrameRule::Recall => Vec::new(),
            _ => vec![base],
        });
        match rule {
            FrameRule::BaseMoved(bytes) => self.rule(FrameRule::BaseOffset(base + bytes), offsets),
            FrameRule::SavedFromBase(column, at) => self.rule(FrameRule::Saved(column, at - base), offsets),
            FrameRule::Base(column, offset @ 0..) => self.about(gimli::DW_CFA_def_cfa, column).unsigned(offset as u64),
            FrameRule::Base(column, offset) => self.about(gimli::DW_CFA_def_cfa_sf, column).signed(-offset),
            FrameRule::BaseRegister(column) => self.about(gimli::DW_CFA_def_cfa_register, column),
            FrameRule::BaseOffset(offset @ 0..) => {
                self.bytes(&[gimli::DW_CFA_def_cfa_offset.0]).unsigned(offset as u64)
            }
            FrameRule::BaseOffset(offset) => self.bytes(&[gimli::DW_CFA_def_cfa_offset_sf.0]).signed(-offset),
            FrameRule::Saved(column @ ..SHORT, offset @ ..=0) => {
                self.bytes(&[gimli::DW_CFA_offset.0 | column as u8]).unsigned(offset.unsigned_abs())
            }
            FrameRule::Saved(column, offset) => self.about(gimli::DW_CFA_offset_extended_sf, column).signed(-offset),
            FrameRule::Value(column, offset) => self.about(gimli::DW_CFA_val_offset_sf, column).signed(-offset),
            FrameRule::In(column, holder) => self.about(gimli::DW_CFA_register, column).unsigned(holder.into()),
            FrameRule::Same(column) => self.about(gimli::DW_CFA_same_value, column),
            FrameRule::Lost(column) => self.about(gimli::DW_CFA_undefined, column),
            FrameRule::Restored(column @ ..SHORT) => self.bytes(&[gimli::DW_CFA_restore.0 | column as u8]),
            FrameRule::Restored(column) => self.about(gimli::DW_CFA_restore_extended, column),
            FrameRule::Remember => self.bytes(&[gimli::DW_CFA_remember_state.0]),
            FrameRule::Recall => self.bytes(&[gimli::DW_CFA_restore_state.0]),
            FrameRule::Byte(byte) => self.bytes(&[byte]),
        }
    }

    fn about(&mut self, opcode: gimli::DwCfa, column: u16) -> &mut Entry {
        self.bytes(&[opcode.0]).unsigned(column.into())
    }
}
