//! Checks that the compiler can ever ask for each named rule: by that name, and with that many arguments.
//! No meaning says what such a rule should do, so beyond that only the way its steps pass values is checked.

use crate::finding::Finding;
use std::ops::RangeInclusive;
use tdl_language::Site;
use tdl_tables::{How, InstructionId, Parameter, Reg, RegSet, Step, Target};

const UPDATES: &str = "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin fmaximum fminimum \
    uinc_wrap udec_wrap usub_cond usub_sat";

/// The arguments of the access with this name. A value takes one for each of its words.
fn access_arguments(name: &str) -> Option<(RangeInclusive<usize>, &'static str)> {
    Some(match name {
        "cmpxchg" => (5..=7, "address, expected, new, bits, order"),
        "load atomic" => (3..=3, "address, bits, order"),
        "load addrspace" => (3..=6, "address, space, bits"),
        "store addrspace" => (4..=7, "address, value, space, bits"),
        "fence" => (1..=1, "order"),
        "fence before load" => (0..=0, ""),
        _ if name == "store atomic"
            || UPDATES.split(' ').any(|update| name.strip_prefix("atomicrmw ") == Some(update)) =>
        {
            (4..=5, "address, value, bits, order")
        }
        _ => return None,
    })
}

fn is_intrinsic(name: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    name.strip_prefix("llvm.").is_some_and(|rest| rest.split('.').all(is_word))
}

/// A rule may stand in for a call of the runtime.
fn is_libcall(target: &Target, name: &str) -> bool {
    target.lowerings.iter().any(|lowering| matches!(lowering.how, How::Call(libcall) if libcall.name == name))
}

fn unknown(site: Site, name: &str) -> Finding {
    let help = match name.strip_prefix("atomicrmw") {
        Some(_) => format!("after `atomicrmw` and a space comes one of: {UPDATES}"),
        None => "an intrinsic is called as in LLVM's IR, such as \"llvm.debugtrap\"".into(),
    };
    Finding::error(site, format!("`{name}` is the name of no intrinsic, atomic operation or libcall")).help(help)
}

/// A flag or another register that the compiler would be free to change between two steps.
fn passed_by_name(target: &Target, steps: &[Step]) -> Option<Reg> {
    let mut written = RegSet::EMPTY;
    steps.iter().find_map(|step| {
        let passed = (written & target[step.instruction].reads).iter().find(|&unit| unit != target.frame.stack_pointer);
        written |= target[step.instruction].writes;
        passed.filter(|&unit| {
            target[unit].bits == 1
                || target.instructions.iter().any(|it| !it.effects.opaque && it.writes.contains(unit))
        })
    })
}

pub fn check(target: &Target, findings: &mut Vec<Finding>) {
    for rule in target.firmware.intrinsics {
        let (site, name) = (Site::Line(rule.origin), rule.name);
        let is_register = matches!(name, "llvm.read_register" | "llvm.write_register");
        let is_stray =
            |(at, parameter): (usize, &Parameter)| matches!(parameter, Parameter::Name(_)) && !(is_register && at == 0);
        findings.push(match access_arguments(name) {
            None if !is_intrinsic(name) && !is_libcall(target, name) => unknown(site, name),
            Some((count, arguments)) if !count.contains(&rule.parameters.len()) => {
                Finding::error(site, format!("this rule never matches: the arguments of `{name}` are ({arguments})"))
            }
            _ if rule.parameters.iter().enumerate().any(is_stray) => {
                Finding::error(site, format!("this rule never matches: `{name}` takes no register's name there"))
            }
            _ if let Some(unit) = passed_by_name(target, rule.steps) => {
                let finding = Finding::error(
                    site,
                    format!("a step of this rule reads `{}`, which an earlier one sets", target[unit].name),
                );
                finding.help("other code may come between them; put such steps in an instruction's sequence form")
            }
            _ => continue,
        });
    }
    for (id, instruction) in (0..=u16::MAX).map(InstructionId).zip(target.instructions) {
        findings.extend(
            instruction.intrinsic.filter(|name| !is_intrinsic(name)).map(|name| unknown(Site::instruction(id), name)),
        );
    }
}
