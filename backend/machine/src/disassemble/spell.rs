//! Finds a text for some bits that the assembler turns back into those very bits.
//!
//! An assembler picks the smallest form that fits, so the text of a form may stand for another one. Rather than
//! predict that choice, each text is given to the assembler.

use super::relocations::taker;
use crate::decode::Decoded;
use crate::encode::immediate_at;
use crate::print::{Name, Printed};
use crate::{Code, Forms, Item, Output, SymbolId, lay_out};
use rustc_hash::FxHashMap;
use std::io::Write;
use tdl_tables::{PcRelative, Subtarget, Target, holding};

/// A distance may count from an address that is rounded down, but by no more than this.
const PHASES: u64 = 16;

/// Layout starts from the smallest forms, so it might fit a branch that is this little too far for a smaller form.
const MARGIN: i64 = 16;

/// An instruction at its place, with one way to read it.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub decoded: Decoded,
    pub address: u64,
    /// The number of its relocation, if it has one.
    pub relocation: Option<u32>,
}

impl Placed {
    /// The operand that is a place, and its address; unless that is the linker's to fill in.
    pub fn destination(&self, target: &Target) -> Option<(u8, u64)> {
        let mut operands = (0..self.decoded.form.accepts.len() as u8).filter(|_| self.relocation.is_none());
        operands.find_map(|operand| Some((operand, self.decoded.address(target, operand, self.address)?)))
    }

    /// How its destination counts from its own address, if it does.
    fn pc_relative(&self, target: &Target) -> Option<PcRelative> {
        immediate_at(target, self.decoded.form, self.destination(target)?.0)?.pc_relative
    }

    /// How far away its destination is, if that is what it holds.
    pub fn distance(&self, target: &Target) -> Option<i64> {
        let (_, to) = self.destination(target).filter(|_| self.pc_relative(target).is_some())?;
        Some(target.word().wrap(to.wrapping_sub(self.address) as i64))
    }

    /// Its text without any label: with a distance from `.`, less `nearer` bytes, or with an address.
    pub fn bare_text(&self, target: &Target, nearer: i64) -> Vec<u8> {
        match (self.distance(target), self.destination(target)) {
            (Some(distance), _) if distance.unsigned_abs() <= 2 * nearer as u64 => self.text(target, b".", distance),
            (Some(distance), _) => self.text(target, b".", distance - distance.signum() * nearer),
            (None, Some((_, to))) => self.text(target, format!("{to:#x}").as_bytes(), 0),
            (None, None) => self.text(target, b"symbol", 0),
        }
    }

    /// Its text, with `name + addend` for what it refers to.
    pub fn text(&self, target: &Target, name: &[u8], addend: i64) -> Vec<u8> {
        let relocated = self.relocation.and_then(|number| taker(target, &self.decoded, number));
        let operand = relocated.as_ref().map(|it| it.operand).or(self.destination(target).map(|it| it.0));
        let modifier = relocated.and_then(|it| it.modifier);
        let printed = operand.map(|operand| Printed { operand, name: Name::Symbol(SymbolId(0)), addend, modifier });
        self.decoded.line(target, printed, name).trim_ascii().to_vec()
    }
}

pub(super) struct Speller {
    forms: Forms,
    /// The start of a file, if that may be what keeps the assembler from filling delay slots.
    header: Vec<u8>,
    /// The bytes of each text that has been tried; none if it is refused.
    tried: FxHashMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Speller {
    /// The subtarget must not relax, so that the assembler works out every distance.
    pub fn new(subtarget: Subtarget) -> Speller {
        let has_slots = subtarget.target.instructions.iter().any(|instruction| instruction.delay_slots > 0);
        let header = holding(subtarget.target.assembly.header, subtarget.features).filter(|_| has_slots);
        let header = header.flat_map(|line| (line.replace("{cpu}", subtarget.cpu) + "\n").into_bytes()).collect();
        Speller { forms: Forms::new(subtarget), header, tried: FxHashMap::default() }
    }

    /// Whether these consecutive instructions read back as `bytes`. A relocated one need only keep its size.
    pub fn reads_back(&mut self, group: &[Placed], bytes: &[u8]) -> bool {
        let Some(read) = self.assemble(group, 0).filter(|read| read.len() == bytes.len()) else { return false };
        group.iter().filter(|placed| placed.relocation.is_none()).all(|placed| {
            let start = placed.address.wrapping_sub(group[0].address) as usize;
            read[start..][..placed.decoded.form.bytes.into()] == bytes[start..][..placed.decoded.form.bytes.into()]
        })
    }

    /// Whether they keep their size even if what they refer to comes a little nearer.
    pub fn is_stable(&mut self, group: &[Placed], bytes: &[u8]) -> bool {
        self.assemble(group, MARGIN).is_none_or(|read| read.len() == bytes.len())
    }

    fn assemble(&mut self, group: &[Placed], nearer: i64) -> Option<&[u8]> {
        let target = self.forms.subtarget.target;
        let is_rounded = |placed: &Placed| placed.pc_relative(target).is_some_and(|pc| pc.align > 1);
        let padding = if group.iter().any(is_rounded) { (group[0].address % PHASES) as usize } else { 0 };
        let mut text = self.header.clone();
        if padding > 0 {
            _ = writeln!(text, ".zero {padding}");
        }
        for placed in group {
            text.extend(placed.bare_text(target, nearer).into_iter().chain([b'\n']));
        }
        let read = self.tried.entry(text).or_insert_with_key(|text| {
            let code = Code { items: vec![Item::Assembly { text: text[..].into(), source: 0 }], ..Code::default() };
            lay_out(&self.forms, &code, Output::Object).ok().map(|laid_out| laid_out.code.bytes)
        });
        read.as_ref()?.get(padding..)
    }
}
