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
use tdl_tables::{Subtarget, Target};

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

    /// How far away its destination is.
    pub fn distance(&self, target: &Target) -> Option<i64> {
        self.destination(target).map(|(_, to)| target.word().wrap(to.wrapping_sub(self.address) as i64))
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
    /// The bytes of each text that has been tried; none if it is refused.
    tried: FxHashMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Speller {
    /// The subtarget must not relax, so that the assembler works out every distance.
    pub fn new(subtarget: Subtarget) -> Speller {
        Speller { forms: Forms::new(subtarget), tried: FxHashMap::default() }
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
        let is_rounded = |placed: &Placed| {
            let immediate = placed.destination(target).and_then(|it| immediate_at(target, placed.decoded.form, it.0));
            immediate.and_then(|immediate| immediate.pc_relative).is_some_and(|pc| pc.align > 1)
        };
        let padding = if group.iter().any(is_rounded) { (group[0].address % PHASES) as usize } else { 0 };
        let mut text = if padding > 0 { format!(".zero {padding}\n").into_bytes() } else { Vec::new() };
        for placed in group {
            let line = match placed.distance(target) {
                Some(distance) if distance.unsigned_abs() <= 2 * nearer as u64 => placed.text(target, b".", distance),
                Some(distance) => placed.text(target, b".", distance - distance.signum() * nearer),
                None => placed.text(target, b"symbol", 0),
            };
            _ = text.write_all(&line).and_then(|()| text.write_all(b"\n"));
        }
        let read = self.tried.entry(text).or_insert_with_key(|text| {
            let code = Code { items: vec![Item::Assembly { text: text[..].into(), source: 0 }], ..Code::default() };
            lay_out(&self.forms, &code, Output::Object).ok().map(|laid_out| laid_out.code.bytes)
        });
        read.as_ref()?.get(padding..)
    }
}
