//! Turns a function's rows of rules into the changes between them, which is what call-frame information holds.

use tdl_tables::{Reg, RegSet, Target};
use tdlc_machine::{Extent, Frame, FramePointer, FrameRule, FrameTable, Object};

use super::{Rule, Rules, Unwinding};

/// Whether the description numbers the registers that every frame speaks of.
pub fn has_numbers(target: &Target) -> bool {
    target.frame.return_column().is_some_and(|column| Frame::new(target, column).is_some())
}

/// `stated` are the rules that the function's inline assembly adds. `handling` leads to its personality routine and its
/// exception table.
pub fn add(
    table: &mut FrameTable,
    object: &mut Object,
    extent: Extent,
    unwinding: &Unwinding,
    stated: &[(u32, FrameRule)],
    handling: Option<[FramePointer; 2]>,
) {
    let target = object.subtarget.target;
    let Some(frame) = Frame::new(target, unwinding.link) else { return };
    let frame = Frame { personality: handling.map(|it| it[0]), handlers: handling.map(|it| it[1]), ..frame };
    let frame = Frame { key: unwinding.guard.signing_letter.and_then(|letter| letter.bytes().next()), ..frame };
    let initial = Rules { base: Some((target.frame.stack_pointer, 0)), moved: Default::default(), is_signed: false };
    let (mut base, mut before, mut all) = (initial.base, &initial, Vec::new());
    for (offset, rules) in unwinding.rows.iter().filter(|row| row.0 < extent.size) {
        base = changes(target, base, before, rules, unwinding.link, |rule| all.push((*offset, rule)));
        let toggle = unwinding.guard.signing_rule.filter(|_| rules.is_signed != before.is_signed);
        all.extend(toggle.map(|opcode| (*offset, FrameRule::Byte(opcode))));
        before = rules;
    }
    // The frame then starts above the return address.
    if let Some(column) = target[unwinding.link].dwarf.filter(|_| unwinding.pushed.bytes != 0) {
        let above = -i64::from(unwinding.pushed.bytes);
        for (_, rule) in &mut all {
            match rule {
                FrameRule::Base(_, offset) | FrameRule::BaseOffset(offset) => *offset += above,
                FrameRule::Saved(_, offset) => *offset -= above,
                _ => {}
            }
        }
        let saved = FrameRule::Saved(column, i64::from(unwinding.pushed.gap) - above);
        all.splice(0..0, [(0, FrameRule::BaseOffset(above)), (0, saved)]);
    }
    all.extend_from_slice(stated);
    all.sort_by_key(|rule| rule.0);
    table.add(object, extent, &frame, all);
}

/// States how `rules` differ from those `before`, and gives the base that is then in force.
fn changes(
    target: &Target,
    base: Option<(Reg, i64)>,
    before: &Rules,
    rules: &Rules,
    link: Reg,
    mut state: impl FnMut(FrameRule),
) -> Option<(Reg, i64)> {
    let has_base = |rules: &Rules| rules.base.is_some_and(|base| target[base.0].dwarf.is_some());
    let new = if has_base(rules) { rules.base } else { base };
    if let Some((register, offset)) = new.filter(|_| new != base) {
        state(match base.is_some_and(|base| base.0 == register) && offset >= 0 {
            true => FrameRule::BaseOffset(offset),
            false => FrameRule::Base(target[register].dwarf.unwrap_or(0), offset),
        });
    }
    let rule = |rules: &Rules, register: Reg| match has_base(rules) {
        true => rules.moved.iter().find(|entry| entry.0 == register).map(|entry| entry.1),
        false => (register == link).then_some(Rule::Lost),
    };
    let all: RegSet = before.moved.iter().chain(&rules.moved).map(|entry| entry.0).chain([link]).collect();
    for register in all.iter().filter(|&register| rule(before, register) != rule(rules, register)) {
        let Some(column) = target[register].dwarf else { continue };
        state(match rule(rules, register) {
            None => FrameRule::Restored(column),
            Some(Rule::Saved(offset)) => FrameRule::Saved(column, offset),
            Some(Rule::In(holder)) if let Some(holder) = target[holder].dwarf => FrameRule::In(column, holder),
            Some(_) => FrameRule::Lost(column),
        });
    }
    new
}
