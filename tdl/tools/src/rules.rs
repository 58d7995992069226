//! Checks that rules and sequences are true, that rules can be chosen, and that instructions are of some use.

use crate::claims::{self, Subject};
use crate::finding::Finding;
use crate::formula::Trial;
use crate::rivals::{Fate, fates};
use tdl_language::Site;
use tdl_language::derive::show_rule;
use tdl_tables::{Argument, Body, Expr, InstructionId, ModifierId, Op, Pattern, RegSet, Role, Rule, Statement, Target};

const TRIALS: u64 = 600;
/// What comes from a meaning should be true by construction, and there are thousands.
const DERIVED_TRIALS: u64 = 16;

/// The first `written` rules are the author's.
pub fn check(target: &'static Target, written: usize, findings: &mut Vec<Finding>) -> Vec<Fate> {
    for obligation in claims::obligations(target, written) {
        let trials = if obligation.subject == Subject::DerivedRule { DERIVED_TRIALS } else { TRIALS };
        if let Trial::Fails(case, example) = obligation.sample(trials) {
            findings.push(obligation.finding(case, &example));
        }
    }
    findings.extend(mixed_modifiers(target));
    check_windows(target, findings);
    let fates = fates(target);
    for (index, rule) in target.rules.iter().enumerate().take(written) {
        let place = Site::Rule(index);
        if findings.iter().any(|finding| matches!(finding.site, Site::Rule(other) if other == index)) {
            continue;
        }
        let is_constant =
            matches!(rule.pattern, Pattern::Constant(..) | Pattern::Immediate(_) | Pattern::Symbol { .. });
        let beaten = |message: &str, winner: usize| {
            let finding = Finding::error(place, message.into()).beside(Site::Rule(winner), "this wins");
            finding.help(format!("the winner is {}", show_rule(target, &target.rules[winner])))
        };
        let finding = match fates[index] {
            // An instruction without forms stands in for one whose mistake has been reported.
            _ if rule.steps.iter().any(|step| target[step.instruction].forms.is_empty()) => continue,
            _ if is_constant && !target.works_in_one_register(rule) => {
                Finding::error(place, "this rule needs two registers at once, so it is never used".into()).help(
                    "a constant or an address is made in its own register; let each step read only the last result",
                )
            }
            Fate::MayWin => continue,
            Fate::Unavailable => Finding::error(place, "this rule can never apply".into())
                .help("no set of features meets its conditions and gives the compiler a form of each step"),
            Fate::Ties(winner) => beaten("this rule ties with an earlier one, so it is never chosen", winner),
            Fate::LosesTo(winner) => beaten("this rule can never win: another always costs less", winner),
        };
        findings.push(Finding { is_for_owner: true, ..finding });
    }
    fates
}

/// The formulas of a thread's relocations are those of an address, so no claim tells one from the other.
fn mixed_modifiers(target: &Target) -> Vec<Finding> {
    let modifiers = |rule: &Rule| -> Vec<ModifierId> {
        let arguments = rule.steps.iter().flat_map(|step| step.arguments);
        arguments
            .filter_map(|it| if let Argument::Modified(_, modifier) = *it { Some(modifier) } else { None })
            .collect()
    };
    let is_of_thread = |rule: &Rule| matches!(rule.pattern, Pattern::Node(_, Op::ThreadAddress, _));
    let plain: Vec<_> = target.rules.iter().filter(|rule| !is_of_thread(rule)).flat_map(modifiers).collect();
    let mixed = target.rules.iter().enumerate().filter(|it| is_of_thread(it.1)).filter_map(|(index, rule)| {
        let (shared, own): (Vec<_>, Vec<_>) = modifiers(rule).into_iter().partition(|it| plain.contains(it));
        let [shared, own] = [shared.first()?, own.first()?].map(|&it| target[it].replace("{}", "s"));
        let message = format!(
            "this rule mixes `{own}`, which is only for threads, with `{shared}`, which others use for an address"
        );
        Some(Finding::error(Site::Rule(index), message))
    });
    mixed.collect()
}

/// A call or a return that also moves the values in ordinary registers, which the compiler could not follow.
fn check_windows(target: &Target, findings: &mut Vec<Finding>) {
    let orders = target.classes.iter().flat_map(|class| class.orders).flat_map(|order| order.registers);
    let ordinary = target.units(orders.copied().collect::<RegSet>() - target.frame.link());
    for (id, instruction) in (0..=u16::MAX).map(InstructionId).zip(target.instructions) {
        let moves = instruction.meaning.iter().any(|statement| {
matches!(*statement, Statement::SetRegister(to, Expr::Register(_, from)) if ordinary.contains(to) && ordinary.contains(from))
});
        if moves && instruction.effects.jumps && instruction.forms.iter().any(|form| !form.assembler_only) {
            let message = format!(
                "`{}` renames registers as it jumps, and register windows cannot be described",
                instruction.name
            );
            let advice =
                "describe the CPU's flat convention, with the plain call and return, and mark this `assembler_only`";
            findings.push(Finding::error(Site::instruction(id), message).help(advice));
        }
    }
}

pub fn check_selected(target: &Target, fates: &[Fate], findings: &mut Vec<Finding>) {
    let ids = || (0..=u16::MAX).map(InstructionId).zip(target.instructions);
    let winners = target.rules.iter().zip(fates).filter(|(_, fate)| **fate == Fate::MayWin);
    let mut pending: Vec<_> = winners.flat_map(|(rule, _)| rule.steps).map(|step| step.instruction).collect();
    pending.extend(target.firmware.intrinsics.iter().flat_map(|rule| rule.steps).map(|step| step.instruction));
    pending.extend(target.prefixes.iter().map(|prefix| prefix.instruction));
    pending.extend(ids().filter(|(_, each)| each.role != Role::Other || each.intrinsic.is_some()).map(|each| each.0));
    pending.extend(target.firmware.guards.iter().filter_map(|guard| guard.handler_return));
    pending.extend(target.instructions.iter().flat_map(|it| it.in_memory).map(|twin| twin.instruction));
    let mut used = vec![false; target.instructions.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut used[id.index()], true) {
            pending.extend(target[id].flag_setter.map(|setter| setter.instruction));
            for form in target[id].forms {
                if let Body::Sequence(steps) = form.body {
                    pending.extend(steps.iter().map(|step| step.instruction));
                }
            }
        }
    }
    for (id, instruction) in ids().filter(|(id, _)| !used[id.index()]) {
        // No pattern could ask for an opaque effect, so such an instruction is there for inline assembly.
        if instruction.effects.opaque || instruction.forms.iter().all(|form| form.assembler_only) {
            continue;
        }
        let finding = Finding::warning(Site::instruction(id), format!("nothing selects `{}`", instruction.name));
        let mut own =
            target.rules.iter().zip(fates).filter(|(rule, _)| rule.steps.iter().any(|step| step.instruction == id));
        findings.push(match own.next() {
            Some((_, &Fate::Ties(winner))) => finding
                .beside(Site::Rule(winner), "this costs the same, and comes first")
                .help("its rule ties with another; correct its `cycles`, or mark its forms `assembler_only`"),
            Some((_, &Fate::LosesTo(winner))) => finding
                .beside(Site::Rule(winner), "this always costs less")
                .help("its rule can never win; correct its `cycles`, or mark its forms `assembler_only`"),
            _ => finding.help("write a rule that uses it, or mark its forms `assembler_only`"),
        });
    }
}
