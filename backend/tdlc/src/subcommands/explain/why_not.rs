//! What stopped an instruction: first whatever rules it out in a whole function, then each place where it was tried.

use std::collections::BTreeSet;

use tdl_language::derive::show_rule;
use tdl_tables::{InstructionId, Role, Rule};
use tdlc_codegen::{Decision, Findings, Inquiry};

use super::view::{Function, View, pricing};
use crate::processor::{goal_name, lacking, place};
use crate::table::{counted, printable};

/// How many patterns are listed when none of them was tried.
const PATTERNS_SHOWN: usize = 4;

pub fn report(view: &View, inquiry: &Inquiry, name: &str, functions: &[Function]) -> Result<String, String> {
    let target = view.target;
    let all = target.instructions.iter().zip((0..).map(InstructionId));
    let asked: Vec<_> = all.filter(|(instruction, _)| inquiry.asks_about(instruction)).map(|(_, id)| id).collect();
    if asked.is_empty() {
        let hint = "note: `tdlc describe` lists the instructions";
        return Err(format!("tdlc: error: `{}` has no instruction or mnemonic `{name}`\n{hint}\n", target.name));
    }
    let question = Question { view, asked };
    let names = question.asked.iter().map(|&id| format!("{} ({})", target[id].name, place(target[id].origin)));
    let mut text = format!("`{name}` is {}\n", names.collect::<Vec<_>>().join(", "));
    let mut reported = BTreeSet::new();
    for function in functions {
        // Outlined code has the findings of a function that it came from.
        let Some(findings) = function.findings.filter(|it| reported.insert(it.source)) else { continue };
        let used =
            function.lines.iter().filter_map(|line| line.0).filter(|it| question.asked.contains(&it.instruction));
        let used: Vec<_> = used.map(|trace| trace.source).collect();
        let times = if used.is_empty() { "not used".into() } else { counted(used.len(), "use") };
        text += &format!("\n{}: {times}{}\n", printable(&function.name), pricing(function));
        let (in_force, reasons) = question.rules_in_force(findings);
        text.extend(reasons.iter().map(|reason| format!("  {reason}\n")));

        let mut last_source = None;
        for decision in &findings.decisions {
            let Some(outcome) = question.outcome(decision, used.contains(&decision.source)) else { continue };
            if last_source.replace(decision.source) != Some(decision.source) {
                let (number, line) = view.line(decision.source);
                text += &format!("  line {number}: {line}\n");
            }
            text += &format!("    {}: {outcome}\n", decision.subject);
        }
        if last_source.is_none() && used.is_empty() && !in_force.is_empty() {
            text += "  no operation that needs an instruction of its own is at the root of a pattern for it:\n";
            let shown = in_force.iter().take(PATTERNS_SHOWN);
            text.extend(shown.map(|rule| format!("    {} {}\n", place(rule.origin), show_rule(target, rule))));
            let more = in_force.len().saturating_sub(PATTERNS_SHOWN);
            text.extend((more > 0).then(|| format!("    and {more} more\n")));
        }
    }
    Ok(text)
}

struct Question<'a> {
    view: &'a View<'a>,
    asked: Vec<InstructionId>,
}

impl Question<'_> {
    fn concerns(&self, rule: &Rule) -> bool {
        rule.steps.iter().any(|step| self.asked.contains(&step.instruction))
    }

    /// The rules that could choose one of the instructions in a function, and why each instruction without any has none.
    fn rules_in_force(&self, findings: &Findings) -> (Vec<&'static Rule>, BTreeSet<String>) {
        let (subtarget, target) = (findings.subtarget, self.view.target);
        let ruled_out = |rule: &Rule| {
            if !rule.requires.holds(subtarget.features) {
                Some(format!("needs -mattr={}", lacking(subtarget, rule.requires)))
            } else if !rule.goals.is_empty() && !rule.goals.contains(&findings.goal) {
                Some(format!("is not for the goal `{}`", goal_name(findings.goal)))
            } else {
                let missing = rule.steps.iter().find(|step| !subtarget.has(step.instruction))?;
                Some(format!("also needs {}", target[missing.instruction].name))
            }
        };
        let mut reasons = BTreeSet::new();
        for &id in &self.asked {
            let (instruction, name) = (&target[id], target[id].name);
            let rules = target.rules.iter().filter(|rule| rule.steps.iter().any(|step| step.instruction == id));
            if !subtarget.has(id) {
                let forms = instruction.forms.iter().filter(|form| !form.assembler_only);
                // The last form is the most general.
                let needs = forms.rev().map(|form| lacking(subtarget, form.requires));
                let needs = needs.min_by_key(|features| (!features.is_empty(), features.matches(',').count()));
                reasons.insert(match needs.as_deref() {
                    None => format!("{name} is only for the assembler"),
                    Some("") => format!("{name} is a sequence of instructions that {} lacks", subtarget.cpu),
                    Some(needs) => format!("{name} needs -mattr={needs}"),
                });
            } else if rules.clone().next().is_none() {
                reasons.insert(match (instruction.intrinsic, instruction.role) {
                    (Some(intrinsic), _) => format!("no rule selects {name}; it is for calls of {intrinsic}"),
                    (_, Role::Other) => format!("no rule selects {name}: none follows from its meaning, so write one"),
                    _ => format!("no rule selects {name}; later passes use it where its role is the cheapest"),
                });
            } else if rules.clone().all(|rule| ruled_out(rule).is_some()) {
                let reason = |rule: &Rule| Some(format!("the rule at {} {}", place(rule.origin), ruled_out(rule)?));
                reasons.extend(rules.filter_map(reason));
            }
        }
        (target.rules.iter().filter(|rule| self.concerns(rule) && ruled_out(rule).is_none()).collect(), reasons)
    }

    /// `survived` says that the output has one of the instructions for this place in the input.
    fn outcome(&self, decision: &Decision, survived: bool) -> Option<String> {
        let Some(rank) = decision.candidates.iter().position(|(rule, _)| self.concerns(rule)) else {
            let (rule, reason) = decision.obstacle.as_ref()?;
            return Some(format!("{} was passed over: {reason}", self.view.rule(rule)));
        };
        let ((rule, cost), (winner, least)) = (decision.candidates[rank], decision.candidates[0]);
        let (rule, winner) = (self.view.rule(rule), self.view.rule(winner));
        Some(match rank {
            0 if survived => format!("{rule} was chosen, at a cost of {cost}"),
            0 if decision.is_deferred => format!("{rule} is the cheapest, but the value is not made this way here"),
            0 => format!("{rule} was chosen, but a later pass replaced or removed it"),
            _ if cost == least => format!("{rule} ties at {cost} with {winner}, which is tried first"),
            _ => format!("{rule} costs {cost}, but {winner} costs {least}"),
        })
    }
}
