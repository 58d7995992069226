//! `tdlc verify`: each form's text, given to an outside assembler, must come back as the form's bits, and
//! with a symbol as its relocation.

mod assembler;
mod relocations;

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tdl_tables::{Body, Form, Instruction, InstructionId};
use tdlc_codegen::Inquiry;
use tdlc_machine::{Code, Forms, Item, Output, Sample, Sampler};

use super::Subcommand;
use crate::processor::{self, lacking, place};
use crate::table::counted;
use assembler::{Answer, Assembler, Verdict};

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "verify",
    about: "Check every form and relocation against an outside assembler",
    arguments,
    run,
};

fn arguments(command: Command) -> Command {
    let value = |name, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let skip = value("skip", "INSTRUCTION", "Leave out the instructions with this name or mnemonic");
    command.args(processor::arguments()).args([
        value("samples", "N", "Sets of operands for each form")
            .value_parser(value_parser!(u16).range(1..=4096))
            .default_value("24"),
        value("seed", "N", "Chooses the operands").value_parser(value_parser!(u64)).default_value("1"),
        skip.action(ArgAction::Append).value_delimiter(','),
        Arg::new("assembler")
            .value_name("ASSEMBLER")
            .value_parser(value_parser!(OsString))
            .num_args(1..)
            .last(true)
            .required(true)
            .help("A command that writes ELF. `{input} -o {output}` is added unless it has those words"),
    ])
}

struct Subject {
    instruction: &'static Instruction,
    form: &'static Form,
    samples: Vec<Sample>,
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let subtarget = processor::chosen(matches)?;
    let (target, forms) = (subtarget.target, &Forms::new(subtarget));
    let mut skipped = Vec::new();
    for name in matches.get_many::<String>("skip").into_iter().flatten() {
        let named = Inquiry::new(Some(name.clone()));
        if !target.instructions.iter().any(|instruction| named.asks_about(instruction)) {
            return Err(format!("tdlc: error: `{}` has no instruction `{name}`\n", target.name));
        }
        skipped.push(named);
    }
    let words: Vec<_> = matches.get_many::<OsString>("assembler").into_iter().flatten().cloned().collect();
    let assembler = Assembler::new(words.clone(), subtarget)?;

    let count = matches.get_one::<u16>("samples").copied().unwrap_or(1);
    let mut sampler = Sampler::new(forms, matches.get_one("seed").copied().unwrap_or(1));
    let (mut subjects, mut absent) = (Vec::new(), BTreeMap::<String, usize>::new());
    for (instruction, id) in target.instructions.iter().zip((0..).map(InstructionId)) {
        // A sequence is right if the forms of its steps are.
        for form in instruction.forms.iter().filter(|form| matches!(form.body, Body::Encoded(_))) {
            if skipped.iter().any(|name| name.asks_about(instruction)) {
                *absent.entry("left out by --skip".into()).or_default() += 1;
            } else if !form.requires.holds(subtarget.features) {
                *absent.entry(format!("for -mattr={}", lacking(subtarget, form.requires))).or_default() += 1;
            } else {
                let mut samples: Vec<_> = (0..count).map_while(|_| sampler.sample(id, form)).collect();
                samples.sort_by(|one, other| one.text.cmp(&other.text));
                samples.dedup_by(|one, other| one.text == other.text);
                subjects.push(Subject { instruction, form, samples });
            }
        }
    }
    let answers = assembler.answer(&subjects.iter().map(|subject| &subject.samples[..]).collect::<Vec<_>>())?;

    let (mut text, mut notes, mut agreeing, mut wrong) = (String::new(), String::new(), 0, 0);
    for (subject, answers) in subjects.iter().zip(&answers) {
        let form = format!("{}: {}", place(subject.form.origin), subject.instruction.name);
        match judge(forms, subject, answers) {
            Verdict::Agrees => agreeing += 1,
            Verdict::Unchecked(reason) => notes += &format!("not checked: {form}: {reason}\n"),
            Verdict::Wrong(fault) => {
                wrong += 1;
                text += &format!("error: {form}: {fault}\n");
            }
        }
    }
    let unchecked = subjects.len() - agreeing - wrong + absent.values().sum::<usize>();
    let is_wanted = |id: InstructionId| !skipped.iter().any(|name| name.asks_about(&target[id]));
    let mut counts = [0; 3];
    for (name, verdict) in relocations::verify(forms, &mut sampler, words, &is_wanted)? {
        match verdict {
            Verdict::Agrees => counts[0] += 1,
            Verdict::Wrong(fault) => {
                counts[1] += 1;
                text += &format!("error: the relocation {name}: {fault}\n");
            }
            Verdict::Unchecked(reason) => {
                counts[2] += 1;
                notes += &format!("not checked: the relocation {name}: {reason}\n");
            }
        }
    }
    text += &notes;
    text.extend(absent.iter().map(|(reason, &count)| format!("not checked: {} {reason}\n", counted(count, "form"))));
    let compared =
        answers.iter().flatten().filter(|answer| matches!(answer, Answer::Bytes(_) | Answer::Relocated(..))).count();
    let (name, cpu, compared) = (target.name, subtarget.cpu, counted(compared, "sample"));
    text += &format!("{name} for {cpu}: {agreeing} forms agree, {wrong} wrong, {unchecked} not checked; {compared}\n");
    text += &format!("{} relocations agree, {} wrong, {} not checked\n", counts[0], counts[1], counts[2]);
    crate::print(&text)?;
    if wrong + counts[1] == 0 && agreeing > 0 { Ok(()) } else { Err(String::new()) }
}

fn judge(forms: &Forms, subject: &Subject, answers: &[Answer]) -> Verdict {
    let (mut agreed, mut reason) = (false, "no operands without a symbol were found that fit it".to_owned());
    for (sample, answer) in subject.samples.iter().zip(answers) {
        let line = sample.line();
        match answer {
            Answer::Bytes(theirs) | Answer::Relocated(theirs, _) if *theirs == sample.bytes => agreed = true,
            // Text for a form that the compiler would not choose may well stand for a better one.
            Answer::Bytes(theirs)
                if !sample.is_chosen
                    && (theirs.len() < sample.bytes.len() || ours(forms, sample).as_ref() == Some(theirs)) =>
            {
                reason = format!("the assembler prefers another form for `{line}`, as tdlc does");
            }
            Answer::Bytes(theirs) => {
                let [ours, theirs] =
                    [&sample.bytes, theirs].map(|it| Answer::Bytes(it.clone()).show(forms.subtarget.target));
                return Verdict::Wrong(format!("`{line}`\n  the description: {ours}\n  the assembler:   {theirs}"));
            }
            Answer::Refused(complaint) if subject.form.assembler_only => {
                reason = format!("the compiler never writes `{line}`, which the assembler refuses: {complaint}");
            }
            Answer::Refused(complaint) => return Verdict::Wrong(format!("`{line}`\n  is refused: {complaint}")),
            Answer::Relocated(..) => reason = "the assembler leaves its bits to the linker".into(),
            Answer::NotAsked => {}
        }
    }
    if agreed { Verdict::Agrees } else { Verdict::Unchecked(reason) }
}

/// What our own assembler makes of a sample's text.
fn ours(forms: &Forms, sample: &Sample) -> Option<Vec<u8>> {
    let items = vec![Item::Assembly { text: sample.text.as_bytes().into(), source: 0 }];
    Some(tdlc_machine::lay_out(forms, &Code { items, ..Code::default() }, Output::Object).ok()?.code.bytes)
}
