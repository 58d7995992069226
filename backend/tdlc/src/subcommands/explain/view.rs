//! Sets each instruction beside its line of IR and the decision that made it.

use tdl_language::derive::{show_role, show_rule};
use tdl_tables::{Body, InstructionId, Inverse, Role, Rule, Step, Target};
use tdlc_codegen::{Decision, Findings};
use tdlc_machine::Trace;

use crate::processor::{goal_name, place};
use crate::table::{Table, printable};

/// How much of a line of IR is shown.
const IR_COLUMNS: usize = 48;

pub struct View<'a> {
    pub target: &'static Target,
    pub input: &'a [u8],
    pub line_starts: Vec<usize>,
    pub findings: Vec<Findings>,
    pub rivals: usize,
    pub patterns: bool,
}

pub struct Function<'a> {
    pub name: String,
    /// Labels and data have no trace.
    pub lines: Vec<(Option<Trace>, &'a str)>,
    pub findings: Option<&'a Findings>,
}

pub fn pricing(function: &Function) -> String {
    let Some(Findings { subtarget, goal, weights: (byte, cycle), .. }) = function.findings else {
        return String::new();
    };
    format!(" ({}, {}: a byte costs {byte} and a cycle {cycle})", subtarget.cpu, goal_name(*goal))
}

impl View<'_> {
    pub fn function<'a>(&'a self, name: String, text: &[&'a str]) -> Function<'a> {
        let (mut lines, mut trace) = (Vec::new(), None);
        for &line in text {
            match Trace::read(self.target, line) {
                Some(next) => trace = Some(next),
                None => lines.push((trace.take(), line)),
            }
        }
        let last = lines.iter().filter_map(|line| Some(line.0?.source)).max().unwrap_or(0);
        let findings = self.findings[..self.findings.partition_point(|it| it.source <= last)].last();
        Function { name, lines, findings }
    }

    /// The number and the text of the line at an offset.
    pub fn line(&self, source: u32) -> (usize, String) {
        let number = self.line_starts.partition_point(|&start| start <= source as usize);
        let end = self.line_starts.get(number).copied().unwrap_or(self.input.len());
        let text = printable(&String::from_utf8_lossy(&self.input[self.line_starts[number - 1]..end]));
        let text = text.split(", !").next().unwrap_or_default();
        match text.char_indices().nth(IR_COLUMNS) {
            Some(_) => (number, text.chars().take(IR_COLUMNS - 3).chain("...".chars()).collect()),
            None => (number, text.into()),
        }
    }

    pub fn rule(&self, rule: &Rule) -> String {
        let names = || rule.steps.iter().map(|step| self.target[step.instruction].name).collect::<Vec<_>>().join("; ");
        format!("{} {}", place(rule.origin), if self.patterns { show_rule(self.target, rule) } else { names() })
    }

    pub fn table(&self, function: &Function) -> Table {
        let mut decisions: Vec<&Decision> = function.findings.iter().flat_map(|it| &it.decisions).collect();
        decisions.sort_by_key(|decision| (decision.source, decision.is_deferred));
        let timed = function.findings.and_then(|it| Some((it.pipeline?, it.subtarget)));
        let headings =
            ["line", "IR", "assembly", "bytes"].into_iter().chain(timed.map(|_| "latency")).chain(["cost", "rule"]);
        let mut table = Table::new(&headings.collect::<Vec<_>>());
        let (mut last_source, mut last_rule, mut is_shown) = (None, None, vec![false; decisions.len()]);
        let blank = |count| std::iter::repeat_n(String::new(), count);
        for &(trace, text) in &function.lines {
            let assembly = format!("{}{}", if text.starts_with('\t') { "  " } else { "" }, printable(text));
            let Some(Trace { source, instruction, bytes }) = trace else {
                table.push(blank(2).chain([assembly]));
                continue;
            };
            let source = source.max(function.findings.map_or(0, |it| it.source));
            let (mut number, mut ir) = Default::default();
            if last_source.replace(source) != Some(source) {
                let line = self.line(source);
                (number, ir, last_rule) = (line.0.to_string(), line.1, None);
            }
            let timing = timed
                .map(|(pipeline, subtarget)| pipeline.timing(&self.target[instruction], subtarget.cycles(instruction)));
            let start = [number, ir, assembly, bytes.to_string()]
                .into_iter()
                .chain(timing.map(|it| it.class.latency.to_string()));
            let here = decisions.partition_point(|it| it.source < source)..;
            let here = here.take_while(|&at| decisions.get(at).is_some_and(|it| it.source == source));
            let makers = here.filter_map(|at| Some((self.maker(decisions[at], instruction)?, is_shown[at], at)));
            let Some((index, _, at)) = makers.min() else {
                table.push(start.chain([String::new(), self.without_rule(instruction)]));
                continue;
            };
            let (decision, (rule, cost)) = (decisions[at], decisions[at].candidates[index]);
            is_shown[at] = true;
            let before = last_rule.replace((rule, instruction));
            if before.is_some_and(|(last, made)| std::ptr::eq(last, rule) && made != instruction) {
                table.push(start.chain([String::new(), "(the same rule)".into()]));
                continue;
            }
            table.push(start.chain([cost.to_string(), self.rule(rule)]));
            let rivals = decision.candidates.iter().enumerate().filter(|rival| rival.0 != index);
            for (_, (rival, cost)) in rivals.take(self.rivals) {
                table.push(
                    blank(4 + usize::from(timed.is_some()))
                        .chain([cost.to_string(), format!("  rival: {}", self.rule(rival))]),
                );
            }
        }
        table
    }

    /// Which of a decision's candidates made an instruction. For a constant, any may have been the one followed.
    fn maker(&self, decision: &Decision, instruction: InstructionId) -> Option<usize> {
        let mut followed = decision.candidates.iter().take(if decision.is_deferred { usize::MAX } else { 1 });
        followed.position(|(rule, _)| self.gives(rule.steps, instruction, 0))
    }

    /// Whether steps may end up as this instruction: inverted, made to set flags, or in a form that is a sequence.
    fn gives(&self, steps: &[Step], wanted: InstructionId, depth: u32) -> bool {
        steps.iter().any(|step| {
            let instruction = &self.target[step.instruction];
            let in_sequence = |body| matches!(body, Body::Sequence(steps) if self.gives(steps, wanted, depth + 1));
            step.instruction == wanted
                || instruction.flag_setter.is_some_and(|setter| setter.instruction == wanted)
                || matches!(instruction.role, Role::Branch { inverse: Inverse::Instruction(it), .. } if it == wanted)
                || depth < 2 && instruction.forms.iter().any(|form| in_sequence(form.body))
        })
    }

    /// Copies, frames, calls and jumps come from roles, as does what later passes put in.
    fn without_rule(&self, instruction: InstructionId) -> String {
        let instruction = &self.target[instruction];
        let why = match instruction.role {
            Role::Other => "after selection".into(),
            _ => format!("as `{}`", show_role(self.target, instruction)),
        };
        format!("{} {}, {why}", place(instruction.origin), instruction.name)
    }
}
