//! One readable line for each thing that is derived, for authors and for snapshots.
//!
//! In a rule, `v1` is a register variable, `#1` a constant, `@1` a symbol and `?1` a condition.

use tdl_tables::{
    Access, Argument, Base, Expr, Gives, How, Instruction, Inverse, Lowering, Multiple, Pattern, RegSet, Role, Rule,
    Shift, Signature, Target, Type,
};

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(", ")
}

fn number(value: i64) -> String {
    if value > 255 { format!("{value:#x}") } else { value.to_string() }
}

fn expression(target: &Target, expr: &Expr, sigil: char) -> String {
    match *expr {
        Expr::Constant(_, value) => number(value),
        Expr::Operand(_, index) => format!("{sigil}{index}"),
        Expr::Register(_, register) => target[register].name.to_owned(),
        Expr::Here(_) => "here".to_owned(),
        Expr::Next(_) => "next".to_owned(),
        Expr::Apply(ty, op, operands) => {
            let operands = operands.iter().map(|operand| expression(target, operand, sigil));
            format!("{}{}({})", op.name(), suffix(target, ty), joined(operands))
        }
    }
}

/// A word's type goes without saying.
fn suffix(target: &Target, ty: Type) -> String {
    if ty == target.word() || ty == Type::NONE { String::new() } else { format!(".{ty}") }
}

fn pattern(target: &Target, shown: &Pattern) -> String {
    match *shown {
        Pattern::Value(ty, variable) => format!("v{variable}{}", suffix(target, ty)),
        Pattern::Constant(_, value) => number(value),
        Pattern::Immediate(Expr::Operand(ty, variable)) => format!("#{variable}{}", suffix(target, ty)),
        Pattern::Immediate(expr) => format!("[{}]", expression(target, &expr, '#')),
        Pattern::Symbol { variable, align: 0 | 1 } => format!("@{variable}"),
        Pattern::Symbol { variable, align } => format!("@{variable} aligned {align}"),
        Pattern::Condition(variable) => format!("?{variable}"),
        Pattern::Node(ty, op, operands) => {
            format!(
                "{}{}({})",
                op.name(),
                suffix(target, ty),
                joined(operands.iter().map(|each| pattern(target, each)))
            )
        }
    }
}

fn sigil(pattern: &Pattern, wanted: u8) -> Option<char> {
    match *pattern {
        Pattern::Immediate(expr) if expr.operand_mask() & super::tree::bit(wanted) != 0 => Some('#'),
        Pattern::Symbol { variable, .. } if variable == wanted => Some('@'),
        Pattern::Condition(variable) if variable == wanted => Some('?'),
        Pattern::Node(_, _, operands) => operands.iter().find_map(|operand| sigil(operand, wanted)),
        _ => None,
    }
}

/// `PATTERN [if GUARD] => STEPS [-> RESULT]`.
pub fn show_rule(target: &Target, rule: &Rule) -> String {
    let variable = |index: u8| format!("{}{index}", sigil(&rule.pattern, index).unwrap_or('v'));
    let argument = |argument: &Argument| match *argument {
        Argument::Variable(index) => variable(index),
        Argument::Register(register) => target[register].name.to_owned(),
        Argument::Immediate(expr) => expression(target, &expr, '#'),
        Argument::Modified(index, modifier) => target[modifier].replace("{}", &variable(index)),
        Argument::Condition(condition) => target[condition].name.to_owned(),
        Argument::Inverted(index) => format!("!{}", variable(index)),
        Argument::Part { variable: index, low, bits } => format!("{}[{}:{low}]", variable(index), low + bits - 1),
        Argument::Target => "target".to_owned(),
    };
    let steps = rule
        .steps
        .iter()
        .map(|step| format!("{}({})", target[step.instruction].name, joined(step.arguments.iter().map(argument))));
    let guard = rule.guard.map(|guard| format!(" if {}", expression(target, &guard, '#'))).unwrap_or_default();
    let gives = match rule.gives {
        Gives::Nothing => String::new(),
        Gives::Value(result) => format!(" -> {}", variable(result)),
        Gives::Pair(low, high) => format!(" -> {}, {}", variable(low), variable(high)),
        Gives::Condition(condition) => format!(" -> {}", target[condition].name),
    };
    format!("{}{guard} => {}{gives}", pattern(target, &rule.pattern), steps.collect::<Vec<_>>().join("; "))
}

/// `SIGNATURE [needs SIGNATURES] [for GOALS] => REWRITE or LIBCALL`.
pub fn show_lowering(target: &Target, lowering: &Lowering) -> String {
    let signature =
        |signature: &Signature| format!("{}({}) -> {}", signature.op.name(), signature.operand, signature.result);
    let mut line = signature(&lowering.signature);
    if !lowering.needs.is_empty() {
        line += &format!(" needs {}", joined(lowering.needs.iter().map(signature)));
    }
    if !lowering.goals.is_empty() {
        line += &format!(" for {}", joined(lowering.goals.iter().map(|goal| format!("{goal:?}").to_lowercase())));
    }
    match lowering.how {
        How::Rewrite(results) => {
            format!("{line} => {}", joined(results.iter().map(|each| expression(target, each, 'v'))))
        }
        How::Call(libcall) => format!("{line} => call {}", libcall.name),
    }
}

/// An instruction's role, in terms of the names of its operands.
pub fn show_role(target: &Target, instruction: &Instruction) -> String {
    let name = |operand: u8| instruction.operands[usize::from(operand)].name;
    match instruction.role {
        Role::Other => "other".to_owned(),
        Role::Push => format!("push {}", name(0)),
        Role::Pop => format!("pop {}", name(0)),
        Role::LoopEnd { .. } => "end of a loop".to_owned(),
        Role::LoopStart { count, .. } => format!("start of a loop, {} times", name(count)),
        Role::Nop => "nop".to_owned(),
        Role::Copy { to, from } => format!("copy {} = {}", name(to), name(from)),
        Role::Constant { to, value } => format!("constant {} = {}", name(to), name(value)),
        Role::AddImmediate { to, from, amount, subtracts } => {
            format!(
                "add immediate {} = {} {} {}",
                name(to),
                name(from),
                if subtracts { '-' } else { '+' },
                name(amount)
            )
        }
        Role::Add { to, left, right } => format!("add {} = {} + {}", name(to), name(left), name(right)),
        Role::Compare { left, right } => format!("compare {} with {}", name(left), name(right)),
        Role::Access(shown) => access(shown, &name),
        Role::Multiple(shown) => multiple(target, shown, &name),
        Role::Group(group) => {
            let registers = joined(group.registers.iter().map(|&register| target[register].name.to_owned()));
            let zeroes = group.zeroes.map_or(String::new(), |register| format!(", zero {}", target[register].name));
            let verb = if group.store { "make a frame and save" } else { "end a frame and restore" };
            format!("{verb} {registers}{zeroes}{}", if group.returns { ", return" } else { "" })
        }
        Role::CopyPair(first, second) => {
            let place = |place| match place {
                Base::Operand(operand) => name(operand),
                Base::Fixed(register) => target[register].name,
            };
            format!(
                "copy {}",
                joined([first, second].iter().map(|copy| format!("{} = {}", place(copy.to), place(copy.from))))
            )
        }
        Role::ReadRegister { register } => format!("copy {} = {}", name(0), target[register].name),
        Role::WriteRegister { register } => format!("copy {} = {}", target[register].name, name(0)),
        Role::Jump { target } => format!("jump to {}", name(target)),
        Role::Branch { target: label, inverse } => match inverse {
            Inverse::None => format!("branch to {}", name(label)),
            Inverse::Condition(condition) => format!("branch to {} on {}", name(label), name(condition)),
            Inverse::Instruction(other) => format!("branch to {}, inverse of {}", name(label), target[other].name),
        },
        Role::Call { target } => format!("call {}", name(target)),
        Role::SecondCall { target: to, link } => format!("call {}, returning through {}", name(to), target[link].name),
        Role::TailCall { target } => format!("tail call {}", name(target)),
        Role::JumpIndirect { target } => format!("jump through {}", name(target)),
        Role::CallIndirect { target } => format!("call through {}", name(target)),
        Role::Return => "return".to_owned(),
        Role::Dispatch { index, table } => format!("dispatch to {}[{}]", name(table), name(index)),
    }
}

fn access(access: Access, name: &impl Fn(u8) -> &'static str) -> String {
    let mut address = name(access.base).to_owned();
    if let Some(offset) = access.offset {
        address += &format!(" + {}", name(offset));
    }
    if let Some(index) = access.index {
        address += &format!(" + {}{}", if index.signed { "signed " } else { "" }, name(index.register));
        match index.shift {
            Shift::Fixed(0) => {}
            Shift::Fixed(amount) => address += &format!(" << {amount}"),
            Shift::Operand(amount) => address += &format!(" << {}", name(amount)),
        }
    }
    let place = match access.update {
        None => address,
        Some(update) if update.before => format!("{} = {address}", name(update.result)),
        Some(update) => format!("{}, then {} = {address}", name(access.base), name(update.result)),
    };
    let values = joined([access.value].into_iter().chain(access.second).map(|value| name(value).to_owned()));
    let (verb, sign) = (if access.store { "store" } else { "load" }, if access.signed { " signed" } else { "" });
    format!("{verb} {values} as {}{sign} bits at {place}", u32::from(access.bytes) * 8)
}

fn multiple(target: &Target, multiple: Multiple, name: &impl Fn(u8) -> &'static str) -> String {
    let base = |base| match base {
        Base::Operand(operand) => name(operand),
        Base::Fixed(register) => target[register].name,
    };
    let (verb, side) = (if multiple.store { "store" } else { "load" }, if multiple.below { "below" } else { "from" });
    let update = multiple.update.map(|update| format!(", other end to {}", base(update))).unwrap_or_default();
    format!("{verb} list {} {side} {}{update}", name(multiple.list), base(multiple.base))
}

/// An instruction's name and role, and whatever else is derived about it.
pub fn show_instruction(target: &Target, instruction: &Instruction) -> String {
    let mut parts = vec![format!("{}: {}", instruction.name, show_role(target, instruction))];
    let names = |set: RegSet| joined(set.iter().map(|register| target[register].name.to_owned()));
    for (verb, set) in [("reads", instruction.reads), ("writes", instruction.writes)] {
        parts.extend((!set.is_empty()).then(|| format!("{verb} {}", names(set))));
    }
    if let Some((a, b)) = instruction.commutes {
        let name = |operand: u8| instruction.operands[usize::from(operand)].name;
        parts.push(format!("{} and {} commute", name(a), name(b)));
    }
    if let Some(setter) = instruction.flag_setter {
        let tests = setter
            .zero_tests
            .iter()
            .map(|&(before, after)| format!("{} as {}", target[before].name, target[after].name));
        parts.push(format!("flags by {} ({})", target[setter.instruction].name, joined(tests)));
        parts.extend(setter.same_as.map(|same| format!("same flags as {}", target[same].name)));
    }
    parts.extend(instruction.effects.opaque.then(|| "opaque".to_owned()));
    parts.join("; ")
}
