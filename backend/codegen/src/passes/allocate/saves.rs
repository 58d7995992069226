//! What it costs to start using a callee-saved register, given those that are in use.

use crate::model::Model;
use std::sync::Arc;
use tdl_tables::{Reg, RegSet};

pub struct Saves {
    /// The units that the prologue will save anyway.
    pub units: RegSet,
    /// What the first use of each register would add to the prologue and epilogue.
    pub cost: Arc<[f32]>,
    /// The registers for which that is more than nothing.
    pub costly: RegSet,
}

impl Saves {
    pub fn new(model: &Model, units: RegSet) -> Saves {
        let (cost, costly) = model.memos.save_costs.get(units, || save_costs(model, units));
        Saves { units, cost, costly }
    }

    /// The units that a callee must keep, and that are not yet saved.
    #[inline]
    pub fn unsaved(&self, model: &Model) -> RegSet {
        (model.preserved | model.link) - self.units
    }

    #[inline]
    pub fn note_use(&mut self, model: &Model, register: Reg) {
        let added = model.units(register) & self.unsaved(model);
        if !added.is_empty() {
            *self = Saves::new(model, self.units | added);
        }
    }
}

/// For each register, what its first use adds to a prologue and an epilogue that save these units; and the
/// registers for which that is more than nothing.
fn save_costs(model: &Model, saved: RegSet) -> (Arc<[f32]>, RegSet) {
    let kept = model.preserved | model.link;
    let mut costs = vec![0.0; model.target.registers.len()];
    for class in model.classes.iter().filter(|class| !class.order.is_empty()) {
        let saves = crate::model::SavePrices::new(model, class, saved);
        for &register in class.order.iter().filter(|&&each| (model.units(each) - saved).intersects(kept)) {
            let (bytes, cycles) = saves.of(register);
            let cycles = if class.waived.contains(register) { 0.0 } else { cycles };
            costs[register.index()] = model.weigh(bytes, cycles, 1.0);
        }
    }
    let costly = (0..).map(Reg).zip(&costs).filter(|entry| *entry.1 > 0.0).map(|entry| entry.0).collect();
    (costs.into(), costly)
}
