//! Writes the opcodes of an unwind index, which move a virtual stack pointer and pop registers from it.

use gimli::leb128::write::Leb128;
use tdl_tables::{Reg, Target, UnwindIndex};

/// Each step gives none if the index has no opcodes for it.
pub struct Opcodes<'a> {
    target: &'a Target,
    pub index: &'a UnwindIndex,
    pub bytes: Vec<u8>,
}

impl<'a> Opcodes<'a> {
    /// None for a target without an index.
    pub fn new(target: &'a Target) -> Option<Opcodes<'a>> {
        Some(Opcodes { target, index: target.elf.unwind_index.as_ref()?, bytes: Vec::new() })
    }

    pub fn start_from(&mut self, register: Reg) -> Option<()> {
        self.bytes.push(self.index.from_register.checked_add(self.target[register].dwarf?.try_into().ok()?)?);
        Some(())
    }

    /// Pops registers that lie side by side, in this order.
    pub fn pop(&mut self, mut registers: &[Reg]) -> Option<()> {
        while !registers.is_empty() {
            let mut counts = (1..=registers.len()).rev();
            let (count, opcode) = counts.find_map(|count| Some((count, pop(self.index, &registers[..count])?)))?;
            self.bytes.extend(opcode.to_be_bytes().into_iter().skip(usize::from(opcode < 0x100)));
            registers = &registers[count..];
        }
        Some(())
    }

    pub fn advance(&mut self, bytes: i64) -> Option<()> {
        let (index, word) = (self.index, u64::from(self.target.word().bytes()));
        let mut words = Some(bytes.unsigned_abs()).filter(|bytes| bytes.is_multiple_of(word))? / word;
        if let Some((opcode, least)) = index.add_far.filter(|far| bytes > 0 && words >= far.1.into()) {
            self.bytes.push(opcode);
            self.bytes.extend_from_slice(Leb128::unsigned(words - u64::from(least)).bytes());
            return Some(());
        }
        let (first, most) = if bytes > 0 { index.add } else { index.subtract };
        while words > 0 && self.bytes.len() < UnwindIndex::MAX_OPCODES {
            let step = words.min(most.into());
            self.bytes.push(first + (step - 1) as u8);
            words -= step;
        }
        (words == 0).then_some(())
    }
}

/// The shortest opcode that pops exactly these registers, in this order.
fn pop(index: &UnwindIndex, registers: &[Reg]) -> Option<u16> {
    let runs = index.pop_runs.iter().filter_map(|&(opcode, run, then)| {
        let first = registers.strip_suffix(then).filter(|first| run.starts_with(first))?;
        opcode.checked_add(first.len().checked_sub(1)? as u16)
    });
    let masks = index.pop_masks.iter().filter_map(|&(opcode, members)| {
        let bit = |register: &Reg| members.iter().position(|member| member == register);
        let bits: Vec<usize> = registers.iter().map(bit).collect::<Option<_>>()?;
        bits.is_sorted().then(|| bits.iter().fold(opcode, |opcode, bit| opcode | 1 << bit))
    });
    runs.chain(masks).min_by_key(|&opcode| opcode >= 0x100)
}

/// What comes before the data for a personality routine: a word for the routine, the count of further words, and opcodes.
pub fn handler_head(target: &Target, index: &UnwindIndex, opcodes: &[u8]) -> Vec<u8> {
    let mut bytes = [&[0, 0, 0, 0, (opcodes.len() / 4) as u8], opcodes].concat();
    bytes.resize(bytes.len().next_multiple_of(4), index.finish);
    if !target.big_endian {
        bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    }
    bytes
}
