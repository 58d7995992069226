//! What the descriptions come to, in the few lines that a reviewer can judge: which operations each platform has an
//! instruction for, and which instructions the compiler has taken for copies, calls and the like.

use std::collections::{BTreeMap, BTreeSet};

use tdl_tables::{ClassId, Goal, How, InstructionId, Op, Pattern, RegSet, Role, Subtarget, Type};
use tdlc_snapshots::{M3, running_platforms};

const LINE_WIDTH: usize = 110;

#[test]
fn an_order_has_each_register_once_and_none_that_is_reserved() {
    for subtarget in running_platforms().iter().map(|platform| platform.subtarget()) {
        for (id, class) in (0..).map(ClassId).zip(subtarget.target.classes) {
            for order in [Goal::Speed, Goal::Size, Goal::MinSize].map(|goal| subtarget.effective_order(id, goal)) {
                let members: RegSet = order.iter().copied().collect();
                assert!(members.len() == order.len() && members.is_subset(class.members - subtarget.reserved()));
            }
        }
    }
}

#[test]
fn minsize_prefers_the_low_registers_of_thumb2() {
    let subtarget = M3.subtarget();
    let order = |goal| {
        let registers = subtarget.effective_order(subtarget.class_for(Type::I32).unwrap(), goal);
        registers.iter().map(|&register| subtarget.target[register].name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(order(Goal::Speed), "r0 r1 r2 r3 r12 lr r4 r5 r6 r7 r8 r9 r10 r11");
    assert_eq!(order(Goal::MinSize), "r0 r1 r2 r3 r4 r5 r6 r7 r12 lr r8 r9 r10 r11");
}

/// Words under headings.
type Groups = BTreeMap<String, BTreeSet<&'static str>>;

/// For each type with a register class, the operations that a rule covers on any operands, and those that may be calls.
fn operations(subtarget: Subtarget) -> Groups {
    let (Subtarget { target, features, .. }, mut groups) = (subtarget, Groups::new());
    let mut ruled: Vec<(Op, Type)> = Vec::new();
    for rule in target.rules.iter().filter(|rule| rule.requires.holds(features)) {
        if let Pattern::Node(_, op, operands @ [Pattern::Value(ty, _), ..]) = rule.pattern
            && operands.iter().all(|operand| matches!(operand, Pattern::Value(..)))
            && rule.steps.iter().all(|step| subtarget.has(step.instruction))
        {
            ruled.push((op, *ty));
            groups.entry(format!("{ty} by a rule")).or_default().insert(op.name());
        }
    }
    for lowering in target.lowerings.iter().filter(|it| it.requires.holds(features) && matches!(it.how, How::Call(_))) {
        let (op, ty) = (lowering.signature.op, lowering.signature.operand);
        if subtarget.class_for(ty).is_some() && !ruled.contains(&(op, ty)) {
            groups.entry(format!("{ty} may be a call")).or_default().insert(op.name());
        }
    }
    groups
}

/// Accesses are left out: there are hundreds, and the assembly shows them.
fn roles(subtarget: Subtarget) -> Groups {
    let mut groups = Groups::new();
    for (id, instruction) in (0..).map(InstructionId).zip(subtarget.target.instructions) {
        let role = format!("{:?}", instruction.role);
        let role = role.split([' ', '(']).next().unwrap_or_default();
        if subtarget.has(id)
            && instruction.role != Role::Other
            && !["Load", "Store", "Access"].iter().any(|it| role.starts_with(it))
        {
            groups.entry(role.into()).or_default().insert(instruction.name);
        }
    }
    groups
}

#[test]
fn operations_and_roles() {
    for platform in running_platforms() {
        let (subtarget, mut text) = (platform.subtarget(), String::new());
        let groups = operations(subtarget);
        assert!(groups[&format!("{} by a rule", subtarget.target.word())].contains("add"));
        for (heading, words) in groups.into_iter().chain(roles(subtarget)) {
            let mut line = heading + ":";
            for word in words {
                if line.len() + word.len() >= LINE_WIDTH {
                    text += &(std::mem::replace(&mut line, "   ".into()) + "\n");
                }
                line += &format!(" {word}");
            }
            text += &(line + "\n");
        }
        insta::assert_snapshot!(platform.name, text);
    }
}
