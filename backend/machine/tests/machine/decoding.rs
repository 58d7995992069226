//! Every form of every built-in target, with random and edge operands: sampled, printed, assembled, decoded and printed.

use crate::support::*;
use tdl_tables::{Body, Features, Form, InstructionId, OperandKind, Subtarget, Target};
use tdlc_machine::{Decoded, Decoder, Forms, Sample, Sampler, disassemble_flat};

const SAMPLES_OF_A_FORM: usize = 6;

/// Processors that between them have every encoded form, each with the forms that no earlier one has.
fn covering(target: &'static Target) -> Vec<(Subtarget, Vec<(InstructionId, &'static Form)>)> {
    let forms =
        (0..).zip(target.instructions).flat_map(|(id, it)| it.forms.iter().map(move |form| (InstructionId(id), form)));
    let mut left: Vec<_> = forms.filter(|(_, form)| matches!(form.body, Body::Encoded(_))).collect();
    let mut processors = Vec::new();
    while let Some(&(_, wanted)) = left.first() {
        let relaxing = target.elf.relaxation.map_or(0, |relaxation| relaxation.requires.all.0);
        let with_it = target.cpus.iter().map(|cpu| {
            let implied = (0..).zip(target.features).filter(|(bit, _)| wanted.requires.all.0 >> bit & 1 != 0);
            let all = implied.fold(cpu.features.0 | wanted.requires.all.0, |all, (_, feature)| all | feature.implies.0);
            let rivals =
                (0..).zip(target.features).filter(|(_, feature)| feature.implies.0 & wanted.requires.none.0 != 0);
            let unwanted = rivals.fold(wanted.requires.none.0 | relaxing, |all, (bit, _): (u32, _)| all | 1 << bit);
            Subtarget { target, cpu: cpu.name, features: Features(all & !unwanted) }
        });
        let count = |subtarget: &Subtarget| left.iter().filter(|it| it.1.requires.holds(subtarget.features)).count();
        let subtarget = with_it.max_by_key(count).expect("a target has a CPU");
        let own: Vec<_> = left.extract_if(.., |it| it.1.requires.holds(subtarget.features)).collect();
        assert!(!own.is_empty());
        processors.push((subtarget, own));
    }
    processors
}

fn on_every_processor(check: impl Fn(Subtarget, &[(InstructionId, &'static Form, Sample)])) {
    for (subtarget, own) in tdlc_targets::ALL.iter().flat_map(|target| covering(target)) {
        let forms = Forms::new(subtarget);
        let (mut sampler, mut samples) = (Sampler::new(&forms, 2), Vec::new());
        for (id, form) in own {
            samples.extend((0..SAMPLES_OF_A_FORM).map_while(|_| Some((id, form, sampler.sample(id, form)?))));
        }
        check(subtarget, &samples);
    }
}

/// The text of some bytes, which must assemble to them again.
fn round_trip(subtarget: Subtarget, bytes: &[u8]) -> String {
    let text = disassemble_flat(subtarget, bytes, 0x4000).unwrap().text;
    let object = assemble(subtarget, &text).unwrap_or_else(|error| panic!("{}: {error}", subtarget.cpu));
    let (text, read) = (String::from_utf8(text).unwrap(), section(&object, ".text"));
    if let Some(at) = (0..bytes.len().max(read.len())).find(|&at| bytes.get(at) != read.get(at)) {
        let is_near =
            |line: &&str| (at.saturating_sub(8)..at + 4).any(|at| line.contains(&format!(" {:x}:", 0x4000 + at)));
        let near: Vec<_> = text.lines().filter(is_near).collect();
        panic!("{}: the bytes differ at {:x}:\n{}", subtarget.cpu, 0x4000 + at, near.join("\n"));
    }
    text
}

#[test]
fn decoding_a_sample_gives_its_form_and_its_text() {
    on_every_processor(|subtarget, samples| {
        let (target, decoder) = (subtarget.target, Decoder::new(subtarget));
        for (_, form, Sample { text, bytes, .. }) in samples {
            let is_own = |it: &Decoded| std::ptr::eq(it.form, *form);
            let first = decoder.decode(bytes, None).unwrap_or_else(|| panic!("`{text}` does not decode"));
            let predicate = first.covers(target).next().filter(|_| !is_own(&first));
            let start = if predicate.is_some() { first.form.bytes.into() } else { 0 };
            let read = decoder.readings(&bytes[start..], predicate).find(is_own);
            let read = read.unwrap_or_else(|| panic!("`{text}` does not decode to its form"));
            // A sample gives a name to the place that it refers to, in a line of its own.
            let mut expected = text.split_whitespace().collect::<Vec<_>>().join(" ");
            if let Some((name, rest)) = expected.strip_prefix(".set ").and_then(|rest| rest.split_once(", .")) {
                let (distance, rest) = rest.split_once(' ').unwrap();
                expected = rest.replace(
                    name,
                    &format!("{:#x}", distance.parse::<i64>().unwrap() as u64 & target.link_address().mask()),
                );
            }
            let printed = read.text(target, start as u64);
            let is_absolute =
                !text.contains(".set") && (0..form.accepts.len() as u8).any(|it| read.address(target, it, 0).is_some());
            assert!(
                is_absolute || format!(" {expected} ").contains(&format!(" {printed} ")),
                "`{expected}` decodes to `{printed}`"
            );
        }
    });
}

#[test]
fn every_form_is_disassembled_to_its_bytes() {
    on_every_processor(|subtarget, samples| {
        // What a literal load refers to is shown as data, and so would hide other samples.
        let loads_literal = |id: InstructionId| {
            subtarget.target[id].operands.iter().any(|it| matches!(it.kind, OperandKind::Literal(_)))
        };
        let (chosen, others): (Vec<_>, Vec<_>) = samples
            .iter()
            .partition(|(id, _, sample)| sample.is_chosen && !loads_literal(*id) && !sample.text.contains(".inst"));
        let bytes = |samples: &[&(_, _, Sample)]| samples.iter().flat_map(|it| it.2.bytes.clone()).collect::<Vec<_>>();
        round_trip(subtarget, &bytes(&others));
        let text = round_trip(subtarget, &bytes(&chosen));
        let is_raw =
            |line: &&str| [".inst", ".byte", ".short", ".long", ".zero"].iter().any(|it| line.trim().starts_with(it));
        let raw: Vec<_> = text.lines().filter(is_raw).collect();
        assert!(
            raw.is_empty(),
            "{}: the compiler's own instructions are shown as numbers:\n{}",
            subtarget.cpu,
            raw.join("\n")
        );
    });
}

#[test]
fn any_bytes_are_disassembled_to_themselves() {
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 56) as u8
    };
    for (subtarget, _) in tdlc_targets::ALL.iter().flat_map(|target| covering(target)) {
        round_trip(subtarget, &(0..6001).map(|_| random()).collect::<Vec<_>>());
    }
}
