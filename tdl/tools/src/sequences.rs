//! Finds sequence forms that lead back to themselves, and so are never available.
//!
//! A sequence may use its own instruction, or one that uses it, as long as an encoded form is sure to come first.

use crate::finding::Finding;
use tdl_language::Site;
use tdl_tables::{Body, Features, Form, InstructionId, Target};

/// Whether there is none.
pub fn check(target: &Target, findings: &mut Vec<Finding>) -> bool {
    let before = findings.len();
    for (id, instruction) in (0..=u16::MAX).map(InstructionId).zip(target.instructions) {
        for form in instruction.forms.iter().filter(|form| leads_back(target, form)) {
            let finding = Finding::error(Site::Form(id, form.origin), "this sequence may expand into itself".into());
            findings.push(finding.help("require the features of an encoded form of each step"));
        }
    }
    findings.len() == before
}

fn leads_back(target: &Target, start: &Form) -> bool {
    let (mut pending, mut seen) = (vec![start], Vec::new());
    while let Some(form) = pending.pop() {
        let (Body::Sequence(steps), false) = (form.body, form.assembler_only) else { continue };
        let features = target.implied(Features(form.requires.all.0 | start.requires.all.0)).0;
        let absent = form.requires.none.0 | start.requires.none.0;
        for step in steps {
            let usable = target[step.instruction].forms.iter().filter(|next| {
                !next.assembler_only && next.requires.all.0 & absent == 0 && next.requires.none.0 & features == 0
            });
            let is_certain = |next: &Form| {
                matches!(next.body, Body::Encoded(_))
                    && next.requires.all.0 & !features == 0
                    && next.requires.none.0 & !absent == 0
            };
            for next in usable.take_while(|next| !is_certain(next)) {
                if std::ptr::eq(next, start) {
                    return true;
                }
                if !seen.contains(&std::ptr::from_ref(next)) {
                    seen.push(std::ptr::from_ref(next));
                    pending.push(next);
                }
            }
        }
    }
    false
}
