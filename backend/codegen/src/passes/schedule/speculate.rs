//! Moves the first simple instructions of a likely successor up before the branch, into slots that would go unused there.
//!
//! ```text
//!   a = load p                   a = load p
//!   if a == 0 goto out    =>     q = r + 4              while the load is on its way
//!   q = r + 4                    if a == 0 goto out
//!   b = load q                   b = load q             which need not wait for q any more
//! ```

use crate::ir::lir::Block;
use crate::ir::mir::{Exit, Function, Role, What};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use smallvec::SmallVec;

/// How far into a successor instructions are looked for.
const REACH: usize = 8;
/// How many instructions a core that issues two has room for before a branch, if that waits for a load and if not.
const SLOTS_AFTER_LOAD: usize = 4;
const SLOTS: usize = 2;
/// A way with a smaller chance keeps its instructions.
const LIKELY: f32 = 0.45;

pub fn run(function: &mut Function, _: &mut Analyses, model: &Model) -> Kept {
    let Some(pipeline) = model.pipeline else { return Kept::All };
    let (mut definitions, mut feeds_phi) =
        (vec![u32::MAX; function.virtuals.len()], vec![false; function.virtuals.len()]);
    for operand in &function.operands {
        feeds_phi[operand.value.index()] |= operand.role == Role::PhiInput;
        if operand.role.defines() {
            definitions[operand.value.index()] = operand.inst;
        }
    }
    let hoister = Hoister { function, model, definitions, feeds_phi };
    let mut moves: Vec<(u32, u32)> = Vec::new();
    for &block in &function.flow.graph.order {
        let data = &function.blocks[block.index()];
        let (&[taken, other], Exit::Branch) = (&data.successors[..], data.exit) else { continue };
        let Some(test) = data.insts.clone().rfind(|&inst| !function.insts[inst as usize].glued) else { continue };
        let load = hoister.awaited_load(test..data.insts.end, data.insts.start);
        let mut slots = match (pipeline.issue_width, load) {
            (1, _) => usize::from(load.is_some()),
            (_, Some(_)) => SLOTS_AFTER_LOAD,
            (_, None) => SLOTS,
        };
        let mut ways = [(taken, data.chance), (other, 1.0 - data.chance)];
        ways.sort_by(|left, right| right.1.total_cmp(&left.1));
        for (to, _) in ways.into_iter().filter(|way| way.1 >= LIKELY) {
            let flow = &function.flow;
            if flow.graph.predecessors(to).len() == 1 && flow.loops.of(to) == flow.loops.of(block) {
                let found = hoister.candidates(to, load, slots);
                slots -= found.len();
                moves.extend(found.into_iter().map(|inst| (inst, test)));
            }
        }
    }
    if !moves.is_empty() {
        function.move_before(&moves);
    }
    Kept::All
}

struct Hoister<'a> {
    function: &'a Function,
    model: &'a Model,
    /// The instruction that defines each virtual register.
    definitions: Vec<u32>,
    feeds_phi: Vec<bool>,
}

impl Hoister<'_> {
    /// The load in the block from `first` on whose result these instructions read.
    fn awaited_load(&self, test: std::ops::Range<u32>, first: u32) -> Option<u32> {
        let operands =
            test.clone().flat_map(|inst| self.function.operands_of(inst)).filter(|it| it.role.needs_register());
        let is_load = |&inst: &u32| match self.function.insts[inst as usize].what {
            What::Code { code, .. } => self.model.target[code.instruction].effects.loads,
            what => matches!(what, What::Frame { .. }),
        };
        operands
            .map(|it| self.definitions[it.value.index()])
            .filter(|inst| (first..test.start).contains(inst))
            .filter(is_load)
            .max()
    }

    /// At most so many instructions of a block that can run before it, without the result of a `load`.
    fn candidates(&self, block: Block, load: Option<u32>, most: usize) -> SmallVec<[u32; 4]> {
        let (function, range) = (self.function, self.function.blocks[block.index()].insts.clone());
        let mut found = SmallVec::new();
        for inst in (range.start + 1..range.end - 1).take(REACH) {
            let (data, operands) = (&function.insts[inst as usize], function.operands_of(inst));
            let is_simple = match data.what {
                What::Code { code, .. } => self.is_simple(code, operands.len()),
                What::Moves if operands.iter().all(|it| it.allowed.is_empty()) => operands.len() == 1,
                What::Frame { .. } => false,
                _ => break,
            };
            let is_ready =
                operands.iter().all(|operand| match (operand.role, self.definitions[operand.value.index()]) {
                    (Role::Use, definition) => {
                        (!range.contains(&definition) || found.contains(&definition)) && Some(definition) != load
                    }
                    (Role::Def | Role::Destination, _) => !self.feeds_phi[operand.value.index()],
                    _ => false,
                });
            if is_simple && is_ready && found.len() < most && !data.glued && !function.insts[inst as usize + 1].glued {
                found.push(inst);
            }
        }
        found
    }

    /// Whether it is quick, cannot fail, and touches nothing but so many operands.
    fn is_simple(&self, code: tdlc_machine::Inst, operands: usize) -> bool {
        let (instruction, info) = (&self.model.target[code.instruction], self.model.info(code.instruction));
        instruction.timing.starts_with("alu")
            && !(instruction.effects.loads
                || instruction.effects.stores
                || instruction.effects.opaque
                || instruction.effects.jumps)
            && (instruction.reads | instruction.writes).is_empty()
            && (info.inputs | info.outputs).count_ones() as usize == operands
    }
}
