//! Decides how many times a loop is unrolled.

use super::demand::{Demand, Group, UseKind};
use super::pressure::{Pressure, is_call};
use super::recurrence::{Recurrences, Test};
use super::shape::{Body, input};
use crate::ir::lir::{Flow, Function, Kind, Unroll, Value};
use crate::model::{Builder, Model};
use smallvec::SmallVec;
use tdl_tables::{Op, Signature};

const MAX_EXITS: usize = 2;
/// A body with more blocks spends its time on its own branches.
const MAX_BLOCKS: usize = 4;
/// The most instructions that a request in the source may unroll a loop to.
const MAX_REQUESTED_SIZE: u64 = 16 * 1024;
/// A loop that runs less often than this for each call of its function is cold.
const COLD_FREQUENCY: f32 = 0.25;
/// What an operation that the target lacks is taken to expand to.
const EXPANDED_SIZE: u32 = 5;
const MAX_BRANCHING_COPIES: u32 = 4;
/// Unrolling may add this part of a function's size, and so many times the threshold. More gains under half a percent
/// of the cycles of real libraries, and makes them over a quarter larger than LLVM's.
const GROWTH_DIVISOR: usize = 10;
const GROWTH_THRESHOLDS: usize = 10;
/// The trips that a loop is taken to make, with a count that is not known and with none.
const COUNTED_TRIPS: f32 = 16.0;
const UNCOUNTED_TRIPS: f32 = 4.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    /// Every trip is written out.
    Full(u32),
    /// Only the last copy tests the count. The odd trips, a constant number of them, run first.
    Partial { copies: u32, odd: u32 },
    /// The same, with the odd trips found at run time. The number of copies is a power of two.
    RunTime(u32),
    /// Every copy keeps its tests, which saves only the taken branch.
    Tested(u32),
}

impl Plan {
    /// How many trips share one test and one step of each pointer.
    pub fn trips_per_test(self) -> u32 {
        match self {
            Plan::Full(copies) | Plan::Partial { copies, .. } | Plan::RunTime(copies) => copies,
            Plan::Tested(_) => 1,
        }
    }
}

/// Whether the loop will cost nothing but its body, once it has a counter that runs down to zero.
pub fn is_free(function: &Function, model: &Model, body: &Body, found: &Recurrences) -> bool {
    let stays_straight = |value: Value| {
        !is_call(function, model, value)
            && !matches!(function[value].kind, Kind::Assembly(_))
            && (function[value].kind != Kind::Op(Op::Select))
    };
    model.has_free_loops() && body.blocks.len() == 1 && found.test.is_some() && body.nodes(function).all(stays_straight)
}

fn calls(function: &Function, model: &Model, body: &Body) -> bool {
    body.nodes(function)
        .any(|value| is_call(function, model, value) || matches!(function[value].kind, Kind::Assembly(_)))
}

/// For each loop, whether unrolling it and those that gain more for their size keeps the function's growth within bounds.
pub fn affordable(builder: &mut Builder, flow: &Flow, bodies: &[Body]) -> Vec<bool> {
    let (function, model) = (&*builder.function, builder.model);
    let mut affordable = vec![true; bodies.len()];
    if model.goal != tdl_tables::Goal::Speed {
        return affordable;
    }
    let (count, threshold) = (usize::from(model.tuning.unroll_count), usize::from(model.tuning.unroll_threshold));
    let size: usize = flow.graph.order.iter().map(|&block| function[block].nodes.len()).sum();
    let mut room = size / GROWTH_DIVISOR + GROWTH_THRESHOLDS * threshold;
    let growth = |(index, body): (usize, &Body)| {
        let nodes = body.nodes(function).count();
        let is_simple =
            body.exits.len() <= MAX_EXITS && body.blocks.len() <= MAX_BLOCKS && !calls(function, model, body);
        // The odd trips take nearly as many copies again.
        (is_simple && nodes <= threshold).then_some((index, 2 * (nodes * count.saturating_sub(1)).min(threshold)))
    };
    let mut growths: Vec<(usize, usize)> = bodies.iter().enumerate().filter_map(growth).collect();
    if growths.iter().map(|entry| entry.1).sum::<usize>() <= room {
        return affordable;
    }
    growths.sort_by_cached_key(|&(index, growth)| {
        let body = &bodies[index];
        let trips = match Recurrences::find(builder, flow, body, true).test.filter(|_| body.exits.len() == 1) {
            Some(test) => test.trips().map_or(COUNTED_TRIPS, |trips| trips as f32),
            None => UNCOUNTED_TRIPS,
        };
        // Guesses about the loops round it count for less than what is known of itself: by the power 5/16, made of
        // roots, since those are the same on every host.
        let fourth_root = flow.frequency[body.preheader.index()].sqrt().sqrt();
        let gain = fourth_root * fourth_root.sqrt().sqrt() * trips;
        std::cmp::Reverse((gain / growth.max(1) as f32).to_bits())
    });
    for (index, growth) in growths {
        (affordable[index], room) = (growth <= room, room.checked_sub(growth).unwrap_or(room));
    }
    affordable
}

/// The plan and the size of the body, or why the loop stays as it is.
pub fn plan(
    function: &Function,
    model: &Model,
    flow: &Flow,
    body: &Body,
    found: &Recurrences,
    demand: Option<&Demand>,
    is_affordable: bool,
) -> Result<(Plan, u32), String> {
    let (tuning, hint, test) = (model.tuning, function[body.latch].unroll, found.test.as_ref());
    if matches!(hint, Unroll::Disable | Unroll::Count(..=1)) {
        return Err("the source forbids it".into());
    } else if !body.strays.is_empty() {
        return Err("a value leaves it by exits that meet again".into());
    }
    let size = size(function, model, body, found);
    let trips = test.and_then(Test::trips);
    let fits = |copies: u64, limit: u64| copies.saturating_mul(size.into()) <= limit;
    let with_copies = |copies: u32| match trips {
        Some(trips) if trips <= copies.into() => Plan::Full(trips as u32),
        Some(trips) => Plan::Partial { copies, odd: (trips % u64::from(copies)) as u32 },
        None if test.is_some() && copies.is_power_of_two() && hint != Unroll::NoRuntime => Plan::RunTime(copies),
        None => Plan::Tested(copies),
    };
    match (hint, trips) {
        (Unroll::Full | Unroll::Enable, Some(trips)) if fits(trips, MAX_REQUESTED_SIZE) => {
            return Ok((Plan::Full(trips as u32), size));
        }
        (Unroll::Count(copies @ 2..), _) if fits(copies.into(), MAX_REQUESTED_SIZE) => {
            return Ok((with_copies(copies), size));
        }
        (Unroll::Enable, _) if fits(4, MAX_REQUESTED_SIZE) => {
            return Ok((with_copies(tuning.unroll_count.max(2).into()), size));
        }
        (Unroll::Unspecified | Unroll::NoRuntime, _) => {}
        _ => return Err("the source's request cannot be met".into()),
    }

    let always_pays = size < tuning.unroll_always_below.into();
    let refusal = if tuning.unroll_count < 2 {
        Some("the description turns unrolling off")
    } else if is_free(function, model, body, found) {
        Some("the processor counts it")
    } else if body.exits.len() > MAX_EXITS || body.blocks.len() > MAX_BLOCKS {
        Some("it has too many branches")
    } else if flow.frequency[body.header.index()] < COLD_FREQUENCY {
        Some("it is cold")
    } else if calls(function, model, body) {
        Some("it makes a call")
    } else if !is_affordable {
        Some("more frequent loops have used up what the function may grow by")
    } else if trips.is_none() && hint == Unroll::NoRuntime {
        Some("the source forbids a remainder")
    } else if test.is_none() && !always_pays {
        Some("its trips cannot be counted")
    } else {
        demand.filter(|demand| is_unrolled(function, body, found, demand)).map(|_| "it has been unrolled already")
    };
    if let Some(refusal) = refusal {
        return Err(refusal.into());
    }
    if let Some(trips) = trips.filter(|&trips| fits(trips, tuning.unroll_threshold.into())) {
        return Ok((Plan::Full(trips as u32), size));
    }

    let mut copies = u32::from(tuning.unroll_count);
    // Where the copies keep tests, or their own branches, more of them gain little.
    if test.is_none() || body.blocks.len() > 1 {
        copies = copies.min(MAX_BRANCHING_COPIES);
    }
    if tuning.unroll_live_out_limit {
        let live_outs = live_outs(function, flow, body, found, demand);
        copies /= live_outs.max(1);
        if copies <= 1 {
            return Err(format!("{live_outs} values outlive it"));
        }
    }
    while !always_pays && copies > 1 && !fits(copies.into(), tuning.unroll_threshold.into()) {
        copies /= 2;
    }
    if copies <= 1 {
        return Err(format!("a body of {size} is too large for the threshold of {}", tuning.unroll_threshold));
    }
    // Each value that has no register is spilled in every copy, and again round the code for the odd trips.
    let pressure = Pressure::of(function, model, flow, body, |_| false);
    copies >>= pressure.needed().saturating_sub(pressure.available).div_ceil(2).min(8);
    if copies <= 1 {
        return Err(format!("it needs {} registers of {}", pressure.needed(), pressure.available));
    }
    Ok((with_copies(if trips.is_some() { copies } else { 1 << copies.ilog2() }), size))
}

/// About how many instructions one trip takes, with a step and a test but without other arithmetic on counters.
fn size(function: &Function, model: &Model, body: &Body, found: &Recurrences) -> u32 {
    let of_node = |value: Value| match (function[value].kind, function[value].operands()) {
        (Kind::Phi(_) | Kind::Result(_) | Kind::Lifetime(..) | Kind::Op(Op::Trunc) | Kind::Lanes(Op::View), _) => 0,
        _ if found.get(value).is_some() => 0,
        (Kind::Op(Op::Select), _) => 2,
        (Kind::Op(op), &[first, ..])
            if !model.is_native(Signature { op, result: function[value].ty, operand: function[first].ty }) =>
        {
            EXPANDED_SIZE
        }
        _ => 1,
    };
    body.nodes(function).map(of_node).sum::<u32>() + body.blocks.len() as u32 + u32::from(!found.phis.is_empty())
}

/// The most values that outlive the loop at any one exit, other than addresses.
fn live_outs(function: &Function, flow: &Flow, body: &Body, found: &Recurrences, demand: Option<&Demand>) -> u32 {
    let is_address = |value: Value| {
        let streams = demand.iter().flat_map(|demand| &demand.groups).filter(|group| group.addresses);
        found.get(value).is_some_and(|own| {
            streams
                .clone()
                .any(|group| group.recurrence.step == own.step && own.start.above(&group.recurrence.start).is_some())
        })
    };
    let at_exit = |&(from, to): &_| {
        let passed = function.phis_of(to).iter().filter_map(|&phi| input(function, phi, from));
        let mut values: SmallVec<[Value; 8]> =
            passed.filter(|&value| body.defines(function, flow, value) && !is_address(value)).collect();
        values.sort_unstable();
        values.dedup();
        values.len() as u32
    };
    body.exits.iter().map(at_exit).max().unwrap_or(0)
}

/// Whether the body is already several copies of one: a stream is accessed at four or more even distances within one
/// step, or every operation comes a number of times that divides the step of the count.
fn is_unrolled(function: &Function, body: &Body, found: &Recurrences, demand: &Demand) -> bool {
    let is_tiled = |group: &Group| {
        let mut offsets: SmallVec<[i64; 8]> = group.uses.iter().map(|each| each.offset).collect();
        offsets.sort_unstable();
        offsets.dedup();
        let spacing = group.recurrence.step.as_constant().map(|step| step.unsigned_abs() / offsets.len() as u64);
        matches!(group.uses[0].kind, UseKind::Address(..))
            && offsets.len() >= 4
            && offsets.windows(2).all(|pair| Some(pair[0].abs_diff(pair[1])) == spacing)
    };
    let Some(test) = found.test.as_ref().filter(|test| test.step.unsigned_abs() > 1) else {
        return demand.groups.iter().any(is_tiled);
    };
    let mut counts = [0u64; Op::ALL.len()];
    for value in body.nodes(function).filter(|&value| found.get(value).is_none() && value != test.comparison) {
        if let Kind::Op(op) | Kind::Lanes(op) | Kind::Memory(op, _) = function[value].kind {
            counts[op as usize] += 1;
        }
    }
    let repeats =
        |copies: u64| test.step.unsigned_abs().is_multiple_of(copies) && counts.iter().all(|count| count % copies == 0);
    demand.groups.iter().any(is_tiled) || repeats(2) || repeats(3)
}
