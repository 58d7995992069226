//! Replaces a branch round a few instructions by making those conditional, where the target has a prefix for that
//! and it is cheaper.

use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Inst};
use crate::ir::{Analyses, Kept, thread_jumps};
use crate::model::Model;
use tdl_tables::{ConditionId, RegSet};

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let available = model.target.prefixes.iter().filter(|prefix| !model.forms.of(prefix.instruction).is_empty());
    let Some(longest) = available.max_by_key(|prefix| prefix.covers.len()) else { return Kept::All };
    let graph = analyses.graph(function);
    let prefix = (
        longest.covers.len(),
        u32::from(model.forms.of(longest.instruction)[0].bytes),
        model.info(longest.instruction).cycles,
    );
    let converted = graph.order.iter().rev().filter(|&&block| convert(function, graph, model, block, prefix).is_some());
    if converted.count() > 0 { thread_jumps(function, analyses) } else { Kept::All }
}

fn convert(
    function: &mut Function,
    graph: &Graph,
    model: &Model,
    block: Block,
    (longest, prefix_bytes, prefix_cycles): (usize, u32, u32),
) -> Option<()> {
    let data = &function[block];
    let (&[taken, other], Exit::Branch) = (&data.successors[..], data.exit) else { return None };
    let onward = |arm: Block| match (&function[arm].successors[..], function[arm].exit) {
        (&[to], Exit::Jump) if graph.predecessors(arm).len() == 1 && function[arm].symbol.is_none() => Some(to),
        _ => None,
    };
    let (arms, join) = match (onward(taken), onward(other)) {
        (Some(first), Some(second)) if first == second => ([Some(taken), Some(other)], first),
        (Some(to), _) if to == other => ([Some(taken), None], other),
        (_, Some(to)) if to == taken => ([None, Some(other)], taken),
        _ => return None,
    };
    let count: usize = arms.iter().flatten().map(|&arm| function[arm].insts.len()).sum();
    let fused = *data.insts.last().filter(|_| count <= longest)?;
    let (compare, branch) =
        model.spelled_out(&fused).map_or((None, fused), |[compare, branch]| (Some(compare), branch));
    let condition = ConditionId(branch.code()?.operands[model.condition_operand(branch.code()?)?] as u8);

    let is_diamond = arms.iter().all(Option::is_some);
    let (chances, penalty) = ([data.chance, 1.0 - data.chance], f32::from(model.tuning.taken_branch));
    let (mut bytes, mut cycles) = (model.bytes_of(&fused, RegSet::EMPTY) as f32, 1.0);
    if is_diamond {
        bytes += model.jump_bytes() as f32;
        cycles += penalty + chances[0].min(chances[1]);
    } else {
        cycles += penalty * chances[usize::from(arms[0].is_some())];
    }
    let mut insts: Vec<Inst> = compare.into_iter().collect();
    bytes -= (prefix_bytes + compare.map_or(0, |compare| model.bytes_of(&compare, RegSet::EMPTY))) as f32;
    cycles -= prefix_cycles as f32 + insts.len() as f32;
    for ((arm, chance), condition) in arms.into_iter().zip(chances).zip([condition, model.target[condition].inverse]) {
        for inst in arm.map_or(&[][..], |arm| &function[arm].insts) {
            let code = inst.code().filter(|code| code.predicate.is_none() && !inst.uses.intersects(model.flags))?;
            let instruction = &model.target[code.instruction];
            if !instruction.predicable
                || instruction.effects.jumps
                || instruction.effects.opaque
                || instruction.writes.intersects(model.flags)
            {
                return None;
            }
            let code = tdlc_machine::Inst { predicate: Some(condition), ..*code };
            bytes += model.bytes_of(inst, RegSet::EMPTY) as f32 - model.forms.bytes(&code, model.flags)? as f32;
            cycles -= (1.0 - chance) * model.cycles_of(&code) as f32;
            insts.push(inst.replaced(model, code));
        }
    }
    if model.weigh(bytes, cycles, data.frequency) <= 0.0 {
        return None;
    }
    arms.into_iter().flatten().for_each(|arm| function[arm] = Default::default());
    let data = &mut function[block];
    data.insts.pop();
    data.insts.append(&mut insts);
    (data.exit, data.successors) = (Exit::Jump, smallvec::smallvec![join]);
    Some(())
}
