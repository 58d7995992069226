//! What is said of a whole folder: the allocation orders, the ledger of bytes and cycles, and coverage.

use std::collections::{BTreeMap, BTreeSet};

use tdl_tables::{Body, ClassId, Goal, InstructionId, Rule, Subtarget};
use tdlc_machine::register_name;

use super::case::{Outcome, Selected};
use super::folder::Configuration;
use crate::processor::{goal_name, place};
use crate::table::counted;

/// Texts by target. Targets with the same text share one heading.
pub fn sections<'a>(texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut merged: Vec<(Vec<&str>, &str)> = Vec::new();
    for (name, text) in texts {
        match merged.iter_mut().find(|section| section.1 == text) {
            Some(section) => section.0.push(name),
            None => merged.push((vec![name], text)),
        }
    }
    merged.iter().map(|(names, text)| format!("== {}\n{text}\n", names.join(", "))).collect()
}

/// The order that the allocator really follows, for each class and goal.
pub fn orders(configurations: &[Configuration]) -> String {
    let of = |subtarget: Subtarget| {
        let mut text = String::new();
        for (id, class) in (0..).map(ClassId).zip(subtarget.target.classes) {
            for goal in [Goal::Speed, Goal::Size, Goal::MinSize] {
                let order = subtarget.effective_order(id, goal).into_iter();
                let names: Vec<_> = order.map(|register| register_name(subtarget.target, id, register)).collect();
                if class.requires.holds(subtarget.features) && !names.is_empty() {
                    text += &format!("{:8} {:8} {}\n", class.name, goal_name(goal), names.join(" "));
                }
            }
        }
        text
    };
    let texts: Vec<String> = configurations.iter().map(|configuration| of(configuration.subtarget)).collect();
    sections(configurations.iter().zip(&texts).map(|(configuration, text)| (&*configuration.name, &**text)))
}

/// A test's name, and its outcome on each target that it is for.
pub type Row<'a> = (&'a str, Vec<Option<&'a Outcome>>);

/// Names come last and columns have a fixed width, so that a new test changes no other row but the totals.
pub fn ledger(configurations: &[Configuration], rows: &[Row]) -> String {
    type Figure = fn(&Outcome) -> Option<u64>;
    let tables: [(&str, Figure); 3] = [
        ("Bytes of code", |outcome| Some(outcome.cost?.0)),
        ("Cycles, with each instruction counted once", |outcome| Some(outcome.cost?.1)),
        ("Cycles in the simulator", |outcome| outcome.ran),
    ];
    let line = |name: &str, cell: &dyn Fn(usize) -> String| {
        let width = |index: usize| configurations[index].name.len().max(7) + 1;
        (0..configurations.len()).map(|at| format!("{:>1$}", cell(at), width(at))).collect::<String>()
            + "  "
            + name
            + "\n"
    };
    let mut text = String::new();
    for (title, figure) in tables {
        let of = |row: &Row, index: usize| row.1[index].and_then(figure);
        let rows: Vec<&Row> = rows.iter().filter(|row| row.1.iter().flatten().any(|it| figure(it).is_some())).collect();
        if !rows.is_empty() {
            text += &format!("== {title}\n{}", line("test", &|index| configurations[index].name.clone()));
            text += &line("TOTAL", &|index| rows.iter().filter_map(|row| of(row, index)).sum::<u64>().to_string());
            text.extend(rows.iter().map(|row| line(row.0, &|at| of(row, at).map_or("-".into(), |it| it.to_string()))));
            text.push('\n');
        }
    }
    text
}

/// How many of the instructions and rules that a target's CPU has were selected, and perhaps which were not.
pub fn coverage(configuration: &Configuration, selected: &[&Selected], lists: bool) -> String {
    let subtarget @ Subtarget { target, features, .. } = configuration.subtarget;
    let mut used: BTreeSet<InstructionId> = selected.iter().flat_map(|it| &it.instructions).copied().collect();
    let is_chosen = |rule: &Rule| selected.iter().any(|it| it.rules.contains(&std::ptr::from_ref(rule).addr()));
    let has_steps = |rule: &&Rule| rule.steps.iter().all(|step| subtarget.has(step.instruction));
    // The rules that one line gives count as one.
    let mut rules = BTreeMap::new();
    for rule in target.rules.iter().filter(|rule| rule.requires.holds(features)).filter(has_steps) {
        let names = rule.steps.iter().map(|step| target[step.instruction].name).collect::<Vec<_>>().join("; ");
        *rules.entry((rule.origin.file, rule.origin.line, names)).or_default() |= is_chosen(rule);
    }
    let available: Vec<_> =
        (0..target.instructions.len() as u16).map(InstructionId).filter(|&id| subtarget.has(id)).collect();
    // Assembly shows only the steps of a sequence.
    for &id in &available {
        let is_there =
            |body| matches!(body, Body::Sequence(steps) if steps.iter().all(|it| used.contains(&it.instruction)));
        if subtarget.forms(id).any(|form| is_there(form.body)) {
            used.insert(id);
        }
    }
    let idle: Vec<_> = available.iter().filter(|id| !used.contains(id)).map(|&id| &target[id]).collect();
    let unused: Vec<_> = rules.iter().filter(|(_, is_chosen): &(_, &bool)| !**is_chosen).map(|rule| rule.0).collect();
    let mut text = format!(
        "{}: the tests select {} of {}, and {} of {}\n",
        configuration.name,
        available.len() - idle.len(),
        counted(available.len(), "instruction"),
        rules.len() - unused.len(),
        counted(rules.len(), "rule"),
    );
    if lists {
        text.extend(
            idle.iter().map(|it| format!("  {}: no test selects the instruction {}\n", place(it.origin), it.name)),
        );
        text.extend(
            unused.iter().map(|(file, line, steps)| format!("  {file}:{line}: no test selects the rule for {steps}\n")),
        );
    }
    text
}
