//! Turns the rules at a function's calls into the opcodes of an unwind index.
//!
//! An entry has one set of opcodes for all its code, and an unwinder that starts from a call only ever meets other
//! calls. So a function needs a further entry only where two of its calls differ, which is rare.

use tdl_tables::{Reg, Target};
use tdlc_machine::{IndexEntry, Opcodes};

use super::{Rule, Rules, Unwinding};

pub fn entries(target: &Target, unwinding: &Unwinding) -> Vec<IndexEntry> {
    let rows = &unwinding.rows;
    let encode = |rules: &Rules| opcodes(target, rules).filter(|_| Some(unwinding.link) == target.frame.link_register);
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

fn opcodes(target: &Target, rules: &Rules) -> Option<Vec<u8>> {
    let (base, distance) = rules.base?;
    let mut saves = Vec::new();
    for &(register, rule) in &rules.moved {
        match rule {
            Rule::Saved(offset) => saves.push((offset, register)),
            // Outlined code changes its caller's registers, which the caller has saved.
            Rule::Lost if Some(register) != target.frame.link_register => {}
            _ => return None,
        }
    }
    saves.sort_unstable();
    let mut out = Opcodes::new(target)?;
    if base != target.frame.stack_pointer {
        out.start_from(base)?;
    }
    let (mut here, mut rest) = (-distance, &saves[..]);
    let end = |&(offset, register): &(i64, Reg)| offset + i64::from(target[register].bits / 8);
    while let Some(&(offset, _)) = rest.first() {
        out.advance(offset - here)?;
        let adjacent = 1 + rest.windows(2).take_while(|pair| end(&pair[0]) == pair[1].0).count();
        let registers: Vec<Reg> = rest[..adjacent].iter().map(|save| save.1).collect();
        out.pop(&registers)?;
        (here, rest) = (end(&rest[adjacent - 1]), &rest[adjacent..]);
    }
    out.advance(-here)?;
    Some(out.bytes)
}
