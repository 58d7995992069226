//! Lets instructions work on memory itself, where a register only carries a value from a load or to a store.
//!
//! Selection does that for the accesses that it sees. Spills and slots have no address until the frame is made.
//!
//! ```text
//!   r1 = [sp + 4]
//!   r1 = r1 + r2      =>     [sp + 4] = [sp + 4] + r2
//!   [sp + 4] = r1
//! ```

use crate::ir::physical::{Function, Inst};
use crate::ir::{Analyses, Kept};
use crate::model::{Model, members};
use tdl_tables::{MemoryTwin, Reg, RegSet, Role};
use tdlc_machine::Reference;

/// How far from an instruction its load or its store is sought.
const WINDOW: usize = 6;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if !model.roles.has_memory_operands {
        return Kept::All;
    }
    let (graph, liveness) = analyses.liveness(function, model.always_live(&function.frame));
    let mut after = Vec::new();
    for &block in &graph.order {
        liveness.after_each(function, block, &mut after);
        let insts = std::mem::take(&mut function[block].insts);
        let mut folder = Folder { model, insts: insts.into_iter().map(Some).collect(), after: &after };
        for position in 0..folder.insts.len() {
            while folder.fold(position).is_some() {}
        }
        function[block].insts = folder.insts.into_iter().flatten().collect();
    }
    Kept::Graph
}

/// A load or a store of one register.
#[derive(Clone, Copy)]
struct Access {
    position: usize,
    base: Reg,
    offset: i64,
    symbol: Option<Reference>,
}

struct Folder<'a> {
    model: &'a Model,
    insts: Vec<Option<Inst>>,
    /// What was live after each. Folding only ever moves the use of a base to where nothing has changed it.
    after: &'a [RegSet],
}

impl Folder<'_> {
    fn fold(&mut self, position: usize) -> Option<()> {
        let inst = self.insts[position]?;
        let mut twins = self.model.target[inst.code()?.instruction].in_memory.iter();
        let (new, gone) = twins.find_map(|twin| self.with_twin(position, &inst, twin))?;
        gone.into_iter().flatten().for_each(|access| self.insts[access.position] = None);
        self.insts[position] = Some(new);
        Some(())
    }

    fn with_twin(&self, position: usize, inst: &Inst, twin: &MemoryTwin) -> Option<(Inst, [Option<Access>; 2])> {
        let (model, code) = (self.model, inst.code().filter(|code| code.predicate.is_none())?);
        let register = code.register(twin.input.or(twin.output)?);
        let (info, units) = (model.info(code.instruction), model.units(register));
        let is_other = |index: &usize| ![twin.input, twin.output].contains(&Some(*index as u8));
        let mut others = members(info.inputs | info.outputs).filter(is_other);
        if others.any(|index| model.units(code.register(index as u8)).intersects(units))
            || twin.output.is_some_and(|output| code.register(output) != register)
        {
            return None;
        }
        let load = twin.input.map(|_| self.access((0..position).rev(), inst, register, twin, false));
        let store = twin.output.map(|_| self.access(position + 1..self.insts.len(), inst, register, twin, true));
        let [load, store] = [load, store].map(|found| found.map_or(Some(None), |found| found.map(Some)));
        let (load, store) = (load?, store?);
        let place = store.or(load)?;
        let address = |it: Access| (it.base, it.offset, it.symbol.map(|symbol| (symbol.to, symbol.modifier)));
        if load.is_some_and(|load| address(load) != address(place))
            || self.after[store.map_or(position, |store| store.position)].intersects(units)
            || store.is_some() && model.units(place.base).intersects(inst.defs)
        {
            return None;
        }
        let mut new = tdlc_machine::Inst::new(twin.instruction);
        let free = (0..model.target[twin.instruction].operands.len() as u8)
            .filter(|index| ![twin.base, twin.offset].contains(index));
        for (to, from) in free.zip((0..model.target[code.instruction].operands.len()).filter(is_other)) {
            new.operands[usize::from(to)] = code.operands[from];
            code.reference_at(from as u8).into_iter().for_each(|it| new.refer(Reference { operand: to, ..it }));
        }
        (new.operands[usize::from(twin.base)], new.operands[usize::from(twin.offset)]) =
            (place.base.0.into(), place.offset);
        place.symbol.into_iter().for_each(|it| new.refer(Reference { operand: twin.offset, ..it }));
        let live = self.after[position] - inst.defs;
        let old = [load, store].into_iter().flatten().filter_map(|it| self.insts[it.position]).chain([*inst]);
        let cost: u32 = old.map(|each| model.cost_of(&each, live)).sum();
        let new = inst.replaced(model, model.fit(new, live)?.inst);
        (model.cost_of(&new, live) < cost).then_some((new, [load, store]))
    }

    /// The nearest instruction that names a register, if it is an access that may move to where `user` is.
    fn access(
        &self,
        positions: impl Iterator<Item = usize>,
        user: &Inst,
        register: Reg,
        twin: &MemoryTwin,
        store: bool,
    ) -> Option<Access> {
        let (model, mut changed) = (self.model, RegSet::EMPTY);
        for (position, inst) in positions.take(WINDOW).filter_map(|at| Some((at, self.insts[at]?))) {
            let code = inst
                .code()
                .filter(|code| code.predicate.is_none() && !inst.memory.volatile && !user.memory.volatile)?;
            let effects = model.target[code.instruction].effects;
            if !(inst.uses | inst.defs).intersects(model.units(register)) {
                changed |= inst.defs;
                (!(effects.stores || effects.jumps || effects.opaque || store && effects.loads)).then_some(())?;
                continue;
            }
            let Role::Access(access) = inst.role(model) else { return None };
            let (base, offset) = (code.register(access.base), access.offset?);
            let is_plain = access.second.is_none()
                && access.update.is_none()
                && (access.store, access.bytes) == (store, twin.bytes);
            let suits = is_plain && code.register(access.value) == register && !model.units(base).intersects(changed);
            let symbol = code.reference_at(offset);
            return suits.then_some(Access { position, base, offset: code.operands[usize::from(offset)], symbol });
        }
        None
    }
}
