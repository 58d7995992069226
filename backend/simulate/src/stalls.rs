//! Times the instructions of a block on a described pipeline.
//!
//! A block is taken to find everything ready, unless it is a loop by itself: that is timed after a trip of its own.

use tdl_tables::{Clock, OperandKind, Pipeline, Target, Timing};
use tdlc_machine::Inst;

/// Replaces the cycles of each instruction by those from the issue of the one before to its own.
pub(crate) fn time(steps: &mut [(Inst, &mut u32)], target: &Target, pipeline: &Pipeline, repeats: bool) {
    let (mut clock, mut results) = (Clock::new(pipeline), [None::<(u32, Timing, i8)>; 128]);
    let (declared, mut elapsed) = (Vec::from_iter(steps.iter().map(|step| *step.1)), 0);
    for _ in 0..=u8::from(repeats) {
        for ((inst, timed), &cycles) in steps.iter_mut().zip(&declared) {
            let (instruction, (reads, writes)) = (&target[inst.instruction], inst.units(target));
            let lists = (0u8..).zip(instruction.operands).filter(|(_, it)| matches!(it.kind, OperandKind::List(_)));
            let listed: u32 = lists.map(|(index, _)| inst.operands[usize::from(index)].count_ones()).sum();
            let timing = pipeline.timing(instruction, cycles - listed).with_list(listed, pipeline);
            let waits = reads.iter().filter_map(|unit| {
                let (issued, theirs, latency) = results[unit.index()]?;
                Some(issued + u32::from(theirs.distance(latency, inst.needs_at(target, &timing, unit))))
            });
            let issued = clock.issue(timing.class, waits.max().unwrap_or(0));
            for unit in writes.iter() {
                let given = inst.gives_at(target, &timing, unit);
                if listed == 0 || given.is_some() {
                    results[unit.index()] = Some((issued, timing, given.unwrap_or(timing.class.latency as i8)));
                }
            }
            **timed = issued + 1 - std::mem::replace(&mut elapsed, issued + 1);
        }
    }
}
