//! Lets registers that serve a function equally well trade places, so that functions name them alike.
//!
//! The outliner can share only what is the same to the bit. Here the value that is most often a first argument
//! gets the first such register, and the others follow in the order of their first use. A pointer that most of a
//! module passes around is then in one register throughout.

use super::state::Allocator;
use crate::ir::mir::{Role, What};
use crate::model::members;
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Reg, RegSet};

impl Allocator<'_> {
    pub(super) fn rename(&mut self) {
        let (model, count) = (self.model, self.model.target.registers.len());
        let first = model.class(model.word).order.first().copied();
        let mut ranks = vec![(0, u32::MAX); count];
        for (site, operand) in (0..).zip(&self.function.operands) {
            let Some(register) = self.register_at(site) else { continue };
            let rank = &mut ranks[register.index()];
            rank.1 = rank.1.min(site);
            rank.0 -= i32::from(operand.role == Role::Source && operand.allowed.first() == first);
        }
        let mut renamed: Vec<Reg> = (0..count as u8).map(Reg).collect();
        let used = model.class(model.word).order.iter().copied().filter(|each| ranks[each.index()].1 != u32::MAX);
        for alike in self.alike(used.clone().collect()) {
            let mut ranked: SmallVec<[Reg; 16]> = alike.iter().collect();
            ranked.sort_by_key(|register| ranks[register.index()]);
            ranked
                .into_iter()
                .zip(used.clone().filter(|&each| alike.contains(each)))
                .for_each(|(old, new)| renamed[old.index()] = new);
        }
        let held = (0..).zip(&self.registers).filter_map(|(id, register)| Some((id, (*register)?)));
        let moved: Vec<_> = held.filter(|&(_, old)| renamed[old.index()] != old).collect();
        moved.iter().for_each(|&(id, _)| self.unassign(id));
        moved.iter().for_each(|&(id, old)| self.place(id, renamed[old.index()]));
    }

    /// The sets of these registers that nothing in the function tells apart.
    fn alike(&self, registers: RegSet) -> SmallVec<[RegSet; 4]> {
        let (model, function) = (self.model, self.function);
        let is_plain = |each: &Reg| model.target[*each].overlaps == RegSet::of(*each);
        let mut sets: SmallVec<[RegSet; 4]> = smallvec![registers.iter().filter(is_plain).collect()];
        let mut divide = |by: RegSet| {
            if sets.iter().any(|set| set.intersects(by) && !set.is_subset(by)) {
                sets = sets.iter().flat_map(|&set| [set & by, set - by]).filter(|set| set.len() > 1).collect();
            }
        };
        [model.preserved, model.link, model.target.units(model.target.frame.veneer_clobbers)]
            .into_iter()
            .for_each(&mut divide);
        divide(registers.iter().filter(|&each| model.target[each].cost_per_use > 0).collect());
        for class in &model.classes {
            [class.allocatable, class.spillable, class.versatile, class.cheap_to_spill]
                .into_iter()
                .for_each(&mut divide);
        }
        function.operands.iter().for_each(|operand| divide(operand.allowed));
        for inst in &function.insts {
            match inst.what {
                What::Call { clobbers, unchanged, .. } => [clobbers, unchanged].into_iter().for_each(&mut divide),
                What::Assembly(index) => divide(function.assemblies[index as usize].clobbers),
                What::Code { code, smaller, .. } => {
                    let (instruction, info) = (&model.target[code.instruction], model.info(code.instruction));
                    (instruction.reads | instruction.writes | info.may_clobber)
                        .iter()
                        .for_each(|it| divide(RegSet::of(it)));
                    members(smaller).flat_map(|form| info.forms[form].allowed).for_each(&mut divide);
                }
                _ => {}
            }
        }
        sets
    }
}
