//! Switches: sorted cases become ranges, runs of those become bit tests and jump tables, and a search finds the run.
//!
//! A table's cost is a fixed part plus so much for each value that it spans. So the best start for a table that ends
//! at a given case is a running minimum, and the cheapest cover of all the cases takes one pass.

use super::emitter::{Emitter, Number};
use super::function::{Translator, likelihood};
use crate::ir::lir::{Block, Terminator, Value};
use smallvec::SmallVec;
use std::cell::LazyCell;
use tdl_tables::{Goal, Op, Type};
use tdlc_ir::{InstructionId, Opcode};

// Costs, in eighths of an instruction.
const EQUALITY: i128 = 16;
const RANGE: i128 = 24;
const TABLE: i128 = 44;
/// Checking the range and making the bit, and then testing it for each target.
const BIT_TEST: (i128, i128) = (36, 34);
const IRREGULAR_MASK: i64 = 0x2c71_9a53;
const MOST_BIT_TARGETS: usize = 3;

/// Consecutive values with one target.
#[derive(Clone, Copy)]
struct Range {
    low: i64,
    high: i64,
    target: Block,
    weight: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum How {
    Compare,
    Bits,
    Table,
}

/// Ranges that are told apart at once.
#[derive(Clone, Copy)]
struct Cluster<'r> {
    how: How,
    ranges: &'r [Range],
}

impl Cluster<'_> {
    fn bounds(&self) -> (i64, i64) {
        (self.ranges[0].low, self.ranges[self.ranges.len() - 1].high)
    }

    fn weight(&self) -> u64 {
        self.ranges.iter().map(|range| range.weight).sum()
    }
}

/// Where the values that no case names go.
#[derive(Clone, Copy)]
struct Otherwise {
    block: Block,
    unreachable: bool,
    weight: u64,
}

struct Case {
    value: Number,
    target: Block,
    weight: u64,
}

impl Translator<'_> {
    pub fn switch(&mut self, id: InstructionId) {
        let body = self.body;
        let (operands, successors) = (body.operands(id), body.successors(self.current));
        let weight =
            |index| body.branch_weights(id).and_then(|weights| weights.get(index)).map_or(0, |&at| u64::from(at));
        let unreachable = body.instructions(successors[0]).len() == 1
            && body[body.terminator(successors[0])].opcode == Opcode::Unreachable;
        let otherwise = Otherwise { block: Block(successors[0].0), unreachable, weight: weight(0) };
        let case =
            |at: usize| Case { value: self.number(operands[at]), target: Block(successors[at].0), weight: weight(at) };
        let mut cases: Vec<_> = (1..operands.len()).filter(|&at| successors[at] != successors[0]).map(case).collect();
        let number = self.number(operands[0]);
        let emit = &mut self.emit;

        // A wide number is switched on a word at a time, from the top.
        let signed = prefers_signs(emit, &number, &cases);
        let words = emit.extended(&number, signed);
        cases.iter_mut().for_each(|case| case.value.parts = emit.extended(&case.value, signed));
        let word_of =
            |emit: &Emitter, case: &Case, at: usize| emit.build.function.constant(case.value.parts[at]).unwrap_or(0);
        let mut work = vec![(emit.build.block, &mut cases[..], words.len() - 1)];
        while let Some((block, cases, at)) = work.pop() {
            cases.sort_by_key(|case| word_of(emit, case, at));
            let mut ranges = Vec::new();
            for alike in cases.chunk_by_mut(|a, b| a.value.parts[at] == b.value.parts[at]) {
                let (value, weight) = (word_of(emit, &alike[0], at), alike.iter().map(|case| case.weight).sum());
                let target = if at == 0 { alike[0].target } else { emit.build.function.add_block() };
                ranges.push(Range { low: value, high: value, target, weight });
                if at > 0 {
                    work.push((target, alike, at - 1));
                }
            }
            emit.build.block = block;
            let bits = if at == words.len() - 1 { emit.top_bits(&number) } else { emit.word_bits };
            let bounds = bounds(emit, words[at], bits, signed);
            switch_on_word(emit, words[at], bounds, ranges, otherwise);
        }
    }
}

/// Whether to extend a narrow number by its sign: if only that is free, or if it brings the cases closer.
fn prefers_signs(emit: &mut Emitter, number: &Number, cases: &[Case]) -> bool {
    let [zeros, signs] = [false, true].map(|signed| emit.is_extended(number, signed));
    if zeros || signs {
        return !zeros;
    }
    let [by_zeros, by_signs] = [false, true].map(|signed| {
        let values = cases.iter().map(|case| {
            let value = emit.extended_top(&case.value, signed);
            emit.build.function.constant(value).unwrap_or(0)
        });
        let (low, high) = values.fold((i64::MAX, i64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        high.abs_diff(low)
    });
    by_signs < by_zeros
}

/// The least and the greatest that a value extended from `bits` can be, read as signed.
fn bounds(emit: &Emitter, value: Value, bits: u32, signed: bool) -> (i64, i64) {
    let (ty, known) = (emit.build.ty(value), emit.build.known(value));
    let width = u32::from(ty.bits);
    let possible = !known.zeros & if signed { ty.mask() } else { Type::int(bits as u8).mask() };
    if possible >> (width - 1) == 0 {
        return (0, possible as i64);
    }
    let magnitude = (width - u32::from(known.sign_bits)).min(bits - 1);
    (-1 << magnitude, !(-1 << magnitude))
}

fn switch_on_word(
    emit: &mut Emitter,
    mut value: Value,
    mut bounds: (i64, i64),
    mut ranges: Vec<Range>,
    otherwise: Otherwise,
) {
    ranges.retain(|range| (bounds.0..=bounds.1).contains(&range.low));
    ranges.dedup_by(|next, last| {
        let joins = next.target == last.target && (otherwise.unreachable || next.low - 1 == last.high);
        if joins {
            (last.high, last.weight) = (next.high, last.weight + next.weight);
        }
        joins
    });
    let (Some(first), Some(last)) = (ranges.first().copied(), ranges.last().copied()) else {
        return emit.build.terminate(Terminator::Jump(otherwise.block));
    };
    if otherwise.unreachable {
        bounds = (first.low, last.high);
    }
    let ty = emit.build.ty(value);
    if pays_to_rebase(emit, ty, &ranges) {
        value = emit.build.with_constant(Op::Sub, value, first.low);
        ranges.iter_mut().for_each(|range| (range.low, range.high) = (range.low - first.low, range.high - first.low));
        let everything = (-1 << (ty.bits - 1), !(-1 << (ty.bits - 1)));
        bounds = if otherwise.unreachable { (0, last.high - first.low) } else { everything };
    }
    let clusters = cluster(emit, &ranges);
    let longest_chain = match emit.model.goal {
        Goal::Speed => 3,
        Goal::Size => 6,
        Goal::MinSize => usize::MAX,
    };
    let mut work = vec![(emit.build.block, &clusters[..], bounds)];
    while let Some((block, clusters, bounds)) = work.pop() {
        emit.build.block = block;
        if clusters.len() <= longest_chain {
            chain(emit, value, clusters, bounds, otherwise);
            continue;
        }
        let (below, above) = clusters.split_at(clusters.len() / 2);
        let pivot = above[0].bounds().0;
        let targets = [emit.build.function.add_block(), emit.build.function.add_block()];
        let condition = emit.build.with_constant(Op::Slt, value, pivot);
        let [yes, no] = [below, above].map(|side| side.iter().map(Cluster::weight).sum());
        emit.build.terminate(Terminator::Branch { condition, targets, likelihood: likelihood(yes, no) });
        work.extend([(targets[1], above, (pivot, bounds.1)), (targets[0], below, (bounds.0, pivot - 1))]);
    }
}

/// Whether the cases are dear constants that are cheap once the first is taken from them.
fn pays_to_rebase(emit: &Emitter, ty: Type, ranges: &[Range]) -> bool {
    let (base, model) = (ranges[0].low, emit.model);
    let total = |base: i64| ranges.iter().map(|range| model.constant_cost(ty, range.low - base)).sum::<u32>();
    ranges.len() > 2
        && base != 0
        && ranges[ranges.len() - 1].high.abs_diff(base) <= (ty.mask() >> 1).min(u16::MAX.into())
        && total(base) + model.constant_cost(ty, base) + 2 * model.plain_cost() < total(0)
}

fn cluster<'r>(emit: &Emitter, ranges: &'r [Range]) -> Vec<Cluster<'r>> {
    // An entry is a byte; for speed, a sparser table still beats a search.
    let entry: i128 =
        if emit.model.goal == Goal::Speed { 1 } else { (8 / emit.model.roles.plain_bytes.clamp(2, 8)).into() };
    let (model, word) = (emit.model, emit.word);
    // A mask of more than a byte is priced as one with no pattern to it.
    let wide_mask = LazyCell::new(|| {
        let dearer = model.constant_cost(word, IRREGULAR_MASK).saturating_sub(model.plain_cost());
        if model.goal == Goal::Speed { 0 } else { i128::from(8 * dearer / model.plain_cost()) }
    });
    let has_tables = emit.may_use_tables && emit.model.has_dispatch();
    // For the first so many ranges: the least cost, and where and how its last cluster starts.
    let mut best = vec![(0, 0, How::Compare)];
    let mut table_start = (i128::MAX, 0);
    for (last, range) in ranges.iter().enumerate() {
        let alone = if range.low == range.high { EQUALITY } else { RANGE };
        let mut choice = (best[last].0 + alone, last, How::Compare);
        let mut targets: SmallVec<[Block; 4]> = SmallVec::new();
        for (first, earlier) in ranges[..=last].iter().enumerate().rev() {
            if !targets.contains(&earlier.target) {
                targets.push(earlier.target);
            }
            if targets.len() > MOST_BIT_TARGETS || range.high.abs_diff(earlier.low) >= emit.word_bits.into() {
                break;
            }
            let mut cost = best[first].0 + BIT_TEST.0 + BIT_TEST.1 * targets.len() as i128;
            if cost < choice.0 && range.high.abs_diff(earlier.low) >= 8 {
                cost += *wide_mask * targets.len() as i128;
            }
            if cost < choice.0 {
                choice = (cost, first, How::Bits);
            }
        }
        table_start = table_start.min((best[last].0 - entry * i128::from(range.low), last));
        let cost = table_start.0 + entry * (i128::from(range.high) + 1) + TABLE;
        if has_tables && cost < choice.0 {
            choice = (cost, table_start.1, How::Table);
        }
        best.push(choice);
    }
    let mut clusters = Vec::new();
    let mut end = ranges.len();
    while end > 0 {
        let (_, start, how) = best[end];
        clusters.push(Cluster { how, ranges: &ranges[start..end] });
        end = start;
    }
    clusters.reverse();
    clusters
}

/// Tests the clusters one after another.
fn chain(emit: &mut Emitter, value: Value, clusters: &[Cluster], mut bounds: (i64, i64), otherwise: Otherwise) {
    let mut order: SmallVec<[Cluster; 4]> = clusters.into();
    if emit.model.goal != Goal::MinSize {
        order.sort_by_key(|cluster| std::cmp::Reverse((cluster.weight(), cluster.how == How::Table)));
    }
    let mut weight_left = otherwise.weight + clusters.iter().map(Cluster::weight).sum::<u64>();
    for (index, &cluster) in order.iter().enumerate() {
        let is_last = index + 1 == order.len();
        let (low, high) = cluster.bounds();
        let certain = (low <= bounds.0 && high >= bounds.1) || (is_last && otherwise.unreachable);
        let next = if is_last { otherwise.block } else { emit.build.function.add_block() };
        weight_left -= cluster.weight();
        let likelihood = likelihood(cluster.weight(), weight_left);
        if cluster.how == How::Compare {
            let targets = [cluster.ranges[0].target, next];
            let terminator = match certain {
                true => Terminator::Jump(targets[0]),
                false => {
                    Terminator::Branch { condition: within(emit, value, (low, high), bounds), targets, likelihood }
                }
            };
            emit.build.terminate(terminator);
        } else {
            // Starting from zero saves a subtraction, unless that takes in values that belong to other clusters.
            let (reach, spans) = if cluster.how == How::Bits { (emit.word_bits.into(), high) } else { (3, low) };
            let alone = order.len() == 1 || (is_last && cluster.how == How::Bits);
            let base = if low > 0 && spans < reach && alone { 0 } else { low };
            let index = emit.build.with_constant(Op::Sub, value, base);
            if !certain && (base > bounds.0 || high < bounds.1) {
                let condition = emit.build.with_constant(Op::Ule, index, high - base);
                let inside = emit.build.function.add_block();
                emit.build.terminate(Terminator::Branch { condition, targets: [inside, next], likelihood });
                emit.build.block = inside;
            }
            match cluster.how {
                How::Bits => test_bits(emit, index, base, cluster.ranges, otherwise),
                _ => jump_through_table(emit, index, base, cluster.ranges, otherwise),
            }
        }
        if low <= bounds.0 {
            bounds.0 = high.saturating_add(1);
        } else if high >= bounds.1 {
            bounds.1 = low - 1;
        }
        emit.build.block = next;
    }
}

fn within(emit: &mut Emitter, value: Value, (low, high): (i64, i64), bounds: (i64, i64)) -> Value {
    let build = &mut emit.build;
    match () {
        _ if low == high => build.with_constant(Op::Eq, value, low),
        _ if low == 0 => build.with_constant(Op::Ule, value, high),
        _ if low <= bounds.0 => build.with_constant(Op::Sle, value, high),
        _ if high >= bounds.1 => build.with_constant(Op::Sge, value, low),
        _ => {
            let offset = build.with_constant(Op::Sub, value, low);
            build.with_constant(Op::Ule, offset, high.wrapping_sub(low))
        }
    }
}

fn jump_through_table(emit: &mut Emitter, index: Value, base: i64, ranges: &[Range], otherwise: Otherwise) {
    let hole = if otherwise.unreachable { ranges[0].target } else { otherwise.block };
    let mut targets = Vec::new();
    for range in ranges {
        targets.resize((range.low - base) as usize, hole);
        targets.resize((range.high - base) as usize + 1, range.target);
    }
    let index = emit.convert(index, emit.word, false);
    emit.build.terminate(Terminator::Table { index, targets });
}

fn test_bits(emit: &mut Emitter, index: Value, base: i64, ranges: &[Range], otherwise: Otherwise) {
    let mut masks: SmallVec<[(Block, u64); MOST_BIT_TARGETS]> = SmallVec::new();
    for range in ranges {
        let bits = u64::MAX >> (63 - (range.high - range.low)) << (range.low - base);
        match masks.iter_mut().find(|mask| mask.0 == range.target) {
            Some(mask) => mask.1 |= bits,
            None => masks.push((range.target, bits)),
        }
    }
    masks.sort_by_key(|mask| std::cmp::Reverse(mask.1.count_ones()));
    let all = masks.iter().fold(0, |all, mask| all | mask.1);
    let exhaustive = otherwise.unreachable || all & all.wrapping_add(1) == 0;
    let last = if exhaustive { masks.pop().map_or(otherwise.block, |mask| mask.0) } else { otherwise.block };
    let index = if all > emit.build.ty(index).mask() { emit.convert(index, emit.word, false) } else { index };
    let ty = emit.build.ty(index);
    let one = emit.build.constant(ty, 1);
    let bit = emit.build.binary(Op::Shl, one, index);
    for &(target, mask) in &masks {
        let condition = if mask.is_power_of_two() {
            emit.build.with_constant(Op::Eq, index, mask.ilog2().into())
        } else {
            let mask = emit.build.constant(ty, mask as i64);
            let (tested, by) =
                if masks.len() == 1 { (emit.build.binary(Op::LShr, mask, index), one) } else { (bit, mask) };
            let tested = emit.build.binary(Op::And, tested, by);
            emit.build.with_constant(Op::Ne, tested, 0)
        };
        if target == masks[masks.len() - 1].0 {
            return emit.build.terminate(Terminator::Branch { condition, targets: [target, last], likelihood: None });
        }
        let next = emit.build.function.add_block();
        emit.build.terminate(Terminator::Branch { condition, targets: [target, next], likelihood: None });
        emit.build.block = next;
    }
    emit.build.terminate(Terminator::Jump(last));
}
