//! Reads the records of each kind into the tables. Each record is read even if another has a mistake.

mod convention;
mod firmware;
mod form;
mod instruction;
mod linking;
mod meaning;
mod object;
mod pipeline;
mod read;
mod register;
mod rule;
mod unwind;

use crate::diagnostic::{Checked, Failed};
use crate::evaluate::{Convert, Deferred, Evaluator, Fields, Kind, Value, WrittenLowering};
use crate::{Span, derive, syntax};
use read::{absent, at_most_one, each, leak, only, with_default};
use tdl_tables::{CodeMemory, Cpu, Feature, Features, Target, Triple, Tuning, When};

/// The features, with all that they imply.
fn implied(features: &[Feature], set: Features) -> Features {
    let members = features.iter().enumerate().filter(|(index, _)| set.0 >> index & 1 != 0);
    Features(members.fold(set.0, |all, (_, feature)| all | feature.implies.0))
}

/// The tables, and the written rules that they start with. Lenient ones only leave out faulty forms and rules, so
/// that more mistakes can be sought in the rest.
pub fn tables(evaluator: &mut Evaluator, is_lenient: bool) -> Checked<(&'static Target, Vec<Deferred<syntax::Rule>>)> {
    if evaluator.has_stopped() {
        return Err(Failed);
    }
    let word = evaluator.word(Span::default())?;
    evaluator.global_type("boolean", Span::default())?;

    let features = features(evaluator);
    let known = features.as_ref().map_or(&[][..], |features| *features);
    let cpus = each(evaluator, Kind::Cpu, |cpu| {
        Ok(Cpu { name: cpu.leaked_name()?, features: implied(known, cpu.or("features", Features(0))?) })
    });
    let pipelines = each(evaluator, Kind::Pipeline, pipeline::pipeline);
    let tunings = each(evaluator, Kind::Tuning, tuning);
    let registers = each(evaluator, Kind::Register, register::register);
    let classes = each(evaluator, Kind::RegisterClass, register::register_class);
    let code_memory = at_most_one(evaluator, Kind::CodeMemory, code_memory);
    let frame = only(evaluator, Kind::Frame, register::frame);
    let conventions = each(evaluator, Kind::CallingConvention, convention::convention);
    let conditions = each(evaluator, Kind::Condition, instruction::condition);
    let instructions = instruction::instructions(evaluator, is_lenient);
    let prefixes = instruction::prefixes(evaluator);
    let (mut rules, mut kept, mut intrinsics) = (Vec::new(), Vec::new(), Vec::new());
    for written in evaluator.rules.clone() {
        if firmware::named_pattern(&written.syntax).is_some() {
            intrinsics.extend(firmware::intrinsic_rule(evaluator, &written, false));
        } else if let Ok(rule) = rule::rule(evaluator, &written) {
            rules.push(rule);
            kept.push(written);
        }
    }
    let mut lowerings = Vec::new();
    for written in evaluator.lowerings.clone().iter().rev() {
        match written {
            WrittenLowering::Rewrite(named) if firmware::named_pattern(&named.syntax).is_some() => {
                intrinsics.extend(firmware::intrinsic_rule(evaluator, named, true));
            }
            _ => lowerings.extend(rule::lowering(evaluator, written)),
        }
    }
    let modifiers = each(evaluator, Kind::Modifier, object::modifier);
    let relocations = each(evaluator, Kind::Relocation, object::relocation);
    let elf = only(evaluator, Kind::Elf, object::elf);
    let assembly = only(evaluator, Kind::Assembly, object::assembly);
    evaluator.check_unused_immediates();

    let target = only(evaluator, Kind::Target, |record| {
        let name = record.leaked_name();
        let data_layout = record.required("data_layout");
        let big_endian = record.or("big_endian", false);
        let encoding_unit = record.power_of_two("encoding_unit", None);
        let code_alignment = code_alignment(record);
        let triples = triples(record, known);
        let abis = record.keyed::<&str, Features>("abi")?;
        Ok(Target {
            name: name?,
            data_layout: data_layout?,
            word_bits: word.bits,
            big_endian: big_endian?,
            encoding_unit: encoding_unit?,
            code_alignment: code_alignment?,
            code_memory: code_memory?,
            features: features?,
            cpus: cpus?,
            triples: triples?,
            abis: leak(abis.into_iter().map(|(name, set)| (name, implied(known, set))).collect()),
            pipelines: pipelines?,
            tunings: with_default(tunings?.iter().rev().copied().collect(), Tuning::DEFAULT),
            registers: registers?,
            classes: classes?,
            frame: frame?,
            conventions: conventions?,
            immediates: leak(record.evaluator.immediates.clone()),
            conditions: conditions?,
            instructions: instructions?,
            prefixes,
            rules: &[],
            lowerings: leak(lowerings),
            firmware: firmware::firmware(record, intrinsics)?,
            modifiers: modifiers?,
            relocations: relocations?,
            elf: linking::with_mapping_symbols(elf?, &record.evaluator.immediates),
            assembly: assembly?,
        })
    })?;
    if evaluator.has_stopped() || !is_lenient && !evaluator.mistakes().is_empty() {
        return Err(Failed);
    }
    if target.conventions.is_empty() {
        return Err(absent(evaluator, Kind::CallingConvention));
    }
    register::check_parts(evaluator, target.registers)?;
    let origins: Vec<_> =
        evaluator.all(Kind::Condition).iter().map(|&each| evaluator.files.origin(evaluator[each].span)).collect();
    let derived = derive::derive(target, &rules, &origins).map_err(|problems| {
        problems
            .into_iter()
            .for_each(|(origin, message)| _ = evaluator.plain_error(evaluator.files.span_of(origin), message));
        Failed
    });
    Ok((Box::leak(Box::new(derived?)), kept))
}

fn features(evaluator: &mut Evaluator) -> Checked<&'static [Feature]> {
    let direct = each(evaluator, Kind::Feature, |feature| {
        let (implies, parts) = (feature.or("implies", Features(0))?, feature.or("parts", Features(0))?);
        Ok(Feature { name: feature.leaked_name()?, implies: Features(implies.0 | parts.0), parts })
    });
    let mut features = direct?.to_vec();
    // Each round doubles the length of the chains that are closed.
    for _ in 0..u128::BITS.ilog2() {
        features = features.iter().map(|each| Feature { implies: implied(&features, each.implies), ..*each }).collect();
    }
    Ok(leak(features))
}

fn code_memory(record: &mut Fields) -> Checked<CodeMemory> {
    let memory = CodeMemory {
        space: record.or("space", 0)?,
        unit_bits: record.or("unit_bits", 8)?,
        data_origin: record.required("data_origin")?,
        section: record.optional("section")?,
        pointer: record.optional("pointer")?,
    };
    let word = record.evaluator.word(record.span)?;
    let mistake = if !(8..=64).contains(&memory.unit_bits) {
        "`unit_bits` is between 8 and 64"
    } else if memory.data_origin == 0 || u64::from(memory.data_origin) & word.mask() != 0 {
        "`data_origin` lies above the code, and has only zeros in the bits of a pointer"
    } else if memory.unit_bits > 8 && memory.pointer.is_none() {
        "code that is not addressed by the byte needs a relocation as its `pointer`"
    } else {
        return Ok(memory);
    };
    Err(record.blame(mistake.into()))
}

fn code_alignment(target: &mut Fields) -> Checked<&'static [When<u8>]> {
    target.power_of_two::<u8>("code_alignment", None)?;
    let all = target.first_holding::<u8>("code_alignment")?;
    if all.iter().any(|entry| !entry.value.is_power_of_two()) {
        return Err(target.blame("`code_alignment` must be a power of two".into()));
    }
    Ok(leak(all))
}

fn triples(target: &mut Fields, known: &[Feature]) -> Checked<&'static [Triple]> {
    let mut triples = Vec::new();
    for entry in target.entries("triple")? {
        let (cpus, others): (Vec<Value>, _) =
            entry.value.leaves().into_iter().partition(|item| target.evaluator.record_of(item, Kind::Cpu).is_some());
        let cpu = match cpus[..] {
            [] => None,
            [Value::Record(cpu)] => Some(target.evaluator.fields(cpu).leaked_name()?),
            _ => return target.fail(entry.span, "a triple has at most one default CPU"),
        };
        let features = implied(known, Features::convert(target.evaluator, &Value::list(others), entry.span)?);
        triples.push(Triple { pattern: target.key(&entry)?, cpu, features });
    }
    Ok(leak(triples))
}

fn tuning(record: &mut Fields) -> Checked<When<Tuning>> {
    let value = Tuning {
        taken_branch: record.or("taken_branch", Tuning::DEFAULT.taken_branch)?,
        misaligned_access: record.or("misaligned_access", Tuning::DEFAULT.misaligned_access)?,
        unroll_count: record.or("unroll_count", Tuning::DEFAULT.unroll_count)?,
        unroll_threshold: record.or("unroll_threshold", Tuning::DEFAULT.unroll_threshold)?,
        unroll_always_below: record.or("unroll_always_below", Tuning::DEFAULT.unroll_always_below)?,
        unroll_live_out_limit: record.or("unroll_live_out_limit", Tuning::DEFAULT.unroll_live_out_limit)?,
    };
    Ok(When { requires: record.requires, value })
}
