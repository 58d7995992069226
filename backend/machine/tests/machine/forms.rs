//! Every form of every instruction, with random and edge operands: its text must mean its bits.

use crate::support::*;
use std::collections::BTreeMap;
use tdl_tables::{Body, Form, InstructionId, holding};
use tdlc_machine::{Forms, Sample, Sampler};

/// Between them they must have every form.
const PROCESSORS: [Processor; 11] = [M85, FLOAT_AS_COPROCESSOR, M0, EXECUTE_ONLY, M23, M3, M7, M33, RV32, RV32C, A64];
const SAMPLES_OF_A_FORM: usize = 12;
/// Each sample takes this many bytes of the file that LLVM assembles.
const SLOT: usize = 16;

struct Case {
    /// Where the form is written.
    place: String,
    assembler_only: bool,
    sample: Sample,
}

fn encoded_forms(processor: Processor) -> impl Iterator<Item = (InstructionId, &'static Form)> {
    let instructions = processor.subtarget().target.instructions.iter().zip(0..);
    let forms =
        instructions.flat_map(|(instruction, id)| instruction.forms.iter().map(move |it| (InstructionId(id), it)));
    forms.filter(|(_, form)| matches!(form.body, Body::Encoded(_)))
}

fn cases(processor: Processor, forms: &Forms) -> Vec<Case> {
    let (mut sampler, mut cases) = (Sampler::new(forms, 1), Vec::new());
    for (id, form) in encoded_forms(processor).filter(|(_, form)| form.requires.holds(forms.subtarget.features)) {
        let place = format!("{}:{} {}", form.origin.file, form.origin.line, forms.subtarget.target[id].name);
        let mut samples: Vec<_> = (0..SAMPLES_OF_A_FORM).map_while(|_| sampler.sample(id, form)).collect();
        samples.dedup_by(|one, other| one.text == other.text);
        cases.extend(samples.into_iter().map(|sample| Case {
            place: place.clone(),
            assembler_only: form.assembler_only,
            sample,
        }));
    }
    cases
}

/// LLVM's bytes for each case, padded to a slot, or its complaint.
fn assemble_with_llvm(processor: Processor, cases: &[Case]) -> Vec<Result<Vec<u8>, String>> {
    let subtarget = processor.subtarget();
    let header = holding(subtarget.target.assembly.header, subtarget.features);
    let header: String = header.map(|line| line.replace("{cpu}", subtarget.cpu).replace('\n', "; ") + "; ").collect();
    let mut errors: Vec<Option<String>> = vec![None; cases.len()];
    loop {
        let lines = cases.iter().zip(&errors).enumerate().map(|(index, (case, error))| {
            let text = if error.is_some() { String::new() } else { case.sample.text.replace('\n', "; ") };
            format!("{text}.org {}\n", (index + 1) * SLOT)
        });
        let complaints = match processor.llvm_mc(format!("{header}\n{}", lines.collect::<String>()).as_bytes()) {
            Err(complaints) => complaints,
            Ok(object) => {
                let text = linked(&object).swap_remove(0);
                return text
                    .chunks(SLOT)
                    .zip(errors)
                    .map(|(bytes, error)| error.map_or(Ok(bytes.to_vec()), Err))
                    .collect();
            }
        };
        let before = errors.iter().flatten().count();
        // A refusal under a prefix spills over to the next line, so that one is judged in the next round.
        let mut refused = usize::MAX;
        for (place, message) in complaints.lines().filter_map(|line| line.split_once(": error: ")) {
            let line = place.rsplit(':').nth(1).and_then(|line| line.parse::<usize>().ok()?.checked_sub(2));
            if let Some(index) =
                line.filter(|&index| index.checked_sub(1) != Some(refused) || !message.contains("IT block"))
            {
                errors[index].get_or_insert(message.into());
                refused = index;
            }
        }
        assert!(errors.iter().flatten().count() > before, "{complaints}");
    }
}

/// Whether LLVM is known to refuse a text that the manual allows, or that the compiler prints only with a symbol.
fn llvm_lacks(text: &str) -> bool {
    let predicated = text.starts_with("it ");
    // Armv8.1-M keeps these coprocessors for its vectors.
    let is_reserved = [" p8,", " p9,", " p14,", " p15,"].iter().any(|name| text.contains(name));
    let is_hint = [" pac", " aut", " bti"].iter().any(|name| text.contains(name));
    let rounds_half = text.contains("vrint") && text.contains(".f16");
    text.starts_with("adrp ")
        || is_reserved
        || rounds_half
        || predicated && is_hint
        || predicated && (text.contains(" dsb") || text.contains(".w sp, sp, #"))
}

/// Checks each case, and fails with one line for each form that is wrong.
fn check_all(check: impl Fn(Processor, &Forms, &[Case]) -> Vec<Option<String>>) {
    let mut wrong = BTreeMap::new();
    for processor in PROCESSORS {
        let forms = Forms::new(processor.subtarget());
        let cases = cases(processor, &forms);
        assert!(cases.len() > 100);
        for (case, fault) in cases.iter().zip(check(processor, &forms, &cases)) {
            let text = case.sample.text.split_whitespace().collect::<Vec<_>>().join(" ");
            fault.inspect(|fault| {
                _ = wrong.entry(case.place.clone()).or_insert(format!("({}) `{text}`: {fault}", processor.cpu))
            });
        }
    }
    let lines: String = wrong.iter().map(|(place, fault)| format!("{place} {fault}\n")).collect();
    assert!(wrong.is_empty(), "{} forms are wrong:\n{lines}", wrong.len());
}

fn ours(forms: &Forms, case: &Case) -> Result<Vec<u8>, String> {
    inline(forms, &case.sample.text).map(|laid_out| laid_out.code.bytes).map_err(|error| error.to_string())
}

#[test]
fn llvm_gives_every_form_the_same_bits() {
    if !installed(&["llvm-mc-22", "ld.lld-22"]) {
        return;
    }
    check_all(|processor, forms, cases| {
        let checked = cases.iter().zip(assemble_with_llvm(processor, cases)).map(|(case, theirs)| {
            let words = case.sample.text.split_whitespace().collect::<Vec<_>>().join(" ");
            let theirs = match theirs {
                Ok(theirs) => theirs,
                // Our assembler may take more than LLVM's does.
                Err(_) if case.assembler_only || llvm_lacks(&words) => return None,
                Err(complaint) => return Some(complaint),
            };
            let shown = &theirs[..theirs.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
            let same = |bytes: &[u8]| theirs.starts_with(bytes) && shown.len() <= bytes.len();
            // Text for a form that the compiler would not choose may stand for another, or for a shorter one.
            let is_shorter = shown.len().next_multiple_of(2) < case.sample.bytes.len();
            // GNU as takes the short form of an addition to the program counter, and LLVM the long one.
            let agrees = same(&case.sample.bytes)
                || words.contains(", pc, #") && case.assembler_only
                || !case.sample.is_chosen && (is_shorter || ours(forms, case).is_ok_and(|it| same(&it)));
            (!agrees).then(|| format!("ours {:02x?}, LLVM's {shown:02x?}", case.sample.bytes))
        });
        checked.collect()
    });
}

#[test]
fn we_read_what_we_print() {
    check_all(|_, forms, cases| {
        let checked = cases.iter().map(|case| match ours(forms, case) {
            Ok(bytes) if bytes == case.sample.bytes || !case.sample.is_chosen => None,
            Ok(bytes) => Some(format!("printed from {:02x?}, read as {bytes:02x?}", case.sample.bytes)),
            Err(error) => Some(error),
        });
        checked.collect()
    });
}

#[test]
fn the_processors_have_every_form_of_every_target() {
    // The erratum and the call of a descriptor have the same encodings as others, in forms of their own.
    let subtargets: Vec<_> = PROCESSORS
        .into_iter()
        .chain([crate::support::A53, crate::support::A64_SHARED])
        .map(Processor::subtarget)
        .collect();
    // LLVM does not know the tutorial's CPU, and the command's tests run `verify` on the others.
    for &target in tdlc_targets::ALL.iter().filter(|target| ["thumb", "aarch64"].contains(&target.name)) {
        let own = || subtargets.iter().filter(|subtarget| subtarget.target.name == target.name);
        let forms = target.instructions.iter().flat_map(|it| it.forms).filter(|it| matches!(it.body, Body::Encoded(_)));
        let missed: Vec<_> =
            forms.filter(|form| !own().any(|it| form.requires.holds(it.features))).map(|it| it.origin).collect();
        assert!(missed.is_empty(), "add a processor that has these forms: {missed:?}");
    }
}
