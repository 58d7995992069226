//! Checks that a finished layout has the control flow of the code that it was made from.
//!
//! Each branch of that code is run twice through the instructions that stand for it, as if its condition held and as if
//! it did not. Control must arrive at its label, or at what follows it, by nothing but jumps and branches that the same
//! condition decides, and with no live register changed. So must each entry of a table. No instruction may run on into a
//! pool, and each literal load must reach its own literal.

use super::nodes::{Flexible, Kind, NONE, Origin, Raw, indices};
use super::slots::Footprint;
use super::state::{Layout, Pool};
use crate::code::SKIP;
use crate::forms::may_jump;
use crate::{Code, Inst, Item, LayoutError, Referent};
use rustc_hash::FxHashMap;
use tdl_tables::{RegSet, Role};

/// No way through relays, stubs and jumps round pools is longer.
const MOST_TRANSFERS: usize = 16;

/// A branch, and whether its condition holds.
type Outcome<'a> = (&'a Inst, bool);

struct Checker<'a> {
    layout: &'a Layout<'a>,
    /// By their offsets.
    transfers: FxHashMap<u32, &'a Flexible>,
    pools: FxHashMap<u32, &'a Pool>,
}

/// `split` are the branches of `code` that were given to `layout` as two instructions, in order.
pub(crate) fn check(layout: &Layout, code: &Code, split: &[usize]) -> Result<(), LayoutError> {
    let is_transfer = |it: &&Flexible| it.origin.statement == NONE && layout.goal_of(&it.inst).is_some();
    let transfers = layout.flexibles.iter().filter(is_transfer);
    let pools = layout.pools.placed.iter().map(|pool| {
        let last = &layout.nodes[pool.after - 1];
        (last.offset + last.size, pool)
    });
    let placed = transfers.clone().filter(|it| !it.leaves.is_empty()).map(|it| (it.offset, it));
    let checker = Checker { layout, transfers: placed.collect(), pools: pools.collect() };
    let result =
        checker.branches(code, transfers, split).and_then(|()| checker.tables()).and_then(|()| checker.pools());
    result.map_err(|(origin, fault)| LayoutError::Broken { source: origin.source, fault })
}

type Verdict = Result<(), (Origin, &'static str)>;

impl<'a> Checker<'a> {
    fn branches(&self, code: &Code, mut placed: impl Iterator<Item = &'a Flexible>, split: &[usize]) -> Verdict {
        let layout = self.layout;
        let branches = code.items.iter().filter_map(|item| match item {
            Item::Inst { inst, live, .. } => Some((inst, layout.goal_of(inst)?, *live)),
            _ => None,
        });
        for (number, (inst, label, live)) in branches.enumerate() {
            let lost = (layout.origin, "a branch is lost");
            let first = placed.next().ok_or(lost)?;
            let last = if split.binary_search(&number).is_ok() { placed.next().ok_or(lost)? } else { first };
            let is_branch = matches!(layout.target[inst.instruction].role, Role::Branch { .. });
            let arrives = |holds, goal| {
                let outcome = is_branch.then_some((inst, holds));
                let next = self.run(first, outcome, live)?;
                self.follow(next, goal, outcome)
            };
            arrives(true, layout.labels[label.0 as usize]).map_err(|fault| (first.origin, fault))?;
            if is_branch {
                let end = last.offset + last.size;
                arrives(false, self.pools.get(&end).map_or(end, |pool| pool.end))
                    .map_err(|fault| (first.origin, fault))?;
            }
        }
        Ok(())
    }

    fn tables(&self) -> Verdict {
        let layout = self.layout;
        for table in layout.tables.iter().filter(|table| table.dispatch != NONE) {
            for &label in table.targets {
                let start = (layout.entry_destination(table, label), RegSet::EMPTY);
                let origin = layout.flexibles[table.dispatch as usize].origin;
                self.follow(start, layout.labels[label.0 as usize], None).map_err(|fault| (origin, fault))?;
            }
        }
        Ok(())
    }

    fn pools(&self) -> Verdict {
        let layout = self.layout;
        for pool in &layout.pools.placed {
            let last = &layout.nodes[pool.after - 1];
            let is_asked_for = last.kind == Kind::Raw && matches!(layout.raws[last.index as usize], Raw::Pool);
            let is_passed_by = !last.glued && (last.barrier || pool.jump.is_some());
            if !(is_passed_by || is_asked_for || pool.after == layout.nodes.len()) {
                return Err((last.origin, "control runs into a literal pool"));
            }
        }
        for flexible in &layout.flexibles {
            let leaves = &layout.leaves[indices(&flexible.leaves)];
            let entries = &layout.pools.entries;
            let mut loads = leaves.iter().filter(|leaf| leaf.literal != NONE);
            if !loads.all(|leaf| entries.get(leaf.entry as usize).is_some_and(|entry| entry.literal == leaf.literal)) {
                return Err((flexible.origin, "a load has another's literal"));
            }
            if !layout.reaches(leaves, flexible.offset, flexible.table, 0) {
                return Err((flexible.origin, "an instruction does not reach"));
            }
        }
        Ok(())
    }

    /// Goes on from an offset, at which some units have been changed, until it comes to `goal`.
    fn follow(
        &self,
        (mut at, mut changed): (u32, RegSet),
        goal: u32,
        outcome: Option<Outcome>,
    ) -> Result<(), &'static str> {
        for _ in 0..MOST_TRANSFERS {
            // Control runs into a pool only on the way to what is unreachable.
            if at == goal || self.pools.get(&at).is_some_and(|pool| pool.end == goal) {
                return Ok(());
            }
            if let Some(pool) = self.pools.get(&at).filter(|pool| pool.jump.is_some()) {
                at = pool.end;
                continue;
            }
            let next = self.transfers.get(&at).filter(|it| it.fillers.is_empty()).ok_or("a branch goes astray")?;
            let still_known = outcome.filter(|(inst, _)| !self.layout.tested_by(inst).intersects(changed));
            let (onward, written) = self.run(next, still_known, next.live)?;
            (at, changed) = (onward, changed | written);
        }
        Err("a branch never arrives")
    }

    /// Where control goes from one branch or jump, in all its instructions, and what they write.
    fn run(&self, flexible: &Flexible, outcome: Option<Outcome>, live: RegSet) -> Result<(u32, RegSet), &'static str> {
        let (layout, end) = (self.layout, flexible.offset + flexible.size);
        let holds = self.is_taken(&flexible.inst, outcome).ok_or("a branch goes by way of another condition")?;
        let fillers = &layout.leaves[indices(&flexible.fillers)];
        let counter = layout.target.frame.program_counter.map_or(RegSet::EMPTY, |it| layout.target[it].units);
        let (mut aim, mut written, mut may_be_skipped) = (None, RegSet::EMPTY, false);
        for leaf in &layout.leaves[indices(&flexible.leaves)] {
            if fillers.iter().all(|filler| filler.inst != leaf.inst) {
                written |= Footprint::of(layout.target, leaf).writes - counter;
            }
            let label =
                leaf.inst.reference.and_then(|it| if let Referent::Label(to) = it.to { Some(to) } else { None });
            aim = label.map(|to| if to == SKIP { end } else { layout.labels[to.0 as usize] }).or(aim);
            // A step of a sequence form tests something else, to the same effect.
            let as_described = holds != (label == Some(SKIP));
            let jumps = match layout.target[leaf.inst.instruction].role {
                Role::Branch { .. } => self.is_taken(&leaf.inst, outcome).unwrap_or(as_described),
                _ if layout.target[leaf.inst.instruction].skips => false,
                _ => may_jump(layout.target, &leaf.inst) && (as_described || !may_be_skipped),
            };
            may_be_skipped = layout.target[leaf.inst.instruction].skips;
            if jumps {
                let kept = !written.intersects(live);
                return aim.filter(|_| kept).map(|to| (to, written)).ok_or("a jump destroys a live register");
            }
        }
        if written.intersects(live) { Err("a branch destroys a live register") } else { Ok((end, written)) }
    }

    /// Whether a branch or jump is taken, if the outcome of another tells.
    fn is_taken(&self, inst: &Inst, outcome: Option<Outcome>) -> Option<bool> {
        let Role::Branch { target, inverse } = self.layout.target[inst.instruction].role else { return Some(true) };
        let (known, holds) = outcome?;
        let is_known = |it: &Inst| (it.instruction, it.operands) == (known.instruction, known.operands);
        match is_known(inst) {
            true => Some(holds),
            false => self.layout.inverted(inst, target, inverse).filter(is_known).map(|_| !holds),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Forms, Label, Reference};
    use tdl_tables::{InstructionId, Subtarget};

    /// What the checker says of one code's layout as that of another. Each is `branches` to label 0 or 1, with those
    /// labels after them and before a return.
    fn verdict(wanted: &[(usize, u32)], made: &[(usize, u32)]) -> Result<(), LayoutError> {
        let target = *tdlc_targets::ALL.last().unwrap();
        let forms = Forms::new(Subtarget { target, cpu: "", features: Default::default() });
        let ids = (0..target.instructions.len() as u16).map(InstructionId);
        let with_role = |test: fn(Role) -> bool| ids.clone().filter(|&id| test(target[id].role)).collect::<Vec<_>>();
        let (branches, leave) = (with_role(|it| matches!(it, Role::Branch { .. })), with_role(|it| it == Role::Return));
        let item = |inst| Item::Inst { inst, live: RegSet::EMPTY, source: 0 };
        let code = |choices: &[(usize, u32)]| {
            let branch = |&(kind, label): &(usize, u32)| {
                let Role::Branch { target: operand, .. } = target[branches[kind]].role else { unreachable!() };
                let reference = Some(Reference { operand, modifier: None, to: Referent::Label(Label(label)) });
                item(Inst { reference, ..Inst::new(branches[kind]) })
            };
            let ends = [0, 1].into_iter().flat_map(|label| [Item::Label(Label(label)), item(Inst::new(leave[0]))]);
            Code { items: choices.iter().map(branch).chain(ends).collect(), label_count: 2, ..Code::default() }
        };
        let made = code(made);
        let mut layout = Layout::new(&forms, made.label_count, true);
        layout.add_code(&made, &mut |_, _| unreachable!())?;
        layout.settle(&[])?;
        check(&layout, &code(wanted), &[])
    }

    #[test]
    fn a_layout_with_another_flow_is_rejected() {
        assert_eq!(verdict(&[(0, 1), (0, 0)], &[(0, 1), (0, 0)]), Ok(()));
        for made in [&[(0, 0), (0, 0)][..], &[(1, 1), (0, 0)], &[(0, 1)]] {
            assert!(matches!(verdict(&[(0, 1), (0, 0)], made), Err(LayoutError::Broken { .. })), "{made:?}");
        }
    }
}
