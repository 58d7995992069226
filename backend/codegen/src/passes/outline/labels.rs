//! Finds the branches that are short enough to be outlined together with their labels.

use super::repeats::MAX_LENGTH;
use tdlc_machine::{Code, Inst, Item, Label, Reference, Referent};

pub struct Labels {
    /// For each label, its slot, counted from the function's first. A label that nothing refers to takes none.
    slots: Vec<u32>,
    /// For each label, how many branches lead to it; none if something else does, or a far one.
    references: Vec<Option<u32>>,
}

pub fn leading_to(inst: &Inst, label: Label) -> Inst {
    Inst { reference: inst.reference.map(|it| Reference { to: Referent::Label(label), ..it }), ..*inst }
}

fn goal(inst: &Inst) -> Option<usize> {
    if let Referent::Label(label) = inst.reference?.to { Some(label.0 as usize) } else { None }
}

impl Labels {
    pub fn new(code: &Code) -> Labels {
        let count = code.label_count as usize;
        let (mut slots, mut references) = (vec![0; count], vec![Some(0u32); count]);
        let goal_of = |item: &Item| if let Item::Inst { inst, .. } = item { goal(inst) } else { None };
        code.items.iter().filter_map(goal_of).for_each(|label| references[label] = references[label].map(|it| it + 1));
        let others = code.tables.iter().flatten().chain(code.label_symbols.iter().map(|entry| &entry.0));
        others.for_each(|label| references[label.0 as usize] = None);

        let takes_slot = |item: &&Item| !matches!(item, Item::Label(label) if references[label.0 as usize] == Some(0));
        let mut branches = Vec::new();
        for (slot, item) in (0u32..).zip(code.items.iter().filter(takes_slot)) {
            match item {
                Item::Label(label) => slots[label.0 as usize] = slot,
                _ => branches.extend(goal_of(item).map(|label| (slot, label))),
            }
        }
        for (_, label) in branches.into_iter().filter(|&(slot, label)| slot.abs_diff(slots[label]) >= MAX_LENGTH) {
            references[label] = None;
        }
        Labels { slots, references }
    }

    pub fn references(&self, label: Label) -> Option<u32> {
        self.references[label.0 as usize]
    }

    /// How many slots lie between an instruction in this slot and its label, if it has a near one.
    pub fn distance(&self, inst: &Inst, slot: usize) -> Option<i32> {
        let distance = self.slots[goal(inst)?] as i32 - slot as i32;
        (distance.unsigned_abs() < MAX_LENGTH).then_some(distance)
    }
}
