//! Shortens far branches by sending them to a near one that goes to the same place.
//!
//! A jump will do for any branch, and so will the jump inside a branch that has become its inverse over a jump. A
//! branch on the very same condition will do too, since that still holds on arrival. But a jump that leads to such
//! a branch then serves only that condition. Relays cost cycles, so they are only made on request. The distances come
//! from a first layout; the new code is laid out afresh.
//!
//! ```text
//!   if a goto far (long)           if a goto relay (short)
//!   ...                      =>    ...
//!   goto far                       relay: goto far
//! ```

use super::nodes::{Flexible, Leaf, indices, size_of_leaves};
use super::slots::Footprint;
use super::state::Layout;
use super::variants::jump_to;
use crate::code::SKIP;
use crate::{Code, Inst, Item, Label, Reference, Referent};
use std::collections::BTreeMap;
use tdl_tables::{MAX_OPERANDS, RegSet, Role};

/// How many relays a branch may pass on its way.
const MAX_HOPS: u8 = 2;

/// A branch's instruction and operands; none for a jump.
type Test = Option<(u16, [i64; MAX_OPERANDS])>;

/// A place from which control goes on to the label in hand.
#[derive(Clone, Copy)]
struct Station {
    branch: usize,
    /// Whether it is the jump inside the branch, rather than its start.
    inside: bool,
    hops: u8,
}

/// Code with relays.
pub(crate) struct Relayed {
    pub code: Code,
    /// The branches and jumps of the first code, counted from zero, that have become two: an inverse over a jump.
    pub split: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Change {
    goes_to: Option<Label>,
    /// What it must leave alone on its way there, because it will be tested again.
    spared: RegSet,
    at_start: Option<Label>,
    inside: Option<Label>,
}

fn leading_to(inst: &Inst, label: Label) -> Inst {
    Inst { reference: inst.reference.map(|it| Reference { to: Referent::Label(label), ..it }), ..*inst }
}

impl Layout<'_> {
    /// The label that a branch or jump leads to.
    pub(super) fn goal_of(&self, inst: &Inst) -> Option<Label> {
        let (Role::Branch { target, .. } | Role::Jump { target }) = self.target[inst.instruction].role else {
            return None;
        };
        let Referent::Label(label) = inst.reference?.to else { return None };
        (inst.predicate.is_none() && inst.operands[usize::from(target)] == 0).then_some(label)
    }

    /// The units that a branch's decision depends on.
    pub(super) fn tested_by(&self, inst: &Inst) -> RegSet {
        Footprint::of(self.target, &Leaf::new(*inst, self.forms.of(inst.instruction)[0])).reads
    }

    /// The code with relays, if any pays. It must have been laid out, and hold no assembly.
    pub fn with_relays(&mut self, code: &Code) -> Option<Relayed> {
        self.flexibles.iter().find(|it| it.variant > 0 && self.goal_of(&it.inst).is_some())?;
        let is_branch = |item: &Item| matches!(item, Item::Inst { inst, .. } if self.goal_of(inst).is_some());
        let items: Vec<usize> = (0..code.items.len()).filter(|&index| is_branch(&code.items[index])).collect();
        // The stubs of tables come after the code's own.
        let flexibles =
            self.flexibles.iter().enumerate().filter_map(|(index, it)| Some((self.goal_of(&it.inst)?, index)));
        let mut branches: Vec<(Label, usize)> = flexibles.take(items.len()).collect();
        let in_order: Vec<usize> = branches.iter().map(|branch| branch.1).collect();
        branches.sort_by_key(|&(label, index)| {
            (label, self.flexibles[index].offset.abs_diff(self.labels[label.0 as usize]))
        });

        let (mut changes, mut label_count) = (vec![Change::default(); self.flexibles.len()], code.label_count);
        self.labels.push(0);
        for same in branches.chunk_by(|left, right| left.0 == right.0) {
            if same.len() > 1 && same.iter().any(|branch| self.flexibles[branch.1].variant > 0) {
                self.relay_among(same, &mut changes, &mut label_count);
            }
        }
        self.labels.pop();
        if label_count == code.label_count {
            return None;
        }

        let (tables, label_symbols) = (code.tables.clone(), code.label_symbols.clone());
        let mut relayed = Code {
            items: Vec::with_capacity(code.items.len() + 8),
            label_count,
            tables,
            label_symbols,
            is_quick: false,
            relays: false,
        };
        let mut copied = 0;
        let split = (0..in_order.len()).filter(|&number| changes[in_order[number]].inside.is_some()).collect();
        for (item, index) in items.into_iter().zip(in_order) {
            relayed.items.extend_from_slice(&code.items[copied..item]);
            self.rewrite(&self.flexibles[index], changes[index], &mut relayed)?;
            copied = item + 1;
        }
        relayed.items.extend_from_slice(&code.items[copied..]);
        Some(Relayed { code: relayed, split })
    }

    /// `branches` have one goal, and the nearest to it comes first. Each uses only those before it, so none loops.
    fn relay_among(&mut self, branches: &[(Label, usize)], changes: &mut [Change], label_count: &mut u32) {
        let mut stations: BTreeMap<(Test, u32), Station> = BTreeMap::new();
        for &(_, branch) in branches {
            let Flexible { inst, offset, variant, .. } = self.flexibles[branch];
            let is_jump = matches!(self.target[inst.instruction].role, Role::Jump { .. });
            let test = (!is_jump).then_some((inst.instruction.0, inst.operands));
            let (mut shape, mut hops) = (self.shape(branch), 0);
            let nearest = [None, test].into_iter().filter(|_| variant > 0).flat_map(|test| {
                [
                    stations.range((test, 0)..(test, offset)).next_back(),
                    stations.range((test, offset)..=(test, u32::MAX)).next(),
                ]
            });
            let mut best = None;
            for (&(serves, place), &station) in nearest.flatten() {
                let spared = if serves.is_some() { self.tested_by(&inst) } else { RegSet::EMPTY };
                if let Some(shorter) = self.shape_towards(branch, place, spared).filter(|shorter| shorter.0 < shape.0) {
                    (shape, best) = (shorter, Some((station, serves, spared)));
                }
            }
            if let Some((station, _, spared)) = best {
                changes[branch].spared = spared;
                let change = &mut changes[station.branch];
                let label = if station.inside { &mut change.inside } else { &mut change.at_start };
                let label = *label.get_or_insert(Label(*label_count));
                *label_count = (*label_count).max(label.0 + 1);
                (changes[branch].goes_to, hops) = (Some(label), station.hops + 1);
            }
            if hops < MAX_HOPS {
                let inside = shape.1.is_some();
                let onward_serves = best.and_then(|(_, serves, _)| serves);
                let key = shape.1.map_or((test, offset), |skip| (onward_serves, offset + skip));
                stations.insert(key, Station { branch, inside, hops });
            }
        }
    }

    /// A branch's size, and where in it a jump starts if it skips one.
    fn shape(&self, branch: usize) -> (u32, Option<u32>) {
        shape_of(&self.leaves[indices(&self.flexibles[branch].leaves)])
    }

    /// The same if it led to this offset instead.
    fn shape_towards(&mut self, branch: usize, place: u32, spared: RegSet) -> Option<(u32, Option<u32>)> {
        let trial = self.labels.len() - 1;
        self.labels[trial] = place;
        let Flexible { ref inst, live, offset, .. } = self.flexibles[branch];
        let mut variants = self.variants(&leading_to(inst, Label(trial as u32)), live | spared, 0);
        let (_, reaching) = variants.find(|(_, variant)| self.reaches(&variant.leaves, offset, None, 0))?;
        Some(shape_of(&reaching.leaves))
    }

    fn rewrite(&self, flexible: &Flexible, change: Change, code: &mut Code) -> Option<()> {
        let (live, source) = (flexible.live | change.spared, flexible.origin.source);
        let goal = change.goes_to.or(self.goal_of(&flexible.inst))?;
        code.items.extend(change.at_start.map(Item::Label));
        let Some(inside) = change.inside else {
            code.items.push(Item::Inst { inst: leading_to(&flexible.inst, goal), live, source });
            return Some(());
        };
        let Role::Branch { target, inverse } = self.target[flexible.inst.instruction].role else { return None };
        let onward = Label(code.label_count);
        code.label_count += 1;
        code.items.extend([
            Item::Inst { inst: leading_to(&self.inverted(&flexible.inst, target, inverse)?, onward), live, source },
            Item::Label(inside),
            Item::Inst { inst: jump_to(*self.forms.jumps.first()?, goal, 0), live, source },
            Item::Label(onward),
        ]);
        Some(())
    }
}

fn shape_of(leaves: &[Leaf]) -> (u32, Option<u32>) {
    let skip = leaves.iter().position(|leaf| leaf.inst.reference.is_some_and(|it| it.to == Referent::Label(SKIP)));
    (size_of_leaves(leaves), skip.map(|skip| size_of_leaves(&leaves[..=skip])))
}
