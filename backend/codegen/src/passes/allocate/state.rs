//! What the phases of allocation share.

use super::bundle::{Bundle, BundleId, NO_BUNDLE, Segment, Split};
use super::hints::{Brief, free_pairs};
use super::links::Links;
use super::occupancy::Occupancy;
use super::saves::Saves;
use super::tactics::Tactics;
use crate::ir::graph::Groups;
use crate::ir::lir::Block;
use crate::ir::mir::{Function, Operand, Role, What};
use crate::ir::physical::Location;
use crate::model::{Class, Model};
use tdl_tables::{Goal, Reg, RegSet};

pub struct Allocator<'a> {
    pub function: &'a Function,
    pub model: &'a Model,
    pub tactics: Tactics,
    /// Registers that this function may not allocate.
    pub withheld: RegSet,
    pub bundles: Vec<Bundle>,
    pub splits: Vec<Split>,
    /// The register of each bundle, and the block of each instruction. They are read far more often than the rest.
    pub registers: Vec<Option<Reg>>,
    pub blocks: Vec<Block>,
    pub briefs: Vec<Brief>,
    /// The whole bundle of each virtual register.
    pub root_of: Vec<BundleId>,
    /// The bundle or piece in whose register each operand is; none if it is at its spill location.
    pub owner: Vec<BundleId>,
    /// For each phi operand, its inputs.
    pub phi_inputs: Groups<u32>,
    pub occupancy: Occupancy,
    /// What a cycle costs in each block.
    pub cycle_cost: Vec<f32>,
    pub saves: Saves,
    pub frame: crate::ir::frame::Frame,
    pub links: Links,
}

impl<'a> Allocator<'a> {
    pub fn new(function: &'a Function, model: &'a Model, tactics: Tactics, withheld: RegSet) -> Allocator<'a> {
        let mut occupancy = Occupancy::new(model, 2 * function.insts.len());
        let (mut blocks, mut briefs) =
            (Vec::with_capacity(function.insts.len()), Vec::with_capacity(function.insts.len()));
        for (index, inst) in function.insts.iter().enumerate() {
            blocks.push(inst.block);
            briefs.push(Brief::of(function, inst));
            let clobbers = match inst.what {
                What::Call { clobbers, .. } => clobbers,
                What::Assembly(assembly) => function.assemblies[assembly as usize].clobbers,
                What::Code { code, .. } => {
                    let info = model.info(code.instruction);
                    model.target[code.instruction].writes
                        | if info.has_label { RegSet::EMPTY } else { info.may_clobber }
                }
                _ => continue,
            };
            occupancy.block(clobbers & model.allocatable, 2 * index as u32 + 1);
        }
        // Where it calls, the registers that this spares are wanted anyway.
        if model.goal == Goal::MinSize && !function.calls {
            free_pairs(function, model, &mut briefs);
        }
        let inputs = function.operands.iter().enumerate().filter(|(_, operand)| operand.role == Role::PhiInput);
        let inputs: Vec<_> = inputs.map(|(index, input)| (input.partner as usize, index as u32)).collect();
        let link = model.link;
        Allocator {
            function,
            model,
            tactics,
            withheld: withheld.iter().fold(RegSet::EMPTY, |all, unit| all | model.target[unit].overlaps),
            bundles: Vec::new(),
            splits: Vec::new(),
            registers: Vec::with_capacity(2 * function.virtuals.len()),
            blocks,
            briefs,
            root_of: Vec::new(),
            owner: vec![NO_BUNDLE; function.operands.len()],
            phi_inputs: Groups::new(function.operands.len(), inputs.iter().copied()),
            occupancy,
            cycle_cost: function.flow.frequency.iter().map(|&frequency| model.weigh(0.0, 1.0, frequency)).collect(),
            saves: Saves::new(model, withheld | if function.calls { link } else { RegSet::EMPTY }),
            frame: function.frame.clone(),
            links: Links::default(),
        }
    }

    #[inline]
    pub fn bundle(&self, id: BundleId) -> &Bundle {
        &self.bundles[id as usize]
    }

    #[inline]
    pub fn bundle_mut(&mut self, id: BundleId) -> &mut Bundle {
        &mut self.bundles[id as usize]
    }

    /// The pieces of a split bundle.
    pub fn pieces(&self, root: BundleId) -> &[BundleId] {
        &self.splits[self.bundle(root).split as usize].pieces
    }

    pub fn split_mut(&mut self, root: BundleId) -> &mut Split {
        &mut self.splits[self.bundles[root as usize].split as usize]
    }

    /// Where a bundle lives apart from its pieces, if it is split.
    #[inline]
    pub fn spill(&self, root: &Bundle) -> Option<Location> {
        self.splits.get(root.split as usize)?.spill
    }

    #[inline]
    pub fn operand(&self, site: u32) -> &'a Operand {
        &self.function.operands[site as usize]
    }

    #[inline]
    pub fn block_of(&self, site: u32) -> Block {
        self.blocks[self.operand(site).inst as usize]
    }

    #[inline]
    pub fn class(&self, id: BundleId) -> &'a Class {
        self.model.class(self.bundle(id).ty)
    }

    /// The whole bundle of an operand's value, if that has a definition.
    #[inline]
    pub fn root_at(&self, site: u32) -> BundleId {
        self.root_of[self.operand(site).value.index()]
    }

    #[inline]
    pub fn register_of(&self, id: BundleId) -> Option<Reg> {
        self.registers[id as usize]
    }

    /// The register that an operand is in so far.
    #[inline]
    pub fn register_at(&self, site: u32) -> Option<Reg> {
        *self.registers.get(self.owner[site as usize] as usize)?
    }

    #[inline]
    pub fn span(&self, block: Block) -> Segment {
        let insts = &self.function.blocks[block.index()].insts;
        Segment { start: 2 * insts.start, end: 2 * insts.end }
    }
}
