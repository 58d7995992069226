//! Turns the rules at a function's calls into the opcodes of an unwind index.
//!
//! An entry has one set of opcodes for all its code, and an unwinder that starts from a call only ever meets other
//! calls. So a function needs a further entry only where two of its calls differ, which is rare.

use gimli::leb128::write::Leb128;
use tdl_tables::{Reg, Target, UnwindIndex};
use tdlc_machine::IndexEntry;

use super::{Rule, Rules, Unwinding};

pub fn entries(target: &Target, index: &UnwindIndex, unwinding: &Unwinding) -> Vec<IndexEntry> {
    let rows = &unwinding.rows;
    let encode = |rules: &Rules| opcodes(target, index, rules).filter(|_| unwinding.link == target.frame.link_register);
    let mut at_calls: Vec<(u32, usize)> = (unwinding.calls.iter())
        .filter_map(|&call| Some((call, rows.partition_point(|row| row.0 <= call).checked_sub(1)?)))
        .collect();
    at_calls.dedup_by_key(|entry| entry.1);
    // A return address is in a register only during a call of outlined code that calls nothing.
    let entry = |(offset, row): (u32, usize)| Some(IndexEntry { offset, opcodes: Some(encode(&rows[row].1)?) });
    let mut entries: Vec<IndexEntry> = at_calls.into_iter().filter_map(entry).collect();
    entries.dedup_by(|later, earlier| later.opcodes == earlier.opcodes);
    if entries.is_empty() {
        let depth = |rules: &Rules| (rules.moved.len(), rules.base.map(|base| base.1));
        let deepest = rows.iter().map(|row| &row.1).rev().max_by_key(|rules| depth(rules));
        entries.push(IndexEntry { offset: 0, opcodes: deepest.and_then(encode) });
    }
    entries[0].offset = 0;
    entries
}

fn opcodes(target: &Target, index: &UnwindIndex, rules: &Rules) -> Option<Vec<u8>> {
    let (base, distance) = rules.base?;
    let mut saves = Vec::new();
    for &(register, rule) in &rules.moved {
        match rule {
            Rule::Saved(offset) => saves.push((offset, register)),
            // Outlined code changes its caller's registers, which the caller has saved.
            Rule::Lost if register != target.frame.link_register => {}
            _ => return None,
        }
    }
    saves.sort_unstable();
    let mut out = Vec::new();
    if base != target.frame.stack_pointer {
        out.push(index.from_register.checked_add(target[base].dwarf?.try_into().ok()?)?);
    }
    let (mut here, mut rest) = (-distance, &saves[..]);
    let end = |&(offset, register): &(i64, Reg)| offset + i64::from(target[register].bits / 8);
    while let Some(&(offset, _)) = rest.first() {
        advance(target, index, offset - here, &mut out)?;
        let adjacent = 1 + rest.windows(2).take_while(|pair| end(&pair[0]) == pair[1].0).count();
        let registers: Vec<Reg> = rest[..adjacent].iter().map(|save| save.1).collect();
        let (count, opcode) = (1..=adjacent).rev().find_map(|count| Some((count, pop(index, &registers[..count])?)))?;
        out.extend(opcode.to_be_bytes().into_iter().skip(usize::from(opcode < 0x100)));
        (here, rest) = (end(&rest[count - 1]), &rest[count..]);
    }
    advance(target, index, -here, &mut out)?;
    Some(out)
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

fn advance(target: &Target, index: &UnwindIndex, bytes: i64, out: &mut Vec<u8>) -> Option<()> {
    let word = u64::from(target.word().bytes());
    let mut words = Some(bytes.unsigned_abs()).filter(|bytes| bytes.is_multiple_of(word))? / word;
    if let Some((opcode, least)) = index.add_far.filter(|far| bytes > 0 && words >= far.1.into()) {
        out.push(opcode);
        out.extend_from_slice(Leb128::unsigned(words - u64::from(least)).bytes());
        return Some(());
    }
    let (first, most) = if bytes > 0 { index.add } else { index.subtract };
    while words > 0 && out.len() < UnwindIndex::MAX_OPCODES {
        let step = words.min(most.into());
        out.push(first + (step - 1) as u8);
        words -= step;
    }
    (words == 0).then_some(())
}
